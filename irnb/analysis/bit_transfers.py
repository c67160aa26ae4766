"""What is known of an integer's bits, and what each opcode makes of that.

    0000???? and ??????00  =  0000??00        000???00 add 00000001  =  000???01

The domain is LLVM's `KnownBits`. Addition follows Vishwanathan et al., "Sound, Precise, and Fast
Abstract Interpretation with Tristate Numbers" (2022).

Every fact reads "the value is poison, or else...". So a flag such as `nsw` may be relied on, and
`freeze`, which makes any bits of poison, has no transfer function. Of a value that is always
poison, a bit may be known to be both zero and one.

The tests run these very functions on symbolic integers, and Z3 checks each path.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Final, NamedTuple, TypeAlias

from irnb.ir import ops


class KnownBits(NamedTuple):
    """`zeros` and `ones` are masks. With `nonzero`, some bit is one, though maybe none that is known."""

    width: int
    zeros: int = 0
    ones: int = 0
    nonzero: bool = False

    def __repr__(self) -> str:
        places = reversed(range(self.width))
        return "".join("1" if self.ones >> n & 1 else "0" if self.zeros >> n & 1 else "?" for n in places)

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1

    @property
    def sign(self) -> int:
        return 1 << (self.width - 1)

    @property
    def unknown(self) -> int:
        return self.mask & ~(self.zeros | self.ones)

    @property
    def umax(self) -> int:
        """The greatest value, read as unsigned. The least is `ones`."""
        return self.mask & ~self.zeros

    @property
    def is_nonneg(self) -> bool:
        return self.zeros & self.sign != 0

    def bounds(self, signed: bool) -> tuple[int, int]:
        """The least and the greatest value."""
        if not signed:
            return self.ones, self.umax
        sign = self.sign
        return (self.ones & ~sign) - (self.umax & sign), (self.umax & ~sign) - (self.ones & sign)


Transfer: TypeAlias = Callable[..., KnownBits]  # of the result's width, the flags, and the operands


def exactly(width: int, bits: int) -> KnownBits:
    return KnownBits(width, ~bits & (1 << width) - 1, bits, bits != 0)


def either(a: KnownBits, b: KnownBits) -> KnownBits:
    """What is known of a value that is described by `a` or by `b`."""
    return KnownBits(a.width, a.zeros & b.zeros, a.ones & b.ones, a.nonzero and b.nonzero)


def both(a: KnownBits, b: KnownBits) -> KnownBits:
    """What is known of a value that is described by `a` and by `b`."""
    return KnownBits(a.width, a.zeros | b.zeros, a.ones | b.ones, a.nonzero or b.nonzero)


def transfer(op: ops.Op, width: int, flags: int, args: Sequence[KnownBits]) -> KnownBits:
    """What is known of the result of an opcode in `TRANSFERS`."""
    known = TRANSFERS[op](width, flags, *args)
    if not known.nonzero and (known.ones != 0 or is_never_zero(op, flags, args)):
        return KnownBits(width, known.zeros, known.ones, True)
    return known


def is_never_zero(op: ops.Op, flags: int, args: Sequence[KnownBits]) -> bool:
    first, last = args[0].nonzero, args[-1].nonzero
    cannot_wrap = flags & (ops.NSW | ops.NUW) != 0
    match op:
        case ops.OR | ops.UMAX:
            return first or last
        case ops.ADD:
            return (first or last) and (flags & ops.NUW != 0 or (args[0].is_nonneg and args[1].is_nonneg))
        case ops.SUB:
            return last and args[0].umax == 0
        case ops.MUL:
            return first and last and cannot_wrap
        case ops.SHL:
            return (first and cannot_wrap) or args[0].ones & 1 != 0
        case ops.TRUNC:
            return first and cannot_wrap
        case ops.LSHR | ops.ASHR | ops.UDIV | ops.SDIV:
            return first and flags & ops.EXACT != 0
        case ops.ZEXT | ops.SEXT | ops.ABS | ops.BSWAP | ops.CTPOP | ops.ROTL | ops.ROTR:
            return first
    return False


def _at_most(width: int, limit: int) -> KnownBits:
    return KnownBits(width, -1 << limit.bit_length() & (1 << width) - 1)


def _inverted(a: KnownBits) -> KnownBits:
    return KnownBits(a.width, a.ones, a.zeros)


def _low_zeros(a: KnownBits) -> int:
    """The mask of the bits below the lowest that may be one."""
    return a.zeros & ~(a.zeros + 1)


# Bitwise operations


def _and(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return KnownBits(width, a.zeros | b.zeros, a.ones & b.ones)


def _or(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return KnownBits(width, a.zeros & b.zeros, a.ones | b.ones)


def _xor(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return KnownBits(width, a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros)


def _shl(width: int, flags: int, a: KnownBits, count: KnownBits) -> KnownBits:
    least, mask = min(count.ones, width), a.mask
    if count.unknown:
        known = KnownBits(width, (_low_zeros(a) + 1 << least) - 1 & mask)
    else:
        known = KnownBits(width, ~(a.umax << least) & mask, a.ones << least & mask)
    return both(known, KnownBits(width, a.zeros & a.sign, a.ones & a.sign)) if flags & ops.NSW else known


def _lshr(width: int, flags: int, a: KnownBits, count: KnownBits) -> KnownBits:
    least = min(count.ones, width)
    if count.unknown:
        return _at_most(width, a.umax >> least)
    return KnownBits(width, ~(a.umax >> least) & a.mask, a.ones >> least)


def _ashr(width: int, flags: int, a: KnownBits, count: KnownBits) -> KnownBits:
    if a.is_nonneg:
        return _lshr(width, flags, a, count)
    if a.ones & a.sign:
        return _inverted(_lshr(width, 0, _inverted(a), count))
    least = min(count.ones, width)
    return KnownBits(width) if count.unknown else KnownBits(width, a.zeros >> least, a.ones >> least)


def _rotate(direction: int, width: int, flags: int, a: KnownBits, count: KnownBits) -> KnownBits:
    if count.unknown:
        return KnownBits(width)
    left = direction * count.ones % width
    zeros, ones = ((bits << left | bits >> width - left) & a.mask for bits in (a.zeros, a.ones))
    return KnownBits(width, zeros, ones)


def _bswap(width: int, flags: int, a: KnownBits) -> KnownBits:
    places = range(0, width, 8)
    zeros, ones = (sum((bits >> n & 255) << width - 8 - n for n in places) for bits in (a.zeros, a.ones))
    return KnownBits(width, zeros, ones)


def _count(width: int, flags: int, a: KnownBits) -> KnownBits:
    return _at_most(width, width - 1 if flags & ops.NONZERO else width)


# Arithmetic


def _sum(flags: int, a: KnownBits, b: KnownBits, carry: int) -> KnownBits:
    """A carry is known wherever the least sum and the greatest have the same one."""
    least, greatest = a.ones + b.ones + carry, a.umax + b.umax + carry
    certain = a.mask & ~(least ^ greatest | a.unknown | b.unknown)
    kept = a.sign if flags & ops.NSW else 0  # without overflow, a sign that both have is the sum's
    return KnownBits(
        a.width, ~least & certain | a.zeros & b.zeros & kept, least & certain | a.ones & b.ones & kept
    )


def _add(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return _sum(flags, a, b, 0)


def _sub(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    known = _sum(flags, a, _inverted(b), 1)
    return both(known, _at_most(width, a.umax)) if flags & ops.NUW else known


def _mul(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    low = (_low_zeros(a) + 1) * (_low_zeros(b) + 1) - 1 & a.mask
    high = _at_most(width, a.umax * b.umax).zeros
    sign = a.zeros & b.zeros & a.sign if flags & ops.NSW else 0
    return KnownBits(width, low | high | sign, a.ones & b.ones & 1)


def _umulh(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return _at_most(width, a.umax * b.umax >> width)


def _udiv(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return _at_most(width, a.umax >> (b.ones >> 1).bit_length())


def _urem(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return _at_most(width, min(a.umax, b.umax - 1))


def _sdiv(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return _udiv(width, flags, a, b) if a.is_nonneg and b.is_nonneg else KnownBits(width)


def _srem(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    if not a.is_nonneg:
        return KnownBits(width)
    return _urem(width, flags, a, b) if b.is_nonneg else _at_most(width, a.umax)


def _abs(width: int, flags: int, a: KnownBits) -> KnownBits:
    if a.is_nonneg:
        return a
    return KnownBits(width, _low_zeros(a) | (a.sign if flags & ops.NSW else 0))


def _umin(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return both(either(a, b), _at_most(width, min(a.umax, b.umax)))


def _umax(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return both(either(a, b), KnownBits(width, 0, (a.ones | b.ones) & a.sign))


def _smin(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return _umax(width, flags, a, b)  # it too is one of the two, and negative if either is


def _smax(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return both(either(a, b), KnownBits(width, (a.zeros | b.zeros) & a.sign))


# Conversions and choices


def _trunc(width: int, flags: int, a: KnownBits) -> KnownBits:
    mask = (1 << width) - 1
    return KnownBits(width, a.zeros & mask, a.ones & mask)


def _zext(width: int, flags: int, a: KnownBits) -> KnownBits:
    high = (1 << width) - (a.sign if flags & ops.NNEG else 1 << a.width)
    return KnownBits(width, a.zeros | high, a.ones)


def _sext(width: int, flags: int, a: KnownBits) -> KnownBits:
    zeros, ones = ((bits ^ a.sign) - a.sign & (1 << width) - 1 for bits in (a.zeros, a.ones))
    return KnownBits(width, zeros, ones)


def _copy(width: int, flags: int, a: KnownBits) -> KnownBits:
    return a


def _select(width: int, flags: int, test: KnownBits, a: KnownBits, b: KnownBits) -> KnownBits:
    return a if test.ones else b if test.zeros else either(a, b)


# Tests

_TRUE, _FALSE, _UNDECIDED = exactly(1, 1), exactly(1, 0), KnownBits(1)


def _eq(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    if a.ones & b.zeros | a.zeros & b.ones or (a.nonzero and not b.umax) or (b.nonzero and not a.umax):
        return _FALSE
    return _UNDECIDED if a.unknown | b.unknown else _TRUE


def _less(signed: bool, width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
    (a_min, a_max), (b_min, b_max) = a.bounds(signed), b.bounds(signed)
    if b.nonzero and b_min == 0:
        b_min = 1
    return _TRUE if a_max < b_min else _FALSE if a_min >= b_max else _UNDECIDED


def _negated(test: Transfer) -> Transfer:
    return lambda width, flags, a, b: _inverted(test(width, flags, a, b))


def _swapped(test: Transfer) -> Transfer:
    return lambda width, flags, a, b: test(width, flags, b, a)


def _overflows(exact: Callable[[int, int], int], signed: bool) -> Transfer:
    def test(width: int, flags: int, a: KnownBits, b: KnownBits) -> KnownBits:
        least, greatest = KnownBits(a.width).bounds(signed)
        corners = [exact(x, y) for x in a.bounds(signed) for y in b.bounds(signed)]
        return _FALSE if all(least <= corner <= greatest for corner in corners) else _UNDECIDED

    return test


_slt, _ult = partial(_less, True), partial(_less, False)

# fmt: off
TRANSFERS: Final[dict[ops.Op, Transfer]] = {
    ops.AND: _and, ops.OR: _or, ops.XOR: _xor, ops.SHL: _shl, ops.LSHR: _lshr, ops.ASHR: _ashr,
    ops.ROTL: partial(_rotate, 1), ops.ROTR: partial(_rotate, -1), ops.BSWAP: _bswap,
    ops.CTLZ: _count, ops.CTTZ: _count, ops.CTPOP: _count,
    ops.ADD: _add, ops.SUB: _sub, ops.MUL: _mul, ops.UMULH: _umulh, ops.ABS: _abs,
    ops.UDIV: _udiv, ops.UREM: _urem, ops.SDIV: _sdiv, ops.SREM: _srem,
    ops.UMIN: _umin, ops.UMAX: _umax, ops.SMIN: _smin, ops.SMAX: _smax,
    ops.TRUNC: _trunc, ops.ZEXT: _zext, ops.SEXT: _sext, ops.COPY: _copy, ops.SELECT: _select,
    ops.EQ: _eq, ops.NE: _negated(_eq),
    ops.SLT: _slt, ops.SGE: _negated(_slt), ops.SGT: _swapped(_slt), ops.SLE: _negated(_swapped(_slt)),
    ops.ULT: _ult, ops.UGE: _negated(_ult), ops.UGT: _swapped(_ult), ops.ULE: _negated(_swapped(_ult)),
    ops.SADDO: _overflows(operator.add, True), ops.UADDO: _overflows(operator.add, False),
    ops.SSUBO: _overflows(operator.sub, True), ops.USUBO: _overflows(operator.sub, False),
    ops.SMULO: _overflows(operator.mul, True), ops.UMULO: _overflows(operator.mul, False),
}
# fmt: on
