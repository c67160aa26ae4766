"""Sizes, alignments and offsets, as C lays them out."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final

from irnb.ir.types import PTR, AggregateType, SequenceType, StructType, Type, VectorType, int_type


def align_up(value: int, alignment: int) -> int:
    return (value + alignment - 1) // alignment * alignment


@dataclass(frozen=True, slots=True)
class _Shape:
    size: int
    align: int
    offsets: tuple[int, ...] = ()


@dataclass(frozen=True)
class Layout:
    """A module's data layout: the size of a pointer, and the most that a scalar is aligned."""

    pointer_size: int = 8
    max_align: int = 8
    _shapes: dict[Type, _Shape] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def intptr(self) -> Type:
        """The integer type as wide as a pointer."""
        return int_type(self.pointer_size * 8)

    def bits(self, scalar: Type) -> int:
        return self.pointer_size * 8 if scalar is PTR else scalar.bits

    def total_bits(self, type_: Type) -> int:
        """The width of a scalar, or of all the lanes of a vector, as `bitcast` counts it."""
        return type_.length * type_.element.bits if isinstance(type_, VectorType) else self.bits(type_)

    def size(self, type_: Type) -> int:
        """The distance between two neighbours in an array."""
        return self._shape(type_).size

    def stored_size(self, type_: Type) -> int:
        """The bytes that a load or store touches: three for an i24, whose `size` is four."""
        if type_ is PTR:
            return self.pointer_size
        return (type_.bits + 7) // 8 if type_.bits else self.size(type_)

    def align(self, type_: Type) -> int:
        return self._shape(type_).align

    def offset(self, aggregate: AggregateType, index: int) -> int:
        if isinstance(aggregate, SequenceType):
            return index * self.size(aggregate.element)
        return self._shape(aggregate).offsets[index]

    def member_at(self, aggregate: AggregateType, offset: int) -> int:
        """The number of the member that a byte is in, or in the padding after."""
        if isinstance(aggregate, SequenceType):
            return offset // self.size(aggregate.element)
        return bisect_right(self._shape(aggregate).offsets, offset) - 1

    def leaves(self, type_: Type, start: int = 0) -> Iterator[tuple[int, Type]]:
        """The offset and type of each scalar in `type_`, in order."""
        if isinstance(type_, AggregateType):
            for index in range(len(type_) if type_.leaves else 0):
                yield from self.leaves(type_.member(index), start + self.offset(type_, index))
        elif type_.leaves:
            yield start, type_

    def _shape(self, type_: Type) -> _Shape:
        shape = self._shapes.get(type_)
        if shape is None:
            shape = self._shapes[type_] = self._measure(type_)
        return shape

    def _measure(self, type_: Type) -> _Shape:
        if isinstance(type_, SequenceType):
            element = self._shape(type_.element)
            return _Shape(element.size * type_.length, element.align)
        if isinstance(type_, StructType):
            end, alignment, offsets = 0, 1, []
            for member in map(self._shape, type_.fields):
                member_align = 1 if type_.packed else member.align
                offsets.append(align_up(end, member_align))
                end, alignment = offsets[-1] + member.size, max(alignment, member_align)
            return _Shape(align_up(end, alignment), alignment, tuple(offsets))
        if not type_.bits:
            return _Shape(0, 1)
        size = 1 << (self.stored_size(type_) - 1).bit_length()
        return _Shape(size, min(size, self.max_align))


MAX_ALIGN: Final = 1 << 22  # of a global or local; the emulator loads code at this address
