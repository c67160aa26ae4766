"""A Bril program as it was written, and the reader of its text."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Final

from irnb.support.diagnostics import Error, Location, Source, did_you_mean
from irnb.support.tokens import END, Lexer, Tokens

PRIMITIVES: Final = ("int", "bool", "float", "char")
ESCAPES: Final = {"\\" + name: meaning for name, meaning in zip("0abtnvfr", "\0\a\b\t\n\v\f\r", strict=True)}
_NAME = r"[A-Za-z_%][A-Za-z0-9_%.]*"
NUMBER: Final = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_LEXER = Lexer(
    {
        "comment": r"#.*",
        "character": r"'(?:\\[0abtnvfr]|.)'",
        "function": "@" + _NAME,
        "label": r"\." + _NAME,
        "name": _NAME,
        "number": NUMBER,
    }
)


@dataclass(slots=True)
class Instruction:
    """An operation, or with the `op` "label", the label in `labels`. A type is spelled as in the text."""

    op: str
    location: Location
    dest: str = ""
    type: str = ""
    args: list[str] = field(default_factory=list)
    funcs: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    value: int | float | str | None = None


@dataclass(slots=True)
class Procedure:
    """A function. `result` is "" if it returns nothing."""

    name: str
    location: Location
    params: list[tuple[str, str]] = field(default_factory=list)
    result: str = ""
    body: list[Instruction] = field(default_factory=list)


def pointee(type_: str) -> str:
    """What a pointer type points to, or "" for any other type."""
    return type_[4:-1] if type_.startswith("ptr<") else ""


def parse_text(source: Source) -> list[Procedure]:
    return _Parser(source, _LEXER).program()


class _Parser(Tokens):
    def program(self) -> list[Procedure]:
        procedures = []
        while self.next.kind != END:
            try:
                procedures.append(self.procedure())
            except Error as error:
                self.mistakes += error.diagnostics
                while self.next.kind != END and not self.accept("}"):
                    self.take()
        if self.mistakes:
            raise Error(self.mistakes)
        return procedures

    def procedure(self) -> Procedure:
        if self.next.text in ("from", "struct"):
            extension = "import" if self.next.text == "from" else "struct"
            raise self.error(self.next, f"irnb does not read Bril's {extension} extension")
        token = self.expect_kind("function", "a function, such as @main")
        procedure = Procedure(token.text[1:], self.location(token))
        if self.accept("("):
            while not self.accept(")"):
                if procedure.params and not self.accept(","):
                    raise self.expected("',' or ')'")
                name = self.expect_kind("name", "a parameter").text
                self.expect(":")
                procedure.params.append((name, self.type()))
        if self.accept(":"):
            procedure.result = self.type()
        self.expect("{")
        while self.next.text not in ("}", ""):
            try:
                procedure.body.append(self.instruction())
            except Error as error:
                self.mistakes += error.diagnostics
                while self.next.text not in ("}", "") and not self.accept(";"):
                    self.take()
        self.expect("}")
        return procedure

    def type(self) -> str:
        depth = 0
        while self.accept("ptr"):
            self.expect("<")
            depth += 1
        token = self.expect_kind("name", "a type")
        if token.text not in PRIMITIVES:
            raise self.error(token, f"Bril has no type {token.text}", did_you_mean(token.text, PRIMITIVES))
        for _ in range(depth):
            self.expect(">")
        return "ptr<" * depth + token.text + ">" * depth

    def instruction(self) -> Instruction:
        location = self.location(self.next)
        if self.next.kind == "label":
            label = self.take().text[1:]
            if not self.accept(":"):
                raise self.expected("':' after the label")
            return Instruction("label", location, labels=[label])
        instr = Instruction(self.expect_kind("name", "an instruction or a label").text, location)
        if self.next.text in (":", "="):
            instr.dest, instr.type = instr.op, self.type() if self.accept(":") else ""
            self.expect("=")
            instr.op = self.expect_kind("name", "an operation").text
        if instr.op == "label":
            raise Error("Bril has no operation label", location, "write a label as .name:")
        if instr.op == "const":
            instr.value = self.literal()
        operands = {"name": instr.args, "function": instr.funcs, "label": instr.labels}
        while not self.accept(";"):
            if self.next.kind not in operands:
                raise self.expected("a name or ';'")
            operands[self.next.kind].append(self.take().text.lstrip("@."))
        return instr

    def literal(self) -> int | float | str:
        if self.next.text in ("true", "false"):
            return self.take().text == "true"
        if self.next.kind == "character":
            inside = self.take().text[1:-1]
            return ESCAPES.get(inside, inside)
        word = self.expect_kind("number", "a number, a character, true or false").text
        return int(word) if re.fullmatch(r"[-+]?\d{1,300}", word) else float(word)
