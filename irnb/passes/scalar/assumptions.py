"""Remove assumptions, once the passes that learn from them have run.

    %small = ult %x, 16;  assume %small;  ret %x
    =>
    ret %x

An `assume` stays in its place and keeps its condition alive, so it would get in the way of
if-conversion, unrolling and the like. Forgetting a promise is always right.
"""

from __future__ import annotations

from irnb.ir import ops
from irnb.ir.function import Function
from irnb.passes.base import Log


def drop_assumptions(func: Function, log: Log) -> None:
    for instr in [instr for instr in func.instructions() if instr.op is ops.ASSUME]:
        log.note(instr, "has told all that it can")
        pending = [instr]
        while pending:
            dead = pending.pop()
            sources = dict.fromkeys(arg.instr for arg in dead.args)
            dead.erase()
            pending += [each for each in sources if each and each.op.pure and not each.reg.uses]
