"""Ranges of integers, and what each opcode does to them.

Integers are signless, so a range bounds the value read as signed and read as unsigned. It says
nothing of poison: a value is in its range or it is poison.
"""

from __future__ import annotations

from functools import cache, lru_cache
from typing import Final, NamedTuple

from irnb.ir import ops
from irnb.ir.values import to_signed


class Range(NamedTuple):
    """Both ends are included. Make one with `wrapped` or `exactly`."""

    bits: int
    smin: int
    smax: int
    umin: int
    umax: int

    def __str__(self) -> str:
        low, high = self.umin, self.umax
        if self.smax - self.smin <= high - low and self.bits > 1:
            low, high = self.smin, self.smax
        return str(low) if low == high else f"{low}..={high}"

    def covers(self, other: Range) -> bool:
        return join(self, other) == self


@cache
def full(bits: int) -> Range:
    half = 1 << (bits - 1)
    return Range(bits, -half, half - 1, 0, 2 * half - 1)


@lru_cache(maxsize=4096)
def exactly(bits: int, number: int) -> Range:
    """The range of one bit pattern."""
    as_signed = to_signed(number, bits)
    return Range(bits, as_signed, as_signed, number, number)


def wrapped(bits: int, low: int, high: int) -> Range:
    """The numbers from `low` to `high`, each cut to `bits`."""
    _, smin, smax, umin, umax = whole = full(bits)
    if not 0 <= high - low <= umax:
        return whole
    length, start = high - low, low & umax
    signed_start = start if start <= smax else start - umax - 1
    if signed_start + length <= smax:
        smin, smax = signed_start, signed_start + length
    if start + length <= umax:
        umin, umax = start, start + length
    return Range(bits, smin, smax, umin, umax)


def join(a: Range, b: Range) -> Range:
    return Range(a.bits, min(a.smin, b.smin), max(a.smax, b.smax), min(a.umin, b.umin), max(a.umax, b.umax))


def meet(a: Range, b: Range) -> Range:
    """What is in both. Where nothing is, the code is never reached, and `a` will do."""
    return _within(a, b.smin, b.smax, b.umin, b.umax)


def _within(a: Range, smin: int, smax: int, umin: int, umax: int) -> Range:
    smin, smax, umin, umax = max(a.smin, smin), min(a.smax, smax), max(a.umin, umin), min(a.umax, umax)
    if (smin, smax, umin, umax) == a[1:]:
        return a
    # Each reading tells about the other, once the sign is known.
    size = 1 << a.bits
    if smin >= 0 or umax < size >> 1 or smin + size > umax:
        smin = umin = max(smin, umin)
        smax = umax = min(smax, umax)
    elif smax < 0 or umin > smax:
        umin, umax = max(umin, smin + size), min(umax, smax + size)
        smin, smax = umin - size, umax - size
    return Range(a.bits, smin, smax, umin, umax) if smin <= smax and umin <= umax else a


# How two values may be ordered: a bit for each pair of answers, as signed and as unsigned.
_EQUAL: Final = 1
_LESS_LESS, _LESS_MORE, _MORE_LESS, _MORE_MORE = 2, 4, 8, 16
ANY_ORDER: Final = 31
_SLT, _SGT = _LESS_LESS | _LESS_MORE, _MORE_LESS | _MORE_MORE
_ULT, _UGT = _LESS_LESS | _MORE_LESS, _LESS_MORE | _MORE_MORE
ORDERS: Final = {
    ops.EQ: _EQUAL,
    ops.NE: ANY_ORDER - _EQUAL,
    ops.SLT: _SLT,
    ops.SLE: _SLT | _EQUAL,
    ops.SGT: _SGT,
    ops.SGE: _SGT | _EQUAL,
    ops.ULT: _ULT,
    ops.ULE: _ULT | _EQUAL,
    ops.UGT: _UGT,
    ops.UGE: _UGT | _EQUAL,
}


def orders(a: Range, b: Range) -> int:
    """The orders in which a value from `a` may stand to one from `b`."""
    found = ANY_ORDER
    if a.smax <= b.smin:
        found &= _SLT | _EQUAL if a.smax == b.smin else _SLT
    if a.smin >= b.smax:
        found &= _SGT | _EQUAL if a.smin == b.smax else _SGT
    if a.umax <= b.umin:
        found &= _ULT | _EQUAL if a.umax == b.umin else _ULT
    if a.umin >= b.umax:
        found &= _UGT | _EQUAL if a.umin == b.umax else _UGT
    if not (a.smin < 0 <= b.smax):  # the two readings disagree only between unlike signs
        found &= ~_LESS_MORE
    if not (b.smin < 0 <= a.smax):
        found &= ~_MORE_LESS
    return found


def constrained(a: Range, order: int, b: Range) -> Range:
    """What is left of `a`, given that it stands in one of these orders to a value from `b`."""
    _, smin, smax, umin, umax = a
    gap = 0 if order & _EQUAL else 1
    if not order & _SGT:
        smax = b.smax - gap
    if not order & _SLT:
        smin = b.smin + gap
    if not order & _UGT:
        umax = b.umax - gap
    if not order & _ULT:
        umin = b.umin + gap
    if gap and b.umin == b.umax:
        smin, smax = _without(smin, smax, b.smin)
        umin, umax = _without(umin, umax, b.umin)
    return _within(a, smin, smax, umin, umax)


def _without(low: int, high: int, excluded: int) -> tuple[int, int]:
    """An interval can lose a number only at one of its ends."""
    return low + 1 if low == excluded else low, high - 1 if high == excluded else high


def of_unary(op: ops.Op, a: Range, bits: int) -> Range:
    if op is ops.ZEXT:
        return wrapped(bits, a.umin, a.umax)
    if op is ops.SEXT:
        return wrapped(bits, a.smin, a.smax)
    if op is ops.TRUNC:
        return meet(wrapped(bits, a.umin, a.umax), wrapped(bits, a.smin, a.smax))
    if op is ops.ABS:
        return wrapped(bits, max(a.smin, -a.smax, 0), max(-a.smin, a.smax))
    return a if op is ops.COPY else wrapped(bits, 0, bits)  # a count of bits


UNARY: Final = frozenset({ops.ZEXT, ops.SEXT, ops.TRUNC, ops.ABS, ops.COPY, ops.CTLZ, ops.CTTZ, ops.CTPOP})
BINARY: Final = ops.DIVISIONS | {
    *(ops.ADD, ops.SUB, ops.MUL, ops.SHL, ops.LSHR, ops.ASHR, ops.AND, ops.OR, ops.XOR),
    *(ops.SMIN, ops.SMAX, ops.UMIN, ops.UMAX),
}


def of_binary(op: ops.Op, a: Range, b: Range, flags: int) -> Range:
    bits = a.bits
    if op is ops.ADD:
        return _arithmetic(bits, flags, a.smin + b.smin, a.smax + b.smax, a.umin + b.umin, a.umax + b.umax)
    if op is ops.SUB:
        return _arithmetic(bits, flags, a.smin - b.smax, a.smax - b.smin, a.umin - b.umax, a.umax - b.umin)
    if op is ops.MUL:
        corners = [x * y for x in (a.smin, a.smax) for y in (b.smin, b.smax)]
        return _arithmetic(bits, flags, min(corners), max(corners), a.umin * b.umin, a.umax * b.umax)
    least, most = min(b.umin, bits - 1), min(b.umax, bits - 1)  # a larger count gives poison
    match op:
        case ops.SHL:
            corners = [x << count for x in (a.smin, a.smax) for count in (least, most)]
            return _arithmetic(bits, flags, min(corners), max(corners), a.umin << least, a.umax << most)
        case ops.LSHR:
            return wrapped(bits, a.umin >> most, a.umax >> least)
        case ops.ASHR:
            corners = [x >> count for x in (a.smin, a.smax) for count in (least, most)]
            return wrapped(bits, min(corners), max(corners))
        case ops.AND:
            return wrapped(bits, 0, min(a.umax, b.umax))
        case ops.OR | ops.XOR:
            low = max(a.umin, b.umin) if op is ops.OR else 0
            return wrapped(bits, low, (1 << max(a.umax, b.umax).bit_length()) - 1)
        case ops.UDIV:
            return wrapped(bits, a.umin // max(b.umax, 1), a.umax // max(b.umin, 1))
        case ops.UREM:
            return wrapped(bits, 0, min(a.umax, max(b.umax - 1, 0)))
        case ops.SDIV if b.smin >= 0:
            divisor = max(b.smin, 1)
            return wrapped(bits, -(max(-a.smin, 0) // divisor), max(a.smax, 0) // divisor)
        case ops.SREM:
            largest = max(-b.smin, b.smax, 1) - 1
            return wrapped(bits, max(min(a.smin, 0), -largest), min(max(a.smax, 0), largest))
        case ops.SMIN | ops.SMAX:
            pick = min if op is ops.SMIN else max
            return wrapped(bits, pick(a.smin, b.smin), pick(a.smax, b.smax))
        case ops.UMIN | ops.UMAX:
            pick = min if op is ops.UMIN else max
            return wrapped(bits, pick(a.umin, b.umin), pick(a.umax, b.umax))
    return full(bits)


def _arithmetic(bits: int, flags: int, smin: int, smax: int, umin: int, umax: int) -> Range:
    """From the bounds of the exact result, in both readings. A flag makes poison of the excess."""
    whole = full(bits)
    if flags & ops.NSW:
        smin, smax = max(smin, whole.smin), min(smax, whole.smax)
    if flags & ops.NUW:
        umin, umax = max(umin, 0), min(umax, whole.umax)
    by_sign = wrapped(bits, smin, smax)
    return by_sign if umax - umin > whole.umax else meet(by_sign, wrapped(bits, umin, umax))
