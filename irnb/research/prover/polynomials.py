"""Show that two integer terms are equal by writing both as polynomials.

    (x | y) * (x & y) + (x & ~y) * (~x & y)  =  x * y

A solver turns sums and products into circuits, and cannot prove that at 32 bits. But a bitwise term is a sum
of conjunctions, as x | y is x + y - (x & y). What is left is ring arithmetic modulo a power of two,
in which the conjunctions and all other terms are the unknowns.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import reduce
from typing import Final, TypeAlias, TypeVar

import z3

from irnb.research.prover.values import Expr

_Key = TypeVar("_Key")
_Conjunction: TypeAlias = frozenset[int]  # of atoms, by number. The empty one has all bits set, and is -1
_Bitwise: TypeAlias = dict[_Conjunction, int]  # the coefficient of each
_Polynomial: TypeAlias = dict[tuple[tuple[int, ...], ...], int]  # that of each product of conjunctions

_MAX_PRODUCTS: Final = 4096
_OVERLAP: Final = {z3.Z3_OP_BOR: -1, z3.Z3_OP_BXOR: -2}  # the coefficient of a & b, beside a + b
_BITWISE: Final = {z3.Z3_OP_BAND, z3.Z3_OP_BNOT, *_OVERLAP}


class _TooLargeError(Exception):
    pass


def are_equal(a: Expr, b: Expr) -> bool:
    """True if the two bit vectors are equal for all inputs. False says nothing."""
    ring = _Ring(a.size())
    try:
        return ring.polynomial(a) == ring.polynomial(b)
    except _TooLargeError:
        return False


class _Ring:
    def __init__(self, width: int) -> None:
        self._width = width
        self._atoms: dict[Hashable, int] = {}
        self._polynomials: list[_Polynomial] = []  # what each atom stands for

    def polynomial(self, term: Expr) -> _Polynomial:
        kind, args = term.decl().kind(), term.children()
        if z3.is_bv_value(term):
            return self._sum([((), term.as_long())])
        if kind in _BITWISE:
            return self._sum(
                pair for atoms, n in self._bitwise(term).items() for pair in self._expand(atoms, n)
            )
        if kind == z3.Z3_OP_BADD:
            return self._sum(pair for arg in args for pair in self.polynomial(arg).items())
        if kind in (z3.Z3_OP_BSUB, z3.Z3_OP_BNEG):
            return self._difference(self.polynomial(args[0]) if args[1:] else {}, self.polynomial(args[-1]))
        if kind == z3.Z3_OP_BMUL:
            return reduce(self._times, map(self.polynomial, args))
        if kind == z3.Z3_OP_BSHL:  # a product with 1 << count, which is zero for too large a count
            power = z3.simplify(1 << args[1]) if z3.is_bv_value(args[1]) else None
            factor = self._unknown(("power", args[1].get_id())) if power is None else self.polynomial(power)
            return self._times(self.polynomial(args[0]), factor)
        return self._unknown(term.get_id())

    def _bitwise(self, term: Expr) -> _Bitwise:
        kind = term.decl().kind()
        if kind not in _BITWISE:
            value = self.polynomial(term)
            if value in ({}, self._sum([((), -1)])):
                return {frozenset(): 1} if value else {}
            return {frozenset([self._atom(value)]): 1}
        first, *others = map(self._bitwise, term.children())
        if kind == z3.Z3_OP_BNOT:
            return self._sum([(frozenset(), 1), *((atoms, -n) for atoms, n in first.items())])
        for other in others:
            both = self._product(first, other, frozenset.union)
            if kind in _OVERLAP:
                overlap = [(atoms, _OVERLAP[kind] * n) for atoms, n in both.items()]
                both = self._sum([*first.items(), *other.items(), *overlap])
            first = both
        return first

    def _expand(self, atoms: _Conjunction, n: int) -> Iterable[tuple[tuple[tuple[int, ...], ...], int]]:
        """A conjunction of one atom is whatever that stands for."""
        if len(atoms) == 1:
            return [(product, n * k) for product, k in self._polynomials[min(atoms)].items()]
        return [((tuple(sorted(atoms)),), n)] if atoms else [((), -n)]

    def _atom(self, value: _Polynomial) -> int:
        if value not in self._polynomials:
            self._polynomials.append(value)
        return self._polynomials.index(value)

    def _unknown(self, key: Hashable) -> _Polynomial:
        """Its number is negative, so that it is never taken for a conjunction."""
        return {((self._atoms.setdefault(key, -1 - len(self._atoms)),),): 1}

    def _difference(self, a: _Polynomial, b: _Polynomial) -> _Polynomial:
        return self._sum([*a.items(), *((product, -n) for product, n in b.items())])

    def _times(self, a: _Polynomial, b: _Polynomial) -> _Polynomial:
        return self._product(a, b, lambda first, second: tuple(sorted(first + second)))

    def _product(
        self, a: dict[_Key, int], b: dict[_Key, int], join: Callable[[_Key, _Key], _Key]
    ) -> dict[_Key, int]:
        if len(a) * len(b) > _MAX_PRODUCTS:
            raise _TooLargeError
        return self._sum((join(first, second), m * n) for first, m in a.items() for second, n in b.items())

    def _sum(self, terms: Iterable[tuple[_Key, int]]) -> dict[_Key, int]:
        total: dict[_Key, int] = {}
        for key, n in terms:
            total[key] = (total.get(key, 0) + n) % (1 << self._width)
        return {key: n for key, n in total.items() if n}
