"""The `source` lines of the linear text, which `ir/text/source_printer.py` writes."""

from __future__ import annotations

import re
from functools import partial

from irnb.frontend.linear.syntax import Syntax
from irnb.ir.origin.prototype import Prototype, Variable
from irnb.ir.origin.source_types import (
    VOID,
    Array,
    Boolean,
    Complex,
    Field,
    Integer,
    Opaque,
    Pointer,
    Real,
    Record,
    SourceType,
    integer_size,
)
from irnb.support.source import MAX_NESTING
from irnb.support.tokens import Token

_INTEGER = re.compile(r"([iu])([1-9][0-9]{0,3})")


class SourceTypeReader:
    """A pointer may name a record that is declared later. A value may not."""

    def __init__(self, text: Syntax) -> None:
        self._text = text
        self._prototypes: dict[str, Prototype] = {}
        self._records: dict[str, Record] = {}
        self._depths: dict[str, int] = {}
        self._pointed_to: dict[str, Token] = {}

    def item(self) -> None:
        """What follows the word `source`."""
        text = self._text
        if text.next.text in ("struct", "union"):
            self._record()
        else:
            token = text.expect_kind("symbol", "a function's name, struct or union")
            text.expect("(")
            params = text.separated(lambda: Variable(self._name(), self._type()), ")")
            result = self._type() if text.accept("->") else VOID
            if text.name(token) in self._prototypes:
                raise text.error(token, f"{token.text} has two source lines")
            self._prototypes[text.name(token)] = Prototype(tuple(params), result)
        text.end_line()

    def finish(self) -> None:
        for name, token in self._pointed_to.items():
            if name not in self._records:
                self._text.report(token, f"no source line declares {name}")
        self._text.module.prototypes = self._prototypes

    def _name(self) -> str:
        text = self._text
        if text.peek(1).text != ":":
            return ""
        name = text.name(text.label("a name"))
        text.expect(":")
        return name

    def _record_name(self) -> tuple[str, Token]:
        keyword, token = self._text.take().text, self._text.label("a name")
        return f"{keyword} {self._text.name(token)}", token

    def _record(self) -> None:
        text = self._text
        name, token = self._record_name()
        text.expect("size")
        size = text.count()
        text.expect("{")
        fields = text.separated(partial(self._field, size), "}")
        if name in self._records:
            raise text.error(token, f"{name} has two source lines")
        self._depths[name] = 1 + max((self._depth(field.type) for field in fields), default=0)
        if self._depths[name] > MAX_NESTING:
            raise text.error(token, f"this is nested more than {MAX_NESTING} deep")
        self._records[name] = Record(name, size, tuple(fields), name.startswith("union"))

    def _depth(self, type_: SourceType) -> int:
        if isinstance(type_, Array):
            return 1 + self._depth(type_.element)
        return self._depths[type_.name] if isinstance(type_, Record) else 0

    def _field(self, room: int) -> Field:
        text, start = self._text, self._text.next
        name, type_ = self._name(), self._type()
        text.expect("at")
        offset, shift, end = text.count(), 0, 8 * type_.size
        if not text.accept("bits"):
            field = Field(name, type_, offset)
        else:
            shift = text.count()
            text.expect("..")
            end = text.count()
            if not isinstance(type_, Integer | Boolean) or not 0 < end - shift <= 8 * type_.size:
                raise text.error(start, f"these bits are not those of a field of type {type_}")
            field = Field(name, type_, offset, end - shift, shift)
        if 8 * offset + end > 8 * room:
            raise text.error(start, f"this member does not lie within {room} bytes")
        return field

    def _type(self) -> SourceType:
        text = self._text
        with text.nested():
            if text.accept("*"):
                return self._pointer()
            if text.accept("["):
                element = self._type()
                text.expect(";")
                length = text.count()
                text.expect("]")
                return Array(f"[{element}; {length}]", element.size * length, element, length)
        if text.next.text in ("struct", "union"):
            name, token = self._record_name()
            if name not in self._records:
                raise text.error(token, f"no source line above declares {name}")
            return self._records[name]
        return self._scalar()

    def _pointer(self) -> Pointer:
        size = self._text.module.layout.pointer_size
        if self._text.next.text in ("struct", "union"):
            name, token = self._record_name()
            self._pointed_to.setdefault(name, token)
            return Pointer(f"*{name}", size, partial(self._records.__getitem__, name))
        pointee = self._type()
        return Pointer(f"*{pointee}", size, lambda: pointee)

    def _scalar(self) -> SourceType:
        text = self._text
        word = (token := text.take()).text
        if integer := _INTEGER.fullmatch(word):
            bits = int(integer[2])
            return Integer(word, integer_size(bits), bits, "signed" if integer[1] == "i" else "unsigned")
        match word:
            case "char":
                return Integer(word, 1, 8, "unsigned" if text.accept("unsigned") else "signed", is_text=True)
            case "bool":
                return Boolean(word, 1)
            case "f32" | "f64":
                return Real(word, int(word[1:]) // 8)
            case "complex" if text.next.text in ("f32", "f64"):
                part = text.take().text
                return Complex(f"complex {part}", int(part[1:]) // 4)
            case "opaque":
                return Opaque(word, text.count())
            case "void":
                return VOID
        raise text.error(
            token, f"expected a source type, not {token}", "such as u8, f32, *i32 or struct point"
        )
