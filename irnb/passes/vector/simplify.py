"""What the folder knows of the opcodes that move lanes, which no rule on scalars can say.

%w = insert %v, %x, 1;  %s = shuffle %w, poison, <1, 0>;  %y = extract %s, 0
=>
(%y is %x)
"""

from __future__ import annotations

from typing import Final

from irnb.ir import ops
from irnb.ir.edit.cursor import shuffle_picks
from irnb.ir.types import I32, Type
from irnb.ir.values import Const, Poison, Value, const, constant_lanes, poison
from irnb.rules.matcher import Maker

_MAX_STEPS: Final = 64  # that one lane is followed back


def simplify_vector(maker: Maker, op: ops.Op, args: list[Value], type_: Type) -> tuple[str, Value] | None:
    """A reason and a simpler value."""
    first, last = args[0], args[-1]
    if op is ops.SELECT and (isinstance(first, Const) or args[1] is last):
        return "the choice is known", args[1] if isinstance(first, Const) and first.bits else last
    if op is ops.BITCAST:
        source = first.instr.args[0] if first.instr and first.instr.op is ops.BITCAST else first
        same = [value for value in (first, source) if value.type is type_]
        return ("the bits have this type already", same[0]) if same else None
    if op is ops.EXTRACT and isinstance(last, Const) and last.bits < first.type.leaves:
        holder, number = _origin(first, last.bits)
        if holder is not first:
            lane = holder if holder.type is type_ else maker.make(op, [holder, const(I32, number)], type_)
            return "the lane was put there", lane
    elif op is ops.SHUFFLE:
        lanes = [_picked(args, pick) for pick in shuffle_picks(last)]
        if (whole := _in_place(lanes, type_)) is not None:
            return "every lane stays where it is", whole
        if len(picked := {lane for lane in lanes if not isinstance(lane[0], Poison)}) == 1:
            if (holder := _origin(*picked.pop())[0]).type is type_.lane:
                return "every lane is the same scalar", maker.make(ops.SPLAT, [holder], type_)
    elif op is ops.INSERT and isinstance(last, Const) and _is_extracted(args[1]):
        if type_.leaves <= _MAX_STEPS and last.bits < type_.leaves:
            lanes = [(args[1], 0) if n == last.bits else _origin(first, n) for n in range(type_.leaves)]
            if (whole := _in_place([_before_extraction(*lane) for lane in lanes], type_)) is not None:
                return "every lane is put back where it was", whole
    return None


def _picked(args: list[Value], pick: int | None) -> tuple[Value, int]:
    length = args[0].type.leaves
    return (poison(args[0].type.lane), 0) if pick is None else (args[pick // length], pick % length)


def _origin(vector: Value, number: int) -> tuple[Value, int]:
    """The scalar that a lane is, or else the earliest vector that has it, with its number there."""
    for _ in range(_MAX_STEPS):
        instr = vector.instr
        if (constants := constant_lanes(vector)) is not None:
            return constants[number], 0
        if instr is None or vector.type.bits:
            break
        if instr.op is ops.SPLAT:
            return instr.args[0], 0
        if instr.op is ops.SHUFFLE:
            vector, number = _picked(instr.args, shuffle_picks(instr.args[2])[number])
        elif instr.op is ops.INSERT and isinstance(index := instr.args[2], Const):
            vector, number = (instr.args[1], 0) if index.bits == number else (instr.args[0], number)
        else:
            break
    return vector, number


def _is_extracted(scalar: Value) -> bool:
    return scalar.instr is not None and scalar.instr.op is ops.EXTRACT


def _before_extraction(holder: Value, number: int) -> tuple[Value, int]:
    if holder.instr is not None and _is_extracted(holder) and isinstance(holder.instr.args[1], Const):
        return holder.instr.args[0], holder.instr.args[1].bits
    return holder, number


def _in_place(lanes: list[tuple[Value, int]], type_: Type) -> Value | None:
    """The vector of which these are the lanes, in order. A poison lane may become anything."""
    known = [
        (holder, number == n) for n, (holder, number) in enumerate(lanes) if not isinstance(holder, Poison)
    ]
    if (
        known
        and known[0][0].type is type_
        and all(holder is known[0][0] and stays for holder, stays in known)
    ):
        return known[0][0]
    return None
