"""Recognize what C writes with wide integers, and vector units do in narrow lanes.

    %s = add (zext %a), (zext %b);  %c = smin %s, 255;  %r: <16 x i8> = trunc %c
    =>
    %r = uadd_saturating %a, %b

The others are the absolute difference, the rounded average, the high half of a product, and
narrowing with saturation.
"""

from __future__ import annotations

from typing import Final

from irnb.codegen.lower.masks import inverted
from irnb.codegen.lower.narrowing import Bounds, bounds, joined, registers_of, shrink_exactly, uniform_number
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.instructions import Instr
from irnb.ir.types import Type, int_type, vector_of
from irnb.ir.values import Value
from irnb.passes.vector.pieces import VECTOR_BYTES

_SATURATING: Final = {  # by whether they are signed
    ops.ADD: {False: ops.UADD_SATURATING, True: ops.SADD_SATURATING},
    ops.SUB: {False: ops.USUB_SATURATING, True: ops.SSUB_SATURATING},
}


def recognize_idiom(at: Cursor, op: ops.Op, args: list[Value], type_: Type) -> Value | None:
    if op is ops.ABS:
        return _absolute_difference(at, args[0])
    if op is ops.TRUNC and (high := _high_product(at, args[0], type_)):
        return high
    if type_.lane.bits > 16:
        return None
    if op is ops.TRUNC:
        return _average(at, args[0], type_.lane.bits) or _saturate(at, args[0], type_)
    if op is ops.SELECT:
        return _narrowed_clamp(at, *args)
    return _narrow_saturation(at, op, args) if op in _SATURATING else None


def _made_by(value: Value, *wanted: ops.Op) -> Instr | None:
    return value.instr if value.instr is not None and value.instr.op in wanted else None


def _both(at: Cursor, values: list[Value], bits: int, signed: bool) -> list[Value] | None:
    a, b = (shrink_exactly(at, value, bits, signed) for value in values)
    return None if a is None or b is None else [a, b]


def _absolute_difference(at: Cursor, difference: Value) -> Value | None:
    """It is the greater less the lesser, which fits in the lanes of the operands."""
    instr = _made_by(difference, ops.SUB)
    for bits in (8, 16, 32):
        for signed, greater, lesser in ((False, ops.UMAX, ops.UMIN), (True, ops.SMAX, ops.SMIN)):
            if instr and bits < difference.type.lane.bits and (args := _both(at, instr.args, bits, signed)):
                narrow = at.value(ops.SUB, at.value(greater, *args), at.value(lesser, *args))
                return at.resize(narrow, difference.type)
    return None


def _high_product(at: Cursor, value: Value, result: Type) -> Value | None:
    """`a * b >> n`, where `n` is the width of the factors or more. Division by a constant is done so."""
    bits, shift = result.lane.bits, _made_by(value, ops.LSHR, ops.ASHR)
    product = _made_by(shift.args[0], ops.MUL) if shift and value.type.lane.bits == 2 * bits else None
    count = uniform_number(shift.args[1]) if shift else None
    if shift is None or product is None or count is None or not bits <= count < 2 * bits:
        return None
    a, b = product.args
    if args := _both(at, [a, b], bits, signed=False):
        high = at.value(ops.UMULH, *args)
    elif args := _both(at, [a, b], bits, signed=True):
        high = at.value(ops.SMULH, *args)
    elif (x := shrink_exactly(at, a, bits, signed=True)) and (factor := uniform_number(b) or 0) >> (
        bits - 1
    ) == 1:
        high = at.value(
            ops.ADD, at.value(ops.SMULH, x, factor), x
        )  # the factor reads as 2^bits less than it is
    else:
        return None
    return at.value(shift.op, high, count - bits) if count > bits else high


def _narrow_saturation(at: Cursor, op: ops.Op, args: list[Value]) -> Value | None:
    """`umin(a, ~b) + b` and `umax(a, b) - b`, which need no wider lanes."""
    for limited, b in (args, args[::-1]) if op is ops.ADD else (args,):
        extreme = _made_by(limited, ops.UMIN if op is ops.ADD else ops.UMAX)
        for a, limit in (extreme.args, extreme.args[::-1]) if extreme else ():
            if (inverted(limit) if op is ops.ADD else limit) is b:
                return at.value(_SATURATING[op][False], a, b)
    return None


def _narrowed_clamp(at: Cursor, condition: Value, limit: Value, other: Value) -> Value | None:
    """`x < low ? low : trunc(min(x, high))`, where the `trunc` has been moved into the arms."""
    test, cut, number = (
        _made_by(condition, ops.SGT, ops.SLT),
        _made_by(other, ops.TRUNC),
        uniform_number(limit),
    )
    if test is None or cut is None or number is None or test.args[1].type is not cut.args[0].type:
        return None
    wide = uniform_number(test.args[1])
    if wide is None or (wide - number) & limit.type.lane.mask:
        return None
    return _saturate(at, at.value(ops.SELECT, condition, test.args[1], cut.args[0]), limit.type)


def _average(at: Cursor, value: Value, bits: int) -> Value | None:
    """`(a + b + 1) >> 1`, with the three terms in any order."""
    halved = _made_by(value, ops.LSHR, ops.ASHR)
    total = _made_by(halved.args[0], ops.ADD) if halved and uniform_number(halved.args[1]) == 1 else None
    for first, second in (total.args, total.args[::-1]) if total else ():
        if inner := _made_by(first, ops.ADD):
            terms = [term for term in (*inner.args, second) if uniform_number(term) != 1]
            if len(terms) == 2 and (args := _both(at, terms, bits, signed=False)):
                return at.value(ops.AVERAGE, *args)
    return None


def _saturate(at: Cursor, value: Value, result: Type) -> Value | None:
    inner, limits = _clamped(value)
    bits, reach = result.lane.bits, bounds(inner)
    for signed in (False, True) if inner is not value else ():
        room = Bounds.of_width(bits, signed)
        # A limit that the value cannot pass need not be written.
        if max(limits.least, reach.least) != max(room.least, reach.least):
            continue
        if min(limits.greatest, reach.greatest) != min(room.greatest, reach.greatest):
            continue
        if (sum_ := _made_by(inner, *_SATURATING)) and (args := _both(at, sum_.args, bits, signed)):
            return at.value(_SATURATING[sum_.op][signed], *args)
        if inner.type.lane.bits <= 32 and result.leaves.bit_count() == 1:
            return _pack(at, inner, result, signed)
    return None


def _clamped(value: Value) -> tuple[Value, Bounds]:
    """`x` and signed limits such that the value is `x` brought within them."""
    everything = Bounds.of_width(value.type.lane.bits, signed=True)
    least, greatest, inner = everything.least, everything.greatest, value
    for _ in range(2):
        op, below, limit = _limited(inner) or (None, inner, 0)
        if op is ops.SMIN:
            greatest = min(greatest, limit)
        elif op is ops.SMAX:
            least = max(least, limit)
        inner = below
    return (inner, Bounds(least, greatest)) if least <= greatest else (value, everything)


def _limited(value: Value) -> tuple[ops.Op, Value, int] | None:
    """`smin` or `smax`, `x` and a number, if the value is that opcode of those."""
    if instr := _made_by(value, ops.SMIN, ops.SMAX, ops.UMIN):
        x, limit = instr.args[0], uniform_number(instr.args[1])
        if limit is None or (instr.op is ops.UMIN and min(limit, bounds(x).least) < 0):
            return None
        return ops.SMAX if instr.op is ops.SMAX else ops.SMIN, x, limit
    # `x > high ? high : max(x, low)` and its mirror image test x, and not what the other arm made of it.
    choice = _made_by(value, ops.SELECT)
    test = _made_by(choice.args[0], ops.SGT, ops.SLT) if choice else None
    if choice is None or test is None or test.args[1] is not choice.args[1]:
        return None
    limit, other = uniform_number(test.args[1]), choice.args[2]
    op, opposite = (ops.SMIN, ops.SMAX) if test.op is ops.SGT else (ops.SMAX, ops.SMIN)
    inner = _made_by(other, opposite)
    second = uniform_number(inner.args[1]) if inner and inner.args[0] is test.args[0] else None
    if limit is None or second is None or (second > limit if op is ops.SMIN else second < limit):
        return None
    return op, other, limit


def _pack(at: Cursor, vector: Value, result: Type, signed: bool) -> Value:
    """Each step makes one register of two, and all but the last keep the sign."""
    parts = registers_of(at, vector)
    while (bits := parts[0].type.lane.bits // 2) >= result.lane.bits:
        op = ops.PACK_SIGNED if signed or bits > result.lane.bits else ops.PACK_UNSIGNED
        if len(parts) == 1:
            parts = [_resized(at, parts[0], 8 * VECTOR_BYTES // (2 * bits))] * 2
        type_ = vector_of(int_type(bits), 2 * parts[0].type.leaves)
        parts = [at.make(op, parts[n : n + 2], type_) for n in range(0, len(parts), 2)]
    return _resized(at, joined(at, parts), result.leaves)


def _resized(at: Cursor, vector: Value, length: int) -> Value:
    """Its first lanes, or all of them and then poison."""
    have = vector.type.leaves
    return (
        vector
        if have == length
        else at.shuffle(vector, vector, [n if n < have else None for n in range(length)])
    )
