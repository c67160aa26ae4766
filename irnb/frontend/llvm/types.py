"""LLVM's types, and what stands for each in registers, in calls and in memory."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import Enum, auto

from irnb.ir.types import (
    I64,
    PTR,
    ArrayType,
    IntType,
    StructType,
    Type,
    int_type,
    struct_of,
)

_VECTOR_NAME = re.compile(r"vector\.\d+x\w+")


class Kind(Enum):
    SCALAR = auto()
    WIDE = auto()  # an integer of more than 64 bits; its members are its limbs, lowest first
    VECTOR = auto()
    ARRAY = auto()
    STRUCT = auto()


@dataclass(slots=True, eq=False)
class LlvmType:
    """`value` holds it in a register, `passed` in a call, and `storage` lays it out in memory.

    A type with a `refusal` can have room made for it, but no value.
    """

    text: str
    kind: Kind
    size: int
    align: int
    value: Type
    passed: Type
    storage: Type
    members: tuple[LlvmType, ...] = ()  # of an array or vector, only one
    offsets: tuple[int, ...] = ()
    length: int = 0
    refusal: str = ""
    depth: int = 0
    holds_wide: bool = False  # whether it is, or has in it, an integer of more than 64 bits

    @property
    def is_integer(self) -> bool:
        return self.kind is Kind.WIDE or isinstance(self.value, IntType)

    @property
    def lane(self) -> LlvmType:
        """The element of a vector. Anything else is its own."""
        return self.members[0] if self.kind is Kind.VECTOR else self

    @property
    def lane_count(self) -> int:
        return self.length if self.kind is Kind.VECTOR else 0

    @property
    def is_bit_packed(self) -> bool:
        """Whether it is a vector whose lanes lie closer than those of an array, as in `<8 x i1>`."""
        lane = self.lane
        return self.kind is Kind.VECTOR and lane.value is not PTR and width(lane.value) != 8 * lane.size

    def member(self, index: int) -> LlvmType:
        return self.members[index if self.offsets else 0]

    def offset(self, index: int) -> int:
        return self.offsets[index] if self.offsets else index * self.members[0].size


def integer_type(bits: int) -> Type:
    """What holds an integer of any width. Only the top limb may be narrower than 64 bits."""
    if bits <= 64:
        return int_type(bits)
    return struct_of([I64] * ((bits - 1) // 64) + [int_type((bits - 1) % 64 + 1)])


def width(type_: Type) -> int:
    """The bits of a scalar, or of all limbs or lanes together."""
    return sum(map(width, type_.fields)) if isinstance(type_, StructType) else type_.bits


def vector_type(lane: Type, length: int) -> StructType:
    """What holds a vector: a struct of its lanes, with a name such as `vector.4xi32` that says so."""
    return struct_of([lane] * length, f"vector.{length}x{lane if lane.bits else f'i{width(lane)}'}")


def is_vector(type_: Type) -> bool:
    return isinstance(type_, StructType) and _VECTOR_NAME.fullmatch(type_.name) is not None


def holds_vector(type_: Type) -> bool:
    if isinstance(type_, StructType) and type_.leaves:
        return is_vector(type_) or any(map(holds_vector, set(type_.fields)))
    return isinstance(type_, ArrayType) and holds_vector(type_.element)
