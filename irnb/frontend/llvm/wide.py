"""Integers of more than 64 bits, as structs of limbs with the lowest first.

`Multiword` does the arithmetic on whole words. This file widens the top limb for it, and adds
division as a function, and conversions to and from floats.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from irnb.frontend.llvm.types import integer_type, width
from irnb.ir import ops
from irnb.ir.signature import Param, Signature
from irnb.ir.types import F32, F64, I32, I64, StructType, Type, struct_of
from irnb.ir.values import Value, const, symbol
from irnb.passes.utils.multiword import Multiword

if TYPE_CHECKING:
    from irnb.frontend.llvm.reader.expand.emitter import Emitter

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
    return Multiword(at, I64).extend([at.resize(limb, I64, signed) for limb in limbs[:count]], count, signed)


def from_words(at: Emitter, found: list[Value], type_: Type) -> Value:
    limbs = type_.fields if isinstance(type_, StructType) else (type_,)
    return at.joined(type_, [at.resize(word, limb) for word, limb in zip(found, limbs, strict=True)])


def compute(at: Emitter, op: ops.Op, a: Value, b: Value | None = None) -> Value:
    type_, multiword = a.type, Multiword(at, I64)
    if b is None:
        return _unary(at, op, a)
    if op in ops.DIVISIONS:
        return _divide(at, op, a, b)
    if op in _EXTREMES:
        return at.choose(compute(at, _EXTREMES[op], a, b), a, b)
    if op in _OVERFLOWS:
        plain, signed = _OVERFLOWS[op]
        roomy = integer_type(width(type_) * 2 if plain is ops.MUL else width(type_) + 1)
        exact = compute(at, plain, at.convert(a, roomy, signed), at.convert(b, roomy, signed))
        return compute(at, ops.NE, exact, at.convert(at.convert(exact, type_), roomy, signed))
    signed = op is ops.ASHR or op in ops.SIGNED_COMPARISONS
    if op in ops.INT_COMPARISONS:
        return multiword.compare(op, words(at, a, signed), words(at, b, signed))
    return from_words(at, multiword.compute(op, words(at, a, signed), words(at, b)), type_)


def _unary(at: Emitter, op: ops.Op, a: Value) -> Value:
    if op is ops.ABS:
        return _negated_if(at, at.compute(ops.SLT, a, 0), a)
    multiword, found, slack = Multiword(at, I64), words(at, a), -width(a.type) % 64
    if op is ops.CTTZ and slack:  # a one just above the top limb ends the count
        found[-1] = at.value(ops.OR, found[-1], 1 << 64 - slack)
    found = multiword.compute(op, found, found)
    if op is ops.CTLZ:
        found[0] = multiword.value(ops.SUB, found[0], slack)
    elif op is ops.BSWAP:
        found = multiword.shift(ops.LSHR, found, const(I64, slack))
    return from_words(at, found, a.type)


def _negated_if(at: Emitter, condition: Value, a: Value) -> Value:
    return at.choose(condition, compute(at, ops.SUB, at.number(a.type, 0), a), a)


def _divide(at: Emitter, op: ops.Op, a: Value, b: Value) -> Value:
    type_, wants_remainder = a.type, op in (ops.SREM, ops.UREM)
    sign = None
    if op in (ops.SDIV, ops.SREM):
        sign = at.compute(ops.SLT, a if wants_remainder else compute(at, ops.XOR, a, b), 0)
        a, b = _unary(at, ops.ABS, a), _unary(at, ops.ABS, b)
    whole = integer_type((width(type_) + 63) // 64 * 64)
    call = at.call(_divider(at, whole), [at.convert(a, whole), at.convert(b, whole)], struct_of([whole] * 2))
    result = at.convert(at.part(call.reg, 1 if wants_remainder else 0), type_)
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
    results = Multiword(at, I64).divide_by_word(at.parts(dividend), at.part(divisor, 0))
    at.ret(at.pack(both, [at.pack(type_, each) for each in results]))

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
