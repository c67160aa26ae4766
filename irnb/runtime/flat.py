"""The memory of machine code: regions of one address space, each a buffer of the host."""

from __future__ import annotations

import mmap
from abc import ABC
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Final

from irnb.codegen.object.linker import PAGE, Image
from irnb.ir.layout import align_up
from irnb.ir.module import Module
from irnb.ir.semantics.meaning import LOW_MASK, Datum, from_raw, to_raw
from irnb.ir.types import AggregateType, Type
from irnb.runtime.heap import Heap
from irnb.runtime.process import Fault, Limits, Process, World
from irnb.support.diagnostics import plural

# As mmap and unicorn number them.
READ: Final = 1
WRITE: Final = 2
EXECUTE: Final = 4
_CHUNK = 1 << 20


@dataclass(frozen=True, slots=True)
class Region:
    start: int
    end: int
    permissions: int
    data: mmap.mmap


def segments(image: Image, base: int, resolve: Callable[[str], int]) -> Iterator[tuple[int, int, int, bytes]]:
    """What a loader maps: each section's address, size in whole pages, permissions and contents."""
    modes = (READ | EXECUTE, READ, READ | WRITE)
    for section, permissions, data in zip(image.sections, modes, image.link(base, resolve), strict=True):
        if section.size:
            yield base + section.start, align_up(section.size, PAGE), permissions, data


class AddressSpace(Process, ABC):
    """`heap` serves malloc, and `statics` the C library itself."""

    def __init__(self, module: Module, abi: str, limits: Limits, world: World | None = None) -> None:
        super().__init__(module, abi, limits, world)
        self.regions: list[Region] = []
        self.heap = self.statics = Heap(0, 0)

    def close(self) -> None:
        super().close()
        self.regions.clear()
        self.heap = Heap(0, 0)

    def region_at(self, address: int) -> Region | None:
        for region in self.regions:
            if region.start <= address < region.end:
                return region
        return None

    def _locate(self, pointer: int, size: int, permission: int) -> tuple[mmap.mmap, int]:
        for region in self.regions:
            if region.start <= pointer <= region.end - size and region.permissions & permission:
                return region.data, pointer - region.start
        verb = "write" if permission == WRITE else "read"
        where = "through a null pointer" if pointer < 4096 else f"at {pointer:#x}"
        raise Fault(f"the C library cannot {verb} {plural(size, 'byte')} {where}")

    def read(self, pointer: int, size: int) -> bytes:
        if not size:
            return b""
        data, offset = self._locate(pointer, size, READ)
        return data[offset : offset + size]

    def write(self, pointer: int, data: bytes) -> None:
        if data:
            memory, offset = self._locate(pointer, len(data), WRITE)
            memory[offset : offset + len(data)] = data

    def fill(self, pointer: int, byte: int, size: int) -> None:
        if size:
            memory, offset = self._locate(pointer, size, WRITE)
            for start in range(offset, offset + size, _CHUNK):
                length = min(_CHUNK, offset + size - start)
                memory[start : start + length] = bytes((byte,)) * length

    def copy(self, destination: int, source: int, size: int) -> None:
        if size:
            there, start = self._locate(source, size, READ)
            here, offset = self._locate(destination, size, WRITE)
            if here is there:
                here.move(offset, start, size)
            else:
                here[offset : offset + size] = there[start : start + size]

    def find(self, pointer: int, byte: int, limit: int | None = None) -> int:
        if limit == 0:
            return -1
        data, offset = self._locate(pointer, 1, READ)
        stop = len(data) if limit is None else min(len(data), offset + limit)
        end = data.find(bytes((byte,)), offset, stop)
        if end < 0 and stop - offset != limit:
            raise Fault(f"a string at {pointer:#x} runs past the end of memory")
        return end - offset if end >= 0 else -1

    def rearrange(self, base: int, size: int, order: list[int]) -> None:
        old = self.read(base, size * len(order))
        self.write(base, b"".join([old[element - base : element - base + size] for element in order]))

    def load(self, pointer: int, type_: Type) -> Datum:
        if isinstance(type_, AggregateType):
            offsets = [self.layout.offset(type_, n) for n in range(len(type_))]
            return tuple(self.load(pointer + offset, type_.member(n)) for n, offset in enumerate(offsets))
        bits = int.from_bytes(self.read(pointer, self.layout.stored_size(type_)), "little")
        return from_raw(bits & type_.mask, type_)

    def store(self, pointer: int, type_: Type, datum: Datum) -> None:
        if isinstance(type_, AggregateType) and isinstance(datum, tuple):
            for n, member in enumerate(datum):
                self.store(pointer + self.layout.offset(type_, n), type_.member(n), member)
            return
        bits = to_raw(datum, type_.bits) & LOW_MASK
        self.write(pointer, bits.to_bytes(self.layout.stored_size(type_), "little"))

    def allocate(self, size: int, align: int = 16) -> int:
        return self.heap.allocate(size, align)

    def reallocate(self, pointer: int, size: int) -> int:
        if self.heap.resize(pointer, size):
            return pointer
        if new := self.heap.allocate(size):
            self.copy(new, pointer, self.heap.size_of(pointer, "a realloc"))
            self.heap.free(pointer)
        return new

    def free(self, pointer: int) -> None:
        self.heap.free(pointer)

    def reserve(self, name: str, contents: bytes) -> int:
        pointer = self.statics.allocate(len(contents))
        self.write(pointer, contents)
        return pointer
