"""A cursor that also makes and takes apart aggregates, and computes on integers of any width."""

from __future__ import annotations

from collections.abc import Sequence

from irnb.frontend.llvm import wide, wide_poison
from irnb.frontend.llvm.types import Kind, LlvmType, vector_type, width
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Block
from irnb.ir.instructions import Instr
from irnb.ir.types import (
    F64,
    I1,
    I32,
    AggregateType,
    ArrayType,
    ByteType,
    FloatType,
    IntType,
    StructType,
    Type,
    VectorType,
    byte_type,
    int_type,
    with_lane,
)
from irnb.ir.values import Poison, Reg, Value, VectorConst, const, const_bits, poison, uniform

_BYTE = byte_type(8)
_SCAFFOLDING = (ops.INSERTVALUE, ops.FIELD_GET, ops.INDEX_GET, ops.INSERT, ops.EXTRACT)


class Emitter(Cursor):
    """The registers that it makes have no name until `finish`, so that the text's names go first."""

    __slots__ = ("_parts", "_scaffolding")

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self._parts: dict[Value, Sequence[Value]] = {}
        self._scaffolding: list[Instr] = []

    def make(self, op: ops.Op, args: list[Value], type_: Type, flags: int = 0, name: str = "") -> Value:
        reg = Reg(type_, "")
        instr = Instr(self.func, op, args, reg, flags, self.location)
        self.block.insert_before(self.anchor, instr)
        if op in _SCAFFOLDING:
            self._scaffolding.append(instr)
        return reg

    def finish(self) -> None:
        """Drop the aggregates that were only ever taken apart again, and number the registers."""
        for instr in reversed(self._scaffolding):
            if not instr.erased and not instr.reg.uses and not instr.reg.name:
                instr.erase()
        for instr in self.func.instructions():
            if instr.result is not None and not instr.result.name:
                instr.result.name = self.func.reg_names.claim()

    # Aggregates

    def pack(self, type_: Type, parts: Sequence[Value]) -> Value:
        whole: Value = poison(type_)
        if isinstance(type_, VectorType):
            whole = super().vector(parts)
        else:
            for index, part in enumerate(parts):
                whole = self.make(ops.INSERTVALUE, [whole, part, const(I32, index)], type_)
        self._parts[whole] = parts
        return whole

    def part(self, whole: Value, index: int) -> Value:
        type_ = whole.type
        assert isinstance(type_, AggregateType)
        if whole in self._parts:
            return self._parts[whole][index]
        if isinstance(whole, Poison):
            return poison(type_.member(index))
        return whole.lanes[index] if isinstance(whole, VectorConst) else self.member(whole, index)

    def parts(self, whole: Value) -> list[Value]:
        """The members of an aggregate, or a scalar by itself."""
        if isinstance(whole.type, AggregateType):
            return [self.part(whole, index) for index in range(len(whole.type))]
        return [whole]

    def joined(self, type_: Type, parts: Sequence[Value]) -> Value:
        return self.pack(type_, parts) if isinstance(type_, AggregateType) else parts[0]

    def vector(self, lanes: Sequence[Value]) -> Value:
        return self.pack(vector_type(lanes[0].type, len(lanes)), lanes)

    def zero(self, type_: Type) -> Value:
        if isinstance(type_, AggregateType):
            return self.pack(type_, [self.zero(type_.member(index)) for index in range(len(type_))])
        return const_bits(type_, 0)

    def load(self, address: Value, type_: LlvmType, flags: int) -> Value:
        if _moves_whole(type_):
            return self.make(ops.LOAD, [address], type_.value, flags)
        if type_.is_bit_packed:
            size = (width(type_.value) + 7) // 8
            raw = [self.make(ops.LOAD, [self.offset(address, n)], _BYTE, flags) for n in range(size)]
            return self.vector(self.regroup(raw, type_.lane.value, type_.length))
        numbers = range(type_.length)
        parts = [self.load(self.offset(address, type_.offset(n)), type_.member(n), flags) for n in numbers]
        whole = self.pack(type_.value, parts)
        return wide_poison.spread(self, whole, parts) if type_.kind is Kind.WIDE else whole

    def store(self, address: Value, value: Value, type_: LlvmType, flags: int) -> None:
        if _moves_whole(type_):
            self.insert(Instr(self.func, ops.STORE, [address, value], None, flags, self.location))
            return
        if type_.is_bit_packed:
            bits = width(type_.value)
            padding = [const(int_type(-bits % 8), 0)] if bits % 8 else []
            for n, byte in enumerate(self.regroup(self.parts(value) + padding, _BYTE, (bits + 7) // 8)):
                self.effect(ops.STORE, self.offset(address, n), byte, flags=flags)
            return
        for n, part in enumerate(self.parts(value)):
            self.store(self.offset(address, type_.offset(n)), part, type_.member(n), flags)

    def to_passed(self, value: Value, type_: LlvmType) -> Value:
        if type_.value is type_.passed:
            return value
        if type_.kind is Kind.VECTOR:  # a lane that is poison must leave the others alone
            if isinstance(value.type.lane, IntType):
                return self.pack(type_.passed, [self.bitcast(self.value(ops.FREEZE, value), F64)])
            # Two floats are mostly the fields of a struct, which are best kept apart.
            lanes = [self.value(ops.FREEZE, lane) for lane in self.parts(value)]
            return self.pack(type_.passed, self.regroup(lanes, F64, 1))
        parts = [self.to_passed(part, type_.member(n)) for n, part in enumerate(self.parts(value))]
        return self.pack(type_.passed, parts)

    def from_passed(self, value: Value, type_: LlvmType) -> Value:
        if type_.value is type_.passed and not type_.holds_wide:
            return value
        if type_.kind is Kind.WIDE:
            limbs = self.parts(value)
            return wide_poison.spread(self, self.pack(type_.value, limbs), limbs)
        if type_.kind is Kind.VECTOR and type_.value is not type_.passed:
            if isinstance(type_.value.lane, IntType):
                return self.bitcast(self.part(value, 0), type_.value)
            return self.vector(self.regroup(self.parts(value), type_.lane.value, type_.length))
        parts = [self.from_passed(part, type_.member(n)) for n, part in enumerate(self.parts(value))]
        return self.pack(type_.value, parts)

    def bitcast(self, value: Value, type_: Type) -> Value:
        return value if value.type is type_ else self.make(ops.BITCAST, [value], type_)

    def regroup(self, lanes: Sequence[Value], lane: Type, count: int) -> list[Value]:
        """The same bits as `count` lanes of another type, lowest first. Poison reaches those it overlaps."""
        if lanes[0].type.bits == lane.bits > 0:
            return [self.bitcast(each, lane) for each in lanes[:count]]
        words = [
            self.bitcast(word, int_type(word.type.bits)) if isinstance(word.type, FloatType) else word
            for each in lanes
            for word in self.parts(each)
        ]
        position = used = 0  # the next word, and how many of its bits have been taken
        found = []
        for _ in range(count):
            limbs = []
            for limb in lane.fields if isinstance(lane, StructType) else (lane,):
                fields, missing = [], limb.bits
                while missing:
                    word = words[position]
                    bits = min(missing, word.type.bits - used)
                    fields.append(self._field(word, used, bits))
                    missing, used = missing - bits, used + bits
                    if used == word.type.bits:
                        position, used = position + 1, 0
                limbs.append(self._concatenate(fields, limb))
            found.append(wide_poison.spread(self, self.pack(lane, limbs), limbs) if limbs[1:] else limbs[0])
        return found

    def _field(self, word: Value, start: int, bits: int) -> Value:
        if isinstance(word.type, ByteType):
            return self.value(ops.BITEXTRACT, word, start, type=byte_type(bits))
        return self.resize(self.value(ops.LSHR, word, start) if start else word, int_type(bits))

    def _concatenate(self, fields: Sequence[Value], type_: Type) -> Value:
        whole: Value = poison(type_)
        start = 0
        for field in fields:
            if isinstance(type_, ByteType):
                whole = self.value(ops.BITINSERT, whole, field, start)
            else:
                part = self.resize(self.bitcast(field, int_type(field.type.bits)), int_type(type_.bits))
                whole = self.value(ops.OR, whole, self.value(ops.SHL, part, start)) if start else part
            start += field.type.bits
        return self.bitcast(whole, type_)

    # Integers of any width

    def number(self, type_: Type, value: int) -> Value:
        if isinstance(type_, StructType):
            return self.pack(type_, [const(limb, value >> 64 * n) for n, limb in enumerate(type_.fields)])
        return uniform(type_, value)

    def compute(self, op: ops.Op, first: Value, *rest: Value | int) -> Value:
        """An operation whose operands have one type, and whose result has that type or is an i1."""
        type_ = first.type
        args = [first, *(self.number(type_, x) if isinstance(x, int) else x for x in rest)]
        if type_.lane.bits:
            return self.operate(op, *args)
        return wide.compute(self, op, *args)

    def operate(self, op: ops.Op, *args: Value, flags: int = 0) -> Value:
        """An operation of the text. On wide integers, `compute` is not poison wherever LLVM says so."""
        assert op.result is not None
        if (type_ := args[0].type).lane.bits:
            return self.make(op, list(args), with_lane(type_, op.result.fixed or type_.lane), flags)
        return wide_poison.operate(self, op, args, flags)

    def cast(self, op: ops.Op, value: Value, type_: Type, flags: int = 0) -> Value:
        if value.type.bits and type_.bits:
            return self.make(op, [value], type_, flags)
        return wide_poison.cast(self, op, value, type_, flags)

    def promise(self, value: Value, flags: int) -> Value:
        """The value, with fast-math flags on each float in it."""
        if flags and isinstance(value.type, ArrayType | StructType):
            return self.pack(value.type, [self.promise(part, flags) for part in self.parts(value)])
        if flags and isinstance(value.type.lane, FloatType):
            return self.make(ops.COPY, [value], value.type, flags)
        return value

    def choose(self, condition: Value, if_true: Value, if_false: Value | int) -> Value:
        type_ = if_true.type
        other = self.number(type_, if_false) if isinstance(if_false, int) else if_false
        if type_.lane.bits or if_true not in self._parts:
            return self.make(ops.SELECT, [condition, if_true, other], type_)
        pairs = zip(self.parts(if_true), self.parts(other), strict=True)
        return self.pack(type_, [self.choose(condition, a, b) for a, b in pairs])

    def negate(self, condition: Value) -> Value:
        return self.make(ops.XOR, [condition, const(I1, 1)], I1)

    def convert(self, value: Value, type_: Type, signed: bool = False) -> Value:
        """An integer cut or extended to `type_`."""
        if isinstance(value.type, IntType) and isinstance(type_, IntType):
            return self.resize(value, type_, signed)
        return wide.from_words(self, wide.words(self, value, signed, (width(type_) + 63) // 64), type_)


def _moves_whole(type_: LlvmType) -> bool:
    """Whether one load or store of ours has the layout that LLVM gives this type."""
    return type_.value is type_.storage or (isinstance(type_.value, VectorType) and not type_.is_bit_packed)
