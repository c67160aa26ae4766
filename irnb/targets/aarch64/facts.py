"""What the IR and the front ends need to know of AArch64."""

from typing import Final

from irnb.frontend.toolchain import Toolchain
from irnb.ir.abi import Abi, Bank, StructPassing, VaList

ABI: Final = Abi(
    name="aarch64",
    other_names=("arm64",),
    pointer_size=8,
    max_align=8,
    va_list=VaList(32, 0, (Bank(8, 64, 24, -64, 8, 0), Bank(16, 192, 28, -128, 16, 0))),
    int_registers=8,
    float_registers=8,
    struct_passing=StructPassing.WHOLE,
    arrays_stay_together=True,
    pairs_start_even=True,
    has_sret_register=True,
    is_sret_plain=False,
    counts_floats=False,
)

TOOLCHAIN: Final = Toolchain(
    triple="aarch64-unknown-linux-gnu",
    triple_pattern=r"(?:aarch64|arm64)(?!.*(?:apple|darwin|macos|windows|ilp32))(?:-.*)?",
    data_layout="e-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128",
    header_folders=("aarch64-linux-gnu", "generic-glibc", "aarch64-linux-any", "any-linux-any"),
    features="",
    foreign_conventions=frozenset({"coldcc", "tailcc", "__preserve_none"}),
    has_va_arg=False,  # LLVM compiles it as if for macOS, whose `va_list` is a plain pointer
    passes_as_double=lambda _, bits, lanes: bits * lanes == 64 and bits >= 8,
)
