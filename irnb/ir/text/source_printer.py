"""The `source` lines that end a module's text. Without them, its text would take and give other values.

    source struct point size 8 { x: i32 at 0, y: i32 at 4 }
    source @move(p: *struct point, by: u8) -> u32

They hold only what a call from Python needs, and not the types of variables.
"""

from __future__ import annotations

from irnb.ir.module import Module
from irnb.ir.origin.prototype import bind
from irnb.ir.origin.source_types import (
    VOID,
    Array,
    Boolean,
    Complex,
    Field,
    Integer,
    Pointer,
    Real,
    Record,
    SourceType,
    integer_size,
)
from irnb.support.names import Namer, spell, spell_field, spell_label


def format_source_types(module: Module) -> list[str]:
    """A function is left out if plain IR says as much, and so is a `main` that takes a command line."""
    printer, lines = _Printer(), []
    for func in module:
        if (binding := bind(func)) is None:
            continue
        types = [slot.type for slot in binding.params]
        is_program = func.name == "main" and (not types or any(isinstance(each, Pointer) for each in types))
        is_plain = all(_is_plain(each) for each in types) and _is_plain(binding.result.type, is_result=True)
        if is_plain or (is_program and _is_plain(binding.result.type, is_result=True)):
            continue
        params = ", ".join(_named(slot.name, printer.type(slot.type)) for slot in binding.params)
        result = "" if binding.result.type is VOID else f" -> {printer.type(binding.result.type)}"
        lines.append(f"source @{spell(func.name)}({params}){result}")
    return printer.declarations() + lines


def _is_plain(type_: SourceType, is_result: bool = False) -> bool:
    is_signed = isinstance(type_, Integer) and type_.sign == "signed" and type_.size <= 8
    return (
        type_ is VOID or isinstance(type_, Boolean) or (is_result and (is_signed or isinstance(type_, Real)))
    )


def _named(name: str, type_: str) -> str:
    return f"{spell_field(name)}: {type_}" if name else type_


class _Printer:
    def __init__(self) -> None:
        self._namer = Namer()
        self._labels: dict[tuple[str, int], str] = {}  # a typedef of a record shares its tuple of fields
        self._records: list[Record] = []
        self._declared: dict[str, str] = {}

    def type(self, type_: SourceType) -> str:
        stars = ""
        while isinstance(type_, Pointer) and len(stars) < 20:
            stars, type_ = stars + "*", type_.pointee
        return stars + self._pointee(type_)

    def declarations(self) -> list[str]:
        """Each record comes after those that it contains. Declaring one may mention others."""
        for record in self._records:
            self._declare(record)
        return list(self._declared.values())

    def _pointee(self, type_: SourceType) -> str:
        match type_:
            case Integer(is_text=True):
                return "char" if type_.sign == "signed" else "char unsigned"
            case Integer() if type_.size == integer_size(type_.bits):
                return f"{'u' if type_.sign == 'unsigned' else 'i'}{type_.bits}"
            case Boolean():
                return "bool"
            case Real():
                return f"f{8 * type_.size}"
            case Complex():
                return f"complex f{8 * type_.part.size}"
            case Array():
                return f"[{self.type(type_.element)}; {type_.length}]"
            case Record():
                return self._label(type_)
        return f"opaque {type_.size}" if type_.size else "void"

    def _label(self, record: Record) -> str:
        key, keyword = (record.name, id(record.fields)), "union" if record.is_union else "struct"
        if key not in self._labels:
            name = record.name.removeprefix(keyword + " ") if record.name != keyword else "unnamed"
            self._labels[key] = f"{keyword} {spell_label(self._namer.claim(name))}"
            self._records.append(record)
        return self._labels[key]

    def _declare(self, record: Record) -> None:
        if (label := self._label(record)) not in self._declared:
            fields = ", ".join([self._field(field) for field in record.fields])
            self._declared[label] = f"source {label} size {record.size} {{ {fields} }}"

    def _field(self, field: Field) -> str:
        text, inner = f"{_named(field.name, self.type(field.type))} at {field.offset}", field.type
        while isinstance(inner, Array):
            inner = inner.element
        if isinstance(inner, Record):
            self._declare(inner)
        return f"{text} bits {field.shift}..{field.shift + field.width}" if field.width else text
