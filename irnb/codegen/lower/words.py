"""64-bit arithmetic on pairs of 32-bit words.

It is said in i32 instructions, and in the few opcodes below, which a 32-bit target selects. A half
that is a known constant, as after a `zext`, simplifies what is made from it.

Warren, "Hacker's Delight", chapters 2, 8 and 9.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from irnb.codegen.lower.folding import FoldingCursor
from irnb.ir import ops
from irnb.ir.ops import Effect, Op
from irnb.ir.types import I1, I32, Type
from irnb.ir.values import Const, Value, const


def _op(name: str, operands: str, help_: str, effect: Effect = Effect.PURE) -> Op:
    return Op(name, f"<{operands}> -> R", help_, None, effect, listed=False)


_TWO_PAIRS = "a.low, b.low, a.high, b.high"
ADD_HIGH: Final = _op("add_high", _TWO_PAIRS, "The high word of a sum.")
SUB_HIGH: Final = _op("sub_high", _TWO_PAIRS, "The high word of a difference.")
PAIR_ULT: Final = _op("pair_ult", _TWO_PAIRS, "Unsigned less than.")
PAIR_UGE: Final = _op("pair_uge", _TWO_PAIRS, "Unsigned greater than or equal.")
PAIR_SLT: Final = _op("pair_slt", _TWO_PAIRS, "Signed less than.")
PAIR_SGE: Final = _op("pair_sge", _TWO_PAIRS, "Signed greater than or equal.")
FUNNEL_LEFT: Final = _op("funnel_left", "high, low, count", "The high word after a shift, modulo 32.")
FUNNEL_RIGHT: Final = _op("funnel_right", "low, high, count", "The low word after a shift, modulo 32.")
PAIR_DIVIDE: Final = _op("pair_divide", "low, high, word", "A quotient that fits a word.", Effect.TRAPS)
PAIR_ULT.inverse, PAIR_UGE.inverse = PAIR_UGE, PAIR_ULT
PAIR_SLT.inverse, PAIR_SGE.inverse = PAIR_SGE, PAIR_SLT

ZERO: Final = const(I32, 0)
_ONE, _ONES = const(I32, 1), const(I32, -1)
_ON_PAIRS = {ops.ULT: PAIR_ULT, ops.UGE: PAIR_UGE, ops.SLT: PAIR_SLT, ops.SGE: PAIR_SGE}
_ONE_FURTHER = {ops.ULE: ops.ULT, ops.UGT: ops.UGE, ops.SLE: ops.SLT, ops.SGT: ops.SGE}
_NEUTRAL = dict.fromkeys((ops.ADD, ops.SUB, ops.OR, ops.XOR, ops.ASHR), ZERO) | {
    ops.AND: _ONES,
    ops.MUL: _ONE,
}
_ABSORBING = {ops.AND: ZERO, ops.MUL: ZERO, ops.UMULH: ZERO, ops.OR: _ONES}


class Pair(NamedTuple):
    low: Value
    high: Value

    @staticmethod
    def of(number: int) -> Pair:
        return Pair(const(I32, number), const(I32, number >> 32))

    @property
    def number(self) -> int | None:
        """Its unsigned value, if it is a constant."""
        low, high = self
        return high.bits << 32 | low.bits if isinstance(low, Const) and isinstance(high, Const) else None

    @property
    def is_signed_word(self) -> bool:
        """Whether the high word is known to be copies of the low word's sign."""
        low, high = self
        if isinstance(low, Const):
            return high is const(I32, low.signed >> 31)
        made = high.instr
        return made is not None and made.op is ops.ASHR and made.args == [low, const(I32, 31)]


class Words(FoldingCursor):
    __slots__ = ()

    def make(self, op: Op, args: list[Value], type_: Type, flags: int = 0, name: str = "") -> Value:
        if op in _NEUTRAL or op in _ABSORBING:
            args = args[::-1] if op.swapped and isinstance(args[0], Const) else args
            if args[1] is _NEUTRAL.get(op):
                return args[0]
            if args[1] is _ABSORBING.get(op):
                return args[1]
        elif op is ops.SELECT and (args[1] is args[2] or isinstance(args[0], Const)):
            return args[1] if isinstance(args[0], Const) and args[0].bits else args[2]
        return super().make(op, args, type_, flags, name)

    def each(self, op: Op, a: Pair, b: Pair) -> Pair:
        return Pair(self.value(op, a.low, b.low), self.value(op, a.high, b.high))

    def select(self, condition: Value, a: Pair, b: Pair) -> Pair:
        return Pair(*(self.value(ops.SELECT, condition, x, y) for x, y in zip(a, b, strict=True)))

    def sign(self, word: Value) -> Value:
        return self.value(ops.ASHR, word, 31)

    # Sums and products. The low word's instruction comes just before the high word's, so that
    # a selector can make both at once; if the high word is never used, the low one stands alone.

    def add(self, a: Pair, b: Pair, op: Op = ops.ADD) -> Pair:
        """The sum, or with `SUB` the difference."""
        a, b = (b, a) if op is ops.ADD and isinstance(a.low, Const) else (a, b)
        low = self.value(op, a.low, b.low)
        if b.low is ZERO:
            return Pair(low, self.value(op, a.high, b.high))
        if isinstance(low, Const):
            carry = self.value(ops.ULT, low, a.low) if op is ops.ADD else self.value(ops.ULT, a.low, b.low)
            return Pair(low, self.value(op, self.value(op, a.high, b.high), self.resize(carry, I32)))
        high = ADD_HIGH if op is ops.ADD else SUB_HIGH
        return Pair(low, self.make(high, [a.low, b.low, a.high, b.high], I32))

    def subtract(self, a: Pair, b: Pair) -> Pair:
        return self.add(a, b, ops.SUB)

    def negate_if(self, sign: Value, a: Pair) -> Pair:
        """`sign` is 0 or -1."""
        return self.subtract(self.each(ops.XOR, a, Pair(sign, sign)), Pair(sign, sign))

    def product(self, a: Value, b: Value, high: Op = ops.UMULH) -> Pair:
        return Pair(self.value(ops.MUL, a, b), self.value(high, a, b))

    def multiply(self, a: Pair, b: Pair) -> Pair:
        if a.is_signed_word and b.is_signed_word:
            return self.product(a.low, b.low, ops.SMULH)
        crossed = self.value(ops.ADD, self.value(ops.MUL, a.low, b.high), self.value(ops.MUL, a.high, b.low))
        low, high = self.product(a.low, b.low)
        return Pair(low, self.value(ops.ADD, high, crossed))

    def high_product(self, a: Pair, b: Pair, signed: bool) -> Pair:
        first = self.add(self.product(a.high, b.low), Pair(self.value(ops.UMULH, a.low, b.low), ZERO))
        second = self.add(self.product(a.low, b.high), Pair(first.low, ZERO))
        high = self.add(
            self.add(self.product(a.high, b.high), Pair(first.high, ZERO)), Pair(second.high, ZERO)
        )
        for factor, other in ((a, b), (b, a)) if signed else ():
            sign = self.sign(factor.high)
            high = self.subtract(high, self.each(ops.AND, other, Pair(sign, sign)))
        return high

    def overflows(self, a: Pair, b: Pair, op: Op) -> Value:
        """Whether the signed sum or difference does."""
        result = self.add(a, b, op).high
        other = self.value(ops.XOR, b.high, result if op is ops.ADD else a.high)
        return self.value(ops.SLT, self.value(ops.AND, self.value(ops.XOR, a.high, result), other), 0)

    # Division, unsigned. Each gives the quotient and the remainder; the unused one is dead code.

    def divide_by_word(self, a: Pair, b: Value) -> tuple[Pair, Pair]:
        if a.high is ZERO:
            return Pair(self.value(ops.UDIV, a.low, b), ZERO), Pair(self.value(ops.UREM, a.low, b), ZERO)
        high = self.value(ops.UDIV, a.high, b)
        carried = self.value(ops.SUB, a.high, self.value(ops.MUL, high, b))
        low = self.make(PAIR_DIVIDE, [a.low, carried, b], I32)
        return Pair(low, high), Pair(self.value(ops.SUB, a.low, self.value(ops.MUL, low, b)), ZERO)

    def divide_by_pair(self, a: Pair, b: Pair) -> tuple[Pair, Pair]:
        """The high word of `b` is not 0. Its top 32 bits give a quotient that is right or one too large."""
        zeros = self.value(ops.CTLZ, b.high)
        top = self.funnel(FUNNEL_LEFT, b.high, b.low, zeros)
        scaled = self.make(PAIR_DIVIDE, [*self.shift(ops.LSHR, a, _ONE), top], I32)
        estimate = self.value(ops.LSHR, scaled, self.value(ops.XOR, zeros, 31))
        least = self.value(ops.SUB, estimate, self.resize(self.value(ops.NE, estimate, 0), I32))
        left = self.subtract(a, self.multiply(Pair(least, ZERO), b))
        fits_again = self.resize(self.compare(ops.UGE, left, b), I32)
        mask = self.value(ops.SUB, ZERO, fits_again)
        remainder = self.subtract(left, self.each(ops.AND, b, Pair(mask, mask)))
        return Pair(self.value(ops.ADD, least, fits_again), ZERO), remainder

    # Comparisons

    def compare(self, op: Op, a: Pair, b: Pair) -> Value:
        if op in (ops.EQ, ops.NE):
            if a.high is b.high or (a.is_signed_word and b.is_signed_word):
                return self.value(op, a.low, b.low)
            return self.value(op, self.value(ops.OR, *self.each(ops.XOR, a, b)), 0)
        assert op.swapped is not None
        if a.is_signed_word and b.is_signed_word:
            return self.value(op, a.low, b.low)
        if op in _ONE_FURTHER:
            greatest = (1 << 64 - (op in ops.SIGNED_COMPARISONS)) - 1
            is_bounded = b.number is not None and b.number != greatest
            op, a, b = (_ONE_FURTHER[op], a, self.add(b, Pair.of(1))) if is_bounded else (op.swapped, b, a)
        if b.low is ZERO:
            return self.value(op, a.high, b.high)
        if a.high is b.high:
            return self.value(ops.ULT if op in (ops.ULT, ops.SLT) else ops.UGE, a.low, b.low)
        return self.make(_ON_PAIRS[op], [a.low, b.low, a.high, b.high], I1)

    # Shifts. A count of 32 or more moves a whole word; what is left of it is done by a funnel.

    def funnel(self, op: Op, word: Value, entering: Value, count: Value) -> Value:
        if not isinstance(count, Const):
            return self.make(op, [word, entering, count], I32)
        bits, (shift, back) = count.bits % 32, (ops.SHL, ops.LSHR)[:: 1 if op is FUNNEL_LEFT else -1]
        if not bits:
            return word
        if isinstance(word, Const) or isinstance(entering, Const):
            return self.value(ops.OR, self.value(shift, word, bits), self.value(back, entering, 32 - bits))
        return self.make(op, [word, entering, const(I32, bits)], I32)

    def _moves_a_word(self, count: Value) -> Value:
        return self.value(ops.NE, self.value(ops.AND, count, 32), 0)

    def shift(self, op: Op, a: Pair, count: Value) -> Pair:
        within = self.value(ops.AND, count, 31)
        if op is ops.SHL:
            near = Pair(self.value(op, a.low, within), self.funnel(FUNNEL_LEFT, a.high, a.low, count))
            far = Pair(ZERO, near.low)
        else:
            near = Pair(self.funnel(FUNNEL_RIGHT, a.low, a.high, count), self.value(op, a.high, within))
            far = Pair(near.high, self.sign(a.high) if op is ops.ASHR else ZERO)
        return self.select(self._moves_a_word(count), far, near)

    def rotate(self, op: Op, a: Pair, count: Value) -> Pair:
        low, high = self.select(self._moves_a_word(count), Pair(a.high, a.low), a)
        funnel = FUNNEL_LEFT if op is ops.ROTL else FUNNEL_RIGHT
        return Pair(self.funnel(funnel, low, high, count), self.funnel(funnel, high, low, count))

    def count_bits(self, op: Op, a: Pair) -> Value:
        if op is ops.CTPOP:
            return self.value(ops.ADD, self.value(op, a.low), self.value(op, a.high))
        first, second = a if op is ops.CTTZ else a[::-1]
        further = self.value(ops.ADD, self.value(op, second), 32)
        return self.value(ops.SELECT, self.value(ops.EQ, first, 0), further, self.value(op, first))
