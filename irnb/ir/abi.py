"""What the IR and its readers must know of an ABI. Each target fills in an `Abi` in its `facts.py`."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

from irnb.ir.layout import Layout
from irnb.ir.types import FloatType, Type
from irnb.support import registry


@dataclass(frozen=True, slots=True)
class Bank:
    """The registers of one kind that a variadic function saves.

    The field at `base` points `origin` bytes into the save area. The field at `offset` is added to
    it, and goes by `step` from `first` until `end`.
    """

    base: int
    origin: int
    offset: int
    first: int
    step: int
    end: int


@dataclass(frozen=True, slots=True)
class VaList:
    """The layout of a `va_list`. One that has no banks is a plain pointer to the stack."""

    size: int
    stack: int  # the offset of the field that points to the next argument that found no register
    banks: tuple[Bank, ...]  # that of the integers, and then that of the floats

    def bank(self, type_: Type) -> Bank:
        ints, floats = self.banks
        return floats if isinstance(type_, FloatType) else ints


class StructPassing(Enum):
    """The IR parameters that clang makes of a struct which it does not pass `byval`."""

    EIGHTBYTES = auto()  # one for each 8 bytes that hold data
    WHOLE = auto()  # a single one, which is the struct's address if that is too large for registers
    MEMBERS = auto()  # one for each member


@dataclass(frozen=True, slots=True)
class Abi:
    name: str
    other_names: tuple[str, ...]  # which a user or an operating system may call the target
    pointer_size: int
    max_align: int  # the most that a scalar is aligned
    va_list: VaList
    int_registers: int  # how many integer arguments travel in registers
    float_registers: int
    struct_passing: StructPassing
    arrays_stay_together: bool  # all of an array goes in registers, or none of it
    pairs_start_even: bool  # a 128-bit integer starts at a register with an even number
    has_sret_register: bool  # the address for a result has a register that no argument uses
    is_sret_plain: bool  # that address travels as any other pointer does
    counts_floats: bool  # a variadic callee is told how many floats are in registers

    @property
    def layout(self) -> Layout:
        return Layout(self.pointer_size, self.max_align)


@cache
def abi_named(name: str) -> Abi:
    abi: Abi = registry.load(name, "facts").ABI
    return abi


def abi_or_default(name: str | None, layout: Layout) -> Abi:
    """A module's own ABI, or the one that stands in for it where the module names none."""
    default = registry.DEFAULT_32_BIT_TARGET if layout.pointer_size == 4 else registry.DEFAULT_TARGET
    return abi_named(name or default)
