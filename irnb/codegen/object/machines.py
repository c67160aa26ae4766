"""What ELF and DWARF call each target, its relocations and its registers: facts of the psABIs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from irnb.codegen.emit.lines import Fix
from irnb.codegen.mir.instructions import FIRST_FLOAT


@dataclass(frozen=True, slots=True)
class Machine:
    """`word` is the size of an address. The 32-bit format keeps addends in the fields that they fix.

    `address`, `absolute32` and `relative32` are the relocations that data needs. The rest are
    DWARF's numbers: `registers` translates the back end's.
    """

    number: int
    word: int
    address: int
    absolute32: int
    relative32: int
    registers: dict[int, int]
    stack_pointer: int
    return_address: int
    pushes_return: bool

    def relocation(self, fix: Fix) -> int:
        return self.address if fix is Fix.ABSOLUTE else _RELOCATIONS[fix.value]


MACHINES: Final = {
    "x86_64": Machine(62, 8, 1, 10, 2, dict(enumerate((0, 2, 1, 3, 7, 6, 4, 5, *range(8, 16)))), 7, 16, True),
    "x86": Machine(3, 4, 1, 1, 2, {n: n for n in range(8)}, 4, 8, True),
    "aarch64": Machine(
        183, 8, 257, 258, 261, {n: n for n in range(31)} | {FIRST_FLOAT + n: 64 + n for n in range(32)},
        31, 30, False,
    ),
}  # fmt: skip

_RELOCATIONS: Final = {
    "R_X86_64_PC32": 2,
    "R_X86_64_PLT32": 4,
    "R_X86_64_TLSGD": 19,
    "R_X86_64_REX_GOTPCRELX": 42,
    "R_386_32": 1,
    "R_386_PLT32": 4,
    "R_386_GOTOFF": 9,
    "R_386_GOTPC": 10,
    "R_386_TLS_GD": 18,
    "R_386_GOT32X": 43,
    "R_AARCH64_ADR_PREL_PG_HI21": 275,
    "R_AARCH64_ADD_ABS_LO12_NC": 277,
    "R_AARCH64_JUMP26": 282,
    "R_AARCH64_CALL26": 283,
    "R_AARCH64_LDST32_ABS_LO12_NC": 285,
    "R_AARCH64_LDST64_ABS_LO12_NC": 286,
    "R_AARCH64_ADR_GOT_PAGE": 311,
    "R_AARCH64_LD64_GOT_LO12_NC": 312,
    "R_AARCH64_TLSDESC_ADR_PAGE21": 562,
    "R_AARCH64_TLSDESC_LD64_LO12": 563,
    "R_AARCH64_TLSDESC_ADD_LO12": 564,
    "R_AARCH64_TLSDESC_CALL": 569,
}
