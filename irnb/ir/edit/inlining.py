"""Putting a copy of a callee's body in place of a call. `passes/calls/inline.py` decides where."""

from __future__ import annotations

from collections.abc import Sequence

from irnb.ir import ops
from irnb.ir.edit.clone import copy_blocks
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import split_block
from irnb.ir.function import Block, Function, calls_in
from irnb.ir.instructions import Call, Instr, copy_instr
from irnb.ir.types import I8, array_of
from irnb.ir.values import Value

_TIED_TO_FRAME = {ops.ALLOCA, ops.VA_START, ops.STACK_SAVE, ops.STACK_RESTORE}


def obstacle_to_copying(func: Function) -> str:
    """Why it can be inlined nowhere, or ""."""
    if marks := func.attributes & {"noinline", "weak", "returns_twice"}:
        return f"the callee is marked {min(marks)}"
    if func.signature.variadic:
        return "the callee takes a variable number of arguments"
    if not _TIED_TO_FRAME.isdisjoint([instr.op for instr in func.instructions()]):
        return "the callee needs a stack frame of its own, as for alloca"
    # A tail call must stay one, or a program that loops by them would run out of stack.
    if any(call.is_tail for call in calls_in(func)):
        return "the callee makes a tail call"
    return "the callee calls setjmp or the like" if func.calls_returns_twice() else ""


def inline_call(call: Call, callee: Function, is_last_use: bool = False) -> None:
    """At its last use the callee gives up its body, which saves a copy, and leaves the module."""
    caller, before = call.func, call.parent
    values: dict[Value, Value] = {}
    for param, arg, passing in zip(callee.params, call.args[1:], call.passing, strict=True):
        values[param] = arg
        if passing.byval is not None:
            values[param] = caller.new_local(array_of(I8, passing.byval), param.name, passing.align)
            Cursor(call).effect(ops.MEMCPY, values[param], arg, passing.byval)
    for local in callee.locals:
        values[local] = caller.new_local(local.content, local.name, local.align, local.frozen)
    if len(callee.blocks) == 1 and callee.entry.terminator.op is ops.RET:
        if is_last_use:
            _splice(call, _take_body(callee, caller, values)[0].instrs)
        else:
            _splice(call, _copy_body(callee.entry, caller, values))
        return
    after = split_block(call, f"after.{callee.name}")
    if is_last_use:
        blocks = _take_body(callee, caller, values)
        for block in blocks:
            block.name, block.id = caller.block_names.claim(block.name), len(caller.blocks)
            caller.blocks.append(block)
    else:
        blocks = list(copy_blocks(callee.blocks, caller, values).values())
    Cursor(before, call.location).jump(blocks[0])
    returned: list[tuple[Block, Value]] = []
    for block in blocks:
        for instr in block.instrs:
            if instr.flags & ops.TAIL:  # the callee's locals are the caller's now
                instr.set_flags(instr.flags & ~ops.TAIL)
        if (last := block.terminator).op is ops.RET:
            returned += [(block, value) for value in last.args]
            last.erase()
            Cursor(block, last.location).jump(after)
    if call.result is not None:
        call.reg.replace_all_uses(Cursor(call).phi(call.type, returned, call.reg.name).reg)
    call.erase()


def _take_body(callee: Function, caller: Function, values: dict[Value, Value]) -> list[Block]:
    """The callee's blocks, as the caller's own, but not yet among its blocks."""
    blocks, callee.blocks = callee.blocks, []
    callee.analyses.clear()
    del callee.module.functions[callee.name]
    for block in blocks:
        block.func = caller
        for instr in block.instrs:
            instr.func, instr.id = caller, caller.next_id
            caller.next_id += 1
            if instr.result is not None:
                instr.result.name = caller.reg_names.claim(instr.result.name)
    for own in (*callee.params, *callee.locals):
        own.replace_all_uses(values[own])
    return blocks


def _copy_body(body: Block, caller: Function, values: dict[Value, Value]) -> list[Instr]:
    for instr in body.instrs:
        if instr.result is not None:
            values[instr.result] = caller.new_reg(instr.type, instr.result.name)
    return [copy_instr(instr, caller, values, {}) for instr in body.instrs]


def _splice(call: Call, body: Sequence[Instr]) -> None:
    """A callee of one block needs no new ones."""
    *instrs, ret = body
    for instr in instrs:
        instr.detach()
        instr.flags &= ~ops.TAIL
        call.parent.insert_before(call, instr)
    if call.result is not None:
        call.reg.replace_all_uses(ret.args[0])
    ret.erase()
    call.erase()
