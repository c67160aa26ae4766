"""Do in registers what a store and a load of another type or size would do through memory.

One poison bit poisons a whole integer, float or pointer, so those are shifted and masked as
integers. Byte values must keep their poison bit by bit, and go through `bitextract` and `bitinsert`.
"""

from __future__ import annotations

from collections.abc import Sequence

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.types import PTR, ByteType, IntType, Type, byte_type, int_type
from irnb.ir.values import Const, Poison, Value, const_bits, poison


def part_of(at: Cursor, value: Value, offset: int, type_: Type) -> Value:
    """What a load of `type_` gives, `offset` bytes into a stored value that holds all of it."""
    layout = at.func.module.layout
    if value.type is type_ and not offset:
        return value
    width, wanted = layout.bits(value.type), layout.bits(type_)
    if isinstance(value, Const):
        return const_bits(type_, value.bits >> 8 * offset & (1 << wanted) - 1)
    if width % 8:  # it is stored with zeros to fill its last byte
        width += -width % 8
        value = at.value(ops.BITINSERT, const_bits(byte_type(width), 0), value, 0)
    if isinstance(value, Poison):
        return poison(type_)
    if width == wanted:
        return _cast(at, value, type_)
    if isinstance(value.type, ByteType):
        return at.value(ops.BITEXTRACT, value, 8 * offset, type=type_)
    value = _cast(at, value, int_type(width))
    if offset:
        value = at.value(ops.LSHR, value, 8 * offset)
    return _cast(at, at.resize(value, int_type(wanted)), type_)


def assemble(at: Cursor, parts: Sequence[Value], type_: Type) -> Value:
    """What a load of `type_` gives from these values, stored side by side.

    The parts fill it exactly, and have the types that `piece_type` gives.
    """
    width = sum(part.type.bits for part in parts)
    as_bytes, shift = isinstance(parts[0].type, ByteType), 0
    whole: Value = const_bits(byte_type(width), 0)
    for part in parts:
        if as_bytes:
            whole = at.value(ops.BITINSERT, whole, part, shift)
        else:
            wide = at.resize(part, int_type(width))
            whole = at.value(ops.OR, whole, at.value(ops.SHL, wide, shift)) if shift else wide
        shift += part.type.bits
    return part_of(at, whole, 0, type_)


def piece_type(whole: Type, size: int) -> Type:
    """The type for `size` bytes of a scalar: an integer, unless they may be poison only in part."""
    return (byte_type if isinstance(whole, ByteType) or whole.bits % 8 else int_type)(8 * size)


def filled(at: Cursor, byte: Value, type_: Type) -> Value:
    """What a load of `type_` gives from memory that a memset has filled."""
    layout = at.func.module.layout
    wide = int_type(8 * layout.stored_size(type_))
    ones = wide.mask // 0xFF
    if isinstance(byte, Const):
        return part_of(at, const_bits(wide, byte.bits * ones), 0, type_)
    return part_of(at, at.value(ops.MUL, at.resize(byte, wide), ones) if ones > 1 else byte, 0, type_)


def _cast(at: Cursor, value: Value, type_: Type) -> Value:
    """The same bits as another type of their width."""
    if value.type is type_:
        return value
    if isinstance(value.type, ByteType) or isinstance(type_, ByteType) or PTR not in (value.type, type_):
        return at.make(ops.BITCAST, [value], type_)
    intptr = at.func.module.layout.intptr
    if value.type is PTR:
        return _cast(at, at.make(ops.PTRTOINT, [value], intptr), type_)
    number = value if isinstance(value.type, IntType) else at.make(ops.BITCAST, [value], intptr)
    return at.make(ops.INTTOPTR, [number], PTR)
