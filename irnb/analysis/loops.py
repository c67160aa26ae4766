"""The loop forest, irreducible loops included.

Follows Havlak, "Nesting of Reducible and Irreducible Loops".
"""

from __future__ import annotations

from dataclasses import dataclass, field

from irnb.ir.checks.dominance import depth_first
from irnb.ir.function import Block, Function, graph_analysis


@dataclass(eq=False, slots=True)
class Loop:
    """`blocks` includes those of inner loops, in reverse postorder. An outermost loop has depth 1.

    An irreducible loop can be entered elsewhere than at its header.
    """

    header: Block
    irreducible: bool = False
    parent: Loop | None = None
    depth: int = 1
    children: list[Loop] = field(default_factory=list)
    blocks: dict[Block, None] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<loop at {self.header}>"

    def __contains__(self, block: Block | None) -> bool:
        return block in self.blocks

    @property
    def entries(self) -> list[Block]:
        """The blocks outside the loop with an edge to the header."""
        return [pred for pred in self.header.preds if pred not in self.blocks]

    @property
    def latches(self) -> list[Block]:
        """The blocks with a back edge to the header."""
        return [pred for pred in self.header.preds if pred in self.blocks]

    @property
    def exits(self) -> list[tuple[Block, Block]]:
        """The edges that leave the loop."""
        return [(b, succ) for b in self.blocks for succ in b.succs if succ not in self.blocks]


@dataclass(slots=True)
class LoopForest:
    """`loops` lists outer loops before inner ones; `innermost` and `depth` go by block id."""

    loops: list[Loop]
    innermost: list[Loop | None]
    depth: list[int]

    def around(self, block: Block) -> list[Loop]:
        """The loops that hold a block, outermost first."""
        found, loop = [], self.innermost[block.id]
        while loop is not None:
            found.append(loop)
            loop = loop.parent
        return found[::-1]


@graph_analysis
def loop_forest(func: Function) -> LoopForest:
    walk = depth_first(func)
    if not walk.back_preds:
        return LoopForest([], [None] * len(func.blocks), [0] * len(func.blocks))
    count, number, last, back_preds = len(walk.preorder), walk.number, walk.last, walk.back_preds
    # Those that were found to enter a loop beside its header count as the header's.
    side_entries: dict[int, list[int]] = {}

    # A finished loop is collapsed into its header.
    leader = list(range(count))

    def find(v: int) -> int:
        while leader[v] != v:
            leader[v] = leader[leader[v]]
            v = leader[v]
        return v

    innermost: list[Loop | None] = [None] * len(func.blocks)
    loops = []
    for w in sorted(back_preds, reverse=True):
        loop = innermost[walk.preorder[w].id] = Loop(walk.preorder[w])
        loops.append(loop)
        pending = back_preds[w][:]
        while pending:
            v = find(pending.pop())
            if v == w:
                continue
            if not w < v <= last[w]:
                loop.irreducible = True
                side_entries.setdefault(w, []).append(v)
                continue
            leader[v] = w
            member = walk.preorder[v]
            if (inner := innermost[member.id]) is not None:
                inner.parent = loop
            else:
                innermost[member.id] = loop
            for pred in member.preds:
                if number[pred.id] >= 0:  # a back edge leads to what is collapsed into this one already
                    pending.append(number[pred.id])
            pending += side_entries.get(v, ())

    loops.reverse()
    for loop in loops:
        if loop.parent is not None:
            loop.depth = loop.parent.depth + 1
            loop.parent.children.append(loop)
    for block in walk.reverse_postorder:
        around = innermost[block.id]
        while around is not None:
            around.blocks[block] = None
            around = around.parent
    return LoopForest(loops, innermost, [loop.depth if loop else 0 for loop in innermost])
