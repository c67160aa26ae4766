"""Register allocation on SSA: by spill weight for long-lived values, and by linear scan for the rest.

`liveness` and `intervals` find where each value lives, and `coalesce` bundles those that want one register.
`priority` gives registers to the values that outlive a block or a call, in the order of their
`weights`, and splits those that do not fit into `regions`. `scan` hands out the other registers,
and `resolve` adds the moves. `checker` shares none of their code.

Wimmer and Franz, "Linear Scan Register Allocation on SSA Form"; Traub, Holloway and Smith,
"Quality and Speed in Linear-scan Register Allocation".
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from irnb.codegen.mir.instructions import MFunction
from irnb.codegen.regalloc.coalesce import coalesce
from irnb.codegen.regalloc.intervals import Bundle, Lifetimes
from irnb.codegen.regalloc.occupancy import Occupancy
from irnb.codegen.regalloc.pieces import make_pieces
from irnb.codegen.regalloc.priority import assign_by_priority
from irnb.codegen.regalloc.resolve import resolve
from irnb.codegen.regalloc.scan import scan
from irnb.codegen.regalloc.weights import SpillWeight, spill_weight
from irnb.codegen.target import Target

MIN_REGISTERS: Final = 5


@dataclass(frozen=True, slots=True)
class Allocation:
    """What the allocator decided, for those who want to look."""

    lifetimes: Lifetimes
    bundles: list[Bundle]
    names: dict[int, str]  # of the IR register behind each virtual one

    @property
    def spills(self) -> int:
        """How many values were given a stack slot."""
        return sum(bundle.slot is not None for bundle in self.bundles)

    def discard(self) -> None:
        """Cut the machine IR's cycles, so that its memory is used again without a collection."""
        for block in self.lifetimes.blocks:
            block.succs, block.preds, block.phis, block.loop = [], [], [], None


def allocate(
    func: MFunction, target: Target, limit: int | None = None, weight: SpillWeight = spill_weight
) -> Allocation:
    """Give every operand its place. `limit` caps the registers of each kind."""
    lifetimes = Lifetimes(func)
    bundles = coalesce(func, lifetimes)
    occupancy = Occupancy(func, lifetimes, target, limit, weight)
    scan(occupancy, assign_by_priority(occupancy, bundles))
    for bundle in bundles:
        make_pieces(func, bundle)
    resolve(func, lifetimes, bundles, target.scratch)
    return Allocation(lifetimes, bundles, func.names)
