"""Enumerate the small expressions that have given values on a few inputs.

Terms are built bottom-up, a whole array of them for each opcode, and of those with the same values only
the first is kept (Udupa and others, "TRANSIT", 2013). The outermost constant is solved for, not guessed.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, combinations, islice
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from irnb.ir import ops
from irnb.ir.values import to_signed
from irnb.research.discovery.evaluation import Array, Evaluator, Mask, Widths, array, compute, exact_width
from irnb.research.discovery.expressions import Expr, apply, literal

_BOOLEAN: Final = ("and", "or", "xor")
_INNER: Final = ("add", "sub", *_BOOLEAN, "shl", "lshr", "ashr", "mul")
_OUTER: Final = (*_INNER, "rotl", "rotr", "umin", "umax", "smin", "smax")
_SHIFTS: Final = ("shl", "lshr", "ashr", "rotl")
_DIVISIONS: Final = ("udiv", "urem", "sdiv", "srem")
_UNARY: Final = ("abs", "ctpop", "ctlz", "cttz", "bswap")
_COMPARISONS: Final = ("eq", "ne", "ult", "ugt", "slt", "sgt", "ule", "uge", "sle", "sge")
_MAX_CONSTANTS: Final = 20
_MAX_MATCHES: Final = 12  # for each opcode
_FIRST_LOOK: Final = 4  # inputs on which all pairs are tried


def _where(mask: Mask | np.bool_) -> list[int]:
    rows: list[int] = np.flatnonzero(mask).tolist()
    return rows


class Terms(NamedTuple):
    """Expressions of one width. `values` has a row for each, and `term` builds one from its row's number."""

    bits: int
    values: Array
    term: Callable[[int], Expr]

    def rows(self, chosen: NDArray[np.intp]) -> Terms:
        return Terms(self.bits, self.values[chosen], lambda n: self.term(chosen[n]))

    def distinct(self) -> Terms:
        weights = np.cumprod(np.full(self.values.shape[1], 0x9E3779B97F4A7C15, np.uint64))
        hashes = (self.values ^ self.values >> array(29)) @ weights
        return self.rows(np.sort(np.unique(hashes, return_index=True)[1]))

    def equal_to(self, target: Array) -> Iterator[Expr]:
        return map(self.term, _where((self.values == target).all(1)))


def listed(exprs: Sequence[Expr], bits: int, evaluate: Evaluator, columns: int) -> Terms:
    values = np.empty((len(exprs), columns), np.uint64)
    for row, expr in zip(values, exprs, strict=True):
        row[:] = evaluate(expr).bits
    return Terms(bits, values, exprs.__getitem__)


def joined(*parts: Terms) -> Terms:
    starts = [0, *accumulate(len(part.values) for part in parts)]

    def term(n: int) -> Expr:
        part = bisect_right(starts, n) - 1
        return parts[part].term(n - starts[part])

    return Terms(parts[0].bits, np.concatenate([part.values for part in parts]), term)


def unary(op: str, a: Terms, bits: int, widths: Widths = exact_width) -> Terms:
    values = compute(op, [a.values], widths(a.bits), widths(bits))
    return Terms(bits, values, lambda n: Expr(op, bits, (a.term(n),)))


def casts(a: Terms, bits: int, widths: Widths = exact_width) -> list[Terms]:
    return [unary(op, a, bits, widths) for op in (["trunc"] if a.bits > bits else ["zext", "sext"])]


def pairs(op: str, a: Terms, b: Terms, widths: Widths = exact_width) -> Terms:
    bits, count = 1 if op in _COMPARISONS else a.bits, len(b.values)
    values = compute(op, [a.values[:, None], b.values], widths(a.bits), widths(bits))
    flat = values.reshape(-1, a.values.shape[1])
    return Terms(bits, flat, lambda n: apply(op, a.term(n // count), b.term(n % count)))


def matches(op: str, a: Terms, b: Terms, target: Array) -> Iterator[Expr]:
    """Those of `pairs` that have the target's values. Most are ruled out by a few inputs, or by one."""
    w, look = exact_width(a.bits), _FIRST_LOOK if op in _COMPARISONS or a.bits == 1 else 1
    close = np.ones((len(a.values), len(b.values)), bool)
    for n in range(min(look, len(target))):
        close &= compute(op, [a.values[:, n, None], b.values[:, n]], w, w) == target[n]
    i, j = np.nonzero(close)
    for n in _where((compute(op, [a.values[i], b.values[j]], w, w) == target).all(1)) if len(i) else ():
        yield apply(op, a.term(i[n]), b.term(j[n]))


def likely_constants(root: Expr, bits: int) -> list[int]:
    """The expression's own, and what a rewrite might make of them."""
    own = [n for each in root.leaves("literal") for n in (to_signed(each.value, each.bits), each.value)]
    own = list(dict.fromkeys(own))
    found = [*own, 0, -1, 1]
    for a, b in combinations(own, 2):
        found += [a + b, a - b, b - a, a & b, a | b, a ^ b, a * b]
        found += [n for c, s in ((a, b), (b, a)) if 0 < s < bits for n in (c << s, c >> s)]
    for a in own:
        found += [a - 1, a + 1, -a, ~a, a.bit_length() - 1]
        found += [(1 << a) - 1, -1 << a, (1 << bits) - 1 >> a, bits - a] if 0 < a < bits else []
    found += [bits - 1, *((1 << node.bits) - 1 for node in root.nodes())]
    return list(dict.fromkeys(n % (1 << bits) for n in found))


def _is_free(node: Expr) -> bool:
    return node.shared or not node.args


class Enumerator:
    """Finds expressions that agree with `root` on some inputs. They may reuse any part of it."""

    def __init__(self, root: Expr, evaluate: Evaluator, columns: int) -> None:
        self.bits, self.target = root.bits, np.broadcast_to(evaluate(root).bits, columns)
        parts = [node for node in reversed(root.nodes()[1:]) if node.op != "literal"]
        parts.sort(key=lambda node: (not _is_free(node), bool(node.args), node.name))
        self.atoms: dict[int, Terms] = {}
        self.free: dict[int, Terms] = {}  # the first of the atoms, which keep nothing alive
        self.constants: dict[int, Terms] = {}
        for bits in sorted({1, *(node.bits for node in root.nodes())}):
            alike = [node for node in parts if node.bits == bits]
            self.atoms[bits] = listed(alike, bits, evaluate, columns)
            self.free[bits] = listed([node for node in alike if _is_free(node)], bits, evaluate, columns)
            self.constants[bits] = self._literals(likely_constants(root, bits)[:_MAX_CONSTANTS], bits)

    def with_operations(self, count: int) -> Iterator[Expr]:
        """Those that add so many operations: 0, 1 or 2."""
        if count == 0:
            yield from self._literals([int(self.target[0])], self.bits).equal_to(self.target)
            yield from self.atoms[self.bits].equal_to(self.target)
            return
        inner = self.atoms if count == 1 else {bits: self._one_operation(bits) for bits in self.atoms}
        for found in self._outermost(inner, _OUTER + _DIVISIONS if count == 1 else _OUTER):
            yield from islice(found, _MAX_MATCHES)

    def _literals(self, values: Sequence[int], bits: int) -> Terms:
        rows = np.repeat(array(*values)[:, None], len(self.target), 1)
        return Terms(bits, rows, lambda n: literal(values[n], bits))

    def _one_operation(self, bits: int) -> Terms:
        constants, made = self.constants[bits], list[Terms]()
        for operands in (self.free, self.atoms):
            own = operands[bits]
            made += [pairs(op, own, joined(own, constants)) for op in (_INNER if bits > 1 else _BOOLEAN)]
            made += [pairs(op, constants, own) for op in ("sub", "shl") if bits > 1]
            for other, terms in operands.items():
                made += casts(terms, bits) if other != bits else []
                if bits == 1 and other > 1:
                    made += [pairs(op, terms, joined(terms, self.constants[other])) for op in _COMPARISONS]
        return joined(*made).distinct()

    def _outermost(self, inner: dict[int, Terms], opcodes: Sequence[str]) -> Iterator[Iterator[Expr]]:
        bits, target = self.bits, self.target
        for other, terms in (pair for pair in inner.items() if len(pair[1].values)):
            atoms, constants = self.atoms[other], self.constants[other]
            if other != bits:
                yield from (each.equal_to(target) for each in casts(terms, bits))
            for op in (opcodes if bits > 1 else _BOOLEAN) if other == bits else ():
                counts = self._literals(range(1, bits), bits) if op in _SHIFTS else constants
                yield matches(op, terms, joined(atoms, counts), target)
                if ops.TABLE[op].swapped is None:
                    yield matches(op, joined(atoms, constants), terms, target)
            if bits == 1 and other > 1:
                yield from (matches(op, terms, joined(atoms, constants), target) for op in _COMPARISONS)
                yield from self._solved_comparisons(terms)
        if bits > 1:
            yield from self._solved_operations(inner[bits])
        if bits % 8 == 0 and inner is self.atoms:
            yield from (unary(op, inner[bits], bits).equal_to(target) for op in _UNARY)
        arms = joined(self.atoms[bits], self._literals(np.unique(target)[:2].tolist(), bits))
        yield self._selects(inner[1], arms)
        yield self._selects(self.atoms[1], joined(arms, inner[bits]))

    def _solved(self, op: str, terms: Terms, constants: Array, is_first: bool = False) -> Iterator[Expr]:
        """Try each term with its own constant, which may be the first operand."""
        w, order = exact_width(terms.bits), -1 if is_first else 1
        column = np.broadcast_to(constants & w.mask, len(terms.values))[:, None]
        for n in _where((compute(op, [terms.values, column][::order], w, w) == self.target).all(1)):
            yield apply(op, *[terms.term(n), literal(int(column[n, 0]), terms.bits)][::order])

    def _solved_operations(self, terms: Terms) -> Iterator[Iterator[Expr]]:
        values, target = terms.values, self.target
        yield self._solved("add", terms, target[:1] - values[:, 0])
        yield self._solved("sub", terms, target[:1] + values[:, 0], is_first=True)
        yield self._solved("xor", terms, target[:1] ^ values[:, 0])
        yield self._solved("and", terms, np.bitwise_or.reduce(target, keepdims=True))
        yield self._solved("or", terms, np.bitwise_and.reduce(target, keepdims=True))
        # An odd number has an inverse, and each step of Newton's method doubles its right bits.
        column = (values & array(1)).argmax(1)
        inverse = odd = values[np.arange(len(values)), column]
        for _ in range(5):
            inverse = inverse * (array(2) - odd * inverse)
        yield self._solved("mul", terms, target[column] * inverse)

    def _solved_comparisons(self, terms: Terms) -> Iterator[Iterator[Expr]]:
        true, false = terms.values[:, self.target == 1], terms.values[:, self.target == 0]
        if true.size and false.size:
            yield self._solved("eq", terms, true[:, 0])
            yield self._solved("ne", terms, false[:, 0])
            for less, greater, flip in (
                ("ult", "ugt", array(0)),
                ("slt", "sgt", exact_width(terms.bits).sign),
            ):
                yield self._solved(less, terms, (false ^ flip).min(1) ^ flip)
                yield self._solved(greater, terms, (false ^ flip).max(1) ^ flip)

    def _selects(self, tests: Terms, arms: Terms) -> Iterator[Expr]:
        """An arm serves a test if it has no wrong value where the test picks it."""
        wrong, picked = (arms.values != self.target).astype(np.float32), tests.values.astype(np.float32)
        if_true, if_false = picked @ wrong.T == 0, (1 - picked) @ wrong.T == 0
        for n in _where(if_true.any(1) & if_false.any(1)):
            chosen = (arms.term(int(side[n].argmax())) for side in (if_true, if_false))
            yield apply("select", tests.term(n), *chosen)
