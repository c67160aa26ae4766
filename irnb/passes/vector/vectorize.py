"""The loop vectorizer: run several iterations of an innermost loop at once, one in each lane of a vector.

    for (i = 0; i < n; i++) a[i] = b[i] + 1;
    =>
    if (a and b are apart) for (; i + 4 <= n; i += 4) a[i..i+4] = b[i..i+4] + 1;
    for (; i < n; i++) a[i] = b[i] + 1;

`plan.py` finds out whether that is right, `decision.py` whether it pays, and `versioning.py` does it.
Allen and Kennedy, "Optimizing Compilers for Modern Architectures", chapters 2, 5 and 7.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from irnb.analysis.alias import Aliases
from irnb.analysis.loops import Loop, loop_forest
from irnb.ir.checks.dominance import depth_first
from irnb.ir.function import Function
from irnb.passes.base import Log
from irnb.passes.cfg.simplify_cfg import simplify
from irnb.passes.options import with_options
from irnb.passes.policies import Policy
from irnb.passes.scalar import dce, divide, fold, sccp
from irnb.passes.ssa import floating, gcm
from irnb.passes.vector.costs import cost_model
from irnb.passes.vector.decision import MAX_CHECKS, MAX_INTERLEAVING, MIN_GAIN, Decide, by_cost
from irnb.passes.vector.graph import NotVectorizable
from irnb.passes.vector.plan import plan_loop
from irnb.passes.vector.policy import by_policy
from irnb.passes.vector.scalarize import has_vectors
from irnb.passes.vector.versioning import add_vector_loops
from irnb.support.diagnostics import Location


@with_options(
    min_gain="How many times cheaper an iteration must become.",
    max_interleaving="The most vector registers that one value of the loop may fill.",
    max_checks="The most run-time checks that its arrays do not overlap.",
    decide="A function that is given each loop that can be vectorized, and gives the widths to use.",
)
def vectorize_loops(
    aliases: Aliases,
    log: Log,
    min_gain: float = MIN_GAIN,
    max_interleaving: int = MAX_INTERLEAVING,
    max_checks: int = MAX_CHECKS,
    decide: Policy | None = None,
) -> None:
    ours = partial(by_cost, min_gain=min_gain, max_interleaving=max_interleaving, max_checks=max_checks)
    func = aliases.func
    aliases.effects.private = set()  # the phis that we add may hide where a pointer comes from
    # A loop's checks may use the values of an earlier loop, so that one must be planned afterwards.
    loops = sorted(loop_forest(func).loops, key=partial(_position, func), reverse=True)
    done = vector_loop_tests(loops)
    choose: Decide = ours if decide is None else by_policy(decide, ours, func)
    outcomes = [(loop, _location(loop), *_vectorize(loop, aliases, choose, done)) for loop in loops]
    for loop, location, is_done, sentence in reversed(outcomes):
        log.remark(loop.header, sentence, location, is_done)
    if any(is_done for _, _, is_done, _ in outcomes):
        _clean_up(func)


def _position(func: Function, loop: Loop) -> int:
    """A block comes after its dominators in a depth-first walk."""
    return depth_first(func).number[loop.header.id]


def _location(loop: Loop) -> Location | None:
    """Its first line, which in C has the test that now ends the loop."""
    known = [at for at in (loop.header.location, *(b.terminator.location for b in loop.latches)) if at]
    return min(known, key=lambda at: (at.line, at.column), default=None)


def vector_loop_tests(loops: Iterable[Loop]) -> set[Location]:
    """A vector loop ends at the same place in the source as the scalar loop that it was made from."""
    blocks = [loop.header for loop in loops if len(loop.blocks) == 1]
    return {at for b in blocks if (at := b.terminator.location) and any(map(has_vectors, b.instrs))}


def _vectorize(loop: Loop, aliases: Aliases, decide: Decide, done: set[Location]) -> tuple[bool, str]:
    try:
        plan = plan_loop(loop, aliases)
    except NotVectorizable as reason:
        return False, f"The loop was not vectorized: {reason}."
    if plan.evolution.latch.terminator.location in done:
        return False, "The loop was not vectorized: it only finishes what a vector loop leaves."
    decision = decide(plan, cost_model(loop.header.func.module))
    if not decision.widths:
        return False, f"The loop was not vectorized: {decision.reason}."
    add_vector_loops(plan, decision.widths)
    widths = " and then ".join(map(str, decision.widths))
    check = ", after a check that its arrays do not overlap" if plan.overlaps else ""
    return True, f"The loop was vectorized, {widths} iterations at a time{check}: {decision.reason}."


def _clean_up(func: Function) -> None:
    """Fold the checks, and move those of an inner loop out of the outer ones where they can go."""
    folding = (sccp.propagate, simplify, divide.divide_by_constants, fold.fold)
    for run in (*folding, floating.float_nodes, gcm.pin, dce.eliminate):
        run(func, Log())
