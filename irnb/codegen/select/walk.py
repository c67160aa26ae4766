"""Instruction selection by maximal munch: the part that all targets share.

The function is walked backwards. An instruction is selected only if it has an effect or its
register has been asked for, so a pattern swallows an operand's definition just by looking
through it without asking. A target supplies its `Patterns`, which are functions of a `Selection`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from irnb.analysis.frequency import frequencies, loop_order
from irnb.analysis.loops import Loop
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import Fixed, MBlock, MFunction, MLoop
from irnb.codegen.select.calls import CallHooks, becomes_jump, receive_parameters, select_call, select_return
from irnb.codegen.select.selection import Selection, unwrap
from irnb.ir import ops
from irnb.ir.function import Block
from irnb.ir.instructions import Call, Instr, Terminator
from irnb.ir.values import Poison, Reg, Value

_STACK_OPCODES = {
    ops.ALLOCA: mir.ALLOCA,
    ops.STACK_SAVE: mir.STACK_SAVE,
    ops.STACK_RESTORE: mir.STACK_RESTORE,
}


@dataclass(frozen=True)
class Patterns:
    """What a target provides."""

    instruction: Callable[[Selection, Instr], None]  # emits one that is no phi, call or terminator
    branch: Callable[[Selection, Value], None]  # emits a `BRANCH` on a condition, and what sets its flags
    table: Callable[[Selection, Value], None]  # emits a `TABLE` on an index
    calls: CallHooks


def walk(sel: Selection, patterns: Patterns) -> MFunction:
    order = loop_order(sel.func)
    _make_blocks(sel, order)
    for block in reversed(order):
        _select_block(sel, patterns, block)
    sel.code, sel.current = [], sel.func.entry.instrs[0]
    receive_parameters(sel, patterns.calls)
    sel.result.blocks[0].instrs[:0] = sel.code
    for (block, _), instr in sel.hoisted.items():
        sel.blocks[block].instrs.insert(-1, instr)
    return sel.result


def _make_blocks(sel: Selection, order: list[Block]) -> None:
    frequency = frequencies(sel.func)
    sel.blocks = blocks = {block: MBlock(block.name, frequency[block.id]) for block in order}
    sel.result.blocks = list(blocks.values())
    loops: dict[Loop | None, MLoop] = {}
    for loop in sel.forest.loops:
        loops[loop] = MLoop(blocks[loop.header], blocks[loop.header], loops.get(loop.parent))
    for block, made in blocks.items():
        made.loop = around = loops.get(sel.forest.innermost[block.id])
        while around is not None:
            around.last, around = made, around.parent
        last = block.terminator
        targets = last.targets[1:] if last.op is ops.SWITCH else last.targets  # a table has no default
        for succ in targets:
            made.succs.append(blocks[succ])
        for pred in block.preds:
            made.preds.append(blocks[pred])
        for phi in block.phis:
            inputs = {blocks[pred]: _phi_input(sel, phi.args[n]) for n, pred in enumerate(phi.blocks)}
            made.phis.append(mir.MPhi(sel.register(phi.reg), inputs))


def _phi_input(sel: Selection, value: Value) -> int | Fixed | None:
    if type(value) is Poison:
        return None
    value = unwrap(value)
    return sel.register(value) if isinstance(value, Reg) else sel.fixed(value)


def _select_block(sel: Selection, patterns: Patterns, block: Block) -> None:
    instrs, sel.epoch, sel.made_later = block.instrs, {}, {}
    effects: set[Instr] = set()
    for instr in instrs:
        sel.epoch[instr] = len(effects)
        if not (instr.op.pure or instr.removable):
            effects.add(instr)
    chunks = []
    for instr in reversed(instrs):
        if instr.op is ops.PHI:
            break
        if (instr not in effects and instr.result not in sel.registers) or instr in sel.served:
            continue
        sel.current = instr
        sel.code = []
        chunks.append(sel.code)
        if type(instr) is Terminator:
            _select_terminator(sel, patterns, instr)
        elif type(instr) is Call:
            sel.made_later = {}
            select_call(sel, patterns.calls, instr)
        elif instr.op is ops.FREEZE:  # a definition of its own, since a poison phi has none
            sel.copy(sel.register(instr.reg), instr.args[0])
        elif instr.op in _STACK_OPCODES:
            sel.result.moves_stack |= instr.op is not ops.STACK_SAVE
            results = [sel.define()] if instr.result else []
            sel.emit(_STACK_OPCODES[instr.op], *results, *map(sel.use, instr.args))
        else:
            patterns.instruction(sel, instr)
    while chunks:
        sel.blocks[block].instrs += chunks.pop()


def _select_terminator(sel: Selection, patterns: Patterns, last: Terminator) -> None:
    match last.op:
        case ops.JMP:
            sel.emit(mir.JUMP)
        case ops.BR:
            patterns.branch(sel, last.args[0])
        case ops.SWITCH:
            patterns.table(sel, last.args[0])
        case ops.RET if not (isinstance(last.prev, Call) and becomes_jump(sel, patterns.calls, last.prev)):
            select_return(sel, patterns.calls, last.args)
        case ops.TRAP | ops.UNREACHABLE:
            sel.emit(mir.TRAP)
