"""The top level of LLVM text. Anything may be used before it is defined, so it takes three rounds:
names and types, then globals and function headers, then bodies."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Final

from irnb.frontend.callees import implied_attributes
from irnb.frontend.llvm.abi import abi_of, refuse_ties, splits_struct
from irnb.frontend.llvm.attributes import is_harmless_flag, value_of
from irnb.frontend.llvm.body import BodyReader, Definition, Parameter
from irnb.frontend.llvm.debug_types import attach_source_types
from irnb.frontend.llvm.linkage import RUN_BY_LOADER, apply_lists, read_linkage
from irnb.frontend.llvm.prototypes import Argument, extension, function_attributes
from irnb.frontend.llvm.scanner import Unsupported, name_of
from irnb.frontend.llvm.types import Kind, LlvmType
from irnb.ir.checks import verifier
from irnb.ir.imported import Imported, ImportedText
from irnb.ir.layout import ABIS, MAX_ALIGN, Layout
from irnb.ir.linkage import Alias
from irnb.ir.module import Global, Initializer, Module
from irnb.ir.signature import Param, Passing, Signature
from irnb.ir.types import I64, PTR, Type, array_of
from irnb.ir.values import Local, Symbol
from irnb.support.diagnostics import Error, Location, Source, did_you_mean, in_source_order

_KEYWORDS: Final = (
    "define", "declare", "target", "source_filename", "attributes", "module", "uselistorder_bb",
)  # fmt: skip
_FUNCTION_ALIGN: Final = 16  # what every function has
_REPLACEABLE: Final = frozenset({"weak", "linkonce"})
_MODULE_FLAG = re.compile(r'\s*!\{\s*i32 \d+, !"([^"]*)", (.*?)\s*\}\s*(?:;.*)?')


def read_llvm(source: Source, origin: Source | None = None) -> Module:
    """The module that the text spells, verified; else an `Error` with every mistake.

    If clang made the text from the C in `origin`, instructions and mistakes point there.
    """
    module, text = ModuleReader(source, origin).read(), ImportedText(source, origin)
    for func in module:
        func.imported = Imported(text, func.name, func.version)
    return module


class ModuleReader(BodyReader):
    def __init__(self, source: Source, origin: Source | None) -> None:
        super().__init__(source, origin)
        self._triple = self._data_layout = ""
        self._definitions: list[Definition] = []
        self._lists: dict[str, Initializer] = {}  # the globals that LLVM itself reads, such as llvm.used
        self._has_types = "emissionKind: FullDebug" in source.text
        self._holders: dict[str, dict[str, str]] = {}  # by function, our names for its allocas and parameters
        self._comdats: set[str] = set()  # those of which a linker keeps only one
        self._weak_functions: set[str] = set()
        self._alias_items: dict[str, int] = {}  # where each starts
        self._end = 0  # where the item being read must stop

    def read(self) -> Module:
        starts = self._item_starts()
        items = list(zip(starts, [*starts[1:], self.end], strict=False))
        for start, self._end in items:
            self._attempt(start, self._prepare)
        self._choose_layout()
        self._check_module_flags()
        for start in self._alias_items.values():
            self._attempt(start, self._alias)
        called_by_name = self._unbind_replaceable_aliases()
        for start, self._end in items:
            self._attempt(start, self._item)
        for alias in called_by_name:
            if target := self.module.functions.get(alias.target.name):
                self.module.add_function(alias.name, target.signature, location=alias.location)
        for definition in self._definitions:
            self._attempt(definition.start, partial(self._body, definition))
        if self.mistakes:
            raise Error(in_source_order({(d.message, d.line): d for d in reversed(self.mistakes)}.values()))
        apply_lists(self.module, self._lists)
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
                self._alias_items[name_of(word)] = self.position - 1
                self.position += rest.index("alias") + 1
                while self.position < self._end and not self.accept(","):
                    self.skip_group()
                self.aliases[name_of(word)] = self.position
        elif word[0] == "$" and self.accept("=") and self.accept("comdat"):
            if self.next not in ("any", "exactmatch", "samesize", "nodeduplicate"):
                raise self.unsupported(f"the comdat kind {self.next}")
            if self.next != "nodeduplicate":
                self._comdats.add(name_of(word))
        elif word in ("define", "declare"):
            name = next(
                (self.words[n] for n in range(self.position, self._end) if self.words[n][0] == "@"), "@"
            )
            self.symbols.add(name_of(name))
            if word == "define":
                self.defined.add(name_of(name))
                if self.next in _REPLACEABLE:
                    self._weak_functions.add(name_of(name))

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

    def _check_module_flags(self) -> None:
        flags = {name.strip(): text for name, text in self.metadata.items()}
        for number in re.findall(r"!\d+", flags.get("!llvm.module.flags", "")):
            found = _MODULE_FLAG.fullmatch(flags.get(number, ""))
            if found and not is_harmless_flag(found[1], found[2]):
                line = next(n for n, text in enumerate(self.source.lines, 1) if found[0] in text)
                message = f"irnb does not support the module flag {found[1]}"
                self.report(Unsupported(message, Location(self.source, line)), None)

    def _alias(self) -> None:
        """Uses of an alias become uses of its target, so only an exported one is kept."""
        start, word = self.position, self.next
        target, found = self.address(), set()
        self.expect("=")
        while not self.accept("alias"):
            found.add(self.attribute())
        attributes = {"weak" if each == "odr" else each for each in read_linkage(found)}
        if found & _REPLACEABLE and target.name not in self.defined and self.words.count(word) > 1:
            attributes.remove("weak")  # our uses could not follow a rival, so let the linker refuse one
        if "internal" not in attributes:
            name = name_of(word)
            self.module.aliases[name] = Alias(name, target, frozenset(attributes), self._origin_of(start))

    def _unbind_replaceable_aliases(self) -> list[Alias]:
        """If a linker may replace a function or its alias, the two may part, and uses must keep the name."""
        found = [
            alias
            for name, alias in self.module.aliases.items()
            if alias.target.name in self.defined and not alias.target.offset
            if self.words[self._alias_items[name] + 2] in _REPLACEABLE
            or alias.target.name in self._weak_functions
        ]
        for alias in found:
            del self.aliases[alias.name]
        return found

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
            found.add(self.attribute().partition("(")[0])  # every model of thread_local means the same
        kind = self.take()
        if kind == "alias":
            return
        if "appending" in found and not name.startswith("llvm."):
            raise self.unsupported("appending linkage", back=self.position - start)
        type_ = self.type()
        init = None if "external" in found else self.initializer(type_)
        align, storage = type_.align, self._storage(name, type_, init)
        while self.position < self._end and (self.accept(",") or self.next[0] == "#"):
            if self.accept("align"):
                align = self.alignment()
            else:
                found |= self.attributes()
        self._expect_end()
        if name.startswith("llvm."):
            self._lists[name] = init
            return
        attributes = self._linkage(name, found) | found & {"thread_local"}
        constant = kind == "constant" and not (
            attributes & {"weak", "common"} or "externally_initialized" in found
        )
        if "externally_initialized" in found:
            attributes.add("keep")  # so that nothing is concluded from its initializer
        # A copy can stand for another module's constant, but not for its variable.
        external = "external" in found or ("available_externally" in found and not constant)
        if external:
            init, constant, attributes = None, False, attributes & {"hidden", "protected", "thread_local"}
        align = align if align > self.module.layout.align(storage) else 0
        location, section = None if self.origins else self.location(start), self._section(found, start)
        variable = Global(
            name, storage, init, constant, external, align=align, location=location, section=section
        )
        self.module.add_global(replace(variable, **dict.fromkeys(attributes, True)))  # type: ignore[arg-type]

    def _linkage(self, name: str, found: set[str]) -> set[str]:
        comdat = name if "comdat" in found else name_of(value_of(found, "comdat") or "$")
        return read_linkage(found, comdat in self._comdats)

    def _section(self, found: set[str], start: int) -> str:
        section = value_of(found, "section")
        if RUN_BY_LOADER.fullmatch(section):
            hint = "use __attribute__((constructor)) or __attribute__((destructor))"
            raise self.unsupported(f'the section "{section}"', hint, self.position - start)
        return "" if section == "llvm.metadata" else section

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
        line, trailing = self.line_of(self.position - 1), set[str]()
        while self.position < self._end and self.next != "{":
            if not is_defined and self.line_of(self.position) != line and self.next[0] != "#":
                break
            if is_defined and self.next[-1] == ":":
                break
            if self.accept("personality"):  # only a landing pad that catches needs it, and that is refused
                self.type()
                self.take()
                if self.next == "(":
                    self.skip_group()
            else:
                trailing |= self.attributes()
        found |= trailing
        order = self.arranged(arguments)
        params = [
            Param(I64) if n is None else Param(arguments[n].type.passed, arguments[n].passing) for n in order
        ]
        signature = Signature(tuple(params), result.passed, variadic, Passing(extension(found, result)))
        linkage = self._linkage(name, found)
        self._check_convention(found, "internal" in linkage, start)
        attributes = function_attributes(found, is_defined) | linkage
        if any(param.passing.byval is not None or param.passing.sret for param in params):
            attributes -= {"pure", "readonly"}
        if not is_defined:
            attributes |= implied_attributes(name)
            if splits_struct(self.source.lines[line - 1], found):
                attributes.add("splits_struct")
        hints = ["padding" if n is None else names[n] for n in order]
        func = self.module.add_function(name, signature, hints, attributes, location)
        if not is_defined:
            self._expect_end()
            return
        func.align, func.section = self._function_alignment(trailing, start), self._section(found, start)
        self.expect("{")
        regs = dict(zip(order, func.params, strict=True))
        parameters = [Parameter(names[n], argument.type, regs[n]) for n, argument in enumerate(arguments)]
        self._definitions.append(Definition(func, parameters, self.position, self._end))

    def _check_convention(self, found: set[str], is_internal: bool, start: int) -> None:
        """We always use C's. Within the module both sides agree on that, but other code would not."""
        differing = {"coldcc", "tailcc", "fastcc"} if self.module.abi == "x86" else {"coldcc", "tailcc"}
        if self.module.abi and not is_internal and (used := found & differing):
            what = f"the calling convention {min(used)} between modules"
            raise self.unsupported(what, back=self.position - start)

    def _function_alignment(self, trailing: set[str], start: int) -> int:
        if value_of(trailing, "alignstack") not in ("", "1", "2", "4", "8", "16"):
            raise self.unsupported("aligning a function's stack beyond 16 bytes", back=self.position - start)
        align = value_of(trailing, "align") or "1"
        if align not in [str(1 << n) for n in range(MAX_ALIGN.bit_length())]:
            raise self.unsupported(f"aligning a function to {align} bytes", back=self.position - start)
        return int(align) if int(align) > _FUNCTION_ALIGN else 0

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
