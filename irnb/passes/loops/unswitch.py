"""Loop unswitching: a test that gives the same in each iteration is made once, and chooses a loop.

    for (...) { if (flag) a; else b; }
    =>
    if (flag) for (...) a; else for (...) b;

The loop might never have reached the test, and a branch on poison is undefined, so the condition is
frozen. Allen and Cocke, "A Catalogue of Optimizing Transformations".
"""

from __future__ import annotations

from irnb.analysis.frequency import Heat, cold_blocks, frequencies, heat
from irnb.analysis.induction import entry_and_latch
from irnb.analysis.loops import Loop, loop_forest
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import remove_unreachable, split_edge
from irnb.ir.edit.regions import clone_blocks, repair_ssa
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Terminator
from irnb.ir.values import FALSE, TRUE, Value, Variable
from irnb.passes.base import Log
from irnb.passes.options import with_options
from irnb.passes.scalar.sccp import take_decided_branches
from irnb.passes.utils.duplicate import NEVER_COPIED
from irnb.passes.utils.expander import Expander

_MAX_SIZE = 50
_MAX_ROUNDS = 2  # so a loop has at most four versions
_OFTEN = 0.5  # of its loop's iterations


@with_options(max_size="The most instructions that a loop may have, to be copied.")
def unswitch_loops(func: Function, log: Log, max_size: int = _MAX_SIZE) -> None:
    remove_unreachable(func)
    for _ in range(_MAX_ROUNDS):
        if not (chosen := _choose(func, max_size)):
            return
        for loop in chosen:
            for block, succ in loop.exits:
                split_edge(block, succ)  # so that no other loop's header gains an entry
        for loop, branch in chosen.items():
            log.note(
                branch, f"goes the same way in each iteration, so {loop.header} gets a loop for each way"
            )
            _unswitch(loop, branch)
        repair_ssa(func)
        take_decided_branches(func, Log())


def _choose(func: Function, max_size: int) -> dict[Loop, Terminator]:
    """Loops that do not overlap. A test leaves as many loops as it can."""
    chosen: dict[Loop, Terminator] = {}
    taken: set[Block] = set()
    for loop in loop_forest(func).loops:
        if loop.header in taken or not 1 < len(loop.blocks) <= max_size or not entry_and_latch(loop):
            continue
        instrs = [instr for block in loop.blocks for instr in block.instrs]
        if len(instrs) > max_size or any(instr.op in NEVER_COPIED for instr in instrs):
            continue
        varying: set[Value] = set()
        for instr in instrs:  # in reverse postorder, so operands come first
            if instr.result is not None and not (instr.op.pure and varying.isdisjoint(instr.args)):
                varying.add(instr.result)
            elif isinstance(instr, Terminator) and instr.op is ops.BR and instr.args[0] not in varying:
                if isinstance(instr.args[0], Variable) and _runs_often(instr.parent):
                    chosen[loop] = instr
                    taken.update(loop.blocks)
                    break
    return chosen


def _runs_often(block: Block) -> bool:
    """Whether it is on the main path of an innermost loop."""
    loop, frequency = loop_forest(block.func).innermost[block.id], frequencies(block.func)
    if loop is None or loop.children or block in cold_blocks(block.func) or heat(block) is Heat.COLD:
        return False
    return frequency[block.id] >= _OFTEN * frequency[loop.header.id]


def _unswitch(loop: Loop, branch: Terminator) -> None:
    """The loop becomes the version for a condition that holds, and a copy the one for where it does not."""
    header, condition = loop.header, branch.args[0]
    jump = split_edge(next(pred for pred in header.preds if pred not in loop), header, "unswitch").terminator
    copy, at = clone_blocks(loop.blocks), Cursor(jump, branch.location)
    test = at.value(ops.FREEZE, Expander(loop, at).value(condition))
    at.branch(test, header, copy[header], weights=branch.weights)
    jump.erase()
    for block in loop.blocks:
        for instr in block.instrs[len(block.phis) :]:
            instr.substitute(condition, TRUE)
            copy[instr].substitute(copy[condition], FALSE)
