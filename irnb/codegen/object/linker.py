"""Lay out code and data in one position-independent image, and fix its addresses."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Final

from irnb.codegen.emit.assembler import Code, Encoding
from irnb.codegen.emit.lines import ABSOLUTE, Line, Relocation
from irnb.ir.layout import align_up
from irnb.ir.module import Module
from irnb.ir.values import Symbol
from irnb.support import graphs
from irnb.support.diagnostics import Error

PAGE: Final = 1 << 16  # the largest page of any host
MAX_BYTES: Final = (1 << 31) - (1 << 28)  # what a relative address still spans


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise Error("this module's code and globals do not fit in 2 GB")


def reachable(module: Module, codes: Sequence[Code], start: str) -> set[str]:
    """The symbols that a function refers to, itself or through other functions and globals."""
    targets = {code.name: [r.target for r in code.relocations if isinstance(r.target, str)] for code in codes}
    for name, variable in module.globals.items():
        targets[name] = [to.name for _, to in variable.contents(module.layout).addresses]
    targets |= {name: [alias.target.name] for name, alias in module.aliases.items()}
    return set(graphs.reachable(targets.get(start, ()), lambda name: targets.get(name, ())))


@dataclass(slots=True)
class Section:
    """`size` may exceed `data`, and the rest is zeros. `start` is its offset in the image."""

    data: bytearray = field(default_factory=bytearray)
    relocations: list[Relocation] = field(default_factory=list)
    size: int = 0
    start: int = 0
    align: int = PAGE

    def add(self, data: bytes, size: int, align: int, filler: bytes = b"\0") -> int:
        offset, self.align = align_up(self.size, align), max(self.align, align)
        if data:
            self.data += (filler * (offset - len(self.data)))[: offset - len(self.data)] + data
        self.size = offset + size
        return offset


class Image:
    """`text`, `constants` and `variables` each start on a page of their own. A base must have `align`.

    Each external symbol has a cell among the constants for its address, and a jump through that
    cell at the end of the text. `functions` gives each function's offset.
    """

    def __init__(self, module: Module, codes: Sequence[Code], encoding: Encoding) -> None:
        self._begin(codes, encoding)
        self._aliases |= {name: alias.target for name, alias in module.aliases.items()}
        for code in codes:
            align = max(code.align, module.functions[code.name].align)
            offset = self.text.add(code.data, len(code.data), align, encoding.filler)
            self.functions[code.name], self.symbols[code.name] = offset, (self.text, offset)
            self.text.relocations += [
                Relocation(r.fix, r.target, r.addend, offset + r.offset) for r in code.relocations
            ]
        self.code_size = self.text.size
        self._add_globals(module)
        self._lay_out()

    def _begin(self, codes: Sequence[Code], encoding: Encoding) -> None:
        self.encoding, self.codes = encoding, list(codes)
        self._aliases: dict[str, Symbol] = {}
        self.text, self.constants, self.variables = Section(), Section(), Section()
        self.symbols: dict[str | bytes, tuple[Section, int]] = {}
        self.functions: dict[str, int] = {}

    def _lay_out(self) -> None:
        """Add what the relocations need, and give each section its place."""
        self.externals: dict[str, tuple[int, int]] = {}  # the offsets of its cell and its jump
        for relocation in [r for section in self.sections for r in section.relocations]:
            target = relocation.target
            if isinstance(target, bytes) and target not in self.symbols:
                self.symbols[target] = (self.constants, self.constants.add(target, len(target), len(target)))
            elif isinstance(target, str) and target not in self.symbols and target not in self.externals:
                self.externals[target] = (
                    self.constants.add(bytes(8), 8, 8),
                    self.text.add(bytes(16), 16, 16),
                )
        self.size = 0
        for section in self.sections:
            section.start = align_up(self.size, section.align)
            self.size = align_up(section.start + section.size, PAGE)
        self.align = max(section.align for section in self.sections)
        check_size(self.size)

    @property
    def sections(self) -> tuple[Section, Section, Section]:
        return self.text, self.constants, self.variables

    def _add_globals(self, module: Module) -> None:
        layout = module.layout
        for variable in sorted(module.globals.values(), key=lambda variable: variable.init is None):
            if variable.external:
                continue
            section = self.constants if variable.constant else self.variables
            contents, align = variable.contents(layout), max(variable.align, layout.align(variable.type))
            offset = section.add(contents.data, layout.size(variable.type) or 1, align)
            self.symbols[variable.name] = (section, offset)
            section.relocations += [
                Relocation(ABSOLUTE, to.name, to.offset, offset + at) for at, to in contents.addresses
            ]

    def link(self, base: int, resolve: Callable[[str], int]) -> list[bytes]:
        """The bytes of each section when the image is at `base`.

        `resolve` finds external names, among which the back end's own are marked with `LIBRARY`.
        """
        memory = [bytearray(section.data) for section in self.sections]
        outside = {name: resolve(name) for name in self.externals if name not in self._aliases}
        for name, target in self._aliases.items():
            home, offset = self.symbols[target.name]
            outside[name] = base + home.start + offset + target.offset
        for name, (cell, jump) in self.externals.items():
            memory[1][cell : cell + 8] = outside[name].to_bytes(8, "little")
            code = self.encoding.far_jump(base + jump, base + self.constants.start + cell)
            memory[0][jump : jump + len(code)] = code
        for section, data in zip(self.sections, memory, strict=True):
            for r in section.relocations:
                if isinstance(r.target, bytes) or r.target not in outside:
                    home, offset = self.symbols[r.target]
                    address = base + home.start + offset
                elif r.fix.uses_got:
                    address = base + self.constants.start + self.externals[r.target][0]
                else:
                    address = base + self.externals[r.target][1] if r.fix.is_call else outside[r.target]
                if r.fix == ABSOLUTE:
                    size = self.encoding.address_size
                    data[r.offset : r.offset + size] = ((address + r.addend) % 256**size).to_bytes(
                        size, "little"
                    )
                else:
                    self.encoding.patch(
                        data, r.offset, r.fix, base + section.start + r.offset, address + r.addend
                    )
        return [bytes(data) for data in memory]

    def line_at(self, offset: int) -> tuple[Code, Line] | None:
        """The function and the instruction that hold an offset into the text."""
        index = bisect_right(list(self.functions.values()), offset) - 1
        if index < 0:
            return None
        code = self.codes[index]
        offset -= self.functions[code.name]
        return next(((code, line) for line in code.lines if 0 <= offset - line.offset < len(line.code)), None)
