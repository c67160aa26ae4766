"""The emulator under the debugger: the plain code, with a hook on each of its instructions.

The hook leaves out the gate, so a call to the C library is one step.
"""

from __future__ import annotations

import re
from collections.abc import Sequence, Set
from typing import TYPE_CHECKING

import unicorn

from irnb.codegen.mir.instructions import FIRST_FLOAT
from irnb.ir.semantics import floats
from irnb.ir.semantics.meaning import Datum
from irnb.ir.values import to_signed
from irnb.runtime.calling import PythonCall
from irnb.runtime.debugger.subject import Point, Slot, Subject
from irnb.runtime.emulator.execution import IMAGE_BASE, Emulator
from irnb.runtime.emulator.host import RETURNED, STOP
from irnb.runtime.process import Limits, World
from irnb.support.names import spell

if TYPE_CHECKING:
    from irnb.runtime.executable import Executable

_WORDS_SHOWN = 64


class Emulated(Subject):
    def __init__(
        self, executable: Executable, name: str, args: Sequence[object], world: World, output: bytearray
    ) -> None:
        self.image, self.target = executable._image, executable._target
        self.machine = machine = Emulator(
            executable._module, self.target, self.image, Limits(instructions=0), world
        )
        super().__init__(machine, PythonCall(machine, name, args), output)
        machine.hook_code(self._on_instruction)
        machine.begin(self.call.func.name, self.call.data)
        self._names = machine.cpu.display
        self._address = machine.pc
        self._start = self._stop = 0
        self._breakpoints: Set[int] = frozenset()
        self._mentioned: dict[str, list[int]] = {}

    def point(self) -> Point:
        found = self.image.line_at(self._address - IMAGE_BASE)
        return Point(found[0].name, found[1].offset) if found else Point(self.call.func.name, 0)

    def _on_instruction(self, engine: unicorn.Uc, address: int, _: int, __: object) -> None:
        executed, self._address = self.machine.executed, address
        if executed == self._stop or (address in self._breakpoints and executed != self._start):
            engine.emu_stop()
        else:
            self.machine.executed = executed + 1

    def _advance(self, count: int, breakpoints: Set[Point]) -> bool:
        starts, self._start = self.image.functions, self.machine.executed
        self._stop = self._start + count
        self._breakpoints = {
            IMAGE_BASE + starts[name] + offset for name, offset in breakpoints if name in starts
        }
        self.machine.resume()
        return self.machine.pc == STOP

    def _returned(self) -> Datum | None:
        return self.machine.returned(self.call.func.name)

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
