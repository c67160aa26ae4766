"""x86_64's addresses, which are relative to rip, and its counting of instructions."""

from __future__ import annotations

from typing import Final

from irnb.codegen.emit.lines import Fix
from irnb.targets.x86.amd64 import elf
from irnb.targets.x86.amd64.facts import ABI
from irnb.targets.x86.encoding import X86Encoding, intel_syntax

SYNTAX: Final = intel_syntax("KS_MODE_64")


class Amd64Encoding(X86Encoding):
    name = ABI.name
    capstone = ("CS_ARCH_X86", "CS_MODE_64")
    call = elf.CALL

    def patch(self, memory: bytearray, offset: int, fix: Fix, place: int, address: int) -> None:
        memory[offset : offset + 4] = (address - place).to_bytes(4, "little", signed=True)

    def far_jump(self, place: int, cell: int) -> bytes:
        return b"\xff\x25" + (cell - place - 6).to_bytes(4, "little", signed=True)

    def count(self, amount: int, checks_budget: bool) -> list[str | bytes]:
        # unicorn does pinsrq in line, and a movq to xmm15 through a helper.
        if checks_budget:  # the bytes are `jns` over the syscall
            return ["movq r11, xmm15", f"sub r11, {amount}", "pinsrq xmm15, r11, 0", b"\x79\x02", "syscall"]
        return ["movq r11, xmm15", f"lea r11, [r11 - {amount}]", "pinsrq xmm15, r11, 0"]

    def increment(self, address: int) -> list[str | bytes]:
        operand = b"\x1c\x25" + address.to_bytes(4, "little")  # r11 and an absolute address
        return [b"\x4c\x8b" + operand, "lea r11, [r11 + 1]", b"\x4c\x89" + operand]
