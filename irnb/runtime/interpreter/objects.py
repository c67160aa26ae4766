"""The interpreter's memory: separate objects, poison kept bit by bit, pointers that know theirs."""

from __future__ import annotations

import itertools
import struct
from abc import ABC
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Final, cast

from irnb.ir.layout import align_up
from irnb.ir.module import Module
from irnb.ir.semantics.meaning import HIGH, LOW_MASK, POISON, Datum, from_raw, to_raw
from irnb.ir.types import PTR, AggregateType, ByteType, FloatType, Type
from irnb.ir.values import to_signed
from irnb.runtime.process import STACK_SIZE, Fault, Limits, Process, World
from irnb.support.diagnostics import plural

_FIRST_ADDRESS: Final = 0x10000
_GAP: Final = 16  # between objects, so that one past the end of one is not the start of the next
_BOOKKEEPING: Final = 256  # counted against the memory cap for each object
_FORMATS = {8: struct.Struct("<B"), 16: struct.Struct("<H"), 32: struct.Struct("<I"), 64: struct.Struct("<Q")}
_FLOAT_FORMATS = {32: struct.Struct("<f"), 64: struct.Struct("<d")}
# What a quick access runs into when its pointer or value is poison, dead or out of bounds.
_IRREGULAR = (KeyError, TypeError, IndexError, OverflowError, struct.error)


class Object:
    """`poison` has a bit set for each bit of `data` that is poison, or is None if none ever was.

    `pointers` remembers, by offset, the pointers that were stored whole. An entry counts only
    while the bytes there still spell its address. `skewed` says that one may be at an unaligned offset.
    """

    __slots__ = (
        "base",
        "data",
        "exposed",
        "is_heap",
        "name",
        "pointer",
        "pointers",
        "poison",
        "skewed",
        "writable",
    )

    def __init__(self, number: int, name: str, base: int, size: int) -> None:
        self.name, self.base, self.pointer = name, base, number << HIGH | base
        self.data = bytearray(size)
        self.poison: bytearray | None = None
        self.pointers: dict[int, int] = {}
        self.writable = True
        self.exposed = self.is_heap = self.skewed = False


class Memory(Process, ABC):
    def __init__(self, module: Module, abi: str, limits: Limits, world: World | None = None) -> None:
        super().__init__(module, abi, limits, world)
        self.objects: dict[int, Object] = {}
        self.used = 0
        self._numbers = itertools.count(1)
        self.stack_top = 1 << (31 if self.layout.pointer_size == 4 else 47)
        self._unused: list[range] = []  # addresses for objects, which take them from the last range
        self._exposed: list[Object] = []  # in order of address
        self._loaders: dict[Type, Callable[[Datum], Datum]] = {}
        self._storers: dict[Type, Callable[[Datum, Datum], None]] = {}

    # Objects

    def create(self, name: str, size: int, align: int = 16, base: int | None = None) -> Object:
        if self.used + size + _BOOKKEEPING > self.limits.memory:
            raise Fault(
                f"{name} does not fit in the run's {self.limits.memory >> 20} MB of memory",
                "raise max_memory",
            )
        if base is None and not (base := self._take_addresses(size, align)):
            raise Fault(f"{name} does not fit in the address space")
        self.used += size + _BOOKKEEPING
        number = next(self._numbers)
        made = self.objects[number] = Object(number, name, base, size)
        return made

    def _take_addresses(self, size: int, align: int) -> int:
        """The first of them, or 0. Those of dead objects are used again only when no others are left."""
        unused, has_looked = self._unused, False
        while unused or not has_looked:
            if not unused:
                unused[:], has_looked = self._gaps()[::-1], True
            gap = unused.pop()
            if (end := (base := align_up(gap.start, align)) + size + _GAP) <= gap.stop:
                unused.append(range(end, gap.stop))
                return base
        return 0

    def _gaps(self) -> list[range]:
        """What the living objects leave free below the stack."""
        start, limit, gaps = _FIRST_ADDRESS, self.stack_top - STACK_SIZE, []
        for found in sorted((each for each in self.objects.values() if each.base < limit), key=_base):
            gaps.append(range(start, found.base))
            start = found.base + len(found.data) + _GAP
        return [*gaps, range(start, limit)]

    def destroy(self, dead: Object) -> None:
        del self.objects[dead.pointer >> HIGH]
        self.used -= len(dead.data) + _BOOKKEEPING
        if dead.exposed:
            del self._exposed[bisect_left(self._exposed, dead.base, key=_base)]

    def expose(self, pointer: Datum) -> None:
        found = self.objects.get(pointer >> HIGH) if isinstance(pointer, int) else None
        if found is not None and not found.exposed:
            found.exposed = True
            self._exposed.insert(bisect_left(self._exposed, found.base, key=_base), found)

    def object_of(self, pointer: Datum, action: str) -> Object:
        if not isinstance(pointer, int):
            raise Fault(f"{action} through a pointer that is poison")
        if (found := self.objects.get(pointer >> HIGH)) is not None:
            return found
        if pointer >> HIGH:
            raise Fault(f"{action} of memory that was freed, or whose function has returned")
        index = bisect_right(self._exposed, pointer, key=_base) - 1
        if index < 0 or pointer > self._exposed[index].base + len(self._exposed[index].data):
            where = "through a null pointer" if pointer < 4096 else f"at {pointer:#x}, which is in no object"
            raise Fault(f"{action} {where}")
        return self._exposed[index]

    def encloses(self, pointer: int, moved: int) -> bool:
        """Whether both are inside the pointer's object, or at its end, as `ptradd.inbounds` promises.

        The extent of a dead object is forgotten, and a pointer made from an integer may belong to
        memory that is not the program's. Those get the benefit of the doubt, but null does not.
        """
        found = self.objects.get(pointer >> HIGH)
        if found is None:
            return bool(pointer and moved)
        return all(0 <= each - found.pointer <= len(found.data) for each in (pointer, moved))

    def locate(self, pointer: Datum, size: int, writes: bool = False) -> tuple[Object, int]:
        """The object and the offset in it, if all `size` bytes are inside."""
        if isinstance(pointer, int) and (found := self.objects.get(pointer >> HIGH)) is not None:
            offset = pointer - found.pointer
            if 0 <= offset <= len(found.data) - size and (found.writable or not writes):
                return found, offset
        action = f"{'a write' if writes else 'a read'} of {plural(size, 'byte')}"
        found = self.object_of(pointer, action)
        assert isinstance(pointer, int)
        offset = (pointer & LOW_MASK) - found.base
        if not 0 <= offset <= len(found.data) - size:
            offset = to_signed(offset, 64) if offset >= 0 else offset
            raise Fault(
                f"{action} at offset {offset} is outside {found.name}, which has {len(found.data)} bytes"
            )
        if writes and not found.writable:
            raise Fault(f"{action} to {found.name}, which is constant")
        return found, offset

    def allocate(self, size: int, align: int = 16) -> int:
        if self.used + size + _BOOKKEEPING > self.limits.memory or align > self.limits.memory:
            return 0
        if not (base := self._take_addresses(size, align)):
            return 0
        made = self.create("a heap block", size, align, base)
        made.is_heap = True
        return made.pointer

    def _heap_block(self, pointer: int, action: str) -> Object:
        found = self.object_of(pointer, action)
        if not found.is_heap or pointer & LOW_MASK != found.base:
            raise Fault(f"{action} of a pointer that malloc did not return: it is into {found.name}")
        return found

    def reallocate(self, pointer: int, size: int) -> int:
        old = self._heap_block(pointer, "a realloc")
        if new := self.allocate(size):
            self.copy(new, pointer, min(size, len(old.data)))
            self.destroy(old)
        return new

    def free(self, pointer: int) -> None:
        self.destroy(self._heap_block(pointer, "a free"))

    def forbid_writes(self, block: int) -> None:
        self.objects[block >> HIGH].writable = False

    def reserve(self, name: str, contents: bytes) -> int:
        used, self.used = self.used, -len(contents) - _BOOKKEEPING
        made = self.create(name, len(contents))
        made.data[:], self.used = contents, used
        return made.pointer

    def rearrange(self, base: int, size: int, order: list[int]) -> None:
        scratch = self.reserve("a copy of an array", bytes(size * len(order)))
        for n, element in enumerate(order):
            self.copy(scratch + n * size, element, size)
        self.copy(base, scratch, size * len(order))
        del self.objects[scratch >> HIGH]

    def close(self) -> None:
        super().close()
        self.objects.clear()
        self._exposed.clear()

    # Typed access

    def load(self, pointer: int, type_: Type) -> Datum:
        return self.loader(type_)(pointer)

    def store(self, pointer: int, type_: Type, datum: Datum) -> None:
        self.storer(type_)(pointer, datum)

    def loader(self, type_: Type) -> Callable[[Datum], Datum]:
        if type_ not in self._loaders:
            if isinstance(type_, AggregateType):
                self._loaders[type_] = self._aggregate_loader(type_)
            else:
                self._loaders[type_] = self._quick_loader(type_, self._scalar_loader(type_))
        return self._loaders[type_]

    def storer(self, type_: Type) -> Callable[[Datum, Datum], None]:
        if type_ not in self._storers:
            if isinstance(type_, AggregateType):
                self._storers[type_] = self._aggregate_storer(type_)
            else:
                self._storers[type_] = self._quick_storer(type_, self._scalar_storer(type_))
        return self._storers[type_]

    def _quick_loader(self, type_: Type, general: Callable[[Datum], Datum]) -> Callable[[Datum], Datum]:
        """A short cut for what is common: a whole number of bytes, in bounds, with no poison."""
        width, word, objects = self.layout.bits(type_), self.layout.pointer_size, self.objects
        if width not in _FORMATS or width > 8 * word:
            return general
        bits_at, misaligned = _FORMATS[width].unpack_from, width // 8 - 1
        value_at = _FLOAT_FORMATS[width].unpack_from if isinstance(type_, FloatType) else bits_at

        def load_number(pointer: int) -> Datum:
            try:
                found = objects[pointer >> HIGH]
                offset, poison = pointer - found.pointer, found.poison
                if offset >= 0 and not (poison and bits_at(poison, offset)[0]):
                    if not found.pointers or not (
                        found.skewed or offset & misaligned or offset & -word in found.pointers
                    ):
                        value: int | float = value_at(found.data, offset)[0]
                        if value == value:  # struct would quiet a signalling NaN
                            return value
            except _IRREGULAR:
                pass
            return general(pointer)

        def load_pointer(pointer: int) -> Datum:
            try:
                found = objects[pointer >> HIGH]
                offset, poison = pointer - found.pointer, found.poison
                if offset >= 0 and not (poison and bits_at(poison, offset)[0]):
                    stored = found.pointers.get(offset, 0)
                    if stored & LOW_MASK == bits_at(found.data, offset)[0]:
                        return stored
            except _IRREGULAR:
                pass
            return general(pointer)

        return cast("Callable[[Datum], Datum]", load_pointer if type_ is PTR else load_number)

    def _quick_storer(
        self, type_: Type, general: Callable[[Datum, Datum], None]
    ) -> Callable[[Datum, Datum], None]:
        width, word, objects = self.layout.bits(type_), self.layout.pointer_size, self.objects
        if width not in _FORMATS:
            return general
        put_bits, is_pointer, fills_word = _FORMATS[width].pack_into, type_ is PTR, width >= 8 * word
        put = _FLOAT_FORMATS[width].pack_into if isinstance(type_, FloatType) else put_bits

        def store(pointer: int, datum: int) -> None:
            try:
                found = objects[pointer >> HIGH]
                offset = pointer - found.pointer
                if offset >= 0 and found.writable and datum == datum:
                    put(found.data, offset, datum & LOW_MASK if is_pointer else datum)
                    if found.poison:
                        put_bits(found.poison, offset, 0)
                    if is_pointer and datum >> HIGH:
                        found.pointers[offset] = datum
                        if offset % word:
                            found.skewed = True
                    elif fills_word and found.pointers:
                        found.pointers.pop(offset, None)
                    return
            except _IRREGULAR:
                pass
            general(pointer, datum)

        return cast("Callable[[Datum, Datum], None]", store)

    def _scalar_loader(self, type_: Type) -> Callable[[Datum], Datum]:
        size, width, locate = self.layout.stored_size(type_), self.layout.bits(type_), self.locate
        mask, from_bytes, is_pointer = (1 << width) - 1, int.from_bytes, type_ is PTR

        def load(pointer: Datum) -> Datum:
            found, offset = locate(pointer, size)
            bits = from_bytes(found.data[offset : offset + size], "little")
            poisoned = found.poison and from_bytes(found.poison[offset : offset + size], "little")
            if found.pointers:
                stored = found.pointers.get(offset)
                if is_pointer and stored is not None and stored & LOW_MASK == bits and not poisoned:
                    return stored
                self._expose_within(found, offset, size)
            if bits > mask:  # an odd width, and not stored as one
                return from_raw(mask << HIGH, type_)
            return from_raw(bits | (poisoned & mask) << HIGH if poisoned else bits, type_)

        return load

    def _scalar_storer(self, type_: Type) -> Callable[[Datum, Datum], None]:
        size, width, locate = self.layout.stored_size(type_), self.layout.bits(type_), self.locate
        is_bytes, clean = isinstance(type_, ByteType), bytes(size)

        def store(pointer: Datum, datum: Datum) -> None:
            found, offset = locate(pointer, size, True)
            raw = datum if is_bytes and isinstance(datum, int) else to_raw(datum, width)
            found.data[offset : offset + size] = (raw & LOW_MASK).to_bytes(size, "little")
            if raw >> HIGH:
                _shadow(found)[offset : offset + size] = (raw >> HIGH).to_bytes(size, "little")
            elif found.poison:
                found.poison[offset : offset + size] = clean
            if type_ is PTR and isinstance(datum, int) and datum >> HIGH:
                found.pointers[offset] = datum
                found.skewed |= offset % size != 0
            elif found.pointers and size >= self.layout.pointer_size:
                found.pointers.pop(offset, None)

        return store

    def _expose_within(self, found: Object, offset: int, size: int) -> None:
        """Bits of these stored pointers get out, and may be made pointers again."""
        before = self.layout.pointer_size - 1
        for _, stored in _pointers_within(found, offset - before, size + before):
            self.expose(stored)

    def _members(self, type_: AggregateType) -> list[tuple[int, Type]]:
        return [(self.layout.offset(type_, n), type_.member(n)) for n in range(len(type_))]

    def _aggregate_loader(self, type_: AggregateType) -> Callable[[Datum], Datum]:
        members = [(offset, self.loader(member)) for offset, member in self._members(type_)]

        def load(pointer: Datum) -> Datum:
            self.locate(pointer, self.layout.size(type_))
            assert isinstance(pointer, int)
            return tuple([member(pointer + offset) for offset, member in members])

        return load

    def _aggregate_storer(self, type_: AggregateType) -> Callable[[Datum, Datum], None]:
        members = [(offset, self.storer(member)) for offset, member in self._members(type_)]

        def store(pointer: Datum, datum: Datum) -> None:
            self.locate(pointer, self.layout.size(type_), True)
            assert isinstance(pointer, int) and isinstance(datum, tuple)
            for (offset, member), part in zip(members, datum, strict=True):
                member(pointer + offset, part)

        return store

    # Raw access

    def snapshot(self, pointer: int, size: int) -> bytes:
        found, offset = self.locate(pointer, size)
        return bytes(found.data[offset : offset + size])

    def read(self, pointer: int, size: int) -> bytes:
        if not size:
            return b""
        found, offset = self.locate(pointer, size)
        if found.poison and found.poison.count(0, offset, offset + size) < size:
            raise Fault(f"the C library was given poison: bytes of {found.name} that were never written")
        if found.pointers:
            self._expose_within(found, offset, size)
        return bytes(found.data[offset : offset + size])

    def write(self, pointer: int, data: bytes | bytearray) -> None:
        if data:
            found, offset = self.locate(pointer, len(data), True)
            found.data[offset : offset + len(data)] = data
            if found.poison:
                found.poison[offset : offset + len(data)] = bytes(len(data))
            for place, _ in _pointers_within(found, offset, len(data)):
                del found.pointers[place]

    def fill(self, pointer: int, byte: Datum, size: int) -> None:
        if size:
            found, offset = self.locate(pointer, size, True)
            self.write(pointer, bytes([byte if isinstance(byte, int) else 0]) * size)
            if byte is POISON:
                _shadow(found)[offset : offset + size] = b"\xff" * size

    def find(self, pointer: int, byte: int, limit: int | None = None) -> int:
        if limit == 0:
            return -1
        found, offset = self.locate(pointer, 1)
        stop = len(found.data) if limit is None else min(len(found.data), offset + limit)
        end = found.data.find(byte, offset, stop)
        if found.poison:
            self.read(pointer, (end + 1 if end >= 0 else stop) - offset)
        if end < 0 and stop - offset != limit:
            what = "a search" if byte else "a string"
            reason = "" if byte else ", with no zero to end it"
            raise Fault(f"{what} runs past the end of {found.name}{reason}")
        return end - offset if end >= 0 else -1

    def copy(self, destination: int, source: int, size: int) -> None:
        if not size:
            return
        (there, start), (here, offset) = self.locate(source, size), self.locate(destination, size, True)
        word = self.layout.pointer_size
        pointers = _pointers_within(there, start - word + 1, size + word - 1)
        poisoned = there.poison and there.poison[start : start + size]
        self.write(destination, there.data[start : start + size])
        if poisoned and any(poisoned):
            _shadow(here)[offset : offset + size] = poisoned
        for place, stored in pointers:
            if start <= place <= start + size - word:
                here.pointers[place - start + offset] = stored
                here.skewed |= (place - start + offset) % word != 0
            else:  # only a part of it is copied
                self.expose(stored)


def _base(found: Object) -> int:
    return found.base


def _shadow(found: Object) -> bytearray:
    if found.poison is None:
        found.poison = bytearray(len(found.data))
    return found.poison


def _pointers_within(found: Object, offset: int, size: int) -> list[tuple[int, int]]:
    pointers = found.pointers
    if len(pointers) < size:
        return [(place, stored) for place, stored in pointers.items() if 0 <= place - offset < size]
    return [(place, pointers[place]) for place in range(offset, offset + size) if place in pointers]
