"""Indirect call promotion: test for the usual callee, so that the inliner can see it.

    %y = call %p(%x)
    =>
    br (eq %p, @f), direct, indirect    direct: %y.1 = call @f(%x)    indirect: %y.2 = call %p(%x)

Calder and Grunwald, "Reducing Indirect Function Call Overhead in C++ Programs".
"""

from __future__ import annotations

from collections import Counter
from typing import Final

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import split_block
from irnb.ir.function import Function
from irnb.ir.instructions import Call
from irnb.ir.values import Reg, symbol
from irnb.passes.base import Log
from irnb.support.names import spell

_MAX_TESTS: Final = 2
_LEAST_SHARE: Final = 0.5  # of the calls that come to the test
_MAX_CALLEE_SIZE: Final = 400  # before any pass. A callee that is not inlined gains nothing.


def promote_call(call: Call, callees: Counter[str], log: Log) -> None:
    module, left = call.func.module, callees.total()
    if call.flags & ops.TAIL or not isinstance(call.args[0], Reg):
        return
    for name, count in callees.most_common(_MAX_TESTS):
        callee = module.functions.get(name)
        if callee is None or count < _LEAST_SHARE * left or not _may_be_inlined(call, callee):
            return
        log.note(call, f"{count / callees.total():.0%} of these calls go to @{spell(name)}")
        left -= count
        _test_for(call, callee, (count, left))


def _may_be_inlined(call: Call, callee: Function) -> bool:
    is_barred = callee.is_external or callee.attributes & {"noinline", "weak", "returns_twice"}
    return not is_barred and call.matches(callee.signature) and callee.size() <= _MAX_CALLEE_SIZE


def _test_for(call: Call, callee: Function, weights: tuple[int, int]) -> None:
    func, before, address = call.func, call.parent, symbol(callee.name)
    assert call.next is not None
    after = split_block(call.next, f"after.{callee.name}")
    direct, indirect = (
        Cursor(func.new_block(name, call.location), call.location) for name in ("direct", "indirect")
    )
    at = Cursor(before, call.location)
    at.branch(at.value(ops.EQ, call.args[0], address), direct.block, indirect.block, weights=weights)
    call.detach()
    indirect.insert(call)
    result = None if call.result is None else func.new_reg(call.type, call.reg.name)
    direct.insert(
        Call(func, [address, *call.args[1:]], result, call.passing, call.flags & ~ops.INDIRECT, call.location)
    )
    direct.jump(after)
    indirect.jump(after)
    if result is not None:
        phi = Cursor(after, call.location).phi(call.type, [(direct.block, result)], call.reg.name)
        call.reg.replace_all_uses(phi.reg)
        phi.add_input(indirect.block, call.reg)
