"""Copies that happen at once, put in an order. Both SSA destruction and the allocator need it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

_Where = TypeVar("_Where", bound=Hashable)


def sequence(
    copies: Mapping[_Where, _Where], spare: Callable[[_Where], _Where]
) -> list[tuple[_Where, _Where]]:
    """(destination, source) pairs that, one after another, do what `copies` do at once.

    `spare` gives somewhere to keep a value while a cycle is broken; one is in use at a time.
    """
    pending = {destination: source for destination, source in copies.items() if destination != source}
    if len(pending) < 2:
        return list(pending.items())
    readers = Counter(pending.values())
    ordered = []
    ready = [destination for destination in reversed(pending) if destination not in readers]
    while ready:
        destination = ready.pop()
        source = pending.pop(destination)
        ordered.append((destination, source))
        readers[source] -= 1
        if not readers[source] and source in pending:
            ready.append(source)
    while pending:  # only cycles are left
        start = destination = next(iter(pending))
        saved = spare(start)
        ordered.append((saved, start))
        while (source := pending.pop(destination)) != start:
            ordered.append((destination, source))
            destination = source
        ordered.append((destination, saved))
    return ordered
