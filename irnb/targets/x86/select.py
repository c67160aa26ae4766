"""Instruction patterns for both x86 targets, which each try their own patterns first."""

from __future__ import annotations

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, EARLY, LATE, USE, Mem, Operand, R
from irnb.codegen.mir.opcodes import COMMUTES, Opcode
from irnb.codegen.select.matching import (
    as_field,
    as_shift,
    counted_test,
    foldable_load,
    nearby,
    peel_offset,
    reads_carry,
    sole,
    take_partner,
)
from irnb.codegen.select.selection import Selection, is_float, size_of
from irnb.ir import ops
from irnb.ir.instructions import Instr
from irnb.ir.types import F32, I8, I32, I64, PTR, Type
from irnb.ir.values import Const, Local, Symbol, Value, const, const_bits
from irnb.targets.x86 import opcodes as x86
from irnb.targets.x86.opcodes import Cond
from irnb.targets.x86.registers import RAX, RCX, RDX

# fmt: off
_ALU = {
    ops.ADD: x86.ADD, ops.PTRADD: x86.ADD, ops.SUB: x86.SUB,
    ops.AND: x86.AND, ops.OR: x86.OR, ops.XOR: x86.XOR,
}
_UPDATES = {
    ops.ADD: x86.ADD_MEMORY, ops.PTRADD: x86.ADD_MEMORY, ops.SUB: x86.SUB_MEMORY,
    ops.AND: x86.AND_MEMORY, ops.OR: x86.OR_MEMORY, ops.XOR: x86.XOR_MEMORY,
}
_SHIFTS = {ops.SHL: x86.SHL, ops.LSHR: x86.SHR, ops.ASHR: x86.SAR, ops.ROTL: x86.ROL, ops.ROTR: x86.ROR}
_BIT_COUNTS = {ops.CTLZ: x86.LZCNT, ops.CTTZ: x86.TZCNT, ops.CTPOP: x86.POPCNT}
_OVERFLOWS = {ops.SADDO: x86.ADD_FLAGS, ops.SSUBO: x86.SUB, ops.SMULO: x86.IMUL}
_SSE = {  # for f32 and for f64
    ops.FADD: (x86.ADDSS, x86.ADDSD), ops.FSUB: (x86.SUBSS, x86.SUBSD),
    ops.FMUL: (x86.MULSS, x86.MULSD), ops.FDIV: (x86.DIVSS, x86.DIVSD),
    ops.FOEQ: (x86.CMPEQSS, x86.CMPEQSD), ops.FUNE: (x86.CMPNEQSS, x86.CMPNEQSD),
}
_SSE_UNARY = {ops.FSQRT: (x86.SQRTSS, x86.SQRTSD), ops.FPTOSI: (x86.CVTTSS2SI, x86.CVTTSD2SI)}
_CONDITIONS = {
    ops.EQ: Cond.E, ops.SLT: Cond.L, ops.SLE: Cond.LE, ops.SGT: Cond.G, ops.SGE: Cond.GE,
    ops.NE: Cond.NE, ops.ULT: Cond.B, ops.ULE: Cond.BE, ops.UGT: Cond.A, ops.UGE: Cond.AE,
    # ucomis sets all of ZF, PF and CF for NaN. Comparisons not listed swap their operands.
    ops.FOGT: Cond.A, ops.FOGE: Cond.AE, ops.FULT: Cond.B, ops.FULE: Cond.BE, ops.FUEQ: Cond.E,
    ops.FONE: Cond.NE, ops.FORD: Cond.NP, ops.FUNO: Cond.P, ops.FOEQ: Cond.E_NP, ops.FUNE: Cond.NE_P,
}
_BY_CARRY = {ops.ULT: True, ops.UGT: True, ops.UGE: False, ops.ULE: False}  # whether it holds if there is one
_PAIR_CONDITIONS = {
    ops.PAIR_ULT: Cond.B, ops.PAIR_UGE: Cond.AE, ops.PAIR_SLT: Cond.L, ops.PAIR_SGE: Cond.GE,
}
# fmt: on
_NEAR = 1 << 24  # an offset that is safe to add to any slot or symbol


def _immediate(value: Value) -> int | None:
    """A constant that fits the 32 sign-extended bits of an instruction."""
    if not isinstance(value, Const) or is_float(value):
        return None
    return number if -(1 << 31) <= (number := value.signed) < 1 << 31 else None


def by_precision(type_: Type, single: Opcode, double: Opcode) -> Opcode:
    return single if type_ is F32 else double


def select_instruction(sel: Selection, instr: Instr) -> None:
    op, args = instr.op, instr.args
    a, b = (args[0], args[-1]) if args else (instr.reg, instr.reg)
    match op:
        case ops.LOAD:
            _load(sel, sel.define(), a, instr.type)
        case ops.STORE:
            _store(sel, a, b)
        case ops.ADD if instr in sel.sets_flags:
            emit_tied(sel, x86.ADD_FLAGS, sel.define(), a, b)
        case ops.ADD | ops.SUB if _with_carry(sel, op, a, b):
            pass
        case ops.ADD | ops.PTRADD if _lea(sel, instr):
            pass
        case _ if op in _ALU:
            _arithmetic(sel, op, a, b)
        case ops.MUL:
            _multiply(sel, a, b)
        case _ if op in _SHIFTS:
            _shift(sel, _SHIFTS[op], a, b)
        case ops.ZEXT | ops.SEXT:
            extend(sel, sel.register(instr.reg), a, op is ops.SEXT, size_of(instr.type))
        case _ if op.inverse or op in _OVERFLOWS:
            _set(sel, instr)
        case ops.SELECT:
            _select(sel, *args)
        case ops.SDIV | ops.UDIV | ops.SREM | ops.UREM:
            _divide(sel, op, a, b)
        case _ if op in _BIT_COUNTS:
            sel.emit(_BIT_COUNTS[op], sel.define(), source_of(sel, a))
        case ops.BSWAP:
            sel.emit(x86.BSWAP, sel.define(), sel.use(a))
        case _:
            _floating(sel, instr, a, b)


# Operands


def _bytes(sel: Selection, type_: Type) -> int:
    """How many an instruction reads or writes for a value in memory."""
    return sel.word if type_ is PTR else type_.bits // 8


def _reaches(sel: Selection, symbol: Symbol, is_indexed: bool) -> bool:
    """Whether a memory operand can name the symbol. One that is relative to rip can have no index."""
    if abs(symbol.offset) >= _NEAR or (is_indexed and sel.word == 8):
        return False
    return sel.target.pic is not None or sel.target.is_direct(sel.func.module, symbol.name)


def address_of(sel: Selection, pointer: Value, size: int, role: int = USE) -> Mem:
    pointer, offset = peel_offset(sel, pointer, _NEAR)
    index, shift = None, 0
    if (sum_ := nearby(sel, pointer)) and sum_.op is ops.PTRADD and not isinstance(sum_.args[1], Const):
        scaled, shift = as_shift(sel, sum_.args[1], multi_use=True)
        scaled, shift = (scaled, shift) if shift <= 3 else (sum_.args[1], 0)
        index = sel.use(scaled, 8, role)
        pointer, more = peel_offset(sel, sum_.args[0], _NEAR)
        offset += more
    if isinstance(pointer, Local):
        return Mem(sel.slot(pointer), offset, index, 1 << shift, size)
    if isinstance(pointer, Symbol) and _reaches(sel, pointer, is_indexed=index is not None):
        return Mem(pointer, offset, index, 1 << shift, size)
    return Mem(sel.use(pointer, 8, role), offset, index, 1 << shift, size)


def source_of(sel: Selection, value: Value, size: int = 0, role: int = USE) -> R | Mem:
    """A register or memory operand. A load that nothing else needs happens right here."""
    size = size or sel.width(value)
    if (load := foldable_load(sel, value)) and _bytes(sel, value.type) == size:
        return address_of(sel, load.args[0], size, role)
    if isinstance(value, Const) and is_float(value) and not sel.in_tight_loop():
        return Mem(value.bits.to_bytes(size, "little"), size=size)
    return sel.use(value, size, role, flexible=True)


def emit_tied(sel: Selection, opcode: Opcode, result: R, a: Value, b: Value) -> None:
    """Emit a two-address instruction, with its constant or load second if it commutes."""
    commutes = opcode.tie == COMMUTES
    if commutes and (isinstance(a, Const) or foldable_load(sel, a)) and not isinstance(b, Const):
        a, b = b, a
    first, immediate = sel.use(a), _immediate(b)
    second: Operand = source_of(sel, b, role=LATE) if immediate is None else immediate
    if isinstance(second, R) and (commutes or second.id == first.id):
        second.role = USE
    sel.emit(opcode, result, first, second)


# Memory


def _load(sel: Selection, result: R, pointer: Value, type_: Type) -> None:
    size = _bytes(sel, type_)
    if sel.result.is_float[result.id]:
        opcode = by_precision(type_, x86.MOVSS, x86.MOVSD)
    else:
        opcode = x86.MOV if size >= 4 else x86.MOVZX
    sel.emit(opcode, result, address_of(sel, pointer, size))


def _store(sel: Selection, pointer: Value, value: Value) -> None:
    size = _bytes(sel, value.type)
    if isinstance(value, Const) and is_float(value) and size <= sel.word:
        value = const_bits(I32 if size == 4 else I64, value.bits)
    update = value.instr if sel.current in sel.sets_flags else sole(sel, value, *_UPDATES)
    if update is not None and (change := _change_in_place(sel, sel.current, update)) is not None:
        operand = _register_or_immediate(sel, change, size)
        sel.emit(_UPDATES[update.op], address_of(sel, pointer, size), operand, rule="read, modify, write")
        return
    opcode = by_precision(value.type, x86.MOVSS_STORE, x86.MOVSD_STORE) if is_float(value) else x86.MOV_STORE
    sel.emit(opcode, address_of(sel, pointer, size), _register_or_immediate(sel, value, size))


def _change_in_place(sel: Selection, store: Instr, update: Instr) -> Value | None:
    """The other operand of an update of what a store overwrites, if that was loaded only for this."""
    if update.op in _UPDATES and not store.flags:
        for old, change in [update.args, update.args[::-1]] if update.op.swapped else [update.args]:
            if (load := foldable_load(sel, old, store)) and load.args[0] is store.args[0]:
                return change
    return None


def _register_or_immediate(sel: Selection, value: Value, size: int) -> R | int:
    immediate = _immediate(value)
    return sel.use(value, size) if immediate is None else immediate


# Integers


def _lea(sel: Selection, instr: Instr) -> bool:
    """One `lea` for a sum that would take two instructions or more."""
    if instr.op is ops.PTRADD and isinstance(instr.args[0], Local):
        sel.emit(x86.LEA, sel.define(), address_of(sel, instr.reg, 0), rule="address in a local")
        return True
    terms = list(instr.args)
    if not any(sole(sel, term, ops.ADD, ops.PTRADD, ops.SHL, ops.MUL) for term in terms):
        return False
    for _ in range(2):
        for term in terms[:]:
            inner = sole(sel, term, ops.ADD, ops.PTRADD)
            if inner is not None and sum(_immediate(each) is None for each in terms + inner.args) <= 3:
                terms.remove(term)
                terms += inner.args
    variables = [term for term in terms if _immediate(term) is None]
    offset = sum(_immediate(term) or 0 for term in terms)
    scaled = [as_shift(sel, term) for term in variables]
    best = next((n for n, (_, shift) in enumerate(scaled) if 0 < shift <= 3), None)
    if not variables or abs(offset) >= 1 << 31 or (best is None and len(terms) == 2):
        return False
    index, shift = (variables.pop(), 0) if best is None else scaled[best]
    if best is not None:
        del variables[best]
    base = sel.use(variables[0], 8) if variables else None
    address = (
        Mem(base, offset, sel.use(index, 8), 1 << shift) if base or shift else Mem(sel.use(index, 8), offset)
    )
    sel.emit(x86.LEA, sel.define(), address, rule="base + index * scale + offset")
    return True


def _with_carry(sel: Selection, op: ops.Op, a: Value, b: Value) -> bool:
    """Add or subtract the outcome of an unsigned comparison, as `adc` and `sbb` can."""
    for other, counted in [(a, b), (b, a)] if op is ops.ADD else [(a, b)]:
        test = counted_test(sel, counted)
        if test is None or test.op not in _BY_CARRY:
            continue
        swaps = test.op in (ops.UGT, ops.ULE)
        if isinstance(test.args[1 if swaps else 0], Const):
            continue
        operand, holds_on_carry = sel.use(other), _BY_CARRY[test.op]
        if not reads_carry(sel, test):
            _compare(sel, *(test.args[::-1] if swaps else test.args))
        opcode = x86.ADC if (op is ops.ADD) == holds_on_carry else x86.SBB
        sel.emit(opcode, sel.define(), operand, 0 if holds_on_carry else -1, rule="with the carry")
        return True
    return False


def _arithmetic(sel: Selection, op: ops.Op, a: Value, b: Value) -> None:
    result = sel.define()
    if op is ops.SUB and isinstance(a, Const) and not a.bits:
        sel.emit(x86.NEG, result, sel.use(b))
    elif op is ops.SUB and (amount := _immediate(b)) is not None and amount > -(1 << 31):
        sel.emit(x86.ADD, result, sel.use(a), -amount)  # which may become a `lea`
    elif op is ops.XOR and _immediate(b) == -1:
        sel.emit(x86.NOT, result, sel.use(a))
    elif op is ops.AND and isinstance(b, Const) and b.bits in (0xFF, 0xFFFF, 0xFFFFFFFF):
        size = b.bits.bit_length() // 8
        sel.emit(x86.MOV if size == 4 else x86.MOVZX, sel.define(4), sel.use(a, size, flexible=True))
    else:
        if op is ops.AND and isinstance(b, Const):  # widened, so that the junk above is cleared too
            b = const_bits(I32 if result.size == 4 else I64, b.bits)
        emit_tied(sel, _ALU[op], result, a, b)


def _multiply(sel: Selection, a: Value, b: Value) -> None:
    if isinstance(a, Const):
        a, b = b, a
    factor = _immediate(b)
    if factor is not None and factor > 0 and factor.bit_count() == 1:
        sel.emit(x86.SHL, sel.define(), sel.use(a), factor.bit_length() - 1)
    elif factor in (3, 5, 9):
        address = Mem(sel.use(a, 8), 0, sel.use(a, 8), factor - 1)
        sel.emit(x86.LEA, sel.define(), address, rule=f"x * {factor} = x + x * {factor - 1}")
    elif factor is not None and factor > 6 and 1 in ((factor - 1).bit_count(), (factor + 1).bit_count()):
        is_sum, result, shifted = (factor - 1).bit_count() == 1, sel.define(), sel.temporary()
        opcode, rule = (x86.ADD, "x * (2^n + 1)") if is_sum else (x86.SUB, "x * (2^n - 1)")
        count = factor.bit_length() - 1 if is_sum else factor.bit_length()
        sel.emit(x86.SHL, R(shifted, result.size, DEF), sel.use(a), count, rule=rule)
        sel.emit(opcode, result, R(shifted, result.size), sel.use(a, role=LATE), rule=rule)
    elif factor is not None:
        sel.emit(x86.IMUL_IMMEDIATE, sel.define(), source_of(sel, a), factor)
    else:
        emit_tied(sel, x86.IMUL, sel.define(), a, b)


def _shift(sel: Selection, opcode: Opcode, value: Value, count: Value) -> None:
    result = sel.define()
    if isinstance(count, Const):
        sel.emit(opcode, result, sel.use(value), count.bits % (result.size * 8))
        return
    masked = sole(sel, count, ops.AND)
    if masked and value.type.bits >= 32 and masked.args[1] is const(count.type, result.size * 8 - 1):
        count = masked.args[0]  # the hardware masks it just so
    shifted = sel.use(value)
    sel.copy(RCX, count)
    sel.emit(opcode, result, shifted, R(RCX, 1, LATE))


def _divide(sel: Selection, op: ops.Op, a: Value, b: Value) -> None:
    size, divisor = size_of(a.type), sel.use(b, role=LATE, flexible=True)
    sel.copy(RAX, a)
    signed = op in (ops.SDIV, ops.SREM)
    if signed:
        sel.emit(x86.CQO if size == 8 else x86.CDQ)
    else:
        sel.copy(RDX, const(I32, 0))
    sel.emit(x86.IDIV if signed else x86.DIV, divisor)
    sel.copy(sel.register(sel.current.reg), RAX if op in (ops.SDIV, ops.UDIV) else RDX)
    if (quotient := take_partner(sel)) is not None:
        sel.copy(quotient, RAX, "the quotient too")


def extend(sel: Selection, result: int, value: Value, signed: bool, size: int) -> None:
    bits = value.type.bits
    if bits in (8, 16, 32):
        opcode = (x86.MOVSXD if signed else x86.MOV) if bits == 32 else x86.MOVSX if signed else x86.MOVZX
        sel.emit(opcode, R(result, size if signed else 4, DEF), source_of(sel, value, bits // 8))
    elif bits < 32 and not signed:
        sel.emit(x86.AND, R(result, 4, DEF), sel.use(value), value.type.mask)
    else:
        size = size if signed else sel.word
        raised, slack = sel.temporary(), size * 8 - bits
        whole, start = as_field(sel, value)
        whole, start = (whole, start) if start <= slack else (value, 0)
        sel.emit(x86.SHL, R(raised, size, DEF), sel.use(whole, size), slack - start)
        sel.emit(x86.SAR if signed else x86.SHR, R(result, size, DEF), R(raised, size), slack)


# Conditions


def _flags(sel: Selection, test: Instr) -> Cond:
    """Emit a comparison, and give the condition under which it holds."""
    if test.op in _PAIR_CONDITIONS:
        return _pair_flags(sel, test)
    op, (a, b) = test.op, test.args
    if op in _OVERFLOWS:
        emit_tied(sel, _OVERFLOWS[op], R(sel.temporary(), size_of(a.type), DEF), a, b)
        return Cond.O
    if reads_carry(sel, test):
        return Cond.B if _BY_CARRY[op] else Cond.AE
    if _tests_update(sel, test):
        return _CONDITIONS[op]
    if op not in _CONDITIONS or (isinstance(a, Const) and op.swapped in _CONDITIONS):
        assert op.swapped is not None
        op, a, b = op.swapped, b, a
    size, immediate = _bytes(sel, a.type), _immediate(b)
    if is_float(a):
        sel.emit(
            by_precision(a.type, x86.UCOMISS, x86.UCOMISD), sel.use(a), source_of(sel, b), rule="compare"
        )
    elif immediate == 0 and (masked := sole(sel, a, ops.AND)):
        _test_bits(sel, masked.args[0], masked.args[1], only_for_zero=op in (ops.EQ, ops.NE))
    elif immediate == 0 and not foldable_load(sel, a):
        sel.emit(x86.TEST, sel.use(a, size), sel.use(a, size), rule="compare with zero")
    else:
        _compare(sel, a, b)
    return _CONDITIONS[op]


def _compare(sel: Selection, a: Value, b: Value) -> None:
    size = _bytes(sel, a.type)
    if _immediate(b) is not None or foldable_load(sel, a):
        sel.emit(x86.CMP, source_of(sel, a, size), _register_or_immediate(sel, b, size), rule="compare")
    else:
        sel.emit(x86.CMP, sel.use(a, size), source_of(sel, b, size), rule="compare")


def _test_bits(sel: Selection, value: Value, mask: Value, only_for_zero: bool) -> None:
    widened = sole(sel, value, ops.ZEXT) if only_for_zero and isinstance(mask, Const) else None
    if (
        widened
        and isinstance(mask, Const)
        and widened.args[0].type is I8
        and foldable_load(sel, widened.args[0])
    ):
        value, mask = widened.args[0], const_bits(I8, mask.bits & 0xFF)
    size = _bytes(sel, value.type)
    bits = _register_or_immediate(sel, mask, size)
    tested = source_of(sel, value, size) if isinstance(bits, int) else sel.use(value, size)
    sel.emit(x86.TEST, tested, bits, rule="test bits")


def _tests_update(sel: Selection, test: Instr) -> bool:
    """Whether a branch asks if what was just changed in memory is now zero, as of a reference count."""
    (value, bound), store = test.args, test.prev
    if test.op not in (ops.EQ, ops.NE) or _immediate(bound) != 0 or test.next is not sel.current:
        return False
    if store is None or store.op is not ops.STORE or store.args[1] is not value or len(test.reg.uses) > 1:
        return False
    update = nearby(sel, value)
    if update is None or len(update.reg.uses) > 2 or _change_in_place(sel, store, update) is None:
        return False
    sel.sets_flags.add(store)
    return True


def _pair_flags(sel: Selection, test: Instr) -> Cond:
    """Two-word integers are compared by a subtraction with a borrow."""
    a, b, a_high, b_high = test.args
    sel.emit(x86.CMP, sel.use(a), b.signed if isinstance(b, Const) else source_of(sel, b), rule="compare")
    emit_tied(sel, x86.SBB, R(sel.temporary(), 4, DEF), a_high, b_high)
    return _PAIR_CONDITIONS[test.op]


def condition_of(sel: Selection, value: Value, may_be_pair: bool = False) -> Cond:
    """`may_be_pair` allows the conditions that test two flags."""
    test = nearby(sel, value)
    if test is not None and (test.op.inverse or test.op in _OVERFLOWS):
        if may_be_pair or test.op not in (ops.FOEQ, ops.FUNE):
            return _flags(sel, test)
    sel.emit(x86.TEST, sel.use(value, 1, flexible=True), 1, rule="test a boolean")
    return Cond.NE


def _set(sel: Selection, test: Instr) -> None:
    byte = sel.temporary()
    if test.op in (ops.FOEQ, ops.FUNE):  # two flags, so a mask is simpler
        a, b = test.args
        mask, opcode = sel.temporary(floating=True), by_precision(a.type, *_SSE[test.op])
        emit_tied(sel, opcode, R(mask, size_of(a.type), DEF), a, b)
        sel.emit(x86.MOVD, R(byte, 4, DEF), R(mask))
        sel.emit(x86.AND, sel.define(), R(byte, 4), 1)
    elif reads_carry(sel, test):
        sel.emit(x86.SET, R(byte, 1, DEF), _flags(sel, test))
        sel.emit(x86.MOVZX, sel.define(), R(byte, 1))
    else:  # a register that was just cleared has no old value to wait for
        sel.copy(byte, const(I32, 0))
        sel.emit(x86.SET_LOW, sel.define(1), R(byte, 4), _flags(sel, test))


def _select(sel: Selection, condition: Value, a: Value, b: Value) -> None:
    if extreme := min_or_max(sel, condition, a, b):
        emit_tied(sel, extreme, sel.define(), a, b)
    else:
        chosen, other = sel.use(a, flexible=True), sel.use(b)
        result, holds = sel.define(), condition_of(sel, condition, may_be_pair=True)
        if holds in (Cond.E_NP, Cond.NE_P):  # equal floats: one move for each flag that says otherwise
            if_equal, otherwise = (a, b) if holds is Cond.E_NP else (b, a)
            first = sel.temporary()
            sel.emit(x86.CMOV, R(first, result.size, DEF), sel.use(if_equal), sel.use(otherwise), Cond.NE)
            sel.emit(x86.CMOV, result, R(first, result.size), sel.use(otherwise), Cond.P)
        else:
            sel.emit(x86.CMOV, result, other, chosen, holds)


def min_or_max(sel: Selection, condition: Value, a: Value, b: Value) -> Opcode | None:
    """The one instruction for a `select` of floats, if it has one. Each target does the others its way."""
    test = nearby(sel, condition)
    if test is None or test.op not in (ops.FOLT, ops.FOGT) or test.args not in ([a, b], [b, a]):
        return None
    if (test.op is ops.FOLT) == (test.args[0] is a):
        return by_precision(a.type, x86.MINSS, x86.MINSD)
    return by_precision(a.type, x86.MAXSS, x86.MAXSD)


def select_branch(sel: Selection, condition: Value) -> None:
    sel.emit(mir.BRANCH, condition_of(sel, condition, may_be_pair=True), rule="compare and branch")


def select_table(sel: Selection, index: Value) -> None:
    sel.emit(mir.TABLE, R(sel.temporary(), 8, EARLY), sel.use(index), rule="jump table")


# Floats


def _floating(sel: Selection, instr: Instr, a: Value, b: Value) -> None:
    op, result = instr.op, sel.define()
    match op:
        case ops.FADD | ops.FSUB | ops.FMUL | ops.FDIV:
            emit_tied(sel, by_precision(a.type, *_SSE[op]), result, a, b)
        case ops.FNEG | ops.FABS:
            sign = 1 << (a.type.bits - 1)
            mask = Mem((sign if op is ops.FNEG else sign - 1).to_bytes(16, "little"), size=16)
            sel.emit(x86.XORPS if op is ops.FNEG else x86.ANDPS, result, sel.use(a), mask)
        case _ if op in _SSE_UNARY:
            sel.emit(by_precision(a.type, *_SSE_UNARY[op]), result, source_of(sel, a))
        case ops.FPEXT | ops.FPTRUNC:
            sel.emit(by_precision(a.type, x86.CVTSS2SD, x86.CVTSD2SS), result, source_of(sel, a))
        case ops.SITOFP:
            sel.emit(by_precision(instr.type, x86.CVTSI2SS, x86.CVTSI2SD), result, source_of(sel, a))
        case ops.BITCAST:
            sel.emit(x86.MOVD if a.type.bits == 32 else x86.MOVQ, result, sel.use(a))
        case _:
            raise AssertionError(f"{op} should have been legalized")
