"""LLVM's types, and what stands for each in registers, in calls and in memory."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import Enum, auto

from irnb.ir.types import (
    I64,
    MAX_LANES,
    PTR,
    ArrayType,
    FloatType,
    IntType,
    StructType,
    Type,
    VectorType,
    int_type,
    struct_of,
    vector_of,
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
    def is_native(self) -> bool:
        """Whether the IR has this scalar or vector, so that its instructions need no expansion."""
        return self.kind is Kind.SCALAR or isinstance(self.value, VectorType)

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
    if isinstance(type_, VectorType):
        return type_.length * type_.lane.bits
    return sum(map(width, type_.fields)) if isinstance(type_, StructType) else type_.bits


def vector_type(lane: Type, length: int) -> Type:
    """What holds a vector. Ours cannot be very long, nor hold pointers, bytes or wide integers.

    Such a vector is a struct of its lanes, with a name such as `vector.4xptr` that says so.
    """
    if isinstance(lane, IntType | FloatType) and length <= MAX_LANES:
        return vector_of(lane, length)
    return struct_of([lane] * length, f"vector.{length}x{lane if lane.bits else f'i{width(lane)}'}")


def holds_vector(type_: Type) -> bool:
    if isinstance(type_, StructType) and type_.leaves:
        return _VECTOR_NAME.fullmatch(type_.name) is not None or any(map(holds_vector, set(type_.fields)))
    return holds_vector(type_.element) if isinstance(type_, ArrayType) else isinstance(type_, VectorType)
