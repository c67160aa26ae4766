"""A module as a relocatable object file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from irnb.codegen.emit.assembler import Code, Encoding
from irnb.codegen.emit.lines import LIBRARY, Fix, Relocation
from irnb.codegen.object.dwarf import debug_sections
from irnb.codegen.object.elf import (
    ALLOCATE,
    EXECUTE,
    WRITE,
    Binding,
    Holds,
    Kind,
    Reference,
    Section,
    Symbol,
    Visibility,
    write_relocatable,
)
from irnb.codegen.object.linker import check_size, reachable
from irnb.codegen.object.machines import machine_for
from irnb.codegen.object.sections import Sections
from irnb.ir.function import Function
from irnb.ir.linkage import DEFAULT_PRIORITY, Alias, Structor
from irnb.ir.module import Global, Module
from irnb.support.diagnostics import Error
from irnb.support.names import spell


class ObjectFile:
    """Sections, symbols and relocations, to be written as ELF or as assembly."""

    def __init__(self, module: Module, encoding: Encoding, codes: Sequence[Code]) -> None:
        _check_symbols(module, codes)
        self.module, self.encoding, self.machine = module, encoding, machine_for(encoding.name)
        self.sections = Sections()
        self.defined: dict[str, Symbol] = {}
        self.undefined: dict[str, Symbol] = {}
        self.literals: dict[bytes, int] = {}  # where each is in .rodata
        self.codes = codes

        variables = [variable for variable in module.globals.values() if not variable.external]
        check_size(sum(module.layout.size(variable.type) for variable in variables))
        for code in codes:
            self._define_function(code)
        for variable in variables:
            self._define_global(variable)
        for alias in module.aliases.values():
            self._define_alias(alias)

        for code in codes:
            for relocation in code.relocations:
                self._relocate(code, relocation)
        for variable in variables:
            for offset, to in variable.contents(module.layout).addresses:
                self._refer(variable.name, offset, self.machine.address, self._symbol(to.name), to.offset)
        self._list(module.constructors, ".init_array", Holds.CONSTRUCTORS)
        self._list(module.destructors, ".fini_array", Holds.DESTRUCTORS)

    def to_bytes(self) -> bytes:
        sections = list(self.sections.by_name.values())
        for text in [section for section in sections if section.flags & EXECUTE]:
            placed = [(code, self.defined[code.name]) for code in self.codes]
            starts = [(code, symbol.value) for code, symbol in placed if symbol.section is text]
            sections += debug_sections(self.machine, text, starts)
        sections.append(Section(".note.GNU-stack"))  # without it, the stack would be executable
        symbols = [*self._markers(), *self.defined.values(), *self.undefined.values()]
        return write_relocatable(self.machine, sections, symbols)

    def _markers(self) -> Iterator[Symbol]:
        """On some targets, tools learn from these where instructions start, and where jump tables do."""
        for code in self.codes if self.machine.has_mapping_symbols else ():
            text, start = self.defined[code.name].section, self.defined[code.name].value
            yield Symbol("$x", text, start, binding=Binding.LOCAL)
            if code.tables:
                yield Symbol("$d", text, start + code.tables[0].label.offset, binding=Binding.LOCAL)

    # Definitions

    def _define_function(self, code: Code) -> None:
        func = self.module.functions[code.name]
        text = self.sections.of_function(func)
        offset = text.add(code.data, align=max(code.align, func.align), filler=self.encoding.filler)
        self._define(Symbol(code.name, text, offset, len(code.data), Kind.FUNCTION), func.attributes)

    def _define_global(self, variable: Global) -> None:
        layout = self.module.layout
        size, align = layout.size(variable.type), max(variable.align, layout.align(variable.type))
        if variable.common and not (variable.thread_local or variable.section):
            made = Symbol(variable.name, None, align, size or 1, Kind.DATA, is_common=True)
            self._define(made, variable.attributes - {"common"})
            return
        home = self.sections.of_global(variable, layout)
        offset = home.add(variable.contents(layout).data, size or 1, align)
        kind = Kind.THREAD_LOCAL if variable.thread_local else Kind.DATA
        self._define(Symbol(variable.name, home, offset, size, kind), variable.attributes)

    def _define_alias(self, alias: Alias) -> None:
        target, offset = self.defined[alias.target.name], alias.target.offset
        if target.is_common or not 0 <= offset <= target.size:
            raise Error(f"the alias @{spell(alias.name)} has no place in an object file", alias.location)
        made = replace(target, name=alias.name, value=target.value + offset, size=target.size - offset)
        self._define(made, alias.attributes)

    def _define(self, symbol: Symbol, attributes: frozenset[str]) -> None:
        if "internal" in attributes:
            symbol.binding = Binding.LOCAL
        else:
            symbol.binding = Binding.WEAK if attributes & {"weak", "odr", "common"} else Binding.GLOBAL
        symbol.visibility = _visibility(attributes)
        self.defined[symbol.name] = symbol

    def _list(self, structors: Sequence[Structor], stem: str, holds: Holds) -> None:
        """The linker sorts these tables by the priority in their names."""
        word = self.machine.word
        for each in structors:
            name = stem if each.priority == DEFAULT_PRIORITY else f"{stem}.{each.priority:05}"
            table = self.sections.named(name, ALLOCATE | WRITE, holds)
            table.align = table.entry_size = word
            table.refer(word, self.machine.address, self.defined[each.function])

    # References

    def _relocate(self, code: Code, relocation: Relocation) -> None:
        name, addend = relocation.target, relocation.addend
        target: Symbol | Section | None
        if isinstance(name, bytes):
            target = self.sections.named(".rodata", ALLOCATE)
            if name not in self.literals:
                self.literals[name] = target.add(name, align=len(name))
            addend += self.literals[name]
        elif self._means_own_code(code, relocation.fix, name):
            target, addend = self.defined[name].section, addend + self.defined[name].value
        else:
            target = self._symbol(name)
        assert target is not None
        self._refer(code.name, relocation.offset, self.machine.relocation(relocation.fix), target, addend)

    def _means_own_code(self, code: Code, fix: Fix, name: str) -> bool:
        """Whether a reference goes to this very definition, whatever else has its name at run time.

        The passes have assumed so of every call, unless the callee is weak. A function's relative
        references to itself, as to its jump tables, run only if it is the definition that was chosen.
        """
        if name == code.name and not fix.uses_got:
            return True
        is_own = name in self.module.functions and self.module.defines(name)
        return fix.is_call and is_own and self.defined[name].binding is not Binding.WEAK

    def _refer(self, holder: str, offset: int, kind: int, target: Symbol | Section, addend: int) -> None:
        home = self.defined[holder]
        assert home.section is not None
        home.section.references.append(Reference(home.value + offset, kind, target, addend))

    def _symbol(self, target: str) -> Symbol:
        """A program has one symbol of a name, so only an internal one can stand beside another module's."""
        name = target.removeprefix(LIBRARY)
        own, attributes = self.defined.get(name), self.module.attributes_of(target)
        if own is not None and "available_externally" not in attributes:
            if name == target or own.binding is not Binding.LOCAL:
                return own
        kind = Kind.THREAD_LOCAL if "thread_local" in attributes else Kind.UNKNOWN
        return self.undefined.setdefault(name, Symbol(name, kind=kind, visibility=_visibility(attributes)))


def _visibility(attributes: frozenset[str]) -> Visibility:
    if "hidden" in attributes:
        return Visibility.HIDDEN
    return Visibility.PROTECTED if "protected" in attributes else Visibility.DEFAULT


def _check_symbols(module: Module, codes: Sequence[Code]) -> None:
    named: list[Function | Global | Alias] = [*module.functions.values(), *module.globals.values()]
    named += module.aliases.values()
    for each in named:
        if "\0" in each.name or not each.name:
            raise Error(f"an object file cannot have a symbol named @{spell(each.name)}", each.location)
    # The back end may call memcpy and the like. If the module exports one, that is what gets called.
    targets = {r.target for code in codes for r in code.relocations if isinstance(r.target, str)}
    for marked in sorted(target for target in targets if target.startswith(LIBRARY)):
        name = marked.removeprefix(LIBRARY)
        own = module.functions.get(name) or module.globals.get(name)
        if own is None or not module.defines(name) or "internal" in own.attributes:
            continue
        if isinstance(own, Global) or marked in reachable(module, codes, name):
            raise Error(
                f"this code needs the C library's {name}, whose place the module's own @{name} would take",
                own.location,
                "make it internal (static), or give it another name",
            )
