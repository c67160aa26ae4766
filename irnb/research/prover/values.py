"""Values as Z3 terms, and logic that folds what is already known.

| Type      | `term`                 | `poison`            |
|-----------|------------------------|---------------------|
| `iN`      | a bit vector           | a Boolean           |
| `f32/f64` | a float, with one NaN  | a Boolean           |
| `ptr`     | an offset in `object`  | a Boolean           |
| `bN`      | a bit vector           | a bit for each bit  |
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Final, TypeAlias

import z3

from irnb.ir.types import PTR, AggregateType, ByteType, FloatType, Type

Expr: TypeAlias = z3.ExprRef

TRUE: Final = z3.BoolVal(True)
FALSE: Final = z3.BoolVal(False)
OBJECT_BITS: Final = 16
NO_OBJECT: Final = z3.BitVecVal(0, OBJECT_BITS)
LOCAL: Final = 1 << OBJECT_BITS - 1  # from this number on, objects are out of an unknown pointer's reach
WILD: Final = 0  # among candidates: made from an integer
OUTSIDE: Final = -1  # among candidates: any object below `LOCAL`
NULL: Final = -2  # among candidates: null, which reaches nothing until it is added to
LOWEST: Final = 4096  # no object lies below this address
UNBASED: Final = z3.BitVecVal(0, 32)
UNTRACED: Final = z3.BitVecVal(1 << 31, 32)  # as `based`: it came from an integer or an unknown function


class Unsupported(Exception):  # noqa: N818
    """Something that the prover has no model of. The message completes "unknown, since ..."."""


@dataclass(frozen=True, slots=True, eq=False)
class Scalar:
    """`candidates` are the numbers that `object` may have, as far as is evident without solving.

    `based` has a bit for each parameter with promises that a pointer is derived from. `nan` is the bits
    of a float if it is a NaN, which LLVM keeps and irnb leaves open.
    """

    type: Type
    term: Expr
    poison: Expr
    object: Expr = NO_OBJECT
    candidates: frozenset[int] = frozenset()
    based: Expr = UNBASED
    nan: Expr | None = None


Symbolic: TypeAlias = "Scalar | tuple[Symbolic, ...]"


def any_of(*conditions: Expr) -> Expr:
    left = [each for each in conditions if each is not FALSE]
    if any(each is TRUE for each in left):
        return TRUE
    return FALSE if not left else left[0] if len(left) == 1 else z3.Or(left)


def all_of(*conditions: Expr) -> Expr:
    left = [each for each in conditions if each is not TRUE]
    if any(each is FALSE for each in left):
        return FALSE
    return TRUE if not left else left[0] if len(left) == 1 else z3.And(left)


def negate(condition: Expr) -> Expr:
    return FALSE if condition is TRUE else TRUE if condition is FALSE else z3.Not(condition)


def either(condition: Expr, a: Expr, b: Expr) -> Expr:
    if condition is TRUE or a is b or a.eq(b):
        return a
    return b if condition is FALSE else z3.If(condition, a, b)


def settle(term: Expr) -> Expr:
    """Simplified, and if it is a known Boolean, `TRUE` or `FALSE` itself."""
    term = z3.simplify(term)
    return TRUE if term.eq(TRUE) else FALSE if term.eq(FALSE) else term


def is_known(term: Expr) -> bool:
    return isinstance(term, z3.BitVecNumRef | z3.FPNumRef) or term is TRUE or term is FALSE


def number(term: Expr) -> int | None:
    return int(term.as_long()) if isinstance(term, z3.BitVecNumRef) else None


def resize(term: Expr, width: int, signed: bool = False) -> Expr:
    extra = width - term.size()
    if extra <= 0:
        return z3.Extract(width - 1, 0, term) if extra else term
    return (z3.SignExt if signed else z3.ZeroExt)(extra, term)


def zero(sort: z3.SortRef) -> Expr:
    """Of a bit vector, or of an array of bytes."""
    return z3.BitVecVal(0, sort.size()) if z3.is_bv_sort(sort) else z3.K(sort.domain(), z3.BitVecVal(0, 8))


def spread(condition: Expr, width: int) -> Expr:
    """All ones if the condition holds, else zero."""
    return either(condition, z3.BitVecVal(-1, width), z3.BitVecVal(0, width))


def nonzero(term: Expr) -> Expr:
    known = number(term)
    return term != 0 if known is None else TRUE if known else FALSE


def float_sort(type_: Type) -> z3.SortRef:
    return z3.Float32() if type_.bits == 32 else z3.Float64()


def build(type_: Type, make: Callable[[Type], Scalar]) -> Symbolic:
    if isinstance(type_, AggregateType):
        return tuple(build(type_.member(n), make) for n in range(len(type_)))
    return make(type_)


def leaves(value: Symbolic) -> Iterator[Scalar]:
    if isinstance(value, Scalar):
        yield value
    else:
        for member in value:
            yield from leaves(member)


def rebuild(type_: Type, scalars: Iterable[Scalar]) -> Symbolic:
    remaining = iter(scalars)
    return build(type_, lambda _: next(remaining))


def scalar(value: Symbolic) -> Scalar:
    assert isinstance(value, Scalar)
    return value


def each_leaf(value: Symbolic, change: Callable[[Scalar], Scalar]) -> Symbolic:
    if isinstance(value, Scalar):
        return change(value)
    return tuple(each_leaf(member, change) for member in value)


def is_poison(value: Scalar) -> Expr:
    """Whether any of it is."""
    return nonzero(value.poison) if isinstance(value.type, ByteType) else value.poison


def with_poison(value: Scalar, condition: Expr) -> Scalar:
    """The value, but wholly poison if the condition holds."""
    if condition is FALSE:
        return value
    if isinstance(value.type, ByteType):
        poison = value.poison | spread(condition, value.type.bits)
    else:
        poison = any_of(value.poison, condition)
    return replace(value, poison=poison)


def choose_scalar(condition: Expr, a: Scalar, b: Scalar) -> Scalar:
    if condition is TRUE or a is b:
        return a
    if condition is FALSE:
        return b
    term, poison = either(condition, a.term, b.term), either(condition, a.poison, b.poison)
    object_, based = either(condition, a.object, b.object), either(condition, a.based, b.based)
    nan = None if a.nan is None or b.nan is None else either(condition, a.nan, b.nan)
    return Scalar(a.type, term, poison, object_, a.candidates | b.candidates, based, nan)


def choose(condition: Expr, a: Symbolic, b: Symbolic) -> Symbolic:
    if isinstance(a, Scalar):
        assert isinstance(b, Scalar)
        return choose_scalar(condition, a, b)
    assert isinstance(b, tuple)
    return a if a is b else tuple(choose(condition, x, y) for x, y in zip(a, b, strict=True))


def betrays(before: Symbolic, after: Symbolic) -> Expr:
    """The condition that `after` does not refine `before`."""
    found = []
    for a, b in zip(leaves(before), leaves(after), strict=True):
        if isinstance(a.type, ByteType):
            found.append(~a.poison & (b.poison | a.term ^ b.term) != 0)
        else:
            # Not `!=`, which for floats is IEEE's: here NaN equals NaN, and -0.0 is not 0.0.
            differs = z3.Distinct(a.term, b.term) if isinstance(a.type, FloatType) else a.term != b.term
            elsewhere = a.object != b.object if a.type is PTR else FALSE
            found.append(all_of(negate(a.poison), any_of(b.poison, differs, elsewhere)))
    return any_of(*found)
