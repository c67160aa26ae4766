"""Machine code as a Python function, in this very process."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable
from typing import Protocol
from weakref import ref

from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.runtime.calling import callable_function
from irnb.runtime.engines import native_obstacle
from irnb.support.names import spell

_STARTING = threading.RLock()  # so that functions which two threads ask for share their globals


class Instance(Protocol):
    """A program's code and globals, which the functions that it has handed out keep alive."""

    def function(self, func: Function) -> Callable[..., object]: ...


class Functions:
    """Hands out the functions of one executable. They share an `Instance` for as long as any is alive."""

    def __init__(self) -> None:
        self._instance: ref[Instance] | None = None

    @property
    def has_started(self) -> bool:
        return self._instance is not None

    def get(
        self, module: Module, name: str, target: str, instantiate: Callable[[bool], Instance]
    ) -> Callable[..., object]:
        """`instantiate` is told whether this host can run the code natively."""
        func, obstacle = callable_function(module, name), native_obstacle(target)
        if obstacle is not None:
            message = f"{obstacle}, so @{spell(func.name)} runs in the emulator"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        with _STARTING:
            instance = self._instance() if self._instance else None
            if instance is None:
                instance = instantiate(obstacle is None)
                self._instance = ref(instance)
        made = instance.function(func)
        made.__name__ = made.__qualname__ = func.name
        made.__doc__ = f"@{spell(func.name)}, as {'emulated' if obstacle else 'native'} {target} code."
        return made
