"""From a program's bits to Python's values, and from those to text, by their source types."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from itertools import chain, repeat
from typing import TYPE_CHECKING, Final, TypeAlias

from irnb.ir.layout import Layout
from irnb.ir.origin.prototype import Slot, is_scalar, result_type
from irnb.ir.origin.source_types import (
    Array,
    Boolean,
    Complex,
    Field,
    Integer,
    Pointer,
    Real,
    Record,
    SourceType,
    members,
)
from irnb.ir.semantics import floats
from irnb.ir.semantics.meaning import HIGH, LOW_MASK, POISON, Datum, from_raw, to_raw
from irnb.ir.types import F32, F64, I1, PTR, AggregateType, ByteType, Type, byte_type, int_type

if TYPE_CHECKING:
    from irnb.ir.function import Function

Load: TypeAlias = Callable[[int, Type], Datum]  # gives the scalar of an IR type at an address
BYTE: Final = byte_type(8)
ELEMENT_CODES: Final = dict(zip("i8 i16 i32 i64 u8 u16 u32 u64 f32 f64".split(), "bhiqBHIQfd", strict=True))


class Elements(bytes):
    """An array that a run line spells, such as `i32[1, 2, 3]`. Being bytes, it lasts from run to run."""

    element: str
    numbers: tuple[object, ...]  # as written, since plain IR lets an i8 be 200; None for a pattern of bits

    @staticmethod
    def of(element: str, numbers: tuple[object, ...], data: bytes) -> Elements:
        made = Elements(data)
        made.element, made.numbers = element, numbers
        return made

    def writable(self) -> array[int] | array[float]:
        """A copy in which a program's writes can be seen."""
        return array(ELEMENT_CODES[self.element], bytes(self))


class Fields(dict[str, object]):
    """A struct that a run line spells by its fields' names. No run writes back to it."""


def load_value(load: Load, address: int, type_: SourceType) -> object:
    """An array or a struct is a tuple, and a union is a tuple of what each member makes of its bytes."""
    match type_:
        case Array() | Record():
            return tuple(load_member(load, address, member) for member in members(type_))
        case Complex():
            real, imaginary = (load_value(load, address + n, type_.part) for n in (0, type_.part.size))
            if isinstance(real, float) and isinstance(imaginary, float):
                return complex(real, imaginary)
            return POISON
        case Integer(size=size) if size > 8:
            return _load_bits(load, address, 0, type_)
    if is_scalar(type_):
        return scalar_value(load(address, register_type(type_)), type_)
    raw = _load_bits(load, address, 0, Integer("", type_.size, 8 * type_.size, "unsigned"))
    return raw.to_bytes(type_.size, "little") if isinstance(raw, int) else raw


def register_type(scalar: SourceType) -> Type:
    match scalar:
        case Integer():
            return int_type(scalar.bits)
        case Real():
            return F32 if scalar.size == 4 else F64
    return I1 if isinstance(scalar, Boolean) else PTR


def scalar_value(datum: object, type_: SourceType) -> object:
    if not isinstance(datum, int):
        return datum
    if isinstance(type_, Integer):
        return type_.wrap(datum)
    return bool(datum & 1) if isinstance(type_, Boolean) else datum & (1 << 8 * type_.size) - 1


def bitfield_type(member: Field) -> Integer:
    sign = member.type.sign if isinstance(member.type, Integer) else "unsigned"
    return Integer(f"{member.type} : {member.width}", member.type.size, member.width, sign)


def load_member(load: Load, address: int, member: Field) -> object:
    if not member.width:
        return load_value(load, address + member.offset, member.type)
    return scalar_value(
        _load_bits(load, address + member.offset, member.shift, bitfield_type(member)), member.type
    )


def _load_bits(load: Load, address: int, shift: int, type_: Integer) -> object:
    """Poison in the neighbouring bits does no harm."""
    bits = poison = 0
    for n in range((shift + type_.bits + 7) // 8):
        byte = load(address + n, BYTE)
        assert isinstance(byte, int)
        bits |= (byte & 0xFF) << 8 * n
        poison |= byte >> HIGH << 8 * n
    return POISON if poison >> shift & (1 << type_.bits) - 1 else type_.wrap(bits >> shift)


def value_in_registers(slot: Slot, data: Sequence[tuple[Datum, Type]], layout: Layout) -> object:
    """The value whose `pieces` hold these data."""
    if is_scalar(slot.type):
        return scalar_value(data[0][0], slot.type)
    image = _Image(layout)
    for piece, (datum, type_) in zip(slot.pieces, data, strict=True):
        image.store(piece.offset, type_, datum)
    return load_value(image.load, 0, slot.type)


def value_in_bytes(type_: SourceType, data: bytes, layout: Layout) -> object:
    """Any bytes that `data` lacks are zeros."""
    return load_value(_Image(layout, int.from_bytes(data, "little")).load, 0, type_)


class _Image:
    """Registers laid out as memory, so that they can be read as another type."""

    def __init__(self, layout: Layout, bits: int = 0) -> None:
        self._layout, self._bits, self._poison = layout, bits, 0

    def store(self, offset: int, type_: Type, datum: Datum) -> None:
        if isinstance(type_, AggregateType) and isinstance(datum, tuple):
            for n, member in enumerate(datum):
                self.store(offset + self._layout.offset(type_, n), type_.member(n), member)
            return
        width = self._layout.bits(type_)
        raw = datum if isinstance(type_, ByteType) and isinstance(datum, int) else to_raw(datum, width)
        self._bits |= (raw & LOW_MASK) << 8 * offset
        self._poison |= raw >> HIGH << 8 * offset

    def load(self, offset: int, type_: Type) -> Datum:
        mask = (1 << self._layout.bits(type_)) - 1
        return from_raw(self._bits >> 8 * offset & mask | (self._poison >> 8 * offset & mask) << HIGH, type_)


def format_value(value: object, type_: SourceType | None = None) -> str:
    """As a run line would spell it. A float gets the digits that its own precision needs."""
    if isinstance(value, tuple):
        types = (member.type for member in members(type_)) if isinstance(type_, Array | Record) else ()
        return "(" + ", ".join(map(format_value, value, chain(types, repeat(None)))) + ")"
    if isinstance(value, Fields):
        return "{ " + ", ".join(f"{name}: {format_value(each)}" for name, each in value.items()) + " }"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int) and isinstance(type_, Pointer):
        return hex(value & (1 << 8 * type_.size) - 1) if value else "null"
    if isinstance(value, float) and isinstance(type_, Real):
        return floats.shortest(value, 8 * type_.size)
    if isinstance(value, complex) and isinstance(type_, Complex):
        real, imaginary = (format_value(part, type_.part) for part in (value.real, value.imag))
        return f"{real}{'' if imaginary.startswith('-') else '+'}{imaginary}j"
    return "poison" if value is POISON else "void" if value is None else str(value)


def format_result(value: object, func: Function) -> str:
    """In plain IR, a result that is marked `zeroext` is shown unsigned."""
    signature, type_ = func.signature, result_type(func)
    if signature.result_passing.extend == "zeroext" and isinstance(type_, Integer) and type(value) is int:
        value = value & signature.result.mask if type_.sign == "signless" else value
    return format_value(value, type_)
