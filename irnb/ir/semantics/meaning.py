"""What the computing opcodes mean, on run-time values.

| Type      | Run-time value                                                          |
|-----------|-------------------------------------------------------------------------|
| `iN`      | its unsigned bit pattern, or `POISON`                                   |
| `f32/f64` | a Python float, or `POISON`                                             |
| `ptr`     | `object << 64 | address`, or `POISON`; object 0 is "any exposed object" |
| `bN`      | `poison bits << 64 | bits`, with 0 for the bits that are poison         |
| aggregate | a tuple of its members or lanes                                         |

A meaning takes the `Typing` of an instruction and gives the function that computes it. Where
opcodes share one, the op table fills in its other parameters with `partial`. Unless the op table
calls an opcode `lenient`, its function is never handed `POISON`.
Where a flag allows several results, as `nsz` does, it gives the one that IEEE 754 asks for.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final, TypeAlias

from irnb.ir.flags import DISJOINT, EXACT, INBOUNDS, NINF, NNAN, NNEG, NONZERO, NSW, NUSW, NUW, SAMESIGN
from irnb.ir.semantics import floats
from irnb.ir.types import PTR, AggregateType, ByteType, FloatType, Type, VectorType
from irnb.ir.values import (
    Const,
    Constant,
    Poison,
    VectorConst,
    const,
    const_bits,
    poison,
    to_signed,
    vector_const,
)

HIGH: Final = 64  # where a pointer's object and a byte's poison bits begin
LOW_MASK: Final = (1 << HIGH) - 1


class PoisonValue:
    """The type of `irnb.POISON`."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "poison"

    def __reduce__(self) -> str:
        return "POISON"


POISON: Final = PoisonValue()

Datum: TypeAlias = "int | float | PoisonValue | tuple[Datum, ...]"
Evaluator: TypeAlias = Callable[..., Datum]


class Undefined(Exception):  # noqa: N818
    """Undefined behaviour. Whoever catches it knows which instruction is at fault."""


@dataclass(frozen=True, slots=True)
class Typing:
    result: Type
    operands: tuple[Type, ...]
    flags: int
    pointer_bits: int

    def width(self, scalar: Type) -> int:
        return self.pointer_bits if scalar is PTR else scalar.bits


Meaning: TypeAlias = Callable[[Typing], Evaluator]


def all_poison(type_: Type) -> Datum:
    if isinstance(type_, AggregateType):
        return tuple(all_poison(type_.member(i)) for i in range(len(type_)))
    return type_.mask << HIGH if isinstance(type_, ByteType) else POISON


def datum_of(constant: Const | Poison | VectorConst, pointer_bits: int = 64) -> Datum:
    """Modules share constants, so a `ptr` one has 64 bits, of which the layout may use fewer."""
    if isinstance(constant, Poison):
        return all_poison(constant.type)
    if isinstance(constant, VectorConst):
        return tuple(map(datum_of, constant.lanes))
    if constant.type is PTR:
        return constant.bits & (1 << pointer_bits) - 1
    return constant.value if isinstance(constant.type, FloatType) else constant.bits


def constant_of(datum: Datum, type_: Type) -> Constant | None:
    """The operand that stands for `datum`. There is none for a struct, an array or partly poison bytes."""
    if isinstance(datum, float):
        return const(type_, datum)
    if isinstance(datum, int) and not datum >> HIGH:
        return const_bits(type_, datum)
    if isinstance(datum, tuple) and isinstance(type_, VectorType):
        lanes = [constant_of(lane, type_.element) for lane in datum]
        return vector_const(lane if isinstance(lane, Const) else poison(type_.element) for lane in lanes)
    return poison(type_) if datum == all_poison(type_) else None


def exactly(exact: Evaluator, typing: Typing) -> Evaluator:
    """An operation whose result needs no wrapping or rounding."""
    return exact


# Integers


def wrapping(exact: Callable[[int, int], int], typing: Typing) -> Evaluator:
    """Arithmetic that wraps, unless a flag turns that into poison."""
    mask, flags = typing.result.mask, typing.flags
    half = (mask + 1) >> 1

    def flagged(a: int, b: int) -> Datum:
        result = exact(a, b)
        if flags & NUW and not 0 <= result <= mask:
            return POISON
        if flags & NSW and not -half <= exact((a ^ half) - half, (b ^ half) - half) < half:
            return POISON
        return result & mask

    return flagged if flags else lambda a, b: exact(a, b) & mask


def signed(exact: Callable[[int, int], int], typing: Typing) -> Evaluator:
    mask, half = typing.result.mask, 1 << (typing.operands[0].bits - 1)
    return lambda a, b: exact((a ^ half) - half, (b ^ half) - half) & mask


def bitwise_or(typing: Typing) -> Evaluator:
    return (lambda a, b: POISON if a & b else a | b) if typing.flags & DISJOINT else operator.or_


def division(is_signed: bool, wants_remainder: bool, typing: Typing) -> Evaluator:
    width, mask = typing.result.bits, typing.result.mask

    def divide(a: int | PoisonValue, b: int | PoisonValue) -> Datum:
        if isinstance(b, PoisonValue):
            raise Undefined("division by poison")
        if b == 0:
            raise Undefined("division by zero")
        if is_signed and b == mask and a in (POISON, 1 << (width - 1)):
            raise Undefined("signed division overflows: the least integer divided by -1")
        if isinstance(a, PoisonValue):
            return POISON
        if is_signed:
            a, b = to_signed(a, width), to_signed(b, width)
        quotient = abs(a) // abs(b)  # towards zero, unlike Python's
        if (a < 0) != (b < 0):
            quotient = -quotient
        if typing.flags & EXACT and quotient * b != a:
            return POISON
        return (a - quotient * b if wants_remainder else quotient) & mask

    return divide


def high_product(is_signed: bool, typing: Typing) -> Evaluator:
    width = typing.result.bits
    return (signed if is_signed else exactly)(lambda a, b: a * b >> width, typing)


def overflows(exact: Callable[[int, int], int], is_signed: bool, typing: Typing) -> Evaluator:
    mask = typing.operands[0].mask
    half = (mask + 1) >> 1
    if is_signed:
        return signed(lambda a, b: not -half <= exact(a, b) < half, typing)
    return lambda a, b: not 0 <= exact(a, b) <= mask


def shift_left(typing: Typing) -> Evaluator:
    width, mask, flags = typing.result.bits, typing.result.mask, typing.flags

    def shift(a: int, count: int) -> Datum:
        if count >= width:
            return POISON
        result = a << count & mask
        if flags & NUW and result >> count != a:
            return POISON
        if flags & NSW and to_signed(result, width) >> count != to_signed(a, width):
            return POISON
        return result

    return shift


def shift_right(is_signed: bool, typing: Typing) -> Evaluator:
    width, mask = typing.result.bits, typing.result.mask
    half = 1 << (width - 1) if is_signed else 0

    def shift(a: int, count: int) -> Datum:
        return ((a ^ half) - half) >> count & mask if count < width else POISON

    if typing.flags & EXACT:
        return lambda a, count: POISON if trailing_zeros(a, width) < count else shift(a, count)
    return shift


def rotate(direction: int, typing: Typing) -> Evaluator:
    width, mask = typing.result.bits, typing.result.mask
    return lambda a, count: (a << width | a) >> (-direction * count % width) & mask


def unary(exact: Callable[[int, int], int], typing: Typing) -> Evaluator:
    """A function of a bit pattern and its width."""
    width, mask = typing.operands[0].bits, typing.result.mask
    return lambda a: exact(a, width) & mask


def magnitude(typing: Typing) -> Evaluator:
    width = typing.result.bits
    overflowing = 1 << (width - 1) if typing.flags & NSW else None
    return lambda a: POISON if a == overflowing else abs(to_signed(a, width))


def zero_count(count: Callable[[int, int], int], typing: Typing) -> Evaluator:
    plain = unary(count, typing)
    return (lambda a: plain(a) if a else POISON) if typing.flags & NONZERO else plain


def truncate(typing: Typing) -> Evaluator:
    wide, narrow, mask, flags = typing.operands[0].bits, typing.result.bits, typing.result.mask, typing.flags

    def flagged(a: int) -> Datum:
        if flags & NUW and a > mask:
            return POISON
        if flags & NSW and to_signed(a & mask, narrow) != to_signed(a, wide):
            return POISON
        return a & mask

    return flagged if flags else resize(typing)


def zero_extend(typing: Typing) -> Evaluator:
    return _unless_negative(resize(typing), typing)


def _unless_negative(convert: Evaluator, typing: Typing) -> Evaluator:
    sign = 1 << (typing.operands[0].bits - 1)
    return (lambda a: POISON if a & sign else convert(a)) if typing.flags & NNEG else convert


def trailing_zeros(a: int, width: int) -> int:
    return (a & -a).bit_length() - 1 if a else width


def swap_bytes(a: int, width: int) -> int:
    return int.from_bytes(a.to_bytes(width // 8, "little"), "big")


def comparison(holds: Callable[[int, int], bool], typing: Typing, is_signed: bool = False) -> Evaluator:
    type_ = typing.operands[0]
    sign = 1 << (typing.width(type_) - 1)
    flip = sign if is_signed else 0
    if typing.flags & SAMESIGN:
        return lambda a, b: POISON if (a ^ b) & sign else holds(a & LOW_MASK, b & LOW_MASK)
    if type_ is PTR:
        return lambda a, b: holds(a & LOW_MASK ^ flip, b & LOW_MASK ^ flip)
    return (lambda a, b: holds(a ^ flip, b ^ flip)) if is_signed else holds


# Floats


def real(exact: Callable[..., float], typing: Typing) -> Evaluator:
    """f64 has enough digits that rounding its result once more gives the right f32."""
    return exact if typing.result.bits == 64 else lambda *a: floats.round32(exact(*a))


def fast_math(compute: Evaluator, flags: int, checks_operands: bool) -> Evaluator:
    """`compute`, but poison for the floats that `nnan` and `ninf` promise away."""

    def is_excluded(datum: Datum) -> bool:
        if not isinstance(datum, float):
            return False
        return bool((flags & NNAN and math.isnan(datum)) or (flags & NINF and math.isinf(datum)))

    def checked(*data: Datum) -> Datum:
        result = compute(*data)
        return POISON if is_excluded(result) or (checks_operands and any(map(is_excluded, data))) else result

    return checked


def float_to_int(is_signed: bool, typing: Typing) -> Evaluator:
    mask = typing.result.mask
    least = -((mask + 1) >> 1) if is_signed else 0

    def convert(a: float) -> Datum:
        if math.isfinite(a) and least <= int(a) <= least + mask:
            return int(a) & mask
        return POISON

    return convert


def int_to_float(is_signed: bool, typing: Typing) -> Evaluator:
    width, wanted = typing.operands[0].bits, typing.result.bits
    return _unless_negative(
        lambda a: floats.from_integer(to_signed(a, width) if is_signed else a, wanted), typing
    )


# Pointers


def pointer_add(typing: Typing) -> Evaluator:
    """All but the bounds of `inbounds`, which the interpreter adds, since it knows the objects.

    An offset that is wider than a pointer is truncated, with the promises of the flags.
    """
    mask, half = (1 << typing.pointer_bits) - 1, 1 << (typing.operands[1].bits - 1)
    flags, limit = typing.flags, (mask + 1) >> 1

    def add(p: int, offset: int) -> int:
        return p & ~LOW_MASK | p + (offset ^ half) - half & mask

    def flagged(p: int, offset: int) -> Datum:
        address, distance = p & LOW_MASK, (offset ^ half) - half
        if flags & (NUSW | INBOUNDS) and not (-limit <= distance < limit and 0 <= address + distance <= mask):
            return POISON
        if flags & NUW and (offset > mask or address + (distance & mask) > mask):
            return POISON
        return add(p, offset)

    return flagged if flags else add


def resize(typing: Typing) -> Evaluator:
    mask = (1 << typing.width(typing.result)) - 1
    return lambda a: a & mask


# Bytes


def to_raw(datum: Datum, width: int) -> int:
    """Any scalar as the run-time value of a byte type. A byte value must not come this way."""
    if isinstance(datum, int):
        return datum & LOW_MASK
    if isinstance(datum, float):
        return floats.to_bits(datum, width)
    return ((1 << width) - 1) << HIGH


def from_raw(raw: int, type_: Type) -> Datum:
    if isinstance(type_, ByteType):
        return raw
    if raw >> HIGH:
        return POISON
    return floats.from_bits(raw, type_.bits) if isinstance(type_, FloatType) else raw


def _raw_reader(typing: Typing, type_: Type) -> Callable[..., int]:
    width = typing.width(type_)
    return int if isinstance(type_, ByteType) else lambda datum: to_raw(datum, width)


def _both_halves(width: int) -> int:
    return ((1 << width) - 1) * ((1 << HIGH) + 1)


def bitcast(typing: Typing) -> Evaluator:
    if typing.result is typing.operands[0]:  # so that a pointer keeps its object
        return lambda a: a
    raw = _raw_reader(typing, typing.operands[0])
    return lambda a: from_raw(raw(a), typing.result)


def bit_extract(typing: Typing) -> Evaluator:
    field = typing.width(typing.result)
    last, mask = typing.operands[0].bits - field, _both_halves(field)

    def extract(source: int, offset: int | PoisonValue) -> Datum:
        if isinstance(offset, PoisonValue) or offset > last:
            return all_poison(typing.result)
        return from_raw(source >> offset & mask, typing.result)

    return extract


def bit_insert(typing: Typing) -> Evaluator:
    field, raw = typing.width(typing.operands[1]), _raw_reader(typing, typing.operands[1])
    last, mask = typing.result.bits - field, _both_halves(field)

    def insert(base: int, value: Datum, offset: int | PoisonValue) -> Datum:
        if isinstance(offset, PoisonValue) or offset > last:
            return all_poison(typing.result)
        return base & ~(mask << offset) | raw(value) << offset

    return insert


# Any type


def select(typing: Typing) -> Evaluator:
    poisoned = all_poison(typing.result)
    return lambda chosen, a, b: poisoned if chosen is POISON else a if chosen else b


def frozen(datum: Datum, type_: Type) -> Datum:
    """`datum` with zero chosen for whatever is poison."""
    if isinstance(datum, tuple):
        assert isinstance(type_, AggregateType)
        return tuple(frozen(member, type_.member(i)) for i, member in enumerate(datum))
    if isinstance(datum, PoisonValue):
        return 0.0 if isinstance(type_, FloatType) else 0
    return int(datum) & LOW_MASK if isinstance(type_, ByteType) else datum


def freeze(typing: Typing) -> Evaluator:
    return lambda a: frozen(a, typing.result)


def member_get(typing: Typing) -> Evaluator:
    def get(aggregate: tuple[Datum, ...], index: int | PoisonValue) -> Datum:
        if isinstance(index, PoisonValue) or index >= len(aggregate):
            raise Undefined(f"index {index} is outside {typing.operands[0]}")
        return aggregate[index]

    return get


def member_put(aggregate: tuple[Datum, ...], value: Datum, index: int) -> Datum:
    return (*aggregate[:index], value, *aggregate[index + 1 :])
