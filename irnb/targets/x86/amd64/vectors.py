"""Instruction patterns for vectors on x86_64."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from irnb.codegen.lower.masks import inverted
from irnb.codegen.lower.vectors import fits_register, narrowed
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, LATE, USE, R
from irnb.codegen.mir.opcodes import Opcode
from irnb.codegen.select.selection import Selection, is_float
from irnb.codegen.select.vectors import (
    ALWAYS_SELECTED,
    Input,
    absolute_difference,
    bytes_of,
    give,
    is_uniform,
    selects_bitcast,
    slice_of,
    step,
)
from irnb.ir import ops
from irnb.ir.instructions import Instr
from irnb.ir.types import F32, F64, I8, I16, I32, I64, Type, VectorType, int_type, vector_of, with_lane
from irnb.ir.values import Const, Poison, Value, VectorConst, uniform
from irnb.passes.vector.pieces import VECTOR_BYTES, VectorSupport, splat_source
from irnb.targets.x86 import opcodes as x86
from irnb.targets.x86 import sse
from irnb.targets.x86.amd64.shuffles import select_shuffle
from irnb.targets.x86.registers import XMM
from irnb.targets.x86.select import address_of, extend

_INTEGERS: Final = (I8, I16, I32, I64)
# fmt: off
# The opcodes that are one instruction, by the lane of their first operand.
_DIRECT: Final[dict[ops.Op, dict[Type, Opcode]]] = {
    ops.ADD: sse.PADD, ops.SUB: sse.PSUB, ops.MUL: sse.PMULL, ops.SMULH: sse.PMULH, ops.UMULH: sse.PMULHU,
    ops.AND: dict.fromkeys(_INTEGERS, sse.PAND), ops.OR: dict.fromkeys(_INTEGERS, sse.POR),
    ops.XOR: dict.fromkeys(_INTEGERS, sse.PXOR),
    ops.SMIN: sse.PMINS, ops.SMAX: sse.PMAXS, ops.UMIN: sse.PMINU, ops.UMAX: sse.PMAXU, ops.ABS: sse.PABS,
    ops.FADD: sse.ADD, ops.FSUB: sse.SUB, ops.FMUL: sse.MUL, ops.FDIV: sse.DIV, ops.FSQRT: sse.SQRT,
    ops.SADD_SATURATING: sse.PADDS, ops.UADD_SATURATING: sse.PADDUS, ops.AVERAGE: sse.PAVG,
    ops.SSUB_SATURATING: sse.PSUBS, ops.USUB_SATURATING: sse.PSUBUS,
    ops.PACK_SIGNED: sse.PACKSS, ops.PACK_UNSIGNED: sse.PACKUS, ops.DOT_PAIRS: {I16: sse.PMADDWD},
    ops.FPEXT: {F32: sse.CVTPS2PD}, ops.FPTRUNC: {F64: sse.CVTPD2PS},
    ops.MASKS[ops.EQ]: sse.PCMPEQ, ops.MASKS[ops.SGT]: sse.PCMPGT,
    ops.MASKS[ops.FOEQ]: sse.CMPEQ, ops.MASKS[ops.FUNO]: sse.CMPUNORD,
}
_SWAPPED: Final = {ops.MASKS[ops.FOGT]: sse.CMPLT, ops.MASKS[ops.FOGE]: sse.CMPLE}
_SHIFTS: Final = {ops.SHL: sse.PSLL, ops.LSHR: sse.PSRL, ops.ASHR: sse.PSRA}
_FOR_ANY_LANE: Final = {
    *ALWAYS_SELECTED, *_SWAPPED, ops.MUL, ops.ZEXT, ops.SEXT, ops.FNEG, ops.FABS,
    ops.SUM_BYTES, ops.UADD_PAIRS,
}
# fmt: on


def _selects(op: ops.Op, result: Type, args: Sequence[Value]) -> bool:
    lane = args[0].type.lane
    if op in _SHIFTS:
        count = splat_source(args[1])
        if lane is I8:
            return op is not ops.ASHR and isinstance(count, Const)
        return count is not None and lane in _SHIFTS[op]
    if op is ops.SADD_PAIRS:
        return lane in (I8, I16)
    if op is ops.BITCAST:
        return selects_bitcast(args[0].type, result)
    if op in (ops.SITOFP, ops.FPTOSI):
        return I32 in (lane, result.lane)
    return op in _FOR_ANY_LANE or lane in _DIRECT.get(op, ())


SSE: Final = VectorSupport(fits_register, _selects)


def select_vector(sel: Selection, instr: Instr) -> None:
    op, args = instr.op, instr.args
    a, b, lane = args[0], args[-1], args[0].type.lane
    match op:
        case ops.LOAD:
            _load(sel, a, bytes_of(instr.type))
        case ops.STORE:
            _store(sel, a, b)
        case ops.AND if (opposite := inverted(a)) or inverted(b):
            give(sel, sse.PANDN, opposite or inverted(b) or b, b if opposite else a, rule="inverted operand")
        case ops.SUB if (
            is_uniform(a, 0) and lane in sse.PABS and b.instr and b.instr.op in ops.MASKS.values()
        ):
            give(sel, sse.PABS[lane], b, rule="a mask as ones")
        case ops.MUL if lane is I8:
            _multiply_bytes(sel, a, b)
        case ops.MUL if lane is I64:
            _multiply_quadwords(sel, a, b)
        case _ if op in _DIRECT:
            commutes = op.swapped is op and isinstance(a, VectorConst)
            give(sel, _DIRECT[op][lane], *(args[::-1] if commutes else args))
        case _ if op in _SWAPPED:
            give(sel, _SWAPPED[op][lane], b, a)
        case _ if op in _SHIFTS:
            _shift(sel, op, a, b)
        case ops.ZEXT | ops.SEXT:
            _extend(sel, (sse.PMOVSX if op is ops.SEXT else sse.PMOVZX)[lane][instr.type.lane], a)
        case ops.FNEG | ops.FABS:
            sign, bits = 1 << (lane.bits - 1), with_lane(a.type, int_type(lane.bits))
            give(
                sel,
                x86.XORPS if op is ops.FNEG else x86.ANDPS,
                a,
                uniform(bits, sign if op is ops.FNEG else ~sign),
            )
        case ops.SITOFP:
            give(sel, sse.CVTDQ2[instr.type.lane], a)
        case ops.FPTOSI:
            give(sel, sse.CVTT2DQ[lane], a)
        case ops.SUM_BYTES:
            give(sel, sse.PSADBW, *absolute_difference(a, signed=False) or (a, uniform(a.type, 0)))
        case ops.SADD_PAIRS:
            give(sel, sse.PMADDUBSW if lane is I8 else sse.PMADDWD, uniform(a.type, 1), a)
        case ops.UADD_PAIRS:
            wide = instr.type.lane
            even = step(sel, sse.PAND, a, uniform(instr.type, lane.mask))
            give(sel, sse.PADD[wide], even, step(sel, sse.PSRL[wide], a, lane.bits))
        case ops.BLEND:
            _blend(sel, *args)
        case ops.SHUFFLE:
            select_shuffle(sel, instr)
        case ops.SPLAT:
            _splat(sel, a)
        case ops.EXTRACT | ops.BITCAST if not isinstance(instr.type, VectorType):
            _extract(sel, a, b.bits if op is ops.EXTRACT and isinstance(b, Const) else 0)
        case ops.BITCAST:
            give(sel, _transfer(a), a)
        case ops.INSERT if isinstance(b, Const):
            _insert(sel, a, args[1], b.bits)
        case _:
            raise AssertionError(f"{op} should have been legalized")


# Memory


def _load(sel: Selection, pointer: Value, size: int) -> None:
    if size in sse.LOAD:
        give(sel, sse.LOAD[size], address_of(sel, pointer, size))
    else:
        word = sel.temporary()
        sel.emit(x86.MOVZX, R(word, 4, DEF), address_of(sel, pointer, size))
        give(sel, x86.MOVD, R(word, 4))


def _store(sel: Selection, pointer: Value, vector: Value) -> None:
    size = bytes_of(vector.type)
    operands = address_of(sel, pointer, size), sel.use(vector, VECTOR_BYTES)
    if size in sse.STORE:
        sel.emit(sse.STORE[size], *operands)
    else:
        sel.emit(sse.PEXTRW_STORE, *operands, 0)


def _extend(sel: Selection, opcode: Opcode, narrow: Value) -> None:
    """Reading a part of a vector from memory again is cheaper than a shuffle."""
    whole, start = slice_of(narrow)
    load = whole.instr
    is_unchanged = load is not None and sel.epoch.get(load) == sel.epoch[sel.current]
    reads_no_more = bytes_of(sel.current.type) == VECTOR_BYTES
    if load and load.op is ops.LOAD and not load.flags and is_unchanged and reads_no_more:
        address = address_of(sel, load.args[0], bytes_of(narrow.type))
        address.offset += start
        give(sel, opcode, address, rule="extending load")
    else:
        give(sel, opcode, narrow)


# Arithmetic


def _multiply_bytes(sel: Selection, a: Value, b: Value) -> None:
    """The even bytes and the odd ones each take a multiplication of 16-bit lanes."""
    low_bytes = uniform(vector_of(I16, 8), 0xFF)
    even = step(sel, sse.PAND, step(sel, sse.PMULL[I16], a, b), low_bytes)
    odd = step(sel, sse.PMULL[I16], step(sel, sse.PSRL[I16], a, 8), step(sel, sse.PANDN, low_bytes, b))
    give(sel, sse.POR, even, odd)


def _multiply_quadwords(sel: Selection, a: Value, b: Value) -> None:
    """From products of 32-bit halves, leaving out those of a half that is known to be zero."""
    if narrowed(a, 32, signed=True) and narrowed(b, 32, signed=True):
        give(sel, sse.PMULDQ, a, b, rule="widening product")
        return
    crossed = [
        step(sel, sse.PMULUDQ, step(sel, sse.PSHUFD, high, 0b11_11_01_01), low)
        for high, low in ((a, b), (b, a))
        if not narrowed(high, 32, signed=False)
    ]
    if not crossed:
        give(sel, sse.PMULUDQ, a, b, rule="widening product")
        return
    middle = step(sel, sse.PADD[I64], *crossed) if len(crossed) > 1 else crossed[0]
    give(sel, sse.PADD[I64], step(sel, sse.PSLL[I64], middle, 32), step(sel, sse.PMULUDQ, a, b))


def _shift(sel: Selection, op: ops.Op, vector: Value, counts: Value) -> None:
    lane, count = vector.type.lane, splat_source(counts)
    assert count is not None
    if not isinstance(count, Const):
        clean = sel.temporary()
        if lane.bits < 32:
            extend(sel, clean, count, False, 4)
        amount = step(sel, x86.MOVD, R(clean, 4) if lane.bits < 32 else sel.use(count, 4))
        give(sel, _SHIFTS[op][lane], vector, amount)
    elif lane is not I8:
        give(sel, _SHIFTS[op][lane], vector, count.bits % lane.bits)
    else:  # as 16-bit lanes, and then the bits that came from the neighbour are cleared
        kept = 0xFF << count.bits % 8 if op is ops.SHL else 0xFF >> count.bits % 8
        give(sel, sse.PAND, step(sel, _SHIFTS[op][I16], vector, count.bits % 8), uniform(vector.type, kept))


def _blend(sel: Selection, mask: Value, a: Value, b: Value) -> None:
    test = mask.instr
    if test is not None and test.op is ops.MASKS[ops.FOGT] and test.args in ([a, b], [b, a]):
        give(sel, (sse.MAX if test.args[0] is a else sse.MIN)[a.type.lane], a, b)
    elif is_uniform(b, 0):
        give(sel, sse.PAND, mask, a)
    elif is_uniform(a, 0):
        give(sel, sse.PANDN, mask, b)
    elif is_uniform(a, -1):
        give(sel, sse.POR, mask, b)
    else:
        other, chosen = sel.use(b, VECTOR_BYTES), sel.use(a, VECTOR_BYTES, LATE, flexible=True)
        sel.emit(mir.COPY, R(XMM[0], VECTOR_BYTES, DEF), sel.use(mask, VECTOR_BYTES, USE, flexible=True))
        sel.emit(sse.PBLENDVB, sel.define(VECTOR_BYTES), other, chosen, R(XMM[0], VECTOR_BYTES, LATE))


# Between scalars and vectors


def _transfer(scalar: Value) -> Opcode:
    """The move of a scalar to or from lane 0."""
    if is_float(scalar):
        return x86.MOVAPS
    return x86.MOVQ if scalar.type.bits == 64 else x86.MOVD


def _splat(sel: Selection, scalar: Value) -> None:
    bits = scalar.type.bits
    first: Input = scalar if is_float(scalar) else step(sel, _transfer(scalar), scalar)
    if bits == 8:
        give(sel, sse.PSHUFB, first, uniform(vector_of(I8, VECTOR_BYTES), 0))
    else:
        first = step(sel, sse.PSHUFLW, first, 0) if bits == 16 else first
        give(sel, sse.PSHUFD, first, 0b01_00_01_00 if bits == 64 else 0)


def _extract(sel: Selection, vector: Value, number: int) -> None:
    scalar = sel.current.reg
    if not number and is_float(scalar):
        sel.copy(sel.register(scalar), sel.register(vector))
    elif not number:
        give(sel, _transfer(scalar), vector)
    elif is_float(scalar):
        give(sel, sse.PSHUFD, vector, number if scalar.type is F32 else 0b11_10_11_10)
    else:
        give(sel, sse.PEXTR[scalar.type], vector, number)


def _insert(sel: Selection, vector: Value, scalar: Value, number: int) -> None:
    if isinstance(vector, Poison) and not number:
        give(sel, _transfer(scalar), scalar)
    elif scalar.type is F32:
        give(sel, sse.INSERTPS, vector, scalar, number << 4)
    elif scalar.type is not F64:
        give(sel, sse.PINSR[scalar.type], vector, scalar, number)
    elif number:
        give(sel, sse.PUNPCKL[8], vector, scalar)
    else:
        give(sel, sse.PBLENDW, vector, scalar, 0x0F)
