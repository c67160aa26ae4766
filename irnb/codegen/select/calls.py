"""Select calls, returns and parameters, by the target's convention."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from irnb.codegen.convention import Assignment, Piece
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, Area, R, Slot
from irnb.codegen.select.selection import Selection
from irnb.ir import ops
from irnb.ir.instructions import Call
from irnb.ir.signature import Passing
from irnb.ir.types import PTR, IntType, int_type
from irnb.ir.values import Const, Reg, Symbol, Value, const_bits

# What most targets do


def store_argument(sel: Selection, slot: Slot, scalar: Value | int) -> None:
    sel.copy(slot, scalar, "stack argument")


def load_parameter(sel: Selection, virtual: int, slot: Slot) -> None:
    sel.copy(virtual, slot, "parameter")


def emit_call(sel: Selection, call: Call, callee: Symbol | R, read: Sequence[R], *popped: int) -> None:
    """Emit the `CALL`, and take its result."""
    results = sel.target.convention.results(call.type, sel.layout) or []
    sel.emit(mir.CALL, callee, *popped, implicit=[*read, *[R(register, 8, DEF) for register in results]])
    if call.result is not None:
        for number, virtual in wanted(sel, call.result, len(results)):
            sel.copy(virtual, results[number], "result")


def emit_return(sel: Selection, registers: list[int], scalars: list[Value | int], *popped: int) -> None:
    for register, scalar in zip(registers, scalars, strict=True):
        sel.copy(register, scalar, "result")
    sel.emit(mir.RETURN, *popped, implicit=[R(register) for register in registers])


@dataclass(frozen=True)
class CallHooks:
    """The parts of a call or return that a target may select in its own way."""

    # Emits an extension, signed or not, of an integer to so many bytes. One with zeros fills the register.
    extend: Callable[[Selection, int, Value, bool, int], None]
    # Emits what a variadic callee expects, and gives the registers that this sets.
    before_variadic_call: Callable[[Selection, Assignment], list[R]] = lambda sel, assignment: []
    # Whether the arguments of a tail call have somewhere to go once the frame is gone.
    can_jump: Callable[[Selection, Call, Assignment], bool] = lambda sel, call, places: not places.stack
    store_argument: Callable[[Selection, Slot, Value | int], None] = store_argument
    load_parameter: Callable[[Selection, int, Slot], None] = load_parameter
    emit_call: Callable[[Selection, Call, Symbol | R, Sequence[R]], None] = emit_call
    emit_return: Callable[[Selection, list[int], list[Value | int]], None] = emit_return


# Calls


def _assign(sel: Selection, call: Call) -> Assignment:
    arguments = [(call.args[n].type, passing) for n, passing in enumerate(call.passing, 1)]
    return sel.target.convention.assign(arguments, sel.layout)


def becomes_jump(sel: Selection, hooks: CallHooks, call: Call) -> bool:
    """Whether a tail call can be a jump: it needs no frame, and its result is ours as it is."""
    if not call.is_tail or sel.result.reentered or not hooks.can_jump(sel, call, _assign(sel, call)):
        return False
    own, callee = sel.func.signature, call.callee
    if own.result_passing.extend and (
        callee is None or callee.signature.result_passing != own.result_passing
    ):
        return False
    return not any(param.passing.sret for param in own.params)


def _scalars(
    sel: Selection, hooks: CallHooks, value: Value, passing: Passing, clean: bool = False
) -> list[Value | int]:
    if value.instr is not None and value.instr.op is ops.PACK:
        return list(value.instr.args)
    if value.type is PTR:
        return [value]
    if len(parts := sel.target.convention.parts(value.type, sel.layout)) > 1:
        return [sel.part(value, number, part) for number, part in enumerate(parts)]
    signed = passing.extend == "signext"
    if not isinstance(value.type, IntType) or value.type.bits >= 32 or not (passing.extend or clean):
        return [value]
    if isinstance(value, Const):
        return [const_bits(int_type(8 * sel.word), value.signed if signed else value.bits)]
    wide = sel.temporary()
    hooks.extend(sel, wide, value, signed, 4)
    return [wide]


def _stack_slot(sel: Selection, area: Area, piece: Piece) -> Slot:
    return Slot(sel.target.convention.stack_size(piece.type), area=area, offset=piece.offset)


def select_call(sel: Selection, hooks: CallHooks, call: Call) -> None:
    assignment, callee, jumps = _assign(sel, call), call.callee, becomes_jump(sel, hooks, call)
    foreign = callee is None or callee.is_external or callee.signature.variadic
    moves = []
    for n, passing in enumerate(call.passing):
        if passing.byval is None:
            for part, scalar in enumerate(_scalars(sel, hooks, call.args[n + 1], passing, foreign)):
                moves.append((assignment.pieces[n][part], scalar))
    read = []
    for piece, scalar in moves:
        if piece.register is None:
            hooks.store_argument(
                sel, _stack_slot(sel, Area.INCOMING if jumps else Area.OUTGOING, piece), scalar
            )
    for piece, scalar in moves:
        if piece.register is not None:
            sel.copy(piece.register, scalar, "argument")
            read.append(R(piece.register))
    address = call.args[0]
    if not isinstance(address, Symbol) or address.offset:
        sel.copy(sel.target.call_register, address, "callee")
    if callee.signature.variadic if callee else call.flags & ops.INDIRECT:
        read += hooks.before_variadic_call(sel, assignment)
    operand = address if isinstance(address, Symbol) and not address.offset else R(sel.target.call_register)
    if jumps:
        sel.emit(mir.TAIL_CALL, operand, implicit=read)
        return
    sel.result.makes_calls = True
    if assignment.stack:  # every store of an argument is a word wide, the last one too
        sel.result.outgoing_size = max(sel.result.outgoing_size, assignment.stack + sel.word - 4)
    hooks.emit_call(sel, call, operand, read)


def wanted(sel: Selection, reg: Reg, count: int) -> list[tuple[int, int]]:
    """The number and register of each of the `count` parts of a value that has been asked for."""
    if reg in sel.registers:
        return [(0, sel.registers[reg])]
    return [(n, sel.parts[reg, n]) for n in range(count) if (reg, n) in sel.parts]


# The function's own ends


def select_return(sel: Selection, hooks: CallHooks, args: list[Value]) -> None:
    convention, signature = sel.target.convention, sel.func.signature
    if not args and convention.sret_register is None:
        args = [reg for reg, p in zip(sel.func.params, signature.params, strict=True) if p.passing.sret]
    registers = (convention.results(args[0].type, sel.layout) or []) if args else []
    hooks.emit_return(sel, registers, _scalars(sel, hooks, args[0], signature.result_passing) if args else [])


def receive_parameters(sel: Selection, hooks: CallHooks) -> None:
    params = [(param.type, param.passing) for param in sel.func.signature.params]
    assigned = sel.target.convention.assign(params, sel.layout).pieces
    arrivals = [
        (virtual, pieces[number])
        for reg, pieces in zip(sel.func.params, assigned, strict=True)
        for number, virtual in wanted(sel, reg, len(pieces))
    ]
    for virtual, piece in sorted(arrivals, key=lambda pair: pair[1].register is None):
        if piece.register is None:
            hooks.load_parameter(sel, virtual, _stack_slot(sel, Area.INCOMING, piece))
        else:
            sel.copy(virtual, piece.register, "parameter")
