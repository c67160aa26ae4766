"""One buffer, read and written by many threads at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from irnb.gpu.descriptor import AtomicOp
from irnb.gpu.lanes import Array

_COMBINE: dict[object, np.ufunc] = {
    AtomicOp.ADD: np.add,
    AtomicOp.AND: np.bitwise_and,
    AtomicOp.OR: np.bitwise_or,
    AtomicOp.XOR: np.bitwise_xor,
    AtomicOp.MIN: np.minimum,
    AtomicOp.MAX: np.maximum,
}
_LANE_BITS = 20


class Memory:
    """Every method takes the words that are touched, in the order of the threads that touch them.

    When threads store to one word at once, the last one's value stays, but each reads back its own
    until the word is written again or a barrier passes. A GPU may do that, and it is what lets a
    pass forward a store without changing the result even of a kernel that has a race.
    """

    def __init__(self, data: Array) -> None:
        self.data = data
        self._losers = np.zeros(0, np.int64)  # word and lane, sorted
        self._lost = data[:0]

    def load(self, words: Array, lanes: Array) -> Array:
        values = np.asarray(self.data[words])
        if len(self._losers):
            keys = words << _LANE_BITS | lanes
            found = np.minimum(np.searchsorted(self._losers, keys), len(self._losers) - 1)
            return np.where(self._losers[found] == keys, self._lost[found], values)
        return values

    def store(self, words: Array, lanes: Array, values: Array) -> None:
        self._overwrite(words)
        self.data[words] = values
        lost = self.data[words].view(np.uint32) != values.view(np.uint32)
        if lost.any():
            keys = np.concatenate([self._losers, words[lost] << _LANE_BITS | lanes[lost]])
            order = keys.argsort()
            self._losers, self._lost = keys[order], np.concatenate([self._lost, values[lost]])[order]

    def settle(self) -> None:
        self._losers, self._lost = self._losers[:0], self._lost[:0]

    def _overwrite(self, words: Array) -> None:
        if len(self._losers):
            kept = ~np.isin(self._losers >> _LANE_BITS, words)
            self._losers, self._lost = self._losers[kept], self._lost[kept]

    def atomic(self, op: object, words: Array, operands: Sequence[Array]) -> Array:
        """The threads take turns, from the lowest. Each gets what the word held before its turn."""
        self._overwrite(words)
        if op is AtomicOp.COMPARE_EXCHANGE:
            return self._compare_exchange(words, *operands)
        order = words.argsort(kind="stable")
        words, after = words[order], operands[0][order]
        first = np.concatenate([[True], words[1:] != words[:-1]])
        if op is not AtomicOp.EXCHANGE:
            combine, step = _COMBINE[op], 1
            after = np.where(first, combine(self.data[words], after), after)
            while (same := words[step:] == words[:-step]).any():  # a scan within each run of one word
                after[step:] = np.where(same, combine(after[:-step], after[step:]), after[step:])
                step *= 2
        old = np.empty_like(after)
        old[order] = np.where(first, self.data[words], np.roll(after, 1))
        self.data[words] = after
        return old

    def _compare_exchange(self, words: Array, expected: Array, values: Array) -> Array:
        current, old = dict(zip(words.tolist(), self.data[words].tolist(), strict=True)), []
        for word, wanted, value in zip(words.tolist(), expected.tolist(), values.tolist(), strict=True):
            old.append(current[word])
            if old[-1] == wanted:
                current[word] = value
        self.data[list(current)] = list(current.values())
        return np.array(old, self.data.dtype)
