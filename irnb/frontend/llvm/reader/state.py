"""What every part of the reader shares."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol, TypeVar

from irnb.frontend.llvm.reader.attributes import Argument, AttributeReader
from irnb.frontend.llvm.reader.constants import ConstantReader
from irnb.frontend.llvm.reader.origins import Origins
from irnb.frontend.llvm.reader.scanner import Scanner, Unsupported, name_of
from irnb.frontend.llvm.reader.type_reader import TypeReader
from irnb.frontend.llvm.types import LlvmType
from irnb.ir.function import Function
from irnb.ir.module import Initializer, Module
from irnb.ir.values import Value
from irnb.support.diagnostics import Diagnostic, Error, Location, Source

if TYPE_CHECKING:
    from irnb.frontend.llvm.reader.operands import Body

_T = TypeVar("_T")


class Recorder(Protocol):
    """Is shown all that the reader has just read, so that it can keep what the reader drops.

    The numbers are positions among the words. A value that it gives back replaces the one that it got.
    """

    def layout(self, triple: str, data_layout: str) -> None: ...
    def undeclared(self, name: str) -> None: ...
    def header(self, start: int) -> None: ...
    def variable(self, start: int) -> None: ...
    def before_instruction(self, body: Body, opcode: str) -> None: ...
    def operand(self, word: str, value: Value) -> Value: ...
    def pointer(self, value: Value) -> Value: ...
    def argument(self, argument: Argument, start: int, end: int, value: Value) -> Value: ...
    def after_instruction(self, statement: int, end: int, value: Value | None) -> Value | None: ...


class Reader:
    """If clang made the text from the C in `origin`, instructions and mistakes point there."""

    def __init__(self, source: Source, origin: Source | None) -> None:
        self.module = Module()
        self.text = Scanner(source)
        self.types = TypeReader(self.text, self.module)
        self.constants = ConstantReader(self.text, self.types)
        self.attributes = AttributeReader(self.text, self.types)
        self.origins = Origins(origin, self.text.metadata) if origin else None
        self.is_c = origin is not None  # our C defines all arithmetic on pointers, whatever clang promises
        self.recorder: Recorder | None = None
        self.mistakes: list[Diagnostic] = []
        self.triple = self.data_layout = ""
        self.has_source_types = "emissionKind: FullDebug" in source.text
        self.item_end = 0  # where the definition or declaration that is being read must stop
        self.defined: set[str] = set()  # the functions that have a body, read yet or not
        self.cold: set[str] = set()  # the functions that are seldom called
        self.skipped: set[int] = set()  # the items that repeat a demangled name
        self.ambiguous: dict[int, Unsupported] = {}  # the items whose names are repeated
        self.comdats: set[str] = set()  # those of which a linker keeps only one
        self.lists: dict[str, Initializer] = {}  # the globals that LLVM itself reads, such as llvm.used
        self.literals: dict[tuple[str, LlvmType], Value] = {}  # so that each is parsed only once
        self.plain_callees: dict[str, Function] = {}  # by their word: those whose calls need no special care

    def attempt(self, start: int, read: Callable[..., _T], *args: object) -> _T | None:
        """Read from `start`, and report a mistake instead of raising it."""
        self.text.position = start
        try:
            return read(self, *args)
        except Error as error:
            self.report(error, self.origin_of(start))
            return None

    def report(self, error: Error, origin: Location | None) -> None:
        """Keep a mistake. Someone who gave us C is shown the C."""
        for mistake in error.diagnostics:
            self.mistakes.append(replace(mistake, location=origin, hint="") if self.origins else mistake)

    def origin_of(self, start: int) -> Location | None:
        """Where the user wrote the item that starts at this position."""
        if self.origins is None:
            return self.text.statement_location(start)
        word = self.text.words[start]
        name = name_of(word) if word[0] == "@" else "asm" if word == "module" else ""
        return self.origins.of_line(self.text.line(start)) or self.origins.of_name(name)
