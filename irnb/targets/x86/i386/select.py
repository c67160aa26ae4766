"""The instruction patterns that are 32-bit x86's alone: pairs of words, cdecl, and the x87."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from irnb.codegen.convention import Assignment
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, FIRST_VIRTUAL, LATE, Mem, MFunction, Operand, R, Slot
from irnb.codegen.mir.opcodes import Opcode
from irnb.codegen.select import calls
from irnb.codegen.select.calls import CallHooks
from irnb.codegen.select.selection import Selection, is_float, size_of, unwrap
from irnb.codegen.select.walk import Patterns, walk
from irnb.codegen.target import Target
from irnb.ir import ops
from irnb.ir.function import Function, calls_in
from irnb.ir.instructions import Call, Instr
from irnb.ir.types import FloatType, Type
from irnb.ir.values import Const, Local, Symbol, Value
from irnb.targets.x86 import opcodes as x86
from irnb.targets.x86.i386.convention import ST0, popped_by_callee
from irnb.targets.x86.registers import RAX, RBX, RCX, RDX
from irnb.targets.x86.select import (
    address_of,
    by_precision,
    condition_of,
    emit_tied,
    extend,
    min_or_max,
    select_branch,
    select_instruction,
    select_table,
    source_of,
)

_HAVE_A_LOW_BYTE: Final = (RAX, RCX, RDX, RBX)
_MAX_FRAMELESS: Final = 12  # instructions that three registers will do for
_X87 = {  # how each is loaded and stored, and the size of its result
    ops.F64_TO_I64: (x86.FLD, x86.FISTTP, 8),
    ops.I64_TO_F64: (x86.FILD, x86.FSTP, 8),
    ops.I64_TO_F32: (x86.FILD, x86.FSTP, 4),
}


def is_native(instr: Instr) -> bool:
    bits = instr.args[0].type.bits
    if instr.op in ops.INT_COMPARISONS:
        return bits in (8, 16)
    return instr.op in (ops.SMULO, ops.SMULH, ops.UMULH) and bits == 32


def _result_type(call: Call) -> Type:
    """What the callee returns, even if the call ignores it."""
    callee = call.callee
    return callee.signature.result if callee else call.type


def _is_pic(sel: Selection) -> bool:
    """Whether the code is position-independent. Only absolute code has a twin that is."""
    return sel.target.pic is None


def select_function(target: Target, func: Function) -> MFunction:
    sel = Selection(target, func)
    hooks = CallHooks(
        extend,
        can_jump=_can_jump,
        store_argument=_store_argument,
        load_parameter=_load_parameter,
        emit_call=_emit_call,
        emit_return=_emit_return,
    )
    machine = walk(sel, Patterns(_instruction, select_branch, select_table, hooks))
    machine.word = sel.word
    # The prologue finds the global offset table, so no position-independent code can do without it.
    machine.max_frameless = 0 if _is_pic(sel) else _MAX_FRAMELESS
    if any(len(call.args) > 1 and calls.becomes_jump(sel, hooks, call) for call in calls_in(func)):
        machine.homes.clear()  # its arguments overwrite our parameters
    _confine_bytes(machine)
    return machine


def _confine_bytes(func: MFunction) -> None:
    """Only four registers have a low byte. A test with a small mask may as well read a whole one."""
    for block in func.blocks:
        for instr in block.instrs:
            mask = instr.operands[-1] if instr.op is x86.TEST else None
            for operand in instr.regs:
                if operand.size == 1 and isinstance(mask, int) and mask >= 0:
                    operand.size = 4
                elif operand.size == 1 and operand.id >= FIRST_VIRTUAL:
                    func.confined[operand.id] = _HAVE_A_LOW_BYTE


def _instruction(sel: Selection, instr: Instr) -> None:
    op, args = instr.op, instr.args
    if op in (ops.ADD_HIGH, ops.SUB_HIGH):
        _carry(sel, op is ops.ADD_HIGH, *args)
    elif op in (ops.SMULH, ops.UMULH):
        _product(sel, op is ops.SMULH, *args)
    elif op in (ops.FUNNEL_LEFT, ops.FUNNEL_RIGHT):
        _funnel(sel, x86.SHLD if op is ops.FUNNEL_LEFT else x86.SHRD, *args)
    elif op is ops.PAIR_DIVIDE:
        divisor = sel.use(args[2], role=LATE, flexible=True)
        sel.copy(RAX, args[0])
        sel.copy(RDX, args[1])
        sel.emit(x86.DIV, divisor)
        sel.copy(sel.register(instr.reg), RAX)
    elif op in _X87:
        load, store, size = _X87[op]
        sel.emit(load, address_of(sel, args[0], 8))
        sel.emit(store, address_of(sel, args[0], size))
    elif op is ops.SELECT and is_float(instr.reg) and not min_or_max(sel, *args):
        chosen, other = sel.use(args[1], role=LATE), sel.use(args[2])
        sel.emit(x86.MOVAPS_IF, sel.define(), other, chosen, condition_of(sel, args[0]))
    else:
        select_instruction(sel, instr)


# Pairs


def _low_word(sel: Selection, op: ops.Op) -> int | None:
    """The register of the low word that goes with this high one, if it is wanted.

    Its own instruction is then passed over, as if nothing had asked for it.
    """
    low = sel.current.prev
    if low is None or low.op is not op or low.args != sel.current.args[:2]:
        return None
    return sel.registers.pop(low.reg, None)


def _carry(sel: Selection, adds: bool, a: Value, b: Value, a_high: Value, b_high: Value) -> None:
    low = R(_low_word(sel, ops.ADD if adds else ops.SUB) or sel.temporary(), 4, DEF)
    emit_tied(sel, x86.ADD_FLAGS if adds else x86.SUB, low, a, b)
    emit_tied(sel, x86.ADC if adds else x86.SBB, sel.define(), a_high, b_high)


def _product(sel: Selection, signed: bool, a: Value, b: Value) -> None:
    low = _low_word(sel, ops.MUL)
    a, b = (b, a) if isinstance(b, Const) else (a, b)
    factor = source_of(sel, b)
    sel.copy(RAX, a)
    sel.emit(x86.IMUL_WIDE if signed else x86.MUL, factor)
    sel.copy(sel.register(sel.current.reg), RDX)
    if low is not None:
        sel.copy(low, RAX)


def _funnel(sel: Selection, opcode: Opcode, word: Value, entering: Value, count: Value) -> None:
    operands: list[Operand] = [sel.define(), sel.use(word), sel.use(entering, role=LATE)]
    if not isinstance(count, Const):
        sel.copy(RCX, count)
    sel.emit(opcode, *operands, count.bits if isinstance(count, Const) else R(RCX, 1, LATE))


# Calls


def _can_jump(sel: Selection, call: Call, assignment: Assignment) -> bool:
    """The arguments take the place of our own, if they fit there and nothing points into them."""
    own, callee = sel.func.signature, call.callee
    if (
        _is_pic(sel)
        and isinstance(call.args[0], Symbol)
        and not (callee is not None and "internal" in callee.attributes)
    ):
        return False  # the procedure linkage table would need ebx, which has been restored by then
    floats = [isinstance(type_, FloatType) for type_ in (own.result, _result_type(call))]
    if floats[0] != floats[1] or popped_by_callee(call.passing):
        return False
    if not assignment.stack:
        return True
    passing = (*call.passing, *own.passing(len(own.params)))
    if callee is None or callee.is_external or own.variadic or any(p.byval is not None for p in passing):
        return False
    params = [(param.type, param.passing) for param in own.params]
    return assignment.stack <= sel.target.convention.assign(params, sel.layout).stack


def _load_parameter(sel: Selection, virtual: int, slot: Slot) -> None:
    calls.load_parameter(sel, virtual, slot)
    sel.result.homes[virtual] = slot


def _store_argument(sel: Selection, slot: Slot, scalar: Value | int) -> None:
    """An address that must be computed goes through a register."""
    if isinstance(scalar, Value):
        value = unwrap(scalar)
        if isinstance(value, Local) or (isinstance(value, Symbol) and _is_pic(sel)):
            scalar = sel.register(scalar)
    calls.store_argument(sel, slot, scalar)


def _transfer(sel: Selection, type_: Type) -> Mem:
    """The only way between the x87 and an xmm register is through memory."""
    return Mem(sel.temporary_slot("st0"), size=size_of(type_))


def _emit_call(sel: Selection, call: Call, callee: Symbol | R, read: Sequence[R]) -> None:
    result = _result_type(call)
    if not isinstance(result, FloatType):
        calls.emit_call(sel, call, callee, read, popped_by_callee(call.passing))
        return
    sel.emit(mir.CALL, callee, 0)
    if call.result is None or not calls.wanted(sel, call.result, 1):
        sel.emit(x86.FSTP, "st(0)", rule="drop the result")
    else:
        memory = _transfer(sel, result)
        sel.emit(x86.FSTP, memory, rule="result")
        sel.emit(by_precision(result, x86.MOVSS, x86.MOVSD), sel.define(), memory, rule="result")


def _emit_return(sel: Selection, registers: list[int], scalars: list[Value | int]) -> None:
    if registers == [ST0]:
        (value,) = scalars
        assert isinstance(value, Value)
        if isinstance(source := source_of(sel, value), R):
            register, source = sel.use(value), _transfer(sel, value.type)
            store = by_precision(value.type, x86.MOVSS_STORE, x86.MOVSD_STORE)
            sel.emit(store, source, register, rule="result")
        sel.emit(x86.FLD, source, rule="result")
        registers, scalars = [], []
    popped = popped_by_callee(sel.func.signature.passing(1))
    calls.emit_return(sel, registers, scalars, *([popped] if popped else []))
