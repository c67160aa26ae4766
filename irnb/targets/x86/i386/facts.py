"""What the IR and the front ends need to know of 32-bit x86."""

from typing import Final

from irnb.frontend.toolchain import Toolchain
from irnb.ir.abi import Abi, StructPassing, VaList

ABI: Final = Abi(
    name="x86",
    other_names=("i386", "i686", "x86_32", "ia32"),
    pointer_size=4,
    max_align=4,
    va_list=VaList(4, 0, ()),
    int_registers=0,
    float_registers=0,
    struct_passing=StructPassing.MEMBERS,
    arrays_stay_together=False,
    pairs_start_even=False,
    has_sret_register=False,
    is_sret_plain=False,  # the callee pops it
    counts_floats=False,
)

TOOLCHAIN: Final = Toolchain(
    triple="i686-unknown-linux-gnu",
    triple_pattern=r"(?:i[3-6]86|x86)(?!.*(?:apple|darwin|windows|mingw|cygwin))(?:-.*)?",
    data_layout="e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i128:128-f64:32:64-f80:32-n8:16:32-S128",
    header_folders=("x86-linux-gnu", "generic-glibc", "x86-linux-any", "any-linux-any"),
    features="+sse2",  # the x87 unit rounds otherwise
    foreign_conventions=frozenset({"coldcc", "tailcc", "fastcc", "__fastcall", "__preserve_none"}),
    has_va_arg=True,
    passes_as_double=lambda *_: False,
)
