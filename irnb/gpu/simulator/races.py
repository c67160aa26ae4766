"""Finds data races, with a few words of shadow state for each word of a buffer.

Two accesses race if different threads make them to one word, one of them writes, not both are
atomic, and no barrier lies between them, which none can when their workgroups differ. So it is
enough to remember, for each kind of access, the lowest and highest thread ever, and the lowest and
highest since the latest barrier.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from irnb.gpu.lanes import Array
from irnb.gpu.records import Record, Site, site_of
from irnb.gpu.tree import Buffer, Node

_CONFLICTS = {"load": ("store", "atomic"), "store": ("store", "load", "atomic"), "atomic": ("store", "load")}
# A shadow word packs a thread above an op's number, and may have the count of barriers above that.
_OP_BITS, _LOCAL_BITS, _THREAD_BITS = 21, 16, 32
_OP_MASK, _LOCAL_MASK, _THREAD_MASK = ((1 << bits) - 1 for bits in (_OP_BITS, _LOCAL_BITS, _THREAD_BITS))


@dataclass(frozen=True, slots=True)
class Race(Record):
    """One example for a pair of ops. Threads are numbered through the dispatch, workgroup by workgroup."""

    buffer: str
    index: int
    kinds: list[str]
    sites: list[Site]
    threads: list[int]
    same_workgroup: bool

    def __str__(self) -> str:
        where = "with no barrier between" if self.same_workgroup else "from different workgroups"
        parts = zip(self.threads, self.kinds, self.sites, strict=True)
        lines = [f"  thread {thread}'s {kind} at {site}" for thread, kind, site in parts]
        return "\n".join([f"data race on {self.buffer}[{self.index}], {where}:", *lines])


class RaceDetector:
    def __init__(self, threads: int, reserve: Callable[[int], None]) -> None:
        self._threads, self._reserve = threads, reserve
        self._shadows: dict[tuple[Buffer, str], Array] = {}
        self._ops: list[Node] = []
        self._numbers: dict[Node, int] = {}
        self._found: dict[frozenset[Node], Race] = {}

    @property
    def races(self) -> list[Race]:
        return list(self._found.values())

    def next_workgroups(self) -> None:
        for (buffer, _), shadow in self._shadows.items():
            if buffer.shared:
                shadow[:] = 0

    def access(self, node: Node, size: int, words: Array, thread: Array, barriers: Array) -> None:
        """`thread` touches `words` of a buffer of `size`, after its workgroup has passed `barriers`."""
        buffer, local = node.buffer, thread % self._threads
        if node not in self._numbers:
            self._ops.append(node)
            self._numbers[node] = len(self._ops)  # 0 stands for no access
        if (buffer, node.verb) not in self._shadows:
            rows = 2 if buffer.shared else 4
            self._reserve(rows * size * 8)
            self._shadows[buffer, node.verb] = np.zeros((rows, size), np.int64)
        since = barriers << _LOCAL_BITS
        keys = (since | local, since | local ^ _LOCAL_MASK, thread, thread ^ _THREAD_MASK)
        for row, key in zip(self._shadows[buffer, node.verb], keys, strict=False):
            np.maximum.at(row, words, key << _OP_BITS | self._numbers[node])
        for verb in _CONFLICTS[node.verb]:
            if (shadow := self._shadows.get((buffer, verb))) is not None:
                for lanes, other, op in self._rivals(shadow[:, words], thread, barriers):
                    for number, first in zip(*np.unique(op[lanes], return_index=True), strict=True):
                        lane = lanes[first]
                        self._report(self._ops[number - 1], node, other[lane], thread[lane], words[lane])

    def _rivals(self, seen: Array, thread: Array, barriers: Array) -> Iterator[tuple[Array, Array, Array]]:
        """The lanes that conflict with a remembered access, and for every lane that one's thread and op."""
        op, key = seen & _OP_MASK, seen >> _OP_BITS
        group = thread // self._threads
        alone = np.ones(len(thread), np.bool_)  # no other workgroup has been here
        for row in reversed(range(len(seen))):
            if row >= 2:
                other = key[row] ^ _THREAD_MASK * (row - 2)
                racing = (op[row] != 0) & (other // self._threads != group)
                alone &= ~racing
            else:
                other = group * self._threads + (key[row] & _LOCAL_MASK ^ _LOCAL_MASK * row)
                racing = (op[row] != 0) & alone & (key[row] >> _LOCAL_BITS == barriers) & (other != thread)
            if racing.any():
                yield np.flatnonzero(racing), other, op[row]

    def _report(self, earlier: Node, later: Node, other: int, thread: int, word: int) -> None:
        if (pair := frozenset((earlier, later))) not in self._found:
            buffer = later.buffer
            self._found[pair] = Race(
                buffer.name,
                int(word % buffer.words if buffer.shared else word) // buffer.width,
                [earlier.verb, later.verb],
                [site_of(earlier), site_of(later)],
                [int(other), int(thread)],
                bool(other // self._threads == thread // self._threads),
            )
