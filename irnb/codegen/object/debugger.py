"""The two files that GDB's JIT interface needs: the symbols of code in memory, and the hook itself."""

from __future__ import annotations

import struct
from typing import Final

from irnb.codegen.emit.encoder import encoder_for
from irnb.codegen.object.dwarf import debug_sections
from irnb.codegen.object.elf import (
    ALLOCATE,
    EXECUTE,
    SYMBOL_SIZE,
    WRITE,
    Holds,
    Kind,
    Section,
    Symbol,
    strings,
    symbol_entry,
    write_file,
    write_relocatable,
)
from irnb.codegen.object.linker import PAGE, Image
from irnb.codegen.object.machines import machine_for

NOTIFIER: Final = "__jit_debug_register_code"
DESCRIPTOR: Final = "__jit_debug_descriptor"
_LOAD, _DYNAMIC, _STACK = 1, 2, 0x6474E551
_DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_SYMENT = 4, 5, 6, 10, 11


def symbol_file(image: Image, base: int) -> bytes:
    """Names, source lines and frames for an image at `base`. It holds no code: GDB reads that from memory."""
    machine = machine_for(image.encoding.name)
    kinds = ((".text", ALLOCATE | EXECUTE), (".rodata", ALLOCATE), (".data", ALLOCATE | WRITE))
    homes = {
        id(part): Section(name, flags, Holds.ZEROS, size=part.size, address=base + part.start)
        for part, (name, flags) in zip(image.sections, kinds, strict=True)
    }
    sizes = {code.name: len(code.data) for code in image.codes}
    symbols = [
        Symbol(
            name, homes[id(part)], offset, sizes.get(name, 0), Kind.FUNCTION if name in sizes else Kind.DATA
        )
        for name, (part, offset) in image.symbols.items()
        if isinstance(name, str)
    ]
    tables = debug_sections(
        machine, homes[id(image.text)], [(code, image.functions[code.name]) for code in image.codes]
    )
    for table in tables:
        if table.flags & ALLOCATE:  # it is in no memory, but its distances must be from somewhere near
            table.flags, table.address = 0, base
        for r in table.references:
            assert isinstance(r.target, Section)
            origin = table.address + r.offset if r.kind == machine.relative32 else 0
            value = r.target.address + r.addend - origin
            size = machine.word if r.kind == machine.address else 4
            table.data[r.offset : r.offset + size] = (value % 256**size).to_bytes(size, "little")
        table.references.clear()
    return write_relocatable(machine, [*(home for home in homes.values() if home.size), *tables], symbols)


def hook_library(target: str) -> bytes:
    """A shared library for a 64-bit host, with the two symbols that GDB watches. Python has neither."""
    machine = machine_for(target)
    text = Section(".text", ALLOCATE | EXECUTE, address=0x400)
    text.add(encoder_for(target).encode(["ret"])[0])
    names = strings(".dynstr", ALLOCATE)
    table = Section(".dynsym", ALLOCATE, Holds.DYNAMIC_SYMBOLS, link=names, info=1, entry_size=SYMBOL_SIZE[8])
    hashes = Section(".hash", ALLOCATE, Holds.HASH, link=table, entry_size=4)
    dynamic = Section(".dynamic", ALLOCATE | WRITE, Holds.DYNAMIC, link=names, entry_size=16, address=PAGE)
    data = Section(".data", ALLOCATE | WRITE, address=PAGE + 0x100)
    names.address, table.address, hashes.address = 0x500, 0x600, 0x700
    sections = [text, names, table, hashes, dynamic, data]

    data.add(struct.pack("<IIQQ", 1, 0, 0, 0))  # version 1, nothing to do, and no entries
    table.add(bytes(SYMBOL_SIZE[8]))
    for name, home, kind in ((NOTIFIER, text, Kind.FUNCTION), (DESCRIPTOR, data, Kind.DATA)):
        symbol = Symbol(name, home, home.address, len(home.data), kind)
        table.add(symbol_entry(machine, symbol, names, 1 + sections.index(home)))
    hashes.add(struct.pack("<6I", 1, 3, 1, 0, 2, 0))  # one bucket, whose chain has both symbols
    entries = {_DT_HASH: hashes.address, _DT_STRTAB: names.address, _DT_SYMTAB: table.address}
    for entry in (entries | {_DT_STRSZ: len(names.data), _DT_SYMENT: SYMBOL_SIZE[8], 0: 0}).items():
        dynamic.add(struct.pack("<QQ", *entry))

    def segment(kind: int, permissions: str, start: int, last: Section | None, align: int) -> bytes:
        size = last.address + len(last.data) - start if last else 0
        flags = sum(1 << "xwr".index(letter) for letter in permissions)
        return struct.pack("<II6Q", kind, flags, start, start, start, size, size, align)

    segments = [
        segment(_LOAD, "rx", 0, hashes, PAGE),
        segment(_LOAD, "rw", PAGE, data, PAGE),
        segment(_DYNAMIC, "rw", PAGE, dynamic, 8),
        segment(_STACK, "rw", 0, None, 16),  # without it, loading would make the stack executable
    ]
    return write_file(machine, sections, segments)
