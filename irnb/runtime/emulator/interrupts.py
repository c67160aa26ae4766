"""Stopping foreign code, on Ctrl-C or when it has run away.

An exception raised inside one of its callbacks may be lost, and while it makes no callback, Python
runs no signal handler at all. So a second thread watches.
"""

from __future__ import annotations

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Final

_TICK: Final = 0.1  # seconds


@contextmanager
def watched(stop: Callable[[], None], has_run_away: Callable[[], bool]) -> Iterator[None]:
    """Within this, Ctrl-C calls `stop`, and KeyboardInterrupt is raised on the way out.

    The other thread asks `has_run_away` now and then, and calls `stop` if so.
    """
    interrupted = finished = False
    others = -1  # the descriptor on which an event loop hears of signals

    def handle(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        stop()

    def watch() -> None:
        nonlocal interrupted
        while not finished:
            with suppress(OSError):
                numbers = listener.recv(64).replace(b"\0", b"")
                interrupted |= signal.SIGINT in numbers
                if others >= 0 and numbers:
                    os.write(others, numbers)
            if not finished and (interrupted or has_run_away()):
                stop()

    with ExitStack() as undo:
        listener, bell = map(undo.enter_context, socket.socketpair())
        listener.settimeout(_TICK)
        bell.setblocking(False)
        if threading.current_thread() is threading.main_thread() and callable(
            signal.getsignal(signal.SIGINT)
        ):
            undo.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, handle))
            others = signal.set_wakeup_fd(bell.fileno())
            undo.callback(signal.set_wakeup_fd, others)
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            finished = True
            bell.send(b"\0")
            watcher.join()
            undo.close()
            if interrupted:
                raise KeyboardInterrupt
