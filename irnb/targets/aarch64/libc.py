"""What glibc's headers define for AArch64."""

from typing import Final

from irnb.runtime.libc.abis import INT_MAX, STAT_TIMES, Headers, SignalContext

HEADERS: Final = Headers(
    char_max=255,
    o_directory=0o40000,
    o_nofollow=0o100000,
    stat="<2Q4I16xqi4x7q8x",
    stat64="<2Q4I16xqi4x7q8x",
    stat_members="device number mode links user group size block_size blocks" + STAT_TIMES,
    ilogb_of_zero_and_nan=(-INT_MAX, INT_MAX),
    roundings={0: "FE_TONEAREST", 1 << 22: "FE_UPWARD", 2 << 22: "FE_DOWNWARD", 3 << 22: "FE_TOWARDZERO"},
    exceptions=0x1F,
    fenv_size=8,
    is_tiny_after_rounding=False,
    complex_passing="parts",
    jmp_buf_size=312,
    signal_context=SignalContext(pc=440, sp=432, link=424),
)
