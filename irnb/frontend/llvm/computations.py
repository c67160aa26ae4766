"""The instructions that neither call nor branch. Most can also be constant expressions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from irnb.frontend.llvm import wide
from irnb.frontend.llvm.constants import HINTS
from irnb.frontend.llvm.operands import OperandReader
from irnb.frontend.llvm.spelling import BINARY, CASTS
from irnb.frontend.llvm.types import Kind, LlvmType, width
from irnb.ir import ops
from irnb.ir.diagnostics import Error, Source
from irnb.ir.types import I1, I8, I32, PTR, FloatType, Type, array_of, struct_of
from irnb.ir.values import Const, Poison, Symbol, Value, const, poison, symbol

_PREDICATES: Final = {
    "icmp": {op.name: op for op in ops.INT_COMPARISONS},
    "fcmp": {op.name[1:]: op for op in ops.FLOAT_COMPARISONS},
}
_EXACT: Final = {ops.SDIV: ops.ASHR, ops.UDIV: ops.LSHR}
_DYNAMIC_ALIGN: Final = 16  # what `alloca` gives
_NEAR: Final = 1 << 30  # the furthest from its symbol that a constant address goes


class ComputationReader(OperandReader):
    """Each method reads what follows its opcode, and gives the result."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.result_name = ""
        self._expressions: dict[str, Callable[[str], Value]] = {
            **dict.fromkeys(BINARY, self._binary),
            **dict.fromkeys([*CASTS, "ptrtoaddr", "bitcast"], self._cast),
            "icmp": self._compare,
            "fcmp": self._compare,
            "select": self._select,
            "getelementptr": self._element,
        }
        self.opcodes: dict[str, Callable[[str], Value | None]] = {
            **self._expressions,
            "fneg": self._unary,
            "freeze": self._unary,
            "load": self._load,
            "store": self._store,
            "alloca": self._alloca,
            "va_arg": self._va_arg,
            "extractvalue": self._extract_value,
            "insertvalue": self._insert_value,
            "extractelement": self._extract_element,
            "insertelement": self._insert_element,
            "shufflevector": self._shuffle,
            "bitextract": self._bit_extract,
            "bitinsert": self._bit_insert,
        }

    def expression(self) -> Value | None:
        if self.next == "addrspacecast":
            raise self.unsupported("address spaces")
        if self.next not in self._expressions:
            return None
        word = self.take()
        value = self._expressions[word](word)
        self.expect(")")
        return value

    def _flags(self) -> int:
        flags = 0
        while (word := self.words[self.position]) in HINTS:
            flags |= ops.FLAG_NAMES.get(word, 0)
            self.position += 1
        return flags

    def _two(self, admits: Callable[[LlvmType], bool], word: str) -> tuple[LlvmType, Value, Value]:
        """Two operands of one type, which a constant expression brackets and spells twice."""
        bracketed = self.accept("(")
        start = self.position
        type_ = self.value_type()
        if not admits(type_.lane):
            hint = "bytes have no arithmetic: bitcast them, or take a field with bitextract" * (
                type_.text[0] == "b"
            )
            raise self.error(f"{word} does not take {type_.text}", hint, self.position - start)
        a = self.operand(type_)
        self.expect(",")
        if bracketed:
            self.value_type()
        return type_, a, self.operand(type_)

    def lanewise(self, type_: LlvmType, compute: Callable[..., Value], *operands: Value) -> Value:
        if type_.kind is not Kind.VECTOR:
            return compute(*operands)
        lanes = [compute(*each) for each in zip(*map(self.at.parts, operands), strict=True)]
        return self.at.pack(struct_of(lane.type for lane in lanes), lanes)

    def _binary(self, word: str) -> Value:
        op, is_exact = ops.TABLE[word], self.words[self.position] == "exact"
        flags = self._flags()
        is_float = word[0] == "f"
        type_, a, b = self._two(lambda t: isinstance(t.value, FloatType) if is_float else t.is_integer, word)
        if is_exact and op in _EXACT and isinstance(b, Const) and b.signed > 0 and b.bits.bit_count() == 1:
            op, b = _EXACT[op], const(b.type, b.bits.bit_length() - 1)  # as in a difference of pointers
        if type_.kind is Kind.SCALAR:
            return self.at.make(op, [a, b], type_.value, flags & op.flags)
        return self.lanewise(type_, lambda x, y: self.at.compute(op, x, y), a, b)

    def _compare(self, word: str) -> Value:
        self._flags()
        predicate, is_float = self.next, word == "fcmp"
        op = _PREDICATES[word].get(predicate)
        if op is None and not (is_float and predicate in ("true", "false")):
            raise self.expected("a comparison", "those are " + ", ".join(sorted(_PREDICATES[word])))
        self.position += 1
        type_, a, b = self._two(
            lambda t: isinstance(t.value, FloatType) if is_float else t.is_integer or t.value is PTR, word
        )
        if op is None:
            return self.lanewise(type_, lambda _: const(I1, predicate == "true"), a)
        return self.lanewise(type_, lambda x, y: self.at.compute(op, x, y), a, b)

    def _unary(self, word: str) -> Value:
        self._flags()
        type_, op = self.value_type(), ops.TABLE[word]
        value = self.operand(type_)
        if type_.kind in (Kind.VECTOR, Kind.WIDE):
            return self.at.pack(value.type, [self.at.value(op, part) for part in self.at.parts(value)])
        return self.at.make(op, [value], value.type)

    def _select(self, word: str) -> Value:
        self._flags()
        self.accept("(")
        chooser = self.value_type()
        condition = self.operand(chooser)
        self.expect(",")
        type_ = self.value_type()
        if_true = self.operand(type_)
        self.expect(",")
        self.value_type()
        if_false = self.operand(type_)
        if chooser.kind is Kind.VECTOR and type_.lane_count != chooser.length:
            raise self.error("a vector of conditions chooses between vectors of its length", back=1)
        return self.lanewise(chooser, self.at.choose, condition, if_true, if_false)

    def _cast(self, word: str) -> Value:
        self._flags()
        self.accept("(")
        source = self.value_type()
        value = self.operand(source)
        self.expect("to")
        result = self.value_type()
        if word == "bitcast":
            return self._bitcast(value, source, result)
        if source.lane_count != result.lane_count:
            raise self._bad_cast(word, source, result)
        op = ops.TABLE["ptrtoint" if word == "ptrtoaddr" else word]
        return self.lanewise(source, lambda x: self._convert(op, x, source.lane, result.lane), value)

    def _bad_cast(self, word: str, source: LlvmType, result: LlvmType) -> Error:
        return self.error(f"{word} cannot go from {source.text} to {result.text}", back=1)

    def _convert(self, op: ops.Op, value: Value, source: LlvmType, result: LlvmType) -> Value:
        at, intptr = self.at, self.module.layout.intptr
        if Kind.WIDE not in (source.kind, result.kind):
            return at.make(op, [value], result.value)  # which the verifier checks
        if op in (ops.TRUNC, ops.ZEXT, ops.SEXT) and source.is_integer and result.is_integer:
            return at.convert(value, result.value, op is ops.SEXT)
        if op in (ops.SITOFP, ops.UITOFP) and isinstance(result.value, FloatType):
            return wide.to_float(at, value, result.value, op is ops.SITOFP)
        if op in (ops.FPTOSI, ops.FPTOUI) and isinstance(source.value, FloatType):
            return wide.from_float(at, value, result.value)
        if op is ops.PTRTOINT and source.value is PTR:
            return at.convert(at.make(op, [value], intptr), result.value)
        if op is ops.INTTOPTR and result.value is PTR:
            return at.make(op, [at.convert(value, intptr)], PTR)
        raise self._bad_cast(op.name, source, result)

    def _bitcast(self, value: Value, source: LlvmType, result: LlvmType) -> Value:
        at = self.at
        if source.value is result.value or source.kind is result.kind is Kind.SCALAR:
            return at.bitcast(value, result.value)
        if {source.kind, result.kind} - {Kind.SCALAR, Kind.VECTOR} or width(source.value) != width(
            result.value
        ):
            raise self._bad_cast("bitcast", source, result)
        return at.joined(result.value, at.regroup(at.parts(value), result.lane.value))

    # Memory

    def _element(self, word: str) -> Value:
        at, intptr, start = self.at, self.module.layout.intptr, self.position
        self.skip_hints()
        flags = ops.NSW if {"inbounds", "nusw"} & set(self.words[start : self.position]) else 0
        self.accept("(")
        type_ = self.type()
        self.expect(",")
        address, offset, first = self.pointer(), 0, True
        while self.next == "," and self.words[self.position + 1][0] != "!":
            self.position += 1
            self.skip_hints()
            index = self.index()
            known = index.signed if isinstance(index, Const) else None
            if first:
                offset, first = (known or 0) * type_.size, False
            else:
                self.check_index(type_, known)
                offset, type_ = offset + type_.offset(known or 0), type_.member(known or 0)
            if known is None and type_.size:
                distance = at.resize(index, intptr, signed=True)
                if type_.size > 1:
                    distance = at.make(ops.MUL, [distance, const(intptr, type_.size)], intptr, flags)
                address = at.make(ops.PTRADD, [address, distance], PTR)
        if isinstance(address, Symbol) and abs(address.offset + offset) < _NEAR:
            return symbol(address.name, address.offset + offset)
        return at.offset(address, offset)

    def _access(self, is_load: bool) -> tuple[int, LlvmType]:
        flags = 0
        if (word := self.words[self.position]) == "atomic":
            raise self.unsupported(f"atomics ({self.words[self.position - 1]} atomic)")
        if word == "volatile":
            flags, self.position = ops.VOLATILE, self.position + 1
        type_ = self._source_of_lanes() if is_load and self.words[self.position] == "<" else self.value_type()
        if type_.kind is Kind.VECTOR and type_.member(0).value.bits != 8 * type_.member(0).size:
            raise self.unsupported(f"vectors ({type_.text}) in memory", back=1)
        return flags, type_

    def _source_of_lanes(self) -> LlvmType:
        """Even without its vectorizers, LLVM may load 16 bytes only to pick a float out of them."""
        start, type_ = self.position, self.type()
        if not (type_.kind is Kind.VECTOR and type_.size == 16 and type_.length >= 4):
            self.require_value(type_, start)
        return type_

    def _load(self, word: str) -> Value:
        flags, type_ = self._access(is_load=True)
        self.expect(",")
        return self.at.load(self.pointer(), type_, flags)

    def _store(self, word: str) -> None:
        flags, type_ = self._access(is_load=False)
        clears = type_.kind in (Kind.ARRAY, Kind.STRUCT) and self.accept("zeroinitializer")
        value = None if clears else self.operand(type_)
        self.expect(",")
        if value is None:
            self.at.effect(ops.MEMSET, self.pointer(), const(I8, 0), type_.size, flags=flags)
        else:
            self.at.store(self.pointer(), value, type_, flags)

    def _alloca(self, word: str) -> Value:
        at, layout = self.at, self.module.layout
        if self.next in ("inalloca", "swifterror"):
            raise self.unsupported(self.next)
        type_ = self.type()
        count: Value = const(I32, 1)
        align = type_.align
        while self.next == "," and self.words[self.position + 1][0] != "!":
            self.position += 1
            if self.accept("align"):
                align = self.alignment()
            elif self.next == "addrspace":
                self.address_space()
            else:
                count = self.index()
        if isinstance(count, Const) and at.block is at.func.entry:
            content: Type = type_.storage if count.bits == 1 else array_of(type_.storage, count.bits)
            name = self.result_name.removesuffix(".addr").replace(".", "_")
            return at.func.new_local(
                content, name, align if align > layout.align(content) else 0, frozen=True
            )
        size = at.resize(count, layout.intptr)
        if type_.size != 1:
            size = at.value(ops.MUL, size, type_.size)
        if align <= _DYNAMIC_ALIGN:
            return at.value(ops.ALLOCA, size)
        room = at.value(ops.ALLOCA, at.value(ops.ADD, size, align))
        before = at.value(ops.SUB, 0, at.value(ops.PTRTOINT, room, type=layout.intptr))
        return at.value(ops.PTRADD, room, at.value(ops.AND, before, align - 1))

    def _va_arg(self, word: str) -> Value:
        va_list = self.pointer()
        self.expect(",")
        type_ = self.value_type()
        if type_.kind is not Kind.SCALAR:
            raise self.unsupported(f"va_arg of {type_.text}", back=1)
        return self.at.make(ops.VA_ARG, [va_list], type_.value)

    # Aggregates, vectors and bytes

    def _path(self, type_: LlvmType) -> list[int]:
        path: list[int] = []
        while not path or (self.next == "," and self.words[self.position + 1].isdigit()):
            self.expect(",")
            path.append(self.count())
            if type_.kind not in (Kind.ARRAY, Kind.STRUCT) or path[-1] >= type_.length:
                raise self.error(f"{type_.text} has no member {path[-1]}", back=1)
            type_ = type_.member(path[-1])
        return path

    def _extract_value(self, word: str) -> Value:
        type_ = self.value_type()
        value = self.operand(type_)
        for index in self._path(type_):
            value = self.at.part(value, index)
        return value

    def _insert_value(self, word: str) -> Value:
        type_ = self.value_type()
        wholes = [self.operand(type_)]
        self.expect(",")
        value, path = self.typed(), self._path(type_)
        for index in path[:-1]:
            wholes.append(self.at.part(wholes[-1], index))
        for whole, index in zip(reversed(wholes), reversed(path), strict=True):
            value = self.at.make(ops.INSERTVALUE, [whole, value, const(I32, index)], whole.type)
        return value

    def _lanes(self, type_: LlvmType) -> list[Value]:
        if type_.kind is not Kind.VECTOR:
            raise self.error(f"expected a vector, not {type_.text}", back=1)
        lanes = self.at.parts(self.operand(type_))
        self.expect(",")
        return lanes

    def _extract_element(self, word: str) -> Value:
        at, lanes, index = self.at, self._lanes(self._source_of_lanes()), self.index()
        if isinstance(index, Const):
            return lanes[index.bits] if index.bits < len(lanes) else poison(lanes[0].type)
        chosen, index = lanes[0], at.resize(index, I32)
        for n in range(1, len(lanes)):
            chosen = at.choose(at.value(ops.EQ, index, n), lanes[n], chosen)
        return chosen

    def _insert_element(self, word: str) -> Value:
        at, type_ = self.at, self.value_type()
        lanes = self._lanes(type_)
        self.value_type()
        new = self.operand(type_.member(0))
        self.expect(",")
        index = at.resize(self.index(), I32)
        if isinstance(index, Const):
            return at.pack(type_.value, [new if n == index.bits else old for n, old in enumerate(lanes)])
        return at.pack(
            type_.value, [at.choose(at.value(ops.EQ, index, n), new, old) for n, old in enumerate(lanes)]
        )

    def _shuffle(self, word: str) -> Value:
        at, type_ = self.at, self._source_of_lanes()
        lanes = self._lanes(type_)
        if self.type() is not type_:
            raise self.error(f"this operand must be {type_.text} too", back=1)
        lanes += self._lanes(type_)
        start, mask = self.position, self.type()
        if mask.kind is not Kind.VECTOR:
            self.require_value(mask, start)
            raise self.error(f"expected a vector, not {mask.text}", back=1)
        result = self.vector(type_.member(0), mask.length)
        self.require_value(result, start)
        chosen, unknown = [], poison(lanes[0].type)
        for index in at.parts(self.operand(mask)):
            if isinstance(index, Const) and index.bits < len(lanes):
                chosen.append(lanes[index.bits])
            else:
                chosen.append(unknown if isinstance(index, Poison) else at.value(ops.FREEZE, unknown))
        return at.pack(result.value, chosen)

    def _bit_extract(self, word: str) -> Value:
        field = self.value_type()
        self.expect(",")
        source = self.typed()
        self.expect(",")
        return self.at.make(ops.BITEXTRACT, [source, self.index()], field.value)

    def _bit_insert(self, word: str) -> Value:
        base = self.typed()
        self.expect(",")
        field = self.typed()
        self.expect(",")
        return self.at.make(ops.BITINSERT, [base, field, self.index()], base.type)
