"""AArch64 in object files: its relocations, and what ELF and DWARF call it."""

import re
from typing import Final

from irnb.codegen.emit.lines import Fix
from irnb.codegen.mir.instructions import FIRST_FLOAT
from irnb.codegen.object.machines import Dialect, Machine

CALL: Final = Fix("R_AARCH64_CALL26", 283, is_call=True)
JUMP: Final = Fix("R_AARCH64_JUMP26", 282, is_call=True)
PAGE: Final = Fix("R_AARCH64_ADR_PREL_PG_HI21", 275)
LOW: Final = Fix("R_AARCH64_ADD_ABS_LO12_NC", 277)
LOW16: Final = Fix("R_AARCH64_LDST16_ABS_LO12_NC", 284)
LOW32: Final = Fix("R_AARCH64_LDST32_ABS_LO12_NC", 285)
LOW64: Final = Fix("R_AARCH64_LDST64_ABS_LO12_NC", 286)
LOW128: Final = Fix("R_AARCH64_LDST128_ABS_LO12_NC", 299)
RELATIVE: Final = Fix("R_AARCH64_PREL32", 261)
GOT_PAGE: Final = Fix("R_AARCH64_ADR_GOT_PAGE", 311, uses_got=True)
GOT_LOW: Final = Fix("R_AARCH64_LD64_GOT_LO12_NC", 312, uses_got=True)
TLS_PAGE: Final = Fix("R_AARCH64_TLSDESC_ADR_PAGE21", 562)
TLS_LOAD: Final = Fix("R_AARCH64_TLSDESC_LD64_LO12", 563)
TLS_ADD: Final = Fix("R_AARCH64_TLSDESC_ADD_LO12", 564)
TLS_CALL: Final = Fix("R_AARCH64_TLSDESC_CALL", 569, is_verbatim=True)

_RESERVED = re.compile(r"[xwbhsdqvzp]\d+|[xw]zr|w?sp|lr|fp|ip[01]", re.IGNORECASE)

MACHINE: Final = Machine(
    number=183,
    word=8,
    address=257,
    absolute32=258,
    relative32=261,
    registers={n: n for n in range(31)} | {FIRST_FLOAT + n: 64 + n for n in range(32)},
    stack_pointer=31,
    return_address=30,
    pushes_return=False,
    has_mapping_symbols=True,
    dialect=Dialect("//", ".xword", "R_AARCH64_ABS64", _RESERVED, "", (), (), instruction_size=4),
    fixes={278: LOW}  # that of a byte's load or store, which is not scaled either
    | {
        fix.number: fix
        for fix in (CALL, JUMP, PAGE, LOW, LOW16, LOW32, LOW64, LOW128, RELATIVE, GOT_PAGE, GOT_LOW)
    },
)
