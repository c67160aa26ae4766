"""From a rewrite with particular constants to one with symbols and a condition on them.

    lshr(lshr(x, 3), 4) => lshr(x, 7)
    =>
    lshr(lshr(x, A), B) => lshr(x, A + B) if ult(A + B, width(x))

The symbols get many sample values, mostly at narrow widths, where coincidences are common and a few
inputs show any mistake. Each constant of the replacement becomes the formula that is right for most samples.
A condition is then learned that tells those from the rest, as in Menendez and Nagarakatte's Alive-Infer
(2017). The result is only a guess, for Z3 to check.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import Final

import numpy as np

from irnb.ir.values import to_signed
from irnb.research.discovery.enumeration import matches
from irnb.research.discovery.expressions import MEASURES, SMALL, Expr, Rewrite
from irnb.research.discovery.preconditions import learn
from irnb.research.discovery.samples import FORMULAS, Samples

_SAMPLES: Final = 1200
_FEW_SAMPLES: Final = 240  # with which formulas are compared
_MAX_SYMBOLS: Final = 5
_MAX_FORMULAS: Final = 160  # for all the constants of a replacement together
_PER_TERM: Final = 0.98  # a longer formula must be right that much more often, for each term


def generalize(rewrite: Rewrite) -> Rewrite | None:
    """The same rewrite with symbols for constants, or None if no constant can vary."""
    general, values = _with_symbols(rewrite)
    for _ in range(_MAX_SYMBOLS):
        if not values:
            break
        found = _infer(general, values) if len(values) <= _MAX_SYMBOLS else None
        # A symbol that must equal a literal, or another symbol, had better be written as that.
        tied = dict(_equalities(found.tests) if found else _plain_symbols(values))
        if not tied:
            return found
        while chained := tied.keys() & tied.values():
            tied = {a: b for a, b in tied.items() if a != min(chained, key=lambda each: each.name)}
        general, values = general.replaced(tied), {s: v for s, v in values.items() if s not in tied}
    # Even with no symbol, the replacement's constants may follow from the widths.
    return _infer(rewrite, {})


def _with_symbols(rewrite: Rewrite) -> tuple[Rewrite, dict[Expr, Expr]]:
    """Each place of a literal in the pattern gets a symbol of its own. Booleans stay."""
    values: dict[Expr, Expr] = {}
    changes: dict[Expr, Expr] = {}
    for node in reversed(rewrite.left.operations()):
        args = [changes.get(arg, arg) for arg in node.args]
        for n, arg in enumerate(args):
            if arg.op == "literal" and arg.bits > 1:
                args[n] = Expr("symbol", arg.bits, name=f"C{len(values)}")
                values[args[n]] = arg
        changes[node] = node._replace(args=tuple(args))
    return rewrite.replaced(changes), values


def _equalities(tests: Sequence[Expr]) -> Iterator[tuple[Expr, Expr]]:
    for test in tests:
        if test.op == "eq" and not any(arg.args for arg in test.args):
            first, second = sorted(test.args, key=lambda arg: arg.name)
            yield second, first


def _plain_symbols(values: dict[Expr, Expr]) -> Iterator[tuple[Expr, Expr]]:
    """What to give up when nothing was found: 0, 1 and -1 stay, and equal constants stay equal."""
    first: dict[Expr, Expr] = {}
    for symbol, value in values.items():
        if abs(to_signed(value.value, value.bits)) <= 1:
            yield symbol, value
        elif first.setdefault(value, symbol) != symbol:
            yield symbol, first[value]


def _infer(rewrite: Rewrite, values: dict[Expr, Expr]) -> Rewrite | None:
    few, many = (Samples(rewrite.left, values, count) for count in (_FEW_SAMPLES, _SAMPLES))
    scored = [
        (few.judge(each).right.sum() * _PER_TERM ** _size(each), each) for each in _choices(rewrite, few)
    ]
    best = max(scored, key=lambda pair: pair[0])[1]
    tests = learn(many, many.judge(best))
    return None if tests is None else best._replace(tests=tests)


def _size(rewrite: Rewrite) -> int:
    return rewrite.right.size() + sum(fact.mask.size() for fact in rewrite.facts)


def _choices(rewrite: Rewrite, samples: Samples) -> Iterator[Rewrite]:
    """The rewrite with formulas in place of its new constants, and of the masks in its facts."""
    old = rewrite.left.operations()
    wanted = [*rewrite.new_constants(), *(fact.mask for fact in rewrite.facts)]
    holes = [each for each in dict.fromkeys(wanted) if each.bits > 1]
    most = _MAX_FORMULAS if len(old) <= SMALL else _MAX_FORMULAS // 4  # a large pattern is slow to evaluate
    limit = round(most ** (1 / max(len(holes), 1)))
    for formulas in product(*(_formulas(hole, samples)[:limit] for hole in holes)):
        changes = {node: node for node in old} | dict(zip(holes, formulas, strict=True))
        yield rewrite.replaced(changes)


def _formulas(hole: Expr, samples: Samples) -> list[Expr]:
    """Those that give the hole's value for the original constants, the shortest first."""
    target = samples.evaluate(hole).bits[:1]
    atoms, small = (each._replace(values=each.values[:, :1]) for each in samples.terms(hole.bits, 64))
    found = list(small.equal_to(target))
    for op, (a, b) in product(FORMULAS, [(small, atoms), (atoms, small)]):
        found += islice(matches(op, a, b, target), 24)
    found = sorted((each for each in found if each.has("symbol", *MEASURES)), key=Expr.size)
    distinct: dict[bytes, Expr] = {}
    for each in (hole, *found):
        if not (values := samples.evaluate(each)).poison[0]:
            distinct.setdefault(np.broadcast_to(values.bits, samples.count).tobytes(), each)
    return list(distinct.values())
