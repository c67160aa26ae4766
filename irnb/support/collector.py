"""The IR is a web of long-lived cycles, which Python's collector would walk again and again."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

_LARGE: Final = 10_000  # objects
_MAX_TENURED: Final = 2_000_000  # objects, or about 200 MB
_tenured = 0  # since the last full collection that we asked for


@contextmanager
def collector_paused() -> Iterator[None]:
    """Only the thread that finds it running stops it, so the last one to leave cannot leave it off."""
    global _tenured
    if not gc.isenabled():
        yield
        return
    if _tenured > _MAX_TENURED:
        _tenured = 0
        gc.collect()
    gc.disable()
    try:
        yield
    finally:
        if (made := gc.get_count()[0]) > _LARGE:
            # They would survive both younger generations, so this moves them to the oldest unvisited.
            # Python does not count them towards its next full collection, and therefore we do.
            _tenured += made
            gc.freeze()
            gc.unfreeze()
        gc.enable()
