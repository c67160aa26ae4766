"""When a value, or a byte of memory, is not an allowed replacement for another."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

import z3

from irnb.ir.types import PTR, byte_type
from irnb.research.prover.values import (
    FALSE,
    NULL,
    WILD,
    Expr,
    Scalar,
    Symbolic,
    all_of,
    any_of,
    betrays,
    leaves,
    negate,
    settle,
)

if TYPE_CHECKING:
    from irnb.research.prover.execution import Execution

BYTE: Final = byte_type(8)


def differs(old: Execution, before: Symbolic, new: Execution, after: Symbolic) -> Expr:
    """What holds `undef` is looked at twice, since it may not stand for a value that stays the same."""
    pairs = [(before, after)]
    if old is not new and new.undefs.are_in(after):
        pairs.append((old.undefs.again(before), new.undefs.zeroed(after)))
    return any_of(
        *(
            _differs(old, a, b)
            for one, other in pairs
            for a, b in zip(leaves(one), leaves(other), strict=True)
        )
    )


def byte_at(execution: Execution, at: Scalar, now: int) -> Scalar:
    """As a value, with the object of the pointer that it is a part of."""
    cell = execution.memory.cell(at, now)
    return Scalar(BYTE, cell.bits, cell.poison, cell.object)


def _differs(old: Execution, a: Scalar, b: Scalar) -> Expr:
    lenient = old.reading("lenient")
    if a.type is PTR:
        return all_of(negate(a.poison), any_of(b.poison, _points_elsewhere(old, a, b, lenient)))
    found = betrays(a, b)
    if a.type is BYTE and not a.object.eq(b.object):
        is_other = z3.And(a.object != 0, a.object != b.object, z3.Not(z3.And(lenient, b.object == 0)))
        return any_of(found, z3.And(a.poison == 0, is_other))
    if old.side.keeps_nans and a.nan is not None and b.nan is not None and not a.nan.eq(b.nan):
        return any_of(found, all_of(negate(a.poison), z3.fpIsNaN(a.term), a.nan != b.nan))
    return found


def _points_elsewhere(old: Execution, a: Scalar, b: Scalar, lenient: Expr) -> Expr:
    """Any pointer with the address 0 may stand for null.

    Whether a pointer that was made from an integer may stand for another with its address is not settled.
    """
    elsewhere = settle(z3.Or(a.term != b.term, a.object != b.object))
    if elsewhere is FALSE or (a.candidates | b.candidates).isdisjoint((NULL, WILD)):
        return elsewhere
    is_excused = z3.Or(
        z3.And(a.object == 0, a.term == 0), z3.And(lenient, z3.Or(a.object == 0, b.object == 0))
    )
    return z3.And(elsewhere, z3.Not(z3.And(is_excused, old.universe.address(a) == old.universe.address(b))))
