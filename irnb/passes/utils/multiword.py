"""Arithmetic on integers of several words: an i64 on a 32-bit target, and an i128 of LLVM text.

    %s = add %a, %b   =>   %s0 = add %a0, %b0;  %carry = ult %s0, %a0;  %s1 = %a1 + %b1 + zext %carry

A number is a list of words, the lowest first. A word that is a known constant, as after a `zext`,
simplifies what is made from it.

Knuth, "The Art of Computer Programming", section 4.3.1; Warren, "Hacker's Delight", chapters 2, 8 and 9.
"""

from __future__ import annotations

from functools import reduce
from typing import Final, TypeAlias

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.ops import Op
from irnb.ir.semantics.evaluate import evaluate
from irnb.ir.types import Type
from irnb.ir.values import Const, Value, const

Words: TypeAlias = list[Value]

UNSIGNED: Final = {ops.SLT: ops.ULT, ops.SLE: ops.ULE, ops.SGT: ops.UGT, ops.SGE: ops.UGE}
_ON_PAIRS = {ops.ULT: ops.PAIR_ULT, ops.UGE: ops.PAIR_UGE, ops.SLT: ops.PAIR_SLT, ops.SGE: ops.PAIR_SGE}
_ONE_FURTHER = {ops.ULE: ops.ULT, ops.UGT: ops.UGE, ops.SLE: ops.SLT, ops.SGT: ops.SGE}
_IDENTITIES = dict.fromkeys((ops.ADD, ops.SUB, ops.OR, ops.XOR, ops.SHL, ops.LSHR, ops.ASHR), 0)
_IDENTITIES |= {ops.AND: -1, ops.MUL: 1}
_ABSORBING = {ops.AND: 0, ops.MUL: 0, ops.UMULH: 0, ops.OR: -1}


class Multiword(Cursor):
    """It makes its instructions through `cursor`.

    With `on_pairs`, it uses the back end's opcodes for two words, which a 32-bit target selects.
    """

    __slots__ = ("_cursor", "_on_pairs", "word", "zero")

    def __init__(self, cursor: Cursor, word: Type, on_pairs: bool = False) -> None:
        super().__init__(cursor.anchor or cursor.block, cursor.location)
        self._cursor, self._on_pairs = cursor, on_pairs
        self.word = word
        self.zero: Value = const(word, 0)

    def make(self, op: Op, args: list[Value], type_: Type, flags: int = 0, name: str = "") -> Value:
        if op in _IDENTITIES or op in _ABSORBING:
            args = args[::-1] if op.swapped and isinstance(args[0], Const) else args
            number = args[1].signed if isinstance(args[1], Const) and type_ is self.word else None
            if number is not None and number == _IDENTITIES.get(op):
                return args[0]
            if number is not None and number == _ABSORBING.get(op):
                return args[1]
        elif op is ops.SELECT and (args[1] is args[2] or isinstance(args[0], Const)):
            return args[1] if isinstance(args[0], Const) and args[0].bits else args[2]
        known = evaluate(op, type_, args, flags)
        return known if isinstance(known, Const) else self._cursor.make(op, args, type_, flags, name)

    def compute(self, op: Op, a: Words, b: Words) -> Words:
        """Any operation that gives a number as long as its operands, but for a division."""
        match op:
            case ops.AND | ops.OR | ops.XOR:
                return [self.value(op, x, y) for x, y in zip(a, b, strict=True)]
            case ops.ADD | ops.SUB:
                return self.add(a, b, op)
            case ops.MUL:
                return self.multiply(a, b)
            case ops.SMULH | ops.UMULH:
                return self._high_product(a, b, signed=op is ops.SMULH)
            case ops.SHL | ops.LSHR | ops.ASHR:
                return self.shift(op, a, b[0])
            case ops.ROTL | ops.ROTR:
                return self._rotate(op, a, b[0])
            case ops.BSWAP:
                return [self.value(op, word) for word in reversed(a)]
        assert op in (ops.CTLZ, ops.CTTZ, ops.CTPOP), f"{op} has no expansion"
        return self.extend([self._count_bits(op, a)], len(a))

    def constant(self, number: int, count: int) -> Words:
        return [const(self.word, number >> n * self.word.bits) for n in range(count)]

    def sign(self, word: Value) -> Value:
        """-1 for a negative word, and else 0."""
        return self.value(ops.ASHR, word, self.word.bits - 1)

    def extend(self, a: Words, count: int, signed: bool = False) -> Words:
        return a + [self.sign(a[-1]) if signed and count > len(a) else self.zero] * (count - len(a))

    def select(self, condition: Value, a: Words, b: Words) -> Words:
        return [self.value(ops.SELECT, condition, x, y) for x, y in zip(a, b, strict=True)]

    def is_signed_word(self, a: Words) -> bool:
        """Whether the higher words are known to be copies of the lowest word's sign."""
        low, last = a[0], const(self.word, self.word.bits - 1)
        if isinstance(low, Const):
            return a == self.constant(low.signed, len(a))
        return all(
            each.instr and each.instr.op is ops.ASHR and each.instr.args == [low, last] for each in a[1:]
        )

    # Sums and products. The low word's instruction comes just before the high word's, so that
    # a selector can make both at once; if the high word is never used, the low one stands alone.

    def add(self, a: Words, b: Words, op: Op = ops.ADD) -> Words:
        """The sum, or with `SUB` the difference."""
        a, b = (b, a) if op is ops.ADD and isinstance(a[0], Const) and len(a) > 1 else (a, b)
        total: Words = []
        carry = self.zero
        for x, y in zip(a, b, strict=True):
            partial = self.value(op, x, y)
            if (
                self._on_pairs
                and a[1:]
                and not total
                and y is not self.zero
                and not isinstance(partial, Const)
            ):
                return [
                    partial,
                    self.value(ops.ADD_HIGH if op is ops.ADD else ops.SUB_HIGH, x, y, a[1], b[1]),
                ]
            total.append(self.value(op, partial, carry))
            if len(total) < len(a):
                carry = self.value(ops.OR, self._carry(op, x, partial), self._carry(op, partial, total[-1]))
        return total

    def _carry(self, op: Op, before: Value, after: Value) -> Value:
        if after is before:
            return self.zero
        return self.resize(self.value(ops.ULT if op is ops.ADD else ops.UGT, after, before), self.word)

    def negate_if(self, sign: Value, a: Words) -> Words:
        """`sign` is 0 or -1."""
        signs = [sign] * len(a)
        return self.add(self.compute(ops.XOR, a, signs), signs, ops.SUB)

    def overflows(self, a: Words, b: Words, op: Op) -> Value:
        """Whether the signed sum or difference does."""
        result = self.add(a, b, op)[-1]
        other = self.value(ops.XOR, b[-1], result if op is ops.ADD else a[-1])
        return self.value(ops.SLT, self.value(ops.AND, self.value(ops.XOR, a[-1], result), other), 0)

    def _product(self, a: Value, b: Value, high: Op = ops.UMULH) -> Words:
        return [self.value(ops.MUL, a, b), self.value(high, a, b)]

    def multiply(self, a: Words, b: Words) -> Words:
        """Each word of `a` adds a row of the low words of its products, and a row of the high ones."""
        if self.is_signed_word(a) and self.is_signed_word(b):
            return self.extend(self._product(a[0], b[0], ops.SMULH), len(a), signed=True)
        upper = [self.value(ops.MUL, a[0], y) for y in b[1:]]
        for row, x in enumerate(a[1:]):
            upper[row:] = self.add(upper[row:], [self.value(ops.MUL, x, y) for y in b[: len(upper) - row]])
        lowest = self.value(ops.MUL, a[0], b[0])
        for row, x in enumerate(a[:-1]):
            upper[row:] = self.add([self.value(ops.UMULH, x, y) for y in b[: len(upper) - row]], upper[row:])
        return [lowest, *upper]

    def _high_product(self, a: Words, b: Words, signed: bool) -> Words:
        """Of two words each."""
        (a_low, a_high), (b_low, b_high), zero = a, b, self.zero
        first = self.add(self._product(a_high, b_low), [self.value(ops.UMULH, a_low, b_low), zero])
        second = self.add(self._product(a_low, b_high), [first[0], zero])
        high = self.add(self.add(self._product(a_high, b_high), [first[1], zero]), [second[1], zero])
        if signed:
            for factor, other in ((a_high, b), (b_high, a)):
                high = self.add(high, self.compute(ops.AND, other, [self.sign(factor)] * 2), ops.SUB)
        return high

    # Division, unsigned. Each gives the quotient and the remainder; the unused one is dead code.

    def divide_by_word(self, a: Words, divisor: Value) -> tuple[Words, Words]:
        if len(a) > 1 and a[-1] is self.zero:
            quotient, remainder = self.divide_by_word(a[:-1], divisor)
            return [*quotient, self.zero], [*remainder, self.zero]
        if len(a) == 1:
            return [self.value(ops.UDIV, a[0], divisor)], [self.value(ops.UREM, a[0], divisor)]
        quotient, rest = [], self.zero
        for word in reversed(a):
            quotient.append(self._divide_pair(word, rest, divisor))
            rest = self.value(ops.SUB, word, self.value(ops.MUL, quotient[-1], divisor))
        return quotient[::-1], self.extend([rest], len(a))

    def divide_by_pair(self, a: Words, b: Words) -> tuple[Words, Words]:
        """The high word of `b` is not 0. Its top bits give a quotient that is right or one too large."""
        zeros = self.value(ops.CTLZ, b[1])
        top = self._funnel(ops.FUNNEL_LEFT, b[1], b[0], zeros)
        low, high = self.shift(ops.LSHR, a, const(self.word, 1))
        scaled = self._divide_pair(low, high, top)
        estimate = self.value(ops.LSHR, scaled, self.value(ops.XOR, zeros, self.word.bits - 1))
        least = self.value(ops.SUB, estimate, self.resize(self.value(ops.NE, estimate, 0), self.word))
        left = self.add(a, self.multiply([least, self.zero], b), ops.SUB)
        fits_again = self.resize(self.compare(ops.UGE, left, b), self.word)
        mask = self.value(ops.SUB, self.zero, fits_again)
        remainder = self.add(left, self.compute(ops.AND, b, [mask, mask]), ops.SUB)
        return [self.value(ops.ADD, least, fits_again), self.zero], remainder

    def _divide_pair(self, low: Value, high: Value, divisor: Value) -> Value:
        """A quotient that fits a word. Algorithm D finds each half of it from a guess at most 2 too high."""
        if high is self.zero:
            return self.value(ops.UDIV, low, divisor)
        if self._on_pairs:
            return self.value(ops.PAIR_DIVIDE, low, high, divisor)
        half, scale = self.word.bits // 2, self.value(ops.CTLZ, divisor)
        mask, normal = (1 << half) - 1, self.value(ops.SHL, divisor, scale)
        upper, lower = self.value(ops.LSHR, normal, half), self.value(ops.AND, normal, mask)
        rest, low = self._funnel(ops.FUNNEL_LEFT, high, low, scale), self.value(ops.SHL, low, scale)
        quotient = self.zero
        for brought in (self.value(ops.LSHR, low, half), self.value(ops.AND, low, mask)):
            digit = self.value(ops.UMIN, self.value(ops.UDIV, rest, upper), mask)
            spare = self.value(ops.SUB, rest, self.value(ops.MUL, digit, upper))
            for _ in range(2):
                covered = self.value(ops.OR, self.value(ops.SHL, spare, half), brought)
                exceeds = self.value(ops.UGT, self.value(ops.MUL, digit, lower), covered)
                too_high = self.value(ops.AND, self.value(ops.ULE, spare, mask), exceeds)
                digit = self.value(ops.SUB, digit, self.resize(too_high, self.word))
                spare = self.value(ops.ADD, spare, self.value(ops.SELECT, too_high, upper, 0))
            extended = self.value(ops.OR, self.value(ops.SHL, rest, half), brought)
            rest = self.value(ops.SUB, extended, self.value(ops.MUL, digit, normal))
            quotient = self.value(ops.OR, self.value(ops.SHL, quotient, half), digit)
        return quotient

    # Comparisons

    def compare(self, op: Op, a: Words, b: Words) -> Value:
        if self.is_signed_word(a) and self.is_signed_word(b):
            return self.value(op, a[0], b[0])
        if op in (ops.EQ, ops.NE):
            if a[-1] is b[-1]:
                return self.compare(op, a[:-1], b[:-1])
            differences = self.compute(ops.XOR, a, b)
            return self.value(op, reduce(lambda x, y: self.value(ops.OR, x, y), differences), 0)
        if op in _ONE_FURTHER:  # a <= b is a < b + 1 for a constant that has a successor, and else b >= a
            bits = len(b) * self.word.bits
            greatest = self.constant((1 << bits - 1) - 1 if op in ops.SIGNED_COMPARISONS else -1, len(b))
            if b != greatest and all(isinstance(word, Const) for word in b):
                op, b = _ONE_FURTHER[op], self.add(b, self.constant(1, len(b)))
            else:
                assert op.swapped is not None
                op, a, b = op.swapped, b, a
        if b[0] is self.zero:
            return self.compare(op, a[1:], b[1:])
        if self._on_pairs and a[-1] is not b[-1]:
            return self.value(_ON_PAIRS[op], a[0], b[0], a[1], b[1])
        by_lower = self.compare(UNSIGNED.get(op, op), a[:-1], b[:-1])
        if a[-1] is b[-1]:
            return by_lower
        return self.value(
            ops.SELECT, self.value(ops.EQ, a[-1], b[-1]), by_lower, self.value(op, a[-1], b[-1])
        )

    # Shifts. The low bits of the count shift within words, by funnels, and each higher bit moves whole words.

    def _funnel(self, op: Op, word: Value, entering: Value, count: Value) -> Value:
        along, against = (ops.SHL, ops.LSHR) if op is ops.FUNNEL_LEFT else (ops.LSHR, ops.SHL)
        bits = self.word.bits
        if isinstance(count, Const):
            count = const(self.word, count.bits % bits)
            if not count.bits:
                return word
            if not self._on_pairs or isinstance(word, Const) or isinstance(entering, Const):
                kept = self.value(along, word, count)
                return self.value(ops.OR, kept, self.value(against, entering, bits - count.bits))
        if self._on_pairs:
            return self.value(op, word, entering, count)
        within = self.value(ops.AND, count, bits - 1)
        # The entering word moves by `bits - within`, which may be too far for one shift.
        entered = self.value(against, self.value(against, entering, 1), self.value(ops.XOR, within, bits - 1))
        return self.value(ops.OR, self.value(along, word, within), entered)

    def _moves(self, count: Value, words: int) -> Value:
        return self.value(ops.NE, self.value(ops.AND, count, words * self.word.bits), 0)

    def shift(self, op: Op, a: Words, count: Value) -> Words:
        within, neighbours = self.value(ops.AND, count, self.word.bits - 1), range(len(a) - 1)
        if op is ops.SHL:
            near = [self.value(op, a[0], within)]
            near += [self._funnel(ops.FUNNEL_LEFT, a[n + 1], a[n], count) for n in neighbours]
        else:
            near = [self._funnel(ops.FUNNEL_RIGHT, a[n], a[n + 1], count) for n in neighbours]
            near.append(self.value(op, a[-1], within))
        fill = self.sign(a[-1]) if op is ops.ASHR else self.zero
        for bit in range((len(a) - 1).bit_length()):
            words = 1 << bit
            far = [fill] * words + near[:-words] if op is ops.SHL else near[words:] + [fill] * words
            near = self.select(self._moves(count, words), far, near)
        return near

    def _rotate(self, op: Op, a: Words, count: Value) -> Words:
        """Of two words."""
        low, high = self.select(self._moves(count, 1), a[::-1], a)
        funnel = ops.FUNNEL_LEFT if op is ops.ROTL else ops.FUNNEL_RIGHT
        return [self._funnel(funnel, low, high, count), self._funnel(funnel, high, low, count)]

    def _count_bits(self, op: Op, a: Words) -> Value:
        if op is ops.CTPOP:
            return reduce(lambda x, y: self.value(ops.ADD, x, y), [self.value(op, word) for word in a])
        last, *earlier = a if op is ops.CTLZ else a[::-1]  # the count reaches a word if all before it are 0
        total = self.value(op, last)
        for word in earlier:
            further = self.value(ops.ADD, total, self.word.bits)
            total = self.value(ops.SELECT, self.value(ops.EQ, word, 0), further, self.value(op, word))
        return total
