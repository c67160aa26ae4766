"""32-bit x86's addresses, and its counting of instructions."""

from __future__ import annotations

from typing import Final

from irnb.codegen.emit.lines import Fix, Line, Relocation
from irnb.runtime.emulator.gate import FUEL
from irnb.targets.x86.encoding import PLACEHOLDER_BYTES, X86Encoding, intel_syntax
from irnb.targets.x86.i386 import elf
from irnb.targets.x86.i386.facts import ABI

SYNTAX: Final = intel_syntax("KS_MODE_32")


class I386Encoding(X86Encoding):
    name = ABI.name
    capstone = ("CS_ARCH_X86", "CS_MODE_32")
    address_size = 4
    call = elf.CALL

    def prepare(self, line: Line) -> bytes | None:
        if line.label is not None and line.text == "call":
            return b"\xe8" + bytes(4)
        return super().prepare(line)

    def aim(self, line: Line, distance: int) -> bytes:
        return line.code if line.relocation else super().aim(line, distance)

    def locate(self, line: Line, relocation: Relocation) -> Relocation:
        if relocation.fix == self.call:
            return super().locate(line, relocation)
        offset = line.code.index(PLACEHOLDER_BYTES)
        return relocation._replace(
            offset=offset, addend=line.label.offset if line.label else relocation.addend
        )

    def patch(self, memory: bytearray, offset: int, fix: Fix, place: int, address: int) -> None:
        assert fix in (self.call, elf.ABSOLUTE), "only a system's linker makes a global offset table"
        value = address - place if fix == self.call else address
        memory[offset : offset + 4] = (value & 0xFFFF_FFFF).to_bytes(4, "little")

    def far_jump(self, place: int, cell: int) -> bytes:
        return b"\xff\x25" + cell.to_bytes(4, "little")

    def count(self, amount: int, checks_budget: bool) -> list[str | bytes]:
        fuel = f"dword ptr [{FUEL:#x}]"
        if checks_budget:  # the bytes are `jns` over the trap
            return [f"sub {fuel}, {amount}", b"\x79\x02", "int 0x80"]
        less = [f"mov eax, {fuel}", f"lea eax, [eax - {amount}]", f"mov {fuel}, eax"]
        return ["pinsrd xmm7, eax, 3", *less, "pextrd eax, xmm7, 3"]

    def increment(self, address: int) -> list[str | bytes]:
        low, high = (f"dword ptr [{address + n:#x}]" for n in (0, 4))
        return ["pushfd", f"add {low}, 1", f"adc {high}, 0", "popfd"]
