"""Depth-first orders and the dominator tree. They live here because the verifier needs them.

The tree is built by Semi-NCA: Georgiadis, Tarjan and Werneck, "Finding Dominators in Practice".
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from irnb.ir.function import Block, Function, graph_analysis
from irnb.ir.instructions import Instr
from irnb.ir.values import Value

_OPEN = -1  # in `last`, while the walk is still below that block


@dataclass(frozen=True, slots=True)
class DepthFirst:
    """One walk from the entry. `number`, by block id, is the place in `preorder`, or -1.

    `parent` and `last`, the last descendant, go from preorder numbers to preorder numbers.
    """

    preorder: list[Block]
    reverse_postorder: list[Block]
    number: list[int]
    parent: list[int]
    last: list[int]
    has_cycle: bool


@graph_analysis
def depth_first(func: Function) -> DepthFirst:
    entry = func.entry
    preorder, postorder, parent, last = [entry], [], [0], [_OPEN]
    has_cycle = False
    number = [-1] * len(func.blocks)
    number[entry.id] = 0
    # The last successor is walked first, so that reverse postorder reads like the source.
    stack = [(entry, entry.succs)]
    while stack:
        block, pending = stack[-1]
        while pending:
            succ = pending.pop()
            if number[succ.id] < 0:
                number[succ.id] = len(preorder)
                preorder.append(succ)
                parent.append(number[block.id])
                last.append(_OPEN)
                stack.append((succ, succ.succs))
                break
            has_cycle = has_cycle or last[number[succ.id]] == _OPEN
        else:
            stack.pop()
            postorder.append(block)
            last[number[block.id]] = len(preorder) - 1
    return DepthFirst(preorder, postorder[::-1], number, parent, last, has_cycle)


def reverse_postorder(func: Function) -> list[Block]:
    """The reachable blocks, each before its successors except along back edges."""
    return depth_first(func).reverse_postorder


class DominatorTree:
    """`idom`, `children` and `depth` are indexed by block id, and hold reachable blocks only."""

    def __init__(self, func: Function) -> None:
        walk = depth_first(func)
        count = len(func.blocks)
        self.idom: list[Block | None] = [None] * count
        self.children: list[list[Block]] = [[] for _ in range(count)]
        self.depth = [0] * count
        idoms = _semi_nca(walk)
        for block in walk.reverse_postorder[1:]:
            parent = walk.preorder[idoms[walk.number[block.id]]]
            self.idom[block.id] = parent
            self.children[parent.id].append(block)
            self.depth[block.id] = self.depth[parent.id] + 1

        self.preorder: list[Block] = []
        self._enter, self._size = [-1] * count, [0] * count
        stack = [func.entry]
        while stack:
            block = stack.pop()
            self._enter[block.id] = len(self.preorder)
            self.preorder.append(block)
            stack += self.children[block.id][::-1]
        for block in reversed(self.preorder):
            self._size[block.id] += 1
            if (above := self.idom[block.id]) is not None:
                self._size[above.id] += self._size[block.id]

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
        starts, owners = [-1], list[Block | None]([None])
        around: list[Block] = []
        for block in (*sorted(filter(self.reaches, marked), key=lambda b: enter[b.id]), None):
            while around and (block is None or not self.dominates(around[-1], block)):
                ended = around.pop()
                starts.append(enter[ended.id] + size[ended.id])
                owners.append(around[-1] if around else None)
            if block is not None:
                around.append(block)
                starts.append(enter[block.id])
                owners.append(block)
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
    semi, best, ancestor = list(range(count)), list(range(count)), walk.parent[:]
    for w in range(count - 1, 0, -1):
        for pred in preorder[w].preds:
            v = number[pred.id]
            if v > w:  # linked already: take the least semidominator on its path, compressing it
                path = [v]
                while ancestor[path[-1]] > w:
                    path.append(ancestor[path[-1]])
                for below in reversed(path[:-1]):
                    above = ancestor[below]
                    best[below] = min(best[below], best[above])
                    ancestor[below] = ancestor[above]
                v = best[v]
            if 0 <= v < semi[w]:
                semi[w] = v
        best[w] = semi[w]
    idom = walk.parent[:]
    for w in range(1, count):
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
    return operands_first(roots, lambda instr: instr.block is None, seen)
