"""x86_64 in object files: its relocations, and what ELF and DWARF call it."""

from typing import Final

from irnb.codegen.emit.lines import Fix
from irnb.codegen.object.machines import Machine
from irnb.targets.x86.elf import intel_dialect

RELATIVE: Final = Fix("R_X86_64_PC32", 2)
CALL: Final = Fix("R_X86_64_PLT32", 4, is_call=True)
GOT: Final = Fix("R_X86_64_REX_GOTPCRELX", 42, uses_got=True)  # a linker may make it a lea
TLS: Final = Fix("R_X86_64_TLSGD", 19, is_verbatim=True, includes_next_call=True)

MACHINE: Final = Machine(
    number=62,
    word=8,
    address=1,
    absolute32=10,
    relative32=2,
    registers=dict(enumerate((0, 2, 1, 3, 7, 6, 4, 5, *range(8, 16)))),
    stack_pointer=7,
    return_address=16,
    pushes_return=True,
    has_mapping_symbols=False,
    dialect=intel_dialect(".quad", "R_X86_64_64"),
    fixes={2: RELATIVE, 4: CALL, 9: GOT, 41: GOT, 42: GOT},
)
