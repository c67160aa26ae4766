"""The language's types, in the form that a module keeps."""

from __future__ import annotations

from functools import partial

from irnb.frontend.place import types
from irnb.ir.layout import Layout
from irnb.ir.origin import source_types as kept


class TypeKeeper:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._structs: dict[types.Struct, kept.Record] = {}

    def keep(self, type_: types.Type) -> kept.SourceType:
        name, size = str(type_), self._layout.size(type_.lowered)
        match type_:
            case types.Pointer():
                return kept.Pointer(name, size, partial(self.keep, type_.pointee))
            case types.Array():
                return kept.Array(name, size, self.keep(type_.element), type_.length)
            case types.Struct():
                if type_ not in self._structs:
                    fields = tuple(self._field(type_, member) for member in type_.members.values())
                    self._structs[type_] = kept.Record(name, size, fields)
                return self._structs[type_]
        if type_.kind == "integer":
            return kept.Integer(name, size, 8 * size, "signed" if type_.signed else "unsigned")
        if type_.kind == "float":
            return kept.Real(name, size)
        return kept.Boolean(name, size) if type_.kind == "bool" else kept.VOID

    def _field(self, struct: types.Struct, member: types.Member) -> kept.Field:
        byte, shift = divmod(member.shift, 8)
        offset = self._layout.offset(struct.lowered, member.slot) + byte
        return kept.Field(member.name, self.keep(member.type), offset, member.width or 0, shift)
