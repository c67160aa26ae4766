"""When a value, or a byte of memory, is not an allowed replacement for another."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Final

import z3

from irnb.ir.types import PTR, byte_type
from irnb.research.prover.objects import CLEAN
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
    either,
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
    return Scalar(BYTE, execution.memory.bits(cell, at), cell.poison, cell.object)


def byte_differs(old: Execution, was: int, new: Execution, now: int, at: Scalar) -> Expr:
    """The first side has made `was` writes, and the second `now`. Padding counts only in a proof."""
    one, other = old.memory.cell(at, was), new.memory.cell(at, now)
    if not one.undef.eq(CLEAN):  # those bits may become any that are not poison, so they need no choice
        undef = CLEAN if one.undef.eq(other.undef) else other.undef & ~one.undef
        one, other = (
            replace(one, bits=one.bits | one.undef),
            replace(other, bits=other.bits | one.undef, undef=undef),
        )
    before = Scalar(BYTE, one.bits, one.poison, one.object)
    after = Scalar(BYTE, new.memory.bits(other, at), other.poison, other.object)
    if (padding := old.setting.padding).masks:
        blocks = (*old.storage.blocks(), *new.storage.blocks())
        bits = reduce(or_, (padding.in_block(start, length, at) for start, length in blocks), CLEAN)
        before = replace(before, poison=before.poison | either(old.reading("lenient"), bits, CLEAN))
    return differs(old, before, new, after)


def struct_differs(old: Execution, before: Symbolic, new: Execution, after: Symbolic) -> Expr:
    """As `differs`, for what may be a struct of C that is passed or returned by value."""
    if (padding := old.setting.padding).masks:
        before, after = (padding.hidden(old.reading("lenient"), each) for each in (before, after))
    return differs(old, before, new, after)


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
