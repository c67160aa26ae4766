"""Finish the work on one piece of a split vector before starting on the next.

    %m.0 = ...;  %m.1 = ...;  %r.0 = blend %m.0, ...;  %r.1 = blend %m.1, ...
    =>
    %m.0 = ...;  %r.0 = blend %m.0, ...;  %m.1 = ...;  %r.1 = blend %m.1, ...

Splitting leaves all the pieces of every intermediate value live at once, which soon fills the registers.
Nothing moves past a load or store, so that neighbouring accesses stay neighbours.
"""

from __future__ import annotations

from itertools import groupby

from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.passes.vector.scalarize import has_vectors


def order_pieces(func: Function) -> None:
    for block in func.blocks:
        if not any(map(has_vectors, block.instrs)):
            continue
        for is_movable, run in groupby(block.instrs, _may_move):
            if is_movable:
                _sink(list(run))


def _may_move(instr: Instr) -> bool:
    """A `deinterleave` will be part of a load."""
    return instr.op.pure and instr.op not in ops.DEINTERLEAVES.values()


def _sink(run: list[Instr]) -> None:
    """What is only used within the run moves down to its first user, depth first."""
    members = set(run)
    waiting = {instr for instr in run if has_vectors(instr) and members.issuperset(instr.reg.uses)}
    for root in [instr for instr in run if instr not in waiting] if waiting else ():
        path = [root]
        while path:
            needed = next((arg.instr for arg in path[-1].args if arg.instr in waiting), None)
            if needed is not None:
                waiting.remove(needed)
                path.append(needed)
            elif (ready := path.pop()) is not root:
                root.parent.unlink(ready)
                root.parent.insert_before(root, ready)
