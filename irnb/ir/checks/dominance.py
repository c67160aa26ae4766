"""Depth-first orders and the dominator tree. They live here because the verifier needs them.

The tree is built by Semi-NCA: Georgiadis, Tarjan and Werneck, "Finding Dominators in Practice".
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from irnb.ir.function import Block, Function, graph_analysis
from irnb.ir.instructions import Instr, Terminator
from irnb.ir.values import Value

_OPEN = -1  # in `last`, while the walk is still below that block


@dataclass(slots=True)
class DepthFirst:
    """One walk from the entry. `number`, by block id, is the place in `preorder`, or -1.

    `parent` and `last`, the last descendant, go from preorder numbers to preorder numbers. So does
    `back_preds`, which has the sources of the back edges to each block that has any.
    """

    preorder: list[Block]
    reverse_postorder: list[Block]
    number: list[int]
    parent: list[int]
    last: list[int]
    back_preds: dict[int, list[int]]


@graph_analysis
def depth_first(func: Function) -> DepthFirst:
    preorder: list[Block] = []
    postorder: list[Block] = []
    parent: list[int] = []
    last: list[int] = []
    back_preds: dict[int, list[int]] = {}
    number, current = [-1] * len(func.blocks), 0
    # The last successor is walked first, so that reverse postorder reads like the source.
    # None marks the end of the current block's successors.
    pending: list[Block | None] = [func.entry]
    while pending:
        block = pending.pop()
        if block is None:
            postorder.append(preorder[current])
            last[current] = len(preorder) - 1
            current = parent[current]
        elif number[block.id] < 0:
            parent.append(current)
            current = number[block.id] = len(preorder)
            preorder.append(block)
            last.append(_OPEN)
            pending.append(None)
            if type(end := block.last) is Terminator:
                pending += block.succs if end.cases else end.targets
        elif last[number[block.id]] == _OPEN:
            back_preds.setdefault(number[block.id], []).append(current)
    return DepthFirst(preorder, postorder[::-1], number, parent, last, back_preds)


def reverse_postorder(func: Function) -> list[Block]:
    """The reachable blocks, each before its successors except along back edges."""
    return depth_first(func).reverse_postorder


class DominatorTree:
    """`idom`, `children` and `depth` are indexed by block id, and hold reachable blocks only."""

    def __init__(self, func: Function) -> None:
        walk = depth_first(func)
        count = len(func.blocks)
        idom: list[Block | None] = [None] * count
        depth, size, enter = [0] * count, [0] * count, [-1] * count
        self.idom, self.depth, self._size, self._enter = idom, depth, size, enter
        self._order = order = walk.reverse_postorder
        reached, idoms = walk.preorder, _semi_nca(walk)
        for n in range(len(reached) - 1, 0, -1):  # children come before their parents
            own = reached[n].id
            above = idom[own] = reached[idoms[n]]
            size[own] += 1
            size[above.id] += size[own]
        size[order[0].id], enter[order[0].id] = len(order), 0

        # The blocks that one dominates follow it in the tree's preorder, a child's share at a time.
        self.preorder = preorder = order[:]
        taken = [1] * count
        for block in order:
            if (parent := idom[block.id]) is not None:
                own, up = block.id, parent.id
                depth[own] = depth[up] + 1
                enter[own] = position = enter[up] + taken[up]
                taken[up] += size[own]
                preorder[position] = block

    @cached_property
    def children(self) -> list[list[Block]]:
        children: list[list[Block]] = [[] for _ in self.idom]
        for block in self._order:
            if (parent := self.idom[block.id]) is not None:
                children[parent.id].append(block)
        return children

    def reaches(self, block: Block) -> bool:
        return self._enter[block.id] >= 0

    def dominates(self, a: Block, b: Block) -> bool:
        """Whether every path to `b` passes `a`. A block dominates itself."""
        return 0 <= self._enter[b.id] - self._enter[a.id] < self._size[a.id]

    def child_towards(self, above: Block, below: Block) -> Block:
        """The child of `above` that dominates `below`, which `above` strictly dominates."""
        children = self.children[above.id]
        return children[bisect_right(children, self._enter[below.id], key=lambda b: self._enter[b.id]) - 1]

    def nearest_among(self, marked: Iterable[Block]) -> Callable[[Block], Block | None]:
        """A function that gives the deepest marked block that dominates a block, without climbing the tree.

        A block dominates one interval of the preorder, so the marked ones cut that order into pieces.
        """
        enter, size = self._enter, self._size
        starts = [-1]
        owners: list[Block | None] = [None]
        around: list[Block] = []
        for start in (*sorted([enter[block.id] for block in marked]), len(self.preorder)):
            while around and (end := enter[around[-1].id] + size[around[-1].id]) <= start:
                around.pop()
                starts.append(end)
                owners.append(around[-1] if around else None)
            if 0 <= start < len(self.preorder):
                around.append(self.preorder[start])
                starts.append(start)
                owners.append(around[-1])
        return lambda block: owners[bisect_right(starts, enter[block.id]) - 1]

    def common(self, a: Block, b: Block) -> Block:
        """The deepest block that dominates both."""
        if self.depth[a.id] > self.depth[b.id]:
            a, b = b, a
        while not self.dominates(a, b):
            above = self.idom[a.id]
            assert above is not None, "both blocks are reachable"
            a = above
        return a


def _semi_nca(walk: DepthFirst) -> list[int]:
    """The immediate dominator of each block, in preorder numbers."""
    preorder, number, count = walk.preorder, walk.number, len(walk.preorder)
    semi, best, ancestor = walk.parent[:], walk.parent[:], walk.parent[:]
    joins = [w for w in range(1, count) if len(preorder[w].preds) > 1]  # the parent dominates any other
    for w in reversed(joins):
        for pred in preorder[w].preds:
            v = number[pred.id]
            if v > w:  # linked already: take the least semidominator on its path, compressing it
                path, above = [], v
                while ancestor[above] > w:
                    path.append(above)
                    above = ancestor[above]
                while path:
                    below = path.pop()
                    if best[above] < best[below]:
                        best[below] = best[above]
                    ancestor[below], above = ancestor[above], below
                v = best[v]
            if 0 <= v < semi[w]:
                semi[w] = v
        best[w] = semi[w]
    idom = walk.parent[:]
    for w in joins:
        while idom[w] > semi[w]:
            idom[w] = idom[idom[w]]
    return idom


@graph_analysis
def dominator_tree(func: Function) -> DominatorTree:
    return DominatorTree(func)


def operands_first(roots: Iterable[Value], wanted: Callable[[Instr], bool], seen: set[Instr]) -> list[Instr]:
    """The `wanted` definitions that `roots` lead to, each after those of its operands.

    Those in `seen` are left out, and the rest are added to it.
    """
    order = []
    for root in roots:
        top = root.instr
        if top is None or top in seen or not wanted(top):
            continue
        seen.add(top)
        stack = [(top, iter(top.args))]
        while stack:
            for arg in stack[-1][1]:
                instr = arg.instr
                if instr is not None and instr not in seen and wanted(instr):
                    seen.add(instr)
                    stack.append((instr, iter(instr.args)))
                    break
            else:
                order.append(stack.pop()[0])
    return order


def floating_behind(roots: Iterable[Value], seen: set[Instr]) -> list[Instr]:
    """The floating nodes that must be computed before `roots` can be read, in a valid order."""
    return operands_first(roots, _floats, seen)


def _floats(instr: Instr) -> bool:
    return instr.block is None
