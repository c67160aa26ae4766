"""Reading and writing memory. This is all that the two lowerings do differently."""

from __future__ import annotations

from dataclasses import dataclass, replace

from irnb.frontend.place.emitter import Emitter
from irnb.frontend.place.types import Array, Member, Type
from irnb.ir import ops
from irnb.ir.places import Field, Index, Place, Projection, Subslice
from irnb.ir.types import I8, I64, int_type
from irnb.ir.values import Local, Value, const, poison


@dataclass(frozen=True, slots=True)
class Path:
    """An IR place with its operands, whose indices have been checked, and what it holds.

    For a `bitfield`, the place is that of the unit which the field shares with its neighbours.
    """

    place: Place
    operands: tuple[Value, ...]
    type: Type
    bitfield: Member | None = None

    @staticmethod
    def at(address: Value, type_: Type) -> Path:
        return Path(Place(type_.lowered), (address,), type_)

    def then(self, step: Projection, type_: Type, *index: Value) -> Path:
        return Path(replace(self.place, steps=(*self.place.steps, step)), self.operands + index, type_)

    def member(self, member: Member) -> Path:
        return replace(self.then(Field(member.slot), member.type), bitfield=member if member.width else None)

    def element(self, index: Value | int) -> Path:
        assert isinstance(self.type, Array)
        return self.then(Index(), self.type.element, const(I64, index) if isinstance(index, int) else index)

    def sliced(self, start: int, part: Type) -> Path:
        """A slice of a slice is one projection."""
        assert isinstance(part, Array)
        steps = self.place.steps
        if steps and isinstance(last := steps[-1], Subslice):
            steps, start = steps[:-1], start + last.start
        return Path(
            Place(self.place.root, (*steps, Subslice(start, start + part.length))), self.operands, part
        )

    @property
    def is_aligned(self) -> bool:
        """Whether it is a whole part of a local. Two such of one type are the same or apart."""
        plain = all(isinstance(step, Field | Index) for step in self.place.steps)
        return plain and isinstance(self.operands[0], Local)


class PlaceStorage:
    """Each access is one instruction, which names the whole path."""

    def __init__(self, at: Emitter) -> None:
        self.at = at

    def load(self, path: Path) -> Value:
        return self.at.place(ops.PLACE_READ, path.place, path.operands).reg

    def store(self, path: Path, value: Value) -> None:
        self.at.place(ops.PLACE_WRITE, path.place, [*path.operands, value])

    def address(self, path: Path) -> Value:
        if not path.place.steps:
            return path.operands[0]
        return self.at.place(ops.ADDRESS_OF, path.place, path.operands).reg

    def close(self) -> None:
        """Call this when the function is complete."""
        self.at.close()

    # What follows is built on `load`, `store` and `address`.

    def temporary(self, type_: Type, name: str = "tmp") -> Path:
        return Path.at(self.at.func.new_local(type_.lowered, name), type_)

    def read(self, path: Path) -> Value:
        value, field = self.load(path), path.bitfield
        if field is None or field.width is None:
            return value
        bits = self.at.value(ops.BITEXTRACT, value, field.shift, type=int_type(field.width))
        return self.at.resize(bits, field.type.lowered, field.type.signed)

    def write(self, path: Path, value: Value) -> None:
        """The unit of a bitfield is of a byte type, so neighbours that are poison do no harm."""
        if path.bitfield is not None:
            value = self.insert(self.load(path), path.bitfield, value)
        self.store(path, value)

    def insert(self, unit: Value, field: Member, value: Value) -> Value:
        assert field.width is not None
        return self.at.value(ops.BITINSERT, unit, self.at.resize(value, int_type(field.width)), field.shift)

    def copy(self, destination: Path, source: Path, fresh: bool) -> None:
        """`fresh`: the destination is new, and so apart from the source."""
        if not source.type.is_large:
            self.write(destination, self.read(source))
            return
        arrays = isinstance(source.type, Array)  # only slices of an array overlap in part
        may_overlap = arrays and not fresh and not (destination.is_aligned and source.is_aligned)
        op = ops.MEMMOVE if may_overlap else ops.MEMCPY
        self.at.effect(op, self.address(destination), self.address(source), self._size(source))

    def fill(self, path: Path, byte: Value) -> None:
        self.at.effect(ops.MEMSET, self.address(path), byte, self._size(path))

    def forget(self, path: Path) -> None:
        """Make it poison again, as a new variable is."""
        if path.type.is_large:
            self.fill(path, poison(I8))
        else:
            self.store(path, poison(path.type.lowered))

    def _size(self, path: Path) -> int:
        return self.at.func.module.layout.size(path.type.lowered)
