"""Structs and function headings, which may be used before they are declared."""

from __future__ import annotations

from itertools import chain
from typing import Final

from irnb.frontend.place import syntax as s
from irnb.frontend.place.types import BOOL, SCALARS, UNIT, UNKNOWN, Array, Member, Pointer, Struct, Type
from irnb.ir import types as ir
from irnb.ir.checks.verifier import MAX_OBJECT_SIZE
from irnb.ir.layout import Layout
from irnb.support.diagnostics import Diagnostic, Location, did_you_mean
from irnb.support.names import Namer
from irnb.support.source import MAX_NESTING

_LIBRARY: Final = ("printf", "snprintf", "strtod", "strtof")  # what `print` is made of
_OTHER_SPELLINGS: Final = {
    "usize": "u64",
    "isize": "i64",
    "int": "i32",
    "long": "i64",
    "char": "u8",
    "float": "f32",
    "double": "f64",
    "void": "()",
}
MAX_BY_REFERENCE: Final = 255  # the arguments of a call are compared in pairs


class Declarations:
    """What a program declares, and the list that takes its mistakes."""

    def __init__(self, program: s.Program, mistakes: list[Diagnostic]) -> None:
        self.mistakes, self.unreadable, self.structs = mistakes, program.unreadable, program.structs
        self.functions: dict[str, s.Function] = {}
        self._layout = Layout()
        written: dict[Struct, s.StructSyntax] = {}
        for each in program.declared:
            if each.name in SCALARS:
                self.report(each.at, f"{each.name} is a built-in type")
            elif each.name in self.structs:
                self._twice(f"struct {each.name}", each.at, written[self.structs[each.name]].at)
            else:
                self.structs[each.name] = Struct(each.name)
                written[self.structs[each.name]] = each
        self._complete_structs(written)
        for function in program.functions:
            self._declare(function)

    def report(self, at: Location, message: str, hint: str = "") -> Type:
        """Gives the type of what has a mistake."""
        self.mistakes.append(Diagnostic(message, at, hint))
        return UNKNOWN

    def _twice(self, what: str, at: Location, first: Location) -> None:
        self.report(at, f"{what} is declared twice", f"the first is on line {first.line}")

    # Types

    def type(self, written: s.TypeSyntax) -> Type:
        """The type of a value, once every struct is complete."""
        return self.bounded(self._spelled(written), written.at)

    def _spelled(self, written: s.TypeSyntax) -> Type:
        if isinstance(written, s.PointerTo):
            pointee = self._spelled(written.pointee)
            return pointee if pointee is UNKNOWN else Pointer(pointee)
        if isinstance(written, s.ArrayOf):
            element = self._spelled(written.element)
            return element if element is UNKNOWN else self.array(element, written.length, written.at)
        name = written.name
        if found := SCALARS.get(name) or self.structs.get(name):
            return found
        if name in self.unreadable:
            return UNKNOWN
        if name == "()":
            return self.report(written.at, "only a function's result can be ()")
        if name in _OTHER_SPELLINGS:
            return self.report(written.at, f"unknown type {name}", f"write {_OTHER_SPELLINGS[name]}")
        return self.report(
            written.at, f"unknown type {name}", did_you_mean(name, chain(SCALARS, self.structs))
        )

    def array(self, element: Type, length: int, at: Location) -> Type:
        if length > MAX_OBJECT_SIZE:
            return self.report(at, f"an array has at most {MAX_OBJECT_SIZE:,} elements")
        return Array(element, length)

    def shallow(self, type_: Type, at: Location) -> Type:
        if type_.depth > MAX_NESTING:
            return self.report(at, f"this type is nested more than {MAX_NESTING} deep")
        return type_

    def bounded(self, type_: Type, at: Location) -> Type:
        """A type that is final, unless it is too deep or too large."""
        type_ = self.shallow(type_, at)
        if self._layout.size(type_.lowered) > MAX_OBJECT_SIZE:
            return self.report(at, f"{type_} takes more than 1 GiB")
        return type_

    # Structs

    def _complete_structs(self, written: dict[Struct, s.StructSyntax]) -> None:
        """Depth first, so that each is completed after those that it contains."""
        types = {field: self._spelled(field.type) for each in written.values() for field in each.fields}
        complete: dict[Struct, bool] = {}  # False while it is on the stack
        for root in written:
            stack = [] if root in complete else [(root, iter(written[root].fields))]
            while stack:
                struct, fields = stack[-1]
                complete[struct] = False
                field = next(fields, None)
                if field is None:
                    self._complete(struct, written[struct], types)
                    complete[stack.pop()[0]] = True
                    continue
                inner = types[field]
                while isinstance(inner, Array):
                    inner = inner.element
                if isinstance(inner, Struct) and inner not in complete:
                    stack.append((inner, iter(written[inner].fields)))
                elif isinstance(inner, Struct) and not complete[inner]:
                    message = f"{inner} contains itself, so it has no size"
                    types[field] = self.report(field.type.at, message, f"hold a pointer: *{inner}")

    def _complete(self, struct: Struct, written: s.StructSyntax, types: dict[s.FieldSyntax, Type]) -> None:
        """Bitfields that follow each other share a unit if their types are as wide, while they fit."""
        slots: list[tuple[ir.Type, list[str]]] = []
        first: dict[str, Location] = {}
        used = 0  # bits of the last slot, if that is a unit of bitfields
        for field in written.fields:
            if first.setdefault(field.name, field.at) is not field.at:
                self._twice(f"the field {field.name}", field.at, first[field.name])
                continue
            type_ = self.bounded(types[field], field.type.at)
            width = self._width(field, type_)
            unit = ir.byte_type(max(8, type_.lowered.bits)) if width else type_.lowered
            if not (width and used and slots[-1][0] is unit and used + width <= unit.bits):
                slots.append((unit, []))
                used = 0
            slots[-1][1].append(field.name)
            struct.members[field.name] = Member(field.name, type_, len(slots) - 1, width, used)
            used += width or 0
        namer = Namer("_")
        for name in struct.members:
            namer.claim(name)
        names = [held[0] if len(held) == 1 else namer.claim("_".join(held[:3])) for _, held in slots]
        struct.lowered = ir.struct_of([unit for unit, _ in slots], struct.name, names)
        members = struct.members.values()
        struct.depth = 1 + max((member.type.depth for member in members), default=0)
        struct.weight = max(1, sum({member.slot: member.type.weight for member in members}.values()))

    def _width(self, field: s.FieldSyntax, type_: Type) -> int | None:
        if field.width is None or type_ is UNKNOWN:
            return None
        if type_.kind not in ("integer", "bool"):
            self.report(field.type.at, f"a bitfield is an integer or a bool, not {type_}")
        elif not 1 <= field.width <= type_.lowered.bits:
            allowed = "1 bit" if type_ is BOOL else f"from 1 to {type_.lowered.bits} bits"
            self.report(field.at, f"a bitfield of {type_} has {allowed}, not {field.width}")
        else:
            return field.width
        return None

    # Functions

    def _declare(self, function: s.Function) -> None:
        name, first = function.name, self.functions.setdefault(function.name, function)
        if first is not function:
            self._twice(f"fn {name}", function.at, first.at)
        elif name == "print":
            self.report(function.at, "print is built in", "choose another name")
        elif name in _LIBRARY:
            self.report(function.at, f"print needs the C library's {name}", "choose another name")
        if sum(bool(param.mode) for param in function.params) > MAX_BY_REFERENCE:
            self.report(function.at, f"{name} has more than {MAX_BY_REFERENCE} inout and borrow parameters")
        seen: dict[str, s.Variable] = {}
        for param in function.params:
            assert param.written_type is not None
            param.type = self.type(param.written_type)
            if seen.setdefault(param.name, param) is not param and param.name != "_":
                self.report(param.at, f"there are two parameters named {param.name}")
        result = function.written_result
        is_unit = isinstance(result, s.TypeName) and result.name == "()"
        function.result = UNIT if result is None or is_unit else self.type(result)
