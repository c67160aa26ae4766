"""What both sides of a comparison share, and what each side chooses for itself."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeAlias

import z3

from irnb.ir.types import PTR, ByteType, FloatType, Type
from irnb.ir.values import Const, Poison, VectorConst
from irnb.research.prover.values import (
    FALSE,
    LOWEST,
    NO_OBJECT,
    NULL,
    OBJECT_BITS,
    OUTSIDE,
    TRUE,
    WILD,
    Expr,
    Scalar,
    Symbolic,
    build,
    float_sort,
    is_known,
    resize,
    with_poison,
)

Site: TypeAlias = tuple[str, int | str]  # a function, and an instruction's id or a local's name


class Universe:
    """Inputs, the places of objects, and the operations that are costly to reason about.

    Those stand in formulas as unknown functions, which is enough for many proofs. `definitions`
    has their meanings, for when it is not. `axioms` hold of every real run. No object lies below
    the address `lowest`.
    """

    def __init__(self, pointer_bits: int = 64, lowest: int = LOWEST) -> None:
        self.pointer_bits, self.lowest = pointer_bits, lowest
        word, objects = z3.BitVecSort(pointer_bits), z3.BitVecSort(OBJECT_BITS)
        self.base, self.size = z3.Function("base", objects, word), z3.Function("size", objects, word)
        self.axioms: list[Expr] = []
        self.definitions: dict[Hashable, tuple[z3.FuncDeclRef, Expr | None]] = {}
        self.inputs: list[Scalar] = []
        self.placed: dict[int, Expr] = {}  # the objects whose addresses matter, by id of term

    def width(self, type_: Type) -> int:
        return self.pointer_bits if type_ is PTR else type_.bits

    def sort(self, type_: Type) -> z3.SortRef:
        return float_sort(type_) if isinstance(type_, FloatType) else z3.BitVecSort(self.width(type_))

    def unknown(self, type_: Type, name: str, *indices: Expr) -> Scalar:
        """Any value, poison included: the same one for the same name and indices."""

        def part(suffix: str, sort: z3.SortRef) -> Expr:
            return z3.Function(f"{name}.{type_}{suffix}", *(i.sort() for i in indices), sort)(*indices)

        term = part("", self.sort(type_))
        poison = part(".poison", term.sort() if isinstance(type_, ByteType) else z3.BoolSort())
        if type_ is not PTR:
            return Scalar(type_, term, poison)
        object_ = resize(part(".object", z3.BitVecSort(OBJECT_BITS - 1)), OBJECT_BITS)
        return Scalar(type_, term, poison, object_, frozenset({OUTSIDE, WILD}))

    def new_input(self, type_: Type, is_constant: bool = False) -> Scalar:
        value = self.unknown(type_, f"input{len(self.inputs)}")
        self.inputs.append(self.sound(type_, value.term) if is_constant else value)
        return self.inputs[-1]

    def sound(self, type_: Type, term: Expr) -> Scalar:
        """A value without poison. A pointer is one made from an integer."""
        poison = z3.BitVecVal(0, type_.bits) if isinstance(type_, ByteType) else FALSE
        return Scalar(type_, term, poison, NO_OBJECT, frozenset({WILD} if type_ is PTR else ()))

    def literal(self, type_: Type, bits: int) -> Scalar:
        term = z3.BitVecVal(bits, self.width(type_))
        if isinstance(type_, FloatType):
            return Scalar(type_, z3.simplify(z3.fpBVToFP(term, float_sort(type_))), FALSE, nan=term)
        if type_ is PTR and not bits:
            return Scalar(PTR, term, FALSE, NO_OBJECT, frozenset({NULL}))
        return self.sound(type_, term)

    def all_poison(self, type_: Type) -> Symbolic:
        return build(type_, lambda scalar: _settled(with_poison(self.literal(scalar, 0), TRUE)))

    def constant(self, value: Const | Poison | VectorConst) -> Symbolic:
        if isinstance(value, VectorConst):
            return tuple(map(self.constant, value.lanes))
        if isinstance(value, Poison):
            return self.all_poison(value.type)
        return self.literal(value.type, value.bits)

    def address(self, pointer: Scalar) -> Expr:
        return pointer.term if pointer.object.eq(NO_OBJECT) else self.start(pointer.object) + pointer.term

    def start(self, object_: Expr) -> Expr:
        """Where an object is: away from null, from the end of memory, and from every other."""
        start, size = self.base(object_), self.size(object_)
        if object_.get_id() not in self.placed:
            limit = 1 << self.pointer_bits - 1
            within = z3.And(z3.UGE(start, self.lowest), z3.ULT(start, limit), z3.ULT(size, limit))
            self.axioms.append(z3.If(object_ == 0, start == 0, within))
            for other in self.placed.values():
                is_below = z3.ULE(start + size, self.base(other))
                is_above = z3.ULE(self.base(other) + self.size(other), start)
                self.axioms.append(z3.Or(object_ == other, object_ == 0, other == 0, is_below, is_above))
            self.placed[object_.get_id()] = object_
        return start

    def costly(
        self, name: str, exact: Callable[..., Expr], *args: Expr, commutes: bool = False, defined: bool = True
    ) -> Expr:
        """Without `defined`, the operation is only ever computed on constants."""
        if all(map(is_known, args)):
            return exact(*args)
        sorts = [arg.sort() for arg in args]
        key = (name, *map(str, sorts))
        if key not in self.definitions:
            meaning = exact(*(z3.Var(n, sort) for n, sort in enumerate(sorts)))
            self.definitions[key] = z3.Function(name, *sorts, meaning.sort()), meaning if defined else None
        function = self.definitions[key][0]
        if commutes:
            self.axioms.append(function(*args) == function(*args[::-1]))
        return function(*args)


def _settled(value: Scalar) -> Scalar:
    return value if value.poison is TRUE else replace(value, poison=z3.simplify(value.poison))


@dataclass(frozen=True, slots=True, eq=False)
class Choice:
    """Bits that are left open: by a freeze, in unwritten memory, or in a NaN.

    The `route` of a copy of `undef` has the opcodes that it has gone through.
    """

    site: Site
    kind: str
    variable: Expr
    route: tuple[str, ...] = ()


class Side:
    """One of the two programs. `site` is where its encoding has got to.

    With `keeps_nans`, a NaN has its sign and payload wherever it is only copied, as in LLVM.
    """

    def __init__(self, universe: Universe, name: str, keeps_nans: bool = False) -> None:
        self.universe, self.name, self.keeps_nans = universe, name, keeps_nans
        self.choices: list[Choice] = []
        self.site: Site = ("", 0)

    @contextmanager
    def at(self, site: Site) -> Iterator[None]:
        """Choices that are put off until they are needed still belong to the place that left them open."""
        here, self.site = self.site, site
        yield
        self.site = here

    def choice(self, kind: str, sort: z3.SortRef, route: tuple[str, ...] = ()) -> Expr:
        variable = z3.Const(f"{self.name}.{len(self.choices)}", sort)
        self.choices.append(Choice(self.site, kind, variable, route))
        return variable

    def to_bits(self, value: Scalar) -> Expr:
        if value.type is PTR:
            return self.universe.address(value)
        if not isinstance(value.type, FloatType):
            return value.term
        if is_known(value.term) and not value.term.isNaN():
            return z3.simplify(z3.fpToIEEEBV(value.term))
        if not self.keeps_nans or value.nan is None:
            nan = as_nan(self.choice("nan", z3.BitVecSort(value.type.bits)))
        elif is_known(value.term) or value.term.eq(z3.fpBVToFP(value.nan, value.term.sort())):
            return value.nan
        else:
            nan = value.nan
        return z3.If(z3.fpIsNaN(value.term), nan, z3.fpToIEEEBV(value.term))

    def from_bits(self, type_: Type, bits: Expr, poison: Expr) -> Scalar:
        """`poison` has a bit for each bit."""
        if isinstance(type_, ByteType):
            return Scalar(type_, bits, poison)
        term = z3.fpBVToFP(bits, float_sort(type_)) if isinstance(type_, FloatType) else bits
        is_clean = is_known(poison) and not poison.as_long()
        value = replace(self.universe.sound(type_, term), nan=bits if isinstance(type_, FloatType) else None)
        return with_poison(value, FALSE if is_clean else poison != 0)


def as_nan(bits: Expr) -> Expr:
    """The bits themselves if they are those of a NaN, and otherwise those of some NaN."""
    exponent, quiet = nan_masks(bits.size())
    return z3.If(bits & 2 * quiet - 1 == 0, bits | exponent | quiet, bits | exponent)


@cache
def nan_masks(width: int) -> tuple[int, int]:
    """The exponent, and the highest bit below it."""
    return (0xFF << 23, 1 << 22) if width == 32 else (0x7FF << 52, 1 << 51)
