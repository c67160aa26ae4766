"""Test vectors: inputs on which a wrong rewrite is likely to give itself away."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Final

import numpy as np

from irnb.ir.semantics.meaning import POISON
from irnb.research.discovery.evaluation import ONE, Array, Evaluator, Values, Width, array, exact_width
from irnb.research.discovery.expressions import Expr, Rewrite

_COUNT: Final = 1024
_POISONED: Final = 64  # the last vectors, in which an input may be poison
_NUDGES: Final = array(0, 0, 1, 2**64 - 1)


def draw(random: np.random.Generator, shape: tuple[int, ...], w: Width, near: Sequence[Array] = ()) -> Array:
    """A mix of arbitrary numbers, small ones, masks, boundaries, and the neighbours of those in `near`."""
    anything = random.integers(2**64, size=shape, dtype=np.uint64)
    count, nudge = (anything >> array(8)) % w.bits, _NUDGES[random.integers(4, size=shape)]
    kinds = [
        anything,
        anything,
        (anything & w.mask) >> count,
        count,
        count,
        -count,
        (ONE << count) + nudge,
        -(ONE << count),
        np.where(anything & ONE, w.sign, array(0)) + nudge,
    ]
    if near:
        close = _pick(random, shape, near) + nudge
        kinds += [close] * 4
    return _pick(random, shape, kinds) & w.mask


def _pick(random: np.random.Generator, shape: tuple[int, ...], choices: Sequence[Array]) -> Array:
    stacked = np.stack([np.broadcast_to(each, shape) for each in choices])
    return np.take_along_axis(stacked, random.integers(len(choices), size=(1, *shape)), 0).reshape(shape)


class Vectors:
    """Inputs for each variable that is asked about. A counterexample from Z3 becomes one of them."""

    def __init__(self, constants: Sequence[int]) -> None:
        self._random = np.random.default_rng(0)
        self._constants = self._random.choice(array(0, *constants), _COUNT)
        self._inputs: dict[Expr, Values] = {}
        self._added = 0

    def evaluator(self, rewrite: Rewrite) -> Evaluator:
        inputs = {each: self._values(each) for each in rewrite.left.leaves("variable")}
        return Evaluator(inputs).assuming(rewrite.facts)

    def passes(self, rewrite: Rewrite) -> bool:
        return not self.evaluator(rewrite).refutations(rewrite).any()

    def add(self, counterexample: Mapping[str, object]) -> int:
        """It takes the place of an old vector, whose number is returned."""
        for each, values in self._inputs.items():
            given = counterexample.get(each.name)
            values.poison[self._added] = given is POISON
            if isinstance(given, int):
                values.bits[self._added] = given % (1 << each.bits)
        self._added += 1
        return self._added - 1

    def _values(self, each: Expr) -> Values:
        if each not in self._inputs:
            near = [self._constants, *(values.bits for values in self._inputs.values())]
            poison = (np.arange(_COUNT) >= _COUNT - _POISONED) & (self._random.random(_COUNT) < 0.3)
            self._inputs[each] = Values(draw(self._random, (_COUNT,), exact_width(each.bits), near), poison)
        return self._inputs[each]
