"""Dominance frontiers: Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm"."""

from __future__ import annotations

from irnb.ir.checks.dominance import dominator_tree, reverse_postorder
from irnb.ir.function import Block, Function, graph_analysis


@graph_analysis
def frontiers(func: Function) -> list[list[Block]]:
    """By block id, the joins where that block's dominance ends."""
    tree = dominator_tree(func)
    frontier: list[list[Block]] = [[] for _ in func.blocks]
    for join in reverse_postorder(func):
        if len(join.preds) < 2:
            continue
        for pred in join.preds:
            runner = pred if tree.reaches(pred) else None
            while runner is not None and runner is not tree.idom[join.id]:
                found = frontier[runner.id]
                if found and found[-1] is join:
                    break  # an earlier predecessor has walked the rest of the way
                found.append(join)
                runner = tree.idom[runner.id]
    return frontier
