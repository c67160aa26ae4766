"""Jump threading: a predecessor that decides a block's branch goes straight to the outcome.

    a: jmp join    join: %c = phi [a: false], [b: %d];  br %c, yes, no
    =>
    a: jmp no

Mueller and Whalley, "Avoiding Conditional Branches by Code Replication".
"""

from __future__ import annotations

from irnb.analysis.frequency import as_weights, frequencies, probabilities
from irnb.analysis.loops import loop_forest
from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.edges import jump_instead
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Phi, Terminator
from irnb.ir.semantics.evaluate import result_given
from irnb.ir.values import Const, Value
from irnb.passes.base import Log
from irnb.passes.utils.duplicate import Duplicator, can_duplicate

_MAX_COPIED = 4
_MAX_PHIS = 12
_LEAST_KEPT = 0.05  # of an edge's weight, since the share of a predecessor is only an estimate


def thread_jumps(func: Function, log: Log) -> None:
    candidates = [
        block
        for block in reverse_postorder(func)
        if block.terminator.args and block.terminator.targets and 0 < len(block.phis) <= _MAX_PHIS
    ]
    if not candidates:
        return
    headers = {loop.header for loop in loop_forest(func).loops}  # past one, a loop would get two entries
    duplicator = Duplicator(func)
    shares = {block: _shares(block) for block in candidates if block.terminator.weights}
    for block in candidates:
        if block in headers or len(block.succs) > _MAX_PHIS or not can_duplicate(block, _MAX_COPIED):
            continue
        last, threaded = block.terminator, dict[Block, int]()
        for pred in list(block.preds):
            if isinstance(condition := _condition_from(block, pred), Const):
                threaded[pred] = position = last.position_for(condition.bits)
                target = last.targets[position]
                if last.weights:
                    _pass_hint_back(last, position, pred.terminator)
                log.note(last, f"from {pred}, it always goes to {target}")
                jump_instead(duplicator.copy_for(pred, block), target)
        if last.weights and threaded:
            _discount(last, threaded, shares[block])
    duplicator.finish()


def _shares(block: Block) -> dict[Block, float]:
    """Which part of a block's runs comes from each predecessor."""
    frequency = frequencies(block.func)
    return {p: frequency[p.id] * probabilities(p)[block] / frequency[block.id] for p in block.preds}


def _pass_hint_back(last: Terminator, position: int, before: Terminator) -> None:
    """If `a && b` is likely, so is `a`: an edge that can only lead to an unlikely one is unlikely too."""
    weight, total = last.weights[position], sum(last.weights)
    if before.op is ops.BR and not before.weights and 2 * weight < total:
        before.set_weights([weight if target is last.block else total - weight for target in before.targets])


def _discount(last: Terminator, threaded: dict[Block, int], shares: dict[Block, float]) -> None:
    """Take from each edge's weight the runs that now go past the block."""
    left, total = [float(weight) for weight in last.weights], sum(last.weights)
    for pred, position in threaded.items():
        left[position] -= shares.get(pred, 0.0) * total
    last.set_weights(
        as_weights([max(new, old * _LEAST_KEPT) for new, old in zip(left, last.weights, strict=True)])
    )


def _condition_from(block: Block, pred: Block) -> Value:
    """What the block's terminator sees, as far as is known, when it is entered from `pred`."""
    known: dict[Value, Value] = {}
    for instr in block.instrs[:-1]:
        if isinstance(instr, Phi):
            known[instr.reg] = instr.input(pred)
        elif instr.op.pure:
            known[instr.reg] = result_given(instr, [known.get(arg, arg) for arg in instr.args])
    condition = block.terminator.args[0]
    return known.get(condition, condition)
