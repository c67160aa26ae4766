"""A worklist solver for dataflow problems over blocks."""

from __future__ import annotations

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.function import Block, Function

Fact = TypeVar("Fact")


@dataclass(frozen=True, slots=True)
class Solution(Generic[Fact]):
    """The fact at the start and at the end of each reachable block."""

    start: dict[Block, Fact]
    end: dict[Block, Fact]


def solve(
    func: Function,
    bottom: Fact,
    join: Callable[[Fact, Fact], Fact],
    transfer: Callable[[Block, Fact], Fact],
    boundary: Fact,
    backward: bool = False,
) -> Solution[Fact]:
    """The least fixed point. `boundary` holds at the entry, or at the exits if `backward`."""
    order = reverse_postorder(func)[:: -1 if backward else 1]
    rank = {block: n for n, block in enumerate(order)}
    before, after = dict.fromkeys(order, bottom), dict.fromkeys(order, bottom)
    # Invariant: a block that is not queued agrees with its neighbours. The queue is worked off
    # in sweeps, so that a block in a loop waits for all that can change before it.
    queue = [(0, n) for n in range(len(order))]
    queued = set(order)
    while queue:
        sweep, n = heapq.heappop(queue)
        block = order[n]
        queued.remove(block)
        sources, sinks = block.succs, list(block.preds)
        if not backward:
            sources, sinks = sinks, sources
        fact = bottom if sources else boundary
        for source in sources:
            if source in rank:
                fact = join(fact, after[source])
        before[block] = fact
        fact = transfer(block, fact)
        if fact != after[block]:
            after[block] = fact
            for sink in sinks:
                if sink in rank and sink not in queued:
                    queued.add(sink)
                    heapq.heappush(queue, (sweep + 1 if rank[sink] <= n else sweep, rank[sink]))
    return Solution(after, before) if backward else Solution(before, after)
