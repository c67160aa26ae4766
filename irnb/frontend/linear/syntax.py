"""Tokens, names, types and literals of the linear text."""

from __future__ import annotations

import math
from itertools import chain
from typing import Final

from irnb.ir.layout import MAX_ALIGN
from irnb.ir.module import Module
from irnb.ir.semantics import floats
from irnb.ir.signature import PLAIN, Passing
from irnb.ir.types import (
    I1,
    PTR,
    SCALARS,
    VOID,
    FloatType,
    StructType,
    Type,
    VectorType,
    array_of,
    struct_of,
    vector_of,
)
from irnb.ir.values import (
    Const,
    Constant,
    Poison,
    Symbol,
    const,
    const_bits,
    fits,
    poison,
    symbol,
    vector_const,
)
from irnb.support.diagnostics import Diagnostic, Error, Source, did_you_mean, plural
from irnb.support.names import BARE_NAME, decode
from irnb.support.source import MAX_NESTING
from irnb.support.tokens import END, NEWLINE, STRING, Lexer, Token, Tokens

LEXER: Final = Lexer(
    {
        "mark": r"->|\.\.\.?|[=,:(){}\[\]*<>]|;(?=[ \t]*\d\w*+[ \t]*\])",
        "comment": r";[^\n]*",
        "reg": rf"%(?:{BARE_NAME}|{STRING})",
        "symbol": rf"@(?:{BARE_NAME}|{STRING})",
        "local": rf"\$(?:[A-Za-z0-9_]+|{STRING})",
        "field": rf"\.(?:[A-Za-z0-9_]+|{STRING})",
        "number": r"[-+]?(?:nan\(0x[0-9a-fA-F]{1,16}\)|(?:inf|nan)(?![\w.])"
        r"|[0-9][0-9_]*(?:\.(?!\.)[0-9]*)?(?:[eE][-+]?[0-9]+)?[A-Za-z0-9_]*)",
        "word": BARE_NAME,
        "string": STRING,
    },
    newlines=True,
)
WORD_LITERALS: Final[dict[str, Type | None]] = {"true": I1, "false": I1, "null": PTR, "poison": None}
_FOREIGN_TYPES = {
    "int": "i32",
    "long": "i64",
    "char": "i8",
    "bool": "i1",
    "float": "f32",
    "double": "f64",
    **{f"u{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
}


def is_real(token: Token) -> bool:
    """Whether a number token can only be a float."""
    digits = token.text.lstrip("+-")
    return not digits.startswith(("0x", "0X", "0b", "0o")) and not digits.replace("_", "").isdigit()


class Syntax(Tokens):
    def __init__(self, source: Source) -> None:
        super().__init__(source, LEXER)
        self.module = Module()
        self.struct_positions: dict[str, int] = {}  # of the `struct` or `packed` that starts each
        self._open_structs: set[str] = set()
        self._broken_structs: dict[str, list[Diagnostic]] = {}  # so that each is tried only once
        self._type_depths: dict[Type, int] = {}

    def name(self, token: Token) -> str:
        """A name without its sigil and quotes."""
        if token.text.endswith('"'):
            name = decode(self.string(token))
            if not name:
                raise self.error(token, "a name cannot be empty")
            return name
        return token.text if token.kind in ("word", "number") else token.text[1:]

    def label(self, what: str = "a block's name") -> Token:
        if self.next.kind not in ("word", "number", "string"):
            hint = "blocks are named without %" if self.next.kind == "reg" else ""
            raise self.expected(what, hint)
        return self.take()

    def end_line(self) -> None:
        if self.next.kind not in (NEWLINE, END) and self.next.text != "}":
            hint = "comments start with ;" if self.next.text in "/#" else ""
            raise self.expected("the end of the line", hint)

    def skip_line(self) -> None:
        while self.next.kind not in (NEWLINE, END):
            self.take()

    def count(self) -> int:
        token = self.expect_kind("number", "a number")
        if not 0 <= (value := self.integer(token)) < 1 << 62:
            raise self.error(token, f"{token} is out of range for a size")
        return value

    def alignment(self) -> int:
        token = self.next
        if (value := self.count()).bit_count() != 1 or value > MAX_ALIGN:
            raise self.error(token, f"an alignment is a power of two, up to {MAX_ALIGN}")
        return value

    def passing(self) -> Passing:
        if self.accept("signext"):
            return Passing("signext")
        if self.accept("zeroext"):
            return Passing("zeroext")
        if self.accept("sret"):
            return Passing(sret=True)
        if self.accept("alignstack"):
            self.expect("(")
            align = self.alignment()
            self.expect(")")
            return Passing(stack_align=align)
        if not self.accept("byval"):
            return PLAIN
        self.expect("(")
        size = self.count()
        align = self.alignment() if self.accept(",") else PLAIN.align
        self.expect(")")
        return Passing(byval=size, align=align)

    # Types

    def at_type(self) -> bool:
        token = self.next
        if token.kind == "word":
            return (
                token.text not in WORD_LITERALS
                and self.peek(1).kind in ("number", "word", "reg", "mark")
                and (token.text in SCALARS or token.text in self.struct_positions or token.text == "packed")
            )
        if token.text == "<":
            return self.peek(2).text not in (",", ">", "\n")
        return token.kind == "string" or token.text in ("[", "{")

    def type(self) -> Type:
        token = self.next
        if token.text in SCALARS and token.text != "void":
            return SCALARS[self.take().text]
        if token.text == "<":
            return self._vector_type()
        with self.nested():
            if self.accept("["):
                element = self.type()
                if self.next.text != ";":
                    raise self.expected("';' and a length", "an array is written [i32; 4]")
                self.take()
                made: Type = array_of(element, self.count())
                self.expect("]")
                return self._within_depth(made, [element], token)
            if token.text in ("{", "packed"):
                packed = self.accept("packed")
                self.expect("{")
                members = self.separated(self.type, "}")
                return self._within_depth(struct_of(members, packed=packed), members, token)
            if token.kind not in ("word", "string"):
                raise self.expected("a type")
            return self.struct_named(self.take())

    def _vector_type(self) -> Type:
        token = self.take()
        if self.next.kind != "number" or self.peek(1).text != "x":
            raise self.expected("a length and x", "a vector is written <4 x i32>")
        length = self.count()
        self.take()
        with self.nested():
            lane = self.type()
        self.expect(">")
        return self.vector_type(token, lane, length)

    def vector_type(self, token: Token, lane: Type, length: int) -> Type:
        try:
            return vector_of(lane, length)
        except Error as error:
            raise self.error(token, error.diagnostics[0].message) from None

    def result_type(self) -> Type:
        return VOID if self.accept("void") else self.type()

    def _within_depth(self, made: Type, members: list[Type], token: Token) -> Type:
        depth = self._type_depths[made] = 1 + max([self._type_depths.get(m, 0) for m in members] or [0])
        if depth > MAX_NESTING:
            raise self.error(token, f"this type is nested more than {MAX_NESTING} deep")
        return made

    def struct_named(self, token: Token) -> StructType:
        """The struct of this name, which may be declared further down."""
        name = self.name(token)
        if name in self.module.structs:
            return self.module.structs[name]
        if name in self._broken_structs:
            raise Error(self._broken_structs[name])
        if name in self._open_structs:
            raise self.error(token, f"struct {name} contains itself", "hold a ptr to it instead")
        if name not in self.struct_positions:
            hint = did_you_mean(_FOREIGN_TYPES.get(name, name), chain(self.struct_positions, SCALARS))
            if name[0] in "ib" and name[1:].isdigit():
                hint = "integers and bytes have 1 to 64 bits"
            raise self.error(token, f"unknown type {name}", hint)
        resume, self.position = self.position, self.struct_positions[name]
        self._open_structs.add(name)
        try:
            self.module.structs[name] = self.struct_declaration(name)
        except Error as error:
            self._broken_structs[name] = error.diagnostics
            raise
        finally:
            self.position = resume
            self._open_structs.remove(name)
        return self.module.structs[name]

    def struct_declaration(self, name: str) -> StructType:
        packed = self.accept("packed")
        self.expect("struct")
        token = self.take()
        fields: dict[str, Type] = {}

        def field() -> None:
            label = self.label("a field's name")
            if self.name(label) in fields:
                raise self.error(label, f"struct {name} has two fields named {label}")
            self.expect(":")
            fields[self.name(label)] = self.type()

        self.expect("{")
        self.separated(field, "}")
        self.end_line()
        made = struct_of(fields.values(), name, list(fields), packed)
        self._within_depth(made, list(made.fields), token)
        return made

    # Constants

    def address(self) -> Symbol:
        name = self.name(self.take())
        has_offset = self.next.kind == "number" and self.next.text[0] in "+-"
        token = self.next
        offset = self.integer(self.take()) if has_offset else 0
        if not fits(offset, 64):
            raise self.error(token, f"{token} is too far for an offset")
        return symbol(name, offset)

    def lane_tokens(self) -> list[Token]:
        """The literals of a constant such as `<1, 2, poison, 4>`."""

        def lane() -> Token:
            if self.next.kind != "number" and self.next.text not in WORD_LITERALS:
                raise self.expected("a constant", "put a register into a vector with insert or splat")
            return self.take()

        opener = self.expect("<")
        tokens = self.separated(lane, ">")
        self.vector_type(opener, I1, len(tokens))
        return tokens

    def vector_literal(self, opener: Token, lanes: list[Token], type_: Type) -> Constant:
        if not isinstance(type_, VectorType) or type_.length != len(lanes):
            raise self.error(
                opener, f"this vector has {plural(len(lanes), 'lane')}, but {type_} is needed here"
            )
        return vector_const(self._scalar(lane, type_.element) for lane in lanes)

    def literal(self, token: Token, type_: Type) -> Constant:
        """Where a vector is needed, a number stands for itself in every lane."""
        if isinstance(type_, VectorType):
            return vector_const([self._scalar(token, type_.element)] * type_.length)
        return self._scalar(token, type_)

    def _scalar(self, token: Token, type_: Type) -> Const | Poison:
        text = token.text
        if text == "poison":
            return poison(type_)
        if text in WORD_LITERALS:
            if WORD_LITERALS[text] is not type_:
                raise self.error(token, f"{text} is {WORD_LITERALS[text]}, but {type_} is needed here")
            return const(type_, int(text == "true"))
        if isinstance(type_, FloatType):
            return self._real(token, type_)
        if not type_.bits or is_real(token):
            raise self.error(token, f"{token} is not a constant of type {type_}")
        value = self.integer(token)
        if not fits(value, self.module.layout.bits(type_)):
            raise self.error(token, f"{text} does not fit in {type_}")
        return const(type_, value)

    def _real(self, token: Token, type_: Type) -> Const:
        if not is_real(token):
            value = self.integer(token)
            return const(type_, -0.0 if not value and token.text[0] == "-" else value)
        if token.text.startswith("nan("):
            bits = int(token.text[4:-1], 16)
            if bits > type_.mask or not math.isnan(floats.from_bits(bits, type_.bits)):
                raise self.error(token, f"these are not the bits of an {type_} NaN")
            return const_bits(type_, bits)
        try:
            made = const(type_, floats.from_decimal(token.text, type_.bits))
        except ValueError:
            raise self.error(token, f"{token} is not a number") from None
        if math.isinf(made.value) and "inf" not in token.text:
            raise self.error(token, f"{token.text} does not fit in {type_}")
        return made
