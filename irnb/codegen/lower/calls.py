"""The parts of the calling convention and the frame that are best said in IR."""

from __future__ import annotations

from dataclasses import replace

from irnb.codegen.convention import STACK_ALIGN, Assignment, Convention, stack_alignment
from irnb.codegen.lower.load_store import copy_without_call
from irnb.codegen.mir.instructions import Area, Slot
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function, calls_in
from irnb.ir.instructions import Call
from irnb.ir.signature import Param, Passing
from irnb.ir.types import F64, I8, I64, PTR, VOID, AggregateType, ByteType, Type, array_of, int_type
from irnb.ir.va_list import next_byval, next_scalar
from irnb.ir.values import NULL, Local, Reg, Value, const

_SRET = Passing(sret=True)
_VARIADIC = {ops.VA_START, ops.VA_ARG, ops.VA_BYVAL, ops.VA_COPY}


class StackArgument(Local):
    """The address of a place among the incoming or outgoing stack arguments."""

    __slots__ = ("slot",)

    def __init__(self, area: Area, offset: int) -> None:
        super().__init__(f"{area.value}_{offset}", I8)
        self.slot = Slot(area=area, offset=offset)


def _add_param(func: Function, position: int, param: Param) -> Reg:
    params = func.signature.params
    func.signature = replace(func.signature, params=(*params[:position], param, *params[position:]))
    func.params.insert(position, func.new_reg(param.type))
    return func.params[position]


def widen_unnamed_arguments(func: Function) -> None:
    """printf reads 32 or 64 bits, of which none may be junk. Selection widens the narrow integers."""
    for call in calls_in(func):
        if (callee := call.callee) is None or not callee.signature.variadic:
            continue
        for position in range(1 + len(callee.signature.params), len(call.args)):
            arg, at = call.args[position], Cursor(call)
            bits = arg.type.bits
            if isinstance(arg.type, ByteType) and bits not in (32, 64):
                call.set_arg(position, arg := at.value(ops.BITCAST, arg, type=int_type(bits)))
            if 32 < bits < 64:
                call.set_arg(position, at.resize(arg, I64))


def return_through_memory(func: Function, convention: Convention) -> None:
    """A result that the registers cannot hold is written to an address that the caller gives."""

    def too_large(type_: Type) -> bool:
        return isinstance(type_, AggregateType) and convention.results(type_, func.module.layout) is None

    result = None
    if too_large(func.signature.result):
        result = _add_param(func, 0, Param(PTR, _SRET))
        func.signature = replace(func.signature, result=VOID)
    for instr in calls_in(func) if result is None else func.instructions():
        if instr.op is ops.RET and result is not None:
            at = Cursor(instr)
            at.effect(ops.STORE, result, instr.args[0])
            at.ret()
            instr.erase()
        elif isinstance(instr, Call):
            type_ = instr.callee.signature.result if instr.callee else instr.type
            if too_large(type_):
                at, room = Cursor(instr), func.new_local(type_, "result")
                at.call(instr.args[0], [room, *instr.args[1:]], VOID, (_SRET, *instr.passing), ops.INDIRECT)
                if instr.result is not None:
                    instr.reg.replace_all_uses(at.value(ops.LOAD, room, type=type_))
                instr.erase()


def pass_by_value(func: Function, convention: Convention) -> None:
    """Copy each `byval` argument to the stack. In the callee, that copy is what it points to."""
    layout = func.module.layout
    params = [(param.type, param.passing) for param in func.signature.params]
    for reg, (_, passing), pieces in zip(
        func.params, params, convention.assign(params, layout).pieces, strict=True
    ):
        if passing.byval is not None:
            reg.replace_all_uses(StackArgument(Area.INCOMING, pieces[0].offset))
    calls = dict.fromkeys([c for c in calls_in(func) for each in c.passing if each.byval is not None])
    if not calls:
        return
    for call in calls:
        if (align := stack_alignment(call.passing)) > STACK_ALIGN:
            _align_stack_around(call, align)
    moves_stack = any(instr.op in (ops.ALLOCA, ops.STACK_RESTORE) for instr in func.instructions())
    for call in calls:
        arguments = [(arg.type, passing) for arg, passing in zip(call.args[1:], call.passing, strict=True)]
        for n, pieces in enumerate(convention.assign(arguments, layout).pieces):
            if (size := call.passing[n].byval) is None:
                continue
            at, offset = Cursor(call), pieces[0].offset
            # A slot's address counts as a constant, which it is not if the stack pointer moves.
            if moves_stack:
                copy = at.offset(at.value(ops.STACK_SAVE), offset)
            else:
                copy = StackArgument(Area.OUTGOING, offset)
            if convention.int_arguments:
                at.effect(ops.MEMCPY, copy, call.args[n + 1], size)
            else:
                copy_without_call(call, copy, call.args[n + 1], size)
            call.set_arg(n + 1, NULL)


def _align_stack_around(call: Call, align: int) -> None:
    """The outgoing arguments start at the stack pointer, so lowering that aligns them."""
    assert call.next is not None
    at = Cursor(call)
    mark = at.value(ops.STACK_SAVE)
    excess = at.value(ops.AND, at.value(ops.PTRTOINT, mark, type=I64), align - 1)
    at.effect(ops.STACK_RESTORE, at.value(ops.PTRADD, mark, at.value(ops.SUB, const(I64, 0), excess)))
    Cursor(call.next, call.location).effect(ops.STACK_RESTORE, mark)


def lower_frame(func: Function, convention: Convention) -> None:
    for local in list(func.locals):
        if local.align > STACK_ALIGN:
            _align_by_hand(func, local)
    start = None
    for instr in func.instructions():
        if instr.op not in _VARIADIC:
            continue
        at, va_list = Cursor(instr), instr.args[0]
        if instr.op is ops.VA_ARG:
            address = next_scalar(at, convention.abi, va_list, instr.type)
            instr.reg.replace_all_uses(at.value(ops.LOAD, address, type=instr.type))
        elif instr.op is ops.VA_BYVAL:
            instr.reg.replace_all_uses(next_byval(at, convention.abi, *instr.args))
        elif instr.op is ops.VA_COPY:
            at.effect(ops.MEMCPY, va_list, instr.args[1], convention.abi.va_list.size)
        else:
            start = start or _save_argument_registers(func, convention)
            saved, named = start
            convention.start_va_list(at, va_list, saved, StackArgument(Area.INCOMING, named.stack), named)
        instr.erase()


def _align_by_hand(func: Function, local: Local) -> None:
    """The stack is not aligned that far, so take more room and skip to a multiple within it."""
    room = func.new_local(array_of(I8, func.module.layout.size(local.content) + local.align), local.name)
    at = Cursor(func.entry.instrs[0])
    skip = at.value(
        ops.AND, at.value(ops.SUB, const(I64, 0), at.value(ops.PTRTOINT, room, type=I64)), local.align - 1
    )
    local.replace_all_uses(at.value(ops.PTRADD, room, skip))
    func.remove_local(local)


def _save_argument_registers(func: Function, convention: Convention) -> tuple[Value, Assignment]:
    """Take the registers that no parameter uses as further parameters, and store them."""
    named = convention.assign([(p.type, p.passing) for p in func.signature.params], func.module.layout)
    saved = func.new_local(array_of(I8, convention.save_area_size), "saved_registers", STACK_ALIGN)
    at, ints = Cursor(func.entry.instrs[0]), len(convention.int_arguments)
    spare: list[tuple[Type, int]] = [(I64, 8 * n) for n in range(named.ints, ints)]
    spare += [(F64, 8 * ints + 16 * n) for n in range(named.floats, len(convention.float_arguments))]
    for type_, offset in spare:
        at.effect(ops.STORE, at.offset(saved, offset), _add_param(func, len(func.params), Param(type_)))
    return saved, named
