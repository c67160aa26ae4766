"""Jump threading: a predecessor that decides a block's branch goes straight to the outcome.

    a: jmp join    join: %c = phi [a: false], [b: %d];  br %c, yes, no
    =>
    a: jmp no

A predecessor may also know the outcome because it has just made the same test.
Mueller and Whalley, "Avoiding Conditional Branches by Code Replication".
"""

from __future__ import annotations

from irnb.analysis.frequency import as_weights, frequencies, probabilities
from irnb.analysis.loops import loop_forest
from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.edges import jump_instead, remove_unreachable
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Phi, Terminator
from irnb.ir.semantics.evaluate import result_given
from irnb.ir.values import FALSE, TRUE, Const, Value
from irnb.passes.base import Log
from irnb.passes.utils.duplicate import Duplicator, can_duplicate

_MAX_COPIED = 4
_MAX_PHIS = 12
_MAX_ROUNDS = 3
_MAX_LOOK_BACK = 3
_LEAST_KEPT = 0.05  # of an edge's weight, since the share of a predecessor is only an estimate


def thread_jumps(func: Function, log: Log) -> None:
    remove_unreachable(func)
    candidates = [block for block in func.blocks if _is_candidate(block)]
    for _ in range(_MAX_ROUNDS):
        if not candidates:
            return
        # A jump that has gone past one block may know enough to go past the next.
        candidates = [block for block in _thread(func, set(candidates), log) if _is_candidate(block)]


def _is_candidate(block: Block) -> bool:
    last = block.last
    if len(block.preds) < 2 or not isinstance(last, Terminator) or not last.args or not last.targets:
        return False
    if len(block.succs) > _MAX_PHIS or len(block.phis) > _MAX_PHIS or not can_duplicate(block, _MAX_COPIED):
        return False
    return any(isinstance(_condition_from(block, pred), Const) for pred in block.preds)


def _thread(func: Function, candidates: set[Block], log: Log) -> dict[Block, None]:
    """Give the blocks that jumps now go to."""
    # Past a loop's header, the loop would get two entries.
    candidates -= {loop.header for loop in loop_forest(func).loops}
    # Everything is decided first, since SSA is broken while blocks are being copied.
    outcomes = {
        block: {
            pred: block.terminator.position_for(condition.bits)
            for pred in block.preds
            if isinstance(condition := _condition_from(block, pred), Const)
        }
        for block in reverse_postorder(func)
        if block in candidates
    }
    duplicator, reached = Duplicator(func), dict[Block, None]()
    shares = {block: _shares(block) for block in outcomes if block.terminator.weights}
    for block, threaded in outcomes.items():
        last = block.terminator
        for pred, position in threaded.items():
            target = last.targets[position]
            if last.weights:
                _pass_hint_back(last, position, pred.terminator)
            log.note(last, f"from {pred}, it always goes to {target}")
            jump_instead(duplicator.copy_for(pred, block), target)
            reached[target] = None
        if last.weights:
            _discount(last, threaded, shares[block])
    duplicator.finish()
    return reached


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
    """What the block's terminator sees, as far as is known, when it is entered from `pred`.

    That is true only of a block that heads no loop, since the tests before it then read none of its results.
    """
    tests = _tests_before(pred, block)
    known: dict[Value, Value] = {}
    for instr in block.instrs[:-1]:
        if isinstance(instr, Phi):
            known[instr.reg] = _through_copies(instr.input(pred))
        elif instr.op.pure:
            args = [known.get(arg, arg) for arg in instr.args]
            known[instr.reg] = tests.get((instr.op, *args)) or result_given(instr, args)
    condition = known.get(block.terminator.args[0], block.terminator.args[0])
    test = condition.instr
    if test is None or test.block is block:
        return condition
    return tests.get((test.op, *test.args) if test.op in ops.INT_COMPARISONS else (condition,), condition)


def _through_copies(value: Value) -> Value:
    while value.instr is not None and value.instr.op is ops.COPY:
        value = value.instr.args[0]
    return value


def _tests_before(pred: Block, block: Block) -> dict[tuple[object, ...], Const]:
    """The outcomes of the last few branches on the only way to an edge, by opcode and operands."""
    tests: dict[tuple[object, ...], Const] = {}
    for _ in range(_MAX_LOOK_BACK):
        last = pred.terminator
        if last.op is ops.BR and last.targets[0] is not last.targets[1]:
            outcome, opposite = (TRUE, FALSE) if last.targets[0] is block else (FALSE, TRUE)
            test = last.args[0].instr
            if test is not None and test.op in ops.INT_COMPARISONS:
                tests[test.op, *test.args], tests[test.op.inverse, *test.args] = outcome, opposite
            else:
                tests[last.args[0],] = outcome
        if len(pred.preds) != 1:
            break
        pred, block = next(iter(pred.preds)), pred
    return tests
