"""When an integer of more than 64 bits is poison. In LLVM it is so as a whole, so all its limbs must be.

    %r = zext i64 %x to i128   =>   %none = and %x, 0;  %r0 = or %x, %none;  %r1 = or 0, %none

Here `%none` is 0 unless it is poison. The folder removes all this, and the prover relies on it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, Final

from irnb.frontend.llvm import wide
from irnb.frontend.llvm.types import width
from irnb.ir import ops
from irnb.ir.types import I1, I64, FloatType, Type
from irnb.ir.values import FALSE, TRUE, Const, Value, poison

if TYPE_CHECKING:
    from irnb.frontend.llvm.reader.expand.emitter import Emitter

_SHIFTS: Final = (ops.SHL, ops.LSHR, ops.ASHR)


def spread(at: Emitter, result: Value, sources: Sequence[Value], broken: Sequence[Value] = ()) -> Value:
    """An integer, but wholly poison if one of the scalars `sources` is, or one of `broken` holds."""
    words = [at.resize(at.choose(each, poison(I1), FALSE), I64) for each in broken]
    for source in sources:
        if not isinstance(source, Const):
            is_real = isinstance(source.type, FloatType)
            words.append(at.resize(at.value(ops.FORD, source, source) if is_real else source, I64))
    if not words:
        return result
    none = at.value(ops.AND, reduce(lambda a, b: at.value(ops.OR, a, b), words), 0)
    limbs = [at.value(ops.OR, limb, at.resize(none, limb.type)) for limb in at.parts(result)]
    return at.joined(result.type, limbs)


def operate(at: Emitter, op: ops.Op, args: Sequence[Value], flags: int) -> Value:
    """An operation on wide integers, with all of LLVM's poison and undefined behaviour."""
    a, b = args[0], args[-1]
    if op in (ops.SDIV, ops.SREM):
        fits = at.choose(at.compute(ops.EQ, b, -1), at.compute(ops.NE, a, 1 << width(a.type) - 1), TRUE)
        at.effect(ops.ASSUME, fits)
    result = wide.compute(at, op, *args)
    broken = [_breaks(at, op, flag, a, b, result) for flag in ops.FLAG_NAMES.values() if flags & flag]
    if op in _SHIFTS:
        broken.append(at.compute(ops.UGE, b, width(b.type)))
    return spread(at, result, [at.part(arg, 0) for arg in args], broken)


def _breaks(at: Emitter, op: ops.Op, flag: int, a: Value, b: Value, result: Value) -> Value:
    if flag == ops.SAMESIGN:
        return at.compute(ops.SLT, at.compute(ops.XOR, a, b), 0)
    match op:
        case ops.ADD | ops.SUB | ops.MUL:
            return at.compute(ops.TABLE[f"{'s' if flag == ops.NSW else 'u'}{op}o"], a, b)
        case ops.OR:
            return at.compute(ops.NE, at.compute(ops.AND, a, b), 0)
        case ops.ABS:
            return at.compute(ops.EQ, a, 1 << width(a.type) - 1)
        case ops.CTLZ | ops.CTTZ:
            return at.compute(ops.EQ, a, 0)
        case ops.SHL:
            undo = ops.ASHR if flag == ops.NSW else ops.LSHR
        case _:  # an exact shift or division
            undo = ops.SHL if op in _SHIFTS else ops.MUL
    return at.compute(ops.NE, at.compute(undo, result, b), a)


def cast(at: Emitter, op: ops.Op, value: Value, type_: Type, flags: int) -> Value:
    """A conversion from or to a wide integer, of which the other side is an integer or a float."""
    broken = [at.compute(ops.SLT, value, 0)] if flags & ops.NNEG else []
    if op in (ops.SITOFP, ops.UITOFP):
        return wide.to_float(at, spread(at, value, [], broken), type_, op is ops.SITOFP)
    if op in (ops.FPTOSI, ops.FPTOUI):
        result = wide.from_float(at, value, type_)
        if op is ops.FPTOSI:  # no float lies between the least integer and one less
            limit = 1 << width(type_) - 1
            broken = [at.value(ops.FULT, value, -limit), at.value(ops.FUGE, value, limit)]
            broken.append(at.value(ops.FOEQ, value, float("-inf")))
        else:
            broken = [at.value(ops.FULE, value, -1), at.value(ops.FUGE, value, 1 << width(type_))]
        return spread(at, result, [], broken)
    result = at.convert(value, type_, op is ops.SEXT)
    for flag in (ops.NSW, ops.NUW):
        if flags & flag:
            broken.append(at.compute(ops.NE, at.convert(result, value.type, flag == ops.NSW), value))
    return spread(at, result, at.parts(value)[:1] if op is ops.ZEXT else [], broken)
