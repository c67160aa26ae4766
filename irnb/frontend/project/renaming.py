"""Other names for a module's symbols and struct types, so that it can join other modules."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from irnb.ir.function import Function
from irnb.ir.instructions import PlaceInstr
from irnb.ir.linkage import Structor
from irnb.ir.module import Global, Initializer
from irnb.ir.places import Deref, Place
from irnb.ir.signature import Signature
from irnb.ir.types import ArrayType, StructType, Type, array_of, struct_of
from irnb.ir.values import Poison, Symbol, poison, symbol


class Renaming:
    """`symbols` gives the address that a name now stands for. `structs` are those of the linked module.

    Two files may each have a `struct node` of their own. The second is entered under another name.
    """

    def __init__(self, symbols: Mapping[str, Symbol], structs: dict[str, StructType]) -> None:
        self._symbols, self._structs = symbols, structs
        self._types: dict[Type, Type] = {}

    def address(self, old: Symbol) -> Symbol:
        new = self._symbols.get(old.name)
        return old if new is None else symbol(new.name, new.offset + old.offset)

    def type(self, old: Type) -> Type:
        if old not in self._types:
            self._types[old] = self._rebuilt(old)
        return self._types[old]

    def signature(self, old: Signature) -> Signature:
        params = tuple(replace(p, type=self.type(p.type), pointee=self.type(p.pointee)) for p in old.params)
        return replace(old, params=params, result=self.type(old.result))

    def variable(self, old: Global) -> Global:
        return replace(old, type=self.type(old.type), init=self._initializer(old.init))

    def structor(self, old: Structor) -> Structor:
        return replace(old, function=self.address(symbol(old.function)).name)

    def edit_function(self, func: Function) -> None:
        imported = func.imported if func.is_as_imported else None
        func.signature = self.signature(func.signature)
        for local in func.locals:
            local.content = self.type(local.content)
        # A register may have several definitions, and its type must be translated only once.
        for reg in {*func.params, *(i.result for i in func.instructions() if i.result is not None)}:
            reg.type = self.type(reg.type)
        for instr in func.instructions():
            for position, arg in enumerate(instr.args):
                if isinstance(arg, Symbol):
                    instr.set_arg(position, self.address(arg))
                elif isinstance(arg, Poison):
                    instr.set_arg(position, poison(self.type(arg.type)))
            if isinstance(instr, PlaceInstr):
                steps = (
                    Deref(self.type(s.pointee)) if isinstance(s, Deref) else s for s in instr.place.steps
                )
                instr.place = Place(self.type(instr.place.root), tuple(steps))
        func.graph_changed()
        if imported is not None:  # its text still says what it means
            func.imported = replace(imported, version=func.version)

    def _rebuilt(self, old: Type) -> Type:
        if isinstance(old, ArrayType):
            return array_of(self.type(old.element), old.length)
        if not isinstance(old, StructType):
            return old
        fields = [self.type(field) for field in old.fields]
        new, count = struct_of(fields, old.name, old.field_names, old.packed), 1
        while old.name and self._structs.setdefault(new.name, new) is not new:
            count += 1
            new = struct_of(fields, f"{old.name}.{count}", old.field_names, old.packed)
        return new

    def _initializer(self, init: Initializer) -> Initializer:
        if isinstance(init, tuple):
            return tuple(map(self._initializer, init))
        return self.address(init) if isinstance(init, Symbol) else init
