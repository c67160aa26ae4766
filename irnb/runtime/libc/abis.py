"""What glibc's headers define differently on each ABI."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final, Literal


@dataclass(frozen=True, slots=True)
class Headers:
    """`stat` and `stat64` are struct formats, for the members that `stat_members` names in order.

    `roundings` and `exceptions` are the macros of fenv.h, and `fenv_size` is that of a fenv_t.
    A complex number is passed as two parts, or with a pair of floats packed in one register, or in memory.
    """

    char_max: int
    o_directory: int
    o_nofollow: int
    stat: str
    stat64: str
    stat_members: str
    ilogb_of_zero_and_nan: tuple[int, int]
    roundings: dict[int, str]
    exceptions: int
    fenv_size: int
    is_tiny_after_rounding: bool  # IEEE 754 leaves open when a result counts as an underflow
    complex_passing: Literal["parts", "packed", "memory"]


_INT_MAX: Final = (1 << 31) - 1
_X86_ROUNDINGS: Final = {0: "FE_TONEAREST", 0x400: "FE_DOWNWARD", 0x800: "FE_UPWARD", 0xC00: "FE_TOWARDZERO"}
_TIMES: Final = " seconds nanoseconds" * 3

HEADERS: Final = {
    "x86_64": Headers(
        char_max=127,
        o_directory=0o200000,
        o_nofollow=0o400000,
        stat="<3Q3I12x9q24x",
        stat64="<3Q3I12x9q24x",
        stat_members="device number links mode user group size block_size blocks" + _TIMES,
        ilogb_of_zero_and_nan=(-_INT_MAX - 1, -_INT_MAX - 1),
        roundings=_X86_ROUNDINGS,
        exceptions=0x3D,
        fenv_size=32,
        is_tiny_after_rounding=True,
        complex_passing="packed",
    ),
    "aarch64": Headers(
        char_max=255,
        o_directory=0o40000,
        o_nofollow=0o100000,
        stat="<2Q4I16xqi4x7q8x",
        stat64="<2Q4I16xqi4x7q8x",
        stat_members="device number mode links user group size block_size blocks" + _TIMES,
        ilogb_of_zero_and_nan=(-_INT_MAX, _INT_MAX),
        roundings={0: "FE_TONEAREST", 1 << 22: "FE_UPWARD", 2 << 22: "FE_DOWNWARD", 3 << 22: "FE_TOWARDZERO"},
        exceptions=0x1F,
        fenv_size=8,
        is_tiny_after_rounding=False,
        complex_passing="parts",
    ),
    "x86": Headers(
        char_max=127,
        o_directory=0o200000,
        o_nofollow=0o400000,
        stat="<Q4x5I12x9IQ",
        stat64="<Q4x5I12xqIq6IQ",
        stat_members="device number mode links user group size block_size blocks" + _TIMES + " number",
        ilogb_of_zero_and_nan=(-_INT_MAX - 1, -_INT_MAX - 1),
        roundings=_X86_ROUNDINGS,
        exceptions=0x3D,
        fenv_size=28,
        is_tiny_after_rounding=True,
        complex_passing="memory",
    ),
}
