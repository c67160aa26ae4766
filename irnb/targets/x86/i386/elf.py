"""32-bit x86 in object files: its relocations, and what ELF and DWARF call it."""

from typing import Final

from irnb.codegen.emit.lines import Fix
from irnb.codegen.object.machines import Machine
from irnb.targets.x86.elf import intel_dialect

ABSOLUTE: Final = Fix("R_386_32", 1)
CALL: Final = Fix("R_386_PLT32", 4, is_call=True)
GOT: Final = Fix("R_386_GOT32X", 43, uses_got=True)
GOT_OFFSET: Final = Fix("R_386_GOTOFF", 9)
GOT_BASE: Final = Fix("R_386_GOTPC", 10)
TLS: Final = Fix("R_386_TLS_GD", 18, is_verbatim=True, includes_next_call=True)

MACHINE: Final = Machine(
    number=3,
    word=4,
    address=1,
    absolute32=1,
    relative32=2,
    registers={n: n for n in range(8)},
    stack_pointer=4,
    return_address=8,
    pushes_return=True,
    has_mapping_symbols=False,
    dialect=intel_dialect(".long", "R_386_32"),
    fixes={2: CALL, 4: CALL},
    compiler_flags=("-fno-pic", "-msse2", "-mfpmath=sse"),  # as irnb's own code is
)
