"""Dependences between the loads and stores of a loop whose addresses advance by constant steps.

    x = a[i];  a[i + 3] = x + 1      The store writes what the load reads 3 iterations later.

Running several iterations at once, one instruction after the other, keeps every dependence but the
backward ones: those from an access to one that stands before it in the body, in a later iteration.
So their least distance is the most iterations that may run together.

This is the strong SIV test of Goff, Kennedy and Tseng, "Practical Dependence Testing", on bytes.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from irnb.analysis.addresses import Span
from irnb.analysis.alias import Aliases
from irnb.analysis.evolution import Assumption, Evolution, Linear
from irnb.ir import ops
from irnb.ir.instructions import Instr
from irnb.ir.types import Type
from irnb.ir.values import Value


@dataclass(frozen=True, slots=True, eq=False)
class StridedAccess:
    """A load or store of `size` bytes at `start + k * step` in iteration k, in the object of `base`."""

    instr: Instr
    type: Type
    base: Value
    start: Linear
    step: int
    size: int
    assumptions: tuple[Assumption, ...]

    @property
    def writes(self) -> bool:
        return self.instr.op is ops.STORE


class Verdict(Enum):
    NONE = auto()  # There is no backward dependence.
    DISTANCE = auto()  # There is one, at a constant distance.
    UNKNOWN = auto()  # It depends on where the arrays are.


@dataclass(frozen=True, slots=True)
class Dependence:
    """Whether `second` touches a byte that `first` touches `distance` iterations later."""

    first: StridedAccess
    second: StridedAccess
    verdict: Verdict
    nearest: int  # the least distance that was asked about
    distance: int = 0


def strided_access(instr: Instr, evolution: Evolution) -> StridedAccess | None:
    address = evolution.of(instr.args[0])
    if address is None or (step := address.step.number) is None or (base := address.start.base) is None:
        return None
    type_ = instr.type if instr.op is ops.LOAD else instr.args[1].type
    size = instr.func.module.layout.stored_size(type_)
    return StridedAccess(instr, type_, base, address.start, step, size, address.assumptions)


def dependence(first: StridedAccess, second: StridedAccess, aliases: Aliases, nearest: int = 1) -> Dependence:
    """With a `nearest` of 0, it counts too if the two touch one byte in the same iteration."""
    independent = Dependence(first, second, Verdict.NONE, nearest)
    if not first.writes and not second.writes:
        return independent
    if first.base is not second.base:
        if aliases.compare(Span(first.base, first.size), Span(second.base, second.size)).verdict == "no":
            return independent
    gap = (second.start - first.start).number
    if gap is None or first.step != second.step or not first.step:
        return Dependence(first, second, Verdict.UNKNOWN, nearest)
    step = abs(first.step)
    if first.step < 0:  # Seen in a mirror, the addresses rise.
        gap = first.size - second.size - gap
    # They overlap at distance k if -second.size < gap - k * step < first.size.
    distance = max(nearest, (gap - first.size) // step + 1)
    if gap - distance * step <= -second.size:
        return independent
    return Dependence(first, second, Verdict.DISTANCE, nearest, distance)


def unsafe_gaps(found: Dependence, iterations: int) -> range:
    """For accesses with one step: the values of `second.start - first.start` at which so many
    iterations might not be able to run together."""
    ends = (found.nearest * found.first.step, (iterations - 1) * found.first.step)
    return range(min(ends) - found.second.size + 1, max(ends) + found.first.size)
