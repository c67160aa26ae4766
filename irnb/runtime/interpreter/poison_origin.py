"""Which instruction made the poison that stopped a run?

Poison is one value, which says nothing of its past, and ordinary runs keep no more. So the call is made
a second time, by an interpreter that gives each value a shadow: where its poison came from. Valgrind's
Memcheck tracks origins so too (Bond et al., "Tracking Bad Apples", 2007).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import cast

from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Instr, Phi, PlaceInstr
from irnb.ir.module import Module
from irnb.ir.semantics.meaning import HIGH, POISON, Datum
from irnb.ir.types import AggregateType, ByteType, IntType, Type
from irnb.ir.values import Poison, Value, to_signed
from irnb.runtime.interpreter.main_loop import Frame, Interpreter
from irnb.runtime.interpreter.steps import Program, Run, Step, Values
from irnb.runtime.journal import Journal, OutOfAnswers
from irnb.runtime.process import Exit, Fault, Limits, Process, World
from irnb.support.diagnostics import Error, Trap
from irnb.support.names import spell


@dataclass(frozen=True, slots=True)
class Origin:
    """An instruction that gave poison although no earlier one had given it any, and its operands then."""

    instr: Instr
    operands: Sequence[Datum]

    def __str__(self) -> str:
        instr = self.instr
        place = f"`{instr}` in @{spell(instr.func.name)}" + (f" ({instr.location})" if instr.location else "")
        if instr.op in (ops.LOAD, ops.PLACE_READ):
            return f"the poison was made by {place}, which read memory that was never written"
        if any(isinstance(arg, Poison) for arg in instr.args):
            return f"the poison is the constant in {place}"
        pairs = list(zip(instr.args, self.operands, strict=False))
        if any(datum is POISON for datum in self.operands):
            return f"the poison was given to the run as an argument, and first reached {place}"
        if pairs and all(isinstance(arg.type, IntType) and isinstance(datum, int) for arg, datum in pairs):
            numbers = [str(to_signed(cast("int", datum), arg.type.bits)) for arg, datum in pairs]
            return f"the poison was made by {place}, from {' and '.join(numbers)}"
        return f"the poison was made by {place}"


def with_origin(stopped: Interpreter, trap: Trap, repeat: Callable[[Process], object]) -> None:
    """Put the origin into the trap's hint, if `repeat` comes to the very same trap.

    The second run has the first one's answers from clocks, input and externs. It prints nothing, and has
    no folder, so a program that used one goes another way.
    """
    limits = replace(stopped.limits, instructions=stopped.executed + 1, seconds=None)
    first = trap.diagnostics[0]
    with closing(_Tracker(stopped.module, limits, replace(stopped.world, echo=None, folder=None))) as again:
        again.journal, again.started = Journal(stopped.journal), stopped.started
        with suppress(Error, Exit, Fault, OutOfAnswers):
            try:
                repeat(again)
            except Trap as second:
                is_same = (second.diagnostics[0].message, again.executed) == (first.message, stopped.executed)
                if is_same and (origin := again.culprit()) is not None:
                    trap.diagnostics[0] = replace(first, hint=str(origin))


class _Tracker(Interpreter):
    """Each frame's list of values has a dict at its end, which gives the origins of those that are poison."""

    def __init__(self, module: Module, limits: Limits, world: World) -> None:
        super().__init__(module, limits, world)
        self._in_memory: dict[int, Origin] = {}  # by the pointer to each byte
        self._latest: tuple[Instr, list[int], Values] | None = None  # what began last, its operands and frame
        self._reached = range(0)  # the bytes that were read last
        self._passed: list[Origin | None] = []  # with the operands of a call, a return or a store

    def culprit(self) -> Origin | None:
        if self._latest is None:
            return None
        instr, places, values = self._latest
        for arg, place in zip(instr.args, places, strict=True):
            if _is_poisoned(values[place], arg.type):
                return _origins(values).get(place) or (Origin(instr, ()) if isinstance(arg, Poison) else None)
        return self._origin_in_memory()

    # Registers

    def translate(self, func: Function) -> Program:
        program = super().translate(func)
        for run in program.runs:
            steps, run.steps = run.steps, []
            for step in steps:
                run.steps.append(tracked := self._tracked(step, program))
                program.origins[tracked] = program.origins[step]
            if run.last in run.instrs and run.last is not None:
                run.steps.append(self._passing(run.last, run.operands))
            if phis := [instr for instr in run.instrs if isinstance(instr, Phi)]:
                run.steps.append(_merging(phis, run, program))
            run.callee = None  # so that every call goes through `_enter`
        return program

    def _tracked(self, step: Step, program: Program) -> Step:
        instr = program.origins[step]
        places = [program.place(arg) for arg in instr.args]
        is_held = bool(instr.args) and instr.args[0] in program.held
        defined: Value | None = instr.result or (instr.args[0] if is_held else None)
        result = None if defined is None else program.place(defined)
        type_ = instr.type if instr.result or not instr.args else instr.args[-1].type
        is_store = instr.op in (ops.STORE, ops.PLACE_WRITE, ops.MEMSET)

        def tracked(values: Values) -> None:
            self._latest, self._reached = (instr, places, values), range(0)
            operands = [values[place] for place in places]
            if is_store:
                stored = 1 if instr.op is ops.MEMSET else -1
                self._passed = [_origin_of(instr, stored, places, operands, values)]
            step(values)
            if result is None or not _is_poisoned(values[result], type_):
                return
            if is_store:
                origin = self._passed[0]
            elif instr.op is ops.LOAD or isinstance(instr, PlaceInstr):
                origin = _origins(values).get(places[0]) if is_held else self._origin_in_memory()
            else:
                chosen = [0, 1 if operands[0] == 1 else 2] if instr.op is ops.SELECT else range(len(places))
                origin = next(
                    filter(None, (_origin_of(instr, n, places, operands, values) for n in chosen)), None
                )
            _origins(values)[result] = origin or Origin(instr, operands)

        return tracked

    def _passing(self, last: Instr, places: list[int]) -> Step:
        def passing(values: Values) -> None:
            self._latest, self._reached = (last, places, values), range(0)
            operands = [values[place] for place in places]
            self._passed = [_origin_of(last, n, places, operands, values) for n in range(len(places))]

        return passing

    def _push(self, program: Program) -> Frame:
        frame = super()._push(program)
        passed = zip(program.params, self._passed[1:], strict=False)
        frame.values.append(cast("Datum", {place: origin for place, origin in passed if origin}))
        self.used += 8  # which `_leave` gives back
        return frame

    def _resume(self, result: Datum | None) -> Run:
        frame = self.frames[-1]
        run, returned = frame.waiting, self._latest is not None and self._latest[0].op is ops.RET
        if run is not None and run.result is not None and run.last is not None:
            origin = self._passed[0] if returned and self._passed else None
            _origins(frame.values)[run.result] = origin or Origin(run.last, ())
        return super()._resume(result)

    # Memory

    def loader(self, type_: Type) -> Callable[[Datum], Datum]:
        load, size = super().loader(type_), self.layout.stored_size(type_)

        def tracked(pointer: Datum) -> Datum:
            datum = load(pointer)
            self._reached = range(cast("int", pointer), cast("int", pointer) + size)
            return datum

        return tracked

    def storer(self, type_: Type) -> Callable[[Datum, Datum], None]:
        store, size = super().storer(type_), self.layout.stored_size(type_)

        def tracked(pointer: Datum, datum: Datum) -> None:
            store(pointer, datum)
            self._mark(cast("int", pointer), size, _is_poisoned(datum, type_))

        return store if isinstance(type_, AggregateType) else tracked  # that stores each member in turn

    def read(self, pointer: int, size: int) -> bytes:
        self._reached = range(pointer, pointer + size)
        return super().read(pointer, size)

    def write(self, pointer: int, data: bytes | bytearray) -> None:
        super().write(pointer, data)
        self._mark(pointer, len(data), False)

    def fill(self, pointer: int, byte: Datum, size: int) -> None:
        super().fill(pointer, byte, size)
        self._mark(pointer, size, byte is POISON)

    def copy(self, destination: int, source: int, size: int) -> None:
        origins = {at: self._in_memory[at] for at in self._marked(range(source, source + size))}
        super().copy(destination, source, size)
        self._in_memory |= {at - source + destination: origin for at, origin in origins.items()}

    def _mark(self, pointer: int, size: int, is_poisoned: bool) -> None:
        addresses = range(pointer, pointer + size)
        for at in self._marked(addresses):
            del self._in_memory[at]
        if is_poisoned and self._passed and (origin := self._passed[0]) is not None:
            self._in_memory |= dict.fromkeys(addresses, origin)

    def _marked(self, addresses: range) -> list[int]:
        if len(self._in_memory) < addresses.stop - addresses.start:
            return [at for at in self._in_memory if at in addresses]
        return [at for at in addresses if at in self._in_memory]

    def _origin_in_memory(self) -> Origin | None:
        return next((self._in_memory[at] for at in self._marked(self._reached)), None)


def _merging(phis: list[Phi], run: Run, program: Program) -> Step:
    """The phis of an edge, whose last instruction is the terminator that it leaves from."""
    assert run.last is not None and run.last.block is not None
    inputs = [(phi, phi.input(run.last.block)) for phi in phis]
    moves = [(phi, program.place(phi.reg), program.place(value), value) for phi, value in inputs]

    def merging(values: Values) -> None:
        origins = _origins(values)
        origins.update(
            {
                result: origins.get(source) or Origin(phi, ())
                for phi, result, source, value in moves
                if _is_poisoned(values[source], value.type)
            }
        )

    return merging


def _origins(values: Values) -> dict[int, Origin]:
    return cast("dict[int, Origin]", values[-1])


def _origin_of(instr: Instr, n: int, places: list[int], operands: Values, values: Values) -> Origin | None:
    """That of operand `n`, if it is poisoned."""
    if not _is_poisoned(operands[n], instr.args[n].type):
        return None
    return _origins(values).get(places[n]) or Origin(instr, operands)


def _is_poisoned(datum: Datum, type_: Type) -> bool:
    if isinstance(datum, tuple) and isinstance(type_, AggregateType):
        return any(_is_poisoned(member, type_.member(n)) for n, member in enumerate(datum))
    return datum is POISON or (isinstance(type_, ByteType) and isinstance(datum, int) and datum >> HIGH != 0)
