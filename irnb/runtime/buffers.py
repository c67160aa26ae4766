"""Arrays that share memory in Python must share it in the run, as `a` and `a[1:]` do."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from dataclasses import dataclass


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
        if isinstance(arg, list | tuple):
            pending += arg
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
