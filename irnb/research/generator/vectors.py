"""Random vector expressions. As with scalars, poison arises only where something then hides it."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import Final

from irnb.ir import ops
from irnb.ir.types import F32, F64, I1, I8, I16, I32, I64, FloatType, Type, VectorType, int_type, vector_of
from irnb.research.generator.expressions import FLOAT_TESTS, INT_TESTS, Expressions
from irnb.research.generator.numbers import interesting
from irnb.research.generator.writer import Operand

_LANES: Final = (I8, I16, I32, I32, I64, F32, F64)
_BINARY: Final = "add add sub sub mul mul and or xor smin smax umin umax smulh umulh rotl rotr".split()
_UNARY: Final = "abs abs ctlz cttz ctpop freeze".split()


def vector_types(random: Random, integers: Sequence[Type]) -> list[VectorType]:
    """Two that fill a register, one that is half or twice that, and one of any shape."""
    sizes = (128, 128, random.choice((64, 256)))
    usual = [
        vector_of(lane, max(2, bits // lane.bits))
        for lane, bits in zip(random.sample(_LANES, 3), sizes, strict=True)
    ]
    return [*usual, vector_of(random.choice([I1, F32, *integers]), random.choice((1, 2, 3, 4, 6, 8)))]


def vector(body: Expressions, type_: VectorType, depth: int = 0) -> Operand:
    """A vector that is about `depth` operations away from the values in scope."""
    known = [value for value in body.in_scope() if value.type is type_]
    if depth <= 0 and known and body.chance(0.8):
        return body.pick(known)
    if depth <= 0:
        return _constant(body, type_) if known or body.chance(0.2) else _kept(body, _fresh(body, type_))
    if body.chance(0.3):
        return _kept(body, _moved(body, type_, depth - 1))
    make = _real if isinstance(type_.lane, FloatType) else _mask if type_.lane is I1 else _integer
    return _kept(body, make(body, type_, depth - 1))


def scalar_of(body: Expressions, value: Operand) -> Operand:
    """A scalar that depends on a vector: one lane, a reduction, or the bits of all its lanes."""
    type_, roll = value.type, body.random.random()
    assert isinstance(type_, VectorType)
    is_real, width = isinstance(type_.lane, FloatType), type_.length * type_.lane.bits
    if roll < 0.2:
        return body.compute(type_.lane, "extract", value, body.below(type_.length, body.pick((I32, I64))))
    if roll < 0.7:
        fitting = [
            op.name for op, step in ops.REDUCTIONS.items() if (step in (ops.FADD, ops.FMUL)) == is_real
        ]
        return body.compute(type_.lane, body.pick(fitting), value)
    if width <= 64:
        return body.compute(int_type(width), "bitcast", without_nan(body, value))
    numbers = _cast(body, without_nan(body, value), vector_of(int_type(type_.lane.bits), type_.length))
    odd = ", ".join(str(2 * n + 1 & numbers.type.lane.mask) for n in range(type_.length))
    return body.compute(
        numbers.type.lane, "reduce_add", body.compute(numbers.type, "mul", numbers, f"<{odd}>")
    )


def without_nan(body: Expressions, value: Operand) -> Operand:
    """For where the bits of a vector will be seen."""
    if not isinstance(value.type.lane, FloatType):
        return value
    return body.compute(value.type, "select", _test(body, "funo", value, value), 1.5, value)


def _kept(body: Expressions, value: Operand) -> Operand:
    body.temporaries.append(value)
    return value


def _constant(body: Expressions, type_: VectorType) -> Operand:
    lanes = [str(interesting(body.random, type_.lane)) for _ in range(type_.length)]
    return Operand(f"{type_} {lanes[0]}" if body.chance(0.6) else f"{type_} <{', '.join(lanes)}>", type_)


def _fresh(body: Expressions, type_: VectorType) -> Operand:
    same = body.compute(type_, "splat", body.value(type_.lane))
    return body.compute(
        type_, "fadd" if isinstance(type_.lane, FloatType) else "xor", same, _constant(body, type_)
    )


def _pair(body: Expressions, type_: VectorType, depth: int) -> list[Operand]:
    pair = [vector(body, type_, depth), _constant(body, type_) if body.chance(0.35) else vector(body, type_)]
    return pair[::-1] if body.chance(0.2) else pair


def _test(body: Expressions, opcode: str, a: Operand, b: object) -> Operand:
    return body.compute(vector_of(I1, a.type.leaves), opcode, a, b)


def _cast(body: Expressions, value: Operand, type_: Type) -> Operand:
    return value if value.type is type_ else body.compute(type_, "bitcast", value)


def _moved(body: Expressions, type_: VectorType, depth: int) -> Operand:
    random, length, width = body.random, type_.length, type_.length * type_.lane.bits
    match random.randrange(6):
        case 0:
            index = body.below(length, I32)
            return body.compute(type_, "insert", vector(body, type_, depth), body.operand(type_.lane), index)
        case 1:
            condition = body.value(I1, 1) if body.chance(0.3) else _mask(body, vector_of(I1, length), depth)
            return body.compute(type_, "select", condition, *_pair(body, type_, 0))
        case 2 if width <= 64:
            return body.compute(type_, "bitcast", body.value(int_type(width), 1))
        case 2 | 3 if lanes := [lane for lane in _LANES if width % lane.bits == 0]:
            lane = body.pick(lanes)
            source = vector(body, vector_of(lane, width // lane.bits), depth)
            return body.compute(type_, "bitcast", without_nan(body, source))
    source_length = body.pick((length, length, min(2 * length, 32), max(length // 2, 1)))
    start, stride = random.randrange(2 * source_length), body.pick((0, 1, 1, 2, -1, source_length, None))
    picks = [random.getrandbits(8) if stride is None else start + n * stride for n in range(length)]
    mask = ", ".join(str(pick % (2 * source_length)) for pick in picks)
    return body.compute(
        type_, "shuffle", *_pair(body, vector_of(type_.lane, source_length), depth), f"<{mask}>"
    )


def _mask(body: Expressions, type_: VectorType, depth: int) -> Operand:
    if body.chance(0.2):
        return body.compute(type_, body.pick(("and", "or", "xor")), *_pair(body, type_, depth))
    alike = [value.type.lane for value in body.in_scope() if value.type.leaves == type_.length]
    lane = body.pick([lane for lane in alike if lane in _LANES] or _LANES)
    tests = FLOAT_TESTS if isinstance(lane, FloatType) else [*INT_TESTS, "saddo", "usubo"]
    return _test(body, body.pick(tests), *_pair(body, vector_of(lane, type_.length), depth))


def _converted(body: Expressions, type_: VectorType, depth: int) -> Operand:
    """From integers of another width."""
    lane = body.pick([each for each in (I1, I8, I16, I32, I64) if each is not type_.lane])
    if isinstance(type_.lane, FloatType):
        opcode = body.pick(("sitofp", "sitofp", "uitofp"))
    else:
        opcode = "trunc" if lane.bits > type_.lane.bits else body.pick(("zext", "sext"))
    return body.compute(type_, opcode, vector(body, vector_of(lane, type_.length), depth))


def _integer(body: Expressions, type_: VectorType, depth: int) -> Operand:
    lane = type_.lane
    match body.random.randrange(14):
        case 0:
            opcode = body.pick([*_UNARY, "bswap"] if lane.bits % 8 == 0 else _UNARY)
            return body.compute(type_, opcode, vector(body, type_, depth))
        case 1 | 2:
            count = body.compute(type_, "splat", body.below(lane.bits, lane))
            if body.chance(0.3):
                count = body.compute(type_, "umin", vector(body, type_), lane.bits - 1)
            return body.compute(type_, body.pick(("shl", "lshr", "ashr")), vector(body, type_, depth), count)
        case 3:
            a, b = _pair(body, type_, depth)
            divisor = body.compute(type_, "smax", b, 1)
            return body.compute(type_, body.pick(("sdiv", "udiv", "srem", "urem")), a, divisor)
        case 4:
            (a, b), opcode, sign = (
                _pair(body, type_, depth),
                body.pick(("add", "sub", "mul")),
                body.pick("su"),
            )
            exact = body.compute(type_, f"{opcode}.n{sign}w", a, b)
            return body.compute(type_, "select", _test(body, f"{sign}{opcode}o", a, b), a, exact)
        case 5 | 6:
            return _converted(body, type_, depth)
        case 7:
            reals = vector(body, vector_of(body.pick((F32, F64)), type_.length), depth)
            size = body.compute(reals.type, "fabs", reals)
            fits = _test(body, "folt", size, 1 << lane.bits - 1)
            signed = body.chance(0.7)
            rounded = body.compute(type_, "fptosi" if signed else "fptoui", reals if signed else size)
            return body.compute(type_, "select", fits, rounded, 0)
    return body.compute(type_, body.pick(_BINARY), *_pair(body, type_, depth))


def _real(body: Expressions, type_: VectorType, depth: int) -> Operand:
    match body.random.randrange(8):
        case 0:
            return body.compute(type_, body.pick(("fneg", "fabs", "fsqrt")), vector(body, type_, depth))
        case 1:
            opcode, other = ("fpext", F32) if type_.lane is F64 else ("fptrunc", F64)
            return body.compute(type_, opcode, vector(body, vector_of(other, type_.length), depth))
        case 2:
            return _converted(body, type_, depth)
    return body.compute(type_, body.pick(("fadd", "fsub", "fmul", "fdiv")), *_pair(body, type_, depth))
