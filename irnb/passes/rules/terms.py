"""Rules as trees, and the helper functions that they may apply to constants."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final

from irnb.ir import ops
from irnb.ir.diagnostics import Location
from irnb.ir.types import I1, PTR, FloatType, Type
from irnb.ir.values import Const, Constant, const, fits, poison


@dataclass(eq=False, slots=True)
class Sort:
    """The type of a term: `fixed`, or any that is an instance of one of `kinds`."""

    kinds: tuple[type[Type], ...] = ops.KINDS["any"]
    fixed: Type | None = None
    parent: Sort | None = None

    def root(self) -> Sort:
        sort = self
        while sort.parent is not None:
            sort = sort.parent
        return sort


@dataclass(eq=False, slots=True)
class Term:
    location: Location
    own_sort: Sort

    @property
    def sort(self) -> Sort:
        """Terms that must have one type have the same sort."""
        return self.own_sort.root()

    @property
    def is_constant(self) -> bool:
        """Whether, in a replacement, it is computed when the rule fires."""
        return True

    def walk(self) -> Iterator[Term]:
        yield self
        for arg in self.args if isinstance(self, Apply) else ():
            yield from arg.walk()


@dataclass(eq=False, slots=True)
class Name(Term):
    """Matches any value, or only a constant if it starts with a capital."""

    name: str

    @property
    def is_constant(self) -> bool:
        return self.name[0].isupper()


@dataclass(eq=False, slots=True)
class Literal(Term):
    """A number, or poison for None. It stands only for types in which it fits."""

    value: int | float | None

    def at(self, type_: Type) -> Constant | None:
        """Its constant of a type. A rule for any width means a positive 1, which i1 lacks."""
        value = self.value
        if value is None:
            return poison(type_)
        if isinstance(type_, FloatType):
            made = const(type_, value)
            return made if made.value == value or value != value else None
        if value == 1 and type_ is I1 and self.sort.fixed is None:
            return None
        return const(type_, value) if isinstance(value, int) and fits(value, type_.bits) else None


@dataclass(frozen=True, slots=True)
class Helper:
    """A function of constants' bit patterns and their width. None from it stops the rule.

    One that `measures` is given only the width of its operand, which may be any value.
    """

    name: str
    arity: int
    compute: Callable[..., int | None]
    help: str
    is_test: bool = False
    measures: bool = False

    def apply(self, type_: Type, operand: Type, given: Sequence[int]) -> Const | None:
        """A pointer has no width here, since that depends on the module."""
        result = self.compute(*given, operand.bits) if operand.bits and operand is not PTR else None
        return const(type_, int(result)) if result is not None and fits(result, type_.bits) else None


@dataclass(eq=False, slots=True)
class Apply(Term):
    op: ops.Op | Helper
    args: list[Term] = field(default_factory=list)
    flags: int = 0

    @property
    def is_constant(self) -> bool:
        return isinstance(self.op, Helper) or all(arg.is_constant for arg in self.args)


@dataclass(frozen=True, eq=False)
class Rule:
    """Rewrites `left` to `right` if all `conditions` hold."""

    name: str
    left: Apply
    right: Term
    conditions: tuple[Term, ...]
    text: str
    location: Location

    def __repr__(self) -> str:
        return self.text

    @cached_property
    def sorts(self) -> tuple[Sort, ...]:
        """Those of the pattern. Every other term has one of them, or a fixed type."""
        return tuple(dict.fromkeys(term.sort for term in self.left.walk()))


# What an opcode's signature cannot say about the types of its first operand and its result.
TYPE_CHECKS: Final[dict[ops.Op | Helper, Callable[[Type, Type], bool]]] = {
    ops.TRUNC: lambda source, result: source.bits > result.bits,
    ops.ZEXT: lambda source, result: source.bits < result.bits,
    ops.SEXT: lambda source, result: source.bits < result.bits,
    ops.BSWAP: lambda source, _: source.bits % 8 == 0,
    # Whether a pointer is as wide as something else depends on the module.
    ops.BITCAST: lambda source, result: source.bits == result.bits and (source is PTR) == (result is PTR),
}

HELPERS: Final = {
    helper.name: helper
    for helper in (
        Helper("is_pow2", 1, lambda c, _: c.bit_count() == 1, "C has exactly one bit set.", True),
        Helper(
            "log2", 1, lambda c, _: c.bit_length() - 1 if c else None, "The place of C's highest one bit."
        ),
        Helper("width", 1, lambda width: width, "The number of bits in any value.", measures=True),
        Helper(
            "int_min",
            1,
            lambda width: 1 << (width - 1),
            "The least signed integer as wide as a value.",
            measures=True,
        ),
        Helper(
            "uint_max",
            1,
            lambda width: (1 << width) - 1,
            "The greatest unsigned integer as wide as a value.",
            measures=True,
        ),
    )
}
