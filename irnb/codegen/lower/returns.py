"""Give the paths that make no call a return of their own, so that they need no frame."""

from __future__ import annotations

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import remove_unreachable, split_edge
from irnb.ir.function import Function, calls_in
from irnb.ir.values import Value
from irnb.support.graphs import reachable

_MAX_COPIES = 6


def split_early_returns(func: Function) -> None:
    shared = [b for b in func.blocks if len(b.preds) > 1 and b.after_phis.op is ops.RET]
    if not shared or func.locals:
        return
    framed = reachable([call.parent for call in calls_in(func)], lambda block: block.succs)
    for block in shared:
        ret, early = block.terminator, [pred for pred in block.preds if pred not in framed]
        for pred in early if len(early) <= _MAX_COPIES else ():
            own = pred if pred.terminator.op is ops.JMP else split_edge(pred, block, block.name)
            chosen: dict[Value, Value] = {phi.reg: phi.input(own) for phi in block.phis}
            for phi in block.phis:
                phi.remove_input(own)
            own.terminator.erase()
            copy = Cursor(own, ret.location).ret(*(chosen.get(value, value) for value in ret.args))
            copy.id = ret.id
    remove_unreachable(func)
