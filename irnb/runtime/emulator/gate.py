"""How emulated code calls the host.

Reading a register through unicorn costs more than most library functions do. So each external
function is a stub that leads to one gate, which copies the registers to a mailbox in memory,
traps, and loads them back. The host reads arguments there, and by what it leaves there it
returns a result, calls back into the program, or jumps anywhere.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, TypeAlias

GATE: Final = 0x20_0000
STUBS: Final = GATE + 0x200
STUB_SIZE: Final = 16
MAILBOX: Final = 0xF000_0000
FUEL: Final = MAILBOX + 0x800  # for a CPU that cannot spare a register for it

# The mailbox, in words. `CALLED` is the stub's number, and 0 once the host has answered.
CALLED, PC, SP, LINK = range(4)
INTS: Final = 4  # the argument registers, and then any other that holds a result
FLOATS: Final = 12
WORDS: Final = 20

# Instructions as text, or as bytes where the encoder is not to see them.
Assembly: TypeAlias = Sequence[str | bytes]


def stub_address(number: int) -> int:
    return STUBS + STUB_SIZE * number
