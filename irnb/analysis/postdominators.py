"""Post-dominators: the blocks through which every path from a block must go before the function ends.

They are the dominators of the reversed graph, in which one virtual exit follows each block that ends the
function. A block that can never reach one counts as an exit too, so that an endless loop is a way out.
Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm".
"""

from __future__ import annotations

from irnb.ir.function import Block, Function, graph_analysis
from irnb.support.graphs import reachable


@graph_analysis
def immediate_post_dominators(func: Function) -> dict[Block, Block | None]:
    """None is the virtual exit."""
    ending = reachable([block for block in func.blocks if not block.succs], lambda block: block.preds)
    exits = dict.fromkeys(block for block in func.blocks if not block.succs or block not in ending)
    order = _postorder(list(exits))
    number: dict[Block | None, int] = {block: n for n, block in enumerate([*order, None])}
    parent: dict[Block, Block | None] = dict.fromkeys(exits)

    def common(a: Block | None, b: Block | None) -> Block | None:
        while a is not b:
            if number[a] > number[b]:
                a, b = b, a
            assert a is not None
            a = parent[a]
        return a

    is_changing = True
    while is_changing:
        is_changing = False
        for block in reversed(order):
            if block not in exits:
                found: Block | None
                found, *others = [succ for succ in block.succs if succ in parent]
                for other in others:
                    found = common(found, other)
                is_changing |= block not in parent or parent[block] is not found
                parent[block] = found
    return {block: parent[block] for block in func.blocks}


def _postorder(exits: list[Block]) -> list[Block]:
    """Of a walk against the edges."""
    order, seen = [], set(exits)
    stack = [(block, iter(block.preds)) for block in exits]
    while stack:
        pred = next((each for each in stack[-1][1] if each not in seen), None)
        if pred is None:
            order.append(stack.pop()[0])
        else:
            seen.add(pred)
            stack.append((pred, iter(pred.preds)))
    return order
