"""The code that steps a `va_list` past an argument."""

from __future__ import annotations

from irnb.ir import ops
from irnb.ir.abi import Abi
from irnb.ir.edit.cursor import Cursor
from irnb.ir.types import I32, PTR, Type
from irnb.ir.values import Value


def next_scalar(at: Cursor, abi: Abi, va_list: Value, type_: Type) -> Value:
    """Emit code that steps a `va_list` past a scalar, and gives the address of that."""
    field = at.offset(va_list, abi.va_list.stack)
    stack = at.value(ops.LOAD, field, type=PTR)
    beyond = at.offset(stack, 8 if type_.bits > 32 else abi.pointer_size)
    if not abi.va_list.banks:
        at.effect(ops.STORE, field, beyond)
        return stack
    bank = abi.va_list.bank(type_)
    offset_field = at.offset(va_list, bank.offset)
    offset = at.value(ops.LOAD, offset_field, type=I32)
    base = at.value(ops.LOAD, at.offset(va_list, bank.base), type=PTR)
    is_saved, further = at.value(ops.SLT, offset, bank.end), at.value(ops.ADD, offset, bank.step)
    at.effect(ops.STORE, offset_field, at.value(ops.SELECT, is_saved, further, offset))
    at.effect(ops.STORE, field, at.value(ops.SELECT, is_saved, stack, beyond))
    return at.value(ops.SELECT, is_saved, at.value(ops.PTRADD, base, offset), stack)


def next_byval(at: Cursor, abi: Abi, va_list: Value, size: Value, align: Value) -> Value:
    """The same for an argument that was passed `byval`, which is always on the stack."""
    field, word = at.offset(va_list, abi.va_list.stack), abi.pointer_size
    stack = at.value(ops.LOAD, field, type=PTR)
    negated = at.value(ops.SUB, 0, at.value(ops.PTRTOINT, stack, type=I32))
    address = at.value(ops.PTRADD, stack, at.value(ops.AND, negated, at.value(ops.SUB, align, 1)))
    whole_words = at.value(ops.AND, at.value(ops.ADD, size, word - 1), -word)
    at.effect(ops.STORE, field, at.value(ops.PTRADD, address, whole_words))
    return address
