"""A Bril program as it was written, and the reader of its text."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Final

from irnb.support.diagnostics import Diagnostic, Error, Location, Source, did_you_mean
from irnb.support.source import plain_spaces

PRIMITIVES: Final = ("int", "bool", "float", "char")
ESCAPES: Final = {"\\" + name: meaning for name, meaning in zip("0abtnvfr", "\0\a\b\t\n\v\f\r", strict=True)}
_NAME = r"[A-Za-z_%][A-Za-z0-9_%.]*"
NUMBER: Final = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(rf"'(?:\\[0abtnvfr]|.)'|#.*|[@.]?{_NAME}|{NUMBER}|[^\s\u200b\ufeff]")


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
    return _Parser(source).program()


class _Parser:
    def __init__(self, source: Source) -> None:
        self.tokens = [
            (line[match.start() : match.end()], Location(source, number, match.start() + 1, len(match[0])))
            for number, line in enumerate(source.lines, start=1)
            for match in _TOKEN.finditer(plain_spaces(line))
            if not match[0].startswith("#")
        ]
        self.tokens.append(("", self.tokens[-1][1] if self.tokens else Location(source, 1)))
        self.position = 0
        self.mistakes: list[Diagnostic] = []

    @property
    def next(self) -> str:
        return self.tokens[self.position][0]

    @property
    def here(self) -> Location:
        return self.tokens[self.position][1]

    def accept(self, word: str) -> bool:
        if self.next != word:
            return False
        self.position += 1
        return True

    def take(self, pattern: str, what: str) -> str:
        word = self.next
        if not re.fullmatch(pattern, word):
            found = repr(word[:40]) if word else "the end of the text"
            raise Error(f"expected {what}, not {found}", self.here)
        self.position += 1
        return word

    def program(self) -> list[Procedure]:
        procedures = []
        while self.next:
            try:
                procedures.append(self.procedure())
            except Error as error:
                self.mistakes += error.diagnostics
                while self.next and not self.accept("}"):
                    self.position += 1
        if self.mistakes:
            raise Error(self.mistakes)
        return procedures

    def procedure(self) -> Procedure:
        location = self.here
        if self.next in ("from", "struct"):
            extension = "import" if self.next == "from" else "struct"
            raise Error(f"irnb does not read Bril's {extension} extension", location)
        procedure = Procedure(self.take("@" + _NAME, "a function, such as @main")[1:], location)
        if self.accept("("):
            while not self.accept(")"):
                if procedure.params:
                    self.take(",", "',' or ')'")
                name = self.take(_NAME, "a parameter")
                self.take(":", "':'")
                procedure.params.append((name, self.type()))
        if self.accept(":"):
            procedure.result = self.type()
        self.take(r"\{", "'{'")
        while self.next not in ("}", ""):
            try:
                procedure.body.append(self.instruction())
            except Error as error:
                self.mistakes += error.diagnostics
                while self.next not in ("}", "") and not self.accept(";"):
                    self.position += 1
        self.take(r"\}", "'}'")
        return procedure

    def type(self) -> str:
        depth = 0
        while self.accept("ptr"):
            self.take("<", "'<'")
            depth += 1
        location, name = self.here, self.take(_NAME, "a type")
        if name not in PRIMITIVES:
            raise Error(f"Bril has no type {name}", location, did_you_mean(name, PRIMITIVES))
        for _ in range(depth):
            self.take(">", "'>'")
        return "ptr<" * depth + name + ">" * depth

    def instruction(self) -> Instruction:
        location, word = self.here, self.take(r"\.?" + _NAME, "an instruction or a label")
        if word.startswith("."):
            self.take(":", "':' after the label")
            return Instruction("label", location, labels=[word[1:]])
        instr = Instruction(word, location)
        if self.next in (":", "="):
            instr.dest, instr.type = word, self.type() if self.accept(":") else ""
            self.take("=", "'='")
            instr.op = self.take(_NAME, "an operation")
        if instr.op == "label":
            raise Error("Bril has no operation label", location, "write a label as .name:")
        if instr.op == "const":
            instr.value = self.literal()
        while not self.accept(";"):
            word = self.take("[@.]?" + _NAME, "a name or ';'")
            names = {"@": instr.funcs, ".": instr.labels}.get(word[0], instr.args)
            names.append(word.lstrip("@."))
        return instr

    def literal(self) -> int | float | str:
        word = self.take(f"true|false|'.+'|{NUMBER}", "a number, a character, true or false")
        if word in ("true", "false"):
            return word == "true"
        if word.startswith("'"):
            return ESCAPES.get(word[1:-1], word[1:-1])
        return int(word) if re.fullmatch(r"[-+]?\d{1,300}", word) else float(word)
