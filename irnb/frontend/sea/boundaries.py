"""The sea text has no struct or array values, so across a call they travel by address.

func @swap(%p: Pair) -> Pair
=>
func @swap(%result: ptr, %p: ptr)
"""

from __future__ import annotations

from dataclasses import replace

from irnb.frontend.callees import pointed_to
from irnb.ir import ops
from irnb.ir.abi import abi_named
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.instructions import Call
from irnb.ir.module import Module
from irnb.ir.signature import PLAIN, Param
from irnb.ir.types import PTR, VOID, AggregateType, Type
from irnb.ir.values import Symbol, Value
from irnb.support.diagnostics import Error
from irnb.support.names import spell


def pass_aggregates_by_address(module: Module) -> None:
    calls = [instr for func in module for instr in func.instructions() if isinstance(instr, Call)]
    reachable = [func for func in pointed_to(module) if func.is_external or func.signature.variadic]
    for call in calls:
        target = call.args[0]
        named = module.functions.get(target.name) if isinstance(target, Symbol) else None
        for callee in [named] if named else reachable:
            if _needs_the_abi(call, callee):
                message = f"the sea text cannot pass a struct or array as @{spell(callee.name)} expects it"
                raise Error(message, call.location, "pass its address instead")
    for call in calls:
        _rewrite_call(call)
    for func in module.functions.values():
        _rewrite_function(func)


def _is_aggregate(type_: Type) -> bool:
    return isinstance(type_, AggregateType)


def _needs_the_abi(call: Call, callee: Function) -> bool:
    """Whether the callee would look for an aggregate where the ABI puts it, whatever we rewrite."""
    signature = callee.signature
    types = [arg.type for arg in call.args[1 + len(signature.params) :]] if signature.variadic else []
    if callee.is_external:
        is_sret_plain = callee.module.abi is not None and abi_named(callee.module.abi).is_sret_plain
        if not is_sret_plain and any(param.passing.sret for param in signature.params):
            return True
        types += [signature.result, *(param.type for param in signature.params)]
    return any(map(_is_aggregate, types))


def _rewrite_call(call: Call) -> None:
    callee, func, at = call.callee, call.func, Cursor(call)
    result = callee.signature.result if callee else call.type
    if not any(map(_is_aggregate, [result, *(arg.type for arg in call.args)])):
        return
    args: list[Value] = []
    for arg in call.args[1:]:
        args.append(func.new_local(arg.type, "argument") if _is_aggregate(arg.type) else arg)
        if args[-1] is not arg:
            at.effect(ops.STORE, args[-1], arg)
    flags = call.flags & ops.INDIRECT
    value: Value | None
    if _is_aggregate(result):
        room = func.new_local(result, "result")
        at.call(call.args[0], [room, *args], VOID, (PLAIN, *call.passing), flags)
        value = at.value(ops.LOAD, room, type=result)
    else:
        value = at.call(call.args[0], args, call.type, call.passing, flags).result
    if call.result is not None and value is not None:
        call.result.replace_all_uses(value)
    call.erase()


def _rewrite_function(func: Function) -> None:
    params, result = list(func.signature.params), func.signature.result
    for position, reg in enumerate(func.params):
        if _is_aggregate(reg.type):
            params[position], func.params[position] = Param(PTR), func.new_reg(PTR, reg.name)
            if reg.uses:
                at = Cursor(func.entry.instrs[0])
                reg.replace_all_uses(at.value(ops.LOAD, func.params[position], type=reg.type))
    if _is_aggregate(result):
        params.insert(0, Param(PTR))
        func.params.insert(0, func.new_reg(PTR, "result"))
        for last in [block.terminator for block in func.blocks if block.terminator.op is ops.RET]:
            at = Cursor(last)
            at.effect(ops.STORE, func.params[0], last.args[0])
            at.ret()
            last.erase()
        result = VOID
    func.signature = replace(func.signature, params=tuple(params), result=result)
