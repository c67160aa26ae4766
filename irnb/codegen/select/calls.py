"""Select calls, returns and parameters, by the target's convention."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from irnb.codegen.convention import Assignment, Piece
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, Area, R, Slot
from irnb.codegen.select.operands import Operands
from irnb.ir import ops
from irnb.ir.instructions import Call
from irnb.ir.signature import Passing
from irnb.ir.types import IntType, int_type
from irnb.ir.values import Const, Reg, Symbol, Value, const_bits
from irnb.passes.utils.aggregates import PACK


class Calls(Operands, ABC):
    # What a target provides, or may change

    @abstractmethod
    def extend(self, result: int, value: Value, signed: bool, size: int) -> None:
        """Emit an extension of an integer to `size` bytes; one with zeros fills the register."""

    def before_variadic_call(self, assignment: Assignment) -> list[R]:
        """Emit what a variadic callee expects, and give the registers that this sets."""
        return []

    def can_jump(self, call: Call, assignment: Assignment) -> bool:
        """Whether the arguments of a tail call have somewhere to go once the frame is gone."""
        return not assignment.stack

    def store_argument(self, slot: Slot, scalar: Value | int) -> None:
        self.copy(slot, scalar, "stack argument")

    def load_parameter(self, virtual: int, slot: Slot) -> None:
        self.copy(virtual, slot, "parameter")

    def emit_call(self, call: Call, callee: Symbol | R, read: Sequence[R]) -> None:
        """Emit the `CALL`, and take its result."""
        results = self.target.convention.results(call.type, self.layout) or []
        self.emit(mir.CALL, callee, implicit=[*read, *(R(register, 8, DEF) for register in results)])
        if call.result is not None:
            for number, virtual in self.wanted(call.result, len(results)):
                self.copy(virtual, results[number], "result")

    def emit_return(self, registers: list[int], scalars: list[Value | int]) -> None:
        for register, scalar in zip(registers, scalars, strict=True):
            self.copy(register, scalar, "result")
        self.emit(mir.RETURN, implicit=[R(register) for register in registers])

    # Calls

    def _assign(self, call: Call) -> Assignment:
        arguments = [(arg.type, passing) for arg, passing in zip(call.args[1:], call.passing, strict=True)]
        return self.target.convention.assign(arguments, self.layout)

    def jumps(self, call: Call) -> bool:
        """Whether a tail call can be a jump: it needs no frame, and its result is ours as it is."""
        own, callee = self.func.signature, call.callee
        if not call.is_tail or self.result.reentered or not self.can_jump(call, self._assign(call)):
            return False
        if own.result_passing.extend and (
            callee is None or callee.signature.result_passing != own.result_passing
        ):
            return False
        return not any(param.passing.sret for param in own.params)

    def _scalars(self, value: Value, passing: Passing, clean: bool = False) -> list[Value | int]:
        if value.instr is not None and value.instr.op is PACK:
            return list(value.instr.args)
        if len(parts := self.target.convention.parts(value.type, self.layout)) > 1:
            return [self._part(value, number, part) for number, part in enumerate(parts)]
        signed = passing.extend == "signext"
        if not isinstance(value.type, IntType) or value.type.bits >= 32 or not (passing.extend or clean):
            return [value]
        if isinstance(value, Const):
            return [const_bits(int_type(8 * self.word), value.signed if signed else value.bits)]
        wide = self.temporary()
        self.extend(wide, value, signed, 4)
        return [wide]

    def _stack_slot(self, area: Area, piece: Piece) -> Slot:
        return Slot(self.target.convention.stack_size(piece.type), area=area, offset=piece.offset)

    def _select_call(self, call: Call) -> None:
        assignment, callee, jumps = self._assign(call), call.callee, self.jumps(call)
        foreign = callee is None or callee.is_external or callee.signature.variadic
        moves = [
            (piece, scalar)
            for arg, passing, pieces in zip(call.args[1:], call.passing, assignment.pieces, strict=True)
            if passing.byval is None
            for piece, scalar in zip(pieces, self._scalars(arg, passing, foreign), strict=True)
        ]
        read = []
        for piece, scalar in moves:
            if piece.register is None:
                self.store_argument(
                    self._stack_slot(Area.INCOMING if jumps else Area.OUTGOING, piece), scalar
                )
        for piece, scalar in moves:
            if piece.register is not None:
                self.copy(piece.register, scalar, "argument")
                read.append(R(piece.register))
        address = call.args[0]
        if not isinstance(address, Symbol) or address.offset:
            self.copy(self.target.call_register, address, "callee")
        if callee.signature.variadic if callee else call.flags & ops.INDIRECT:
            read += self.before_variadic_call(assignment)
        operand = (
            address if isinstance(address, Symbol) and not address.offset else R(self.target.call_register)
        )
        if jumps:
            self.emit(mir.TAIL_CALL, operand, implicit=read)
            return
        self.result.makes_calls = True
        if assignment.stack:  # every store of an argument is a word wide, the last one too
            self.result.outgoing_size = max(self.result.outgoing_size, assignment.stack + self.word - 4)
        self.emit_call(call, operand, read)

    def wanted(self, reg: Reg, count: int) -> list[tuple[int, int]]:
        """The number and register of each of the `count` parts of a value that has been asked for."""
        if reg in self._registers:
            return [(0, self._registers[reg])]
        return [(n, self._parts[reg, n]) for n in range(count) if (reg, n) in self._parts]

    # The function's own ends

    def _select_return(self, args: list[Value]) -> None:
        convention, signature = self.target.convention, self.func.signature
        if not args and convention.sret_register is None:
            args = [reg for reg, p in zip(self.func.params, signature.params, strict=True) if p.passing.sret]
        registers = (convention.results(args[0].type, self.layout) or []) if args else []
        self.emit_return(registers, self._scalars(args[0], signature.result_passing) if args else [])

    def _receive_parameters(self) -> None:
        params = [(param.type, param.passing) for param in self.func.signature.params]
        assigned = self.target.convention.assign(params, self.layout).pieces
        arrivals = [
            (virtual, pieces[number])
            for reg, pieces in zip(self.func.params, assigned, strict=True)
            for number, virtual in self.wanted(reg, len(pieces))
        ]
        for virtual, piece in sorted(arrivals, key=lambda pair: pair[1].register is None):
            if piece.register is None:
                self.load_parameter(virtual, self._stack_slot(Area.INCOMING, piece))
            else:
                self.copy(virtual, piece.register, "parameter")
