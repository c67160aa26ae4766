"""What the IR and the front ends need to know of x86_64."""

from typing import Final

from irnb.frontend.toolchain import Toolchain
from irnb.ir.abi import Abi, Bank, StructPassing, VaList

ABI: Final = Abi(
    name="x86_64",
    other_names=("x86-64", "amd64", "x64"),
    pointer_size=8,
    max_align=8,
    va_list=VaList(24, 8, (Bank(16, 0, 0, 0, 8, 48), Bank(16, 0, 4, 48, 16, 176))),
    int_registers=6,
    float_registers=8,
    struct_passing=StructPassing.EIGHTBYTES,
    arrays_stay_together=False,
    pairs_start_even=False,
    has_sret_register=False,
    is_sret_plain=True,
    counts_floats=True,
)

TOOLCHAIN: Final = Toolchain(
    triple="x86_64-unknown-linux-gnu",
    triple_pattern=r"(?:x86_64|amd64)h?(?!.*(?:windows|mingw|cygwin|uefi|x32))(?:-.*)?",
    data_layout="e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128",
    header_folders=("x86-linux-gnu", "generic-glibc", "x86-linux-any", "any-linux-any"),
    features="",
    foreign_conventions=frozenset({"coldcc", "tailcc", "__preserve_none"}),
    has_va_arg=True,
    passes_as_double=lambda lane, _, lanes: (lane, lanes) == ("float", 2),
)
