"""Keep in memory the registers whose latest value must survive a `longjmp`.

    %n = copy 1;  call @setjmp(%env);  ...%n...;  %n = copy 2;  call @longjmp(%env, 1)
    =>
    store.volatile $n, 1;  call @setjmp(%env);  ...load.volatile $n...;  store.volatile $n, 2

A longjmp comes back along an edge that the graph does not have, so it meets no phi, and the machine
restores its registers to what they held at the setjmp. That is harmless unless a register is live
across the setjmp and is assigned again after it, as is one that a loop defines. This is the reverse
of `promote`, and comes before any other pass.
"""

from __future__ import annotations

from irnb.analysis.liveness import liveness
from irnb.ir import ops
from irnb.ir.checks.dominance import floating_behind
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Form, Function, calls_in
from irnb.ir.instructions import Call, Instr, Phi
from irnb.ir.values import Reg, Value
from irnb.passes.base import FunctionPass, Log
from irnb.support.graphs import reachable


def demote_across_setjmp(func: Function, log: Log) -> None:
    for reg in clobbered_by_longjmp(func):
        _demote(reg, func, log)


DEMOTE = FunctionPass(
    "setjmp", (Form.SSA, Form.LINEAR), demote_across_setjmp, "Keep in memory what must survive a longjmp."
)


def clobbered_by_longjmp(func: Function) -> list[Reg]:
    """The registers that are live across a setjmp, and may be assigned after one."""
    sites = [call for call in calls_in(func) if func.returns_twice(call)]
    if not sites:
        return []
    live = {value for call in sites for value in _live_across(call)}
    later = (instr.result for instr in _reachable_from(sites))
    return list(dict.fromkeys(reg for reg in later if reg is not None and reg in live))


def _rest_of_block(call: Call) -> list[Instr]:
    instrs = list(call.parent.instrs)
    return instrs[instrs.index(call) + 1 :]


def _live_across(call: Call) -> set[Value | None]:
    live: set[Value | None] = set(liveness(call.func).live_out(call.parent))
    for instr in reversed(_rest_of_block(call)):
        live.discard(instr.result)
        live.update(instr.args)
        live.update(arg for node in floating_behind(instr.args, set()) for arg in node.args)
    return live - {call.result}


def _reachable_from(calls: list[Call]) -> list[Instr]:
    blocks = reachable([succ for call in calls for succ in call.parent.succs], lambda block: block.succs)
    rest = [instr for call in calls for instr in _rest_of_block(call)]
    return rest + [instr for block in blocks for instr in block.instrs]


def _demote(reg: Reg, func: Function, log: Log) -> None:
    local = func.new_local(reg.type, reg.name.replace(".", "_"))

    def load(before: Instr) -> Value:
        return Cursor(before).value(ops.LOAD, local, type=reg.type, flags=ops.VOLATILE, name=reg.name)

    def store(before: Instr) -> None:
        Cursor(before).effect(ops.STORE, local, reg, flags=ops.VOLATILE)

    for user in reg.users:
        if isinstance(user, Phi):
            for position in user.positions_of(reg):
                user.set_arg(position, load(user.blocks[position].terminator))
        else:
            user.substitute(reg, load(user))
    for instr in func.instructions():
        if instr.result is reg:
            log.note(instr, f"a longjmp may come back for {reg}")
            following = instr.parent.instrs[len(instr.parent.phis)] if isinstance(instr, Phi) else instr.next
            assert following is not None
            store(following)
    if reg in func.params:
        store(func.entry.instrs[0])
