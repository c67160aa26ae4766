"""The AArch64 fields that hold addresses, which keystone is not trusted with."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Final

from irnb.codegen.emit.assembler import Encoding
from irnb.codegen.emit.encoder import Syntax
from irnb.codegen.emit.lines import Fix, Item, Label, Line, Relocation
from irnb.support.diagnostics import Error
from irnb.targets.aarch64 import elf
from irnb.targets.aarch64.facts import ABI

SYNTAX: Final = Syntax(
    keystone=("KS_ARCH_ARM64", "KS_MODE_LITTLE_ENDIAN"),
    directive=".text",
    probe=("movz w0, #10", b"\x40\x01\x80\x52"),
    marker="hlt #0x7e1d",
    relative=re.compile(r"(b|bl|b\.\w+|[ct]bn?z|adrp?) "),
)

_PAIRS = ("eq ne", "hs lo", "mi pl", "vs vc", "hi ls", "ge lt", "gt le", "cbz cbnz", "tbz tbnz")
OPPOSITE: Final = {a: b for pair in _PAIRS for a, b in (pair.split(), pair.split()[::-1])}

_B, _ADRP_X16, _LDR_X16, _BR_X16 = 0x14000000, 0x90000010, 0xF9400210, 0xD61F0200
_LOW_SHIFTS = {elf.LOW: 0, elf.LOW16: 1, elf.LOW32: 2, elf.LOW64: 3, elf.LOW128: 4, elf.GOT_LOW: 3}


def opposite_branch(name: str) -> str:
    return "b." + OPPOSITE[name[2:]] if name.startswith("b.") else OPPOSITE[name]


def _word(code: bytes | bytearray) -> int:
    return int.from_bytes(code, "little")


def _code(word: int) -> bytes:
    return word.to_bytes(4, "little")


def _field(value: int, bits: int) -> int:
    if not -(1 << (bits - 1)) <= value < 1 << (bits - 1):
        raise Error("this module is too large for AArch64's relative addresses")
    return value & ((1 << bits) - 1)


def _split_immediate(value: int) -> int:
    """The 21 bits of an adr or adrp, in their two places."""
    bits = _field(value, 21)
    return (bits & 3) << 29 | (bits >> 2) << 5


def _branch_bits(line: Line) -> int:
    return 26 if line.text.startswith("b ") else 14 if line.text.startswith("tb") else 19


class ArmEncoding(Encoding):
    name = ABI.name
    filler = bytes(4)
    longest_run = 4095
    capstone = ("CS_ARCH_ARM64", "CS_MODE_ARM")

    def reaches(self, line: Line, distance: int) -> bool:
        if line.text.startswith("b "):
            return True
        return -(2 << _branch_bits(line)) <= distance < 2 << _branch_bits(line)

    def lengthen(self, line: Line) -> list[Item]:
        assert line.label is not None
        if not line.leaves:
            raise Error("a function with a jump table must be under 1 MB of AArch64 code")
        name, _, operands = line.text.partition(" ")
        text, past = f"{opposite_branch(name)} {operands}", Label(line.label.name + ".far")
        flip = 1 if name.startswith("b.") else 1 << 24
        skip = replace(
            line, text=text, shown=text[:-2] + past.name, label=past, code=_code(_word(line.code) ^ flip)
        )
        return [skip, replace(line, text="b #0", shown=f"b {line.label.name}", code=_code(_B)), past]

    def aim(self, line: Line, distance: int) -> bytes:
        if not line.leaves:
            return _code(_word(line.code) | _split_immediate(distance))
        bits = _branch_bits(line)
        return _code(_word(line.code) | _field(distance >> 2, bits) << (0 if bits == 26 else 5))

    def locate(self, line: Line, relocation: Relocation) -> Relocation:
        return relocation

    def patch(self, memory: bytearray, offset: int, fix: Fix, place: int, address: int) -> None:
        if fix in _LOW_SHIFTS:
            bits = (address & 0xFFF) >> _LOW_SHIFTS[fix] << 10
        elif fix == elf.RELATIVE:
            bits = _field(address - place, 32)
        elif fix in (elf.PAGE, elf.GOT_PAGE):
            bits = _split_immediate((address >> 12) - (place >> 12))
        else:
            bits = _field((address - place) >> 2, 26)
        memory[offset : offset + 4] = _code(_word(memory[offset : offset + 4]) | bits)

    def far_jump(self, place: int, cell: int) -> bytes:
        memory = bytearray(_code(_ADRP_X16) + _code(_LDR_X16) + _code(_BR_X16))
        self.patch(memory, 0, elf.PAGE, place, cell)
        self.patch(memory, 4, elf.LOW64, place + 4, cell)
        return bytes(memory)

    def count(self, amount: int, checks_budget: bool) -> list[str | bytes]:
        pay = f"sub x18, x18, #{amount}"
        return [pay, "tbz x18, #63, #8", "svc #0"] if checks_budget else [pay]

    def increment(self, address: int) -> list[str | bytes]:
        return [
            "stp x16, x17, [sp, #-16]",
            f"movz x16, #{address & 0xFFFF:#x}",
            f"movk x16, #{address >> 16:#x}, lsl #16",
            "ldr x17, [x16]",
            "add x17, x17, #1",
            "str x17, [x16]",
            "ldp x16, x17, [sp, #-16]",
        ]
