"""Sample widths and constants for a pattern with symbols, on which to try a general rule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple

import numpy as np

from irnb.research.discovery.enumeration import Terms, casts, joined, listed, pairs, unary
from irnb.research.discovery.evaluation import Evaluator, Mask, Values, Width, array, exact_width
from irnb.research.discovery.expressions import MEASURES, Expr, Rewrite, apply, literal
from irnb.research.discovery.vectors import draw

FORMULAS: Final = ("sub", "add", "and", "or", "xor", "shl", "lshr", "ashr", "mul", "umin", "umax")
_INPUTS: Final = 48  # for each sample


class Outcome(NamedTuple):
    """For each sample. It is neither if the rule would not fire there, or if its pattern is poison."""

    right: Mask
    wrong: Mask


class Samples:
    """Widths and values of symbols, the first of which are those of the original. Each has many inputs."""

    def __init__(self, left: Expr, values: dict[Expr, Expr], count: int) -> None:
        random = np.random.default_rng(0)
        self.left, self.symbols, self.count = left, values, count
        self.sorts = sorted({node.bits for node in left.nodes()} - {1})
        narrow = [8, 16, 24, 32] if left.has("bswap") else [3, 4, 5, 6, 7, 8]
        chosen = np.sort(random.permuted(np.tile(array(*narrow), (count, 1)), axis=1)[:, : len(self.sorts)])
        is_original = (np.arange(count) % 6 == 0) | (len(self.sorts) > len(narrow))
        self._widths = {
            bits: Width.of(np.where(is_original, array(bits), chosen[:, n % len(narrow)]))
            for n, bits in enumerate(self.sorts)
        }
        inputs: dict[Expr, Values] = {}
        original = Evaluator({}, self.width)
        for symbol, value in values.items():
            near = [*(w.bits for w in self._widths.values()), *(w.mask for w in self._widths.values())]
            near += [
                n for each in inputs.values() for n in (each.bits, self.width(symbol.bits).bits - each.bits)
            ]
            twins = [inputs[each].bits for each in inputs if values[each] == value]
            usual = twins[0] if twins else original(value).bits
            fresh = draw(random, (count,), self.width(symbol.bits), near)
            stays = (random.random(count) < (0.4 if twins else 0.08 * len(values))) | (np.arange(count) == 0)
            inputs[symbol] = Values(np.where(stays, usual, fresh))
        for each in left.leaves("variable"):
            near = [known.bits for known in inputs.values()]
            inputs[each] = Values(draw(random, (_INPUTS, count), self.width(each.bits), near))
        self.evaluate = Evaluator(inputs, self.width)

    def width(self, bits: int) -> Width:
        return self._widths.get(bits) or exact_width(bits)

    def judge(self, rewrite: Rewrite) -> Outcome:
        evaluate, shape = self.evaluate.assuming(rewrite.facts), (_INPUTS, self.count)
        fires = ~np.broadcast_to(evaluate(rewrite.left).poison, shape).all(0)
        for constant in (*rewrite.new_constants(), *(fact.mask for fact in rewrite.facts)):
            fires &= ~self.evaluate(constant).poison
        wrong = np.broadcast_to(evaluate.refutations(rewrite), shape).any(0)
        return Outcome(np.asarray(fires & ~wrong), np.asarray(fires & wrong))

    def terms(self, bits: int, columns: int) -> tuple[Terms, Terms]:
        """The constants that have no operation, and those that have at most one, on the first samples."""
        inputs = {each: Values(self.evaluate(each).bits[:columns]) for each in self.symbols}

        def width(n: int) -> Width:
            return Width.of(self.width(n).bits[:columns])

        def of(exprs: Sequence[Expr], n: int = bits) -> Terms:
            return listed(exprs, n, Evaluator(inputs, width), columns)

        # A rule can measure only what has a name, so a variable is the best witness of a width.
        nodes = sorted(self.left.nodes()[1:], key=lambda node: node.op == "variable")
        witnesses = {node.bits: node for node in nodes if node.op not in ("literal", "symbol")}
        measures = [Expr(op, bits, (witnesses[n],)) for op in MEASURES for n in self.sorts if n in witnesses]
        measures += [apply("sub", each, literal(1, bits)) for each in measures if each.op == "width"]
        fitting = [each for each in measures if not self.evaluate(each).poison[0]]
        symbols = of([each for each in self.symbols if each.bits == bits])
        others = [each for each in self.symbols if each.bits != bits]
        converted = [cast for each in others for cast in casts(of([each], each.bits), bits, width)]
        atoms = joined(
            symbols, of([*(literal(n, bits) for n in (0, -1, 1)), *fitting]), *converted
        ).distinct()
        made = [pairs(op, atoms, atoms, width) for op in FORMULAS]
        return atoms, joined(atoms, unary("log2", symbols, bits, width), *made).distinct()
