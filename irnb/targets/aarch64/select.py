"""Instruction patterns for AArch64."""

from __future__ import annotations

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, LATE, TIED, Mem, MFunction, Operand, R, Slot
from irnb.codegen.select import Selector, is_float, size_of
from irnb.codegen.target import Target
from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.types import I32, PTR, ByteType, FloatType, IntType
from irnb.ir.values import Const, Local, Value
from irnb.targets.aarch64 import immediates
from irnb.targets.aarch64.encoding import OPPOSITE

# fmt: off
_LOGICAL = {ops.AND: "and", ops.OR: "orr", ops.XOR: "eor"}
_WITH_NOT = {ops.AND: "bic", ops.OR: "orn", ops.XOR: "eon"}
_SHIFTS = {ops.SHL: "lsl", ops.LSHR: "lsr", ops.ASHR: "asr", ops.ROTR: "ror"}
_PLAIN = {
    ops.SDIV: "sdiv", ops.UDIV: "udiv", ops.SMULH: "smulh", ops.UMULH: "umulh",
    ops.CTLZ: "clz", ops.BSWAP: "rev", ops.FNEG: "fneg", ops.FABS: "fabs",
    ops.FADD: "fadd", ops.FSUB: "fsub", ops.FMUL: "fmul", ops.FDIV: "fdiv",
    ops.FSQRT: "fsqrt", ops.FPEXT: "fcvt", ops.FPTRUNC: "fcvt", ops.SITOFP: "scvtf", ops.UITOFP: "ucvtf",
    ops.FPTOSI: "fcvtzs", ops.FPTOUI: "fcvtzu", ops.BITCAST: "fmov",
}
_CONDITIONS = {
    ops.EQ: "eq", ops.NE: "ne", ops.SLT: "lt", ops.SLE: "le", ops.SGT: "gt", ops.SGE: "ge",
    ops.ULT: "lo", ops.ULE: "ls", ops.UGT: "hi", ops.UGE: "hs", ops.SADDO: "vs", ops.SSUBO: "vs",
    # After fcmp, NaN sets C and V. fone and fueq take one more instruction.
    ops.FOEQ: "eq", ops.FUNE: "ne", ops.FOLT: "mi", ops.FOLE: "ls", ops.FOGT: "gt", ops.FOGE: "ge",
    ops.FULT: "lt", ops.FULE: "le", ops.FUGT: "hi", ops.FUGE: "pl", ops.FORD: "vc", ops.FUNO: "vs",
    ops.FUEQ: "eq", ops.FONE: "ne",
}
# fmt: on
_ACCESS = {1: "b", 2: "h", 4: "", 8: ""}


def is_native(instr: Instr) -> bool:
    op, args = instr.op, instr.args
    if op is ops.BITEXTRACT or op is ops.BITINSERT:
        field = instr.type if op is ops.BITEXTRACT else args[1].type
        offset = args[-1]
        fits = isinstance(offset, Const) and offset.bits + field.bits <= args[0].type.bits
        return fits and isinstance(field, IntType | ByteType)
    return op is ops.FPTOUI or (op is ops.UITOFP and args[0].type.bits in (32, 64))


def select_function(target: Target, func: Function) -> MFunction:
    return ArmSelector(target, func).run()


class ArmSelector(Selector):
    def select(self, instr: Instr) -> None:
        op, args = instr.op, instr.args
        a, b = (args[0], args[-1]) if args else (instr.reg, instr.reg)
        match op:
            case ops.LOAD:
                size = instr.type.bits // 8
                self.emit("ldr" + _ACCESS[size], self.define(), self._address(a, size))
            case ops.STORE:
                size = b.type.bits // 8
                self.emit("str" + _ACCESS[size], self._or_zero(b), self._address(a, size))
            case ops.ADD | ops.PTRADD | ops.SUB:
                self._add(op, a, b)
            case ops.AND | ops.OR | ops.XOR:
                self._logical(op, a, b)
            case ops.MUL:
                self._multiply(a, b)
            case ops.SHL | ops.LSHR | ops.ASHR | ops.ROTR | ops.ROTL:
                self._shift(op, a, b)
            case ops.ZEXT | ops.SEXT:
                self.extend(self.register(instr.reg), a, op is ops.SEXT, size_of(instr.type))
            case _ if op in _CONDITIONS:
                self.emit("cset", self.define(), self._flags(instr))
            case ops.SELECT:
                self._select(*args)
            case _ if op in _PLAIN:
                self.emit(_PLAIN[op], self.define(), *map(self.use, args))
            case ops.SREM | ops.UREM:
                size, quotient = size_of(a.type), self.temporary()
                dividend, divisor = self.register(a), self.register(b)
                self.emit(
                    "sdiv" if op is ops.SREM else "udiv",
                    R(quotient, size, DEF),
                    R(dividend, size),
                    R(divisor, size),
                )
                self.emit("msub", self.define(), R(quotient, size), R(divisor, size), R(dividend, size))
            case ops.CTTZ:
                size, reversed_ = size_of(a.type), self.temporary()
                self.emit("rbit", R(reversed_, size, DEF), self.use(a))
                self.emit("clz", self.define(), R(reversed_, size))
            case ops.CTPOP:
                self.emit("popcount", self.define(4), R(self.temporary(floating=True), 8, DEF), self.use(a))
            case ops.BITEXTRACT | ops.BITINSERT:
                self._bit_field(instr)
            case ops.STACK_SAVE:
                self.emit("stack_save", self.define())
            case ops.ALLOCA | ops.STACK_RESTORE:
                self.result.moves_stack = True
                self.emit(op.name, *([self.define()] if instr.result else []), self.use(a))
            case _:
                raise AssertionError(f"{op} should have been legalized")

    # Operands

    def _or_zero(self, value: Value) -> R | str:
        if isinstance(value, Const) and not value.bits:
            return "wzr" if size_of(value.type) == 4 else "xzr"
        return self.use(value)

    def _extended(self, value: Value, multi_use: bool = False) -> tuple[Value, str]:
        """An i32 and "sxtw" or "uxtw", if the value is that made 64 bits wide."""
        instr = self.nearby(value) if multi_use else self.sole(value, ops.SEXT, ops.ZEXT)
        if instr and instr.op in (ops.SEXT, ops.ZEXT) and instr.args[0].type is I32 and value.type.bits == 64:
            return instr.args[0], "sxtw" if instr.op is ops.SEXT else "uxtw"
        return value, ""

    def _address(self, pointer: Value, size: int) -> Mem:
        base, offset = self.peel_offset(pointer, 1 << 24)
        if isinstance(base, Local):
            return Mem(self.slot(base), offset, size=size)
        if offset and immediates.is_offset(offset, size):
            return Mem(self.use(base), offset, size=size)
        sum_ = self.nearby(pointer)
        if sum_ is None or sum_.op is not ops.PTRADD or (base is pointer and isinstance(sum_.args[1], Const)):
            return Mem(self.use(pointer), size=size)
        index, shift = self.scaled(sum_.args[1], multi_use=True)
        if 1 << shift not in (1, size):
            if len(sum_.reg.uses) > 1 or self.sole(sum_.args[1], ops.SHL, ops.MUL):
                return Mem(self.use(pointer), size=size)
            index, shift = sum_.args[1], 0
        index, extend = self._extended(index, multi_use=True)
        return Mem(self.use(sum_.args[0]), 0, self.use(index), 1 << shift, size, extend)

    def _shifted(self, value: Value, may_extend: bool = False) -> list[Operand] | None:
        """A second operand that does a shift or extension on the way, if the value is one."""
        inner, shift = self.scaled(value)
        if may_extend and shift <= 4 and (found := self._extended(inner))[1]:
            return [self.use(found[0]), f"{found[1]} #{shift}" if shift else found[1]]
        if shift:
            return [self.use(inner), f"lsl #{shift}"]
        right = self.sole(value, ops.LSHR, ops.ASHR)
        if right is not None and isinstance(count := right.args[1], Const) and count.bits < value.type.bits:
            return [self.use(right.args[0]), f"{_SHIFTS[right.op]} #{count.bits}"]
        return None

    def _arithmetic(
        self, names: tuple[str, str], result: list[Operand], a: Value, b: Value, commutes: bool
    ) -> None:
        """An addition, subtraction or comparison. The second name does the same with `b` negated."""
        if isinstance(b, Const) and immediates.is_arithmetic(amount := abs(b.signed)):
            parts: list[Operand] = [amount] if amount < 4096 else [amount >> 12, "lsl #12"]
            self.emit(names[b.signed < 0], *result, self.use(a), *parts, rule="immediate")
        elif (second := self._shifted(b, may_extend=True)) is not None:
            self.emit(names[0], *result, self.use(a), *second, rule="shifted operand")
        elif commutes and (second := self._shifted(a, may_extend=True)) is not None:
            self.emit(names[0], *result, self.use(b), *second, rule="shifted operand")
        else:
            self.emit(names[0], *result, self.use(a), self.use(b))

    # Integers

    def _add(self, op: ops.Op, a: Value, b: Value) -> None:
        commutes, result = op is not ops.SUB, self.define()
        if commutes and isinstance(a, Const):
            a, b = b, a
        for addend, product in [(a, b), (b, a)][: 1 + commutes]:
            if (
                (factors := self.sole(product, ops.MUL))
                and not self.scaled(product)[1]
                and not isinstance(addend, Const)
            ):
                self._product(
                    "madd" if commutes else "msub", factors.args[0], factors.args[1], self.use(addend)
                )
                return
        if not commutes and isinstance(a, Const) and not a.bits:
            self.emit("neg", result, self.use(b))
        elif a.type is PTR and isinstance(a, Local) and isinstance(b, Const) and 0 <= b.signed < 1 << 24:
            self.emit("address", result, Mem(self.slot(a), b.signed), rule="address in a local")
        else:
            self._arithmetic(("add", "sub") if commutes else ("sub", "add"), [result], a, b, commutes)

    def _multiply(self, a: Value, b: Value) -> None:
        if isinstance(b, Const) and b.bits > 2 and (b.bits - 1).bit_count() == 1:
            shift = f"lsl #{(b.bits - 1).bit_length() - 1}"
            self.emit("add", self.define(), self.use(a), self.use(a), shift, rule="x * (1 + 2^n)")
        else:
            self._product("mul", a, b)

    def _product(self, name: str, a: Value, b: Value, *addend: R) -> None:
        (narrow_a, how), (narrow_b, how_b) = self._extended(a), self._extended(b)
        if how and isinstance(b, Const) and (abs(b.signed) < 1 << 31 if how == "sxtw" else b.bits < 1 << 32):
            how_b = how
        if how and how == how_b:
            self.emit(
                f"{how[0]}{name}l",
                self.define(),
                self.use(narrow_a),
                self.use(narrow_b, 4),
                *addend,
                rule="widening product",
            )
        else:
            self.emit(name, self.define(), self.use(a), self.use(b), *addend)

    def _logical(self, op: ops.Op, a: Value, b: Value) -> None:
        name, result = _LOGICAL[op], self.define()
        if isinstance(b, Const):
            right = self.sole(a, ops.LSHR) if op is ops.AND and b.bits and not b.bits & (b.bits + 1) else None
            if (
                right
                and isinstance(start := right.args[1], Const)
                and start.bits + b.bits.bit_length() <= a.type.bits
            ):
                self.emit(
                    "ubfx", result, self.use(right.args[0]), start.bits, b.bits.bit_length(), rule="bit field"
                )
            elif immediates.is_logical(b.bits, result.size * 8):
                self.emit(name, result, self.use(a), b.bits, rule="immediate")
            elif op is ops.XOR and b.signed == -1:
                self.emit("mvn", result, self.use(a))
            else:
                self.emit(name, result, self.use(a), self.use(b))
            return
        for first, second in ((a, b), (b, a)):
            if (
                (flip := self.sole(second, ops.XOR))
                and isinstance(mask := flip.args[1], Const)
                and mask.signed == -1
            ):
                self.emit(
                    _WITH_NOT[op], result, self.use(first), self.use(flip.args[0]), rule="inverted operand"
                )
                return
            if (shifted := self._shifted(second)) is not None:
                self.emit(name, result, self.use(first), *shifted, rule="shifted operand")
                return
        self.emit(name, result, self.use(a), self.use(b))

    def _shift(self, op: ops.Op, value: Value, count: Value) -> None:
        result = self.define()
        width, name = result.size * 8, _SHIFTS.get(op, "ror")
        if isinstance(count, Const):
            amount = (-count.bits if op is ops.ROTL else count.bits) % width
            narrow, how = self._extended(value) if op is ops.SHL and 0 < amount <= 32 else (value, "")
            if how:
                self.emit(f"{how[0]}bfiz", result, self.use(narrow, 8), amount, 32, rule="extend and shift")
            else:
                self.emit(name, result, self.use(value), amount)
        elif op is ops.ROTL:
            negated = self.temporary()
            self.emit("neg", R(negated, result.size, DEF), self.use(count))
            self.emit(name, result, self.use(value), R(negated, result.size))
        else:
            masked = self.sole(count, ops.AND)
            if (
                masked
                and value.type.bits == width
                and isinstance(mask := masked.args[1], Const)
                and mask.bits == width - 1
            ):
                count = masked.args[0]  # the hardware masks it just so
            self.emit(name, result, self.use(value), self.use(count))

    def extend(self, result: int, value: Value, signed: bool, size: int) -> None:
        bits = value.type.bits
        if signed and (load := self.loaded(value)):
            name = "ldrs" + (_ACCESS[bits // 8] or "w")
            self.emit(
                name, R(result, size, DEF), self._address(load.args[0], bits // 8), rule="extending load"
            )
            return
        value, start = self.field(value)
        if not start and bits in (8, 16, 32):
            name = ("sxt" if signed else "uxt") + (_ACCESS[bits // 8] or "w")
            self.emit(
                "mov" if name == "uxtw" else name, R(result, size if signed else 4, DEF), self.use(value, 4)
            )
        elif signed and size == 4 and start + bits > 32:
            wide = self.temporary()  # a 32-bit result must leave the upper half clear
            self.emit("sbfx", R(wide, 8, DEF), self.use(value, 8), start, bits)
            self.emit("mov", R(result, 4, DEF), R(wide, 4))
        else:
            size = 8 if start + bits > 32 else size
            self.emit("sbfx" if signed else "ubfx", R(result, size, DEF), self.use(value, size), start, bits)

    def _bit_field(self, instr: Instr) -> None:
        whole, offset = instr.args[0], instr.args[-1]
        assert isinstance(offset, Const)
        size = size_of(whole.type)
        if instr.op is ops.BITEXTRACT:
            self.emit("ubfx", self.define(size), self.use(whole), offset.bits, instr.type.bits)
            return
        name, field, start = "bfi", instr.args[1], offset.bits
        width = field.type.bits
        if (
            not start
            and (taken := self.sole(field, ops.BITEXTRACT))
            and isinstance(source := taken.args[1], Const)
        ):
            name, field, start = "bfxil", taken.args[0], source.bits
            size = max(size, size_of(field.type))
        self.emit(
            name,
            self.define(size),
            self.use(whole, size),
            self.use(field, size, LATE),
            start,
            width,
            tie=TIED,
        )

    # Conditions

    def _flags(self, test: Instr) -> str:
        """Emit a comparison, and give the condition under which it holds."""
        op, (a, b) = test.op, test.args
        if isinstance(a, Const) and op.swapped is not None:
            op, a, b = op.swapped, b, a
        is_zero = isinstance(b, Const) and not b.bits
        if isinstance(a.type, FloatType):
            self.emit("fcmp", self.use(a), "#0.0" if is_zero else self.use(b), rule="compare")
            if op in (ops.FONE, ops.FUEQ):  # make NaN read as equal
                self.emit("fccmp", self.use(a), self.use(b), 4, "vc", rule="compare")
        elif op in (ops.SADDO, ops.SSUBO):
            self.emit("cmn" if op is ops.SADDO else "cmp", self.use(a), self.use(b))
        elif is_zero and op in (ops.EQ, ops.NE) and (masked := self.sole(a, ops.AND)):
            mask = masked.args[1]
            fits = isinstance(mask, Const) and immediates.is_logical(mask.bits, a.type.bits)
            self.emit(
                "tst",
                self.use(masked.args[0]),
                mask.bits if isinstance(mask, Const) and fits else self.use(mask),
                rule="test bits",
            )
        else:
            self._arithmetic(("cmp", "cmn"), [], a, b, commutes=op in (ops.EQ, ops.NE))
        return _CONDITIONS[op]

    def _condition(self, value: Value) -> str:
        test = self.nearby(value)
        if test is not None and test.op in _CONDITIONS:
            return self._flags(test)
        self.emit("tst", self.use(value), 1, rule="test a boolean")
        return "ne"

    def _select(self, condition: Value, a: Value, b: Value) -> None:
        if is_float(a):
            self.emit("fcsel", self.define(), self.use(a), self.use(b), self._condition(condition))
            return
        for kept, changed, inverted in ((a, b, False), (b, a, True)):
            step = self.sole(changed, ops.ADD, ops.SUB)
            if step is not None and isinstance(amount := step.args[step.op is ops.ADD], Const):
                if amount.bits == (step.op is ops.ADD):  # x + 1, or 0 - x
                    operands = self._or_zero(kept), self.use(step.args[step.op is ops.SUB])
                    holds = self._condition(condition)
                    name = "csinc" if step.op is ops.ADD else "csneg"
                    self.emit(name, self.define(), *operands, OPPOSITE[holds] if inverted else holds)
                    return
        self.emit("csel", self.define(), self._or_zero(a), self._or_zero(b), self._condition(condition))

    def select_branch(self, condition: Value) -> None:
        test = self.nearby(condition)
        if test is None or test.op not in _CONDITIONS:
            self.emit(mir.BRANCH, "tbnz", self.use(condition), 0, rule="branch on a boolean")
            return
        op, (a, b) = test.op, test.args
        if op in (ops.EQ, ops.NE, ops.SLT, ops.SGE) and isinstance(b, Const) and not b.bits:
            if_set = "nz" if op in (ops.NE, ops.SLT) else "z"
            masked = self.sole(a, ops.AND)
            if op in (ops.SLT, ops.SGE):
                self.emit(mir.BRANCH, "tb" + if_set, self.use(a), a.type.bits - 1, rule="branch on the sign")
            elif masked and isinstance(mask := masked.args[1], Const) and mask.bits.bit_count() == 1:
                self.emit(
                    mir.BRANCH,
                    "tb" + if_set,
                    self.use(masked.args[0]),
                    mask.bits.bit_length() - 1,
                    rule="branch on a bit",
                )
            else:
                self.emit(mir.BRANCH, "cb" + if_set, self.use(a), rule="branch on zero")
        else:
            self.emit(mir.BRANCH, "b." + self._flags(test), rule="compare and branch")

    def store_argument(self, slot: Slot, scalar: Value | int) -> None:
        """A whole word would reach past an array's last element, into the next argument."""
        if slot.offset % 8 and isinstance(scalar, Value):
            size = self.layout.size(scalar.type)
            self.emit(
                "str" + _ACCESS[size], self._or_zero(scalar), Mem(slot, size=size), rule="stack argument"
            )
        else:
            super().store_argument(slot, scalar)

    def select_table(self, index: Value) -> None:
        self.emit(mir.TABLE, self.use(index), rule="jump table")
