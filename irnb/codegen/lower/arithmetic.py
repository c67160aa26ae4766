"""Expand the computations that no target has, or not at this width."""

from __future__ import annotations

from irnb.codegen.lower.library import call_library
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.instructions import Instr
from irnb.ir.types import F32, I32, I64, PTR, IntType, Type, int_type
from irnb.ir.values import Value, const, const_bits

_SIGNED = {ops.SDIV, ops.SREM, ops.SMULH, ops.SMULO, ops.SITOFP, *ops.SIGNED_COMPARISONS}
_CHOOSES_BY = {ops.SMIN: ops.SLT, ops.SMAX: ops.SGT, ops.UMIN: ops.ULT, ops.UMAX: ops.UGT}


def expand_arithmetic(at: Cursor, instr: Instr, word: Type) -> Value | None:
    """A value that stands for the instruction, or None if it is legal as it is. An address is a `word`."""
    op, args = instr.op, instr.args
    a, b = args[0], args[-1]
    match op:
        case ops.SMIN | ops.SMAX | ops.UMIN | ops.UMAX:
            return at.value(ops.SELECT, at.value(_CHOOSES_BY[op], a, b), a, b)
        case ops.ABS:
            return at.value(ops.SELECT, at.value(ops.SLT, a, 0), at.value(ops.SUB, 0, a), a)
        case ops.UADDO:
            return at.value(ops.ULT, at.value(ops.ADD, a, b), a)
        case ops.USUBO:
            return at.value(ops.ULT, a, b)
        case ops.UMULO:
            return at.value(ops.NE, at.value(ops.UMULH, a, b), 0)
        case ops.SMULO:
            sign = at.value(ops.ASHR, at.value(ops.MUL, a, b), a.type.bits - 1)
            return at.value(ops.NE, at.value(ops.SMULH, a, b), sign)
        case ops.SMULH | ops.UMULH if a.type is not I64:
            return _high_product(at, op, a, b)
        case ops.FREM:
            return call_library(at, "fmodf" if a.type is F32 else "fmod", [a, b], a.type).reg
        case ops.PTRADD if b.type is not word:
            return at.value(op, a, at.resize(b, word, signed=True))
        case ops.INTTOPTR if a.type is not word:
            return at.value(op, at.resize(a, word))
        case ops.UITOFP if a.type.bits < word.bits:
            return at.value(ops.SITOFP, at.resize(a, word), type=instr.type)
        case ops.FPTOUI if instr.type.bits < word.bits:
            return at.resize(at.value(ops.FPTOSI, a, type=word), instr.type)
        case ops.UITOFP:
            return _unsigned_to_float(at, a, instr.type)
        case ops.FPTOUI:
            return _float_to_unsigned(at, a, instr.type)
        case ops.BITEXTRACT | ops.BITINSERT:
            return _bit_field(at, instr)
        case ops.SHL if a.type.bits < 8:  # junk would reach the bits of the count that matter
            return at.resize(at.value(op, at.resize(a, I32), at.resize(b, I32)), a.type)
    if isinstance(a.type, IntType) and a.type.bits not in (32, 64):
        return _widen(at, instr, I32 if a.type.bits < 32 else I64)
    return None


def _widen(at: Cursor, instr: Instr, wide: Type) -> Value | None:
    op, narrow = instr.op, instr.args[0].type
    slack = wide.bits - narrow.bits

    def extended(position: int, signed: bool = op in _SIGNED) -> Value:
        return at.resize(instr.args[position], wide, signed)

    match op:
        case _ if op in ops.INT_COMPARISONS:
            return at.value(op, extended(0), extended(1))
        case ops.SITOFP:
            return at.value(op, extended(0), type=instr.type)
        case ops.SADDO | ops.SSUBO:
            return at.value(op, at.value(ops.SHL, extended(0), slack), at.value(ops.SHL, extended(1), slack))
        case ops.SDIV | ops.UDIV | ops.SREM | ops.UREM | ops.LSHR:
            result = at.value(op, extended(0), extended(1))
        case ops.ASHR:
            result = at.value(op, extended(0, signed=True), extended(1))
        case ops.CTPOP:
            result = at.value(op, extended(0))
        case ops.CTLZ:
            result = at.value(ops.SUB, at.value(op, extended(0)), slack)
        case ops.CTTZ:
            result = at.value(op, at.value(ops.OR, extended(0), 1 << narrow.bits))
        case ops.BSWAP:
            result = at.value(ops.LSHR, at.value(op, extended(0)), slack)
        case ops.ROTL | ops.ROTR:
            value, width = extended(0), narrow.bits
            if width.bit_count() == 1:
                count = at.value(ops.AND, extended(1), width - 1)
            else:
                count = at.value(ops.UREM, extended(1), width)
            rest = at.value(ops.SUB, width, count)
            left, right = (count, rest) if op is ops.ROTL else (rest, count)
            result = at.value(ops.OR, at.value(ops.SHL, value, left), at.value(ops.LSHR, value, right))
        case _:
            return None
    return at.resize(result, narrow)


def _high_product(at: Cursor, op: ops.Op, a: Value, b: Value) -> Value:
    narrow = a.type
    a, b = (at.resize(factor, I64, op in _SIGNED) for factor in (a, b))
    if narrow.bits <= 32:
        return at.resize(at.value(ops.LSHR, at.value(ops.MUL, a, b), narrow.bits), narrow)
    return at.resize(at.value(op, at.value(ops.SHL, a, 64 - narrow.bits), b), narrow)


def _unsigned_to_float(at: Cursor, a: Value, result: Type) -> Value:
    if a.type is not I64:
        return at.value(ops.SITOFP, at.resize(a, I64), type=result)
    # Halve a number that looks negative, keeping its last bit so that it rounds the same way.
    large = at.value(ops.SLT, a, 0)
    half = at.value(ops.OR, at.value(ops.LSHR, a, 1), at.value(ops.AND, a, 1))
    real = at.value(ops.SITOFP, at.value(ops.SELECT, large, half, a), type=result)
    return at.value(ops.SELECT, large, at.value(ops.FADD, real, real), real)


def _float_to_unsigned(at: Cursor, a: Value, result: Type) -> Value:
    low = at.value(ops.FPTOSI, a, type=I64)
    if result is not I64:
        return at.resize(low, result)
    limit = const(a.type, 2.0**63)
    high = at.value(ops.XOR, at.value(ops.FPTOSI, at.value(ops.FSUB, a, limit), type=I64), 1 << 63)
    return at.value(ops.SELECT, at.value(ops.FOLT, a, limit), low, high)


def _as_integer(at: Cursor, value: Value, wide: Type) -> Value:
    if not isinstance(value.type, IntType):
        op = ops.PTRTOINT if value.type is PTR else ops.BITCAST
        value = at.value(op, value, type=int_type(at.func.module.layout.bits(value.type)))
    return at.resize(value, wide)


def _bit_field(at: Cursor, instr: Instr) -> Value:
    """Shifts and masks. A range past the end gives junk, which refines poison."""
    whole, result, layout = instr.args[0], instr.type, at.func.module.layout
    wide = I32 if whole.type.bits <= 32 else I64
    bits, offset = _as_integer(at, whole, wide), at.resize(instr.args[-1], wide)
    if instr.op is ops.BITEXTRACT:
        bits = at.value(ops.LSHR, bits, offset)
    else:
        field = instr.args[1]
        mask = at.value(ops.SHL, const_bits(wide, (1 << layout.bits(field.type)) - 1), offset)
        kept = at.value(ops.AND, bits, at.value(ops.XOR, mask, -1))
        bits = at.value(ops.OR, kept, at.value(ops.SHL, _as_integer(at, field, wide), offset))
    bits = at.resize(bits, int_type(layout.bits(result)))
    if isinstance(result, IntType):
        return bits
    return at.value(ops.INTTOPTR if result is PTR else ops.BITCAST, bits, type=result)
