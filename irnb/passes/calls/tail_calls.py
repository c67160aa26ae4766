"""Calls whose result is returned at once: a function's own become a loop, and others a jump.

    %r = call @gcd(%b, %rest);  ret %r
    =>
    jmp again        (and phis at `again` take %b and %rest)

Neither is possible while the callee might read the caller's frame. Steele, "Debunking the
'Expensive Procedure Call' Myth". Where an own call's result is first added to something, or the
like, the loop gathers those terms in an accumulator: Darlington and Burstall, "A System which
Automatically Improves Programs".
"""

from __future__ import annotations

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import remove_unreachable, split_block
from irnb.ir.function import Function, calls_in
from irnb.ir.instructions import Call, Instr, Phi, Terminator
from irnb.ir.values import Value, uniform
from irnb.passes.base import Log

# The operations that may be regrouped and reordered, with the operand that changes nothing.
_NEUTRAL = {ops.ADD: 0, ops.MUL: 1, ops.AND: -1, ops.OR: 0, ops.XOR: 0}


def loop_tail_recursion(func: Function, log: Log) -> None:
    own = [call for call in calls_in(func) if call.callee is func and _passes_no_copy(call)]
    ends: dict[Call, Instr] = {call: call for call in own if _is_last(call)}
    gathered = {call: end for call in own if (end := _combined_last(call))}
    op = next((end.op for end in gathered.values()), None)
    # With no way to end, the recursion is left to overflow its stack, which tells more than a hang.
    can_end = op is not None and _count_returns(func) > len(ends) + len(gathered)
    if can_end and all(call in ends for call in calls_in(func) if call.is_tail):  # which must stay last
        ends |= {call: end for call, end in gathered.items() if end.op is op}
    if not ends or func.signature.variadic or not _frame_is_private(func):
        return
    for call, end in ends.items():
        how = (
            "tail call is a loop" if end is call else f"call is a loop, with an accumulator for its {end.op}"
        )
        log.note(call, f"the function's own {how}")
        _return_at_once(end)
    remove_unreachable(func)
    entry = func.entry
    header = split_block(entry.instrs[0], "again")
    Cursor(entry, entry.location).jump(header)
    at, phis = Cursor(header, entry.location), []
    for param in func.params:
        phis.append(at.phi(param.type, name=param.name))
        param.replace_all_uses(phis[-1].reg)
        phis[-1].add_input(entry, param)
    total = None
    if op is not None and any(end is not call for call, end in ends.items()):
        total = at.phi(
            func.signature.result, [(entry, uniform(func.signature.result, _NEUTRAL[op]))], "total"
        )
    for call, end in ends.items():
        if call.block is not None:
            _jump_back(call, end, phis, total)
            Cursor(call.parent, call.location).jump(header)
            call.erase()
    for block in func.blocks:
        if op is not None and total is not None and (ret := block.terminator).op is ops.RET:
            ret.set_arg(0, Cursor(ret).value(op, total.reg, ret.args[0]))


def _jump_back(call: Call, end: Instr, phis: list[Phi], total: Phi | None) -> None:
    """Hand the phis their next values, and take away what follows the call."""
    block = call.parent
    for phi, arg in zip(phis, call.args[1:], strict=True):
        phi.add_input(block, arg)
    block.terminator.erase()
    if end is not call and total is not None:
        end.substitute(call.reg, total.reg)
        end.set_flags(0)  # in another order, it may overflow where it did not
        total.add_input(block, end.reg)
    elif total is not None:
        total.add_input(block, total.reg)


def mark_tail_calls(func: Function, log: Log) -> None:
    calls = [call for call in calls_in(func) if _is_last(call) and _passes_no_copy(call) and not call.is_tail]
    for call in calls if calls and _frame_is_private(func) else ():
        log.note(call, "nothing is left to do after it")
        _return_at_once(call)
        call.set_flags(call.flags | ops.TAIL)


def _passes_no_copy(call: Call) -> bool:
    return all(passing.byval is None for passing in call.passing)


def _is_last(instr: Instr) -> bool:
    return _returned_after(instr) in ([], [instr.result])


def _combined_last(call: Call) -> Instr | None:
    """The operation that joins the call's result with something else, if that is then returned."""
    if call.result is None or list(call.result.uses.values()) != [1]:
        return None
    between = call.next
    while between is not None and between.op.pure and between not in call.result.uses:
        between = between.next
    is_regroupable = between is not None and between in call.result.uses and between.op in _NEUTRAL
    return between if between and is_regroupable and _returned_after(between) == [between.result] else None


def _count_returns(func: Function) -> int:
    """The returns, where one that only chooses among its predecessors counts for each of them."""
    returning = [block for block in func.blocks if block.terminator.op is ops.RET]
    return sum(max(len(b.preds), 1) if b.after_phis is b.last else 1 for b in returning)


def _returned_after(instr: Instr) -> list[Value] | None:
    """What the function returns, if that is all that it does after the instruction."""
    last = instr.next
    if not isinstance(last, Terminator):
        return None
    if last.op is ops.JMP and (ret := last.targets[0].after_phis).op is ops.RET:
        chosen: dict[Value, Value] = {phi.reg: phi.input(instr.parent) for phi in last.targets[0].phis}
        return [chosen.get(value, value) for value in ret.args]
    return last.args if last.op is ops.RET else None


def _return_at_once(instr: Instr) -> None:
    block, returned = instr.parent, _returned_after(instr)
    last = block.terminator
    if last.op is ops.JMP:
        for phi in last.targets[0].phis:
            phi.remove_input(block)
        last.erase()
        Cursor(block, last.location).ret(*returned or ())


def _frame_is_private(func: Function) -> bool:
    """Whether no pointer into the frame is ever made."""
    for local in func.locals:
        for user, count in local.uses.items():
            is_access = user.op in (ops.LOAD, ops.STORE, ops.PLACE_READ, ops.PLACE_WRITE)
            if not is_access or count > 1 or user.args[0] is not local:
                return False
    return not (
        any(param.passing.byval is not None for param in func.signature.params)
        or any(instr.op in (ops.ALLOCA, ops.VA_START) for instr in func.instructions())
        or func.calls_returns_twice()
    )
