"""The fields of each ABI's `va_list`, and the code that steps one past an argument."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.layout import ABIS
from irnb.ir.types import I32, PTR, FloatType, Type
from irnb.ir.values import Value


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


def stack_field(abi: str) -> int:
    """Where a `va_list` keeps the address of the next argument on the stack."""
    return VA_LISTS[abi].stack if abi in VA_LISTS else 0


def next_scalar(at: Cursor, abi: str, va_list: Value, type_: Type) -> Value:
    """Emit code that steps a `va_list` past a scalar, and gives the address of that."""
    field = at.offset(va_list, stack_field(abi))
    stack = at.value(ops.LOAD, field, type=PTR)
    beyond = at.offset(stack, 8 if type_.bits > 32 else ABIS[abi][0])
    if abi not in VA_LISTS:
        at.effect(ops.STORE, field, beyond)
        return stack
    bank = VA_LISTS[abi].bank(type_)
    offset_field = at.offset(va_list, bank.offset)
    offset = at.value(ops.LOAD, offset_field, type=I32)
    base = at.value(ops.LOAD, at.offset(va_list, bank.base), type=PTR)
    is_saved, further = at.value(ops.SLT, offset, bank.end), at.value(ops.ADD, offset, bank.step)
    at.effect(ops.STORE, offset_field, at.value(ops.SELECT, is_saved, further, offset))
    at.effect(ops.STORE, field, at.value(ops.SELECT, is_saved, stack, beyond))
    return at.value(ops.SELECT, is_saved, at.value(ops.PTRADD, base, offset), stack)


def next_byval(at: Cursor, abi: str, va_list: Value, size: Value, align: Value) -> Value:
    """The same for an argument that was passed `byval`, which is always on the stack."""
    field, word = at.offset(va_list, stack_field(abi)), ABIS[abi][0]
    stack = at.value(ops.LOAD, field, type=PTR)
    negated = at.value(ops.SUB, 0, at.value(ops.PTRTOINT, stack, type=I32))
    address = at.value(ops.PTRADD, stack, at.value(ops.AND, negated, at.value(ops.SUB, align, 1)))
    whole_words = at.value(ops.AND, at.value(ops.ADD, size, word - 1), -word)
    at.effect(ops.STORE, field, at.value(ops.PTRADD, address, whole_words))
    return address
