"""Random accesses to memory, and aggregates as values.

An object is read only as the types that it was written as, so it may hold NaNs and odd widths.
A buffer is raw bytes, read as anything. Every `ptr` value has `REACH` bytes of a buffer ahead.
"""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from irnb.ir.layout import Layout
from irnb.ir.types import (
    F32,
    F64,
    I1,
    I8,
    I16,
    I32,
    I64,
    PTR,
    AggregateType,
    ArrayType,
    IntType,
    StructType,
    Type,
    VectorType,
    array_of,
    byte_type,
    int_type,
)
from irnb.research.generator import vectors
from irnb.research.generator.expressions import Expressions, literal
from irnb.research.generator.writer import Operand

REACH = 16
BUFFER = array_of(I64, 4)
_PLAY = 16  # how far into a buffer a pointer may be
_RAW = (I8, I16, I32, I64, I32, I64, F32, F64, int_type(24), int_type(56), byte_type(16), byte_type(64))
_FORWARD = ("ptradd", "ptradd", "ptradd.inbounds", "ptradd.inbounds.nuw")
_LAYOUT = Layout()


class Memory(Expressions):
    """`objects` and `constants` are places; `buffers` are addresses."""

    def __init__(self, random: Random, ssa: bool, integers: Sequence[Type]) -> None:
        super().__init__(random, ssa, integers)
        self.declarations: list[str] = []
        self.objects: list[Operand] = []
        self.constants: list[Operand] = []
        self.buffers: list[Operand] = []

    def local(self, type_: Type) -> Operand:
        place = Operand(self.fresh("$s"), type_)
        self.declarations.append(f"  local {place}: {type_}{' frozen' if self.chance(0.3) else ''}")
        return place

    def new_object(self, type_: Type) -> Operand:
        place = self.local(type_)
        if type_.leaves > 3 or self.chance(0.2):
            self.effect("memset", place, 0, _LAYOUT.size(type_))
        else:
            self.effect("place_write", place, self.anything(type_))
        return place

    def new_buffer(self) -> None:
        size = _LAYOUT.size(BUFFER)
        if self.chance(0.25):
            address = self.compute(PTR, "alloca", self.compute(I64, "add", self.below(40), size))
        else:
            address = Operand(self.local(BUFFER).text, PTR)
        if self.buffers and self.chance(0.5):
            self.effect("memcpy", address, self.pick(self.buffers), size)
        else:
            self.effect("memset", address, self.operand(I8), size)
        self.buffers.append(address)

    def anything(self, type_: Type, depth: int = 0) -> Operand:
        if type_ is PTR:
            return self.pointer()
        if isinstance(type_, VectorType):
            return vectors.vector(self, type_, depth)
        if not isinstance(type_, AggregateType):
            return self.operand(type_, depth)
        known = [value for value in self.in_scope() if value.type is type_]
        places = [place for place in self.objects + self.constants if place.type is type_]
        if places and (not known or self.chance(0.3)):
            return self.compute(type_, "place_read", self.pick(places))
        if len(known) > 1 and self.chance(0.2):
            return self.compute(type_, "select", self.value(I1, 1), self.pick(known), self.pick(known))
        whole = self.pick(known) if known else Operand("poison", type_)
        for n in range(len(type_)):
            if not known or self.chance(0.2):
                whole = self.compute(type_, "insertvalue", whole, self.anything(type_.member(n)), n)
        self.temporaries.append(whole)
        return whole

    def member(self, whole: Operand) -> Operand:
        """Some scalar of an aggregate value."""
        while isinstance(type_ := whole.type, AggregateType):
            if isinstance(type_, VectorType):
                whole = vectors.scalar_of(self, whole)
            elif isinstance(type_, ArrayType):
                whole = self.compute(type_.element, "index_get", whole, self._index(type_))
            else:
                n = self.random.randrange(len(type_))
                whole = self.compute(type_.member(n), "field_get", whole, n)
        return whole

    def pointer(self) -> Operand:
        known = [value for value in self.in_scope() if value.type is PTR]
        if len(known) > 1 and self.chance(0.15):
            return self.compute(PTR, "select", self.value(I1, 1), self.pick(known), self.pick(known))
        if known and self.chance(0.5):
            return self.pick(known)
        base = self.pick(self.buffers)
        match self.random.randrange(8):
            case 0:
                return base
            case 1:
                address = self.compute(I64, "add", self.compute(I64, "ptrtoint", base), self.below(_PLAY))
                result = self.compute(PTR, "inttoptr", address)
            case 2:
                back = self.compute(I32, "sub", 0, self.below(_PLAY, I32))
                end = self.compute(PTR, self.pick(_FORWARD), base, _PLAY)
                result = self.compute(PTR, self.pick(("ptradd", "ptradd.inbounds", "ptradd.nusw")), end, back)
            case 3 | 4:
                scale = self.pick((2, 4, 8))
                offset = self.compute(I64, "mul", self.below(_PLAY // scale), scale)
                result = self.compute(PTR, self.pick(_FORWARD), base, offset)
            case _:
                result = self.compute(PTR, self.pick(_FORWARD), base, self.below(_PLAY + 1))
        self.temporaries.append(result)
        return result

    def access(self) -> Operand | None:
        """Read or write something, and give what was read."""
        roll = self.random.random()
        if roll < 0.5 and self.objects:
            return self._access_object()
        if roll < 0.85:
            return self._access_buffer()
        if roll < 0.9:
            return self._compare_pointers()
        size = self.below(REACH + 1) if self.chance(0.5) else literal(I64, self.pick((4, 8, 16)))
        if self.chance(0.4):
            self.effect("memset", self.pointer(), self.operand(I8), size)
        elif len(self.buffers) > 1 and self.chance(0.5):
            self.effect("memcpy", *self.random.sample(self.buffers, 2), size)
        else:
            self.effect("memmove", self.pointer(), self.pointer(), size)
        return None

    def _index(self, array: ArrayType) -> Operand:
        return self.below(array.length, self.pick([I64, *(t for t in self.integers if t.bits > 3)]))

    def part(self, place: Operand) -> Operand:
        text, type_ = place.text, place.type
        while isinstance(type_, ArrayType | StructType) and self.chance(0.9):
            if isinstance(type_, StructType):
                n = self.random.randrange(len(type_))
                text, type_ = f"{text}.{type_.field_names[n]}", type_.fields[n]
                continue
            if type_.length > 1 and self.chance(0.15):
                text, type_ = f"{text}[1..{type_.length}]", array_of(type_.element, type_.length - 1)
            text, type_ = f"{text}[{self._index(type_)}]", type_.element
        return Operand(text, type_)

    def _access_object(self) -> Operand | None:
        reads = self.chance(0.5)
        place = self.part(self.pick(self.objects + self.constants if reads else self.objects))
        flag = ".volatile" if self.chance(0.05) else ""
        address = self.compute(PTR, "address_of", place) if self.chance(0.25) else None
        if reads:
            return self.compute(place.type, ("load" if address else "place_read") + flag, address or place)
        twins = [other for other in self.objects if other.type is place.type]
        if address and twins and self.chance(0.5):
            source = self.compute(PTR, "address_of", self.pick(twins))
            self.effect("memcpy", address, source, _LAYOUT.stored_size(place.type))
        else:
            value = self.anything(place.type, 1)
            self.effect(("store" if address else "place_write") + flag, address or place, value)
        return None

    def _access_buffer(self) -> Operand | None:
        type_, pointer = self.pick(_RAW), self.pointer()
        read, write, where = "load", "store", pointer.text
        if self.chance(0.15):
            holder = self.local(PTR)
            self.effect("place_write", holder, pointer)
            read, write, where = "place_read", "place_write", f"(*{holder}: [{type_}; 2])[{self.below(2)}]"
        elif self.chance(0.5):
            where = self.compute(PTR, "ptradd", pointer, self.pick((1, 2, 4, 4, 8, 8))).text
        if self.chance(0.45):
            return self.compute(type_, read, where)
        if isinstance(type_, IntType) and self.chance(0.3):
            opcode = self.pick(("add", "sub", "xor", "or"))
            value = self.compute(type_, opcode, self.compute(type_, read, where), self.operand(type_))
        else:
            value = self.without_nan(self.operand(type_, 1))
        self.effect(write, where, value)
        return None

    def _compare_pointers(self) -> Operand:
        base = self.pointer()
        a, b = (self.compute(PTR, "ptradd", base, self.below(REACH)) for _ in range(2))
        if self.chance(0.6):
            return self.compute(I1, self.pick(("eq", "ne", "ult", "ule", "ugt", "uge")), a, b)
        return self.compute(I64, "sub", self.compute(I64, "ptrtoint", a), self.compute(I64, "ptrtoint", b))
