"""What kernel arithmetic means, in terms of the main IR's op table.

Kernel operations are total and the op table's are not, so `expand` spells each as a few table ops
with the guards that make them safe. Run on constants, that is the constant folder. Run on nodes, it
is the first half of lowering and of every emitter.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Final, Protocol, TypeVar

from irnb.gpu.descriptor import BinOp, DataType, LiteralValue, UnOp
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.tree import Node
from irnb.ir import ops, types
from irnb.ir.ops import Op
from irnb.ir.semantics import floats, meaning
from irnb.ir.semantics.evaluate import evaluate
from irnb.ir.values import Const, const_bits

U32, I32, F32, BOOL = DataType.U32, DataType.I32, DataType.F32, DataType.BOOL
IR_TYPES: Final = {U32: types.I32, I32: types.I32, F32: types.F32, BOOL: types.I1}
ALL_ONES: Final = 0xFFFFFFFF
SIGN: Final = 1 << 31


def _rounding(name: str, to_integer: Callable[[float], int]) -> Op:
    def compute(a: float) -> float:
        return math.copysign(to_integer(a), a) if math.isfinite(a) else a

    return Op(name, "f32 -> f32", "A whole number.", partial(meaning.exactly, compute), table=None)


def _periodic(name: str, exact: Callable[[float], float]) -> Op:
    compute = partial(meaning.real, lambda a: exact(a) if math.isfinite(a) else math.nan)
    return Op(name, "f32 -> f32", "Of an angle in radians.", compute, table=None)


def _fused(a: float, b: float, c: float) -> float:
    """The product of two f32 is exact in f64. Rounding the sum to odd makes a second rounding harmless."""
    total = a * b + c
    if (
        math.isfinite(total)
        and (error := math.fsum((a * b, c, -total)))
        and not floats.to_bits(total, 64) & 1
    ):
        return math.nextafter(total, math.copysign(math.inf, error))
    return total


# What GPUs have and the op table lacks. Each float op bears the name of its C function.
FLOOR, CEIL = _rounding("floorf", math.floor), _rounding("ceilf", math.ceil)
ROUND, TRUNCATE = _rounding("rintf", round), _rounding("truncf", math.trunc)
SIN, COS = _periodic("sinf", math.sin), _periodic("cosf", math.cos)
FMA = Op(
    "fmaf", "f32, f32, f32 -> f32", "a * b + c, rounded once.", partial(meaning.real, _fused), table=None
)
C_FUNCTIONS: Final = (FLOOR, CEIL, ROUND, TRUNCATE, SIN, COS, FMA)
REVERSE = Op(
    "reverse",
    "i32 -> i32",
    "The bits backwards.",
    partial(meaning.unary, lambda a, _: int(f"{a:032b}"[::-1], 2)),
    table=None,
)


def _row(
    unsigned: Op | None, signed: Op | None, real: Op | None = None, truth: Op | None = None
) -> dict[DataType, Op]:
    return {type_: op for type_, op in zip(IR_TYPES, (unsigned, signed, real, truth), strict=True) if op}


# The op-by-type matrix. `expand` adds what is missing where the table op alone is not the meaning.
PRIMITIVES: Final[dict[BinOp | UnOp, dict[DataType, Op]]] = {
    BinOp.ADD: _row(ops.ADD, ops.ADD, ops.FADD),
    BinOp.SUB: _row(ops.SUB, ops.SUB, ops.FSUB),
    BinOp.MUL: _row(ops.MUL, ops.MUL, ops.FMUL),
    BinOp.DIV: _row(ops.UDIV, ops.SDIV, ops.FDIV),
    BinOp.MOD: _row(ops.UREM, ops.SREM, ops.FREM),
    BinOp.WRAPPING_ADD: _row(ops.ADD, ops.ADD),
    BinOp.WRAPPING_SUB: _row(ops.SUB, ops.SUB),
    BinOp.AND: _row(None, None, None, ops.AND),
    BinOp.OR: _row(None, None, None, ops.OR),
    BinOp.BIT_AND: _row(ops.AND, ops.AND, None, ops.AND),
    BinOp.BIT_OR: _row(ops.OR, ops.OR, None, ops.OR),
    BinOp.BIT_XOR: _row(ops.XOR, ops.XOR, None, ops.XOR),
    BinOp.SHL: _row(ops.SHL, ops.SHL),
    BinOp.SHR: _row(ops.LSHR, ops.ASHR),
    BinOp.EQ: _row(ops.EQ, ops.EQ, ops.FOEQ, ops.EQ),
    BinOp.NE: _row(ops.NE, ops.NE, ops.FUNE, ops.NE),
    BinOp.LT: _row(ops.ULT, ops.SLT, ops.FOLT),
    BinOp.LE: _row(ops.ULE, ops.SLE, ops.FOLE),
    BinOp.GT: _row(ops.UGT, ops.SGT, ops.FOGT),
    BinOp.GE: _row(ops.UGE, ops.SGE, ops.FOGE),
    BinOp.MIN: _row(ops.UMIN, ops.SMIN, ops.FOLT),
    BinOp.MAX: _row(ops.UMAX, ops.SMAX, ops.FOGT),
    UnOp.NEGATE: _row(ops.SUB, ops.SUB, ops.FNEG),
    UnOp.BIT_NOT: _row(ops.XOR, ops.XOR),
    UnOp.LOGICAL_NOT: _row(None, None, None, ops.XOR),
    UnOp.POPCOUNT: _row(ops.CTPOP, ops.CTPOP),
    UnOp.CLZ: _row(ops.CTLZ, ops.CTLZ),
    UnOp.CTZ: _row(ops.CTTZ, ops.CTTZ),
    UnOp.REVERSE_BITS: _row(REVERSE, REVERSE),
    UnOp.ABS: _row(ops.COPY, ops.ABS, ops.FABS),
    UnOp.FLOOR: _row(None, None, FLOOR),
    UnOp.CEIL: _row(None, None, CEIL),
    UnOp.ROUND: _row(None, None, ROUND),
    UnOp.TRUNC: _row(None, None, TRUNCATE),
    UnOp.SQRT: _row(None, None, ops.FSQRT),
    UnOp.COS: _row(None, None, COS),
    UnOp.SIN: _row(None, None, SIN),
}

_Value = TypeVar("_Value")


class Maker(Protocol[_Value]):
    def make(self, op: Op, type_: DataType, *args: _Value) -> _Value: ...

    def literal(self, type_: DataType, bits: int) -> _Value: ...


def primitive_of(node: Node) -> Op:
    assert isinstance(node.detail, BinOp | UnOp)
    return PRIMITIVES[node.detail][node.args[0].type]


def expand(at: Maker[_Value], node: Node, args: Sequence[_Value]) -> _Value:
    """The arithmetic of `node` on `args`, as table ops none of which is undefined or gives poison."""
    match node.kind:
        case Kind.COPY:
            return args[0]
        case Kind.SELECT:
            return at.make(ops.SELECT, node.type, *args)
        case Kind.FMA:
            return at.make(FMA, F32, *args)
        case Kind.CAST:
            return _cast(at, args[0], node.args[0].type, node.type)
        case Kind.UN_OP:
            return _unary(at, primitive_of(node), node.type, args[0])
    return _binary(at, node, *args)


def _unary(at: Maker[_Value], op: Op, type_: DataType, a: _Value) -> _Value:
    if op is ops.SUB:
        return at.make(op, type_, at.literal(type_, 0), a)
    if op is ops.XOR:
        return at.make(op, type_, a, at.literal(type_, IR_TYPES[type_].mask))
    return a if op is ops.COPY else at.make(op, type_, a)


def _binary(at: Maker[_Value], node: Node, a: _Value, b: _Value) -> _Value:
    op, type_ = primitive_of(node), node.type
    if op in ops.DIVISIONS:  # dividing by 1 gives just what WGSL asks for: x, and a remainder of 0
        unsafe = at.make(ops.EQ, BOOL, b, at.literal(type_, 0))
        if type_ is I32:
            by_minus_one = at.make(ops.EQ, BOOL, b, at.literal(I32, ALL_ONES))
            overflows = at.make(ops.AND, BOOL, by_minus_one, at.make(ops.EQ, BOOL, a, at.literal(I32, SIGN)))
            unsafe = at.make(ops.OR, BOOL, unsafe, overflows)
        b = at.make(ops.SELECT, type_, unsafe, at.literal(type_, 1), b)
    elif op in (ops.SHL, ops.LSHR, ops.ASHR):
        b = at.make(ops.AND, U32, _cast(at, b, node.args[1].type, U32), at.literal(U32, 31))
    elif op is ops.FREM:
        whole = at.make(TRUNCATE, F32, at.make(ops.FDIV, F32, a, b))
        return at.make(ops.FSUB, F32, a, at.make(ops.FMUL, F32, b, whole))
    elif type_ is F32 and node.detail in (BinOp.MIN, BinOp.MAX):
        second = at.make(ops.OR, BOOL, at.make(op, BOOL, b, a), _is_nan(at, a))
        return at.make(ops.SELECT, F32, second, b, a)
    return at.make(op, type_, a, b)


def _is_nan(at: Maker[_Value], a: _Value) -> _Value:
    """By its bits, since a shader compiler may take x != x to be false."""
    magnitude = at.make(ops.AND, U32, at.make(ops.BITCAST, U32, a), at.literal(U32, SIGN - 1))
    return at.make(ops.UGT, BOOL, magnitude, at.literal(U32, 0x7F800000))


def _cast(at: Maker[_Value], a: _Value, source: DataType, target: DataType) -> _Value:
    def real(value: float) -> _Value:
        return at.literal(F32, floats.to_bits(value, 32))

    if source is target:
        return a
    if target is BOOL:
        return at.make(PRIMITIVES[BinOp.NE][source], BOOL, a, at.literal(source, 0))
    if source is BOOL:
        one = real(1.0) if target is F32 else at.literal(target, 1)
        return at.make(ops.SELECT, target, a, one, at.literal(target, 0))
    if target is F32:
        return at.make(ops.UITOFP if source is U32 else ops.SITOFP, F32, a)
    if source is not F32:
        return at.make(ops.BITCAST, target, a)
    least, limit = integer_range(target)
    low, high = at.make(ops.FOLT, BOOL, a, real(least)), at.make(ops.FOGE, BOOL, a, real(limit))
    unusable = at.make(ops.OR, BOOL, high, _is_nan(at, a))
    safe = at.make(ops.SELECT, F32, unusable, real(0.0), at.make(ops.SELECT, F32, low, real(least), a))
    whole = at.make(ops.FPTOUI if target is U32 else ops.FPTOSI, target, safe)
    return at.make(ops.SELECT, target, high, at.literal(target, limit - 1), whole)


def integer_range(type_: DataType) -> tuple[int, int]:
    """The least value, and one more than the greatest."""
    return (0, 1 << 32) if type_ is U32 else (-SIGN, SIGN)


def constant(literal: LiteralValue) -> Const:
    return const_bits(IR_TYPES[literal.type], literal.bits)


class Folder:
    """The maker that computes."""

    def make(self, op: Op, type_: DataType, *args: LiteralValue) -> LiteralValue:
        result = evaluate(op, IR_TYPES[type_], [constant(arg) for arg in args])
        assert isinstance(result, Const), f"{op} lacks a guard"
        return LiteralValue(type_, result.bits)

    def literal(self, type_: DataType, bits: int) -> LiteralValue:
        return LiteralValue(type_, bits)


def fold(node: Node) -> LiteralValue:
    """The value of arithmetic whose operands are all literals."""
    return expand(Folder(), node, [arg.literal for arg in node.args])
