"""What the debugger needs of an engine, and what it shows of one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Set
from dataclasses import dataclass
from typing import NamedTuple

from irnb.ir.origin.source_values import format_result
from irnb.ir.semantics.meaning import Datum
from irnb.runtime.calling import PythonCall
from irnb.runtime.process import Exit, Process
from irnb.support.diagnostics import Trap

_OUTPUT_SHOWN = 4000


class Point(NamedTuple):
    """An IR instruction by its id, or a machine instruction by its offset in the function."""

    function: str
    place: int


@dataclass(frozen=True, slots=True)
class Slot:
    """A register, a flag or a part of the stack. No two in one list have the same `name`."""

    name: str
    value: str
    note: str = ""


@dataclass(frozen=True, slots=True)
class Moment:
    """A run after `executed` instructions. `point` is the next, or the one that ended the run.

    `output` is the end of what has been printed, which is `printed` bytes in all. `ending` says
    how the run ended, if it has.
    """

    executed: int
    point: Point
    registers: tuple[Slot, ...]
    flags: tuple[Slot, ...]
    stack: tuple[Slot, ...]
    output: bytes
    printed: int
    ending: str = ""
    trapped: bool = False


class Subject(ABC):
    """One run that only goes forwards."""

    def __init__(self, process: Process, call: PythonCall, output: bytearray) -> None:
        self.process, self.call, self._output = process, call, output
        self.ending, self.trapped = "", False

    def advance(self, count: int, breakpoints: Set[Point] = frozenset()) -> None:
        """Run at most `count` instructions, or up to a breakpoint other than where it is now."""
        if self.ending:
            return
        try:
            if self._advance(count, breakpoints):
                value = self.call.value(self._returned())
                self.ending = (
                    "returned" if value is None else f"returned {format_result(value, self.call.func)}"
                )
        except Exit as exited:
            self.ending = f"exited with status {exited.status}"
        except Trap as trap:
            self.ending, self.trapped = trap.diagnostics[0].message, True

    def moment(self) -> Moment:
        output, executed = bytes(self._output[-_OUTPUT_SHOWN:]), self.process.executed
        parts = self._registers(), self._flags(), self._stack()
        return Moment(executed, self.point(), *parts, output, len(self._output), self.ending, self.trapped)

    def next_size(self) -> int:
        """How many instructions the next step is."""
        return 1

    def is_at(self, breakpoints: Set[Point]) -> bool:
        return self.point() in breakpoints

    @abstractmethod
    def point(self) -> Point: ...

    @abstractmethod
    def _advance(self, count: int, breakpoints: Set[Point]) -> bool:
        """Whether the call has returned."""

    @abstractmethod
    def _returned(self) -> Datum | None: ...

    @abstractmethod
    def _registers(self) -> tuple[Slot, ...]: ...

    def _flags(self) -> tuple[Slot, ...]:
        return ()

    @abstractmethod
    def _stack(self) -> tuple[Slot, ...]: ...
