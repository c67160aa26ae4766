"""The top level of LLVM text. Anything may be used before it is defined, so it takes three rounds:
names and types, then globals and function headers, then bodies."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Final

from irnb.frontend.callees import implied_attributes
from irnb.frontend.llvm.abi import abi_of, refuse_ties
from irnb.frontend.llvm.body import BodyReader, Definition, Parameter
from irnb.frontend.llvm.debug_types import attach_source_types
from irnb.frontend.llvm.prototypes import Argument, extension, function_attributes
from irnb.frontend.llvm.scanner import Unsupported, name_of
from irnb.frontend.llvm.startup import run_at_start
from irnb.frontend.llvm.types import Kind, LlvmType
from irnb.ir import verifier
from irnb.ir.diagnostics import Error, Location, Source, did_you_mean, in_source_order
from irnb.ir.layout import ABIS, Layout
from irnb.ir.module import Global, Initializer, Module
from irnb.ir.signature import Param, Passing, Signature
from irnb.ir.types import I64, PTR, Type, array_of
from irnb.ir.values import Local, Symbol

_KEYWORDS: Final = (
    "define", "declare", "target", "source_filename", "attributes", "module", "uselistorder_bb",
)  # fmt: skip
_STARTS_THREADS: Final = ("pthread_create", "thrd_create")
_RUN_BY_LOADER: Final = (".init", ".fini", ".ctors", ".dtors", ".preinit")


def read_llvm(source: Source, origin: Source | None = None) -> Module:
    """The module that the text spells, verified; else an `Error` with every mistake.

    If clang made the text from the C in `origin`, instructions and mistakes point there.
    """
    return _ModuleReader(source, origin).read()


class _ModuleReader(BodyReader):
    def __init__(self, source: Source, origin: Source | None) -> None:
        super().__init__(source, origin)
        self._triple = self._data_layout = ""
        self._definitions: list[Definition] = []
        self._lists: dict[str, Initializer] = {}  # the globals that LLVM itself reads, such as llvm.used
        self._has_types = "emissionKind: FullDebug" in source.text
        self._holders: dict[str, dict[str, str]] = {}  # by function, our names for its allocas and parameters
        self._end = 0  # where the item being read must stop

    def read(self) -> Module:
        starts = self._item_starts()
        items = list(zip(starts, [*starts[1:], self.end], strict=False))
        for start, self._end in items:
            self._attempt(start, self._prepare)
        self._choose_layout()
        for start, self._end in items:
            self._attempt(start, self._item)
        for definition in self._definitions:
            self._attempt(definition.start, partial(self._body, definition))
        if self.mistakes:
            raise Error(in_source_order({(d.message, d.line): d for d in reversed(self.mistakes)}.values()))
        self._apply_lists()
        verifier.check(self.module)
        if self._has_types:
            attach_source_types(self.module, self.source.text, self._holders)
        if self._triple and self.module.abi is None:
            hint = "compile it with --target=x86_64-linux-gnu or --target=aarch64-linux-gnu"
            refuse_ties(
                self.module, f"irnb does not have the ABI of {self._triple}, which this module needs", hint
            )
        return self.module

    def _item_starts(self) -> list[int]:
        words, starts = self.words, []
        for start in dict.fromkeys(self.line_starts):
            word = words[start]
            if start < self.end and (
                not start
                or word in _KEYWORDS
                or (words[start + 1] == "=" and (word[0] in "@$" or words[start + 2] == "type"))
                or (word == "uselistorder" and words[start - 1] == "}" and words[start + 2][0] == "@")
            ):
                starts.append(start)
        return starts

    def _attempt(self, start: int, read: Callable[[], None]) -> None:
        self.position = start
        try:
            read()
        except Error as error:
            self.report(error, self._origin_of(start))

    def _origin_of(self, start: int) -> Location | None:
        if self.origins is None:
            return self.location(start)
        found = self.origins.of_line(self.source.lines[self.line_of(start) - 1])
        word = self.words[start]
        return found or self.origins.of_name(name_of(word) if word[0] == "@" else "asm" * (word == "module"))

    # The first round

    def _prepare(self) -> None:
        word = self.take()
        if word == "target":
            what = self.take()
            self.expect("=")
            if what == "triple":
                self._triple = self.string()
            elif (text := self.string()).startswith("E"):
                raise self.unsupported("big-endian targets", back=1)
            else:
                self._data_layout = text
        elif word == "attributes":
            self.attribute_groups[self.next] = self.position + 2
        elif word[0] == "%" and self.words[self.position + 1] == "type":
            self.type_definitions[name_of(word)] = self.position + 2
        elif word[0] == "@":
            self.symbols.add(name_of(word))
            rest = self.words[self.position : self._end]
            if "alias" in rest:
                self.position += rest.index("alias") + 1
                while self.position < self._end and not self.accept(","):
                    self.skip_group()
                self.aliases[name_of(word)] = self.position
        elif word in ("define", "declare"):
            name = next(
                (self.words[n] for n in range(self.position, self._end) if self.words[n][0] == "@"), "@"
            )
            self.symbols.add(name_of(name))
            if word == "define":
                self.defined.add(name_of(name))

    def _choose_layout(self) -> None:
        abi = abi_of(self._triple)
        pointer_size, max_align = ABIS[abi] if abi else (8, 8)
        if self._data_layout:
            parts = self._data_layout.split("-")
            pointer_size = 4 if any(part.startswith(("p:32:", "p0:32:")) for part in parts) else 8
            max_align = 8 if pointer_size == 8 or "i64:64" in parts else 4
            self.wide_align = 16 if any(part.startswith("i128:128") for part in parts) else max_align
            if any(re.match(r"p0?:(?!32:|64:)", part) for part in parts):
                self.report(Error("irnb supports only pointers of 32 and 64 bits", self.location(0)), None)
        if abi is not None and ABIS[abi] != (pointer_size, max_align):
            self.report(Error(f"this data layout is not that of {self._triple}", self.location(0)), None)
        self.module = Module(abi, Layout(pointer_size, max_align))

    # The second round

    def _item(self) -> None:
        word = self.next
        if word in ("define", "declare"):
            self._header()
        elif word[0] == "@":
            self._global()
        elif word == "module":
            raise self.unsupported("inline assembly (module asm)")
        elif word[0] == "%" and name_of(word) in self.type_definitions:
            self.type()
        elif word[0] != "$" and word not in (*_KEYWORDS, "uselistorder"):
            raise self.expected("a definition or declaration", did_you_mean(word, _KEYWORDS))
        else:
            self._expect_one_line()

    def _expect_one_line(self) -> None:
        """What was skipped must not hide a misspelt item on the lines after it."""
        if self.next == "attributes" and "}" in self.words[self.position : self._end]:
            self.position = self.words.index("}", self.position)
        line = self.line_of(self.position)
        self.position = self.line_starts[line] if line < len(self.line_starts) else self.end
        self._expect_end()

    def _expect_end(self) -> None:
        if self.position < self._end:
            raise self.expected("a definition or declaration", did_you_mean(self.next, _KEYWORDS))

    def _global(self) -> None:
        start = self.position
        name = self.owner = name_of(self.take())
        self.expect("=")
        found = set()
        while self.next not in ("global", "constant", "alias"):
            if self.next == "ifunc":
                raise self.unsupported("ifunc")
            if not self.next[0].isalpha() or self.words[self.position + 1][0] in "-0123456789":
                raise self.expected("'global' or 'constant'")
            found.add(self.attribute().partition("(")[0])
        kind = self.take()
        if kind == "alias":
            return
        external = "external" in found
        if "thread_local" in found and (external or not self.symbols.isdisjoint(_STARTS_THREADS)):
            raise self.unsupported(
                "thread-local variables that threads or libraries share", back=self.position - start
            )
        type_ = self.type()
        init = None if external else self.initializer(type_)
        align, storage = type_.align, self._storage(name, type_, init)
        while self.position < self._end and (self.accept(",") or self.next[0] == "#"):
            if self.accept("align"):
                align = self.alignment()
            elif self.next == "section" and self.words[self.position + 1][1:].startswith(_RUN_BY_LOADER):
                raise self.unsupported(f"the section {self.words[self.position + 1]}")
            elif self.attribute() == "code_model":
                self.string()
        self._expect_end()
        if name.startswith("llvm."):
            self._lists[name] = init
            return
        internal = bool(found & {"internal", "private", "available_externally"})
        align = align if align > self.module.layout.align(storage) else 0
        weak = bool(found & {"weak", "linkonce", "common"})
        constant = kind == "constant" and not external and not weak
        location = None if self.origins else self.location(start)
        variable = Global(name, storage, init, constant, external, internal, align, location, weak)
        self.module.add_global(replace(variable, thread_local=True) if "thread_local" in found else variable)

    def _storage(self, name: str, type_: LlvmType, init: Initializer) -> Type:
        """A table of addresses relative to itself becomes one of plain pointers."""
        if name not in self.relative_tables:
            return type_.storage
        if (
            type_.kind is not Kind.ARRAY
            or not isinstance(init, tuple)
            or not all(isinstance(x, Symbol) for x in init)
        ):
            raise self.unsupported("relative addresses outside a plain table", back=1)
        return array_of(PTR, type_.length)

    def _header(self) -> None:
        start, is_defined = self.position, self.take() == "define"
        found = self.leading_attributes()
        result_start, result = self.position, self.type()
        if self.next[0] != "@":
            raise self.expected("the function's name")
        name = name_of(self.take())
        if name.startswith("llvm.") and not is_defined:
            self.symbols.discard(name)
            self.position = start
            self._expect_one_line()
            return
        location = self._origin_of(start)
        try:
            if result.refusal:
                self.require_value(result, result_start)
            arguments, names, variadic = self._parameters()
        except Unsupported:
            if is_defined:
                raise
            self.module.add_function(name, Signature(), location=location)  # each call is refused
            return
        line = self.line_of(self.position - 1)
        while self.position < self._end and self.next != "{":
            if not is_defined and self.line_of(self.position) != line and self.next[0] != "#":
                break
            if is_defined and self.next[-1] == ":":
                break
            found |= self.group(self.take()) if self.next[0] == "#" else {self.attribute()}
        order = self.arranged(arguments)
        params = [
            Param(I64) if n is None else Param(arguments[n].type.passed, arguments[n].passing) for n in order
        ]
        signature = Signature(tuple(params), result.passed, variadic, Passing(extension(found, result)))
        attributes = function_attributes(found, is_defined)
        if any(param.passing.byval is not None or param.passing.sret for param in params):
            attributes -= {"pure", "readonly"}
        if not is_defined:
            attributes |= implied_attributes(name)
        hints = ["padding" if n is None else names[n] for n in order]
        func = self.module.add_function(name, signature, hints, attributes, location)
        if not is_defined:
            self._expect_end()
            return
        self.expect("{")
        regs = dict(zip(order, func.params, strict=True))
        parameters = [Parameter(names[n], argument.type, regs[n]) for n, argument in enumerate(arguments)]
        self._definitions.append(Definition(func, parameters, self.position, self._end))

    def _parameters(self) -> tuple[list[Argument], list[str], bool]:
        self.expect("(")
        arguments: list[Argument] = []
        names: dict[str, None] = {}
        numbered = 0
        for _ in self.listed(")"):
            if self.accept("..."):
                self.expect(")")
                return arguments, list(names), True
            arguments.append(self.argument(self.value_type()))
            name = name_of(self.take()) if self.next[0] == "%" else str(numbered)
            if name in names:
                raise self.error(f"%{name} is defined twice", back=1)
            names[name] = None
            numbered += name.isdigit()
        return arguments, list(names), False

    # The third round, and after

    def _body(self, definition: Definition) -> None:
        self._end = definition.end
        self.read_body(definition)
        if self._has_types:
            held = {name: str(value) for name, value in self.values.items() if isinstance(value, Local)}
            self._holders[definition.func.name] = held | {p.name: str(p.reg) for p in definition.parameters}
        self._expect_end()

    def _apply_lists(self) -> None:
        module = self.module
        for name, entries in self._lists.items():
            if name in ("llvm.used", "llvm.compiler.used") and isinstance(entries, tuple):
                for used in (entry.name for entry in entries if isinstance(entry, Symbol)):
                    if used in module.functions:
                        module.functions[used].attributes |= {"keep"}
                    elif used in module.globals:
                        module.globals[used] = replace(module.globals[used], internal=False)
        first, last = self._lists.get("llvm.global_ctors"), self._lists.get("llvm.global_dtors")
        run_at_start(module, first, last, "main" in self.mentioned)
