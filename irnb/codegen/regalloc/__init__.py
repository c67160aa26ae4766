"""Register allocation: linear scan on SSA, with holes, splitting and second chances.

`intervals` finds where each value lives, `coalesce` bundles those that want one register,
`scan` hands out registers, and `resolve` adds the moves. `checker` shares none of their code.

Wimmer and Franz, "Linear Scan Register Allocation on SSA Form"; Wimmer and Mössenböck,
"Optimized Interval Splitting in a Linear Scan Register Allocator"; Traub, Holloway and Smith,
"Quality and Speed in Linear-scan Register Allocation".
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from irnb.codegen.mir.instructions import MFunction
from irnb.codegen.regalloc.coalesce import coalesce
from irnb.codegen.regalloc.intervals import Bundle, Lifetimes
from irnb.codegen.regalloc.resolve import resolve
from irnb.codegen.regalloc.scan import scan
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
        for bundle in self.bundles:
            bundle.pieces.clear()
        for block in self.lifetimes.blocks:
            block.succs, block.preds, block.phis, block.loop = [], [], [], None


def allocate(func: MFunction, target: Target, limit: int | None = None) -> Allocation:
    """Give every operand its place. `limit` caps the registers of each kind."""
    ints = [r for r in target.int_registers if not (func.moves_stack and r == target.frame_base)]
    lifetimes = Lifetimes(func)
    bundles = coalesce(func, lifetimes)
    scan(func, lifetimes, bundles, ints[:limit], target.float_registers[:limit], target.callee_saved)
    resolve(func, lifetimes, bundles, target.scratch)
    return Allocation(lifetimes, bundles, func.names)
