"""Copies of a module that choose otherwise where a compiler may: frozen bits, NaNs, addresses, fast math.

The interpreter's own choice for frozen bits is always zero. `placement.py` goes further with addresses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from random import Random
from typing import Final, TypeAlias

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.instructions import Call, Instr
from irnb.ir.module import Global, Module
from irnb.ir.types import I1, I8, PTR, AggregateType, ByteType, FloatType, array_of
from irnb.ir.values import Symbol, Value, const_bits, symbol, uniform

# Given a function, an instruction's id or a local's name, and the number of a scalar in it.
Chooser: TypeAlias = Callable[[str, int | str, int], int]

VARIATIONS: Final = 5

_WORD = 8
_NEWLINES = 0x0A0A_0A0A_0A0A_0A0A  # printed as characters, they even change the number of lines


def variations(module: Module) -> Iterator[Module]:
    return (variation(module, number) for number in range(VARIATIONS))


def chooser(number: int) -> Chooser:
    fixed, random = (-1, 1, _NEWLINES), Random(number)
    return lambda *_: fixed[number] if number < len(fixed) else random.getrandbits(64)


def variation(module: Module, number: int) -> Module:
    varied = with_frozen_bits(module, chooser(number))
    padding = varied.add_global(
        Global(varied.unused_name("padding"), array_of(I8, 24 * (number % VARIATIONS) + 1))
    )
    varied.globals = {padding.name: padding} | varied.globals
    for func in varied:
        _vary_addresses(func, padding)
        for instr in func.instructions():
            if isinstance(instr.type.lane, FloatType) and instr.block and instr.op is not ops.PHI:
                _vary_fast_math(instr, number)
                _vary_nan(instr, (instr.type.lane.mask >> number % 2) - number)
    return varied


def with_frozen_bits(module: Module, choose: Chooser) -> Module:
    """Unwritten memory of every kind is filled too."""
    varied = module.copy()
    for func in varied:
        for instr in func.instructions():
            if instr.op is ops.FREEZE:
                chosen = map(partial(choose, func.name, instr.id), count())
                instr.set_arg(0, _mended(Cursor(instr), instr.args[0], chosen))
            elif instr.op is ops.ALLOCA and instr.next and instr.args[0] is not instr.result:
                Cursor(instr.next).effect("memset", instr.reg, choose(func.name, instr.id, 0), instr.args[0])
            elif isinstance(instr, Call) and instr.callee and instr.callee.name == "malloc":
                _fill_allocation(instr, choose(func.name, instr.id, 0))
        at = Cursor(func.entry.instrs[0])
        for local in func.locals:
            size, bits = module.layout.size(local.content), choose(func.name, local.name, 0)
            at.effect("memset", local, bits, size)
            for offset in range(1, min(size, _WORD)):
                at.effect("store", at.offset(local, offset), const_bits(I8, bits >> 8 * offset))
    return varied


def _mended(at: Cursor, value: Value, chosen: Iterator[int]) -> Value:
    """`value`, with chosen bits for its poison. `x == x` is poison for poison, and freezes to false."""
    type_ = value.type
    if isinstance(type_, AggregateType):
        for n in range(len(type_)):
            value = at.with_member(value, _mended(at, at.member(value, n), chosen), n)
        return value
    bits = next(chosen)
    if isinstance(type_, ByteType):
        for n in range(type_.bits):
            bit = at.value("bitextract", value, n, type=I1)
            value = at.value("bitinsert", value, _mended(at, bit, iter([bits >> n])), n)
        return value
    is_sound = at.value("freeze", at.value("fueq" if isinstance(type_, FloatType) else "eq", value, value))
    return at.value("select", is_sound, value, const_bits(type_, bits))


def _fill_allocation(call: Call, byte: int) -> None:
    if call.next and call.type is PTR and len(call.args) == 2 and not isinstance(call.args[1], Symbol):
        at, size = Cursor(call.next), call.args[1]
        at.effect("memset", call.reg, byte, at.value("select", at.value("eq", call.reg, 0), 0, size))


def _vary_fast_math(instr: Instr, number: int) -> None:
    """With `nsz` a zero takes the other sign, and a result that may be rewritten is rounded otherwise."""
    if instr.flags & ops.NSZ and number % 2:
        for position, arg in enumerate(instr.args):
            if isinstance(arg.type.lane, FloatType):
                instr.set_arg(position, _other_zero(Cursor(instr), arg))
    if instr.flags & (ops.NSZ | ops.REWRITING):
        assert instr.next is not None
        at, result, raw = Cursor(instr.next), instr.reg, instr.func.new_reg(instr.type)
        instr.set_result(raw)
        error = (-2) ** (number % VARIATIONS) * 2.0 ** (-20 if raw.type.lane.bits == 32 else -44)
        factor = uniform(raw.type, 1 + error if instr.flags & ops.REWRITING else 1.0)
        value = _other_zero(at, raw) if instr.flags & ops.NSZ and not number % 2 else raw
        at.insert(Instr(instr.func, ops.FMUL, [value, factor], result))


def _other_zero(at: Cursor, value: Value) -> Value:
    return at.value("select", at.value("foeq", value, 0.0), at.value("fneg", value), value)


def _vary_nan(instr: Instr, bits: int) -> None:
    assert instr.next is not None
    at, result, raw = Cursor(instr.next), instr.reg, instr.func.new_reg(instr.type)
    instr.set_result(raw)
    nan = const_bits(raw.type.lane, bits)
    args = [at.value("funo", raw, raw), nan if raw.type.bits else at.splat(nan, raw.type.leaves), raw]
    at.insert(Instr(instr.func, ops.SELECT, args, result))


def _vary_addresses(func: Function, padding: Global) -> None:
    """The interpreter places globals, and then the heap, in the order in which it meets them."""
    Cursor(func.entry.instrs[0]).value("load", symbol(padding.name), type=I8)
    func.new_local(padding.type)
    for local in func.locals:  # the interpreter would give it more
        local.align = local.align or func.module.layout.align(local.content)
    func.locals = dict.fromkeys(reversed(func.locals))
