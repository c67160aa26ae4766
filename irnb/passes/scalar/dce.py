"""Dead code elimination: keep what has an effect, and what that needs.

    %unused = mul %a, %b;  ret %a
    =>
    ret %a

Mark and sweep, so that a cycle of phis that only feed each other goes too (Cytron et al., §7.1).
"""

from __future__ import annotations

from irnb.ir.function import Function
from irnb.ir.instructions import Call, Instr
from irnb.passes.base import Log


def eliminate(func: Function, log: Log) -> None:
    unmarked: dict[Instr, None] = {}
    pending = []
    for instr in func.instructions():
        if instr.op.pure or is_removable(instr):
            unmarked[instr] = None
        else:
            pending.append(instr)
    while pending:
        for arg in pending.pop().args:
            if (source := arg.instr) is not None and source in unmarked:
                del unmarked[source]
                pending.append(source)
    for instr in unmarked:
        log.note(instr, "unused")
    for instr in unmarked:
        instr.erase()
    for local in [local for local in func.locals if not local.uses]:
        func.remove_local(local)


def is_removable(instr: Instr) -> bool:
    if type(instr) is Call:
        callee = instr.callee
        return callee is not None and not callee.attributes.isdisjoint(("pure", "readonly"))
    return instr.removable
