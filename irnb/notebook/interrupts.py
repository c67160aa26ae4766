"""Python drops an interrupt that lands in a finalizer or in a weak reference's callback.

Z3's terms and the IR's constants have so many of those that a long cell would often run on.
"""

from __future__ import annotations

import _thread
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass

_DELAY = 0.02  # seconds; at once, it would land in the hook itself


@dataclass(frozen=True)
class _Repeater:
    previous: Callable[[sys.UnraisableHookArgs], object]

    def __call__(self, dropped: sys.UnraisableHookArgs) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            threading.Timer(_DELAY, _thread.interrupt_main).start()
        else:
            self.previous(dropped)


def repeat_dropped_interrupts() -> None:
    if not isinstance(sys.unraisablehook, _Repeater):
        sys.unraisablehook = _Repeater(sys.unraisablehook)
