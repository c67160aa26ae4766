"""Processor time by thread, for limits that do not depend on what else is running."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable


def clock_of_this_thread() -> Callable[[], float]:
    """Its CPU time, as another thread can read it."""
    if not hasattr(time, "pthread_getcpuclockid"):
        return time.process_time
    clock = time.pthread_getcpuclockid(threading.get_ident())
    return lambda: time.clock_gettime(clock)
