"""The fields of each ABI's `va_list`, which machine code, the interpreter and the C library all step."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from irnb.ir.types import FloatType, Type


@dataclass(frozen=True, slots=True)
class Bank:
    """The saved registers of one kind.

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
class Fields:
    """The field at `stack` points to the next argument that found no register."""

    stack: int
    ints: Bank
    floats: Bank

    def bank(self, type_: Type) -> Bank:
        return self.floats if isinstance(type_, FloatType) else self.ints


# For any other ABI, a va_list is a plain pointer to the stack.
VA_LISTS: Final = {
    "x86_64": Fields(8, Bank(16, 0, 0, 0, 8, 48), Bank(16, 0, 4, 48, 16, 176)),
    "aarch64": Fields(0, Bank(8, 64, 24, -64, 8, 0), Bank(16, 192, 28, -128, 16, 0)),
}
