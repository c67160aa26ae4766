"""The operands of a machine instruction as a user's pass sees them, and the way back."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Final, TypeAlias

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, FIRST_VIRTUAL, LATE, USE, Mem, MInstr, R, Shift, Slot, Where
from irnb.codegen.mir.opcodes import COMMUTES, Condition, Opcode, Shape
from irnb.codegen.mir.printer import Printer
from irnb.codegen.target import Target
from irnb.ir.instructions import Instr
from irnb.ir.values import Const, Symbol, VectorConst
from irnb.support.diagnostics import Error

_WORDS: Final = re.compile(r"[a-z0-9#.()\[\] ]+")  # fixed text, such as `xzr`
_SHIFT: Final = re.compile(r"(lsl|lsr|asr|ror|[su]xt[bhwx])(?: #(\d\d?))?")
_SIZES: Final = (1, 2, 4, 8, 16)


@dataclass(frozen=True, slots=True)
class Register:
    """One mention of a register. Two are equal if they are the same place, whatever their sizes.

    After allocation, an operand that was spilled is a stack slot, and `is_spilled`.
    """

    name: str = field(compare=False)
    size: int = field(compare=False)  # the bytes that count
    _id: int = field(compare=False)
    _where: Where

    def __repr__(self) -> str:
        return self.name

    @property
    def is_virtual(self) -> bool:
        return isinstance(self._where, int) and self._where >= FIRST_VIRTUAL

    @property
    def is_spilled(self) -> bool:
        return isinstance(self._where, Slot)

    def resized(self, size: int) -> Register:
        return replace(self, size=size)


@dataclass(frozen=True, slots=True)
class Memory:
    """`size` bytes at `base + index * scale + offset`. A base that is no register is a slot or a symbol."""

    base: Register | Slot | Symbol | bytes | None
    offset: int = 0
    index: Register | None = None
    scale: int = 1
    size: int = 0
    extend: str = ""


# A string is a condition, a shift or fixed text. A copy may also have a symbol or a float as its source.
Operand: TypeAlias = Register | Memory | int | str | mir.Fixed


def shown(operand: mir.Operand, printer: Printer) -> Operand:
    if isinstance(operand, R):
        if isinstance(operand.where, int | Slot):
            return shown_register(operand, printer)
        return operand.where
    if isinstance(operand, Mem):
        base = shown_register(operand.base, printer) if isinstance(operand.base, R) else operand.base
        index = shown_register(operand.index, printer) if operand.index else None
        return Memory(base, operand.offset, index, operand.scale, operand.size, operand.extend)
    return str(operand) if isinstance(operand, Condition | Shift) else operand


def shown_register(register: R, printer: Printer) -> Register:
    return Register(printer.place(register.where), register.size, register.id, register.where)


def build(
    op: Opcode, operands: tuple[object, ...], origin: Instr | None, rule: str, target: Target
) -> MInstr:
    """The opcode's row says which operands are results, and what kind of thing a string stands for."""
    if op is mir.COPY and len(operands) == 2 and isinstance(destination := operands[0], Register):
        return MInstr(op, _copied(destination, operands[1]), origin, rule)
    for form in op.forms:
        if len(form) == len(operands):
            made = [_own(op, n, form[n], operand, target) for n, operand in enumerate(operands)]
            if None not in made:
                _check_immediates(op, operands)
                return MInstr(op, [each for each in made if each is not None], origin, rule)
    given = ", ".join(map(repr, operands)) or "no operands"
    raise Error(f"{op} cannot take {given}", hint=f"its operands are `{op.shapes}`")


def _check_immediates(op: Opcode, operands: tuple[object, ...]) -> None:
    """The assembler would silently cut short a number that is wider than its instruction."""
    sizes = [each.size for each in operands if isinstance(each, Register | Memory) and each.size]
    bits = 8 * min(sizes[0] if sizes else 8, 8)
    for number in operands:
        if isinstance(number, int) and not -(1 << (bits - 1)) <= number < 1 << bits:
            raise Error(f"{number} does not fit in the {bits} bits of this {op}")


def _copied(destination: Register, source: object) -> list[R]:
    size = 16 if destination.size == 16 else 8
    written = _mention(destination.resized(size), DEF, flexible=True)
    if isinstance(source, Register):
        return [written, _mention(source.resized(size), USE, flexible=True)]
    if not isinstance(source, Const | VectorConst | Symbol | mir.SlotAddress):
        raise Error(f"copy cannot take {source!r}", hint="write a constant as irnb.ir.const(I64, 5)")
    return [written, mir.at(source, size=size)]


def _own(op: Opcode, position: int, shape: Shape, operand: object, target: Target) -> mir.Operand | None:
    """None if the operand cannot stand there."""
    kinds = shape.kinds
    match operand:
        case Register() if "m" in kinds if operand.is_spilled else "r" in kinds or "v" in kinds:
            is_late = bool(op.tie) and position > (2 if op.tie == COMMUTES else 1)
            return _mention(operand, DEF if shape.is_result else LATE if is_late else USE, operand.is_spilled)
        case Memory() if "m" in kinds:
            return _memory(operand)
        case int() if "i" in kinds:
            return int(operand)
        case Symbol() if "s" in kinds:
            return operand
        case str() if "c" in kinds:
            return next((each for each in target.conditions if str(each) == operand), None)
        case str() if "h" in kinds and (shift := _SHIFT.fullmatch(operand)):
            return Shift(shift[1], None if shift[2] is None else int(shift[2]))
        case str() if "t" in kinds and _WORDS.fullmatch(operand):
            return operand
    return None


def _memory(memory: Memory) -> Mem:
    parts = [part for part in (memory.base, memory.index) if isinstance(part, Register)]
    if any(part.is_spilled for part in parts):
        raise Error("an address cannot be made of a value that is spilled")
    if not isinstance(memory.offset, int) or not -(1 << 31) <= memory.offset < 1 << 31:
        raise Error(f"an address cannot have the offset {memory.offset!r}")
    if memory.scale not in _SIZES or memory.size not in (0, *_SIZES):
        raise Error(f"an address cannot have the scale {memory.scale!r} and the size {memory.size!r}")
    if memory.base is None and memory.index is None:
        raise Error("an address needs a base or an index")
    base = _mention(memory.base, USE) if isinstance(memory.base, Register) else memory.base
    index = None if memory.index is None else _mention(memory.index, USE)
    return Mem(base, memory.offset, index, memory.scale, memory.size, memory.extend)


def _mention(register: Register, role: int, flexible: bool = False) -> R:
    if register.size not in _SIZES:
        raise Error(f"{register} cannot have {register.size!r} bytes")
    made = R(register._id, register.size, role, flexible)
    made.where = register._where
    return made
