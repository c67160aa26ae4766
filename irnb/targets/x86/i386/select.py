"""The instruction patterns that are 32-bit x86's alone: pairs of words, cdecl, and the x87."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Final

from irnb.analysis.calls import calls_in
from irnb.codegen.convention import Assignment
from irnb.codegen.lower import pairs, words
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, FIRST_VIRTUAL, LATE, TIED, Mem, MFunction, Operand, R, Slot
from irnb.codegen.select import size_of
from irnb.ir import ops
from irnb.ir.instructions import Call, Instr
from irnb.ir.types import FloatType, Type
from irnb.ir.values import Const, Local, Symbol, Value
from irnb.targets.x86.i386.abi import ST0, popped_by_callee
from irnb.targets.x86.registers import RAX, RBX, RCX, RDX
from irnb.targets.x86.select import X86Selector

_HAVE_A_LOW_BYTE: Final = (RAX, RCX, RDX, RBX)
_CONDITIONS = {words.PAIR_ULT: "b", words.PAIR_UGE: "ae", words.PAIR_SLT: "l", words.PAIR_SGE: "ge"}
_X87 = {  # how each is loaded and stored, and the size of its result
    pairs.F64_TO_I64: ("fld", "fisttp", 8),
    pairs.I64_TO_F64: ("fild", "fstp", 8),
    pairs.I64_TO_F32: ("fild", "fstp", 4),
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


class I386Selector(X86Selector):
    most_frameless = 12  # instructions that three registers will do for

    def run(self) -> MFunction:
        func = super().run()
        func.word, func.most_frameless = self.word, self.most_frameless
        for block in func.blocks:
            for instr in block.instrs:
                mask = instr.operands[-1] if instr.op == "test" else None
                for operand in instr.regs:
                    if operand.size == 1 and isinstance(mask, int) and mask >= 0:
                        operand.size = 4
                    elif operand.size == 1 and operand.id >= FIRST_VIRTUAL:
                        func.confined[operand.id] = _HAVE_A_LOW_BYTE
        return func

    def reaches(self, symbol: Symbol, is_indexed: bool) -> bool:
        return True

    def select(self, instr: Instr) -> None:
        op, args = instr.op, instr.args
        if op in (words.ADD_HIGH, words.SUB_HIGH):
            self._carry(op is words.ADD_HIGH, *args)
        elif op in (ops.SMULH, ops.UMULH):
            self._product(op is ops.SMULH, *args)
        elif op in (words.FUNNEL_LEFT, words.FUNNEL_RIGHT):
            self._funnel("shld" if op is words.FUNNEL_LEFT else "shrd", *args)
        elif op is words.PAIR_DIVIDE:
            divisor = self.use(args[2], role=LATE, flexible=True)
            self.copy(RAX, args[0])
            self.copy(RDX, args[1])
            self.emit("div", divisor, implicit=[R(RAX), R(RDX), R(RAX, 8, DEF), R(RDX, 8, DEF)])
            self.copy(self.register(instr.reg), RAX)
        elif op in _X87:
            load, store, size = _X87[op]
            self.emit(load, self._address(args[0], 8))
            self.emit(store, self._address(args[0], size))
        else:
            super().select(instr)

    # Pairs

    def _low_word(self, op: ops.Op) -> int | None:
        """The register of the low word that goes with this high one, if it is wanted.

        Its own instruction is then passed over, as if nothing had asked for it.
        """
        low = self.current.prev
        if low is None or low.op is not op or low.args != self.current.args[:2]:
            return None
        return self._registers.pop(low.reg, None)

    def _carry(self, adds: bool, a: Value, b: Value, a_high: Value, b_high: Value) -> None:
        low = R(self._low_word(ops.ADD if adds else ops.SUB) or self.temporary(), 4, DEF)
        self._tied("add.flags" if adds else "sub", low, a, b, commutes=adds)
        self._tied("adc" if adds else "sbb", self.define(), a_high, b_high, commutes=adds)

    def _product(self, signed: bool, a: Value, b: Value) -> None:
        low = self._low_word(ops.MUL)
        a, b = (b, a) if isinstance(b, Const) else (a, b)
        factor = self._source(b)
        self.copy(RAX, a)
        self.emit("imul" if signed else "mul", factor, implicit=[R(RAX), R(RAX, 8, DEF), R(RDX, 8, DEF)])
        self.copy(self.register(self.current.reg), RDX)
        if low is not None:
            self.copy(low, RAX)

    def _funnel(self, name: str, word: Value, entering: Value, count: Value) -> None:
        operands: list[Operand] = [self.define(), self.use(word), self.use(entering, role=LATE)]
        if not isinstance(count, Const):
            self.copy(RCX, count)
        self.emit(name, *operands, count.bits if isinstance(count, Const) else R(RCX, 1, LATE), tie=TIED)

    def _flags(self, test: Instr) -> str:
        if test.op not in _CONDITIONS:
            return super()._flags(test)
        a, b, a_high, b_high = test.args
        self.emit("cmp", self.use(a), b.signed if isinstance(b, Const) else self._source(b), rule="compare")
        self._tied("sbb", R(self.temporary(), 4, DEF), a_high, b_high, commutes=False)
        return _CONDITIONS[test.op]

    def select_floats(self, condition: Value, a: Value, b: Value) -> None:
        chosen, other = self.use(a, role=LATE), self.use(b)
        self.emit("movaps_if", self.define(), other, chosen, self._condition(condition), tie=TIED)

    # Calls

    def can_jump(self, call: Call, assignment: Assignment) -> bool:
        """The arguments take the place of our own, if they fit there and nothing points into them."""
        own, callee = self.func.signature, call.callee
        floats = [isinstance(type_, FloatType) for type_ in (own.result, _result_type(call))]
        if floats[0] != floats[1] or popped_by_callee(call.passing):
            return False
        if not assignment.stack:
            return True
        passing = (*call.passing, *own.passing(len(own.params)))
        if callee is None or callee.is_external or own.variadic or any(p.byval is not None for p in passing):
            return False
        params = [(param.type, param.passing) for param in own.params]
        return assignment.stack <= self.target.convention.assign(params, self.layout).stack

    @cached_property
    def _overwrites_parameters(self) -> bool:
        return any(len(call.args) > 1 and self.jumps(call) for call in calls_in(self.func))

    def load_parameter(self, virtual: int, slot: Slot) -> None:
        super().load_parameter(virtual, slot)
        if not self._overwrites_parameters:
            self.result.homes[virtual] = slot

    def _needs_register(self, value: Value) -> bool:
        return isinstance(value, Local)

    def store_argument(self, slot: Slot, scalar: Value | int) -> None:
        if isinstance(scalar, Value) and self._needs_register(self.unwrap(scalar)):
            scalar = self.register(scalar)
        super().store_argument(slot, scalar)

    @cached_property
    def _transfer(self) -> Slot:
        """The only way between the x87 and an xmm register is through memory."""
        return self.result.new_slot(name="st0")

    def emit_call(self, call: Call, callee: Symbol | R, read: Sequence[R]) -> None:
        result = _result_type(call)
        if not isinstance(result, FloatType):
            super().emit_call(call, callee, read)
            made = next(instr for instr in reversed(self._code) if instr.op == mir.CALL)
            made.operands = (callee, popped_by_callee(call.passing))
            return
        self.emit(mir.CALL, callee, 0)
        if call.result is None or not self.wanted(call.result, 1):
            self.emit("fstp", "st(0)", rule="drop the result")
        else:
            memory = Mem(self._transfer, size=size_of(result))
            self.emit("fstp", memory, rule="result")
            self.emit("movss" if memory.size == 4 else "movsd", self.define(), memory, rule="result")

    def emit_return(self, registers: list[int], scalars: list[Value | int]) -> None:
        if registers == [ST0]:
            (value,) = scalars
            assert isinstance(value, Value)
            if isinstance(source := self._source(value), R):
                register, source = self.use(value), Mem(self._transfer, size=source.size)
                self.emit("movss" if source.size == 4 else "movsd", source, register, rule="result")
            self.emit("fld", source, rule="result")
            registers, scalars = [], []
        super().emit_return(registers, scalars)
        if popped := popped_by_callee(self.func.signature.passing(1)):
            self._code[-1].operands = (popped,)


class PicSelector(I386Selector):
    """The prologue finds the global offset table, so no part of a function can do without it."""

    most_frameless = 0

    def reaches(self, symbol: Symbol, is_indexed: bool) -> bool:
        return self.target.is_direct(self.func.module, symbol.name)

    def can_jump(self, call: Call, assignment: Assignment) -> bool:
        """A jump through the procedure linkage table would need ebx, which has been restored by then."""
        callee = call.callee
        is_direct = callee is not None and "internal" in callee.attributes
        return (is_direct or not isinstance(call.args[0], Symbol)) and super().can_jump(call, assignment)

    def _needs_register(self, value: Value) -> bool:
        return isinstance(value, Local | Symbol)
