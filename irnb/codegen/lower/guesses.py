"""Guess which way a branch goes, for the allocator and for layout, where nothing says so.

    br %is_five, five, other
    =>
    br %is_five, five, other weights(375000, 625000)

A value seldom equals a given constant, and is seldom negative. A call that only one side makes is
often for a rare case, and a loop is seldom skipped. Ball and Larus, "Branch Prediction for Free".
"""

from __future__ import annotations

from typing import Final

from irnb.analysis.frequency import as_weights, probabilities
from irnb.analysis.loops import LoopForest, loop_forest
from irnb.ir import ops
from irnb.ir.function import Block, Function, calls_in
from irnb.ir.instructions import Terminator
from irnb.ir.values import Const

_CALLS: Final = 0.4  # against 1 for an ordinary edge
_IS_SPECIAL: Final = 0.6
_ENTERS_LOOP: Final = 8.0


def guess_branches(func: Function) -> None:
    """The exits of loops are left alone, since weights there would be taken for trip counts."""
    forest, calling = loop_forest(func), {call.parent for call in calls_in(func)}
    guessed: dict[Terminator, list[int]] = {}
    for block in func.blocks:
        branch, loop = block.terminator, forest.innermost[block.id]
        if branch.op is not ops.BR or branch.weights:
            continue
        first, second = branch.targets
        if first is second or (loop is not None and not (first in loop and second in loop)):
            continue
        odds = _odds_of_holding(branch)
        first_calls, second_calls = (to in calling and len(to.preds) == 1 for to in branch.targets)
        if first_calls != second_calls:
            odds *= _CALLS if first_calls else 1 / _CALLS
        first_loops, second_loops = (_is_preheader(to, forest) for to in branch.targets)
        if first_loops != second_loops:
            odds = _ENTERS_LOOP if first_loops else 1 / _ENTERS_LOOP
        if odds != 1:
            chances = probabilities(block)
            guessed[branch] = as_weights([odds * chances[first], chances[second]])
    for branch, weights in guessed.items():
        branch.set_weights(weights)


def _is_preheader(block: Block, forest: LoopForest) -> bool:
    last = block.terminator
    return (
        last.op is ops.JMP
        and len(block.preds) == 1
        and forest.depth[last.targets[0].id] > forest.depth[block.id]
    )


def _odds_of_holding(branch: Terminator) -> float:
    test = branch.args[0].instr
    if test is None or test.op not in ops.INT_COMPARISONS or not isinstance(bound := test.args[1], Const):
        return 1
    if test.op is ops.EQ or (test.op is ops.SLT and not bound.bits):
        return _IS_SPECIAL
    if test.op is ops.NE or (test.op is ops.SGE and not bound.bits):
        return 1 / _IS_SPECIAL
    return 1
