"""Vectors that have been cut into pieces, and how to get any run of their lanes back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor, shuffle_mask
from irnb.ir.types import Type, VectorType, vector_of
from irnb.ir.values import Const, Poison, Value, VectorConst, constant_lanes, poison, vector_const

VECTOR_BYTES: Final = 16  # in a vector register of any target


@dataclass(frozen=True, slots=True)
class VectorSupport:
    """What a target does with vectors.

    `holds` tells whether a register can hold a vector type. For such a type the target must take phis,
    copies, `freeze`, constants, poison, and `extract` and `insert` with a constant index.
    `selects` tells whether it takes any other opcode, given the result's type and the operands, once
    they are short enough to be held. In a `bitcast`, a `store` or a reduction, poison may
    stand for an operand that has not been made yet.
    """

    holds: Callable[[VectorType], bool]
    selects: Callable[[ops.Op, Type, Sequence[Value]], bool]

    def holds_all(self, *types: Type) -> bool:
        return all(map(self.holds, [type_ for type_ in types if type(type_) is VectorType]))

    def keeps(self, op: ops.Op, result: Type, args: Sequence[Value]) -> bool:
        """Whether an instruction can stay as it is."""
        # The lane numbers of a shuffle are part of the instruction, and need no register.
        held = args[:2] if op is ops.SHUFFLE else args
        if not self.holds_all(result, *[arg.type for arg in held]):
            return False
        if op in (ops.EXTRACT, ops.INSERT) and isinstance(args[-1], Const):
            return args[-1].bits < args[0].type.leaves
        return op in (ops.PHI, ops.COPY, ops.FREEZE) or self.selects(op, result, args)


NO_VECTORS: Final = VectorSupport(lambda _: False, lambda *_: False)


class Lane(NamedTuple):
    """Where a lane is: it is `holder` itself, or else the lane with this `number` in that vector."""

    holder: Value
    number: int = 0


def lanes_in(pieces: Sequence[Value]) -> list[Lane]:
    """The lanes of scalars and vectors that stand side by side."""
    found: list[Lane] = []
    for piece in pieces:
        constants = constant_lanes(piece)
        found += map(Lane, constants) if constants else (Lane(piece, n) for n in range(piece.type.leaves))
    return found


def scalar(at: Cursor, lane: Lane) -> Value:
    is_vector = isinstance(lane.holder.type, VectorType)
    return at.value(ops.EXTRACT, lane.holder, lane.number) if is_vector else lane.holder


def gather(at: Cursor, lanes: Sequence[Lane], support: VectorSupport) -> Value:
    """A vector of these lanes: one that exists, a constant, a splat, shuffles, or else inserts."""
    type_ = vector_of(lanes[0].holder.type.lane, len(lanes))
    holders = [each for each in dict.fromkeys([lane.holder for lane in lanes]) if type(each) is not Poison]
    vectors = [holder for holder in holders if isinstance(holder.type, VectorType)]
    if len(holders) == 1 and splat_source(holders[0]) and vectors and len(lanes) <= vectors[0].type.leaves:
        lanes = lanes_in(holders)[: len(lanes)]  # any of its lanes will do, and the first cost nothing
    if len(holders) == 1 and holders[0].type is type_ and list(lanes) == lanes_in(holders):
        return holders[0]
    if len(holders) == 1 and not vectors and not isinstance(holders[0], Const):
        if support.keeps(ops.SPLAT, type_, holders):
            return at.splat(holders[0], len(lanes))
    if vectors and (args := _as_shuffle(lanes, holders, vectors)) and support.keeps(ops.SHUFFLE, type_, args):
        return at.make(ops.SHUFFLE, args, type_)
    if len(vectors) > 1 and support.holds(type_) and support.holds_all(*(each.type for each in vectors)):
        if all(holder in vectors or isinstance(holder, Const) for holder in holders):
            first = vectors[: len(vectors) // 2]
            for group in (first, [holder for holder in holders if holder not in first]):
                lanes = _merged(at, lanes, group, support)
            return gather(at, lanes, support)
    return at.vector([scalar(at, lane) for lane in lanes])


def splat_source(vector: Value) -> Value | None:
    """The scalar that is in every lane, if that is plain to see."""
    if isinstance(vector, VectorConst):
        return vector.splat
    return vector.instr.args[0] if vector.instr is not None and vector.instr.op is ops.SPLAT else None


def _merged(at: Cursor, lanes: Sequence[Lane], group: list[Value], support: VectorSupport) -> Sequence[Lane]:
    """The same lanes, with those of some holders brought into one vector of their length."""
    if len(group) == 1 and group[0].type.leaves == len(lanes):
        return lanes
    hole = Lane(poison(group[0].type.lane))
    merged = gather(at, [lane if lane.holder in group else hole for lane in lanes], support)
    return [Lane(merged, n) if lane.holder in group else lane for n, lane in enumerate(lanes)]


def _as_shuffle(lanes: Sequence[Lane], holders: list[Value], vectors: list[Value]) -> list[Value] | None:
    """The operands of a shuffle, if the lanes come from two like vectors, or from one and constants."""
    type_, length = vectors[0].type, vectors[0].type.leaves
    constants = [holder for holder in holders if isinstance(holder, Const)]
    starts = {vectors[0]: 0}
    if len(vectors) == len(holders) == 2 and vectors[1].type is type_:
        second = vectors[1]
        starts[second] = length
    elif len(constants) == len(holders) - 1 <= length:
        filler = constants[-1] if constants else poison(type_.lane)
        second = vector_const([*constants, *[filler] * (length - len(constants))])
        starts |= {constant: length + n for n, constant in enumerate(constants)}
    else:
        return None
    picks = [starts[lane.holder] + lane.number if lane.holder in starts else None for lane in lanes]
    return [vectors[0], second, shuffle_mask(picks)]
