"""An object file as text for GNU as.

The text is made from the same sections, symbols and relocations as the ELF file, so the two link alike.
An instruction that the assembler would misread is given as bytes, with a `.reloc` directive. That is
so for one that names a symbol such as `rax` or `a b`, and for the sequences that a linker rewrites.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from typing import Final

from irnb.codegen.emit.assembler import Code
from irnb.codegen.emit.emitter import spell_symbol, spell_target
from irnb.codegen.emit.lines import Frame, Label, Line
from irnb.codegen.object.elf import (
    ALLOCATE,
    EXECUTE,
    THREAD_LOCAL,
    WRITE,
    Binding,
    Holds,
    Kind,
    Reference,
    Section,
    Symbol,
    Visibility,
)
from irnb.codegen.object.objects import ObjectFile
from irnb.support.diagnostics import Error
from irnb.support.names import Namer, encode, spell

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.]*")
_ZEROS_OR_BYTES = re.compile(rb"\0{8,}|[\t\n -~]{4,72}\0?|(?s:.)")
_FLAGS: Final = {ALLOCATE: "a", WRITE: "w", EXECUTE: "x", THREAD_LOCAL: "T"}
_SECTION_TYPES: Final = {
    Holds.BYTES: "progbits",
    Holds.ZEROS: "nobits",
    Holds.NOTES: "note",
    Holds.CONSTRUCTORS: "init_array",
    Holds.DESTRUCTORS: "fini_array",
}
_SYMBOL_TYPES: Final = {Kind.FUNCTION: "function", Kind.DATA: "object", Kind.THREAD_LOCAL: "tls_object"}


def write_assembly(file: ObjectFile) -> str:
    return _Writer(file).write()


class _Writer:
    def __init__(self, file: ObjectFile) -> None:
        self.file, self.dialect = file, file.machine.dialect
        self.lines = [f"    {directive}" for directive in self.dialect.syntax]
        self.namer = Namer()
        self.names: dict[Symbol, str] = {}
        self.odd: set[Symbol] = set()  # those that no instruction can name
        self.sources: dict[str, int] = {}
        symbols = [*file.undefined.values(), *file.defined.values()]
        for symbol in sorted(symbols, key=lambda symbol: symbol.binding is Binding.LOCAL):
            self._name(symbol)
        # A call of the module's own exported function goes to a local name, which nothing can replace.
        called = {r.target for code in file.codes for r in code.relocations if r.fix.is_call}
        self.local_aliases = {
            name: self.namer.claim(_plain(name) + ".localalias")
            for name, symbol in file.defined.items()
            if name in called and symbol.binding is not Binding.LOCAL
        }

    def write(self) -> str:
        for section in self.file.sections.by_name.values():
            self._section(section)
        self.lines.append("")
        for symbol in self.file.defined.values():
            if symbol.is_common:
                self._say(f".comm {self.names[symbol]}, {symbol.size}, {symbol.value}", symbol)
                self._describe(symbol)
        for symbol in self.file.undefined.values():
            self._describe(symbol)
        self._say('.section .note.GNU-stack,"",@progbits')
        return "\n".join(self.lines) + "\n"

    def _say(self, statement: str, about: Symbol | None = None) -> None:
        statements = [statement]
        if about in self.odd:
            statements = [*self.dialect.plain_syntax, statement, *self.dialect.syntax]
        self.lines += [each if each.endswith(":") else f"    {each}" for each in statements]

    # Symbols

    def _name(self, symbol: Symbol) -> None:
        """A local symbol may take another name, but the linker needs the real name of any other."""
        name = symbol.name
        is_plain = _NAME.fullmatch(name) and not self.dialect.reserved.fullmatch(name)
        if symbol.binding is Binding.LOCAL:
            is_private = name.startswith(".") and symbol.kind is Kind.DATA
            renamed = ".L" + re.sub(r"[^A-Za-z0-9_.]", "_", name) if is_private else _plain(name) + ".local"
            self.names[symbol] = self.namer.claim(name if is_plain else renamed)
        elif is_plain:
            self.names[symbol] = self.namer.claim(name)
        elif re.search(r"[\x00-\x1f]", name):
            raise Error(f"assembly cannot spell the name @{spell(name)}", hint="write an object file with -o")
        else:
            self.namer.claim(name)
            self.names[symbol] = '"' + re.sub(r'["\\]', r"\\\g<0>", name) + '"'
            self.odd.add(symbol)

    def _describe(self, symbol: Symbol) -> None:
        name = self.names[symbol]
        if symbol.section is not None and symbol.binding is not Binding.LOCAL:
            self._say(f"{'.weak' if symbol.binding is Binding.WEAK else '.globl'} {name}", symbol)
        elif symbol.binding is Binding.WEAK:
            self._say(f".weak {name}", symbol)
        if symbol.visibility is not Visibility.DEFAULT:
            self._say(f".{symbol.visibility.name.lower()} {name}", symbol)
        if symbol.kind in _SYMBOL_TYPES:
            self._say(f".type {name}, @{_SYMBOL_TYPES[symbol.kind]}", symbol)

    # Sections and data

    def _section(self, section: Section) -> None:
        flags = "".join(letter for flag, letter in _FLAGS.items() if section.flags & flag)
        name = (
            section.name if re.fullmatch(r"[\w.]+", section.name, re.ASCII) else _string(encode(section.name))
        )
        self.lines.append("")
        self._say(f'.section {name},"{flags}",@{_SECTION_TYPES[section.holds]}')
        symbols = [symbol for symbol in self.file.defined.values() if symbol.section is section]
        if not section.flags & EXECUTE:
            self._data(section, symbols)
            return
        references = sorted(section.references, key=lambda reference: reference.offset)
        aliases = [symbol for symbol in symbols if symbol.name in self.file.module.aliases]
        for code in self.file.codes:
            if self.file.defined[code.name].section is section:
                self._function(code, references, aliases)

    def _data(self, section: Section, symbols: list[Symbol]) -> None:
        starts: dict[int, list[Symbol]] = defaultdict(list)
        for symbol in symbols:
            starts[symbol.value].append(symbol)
        literals = {at: data for data, at in self.file.literals.items() if section.name == ".rodata"}
        references = {reference.offset: reference for reference in section.references}
        self._say(f".balign {section.align}")
        done = 0
        for offset in sorted({*starts, *literals, *references, section.size or len(section.data)}):
            if section.holds is not Holds.ZEROS:
                self._bytes(bytes(section.data[done:offset]))
            elif offset > done:
                self._say(f".zero {offset - done}")
            done = offset
            for symbol in starts[offset]:
                self._describe(symbol)
                self._say(f".size {self.names[symbol]}, {symbol.size}", symbol)
                self._say(f"{self.names[symbol]}:", symbol)
            if offset in literals:
                self._say(f"{spell_target(literals[offset])}:")
            if offset in references:
                self._address(references[offset])
                done += self.file.machine.word

    def _address(self, reference: Reference) -> None:
        target, addend = reference.target, reference.addend
        assert isinstance(target, Symbol)
        if target in self.odd:
            addend = self._relocation(0, self.dialect.absolute, target, addend)
            self._say(f"{self.dialect.address} {addend}")
        else:
            self._say(f"{self.dialect.address} {self.names[target]}{_signed(addend)}")

    def _relocation(self, offset: int, kind: str, target: Symbol, addend: int) -> int:
        """Gives what the field itself must hold: 32-bit ELF keeps the addend there."""
        in_field = addend if self.file.machine.word == 4 else 0
        self._say(
            f".reloc .{_signed(offset)}, {kind}, {self.names[target]}{_signed(addend - in_field)}", target
        )
        return in_field

    def _bytes(self, data: bytes) -> None:
        loose = bytearray()

        def flush() -> None:
            for start in range(0, len(loose), 16):
                self._say(".byte " + ", ".join(map(str, loose[start : start + 16])))
            loose.clear()

        for piece in _ZEROS_OR_BYTES.findall(data):
            if len(piece) == 1:
                loose += piece
            else:
                flush()
                self._say(f".ascii {_string(piece)}" if piece[0] else f".zero {len(piece)}")
        flush()

    # Code

    def _function(self, code: Code, references: list[Reference], aliases: list[Symbol]) -> None:
        symbol = self.file.defined[code.name]
        name = self.names[symbol]
        used = [line.label for line in code.lines if line.label]
        used += [label for table in code.tables for label in table.targets]
        labels = {label: self.namer.claim(label.name) for label in dict.fromkeys(used)}
        self.lines.append("")
        self._say(f".balign {max(code.align, self.file.module.functions[code.name].align)}")
        self._describe(symbol)
        self._say(f"{name}:", symbol)
        if code.name in self.local_aliases:
            self._say(f"{self.local_aliases[code.name]}:")
        for alias in aliases:
            if 0 <= alias.value - symbol.value < symbol.size:
                self._describe(alias)
                self._say(f".set {self.names[alias]}, .{_signed(alias.value - symbol.value)}", alias)
        self._say(".cfi_startproc")
        frame, place, follows_verbatim = Frame(), "", False
        for item in code.items:
            if isinstance(item, Label):
                if item in labels:
                    self._say(f"{labels[item]}:")
                continue
            if item.frame is not None and item.frame != frame:
                self._change_frame(frame, item.frame)
                frame = item.frame
            place = self._locate(item, place)
            if item.relocation is None or item.label is not None:
                self._instruction(item, labels)
                continue
            start = symbol.value + item.offset
            reference = references[bisect_left(references, start, key=lambda each: each.offset)]
            fix = item.relocation.fix
            if fix.is_verbatim or (follows_verbatim and fix.is_call) or reference.target in self.odd:
                self._verbatim(item, reference, reference.offset - start)
            else:
                self._symbolic(item, reference)
            follows_verbatim = fix.includes_next_call
        for table in code.tables:
            self._say(".balign 4")
            self._say(f"{labels[table.label]}:")
            for target in table.targets:
                self._say(f".long {labels[target]} - {labels[table.label]}")
        self._say(".cfi_endproc")
        self._say(f".size {name}, . - {name}", symbol)

    def _instruction(self, line: Line, labels: dict[Label, str]) -> None:
        if line.label is not None:
            self._say(str(line).replace(line.label.name, labels[line.label]))
        elif line.text == "nop" and len(line.code) > 1 and not self.dialect.instruction_size:
            self._say(f".nops {len(line.code)}")
        else:
            self._say(str(line))

    def _symbolic(self, line: Line, reference: Reference) -> None:
        assert line.relocation is not None
        target, mnemonic = line.relocation.target, str(line).split()[0]
        if isinstance(target, bytes):
            self._say(str(line))
            return
        is_call = line.relocation.fix.is_call
        if isinstance(reference.target, Section):
            name = self.names[self.file.defined[target]]
            name = self.local_aliases.get(target, name) if is_call else name
        else:
            name = self.names[reference.target] + (self.dialect.call_suffix if is_call else "")
        if is_call:
            self._say(f"{mnemonic} {name}")
        else:
            old = rf"(?<=[ :]){re.escape(spell_symbol(target))}(?![\w.:])"
            self._say(re.sub(old, name, str(line), count=1))

    def _verbatim(self, line: Line, reference: Reference, offset: int) -> None:
        assert line.relocation is not None
        assert isinstance(reference.target, Symbol)
        in_field = self._relocation(offset, line.relocation.fix.name, reference.target, reference.addend)
        data = bytearray(line.code)
        if self.dialect.instruction_size:
            statement = f".inst {int.from_bytes(data, 'little'):#010x}"
        else:
            data[offset : offset + 4] = (in_field % (1 << 32)).to_bytes(4, "little")
            statement = ".byte " + ", ".join(f"{byte:#04x}" for byte in data)
        self._say(f"{statement}  {self.dialect.comment} {line}")

    def _change_frame(self, old: Frame, new: Frame) -> None:
        machine = self.file.machine
        pushed, numbers = machine.word if machine.pushes_return else 0, machine.registers
        base = machine.stack_pointer if new.base is None else numbers[new.base]
        self._say(f".cfi_def_cfa {base}, {pushed + new.depth}")
        for register, _ in (each for each in old.saved if each not in new.saved):
            self._say(f".cfi_restore {numbers[register]}")
        for register, depth in (each for each in new.saved if each not in old.saved):
            self._say(f".cfi_offset {numbers[register]}, {-(pushed + depth)}")

    def _locate(self, line: Line, last: str) -> str:
        """Say which source line an instruction is from, unless that is the `last` that was said."""
        at = line.origin.location if line.origin is not None else None
        if at is None:
            return last
        if at.source.name not in self.sources:
            self.sources[at.source.name] = len(self.sources) + 1
            self._say(f".file {len(self.sources)} {_string(encode(at.source.name))}")
        place = f".loc {self.sources[at.source.name]} {at.line}"
        if place != last:
            self._say(place)
        return place


def _plain(name: str) -> str:
    text = re.sub(r"[^A-Za-z0-9_.]", "_", name)
    return text if _NAME.fullmatch(text) else "_" + text


def _signed(number: int) -> str:
    return f"{number:+}" if number else ""


def _string(data: bytes) -> str:
    parts = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in data)
    return '"' + "".join(parts) + '"'
