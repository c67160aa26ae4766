"""Telling the caller how far long work has come."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from irnb.ir.function import Function

Progress: TypeAlias = Callable[[str, float], None]  # what is starting, and the fraction done so far


def reporting(functions: Sequence[Function], work: str, progress: Progress | None) -> Iterator[Function]:
    """The functions, with a report before each."""
    if progress is None:
        yield from functions
        return
    sizes, done = [func.size() for func in functions], 0
    total = sum(sizes)
    for func, size in zip(functions, sizes, strict=True):
        progress(work, done / total)
        done += size
        yield func


def part_of(progress: Progress | None, first: int, count: int, total: int) -> Progress | None:
    """For the work on `count` of `total` steps, starting with number `first`."""
    if progress is None:
        return None
    return lambda work, fraction: progress(work, (first + fraction * count) / total)
