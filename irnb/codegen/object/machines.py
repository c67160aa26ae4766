"""What ELF, DWARF and GNU as must know of a target. Each has a `Machine` in its `elf.py`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from irnb.codegen.emit.lines import ABSOLUTE, Fix
from irnb.support import registry


@dataclass(frozen=True, slots=True)
class Dialect:
    """How GNU as reads a target's assembly."""

    comment: str
    address: str  # the directive that stores an address
    absolute: str  # and the name of its relocation
    reserved: re.Pattern[str]  # the words that cannot name a symbol
    call_suffix: str
    syntax: tuple[str, ...]  # the directives that our instructions need
    plain_syntax: tuple[str, ...]  # and those under which no word is reserved
    instruction_size: int  # 0 unless all have the same


@dataclass(frozen=True, slots=True)
class Machine:
    """Facts of a target's psABI."""

    number: int  # the ELF header's e_machine
    word: int  # the size of an address; the 32-bit format keeps addends in the fields that they fix
    # The numbers of the relocations that data needs.
    address: int
    absolute32: int
    relative32: int
    # DWARF's numbers for registers. `registers` translates the back end's.
    registers: dict[int, int]
    stack_pointer: int
    return_address: int
    pushes_return: bool
    has_mapping_symbols: bool  # "$x" marks where instructions start, and "$d" where data does
    dialect: Dialect
    # For loading another compiler's object files: the other relocations by number, and flags that it needs.
    fixes: Mapping[int, Fix]
    compiler_flags: tuple[str, ...] = ()

    def relocation(self, fix: Fix) -> int:
        return self.address if fix == ABSOLUTE else fix.number


def machine_for(target: str) -> Machine:
    machine: Machine = registry.load(target, "elf").MACHINE
    return machine
