"""The store in which the compiler keeps what it has worked out about functions.

A key holds everything that its value depends on, and nobody edits a value. So an entry may go at
any time, and nothing but the clock can tell whether it was there.
"""

from __future__ import annotations

import itertools
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Final, TypeVar, cast

CAPACITY: Final = 400_000  # in units of about 300 bytes, which is half an instruction
LARGEST_MODULE: Final = 30_000  # instructions; more would push their own entries out

_Value = TypeVar("_Value")
_is_off = ContextVar("is_off", default=False)


def enabled() -> bool:
    return os.environ.get("IRNB_CACHE") != "0" and not _is_off.get()


@contextmanager
def turned_off() -> Iterator[None]:
    """For code that times the compiler."""
    token = _is_off.set(True)
    try:
        yield
    finally:
        _is_off.reset(token)


class Store:
    """When it is full, the entries that were used longest ago go."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.weight = capacity, 0
        self._entries: OrderedDict[Hashable, tuple[object, int]] = OrderedDict()
        self._numbers = itertools.count()
        self._lock = threading.Lock()

    def find(self, key: Hashable) -> object:
        """The value, or None."""
        try:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        except KeyError:
            return None

    def keep(self, key: Hashable, value: object, weight: int = 1) -> None:
        with self._lock:
            self.weight += weight - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = value, weight
            while self.weight > self.capacity and self._entries:
                self.weight -= self._entries.popitem(last=False)[1][1]

    def remember(
        self, key: Hashable, compute: Callable[[], _Value], weigh: Callable[[_Value], int] = lambda _: 1
    ) -> _Value:
        found = self.find(key)
        if found is None:
            found = made = compute()
            self.keep(key, made, weigh(made))
        return cast("_Value", found)

    def new_number(self) -> int:
        return next(self._numbers)

    def number(self, content: Hashable, weight: int = 1) -> int:
        """A short name for `content`, to use in keys. It is never given to anything unequal."""
        return self.remember(("number", content), self.new_number, lambda _: weight)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self.weight = 0


STORE: Final = Store(CAPACITY)
