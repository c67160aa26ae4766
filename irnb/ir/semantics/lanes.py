"""What opcodes mean on vectors. At run time a vector is a tuple of its lanes, and each may be poison."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain, repeat
from math import prod

from irnb.ir.flags import NINF, NNAN
from irnb.ir.semantics import meaning as m
from irnb.ir.semantics.meaning import HIGH, LOW_MASK, POISON, Datum, Evaluator, Meaning, PoisonValue, Typing
from irnb.ir.types import ByteType, Type, VectorType
from irnb.ir.values import to_signed


def lane_by_lane(scalar: Evaluator, length: int, lenient: bool) -> Evaluator:
    """`scalar` on each lane. An operand that is no vector, as a `select` may have, serves all lanes."""

    def compute(*operands: Datum) -> Datum:
        columns = [each if isinstance(each, tuple) else repeat(each, length) for each in operands]
        rows = zip(*columns, strict=True)
        return tuple([POISON if not lenient and POISON in row else scalar(*row) for row in rows])

    return compute


def splat(typing: Typing) -> Evaluator:
    length = typing.result.leaves
    return lambda lane: (lane,) * length


def extract(_: Typing) -> Evaluator:
    return lambda vector, index: POISON if index is POISON or index >= len(vector) else vector[index]


def insert(_: Typing) -> Evaluator:
    def compute(vector: tuple[Datum, ...], lane: Datum, index: int | PoisonValue) -> Datum:
        if isinstance(index, PoisonValue) or index >= len(vector):
            return (POISON,) * len(vector)
        return m.member_put(vector, lane, index)

    return compute


def shuffle(_: Typing) -> Evaluator:
    def compute(first: tuple[Datum, ...], second: tuple[Datum, ...], picks: tuple[Datum, ...]) -> Datum:
        both = first + second
        return tuple([both[pick] if isinstance(pick, int) else POISON for pick in picks])

    return compute


def reduction(step: Meaning, typing: Typing) -> Evaluator:
    """The lanes combined from first to last by an opcode with two operands."""
    lane, flags = typing.result, typing.flags
    combine = step(Typing(lane, (lane, lane), flags, typing.pointer_bits))
    if flags & (NNAN | NINF):
        combine = m.fast_math(combine, flags, checks_operands=True)

    def compute(vector: tuple[Datum, ...]) -> Datum:
        total = vector[0]
        for each in vector[1:]:
            total = POISON if total is POISON or each is POISON else combine(total, each)
        return total

    return compute


def mask(comparison: Meaning, typing: Typing) -> Evaluator:
    holds, ones = comparison(typing), typing.result.mask
    return lambda a, b: ones if holds(a, b) else 0


def _nearest(number: int, type_: Type, signed: bool) -> int:
    least = -(1 << (type_.bits - 1)) if signed else 0
    return min(max(number, least), least + type_.mask) & type_.mask


def saturating(exact: Callable[[int, int], int], signed: bool, typing: Typing) -> Evaluator:
    type_ = typing.result
    if signed:
        return lambda a, b: _nearest(exact(to_signed(a, type_.bits), to_signed(b, type_.bits)), type_, True)
    return lambda a, b: _nearest(exact(a, b), type_, False)


def pack(signed: bool, typing: Typing) -> Evaluator:
    bits, lane = typing.operands[0].lane.bits, typing.result.lane
    return lambda a, b: tuple(
        [x if x is POISON else _nearest(to_signed(x, bits), lane, signed) for x in a + b]
    )


def neighbour_sums(signed: bool, typing: Typing) -> Evaluator:
    """Of the lanes of one operand, or of the products of the lanes of two."""
    source, result = typing.operands[0], typing.result
    bits, count = source.lane.bits, source.leaves // result.leaves

    def total(rows: list[tuple[int, ...]]) -> Datum:
        if any(isinstance(x, PoisonValue) for row in rows for x in row):
            return POISON
        return sum(prod(to_signed(x, bits) if signed else x for x in row) for row in rows) & result.lane.mask

    def compute(*vectors: tuple[int, ...]) -> Datum:
        rows = list(zip(*vectors, strict=True))
        return tuple([total(rows[n : n + count]) for n in range(0, len(rows), count)])

    return compute


def deinterleave(typing: Typing) -> Evaluator:
    stride = len(typing.operands) - 1
    return lambda *args: tuple(chain(*args[:stride]))[args[stride] :: stride]


def interleave(typing: Typing) -> Evaluator:
    length = typing.result.leaves
    return lambda *args: tuple(chain(*zip(*args[:-1], strict=True)))[args[-1] * length :][:length]


def bitcast(typing: Typing) -> Evaluator:
    """The bits of the lanes are laid side by side, and so are those that say which are poison."""
    source, result = typing.operands[0], typing.result
    if not isinstance(source, VectorType) and not isinstance(result, VectorType):
        return m.bitcast(typing)
    width, lane = source.lane.bits, result.lane

    def compute(datum: Datum) -> Datum:
        bits = poisoned = 0
        for n, each in enumerate(datum if isinstance(datum, tuple) else (datum,)):
            raw = each if isinstance(source, ByteType) and isinstance(each, int) else m.to_raw(each, width)
            bits |= (raw & LOW_MASK) << n * width
            poisoned |= raw >> HIGH << n * width
        starts = range(0, result.leaves * lane.bits, lane.bits)
        made = [m.from_raw(bits >> n & lane.mask | (poisoned >> n & lane.mask) << HIGH, lane) for n in starts]
        return tuple(made) if isinstance(result, VectorType) else made[0]

    return compute
