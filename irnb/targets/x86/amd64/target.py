"""The back end for x86_64."""

from typing import Final

from irnb.codegen.target import Addressing, Target
from irnb.targets.x86 import CPU_FEATURES, opcodes, sse
from irnb.targets.x86 import registers as r
from irnb.targets.x86.amd64.convention import SystemV
from irnb.targets.x86.amd64.emit import Amd64Emitter
from irnb.targets.x86.amd64.encoding import Amd64Encoding
from irnb.targets.x86.amd64.facts import ABI
from irnb.targets.x86.amd64.select import is_native, select_function
from irnb.targets.x86.amd64.vectors import SSE
from irnb.targets.x86.peephole import combine

TARGET: Final = Target(
    name=ABI.name,
    register_names=r.NAMES[8],
    int_registers=(
        r.RAX,
        r.RCX,
        r.RDX,
        r.RSI,
        r.RDI,
        r.R8,
        r.R9,
        r.R10,
        r.RBX,
        r.RBP,
        r.R12,
        r.R13,
        r.R14,
        r.R15,
    ),
    float_registers=r.XMM[:15],  # xmm15 holds the fuel of an emulated run
    callee_saved=frozenset({r.RBX, r.RBP, r.R12, r.R13, r.R14, r.R15}),
    scratch=r.R11,
    frame_base=r.RBP,
    call_register=r.R10,
    convention=SystemV(),
    addressing=Addressing(
        scales=(1, 2, 4, 8), has_offset_with_index=True, max_post_increment=0, max_streams=6
    ),
    is_native=is_native,
    select=select_function,
    peephole=combine,
    emit=Amd64Emitter.emit,
    encoding=Amd64Encoding(),
    cpu_features=CPU_FEATURES | {"sse4_2": "SSE4.2"},
    opcode_tables=(opcodes, sse),
    conditions=opcodes.Cond,
    vectors=SSE,
)
