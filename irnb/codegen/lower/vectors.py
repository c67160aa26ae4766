"""Bring a function's vectors down to the instructions and lengths that the target has.

    %r = smax %a, %b                                        with lanes of i64
    =>
    %m = mask_sgt %a, %b;  %r = blend %m, %a, %b

Idioms and long sums are given their special opcodes, and masks are widened. Then each opcode that
the target lacks is expanded into vector opcodes that it has, at the vector's whole length. Last,
`scalarize` cuts the vectors to the size of a register, and uses scalars for whatever is left.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, TypeVar

from irnb.codegen.lower.interleaving import group_interleaved
from irnb.codegen.lower.masks import blend, compare, invert, widen_masks
from irnb.codegen.lower.narrowing import uniform_number
from irnb.codegen.lower.partial_sums import shorten_sums
from irnb.codegen.lower.vector_idioms import recognize_idiom
from irnb.codegen.lower.vector_order import order_pieces
from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import remove_unreachable
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.semantics.evaluate import evaluate
from irnb.ir.types import F32, F64, I8, I32, I64, MAX_LANES, Type, VectorType, int_type, vector_of, with_lane
from irnb.ir.values import Const, Value, VectorConst, const, poison, uniform, vector_const
from irnb.passes.vector.pieces import NO_VECTORS, VECTOR_BYTES, VectorSupport, splat_source
from irnb.passes.vector.scalarize import has_vectors, scalarize

_At = TypeVar("_At", bound=Cursor)
_CHOOSES_BY: Final = {ops.SMIN: ops.SLT, ops.SMAX: ops.SGT, ops.UMIN: ops.ULT, ops.UMAX: ops.UGT}


def fits_register(type_: VectorType) -> bool:
    """SSE and NEON hold the same vectors. One that is shorter than its register lies at the low end."""
    bits, length = type_.lane.bits, type_.length
    return (
        bits in (8, 16, 32, 64)
        and length > 1
        and length.bit_count() == 1
        and bits * length <= 8 * VECTOR_BYTES
    )


def lower_vectors(func: Function, support: VectorSupport) -> None:
    if not any(map(has_vectors, func.instructions())):
        return
    if support is not NO_VECTORS:
        remove_unreachable(func)
        group_interleaved(func, support)
        _rewrite(func, Cursor, recognize_idiom, with_selects=True)
        shorten_sums(func, support)
        widen_masks(func, support)
        _rewrite(func, Cursor, _simplify)
        _rewrite(func, lambda instr: _Legalizer(instr, support), _expand)
    scalarize(func, support)
    order_pieces(func)


def _rewrite(
    func: Function,
    make_cursor: Callable[[Instr], _At],
    rule: Callable[[_At, ops.Op, list[Value], Type], Value | None],
    with_selects: bool = False,
) -> None:
    """A `select` is not regular by itself, since no register holds its condition."""
    for instr in [i for block in reverse_postorder(func) for i in block.instrs if has_vectors(i)]:
        operands = instr.args[1:] if instr.op is ops.SELECT and with_selects else instr.args
        if instr.op.lanewise and _is_regular(instr.type, operands):
            if made := rule(make_cursor(instr), instr.op, instr.args, instr.type):
                instr.replace_with(made)


def narrowed(vector: Value, bits: int, signed: bool) -> Value | None:
    """A vector with lanes of at most `bits`, of which this one is the extension."""
    if isinstance(vector, VectorConst):
        numbers = [(x.signed if signed else x.bits) if isinstance(x, Const) else 0 for x in vector.lanes]
        least = -(1 << (bits - 1)) if signed else 0
        fits = all(least <= number < least + (1 << bits) for number in numbers)
        return vector_const(const(int_type(bits), number) for number in numbers) if fits else None
    instr = vector.instr
    if instr is None or instr.op is not (ops.SEXT if signed else ops.ZEXT):
        return None
    return instr.args[0] if 8 <= instr.args[0].type.lane.bits <= bits else None


def _is_regular(result: Type, args: list[Value]) -> bool:
    """Whether all the lanes are of kinds that registers hold, and their bytes could be a vector too."""
    length, types = result.leaves, [result, *(arg.type for arg in args)]
    if length % 2 or 8 * length > MAX_LANES:
        return False
    return all(isinstance(each, VectorType) and fits_register(vector_of(each.lane, 2)) for each in types)


class _Legalizer(Cursor):
    """What an expansion makes is folded if it is constant, and expanded in turn if it needs that."""

    __slots__ = ("support",)

    def __init__(self, at: Instr, support: VectorSupport) -> None:
        super().__init__(at)
        self.support = support

    def make(self, op: ops.Op, args: list[Value], type_: Type, flags: int = 0, name: str = "") -> Value:
        is_regular = op.lanewise and _is_regular(type_, args)
        made = _expand(self, op, args, type_) if is_regular else evaluate(op, type_, args)
        return made or super().make(op, args, type_, flags, name)

    def convert(self, op: ops.Op, vector: Value, lane: Type) -> Value:
        return self.make(op, [vector], with_lane(vector.type, lane))

    def relane(self, vector: Value, lane: Type) -> Value:
        """The same bits in lanes of another type."""
        length = vector.type.leaves * vector.type.lane.bits // lane.bits
        return (
            vector if vector.type.lane is lane else self.make(ops.BITCAST, [vector], vector_of(lane, length))
        )


def _simplify(at: Cursor, op: ops.Op, args: list[Value], type_: Type) -> Value | None:
    """A cheaper form that needs to see extensions whole, before they are cut into steps."""
    a, b, bits = args[0], args[-1], type_.lane.bits
    if op is ops.ADD:  # counting the lanes in which a mask is set
        for total, negated in ((a, b.instr), (b, a.instr)):
            if negated is not None and negated.op is ops.SUB and negated.args[0] is uniform(type_, 0):
                return at.value(ops.SUB, total, negated.args[1])
    if op is ops.BLEND:  # a change by a constant, in some lanes, is a change by zero in the others
        for changed, kept in ((args[1].instr, args[2]), (args[2].instr, args[1])):
            if changed and changed.op in (ops.ADD, ops.OR, ops.XOR) and changed.args[0] is kept:
                if uniform_number(changed.args[1]) is not None and len(changed.reg.uses) == 1:
                    mask = a if kept is args[2] else invert(at, a)
                    return at.value(changed.op, kept, at.value(ops.AND, mask, changed.args[1]))
    if op is not ops.MUL:
        return None
    if isinstance(factor := splat_source(b), Const) and factor.bits.bit_count() == 1:
        return at.value(ops.SHL, a, factor.bits.bit_length() - 1)
    for signed in (False, True) if bits >= 32 else ():  # a product that fits in lanes of half the width
        x, y = narrowed(a, bits // 4, signed), narrowed(b, bits // 4, signed)
        if x is not None and y is not None:
            half = with_lane(type_, int_type(bits // 2))
            product = at.value(ops.MUL, at.resize(x, half, signed), at.resize(y, half, signed))
            return at.resize(product, type_, signed)
    return None


def _expand(at: _Legalizer, op: ops.Op, args: list[Value], type_: Type) -> Value | None:
    """A value that stands for an instruction, or None if the target has it or nothing better than scalars."""
    if folded := evaluate(op, type_, args):
        return folded
    if at.support.selects(op, type_, args):
        return None
    a, b, bits = args[0], args[-1], type_.lane.bits
    match op:
        case ops.TRUNC:
            return _truncate(at, a, type_)
        case ops.ZEXT | ops.SEXT:
            return at.make(op, [at.convert(op, a, int_type(bits // 2))], type_)
        case ops.SMIN | ops.SMAX | ops.UMIN | ops.UMAX:
            return blend(at, compare(at, _CHOOSES_BY[op], a, b, at.support), a, b)
        case ops.ABS:
            sign = compare(at, ops.SLT, a, uniform(type_, 0), at.support)
            return at.value(ops.SUB, at.value(ops.XOR, a, sign), sign)
        case ops.SHL if isinstance(b, VectorConst):
            return at.value(ops.MUL, a, at.value(ops.SHL, uniform(type_, 1), b))
        case ops.ASHR if at.support.selects(ops.LSHR, type_, args):
            sign = at.value(ops.LSHR, uniform(type_, 1 << (bits - 1)), b)
            return at.value(ops.SUB, at.value(ops.XOR, at.value(ops.LSHR, a, b), sign), sign)
        case ops.ROTL | ops.ROTR:
            return _rotate(at, op, a, b)
        case ops.SMULH | ops.UMULH if bits < 64:
            wide = with_lane(type_, int_type(2 * bits))
            product = at.value(ops.MUL, *(at.resize(arg, wide, signed=op is ops.SMULH) for arg in args))
            return _pick(at, product, type_.lane, [1])
        case ops.BSWAP:
            return at.relane(_pick(at, a, I8, [*reversed(range(bits // 8))]), type_.lane)
        case ops.CTPOP:
            return _count_ones(at, a)
        case ops.SITOFP | ops.UITOFP:
            return _to_float(at, op, a, type_)
        case ops.FPTOSI | ops.FPTOUI:
            return _to_integer(at, op, a, type_)
    return None


def _pick(at: _Legalizer, vector: Value, part: Type, wanted: list[int]) -> Value:
    """Cut each lane into parts, and keep the ones with these numbers."""
    parts, step = at.relane(vector, part), vector.type.lane.bits // part.bits
    picks = [start + n for start in range(0, parts.type.leaves, step) for n in wanted]
    return at.shuffle(parts, poison(parts.type), picks)


def _truncate(at: _Legalizer, a: Value, result: Type) -> Value:
    """While there are several registers, each step packs two into one."""
    bits, shift = a.type.lane.bits, a.instr
    if shift and shift.op in (ops.LSHR, ops.ASHR) and uniform_number(shift.args[1]) == bits // 2:
        return at.resize(_pick(at, shift.args[0], int_type(bits // 2), [1]), result)
    if bits > 2 * result.lane.bits and bits * a.type.leaves > 8 * VECTOR_BYTES:
        return at.resize(_pick(at, a, int_type(bits // 2), [0]), result)
    return _pick(at, a, result.lane, [0])


def _rotate(at: _Legalizer, op: ops.Op, a: Value, count: Value) -> Value | None:
    bits = a.type.lane.bits
    if isinstance(amount := splat_source(count), Const) and amount.bits % 8 == 0:
        first = (amount.bits if op is ops.ROTR else -amount.bits) // 8
        return at.relane(_pick(at, a, I8, [(first + n) % (bits // 8) for n in range(bits // 8)]), a.type.lane)
    ahead, back = at.value(ops.AND, count, bits - 1), at.value(ops.AND, at.value(ops.SUB, 0, count), bits - 1)
    if not at.support.selects(ops.LSHR, a.type, [a, ahead]):
        return None
    left, right = (ahead, back) if op is ops.ROTL else (back, ahead)
    return at.value(ops.OR, at.value(ops.SHL, a, left), at.value(ops.LSHR, a, right))


def _count_ones(at: _Legalizer, a: Value) -> Value:
    """Sums of neighbouring fields, as in Warren's "Hacker's Delight", 5-1."""
    lane, pattern, as_bytes = a.type.lane, 0x0101010101010101, at.relane(a, I8)
    if at.support.selects(ops.CTPOP, as_bytes.type, [as_bytes]):
        a = at.relane(at.value(ops.CTPOP, as_bytes), lane)
    else:
        a = at.value(ops.SUB, a, at.value(ops.AND, at.value(ops.LSHR, a, 1), 0x55 * pattern))
        low, high = (at.value(ops.AND, each, 0x33 * pattern) for each in (a, at.value(ops.LSHR, a, 2)))
        a = at.value(ops.ADD, low, high)
        a = at.value(ops.AND, at.value(ops.ADD, a, at.value(ops.LSHR, a, 4)), 0x0F * pattern)
    for shift in (8, 16, 32):
        if shift < lane.bits:
            a = at.value(ops.ADD, a, at.value(ops.LSHR, a, shift))
    return at.value(ops.AND, a, 0x7F)


def _to_float(at: _Legalizer, op: ops.Op, a: Value, result: Type) -> Value | None:
    """Each expansion rounds at most once."""
    if a.type.lane.bits < 32:
        return at.make(ops.SITOFP, [at.resize(a, with_lane(result, I32), signed=op is ops.SITOFP)], result)
    if a.type.lane is not I32:
        return None
    if result.lane is F32:  # so it is unsigned, and is converted in two halves
        high = at.make(ops.SITOFP, [at.value(ops.LSHR, a, 16)], result)
        low = at.make(ops.SITOFP, [at.value(ops.AND, a, 0xFFFF)], result)
        return at.value(ops.FADD, at.value(ops.FMUL, high, 2.0**16), low)
    wide = with_lane(result, I64)
    if at.support.selects(op, result, [poison(wide)]):
        return at.make(op, [at.resize(a, wide, signed=op is ops.SITOFP)], result)
    return at.value(ops.FADD, at.make(ops.SITOFP, [at.value(ops.XOR, a, 1 << 31)], result), 2.0**31)


def _to_integer(at: _Legalizer, op: ops.Op, a: Value, result: Type) -> Value | None:
    bits = result.lane.bits
    for wide in (I32, I64):
        if wide.bits > bits and at.support.selects(ops.FPTOSI, with_lane(result, wide), [a]):
            return at.resize(at.convert(ops.FPTOSI, a, wide), result)  # which holds unsigned results too
    if a.type.lane is F32 and at.support.selects(op, result, [poison(with_lane(result, F64))]):
        return at.make(op, [at.convert(ops.FPEXT, a, F64)], result)
    return None
