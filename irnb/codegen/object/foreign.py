"""Link the object files of another compiler into an image, which then runs wherever irnb's own would."""

from __future__ import annotations

from collections.abc import Sequence

from irnb.codegen.emit.assembler import Code, Encoding
from irnb.codegen.emit.lines import ABSOLUTE, Item, Line, Relocation
from irnb.codegen.object import elf
from irnb.codegen.object.linker import Image, Section
from irnb.codegen.object.machines import machine_for
from irnb.support.diagnostics import Error

_LOADED = (elf.Holds.BYTES, elf.Holds.ZEROS)


class ForeignImage(Image):
    """Each function must be in a section of its own, so that it can be given the room that tracing needs."""

    def __init__(self, files: Sequence[bytes], encoding: Encoding) -> None:
        self._begin([], encoding)
        self._machine = machine_for(encoding.name)
        self._homes: dict[elf.Section, tuple[Section, int]] = {}
        self._names: dict[elf.Symbol, str] = {}
        objects = [elf.read_object(file, self._machine) for file in files]
        sections = [each for sections, _ in objects for each in sections if _is_loaded(each)]
        symbols = [each for _, symbols in objects for each in symbols]
        for section in sorted(sections, key=lambda each: each.holds is elf.Holds.ZEROS):
            self._place(section)
        for symbol in sorted(symbols, key=_precedence):
            self._define(symbol)
        self.code_size = self.text.size
        self._list_functions(symbols)
        for section in sections:
            for reference in section.references:
                self._relocate(section, reference)
        self._lay_out()

    def _place(self, section: elf.Section) -> None:
        if section.flags & elf.THREAD_LOCAL:
            raise Error("irnb cannot load another compiler's thread-local variables")
        data, align = bytes(section.data), max(1, section.align)
        if section.flags & elf.EXECUTE:
            self._homes[section] = (
                self.text,
                self.text.add(data, len(data), max(align, 16), self.encoding.filler),
            )
        else:
            home = self.variables if section.flags & elf.WRITE else self.constants
            self._homes[section] = home, home.add(data, section.size, align)

    def _define(self, symbol: elf.Symbol) -> None:
        """A local symbol keeps its name if no other has it. An exported one may have been defined already."""
        name = symbol.name
        if symbol.binding is elf.Binding.LOCAL and (not name or name in self.symbols):
            name = f"{name} ({len(self._names)})"
        self._names[symbol] = name
        if name in self.symbols:
            return
        if symbol.is_common:
            self.symbols[name] = self.variables, self.variables.add(b"", symbol.size, symbol.value)
        elif symbol.section in self._homes:
            home, start = self._homes[symbol.section]
            self.symbols[name] = home, start + symbol.value

    def _list_functions(self, symbols: list[elf.Symbol]) -> None:
        """Of several names for one function, the last has its instructions."""
        import capstone

        reader = capstone.Cs(*(getattr(capstone, name) for name in self.encoding.capstone))
        sizes = {
            self._names[each]: each.size
            for each in sorted(symbols, key=_precedence)[::-1]
            if each.kind is elf.Kind.FUNCTION and each.section in self._homes
        }
        self.functions = {name: self.symbols[name][1] for name in sizes}
        self.functions = dict(sorted(self.functions.items(), key=lambda item: (item[1], sizes[item[0]])))
        owners = {start: name for name, start in self.functions.items()}
        for name, start in self.functions.items():
            data = bytes(self.text.data[start : start + sizes[name]]) if owners[start] == name else b""
            lines: list[Item] = [
                Line(f"{mnemonic} {operands}".rstrip(), offset=at, code=data[at : at + size])
                for at, size, mnemonic, operands in reader.disasm_lite(data, 0)
            ]
            self.codes.append(code := Code(name, lines, [], data, []))
            if sum(len(line.code) for line in code.lines) != len(data):
                raise Error(f"capstone cannot read all the instructions of {name}")

    def _relocate(self, section: elf.Section, reference: elf.Reference) -> None:
        assert isinstance(reference.target, elf.Symbol)
        fix = ABSOLUTE if reference.kind == self._machine.address else self._machine.fixes.get(reference.kind)
        if fix is None:
            raise Error(f"irnb cannot load a relocation of type {reference.kind}, in {section.name}")
        name = self._names[reference.target]
        if fix.uses_got and name in self.symbols:
            name = self._cell_for(name)
        home, start = self._homes[section]
        home.relocations.append(Relocation(fix, name, reference.addend, start + reference.offset))

    def _cell_for(self, name: str) -> str:
        """The name of a constant that holds a symbol's address, as an entry of the GOT would."""
        cell = f"{name} (address)"
        if cell not in self.symbols:
            offset = self.constants.add(bytes(8), 8, 8)
            self.symbols[cell] = self.constants, offset
            self.constants.relocations.append(Relocation(ABSOLUTE, name, 0, offset))
        return cell


def _is_loaded(section: elf.Section) -> bool:
    return bool(section.flags & elf.ALLOCATE) and section.holds in _LOADED and section.name != ".eh_frame"


def _precedence(symbol: elf.Symbol) -> tuple[bool, bool, bool, int]:
    """Exported names are taken first: by a strong definition, or else a weak one, or the largest common."""
    is_weak = symbol.binding is elf.Binding.WEAK
    return symbol.binding is elf.Binding.LOCAL, symbol.is_common, is_weak, -symbol.size
