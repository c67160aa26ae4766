"""What glibc's headers define differently on each ABI. Each target has `Headers` in its `libc.py`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Final, Literal

from irnb.support import registry

INT_MAX: Final = (1 << 31) - 1
STAT_TIMES: Final = " seconds nanoseconds" * 3


@dataclass(frozen=True, slots=True)
class SignalContext:
    """Where a `ucontext_t` keeps the registers. `link` is None if a call pushes its return address."""

    pc: int
    sp: int
    link: int | None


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
    jmp_buf_size: int
    signal_context: SignalContext


@cache
def headers_for(target: str) -> Headers:
    headers: Headers = registry.load(target, "libc").HEADERS
    return headers
