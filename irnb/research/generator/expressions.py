"""Random scalar expressions. Poison arises only where a select then hides it."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from irnb.ir import ops
from irnb.ir.types import F32, F64, I1, I32, I64, ByteType, FloatType, IntType, Type, byte_type, int_type
from irnb.ir.values import const
from irnb.research.generator.numbers import interesting
from irnb.research.generator.writer import Operand, Writer

_ARITHMETIC = "add add sub sub mul and and or xor".split()
_RARER = "smulh umulh rotl rotr smin smax umin umax".split()
_OVERFLOWS = "saddo uaddo ssubo usubo smulo umulo".split()
INT_TESTS = sorted(op.name for op in ops.INT_COMPARISONS)
FLOAT_TESTS = sorted(op.name for op in ops.FLOAT_COMPARISONS)


def literal(type_: Type, value: int | float) -> Operand:
    return Operand(f"{type_} {const(type_, value)}", type_)


class Expressions(Writer):
    """`integers` are the types that this program favours, so that values meet each other."""

    def __init__(self, random: Random, ssa: bool, integers: Sequence[Type]) -> None:
        super().__init__(random, ssa)
        self.integers = integers

    def number(self, type_: Type) -> Operand:
        return Operand(f"{type_} {interesting(self.random, type_)}", type_)

    def in_scope(self) -> list[Operand]:
        return [*self.held.values(), *self.temporaries]

    def value(self, type_: Type, depth: int = 0) -> Operand:
        """A scalar other than a pointer, at most `depth` operations away from those in scope."""
        if depth <= 0:
            known = [value for value in self.in_scope() if value.type is type_]
            result = self.pick(known[-3:] if self.chance(0.3) else known) if known else None
            if result is not None:
                return result
            result = self.convert(self.pick([v for v in self.in_scope() if type(v.type) is IntType]), type_)
        elif isinstance(type_, FloatType):
            result = self._real(type_, depth - 1)
        elif isinstance(type_, ByteType):
            result = self._bytes(type_, depth - 1)
        elif type_ is I1 and self.chance(0.8):
            result = self._test(depth - 1)
        else:
            result = self._integer(type_, depth - 1)
        if result.text.startswith("%t"):
            self.temporaries.append(result)
        return result

    def operand(self, type_: Type, depth: int = 0) -> Operand:
        return self.number(type_) if self.chance(0.2) else self.value(type_, self.random.randint(0, depth))

    def pair(self, type_: Type, depth: int) -> tuple[Operand, Operand]:
        a = self.value(type_, depth) if self.chance(0.95) else self.number(type_)
        b = (
            self.number(type_)
            if self.chance(0.35)
            else a
            if self.chance(0.06)
            else self.operand(type_, depth)
        )
        return (b, a) if self.chance(0.25) else (a, b)

    def convert(self, value: Operand, type_: Type) -> Operand:
        """An integer as another integer, a float or bytes."""
        if isinstance(type_, FloatType):
            return self.compute(type_, self.pick(("sitofp", "uitofp")), value)
        if isinstance(type_, ByteType):
            return self.compute(type_, "bitcast", self.convert(value, int_type(type_.bits)))
        if type_ is value.type:
            return value
        return self.compute(
            type_, "trunc" if type_.bits < value.type.bits else self.pick(("zext", "sext")), value
        )

    def below(self, bound: int, type_: Type = I64) -> Operand:
        """An unsigned integer less than `bound`."""
        if bound <= 1 or self.chance(0.4):
            return literal(type_, self.random.randrange(max(1, min(bound, type_.mask + 1))))
        value = self.value(type_)
        if bound > type_.mask:
            return value
        if self.chance(0.6):
            return self.compute(type_, "and", value, literal(type_, (1 << bound.bit_length() - 1) - 1))
        opcode, limit = self.pick((("urem", bound), ("umin", bound - 1)))
        return self.compute(type_, opcode, value, literal(type_, limit))

    def without_nan(self, value: Operand) -> Operand:
        """For where the bits of a value will be seen."""
        if not isinstance(value.type, FloatType):
            return value
        is_nan = self.compute(I1, "funo", value, value)
        return self.compute(value.type, "select", is_nan, literal(value.type, 1.5), value)

    def cannot_divide(self, opcode: str, a: Operand, b: Operand) -> Operand:
        type_ = a.type
        bad = self.compute(I1, "eq", b, literal(type_, 0))
        if opcode.startswith("u"):
            return bad
        least = self.compute(I1, "eq", a, literal(type_, 1 << type_.bits - 1))
        overflows = self.compute(I1, "and", least, self.compute(I1, "eq", b, literal(type_, -1)))
        return self.compute(I1, "or", bad, overflows)

    def _select(self, type_: Type, depth: int) -> Operand:
        return self.compute(type_, "select", self.value(I1, depth + 1), *self.pair(type_, 0))

    def _integer(self, type_: Type, depth: int) -> Operand:
        match self.random.randrange(24):
            case 0 | 1:
                return self.compute(type_, self.pick(_RARER), *self.pair(type_, depth))
            case 2:
                opcodes = ["abs", "ctlz", "cttz", "ctpop", "freeze"]
                if type_.bits % 8 == 0:
                    opcodes += ["bswap", "bswap"]
                return self.compute(type_, self.pick(opcodes), self.value(type_, depth))
            case 3 | 4 | 5:
                return self._shift(type_, depth)
            case 6 | 7:
                return self._division(type_, depth)
            case 8 | 9:
                return self._flagged(type_, depth)
            case 10 | 11 | 12:
                return self.convert(self.value(self.pick([*self.integers, I1]), depth), type_)
            case 13:
                return self._select(type_, depth)
            case 14:
                return self._rounded(type_, depth)
            case 15:
                return self._field(type_, depth)
            case 16 | 17:
                return self._promised(type_, depth)
        return self.compute(type_, self.pick(_ARITHMETIC), *self.pair(type_, depth))

    def _shift(self, type_: Type, depth: int) -> Operand:
        opcode, a = self.pick(("shl", "lshr", "ashr")), self.operand(type_, depth)
        if self.chance(0.85):
            return self.compute(type_, opcode, a, self.below(type_.bits, type_))
        count = self.value(type_)
        in_range = self.compute(I1, "ult", count, literal(type_, type_.bits))
        return self.compute(type_, "select", in_range, self.compute(type_, opcode, a, count), a)

    def _division(self, type_: Type, depth: int) -> Operand:
        opcode = self.pick(("udiv", "urem") if type_ is I1 else ("udiv", "urem", "sdiv", "srem"))
        divisor = interesting(self.random, type_).bits
        if 0 < divisor < type_.mask and self.chance(0.65):
            return self.compute(type_, opcode, self.value(type_, depth), literal(type_, divisor))
        a, b = self.pair(type_, depth)
        b = self.compute(type_, "select", self.cannot_divide(opcode, a, b), literal(type_, 1), b)
        return self.compute(type_, opcode, a, b)

    def _flagged(self, type_: Type, depth: int) -> Operand:
        """An operation with nsw or nuw, and where it overflows, something else."""
        opcode, sign = self.pick(("add", "add", "sub", "mul", "shl")), self.pick("su")
        a, b = self.pair(type_, depth)
        if opcode == "shl":
            b = self.below(type_.bits, type_)
            back = self.compute(type_, "ashr" if sign == "s" else "lshr", self.compute(type_, "shl", a, b), b)
            overflows = self.compute(I1, "ne", back, a)
        elif opcode != "sub" and type_.bits >= 6 and self.chance(0.4):
            mask = literal(type_, type_.mask >> type_.bits // 2 + 2)
            a, b = (self.compute(type_, "and", each, mask) for each in (a, b))
            return self.compute(type_, opcode + self.pick((".nsw", ".nuw", ".nsw.nuw")), a, b)
        else:
            overflows = self.compute(I1, f"{sign}{opcode}o", a, b)
        exact = self.compute(type_, f"{opcode}.n{sign}w", a, b)
        otherwise = self.compute(type_, opcode, a, b) if self.chance(0.5) else self.operand(type_)
        return self.compute(type_, "select", overflows, otherwise, exact)

    def _promised(self, type_: Type, depth: int) -> Operand:
        """An operation with another flag, and where its promise is broken, the same without the flag."""
        (a, b), zero = self.pair(type_, depth), literal(type_, 0)
        other = self.value(self.pick(self.integers))
        operands: tuple[Operand, ...]
        match self.random.randrange(7):
            case 0 if other.type.bits < type_.bits:
                opcode, operands = "zext.nneg", (other,)
                broken = self.compute(I1, "slt", other, literal(other.type, 0))
            case 0 | 1 if other.type.bits > type_.bits:
                (opcode, back), operands = self.pick((("trunc.nsw", "sext"), ("trunc.nuw", "zext"))), (other,)
                restored = self.compute(other.type, back, self.compute(type_, "trunc", other))
                broken = self.compute(I1, "ne", restored, other)
            case 2:
                opcode, operands = self.pick(("ctlz.nonzero", "cttz.nonzero")), (a,)
                broken = self.compute(I1, "eq", a, zero)
            case 3:
                opcode, operands = "abs.nsw", (a,)
                broken = self.compute(I1, "eq", a, literal(type_, 1 << type_.bits - 1))
            case 4:
                count = self.random.randrange(min(type_.bits, 4))
                opcode, operands = self.pick(("lshr.exact", "ashr.exact")), (a, literal(type_, count))
                lost = self.compute(type_, "and", a, literal(type_, (1 << count) - 1))
                broken = self.compute(I1, "ne", lost, zero)
            case 5 if type_.bits > 4:
                sign, operands = self.pick("su"), (a, literal(type_, self.pick((2, 3, 4, 6))))
                opcode = f"{sign}div.exact"
                broken = self.compute(I1, "ne", self.compute(type_, f"{sign}rem", *operands), zero)
            case _:
                opcode, operands = "or.disjoint", (a, b)
                broken = self.compute(I1, "ne", self.compute(type_, "and", a, b), zero)
        return self._unless(broken, type_, opcode, *operands)

    def _unless(self, broken: Operand, type_: Type, opcode: str, *operands: Operand) -> Operand:
        plain = self.compute(type_, opcode.partition(".")[0], *operands)
        return self.compute(type_, "select", broken, plain, self.compute(type_, opcode, *operands))

    def _rounded(self, type_: Type, depth: int) -> Operand:
        real, signed = self.value(self.pick((F32, F64)), depth), self.chance(0.5)
        limit = 2.0 ** (type_.bits - 1 if signed else type_.bits)
        low = self.compute(
            I1, "foge" if signed else "fogt", real, literal(real.type, -limit if signed else -1)
        )
        in_range = self.compute(I1, "and", low, self.compute(I1, "folt", real, literal(real.type, limit)))
        rounded = self.compute(type_, "fptosi" if signed else "fptoui", real)
        return self.compute(type_, "select", in_range, rounded, self.operand(type_))

    def _field(self, type_: Type, depth: int) -> Operand:
        whole = byte_type(self.pick([t.bits for t in (*self.integers, I64) if t.bits >= type_.bits]))
        source = self.value(whole, depth)
        if whole.bits == type_.bits and self.chance(0.7):
            return self.compute(type_, "bitcast", source)
        offset = self.below(whole.bits - type_.bits + 1, self.pick((I32, I32, I64)))
        return self.compute(type_, "bitextract", source, offset)

    def _test(self, depth: int) -> Operand:
        if self.chance(0.25):
            return self.compute(I1, self.pick(FLOAT_TESTS), *self.pair(self.pick((F32, F64)), depth))
        if self.chance(0.1):
            a, b = self.pair(self.pick(self.integers), depth)
            differ = self.compute(I1, "slt", self.compute(a.type, "xor", a, b), literal(a.type, 0))
            return self._unless(differ, I1, f"{self.pick(INT_TESTS)}.samesign", a, b)
        opcode = self.pick(_OVERFLOWS if self.chance(0.15) else INT_TESTS)
        return self.compute(I1, opcode, *self.pair(self.pick(self.integers), depth))

    def _real(self, type_: Type, depth: int) -> Operand:
        match self.random.randrange(13):
            case 0 | 1:
                opcode = self.pick(("fneg", "fneg", "fabs", "fsqrt", "freeze"))
                return self.compute(type_, opcode, self.value(type_, depth))
            case 2:
                opcode, other = ("fpext", F32) if type_ is F64 else ("fptrunc", F64)
                return self.compute(type_, opcode, self.value(other, depth))
            case 3 | 4:
                return self.convert(self.value(self.pick(self.integers), depth), type_)
            case 5:
                return self._select(type_, depth)
            case 6 if self.chance(0.5):
                return self.compute(type_, "bitcast", self.value(int_type(type_.bits), depth))
            case 6:
                return self._field(type_, depth)
        opcode = self.pick("fadd fadd fsub fsub fmul fmul fdiv fdiv frem".split())
        a, b = self.pair(type_, depth)
        result = self.compute(type_, opcode, a, b)
        if self.chance(0.1):  # a NaN among the operands gives one
            return self._unless(self.compute(I1, "funo", result, result), type_, f"{opcode}.nnan", a, b)
        return result

    def _bytes(self, type_: Type, depth: int) -> Operand:
        match self.random.randrange(7):
            case 0:
                return self._select(type_, depth)
            case 1:
                return self._field(type_, depth)
            case 2:
                return self.convert(self.value(int_type(type_.bits), depth), type_)
            case 3 if type_.bits > 1:  # two parts cover all the poison
                cut = self.random.randrange(1, type_.bits)
                half = self.compute(type_, "bitinsert", "poison", self.operand(int_type(cut)), 0)
                return self.compute(type_, "bitinsert", half, self.operand(int_type(type_.bits - cut)), cut)
        part = self.pick([t for t in (*self.integers, I1, F32, F64, type_) if t.bits <= type_.bits])
        base, field = self.operand(type_, depth), self.without_nan(self.operand(part, depth))
        return self.compute(type_, "bitinsert", base, field, self.below(type_.bits - part.bits + 1, I32))
