"""Instruction patterns for AArch64."""

from __future__ import annotations

from irnb.codegen.lower.neighbours import are_partners
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, LATE, Mem, MFunction, Operand, R, Shift, Slot
from irnb.codegen.mir.opcodes import Opcode
from irnb.codegen.select import calls
from irnb.codegen.select.calls import CallHooks
from irnb.codegen.select.matching import (
    as_field,
    as_shift,
    counted_test,
    foldable_load,
    nearby,
    peel_offset,
    reads_carry,
    sole,
)
from irnb.codegen.select.selection import Selection, is_float, size_of
from irnb.codegen.select.vectors import bytes_of
from irnb.codegen.select.walk import Patterns, walk
from irnb.codegen.target import Target
from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.types import I32, PTR, ByteType, FloatType, IntType, VectorType
from irnb.ir.values import Const, Local, Value
from irnb.passes.vector.pieces import VECTOR_BYTES
from irnb.passes.vector.scalarize import has_vectors
from irnb.targets.aarch64 import immediates
from irnb.targets.aarch64 import opcodes as arm
from irnb.targets.aarch64.interleaved import store_fields
from irnb.targets.aarch64.opcodes import Cond
from irnb.targets.aarch64.vectors import select_vector

# fmt: off
_LOADS = {1: arm.LDRB, 2: arm.LDRH, 4: arm.LDR, 8: arm.LDR}  # by bytes
_STORES = {1: arm.STRB, 2: arm.STRH, 4: arm.STR, 8: arm.STR}
_SIGNED_LOADS = {8: arm.LDRSB, 16: arm.LDRSH, 32: arm.LDRSW}  # by bits
_SIGN_EXTENSIONS = {8: arm.SXTB, 16: arm.SXTH, 32: arm.SXTW}
_ZERO_EXTENSIONS = {8: arm.UXTB, 16: arm.UXTH, 32: arm.MOV}
_EXTEND_AND_SHIFT = {"sxtw": arm.SBFIZ, "uxtw": arm.UBFIZ}
_WIDENING = {
    "sxtw": {arm.MUL: arm.SMULL, arm.MADD: arm.SMADDL, arm.MSUB: arm.SMSUBL},
    "uxtw": {arm.MUL: arm.UMULL, arm.MADD: arm.UMADDL, arm.MSUB: arm.UMSUBL},
}
_LOGICAL = {ops.AND: arm.AND, ops.OR: arm.ORR, ops.XOR: arm.EOR}
_WITH_NOT = {ops.AND: arm.BIC, ops.OR: arm.ORN, ops.XOR: arm.EON}
_SHIFTS = {ops.SHL: arm.LSL, ops.LSHR: arm.LSR, ops.ASHR: arm.ASR, ops.ROTR: arm.ROR}
_PLAIN = {
    ops.SDIV: arm.SDIV, ops.UDIV: arm.UDIV, ops.SMULH: arm.SMULH, ops.UMULH: arm.UMULH,
    ops.CTLZ: arm.CLZ, ops.BSWAP: arm.REV, ops.FNEG: arm.FNEG, ops.FABS: arm.FABS,
    ops.FADD: arm.FADD, ops.FSUB: arm.FSUB, ops.FMUL: arm.FMUL, ops.FDIV: arm.FDIV,
    ops.FSQRT: arm.FSQRT, ops.FPEXT: arm.FCVT, ops.FPTRUNC: arm.FCVT, ops.SITOFP: arm.SCVTF,
    ops.UITOFP: arm.UCVTF, ops.FPTOSI: arm.FCVTZS, ops.FPTOUI: arm.FCVTZU, ops.BITCAST: arm.FMOV,
}
_CONDITIONS = {
    ops.EQ: Cond.EQ, ops.NE: Cond.NE, ops.SADDO: Cond.VS, ops.SSUBO: Cond.VS,
    ops.SLT: Cond.LT, ops.SLE: Cond.LE, ops.SGT: Cond.GT, ops.SGE: Cond.GE,
    ops.ULT: Cond.LO, ops.ULE: Cond.LS, ops.UGT: Cond.HI, ops.UGE: Cond.HS,
    # After fcmp, NaN sets C and V. fone and fueq take one more instruction.
    ops.FOLT: Cond.MI, ops.FOLE: Cond.LS, ops.FOGT: Cond.GT, ops.FOGE: Cond.GE, ops.FOEQ: Cond.EQ,
    ops.FULT: Cond.LT, ops.FULE: Cond.LE, ops.FUGT: Cond.HI, ops.FUGE: Cond.PL, ops.FUNE: Cond.NE,
    ops.FORD: Cond.VC, ops.FUNO: Cond.VS, ops.FUEQ: Cond.EQ, ops.FONE: Cond.NE,
}
# fmt: on


def is_native(instr: Instr) -> bool:
    op, args = instr.op, instr.args
    if op is ops.BITEXTRACT or op is ops.BITINSERT:
        field = instr.type if op is ops.BITEXTRACT else args[1].type
        offset = args[-1]
        fits = isinstance(offset, Const) and offset.bits + field.bits <= args[0].type.bits
        return fits and isinstance(field, IntType | ByteType)
    return op is ops.FPTOUI or (op is ops.UITOFP and args[0].type.bits in (32, 64))


def select_function(target: Target, func: Function) -> MFunction:
    hooks = CallHooks(_extend, store_argument=_store_argument)
    return walk(Selection(target, func), Patterns(_instruction, _branch, _table, hooks))


def _instruction(sel: Selection, instr: Instr) -> None:
    op, args = instr.op, instr.args
    a, b = (args[0], args[-1]) if args else (instr.reg, instr.reg)
    match op:
        case ops.LOAD if isinstance(instr.type, VectorType):
            sel.emit(arm.LDR, sel.define(bytes_of(instr.type)), _address(sel, a, bytes_of(instr.type)))
        case ops.STORE if b.instr and b.instr.op in ops.INTERLEAVES.values():
            store_fields(sel, instr, b.instr)
        case ops.STORE if isinstance(b.type, VectorType):
            sel.emit(arm.STR, sel.use(b, bytes_of(b.type)), _address(sel, a, bytes_of(b.type)))
        case _ if has_vectors(instr):
            select_vector(sel, instr)
        case ops.LOAD:
            size = instr.type.bits // 8
            sel.emit(_LOADS[size], sel.define(), _address(sel, a, size))
        case ops.STORE:
            size = b.type.bits // 8
            sel.emit(_STORES[size], _or_zero(sel, b), _address(sel, a, size))
        case ops.ADD if instr in sel.sets_flags:
            sel.emit(arm.ADDS, sel.define(), sel.use(a), sel.use(b))
        case ops.ADD | ops.PTRADD | ops.SUB:
            _add(sel, op, a, b)
        case ops.AND | ops.OR | ops.XOR:
            _logical(sel, op, a, b)
        case ops.MUL:
            _multiply(sel, a, b)
        case ops.SHL | ops.LSHR | ops.ASHR | ops.ROTR | ops.ROTL:
            _shift(sel, op, a, b)
        case ops.ZEXT | ops.SEXT:
            _extend(sel, sel.register(instr.reg), a, op is ops.SEXT, size_of(instr.type))
        case _ if op in _CONDITIONS:
            sel.emit(arm.CSET, sel.define(), _flags(sel, instr))
        case ops.SELECT:
            _select(sel, *args)
        case _ if op in _PLAIN:
            sel.emit(_PLAIN[op], sel.define(), *map(sel.use, args))
        case ops.SREM | ops.UREM if instr.prev and are_partners(instr.prev, instr):
            sel.emit(arm.MSUB, sel.define(), sel.use(instr.prev.reg), sel.use(b), sel.use(a))
        case ops.SREM | ops.UREM:
            size, quotient = size_of(a.type), sel.temporary()
            dividend, divisor = sel.register(a), sel.register(b)
            sel.emit(
                arm.SDIV if op is ops.SREM else arm.UDIV,
                R(quotient, size, DEF),
                R(dividend, size),
                R(divisor, size),
            )
            sel.emit(arm.MSUB, sel.define(), R(quotient, size), R(divisor, size), R(dividend, size))
        case ops.CTTZ:
            size, reversed_ = size_of(a.type), sel.temporary()
            sel.emit(arm.RBIT, R(reversed_, size, DEF), sel.use(a))
            sel.emit(arm.CLZ, sel.define(), R(reversed_, size))
        case ops.CTPOP:
            sel.emit(arm.POPCOUNT, sel.define(4), R(sel.temporary(floating=True), 8, DEF), sel.use(a))
        case ops.BITEXTRACT | ops.BITINSERT:
            _bit_field(sel, instr)
        case _:
            raise AssertionError(f"{op} should have been legalized")


# Operands


def _or_zero(sel: Selection, value: Value) -> R | str:
    if isinstance(value, Const) and not value.bits:
        return "wzr" if size_of(value.type) == 4 else "xzr"
    return sel.use(value)


def _extended(sel: Selection, value: Value, multi_use: bool = False) -> tuple[Value, str]:
    """An i32 and "sxtw" or "uxtw", if the value is that made 64 bits wide."""
    instr = nearby(sel, value) if multi_use else sole(sel, value, ops.SEXT, ops.ZEXT)
    if instr and instr.op in (ops.SEXT, ops.ZEXT) and instr.args[0].type is I32 and value.type.bits == 64:
        return instr.args[0], "sxtw" if instr.op is ops.SEXT else "uxtw"
    return value, ""


def _address(sel: Selection, pointer: Value, size: int) -> Mem:
    base, offset = peel_offset(sel, pointer, 1 << 24)
    if isinstance(base, Local):
        return Mem(sel.slot(base), offset, size=size)
    if offset and immediates.is_offset(offset, size):
        return Mem(sel.use(base), offset, size=size)
    sum_ = nearby(sel, pointer)
    if sum_ is None or sum_.op is not ops.PTRADD or (base is pointer and isinstance(sum_.args[1], Const)):
        return Mem(sel.use(pointer), size=size)
    if size == VECTOR_BYTES and any(user.op is ops.PTRADD for user in sum_.reg.uses):
        return Mem(
            sel.use(pointer), size=size
        )  # the sum is made for the next pieces anyway, and they can pair
    index, shift = as_shift(sel, sum_.args[1], multi_use=True)
    if 1 << shift not in (1, size):
        if len(sum_.reg.uses) > 1 or sole(sel, sum_.args[1], ops.SHL, ops.MUL):
            return Mem(sel.use(pointer), size=size)
        index, shift = sum_.args[1], 0
    index, extend = _extended(sel, index, multi_use=True)
    return Mem(sel.use(sum_.args[0]), 0, sel.use(index), 1 << shift, size, extend)


def _shifted(sel: Selection, value: Value, may_extend: bool = False) -> list[Operand] | None:
    """A second operand that does a shift or extension on the way, if the value is one."""
    inner, shift = as_shift(sel, value)
    if may_extend and shift <= 4 and (found := _extended(sel, inner))[1]:
        return [sel.use(found[0]), Shift(found[1], shift or None)]
    if shift:
        return [sel.use(inner), Shift("lsl", shift)]
    right = sole(sel, value, ops.LSHR, ops.ASHR)
    if right is not None and isinstance(count := right.args[1], Const) and count.bits < value.type.bits:
        return [sel.use(right.args[0]), Shift(_SHIFTS[right.op].mnemonic, count.bits)]
    return None


def _rotated(sel: Selection, value: Value) -> list[Operand] | None:
    """Only the logical instructions can rotate an operand."""
    turn = sole(sel, value, ops.ROTL, ops.ROTR)
    if turn is None or not isinstance(count := turn.args[1], Const):
        return None
    amount = (-count.bits if turn.op is ops.ROTL else count.bits) % value.type.bits
    return [sel.use(turn.args[0]), Shift("ror", amount)]


def _arithmetic(
    sel: Selection, op: Opcode, negated: Opcode, result: list[Operand], a: Value, b: Value, commutes: bool
) -> None:
    """An addition, subtraction or comparison. The opcode `negated` does the same with `b` negated."""
    if isinstance(b, Const) and immediates.is_arithmetic(amount := abs(b.signed)):
        parts: list[Operand] = [amount] if amount < 4096 else [amount >> 12, Shift("lsl", 12)]
        sel.emit(negated if b.signed < 0 else op, *result, sel.use(a), *parts, rule="immediate")
    elif (second := _shifted(sel, b, may_extend=True)) is not None:
        sel.emit(op, *result, sel.use(a), *second, rule="shifted operand")
    elif commutes and (second := _shifted(sel, a, may_extend=True)) is not None:
        sel.emit(op, *result, sel.use(b), *second, rule="shifted operand")
    else:
        sel.emit(op, *result, sel.use(a), sel.use(b))


# Integers


def _add(sel: Selection, op: ops.Op, a: Value, b: Value) -> None:
    commutes, result = op is not ops.SUB, sel.define()
    if commutes and isinstance(a, Const):
        a, b = b, a
    for other, counted in [(a, b), (b, a)] if op is ops.ADD else []:
        if (test := counted_test(sel, counted)) is not None:
            sel.emit(arm.CINC, result, sel.use(other), _flags(sel, test), rule="count a condition")
            return
    for addend, product in [(a, b), (b, a)] if commutes else [(a, b)]:
        is_immediate = isinstance(addend, Const) and (
            not commutes or immediates.is_arithmetic(abs(addend.signed))
        )
        if (factors := sole(sel, product, ops.MUL)) and not as_shift(sel, product)[1] and not is_immediate:
            _product(
                sel, arm.MADD if commutes else arm.MSUB, factors.args[0], factors.args[1], sel.use(addend)
            )
            return
    if not commutes and isinstance(a, Const) and not a.bits:
        sel.emit(arm.NEG, result, sel.use(b))
    elif a.type is PTR and isinstance(a, Local) and isinstance(b, Const) and 0 <= b.signed < 1 << 24:
        sel.emit(arm.ADDRESS, result, Mem(sel.slot(a), b.signed), rule="address in a local")
    elif commutes:
        _arithmetic(sel, arm.ADD, arm.SUB, [result], a, b, commutes=True)
    else:
        _arithmetic(sel, arm.SUB, arm.ADD, [result], a, b, commutes=False)


def _multiply(sel: Selection, a: Value, b: Value) -> None:
    if isinstance(b, Const) and b.bits.bit_count() == 1:
        sel.emit(arm.LSL, sel.define(), sel.use(a), b.bits.bit_length() - 1)
    elif isinstance(b, Const) and b.bits > 2 and (b.bits - 1).bit_count() == 1:
        shift = Shift("lsl", (b.bits - 1).bit_length() - 1)
        sel.emit(arm.ADD, sel.define(), sel.use(a), sel.use(a), shift, rule="x * (1 + 2^n)")
    else:
        _product(sel, arm.MUL, a, b)


def _product(sel: Selection, op: Opcode, a: Value, b: Value, *addend: R) -> None:
    (narrow_a, how), (narrow_b, how_b) = _extended(sel, a), _extended(sel, b)
    if how and isinstance(b, Const) and (abs(b.signed) < 1 << 31 if how == "sxtw" else b.bits < 1 << 32):
        how_b = how
    if how and how == how_b:
        factors = sel.use(narrow_a), sel.use(narrow_b, 4)
        sel.emit(_WIDENING[how][op], sel.define(), *factors, *addend, rule="widening product")
    else:
        sel.emit(op, sel.define(), sel.use(a), sel.use(b), *addend)


def _logical(sel: Selection, op: ops.Op, a: Value, b: Value) -> None:
    opcode, result = _LOGICAL[op], sel.define()
    if isinstance(b, Const):
        right = sole(sel, a, ops.LSHR) if op is ops.AND and b.bits and not b.bits & (b.bits + 1) else None
        if (
            right
            and isinstance(start := right.args[1], Const)
            and start.bits + b.bits.bit_length() <= a.type.bits
        ):
            sel.emit(
                arm.UBFX, result, sel.use(right.args[0]), start.bits, b.bits.bit_length(), rule="bit field"
            )
        elif immediates.is_logical(b.bits, result.size * 8):
            sel.emit(opcode, result, sel.use(a), b.bits, rule="immediate")
        elif op is ops.XOR and b.signed == -1:
            sel.emit(arm.MVN, result, sel.use(a))
        else:
            sel.emit(opcode, result, sel.use(a), sel.use(b))
        return
    for first, second in ((a, b), (b, a)):
        if (
            (flip := sole(sel, second, ops.XOR))
            and isinstance(mask := flip.args[1], Const)
            and mask.signed == -1
        ):
            sel.emit(_WITH_NOT[op], result, sel.use(first), sel.use(flip.args[0]), rule="inverted operand")
            return
        if (shifted := _shifted(sel, second) or _rotated(sel, second)) is not None:
            sel.emit(opcode, result, sel.use(first), *shifted, rule="shifted operand")
            return
    sel.emit(opcode, result, sel.use(a), sel.use(b))


def _shift(sel: Selection, op: ops.Op, value: Value, count: Value) -> None:
    result = sel.define()
    width, opcode = result.size * 8, _SHIFTS.get(op, arm.ROR)
    if isinstance(count, Const):
        amount = (-count.bits if op is ops.ROTL else count.bits) % width
        narrow, how = _extended(sel, value) if op is ops.SHL and 0 < amount <= 32 else (value, "")
        if how:
            sel.emit(_EXTEND_AND_SHIFT[how], result, sel.use(narrow, 8), amount, 32, rule="extend and shift")
        else:
            sel.emit(opcode, result, sel.use(value), amount)
    elif op is ops.ROTL:
        negated = sel.temporary()
        sel.emit(arm.NEG, R(negated, result.size, DEF), sel.use(count))
        sel.emit(opcode, result, sel.use(value), R(negated, result.size))
    else:
        masked = sole(sel, count, ops.AND)
        if (
            masked
            and value.type.bits == width
            and isinstance(mask := masked.args[1], Const)
            and mask.bits == width - 1
        ):
            count = masked.args[0]  # the hardware masks it just so
        sel.emit(opcode, result, sel.use(value), sel.use(count))


def _extend(sel: Selection, result: int, value: Value, signed: bool, size: int) -> None:
    bits = value.type.bits
    if signed and (load := foldable_load(sel, value)):
        address = _address(sel, load.args[0], bits // 8)
        sel.emit(_SIGNED_LOADS[bits], R(result, size, DEF), address, rule="extending load")
        return
    value, start = as_field(sel, value)
    if not start and bits in (8, 16, 32):
        opcode = _SIGN_EXTENSIONS[bits] if signed else _ZERO_EXTENSIONS[bits]
        sel.emit(opcode, R(result, size if signed else 4, DEF), sel.use(value, 4))
    elif signed and size == 4 and start + bits > 32:
        wide = sel.temporary()  # a 32-bit result must leave the upper half clear
        sel.emit(arm.SBFX, R(wide, 8, DEF), sel.use(value, 8), start, bits)
        sel.emit(arm.MOV, R(result, 4, DEF), R(wide, 4))
    else:
        size = 8 if start + bits > 32 else size
        sel.emit(arm.SBFX if signed else arm.UBFX, R(result, size, DEF), sel.use(value, size), start, bits)


def _bit_field(sel: Selection, instr: Instr) -> None:
    whole, offset = instr.args[0], instr.args[-1]
    assert isinstance(offset, Const)
    size = size_of(whole.type)
    if instr.op is ops.BITEXTRACT:
        sel.emit(arm.UBFX, sel.define(size), sel.use(whole), offset.bits, instr.type.bits)
        return
    opcode, field, start = arm.BFI, instr.args[1], offset.bits
    width = field.type.bits
    if (
        not start
        and (taken := sole(sel, field, ops.BITEXTRACT))
        and isinstance(source := taken.args[1], Const)
    ):
        opcode, field, start = arm.BFXIL, taken.args[0], source.bits
        size = max(size, size_of(field.type))
    sel.emit(opcode, sel.define(size), sel.use(whole, size), sel.use(field, size, LATE), start, width)


# Conditions


def _flags(sel: Selection, test: Instr) -> Cond:
    """Emit a comparison, and give the condition under which it holds."""
    op, (a, b) = test.op, test.args
    if reads_carry(sel, test):
        return Cond.HS if op in (ops.ULT, ops.UGT) else Cond.LO
    if isinstance(a, Const) and op.swapped is not None:
        op, a, b = op.swapped, b, a
    is_zero = isinstance(b, Const) and not b.bits
    if isinstance(a.type, FloatType):
        sel.emit(arm.FCMP, sel.use(a), "#0.0" if is_zero else sel.use(b), rule="compare")
        if op in (ops.FONE, ops.FUEQ):  # make NaN read as equal
            sel.emit(arm.FCCMP, sel.use(a), sel.use(b), 4, Cond.VC, rule="compare")
    elif op in (ops.SADDO, ops.SSUBO):
        sel.emit(arm.CMN if op is ops.SADDO else arm.CMP, sel.use(a), sel.use(b))
    elif is_zero and op in (ops.EQ, ops.NE) and (masked := sole(sel, a, ops.AND)):
        mask = masked.args[1]
        tested = sel.use(masked.args[0])
        if isinstance(mask, Const) and immediates.is_logical(mask.bits, a.type.bits):
            sel.emit(arm.TST, tested, mask.bits, rule="test bits")
        else:
            sel.emit(arm.TST, tested, sel.use(mask), rule="test bits")
    else:
        _arithmetic(sel, arm.CMP, arm.CMN, [], a, b, commutes=op in (ops.EQ, ops.NE))
    return _CONDITIONS[op]


def _condition(sel: Selection, value: Value) -> Cond:
    test = nearby(sel, value)
    if test is not None and test.op in _CONDITIONS:
        return _flags(sel, test)
    sel.emit(arm.TST, sel.use(value), 1, rule="test a boolean")
    return Cond.NE


def _select(sel: Selection, condition: Value, a: Value, b: Value) -> None:
    if is_float(a):
        sel.emit(arm.FCSEL, sel.define(), sel.use(a), sel.use(b), _condition(sel, condition))
        return
    for kept, changed, inverted in ((a, b, False), (b, a, True)):
        step = sole(sel, changed, ops.ADD, ops.SUB)
        if step is None:
            continue
        if step.op is ops.ADD:  # x + 1
            opcode, (x, amount), wanted = arm.CSINC, step.args, 1
        else:  # 0 - x
            opcode, (amount, x), wanted = arm.CSNEG, step.args, 0
        if isinstance(amount, Const) and amount.bits == wanted:
            operands = _or_zero(sel, kept), sel.use(x)
            holds = _condition(sel, condition)
            sel.emit(opcode, sel.define(), *operands, holds.opposite if inverted else holds)
            return
    sel.emit(arm.CSEL, sel.define(), _or_zero(sel, a), _or_zero(sel, b), _condition(sel, condition))


def _branch(sel: Selection, condition: Value) -> None:
    test = nearby(sel, condition)
    if test is None or test.op not in _CONDITIONS:
        sel.emit(mir.BRANCH, Cond.NZ, sel.use(condition), 0, rule="branch on a boolean")
        return
    op, (a, b) = test.op, test.args
    if op in (ops.EQ, ops.NE, ops.SLT, ops.SGE) and isinstance(b, Const) and not b.bits:
        if_set = Cond.NZ if op in (ops.NE, ops.SLT) else Cond.Z
        masked = sole(sel, a, ops.AND)
        if op in (ops.SLT, ops.SGE):
            sel.emit(mir.BRANCH, if_set, sel.use(a), a.type.bits - 1, rule="branch on the sign")
        elif masked and isinstance(mask := masked.args[1], Const) and mask.bits.bit_count() == 1:
            bit = mask.bits.bit_length() - 1
            sel.emit(mir.BRANCH, if_set, sel.use(masked.args[0]), bit, rule="branch on a bit")
        else:
            sel.emit(mir.BRANCH, if_set, sel.use(a), rule="branch on zero")
    else:
        sel.emit(mir.BRANCH, _flags(sel, test), rule="compare and branch")


def _store_argument(sel: Selection, slot: Slot, scalar: Value | int) -> None:
    """A whole word would reach past an array's last element, into the next argument."""
    if slot.offset % 8 and isinstance(scalar, Value):
        size = sel.layout.size(scalar.type)
        sel.emit(_STORES[size], _or_zero(sel, scalar), Mem(slot, size=size), rule="stack argument")
    else:
        calls.store_argument(sel, slot, scalar)


def _table(sel: Selection, index: Value) -> None:
    sel.emit(mir.TABLE, sel.use(index), rule="jump table")
