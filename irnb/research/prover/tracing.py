"""What each instruction of one run was given, and what it gave."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Final

from irnb.ir.instructions import Instr
from irnb.ir.module import Module
from irnb.ir.semantics.meaning import Datum, datum_of
from irnb.ir.types import Type
from irnb.ir.values import Const, Value
from irnb.research.prover.replay import visible
from irnb.runtime.interpreter.main_loop import Frame, Interpreter
from irnb.runtime.process import Limits, World
from irnb.support.diagnostics import Trap

UNDEFINED: Final = "undefined behaviour"
NO_RETURN: Final = "does not return"


@dataclass(frozen=True, slots=True)
class Ran:
    """Values are as `visible` gives them. Without a result, `result` is the empty tuple, or says why."""

    instr: Instr
    args: tuple[object, ...]
    result: object
    is_undef: bool = False  # whether another use of the result may see another value


class Tracer(Interpreter):
    """An interpreter that goes one instruction at a time. A call is noted when it returns."""

    stepwise = True

    def __init__(self, module: Module, limits: Limits, world: World) -> None:
        super().__init__(module, limits, world)
        self.trace: list[Ran] = []
        self.show: Callable[[Datum, Type], object] = visible
        self._open: list[tuple[Frame, list[Ran]]] = []

    def advance(self, fuel: int) -> None:
        run, frame = self.next_run, self.frames[-1]
        assert run is not None
        begun = [Ran(each, tuple(self._value(frame, arg) for arg in each.args), ()) for each in run.instrs]
        try:
            super().advance(run.size)
        except Trap:
            self.trace += [replace(each, result=UNDEFINED) for each in begun[-1:]]
            raise
        self._open.append((frame, begun))
        while self._open and not self._is_waiting(self._open[-1][0]):
            frame, begun = self._open.pop()
            self.trace += [replace(each, result=self._value(frame, each.instr.result)) for each in begun]

    def _is_waiting(self, frame: Frame) -> bool:
        return any(each is frame for each in self.frames[:-1])

    def _value(self, frame: Frame, value: Value | None) -> object:
        if value in frame.program.places:
            return self.show(frame.values[frame.program.places[value]], value.type)
        return self.show(datum_of(value), value.type) if isinstance(value, Const) else ()
