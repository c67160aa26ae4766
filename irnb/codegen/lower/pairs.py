"""For a 32-bit target, hold each integer of more than 32 bits in two registers.

    %c = add %a, %b
    =>
    %c = add %a, %b;  %c.hi = add_high %a, %b, %a.hi, %b.hi

Both halves of everything are made, and then those that nothing needs are removed. So an i64 that
only indexes an array costs one register. A pointer is one word, even where its slot has 8 bytes.
"""

from __future__ import annotations

from functools import cached_property
from typing import Final

from irnb.codegen.convention import is_wide
from irnb.codegen.lower.words import ZERO, Pair, Words
from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import split_block
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Call, Instr, Phi
from irnb.ir.types import F32, F64, I32, I64, PTR, FloatType
from irnb.ir.values import Const, Local, Poison, Reg, Value, const, const_bits, poison
from irnb.passes.base import Log
from irnb.passes.scalar.dce import eliminate
from irnb.passes.utils.aggregates import LEAF, PACK

# Conversions that no SSE instruction does with 32-bit registers. Each works in place, in memory.
F64_TO_I64: Final = ops.Op("f64_to_i64", "ptr", "Round towards zero.", None, ops.Effect.WRITES, listed=False)
I64_TO_F64: Final = ops.Op("i64_to_f64", "ptr", "The nearest f64.", None, ops.Effect.WRITES, listed=False)
I64_TO_F32: Final = ops.Op("i64_to_f32", "ptr", "The nearest f32.", None, ops.Effect.WRITES, listed=False)

_UNSIGNED = {ops.SLT: ops.ULT, ops.SLE: ops.ULE, ops.SGT: ops.UGT, ops.SGE: ops.UGE}


def split_pairs(func: Function) -> None:
    _Splitter(func).run()
    eliminate(func, Log())


class _Splitter:
    def __init__(self, func: Function) -> None:
        self.func, self.layout = func, func.module.layout
        self.pairs: dict[Value, Pair] = {}

    def run(self) -> None:
        instrs = [instr for block in reverse_postorder(self.func) for instr in block.instrs]
        for param in self.func.params:
            if is_wide(param.type):
                self._define(param, self._leaves(Words(self.func.entry.instrs[0]), param, 0))
        for instr in reversed(instrs):  # backwards, so that no instruction moves twice
            if instr.op in ops.DIVISIONS and is_wide(instr.type) and not isinstance(instr.args[1], Const):
                assert instr.next is not None
                rest = split_block(instr.next, "divided")
                Cursor(instr.parent, instr.location).jump(rest)
        replaced = []
        for instr in instrs:
            if instr.op is LEAF:
                self._renumber(instr)
            if is_wide(instr.type) or any(is_wide(arg.type) for arg in instr.args):
                replaced += [instr] * self._rewrite(instr)
            elif self.layout.pointer_size == 8 and instr.args and instr.args[-1].type is PTR:
                self._widen_pointer(instr)
        for phi in replaced:
            for pred, value in phi.inputs if isinstance(phi, Phi) else ():
                for half, source in zip(self.pairs[phi.reg], self._pair(value), strict=True):
                    assert isinstance(half.instr, Phi)
                    half.instr.add_input(pred, source)
        for instr in replaced:
            instr.erase()

    def _pair(self, value: Value) -> Pair:
        if isinstance(value, Const):
            return Pair.of(value.bits)
        return Pair(poison(I32), poison(I32)) if isinstance(value, Poison) else self.pairs[value]

    def _define(self, reg: Reg, pair: Pair, first_new: int = 0) -> None:
        """New halves take the register's name, by which the views know them."""
        self.pairs[reg] = pair
        for half, name in ((pair.high, f"{reg.name}.hi"), (pair.low, reg.name)):
            if isinstance(half, Reg) and half.instr is not None and half.instr.id >= first_new:
                half.name = name

    def _leaves(self, at: Words, whole: Value, first: int) -> Pair:
        return Pair(*(at.make(LEAF, [whole, const(I32, first + n)], I32) for n in range(2)))

    def _renumber(self, leaf: Instr) -> None:
        whole, number = leaf.args
        assert isinstance(number, Const)
        earlier = [type_ for _, type_ in self.layout.leaves(whole.type)][: number.bits]
        leaf.set_arg(1, const(I32, number.bits + sum(map(is_wide, earlier))))

    def _widen_pointer(self, instr: Instr) -> None:
        """Act as if the address had 32 more bits, all zero."""
        at = Cursor(instr)
        if instr.op is ops.STORE:
            at.effect(ops.STORE, at.offset(instr.args[0], 4), ZERO, flags=instr.flags)
        elif instr.op in _UNSIGNED:
            instr.replace_with(at.value(_UNSIGNED[instr.op], *instr.args))

    def _rewrite(self, instr: Instr) -> bool:
        """Tell whether it has been replaced, rather than given other operands."""
        at, op, args, first_new = Words(instr), instr.op, instr.args, self.func.next_id
        if op in (ops.CALL, ops.RET):
            self._pack(at, instr)
            return False
        if op in (ops.SWITCH, ops.ALLOCA):
            instr.set_arg(0, self._pair(args[0]).low)
            return False
        if op is ops.STORE:
            self._store(at, args[0], self._pair(args[1]), instr.flags)
        elif is_wide(instr.type) and op is not PACK:
            self._define(instr.reg, self._wide(at, instr), first_new)
        else:
            instr.reg.replace_all_uses(self._narrow(at, instr))
        return True

    def _pack(self, at: Words, instr: Instr) -> None:
        for position, arg in enumerate(instr.args):
            passes_on = instr.op is ops.RET and isinstance(arg.instr, Call)  # so that a tail call stays one
            if is_wide(arg.type) and not passes_on:
                instr.set_arg(position, at.make(PACK, list(self._pair(arg)), arg.type))
        if is_wide(instr.type):
            assert instr.next is not None
            self._define(instr.reg, self._leaves(Words(instr.next), instr.reg, 0))

    def _narrow(self, at: Words, instr: Instr) -> Value:
        """What has a wide operand, and no wide result."""
        op, result = instr.op, instr.type
        if op is PACK:
            words = [word for arg in instr.args for word in (self._pair(arg) if is_wide(arg.type) else [arg])]
            return at.make(PACK, words, result)
        a = self._pair(instr.args[0])
        match op:
            case ops.TRUNC:
                return at.resize(a.low, result)
            case ops.SADDO | ops.SSUBO:
                return at.overflows(a, self._pair(instr.args[1]), ops.ADD if op is ops.SADDO else ops.SUB)
            case ops.SITOFP if a.is_signed_word:
                return at.value(op, a.low, type=result)
            case ops.BITCAST if result is PTR:
                return at.value(ops.INTTOPTR, a.low)
            case ops.BITCAST if a.number is not None:
                return const_bits(result, a.number)
            case ops.SITOFP | ops.BITCAST:
                self._store(at, self._converted, a)
                if op is ops.SITOFP:
                    at.effect(I64_TO_F32 if result is F32 else I64_TO_F64, self._converted)
                return at.value(ops.LOAD, self._converted, type=result)
        assert op in ops.INT_COMPARISONS, f"{op} should have been legalized"
        return at.compare(op, a, self._pair(instr.args[1]))

    def _wide(self, at: Words, instr: Instr) -> Pair:
        op, args = instr.op, instr.args
        match op:
            case ops.PHI:
                return Pair(at.phi(I32).reg, at.phi(I32).reg)
            case ops.LOAD:
                return self._load(at, args[0], instr.flags)
            case ops.SELECT:
                return at.select(args[0], self._pair(args[1]), self._pair(args[2]))
            case _ if op is LEAF:
                assert isinstance(args[1], Const)
                return self._leaves(at, args[0], args[1].bits)
            case _ if not is_wide(args[0].type):
                return self._from_narrow(at, op, args[0])
        a, b = self._pair(args[0]), self._pair(args[-1])
        match op:
            case ops.COPY | ops.TRUNC | ops.BITCAST:
                return a
            case ops.ZEXT:
                return Pair(a.low, at.value(ops.AND, a.high, args[0].type.mask >> 32))
            case ops.SEXT:
                slack = 64 - args[0].type.bits
                return Pair(a.low, at.value(ops.ASHR, at.value(ops.SHL, a.high, slack), slack))
            case ops.FREEZE:
                return Pair(at.value(op, a.low), at.value(op, a.high))
            case ops.AND | ops.OR | ops.XOR:
                return at.each(op, a, b)
            case ops.ADD | ops.SUB:
                return at.add(a, b, op)
            case ops.MUL:
                return at.multiply(a, b)
            case ops.SMULH | ops.UMULH:
                return at.high_product(a, b, op is ops.SMULH)
            case ops.SHL | ops.LSHR | ops.ASHR:
                return at.shift(op, a, b.low)
            case ops.ROTL | ops.ROTR:
                return at.rotate(op, a, b.low)
            case ops.CTLZ | ops.CTTZ | ops.CTPOP:
                return Pair(at.count_bits(op, a), ZERO)
            case ops.BSWAP:
                return Pair(at.value(op, a.high), at.value(op, a.low))
        assert op in ops.DIVISIONS, f"{op} should have been legalized"
        return _divide(at, op, a, b)

    def _from_narrow(self, at: Words, op: ops.Op, source: Value) -> Pair:
        if source.type is PTR:
            return Pair(at.value(ops.PTRTOINT, source, type=I32), ZERO)
        if not isinstance(source.type, FloatType):
            low = at.resize(source, I32, signed=op is ops.SEXT)
            return Pair(low, at.sign(low) if op is ops.SEXT else ZERO)
        if op is ops.BITCAST and isinstance(source, Const):
            return Pair.of(source.bits)
        at.effect(ops.STORE, self._converted, source if source.type is F64 else at.value(ops.FPEXT, source))
        if op is ops.FPTOSI:
            at.effect(F64_TO_I64, self._converted)
        return self._load(at, self._converted)

    # Memory

    @cached_property
    def _converted(self) -> Local:
        """Where a pair and a float meet."""
        return self.func.new_local(I64, "converted", 8)

    def _load(self, at: Words, address: Value, flags: int = 0) -> Pair:
        return Pair(*(at.make(ops.LOAD, [at.offset(address, 4 * n)], I32, flags) for n in range(2)))

    def _store(self, at: Words, address: Value, pair: Pair, flags: int = 0) -> None:
        for n, word in enumerate(pair):
            at.effect(ops.STORE, at.offset(address, 4 * n), word, flags=flags)


def _divide(at: Words, op: ops.Op, a: Pair, b: Pair) -> Pair:
    """In line, and not by a library call, so that its instructions are seen and counted."""
    wants_remainder, sign = (
        op in (ops.SREM, ops.UREM),
        ZERO if op in (ops.UDIV, ops.UREM) else at.sign(a.high),
    )
    if op in (ops.SDIV, ops.SREM):
        other = at.sign(b.high)
        a, b = at.negate_if(sign, a), at.negate_if(other, b)
        sign = sign if wants_remainder else at.value(ops.XOR, sign, other)
    if isinstance(b.high, Const):
        found = at.divide_by_word(a, b.low) if b.high is ZERO else at.divide_by_pair(a, b)
        return at.negate_if(sign, found[wants_remainder])
    head, location = at.block, at.location
    (rest,) = head.succs
    short, long = (Words(at.func.new_block(f"divide.by_{name}"), location) for name in ("word", "pair"))
    head.terminator.erase()
    Cursor(head, location).branch(at.value(ops.EQ, b.high, 0), short.block, long.block)
    ways: list[tuple[Block, Pair]] = [
        (short.block, short.divide_by_word(a, b.low)[wants_remainder]),
        (long.block, long.divide_by_pair(a, b)[wants_remainder]),
    ]
    short.jump(rest)
    long.jump(rest)
    at = Words(rest.instrs[0], location)
    return at.negate_if(
        sign, Pair(*(at.phi(I32, [(way, pair[n]) for way, pair in ways]).reg for n in range(2)))
    )
