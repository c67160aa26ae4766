"""The instructions that neither call nor branch. Most can also be constant expressions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Final

from irnb.frontend.llvm import vectors
from irnb.frontend.llvm.addresses import Step, element_address
from irnb.frontend.llvm.constants import HINTS
from irnb.frontend.llvm.operands import OperandReader
from irnb.frontend.llvm.spelling import BINARY, CASTS
from irnb.frontend.llvm.types import Kind, LlvmType, width
from irnb.ir import ops
from irnb.ir.types import I8, I32, PTR, FloatType, Type, array_of
from irnb.ir.values import Const, Value, const, poison
from irnb.support.diagnostics import Error, Source

_PREDICATES: Final = {
    "icmp": {op.name: op for op in ops.INT_COMPARISONS},
    "fcmp": {op.name[1:]: op for op in ops.FLOAT_COMPARISONS},
}
_EXACT: Final = {ops.SDIV: ops.ASHR, ops.UDIV: ops.LSHR}
_DYNAMIC_ALIGN: Final = 16  # what `alloca` gives


class ComputationReader(OperandReader):
    """Each method reads what follows its opcode, and gives the result."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.result_name = ""
        self.is_c = (
            False  # our C defines all arithmetic on pointers, so clang's promises about it are dropped
        )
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

    def flags(self, allowed: int) -> int:
        flags, opcode = 0, self.words[self.position - 1]
        while (word := self.words[self.position]) in HINTS:
            if ops.FLAG_NAMES[word] & ~allowed:
                raise self.error(f"{opcode} has no flag {word}")
            flags |= ops.FLAG_NAMES[word]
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
        return self.at.vector([compute(*each) for each in zip(*map(self.at.parts, operands), strict=True)])

    def _binary(self, word: str) -> Value:
        op = ops.TABLE[word]
        flags = self.flags(op.flags)
        is_float = word[0] == "f"
        type_, a, b = self._two(lambda t: isinstance(t.value, FloatType) if is_float else t.is_integer, word)
        if flags & ops.EXACT:  # as in a difference of pointers
            if op in _EXACT and isinstance(b, Const) and b.signed > 0 and b.bits.bit_count() == 1:
                op, b = _EXACT[op], const(b.type, b.bits.bit_length() - 1)
            if self.is_c:
                flags = 0
        if type_.kind is Kind.SCALAR:
            return self.at.make(op, [a, b], type_.value, flags)
        return self.lanewise(type_, partial(self.at.operate, op, flags=flags), a, b)

    def _compare(self, word: str) -> Value:
        at, is_float = self.at, word == "fcmp"
        flags, predicate = self.flags(ops.FAST if is_float else ops.SAMESIGN), self.next
        op = _PREDICATES[word].get(predicate)
        if op is None and not (is_float and predicate in ("true", "false")):
            raise self.expected("a comparison", "those are " + ", ".join(sorted(_PREDICATES[word])))
        self.position += 1
        type_, a, b = self._two(
            lambda t: isinstance(t.value, FloatType) if is_float else t.is_integer or t.value is PTR, word
        )

        def compare(x: Value, y: Value) -> Value:
            if op is not None:
                return at.operate(op, x, y, flags=flags)
            ordered = at.operate(ops.FORD, x, y, flags=flags)  # only so that poison spreads
            return at.compute(ops.OR, ordered, 1) if predicate == "true" else at.compute(ops.AND, ordered, 0)

        return self.lanewise(type_, compare, a, b)

    def _unary(self, word: str) -> Value:
        at, op = self.at, ops.TABLE[word]
        flags, type_ = self.flags(op.flags), self.value_type()

        def apply(x: Value) -> Value:
            if type_.lane.kind is Kind.WIDE:
                return at.pack(x.type, [at.value(op, limb) for limb in at.parts(x)])
            return at.make(op, [x], x.type, flags)

        return self.lanewise(type_, apply, self.operand(type_))

    def _select(self, word: str) -> Value:
        at, flags = self.at, self.flags(ops.FAST) & ~ops.REWRITING  # a choice has nothing to rewrite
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

        def choose(test: Value, a: Value, b: Value) -> Value:
            if a.type.bits:
                return at.make(ops.SELECT, [test, a, b], a.type, flags)
            return at.promise(at.choose(test, a, b), flags)

        return self.lanewise(chooser, choose, condition, if_true, if_false)

    def _cast(self, word: str) -> Value:
        op = ops.TABLE["ptrtoint" if word == "ptrtoaddr" else word]
        flags = self.flags(op.flags)
        self.accept("(")
        source = self.value_type()
        value = self.operand(source)
        self.expect("to")
        result = self.value_type()
        if word == "bitcast":
            return self._bitcast(value, source, result)
        if source.lane_count != result.lane_count:
            raise self._bad_cast(word, source, result)
        return self.lanewise(source, lambda x: self._convert(op, x, source.lane, result.lane, flags), value)

    def _bad_cast(self, word: str, source: LlvmType, result: LlvmType) -> Error:
        return self.error(f"{word} cannot go from {source.text} to {result.text}", back=1)

    def _convert(self, op: ops.Op, value: Value, source: LlvmType, result: LlvmType, flags: int) -> Value:
        at, intptr = self.at, self.module.layout.intptr
        if Kind.WIDE not in (source.kind, result.kind):
            return at.make(op, [value], result.value, flags)  # which the verifier checks
        narrows = width(result.value) < width(source.value)
        match op:
            case ops.TRUNC | ops.ZEXT | ops.SEXT:
                fits = source.is_integer and result.is_integer and narrows == (op is ops.TRUNC)
            case ops.SITOFP | ops.UITOFP:
                fits = isinstance(result.value, FloatType)
            case ops.FPTOSI | ops.FPTOUI:
                fits = isinstance(source.value, FloatType)
            case ops.PTRTOINT if source.value is PTR:
                return at.cast(ops.ZEXT, at.make(op, [value], intptr), result.value)
            case ops.INTTOPTR if result.value is PTR:
                return at.make(op, [at.convert(value, intptr)], PTR)
            case _:
                fits = False
        if not fits:
            raise self._bad_cast(op.name, source, result)
        return at.cast(op, value, result.value, flags)

    def _bitcast(self, value: Value, source: LlvmType, result: LlvmType) -> Value:
        at, lanes = self.at, (source.lane, result.lane)
        if source.value is result.value or source.kind is result.kind is Kind.SCALAR:
            return at.bitcast(value, result.value)
        if (
            any(lane.kind in (Kind.ARRAY, Kind.STRUCT) for lane in lanes)
            or width(source.value) != width(result.value)
            or (any(lane.value is PTR for lane in lanes) and lanes[0].value.bits != lanes[1].value.bits)
        ):
            raise self._bad_cast("bitcast", source, result)
        old = at.parts(value) if source.lane_count else [value]
        new = at.regroup(old, result.lane.value, result.lane_count or 1)
        return at.vector(new) if result.lane_count else new[0]

    # Memory

    def _element(self, word: str) -> Value:
        at, intptr, flags = self.at, self.module.layout.intptr, self.flags(ops.PTRADD.flags)
        self.skip_hints()
        self.accept("(")
        type_ = self.type()
        self.expect(",")
        lengths = set[int]()  # of the operands that are vectors
        bases = (
            self._scalars(lambda t: t.value is PTR, "a ptr", lengths)
            if self.next == "<"
            else [self.pointer()]
        )
        columns: list[list[Step]] = []
        while self.next == "," and self.words[self.position + 1][0] != "!":
            self.position += 1
            self.skip_hints()
            indices = self._scalars(lambda t: t.is_integer, "an integer", lengths)
            if columns:
                first = indices[0]
                known = first.signed if isinstance(first, Const) and len(set(indices)) == 1 else None
                self.check_index(type_, known)
                whole, type_ = type_, type_.member(known or 0)
                if whole.kind is Kind.STRUCT:
                    columns.append([Step(const(intptr, whole.offset(known or 0)), 1)])
                    continue
            columns.append([Step(index, type_.size) for index in indices])
        if len(lengths) > 1:
            raise self.error("the vectors of a getelementptr must have one length", back=1)
        addresses = [  # a scalar goes to every lane
            element_address(
                at, bases[n % len(bases)], [c[n % len(c)] for c in columns], 0 if self.is_c else flags
            )
            for n in range(max(lengths, default=1))
        ]
        return at.vector(addresses) if lengths else addresses[0]

    def _scalars(self, admits: Callable[[LlvmType], bool], wanted: str, lengths: set[int]) -> list[Value]:
        """An operand, or its lanes."""
        start = self.position
        type_ = self.value_type()
        if not admits(type_.lane):
            raise self.error(f"expected {wanted}, not {type_.text}", back=self.position - start)
        if not type_.lane_count:
            return [self.operand(type_)]
        lengths.add(type_.length)
        return self.at.parts(self.operand(type_))

    def _access(self) -> tuple[int, LlvmType]:
        flags = 0
        if (word := self.words[self.position]) == "atomic":
            raise self.unsupported(f"atomics ({self.words[self.position - 1]} atomic)")
        if word == "volatile":
            flags, self.position = ops.VOLATILE, self.position + 1
        return flags, self.value_type()

    def _load(self, word: str) -> Value:
        flags, type_ = self._access()
        self.expect(",")
        return self.at.load(self.pointer(), type_, flags)

    def _store(self, word: str) -> None:
        flags, type_ = self._access()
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

    def _lane_number(self) -> Value:
        start = self.position
        type_ = self.value_type()
        if not type_.is_integer:
            raise self.error(f"expected an integer, not {type_.text}", back=self.position - start)
        return self.operand(type_)

    def _extract_element(self, word: str) -> Value:
        return vectors.extract_element(self.at, self._lanes(self.value_type()), self._lane_number())

    def _insert_element(self, word: str) -> Value:
        type_ = self.value_type()
        lanes = self._lanes(type_)
        self.value_type()
        new = self.operand(type_.lane)
        self.expect(",")
        return self.at.vector(vectors.insert_element(self.at, lanes, new, self._lane_number()))

    def _shuffle(self, word: str) -> Value:
        type_ = self.value_type()
        lanes = self._lanes(type_)
        if self.type() is not type_:
            raise self.error(f"this operand must be {type_.text} too", back=1)
        lanes += self._lanes(type_)
        mask = self.value_type()
        if mask.kind is not Kind.VECTOR or mask.lane.value is not I32:
            raise self.error(f"expected a vector of i32, not {mask.text}", back=1)
        numbers = self.lane_numbers(mask)
        if any(n is not None and n >= len(lanes) for n in numbers):
            raise self.error(f"this mask picks from only {len(lanes)} lanes", back=1)
        return self.at.vector([poison(type_.lane.value) if n is None else lanes[n] for n in numbers])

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
