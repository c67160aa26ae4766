"""A call that can be kept, sent to another process, and made again and again."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from irnb.ir.module import Module
from irnb.research.behaviour.observation import Observation, Shape, observe
from irnb.runtime import engines
from irnb.runtime.buffers import blocks_of, contents
from irnb.runtime.folder import Folder
from irnb.runtime.libc.clocks import host_clock
from irnb.runtime.process import Limits, Process, World

if TYPE_CHECKING:
    from numpy import dtype, generic

_Program = TypeVar("_Program", bound=Module | engines.Compiled)


@dataclass(frozen=True, slots=True)
class _Window:
    """An array as a part of a block of memory. Copying or pickling it keeps the block shared."""

    block: bytearray
    offset: int
    size: int
    element: dtype[generic] | None  # None for mere bytes
    shape: tuple[int, ...]

    def open(self) -> object:
        import numpy as np

        view = memoryview(self.block)[self.offset : self.offset + self.size]
        return view if self.element is None else np.frombuffer(view, self.element).reshape(self.shape)


class Invocation:
    """It keeps its arguments as they were when it was made. Arrays that overlapped still do."""

    def __init__(
        self,
        name: str,
        args: Sequence[object] = (),
        argv: Sequence[str] | None = None,
        folder: Folder | None = None,
        *,
        stdin: bytes = b"",
        files: Mapping[bytes, bytes] | None = None,
    ) -> None:
        self._stdin, self._files = stdin, files
        self.name, self.argv, self._folder = name, argv, folder
        self._args = copy.deepcopy(tuple(args), _windows(args))

    @property
    def args(self) -> tuple[object, ...]:
        return tuple(map(_opened, self._args))

    def __str__(self) -> str:
        shown = [repr(arg) for arg in self.argv or self.args]
        shown = ["..." if len(text) >= 40 or text.startswith("<memory") else text for text in shown]
        return f"{self.name}({', '.join(shown)})"

    def world(self, clock: Callable[[int], int] = host_clock) -> World:
        return World(self._stdin, clock=clock, files=self._files, folder=self._folder)

    def observe(
        self,
        program: _Program,
        budget: int | None = None,
        shape: Shape | None = None,
        *,
        clock: Callable[[int], int] = host_clock,
        start: Callable[[_Program, Limits, World], Process] = engines.start,
    ) -> Observation:
        """A module is interpreted. `shape` is that of the run with which this one is to be compared."""
        readings: list[int] = []

        def read(which: int) -> int:
            readings.append(clock(which))
            return readings[-1]

        process = start(program, Limits(budget), self.world(read))
        return replace(observe(process, self.name, self.args, self.argv, shape), readings=readings)


def _windows(args: Sequence[object]) -> dict[int, object]:
    """By id, what `deepcopy` is to put in the place of each array that shares its memory."""
    windows: dict[int, object] = {}
    for key, members in blocks_of(args).items():
        if key not in windows and (len(members) > 1 or isinstance(members[0].arg, memoryview)):
            import numpy as np

            block = bytearray(contents(members))
            for each in members:
                is_bytes = isinstance(each.arg, bytearray | memoryview) and each.view.format == "B"
                element = None if is_bytes else np.asarray(each.arg).dtype
                windows[id(each.arg)] = _Window(
                    block, each.offset, each.view.nbytes, element, each.view.shape or ()
                )
    return windows


def _opened(arg: object) -> object:
    if isinstance(arg, dict):
        return {key: _opened(member) for key, member in arg.items()}
    if type(arg) in (list, tuple):
        return type(arg)(map(_opened, arg))  # type: ignore[call-arg, call-overload]
    return arg.open() if isinstance(arg, _Window) else arg
