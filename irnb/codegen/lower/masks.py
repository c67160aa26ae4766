"""Turn vectors of `i1` into masks as the machine has them: lanes of all ones or all zeros.

    %less = slt %a, %b;  %r = select %less, %x, %y         with lanes of i32, and of i8
    =>
    %less = mask_sgt %b, %a;  %m: <16 x i8> = trunc %less;  %r = blend %m, %x, %y

A mask has the width of what was compared, and each user resizes it to its own. Where a vector of
`i1` is made or used in some other way, such as by a load, it stays, and is later split into scalars.
"""

from __future__ import annotations

from typing import Final

from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.types import I1, IntType, Type, VectorType, int_type, vector_of, with_lane
from irnb.ir.values import Const, Value, VectorConst, const, constant_lanes, poison, uniform, vector_const
from irnb.passes.vector.pieces import VECTOR_BYTES, VectorSupport, splat_source
from irnb.passes.vector.scalarize import has_vectors

_LOGICAL: Final = (ops.AND, ops.OR, ops.XOR)
_SIGNED: Final = {ops.ULT: ops.SLT, ops.ULE: ops.SLE, ops.UGT: ops.SGT, ops.UGE: ops.SGE}
_MASK_REDUCTIONS: Final = {
    ops.REDUCTION_BY[ops.OR]: ops.REDUCTION_BY[ops.UMAX],
    ops.REDUCTION_BY[ops.AND]: ops.REDUCTION_BY[ops.UMIN],
}


def widen_masks(func: Function, support: VectorSupport) -> None:
    _Widener(func, support).run()


def compare(at: Cursor, op: ops.Op, a: Value, b: Value, support: VectorSupport) -> Value:
    """The mask of any comparison, from the few that the target has."""
    type_ = with_lane(a.type, int_type(a.type.lane.bits))
    assert op.inverse is not None and op.swapped is not None and op.inverse.swapped is not None
    for tried, args, is_opposite in (
        (op, [a, b], False),
        (op.swapped, [b, a], False),
        (op.inverse, [a, b], True),
        (op.inverse.swapped, [b, a], True),
    ):
        if tried in ops.MASKS and support.selects(ops.MASKS[tried], type_, args):
            mask = at.make(ops.MASKS[tried], args, type_)
            return invert(at, mask) if is_opposite else mask
    total = a.instr
    if (
        total
        and total.op is ops.ADD
        and isinstance(total.args[1], VectorConst)
        and isinstance(b, VectorConst)
    ):
        # A test of a range. Flipping the sign bits makes it a signed one, and only changes the constants.
        sign = 1 << (type_.lane.bits - 1)
        moved = at.value(ops.ADD, total.args[0], at.value(ops.XOR, total.args[1], sign))
        return compare(at, _SIGNED[op], moved, at.value(ops.XOR, b, sign), support)
    if op in (ops.FUEQ, ops.FUNO, ops.ULT, ops.UGT):
        return invert(at, compare(at, op.inverse, a, b, support))
    if op in (ops.FONE, ops.FORD):
        above = compare(at, ops.FOGT if op is ops.FONE else ops.FOGE, a, b, support)
        return at.value(ops.OR, above, compare(at, ops.FOLT, a, b, support))
    extreme = ops.UMAX if op is ops.UGE else ops.UMIN
    if support.selects(extreme, type_, [a, b]):
        return compare(at, ops.EQ, at.value(extreme, a, b), a, support)
    a, b = (at.value(ops.XOR, each, 1 << (type_.lane.bits - 1)) for each in (a, b))
    return compare(at, _SIGNED[op], a, b, support)


def inverted(mask: Value) -> Value | None:
    """`x`, if this is `xor x, -1`."""
    instr = mask.instr
    if instr is not None and instr.op is ops.XOR and instr.args[1] is uniform(mask.type, -1):
        return instr.args[0]
    return None


def invert(at: Cursor, mask: Value) -> Value:
    return inverted(mask) or at.value(ops.XOR, mask, -1)


def blend(at: Cursor, mask: Value, a: Value, b: Value) -> Value:
    opposite = inverted(mask)
    return at.make(ops.BLEND, [mask, a, b] if opposite is None else [opposite, b, a], a.type)


class _Widener:
    def __init__(self, func: Function, support: VectorSupport) -> None:
        self.func, self.support = func, support
        self.wide: dict[Value, Value] = {}
        self.resized: dict[tuple[Value, int, Block], Value] = {}

    def run(self) -> None:
        involved = [i for block in reverse_postorder(self.func) for i in block.instrs if has_vectors(i)]
        for instr in involved:
            at = Cursor(instr)
            if self._is_mask(instr.type) and (made := self._define(at, instr)) is not None:
                self.wide[instr.reg] = made
            elif instr.args and (made := self._use(at, instr)) is not None:
                instr.replace_with(made)
        for narrow, wide in self.wide.items():
            if isinstance(narrow.instr, Phi) and isinstance(wide.instr, Phi):
                for pred, value in narrow.instr.inputs:
                    at = Cursor(pred.terminator, narrow.instr.location)
                    wide.instr.add_input(pred, self._mask(at, value, wide.type.lane.bits))
        replaced = [instr for instr in involved if instr.result in self.wide]
        for old in replaced:
            if any(user.result not in self.wide for user in old.reg.uses):
                at = Cursor(old.parent.after_phis if isinstance(old, Phi) else old, old.location)
                old.reg.replace_all_uses(at.make(ops.TRUNC, [self.wide[old.reg]], old.type))
        for old in replaced:
            old.erase()

    def _is_mask(self, type_: Type) -> bool:
        return isinstance(type_, VectorType) and type_.lane is I1 and type_.length % 2 == 0

    def _fits(self, type_: Type) -> bool:
        """Whether a vector will be split into shorter vectors, and not into scalars."""
        is_even = isinstance(type_, VectorType) and type_.length % 2 == 0
        return is_even and self.support.holds(vector_of(type_.lane, 2))

    def _width(self, *masks: Value) -> int:
        """The narrowest that any of them has. Failing that, the one that fills a register."""
        length = masks[0].type.leaves
        filling = 8 * VECTOR_BYTES // (length & -length)
        known = [self.wide[mask].type.lane.bits for mask in masks if mask in self.wide]
        return min(known, default=max(filling, 8))

    def _mask(self, at: Cursor, narrow: Value, width: int) -> Value:
        lane = int_type(width)
        if lanes := constant_lanes(narrow):
            return vector_const(const(lane, -x.bits) if isinstance(x, Const) else poison(lane) for x in lanes)
        key = narrow, width, at.block
        if key not in self.resized:
            source, type_ = self.wide.get(narrow, narrow), with_lane(narrow.type, lane)
            opposite = inverted(source) if source.type is not type_ else None
            made = at.resize(opposite or source, type_, signed=True)
            self.resized[key] = made if opposite is None else invert(at, made)
        return self.resized[key]

    def _define(self, at: Cursor, instr: Instr) -> Value | None:
        """The wide form of the mask that an instruction gives, if it has one."""
        op, args, type_ = instr.op, instr.args, instr.type
        if op.inverse is not None and self._fits(args[0].type):
            return compare(at, op, args[0], args[1], self.support)
        if op is ops.TRUNC and self._fits(args[0].type):
            return at.value(ops.SUB, 0, at.value(ops.AND, args[0], 1))
        if op is ops.SPLAT:
            lane = int_type(self._width(instr.reg))
            return at.splat(at.resize(args[0], lane, signed=True), type_.leaves)
        if op is ops.PHI:
            return at.phi(with_lane(type_, int_type(self._width(*args))), name=instr.reg.name).reg
        if op is ops.SELECT:
            width = self._width(*args[1:], args[0])
            return self._select(at, args[0], *(self._mask(at, arg, width) for arg in args[1:]))
        if op is ops.SHUFFLE and self._is_mask(args[0].type):
            width = self._width(*args[:2])
            return at.value(op, *(self._mask(at, arg, width) for arg in args[:2]), args[2])
        if op not in (*_LOGICAL, ops.COPY, ops.FREEZE):
            return None
        masks = [self._mask(at, arg, self._width(*args)) for arg in args]
        if op is ops.XOR and splat_source(args[1]) is const(I1, 1):
            return invert(at, masks[0])
        made = at.value(op, *masks)
        # A frozen lane may hold any bits, and must become all ones or all zeros again.
        return compare(at, ops.SLT, made, uniform(made.type, 0), self.support) if op is ops.FREEZE else made

    def _use(self, at: Cursor, instr: Instr) -> Value | None:
        """What stands for an instruction that reads a mask, if it can read the wide form."""
        op, args, type_ = instr.op, instr.args, instr.type
        if op is ops.SELECT and self._fits(type_):
            return self._select(at, *args)
        if (wide := self.wide.get(args[0])) is None:
            return None
        if op in (ops.SEXT, ops.ZEXT, ops.SITOFP, ops.UITOFP) and self._fits(type_):
            mask = self._mask(at, args[0], type_.lane.bits)
            if op in (ops.SITOFP, ops.UITOFP):
                return blend(at, mask, uniform(type_, -1 if op is ops.SITOFP else 1), uniform(type_, 0))
            return mask if op is ops.SEXT else at.value(ops.SUB, 0, mask)
        if op in _MASK_REDUCTIONS:
            return at.resize(at.value(_MASK_REDUCTIONS[op], wide), I1)
        if op is ops.BITCAST and isinstance(type_, IntType):
            mask = self._mask(at, args[0], max(wide.type.lane.bits, 1 << (type_.bits - 1).bit_length()))
            weights = vector_const(const(mask.type.lane, 1 << n) for n in range(type_.bits))
            return at.resize(at.value(ops.REDUCTION_BY[ops.ADD], at.value(ops.AND, mask, weights)), type_)
        return None

    def _select(self, at: Cursor, condition: Value, a: Value, b: Value) -> Value:
        width = a.type.lane.bits
        if condition.type is I1:
            return blend(
                at, at.splat(at.resize(condition, int_type(width), signed=True), a.type.leaves), a, b
            )
        return blend(at, self._mask(at, condition, width), a, b)
