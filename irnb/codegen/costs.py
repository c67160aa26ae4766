"""What an IR instruction costs on a target.

There is no second table to keep in step with the selector. The instruction is put in a function
of its own, which is lowered and selected, and the rows of the opcode table that come out are added up.
That is slow, so instructions that must cost the same are measured once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Final, TypeAlias

from irnb.codegen.lower.expansion import expand
from irnb.codegen.lower.pairs import split_pairs
from irnb.codegen.lower.vectors import lower_vectors
from irnb.codegen.mir import instructions as mir
from irnb.codegen.target import Target
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.ir.signature import Param, Signature
from irnb.ir.types import I1, I32, PTR, VOID, Type, VectorType, int_type, vector_of, with_lane
from irnb.ir.values import Const, Value, VectorConst, const_bits, vector_const

CALL_COST: Final = 20
SLOW_LATENCY: Final = 11  # from here on, as for a division, an instruction holds up the next of its kind
# What these cost does not depend on which number an operand is.
_INDIFFERENT: Final = {ops.ADD, ops.SUB, ops.AND, ops.OR, ops.XOR, ops.SHL, ops.LSHR, ops.ASHR, ops.STORE}


@dataclass(frozen=True, slots=True)
class _Splat:
    """An operand that has the same unknown value in every lane."""

    type: Type


_Operand: TypeAlias = Type | Value | _Splat


def instruction_cost(target: Target, op: ops.Op, result: Type, operands: Sequence[Type | Value]) -> int:
    if op.operands is None:
        return CALL_COST if op is ops.CALL else 0
    described = list(map(_describe, operands))
    if op in _INDIFFERENT:
        described = [const_bits(each.type, 2) if isinstance(each, Const) else each for each in described]
    if (pieces := _equal_pieces(target, op, [result, *described])) > 1:
        result, described = _shortened(result, pieces), [_piece(each, pieces) for each in described]
    return pieces * _measure(target, op, result, tuple(described))


def _equal_pieces(target: Target, op: ops.Op, parts: Sequence[_Operand]) -> int:
    """Into how many like instructions a long vector's can be cut, so that each still fills its registers."""
    vectors = [type_ for each in parts if isinstance(type_ := _type_of(each), VectorType)]
    widths = [each.lane.bits for each in vectors if each.lane is not I1]
    if not (widths and target.vector_bytes and (op.lanewise or op in (ops.LOAD, ops.STORE))):
        return 1
    if any(isinstance(each, VectorConst) and each.splat is None for each in parts):
        return 1
    pieces, rest = divmod(vectors[0].length * min(widths), 8 * target.vector_bytes)
    return 1 if rest or vectors[0].length % pieces else pieces


def _type_of(operand: _Operand) -> Type:
    return operand if isinstance(operand, Type) else operand.type


def _shortened(type_: Type, pieces: int) -> Type:
    return vector_of(type_.lane, type_.length // pieces) if isinstance(type_, VectorType) else type_


def _piece(operand: _Operand, pieces: int) -> _Operand:
    if isinstance(operand, VectorConst):
        return vector_const(operand.lanes[::pieces])
    if isinstance(operand, _Splat):
        return _Splat(_shortened(operand.type, pieces))
    return _shortened(operand, pieces) if isinstance(operand, Type) else operand


def _describe(operand: Type | Value) -> _Operand:
    if isinstance(operand, Type | Const | VectorConst):
        return operand
    is_splat = operand.instr is not None and operand.instr.op is ops.SPLAT
    return _Splat(operand.type) if is_splat else operand.type


@lru_cache(maxsize=4096)
def _measure(target: Target, op: ops.Op, result: Type, operands: tuple[_Operand, ...]) -> int:
    func = _function_for(target, op, result, operands)
    lower_vectors(func, target.vectors)
    expand(func, target)
    if target.convention.word == 4:
        split_pairs(func)
    _, body, *_ = target.select(target, func).blocks
    total = sum(_weight(instr) for instr in body.instrs if not _is_scaffolding(instr))
    return max(total, 1) if op.inverse else total  # a comparison may have gone to its user


def _function_for(target: Target, op: ops.Op, result: Type, operands: Sequence[_Operand]) -> Function:
    """Its first block makes the operands, its second has the instruction, and its third uses the result."""
    func = Function(Module(target.name), "cost", Signature((Param(PTR),)), ["address"])
    before, body, after = (Cursor(func.new_block()) for _ in range(3))
    (address,) = func.params
    # A mask is as wide as the lanes that it is used with.
    lanes = [result.lane, *(each.lane for each in operands if isinstance(each, Type))]
    compared = next((int_type(lane.bits) for lane in lanes if lane.bits > 1), I32)

    def unknown(type_: Type) -> Value:
        if type_.lane is I1:
            return before.value(ops.SGT, unknown(with_lane(type_, compared)), 0)
        return before.make(ops.LOAD, [address], type_, ops.VOLATILE)

    args = []
    for operand in operands:
        if isinstance(operand, _Splat):
            args.append(before.splat(unknown(operand.type.lane), operand.type.leaves))
        else:
            args.append(unknown(operand) if isinstance(operand, Type) else operand)
    if result is VOID:
        body.effect(op, *args)
    elif isinstance(result, VectorType) and result.lane is I1:
        wide = after.resize(body.make(op, args, result), with_lane(result, compared), signed=True)
        after.effect(ops.STORE, address, wide, flags=ops.VOLATILE)
    elif result is I1:
        chosen = after.value(ops.SELECT, body.make(op, args, result), unknown(I32), unknown(I32))
        after.effect(ops.STORE, address, chosen, flags=ops.VOLATILE)
    else:  # the lanes of a result that was split are only gathered where they are needed
        body.effect(ops.STORE, address, body.make(op, args, result), flags=ops.VOLATILE)
    before.jump(body.block)
    body.jump(after.block)
    after.ret()
    return func


def _is_scaffolding(instr: mir.MInstr) -> bool:
    """Constants count as that too, since they are made before a loop."""
    is_volatile = instr.origin is not None and bool(instr.origin.flags & ops.VOLATILE)
    return is_volatile or instr.op in (mir.COPY, mir.JUMP)


def _weight(instr: mir.MInstr) -> int:
    if instr.op.is_call:
        return CALL_COST
    return instr.op.latency // 2 if instr.op.latency >= SLOW_LATENCY else 1
