"""A module as a relocatable object file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from irnb.backend.assembler import Code, Encoding
from irnb.backend.driver import compile_module
from irnb.backend.elf.dwarf import debug_sections
from irnb.backend.elf.file import (
    ALLOCATE,
    EXECUTE,
    WRITE,
    Binding,
    Holds,
    Kind,
    Reference,
    Section,
    Symbol,
    write_relocatable,
)
from irnb.backend.elf.machines import MACHINES
from irnb.backend.lines import LIBRARY
from irnb.backend.linker import check_size, reachable
from irnb.backend.target import target_named
from irnb.frontend.llvm.abi import check_abi
from irnb.ir.diagnostics import Error
from irnb.ir.function import Function
from irnb.ir.module import Global, Module
from irnb.ir.names import spell


def compile_object(
    module: Module, target_name: str, progress: Callable[[str, float], None] | None = None
) -> bytes:
    """Its code is position-independent, so that a linker can put it into any executable."""
    target = target_named(target_name).for_objects
    check_abi(module, target.name)
    codes, _ = compile_module(module, target, progress=progress)
    _check_symbols(module, codes)
    return _ObjectWriter(module, target.encoding).write(codes)


class _ObjectWriter:
    def __init__(self, module: Module, encoding: Encoding) -> None:
        self.module, self.encoding, self.machine = module, encoding, MACHINES[encoding.name]
        self.text = Section(".text", ALLOCATE | EXECUTE)
        self.constants = Section(".rodata", ALLOCATE)
        # A loader writes the addresses in these constants, and then protects them.
        self.relocated = Section(".data.rel.ro", ALLOCATE | WRITE)
        self.variables = Section(".data", ALLOCATE | WRITE)
        self.zeros = Section(".bss", ALLOCATE | WRITE, Holds.ZEROS)
        self.defined: dict[str, Symbol] = {}
        self.undefined: dict[str, Symbol] = {}
        self.literals: dict[bytes, int] = {}

    def write(self, codes: Sequence[Code]) -> bytes:
        module, machine = self.module, self.machine
        variables = [variable for variable in module.globals.values() if not variable.external]
        check_size(sum(module.layout.size(variable.type) for variable in variables))
        for code in codes:
            attributes = module.functions[code.name].attributes
            offset = self.text.add(code.data, align=code.align, filler=self.encoding.filler)
            binding = _binding("internal" in attributes, "weak" in attributes)
            self.defined[code.name] = Symbol(
                code.name, self.text, offset, len(code.data), Kind.FUNCTION, binding
            )
        homes = [self._define(variable) for variable in variables]

        for code in codes:
            start = self.defined[code.name].value
            for r in code.relocations:
                self._refer(self.text, start + r.offset, machine.relocation(r.fix), r.target, r.addend)
        for variable, home in zip(variables, homes, strict=True):
            for offset, to in variable.contents(module.layout).addresses:
                self._refer(
                    home, self.defined[variable.name].value + offset, machine.address, to.name, to.offset
                )

        data = (self.constants, self.relocated, self.variables, self.zeros)
        sections = [self.text, *(section for section in data if section.data or section.size)]
        sections += debug_sections(
            machine, self.text, [(code, self.defined[code.name].value) for code in codes]
        )
        sections.append(Section(".note.GNU-stack"))  # without it, the stack would be executable
        symbols = [*self._markers(codes), *self.defined.values(), *self.undefined.values()]
        return write_relocatable(machine, sections, symbols)

    def _markers(self, codes: Sequence[Code]) -> Iterator[Symbol]:
        """On AArch64, tools learn from these where instructions start, and where jump tables do."""
        for code in codes if self.encoding.name == "aarch64" else ():
            start = self.defined[code.name].value
            yield Symbol("$x", self.text, start, binding=Binding.LOCAL)
            if code.tables:
                yield Symbol("$d", self.text, start + code.tables[0].label.offset, binding=Binding.LOCAL)

    def _define(self, variable: Global) -> Section:
        layout = self.module.layout
        contents, size = variable.contents(layout), layout.size(variable.type)
        if variable.constant:
            home = self.relocated if contents.addresses else self.constants
        else:
            home = self.variables if contents.addresses or any(contents.data) else self.zeros
        offset = home.add(contents.data, size or 1, max(variable.align, layout.align(variable.type)))
        binding = _binding(variable.internal, variable.weak)
        self.defined[variable.name] = Symbol(variable.name, home, offset, size, Kind.DATA, binding)
        return home

    def _refer(self, section: Section, offset: int, kind: int, target: str | bytes, addend: int) -> None:
        if isinstance(target, str):
            section.references.append(Reference(offset, kind, self._symbol(target), addend))
            return
        if target not in self.literals:
            self.literals[target] = self.constants.add(target, align=len(target))
        section.references.append(Reference(offset, kind, self.constants, self.literals[target] + addend))

    def _symbol(self, target: str) -> Symbol:
        """A program has one symbol of a name, so only an internal one can stand beside the library's."""
        name = target.removeprefix(LIBRARY)
        own = self.defined.get(name)
        if own is not None and (name == target or own.binding is not Binding.LOCAL):
            return own
        return self.undefined.setdefault(name, Symbol(name))


def _binding(internal: bool, weak: bool) -> Binding:
    return Binding.LOCAL if internal else Binding.WEAK if weak else Binding.GLOBAL


def _check_symbols(module: Module, codes: Sequence[Code]) -> None:
    named: list[Function | Global] = [*module.functions.values(), *module.globals.values()]
    for each in named:
        if "\0" in each.name or not each.name:
            raise Error(f"an object file cannot have a symbol named @{spell(each.name)}", each.location)
        if isinstance(each, Global) and each.thread_local and not module.defines("main"):
            message = f"irnb supports the thread-local @{spell(each.name)} only in a program with a main"
            raise Error(message, each.location)
    # The back end may call memcpy and the like. If the module exports one, that is what gets called.
    targets = {r.target for code in codes for r in code.relocations if isinstance(r.target, str)}
    for marked in sorted(target for target in targets if target.startswith(LIBRARY)):
        name = marked.removeprefix(LIBRARY)
        own = module.functions.get(name) or module.globals.get(name)
        if own is None or not module.defines(name):
            continue
        if own.internal if isinstance(own, Global) else "internal" in own.attributes:
            continue
        if isinstance(own, Global) or marked in reachable(module, codes, name):
            raise Error(
                f"this code needs the C library's {name}, whose place the module's own @{name} would take",
                own.location,
                "make it internal (static), or give it another name",
            )
