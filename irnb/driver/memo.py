"""The memo: what a step made of a function, kept so that the same work is not done twice.

A key holds all that the step can read: the function's content, the data layout, and what is
declared of the symbols that the function mentions. So after an edit, only the functions that it
changed are worked on again. Module and alias passes, which also depend on initializers and on callees,
are never remembered. `IRNB_CACHE=0` in the environment turns the memo off.
"""

from __future__ import annotations

import os
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Final

from irnb.driver.frozen import Frozen, Key
from irnb.ir.module import Module

MAX_WEIGHT: Final = 500_000  # in frozen instructions, of some 400 bytes each


class Memo:
    """A table that forgets its least recently used entries. Nobody may edit what it holds."""

    def __init__(self, max_weight: int = MAX_WEIGHT) -> None:
        self._entries: OrderedDict[Hashable, tuple[object, int]] = OrderedDict()
        self._weight, self._max_weight = 0, max_weight
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> object:
        """What was put there, or None."""
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: Hashable, value: object, weight: int) -> None:
        entry = (value, weight)
        with self._lock:
            if self._entries.setdefault(key, entry) is entry:
                self._weight += weight
            while self._weight > self._max_weight:
                self._weight -= self._entries.popitem(last=False)[1][1]

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._weight = 0


MEMO: Final = Memo()
_IS_BYPASSED: Final = ContextVar("the memo is bypassed", default=False)


def active_memo() -> Memo | None:
    return None if _IS_BYPASSED.get() or os.environ.get("IRNB_CACHE") == "0" else MEMO


@contextmanager
def without_memo() -> Iterator[None]:
    """Have this thread do all of its work afresh, as it must to time the compiler or to test it."""
    token = _IS_BYPASSED.set(True)
    try:
        yield
    finally:
        _IS_BYPASSED.reset(token)


class Surroundings:
    """What the functions of a module can see of it. It is good until a declaration changes."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._known: dict[tuple[str, ...], Key[Hashable]] = {}

    def of(self, function: Frozen) -> Key[Hashable]:
        symbols = function.content.symbols
        if symbols not in self._known:
            self._known[symbols] = Key((self._module.layout, *map(self._declaration, symbols)))
        return self._known[symbols]

    def _declaration(self, name: str) -> Hashable:
        module = self._module
        facts = (module.defines(name), module.attributes_of(name), name in module.aliases)
        if (func := module.functions.get(name)) is not None:
            return facts, func.signature, func.align, func.section
        if (variable := module.globals.get(name)) is None:
            return None
        return facts, variable.type, variable.constant, variable.align, variable.section
