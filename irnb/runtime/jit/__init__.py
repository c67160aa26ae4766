"""Machine code as a Python function, in this very process."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol
from weakref import ref

from irnb.ir.function import Function
from irnb.runtime.calling import callable_function
from irnb.runtime.engines import native_obstacle
from irnb.support.names import spell

if TYPE_CHECKING:
    from irnb.runtime.executable import Executable

_STARTING = threading.RLock()  # so that functions which two threads ask for share their globals


class Instance(Protocol):
    """A program's code and globals, which the functions that it has handed out keep alive."""

    def function(self, func: Function) -> Callable[..., object]: ...


def python_function(executable: Executable, name: str) -> Callable[..., object]:
    func = callable_function(executable._module, name)
    obstacle = native_obstacle(executable.target)
    if obstacle is not None:
        warnings.warn(
            f"{obstacle}, so @{spell(func.name)} runs in the emulator", RuntimeWarning, stacklevel=3
        )
    with _STARTING:
        instance = executable._instance() if executable._instance else None
        if instance is None:
            instance = _start(executable, obstacle is None)
            executable._instance = ref(instance)
    made = instance.function(func)
    made.__name__ = made.__qualname__ = func.name
    made.__doc__ = f"@{spell(func.name)}, as {'emulated' if obstacle else 'native'} {executable.target} code."
    return made


def _start(executable: Executable, is_native: bool) -> Instance:
    if is_native:
        from irnb.runtime.jit.direct import NativeInstance

        executable = executable._for_this_host
        return NativeInstance(executable._module, executable._target, executable._image)
    from irnb.runtime.jit.emulated import EmulatedInstance

    return EmulatedInstance(executable)
