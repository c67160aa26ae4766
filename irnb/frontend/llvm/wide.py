"""Integers of more than 64 bits, as structs of limbs with the lowest first.

    %s = add i128 %a, %b   =>   %s0 = add %a0, %b0;  %carry = ult %s0, %a0;  %s1 = %a1 + %b1 + zext %carry

The methods are the schoolbook ones of Knuth's volume 2, section 4.3.1.
"""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING, Final

from irnb.frontend.llvm.types import integer_type, width
from irnb.ir import ops
from irnb.ir.signature import Param, Signature
from irnb.ir.types import F32, F64, I32, I64, StructType, Type, struct_of
from irnb.ir.values import Const, Value, const, symbol

if TYPE_CHECKING:
    from irnb.frontend.llvm.emitter import Emitter

_ZERO: Final = const(I64, 0)
_UNSIGNED: Final = {ops.SLT: ops.ULT, ops.SLE: ops.ULE, ops.SGT: ops.UGT, ops.SGE: ops.UGE}
_EXTREMES: Final = {ops.SMIN: ops.SLT, ops.SMAX: ops.SGT, ops.UMIN: ops.ULT, ops.UMAX: ops.UGT}
_OVERFLOWS: Final = {
    ops.SADDO: (ops.ADD, True),
    ops.UADDO: (ops.ADD, False),
    ops.SSUBO: (ops.SUB, True),
    ops.USUBO: (ops.SUB, False),
    ops.SMULO: (ops.MUL, True),
    ops.UMULO: (ops.MUL, False),
}
_BIAS, _FRACTION_BITS = 1023, 52


def words(at: Emitter, value: Value, signed: bool = False, count: int = 0) -> list[Value]:
    """The limbs as i64s, cut or extended to `count` of them."""
    limbs = at.parts(value)
    count = count or len(limbs)
    found = [at.resize(limb, I64, signed) for limb in limbs[:count]]
    if len(found) < count:
        found += [at.value(ops.ASHR, found[-1], 63) if signed else _ZERO] * (count - len(found))
    return found


def from_words(at: Emitter, found: list[Value], type_: Type) -> Value:
    limbs = type_.fields if isinstance(type_, StructType) else (type_,)
    return at.joined(type_, [at.resize(word, limb) for word, limb in zip(found, limbs, strict=True)])


def compute(at: Emitter, op: ops.Op, a: Value, b: Value | None = None) -> Value:
    if b is None:
        return _unary(at, op, a)
    type_ = a.type
    if op in (ops.AND, ops.OR, ops.XOR):
        return at.pack(type_, [at.value(op, x, y) for x, y in zip(at.parts(a), at.parts(b), strict=True)])
    if op in (ops.ADD, ops.SUB):
        return from_words(at, _carrying(at, op, words(at, a), words(at, b)), type_)
    if op is ops.MUL:
        return from_words(at, _product(at, words(at, a), words(at, b)), type_)
    if op in (ops.SHL, ops.LSHR, ops.ASHR):
        return from_words(at, _shift(at, op, words(at, a, op is ops.ASHR), at.part(b, 0)), type_)
    if op in ops.INT_COMPARISONS:
        return _compare(at, op, at.parts(a), at.parts(b))
    if op in _EXTREMES:
        return at.choose(compute(at, _EXTREMES[op], a, b), a, b)
    if op in _OVERFLOWS:
        plain, signed = _OVERFLOWS[op]
        roomy = integer_type(width(type_) * 2 if plain is ops.MUL else width(type_) + 1)
        exact = compute(at, plain, at.convert(a, roomy, signed), at.convert(b, roomy, signed))
        return compute(at, ops.NE, exact, at.convert(at.convert(exact, type_), roomy, signed))
    return _divide(at, op, a, b)


def _unary(at: Emitter, op: ops.Op, a: Value) -> Value:
    type_ = a.type
    if op is ops.ABS:
        return _negated_if(at, at.compute(ops.SLT, a, 0), a)
    if op is ops.BSWAP:
        swapped = [at.value(ops.BSWAP, word) for word in reversed(words(at, a))]
        return from_words(at, _shift(at, ops.LSHR, swapped, const(I64, -width(type_) % 64)), type_)
    limbs = at.parts(a)[:: -1 if op is ops.CTTZ else 1]
    total = at.resize(at.value(op, limbs[0]), I64)
    for limb in limbs[1:]:
        own = at.resize(at.value(op, limb), I64)
        both = at.value(ops.ADD, own, total)
        total = both if op is ops.CTPOP else at.choose(at.value(ops.EQ, limb, 0), both, own)
    return at.convert(total, type_)


def _negated_if(at: Emitter, condition: Value, a: Value) -> Value:
    return at.choose(condition, compute(at, ops.SUB, at.number(a.type, 0), a), a)


def _carrying(at: Emitter, op: ops.Op, a: list[Value], b: list[Value]) -> list[Value]:
    def wrapped(before: Value, after: Value) -> Value:
        return at.value(ops.ULT if op is ops.ADD else ops.UGT, after, before)

    result: list[Value] = []
    carry = None
    for x, y in zip(a, b, strict=True):
        partial = at.value(op, x, y)
        result.append(partial if carry is None else at.value(op, partial, at.resize(carry, I64)))
        if len(result) < len(a):
            first = wrapped(x, partial)
            carry = first if carry is None else at.value(ops.OR, first, wrapped(partial, result[-1]))
    return result


def _product(at: Emitter, a: list[Value], b: list[Value]) -> list[Value]:
    total = [at.value(ops.MUL, a[0], y) for y in b]
    for row, x in enumerate(a):
        for op, start in ((ops.MUL, row), (ops.UMULH, row + 1)):
            if 0 < start < len(a) and x is not _ZERO:
                terms = [_ZERO if y is _ZERO else at.value(op, x, y) for y in b[: len(a) - start]]
                total[start:] = _carrying(at, ops.ADD, total[start:], terms)
    return total


def _shift(at: Emitter, op: ops.Op, limbs: list[Value], count: Value) -> list[Value]:
    """A left shift is the mirror image of a right shift, so it runs over the limbs backwards."""
    along, against = (ops.SHL, ops.LSHR) if op is ops.SHL else (ops.LSHR, ops.SHL)
    order = -1 if op is ops.SHL else 1
    fill = at.value(ops.ASHR, limbs[-1], 63) if op is ops.ASHR else _ZERO
    limbs = limbs[::order]

    def moved(distance: int) -> list[Value]:
        return limbs[distance:] + [fill] * min(distance, len(limbs))

    if isinstance(count, Const):
        limbs, within = moved(count.bits // 64), count.bits % 64
        if within:
            limbs = [
                _either(at, _shifted(at, along, x, within), _shifted(at, against, y, 64 - within))
                for x, y in zip(limbs, moved(1), strict=True)
            ]
        return limbs[::order]
    for bit in range((len(limbs) - 1).bit_length()):
        far = at.value(ops.NE, at.value(ops.AND, count, 64 << bit), 0)
        limbs = [at.choose(far, y, x) for x, y in zip(limbs, moved(1 << bit), strict=True)]
    near = at.value(ops.AND, count, 63)
    rest = at.value(ops.XOR, near, 63)  # one more makes 64 - near, which may be too many for one shift
    return [
        _either(at, at.value(along, x, near), _shifted(at, against, _shifted(at, against, y, 1), rest))
        for x, y in zip(limbs, moved(1), strict=True)
    ][::order]


def _shifted(at: Emitter, op: ops.Op, word: Value, count: Value | int) -> Value:
    return word if word is _ZERO else at.value(op, word, count)


def _either(at: Emitter, a: Value, b: Value) -> Value:
    return a if b is _ZERO else b if a is _ZERO else at.value(ops.OR, a, b)


def _compare(at: Emitter, op: ops.Op, a: list[Value], b: list[Value]) -> Value:
    if op in (ops.EQ, ops.NE):
        each = [at.value(op, x, y) for x, y in zip(a, b, strict=True)]
        return reduce(lambda x, y: at.value(ops.AND if op is ops.EQ else ops.OR, x, y), each)
    unsigned = _UNSIGNED.get(op, op)
    result = at.value(unsigned, a[0], b[0])
    for n in range(1, len(a)):
        here = at.value(op if n == len(a) - 1 else unsigned, a[n], b[n])
        result = at.choose(at.value(ops.EQ, a[n], b[n]), result, here)
    return result


def _divide(at: Emitter, op: ops.Op, a: Value, b: Value) -> Value:
    type_, wants_remainder = a.type, op in (ops.SREM, ops.UREM)
    sign = None
    if op in (ops.SDIV, ops.SREM):
        sign = at.compute(ops.SLT, a if wants_remainder else compute(at, ops.XOR, a, b), 0)
        a, b = _unary(at, ops.ABS, a), _unary(at, ops.ABS, b)
    whole = integer_type((width(type_) + 63) // 64 * 64)
    call = at.call(_divider(at, whole), [at.convert(a, whole), at.convert(b, whole)], struct_of([whole] * 2))
    result = at.convert(at.part(call.reg, wants_remainder), type_)
    return result if sign is None else _negated_if(at, sign, result)


def _divider(caller: Emitter, type_: Type) -> Value:
    """The function that gives an unsigned quotient and remainder, added to the module at first need."""
    module, bits = caller.func.module, width(type_)
    name, both = f"irnb.udivrem.i{bits}", struct_of([type_] * 2)
    if name in module:
        return symbol(name)
    signature = Signature((Param(type_), Param(type_)), both)
    func = module.add_function(name, signature, ("dividend", "divisor"), ("internal",), caller.location)
    entry, short, long, loop, done = (func.new_block(n) for n in ("entry", "short", "long", "loop", "done"))
    at = type(caller)(entry)
    at.location = caller.location
    dividend, divisor = (at.pack(type_, at.parts(param)) for param in func.params)
    at.branch(at.compute(ops.ULT, divisor, 1 << 64), short, long)

    at.block = short
    quotient, remainder = _short_division(at, at.parts(dividend), at.part(divisor, 0))
    at.ret(at.pack(both, [at.pack(type_, quotient), at.convert(remainder, type_)]))

    # Otherwise one bit at a time. The top word of the dividend is less than the divisor.
    at.block = long
    starts = [const(I32, bits - 64), *words(at, at.compute(ops.SHL, dividend, 64))]
    starts += words(at, at.compute(ops.LSHR, dividend, bits - 64))
    at.jump(loop)
    at.block = loop
    phis = [at.phi(start.type, [(long, start)]) for start in starts]
    left, *limbs = (phi.reg for phi in phis)
    low, high = at.pack(type_, limbs[: bits // 64]), at.pack(type_, limbs[bits // 64 :])
    doubled = at.compute(ops.OR, at.compute(ops.SHL, high, 1), at.compute(ops.LSHR, low, bits - 1))
    goes = at.value(ops.OR, at.compute(ops.SLT, high, 0), at.compute(ops.UGE, doubled, divisor))
    high = at.choose(goes, at.compute(ops.SUB, doubled, divisor), doubled)
    low = at.compute(ops.OR, at.compute(ops.SHL, low, 1), at.convert(goes, type_))
    fewer = at.value(ops.SUB, left, 1)
    for phi, value in zip(phis, [fewer, *at.parts(low), *at.parts(high)], strict=True):
        phi.add_input(loop, value)
    at.branch(at.value(ops.NE, fewer, 0), loop, done)
    at.block = done
    at.ret(at.pack(both, [low, high]))
    at.finish()
    return symbol(name)


def _short_division(at: Emitter, dividend: list[Value], divisor: Value) -> tuple[list[Value], Value]:
    """By one word, in digits of 32 bits: algorithm D, whose guess at a digit is at most 2 too high."""
    quotient = [at.value(ops.UDIV, dividend[-1], divisor)]
    scale = at.value(ops.CTLZ, divisor)
    normal = at.value(ops.SHL, divisor, scale)
    upper, lower = at.value(ops.LSHR, normal, 32), at.value(ops.AND, normal, 0xFFFFFFFF)
    rest = at.value(ops.SHL, at.value(ops.UREM, dividend[-1], divisor), scale)
    for word in reversed(dividend[:-1]):
        spill = at.value(ops.LSHR, at.value(ops.LSHR, word, 1), at.value(ops.XOR, scale, 63))
        rest, word = at.value(ops.OR, rest, spill), at.value(ops.SHL, word, scale)
        digits = []
        for brought in (at.value(ops.LSHR, word, 32), at.value(ops.AND, word, 0xFFFFFFFF)):
            digit = at.value(ops.UMIN, at.value(ops.UDIV, rest, upper), 0xFFFFFFFF)
            spare = at.value(ops.SUB, rest, at.value(ops.MUL, digit, upper))
            for _ in range(2):
                covered = at.value(ops.OR, at.value(ops.SHL, spare, 32), brought)
                exceeds = at.value(ops.UGT, at.value(ops.MUL, digit, lower), covered)
                too_high = at.value(ops.AND, at.value(ops.ULE, spare, 0xFFFFFFFF), exceeds)
                digit = at.value(ops.SUB, digit, at.resize(too_high, I64))
                spare = at.value(ops.ADD, spare, at.choose(too_high, upper, 0))
            extended = at.value(ops.OR, at.value(ops.SHL, rest, 32), brought)
            rest = at.value(ops.SUB, extended, at.value(ops.MUL, digit, normal))
            digits.append(digit)
        quotient.append(at.value(ops.OR, at.value(ops.SHL, digits[0], 32), digits[1]))
    return quotient[::-1], at.value(ops.LSHR, rest, scale)


def to_float(at: Emitter, a: Value, result: Type, signed: bool) -> Value:
    """Round the top 64 significant bits, with a sticky one for all below them, and scale that."""
    magnitude = _unary(at, ops.ABS, a) if signed else a
    bits = width(a.type)
    zeros = at.compute(ops.CTLZ, at.compute(ops.OR, magnitude, 1))
    normal = at.compute(ops.SHL, magnitude, zeros)
    sticky = at.compute(ops.NE, at.compute(ops.SHL, normal, 64), 0)
    top = at.value(ops.OR, at.part(at.compute(ops.LSHR, normal, bits - 64), 0), at.resize(sticky, I64))
    rounded = at.value(ops.UITOFP, top, type=result)
    exponent = at.value(ops.SUB, _BIAS + bits - 64, at.part(zeros, 0))
    scale = at.bitcast(at.value(ops.SHL, exponent, _FRACTION_BITS), F64)
    scaled = at.value(ops.FMUL, at.value(ops.FPEXT, rounded) if result is F32 else rounded, scale)
    scaled = at.value(ops.FPTRUNC, scaled) if result is F32 else scaled
    return at.choose(at.compute(ops.SLT, a, 0), at.value(ops.FNEG, scaled), scaled) if signed else scaled


def from_float(at: Emitter, real: Value, type_: Type) -> Value:
    raw = at.bitcast(at.value(ops.FPEXT, real) if real.type is F32 else real, I64)
    fraction = at.value(ops.OR, at.value(ops.AND, raw, (1 << _FRACTION_BITS) - 1), 1 << _FRACTION_BITS)
    exponent = at.value(ops.AND, at.value(ops.LSHR, raw, _FRACTION_BITS), 0x7FF)
    up = at.value(ops.SUB, exponent, _BIAS + _FRACTION_BITS)
    small = at.value(ops.LSHR, fraction, at.value(ops.UMIN, at.value(ops.SUB, 0, up), 63))
    large = at.compute(ops.SHL, at.convert(fraction, type_), at.convert(up, type_))
    magnitude = at.choose(at.value(ops.SLT, up, 0), at.convert(small, type_), large)
    return _negated_if(at, at.value(ops.SLT, raw, 0), magnitude)
