"""The emulator under the debugger: the plain code, with a hook on each of its instructions.

The hook leaves out the gate, so a call to the C library is one step.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import unicorn

from irnb.codegen.emit.lines import Frame, Line
from irnb.codegen.mir.instructions import FIRST_FLOAT, Area
from irnb.codegen.mir.instructions import Slot as StackSlot
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.semantics import floats
from irnb.ir.semantics.meaning import Datum, from_raw
from irnb.ir.types import Type
from irnb.ir.values import Local, Reg, to_signed
from irnb.runtime.calling import PythonCall
from irnb.runtime.debugger.lines import Activation, Statements
from irnb.runtime.debugger.locations import Held
from irnb.runtime.debugger.subject import NOWHERE, Extent, Goal, Point, Slot, Subject
from irnb.runtime.emulator.execution import IMAGE_BASE, Emulator
from irnb.runtime.emulator.host import RETURNED, STOP
from irnb.runtime.process import Limits, World
from irnb.support.names import spell

if TYPE_CHECKING:
    from irnb.runtime.executable import Executable

_WORDS_SHOWN, _FRAMES_SEARCHED = 64, 100


def statement_of(line: Line) -> Instr | None:
    """The instruction whose work a line does. A constant may have been made far ahead of its user."""
    return None if line.rule in ("prologue", "constant", "spill", "reload", "move") else line.origin


def _entry_sp(call: Activation) -> int:
    assert isinstance(call.frame, int)
    return call.frame


class _Recording(Emulator):
    """It keeps the size that each block of the heap was asked for with, which malloc rounds up."""

    def __init__(self, executable: Executable, world: World) -> None:
        self.blocks: dict[int, int] = {}
        super().__init__(
            executable._module, executable._target, executable._image, Limits(instructions=0), world
        )

    def allocate(self, size: int, align: int = 16) -> int:
        if pointer := super().allocate(size, align):
            self.blocks[pointer] = size
        return pointer

    def reallocate(self, pointer: int, size: int) -> int:
        if moved := super().reallocate(pointer, size):
            self.blocks.pop(pointer, None)
            self.blocks[moved] = size
        return moved

    def free(self, pointer: int) -> None:
        super().free(pointer)
        self.blocks.pop(pointer, None)


class Emulated(Subject):
    """A call is known by its canonical frame address: where the stack pointer was on entry."""

    def __init__(
        self,
        executable: Executable,
        name: str,
        args: Sequence[object],
        world: World,
        output: bytearray,
        statements: Statements,
    ) -> None:
        self.executable, self.image, self.target = executable, executable._image, executable._target
        self.machine = machine = _Recording(executable, world)
        super().__init__(machine, PythonCall(machine, name, args), output, statements)
        machine.hook_code(self._on_instruction)
        machine.begin(self.call.func.name, self.call.data)
        self._names = machine.cpu.display
        self._code: dict[int, tuple[str, Line, Frame]] = {}  # by address
        for code in self.image.codes:
            frame = Frame()
            for line in code.lines:
                frame = line.frame or frame
                self._code[IMAGE_BASE + self.image.functions[code.name] + line.offset] = (
                    code.name,
                    line,
                    frame,
                )
        self._start = self._stop = 0
        self._goal = NOWHERE
        self._mentioned: dict[str, list[int]] = {}
        self._may_have_left, self._arrived = True, -1
        self._arrive(machine.pc)

    def point(self) -> Point:
        found = self._code.get(self._address)
        return Point(found[0], found[1].offset) if found else Point(self.call.func.name, 0)

    def _on_instruction(self, engine: unicorn.Uc, address: int, _: int, __: object) -> None:
        executed = self.machine.executed
        if executed != self._arrived:
            self._arrive(address)
        has_reached = self._goal is not NOWHERE and executed != self._start and self.has_reached(self._goal)
        if executed == self._stop or has_reached:
            engine.emu_stop()
        else:
            self.machine.executed = executed + 1

    def _arrive(self, address: int) -> None:
        self._address, self._arrived = address, self.machine.executed
        if address not in self._code:  # the jump to a function of the C library
            self.stack.starts_line = self.stack.is_at_statement = False
            return
        (name, line, frame), calls = self._code[address], self.stack.calls
        if self._may_have_left:
            entry_sp = (self.machine.sp if frame.base is None else self.machine.get(frame.base)) + frame.depth
            # On AArch64 a callee starts with its caller's stack pointer, which is below that one's entry.
            while calls and (
                _entry_sp(calls[-1]) < entry_sp or (_entry_sp(calls[-1]) == entry_sp and not line.offset)
            ):
                calls.pop()
            if not calls or _entry_sp(calls[-1]) > entry_sp:
                calls.append(Activation(entry_sp, name))
        self._may_have_left = line.leaves and line.label is None
        self.stack.reach(self._arrived, line.offset, statement_of(line))

    def _advance(self, count: int, goal: Goal) -> bool:
        self._start, self._goal = self.machine.executed, goal
        self._stop = self._start + count
        self.machine.resume()
        return self.machine.pc == STOP

    def _returned(self) -> Datum | None:
        return self.machine.returned(self.call.func.name)

    # The source's variables

    def function(self, call: Activation) -> Function:
        return self.executable._module[call.function]

    def read_register(self, call: Activation, reg: Reg) -> Held | None:
        """Only the innermost call's registers are looked for."""
        placement = self.executable._placement(call.function)
        if (
            call is not self.stack.calls[-1]
            or self._address not in self._code
            or not 0 < reg.type.bits <= 8 * self.machine.word
        ):
            return None
        match where := placement.where(reg.name, self._code[self._address][1]):
            case int():
                bits, holder = self.machine.get(where), self.target.register_names[where]
            case StackSlot(area=Area.FRAME):
                return Held(self.peek(_entry_sp(call) - placement.depth_of(where), reg.type), "a stack slot")
            case _:
                return None
        return Held(from_raw(bits & (1 << self.machine.layout.bits(reg.type)) - 1, reg.type), holder)

    def address_of_local(self, call: Activation, written: Local) -> int | None:
        placement = self.executable._placement(call.function)
        slot = placement.slot_named(str(written))
        return None if slot is None else _entry_sp(call) - placement.depth_of(slot)

    def address_of_global(self, name: str) -> int | None:
        if name not in self.image.symbols:
            return None
        section, offset = self.image.symbols[name]
        return IMAGE_BASE + section.start + offset

    def extent_of(self, pointer: int) -> Extent | None:
        return next(
            (each for each in self._extents() if each.start == pointer or each.bytes_from(pointer)), None
        )

    def _extents(self) -> Iterator[Extent]:
        for call in self.stack.calls[::-1][:_FRAMES_SEARCHED]:
            placement = self.executable._placement(call.function)
            for slot in placement.unit.machine.slots:
                yield Extent(_entry_sp(call) - placement.depth_of(slot), slot.size)
        module = self.machine.module
        for name in module.globals:
            if (start := self.address_of_global(name)) is not None:
                yield Extent(start, module.layout.size(module.globals[name].type))
        for name, offset in self.image.functions.items():
            yield Extent(IMAGE_BASE + offset, 0, function=name)
        for start, size in self.machine.blocks.items():
            yield Extent(start, size, is_heap=True)

    def is_dangling(self, pointer: int) -> bool:
        return False

    def peek(self, pointer: int, type_: Type) -> Datum:
        return self.machine.load(pointer, type_)

    # The machine's registers and stack

    def _registers(self) -> tuple[Slot, ...]:
        """Those that the function's code names, and the one for its result."""
        name, names = self.point().function, self.target.register_names
        if name not in self._mentioned:
            code = next(code for code in self.image.codes if code.name == name)
            words = {word for line in code.lines for word in re.findall(r"\w+", line.text)}
            known = self._names.registers
            numbers = {known[word] for word in words if word in known} | {
                self.target.convention.int_results[0]
            }
            self._mentioned[name] = sorted(n for n in numbers if n in names and names[n] != self._names.sp)
        return (
            Slot(self._names.pc, f"{self._address:#x}", self._meaning(self._address)),
            Slot(self._names.sp, f"{self.machine.sp:#x}"),
            *(self._register(names[number], number) for number in self._mentioned[name]),
            *(
                Slot(name, f"{bits:#x}", floats.shortest(value, 64))
                for name, bits, value in self._names.others(self.machine.engine)
            ),
        )

    def _register(self, name: str, number: int) -> Slot:
        bits = self.machine.get(number)
        if number < FIRST_FLOAT:
            return Slot(name, f"{bits:#x}", self._meaning(bits))
        width = 32 if 0 < bits < 1 << 32 else 64  # a double so small is most unlikely
        return Slot(
            name, f"{bits:#x}", f"{floats.shortest(floats.from_bits(bits, width), width)} as f{width}"
        )

    def _flags(self) -> tuple[Slot, ...]:
        word = int(self.machine.engine.reg_read(self.machine.cpu.flags))
        return tuple(Slot(name, str(word >> bit & 1)) for name, bit in self._names.flags.items())

    def _stack(self) -> tuple[Slot, ...]:
        sp, size, slots = self.machine.sp, self.machine.word, []
        if sp in self.machine.stack:
            for address in range(sp, self.machine.stack_start, size)[:_WORDS_SHOWN]:
                word = int.from_bytes(self.machine.read(address, size), "little")
                slots.append(Slot(f"{address:#x}", f"{word:#x}", self._meaning(word)))
        return tuple(slots)

    def _meaning(self, word: int) -> str:
        if word == RETURNED:
            return "back to Python"
        if 0 <= word - IMAGE_BASE < self.image.code_size and (found := self.image.line_at(word - IMAGE_BASE)):
            offset = word - IMAGE_BASE - self.image.functions[found[0].name]
            return f"@{spell(found[0].name)} +{offset:#x}"
        if word in self.machine.stack:
            return f"sp {word - self.machine.sp:+}"
        if self.machine.word == 4:
            return str(to_signed(word, 32))
        return f"{to_signed(word, 32)} as i32" if word >> 31 == 1 else str(to_signed(word, 64))
