"""Leave SSA: each phi becomes a copy on every edge into its block.

    loop: %a = phi [entry: 0], [loop: %b]
    =>
    entry: %a = copy 0  ...  to.loop: %a = copy %b

The copies of one edge happen at once (the swap problem), and only on that edge (the lost-copy
problem): Briggs et al., "Practical Improvements to the Construction and Destruction of SSA".
"""

from __future__ import annotations

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import remove_unreachable, split_edge
from irnb.ir.edit.parallel_copies import sequence
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Instr
from irnb.ir.values import Reg, Value
from irnb.passes.base import Log


def destruct(func: Function, log: Log) -> None:
    remove_unreachable(func)
    for block in func.blocks[:]:
        phis = block.phis
        if not phis:
            continue
        for pred in list(block.preds):
            edge = pred if pred.terminator.op is ops.JMP else split_edge(pred, block)
            _copy_at_end(edge, {phi.reg: phi.input(edge) for phi in phis})
        for phi in phis:
            log.note(phi, "becomes a copy in each predecessor")
            phi.erase()
    func.form = Form.LINEAR


def _copy_at_end(block: Block, copies: dict[Value, Value]) -> None:
    func, at = block.func, Cursor(block.terminator)
    for destination, source in sequence(copies, lambda old: func.new_reg(old.type, "saved")):
        assert isinstance(destination, Reg)
        at.insert(Instr(func, ops.COPY, [source], destination, 0, at.location))
