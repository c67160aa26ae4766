"""Operators and casts. The language defines every case that the IR leaves poison or undefined."""

from __future__ import annotations

from typing import Final

from irnb.frontend.place.emitter import Emitter
from irnb.frontend.place.types import Array, Type, limits
from irnb.ir import ops
from irnb.ir.values import Const, Value, const

# For signed integers, for the other integers, bools and pointers, and for floats.
_OPS: Final = {
    "+": (ops.ADD, ops.ADD, ops.FADD),
    "-": (ops.SUB, ops.SUB, ops.FSUB),
    "*": (ops.MUL, ops.MUL, ops.FMUL),
    "/": (ops.SDIV, ops.UDIV, ops.FDIV),
    "%": (ops.SREM, ops.UREM, ops.FREM),
    "&": (ops.AND, ops.AND),
    "|": (ops.OR, ops.OR),
    "^": (ops.XOR, ops.XOR),
    "<<": (ops.SHL, ops.SHL),
    ">>": (ops.ASHR, ops.LSHR),
    "==": (ops.EQ, ops.EQ, ops.FOEQ),
    "!=": (ops.NE, ops.NE, ops.FUNE),
    "<": (ops.SLT, ops.ULT, ops.FOLT),
    "<=": (ops.SLE, ops.ULE, ops.FOLE),
    ">": (ops.SGT, ops.UGT, ops.FOGT),
    ">=": (ops.SGE, ops.UGE, ops.FOGE),
}


def unary(at: Emitter, operator: str, type_: Type, operand: Value) -> Value:
    if operator != "-":
        return at.value(ops.XOR, operand, -1)
    return at.value(ops.FNEG, operand) if type_.kind == "float" else at.value(ops.SUB, 0, operand)


def binary(at: Emitter, operator: str, type_: Type, left: Value, right: Value) -> Value:
    """`type_` is that of the left operand."""
    op = _OPS[operator][2 if type_.kind == "float" else 0 if type_.signed else 1]
    if op in ops.DIVISIONS:
        return _divide(at, op, left, right)
    if operator in ("<<", ">>"):
        right, last = at.resize(right, left.type), left.type.bits - 1
        if isinstance(right, Const):
            right = const(left.type, right.bits & last)
        else:
            right = at.value(ops.AND, right, last)
    return at.value(op, left, right)


def _divide(at: Emitter, op: ops.Op, dividend: Value, divisor: Value) -> Value:
    if isinstance(divisor, Const) and divisor.signed not in (0, -1):
        return at.value(op, dividend, divisor)
    at.check(at.value(ops.NE, divisor, 0), "by_zero", "division by zero")
    if op in (ops.UDIV, ops.UREM):
        return at.value(op, dividend, divisor)
    # MIN / -1 wraps to MIN. The IR leaves it undefined, so x / -1 is worked out as -(x / 1).
    negates = at.value(ops.EQ, divisor, -1)
    result = at.value(op, dividend, at.value(ops.SELECT, negates, 1, divisor))
    return result if op is ops.SREM else at.value(ops.SELECT, negates, at.value(ops.SUB, 0, result), result)


def numeric_function(at: Emitter, name: str, type_: Type, args: list[Value]) -> Value:
    """As in Rust, the lesser or greater of a NaN and a number is the number."""
    first, last = args[0], args[-1]
    if name == "sqrt":
        return at.value(ops.FSQRT, first)
    if name == "abs" and type_.kind == "float":
        return at.value(ops.FABS, first)
    if name == "abs":
        return at.value(ops.ABS, first) if type_.signed else first
    if type_.kind == "float":
        wins = at.value(ops.FOLT if name == "min" else ops.FOGT, last, first)
        return at.value(ops.SELECT, at.value(ops.OR, wins, at.value(ops.FUNO, first, first)), last, first)
    signed, unsigned = (ops.SMIN, ops.UMIN) if name == "min" else (ops.SMAX, ops.UMAX)
    return at.value(signed if type_.signed else unsigned, first, last)


def cast(at: Emitter, value: Value, source: Type, target: Type) -> Value:
    wanted = target.lowered
    if value.type is wanted:
        return value
    if source.kind != "float" and target.kind != "float":
        return at.resize(value, wanted, source.signed)
    if source.kind != "float":
        return at.value(ops.SITOFP if source.signed else ops.UITOFP, value, type=wanted)
    if target.kind == "float":
        return at.value(ops.FPEXT if wanted.bits == 64 else ops.FPTRUNC, value)
    # As in Rust, it saturates, and NaN gives 0. Both limits are powers of two, and so exact.
    span = limits(target)
    result = at.value(ops.FPTOSI if target.signed else ops.FPTOUI, value, type=wanted)
    result = at.value(ops.SELECT, at.value(ops.FOGE, value, span.stop), span.stop - 1, result)
    result = at.value(ops.SELECT, at.value(ops.FOLT, value, span.start), span.start, result)
    return at.value(ops.SELECT, at.value(ops.FUNO, value, value), 0, result)


def check_index(at: Emitter, index: Value, type_: Type, array: Array) -> None:
    """One comparison does: read as unsigned, a negative index is past the end."""
    span = limits(type_)
    if isinstance(index, Const) and 0 <= (index.signed if type_.signed else index.bits) < array.length:
        return
    if array.length < span.stop:
        inside = at.value(ops.ULT, index, array.length)
    elif type_.signed:  # the array is longer than the type can count
        inside = at.value(ops.SGE, index, 0)
    else:
        return
    at.check(inside, "out_of_range", f"index out of range for {array}")
