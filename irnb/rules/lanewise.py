"""Rules on vectors. A rule that holds for scalars holds in every lane, so none is written for vectors.

    %a: <4 x i32> = add %v, 2;  %b = add %a, 3        one lane:  %a: i32 = add %v, 2;  %b = add %a, 3

The matcher is shown a model of one lane, as scalar instructions, and whatever it builds there is
built on the vectors. A constant is seen as a number only if all its lanes are equal.
"""

from __future__ import annotations

from collections import deque
from typing import Final

from irnb.analysis.known_bits import KnownBitsAnalysis
from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.module import Module
from irnb.ir.signature import Signature
from irnb.ir.types import FloatType, IntType, Type, VectorType, vector_of
from irnb.ir.values import Const, Poison, Reg, Value, VectorConst, poison, vector_const
from irnb.rules.facts import Computation, known_bits_of
from irnb.rules.matcher import Maker, Rewrite
from irnb.rules.terms import Rule

_MAX_MODELLED: Final = 16  # instructions behind the one that is matched


class _NoVectorFormError(Exception):
    """The replacement has an opcode or a type that vectors lack."""


def rewrite_lanes(
    rewrite: Rewrite, maker: Maker, op: ops.Op, args: list[Value], type_: VectorType, flags: int
) -> tuple[Rule, Value] | None:
    """As `rewrite(maker, args, type_, flags)`, for an instruction that gives a vector."""
    if not _goes_by_lanes(op, args, type_):
        return None
    model = _LaneModel(maker, type_.length)
    try:
        found = rewrite(model, model.lanes_of(args), type_.lane, flags)
        return found and (found[0], model.vector_of(found[1]))
    except _NoVectorFormError:
        return None


def _goes_by_lanes(op: ops.Op, args: list[Value], result: Type) -> bool:
    """Whether each lane of the result depends on just that lane of each operand."""
    is_alike = all(isinstance(arg.type, VectorType) and arg.type.length == result.leaves for arg in args)
    return is_alike and (op.lanewise or op is ops.BITCAST)


class _LaneModel:
    """A `Maker` on scalars that stand for vectors."""

    def __init__(self, maker: Maker, length: int) -> None:
        self._maker, self._length = maker, length
        self._scratch = Function(Module(), "lane", Signature(()))
        self._lanes: dict[Value, Value] = {}
        self._vectors: dict[Value, Value] = {}

    def lanes_of(self, vectors: list[Value]) -> list[Value]:
        """The nearest definitions are modelled too, for patterns to look into."""
        pending: deque[Value] = deque()
        lanes = [self._lane(vector, pending) for vector in vectors]
        for _ in range(_MAX_MODELLED):
            if not pending:
                break
            vector = pending.popleft()
            instr, lane = vector.instr, self._lanes[vector]
            if (
                instr is not None
                and isinstance(lane, Reg)
                and _goes_by_lanes(instr.op, instr.args, instr.type)
            ):
                Instr(
                    self._scratch,
                    instr.op,
                    [self._lane(arg, pending) for arg in instr.args],
                    lane,
                    instr.flags,
                )
        return lanes

    def _lane(self, vector: Value, pending: deque[Value]) -> Value:
        if isinstance(vector, Poison):
            return poison(vector.type.lane)
        if isinstance(vector, VectorConst) and vector.splat is not None:
            return vector.splat
        if vector not in self._lanes:
            lane = self._lanes[vector] = self._scratch.new_reg(vector.type.lane)
            self._vectors[lane] = vector
            pending.append(vector)
        return self._lanes[vector]

    def vector_of(self, lane: Value) -> Value:
        if not isinstance(lane.type, IntType | FloatType):
            raise _NoVectorFormError
        return (
            vector_const([lane] * self._length) if isinstance(lane, Const | Poison) else self._vectors[lane]
        )

    def shows(self, test: Computation | Value) -> bool:
        return known_bits_of(test, KnownBitsAnalysis()).ones == 1

    def has_one_use(self, value: Value, root_args: list[Value]) -> bool:
        return self._maker.has_one_use(self.vector_of(value), list(map(self.vector_of, root_args)))

    def can_pin(self) -> bool:
        return self._maker.can_pin()

    def make(self, op: ops.Op, args: list[Value], type_: Type, flags: int = 0) -> Value:
        if not (op.lanewise or op is ops.BITCAST) or not isinstance(type_, IntType | FloatType):
            raise _NoVectorFormError
        made = self._maker.make(op, list(map(self.vector_of, args)), vector_of(type_, self._length), flags)
        return self._lane(made, deque())
