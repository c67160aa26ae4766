"""Emulated code that writes down each instruction that it runs, and each address that it reaches.

This is static binary translation. The linked code is disassembled, and each instruction is copied
with a few before it that append a record. The original stays where it was, so that pointers to
code and jump tables keep their values, and a jump through one is sent on to the copy.
"""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Final

import capstone

from irnb.codegen.emit.assembler import Code
from irnb.codegen.emit.lines import Line
from irnb.codegen.object.linker import Image, Section, check_size
from irnb.codegen.target import Target
from irnb.ir.layout import align_up
from irnb.ir.module import Module
from irnb.runtime.emulator.execution import IMAGE_BASE, Emulator
from irnb.runtime.emulator.tracer import (
    BUFFER,
    CURSOR,
    DISTANCES,
    FULL,
    RECORD_SIZE,
    SLACK,
    Flow,
    Traits,
    tracer_for,
)
from irnb.runtime.flat import READ, WRITE
from irnb.runtime.process import Fault, Limits, World
from irnb.support.diagnostics import Error

_STRETCH: Final = 1024  # instructions; the room in the buffer is tested on the way from one to the next
_MAX_ROOM: Final = 100 << 20  # a direct branch must reach across it


@dataclass(frozen=True, slots=True)
class Translation:
    """The lists have an entry for each instruction, in the order of the image's lines."""

    text: bytes  # the copies, and then the original
    originals: list[int]
    copies: list[int]
    traits: list[Traits]


class TracedImage(Image):
    """An image that has been moved up, to make room for the traced copy at the start of its text."""

    translation: Translation  # once it has been linked

    def __init__(self, plain: Image) -> None:
        self._plain, self._tracer = plain, tracer_for(plain.encoding.name)
        self._original = b""
        count = sum(len(code.lines) for code in plain.codes)
        self._room = room = align_up(count * self._tracer.longest, plain.align)
        if room > _MAX_ROOM:
            raise Error(f"this program has {count:,} instructions, which are too many to trace")
        self.encoding, self.codes, self.align = plain.encoding, plain.codes, plain.align
        self.code_size, self.size = room + plain.code_size, room + plain.size
        check_size(self.size)
        self.text = Section(size=room + plain.text.size)
        moved = {id(each): replace(each, start=room + each.start) for each in plain.sections}
        self.constants, self.variables = moved[id(plain.constants)], moved[id(plain.variables)]
        self.symbols = {name: (moved[id(home)], offset) for name, (home, offset) in plain.symbols.items()}
        self.functions = {name: room + offset for name, offset in plain.functions.items()}

    def link(self, base: int, resolve: Callable[[str], int]) -> list[bytes]:
        text, *data = self._plain.link(base + self._room, resolve)
        if text != self._original:
            self.translation = self._translate(text, base)
            self._original = text
        return [self.translation.text, *data]

    def line_at(self, offset: int) -> tuple[Code, Line] | None:
        if 0 <= offset < self._room:
            number = bisect_right(self.translation.copies, IMAGE_BASE + offset) - 1
            offset = self.translation.originals[number] - IMAGE_BASE
        return self._plain.line_at(offset - self._room)

    def _translate(self, text: bytes, base: int) -> Translation:
        tracer, start = self._tracer, base + self._room
        numbers = {
            base + self.functions[code.name] + line.offset: n
            for n, (code, line) in enumerate((code, line) for code in self.codes for line in code.lines)
        }
        copied, copies, all_traits, branches = bytearray(), [], [], []
        for number, instruction in enumerate(self._instructions(text, start)):
            traits = tracer.traits(instruction)
            copies.append(base + len(copied))
            all_traits.append(traits)
            copied += tracer.record(instruction, number, _tests_room(number, traits, numbers))
            if traits.target in numbers:
                branches.append((instruction, len(copied), numbers[traits.target]))
            copied += tracer.move(instruction, base + len(copied), traits.target)
        for instruction, offset, number in branches:
            aimed = tracer.move(instruction, base + offset, copies[number])
            copied[offset : offset + len(aimed)] = aimed
        original, entries = bytearray(text), {base + offset for offset in self.functions.values()}
        for address, copy in zip(numbers, copies, strict=True):
            landing = tracer.landing(address, copy, address in entries)
            original[address - start : address - start + len(landing)] = landing
        padding = (self.encoding.filler * self._room)[len(copied) : self._room]
        return Translation(bytes(copied + padding + original), list(numbers), copies, all_traits)

    def _instructions(self, text: bytes, start: int) -> Iterator[capstone.CsInsn]:
        reader = capstone.Cs(*(getattr(capstone, name) for name in self.encoding.capstone))
        reader.detail = True
        for code in self.codes:
            first = self._plain.functions[code.name]
            for line in code.lines:
                at = first + line.offset
                found = next(reader.disasm(text[at : at + len(line.code)], start + at, 1), None)
                if found is None or found.size != len(line.code):
                    raise Error(f"capstone does not read `{line}` as one instruction")
                yield found


def _tests_room(number: int, traits: Traits, numbers: dict[int, int]) -> bool:
    """No path may go on for longer than a stretch without a test."""
    if traits.flow is Flow.ON or traits.target in numbers:
        furthest = number + 1 if traits.target is None else numbers[traits.target]
        return furthest <= number or furthest // _STRETCH != number // _STRETCH
    return True


class TracingEmulator(Emulator):
    """The buffer takes the place of the fuel: its records are counted whenever it is emptied."""

    def __init__(
        self, module: Module, target: Target, image: TracedImage, limits: Limits, world: World
    ) -> None:
        super().__init__(module, target, image, limits, world)
        self.translation = translation = image.translation
        self._cursor = self.map(CURSOR, 1, READ | WRITE, struct.pack("<Q", BUFFER))
        self._buffer = self.map(BUFFER, FULL + SLACK - BUFFER, READ | WRITE)
        self._distances = self.map(DISTANCES, 4 * (IMAGE_BASE + image.text.size), READ)
        self._appended = 0
        del self.regions[-3:]  # no library function may reach them
        for original, copy in zip(translation.originals, translation.copies, strict=True):
            struct.pack_into("<i", self._distances, 4 * original, copy - original)

    def consume(self, records: bytes) -> None:
        """It is given the trace, a piece at a time."""

    def append_record(self, address: int, number: int, extra: int) -> None:
        """Add one of the host's own, which does not count as an instruction."""
        if self._used() >= FULL - BUFFER:
            self._count()
        used = self._used()
        struct.pack_into("<QII", self._buffer, used, address, number, extra)
        struct.pack_into("<Q", self._cursor, 0, BUFFER + used + RECORD_SIZE)
        self._appended += 1

    def _used(self) -> int:
        size: int = struct.unpack_from("<Q", self._cursor)[0] - BUFFER
        if not 0 <= size <= len(self._buffer):
            raise Fault("the program wrote over the emulator's own memory")
        return size

    def _count(self) -> None:
        size = self._used()
        struct.pack_into("<Q", self._cursor, 0, BUFFER)
        self.executed += size // RECORD_SIZE - self._appended
        self._appended = 0
        self.consume(self._buffer[:size])

    def _grant(self) -> None:
        """No register holds fuel."""
