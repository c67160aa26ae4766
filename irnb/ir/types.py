"""Types. Each exists once, so `is` compares them."""

from __future__ import annotations

import re
import threading
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from typing import Final, TypeVar
from weakref import WeakValueDictionary

from irnb.support.diagnostics import Error
from irnb.support.names import spell_field, spell_label

MAX_BITS: Final = 64
MAX_LANES: Final = 1024

_Key = TypeVar("_Key", bound=Hashable)
_Item = TypeVar("_Item")
_INTERNING: Final = threading.RLock()


class Type:
    """`bits` and `mask` describe integers, bytes and floats; a `Layout` sizes the rest.

    `leaves` counts the scalars in a value of the type.
    """

    __slots__ = ("__weakref__", "bits", "leaves", "mask", "text")

    def __init__(self, text: str, bits: int = 0, leaves: int = 1) -> None:
        self.text = text
        self.bits = bits
        self.mask = (1 << bits) - 1
        self.leaves = leaves

    def __repr__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[object, ...]:
        return scalar_named, (self.text,)

    @property
    def lane(self) -> Type:
        """The element of a vector. Any other type is its own."""
        return self


class IntType(Type):
    __slots__ = ()


class ByteType(Type):
    """Raw bits, each of which may be poison on its own."""

    __slots__ = ()


class FloatType(Type):
    __slots__ = ()


class PointerType(Type):
    __slots__ = ()


class AggregateType(Type):
    __slots__ = ()

    def __len__(self) -> int:
        raise NotImplementedError

    def __bool__(self) -> bool:
        return True

    def member(self, index: int) -> Type:
        raise NotImplementedError


class SequenceType(AggregateType):
    """An array or a vector. The two lie alike in memory."""

    __slots__ = ("element", "length")

    def __init__(self, text: str, element: Type, length: int) -> None:
        super().__init__(text, leaves=element.leaves * length)
        self.element = element
        self.length = length

    def __len__(self) -> int:
        return self.length

    def member(self, index: int) -> Type:
        return self.element


class ArrayType(SequenceType):
    __slots__ = ()

    def __init__(self, element: Type, length: int) -> None:
        super().__init__(f"[{element}; {length}]", element, length)

    def __reduce__(self) -> tuple[object, ...]:
        return array_of, (self.element, self.length)


class VectorType(SequenceType):
    """Integers or floats that opcodes take lane by lane. As for any aggregate, `bits` is 0."""

    __slots__ = ()

    def __init__(self, element: Type, length: int) -> None:
        super().__init__(f"<{length} x {element}>", element, length)

    @property
    def lane(self) -> Type:
        return self.element

    def __reduce__(self) -> tuple[object, ...]:
        return vector_of, (self.element, self.length)


class StructType(AggregateType):
    """A struct. One without a name is spelled out where it is used, and numbers its fields."""

    __slots__ = ("field_names", "fields", "name", "packed")

    def __init__(
        self, fields: tuple[Type, ...], name: str, field_names: tuple[str, ...], packed: bool
    ) -> None:
        if not name:
            text = ("packed " if packed else "") + "{" + ", ".join(f.text for f in fields) + "}"
        else:
            reserved = _RESERVED.fullmatch(name) is not None
            text = f'"{name}"' if reserved else spell_label(name)
        super().__init__(text, leaves=sum(field.leaves for field in fields))
        self.fields = fields
        self.name = name
        self.field_names = field_names
        self.packed = packed

    def __len__(self) -> int:
        return len(self.fields)

    def member(self, index: int) -> Type:
        return self.fields[index]

    def declaration(self) -> str:
        pairs = zip(self.field_names, self.fields, strict=True)
        body = ", ".join(f"{spell_field(name)}: {field}" for name, field in pairs)
        return f"{'packed ' if self.packed else ''}struct {self} {{ {body} }}"

    def __reduce__(self) -> tuple[object, ...]:
        return struct_of, (self.fields, self.name, self.field_names, self.packed)


_RESERVED = re.compile(r"[ibf]?\d+|ptr|void|packed|poison|null|true|false|inf|nan|zero")
_INTS = [IntType(f"i{bits}", bits) for bits in range(1, MAX_BITS + 1)]
_BYTES = [ByteType(f"b{bits}", bits) for bits in range(1, MAX_BITS + 1)]
_ARRAYS: WeakValueDictionary[tuple[Type, int], ArrayType] = WeakValueDictionary()
_VECTORS: WeakValueDictionary[tuple[Type, int], VectorType] = WeakValueDictionary()
_STRUCTS: WeakValueDictionary[tuple[object, ...], StructType] = WeakValueDictionary()

I1: Final = _INTS[0]
I8: Final = _INTS[7]
I16: Final = _INTS[15]
I32: Final = _INTS[31]
I64: Final = _INTS[63]
F32: Final = FloatType("f32", 32)
F64: Final = FloatType("f64", 64)
PTR: Final = PointerType("ptr", MAX_BITS)  # the widest that any layout makes it
VOID: Final = Type("void", leaves=0)

SCALARS: Final[dict[str, Type]] = {t.text: t for t in (*_INTS, *_BYTES, F32, F64, PTR, VOID)}


def intern(table: WeakValueDictionary[_Key, _Item], key: _Key, fresh: _Item) -> _Item:
    """Enter `fresh` in the table and return it, unless another thread has just entered its equal."""
    with _INTERNING:
        return table.setdefault(key, fresh)


def scalar_named(name: str) -> Type:
    if name not in SCALARS:
        raise Error(f"unknown type {name}", hint="types are i1 to i64, b1 to b64, f32, f64 and ptr")
    return SCALARS[name]


def int_type(bits: int) -> Type:
    return _INTS[bits - 1] if 1 <= bits <= MAX_BITS else scalar_named(f"i{bits}")


def byte_type(bits: int) -> Type:
    return _BYTES[bits - 1] if 1 <= bits <= MAX_BITS else scalar_named(f"b{bits}")


def array_of(element: Type, length: int) -> ArrayType:
    key = (element, length)
    return _ARRAYS.get(key) or intern(_ARRAYS, key, ArrayType(*key))


@lru_cache(maxsize=256)  # which keeps those alive that a pass makes and drops again and again
def vector_of(lane: Type, length: int) -> VectorType:
    key = (lane, length)
    if (known := _VECTORS.get(key)) is not None:
        return known
    if not isinstance(lane, IntType | FloatType):
        raise Error(f"the lanes of a vector are integers or floats, not {lane}")
    if not 1 <= length <= MAX_LANES:
        raise Error(f"a vector has 1 to {MAX_LANES} lanes, not {length}")
    return intern(_VECTORS, key, VectorType(*key))


def with_lane(shape: Type, lane: Type) -> Type:
    """A vector of `lane` that is as long as `shape`, or `lane` itself if `shape` is no vector."""
    return vector_of(lane, shape.length) if isinstance(shape, VectorType) else lane


def struct_of(
    fields: Iterable[Type], name: str = "", field_names: Sequence[str] = (), packed: bool = False
) -> StructType:
    members = tuple(fields)
    names = tuple(field_names) if name and field_names else tuple(map(str, range(len(members))))
    key = (members, name, names, packed)
    return _STRUCTS.get(key) or intern(_STRUCTS, key, StructType(*key))
