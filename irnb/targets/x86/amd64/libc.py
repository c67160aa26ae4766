"""What glibc's headers define for x86_64."""

from typing import Final

from irnb.runtime.libc.abis import INT_MAX, STAT_TIMES, Headers, SignalContext

HEADERS: Final = Headers(
    char_max=127,
    o_directory=0o200000,
    o_nofollow=0o400000,
    stat="<3Q3I12x9q24x",
    stat64="<3Q3I12x9q24x",
    stat_members="device number links mode user group size block_size blocks" + STAT_TIMES,
    ilogb_of_zero_and_nan=(-INT_MAX - 1, -INT_MAX - 1),
    roundings={0: "FE_TONEAREST", 0x400: "FE_DOWNWARD", 0x800: "FE_UPWARD", 0xC00: "FE_TOWARDZERO"},
    exceptions=0x3D,
    fenv_size=32,
    is_tiny_after_rounding=True,
    complex_passing="packed",
    jmp_buf_size=200,
    signal_context=SignalContext(pc=168, sp=160, link=None),
)
