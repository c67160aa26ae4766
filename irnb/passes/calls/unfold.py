"""Unfolding: inline a small recursive function into itself, so that one call does several levels.

    func @f(%n) { ...  call @f(%m)  ... }
    =>
    func @f(%n) { ...  (... call @f(%k) ...)  ... }

Above all, the calls that only reach a base case are gone. Burstall and Darlington, "A
Transformation System for Developing Recursive Programs".
"""

from __future__ import annotations

from irnb.ir.edit.inlining import inline_call
from irnb.ir.function import Function, calls_in
from irnb.passes.base import Log
from irnb.passes.calls.inline import can_be_copied

_MAX_SIZE = 40  # instructions, before
_MAX_RESULT_SIZE = 100
_MAX_LEVELS = 3


def unfold_recursion(func: Function, log: Log) -> None:
    size = func.size()
    if size > _MAX_SIZE or func.locals or not any(call.callee is func for call in calls_in(func)):
        return
    if not can_be_copied(func):
        return
    model = func.copy(func.module)
    for _ in range(_MAX_LEVELS):
        calls = [call for call in calls_in(func) if call.callee is func]
        if func.size() + size * len(calls) > _MAX_RESULT_SIZE:
            return
        for call in reversed(calls):
            log.note(call, "the function is small, and calls itself")
            inline_call(call, model)
