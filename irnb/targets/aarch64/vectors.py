"""Instruction patterns for vectors on AArch64. Their loads and stores are those of the scalars."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from irnb.codegen.lower.masks import inverted
from irnb.codegen.lower.vectors import fits_register, narrowed
from irnb.codegen.mir.opcodes import Opcode
from irnb.codegen.select.matching import sole
from irnb.codegen.select.selection import Selection, is_float
from irnb.codegen.select.vectors import (
    ALWAYS_SELECTED,
    ByteShuffle,
    absolute_difference,
    bytes_of,
    give,
    is_uniform,
    pattern,
    selects_bitcast,
    slice_of,
    step,
    unzipped,
    zipped,
)
from irnb.ir import ops
from irnb.ir.instructions import Instr
from irnb.ir.types import F64, I64, Type, VectorType, int_type
from irnb.ir.values import Const, Poison, Value, VectorConst
from irnb.passes.vector.pieces import VECTOR_BYTES, VectorSupport, splat_source
from irnb.targets.aarch64 import neon
from irnb.targets.aarch64.interleaved import load_fields

# fmt: off
# The opcodes that are one instruction, by the lane of their first operand.
_DIRECT: Final[dict[ops.Op, dict[Type, Opcode]]] = {
    ops.ADD: neon.ADD, ops.SUB: neon.SUB, ops.MUL: neon.MUL, ops.ABS: neon.ABS,
    ops.AND: neon.AND, ops.OR: neon.ORR, ops.XOR: neon.EOR, ops.CTPOP: neon.CNT, ops.CTLZ: neon.CLZ,
    ops.SMIN: neon.SMIN, ops.SMAX: neon.SMAX, ops.UMIN: neon.UMIN, ops.UMAX: neon.UMAX,
    ops.SADD_SATURATING: neon.SQADD, ops.UADD_SATURATING: neon.UQADD, ops.AVERAGE: neon.URHADD,
    ops.SSUB_SATURATING: neon.SQSUB, ops.USUB_SATURATING: neon.UQSUB,
    ops.SADD_PAIRS: neon.SADDLP, ops.UADD_PAIRS: neon.UADDLP,
    ops.FADD: neon.FADD, ops.FSUB: neon.FSUB, ops.FMUL: neon.FMUL, ops.FDIV: neon.FDIV,
    ops.FNEG: neon.FNEG, ops.FABS: neon.FABS, ops.FSQRT: neon.FSQRT, ops.FPTRUNC: {F64: neon.FCVTN},
    ops.SITOFP: neon.SCVTF, ops.UITOFP: neon.UCVTF, ops.FPTOSI: neon.FCVTZS, ops.FPTOUI: neon.FCVTZU,
    ops.MASKS[ops.EQ]: neon.CMEQ, ops.MASKS[ops.SGT]: neon.CMGT, ops.MASKS[ops.SGE]: neon.CMGE,
    ops.MASKS[ops.UGT]: neon.CMHI, ops.MASKS[ops.UGE]: neon.CMHS,
    ops.MASKS[ops.FOEQ]: neon.FCMEQ, ops.MASKS[ops.FOGT]: neon.FCMGT, ops.MASKS[ops.FOGE]: neon.FCMGE,
}
_REDUCTIONS: Final = {
    ops.ADD: neon.ADDV | {I64: neon.ADDP},
    ops.SMIN: neon.SMINV, ops.SMAX: neon.SMAXV, ops.UMIN: neon.UMINV, ops.UMAX: neon.UMAXV,
}
_SHIFTS: Final = {ops.SHL: neon.SHL, ops.LSHR: neon.USHR, ops.ASHR: neon.SSHR}
# fmt: on


def _permutations() -> list[tuple[Opcode, tuple[int, ...]]]:
    """The shuffles of two vectors that are one instruction, each with the bytes that it picks."""
    found = []
    for size in (8, 4, 2, 1):
        lane, count = int_type(8 * size), VECTOR_BYTES // size
        for n in (0, 1):
            transposed = pattern(size, (k - k % 2 + n + k % 2 * count for k in range(count)))
            found += [(neon.UZP[n][lane], unzipped(size, n)), (neon.ZIP[n][lane], zipped(size, n))]
            found.append((neon.TRN[n][lane], transposed))
    return found


_PERMUTATIONS: Final = _permutations()


def _selects(op: ops.Op, result: Type, args: Sequence[Value]) -> bool:
    source, lane = args[0].type, args[0].type.lane
    if op in ops.REDUCTIONS:
        return bytes_of(source) == VECTOR_BYTES and lane in _REDUCTIONS.get(ops.REDUCTIONS[op], ())
    match op:
        case _ if op in ops.INTERLEAVES.values():
            return True
        case ops.BITCAST:
            return selects_bitcast(source, result)
        case ops.ZEXT | ops.SEXT:
            return result.lane.bits == 2 * lane.bits
        case ops.MUL if lane is I64:
            return _halves(*args) is not None
        case ops.SITOFP | ops.UITOFP | ops.FPTOSI | ops.FPTOUI:
            return result.lane.bits == lane.bits
    return op in ALWAYS_SELECTED or op in _SHIFTS or op is ops.FPEXT or lane in _DIRECT.get(op, ())


NEON: Final = VectorSupport(fits_register, _selects)


def select_vector(sel: Selection, instr: Instr) -> None:
    op, args = instr.op, instr.args
    a, b, lane = args[0], args[-1], args[0].type.lane
    match op:
        case ops.SUB if is_uniform(a, 0):
            give(sel, neon.NEG[lane], b)
        case ops.SUB if pair := absolute_difference(instr.reg, signed=False):
            give(sel, neon.UABD[lane], *pair, rule="absolute difference")
        case ops.SUB if pair := absolute_difference(instr.reg, signed=True):
            give(sel, neon.SABD[lane], *pair, rule="absolute difference")
        case ops.ADD | ops.SUB if _add_fused(sel, op, a, b):
            pass
        case ops.MUL if halves := _halves(a, b):
            give(sel, halves.row(neon.MULL), *halves.sources, rule="widening product")
        case ops.XOR if inverted(instr.reg):
            give(sel, neon.MVN, a)
        case ops.AND | ops.OR if (opposite := inverted(b)) or inverted(a):
            rows = neon.BIC if op is ops.AND else neon.ORN
            give(sel, rows[lane], a if opposite else b, opposite or inverted(a) or a, rule="inverted operand")
        case _ if op in _DIRECT:
            give(sel, _DIRECT[op][lane], *args)
        case _ if op in _SHIFTS:
            _shift(sel, op, a, b)
        case ops.ZEXT | ops.SEXT if halves := _halves(instr.reg):
            give(sel, halves.row(neon.SHLL), *halves.sources, 0)
        case ops.FPEXT:
            whole, start = slice_of(a)
            give(sel, neon.FCVTL2 if start == 8 else neon.FCVTL, whole if start == 8 else a)
        case ops.PACK_SIGNED if _shift_and_narrow(sel, neon.SQSHRN, a, b, ops.ASHR):
            pass
        case ops.PACK_UNSIGNED if _shift_and_narrow(sel, neon.SQSHRUN, a, b, ops.ASHR):
            pass
        case ops.PACK_SIGNED | ops.PACK_UNSIGNED:
            low, high = neon.SQXTN if op is ops.PACK_SIGNED else neon.SQXTUN
            give(sel, high[instr.type.lane], step(sel, low[instr.type.lane], a), b)
        case _ if op in ops.DEINTERLEAVES.values():
            load_fields(sel, instr)
        case ops.BLEND:
            _blend(sel, *args)
        case ops.SHUFFLE:
            _shuffle(sel, ByteShuffle.of(instr))
        case _ if op in ops.REDUCTIONS:
            give(sel, neon.UMOV[lane], step(sel, _REDUCTIONS[ops.REDUCTIONS[op]][lane], a), 0)
        case ops.EXTRACT | ops.BITCAST if not isinstance(instr.type, VectorType):
            _extract(sel, a, b.bits if op is ops.EXTRACT and isinstance(b, Const) else 0)
        case ops.SPLAT | ops.BITCAST:
            _splat(sel, a)
        case ops.INSERT if isinstance(b, Const):
            _insert(sel, a, args[1], b.bits)
        case _:
            raise AssertionError(f"{op} should have been legalized")


# Arithmetic


@dataclass(frozen=True, slots=True)
class _Halves:
    """The operands of a widening instruction, which extends the low or the high half of each."""

    sources: list[Value]
    is_signed: bool
    is_high: bool

    def row(self, rows: dict[tuple[bool, bool], dict[Type, Opcode]]) -> Opcode:
        return rows[self.is_signed, self.is_high][self.sources[0].type.lane]


def _halves(*vectors: Value) -> _Halves | None:
    """How one instruction could extend all of these on the way, if they are extensions of one kind."""
    bits = vectors[0].type.lane.bits // 2
    for signed in (False, True) if bits >= 8 else ():
        found = [narrowed(vector, bits, signed) for vector in vectors]
        sources = [each for each in found if each is not None and each.type.lane.bits == bits]
        if len(sources) == len(vectors):
            slices = [slice_of(source) for source in sources]
            # A short constant is repeated through its register, and so is in both halves.
            if all(
                start == 8 or isinstance(each, VectorConst)
                for each, (_, start) in zip(sources, slices, strict=True)
            ):
                return _Halves([whole for whole, _ in slices], signed, is_high=True)
            return _Halves(sources, signed, is_high=False)
    return None


def _add_fused(sel: Selection, op: ops.Op, a: Value, b: Value) -> bool:
    """Try the additions and subtractions that also multiply, extend or shift an operand."""
    is_sum, lane = op is ops.ADD, a.type.lane
    orders = [(a, b), (b, a)] if is_sum else [(a, b)]
    for total, term in orders:
        if product := sole(sel, term, ops.MUL):
            if halves := _halves(*product.args):
                opcode, factors = halves.row(neon.MLAL if is_sum else neon.MLSL), halves.sources
            else:
                opcode, factors = (neon.MLA if is_sum else neon.MLS)[lane], product.args
            give(sel, opcode, total, *factors, rule="multiply and accumulate")
            return True
    if halves := _halves(a, b):
        give(sel, halves.row(neon.ADDL if is_sum else neon.SUBL), *halves.sources, rule="extended operands")
        return True
    for total, term in orders:
        if term.instr is not None and (halves := _halves(term)):
            give(
                sel,
                halves.row(neon.ADDW if is_sum else neon.SUBW),
                total,
                *halves.sources,
                rule="extended operand",
            )
            return True
        if is_sum and (pairs := sole(sel, term, ops.SADD_PAIRS, ops.UADD_PAIRS)):
            rows, narrow = neon.SADALP if pairs.op is ops.SADD_PAIRS else neon.UADALP, pairs.args[0]
            give(sel, rows[narrow.type.lane], total, narrow, rule="add pairs and accumulate")
            return True
        shift = sole(sel, term, ops.LSHR, ops.ASHR) if is_sum else None
        if shift and isinstance(count := splat_source(shift.args[1]), Const) and 0 < count.bits < lane.bits:
            rows = neon.USRA if shift.op is ops.LSHR else neon.SSRA
            give(sel, rows[lane], total, shift.args[0], count.bits, rule="shift and accumulate")
            return True
    return False


def _shift(sel: Selection, op: ops.Op, vector: Value, counts: Value) -> None:
    lane, count = vector.type.lane, splat_source(counts)
    if isinstance(count, Const) and 0 < count.bits < lane.bits:
        halves = _halves(vector) if op is ops.SHL and count.bits < lane.bits // 2 else None
        if halves:
            give(sel, halves.row(neon.SHLL), *halves.sources, count.bits, rule="extend and shift")
        else:
            give(sel, _SHIFTS[op][lane], vector, count.bits)
    elif op is ops.SHL:
        give(sel, neon.USHL[lane], vector, counts)
    else:
        rows = neon.USHL if op is ops.LSHR else neon.SSHL
        give(sel, rows[lane], vector, step(sel, neon.NEG[lane], counts))


def _shift_and_narrow(
    sel: Selection, rows: tuple[dict[Type, Opcode], dict[Type, Opcode]], a: Value, b: Value, *shifts: ops.Op
) -> bool:
    """Make one register of two that are each shifted right, by no more than the bits of a narrow lane."""
    if a.type is not b.type or bytes_of(a.type) != VECTOR_BYTES or a.type.lane.bits < 16:
        return False
    lane, halves = int_type(a.type.lane.bits // 2), []
    for wide in (a, b):
        shift = sole(sel, wide, *shifts)
        count = splat_source(shift.args[1]) if shift else None
        if shift is None or not isinstance(count, Const) or not 0 < count.bits <= lane.bits:
            return False
        halves.append((shift.args[0], count.bits))
    give(sel, rows[1][lane], step(sel, rows[0][lane], *halves[0]), *halves[1], rule="shift and narrow")
    return True


def _blend(sel: Selection, mask: Value, a: Value, b: Value) -> None:
    if is_uniform(b, 0):
        give(sel, neon.AND[I64], a, mask)
    elif is_uniform(a, 0):
        give(sel, neon.BIC[I64], b, mask)
    elif is_uniform(a, -1):
        give(sel, neon.ORR[I64], b, mask)
    else:  # the result may take the place of any operand
        sel.emit(
            neon.BLEND, sel.define(VECTOR_BYTES), *(sel.use(each, VECTOR_BYTES) for each in (b, a, mask))
        )


# Across lanes


def _shuffle(sel: Selection, shuffle: ByteShuffle) -> None:
    first = shuffle.sources[0]
    size = first.type.lane.bits // 16
    if size and (operands := shuffle.operands_for(unzipped(size, 0))):  # the low half of each lane
        if operands[0].type is first.type and _shift_and_narrow(
            sel, neon.SHRN, *operands, ops.LSHR, ops.ASHR
        ):
            return
    for opcode, picks in _PERMUTATIONS:
        if operands := shuffle.operands_for(picks):
            give(sel, opcode, *operands)
            return
    for start in range(1, VECTOR_BYTES):
        if operands := shuffle.operands_for(range(start, start + VECTOR_BYTES)):
            give(sel, neon.EXT, *operands, start)
            return
    if len(shuffle.sources) > 1:
        give(
            sel, neon.TBX, step(sel, neon.TBL, first, shuffle.table(0)), shuffle.sources[1], shuffle.table(1)
        )
        return
    lowest = min((pick for pick in shuffle.picks if pick is not None), default=0)
    for lane, opcode in neon.DUP_LANE.items():
        size = lane.bits // 8
        if shuffle.operands_for(pattern(size, [lowest // size] * (VECTOR_BYTES // size))):
            give(sel, opcode, first, lowest // size)
            return
    for group, rows in neon.REV.items():
        for lane, opcode in rows.items():
            if shuffle.operands_for([n ^ (group - lane.bits // 8) for n in range(VECTOR_BYTES)]):
                give(sel, opcode, first)
                return
    give(sel, neon.TBL, first, shuffle.table(0))


def _splat(sel: Selection, scalar: Value) -> None:
    lane = int_type(scalar.type.bits)
    if is_float(scalar):
        give(sel, neon.DUP_LANE[lane], scalar, 0)
    else:
        give(sel, neon.DUP[lane], scalar)


def _extract(sel: Selection, vector: Value, number: int) -> None:
    scalar = sel.current.reg
    if is_float(scalar) and not number:
        sel.copy(sel.register(scalar), sel.register(vector))
    else:
        give(
            sel,
            (neon.DUP_LANE if is_float(scalar) else neon.UMOV)[int_type(scalar.type.bits)],
            vector,
            number,
        )


def _insert(sel: Selection, vector: Value, scalar: Value, number: int) -> None:
    lane = int_type(scalar.type.bits)
    if isinstance(vector, Poison):
        _splat(sel, scalar)
    elif is_float(scalar):
        give(sel, neon.INS_LANE[lane], vector, scalar, number, 0)
    else:
        give(sel, neon.INS[lane], vector, scalar, number)
