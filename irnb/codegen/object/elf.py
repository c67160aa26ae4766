"""The ELF container: sections, symbols and relocations to bytes. The System V ABI, chapter 4."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Final

from irnb.codegen.object.machines import Machine
from irnb.ir.layout import align_up
from irnb.support.diagnostics import Error
from irnb.support.names import decode, encode

WRITE: Final = 1
ALLOCATE: Final = 2
EXECUTE: Final = 4
THREAD_LOCAL: Final = 0x400
_COMMON: Final = 0xFFF2  # in the place of a section's number
_INFO_IS_SECTION: Final = 0x40
_RELOCATABLE, _SHARED = 1, 3
# By the size of an address.
_HEADER: Final = {4: struct.Struct("<16sHHIIIIIHHHHHH"), 8: struct.Struct("<16sHHIQQQIHHHHHH")}
_SECTION: Final = {4: struct.Struct("<10I"), 8: struct.Struct("<IIQQQQIIQQ")}
SYMBOL_SIZE: Final = {4: 16, 8: 24}
_SEGMENT_SIZE: Final = {4: 32, 8: 56}


class Holds(IntEnum):
    BYTES = 1
    SYMBOLS = 2
    STRINGS = 3
    RELOCATIONS_WITH_ADDENDS = 4
    HASH = 5
    DYNAMIC = 6
    NOTES = 7
    ZEROS = 8
    RELOCATIONS = 9
    DYNAMIC_SYMBOLS = 11
    CONSTRUCTORS = 14
    DESTRUCTORS = 15


class Binding(IntEnum):
    LOCAL = 0
    GLOBAL = 1
    WEAK = 2


class Kind(IntEnum):
    UNKNOWN = 0
    DATA = 1
    FUNCTION = 2
    SECTION = 3
    THREAD_LOCAL = 6


class Visibility(IntEnum):
    DEFAULT = 0
    HIDDEN = 2
    PROTECTED = 3


@dataclass(eq=False, slots=True)
class Symbol:
    """One that is in no section is undefined, unless it is common: then `value` is its alignment."""

    name: str
    section: Section | None = None
    value: int = 0
    size: int = 0
    kind: Kind = Kind.UNKNOWN
    binding: Binding = Binding.GLOBAL
    visibility: Visibility = Visibility.DEFAULT
    is_common: bool = False


@dataclass(frozen=True, slots=True)
class Reference:
    """A relocation: `kind` is the machine's number for it."""

    offset: int
    kind: int
    target: Symbol | Section
    addend: int = 0


@dataclass(eq=False, slots=True)
class Section:
    """Only one that holds `ZEROS` has a `size` beyond its `data`."""

    name: str
    flags: int = 0
    holds: Holds = Holds.BYTES
    data: bytearray = field(default_factory=bytearray)
    size: int = 0
    align: int = 1
    address: int = 0
    references: list[Reference] = field(default_factory=list)
    link: Section | None = None
    info: int = 0
    entry_size: int = 0

    def add(self, data: bytes, size: int = 0, align: int = 1, filler: bytes = b"\0") -> int:
        """Append something of at least `size` bytes, and give its offset."""
        self.align = max(self.align, align)
        if self.holds is Holds.ZEROS:
            offset = align_up(self.size, align)
            self.size = offset + size
            return offset
        offset = align_up(len(self.data), align)
        self.data += (filler * (offset - len(self.data)))[: offset - len(self.data)] + data.ljust(size, b"\0")
        return offset

    def refer(self, size: int, kind: int, target: Symbol | Section, addend: int = 0) -> None:
        """Append a field for the linker to fill."""
        self.references.append(Reference(self.add(bytes(size)), kind, target, addend))

    def add_string(self, text: str) -> int:
        return self.add(encode(text) + b"\0") if text else 0


def strings(name: str, flags: int = 0) -> Section:
    return Section(name, flags, Holds.STRINGS, bytearray(1))


def symbol_entry(machine: Machine, symbol: Symbol, names: Section, section_number: int) -> bytes:
    name, info = names.add_string(symbol.name), symbol.binding << 4 | symbol.kind
    number = _COMMON if symbol.is_common else section_number
    if machine.word == 4:
        return struct.pack("<IIIBBH", name, symbol.value, symbol.size, info, symbol.visibility, number)
    return struct.pack("<IBBHQQ", name, info, symbol.visibility, number, symbol.value, symbol.size)


def write_relocatable(machine: Machine, sections: Sequence[Section], symbols: Sequence[Symbol]) -> bytes:
    numbers = {section: n for n, section in enumerate(sections, 1)}
    starts = {section: Symbol("", section, 0, 0, Kind.SECTION, Binding.LOCAL) for section in sections}
    # The local symbols must come first.
    ordered = [*starts.values(), *sorted(symbols, key=lambda symbol: symbol.binding is not Binding.LOCAL)]
    names, size = strings(".strtab"), SYMBOL_SIZE[machine.word]
    table = Section(
        ".symtab", 0, Holds.SYMBOLS, bytearray(size), align=machine.word, link=names, entry_size=size
    )
    table.info = 1 + sum(symbol.binding is Binding.LOCAL for symbol in ordered)
    for symbol in ordered:
        table.data += symbol_entry(machine, symbol, names, numbers[symbol.section] if symbol.section else 0)
    indexes: dict[Symbol | Section, int] = {symbol: n for n, symbol in enumerate(ordered, 1)}
    indexes |= {section: indexes[symbol] for section, symbol in starts.items()}
    relocations = [
        _relocations(machine, each, indexes, table, numbers[each]) for each in sections if each.references
    ]
    return write_file(machine, [*sections, *relocations, table, names])


def _relocations(
    machine: Machine, section: Section, indexes: dict[Symbol | Section, int], symbols: Section, number: int
) -> Section:
    if machine.word == 8:
        made = Section(".rela" + section.name, holds=Holds.RELOCATIONS_WITH_ADDENDS, entry_size=24)
    else:
        made = Section(".rel" + section.name, holds=Holds.RELOCATIONS, entry_size=8)
    made.flags, made.align, made.link, made.info = _INFO_IS_SECTION, machine.word, symbols, number
    for r in section.references:
        addend = (r.addend % 256**machine.word).to_bytes(machine.word, "little")
        if machine.word == 8:
            made.data += struct.pack("<QII", r.offset, r.kind, indexes[r.target]) + addend
        else:
            made.data += struct.pack("<II", r.offset, indexes[r.target] << 8 | r.kind)
            section.data[r.offset : r.offset + 4] = addend
    return made


def write_file(machine: Machine, sections: Sequence[Section], segments: Sequence[bytes] = ()) -> bytes:
    """With `segments` it is a shared library, in which a section's address is also its offset."""
    header, word, names = _HEADER[machine.word], machine.word, strings(".shstrtab")
    sections = [*sections, names]
    numbers = {section: n for n, section in enumerate(sections, 1)}
    name_offsets = [names.add_string(section.name) for section in sections]
    body = Section("", data=bytearray(header.size) + b"".join(segments))
    table = bytearray(_SECTION[word].size)
    for section, name in zip(sections, name_offsets, strict=True):
        if segments and section.address:
            body.add(b"", section.address - len(body.data))
        offset = body.add(bytes(section.data), align=min(section.align, 16))
        table += _SECTION[word].pack(
            name, section.holds, section.flags, section.address, offset, section.size or len(section.data),
            numbers[section.link] if section.link else 0, section.info, section.align, section.entry_size,
        )  # fmt: skip
    table_offset = body.add(bytes(table), align=word)
    header.pack_into(
        body.data, 0, b"\x7fELF" + bytes([word // 4, 1, 1]), _SHARED if segments else _RELOCATABLE,
        machine.number, 1, 0, header.size if segments else 0, table_offset, 0, header.size,
        _SEGMENT_SIZE[word] if segments else 0, len(segments),
        _SECTION[word].size, len(sections) + 1, len(sections),
    )  # fmt: skip
    return bytes(body.data)


def read_sections(file: bytes) -> dict[str, bytes]:
    """The contents of each section, by its name."""
    word = 4 * file[4]
    _, _, _, _, _, _, table, *_, size, count, names = _HEADER[word].unpack_from(file)
    entries = [_SECTION[word].unpack_from(file, table + n * size) for n in range(count)]
    contents = [file[offset : offset + length] for _, _, _, _, offset, length, *_ in entries]
    return {
        decode(contents[names][entry[0] :].partition(b"\0")[0]): data
        for entry, data in zip(entries, contents, strict=True)
    }


def read_object(file: bytes, machine: Machine) -> tuple[list[Section], list[Symbol]]:
    """The sections of an object file, with their relocations, and its symbols."""
    word = machine.word
    if file[:6] != b"\x7fELF" + bytes([word // 4, 1]) or len(file) < _HEADER[word].size:
        raise Error("this is no ELF object file for the target")
    _, kind, number, _, _, _, table, *_, size, count, names = _HEADER[word].unpack_from(file)
    if (kind, number) != (_RELOCATABLE, machine.number) or not count:
        raise Error("this is no ELF object file for the target")
    entries = [_SECTION[word].unpack_from(file, table + n * size) for n in range(count)]

    def name_at(strings: int, offset: int) -> str:
        start = entries[strings][4] + offset
        return decode(file[start : file.index(0, start)])

    sections, symbols = [], []
    for name, holds, flags, _, offset, length, _, _, align, _ in entries:
        holds = Holds(holds) if holds in set(Holds) else Holds.NOTES
        data = bytearray() if holds is Holds.ZEROS else bytearray(file[offset : offset + length])
        sections.append(Section(name_at(names, name), flags, holds, data, length, align))
    for section, entry in zip(sections, entries, strict=True):
        if section.holds is Holds.SYMBOLS:
            for name, value, size, info, home in _symbol_entries(section.data, word):
                symbol = Symbol(
                    name_at(entry[6], name), sections[home] if 0 < home < count else None, value, size
                )
                symbol.kind = Kind.FUNCTION if info & 15 == Kind.FUNCTION else Kind.UNKNOWN
                symbol.binding, symbol.is_common = Binding(min(info >> 4, Binding.WEAK)), home == _COMMON
                symbols.append(symbol)
    for section, entry in zip(sections, entries, strict=True):
        if section.holds is Holds.RELOCATIONS_WITH_ADDENDS:
            for offset, kind, symbol_number, addend in struct.iter_unpack("<QIIq", section.data):
                sections[entry[7]].references.append(Reference(offset, kind, symbols[symbol_number], addend))
        elif section.holds is Holds.RELOCATIONS:
            patched = sections[entry[7]]
            for offset, info in struct.iter_unpack("<II", section.data):
                addend = int.from_bytes(patched.data[offset : offset + 4], "little", signed=True)
                patched.references.append(Reference(offset, info & 255, symbols[info >> 8], addend))
    return sections, symbols


def _symbol_entries(data: bytearray, word: int) -> list[tuple[int, ...]]:
    """The name, value, size, binding with kind, and section of each."""
    if word == 4:
        return list(struct.iter_unpack("<IIIBxH", data))
    return [
        (name, value, size, info, home)
        for name, info, home, value, size in struct.iter_unpack("<IBxHQQ", data)
    ]
