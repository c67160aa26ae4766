"""The old lowering, which has no places. It is kept so that its cost can be measured.

    arr[i].x            %1: [P; 3] = load $arr;  %2 = index_get %1, %i;  %3 = field_get %2, 0
    arr[i].x = v        %1 = mul %i, 8;  %2 = ptradd $arr, %1;  store %2, %v

A read starts from a value, so it loads the whole variable. A write starts from a slot.
"""

from __future__ import annotations

from irnb.frontend.place.storage import Path, PlaceStorage
from irnb.ir import ops
from irnb.ir.checks.typecheck import MAX_LEAVES
from irnb.ir.places import Deref, Field, Index, Place, Subslice
from irnb.ir.types import I64, ArrayType
from irnb.ir.values import Const, Value, const, poison
from irnb.passes.base import Log
from irnb.passes.memory.lower_places import lower_places
from irnb.support.diagnostics import Error


class SlotStorage(PlaceStorage):
    def load(self, path: Path) -> Value:
        path, at = self._past_pointers(path), self.at
        if path.place.root.leaves > MAX_LEAVES:
            message = f"the old lowering would load all {path.place.root.leaves:,} elements here"
            raise Error(message, at.location, f"a value holds at most {MAX_LEAVES:,}; try a smaller array")
        value, start = at.value(ops.LOAD, path.operands[0], type=path.place.root), 0
        for step, _, position in path.place.walk():
            if isinstance(step, Subslice):
                start += step.start
            elif isinstance(step, Field):
                value = at.value(ops.FIELD_GET, value, step.index)
            else:
                value, start = self._element(value, path.operands[position], start), 0
        wanted = path.place.type
        if value.type is wanted:
            return value
        assert isinstance(wanted, ArrayType)  # a slice, which is put together from its elements
        part: Value = poison(wanted)
        for number in range(wanted.length):
            part = at.value(ops.INSERTVALUE, part, self._element(value, const(I64, number), start), number)
        return part

    def _element(self, array: Value, index: Value, start: int) -> Value:
        assert isinstance(array.type, ArrayType)
        if start:
            wide = self.at.resize(index, I64)
            if isinstance(wide, Const):
                index = const(I64, wide.bits + start)
            else:
                index = self.at.value(ops.ADD, wide, start)
        if not array.type.length:  # the check before this has trapped
            return poison(array.type.element)
        return self.at.value(ops.INDEX_GET, array, index)

    def store(self, path: Path, value: Value) -> None:
        super().store(self._past_pointers(path), value)

    def address(self, path: Path) -> Value:
        return super().address(self._past_pointers(path))

    def close(self) -> None:
        """Only writes and addresses were made as places, and each is a slot plus an offset."""
        super().close()
        lower_places(self.at.func, Log())

    def _past_pointers(self, path: Path) -> Path:
        """The same place with no `Deref`: the pointers on the way are read, the old way."""
        steps = path.place.steps
        for number, step in reversed(list(enumerate(steps))):
            if isinstance(step, Deref):
                count = 1 + sum(isinstance(each, Index) for each in steps[:number])
                before, after = (
                    Place(path.place.root, steps[:number]),
                    Place(step.pointee, steps[number + 1 :]),
                )
                pointer = self.load(Path(before, path.operands[:count], path.type))
                return Path(after, (pointer, *path.operands[count:]), path.type)
        return path
