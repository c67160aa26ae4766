"""How often each block runs, for each time that the function is entered.

A simple form of Wu and Larus, "Static Branch Frequency and Program Profile Analysis". A branch goes
each way as often as its weights say. Where it has none, we guess: a loop runs eight times, a path
that can only end in a trap is hardly ever taken, and a pointer is seldom null.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum
from math import ceil, fsum
from typing import Final

from irnb.analysis.loops import Loop, loop_forest
from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.function import Block, Function, graph_analysis
from irnb.ir.values import NULL

TRIPS: Final = 8.0
_COLD, _LEAVES_LOOP, _IS_NULL = 0.001, 1 / (TRIPS - 1), 0.5  # against 1 for an ordinary edge
_CEILING = 1e12
_NEVER = 0.01  # what a weight of 0 counts for, since another input may take the edge
_SELDOM = 1 / 200  # of its function's entries, for a block that only hints call cold
_SCALE = 1_000_000  # the sum of weights that are computed, and not counted


class Heat(Enum):
    COLD = "cold"  # small code matters more than fast code
    WARM = "warm"
    HOT = "hot"  # where a profile says that the program spends its time


def as_weights(amounts: Sequence[float]) -> list[int]:
    """Weights in the same proportions."""
    total = fsum(amounts)
    return [ceil(amount / total * _SCALE) for amount in amounts] if total else []


@graph_analysis
def is_weighted(func: Function) -> bool:
    return any(block.terminator.weights for block in func.blocks)


def run_count(block: Block) -> int | None:
    """How often a block ran in the profile, as far as the weights still tell. None without a profile."""
    counts = block.func.counts
    return None if counts is None else round(counts.entries * frequencies(block.func)[block.id])


def heat(block: Block) -> Heat:
    func, runs = block.func, run_count(block)
    if func.counts is None or runs is None:
        is_seldom = is_weighted(func) and frequencies(func)[block.id] < _SELDOM
        return Heat.COLD if is_seldom else Heat.WARM
    return Heat.HOT if runs >= func.counts.hot else Heat.WARM if runs else Heat.COLD


def probabilities(block: Block) -> dict[Block, float]:
    """The chance of going to each successor. It needs no analysis if the block's branch has weights."""
    if block.terminator.weights:
        weights = _given_weights(block)
    else:
        weights = _weights(block, loop_forest(block.func).innermost[block.id], cold_blocks(block.func))
    total = fsum(weights.values())
    return {succ: weight / total for succ, weight in weights.items()}


@graph_analysis
def cold_blocks(func: Function) -> set[Block]:
    """The blocks from which every path leads straight to a trap or an unreachable."""
    cold: set[Block] = set()
    for block in reversed(reverse_postorder(func)):
        last = block.terminator
        if last.op is not ops.RET and cold.issuperset(last.targets):
            cold.add(block)
    return cold


@graph_analysis
def loop_order(func: Function) -> list[Block]:
    """Reverse postorder, but with each loop in one piece, and cold blocks last."""
    order, innermost, cold = reverse_postorder(func), loop_forest(func).innermost, cold_blocks(func)
    if not loop_forest(func).loops:
        return sorted(order, key=cold.__contains__)
    rank = {block: n for n, block in enumerate(order)}
    paths: dict[Loop | None, tuple[int, ...]] = {None: ()}  # the headers around it, from the outside in
    for loop in loop_forest(func).loops:
        paths[loop] = (*paths[loop.parent], rank[loop.header])
    return sorted(order, key=lambda block: (block in cold, paths[innermost[block.id]] + (rank[block],)))


@graph_analysis
def frequencies(func: Function) -> list[float]:
    """By block id."""
    frequency, trips = _propagate(func, {})
    return _propagate(func, trips)[0] if trips else frequency


def _propagate(func: Function, trips: dict[Loop, float]) -> tuple[list[float], dict[Loop, float]]:
    """The frequencies if loops run as often as `trips` says, and how often the weights say that they do."""
    measured: dict[Loop, float] = {}
    order, innermost, cold = loop_order(func), loop_forest(func).innermost, cold_blocks(func)
    frequency = [0.0] * len(func.blocks)
    frequency[func.entry.id] = 1.0
    done: set[Block] = set()
    leaving: dict[Loop, list[tuple[Block, float]]] = defaultdict(list)

    def flow(loop: Loop | None, target: Block, amount: float, is_known: bool) -> None:
        if loop is not None and target not in loop.blocks:
            leaving[loop].append((target, amount))
            if is_known:
                measured[loop] = TRIPS
        elif target not in done:
            frequency[target.id] += amount

    for position, block in enumerate(order, 1):
        loop, own = innermost[block.id], frequency[block.id]
        if loop is not None and loop.header is block:
            own *= trips.get(loop, TRIPS)
        if not 1 / _CEILING <= own <= _CEILING:
            own = min(max(own, 1 / _CEILING), _CEILING)
        frequency[block.id] = own
        done.add(block)
        last = block.terminator
        if last.op is ops.JMP:
            flow(loop, last.targets[0], own, False)
        elif last.targets:
            weights = _weights(block, loop, cold)
            share, is_known = own / fsum(weights.values()), last.weights != ()
            for succ in weights:
                flow(loop, succ, share * weights[succ], is_known)
        following = order[position] if position < len(order) else None
        # A loop is left as often as it is entered, whatever the guesses inside it add up to.
        while loop is not None and following not in loop.blocks:
            total = fsum(amount for _, amount in leaving[loop])
            entered = frequency[loop.header.id] / trips.get(loop, TRIPS)
            if loop in measured:
                measured[loop] = max(1.0, frequency[loop.header.id] / total)
            for target, amount in leaving[loop]:
                flow(loop.parent, target, amount / total * entered, loop in measured)
            loop = loop.parent
    return frequency, measured


def _given_weights(block: Block) -> dict[Block, float]:
    last = block.terminator
    weights: dict[Block, float] = {}
    for n, target in enumerate(last.targets):
        weights[target] = weights.get(target, 0.0) + last.weights[n]
    return {target: weight or _NEVER for target, weight in weights.items()} if 0 in last.weights else weights


def _weights(block: Block, loop: Loop | None, cold: set[Block]) -> dict[Block, float]:
    last = block.terminator
    if last.weights:
        return _given_weights(block)
    weights = {}
    for succ in last.targets:
        weights[succ] = (
            _COLD if succ in cold else 1.0 if loop is None or succ in loop.blocks else _LEAVES_LOOP
        )
    test = last.args[0].instr if last.op is ops.BR else None
    if test is not None and test.op in (ops.EQ, ops.NE) and test.args[1] is NULL:
        if_true, if_false = last.targets
        weights[if_true if test.op is ops.EQ else if_false] *= _IS_NULL
    return weights
