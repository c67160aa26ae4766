"""Places: a typed base in memory, and the projections that lead to a part of it.

The base's address and the run-time indices are operands of the instruction, in that order, so
that uses are found and replaced as anywhere else.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from irnb.ir.types import PTR, ArrayType, StructType, Type, array_of
from irnb.support.diagnostics import Error


@dataclass(frozen=True, slots=True)
class Field:
    """`.name`, by the field's number."""

    index: int


@dataclass(frozen=True, slots=True)
class Index:
    """`[%i]` or `[3]`. The index is the next operand, read as unsigned."""


@dataclass(frozen=True, slots=True)
class Deref:
    """`(*place: T)`: the T that the pointer in a place points to."""

    pointee: Type


@dataclass(frozen=True, slots=True)
class Subslice:
    """`[start..end]`: a shorter array."""

    start: int
    end: int


Projection: TypeAlias = Field | Index | Deref | Subslice


def project(type_: Type, step: Projection) -> Type:
    """The type that `step` leads to from `type_`."""
    match step:
        case Field(index) if isinstance(type_, StructType) and 0 <= index < len(type_):
            return type_.fields[index]
        case Field(index):
            raise Error(f"{type_} has no field {index}")
        case Deref(pointee) if type_ is PTR:
            return pointee
        case Deref():
            raise Error(f"only a ptr can be dereferenced, not {type_}")
        case _ if not isinstance(type_, ArrayType):
            raise Error(f"only an array can be indexed, not {type_}")
    assert isinstance(type_, ArrayType)
    if not isinstance(step, Subslice):
        return type_.element
    if not 0 <= step.start <= step.end <= type_.length:
        raise Error(f"{step.start}..{step.end} is not a part of {type_}")
    return array_of(type_.element, step.end - step.start)


@dataclass(frozen=True, slots=True)
class Place:
    root: Type
    steps: tuple[Projection, ...] = ()

    @property
    def type(self) -> Type:
        type_ = self.root
        for step in self.steps:
            type_ = project(type_, step)
        return type_

    @property
    def operand_count(self) -> int:
        return 1 + sum(isinstance(step, Index) for step in self.steps)

    def walk(self) -> Iterator[tuple[Projection, Type, int]]:
        """Each step, the type that it starts from, and for an `Index` the operand's position."""
        type_, position = self.root, 0
        for step in self.steps:
            if isinstance(step, Index):
                position += 1
            yield step, type_, position
            type_ = project(type_, step)
