"""The memory that a call's arguments take in a process, and copying it back afterwards.

Arrays that share memory in Python must share it in the run, as `a` and `a[1:]` do.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from irnb.runtime.process import Process


class Buffers:
    """If `in_place`, the process is Python's own, and an array that may be written is passed as it is."""

    def __init__(self, process: Process, args: Sequence[object], in_place: bool = False) -> None:
        self.process, self._in_place = process, in_place
        self.allocated: list[int] = []
        self._writable: list[tuple[memoryview, int]] = []
        self._placed: dict[int, int] = {}
        self._blocks = blocks_of(args)

    def place(self, data: bytes) -> int:
        self.allocated.append(self.process.place(data))
        return self.allocated[-1]

    def share(self, arg: object, view: memoryview) -> int:
        """Arrays that overlap are placed together, so the same one twice is the same pointer twice."""
        if self._in_place and not view.readonly:
            return ctypes.addressof((ctypes.c_char * 0).from_buffer(view))
        if id(arg) not in self._placed:
            block = self._blocks.get(id(arg)) or [Member(arg, view)]
            start = self.place(contents(block))
            for member in block:
                self._placed[id(member.arg)] = start + member.offset
                if member.view.nbytes and not member.view.readonly and not self._in_place:
                    self._writable.append((member.view.cast("B"), start + member.offset))
        return self._placed[id(arg)]

    def is_shared(self, arg: object) -> bool:
        """Whether it overlaps another argument."""
        return len(self._blocks.get(id(arg), ())) > 1

    def write_back(self) -> None:
        for view, pointer in self._writable:
            view[:] = self.process.snapshot(pointer, len(view))


@dataclass(frozen=True, slots=True)
class Member:
    """An argument, whose bytes are `offset` into the block of memory that it shares."""

    arg: object
    view: memoryview
    offset: int = 0


def blocks_of(args: Sequence[object]) -> dict[int, list[Member]]:
    """For the id of each array, all that overlap it, directly or through others, in order of address."""
    blocks: dict[int, list[Member]] = {}
    block: list[Member] = []
    start = end = 0
    for address, arg, view in sorted(_arrays(args), key=lambda found: found[0]):
        if address >= end:
            block, start = [], address
        block.append(Member(arg, view, address - start))
        blocks[id(arg)], end = block, max(end, address + view.nbytes)
    return blocks


def contents(block: list[Member]) -> bytes:
    parts, size = [], 0
    for member in block:
        parts.append(member.view.tobytes()[size - member.offset :])
        size += len(parts[-1])
    return b"".join(parts)


def _arrays(args: Sequence[object]) -> Iterator[tuple[int, object, memoryview]]:
    """Those inside aggregates too, each once, with its address."""
    pending, seen = list(args), set()
    while pending:
        arg = pending.pop()
        if isinstance(arg, int | float | str | bytes) or id(arg) in seen:
            continue
        seen.add(id(arg))
        if isinstance(arg, list | tuple | dict):
            pending += arg.values() if isinstance(arg, dict) else arg
            continue
        try:
            view = memoryview(arg)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            continue
        if not view.nbytes or not view.c_contiguous:
            continue
        if not view.readonly:
            yield ctypes.addressof(ctypes.c_char.from_buffer(view)), arg, view
        elif view.ndim and (interface := getattr(arg, "__array_interface__", None)):
            yield interface["data"][0], arg, view
