"""Time travel. A run is repeatable once its clocks are, so to go back is to start again."""

from __future__ import annotations

import itertools
import time
from collections.abc import Sequence, Set
from typing import TYPE_CHECKING

from irnb.ir.checks import verifier
from irnb.ir.module import Module
from irnb.runtime.debugger.subject import Moment, Point, Subject
from irnb.runtime.folder import Folder
from irnb.runtime.libc.clocks import host_clock
from irnb.runtime.process import World

if TYPE_CHECKING:
    from irnb.runtime.executable import Executable

_RECENT = 100  # moments kept on the way, so that only one step back in so many has to start again
_MAX_KEPT = 2000
_SLICE = 20_000


class Debugger:
    """Every method takes a place in the run, as the number of instructions executed until there.

    The phis of a block run together, as one step.
    """

    def __init__(
        self,
        program: Module | Executable,
        name: str,
        args: Sequence[object] = (),
        folder: Folder | None = None,
    ) -> None:
        if isinstance(program, Module):
            verifier.check(program)
        self._program, self._name, self._args = program, name, args
        self._folder = folder
        self._readings: list[int] = []
        self._moments: dict[int, Moment] = {}
        self._subject = self._start()

    def at(self, executed: int) -> Moment:
        """The last moment that is not later than this."""
        if executed in self._moments:
            return self._moments[executed]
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

    def proceed(self, executed: int, breakpoints: Set[Point], seconds: float = 2.0) -> Moment:
        """Run to the next breakpoint or to the end. After `seconds` it pauses wherever it is."""
        self._seek(executed)
        subject, deadline = self._subject, time.thread_time() + seconds
        while True:
            subject.advance(max(_SLICE, subject.next_size()), breakpoints)
            if subject.ending or subject.is_at(breakpoints) or time.thread_time() > deadline:
                return self._remember()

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

            return Interpreted(self._program, self._name, self._args, world, output)
        from irnb.runtime.debugger.emulated import Emulated

        return Emulated(self._program, self._name, self._args, world, output)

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
