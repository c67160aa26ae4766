"""Put side by side the instructions that one machine instruction can serve, for selection to find.

    %sum = add %a, %b;  store %p, %sum;  %carry = ult %sum, %a
    =>
    %sum = add %a, %b;  %carry = ult %sum, %a;  store %p, %sum

An addition gives its carry too, a multiplication its high half, and a division its remainder.
"""

from __future__ import annotations

from itertools import groupby
from typing import Final

from irnb.ir import ops
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr
from irnb.ir.types import IntType
from irnb.ir.values import Const, Value

# Each opcode, and the one that comes just before it.
PARTNERS: Final = {ops.UMULH: ops.MUL, ops.SMULH: ops.MUL, ops.UREM: ops.UDIV, ops.SREM: ops.SDIV}
_SUM_ON_THE_LEFT: Final = {ops.ULT: True, ops.UGE: True, ops.UGT: False, ops.ULE: False}


def pair_up(func: Function) -> None:
    suspects = [i for i in func.instructions() if i.op in PARTNERS or i.op in _SUM_ON_THE_LEFT]
    wanted = [instr for instr in suspects if instr.op in PARTNERS or carrying_sum(instr)]
    for block, found in groupby(wanted, lambda instr: instr.parent):
        order = {instr: n for n, instr in enumerate(block.instrs)}
        for instr in sorted(found, key=lambda each: each.op not in PARTNERS):
            if (sum_ := carrying_sum(instr)) is not None:
                _follow_sum(instr, sum_, order)
            elif (partner := _partner(instr, block)) is not None:
                _join(partner, instr, order)


def carrying_sum(test: Instr) -> Instr | None:
    """The addition in the same block whose carry a comparison asks about."""
    if test.op not in _SUM_ON_THE_LEFT:
        return None
    total, addend = test.args if _SUM_ON_THE_LEFT[test.op] else test.args[::-1]
    sum_ = total.instr
    if sum_ is None or sum_.op is not ops.ADD or sum_.block is not test.block or addend not in sum_.args:
        return None
    return sum_ if isinstance(sum_.type, IntType) and sum_.type.bits in (32, 64) else None


def are_partners(first: Instr | None, second: Instr) -> bool:
    if first is None or first.op is not PARTNERS.get(second.op):
        return False
    return first.args == second.args or (first.op is ops.MUL and first.args == second.args[::-1])


def _partner(instr: Instr, block: Block) -> Instr | None:
    users = min((arg.uses for arg in instr.args if arg.uses), key=len, default=())
    return next((user for user in users if user.block is block and are_partners(user, instr)), None)


def _join(first: Instr, second: Instr, order: dict[Instr, int]) -> None:
    """They have the same operands, and trap alike, so the later may move up to the earlier."""
    if order[first] <= order[second]:
        _move_after(first, second, order)
    else:
        first.detach()
        second.parent.insert_before(second, first)
        order[first] = order[second]


def _follow_sum(test: Instr, sum_: Instr, order: dict[Instr, int]) -> None:
    """What adds the carry comes along, if its other operand is ready."""
    _move_after(sum_, test, order)
    if (widened := _only_user(test)) is None or widened.op is not ops.ZEXT:
        return
    _move_after(test, widened, order)
    user = _only_user(widened)
    if user is not None and user.op is ops.ADD and _is_ready(user.other_arg(widened.reg), sum_, order):
        _move_after(widened, user, order)


def _only_user(instr: Instr) -> Instr | None:
    users = list(instr.reg.uses)
    return users[0] if len(users) == 1 and users[0].block is instr.block else None


def _is_ready(value: Value, at: Instr, order: dict[Instr, int]) -> bool:
    return not isinstance(value, Const) and (value.instr is None or order.get(value.instr, -1) < order[at])


def _move_after(anchor: Instr, instr: Instr, order: dict[Instr, int]) -> None:
    """An instruction that moves takes its anchor's number, so a lower number still means an earlier place."""
    if anchor.next is not instr:
        instr.detach()
        anchor.parent.insert_before(anchor.next, instr)
    order[instr] = order[anchor]
