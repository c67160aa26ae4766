"""The opcodes that move lanes, as Z3 terms. A vector is a tuple of scalars, each with its own poison."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Final

import z3

from irnb.ir import ops
from irnb.ir.types import Type, VectorType
from irnb.research.prover.opcodes import outside, poison_bits
from irnb.research.prover.universe import Side
from irnb.research.prover.values import (
    Expr,
    Scalar,
    Symbolic,
    choose_scalar,
    leaves,
    number,
    rebuild,
    scalar,
    settle,
    with_poison,
)

_MOVES: Final = frozenset({ops.SPLAT, ops.EXTRACT, ops.INSERT, ops.SHUFFLE})


def moves_lanes(op: ops.Op, result: Type, source: Symbolic) -> bool:
    return op in _MOVES or (
        op is ops.BITCAST and (isinstance(result, VectorType) or isinstance(source, tuple))
    )


def encode_move(side: Side, op: ops.Op, type_: Type, args: Sequence[Symbolic]) -> Symbolic:
    lanes, last = list(leaves(args[0])), args[-1]
    match op:
        case ops.SPLAT:
            return (args[0],) * type_.leaves
        case ops.EXTRACT:
            index, chosen = scalar(last), lanes[0]
            for n, lane in enumerate(lanes):
                chosen = choose_scalar(_is_lane(index, n), lane, chosen)
            return with_poison(chosen, outside(index, len(lanes)))
        case ops.INSERT:
            index, new = scalar(last), scalar(args[1])
            chosen_lanes = [choose_scalar(_is_lane(index, n), new, lane) for n, lane in enumerate(lanes)]
            return tuple(with_poison(lane, outside(index, len(lanes))) for lane in chosen_lanes)
        case ops.SHUFFLE:
            lanes += leaves(args[1])
            return tuple(with_poison(lanes[number(pick.term) or 0], pick.poison) for pick in leaves(last))
    return rebuild(type_, lanes if lanes[0].type is type_.lane else _regrouped(side, lanes, type_))


def _is_lane(index: Scalar, lane: int) -> Expr:
    return settle(index.term == lane if lane <= index.type.mask else z3.BoolVal(False))


def _regrouped(side: Side, lanes: list[Scalar], result: Type) -> list[Scalar]:
    """The same bits, cut into the lanes of `result`. The first lane has the lowest."""
    bits = reduce(z3.Concat, [side.to_bits(lane) for lane in reversed(lanes)])
    poison = reduce(z3.Concat, [poison_bits(lane, lane.type.bits) for lane in reversed(lanes)])
    width = result.lane.bits
    return [
        side.from_bits(
            result.lane, *(z3.simplify(z3.Extract(n + width - 1, n, each)) for each in (bits, poison))
        )
        for n in range(0, result.leaves * width, width)
    ]
