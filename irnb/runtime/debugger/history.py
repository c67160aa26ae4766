"""Time travel. A run is repeatable once its clocks are, so to go back is to start again."""

from __future__ import annotations

import itertools
import sys
import time
from collections.abc import Sequence, Set
from dataclasses import replace
from typing import TYPE_CHECKING

from irnb.ir.checks import verifier
from irnb.ir.module import Module
from irnb.runtime.debugger.lines import SourceLine, Statements
from irnb.runtime.debugger.locations import Locator
from irnb.runtime.debugger.subject import Goal, Moment, Point, Subject
from irnb.runtime.debugger.values import Row, Viewer
from irnb.runtime.folder import Folder
from irnb.runtime.libc.clocks import host_clock
from irnb.runtime.process import World

if TYPE_CHECKING:
    from irnb.runtime.executable import Executable

_RECENT = 100  # moments kept on the way, so that only one step back in so many has to start again
_MAX_KEPT = 2000
_SLICE = 20_000
_PATIENCE = 2.0  # seconds


class Debugger:
    """Every method takes a place in the run, as the number of instructions executed until there.

    The phis of a block run together, as one step. With a `locator`, it knows the source's variables.
    """

    def __init__(
        self,
        program: Module | Executable,
        name: str,
        args: Sequence[object] = (),
        folder: Folder | None = None,
        locator: Locator | None = None,
    ) -> None:
        if isinstance(program, Module):
            verifier.check(program)
        self._program, self._name, self._args = program, name, args
        self._folder, self._locator = folder, locator
        module = program if isinstance(program, Module) else program._module
        self.statements = Statements(locator.written if locator else module)
        self._readings: list[int] = []
        self._moments: dict[int, Moment] = {}
        self._subject = self._start()

    # By instruction

    def at(self, executed: int) -> Moment:
        """The last moment that is not later than this."""
        if executed in self._moments:
            return self._moments[executed]
        if self._subject.process.executed != executed:
            self._seek(max(0, executed - _RECENT))
        subject, moment = self._subject, self._remember()
        while not subject.ending and moment.executed + subject.next_size() <= executed:
            subject.advance(subject.next_size())
            moment = self._remember()
        self._moments[executed] = moment
        return moment

    def step(self, executed: int) -> Moment:
        if executed + 1 in self._moments and self._moments[executed + 1].executed > executed:
            return self._moments[executed + 1]
        self._seek(executed)
        self._subject.advance(self._subject.next_size())
        return self._remember()

    def back(self, executed: int) -> Moment:
        return self.at(max(0, executed - 1))

    def proceed(
        self, executed: int, breakpoints: Set[Point | SourceLine], seconds: float = _PATIENCE
    ) -> Moment:
        """Run to the next breakpoint or to the end. After `seconds` it pauses wherever it is."""
        self._seek(executed)
        return self._pursue(Goal(breakpoints), seconds)

    # By line. Each also stops at a breakpoint, and pauses as `proceed` does.

    def first_line(self) -> Moment:
        self._seek(0)
        return self._remember() if self._subject.stack.starts_line else self._pursue(Goal(depth=sys.maxsize))

    def step_into(self, executed: int) -> Moment:
        """Run to the next line, be it in a callee, or until the function has returned."""
        return self._pursue(Goal(depth=sys.maxsize, returns_from=self._depth_at(executed)))

    def step_over(self, executed: int, breakpoints: Set[Point | SourceLine] = frozenset()) -> Moment:
        depth = self._depth_at(executed)
        return self._pursue(Goal(breakpoints, depth, returns_from=depth))

    def step_out(self, executed: int, breakpoints: Set[Point | SourceLine] = frozenset()) -> Moment:
        return self._pursue(Goal(breakpoints, returns_from=self._depth_at(executed)))

    def line_back(self, executed: int) -> Moment:
        """Undo a step over."""
        depth = self._depth_at(executed)
        start = self._subject.stack.start_before(executed, depth)
        self._seek(executed if start is None else start)
        return self._remember()

    def is_first_line(self, executed: int) -> bool:
        self._seek(executed)
        return self._subject.stack.start_before(executed, sys.maxsize) is None and not self._subject.ending

    def variables(self, executed: int, toggled: Set[str] = frozenset()) -> list[Row]:
        """The calls, innermost first, and the globals. `toggled` are the paths of rows to open or close."""
        self._seek(executed)
        return Viewer(self._subject, self._locator, toggled).rows() if self._locator else []

    def _depth_at(self, executed: int) -> int:
        self._seek(executed)
        return len(self._subject.stack.calls)

    def _pursue(self, goal: Goal, seconds: float = _PATIENCE) -> Moment:
        subject, deadline = self._subject, time.thread_time() + seconds
        while True:
            subject.advance(max(_SLICE, subject.next_size()), goal)
            if subject.ending or subject.has_reached(goal):
                return self._remember()
            if time.thread_time() > deadline:
                subject.advance(
                    _SLICE if self._locator else 0, replace(goal, depth=sys.maxsize)
                )  # to a line's start
                return replace(
                    self._remember(), is_paused=not subject.ending and not subject.has_reached(goal)
                )

    def _start(self) -> Subject:
        output, reading = bytearray(), itertools.count()
        readings = self._readings

        def clock(which: int) -> int:
            if (index := next(reading)) == len(readings):
                readings.append(host_clock(which))
            return readings[index]

        world = World(echo=lambda _, data: output.extend(data), clock=clock, folder=self._folder)
        if isinstance(self._program, Module):
            from irnb.runtime.debugger.interpreted import Interpreted

            return Interpreted(self._program, self._name, self._args, world, output, self.statements)
        from irnb.runtime.debugger.emulated import Emulated

        return Emulated(self._program, self._name, self._args, world, output, self.statements)

    def _seek(self, executed: int) -> None:
        if self._subject.process.executed > executed:
            self._subject.process.close()
            self._subject = self._start()
        self._subject.advance(executed - self._subject.process.executed)

    def _remember(self) -> Moment:
        if len(self._moments) > _MAX_KEPT:
            self._moments.clear()
        moment = self._subject.moment()
        self._moments[moment.executed] = moment
        return moment
