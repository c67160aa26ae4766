"""The back end for 32-bit x86.

Code that is run here has absolute addresses. Its twin for object files is position-independent,
and gives up ebx to hold the address of the global offset table.
"""

from dataclasses import replace
from typing import Final

from irnb.codegen.target import Addressing, Target
from irnb.targets.x86 import CPU_FEATURES, opcodes
from irnb.targets.x86 import registers as r
from irnb.targets.x86.i386.convention import Cdecl
from irnb.targets.x86.i386.emit import SCRATCH, I386Emitter, PicEmitter
from irnb.targets.x86.i386.encoding import I386Encoding
from irnb.targets.x86.i386.facts import ABI
from irnb.targets.x86.i386.select import is_native, select_function
from irnb.targets.x86.peephole import combine

_ABSOLUTE: Final = Target(
    name=ABI.name,
    register_names={n: r.NAMES[4][n] for n in (*range(8), *r.XMM[:8])},
    int_registers=(r.RAX, r.RCX, r.RDX, r.RSI, r.RDI, r.RBX, r.RBP),
    float_registers=r.XMM[:7],
    callee_saved=frozenset({r.RBX, r.RBP, r.RSI, r.RDI}),
    scratch=SCRATCH,
    frame_base=r.RBP,
    call_register=r.RAX,
    convention=Cdecl(),
    addressing=Addressing(
        scales=(1, 2, 4, 8), has_offset_with_index=True, max_post_increment=0, max_streams=2
    ),
    is_native=is_native,
    select=select_function,
    peephole=combine,
    emit=I386Emitter.emit,
    encoding=I386Encoding(),
    cpu_features=CPU_FEATURES,
    opcode_tables=(opcodes,),
    conditions=opcodes.Cond,
)
_PIC: Final = replace(
    _ABSOLUTE,
    int_registers=tuple(register for register in _ABSOLUTE.int_registers if register != r.RBX),
    emit=PicEmitter.emit,
)
TARGET: Final = replace(_ABSOLUTE, pic=_PIC)
