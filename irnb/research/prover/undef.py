"""LLVM's `undef`: a value that may be another one at each use.

A term holds it as a variable, and each use puts new variables in the place of the old. So with
`%x = undef`, `mul %x, 2` is even, and `add %x, %x` is anything. This follows Lopes and others,
"Alive2: Bounded Translation Validation for LLVM" (2021).
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from enum import Enum, auto
from typing import Final

import z3

from irnb.ir.types import FloatType, Type
from irnb.research.prover.universe import Choice, Side
from irnb.research.prover.values import (
    FALSE,
    Expr,
    Scalar,
    Symbolic,
    Unsupported,
    any_of,
    choose_scalar,
    each_leaf,
    leaves,
    settle,
    zero,
)

UNDEF: Final = "undef"
SECOND: Final = "second undef"  # the kind of choice for a second look at one value
_MAX_COPIES: Final = 3000


class UndefFrom(Enum):
    """Where `undef` may come from, besides the function's own text and locals."""

    NOWHERE = auto()
    ARGUMENTS = auto()
    ANYWHERE = auto()  # also the caller's memory, and what unknown functions write or return


class _Occurrences:
    """Which of some variables a term holds. Each subterm is visited once, however often it is asked about."""

    def __init__(self) -> None:
        self.variables: dict[int, Choice] = {}
        self._found: dict[int, tuple[Expr, frozenset[int]]] = {}  # the term is kept, so that its id stays

    def add(self, choice: Choice) -> None:
        self.variables[choice.variable.get_id()] = choice

    def within(self, terms: Iterable[Expr]) -> list[Choice]:
        if not self.variables:
            return []
        ids = frozenset[int]().union(*map(self._within, terms))
        return [choice for id_, choice in self.variables.items() if id_ in ids]

    def _within(self, term: Expr) -> frozenset[int]:
        found = self._found
        pending: list[tuple[Expr, list[Expr] | None]] = [(term, None)]
        while pending:
            node, children = pending.pop()
            id_ = node.get_id()
            if children is not None:
                own = frozenset({id_} if id_ in self.variables else ())
                found[id_] = node, own.union(*(found[child.get_id()][1] for child in children))
            elif id_ not in found:
                children = node.children()
                pending += [(node, children), *((child, None) for child in children)]
        return found[term.get_id()][1]


class Undefs:
    """Those of one side. Every copy of an `undef` has the site of the original."""

    def __init__(self, side: Side) -> None:
        self.side = side
        self.is_demanded = False  # whether a value with undef in it had to be the same at each use
        self._occurrences = _Occurrences()

    def variable(self, sort: z3.SortRef, route: tuple[str, ...] = ()) -> Expr:
        variable = self.side.choice(UNDEF, sort, route)
        self._occurrences.add(self.side.choices[-1])
        if len(self._occurrences.variables) > _MAX_COPIES:
            raise Unsupported("a value that may be undef is used too often")
        return variable

    def value(self, type_: Type) -> Scalar:
        width = self.side.universe.width(type_)
        return self.side.from_bits(type_, self.variable(z3.BitVecSort(width)), z3.BitVecVal(0, width))

    def maybe(self, is_undef: Expr, value: Scalar, source: str) -> Scalar:
        """A value from outside, or else `undef`. Both sides give one source the same name."""
        with self.side.at(("", source)):
            return choose_scalar(is_undef, self.value(value.type), value)

    def are_in(self, value: Symbolic) -> list[Choice]:
        return self._occurrences.within(term for leaf in leaves(value) for term in _terms(leaf))

    def use(self, value: Symbolic, user: str = "") -> Symbolic:
        return self._change(value, lambda old: self.variable(old.variable.sort(), (*old.route, user)))

    def fix(self, value: Symbolic) -> Symbolic:
        """One choice, which all later uses see."""
        return self._change(value, lambda old: self.side.choice("frozen", old.variable.sort(), old.route))

    def again(self, value: Symbolic) -> Symbolic:
        """The value as if it were computed once more, with the signs of its zeros and NaNs chosen anew."""
        signs = [each for each in self.side.choices if each.kind in ("sign", "nan")]
        return self._change(value, lambda old: self.side.choice(SECOND, old.variable.sort()), signs)

    def zeroed(self, value: Symbolic) -> Symbolic:
        return self._change(value, lambda old: zero(old.variable.sort()))

    def demand(self, value: Symbolic) -> tuple[Symbolic, Expr]:
        """The value where it is the same at each use, and a condition that can hold where it is not."""
        fixed = self.zeroed(value)
        if fixed is value:
            return value, FALSE
        self.is_demanded = True
        return fixed, are_distinct(value, fixed)

    def _change(
        self, value: Symbolic, new: Callable[[Choice], Expr], more: Iterable[Choice] = ()
    ) -> Symbolic:
        found = self.are_in(value)
        if not found:
            return value
        pairs = []
        for choice in (*found, *more):
            with self.side.at(choice.site):
                pairs.append((choice.variable, new(choice)))

        def term(old: Expr) -> Expr:
            return settle(z3.substitute(old, *pairs)) if self._occurrences.within([old]) else old

        def leaf(old: Scalar) -> Scalar:
            nan = term(old.nan) if isinstance(old.type, FloatType) and old.nan is not None else None
            changed = replace(old, term=term(old.term), poison=term(old.poison), nan=nan)
            return replace(changed, object=term(old.object), based=term(old.based))

        return each_leaf(value, leaf)


def are_distinct(one: Symbolic, other: Symbolic) -> Expr:
    """The condition that two values differ in any way, even beneath their poison."""
    differences = []
    for a, b in zip(leaves(one), leaves(other), strict=True):
        pairs = [(a.term, b.term), (a.poison, b.poison), (a.object, b.object)]
        differences += [z3.Distinct(x, y) for x, y in pairs if x is not y]
    return any_of(*differences)


def _terms(value: Scalar) -> list[Expr]:
    return [value.term, value.poison, value.object, value.based, *([] if value.nan is None else [value.nan])]
