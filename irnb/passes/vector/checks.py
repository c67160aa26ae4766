"""The run-time checks before a vector loop: that its assumptions hold, and that no arrays overlap."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from irnb.analysis.dependences import StridedAccess, unsafe_gaps
from irnb.analysis.evolution import Assumption, Linear, NoWrap
from irnb.ir import ops
from irnb.ir.values import Value
from irnb.passes.utils.expander import Expander
from irnb.passes.vector.plan import Plan

_SPARE_BITS: Final = 6  # No step is as large as 2 ** 6.


@dataclass(frozen=True, slots=True)
class OverlapCheck:
    """It fails if `gap` is in `unsafe`, which each further iteration stretches by `below` and `above`."""

    gap: Linear
    unsafe: range
    below: int = 0
    above: int = 0


def overlap_checks(plan: Plan, lanes: int) -> list[OverlapCheck]:
    """Accesses with the same step need only be `lanes` iterations apart, or in step, as in `f(a, a)`.
    Others must be apart for the whole loop. Checks that differ only by constants are made as one."""
    merged: dict[tuple[Linear, int, int], range] = {}
    for each in plan.overlaps:
        first, second = each.first, each.second
        if first.step == second.step:
            unsafe, below, above = unsafe_gaps(each, lanes), 0, 0
        else:
            unsafe = range(1 - second.size, first.size)
            below, above = _fall(first) + _rise(second), _rise(first) + _fall(second)
        gap = second.start - first.start
        low, high = unsafe.start - gap.constant, unsafe.stop - gap.constant
        key = (gap - gap.constant, below, above)
        known = merged.get(key, range(low, high))
        merged[key] = range(min(low, known.start), max(high, known.stop))
    return [OverlapCheck(gap, unsafe, below, above) for (gap, below, above), unsafe in merged.items()]


def _rise(access: StridedAccess) -> int:
    return max(access.step, 0)


def _fall(access: StridedAccess) -> int:
    return max(-access.step, 0)


def conditions(plan: Plan, lanes: int, before: Expander, repeats: Value) -> Iterator[Value]:
    """All that must be true. `repeats` is one less than the trip count."""
    at = before.at
    for assumption in plan.assumptions:
        yield _holds(assumption, before, repeats)
    checks = overlap_checks(plan, lanes)
    for check in checks:
        start = before.integer(check.gap - check.unsafe.start)
        offset = at.value(ops.ADD, start, before.times(repeats, check.below))
        stretch = before.times(repeats, check.below + check.above)
        length = at.value(ops.ADD, stretch, check.unsafe.stop - check.unsafe.start)
        yield at.value(ops.UGE, offset, length, name="apart")
    if checks and plan.evolution.fixed:
        # The trip count may come from a load that the loop overwrites, and be so large that the above wraps.
        yield at.value(ops.ULT, repeats, 1 << (repeats.type.bits - _SPARE_BITS - 1))


def _holds(assumption: Assumption, before: Expander, repeats: Value) -> Value:
    at = before.at
    if isinstance(assumption, NoWrap):
        start, step = assumption.start, assumption.step
        least = -(1 << start.bits - 1) if assumption.signed else 0
        room = Linear(start.bits, least - 1) - start if step > 0 else start - least
        # Dividing by the next power of two errs on the safe side.
        steps = at.value(ops.LSHR, before.integer(room), (abs(step) - 1).bit_length())
        return at.value(ops.ULE, repeats, at.resize(steps, repeats.type))
    result = at.value(assumption.op, before.integer(assumption.left), before.integer(assumption.right))
    return at.value(ops.EQ, result, 0) if assumption.op is ops.UREM else result
