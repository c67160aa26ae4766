"""The interpreter under the debugger. Looking at memory never exposes an object."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from functools import partial
from itertools import islice

from irnb.analysis.reaching_values import ReachingValues
from irnb.ir.function import Function
from irnb.ir.instructions import Phi
from irnb.ir.module import Module
from irnb.ir.origin import source_types
from irnb.ir.origin.prototype import Variable, bind
from irnb.ir.origin.source_types import SourceType
from irnb.ir.origin.source_values import format_value, load_member, scalar_value
from irnb.ir.semantics import floats
from irnb.ir.semantics.meaning import HIGH, LOW_MASK, POISON, Datum, from_raw
from irnb.ir.types import I1, PTR, AggregateType, ByteType, Type
from irnb.ir.values import Local, Reg, symbol, to_signed
from irnb.runtime.calling import PythonCall
from irnb.runtime.debugger.lines import Activation, SourceLine, Statements
from irnb.runtime.debugger.locations import Held
from irnb.runtime.debugger.subject import NOWHERE, Extent, Goal, Point, Slot, Subject
from irnb.runtime.interpreter.main_loop import Frame, Interpreter
from irnb.runtime.interpreter.objects import Object
from irnb.runtime.process import Fault, Limits, World
from irnb.support.names import spell

_FRAMES_SHOWN, _MEMBERS_SHOWN, _MAX_ROWS = 12, 12, 400


def _variables(frame: Frame) -> Mapping[str, Variable]:
    func = frame.program.func
    if (binding := bind(func)) is None:
        return {}
    whole = [slot for slot in binding.params if len(slot.pieces) == 1]
    params = {str(func.params[slot.pieces[0].number]): Variable(slot.name, slot.type) for slot in whole}
    return {**params, **func.module.prototypes[func.name].variables}


def _frame_of(call: Activation) -> Frame:
    assert isinstance(call.frame, Frame)
    return call.frame


class Interpreted(Subject):
    def __init__(
        self,
        module: Module,
        name: str,
        args: Sequence[object],
        world: World,
        output: bytearray,
        statements: Statements,
    ) -> None:
        self.machine = machine = Interpreter(module, Limits(instructions=0), world)
        machine.stepwise = True
        super().__init__(machine, PythonCall(machine, name, args), output, statements)
        # A global is made at its first mention. A look must not be that, or later objects would move.
        self._globals: dict[str, int] = {}
        for each in module.global_types:
            if each in module.globals:
                with suppress(Fault):
                    self._globals[each] = machine.address_of(symbol(each))
        machine.begin(self.call.func.name, self.call.data)
        self._frame = machine.frames[-1]
        self._arrive()

    def _arrive(self) -> None:
        """Take note of the instruction that is next, and of any calls and returns on the way to it."""
        frames, calls, run = self.machine.frames, self.stack.calls, self.machine.next_run
        assert run is not None
        if not calls or frames[-1] is not self._frame:
            while calls and (len(calls) > len(frames) or calls[-1].frame is not frames[len(calls) - 1]):
                calls.pop()
            calls += [Activation(frame, frame.program.func.name) for frame in frames[len(calls) :]]
        self._frame, self._run = frames[-1], run
        self.stack.reach(self.machine.executed, run.instrs[0].id, run.instrs[0])

    def point(self) -> Point:
        return Point(self._frame.program.func.name, self._run.instrs[0].id)

    def _is_at(self, breakpoints: Set[Point | SourceLine]) -> bool:
        name = self._frame.program.func.name
        return bool(breakpoints) and any((name, instr.id) in breakpoints for instr in self._run.instrs)

    def next_size(self) -> int:
        return self._run.size

    def _advance(self, count: int, goal: Goal) -> bool:
        machine, stop = self.machine, self.machine.executed + count
        while machine.executed + self._run.size <= stop:
            machine.advance(self._run.size)
            if machine.next_run is None:
                return True
            self._arrive()
            if goal is not NOWHERE and self.has_reached(goal):
                break
        return False

    def _returned(self) -> Datum | None:
        return self.machine.returned

    # The source's variables

    def function(self, call: Activation) -> Function:
        return _frame_of(call).program.func

    def read_register(self, call: Activation, reg: Reg) -> Held | None:
        """One whose definition does not dominate the call's place may be left from an earlier iteration."""
        frame, func = _frame_of(call), self.function(call)
        here = next(instr for instr in func.instructions() if instr.id == call.place)
        is_current = reg.instr is None or (
            not isinstance(here, Phi) and ReachingValues(func).dominates(reg.instr, here)
        )
        if not is_current or reg not in frame.program.places:
            return None
        return Held(frame.values[frame.program.places[reg]], str(reg))

    def address_of_local(self, call: Activation, written: Local) -> int | None:
        frame = _frame_of(call)
        places = (place for place, local, name, _ in frame.program.locals if name == str(written))
        return next((pointer for place in places if isinstance(pointer := frame.values[place], int)), None)

    def address_of_global(self, name: str) -> int | None:
        return self._globals.get(name)

    def extent_of(self, pointer: int) -> Extent | None:
        try:
            found = self.machine.object_of(pointer, "a look")
        except Fault:
            return None
        is_function = found.name.removeprefix("@") in self.machine.module.functions and found.name[0] == "@"
        return Extent(found.base, len(found.data), found.is_heap, found.name[1:] if is_function else "")

    def is_dangling(self, pointer: int) -> bool:
        return bool(pointer >> HIGH)

    def peek(self, pointer: int, type_: Type) -> Datum:
        found, offset = self.machine.locate(pointer, self.machine.layout.stored_size(type_))
        return self._peek(found, offset, type_)

    # The IR's registers and locals

    def _registers(self) -> tuple[Slot, ...]:
        """A register that nothing has written yet is left out."""
        program, values = self._frame.program, self._frame.values
        variables = _variables(self._frame)
        written = {instr.result for run in program.runs if run.count for instr in run.instrs}
        defined = dict.fromkeys(
            [*program.func.params, *(instr.result for instr in program.func.instructions())]
        )
        return tuple(
            self._register(reg, values[program.places[reg]], variables.get(str(reg)))
            for reg in defined
            if isinstance(reg, Reg) and reg in program.places
            if values[program.places[reg]] is not POISON or reg in written or reg in program.func.params
        )

    def _stack(self) -> tuple[Slot, ...]:
        frames = self.machine.frames
        depths = range(len(frames), max(0, len(frames) - _FRAMES_SHOWN), -1)
        slots = (slot for depth in depths for slot in self._frame_slots(frames[depth - 1], depth))
        return tuple(islice(slots, _MAX_ROWS))

    def _frame_slots(self, frame: Frame, depth: int) -> Iterator[Slot]:
        waits_at = frame.waiting.last if frame.waiting and frame is not self._frame else None
        yield Slot(f"#{depth}", "@" + spell(frame.program.func.name), f"at {waits_at}" if waits_at else "")
        variables = _variables(frame)
        for place, local, name, _ in frame.program.locals:
            pointer = frame.values[place]
            found = self.machine.objects.get(pointer >> HIGH) if isinstance(pointer, int) else None
            variable = variables.get(str(local))
            if found and variable and variable.type.size == self.machine.layout.size(local.content):
                yield Slot(f"#{depth} {name}", self._shown_as(found, variable.type), str(variable.type))
            elif found:
                leaves = islice(self.machine.layout.leaves(local.content), _MEMBERS_SHOWN)
                shown = ", ".join(self._shown(self._peek(found, *leaf), leaf[1]) for leaf in leaves)
                if local.content.leaves > _MEMBERS_SHOWN:
                    shown += ", …"
                is_aggregate = isinstance(local.content, AggregateType)
                yield Slot(f"#{depth} {name}", f"({shown})" if is_aggregate else shown, str(local.content))

    def _shown_as(self, found: Object, type_: SourceType) -> str:
        """A variable's first few scalars, by their source types."""
        shown = []
        for leaf in islice(source_types.leaves(type_), _MEMBERS_SHOWN + 1):
            if isinstance(leaf.type, source_types.Pointer):
                shown.append(self._shown(self._peek(found, leaf.offset, PTR), PTR))
            else:
                shown.append(format_value(load_member(partial(self._peek, found), 0, leaf), leaf.type))
        text = ", ".join(shown if len(shown) <= _MEMBERS_SHOWN else [*shown[:-1], "…"])
        return f"({text})" if isinstance(type_, source_types.Array | source_types.Record) else text

    def _register(self, reg: Reg, datum: Datum, variable: Variable | None) -> Slot:
        """One that holds a variable of the source, as a parameter does, has that variable's type."""
        if (
            variable
            and isinstance(variable.type, source_types.Integer)
            and variable.type.bits == reg.type.bits
        ):
            return Slot(str(reg), format_value(scalar_value(datum, variable.type)), str(reg.type))
        return Slot(str(reg), self._shown(datum, reg.type), str(reg.type))

    def _peek(self, found: Object, offset: int, type_: Type) -> Datum:
        span, mask = slice(offset, offset + self.machine.layout.stored_size(type_)), type_.mask
        bits = int.from_bytes(found.data[span], "little") & mask
        poisoned = int.from_bytes(found.poison[span], "little") & mask if found.poison else 0
        stored = found.pointers.get(offset, 0)
        if type_ is PTR and stored & LOW_MASK == bits and not poisoned:
            return stored
        return from_raw(bits | poisoned << HIGH, type_)

    def _shown(self, datum: Datum, type_: Type) -> str:
        if isinstance(datum, tuple) and isinstance(type_, AggregateType):
            members = [
                self._shown(member, type_.member(n)) for n, member in enumerate(datum[:_MEMBERS_SHOWN])
            ]
            return "(" + ", ".join(members) + (", …" if len(datum) > _MEMBERS_SHOWN else "") + ")"
        if isinstance(datum, float):
            return floats.shortest(datum, type_.bits)
        if not isinstance(datum, int):
            return "poison"
        if type_ is PTR:
            found = self.machine.objects.get(datum >> HIGH)
            if found is None:
                return f"{datum & LOW_MASK:#x}{', dead' if datum >> HIGH else ''}" if datum else "null"
            offset = to_signed(datum - found.pointer & LOW_MASK, 64)
            name = f"heap {found.base:#x}" if found.is_heap else found.name
            return f"{name} {offset:+}" if offset else name
        if isinstance(type_, ByteType):  # a digit with a poison bit in it is a question mark
            shifts = range((type_.bits - 1) // 4 * 4, -1, -4)
            return "0x" + "".join("?" if datum >> HIGH + n & 15 else f"{datum >> n & 15:x}" for n in shifts)
        return str(bool(datum)).lower() if type_ is I1 else str(to_signed(datum, type_.bits))
