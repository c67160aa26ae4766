"""Keep a wide sum in one register, when only the total of its lanes is ever read.

    %sum = phi ...;  %next: <8 x i32> = add %sum, (mul (sext %a), (sext %b));  ... reduce_add %next
    =>
    %sum = phi ...;  %next: <4 x i32> = add %sum, (dot_pairs %a, %b);  ... reduce_add %next

It does not matter to the total which lane a term is added to. So neighbouring lanes may be added
as they are widened, which both vector units do in one instruction. LLVM calls this a partial reduction.
"""

from __future__ import annotations

from functools import reduce
from typing import Final

from irnb.codegen.lower.narrowing import Bounds, bounds, registers_of, shrink_exactly
from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.types import I8, I16, I32, I64, Type, VectorType, int_type, vector_of, with_lane
from irnb.ir.values import Const, Value, const, constant_lanes, poison, vector_const
from irnb.passes.vector.pieces import VECTOR_BYTES, VectorSupport

_TOTAL: Final = ops.REDUCTION_BY[ops.ADD]
_REGISTER_BITS: Final = 8 * VECTOR_BYTES


def shorten_sums(func: Function, support: VectorSupport) -> None:
    instrs = [instr for block in reverse_postorder(func) for instr in block.instrs]
    totals = [instr for instr in instrs if instr.op is _TOTAL and _is_long(instr.args[0].type)]
    if not totals:
        return
    sums = _only_totalled(instrs, totals)
    shortener = _Shortener(support)
    for instr in sums:
        shortener.shorten(instr)
    for instr in sums:
        if isinstance(instr, Phi):
            shortener.fill(instr)
    for total in totals:
        total.set_arg(0, shortener.value(Cursor(total), total.args[0]))
    for instr in sums:
        instr.erase()


def _is_long(type_: Type) -> bool:
    if not isinstance(type_, VectorType) or type_.lane not in (I16, I32, I64):
        return False
    return type_.length.bit_count() == 1 and type_.length * type_.lane.bits > _REGISTER_BITS


def _only_totalled(instrs: list[Instr], totals: list[Instr]) -> list[Instr]:
    """The sums and phis that go into the totals, and into nothing else."""
    found: set[Instr] = set()
    pending = [total.args[0].instr for total in totals]
    while pending:
        instr = pending.pop()
        if instr is not None and instr not in found and instr.op in (ops.ADD, ops.SUB, ops.PHI):
            # A sum of extensions is better left whole, since it may fit in narrower lanes itself.
            if not all(arg.instr and arg.instr.op in (ops.SEXT, ops.ZEXT) for arg in instr.args):
                found.add(instr)
                pending += [arg.instr for arg in instr.args]
    pending = list(found)
    while pending:
        instr = pending.pop()
        if instr in found and any(user not in found and user.op is not _TOTAL for user in instr.reg.uses):
            found.remove(instr)
            pending += [arg.instr for arg in instr.args]
    return [instr for instr in instrs if instr in found]


def _register_of(lane: Type) -> Type:
    return vector_of(lane, _REGISTER_BITS // lane.bits)


class _Shortener:
    def __init__(self, support: VectorSupport) -> None:
        self.support = support
        self.short: dict[Value, Value] = {}

    def shorten(self, instr: Instr) -> None:
        at = Cursor(instr)
        if isinstance(instr, Phi):
            made: Value = at.phi(_register_of(instr.type.lane), name=instr.reg.name).reg
        else:
            a, b = instr.args
            if instr.op is ops.ADD and b in self.short:
                a, b = b, a
            made = self.value(at, a)
            for part in self._parts(at, b):  # one by one, so that each can be an accumulating instruction
                made = at.value(instr.op, made, part, name=instr.reg.name)
        self.short[instr.reg] = made

    def fill(self, phi: Phi) -> None:
        made = self.short[phi.reg].instr
        assert isinstance(made, Phi)
        for pred, value in phi.inputs:
            made.add_input(pred, self.value(Cursor(pred.terminator, phi.location), value))

    def value(self, at: Cursor, long: Value) -> Value:
        """One register whose lanes have the same total."""
        return reduce(lambda a, b: at.value(ops.ADD, a, b), self._parts(at, long))

    def _parts(self, at: Cursor, term: Value) -> list[Value]:
        """Registers whose lanes together have the same total."""
        lane = term.type.lane
        if term in self.short:
            return [self.short[term]]
        if constants := constant_lanes(term):
            total = sum(each.bits for each in constants if isinstance(each, Const))
            return [vector_const(const(lane, 0 if n else total) for n in range(_register_of(lane).leaves))]
        if lane is I32 and (products := self._dot_products(at, term)):
            return products
        for bits in (8, 16, 32):
            for signed in (
                (False, True) if bits < lane.bits and bits * term.type.leaves >= _REGISTER_BITS else ()
            ):
                if narrow := shrink_exactly(at, term, bits, signed):
                    pieces = registers_of(at, narrow)
                    return [part for piece in pieces for part in self._widened(at, piece, lane, signed)]
        return registers_of(at, term)

    def _dot_products(self, at: Cursor, term: Value) -> list[Value]:
        product, result = term.instr, _register_of(I32)
        if product is not None and product.op is ops.SEXT and product.args[0].type.lane is I16:
            never_wraps = bounds(product.args[0]) != Bounds.of_width(16, signed=True)
            product = product.args[0].instr if never_wraps else None
        if product is None or product.op is not ops.MUL:
            return []
        if not self.support.selects(ops.DOT_PAIRS, result, [poison(_register_of(I16))] * 2):
            return []
        a, b = (shrink_exactly(at, factor, 16, signed=True) for factor in product.args)
        if a is None or b is None:
            return []
        pairs = zip(registers_of(at, a), registers_of(at, b), strict=True)
        return [at.make(ops.DOT_PAIRS, list(pair), result) for pair in pairs]

    def _widened(self, at: Cursor, piece: Value, lane: Type, signed: bool) -> list[Value]:
        """The same for one register of narrower lanes, which are to be extended to `lane`."""
        if (
            piece.type.lane is I8
            and not signed
            and self.support.selects(ops.SUM_BYTES, _register_of(I64), [piece])
        ):
            sums = at.make(ops.SUM_BYTES, [piece], _register_of(I64))  # small enough for any lane
            return [sums if lane is I64 else at.make(ops.BITCAST, [sums], _register_of(lane))]
        op = ops.SADD_PAIRS if signed else ops.UADD_PAIRS
        while piece.type.lane is not lane:
            wider = _register_of(int_type(2 * piece.type.lane.bits))
            if not self.support.selects(op, wider, [piece]):
                return registers_of(at, at.resize(piece, with_lane(piece.type, lane), signed))
            piece = at.make(op, [piece], wider)
        return [piece]
