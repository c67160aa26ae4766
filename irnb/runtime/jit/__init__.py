"""Machine code as a Python function, in this very process."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from irnb.ir.function import Function


class Instance(Protocol):
    """A program's code and globals, which the functions that it has handed out keep alive."""

    def function(self, func: Function) -> Callable[..., object]: ...
