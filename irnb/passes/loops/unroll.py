"""Unroll a small loop completely, if its trip count (the number of its iterations) is a small constant.

    loop: %i = phi [entry: 0], [loop: %next];  ...;  br (slt %next, 3), loop, done
    =>
    ... with %i = 0;  ... with %i = 1;  ... with %i = 2

The iterations are counted by evaluating the latch's test. Each is peeled off in turn, and folding
then finds their branches decided. Muchnick, "Advanced Compiler Design", §17.4.3.
"""

from __future__ import annotations

from collections import defaultdict

from irnb.analysis.induction import entry_and_latch
from irnb.analysis.loops import Loop, loop_forest
from irnb.ir import ops
from irnb.ir.checks.dominance import operands_first
from irnb.ir.edit.clone import copy_blocks
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import jump_instead, remove_unreachable
from irnb.ir.function import Block, Function
from irnb.ir.semantics.evaluate import result_given
from irnb.ir.values import Const, Reg, Value
from irnb.passes.base import Log
from irnb.passes.utils.duplicate import NEVER_COPIED
from irnb.passes.utils.ssa_updater import repair

_MAX_TRIP_COUNT = 8
_MAX_INSTRUCTIONS = 120


def unroll_loops(func: Function, log: Log) -> None:
    remove_unreachable(func)
    clones: dict[Reg, dict[Block, Value]] = defaultdict(dict)
    touched: set[Block] = set()
    for loop in loop_forest(func).loops:
        edges = None if loop.children else entry_and_latch(loop)
        if edges is None or edges[0] in touched or not (iterations := _trip_count(loop, *edges)):
            continue
        log.note(loop.header, f"unrolled: it has at most {iterations} iterations")
        entry, latch = edges
        touched.update(loop.blocks)
        for _ in range(iterations - 1):
            entry = _peel(loop, entry, latch, clones)
        jump_instead(latch, next(succ for succ in latch.succs if succ is not loop.header))
    for reg, copies in clones.items():
        repair(reg, copies)
    remove_unreachable(func)


def _trip_count(loop: Loop, entry: Block, latch: Block) -> int:
    """After how many iterations the latch leaves the loop, or 0 if that is unknown or too many."""
    last, phis = latch.terminator, loop.header.phis
    instrs = [instr for block in loop.blocks for instr in block.instrs]
    most = min(_MAX_TRIP_COUNT, _MAX_INSTRUCTIONS // len(instrs))
    if last.op is not ops.BR or all(succ in loop for succ in last.targets):
        return 0
    if any(instr.op in NEVER_COPIED for instr in instrs):
        return 0
    wanted = [last.args[0], *(phi.input(latch) for phi in phis)]
    computed = operands_first(wanted, lambda instr: instr.op.pure and instr.block in loop, set())
    known: dict[Value, Value] = {phi.reg: phi.input(entry) for phi in phis}
    for iterations in range(1, most + 1):
        for instr in computed:
            known[instr.reg] = result_given(instr, [known.get(arg, arg) for arg in instr.args])
        test, *carried = (known.get(value, value) for value in wanted)
        if not isinstance(test, Const):
            break
        if last.target_for(test.bits) is not loop.header:
            return iterations
        known = {phi.reg: value for phi, value in zip(phis, carried, strict=True)}
    return 0


def _peel(loop: Loop, entry: Block, latch: Block, clones: dict[Reg, dict[Block, Value]]) -> Block:
    """Put a copy of the first iteration before the loop, and give its latch: the loop's new entry."""
    header, func = loop.header, entry.func
    start = func.new_block(header.name, header.location)
    at = Cursor(start, header.location)
    values: dict[Value, Value] = {
        phi.reg: at.value(ops.COPY, phi.input(entry), name=phi.reg.name) for phi in header.phis
    }
    blocks = copy_blocks(loop.blocks, func, values)
    at.jump(blocks[header])
    entry.terminator.replace_target(header, start)
    blocks[latch].terminator.replace_target(blocks[header], header)
    for phi in header.phis:
        phi.remove_input(entry)
    for block, clone in blocks.items():
        for succ in block.succs:
            for phi in succ.phis if succ is header or succ not in loop else ():
                phi.add_input(clone, values.get(phi.input(block), phi.input(block)))
        for instr in block.instrs:
            if instr.result is not None:
                clones[instr.result][clone] = values[instr.result]
    jump_instead(blocks[latch], header)
    return blocks[latch]
