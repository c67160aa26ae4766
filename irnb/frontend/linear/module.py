"""The top level of the linear text: layout, structs, globals and function headers.

Anything may be used before it is defined, so bodies are read last.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import pairwise

from irnb.frontend.callees import implied_attributes
from irnb.frontend.linear.body import read_body
from irnb.frontend.linear.source_types import SourceTypeReader
from irnb.frontend.linear.syntax import WORD_LITERALS, Syntax
from irnb.ir.abi import abi_named
from irnb.ir.checks.verifier import verify_global, verify_roots
from irnb.ir.function import ATTRIBUTES, Counts, Function
from irnb.ir.layout import Layout
from irnb.ir.linkage import (
    ALIAS_ATTRIBUTES,
    DEFAULT_PRIORITY,
    GLOBAL_ATTRIBUTES,
    Alias,
    Structor,
    contradiction,
)
from irnb.ir.module import Global, Initializer, Module
from irnb.ir.signature import PLAIN, Param, Signature
from irnb.ir.types import I8, PTR, VOID, AggregateType, ArrayType, Type, VectorType, array_of
from irnb.ir.values import Const
from irnb.support.diagnostics import Error, Source, did_you_mean, in_source_order
from irnb.support.names import decode
from irnb.support.registry import PACKAGES
from irnb.support.tokens import END, NEWLINE, Token

_ITEMS: tuple[str, ...] = ("func", "extern", "global", "const", "struct", "packed", "abi", "layout")
_ITEMS += ("alias", "constructor", "destructor", "source")
_QUALIFIERS = {"extern", *ATTRIBUTES, *GLOBAL_ATTRIBUTES}
_BRACKETS: dict[type[Type], tuple[str, str]] = {ArrayType: ("[", "]"), VectorType: ("<", ">")}
_ITEM_STARTS = {*_ITEMS, *_QUALIFIERS}


def read_linear(source: Source) -> Module:
    """The module that the text spells, verified; else an `Error` with every mistake."""
    return _ModuleReader(source).read()


class _ModuleReader(Syntax):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._bodies: list[tuple[Function, int, int]] = []
        self._stated_layout: Layout | None = None
        self._source_types = SourceTypeReader(self)
        self._end = 0  # where the item being read must stop
        self._unreadable: set[str] = set()  # symbols whose declaration has a mistake

    def read(self) -> Module:
        starts = self._item_starts()
        for start in starts:
            self._attempt(start, self._prepare)
        for start, end in zip(starts, [*starts[1:], len(self.tokens) - 1], strict=False):
            self._end = end
            self._attempt(start, self._item)
        for func, start, end in self._bodies:
            self.position = start
            read_body(self, func, end, self._unreadable)
        self._source_types.finish()
        if not self._unreadable:
            for variable in self.module.globals.values():
                self.mistakes += verify_global(variable, self.module)
            self.mistakes += verify_roots(self.module)
        if self.mistakes:
            raise Error(in_source_order(self.mistakes))
        return self.module

    def _item_starts(self) -> list[int]:
        """Where each top-level item begins: at the first token, and at keywords that open a line."""
        starts: list[int] = []
        for position, (token, following) in enumerate(pairwise(self.tokens)):
            opens_line = token.kind != NEWLINE and (
                position == 0 or self.tokens[position - 1].kind == NEWLINE
            )
            is_keyword = token.text in _ITEM_STARTS and following.text not in (":", "{", "=")
            if opens_line and (is_keyword or not starts):
                starts.append(position)
        return starts

    def _attempt(self, start: int, step: Callable[[], None]) -> None:
        self.position = start
        try:
            step()
        except Error as error:
            self.mistakes += error.diagnostics
            names = [token for token in self.tokens[start : start + 12] if token.kind == "symbol"]
            self._unreadable.update(token.text[1:] for token in names[:1])

    def _prepare(self) -> None:
        """Take note of what other items depend on, wherever it stands."""
        start = self.position
        if self.accept("abi"):
            token = self.take()
            if token.text not in PACKAGES:
                raise self.error(token, f"unknown ABI {token}", "the ABIs are " + ", ".join(PACKAGES))
            if self.module.abi not in (None, token.text):
                raise self.error(token, f"this module already has the {self.module.abi} ABI")
            self.module.abi, self.module.layout = token.text, abi_named(token.text).layout
        elif self.next.text == "layout":
            self._layout()
        elif self.next.text in ("struct", "packed"):
            self.accept("packed")
            self.expect("struct")
            token = self.label("a struct's name")
            if self.struct_positions.setdefault(self.name(token), start) != start:
                raise self.error(token, f"struct {self.name(token)} is defined twice")

    def _layout(self) -> None:
        token = self.take()
        self.expect("pointer")
        size = self.count()
        self.expect(",")
        self.expect("align")
        layout = Layout(size, self.alignment())
        if size not in (4, 8) or layout.max_align not in (4, 8):
            raise self.error(token, "pointers take 4 or 8 bytes, and scalars align to 4 or 8")
        if self.module.abi and layout != self.module.layout:
            raise self.error(token, f"this is not the layout of the {self.module.abi} ABI")
        if self._stated_layout not in (None, layout):
            raise self.error(token, "this module already has another layout")
        self.module.layout = self._stated_layout = layout

    def _item(self) -> None:
        if self.next.text in ("abi", "layout"):
            self._prepare()
        elif self.accept("source"):
            self._source_types.item()
        elif self.next.text in ("struct", "packed"):
            start = self.position
            self.accept("packed")
            self.take()
            name = self.struct_named(self.label("a struct's name")).name
            self.position = start
            self.struct_declaration(name)  # again, for where it ends
        elif self.accept("constructor"):
            self.module.constructors.append(self._structor())
        elif self.accept("destructor"):
            self.module.destructors.append(self._structor())
        else:
            words = []
            while self.next.text in _QUALIFIERS:
                words.append(self.take())
            if self.accept("func"):
                self._function(words)
            elif self.next.text in ("global", "const"):
                self._global(words)
            elif self.accept("alias"):
                self._alias(words)
            else:
                raise self._not_an_item()
        self.skip_newlines()
        if self.position < self._end:
            raise self._not_an_item()

    def _not_an_item(self) -> Error:
        hint = did_you_mean(self.next.text, _ITEMS)
        if self.next.kind == "reg" or self.peek(1).text == ":":
            hint = "instructions go inside a function: func @name(%x: i32) -> i32 { ... }"
        return self.expected("func, extern, global, const or struct", hint)

    def _qualifiers(self, words: list[Token], allowed: Collection[str], what: str) -> set[str]:
        for word in words:
            if word.text not in allowed:
                owner = "functions" if word.text in ATTRIBUTES else "globals"
                raise self.error(word, f"{word} is for {owner}", f"{what} cannot have it")
        return {word.text for word in words}

    def _check_linkage(self, words: list[Token]) -> None:
        if problem := contradiction([word.text for word in words]):
            raise self.error(words[-1], problem)

    def _placement(self) -> tuple[int, str]:
        """The alignment and the section, of a function or a global."""
        align = self.alignment() if self.accept("align") else 0
        if not self.accept("section"):
            return align, ""
        return align, decode(self.string(self.expect_kind("string", "the section's name, in quotes")))

    def _counts(self) -> Counts | None:
        if not self.accept("count"):
            return None
        entries = self.count()
        self.expect("hot")
        return Counts(entries, self.count())

    def _structor(self) -> Structor:
        token = self.expect_kind("symbol", "a function's name")
        priority = self.count() if self.accept("priority") else DEFAULT_PRIORITY
        if priority > DEFAULT_PRIORITY:
            raise self.error(token, f"a priority is at most {DEFAULT_PRIORITY}")
        self.end_line()
        return Structor(self.name(token), priority, self.location(token))

    def _alias(self, words: list[Token]) -> None:
        attributes = frozenset(self._qualifiers(words, ALIAS_ATTRIBUTES, "an alias"))
        self._check_linkage(words)
        token = self.expect_kind("symbol", "the alias's name")
        self.expect("=")
        if self.next.kind != "symbol":
            raise self.expected("a function or a global")
        name, target = self.name(token), self.address()
        self.end_line()
        if name in self.module.aliases:
            raise self.error(token, f"{token.text} is defined twice")
        self.module.aliases[name] = Alias(name, target, attributes, self.location(token))

    def _function(self, words: list[Token]) -> None:
        attributes = self._qualifiers(words, ("extern", *ATTRIBUTES), "a function") - {"extern"}
        self._check_linkage([word for word in words if word.text != "weak"])
        token = self.expect_kind("symbol", "the function's name, such as @main")
        external = any(word.text == "extern" for word in words)
        names: list[str] = []
        self.expect("(")
        listed = self.separated(lambda: self._param(names, external), ")")
        variadic = bool(listed) and listed[-1] is None
        params = [param for param in listed if param is not None]
        if None in listed[:-1]:
            raise self.error(token, "... must come after the last parameter")
        result, passing = VOID, PLAIN
        if self.accept("->"):
            result, passing = self.result_type(), self.passing()
        signature = Signature(tuple(params), result, variadic, passing)
        align, section = self._placement()
        counts = None if external else self._counts()
        if external:
            self.end_line()
            attributes |= implied_attributes(self.name(token))
        else:
            after_header = self.position
            self.skip_newlines()
            if not self.accept("{"):
                self.position = after_header
                raise self.expected("'{'", "a function with no body is declared with extern func")
        func = self.module.add_function(self.name(token), signature, names, attributes, self.location(token))
        func.align, func.section, func.counts = align, section, counts
        if not external:
            self._bodies.append((func, self.position, self._end))
            self.position = self._end

    def _param(self, names: list[str], external: bool) -> Param | None:
        if self.accept("..."):
            return None
        mode = self.take().text if self.next.text in ("inout", "borrow") else ""
        if self.next.kind == ("local" if mode else "reg"):
            token = self.take()
            if self.name(token) in names:
                raise self.error(token, f"there are two parameters named {token.text}")
            names.append(self.name(token))
            self.expect(":")
        elif not external:
            raise self.expected(f"a parameter, such as {f'{mode} $p: Point' if mode else '%x: i32'}")
        type_ = self.type()
        if mode:
            return Param(PTR, PLAIN, "inout" if mode == "inout" else "borrow", type_)
        return Param(type_, self.passing())

    def _global(self, words: list[Token]) -> None:
        found = self._qualifiers(words, ("extern", *GLOBAL_ATTRIBUTES), "a global")
        external, constant = "extern" in found, self.take().text == "const"
        weak = next((word for word in words if word.text in ("weak", "common")), None)
        if weak is not None and (external or "internal" in found or constant):
            raise self.error(weak, f"a {weak.text} global cannot be extern, internal or const")
        self._check_linkage(words)
        token = self.expect_kind("symbol", "the global's name, such as @count")
        type_ = self.type() if self.accept(":") else None
        align, section = self._placement()
        init: Initializer = None
        if not external and self.accept("="):
            if type_ is None and self.next.kind == "string":
                init = self.string(self.take()) + b"\0"
                type_ = array_of(I8, len(init))
            elif type_ is not None:
                init = self._initializer(type_)
            elif self.next.kind == "stray":
                raise self.expected("a string")
        if type_ is None:
            raise self.error(token, f"{token.text} needs a type", f"write {token.text}: i32 = 0")
        self.end_line()
        name, location = self.name(token), self.location(token)
        flags = dict.fromkeys(found - {"extern"}, True)
        variable = Global(
            name, type_, init, constant, external, align=align, location=location, section=section
        )
        self.module.add_global(replace(variable, **flags))  # type: ignore[arg-type]

    def _initializer(self, type_: Type) -> Initializer:
        token = self.next
        if self.accept("zero"):
            return None
        if token.kind == "symbol" and type_ in (PTR, self.module.layout.intptr):
            return self.address()
        if token.kind == "string" and isinstance(type_, ArrayType) and type_.element is I8:
            data = self.string(self.take())
            if len(data) > type_.length:
                raise self.error(token, f"this string has {len(data)} bytes, too many for {type_}")
            return data
        if isinstance(type_, VectorType) and token.kind == "number":
            return (self._initializer(type_.lane),) * type_.length
        if isinstance(type_, AggregateType):
            return self._members(type_)
        if token.kind == "number" or token.text in WORD_LITERALS:
            value = self.literal(self.take(), type_)
            if isinstance(value, Const):
                return value
        raise self.error(
            token, f"{token} cannot initialize {type_}" if token.kind != END else "expected a value"
        )

    def _members(self, type_: AggregateType) -> Initializer:
        opener, closer = _BRACKETS.get(type(type_), ("{", "}"))
        numbers = iter(range(len(type_)))

        def member() -> Initializer:
            if (number := next(numbers, None)) is None:
                raise self.error(self.next, f"this is one member too many for {type_}")
            return self._initializer(type_.member(number))

        self.expect(opener)
        return tuple(self.separated(member, closer))
