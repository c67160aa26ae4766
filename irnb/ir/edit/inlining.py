"""Putting a copy of a callee's body in place of a call. `passes/calls/inline.py` decides where."""

from __future__ import annotations

from irnb.ir import ops
from irnb.ir.edit.clone import copy_blocks
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import split_block
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Call, copy_instr
from irnb.ir.types import I8, array_of
from irnb.ir.values import Value

_TIED_TO_FRAME = {ops.ALLOCA, ops.VA_START, ops.STACK_SAVE, ops.STACK_RESTORE}


def obstacle_to_copying(func: Function) -> str:
    """Why it can be inlined nowhere, or ""."""
    if marks := func.attributes & {"noinline", "weak", "returns_twice"}:
        return f"the callee is marked {min(marks)}"
    if func.signature.variadic:
        return "the callee takes a variable number of arguments"
    instrs = list(func.instructions())
    if not _TIED_TO_FRAME.isdisjoint([instr.op for instr in instrs]):
        return "the callee needs a stack frame of its own, as for alloca"
    # A tail call must stay one, or a program that loops by them would run out of stack.
    if any(isinstance(instr, Call) and instr.is_tail for instr in instrs):
        return "the callee makes a tail call"
    return "the callee calls setjmp or the like" if func.calls_returns_twice() else ""


def inline_call(call: Call, callee: Function) -> None:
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
        _splice(call, callee.entry, values)
        return
    after = split_block(call, f"after.{callee.name}")
    blocks = copy_blocks(callee.blocks, caller, values)
    Cursor(before, call.location).jump(blocks[callee.entry])
    returned: list[tuple[Block, Value]] = []
    for block in blocks.values():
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


def _splice(call: Call, body: Block, values: dict[Value, Value]) -> None:
    """A callee of one block needs no new ones."""
    caller, (*instrs, ret) = call.func, body.instrs
    for instr in instrs:
        if instr.result is not None:
            values[instr.result] = caller.new_reg(instr.type, instr.result.name)
        clone = copy_instr(instr, caller, values, {})
        clone.flags &= ~ops.TAIL
        call.parent.insert_before(call, clone)
    if call.result is not None:
        call.reg.replace_all_uses(values.get(ret.args[0], ret.args[0]))
    call.erase()
