"""Learn a condition on a rule's symbols that tells its right samples from its wrong ones.

The condition is a conjunction of tests, which are chosen one at a time as in Quinlan's FOIL (1990).
A set of samples is an integer, with a bit for each.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Final, NamedTuple

import numpy as np

from irnb.research.discovery.enumeration import Terms
from irnb.research.discovery.evaluation import ZERO, Mask, compute, exact_width
from irnb.research.discovery.expressions import Expr, apply
from irnb.research.discovery.samples import Outcome, Samples

_MAX_TESTS: Final = 4
_PER_TERM: Final = 0.85  # a longer condition must let that many more samples through, for each term
_GOOD_ENOUGH: Final = 0.9  # of the right samples
_RELATIONS: Final = {
    "eq": np.equal,
    "ne": np.not_equal,
    "ult": np.less,
    "ugt": np.greater,
    "ule": np.less_equal,
    "uge": np.greater_equal,
}


class _Test(NamedTuple):
    holds: int
    size: int
    op: str
    args: tuple[Expr, ...]


def learn(samples: Samples, outcome: Outcome) -> tuple[Expr, ...] | None:
    """Tests that hold of the original constants and of no wrong sample, or None if there are none."""
    if not outcome.wrong.any():
        return ()
    if outcome.wrong[0] or not samples.symbols:
        return None
    right, wrong = _as_sets(np.stack(outcome))
    terms = [samples.terms(bits, samples.count) for bits in samples.sorts]
    # Comparisons of mere symbols and literals often do, and there are far fewer of them.
    tests = [test for atoms, _ in terms for test in _tests(samples, atoms, atoms)]
    for test in (apply("eq", *pair) for pair in samples.symbols.items()):
        holds, poison = samples.evaluate(test)
        tests.append(_Test(_as_sets(((holds == 1) & ~poison)[None])[0], 2, test.op, test.args))
    best, kept = _conjunction(tests, right, wrong)
    if kept < _GOOD_ENOUGH * right.bit_count():
        tests += [test for atoms, small in terms for test in _tests(samples, small, atoms)]
        best, kept = _conjunction(tests, right, wrong)
    return tuple(apply(test.op, *test.args) for test in best) if kept else None


def _as_sets(rows: Mask) -> list[int]:
    return [int.from_bytes(row.tobytes(), "little") for row in np.packbits(rows, 1, bitorder="little")]


def _tests(samples: Samples, terms: Terms, atoms: Terms) -> Iterator[_Test]:
    """Each comparison of a term with an atom that is true of the first sample."""
    exprs = [terms.term(n) for n in range(len(terms.values))]
    sizes, w = [each.size() for each in exprs], samples.width(terms.bits)
    varies = np.array([_varies(each, samples) for each in exprs])
    powers = compute("is_pow2", [terms.values], w, exact_width(1)) == 1
    for n, holds in zip(rows := np.flatnonzero(powers[:, 0] & varies), _as_sets(powers[rows]), strict=True):
        yield _Test(holds, sizes[n] + 2, "is_pow2", (exprs[n],))
    for flip in (ZERO, w.sign) if terms is atoms else (ZERO,):
        values = terms.values ^ flip
        for number, other in enumerate(atoms.values ^ flip):
            atom = atoms.term(number)
            for op, relation in _RELATIONS.items():
                rows = np.flatnonzero(relation(values[:, 0], other[0]) & varies)
                name = op if flip is ZERO else op.replace("u", "s")
                for n, holds in zip(rows, _as_sets(relation(values[rows], other)), strict=True):
                    yield _Test(holds, sizes[n] + atom.size(), name, (exprs[n], atom))


def _varies(term: Expr, samples: Samples) -> bool:
    """Whether it has a symbol. It must not be poison for the original constants, as a shift may be."""
    may_be_poison = term.op in ("shl", "lshr", "ashr", "log2")
    return term.has("symbol") and not (may_be_poison and samples.evaluate(term).poison[0])


def _conjunction(tests: list[_Test], right: int, wrong: int) -> tuple[list[_Test], int]:
    """The best one that was found, and how many right samples it lets through."""
    best: list[_Test] = []
    chosen: list[_Test] = []
    most, best_merit = 0, 0.0
    while len(chosen) < _MAX_TESTS and right and wrong:
        purity = math.log(right.bit_count() / (right | wrong).bit_count())
        length, step, step_gain = sum(each.size for each in chosen), None, 0.0
        for test in tests:
            kept, missed = (test.holds & right).bit_count(), (test.holds & wrong).bit_count()
            if (merit := kept * _PER_TERM ** (length + test.size)) <= best_merit:
                continue
            if not missed:
                best, most, best_merit = [*chosen, test], kept, merit
            elif (gain := merit * (math.log(kept / (kept + missed)) - purity)) > step_gain:
                step, step_gain = test, gain
        if step is None:
            break
        chosen.append(step)
        right, wrong = right & step.holds, wrong & step.holds
    for test in best:  # a later test may have made an earlier one needless
        others = [each.holds for each in best if each is not test]
        if others and not _all_of(others) & ~test.holds:
            best = [each for each in best if each is not test]
    return best, most


def _all_of(sets: list[int]) -> int:
    return sets[0] & _all_of(sets[1:]) if sets else -1
