"""Instruction patterns for both x86 targets.

Two-address instructions are written with three operands and a tie; the emitter adds a move if
the allocator could not put the result where the first operand was. `self.word` is 8 or 4.
"""

from __future__ import annotations

from abc import abstractmethod

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import COMMUTES, DEF, EARLY, LATE, TIED, USE, Mem, Operand, R
from irnb.codegen.select import Selector, is_float, size_of
from irnb.ir import ops
from irnb.ir.instructions import Instr
from irnb.ir.types import F32, I32, I64, PTR, Type
from irnb.ir.values import Const, Local, Symbol, Value, const, const_bits
from irnb.targets.x86.registers import RAX, RCX, RDX

# fmt: off
_ALU = {ops.ADD: "add", ops.PTRADD: "add", ops.SUB: "sub", ops.AND: "and", ops.OR: "or", ops.XOR: "xor"}
_SHIFTS = {ops.SHL: "shl", ops.LSHR: "shr", ops.ASHR: "sar", ops.ROTL: "rol", ops.ROTR: "ror"}
_BIT_COUNTS = {ops.CTLZ: "lzcnt", ops.CTTZ: "tzcnt", ops.CTPOP: "popcnt"}
_SSE = {ops.FADD: "add", ops.FSUB: "sub", ops.FMUL: "mul", ops.FDIV: "div"}
_OVERFLOWS = {ops.SADDO: "add.flags", ops.SSUBO: "sub", ops.SMULO: "imul"}
_CONDITIONS = {
    ops.EQ: "e", ops.NE: "ne", ops.SLT: "l", ops.SLE: "le", ops.SGT: "g", ops.SGE: "ge",
    ops.ULT: "b", ops.ULE: "be", ops.UGT: "a", ops.UGE: "ae",
    # ucomis sets all of ZF, PF and CF for NaN. Comparisons not listed swap their operands.
    ops.FOGT: "a", ops.FOGE: "ae", ops.FULT: "b", ops.FULE: "be", ops.FUEQ: "e", ops.FONE: "ne",
    ops.FORD: "np", ops.FUNO: "p", ops.FOEQ: "e_np", ops.FUNE: "ne_p",
}
# fmt: on
_NEAR = 1 << 24  # an offset that is safe to add to any slot or symbol


def _immediate(value: Value) -> int | None:
    """A constant that fits the 32 sign-extended bits of an instruction."""
    if isinstance(value, Const) and not is_float(value) and -(1 << 31) <= value.signed < 1 << 31:
        return value.signed
    return None


def _suffix(type_: Type) -> str:
    return "ss" if type_ is F32 else "sd"


class X86Selector(Selector):
    @abstractmethod
    def select_floats(self, condition: Value, a: Value, b: Value) -> None:
        """Emit a `select` of floats that is no minimum or maximum."""

    @abstractmethod
    def reaches(self, symbol: Symbol, is_indexed: bool) -> bool:
        """Whether a memory operand can name the symbol, with no register for its address."""

    def select(self, instr: Instr) -> None:
        op, args = instr.op, instr.args
        a, b = (args[0], args[-1]) if args else (instr.reg, instr.reg)
        match op:
            case ops.LOAD:
                self._load(self.define(), a, instr.type)
            case ops.STORE:
                self._store(a, b)
            case ops.ADD | ops.PTRADD if self._lea(instr):
                pass
            case _ if op in _ALU:
                self._arithmetic(op, a, b)
            case ops.MUL:
                self._multiply(a, b)
            case _ if op in _SHIFTS:
                self._shift(_SHIFTS[op], a, b)
            case ops.ZEXT | ops.SEXT:
                self.extend(self.register(instr.reg), a, op is ops.SEXT, size_of(instr.type))
            case _ if op.inverse or op in _OVERFLOWS:
                self._set(instr)
            case ops.SELECT:
                self._select(*args)
            case ops.SDIV | ops.UDIV | ops.SREM | ops.UREM:
                self._divide(op, a, b)
            case ops.SMULH | ops.UMULH:
                self.copy(RAX, a)
                results = [R(RAX), R(RAX, 8, DEF), R(RDX, 8, DEF)]
                self.emit("imul" if op is ops.SMULH else "mul", self.use(b), implicit=results)
                self.copy(self.register(instr.reg), RDX)
            case _ if op in _BIT_COUNTS:
                self.emit(_BIT_COUNTS[op], self.define(), self._source(a))
            case ops.BSWAP:
                self.emit("bswap", self.define(), self.use(a), tie=TIED)
            case ops.ALLOCA:
                self.result.moves_stack = True
                self.emit("alloca", self.define(), self.use(a))
            case ops.STACK_SAVE:
                self.emit("stack_save", self.define())
            case ops.STACK_RESTORE:
                self.result.moves_stack = True
                self.emit("stack_restore", self.use(a))
            case _:
                self._floating(instr, a, b)

    # Operands

    def _bytes(self, type_: Type) -> int:
        """How many an instruction reads or writes for a value in memory."""
        return self.word if type_ is PTR else type_.bits // 8

    def _address(self, pointer: Value, size: int, role: int = USE) -> Mem:
        pointer, offset = self.peel_offset(pointer, _NEAR)
        index, shift = None, 0
        if (sum_ := self.nearby(pointer)) and sum_.op is ops.PTRADD and not isinstance(sum_.args[1], Const):
            scaled, shift = self.scaled(sum_.args[1], multi_use=True)
            scaled, shift = (scaled, shift) if shift <= 3 else (sum_.args[1], 0)
            index = self.use(scaled, 8, role)
            pointer, more = self.peel_offset(sum_.args[0], _NEAR)
            offset += more
        if isinstance(pointer, Local):
            return Mem(self.slot(pointer), offset, index, 1 << shift, size)
        if isinstance(pointer, Symbol) and abs(pointer.offset) < _NEAR:
            if self.reaches(pointer, index is not None):
                return Mem(pointer, offset, index, 1 << shift, size)
        return Mem(self.use(pointer, 8, role), offset, index, 1 << shift, size)

    def _source(self, value: Value, size: int = 0, role: int = USE) -> R | Mem:
        """A register or memory operand. A load that nothing else needs happens right here."""
        size = size or self.width(value)
        if (load := self.loaded(value)) and self._bytes(value.type) == size:
            return self._address(load.args[0], size, role)
        if isinstance(value, Const) and is_float(value) and not self.in_tight_loop():
            return Mem(value.bits.to_bytes(size, "little"), size=size)
        return self.use(value, size, role, flexible=True)

    def _tied(self, name: str, result: R, a: Value, b: Value, commutes: bool) -> None:
        if commutes and (isinstance(a, Const) or self.loaded(a)) and not isinstance(b, Const):
            a, b = b, a
        first, immediate = self.use(a), _immediate(b)
        second: Operand = self._source(b, role=LATE) if immediate is None else immediate
        if isinstance(second, R) and (commutes or second.id == first.id):
            second.role = USE
        self.emit(name, result, first, second, tie=COMMUTES if commutes else TIED)

    # Memory

    def _load(self, result: R, pointer: Value, type_: Type) -> None:
        size = self._bytes(type_)
        name = "mov" + _suffix(type_) if self.result.is_float[result.id] else "mov" if size >= 4 else "movzx"
        self.emit(name, result, self._address(pointer, size))

    def _store(self, pointer: Value, value: Value) -> None:
        size = self._bytes(value.type)
        if isinstance(value, Const) and is_float(value) and size <= self.word:
            value = const_bits(I32 if size == 4 else I64, value.bits)
        update = self.sole(value, ops.ADD, ops.PTRADD, ops.SUB, ops.AND, ops.OR, ops.XOR)
        if update is not None and not self.current.flags:
            orders = [update.args, update.args[::-1]] if update.op.swapped else [update.args]
            for old, change in orders:
                if (load := self.loaded(old)) and load.args[0] is pointer:
                    operand = self._register_or_immediate(change, size)
                    self.emit(
                        _ALU[update.op], self._address(pointer, size), operand, rule="read, modify, write"
                    )
                    return
        name = "mov" + _suffix(value.type) if is_float(value) else "mov"
        self.emit(name, self._address(pointer, size), self._register_or_immediate(value, size))

    def _register_or_immediate(self, value: Value, size: int) -> R | int:
        immediate = _immediate(value)
        return self.use(value, size) if immediate is None else immediate

    # Integers

    def _lea(self, instr: Instr) -> bool:
        """One `lea` for a sum that would take two instructions or more."""
        if instr.op is ops.PTRADD and isinstance(instr.args[0], Local):
            self.emit("lea", self.define(), self._address(instr.reg, 0), rule="address in a local")
            return True
        terms = list(instr.args)
        for _ in range(2):
            for term in terms[:]:
                inner = self.sole(term, ops.ADD, ops.PTRADD)
                if inner is not None and sum(_immediate(each) is None for each in terms + inner.args) <= 3:
                    terms.remove(term)
                    terms += inner.args
        variables = [term for term in terms if _immediate(term) is None]
        offset = sum(_immediate(term) or 0 for term in terms)
        scaled = [self.scaled(term) for term in variables]
        best = next((n for n, (_, shift) in enumerate(scaled) if 0 < shift <= 3), None)
        if not variables or abs(offset) >= 1 << 31 or (best is None and len(terms) == 2):
            return False
        index, shift = (variables.pop(), 0) if best is None else scaled[best]
        if best is not None:
            del variables[best]
        base = self.use(variables[0], 8) if variables else None
        address = (
            Mem(base, offset, self.use(index, 8), 1 << shift)
            if base or shift
            else Mem(self.use(index, 8), offset)
        )
        self.emit("lea", self.define(), address, rule="base + index * scale + offset")
        return True

    def _arithmetic(self, op: ops.Op, a: Value, b: Value) -> None:
        result = self.define()
        if op is ops.SUB and isinstance(a, Const) and not a.bits:
            self.emit("neg", result, self.use(b), tie=TIED)
        elif op is ops.XOR and _immediate(b) == -1:
            self.emit("not", result, self.use(a), tie=TIED)
        elif op is ops.AND and isinstance(b, Const) and b.bits in (0xFF, 0xFFFF, 0xFFFFFFFF):
            size = b.bits.bit_length() // 8
            self.emit("mov" if size == 4 else "movzx", self.define(4), self.use(a, size, flexible=True))
        else:
            if op is ops.AND and isinstance(b, Const):
                b = const_bits(
                    I32 if result.size == 4 else I64, b.bits
                )  # so that the junk above is cleared too
            self._tied(_ALU[op], result, a, b, commutes=op is not ops.SUB)

    def _multiply(self, a: Value, b: Value) -> None:
        if isinstance(a, Const):
            a, b = b, a
        factor = _immediate(b)
        if factor in (3, 5, 9):
            address = Mem(self.use(a, 8), 0, self.use(a, 8), factor - 1)
            self.emit("lea", self.define(), address, rule=f"x * {factor} = x + x * {factor - 1}")
        elif factor is not None and factor > 6 and 1 in ((factor - 1).bit_count(), (factor + 1).bit_count()):
            is_sum, result, shifted = (factor - 1).bit_count() == 1, self.define(), self.temporary()
            name, rule = ("add", "x * (2^n + 1)") if is_sum else ("sub", "x * (2^n - 1)")
            count = factor.bit_length() - is_sum
            self.emit("shl", R(shifted, result.size, DEF), self.use(a), count, tie=TIED, rule=rule)
            self.emit(name, result, R(shifted, result.size), self.use(a, role=LATE), tie=TIED, rule=rule)
        elif factor is not None:
            self.emit("imul", self.define(), self._source(a), factor)
        else:
            self._tied("imul", self.define(), a, b, commutes=True)

    def _shift(self, name: str, value: Value, count: Value) -> None:
        result = self.define()
        if isinstance(count, Const):
            self.emit(name, result, self.use(value), count.bits % (result.size * 8), tie=TIED)
            return
        masked = self.sole(count, ops.AND)
        if masked and value.type.bits >= 32 and masked.args[1] is const(count.type, result.size * 8 - 1):
            count = masked.args[0]  # the hardware masks it just so
        shifted = self.use(value)
        self.copy(RCX, count)
        self.emit(name, result, shifted, R(RCX, 1, LATE), tie=TIED)

    def _divide(self, op: ops.Op, a: Value, b: Value) -> None:
        size, divisor = size_of(a.type), self.use(b, role=LATE, flexible=True)
        self.copy(RAX, a)
        signed = op in (ops.SDIV, ops.SREM)
        if signed:
            self.emit("cqo" if size == 8 else "cdq", implicit=[R(RAX), R(RDX, 8, DEF)])
        else:
            self.copy(RDX, const(I32, 0))
        self.emit(
            "idiv" if signed else "div", divisor, implicit=[R(RAX), R(RDX), R(RAX, 8, DEF), R(RDX, 8, DEF)]
        )
        self.copy(self.register(self.current.reg), RAX if op in (ops.SDIV, ops.UDIV) else RDX)

    def extend(self, result: int, value: Value, signed: bool, size: int) -> None:
        bits = value.type.bits
        if bits in (8, 16, 32):
            name = ("movsxd" if signed else "mov") if bits == 32 else "movsx" if signed else "movzx"
            self.emit(name, R(result, size if signed else 4, DEF), self._source(value, bits // 8))
        elif bits < 32 and not signed:
            self.emit("and", R(result, 4, DEF), self.use(value), value.type.mask, tie=TIED)
        else:
            size = size if signed else self.word
            raised, slack = self.temporary(), size * 8 - bits
            whole, start = self.field(value)
            whole, start = (whole, start) if start <= slack else (value, 0)
            self.emit("shl", R(raised, size, DEF), self.use(whole, size), slack - start, tie=TIED)
            self.emit("sar" if signed else "shr", R(result, size, DEF), R(raised, size), slack, tie=TIED)

    # Conditions

    def _flags(self, test: Instr) -> str:
        """Emit a comparison, and give the condition under which it holds."""
        op, (a, b) = test.op, test.args
        if op in _OVERFLOWS:
            self._tied(_OVERFLOWS[op], R(self.temporary(), size_of(a.type), DEF), a, b, op is not ops.SSUBO)
            return "o"
        if op not in _CONDITIONS or (isinstance(a, Const) and op.swapped in _CONDITIONS):
            assert op.swapped is not None
            op, a, b = op.swapped, b, a
        size, immediate = self._bytes(a.type), _immediate(b)
        if is_float(a):
            self.emit("ucomi" + _suffix(a.type), self.use(a), self._source(b), rule="compare")
        elif immediate == 0 and (masked := self.sole(a, ops.AND)):
            mask = self._register_or_immediate(masked.args[1], size)
            tested = (
                self._source(masked.args[0], size)
                if isinstance(mask, int)
                else self.use(masked.args[0], size)
            )
            self.emit("test", tested, mask, rule="test bits")
        elif immediate == 0 and not self.loaded(a):
            self.emit("test", self.use(a, size), self.use(a, size), rule="compare with zero")
        elif immediate is not None or self.loaded(a):
            self.emit("cmp", self._source(a, size), self._register_or_immediate(b, size), rule="compare")
        else:
            self.emit("cmp", self.use(a, size), self._source(b, size), rule="compare")
        return _CONDITIONS[op]

    def _condition(self, value: Value, for_branch: bool = False) -> str:
        test = self.nearby(value)
        if test is not None and (test.op.inverse or test.op in _OVERFLOWS):
            if for_branch or test.op not in (ops.FOEQ, ops.FUNE):
                return self._flags(test)
        self.emit("test", self.use(value, 1, flexible=True), 1, rule="test a boolean")
        return "ne"

    def _set(self, test: Instr) -> None:
        byte = self.temporary()
        if test.op in (ops.FOEQ, ops.FUNE):  # two flags, so a mask is simpler
            a, b = test.args
            mask, name = self.temporary(floating=True), "cmpeq" if test.op is ops.FOEQ else "cmpneq"
            self._tied(name + _suffix(a.type), R(mask, size_of(a.type), DEF), a, b, commutes=True)
            self.emit("movd", R(byte, 4, DEF), R(mask))
            self.emit("and", self.define(), R(byte, 4), 1, tie=TIED)
        else:
            self.emit("set" + self._flags(test), R(byte, 1, DEF))
            self.emit("movzx", self.define(), R(byte, 1))

    def _select(self, condition: Value, a: Value, b: Value) -> None:
        if not is_float(a):
            chosen, other = self.use(a, flexible=True), self.use(b)
            self.emit("cmov" + self._condition(condition), self.define(), other, chosen, tie=COMMUTES)
            return
        test = self.nearby(condition)
        if test is not None and test.op in (ops.FOLT, ops.FOGT) and test.args in ([a, b], [b, a]):
            name = "min" if (test.op is ops.FOLT) == (test.args[0] is a) else "max"
            self._tied(name + _suffix(a.type), self.define(), a, b, commutes=False)
        else:
            self.select_floats(condition, a, b)

    def select_branch(self, condition: Value) -> None:
        self.emit(mir.BRANCH, self._condition(condition, for_branch=True), rule="compare and branch")

    def select_table(self, index: Value) -> None:
        self.emit(mir.TABLE, R(self.temporary(), 8, EARLY), self.use(index), rule="jump table")

    # Floats

    def _floating(self, instr: Instr, a: Value, b: Value) -> None:
        op, result = instr.op, self.define()
        match op:
            case ops.FADD | ops.FSUB | ops.FMUL | ops.FDIV:
                self._tied(_SSE[op] + _suffix(a.type), result, a, b, commutes=op.swapped is not None)
            case ops.FNEG | ops.FABS:
                sign = 1 << (a.type.bits - 1)
                mask = Mem((sign if op is ops.FNEG else sign - 1).to_bytes(16, "little"), size=16)
                self.emit("xorps" if op is ops.FNEG else "andps", result, self.use(a), mask, tie=TIED)
            case ops.FSQRT:
                self.emit("sqrt" + _suffix(a.type), result, self._source(a))
            case ops.FPEXT | ops.FPTRUNC:
                self.emit(f"cvt{_suffix(a.type)}2{_suffix(instr.type)}", result, self._source(a))
            case ops.SITOFP:
                self.emit("cvtsi2" + _suffix(instr.type), result, self._source(a))
            case ops.FPTOSI:
                self.emit(f"cvtt{_suffix(a.type)}2si", result, self._source(a))
            case ops.BITCAST:
                self.emit("movd" if a.type.bits == 32 else "movq", result, self.use(a))
            case _:
                raise AssertionError(f"{op} should have been legalized")
