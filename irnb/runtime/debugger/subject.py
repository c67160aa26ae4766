"""What the debugger needs of an engine, and what it shows of one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Set
from dataclasses import dataclass
from typing import Final, NamedTuple

from irnb.ir.function import Function
from irnb.ir.origin.source_values import format_result
from irnb.ir.semantics.meaning import LOW_MASK, Datum
from irnb.ir.types import Type
from irnb.ir.values import Local, Reg
from irnb.runtime.calling import PythonCall
from irnb.runtime.debugger.lines import Activation, CallStack, SourceLine, Statements
from irnb.runtime.debugger.locations import Held
from irnb.runtime.process import Exit, Process
from irnb.support.diagnostics import Trap

_OUTPUT_SHOWN = 4000


class Point(NamedTuple):
    """An IR instruction by its id, or a machine instruction by its offset in the function."""

    function: str
    place: int


@dataclass(frozen=True, slots=True)
class Goal:
    """Where to stop: at a breakpoint, at the start of a line that is at most `depth` calls deep, or at the
    first statement after the call of depth `returns_from` has returned."""

    breakpoints: Set[Point | SourceLine] = frozenset()
    depth: int = 0
    returns_from: int = 0


NOWHERE: Final = Goal()


@dataclass(frozen=True, slots=True)
class Extent:
    """A stretch of memory that is one object, or the address of a `function`."""

    start: int
    size: int
    is_heap: bool = False
    function: str = ""

    def bytes_from(self, pointer: int) -> int:
        offset = (pointer & LOW_MASK) - self.start
        return self.size - offset if 0 <= offset <= self.size else 0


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
    how the run ended, if it has. `line` is the one that the innermost call has reached.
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
    line: SourceLine | None = None
    is_paused: bool = False  # on its way to somewhere else


class Subject(ABC):
    """One run that only goes forwards."""

    def __init__(self, process: Process, call: PythonCall, output: bytearray, statements: Statements) -> None:
        self.process, self.call, self._output = process, call, output
        self.ending, self.trapped = "", False
        self.stack = CallStack(statements)

    def advance(self, count: int, goal: Goal = NOWHERE) -> None:
        """Run at most `count` instructions, or up to the goal. Where it is now does not count."""
        if self.ending:
            return
        try:
            if self._advance(count, goal):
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
        line = self.stack.calls[-1].line if self.stack.calls else None
        return Moment(
            executed, self.point(), *parts, output, len(self._output), self.ending, self.trapped, line
        )

    def next_size(self) -> int:
        """How many instructions the next step is."""
        return 1

    def has_reached(self, goal: Goal) -> bool:
        stack, depth = self.stack, len(self.stack.calls)
        if stack.starts_line and (depth <= goal.depth or stack.calls[-1].line in goal.breakpoints):
            return True
        return (stack.is_at_statement and depth < goal.returns_from) or self._is_at(goal.breakpoints)

    def _is_at(self, breakpoints: Set[Point | SourceLine]) -> bool:
        return bool(breakpoints) and self.point() in breakpoints

    @abstractmethod
    def point(self) -> Point: ...

    @abstractmethod
    def _advance(self, count: int, goal: Goal) -> bool:
        """Whether the call has returned."""

    @abstractmethod
    def _returned(self) -> Datum | None: ...

    @abstractmethod
    def _registers(self) -> tuple[Slot, ...]: ...

    def _flags(self) -> tuple[Slot, ...]:
        return ()

    @abstractmethod
    def _stack(self) -> tuple[Slot, ...]: ...

    # For the source's variables. None of these may change the run.

    @abstractmethod
    def function(self, call: Activation) -> Function:
        """The IR that a call runs, or that its code was compiled from."""

    @abstractmethod
    def read_register(self, call: Activation, reg: Reg) -> Held | None:
        """The latest value of one of that function's registers, if it is still to be had."""

    @abstractmethod
    def address_of_local(self, call: Activation, written: Local) -> int | None:
        """That of the local which stands for one of the function as written, if one is left."""

    @abstractmethod
    def address_of_global(self, name: str) -> int | None: ...

    @abstractmethod
    def extent_of(self, pointer: int) -> Extent | None:
        """The living object that a pointer points into."""

    @abstractmethod
    def is_dangling(self, pointer: int) -> bool:
        """Whether a pointer that has no extent is known to have had one."""

    @abstractmethod
    def peek(self, pointer: int, type_: Type) -> Datum:
        """A scalar in memory. It raises `Fault` where there is none."""
