"""Basic induction variables: phis that gain the same amount in each iteration of a loop."""

from __future__ import annotations

from dataclasses import dataclass

from irnb.analysis.loops import Loop
from irnb.ir import ops
from irnb.ir.function import Block
from irnb.ir.instructions import Instr, Phi
from irnb.ir.values import Value


@dataclass(frozen=True, slots=True)
class Induction:
    """`phi` is `start` on the way in from `entry`, and then `update`, which adds `step`."""

    phi: Phi
    entry: Block
    latch: Block
    start: Value
    step: Value
    update: Instr


def is_invariant(value: Value, loop: Loop) -> bool:
    return value.instr is None or value.instr.block not in loop


def entry_and_latch(loop: Loop) -> tuple[Block, Block] | None:
    """The header's two predecessors, if it has one outside the loop and one inside."""
    if loop.irreducible or len(loop.header.preds) != 2:
        return None
    first, second = loop.header.preds
    return (second, first) if first in loop else (first, second)


def inductions(loop: Loop) -> list[Induction]:
    if (edges := entry_and_latch(loop)) is None:
        return []
    entry, latch = edges
    found = []
    for phi in loop.header.phis:
        update = phi.input(latch).instr
        if update is not None and update.op is ops.ADD and phi.reg in update.args:
            step = update.other_arg(phi.reg)
            if is_invariant(step, loop):
                found.append(Induction(phi, entry, latch, phi.input(entry), step, update))
    return found
