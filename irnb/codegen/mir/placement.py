"""Block placement by branch weights: the edges that are taken most often become fall-throughs.

Blocks are joined into chains, the heaviest edge first. The chains that seldom run go last, so that
the others lie close together. Pettis and Hansen, "Profile Guided Code Positioning".
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Final

from irnb.analysis.frequency import probabilities
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import MBlock
from irnb.ir.instructions import Terminator

_JUMP: Final = 1.2  # a jump that falls through is saved altogether, where a branch is only not taken
_BACKWARDS: Final = (
    0.95  # of a loop's equal edges, the branch back is best taken: the exit then falls through
)
_SELDOM: Final = 1 / 100  # of the function's entries
_NEGLIGIBLE: Final = 1 / 10_000  # of the runs of its hottest block


def place_blocks(blocks: list[MBlock]) -> list[MBlock]:
    """`blocks` are in an order that keeps loops together, which settles all that the weights do not."""
    rank = {block: n for n, block in enumerate(blocks)}
    limit = max(_SELDOM, _NEGLIGIBLE * max(block.frequency for block in blocks))
    cold = {block for block in blocks[1:] if block.frequency < limit}
    following: dict[MBlock, MBlock] = {}
    other_end = {block: block for block in blocks}  # of the chain that starts or ends with a block
    entered = {blocks[0]}
    for _, source, target in sorted(_edges(blocks, rank), key=lambda edge: -edge[0]):
        is_free = source not in following and target not in entered and other_end[source] is not target
        if is_free and (source is blocks[0] or (source in cold) == (target in cold)):
            following[source] = target
            entered.add(target)
            first, last = other_end[source], other_end[target]
            other_end[first], other_end[last] = last, first
    chains = [
        list(_chain(block, following)) for block in blocks if block is blocks[0] or block not in entered
    ]
    chains.sort(key=lambda chain: (chain[0] in cold, min(map(rank.__getitem__, chain))))
    return [block for chain in chains for block in chain]


def weigh_edge_blocks(blocks: list[MBlock]) -> None:
    """A block of moves runs as often as its edge is taken."""
    for source in dict.fromkeys([block.edge_from for block in blocks if block.edge_from is not None]):
        for succ, chance in _chances(source).items():
            if succ.edge_from is not None:
                succ.frequency = source.frequency * chance


def unalign_inner_joins(order: list[MBlock]) -> None:
    """The emitter pads before a block that its own loop jumps back to. That padding would be run
    if the loop also falls into the block, so such a jump is not counted as part of the loop."""
    fallen_into = {b for a, b in pairwise(order) if b in a.succs and a.loop is not None and a.loop is b.loop}
    seen: set[MBlock] = set()
    for block in order if fallen_into else ():
        seen.add(block)
        if any(succ in seen and succ in fallen_into for succ in block.succs):
            block.loop = None


def _edges(blocks: list[MBlock], rank: dict[MBlock, int]) -> Iterator[tuple[float, MBlock, MBlock]]:
    """What each edge would save as a fall-through."""
    for block in blocks:
        if block.instrs[-1].op is mir.JUMP:
            yield _JUMP * block.frequency, block, block.succs[0]
        elif block.instrs[-1].op is mir.BRANCH:
            # Beside a branch back, the way out needs a jump if it does not fall through.
            first, second = block.succs
            onwards = _JUMP if rank[first] <= rank[block] or rank[second] <= rank[block] else 1
            for succ, chance in _chances(block).items():
                bias = _BACKWARDS if rank[succ] <= rank[block] else onwards
                yield block.frequency * chance * bias, block, succ


def _chances(block: MBlock) -> dict[MBlock, float]:
    """The successors are in the order of the targets of the IR's terminator, but a table has no default."""
    origin, chances = block.instrs[-1].origin, dict.fromkeys(block.succs, 0.0)
    if not isinstance(origin, Terminator) or len(chances) == 1:
        return dict.fromkeys(chances, 1 / len(chances))
    by_target = probabilities(origin.parent)
    for succ, target in dict.fromkeys(zip(block.succs, origin.targets[-len(block.succs) :], strict=True)):
        chances[succ] += by_target[target]
    return chances


def _chain(block: MBlock | None, following: dict[MBlock, MBlock]) -> Iterator[MBlock]:
    while block is not None:
        yield block
        block = following.get(block)
