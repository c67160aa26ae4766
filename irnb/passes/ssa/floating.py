"""Enter the sea of nodes: pure instructions leave their blocks, and equal ones become one.

    left: %a = add %x, 1  ...  right: %b = add %x, 1
    =>
    float { %a = add %x, 1 }

Click and Paleczny, "A Simple Graph-Based Intermediate Representation".
"""

from __future__ import annotations

from collections.abc import Hashable

from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.edges import remove_unreachable
from irnb.ir.function import Form, Function
from irnb.ir.instructions import Instr
from irnb.passes.base import Log
from irnb.passes.scalar.fold import value_key


def float_nodes(func: Function, log: Log) -> None:
    if func.form is Form.SEA:
        return
    remove_unreachable(func)
    nodes: dict[Hashable, Instr] = {}
    for block in reverse_postorder(func):
        for instr in block.instrs:
            if instr.op.pure:
                leader = nodes.setdefault(value_key(instr.op, instr.args, instr.reg.type, instr.flags), instr)
                if leader is instr:
                    instr.detach()
                    func.add_floating(instr)
                else:
                    log.note(instr, f"the same node as {leader.result}" if log.enabled else "")
                    instr.replace_with(leader.reg)
    func.form = Form.SEA
