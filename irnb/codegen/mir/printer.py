"""Machine IR as text. Before allocation, and after it:

    loop:
      %next = sub.32 %n, 1          rcx(%next) = sub.32 rcx(%n), 1
      cmp.32 %next, 0               cmp.32 rcx(%next), 0
      branch g -> loop, done        branch g -> loop, done

Results stand to the left. A virtual register has the name of the IR's register behind it, or else
a number, as in `v70`. `.32` says how many bits of the registers count, where that is not all.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from irnb.codegen.emit.lines import LIBRARY
from irnb.codegen.mir.instructions import (
    DEF,
    FIRST_FLOAT,
    FIRST_VIRTUAL,
    Area,
    Fixed,
    MBlock,
    Mem,
    MFunction,
    MInstr,
    MPhi,
    Operand,
    R,
    Slot,
    SlotAddress,
)
from irnb.ir.instructions import Instr
from irnb.ir.values import Symbol
from irnb.support.names import Namer, spell, spell_label


@dataclass(frozen=True, slots=True)
class Row:
    """One line of a listing. `subject` is the instruction or block that it shows, and `note` says why
    that is there. A label has the names of its block's `successors`, and any other row has None."""

    text: str
    subject: object = None
    note: str = ""
    origin: Instr | None = None
    successors: tuple[str, ...] | None = None

    @property
    def is_label(self) -> bool:
        return self.successors is not None

    @property
    def is_instruction(self) -> bool:
        return self.subject is not None and not self.is_label


@dataclass(frozen=True, slots=True)
class Listing:
    """A function in one of the machine's forms, as it read at one moment."""

    name: str
    form: str
    rows: tuple[Row, ...]

    def __repr__(self) -> str:
        return "\n".join(f"{row.text:<48} ; {row.note}" if row.note else row.text for row in self.rows)

    def size(self) -> int:
        return sum(1 for row in self.rows if row.is_instruction)


class Printer:
    """It keeps the names that it gives, so that listings from before and after a step can be compared."""

    def __init__(self, func: MFunction, register_names: Mapping[int, str]) -> None:
        self._func, self._register_names = func, register_names
        self._namesakes = Counter(func.names.values())
        self._names: dict[Slot | MBlock, str] = {}
        self._slot_names, self._block_names = Namer("_"), Namer()

    def listing(self, is_allocated: bool) -> Listing:
        form = "allocated machine IR" if is_allocated else "machine IR"
        return Listing(self._func.name, form, tuple(self._rows(is_allocated)))

    def _rows(self, is_allocated: bool) -> Iterator[Row]:
        yield Row(f"machine func @{spell(self._func.name)}")
        for slot in self._func.slots:
            yield Row(f"  slot {self._slot(slot)}: {slot.size} bytes, align {slot.align}")
        for block in self._func.blocks:
            successors = tuple(map(self.label, block.succs))
            frame = "" if block.has_frame else " no frame"
            yield Row(f"{self.label(block)}:{frame}", block, successors=successors)
            if not is_allocated:  # afterwards, the moves on the edges do their work
                yield from (Row("  " + self.phi(phi), phi) for phi in block.phis)
            for instr in block.instrs:
                exits = f" -> {', '.join(successors)}" if instr.op.is_terminator and successors else ""
                yield Row(f"  {self.instruction(instr)}{exits}", instr, instr.rule, instr.origin)

    def label(self, block: MBlock) -> str:
        if block not in self._names:
            self._names[block] = spell_label(self._block_names.claim(block.name))
        return self._names[block]

    def phi(self, phi: MPhi) -> str:
        inputs = [
            f"[{self.label(pred)}: {'poison' if value is None else self.place(value)}]"
            for pred, value in phi.inputs.items()
        ]
        return f"{self.place(phi.result)} = phi {', '.join(inputs)}"

    def instruction(self, instr: MInstr) -> str:
        """Registers that it reads without naming them, such as a call's arguments, follow `using`."""
        named = [operand for operand in instr.operands if isinstance(operand, R)]
        widths = {self._width(register) for register in named}
        common = widths.pop() if len(widths) == 1 else ""

        def text_of(operand: Operand) -> str:
            if isinstance(operand, R):
                return self.register(operand) + ("" if common else self._width(operand))
            if isinstance(operand, Mem):
                return self._memory(operand)
            return self.place(operand) if isinstance(operand, Symbol) else str(operand)

        for memory in (operand for operand in instr.operands if isinstance(operand, Mem)):
            named += [part for part in (memory.base, memory.index) if isinstance(part, R)]
        implicit = [register for register in instr.regs if register not in named]
        results = [text_of(each) for each in instr.operands if isinstance(each, R) and each.role >= DEF]
        results += [self.register(register) for register in implicit if register.role >= DEF]
        operands = [text_of(each) for each in instr.operands if not isinstance(each, R) or each.role < DEF]
        text = f"{instr.op}{common} {', '.join(operands)}".rstrip()
        if used := [self.register(register) for register in implicit if register.role < DEF]:
            text += f" using {', '.join(used)}"
        return f"{', '.join(results)} = {text}" if results else text

    def register(self, register: R) -> str:
        text = self.place(register.where)
        is_placed = register.id >= FIRST_VIRTUAL and register.where != register.id
        return f"{text}({self.place(register.id)})" if is_placed and register.id in self._func.names else text

    def place(self, where: int | Slot | Fixed) -> str:
        if isinstance(where, Slot):
            return f"[{self._slot(where)}]"
        if isinstance(where, SlotAddress):
            return self._slot(where.slot)
        if isinstance(where, Symbol):
            return f"@{spell(where.name.removeprefix(LIBRARY))}" + (
                f"{where.offset:+}" if where.offset else ""
            )
        if not isinstance(where, int):
            return str(where)
        if where < FIRST_VIRTUAL:
            bank = "r" if where < FIRST_FLOAT else "f"
            return self._register_names.get(where, f"{bank}{where % FIRST_FLOAT}")
        if (name := self._func.names.get(where)) is None:
            return f"v{where}"
        return f"%{spell(name)}" + (f"#{where}" if self._namesakes[name] > 1 else "")

    def _width(self, register: R) -> str:
        """A size of 8 stands for a whole register, even where that has 4 bytes."""
        return "" if register.size == 8 else f".{8 * register.size}"

    def _slot(self, slot: Slot) -> str:
        if slot.area is not Area.FRAME:
            return f"${slot.area.value}_{slot.offset}"
        if slot not in self._names:
            self._names[slot] = "$" + spell(self._slot_names.claim(slot.name or "spill"))
        return self._names[slot]

    def _memory(self, memory: Mem) -> str:
        parts = []
        if isinstance(base := memory.base, R):
            parts.append(self.register(base))
        elif isinstance(base, bytes):
            parts.append(f"constant 0x{base[::-1].hex()}")
        elif base is not None:
            parts.append(self._slot(base) if isinstance(base, Slot) else self.place(base))
        if memory.index is not None:
            parts.append(self.register(memory.index) + (f"*{memory.scale}" if memory.scale != 1 else ""))
        if memory.offset or not parts:
            parts.append(str(memory.offset))
        address = " + ".join(parts).replace("+ -", "- ") + (f", {memory.extend}" if memory.extend else "")
        return f"[{address}]" + (f".{8 * memory.size}" if memory.size else "")
