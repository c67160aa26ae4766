"""The x86 bytes that hold addresses, which keystone is not trusted with."""

from __future__ import annotations

import re
from typing import Final

from irnb.codegen.emit.assembler import CACHE_LINE, Encoding
from irnb.codegen.emit.encoder import Syntax
from irnb.codegen.emit.lines import Fix, Item, Line, Relocation
from irnb.targets.x86.opcodes import Cond

# Stands for an address or a distance, so that its place in the encoding can be found.
PLACEHOLDER: Final = 0x5A3C7E19
PLACEHOLDER_BYTES: Final = PLACEHOLDER.to_bytes(4, "little")

JUMPS: Final = {condition: f"j{condition}" for condition in Cond}
_SHORT_JUMPS: Final = {"jmp": b"\xeb\0"} | {name: bytes([0x70 + c.value, 0]) for c, name in JUMPS.items()}

# A no-op of each length from 0 to 15 bytes.
_NOPS = ["", "90", "6690", "0f1f00", "0f1f4000", "0f1f440000", "660f1f440000", "0f1f8000000000"]
_NOPS += ["66" * prefixes + "0f1f840000000000" for prefixes in range(8)]


def intel_syntax(keystone_mode: str) -> Syntax:
    return Syntax(
        keystone=("KS_ARCH_X86", keystone_mode),
        directive=".intel_syntax noprefix",
        probe=("mov al, 10", b"\xb0\x0a"),
        marker=".long 0x5ac3e197",
        relative=re.compile(r"(call|j\w+) "),
    )


class X86Encoding(Encoding):
    filler = b"\xcc"
    call: Fix  # the relocation of a call or jump to a symbol

    def prepare(self, line: Line) -> bytes | None:
        if line.relocation is not None and line.relocation.fix == self.call:
            return (b"\xe8" if line.text == "call" else b"\xe9") + bytes(4)
        if line.label is not None and line.leaves:
            return _SHORT_JUMPS[line.text]
        return None

    def padding(self, offset: int, length: int) -> list[bytes]:
        """A loop is fetched faster from as few cache lines as it can fit in."""
        is_spread = (offset % CACHE_LINE + length - 1) // CACHE_LINE > (length - 1) // CACHE_LINE
        if length > 2 * CACHE_LINE or not is_spread:
            return []
        if length > CACHE_LINE and -offset % CACHE_LINE > CACHE_LINE // 4:  # it gains less than a short loop
            return []
        whole, rest = divmod(-offset % CACHE_LINE, len(_NOPS) - 1)
        return [bytes.fromhex(nop) for nop in [_NOPS[-1]] * whole + [_NOPS[rest]] if nop]

    def reaches(self, line: Line, distance: int) -> bool:
        return len(line.code) > 2 or -128 <= distance - 2 < 128

    def lengthen(self, line: Line) -> list[Item]:
        opcode = line.code[0]
        line.code = (b"\xe9" if opcode == 0xEB else bytes([0x0F, opcode + 0x10])) + bytes(4)
        return [line]

    def aim(self, line: Line, distance: int) -> bytes:
        size = 1 if len(line.code) == 2 else 4
        return line.code[:-size] + (distance - len(line.code)).to_bytes(size, "little", signed=True)

    def locate(self, line: Line, relocation: Relocation) -> Relocation:
        """For a field that is relative to the end of its instruction."""
        offset = len(line.code) - 4 if relocation.fix == self.call else line.code.index(PLACEHOLDER_BYTES)
        addend = relocation.addend - (len(line.code) - offset)
        return Relocation(relocation.fix, relocation.target, addend, offset)
