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
from irnb.passes.utils.multiword import UNSIGNED, Multiword, Words
from irnb.support.diagnostics import Location

_ZERO: Final = const(I32, 0)


def split_pairs(func: Function) -> None:
    _Splitter(func).run()
    eliminate(func, Log())


def _cursor(at: Block | Instr, location: Location | None = None) -> Multiword:
    return Multiword(Cursor(at, location), I32, on_pairs=True)


def _halves(constant: Const) -> Words:
    return [const(I32, constant.bits), const(I32, constant.bits >> 32)]


class _Splitter:
    def __init__(self, func: Function) -> None:
        self.func, self.layout = func, func.module.layout
        self.pairs: dict[Value, Words] = {}

    def run(self) -> None:
        instrs = [instr for block in reverse_postorder(self.func) for instr in block.instrs]
        for param in self.func.params:
            if is_wide(param.type):
                self._define(param, self._leaves(_cursor(self.func.entry.instrs[0]), param, 0))
        for instr in reversed(instrs):  # backwards, so that no instruction moves twice
            if instr.op in ops.DIVISIONS and is_wide(instr.type) and not isinstance(instr.args[1], Const):
                assert instr.next is not None
                rest = split_block(instr.next, "divided")
                Cursor(instr.parent, instr.location).jump(rest)
        replaced = []
        for instr in instrs:
            if instr.op is ops.LEAF:
                self._renumber(instr)
            if is_wide(instr.type) or any(is_wide(arg.type) for arg in instr.args):
                if self._rewrite(instr):
                    replaced.append(instr)
            elif self.layout.pointer_size == 8 and instr.args and instr.args[-1].type is PTR:
                self._widen_pointer(instr)
        for phi in replaced:
            for pred, value in phi.inputs if isinstance(phi, Phi) else ():
                for half, source in zip(self.pairs[phi.reg], self._pair(value), strict=True):
                    assert isinstance(half.instr, Phi)
                    half.instr.add_input(pred, source)
        for instr in replaced:
            instr.erase()

    def _pair(self, value: Value) -> Words:
        if isinstance(value, Const):
            return _halves(value)
        return [poison(I32), poison(I32)] if isinstance(value, Poison) else self.pairs[value]

    def _define(self, reg: Reg, pair: Words, first_new: int = 0) -> None:
        """New halves take the register's name, by which the views know them."""
        self.pairs[reg] = pair
        for half, name in ((pair[1], f"{reg.name}.hi"), (pair[0], reg.name)):
            if isinstance(half, Reg) and half.instr is not None and half.instr.id >= first_new:
                half.name = name

    def _leaves(self, at: Multiword, whole: Value, first: int) -> Words:
        return [at.value(ops.LEAF, whole, first + n, 32, type=I32) for n in range(2)]

    def _renumber(self, leaf: Instr) -> None:
        whole, number, _ = leaf.args
        assert isinstance(number, Const)
        earlier = [type_ for _, type_ in self.layout.leaves(whole.type)][: number.bits]
        leaf.set_arg(1, const(I32, number.bits + sum(map(is_wide, earlier))))
        leaf.set_arg(2, const(I32, 32))

    def _widen_pointer(self, instr: Instr) -> None:
        """Act as if the address had 32 more bits, all zero."""
        at = Cursor(instr)
        if instr.op is ops.STORE:
            at.effect(ops.STORE, at.offset(instr.args[0], 4), _ZERO, flags=instr.flags)
        elif instr.op in UNSIGNED:
            instr.replace_with(at.value(UNSIGNED[instr.op], *instr.args))

    def _rewrite(self, instr: Instr) -> bool:
        """Tell whether it has been replaced, rather than given other operands."""
        at, op, args, first_new = _cursor(instr), instr.op, instr.args, self.func.next_id
        if op in (ops.CALL, ops.RET):
            self._pack(instr)
            return False
        if op in (ops.SWITCH, ops.ALLOCA):
            instr.set_arg(0, self._pair(args[0])[0])
            return False
        if op is ops.STORE:
            self._store(at, args[0], self._pair(args[1]), instr.flags)
        elif is_wide(instr.type) and op is not ops.PACK:
            self._define(instr.reg, self._wide(at, instr), first_new)
        else:
            instr.reg.replace_all_uses(self._narrow(at, instr))
        return True

    def _pack(self, instr: Instr) -> None:
        for position, arg in enumerate(instr.args):
            passes_on = instr.op is ops.RET and isinstance(arg.instr, Call)  # so that a tail call stays one
            if is_wide(arg.type) and not passes_on:
                instr.set_arg(position, Cursor(instr).make(ops.PACK, self._pair(arg)[:], arg.type))
        if is_wide(instr.type):
            assert instr.next is not None
            self._define(instr.reg, self._leaves(_cursor(instr.next), instr.reg, 0))

    def _narrow(self, at: Multiword, instr: Instr) -> Value:
        """What has a wide operand, and no wide result."""
        op, result = instr.op, instr.type
        if op is ops.PACK:
            words = [word for arg in instr.args for word in (self._pair(arg) if is_wide(arg.type) else [arg])]
            return Cursor(instr).make(ops.PACK, words, result)
        a = self._pair(instr.args[0])
        match op:
            case ops.TRUNC:
                return at.resize(a[0], result)
            case ops.SADDO | ops.SSUBO:
                return at.overflows(a, self._pair(instr.args[1]), ops.ADD if op is ops.SADDO else ops.SUB)
            case ops.SITOFP if at.is_signed_word(a):
                return at.value(op, a[0], type=result)
            case ops.BITCAST if result is PTR:
                return at.value(ops.INTTOPTR, a[0])
            case ops.BITCAST if isinstance(a[0], Const) and isinstance(a[1], Const):
                return const_bits(result, a[1].bits << 32 | a[0].bits)
            case ops.SITOFP | ops.BITCAST:
                self._store(at, self._converted, a)
                if op is ops.SITOFP:
                    at.effect(ops.I64_TO_F32 if result is F32 else ops.I64_TO_F64, self._converted)
                return at.value(ops.LOAD, self._converted, type=result)
        assert op in ops.INT_COMPARISONS, f"{op} should have been legalized"
        return at.compare(op, a, self._pair(instr.args[1]))

    def _wide(self, at: Multiword, instr: Instr) -> Words:
        op, args = instr.op, instr.args
        match op:
            case ops.PHI:
                return [at.phi(I32).reg, at.phi(I32).reg]
            case ops.LOAD:
                return self._load(at, args[0], instr.flags)
            case ops.SELECT:
                return at.select(args[0], self._pair(args[1]), self._pair(args[2]))
            case _ if op is ops.LEAF:
                assert isinstance(args[1], Const)
                return self._leaves(at, args[0], args[1].bits)
            case _ if not is_wide(args[0].type):
                return self._from_narrow(at, op, args[0])
        a, b = self._pair(args[0]), self._pair(args[-1])
        match op:
            case ops.COPY | ops.TRUNC | ops.BITCAST:
                return a
            case ops.ZEXT:
                return [a[0], at.value(ops.AND, a[1], args[0].type.mask >> 32)]
            case ops.SEXT:
                slack = 64 - args[0].type.bits
                return [a[0], at.value(ops.ASHR, at.value(ops.SHL, a[1], slack), slack)]
            case ops.FREEZE:
                return [at.value(op, a[0]), at.value(op, a[1])]
        return _divide(at, op, a, b) if op in ops.DIVISIONS else at.compute(op, a, b)

    def _from_narrow(self, at: Multiword, op: ops.Op, source: Value) -> Words:
        if source.type is PTR:
            return [at.value(ops.PTRTOINT, source, type=I32), _ZERO]
        if not isinstance(source.type, FloatType):
            low = at.resize(source, I32, signed=op is ops.SEXT)
            return [low, at.sign(low) if op is ops.SEXT else _ZERO]
        if op is ops.BITCAST and isinstance(source, Const):
            return _halves(source)
        at.effect(ops.STORE, self._converted, source if source.type is F64 else at.value(ops.FPEXT, source))
        if op is ops.FPTOSI:
            at.effect(ops.F64_TO_I64, self._converted)
        return self._load(at, self._converted)

    # Memory

    @cached_property
    def _converted(self) -> Local:
        """Where a pair and a float meet, since no SSE instruction converts them with 32-bit registers."""
        return self.func.new_local(I64, "converted", 8)

    def _load(self, at: Multiword, address: Value, flags: int = 0) -> Words:
        return [at.make(ops.LOAD, [at.offset(address, 4 * n)], I32, flags) for n in range(2)]

    def _store(self, at: Multiword, address: Value, pair: Words, flags: int = 0) -> None:
        for n, word in enumerate(pair):
            at.effect(ops.STORE, at.offset(address, 4 * n), word, flags=flags)


def _divide(at: Multiword, op: ops.Op, a: Words, b: Words) -> Words:
    """In line, and not by a library call, so that its instructions are seen and counted."""
    wants_remainder = op in (ops.SREM, ops.UREM)
    part = 1 if wants_remainder else 0
    sign = _ZERO if op in (ops.UDIV, ops.UREM) else at.sign(a[1])
    if op in (ops.SDIV, ops.SREM):
        other = at.sign(b[1])
        a, b = at.negate_if(sign, a), at.negate_if(other, b)
        sign = sign if wants_remainder else at.value(ops.XOR, sign, other)
    if isinstance(b[1], Const):
        found = at.divide_by_word(a, b[0]) if b[1] is _ZERO else at.divide_by_pair(a, b)
        return at.negate_if(sign, found[part])
    head, location = at.block, at.location
    (rest,) = head.succs
    short, long = (_cursor(at.func.new_block(f"divide.by_{name}"), location) for name in ("word", "pair"))
    head.terminator.erase()
    Cursor(head, location).branch(at.value(ops.EQ, b[1], 0), short.block, long.block)
    ways: list[tuple[Block, Words]] = [
        (short.block, short.divide_by_word(a, b[0])[part]),
        (long.block, long.divide_by_pair(a, b)[part]),
    ]
    short.jump(rest)
    long.jump(rest)
    at = _cursor(rest.instrs[0], location)
    return at.negate_if(sign, [at.phi(I32, [(way, pair[n]) for way, pair in ways]).reg for n in range(2)])
