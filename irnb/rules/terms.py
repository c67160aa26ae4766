"""Rules as trees, and the helper functions that they may apply to constants."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final, TypeAlias

from irnb.ir import ops
from irnb.ir.types import I1, PTR, FloatType, Type
from irnb.ir.values import Const, Constant, const, fits, poison
from irnb.support.diagnostics import Location

Typing: TypeAlias = tuple[Type, ...]  # a type for each of a rule's sorts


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
        """A term that has a name comes once for each place where it stands."""
        yield self
        for arg in self.args if isinstance(self, Apply | Junction) else ():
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
    """A function of a constant's bit pattern and its width. None from it stops the rule.

    One that `measures` is given only the width of its operand, which may be any value.
    """

    name: str
    compute: Callable[..., int | None]
    help: str
    is_test: bool = False
    measures: bool = False

    def __reduce__(self) -> tuple[object, ...]:
        return _helper_named, (self.name,)

    def apply(self, type_: Type, operand: Type, given: Sequence[int]) -> Const | None:
        """A pointer has no width here, since that depends on the module."""
        result = self.compute(*given, operand.bits) if operand.bits and operand is not PTR else None
        return const(type_, int(result)) if result is not None and fits(result, type_.bits) else None


@dataclass(eq=False, slots=True)
class Apply(Term):
    """One that is `in_pattern` stands for the instruction that it matched, wherever its name is used."""

    op: ops.Op | Helper
    args: list[Term] = field(default_factory=list)
    flags: int = 0
    in_pattern: bool = False

    @property
    def is_constant(self) -> bool:
        if self.in_pattern:
            return False
        return isinstance(self.op, Helper) or all(arg.is_constant for arg in self.args)


@dataclass(eq=False, slots=True)
class Junction(Term):
    """Conditions joined by the `word` "and" or "or". A `not` before it has been moved inside."""

    word: str
    args: list[Term]


@dataclass(eq=False, slots=True)
class UseTest(Term):
    """The condition `one_use(subject)`, or its opposite."""

    subject: Term
    negated: bool = False


@dataclass(frozen=True, eq=False)
class Rule:
    """Rewrites `left` to `right` if all `conditions` hold. Unless it `has_label`, its name was made up."""

    name: str
    left: Apply
    right: Term
    conditions: tuple[Term, ...]
    text: str
    location: Location
    has_label: bool = False

    def __repr__(self) -> str:
        return self.text

    @cached_property
    def sorts(self) -> tuple[Sort, ...]:
        """Those of the pattern. Every other term has one of them, or a fixed type."""
        return tuple(dict.fromkeys(term.sort for term in self.left.walk()))

    def describe(self, typing: Typing) -> str:
        """Such as "i8/i32". Types that the rule names are left out, unless it has no others."""
        chosen = [type_ for sort, type_ in zip(self.sorts, typing, strict=True) if sort.fixed is None]
        return "/".join(map(str, chosen or dict.fromkeys(typing)))

    @cached_property
    def frozen_terms(self) -> frozenset[Term]:
        """Those of the pattern that are a freeze or under one. They match only with the flags stated.

        Elsewhere further flags only add poison to the pattern, which any replacement refines.
        """
        freezes = [term for term in self.left.walk() if isinstance(term, Apply) and term.op is ops.FREEZE]
        return frozenset(term for freeze in freezes for term in freeze.walk())

    @cached_property
    def reusable_terms(self) -> frozenset[Term]:
        """Those of the pattern whose instruction may stand for them, even if it has further flags.

        That is so if its poison reaches the pattern's result, and cannot make the replacement undefined.
        In `select(eq(x, 127), -128, t = add(x, 1)) => t`, an `add.nsw` must not stand for `t`.
        """
        built = [term.op for term in self.right.walk() if isinstance(term, Apply) and not term.in_pattern]
        if any(op in ops.DIVISIONS for op in built):
            return self.frozen_terms
        found, pending = set(self.frozen_terms), [self.left]
        while pending:
            term = pending.pop()
            # Fast-math flags also allow other results, so they do more than add poison.
            if not any(FloatType in each.sort.kinds for each in term.walk()):
                found.add(term)
            if isinstance(term.op, ops.Op) and (not term.op.lenient or term.op in ops.DIVISIONS):
                pending += [arg for arg in term.args if isinstance(arg, Apply)]
        return frozenset(found)

    @cached_property
    def only_adds_flags(self) -> bool:
        """Whether it is like `zext(x) => zext.nneg(x) if nonneg(x)`, and so would match its own result."""
        left, right = self.left, self.right
        if not isinstance(right, Apply) or right.op is not left.op or right.flags == left.flags:
            return False
        return right.flags & left.flags == left.flags and all(map(are_alike, left.args, right.args))


def are_alike(a: Term, b: Term) -> bool:
    if (a.sort.fixed or a.sort) is not (b.sort.fixed or b.sort):
        return False
    match a, b:
        case Apply(), Apply():
            return (a.op, a.flags) == (b.op, b.flags) and all(map(are_alike, a.args, b.args))
        case Name(), Name():
            return a.name == b.name
        case Literal(), Literal():
            return repr(a.value) == repr(b.value)
    return False


# What an opcode's signature cannot say about the types of its first operand and its result.
TYPE_CHECKS: Final[dict[ops.Op | Helper, Callable[[Type, Type], bool]]] = {
    ops.TRUNC: lambda source, result: source.bits > result.bits,
    ops.ZEXT: lambda source, result: source.bits < result.bits,
    ops.SEXT: lambda source, result: source.bits < result.bits,
    ops.BSWAP: lambda source, _: source.bits % 8 == 0,
    # Whether a pointer is as wide as something else depends on the module.
    ops.BITCAST: lambda source, result: source.bits == result.bits and (source is PTR) == (result is PTR),
}


def _helper_named(name: str) -> Helper:
    return HELPERS[name]


def _measure(name: str, compute: Callable[[int], int], help_: str) -> Helper:
    return Helper(name, compute, help_, measures=True)


HELPERS: Final = {
    helper.name: helper
    for helper in (
        Helper("is_pow2", lambda c, _: c.bit_count() == 1, "C has exactly one bit set.", is_test=True),
        Helper("log2", lambda c, _: c.bit_length() - 1 if c else None, "The place of C's highest one bit."),
        _measure("width", lambda bits: bits, "The number of bits in any value."),
        _measure("int_min", lambda bits: 1 << (bits - 1), "The least signed integer as wide as a value."),
        _measure(
            "int_max", lambda bits: (1 << (bits - 1)) - 1, "The greatest signed integer as wide as a value."
        ),
        _measure(
            "uint_max", lambda bits: (1 << bits) - 1, "The greatest unsigned integer as wide as a value."
        ),
    )
}
