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
    instrs = list(func.instructions())
    pending = [instr for instr in instrs if not (instr.op.pure or is_removable(instr))]
    live = set(pending)
    while pending:
        for arg in pending.pop().args:
            source = arg.instr
            if source is not None and source not in live:
                live.add(source)
                pending.append(source)
    dead = [instr for instr in instrs if instr not in live]
    for instr in dead:
        log.note(instr, "unused")
    for instr in dead:
        instr.erase()
    for local in [local for local in func.locals if not local.uses]:
        func.remove_local(local)


def is_removable(instr: Instr) -> bool:
    if isinstance(instr, Call):
        callee = instr.callee
        return callee is not None and not callee.attributes.isdisjoint(("pure", "readonly"))
    return instr.removable
