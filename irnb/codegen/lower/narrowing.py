"""Which vectors of integers could be computed in narrower lanes, of which a register holds more."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.semantics.evaluate import evaluate
from irnb.ir.types import Type, int_type, with_lane
from irnb.ir.values import Const, Value, constant_lanes
from irnb.passes.vector.pieces import VECTOR_BYTES, splat_source

MAX_DEPTH: Final = 5
# The extremes of each of these lie at the extremes of its operands.
_ON_BOUNDS: Final[dict[ops.Op, Callable[[int, int], int]]] = {
    ops.ADD: operator.add,
    ops.SUB: operator.sub,
    ops.MUL: operator.mul,
    ops.SMIN: min,
    ops.SMAX: max,
}
_KEEP_LOW_BITS: Final = (ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR)


@dataclass(frozen=True, slots=True)
class Bounds:
    least: int
    greatest: int

    @classmethod
    def of_width(cls, bits: int, signed: bool) -> Bounds:
        least = -(1 << (bits - 1)) if signed else 0
        return cls(least, least + (1 << bits) - 1)

    def fit(self, bits: int, signed: bool) -> bool:
        room = Bounds.of_width(bits, signed)
        return room.least <= self.least and self.greatest <= room.greatest


def uniform_number(vector: Value) -> int | None:
    """The signed number that is in every lane, if there is one."""
    return lane.signed if isinstance(lane := splat_source(vector), Const) else None


def bounds(value: Value, depth: int = 0) -> Bounds:
    """Those of every lane, read as signed. Only the few instructions before it are looked at."""
    bits = value.type.lane.bits
    found = _exact_bounds(value, depth + 1) if depth < MAX_DEPTH else None
    return found if found is not None and found.fit(bits, signed=True) else Bounds.of_width(bits, signed=True)


def _exact_bounds(value: Value, depth: int) -> Bounds | None:
    """As if lanes were wide enough never to wrap."""
    if numbers := [lane.signed for lane in constant_lanes(value) or [value] if isinstance(lane, Const)]:
        return Bounds(min(numbers), max(numbers))
    if (instr := value.instr) is None:
        return None
    op, args = instr.op, instr.args
    if op in (ops.SEXT, ops.ZEXT, ops.SPLAT):
        inner = bounds(args[0], depth)
        return (
            Bounds.of_width(args[0].type.lane.bits, signed=False)
            if op is ops.ZEXT and inner.least < 0
            else inner
        )
    if op not in (*_ON_BOUNDS, ops.SELECT, ops.AND, ops.UMIN, ops.SHL, ops.LSHR, ops.ASHR):
        return None
    a, b = (bounds(arg, depth) for arg in args[-2:])
    if op in _ON_BOUNDS:
        corners = [_ON_BOUNDS[op](x, y) for x in (a.least, a.greatest) for y in (b.least, b.greatest)]
        return Bounds(min(corners), max(corners))
    if op is ops.SELECT:
        return Bounds(min(a.least, b.least), max(a.greatest, b.greatest))
    if op is ops.SHL:
        is_plain = 0 <= b.least == b.greatest < value.type.lane.bits
        return Bounds(a.least << b.least, a.greatest << b.least) if is_plain else None
    if op in (ops.AND, ops.UMIN):
        return Bounds(0, b.greatest) if b.least >= 0 else None
    is_plain = b.least == b.greatest >= 0 and (op is ops.ASHR or a.least >= 0)
    return Bounds(a.least >> b.least, a.greatest >> b.least) if is_plain else None


def shrink(at: Cursor, value: Value, lane: Type, depth: int = 0) -> Value | None:
    """The low bits of each lane, if they can be had without computing the wide lanes first."""
    type_, instr = with_lane(value.type, lane), value.instr
    if value.type is type_:
        return value
    if instr is None or depth > MAX_DEPTH:
        return evaluate(ops.TRUNC, type_, [value])
    op, args = instr.op, instr.args
    if op in (ops.SEXT, ops.ZEXT):
        test = args[0].instr
        if test is not None and test.op.inverse is not None and test.args[0].type.lane.bits > lane.bits:
            return None  # its mask is wide
        if args[0].type.lane.bits <= lane.bits:
            return at.resize(args[0], type_, signed=op is ops.SEXT)
        return shrink(at, args[0], lane, depth + 1)
    if op is ops.SPLAT:
        before = Cursor(instr)  # which may be outside the loop
        return before.splat(before.resize(args[0], lane), type_.leaves)
    if op in (ops.LSHR, ops.ASHR):
        count, shifted = uniform_number(args[1]), bounds(args[0])
        if count is None or not 0 <= count < lane.bits:
            return None
        if shifted.fit(lane.bits, signed=False):
            op = ops.LSHR
        elif op is ops.LSHR or not shifted.fit(lane.bits, signed=True):
            return None
    elif op not in (*_KEEP_LOW_BITS, ops.SELECT):
        return None
    a, b = (shrink(at, arg, lane, depth + 1) for arg in args[-2:])
    return None if a is None or b is None else at.make(op, [*args[:-2], a, b], type_)


def shrink_exactly(at: Cursor, value: Value, bits: int, signed: bool) -> Value | None:
    """A vector with lanes of so many bits, of which this one is the extension."""
    return shrink(at, value, int_type(bits)) if bounds(value).fit(bits, signed) else None


def joined(at: Cursor, parts: list[Value]) -> Value:
    """One vector of a power of two of like ones."""
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [at.shuffle(a, b, range(2 * a.type.leaves)) for a, b in pairs]
    return parts[0]


def registers_of(at: Cursor, vector: Value) -> list[Value]:
    """The runs of lanes that each fill a register, or the vector itself if it fits in one."""
    length, count = vector.type.leaves, 8 * VECTOR_BYTES // vector.type.lane.bits
    if length <= count:
        return [vector]
    return [at.shuffle(vector, vector, range(start, start + count)) for start in range(0, length, count)]
