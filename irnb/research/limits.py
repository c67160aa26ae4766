"""The check of a `timeout` option, and a way to hold any Python code to it."""

from __future__ import annotations

import ctypes
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from irnb.support.diagnostics import Error

_MAX_SECONDS = 1e6  # timers overflow on much more


def checked_timeout(seconds: object) -> float:
    if not isinstance(seconds, int | float) or not seconds > 0:
        raise Error(f"timeout must be a number of seconds above zero, not {seconds!r}")
    return min(seconds, _MAX_SECONDS)


class Overdue(Exception):  # noqa: N818
    """The code within a `time_limit` took too long."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise `Overdue` if the block takes longer. Limits may be nested."""

    class Expired(BaseException):
        """No `except Exception` in a user's pass can swallow it, and no other limit takes it for its own."""

    try:
        with _alarm(seconds, Expired):
            yield
    except Expired:
        raise Overdue from None


@contextmanager
def _alarm(seconds: float, ring_with: type[BaseException]) -> Iterator[None]:
    """A signal also ends a sleep, but Windows has none for this, and only a main thread gets them."""
    has_timer = threading.current_thread() is threading.main_thread() and hasattr(signal, "setitimer")
    if not has_timer or signal.getitimer(signal.ITIMER_REAL)[0]:  # an outer limit may have taken it
        with _watchdog(seconds, ring_with):
            yield
        return

    def ring(*_: object) -> None:
        raise ring_with

    previous = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds, 1.0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@contextmanager
def _watchdog(seconds: float, ring_with: type[BaseException]) -> Iterator[None]:
    """Another thread has the exception raised in this one, at its next line of Python."""
    ended, lock, ident = threading.Event(), threading.Lock(), ctypes.c_ulong(threading.get_ident())

    def watch() -> None:
        delay = seconds
        while not ended.wait(delay):
            with lock:
                if not ended.is_set():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(ring_with))
            delay = 1.0

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        try:
            with lock:
                ended.set()
        finally:  # the exception may arrive just now
            ended.set()
