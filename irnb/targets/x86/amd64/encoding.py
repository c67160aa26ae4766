"""x86_64's addresses, which are relative to rip, and its counting of instructions."""

from __future__ import annotations

from irnb.codegen.emit.lines import Fix
from irnb.targets.x86.encoding import X86Encoding


class Amd64Encoding(X86Encoding):
    name = "x86_64"
    capstone = ("CS_ARCH_X86", "CS_MODE_64")
    call = Fix.X86_CALL

    def patch(self, memory: bytearray, offset: int, fix: Fix, place: int, address: int) -> None:
        memory[offset : offset + 4] = (address - place).to_bytes(4, "little", signed=True)

    def far_jump(self, place: int, cell: int) -> bytes:
        return b"\xff\x25" + (cell - place - 6).to_bytes(4, "little", signed=True)

    def count(self, amount: int, checks_budget: bool) -> list[str | bytes]:
        # unicorn does pinsrq in line, and a movq to xmm15 through a helper.
        if checks_budget:  # the bytes are `jns` over the syscall
            return ["movq r11, xmm15", f"sub r11, {amount}", "pinsrq xmm15, r11, 0", b"\x79\x02", "syscall"]
        return ["movq r11, xmm15", f"lea r11, [r11 - {amount}]", "pinsrq xmm15, r11, 0"]
