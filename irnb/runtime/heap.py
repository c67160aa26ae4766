"""malloc for machine code. Its books are in Python, where a program's stray write cannot reach."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from typing import Final

from irnb.ir.layout import align_up
from irnb.runtime.process import Fault

_SMALL: Final = 1024
_BOOKS: Final = 128  # bytes of our own memory for each block, which must not outgrow the heap itself


class Heap:
    """A small block that is freed waits for another of its size. Larger ones join their neighbours,
    and the best fit is taken; so do the small ones when nothing else fits.
    """

    def __init__(self, start: int, size: int) -> None:
        self._top, self._end = start, start + size
        self._max_blocks = max(size // _BOOKS, 1 << 16)
        self._sizes: dict[int, int] = {}  # of each block in use
        self._spare: dict[int, list[int]] = defaultdict(list)
        self._gaps: list[tuple[int, int]] = []  # size and start, in order
        self._gap_ends: dict[int, int] = {}  # by start
        self._gap_starts: dict[int, int] = {}  # by end

    def allocate(self, size: int, align: int = 16) -> int:
        if len(self._sizes) >= self._max_blocks:
            return 0
        size = size + 15 & -16 or 16
        if align > 16:
            if not (room := self._carve(size + align)):
                return 0
            pointer = align_up(room, align)
            self._release(room, pointer)
            self._release(pointer + size, room + size + align)
        elif size <= _SMALL and self._spare[size]:
            pointer = self._spare[size].pop()
        elif not (pointer := self._carve(size)):
            return 0
        self._sizes[pointer] = size
        return pointer

    def size_of(self, pointer: int, action: str) -> int:
        if pointer not in self._sizes:
            raise Fault(f"{action} of {pointer:#x}, which malloc did not return or which was freed already")
        return self._sizes[pointer]

    def free(self, pointer: int) -> None:
        size = self._sizes.pop(pointer, 0) or self.size_of(pointer, "a free")
        if size <= _SMALL:
            self._spare[size].append(pointer)
        else:
            self._release(pointer, pointer + size)

    def resize(self, pointer: int, size: int) -> bool:
        """Whether the block could be given that size where it is."""
        end, wanted = pointer + self.size_of(pointer, "a realloc"), pointer + align_up(size, 16)
        if wanted <= end:
            self._release(wanted, end)
        elif end == self._top and wanted <= self._end:
            self._top = wanted
        elif wanted <= (gap_end := self._gap_ends.get(end, 0)):
            self._close_gap(end, gap_end)
            self._release(wanted, gap_end)
        else:
            return False
        self._sizes[pointer] = wanted - pointer
        return True

    def _carve(self, size: int) -> int:
        if (index := bisect_left(self._gaps, (size, 0))) < len(self._gaps):
            room, start = self._gaps[index]
            self._close_gap(start, start + room)
            self._release(start + size, start + room)
            return start
        if self._top + size <= self._end:
            self._top += size
            return self._top - size
        spare = sorted((start, start + n) for n, starts in self._spare.items() for start in starts)
        self._spare.clear()
        for start, end in spare:
            self._release(start, end)
        return self._carve(size) if spare else 0

    def _release(self, start: int, end: int) -> None:
        if start == end:
            return
        if start in self._gap_starts:
            self._close_gap(before := self._gap_starts[start], start)
            start = before
        if end in self._gap_ends:
            self._close_gap(end, after := self._gap_ends[end])
            end = after
        if end == self._top:
            self._top = start
        else:
            self._gap_ends[start], self._gap_starts[end] = end, start
            insort(self._gaps, (end - start, start))

    def _close_gap(self, start: int, end: int) -> None:
        del self._gap_ends[start], self._gap_starts[end]
        del self._gaps[bisect_left(self._gaps, (end - start, start))]
