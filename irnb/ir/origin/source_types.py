"""The types that C and the place language give to values.

The IR's own types have no signs, and do not say what a pointer points to. These do. No pass reads
them: they serve whoever hands a value to a program or shows one. Sizes and offsets are those of
the module's ABI.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from irnb.ir.layout import Layout
from irnb.ir.types import I1, PTR, FloatType, SequenceType, StructType, Type


@dataclass(frozen=True)
class _Named:
    """`name` is as the source spells the type, and `size` counts bytes."""

    name: str
    size: int

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Integer(_Named):
    """An integer or an enum. Those of plain IR are "signless". `is_text` marks C's plain `char`."""

    bits: int
    sign: Literal["signed", "unsigned", "signless"]
    is_text: bool = False
    enumerators: tuple[tuple[str, int], ...] = ()

    @property
    def least(self) -> int:
        return 0 if self.sign == "unsigned" else -(1 << self.bits - 1)

    @property
    def most(self) -> int:
        return (1 << self.bits - 1) - 1 if self.sign == "signed" else (1 << self.bits) - 1

    def wrap(self, number: int) -> int:
        """The value that has the low bits of `number`."""
        return (number - self.least) % (1 << self.bits) + self.least


@dataclass(frozen=True)
class Boolean(_Named):
    pass


@dataclass(frozen=True)
class Real(_Named):
    pass


@dataclass(frozen=True)
class Complex(_Named):
    @property
    def part(self) -> Real:
        return Real(self.name, self.size // 2)


@dataclass(frozen=True)
class Opaque(_Named):
    """What we cannot look into: `void`, a function, an incomplete struct or a `long double`."""

    def __reduce__(self) -> str | tuple[object, ...]:
        return "VOID" if self is VOID else (Opaque, (self.name, self.size))


@dataclass(frozen=True)
class Pointer(_Named):
    """The pointee is found only when it is asked for, since a struct may point to itself."""

    find_pointee: Callable[[], SourceType]

    @cached_property
    def pointee(self) -> SourceType:
        return self.find_pointee()


@dataclass(frozen=True)
class Array(_Named):
    """The `length` is 0 if it is not known until the program runs."""

    element: SourceType
    length: int


@dataclass(frozen=True)
class Field:
    """A bitfield has a `width`, and starts `shift` bits into the byte at `offset`."""

    name: str
    type: SourceType
    offset: int
    width: int = 0
    shift: int = 0


@dataclass(frozen=True)
class Record(_Named):
    """A struct or a union."""

    fields: tuple[Field, ...]
    is_union: bool = False


SourceType: TypeAlias = Integer | Boolean | Real | Complex | Opaque | Pointer | Array | Record
VOID = Opaque("void", 0)


def integer_size(bits: int) -> int:
    """The bytes that an integer takes on the 64-bit targets."""
    return 1 << ((bits - 1) // 8).bit_length() if bits <= 64 else (bits + 63) // 64 * 8


def members(type_: Array | Record) -> Iterator[Field]:
    """The fields of a record, or the elements of an array as if they were fields."""
    if isinstance(type_, Record):
        return iter(type_.fields)
    return (Field(str(n), type_.element, n * type_.element.size) for n in range(type_.length))


def leaves(type_: SourceType, start: int = 0) -> Iterator[Field]:
    """Each member, however deep, that has no members of its own. Its offset counts from the outside."""
    if not isinstance(type_, Array | Record):
        yield Field("", type_, start)
        return
    for member in members(type_):
        if isinstance(member.type, Array | Record):
            yield from leaves(member.type, start + member.offset)
        else:
            yield Field(member.name, member.type, start + member.offset, member.width, member.shift)


def plain(type_: Type, layout: Layout) -> SourceType:
    """All that a type of the IR says by itself."""
    name, size = str(type_), layout.size(type_)
    match type_:
        case SequenceType():
            return Array(name, size, plain(type_.element, layout), type_.length)
        case StructType():
            fields = enumerate(zip(type_.field_names, type_.fields, strict=True))
            return Record(
                name, size, tuple(Field(n, plain(t, layout), layout.offset(type_, i)) for i, (n, t) in fields)
            )
        case FloatType():
            return Real(name, size)
    if type_ is PTR:
        return Pointer(name, size, lambda: VOID)
    if type_ is I1:
        return Boolean(name, size)
    return Integer(name, size, type_.bits, "signless") if type_.bits else VOID
