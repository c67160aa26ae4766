"""What glibc's headers define for 32-bit x86."""

from typing import Final

from irnb.runtime.libc.abis import INT_MAX, STAT_TIMES, Headers, SignalContext

HEADERS: Final = Headers(
    char_max=127,
    o_directory=0o200000,
    o_nofollow=0o400000,
    stat="<Q4x5I12x9IQ",
    stat64="<Q4x5I12xqIq6IQ",
    stat_members="device number mode links user group size block_size blocks" + STAT_TIMES + " number",
    ilogb_of_zero_and_nan=(-INT_MAX - 1, -INT_MAX - 1),
    roundings={0: "FE_TONEAREST", 0x400: "FE_DOWNWARD", 0x800: "FE_UPWARD", 0xC00: "FE_TOWARDZERO"},
    exceptions=0x3D,
    fenv_size=28,
    is_tiny_after_rounding=True,
    complex_passing="memory",
    jmp_buf_size=156,
    signal_context=SignalContext(pc=76, sp=48, link=None),
)
