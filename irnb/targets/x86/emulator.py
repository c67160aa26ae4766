"""What both x86 targets tell unicorn and the debugger."""

from collections.abc import Iterable
from typing import Final

from unicorn import x86_const as c

from irnb.targets.x86.registers import NAMES

INITIAL: Final = {c.UC_X86_REG_FPCW: 0x37F, c.UC_X86_REG_MXCSR: 0x1F80}  # as Linux starts a program
FLAGS: Final = {"CF": 0, "PF": 2, "ZF": 6, "SF": 7, "OF": 11}
NUMBERS: Final = {name: number for names in NAMES.values() for number, name in names.items()}


def unicorn_numbers(registers: Iterable[int], size: int) -> dict[int, int]:
    return {register: getattr(c, "UC_X86_REG_" + NAMES[size][register].upper()) for register in registers}
