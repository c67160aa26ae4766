"""From the sea text to its items: data, prototypes, and functions whose nodes are linked up."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Final, TypeAlias

from irnb.frontend.sea.vocabulary import (
    ADDRESS,
    OPERAND_KINDS,
    REFUSED,
    SHAPES,
    TYPES,
    Prototype,
    Role,
    SeaType,
    Shape,
)
from irnb.ir.semantics.floats import from_decimal
from irnb.ir.signature import PLAIN, Passing
from irnb.ir.values import Const, const, const_bits, fits
from irnb.support.diagnostics import Error, Location, Source, did_you_mean
from irnb.support.names import decode
from irnb.support.tokens import END, STRING, Lexer, Token, Tokens

_LEXER = Lexer(
    {
        "comment": r"(?://|\#|;[ \t]*run[ \t]*:)[^\n]*|/\*[\s\S]*?\*/",
        "unclosed": r"/\*[\s\S]*",
        "name": r"@?[A-Za-z_$][A-Za-z_$.0-9]*",
        "integer": r"-?0[xX][0-9A-Fa-f]+|-?[0-9]++(?![.eE])",
        "real": r"-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?",
        "string": STRING,
        "character": r"'(?:[^'\\\n]|\\.)++'",
        "mark": r"\.\.\.|[-+*/(){}\[\],;:=]",
    }
)
_CONVENTIONS = ("__fastcall", "__preserve_none", "__builtin", "__pure", "__const")
_ITEM_STARTS = ("extern", "static", "func", "var", "const")
_CONSTANT: Final = Shape(Role.CONSTANT)
_CONTROL_ROLES = (Role.HEAD, Role.CHAINED, Role.TAIL)


@dataclass(frozen=True, slots=True)
class Reference:
    """`sym(name)` or `func name(...)`. A function at a fixed address has an `offset` and no name."""

    name: str
    token: Token
    offset: int = 0
    is_function: bool = False
    prototype: Prototype | None = None


Literal: TypeAlias = Const | Reference | bytes


@dataclass(eq=False, slots=True)
class Node:
    """One statement. `inputs` are its control and data operands, and `details` the others."""

    op: str
    shape: Shape
    type: SeaType | None
    names: list[Token]
    location: Location
    inputs: list[Node] = field(default_factory=list)
    details: list[int | str | Prototype] = field(default_factory=list)
    literal: Literal | None = None
    passing: Passing = PLAIN

    @property
    def name(self) -> str:
        return _bare(self.names[0])

    @property
    def label(self) -> str:
        return _bare(self.names[-1])

    @property
    def value_type(self) -> SeaType:
        assert self.type is not None, "operands were checked to be values"
        return self.type

    @property
    def numbers(self) -> list[int]:
        return [detail for detail in self.details if isinstance(detail, int)]

    @property
    def source_name(self) -> str:
        """The name that a PARAM or a VAR gives in a string, or else its own."""
        return next((detail for detail in self.details if detail and isinstance(detail, str)), self.name)

    def error(self, message: str, hint: str = "") -> Error:
        return Error(message, self.location, hint)


@dataclass(slots=True)
class FunctionText:
    """`prototype` is None for a nameless function, and `nodes` for a declaration."""

    name: str
    token: Token
    prototype: Prototype | None
    static: bool = False
    nodes: list[Node] | None = None
    is_sound: bool = True


@dataclass(slots=True)
class DataText:
    """`size` is None for an extern, and `parts` where there is no initializer."""

    name: str
    token: Token
    constant: bool
    static: bool
    size: int | None = None
    parts: list[Literal] | None = None


def _bare(token: Token) -> str:
    return token.text.removeprefix("@")


def by_value(at: Location, size: int, align: int = 0) -> Passing:
    if align.bit_count() > 1:
        raise Error(f"the alignment {align} is not a power of two", at)
    # A target with wider words aligns each stack slot to those anyway.
    return Passing(byval=size, align=max(align, 4))


class Syntax(Tokens):
    def __init__(self, source: Source) -> None:
        super().__init__(source, _LEXER)
        self.functions: list[FunctionText] = []
        self.data: list[DataText] = []
        self.ignored: list[Token] = []  # conventions and promises that the IR does not keep
        self._links: list[tuple[Node, str, Token]] = []  # operands that name a node, and their kinds
        self._named: dict[str, Node | None] = {}  # None for a statement with a mistake

    def read_items(self) -> None:
        if self.peek(len(self.tokens) - 2).kind == "unclosed":
            self.report(self.tokens.pop(-2)._replace(text="/*"), "this comment is never closed")
        while self.next.kind != END:
            start = self.position
            try:
                self._item()
            except Error as error:
                self.mistakes += error.diagnostics
                self.position = max(self.position, start + 1)
                while self.next.kind != END and not (
                    self.next.column == 1 and self.next.text in _ITEM_STARTS
                ):
                    self.position += 1

    def _item(self) -> None:
        if self.next.text == "{":
            self._body(FunctionText("test", self.next, None))
            return
        extern = self.accept("extern")
        static = not extern and self.accept("static")
        if self.accept("func"):
            token = self.expect_kind("name", "a function's name")
            function = FunctionText(_bare(token), token, self._prototype(), static)
            if extern or self.next.text != "{":
                self.expect(";")
                self.functions.append(function)
            else:
                self._body(function)
        elif self.next.text in ("var", "const"):
            constant = self.take().text == "const"
            token = self.expect_kind("name", "a name")
            data = DataText(_bare(token), token, constant, static)
            if not extern:
                self._contents(data)
            self.expect(";")
            self.data.append(data)
        else:
            raise self.expected("func, var, const or '{'")

    def _type(self) -> SeaType:
        if self.next.text not in TYPES:
            hint = did_you_mean(self.next.text, TYPES) or "the types are " + ", ".join(TYPES)
            raise self.expected("a type", hint)
        return TYPES[self.take().text]

    def _prototype(self) -> Prototype:
        self.expect("(")
        params, variadic = [], False
        if not self.accept("void"):
            while self.next.text != ")" and not (variadic := self.accept("...")):
                params.append(self._type())
                if not self.accept(","):
                    break
        self.expect(")")
        self.expect(":")
        result = None if self.accept("void") else self._type()
        builtin = False
        while self.next.text in _CONVENTIONS:
            word = self.take()
            if word.text == "__builtin":
                builtin = True
            else:
                self.ignored.append(word)
        return Prototype(tuple(params), result, variadic, builtin)

    # Literals and data

    def _count(self) -> int:
        token = self.expect_kind("integer", "a number")
        if not 0 <= (count := self.integer(token)) < 1 << 31:
            raise self.error(token, f"{token} is not between 0 and 2147483647")
        return count

    def _number(self, type_: SeaType) -> Const:
        sign = "-" if self.accept("-") else ""
        token, ours = self.next, type_.ours
        if token.kind not in ("integer", "real", "character") and token.text not in ("inf", "nan"):
            raise self.expected("a number")
        if sign and token.kind != "name":
            raise self.error(token, "a minus sign must touch its number")
        self.take()
        if token.kind == "character":
            letters = self.string(token._replace(text=f'"{token.text[1:-1]}"'))
            if len(letters) != 1 or type_.is_float:
                raise self.error(token, f"{token.text[:40]} is not a character of type {type_}")
            return const(ours, int.from_bytes(letters, signed=True))
        if type_.is_float and "x" not in token.text.lower():  # in hexadecimal, a float is its bits
            return const(ours, from_decimal(sign + token.text, ours.bits))
        value = self.integer(token)
        if not fits(value, 64 if ours.bits == 1 else ours.bits):
            raise self.error(token, f"{token} does not fit in {type_}")
        return const_bits(ours, bool(value) if ours.bits == 1 else value)

    def _reference(self) -> Reference:
        is_function = self.take().text == "func"
        if self.accept("("):
            token = self.expect_kind("name", "a symbol")
            self.expect(")")
            offset = self._number(ADDRESS).signed if self.accept("+") else 0
            return Reference(_bare(token), token, offset, is_function)
        if not is_function:
            raise self.expected("'('")
        if self.accept("*"):
            return Reference("", self.next, self._number(ADDRESS).bits, True, self._prototype())
        token = self.expect_kind("name", "a function's name")
        return Reference(_bare(token), token, 0, True, self._prototype() if self.next.text == "(" else None)

    def _literal(self, type_: SeaType) -> Literal:
        if self.next.text == "label":
            raise self.error(self.next, "irnb does not support label: it is the target of a computed jump")
        if self.next.kind != "string" and self.next.text not in ("func", "sym"):
            return self._number(type_)
        if type_ is not ADDRESS:
            raise self.error(self.next, f"an address is a {ADDRESS}, not a {type_}")
        return self.string(self.take()) + b"\0" if self.next.kind == "string" else self._reference()

    def _contents(self, data: DataText) -> None:
        def member() -> Literal:
            type_ = self._type()
            if self.next.kind == "string":
                raise self.expected("a number, sym or func")
            return self._literal(type_)

        self.expect("[")
        data.size = self._count()
        self.expect("]")
        if self.accept("="):
            if self.next.kind == "string":
                data.parts = [self.string(self.take())]
            else:
                self.expect("{")
                data.parts = self.separated(member, "}")

    # Functions

    def _body(self, function: FunctionText) -> None:
        self.expect("{")
        self._links, self._named, function.nodes = [], {}, []
        known_mistakes = len(self.mistakes)
        while not self.accept("}"):
            if self.next.kind == END or (self.next.column == 1 and self.next.text in _ITEM_STARTS):
                self.mistakes += self.expected("'}'").diagnostics
                break
            if self.accept("NOP") or self.next.text == ";":
                self.accept(";")
            else:
                self._attempt(function.nodes.append)
        for node, kind, token in self._links:
            self._link(node, kind, token)
        function.is_sound = len(self.mistakes) == known_mistakes
        self.functions.append(function)

    def _attempt(self, keep: Callable[[Node], None]) -> None:
        """After a mistake, go on at the next statement, and take its names as defined."""
        start = self.position
        try:
            keep(self._statement())
            self.expect(";")
        except Error as error:
            self.mistakes += error.diagnostics
            for token in self.tokens[start : start + 4]:
                if token.text == "=":
                    break
                self._named.setdefault(_bare(token), None)
            line = self.tokens[max(start, self.position - 1)].line
            while self.next.line == line and self.next.kind != END and self.next.text != "}":
                if self.take().text == ";":
                    break

    def _statement(self) -> Node:
        type_ = self._type() if self.peek(1).kind == "name" else None
        names = [self.expect_kind("name", "a statement")]
        if type_ and self.accept(","):
            names.append(self.expect_kind("name", "a name"))
        self.expect("=")
        token = self.next
        if token.kind == "name" and token.text not in ("func", "sym", "label", "inf", "nan"):
            node = self._operation(type_, names)
        elif type_ is None and token.kind != "string" and token.text not in ("func", "sym"):
            raise self.error(names[0], "a constant needs a type", f"write int32_t {names[0].text} = ...")
        else:
            type_ = type_ or ADDRESS
            node = Node(
                "constant", _CONSTANT, type_, names, self.location(token), literal=self._literal(type_)
            )
        for name in names:
            if self._named.get(_bare(name)) not in (None, node):
                self.report(name, f"{name.text} is defined twice")
            self._named[_bare(name)] = node
        return node

    def _operation(self, type_: SeaType | None, names: list[Token]) -> Node:
        token = self.take()
        op = token.text
        if op in REFUSED:
            raise self.error(token, f"irnb does not support {op}: it {REFUSED[op]}")
        if op not in SHAPES:
            raise self.error(token, f"unknown opcode {op}", did_you_mean(op.upper(), SHAPES))
        shape = SHAPES[op]
        if shape.typed and type_ is None:
            raise self.error(names[0], f"{op} gives a value, which needs a type", "write it before the name")
        node = Node(op, shape, type_, names, self.location(token))
        if self.accept("/"):
            self._count()  # the number of operands, which the list itself shows
        count = 0
        if self.accept("("):
            while self.next.text != ")":
                self._operand(node, count)
                count += 1
                if not self.accept(","):
                    break
            self.expect(")")
        if count < shape.least:
            raise self.error(token, f"{op} takes {shape}")
        if op == "PARAM" and self.accept("ByVal"):
            self.expect("(")
            size = self._count()
            self.expect(",")
            node.passing = by_value(self.location(self.next), size, self._count())
            self.expect(")")
        return node

    def _operand(self, node: Node, position: int) -> None:
        shape, token = node.shape, self.next
        if position >= len(shape.operands) and not shape.variable:
            raise self.error(token, f"{node.op} takes {shape}")
        kind = shape.operands[min(position, len(shape.operands) - 1)]
        if token.text == "null" and position >= shape.least and not shape.variable:
            self.take()
        elif kind == "_":
            self.expect_kind("name", "a control node")
        elif kind in "cd" and token.kind == "name" and token.text != "null":
            self._links.append((node, kind, self.take()))
        elif kind == "s" and token.kind == "string":
            node.details.append(decode(self.string(self.take())))
        elif kind == "n" and token.kind == "integer":
            node.details.append(self._count())
        elif kind == "p" and self.accept("func"):
            node.details.append(self._prototype())
        else:
            is_literal = kind == "d" and token.kind in ("integer", "real")
            hint = f"name the constant first, as in int32_t c = {token.text[:40]};" if is_literal else ""
            raise self.expected(OPERAND_KINDS[kind], hint)

    def _link(self, node: Node, kind: str, token: Token) -> None:
        if _bare(token) not in self._named:
            hint = did_you_mean(_bare(token), self._named)
            self.report(token, f"{token.text} is not defined", hint)
        elif (found := self._named[_bare(token)]) is not None:
            node.inputs.append(found)
            gives_value = found.type is not None and (found.shape.typed or found.op in ("CALL", "constant"))
            if not (found.shape.role in _CONTROL_ROLES if kind == "c" else gives_value):
                self.report(token, f"{node.op} takes {OPERAND_KINDS[kind]} here, but {token.text} is not one")
