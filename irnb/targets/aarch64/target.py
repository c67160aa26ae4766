"""The back end for AArch64."""

from typing import Final

from irnb.codegen.mir.instructions import FIRST_FLOAT
from irnb.codegen.target import Addressing, Target
from irnb.targets.aarch64 import neon, opcodes
from irnb.targets.aarch64.convention import Aapcs64
from irnb.targets.aarch64.emit import ArmEmitter
from irnb.targets.aarch64.encoding import ArmEncoding
from irnb.targets.aarch64.facts import ABI
from irnb.targets.aarch64.peephole import combine
from irnb.targets.aarch64.select import is_native, select_function
from irnb.targets.aarch64.vectors import NEON

_V = tuple(range(FIRST_FLOAT, FIRST_FLOAT + 32))

# x16 and x17 are scratch, x18 holds the fuel of an emulated run, and x30 is the link register.
TARGET: Final = Target(
    name=ABI.name,
    register_names={n: f"x{n}" for n in range(31)} | {register: f"d{n}" for n, register in enumerate(_V)},
    int_registers=(*range(16), *range(19, 30)),
    float_registers=(*_V[:8], *_V[16:], *_V[8:16]),
    callee_saved=frozenset({*range(19, 30), *_V[8:16]}),
    scratch=16,
    frame_base=29,
    call_register=9,
    convention=Aapcs64(),
    addressing=Addressing(scales=(), has_offset_with_index=False, max_post_increment=255, max_streams=12),
    is_native=is_native,
    select=select_function,
    peephole=combine,
    emit=ArmEmitter.emit,
    encoding=ArmEncoding(),
    cpu_features={},
    opcode_tables=(opcodes, neon),
    conditions=opcodes.Cond,
    vectors=NEON,
)
