"""A guess at how often each block runs, for each time that the function is entered.

A simple form of Wu and Larus, "Static Branch Frequency and Program Profile Analysis": a loop
runs eight times, a path that can only end in a trap is hardly ever taken, and a pointer is
seldom null.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Final

from irnb.analysis.loops import Loop, loop_forest
from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.function import Block, Function, graph_analysis
from irnb.ir.values import NULL

TRIPS: Final = 8.0
_COLD, _LEAVES_LOOP, _IS_NULL = 0.001, 1 / (TRIPS - 1), 0.5  # against 1 for an ordinary edge
_CEILING = 1e12


@graph_analysis
def cold_blocks(func: Function) -> set[Block]:
    """The blocks from which every path leads straight to a trap or an unreachable."""
    cold: set[Block] = set()
    for block in reversed(reverse_postorder(func)):
        if block.terminator.op is not ops.RET and cold.issuperset(block.succs):
            cold.add(block)
    return cold


@graph_analysis
def loop_order(func: Function) -> list[Block]:
    """Reverse postorder, but with each loop in one piece, and cold blocks last."""
    order, innermost, cold = reverse_postorder(func), loop_forest(func).innermost, cold_blocks(func)
    rank = {block: n for n, block in enumerate(order)}

    def key(block: Block) -> list[int]:
        path, loop = [rank[block]], innermost[block.id]
        while loop is not None:
            path.append(rank[loop.header])
            loop = loop.parent
        return [block in cold, *reversed(path)]

    return sorted(order, key=key)


def frequencies(func: Function) -> list[float]:
    """By block id."""
    order, innermost, cold = loop_order(func), loop_forest(func).innermost, cold_blocks(func)
    frequency = [0.0] * len(func.blocks)
    frequency[func.entry.id] = 1.0
    done: set[Block] = set()
    leaving: dict[Loop, list[tuple[Block, float]]] = defaultdict(list)

    def flow(loop: Loop | None, target: Block, amount: float) -> None:
        if loop is not None and target not in loop:
            leaving[loop].append((target, amount))
        elif target not in done:
            frequency[target.id] += amount

    for block, following in zip(order, [*order[1:], None], strict=True):
        loop = innermost[block.id]
        own = frequency[block.id] * (TRIPS if loop is not None and loop.header is block else 1)
        frequency[block.id] = own = min(max(own, 1 / _CEILING), _CEILING)
        done.add(block)
        weights = _weights(block, loop, cold)
        share = own / (sum(weights.values()) or 1)
        for succ, weight in weights.items():
            flow(loop, succ, share * weight)
        # A loop is left as often as it is entered, whatever the guesses inside it add up to.
        while loop is not None and following not in loop:
            total = sum(amount for _, amount in leaving[loop])
            for target, amount in leaving[loop]:
                flow(loop.parent, target, amount / total * frequency[loop.header.id] / TRIPS)
            loop = loop.parent
    return frequency


def _weights(block: Block, loop: Loop | None, cold: set[Block]) -> dict[Block, float]:
    last = block.terminator
    weights = {
        s: _COLD if s in cold else 1.0 if loop is None or s in loop else _LEAVES_LOOP for s in last.targets
    }
    test = last.args[0].instr if last.op is ops.BR else None
    if test is not None and test.op in (ops.EQ, ops.NE) and test.args[1] is NULL:
        if_true, if_false = last.targets
        weights[if_true if test.op is ops.EQ else if_false] *= _IS_NULL
    return weights
