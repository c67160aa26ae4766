"""DWARF 4: the source line of each instruction, and how to find its caller."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Final

from irnb.codegen.emit.assembler import Code
from irnb.codegen.emit.lines import Frame
from irnb.codegen.object.elf import ALLOCATE, Section
from irnb.codegen.object.machines import Machine
from irnb.support.names import encode

_VERSION: Final = 4
# Call frame instructions, and how .eh_frame says that its addresses are 32-bit distances.
_ADVANCE, _ADVANCE4, _SAVED, _RESTORED, _DEFINE, _RELATIVE32 = 0x40, 0x04, 0x05, 0x06, 0x0C, 0x1B
_SAVED_UNIT: Final = -4
# Line number instructions, and how many operands each standard one has.
_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _END_SEQUENCE, _SET_ADDRESS = 1, 2, 3, 4, 1, 2
_OPERANDS: Final = bytes([0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1])
# The one abbreviation: a compile unit with no children, and then each attribute with its form.
_UNIT: Final = bytes([1, 0x11, 0, 0x03, 0x08, 0x25, 0x08, 0x10, 0x17, 0x11, 0x01, 0x12, 0x06, 0, 0, 0])


def debug_sections(machine: Machine, text: Section, functions: Sequence[tuple[Code, int]]) -> list[Section]:
    """For functions at these offsets in `text`."""
    if not functions:
        return []
    return [_unwind_table(machine, text, functions), *_line_table(machine, text, functions)]


def _unwind_table(machine: Machine, text: Section, functions: Sequence[tuple[Code, int]]) -> Section:
    table = Section(".eh_frame", ALLOCATE, align=machine.word)
    pushed = machine.word if machine.pushes_return else 0
    common = (
        bytes(4) + b"\x01zR\0\x01" + _signed(_SAVED_UNIT) + bytes([machine.return_address, 1, _RELATIVE32])
    )
    common += bytes([_DEFINE, machine.stack_pointer, pushed])
    if pushed:
        common += bytes([_SAVED, machine.return_address, pushed // -_SAVED_UNIT])
    common += bytes(-(4 + len(common)) % machine.word)  # zeros do nothing
    table.add(_u32(len(common)) + common)
    for code, start in functions:
        rest = _u32(len(code.data)) + b"\0" + _frame_program(machine, code)
        rest += bytes(-(12 + len(rest)) % machine.word)
        table.add(_u32(8 + len(rest)) + _u32(len(table.data) + 4))
        table.refer(4, machine.relative32, text, start)
        table.add(rest)
    return table


def _frame_program(machine: Machine, code: Code) -> bytes:
    """What changes from each line's frame to the next one's."""
    program, offset, frame = bytearray(), 0, Frame()
    pushed, numbers = machine.word if machine.pushes_return else 0, machine.registers
    for line in code.lines:
        if line.frame is None or line.frame == frame:
            continue
        distance, new = line.offset - offset, line.frame
        program += bytes([_ADVANCE + distance]) if distance < 64 else bytes([_ADVANCE4]) + _u32(distance)
        base = machine.stack_pointer if new.base is None else numbers[new.base]
        program += bytes([_DEFINE, base]) + _unsigned(pushed + new.depth)
        for register, _ in (each for each in frame.saved if each not in new.saved):
            program += bytes([_RESTORED, numbers[register]])
        for register, depth in (each for each in new.saved if each not in frame.saved):
            program += bytes([_SAVED, numbers[register]]) + _unsigned((pushed + depth) // -_SAVED_UNIT)
        offset, frame = line.offset, new
    return bytes(program)


def _line_table(machine: Machine, text: Section, functions: Sequence[tuple[Code, int]]) -> list[Section]:
    files: dict[str, int] = {}
    program, address, file, number = bytearray(), 0, 1, 1
    for code, start in functions:
        for offset, name, line in _rows(code):
            if files.setdefault(name, len(files) + 1) != file:
                file = files[name]
                program += bytes([_SET_FILE]) + _unsigned(file)
            program += bytes([_ADVANCE_PC]) + _unsigned(start + offset - address)
            program += bytes([_ADVANCE_LINE]) + _signed(line - number) + bytes([_COPY])
            address, number = start + offset, line
    if not files:
        return []
    end = functions[-1][1] + len(functions[-1][0].data)
    program += bytes([_ADVANCE_PC]) + _unsigned(end - address) + bytes([0, 1, _END_SEQUENCE])

    # Instructions count in bytes and start statements. The rest is for special opcodes, which go unused.
    header = struct.pack("<BBBbBB", 1, 1, 1, -5, 14, 1 + len(_OPERANDS)) + _OPERANDS + b"\0"
    header += b"".join(_string(name) + bytes(3) for name in files) + b"\0"
    head = struct.pack("<HI", _VERSION, len(header)) + header + bytes([0, 1 + machine.word, _SET_ADDRESS])
    lines = Section(".debug_line")
    lines.add(_u32(len(head) + machine.word + len(program)) + head)
    lines.refer(machine.word, machine.address, text)
    lines.add(bytes(program))

    abbreviations, unit = Section(".debug_abbrev", data=bytearray(_UNIT)), Section(".debug_info")
    unit.add(struct.pack("<IH", 0, _VERSION))
    unit.refer(4, machine.absolute32, abbreviations)
    unit.add(bytes([machine.word, 1]) + _string(next(iter(files))) + _string("irnb"))
    unit.refer(4, machine.absolute32, lines)
    unit.refer(machine.word, machine.address, text)
    unit.add(_u32(end))
    unit.data[:4] = _u32(len(unit.data) - 4)
    return [abbreviations, unit, lines]


def _rows(code: Code) -> list[tuple[int, str, int]]:
    """The offset at which each source line starts. A prologue belongs to the line after it."""
    rows: list[tuple[int, str, int]] = []
    for line in code.lines:
        at = line.origin.location if line.origin is not None else None
        if at is not None and (not rows or rows[-1][1:] != (at.source.name, at.line)):
            rows.append((line.offset if rows else 0, at.source.name, at.line))
    return rows


def _string(text: str) -> bytes:
    return (encode(text).replace(b"\0", b"") or b"?") + b"\0"


def _u32(value: int) -> bytes:
    return value.to_bytes(4, "little")


def _unsigned(value: int) -> bytes:
    return _leb128(value, max(1, value.bit_length()))


def _signed(value: int) -> bytes:
    return _leb128(value, value.bit_length() + 1)


def _leb128(value: int, bits: int) -> bytes:
    return bytes(value >> shift & 0x7F | (0x80 if shift + 7 < bits else 0) for shift in range(0, bits, 7))
