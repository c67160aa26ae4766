"""What the back end's opcodes mean: those on two words at once, and those that carry values across calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from irnb.ir.semantics.meaning import POISON, Datum, Evaluator, Typing, Undefined
from irnb.ir.types import PTR, AggregateType, ByteType, IntType, Type
from irnb.ir.values import to_signed


def on_pairs(exact: Callable[[int, int], int], typing: Typing, signed: bool = False) -> Evaluator:
    """Of two numbers of two words each: a comparison, or the high word of a sum or difference."""
    bits = typing.operands[0].bits

    def compute(a_low: int, b_low: int, a_high: int, b_high: int) -> Datum:
        a, b = a_high << bits | a_low, b_high << bits | b_low
        result = exact(to_signed(a, 2 * bits), to_signed(b, 2 * bits)) if signed else exact(a, b)
        return int(result) if typing.result.bits == 1 else result >> bits & typing.result.mask

    return compute


def funnel_left(typing: Typing) -> Evaluator:
    bits, mask = typing.result.bits, typing.result.mask
    return lambda high, low, count: (high << bits | low) << count % bits >> bits & mask


def funnel_right(typing: Typing) -> Evaluator:
    bits, mask = typing.result.bits, typing.result.mask
    return lambda low, high, count: (high << bits | low) >> count % bits & mask


def pair_divide(typing: Typing) -> Evaluator:
    def divide(low: int, high: int, divisor: int) -> Datum:
        if high >= divisor:
            raise Undefined("the quotient does not fit a word")
        return (high << typing.result.bits | low) // divisor

    return divide


def _is_split(type_: Type, word: int) -> bool:
    return isinstance(type_, IntType | ByteType) and type_.bits > word


def pack(typing: Typing) -> Evaluator:
    def build(type_: Type, scalars: Iterator[tuple[Datum, Type]]) -> Datum:
        if isinstance(type_, AggregateType):
            return tuple(build(type_.member(n), scalars) for n in range(len(type_)))
        low, given = next(scalars)
        if type_ is PTR or not _is_split(type_, given.bits):
            return low
        high, _ = next(scalars)
        if isinstance(low, int) and isinstance(high, int):
            return (high << given.bits | low) & type_.mask
        return POISON

    return lambda *scalars: build(typing.result, zip(scalars, typing.operands, strict=True))


def leaf(typing: Typing) -> Evaluator:
    def scalars(datum: Datum, type_: Type, word: int) -> Iterator[Datum]:
        if isinstance(datum, tuple) and isinstance(type_, AggregateType):
            for n, member in enumerate(datum):
                yield from scalars(member, type_.member(n), word)
        elif not _is_split(type_, word):
            yield datum
        else:
            yield from (
                divmod(datum & type_.mask, 1 << word)[::-1] if isinstance(datum, int) else (POISON, POISON)
            )

    return lambda whole, number, word: list(scalars(whole, typing.operands[0], word))[number]
