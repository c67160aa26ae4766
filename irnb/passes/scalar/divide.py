"""Division by a constant, as a multiplication by its reciprocal.

    %q = udiv %x, 10
    =>
    %q = trunc (lshr (mul (zext %x), 0xcccccccd), 35)

Granlund and Montgomery, "Division by Invariant Integers using Multiplication".
"""

from __future__ import annotations

import math

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.types import I64
from irnb.ir.values import Const, Value, VectorConst
from irnb.passes.base import Log


def divide_by_constants(func: Function, log: Log) -> None:
    for instr in func.instructions():
        if instr.op in ops.DIVISIONS and isinstance(instr.args[1], VectorConst):
            _split_lanes(instr, log)
    for instr in func.instructions():
        if instr.op is ops.FDIV:
            _by_power_of_two(instr, log)
        if instr.op not in ops.DIVISIONS or not isinstance(divisor := instr.args[1], Const):
            continue
        signed = instr.op in (ops.SDIV, ops.SREM)
        amount = abs(divisor.signed) if signed else divisor.bits
        if amount < 2:  # the rules know 1 and -1, and 0 is undefined
            continue
        log.note(instr, f"dividing by {amount} takes no division")
        at, x = Cursor(instr), instr.args[0]
        if instr.flags & ops.EXACT:
            quotient = _exact(at, x, amount, ops.ASHR if signed else ops.LSHR)
        else:
            quotient = at.resize((_signed if signed else _unsigned)(at, x, amount), x.type)
        if instr.op in (ops.SREM, ops.UREM):
            instr.replace_with(at.value(ops.SUB, x, at.value(ops.MUL, quotient, amount)))
        else:
            instr.replace_with(at.value(ops.SUB, 0, quotient) if signed and divisor.signed < 0 else quotient)


def _split_lanes(division: Instr, log: Log) -> None:
    """No target divides vectors of integers, and each lane can do without a division."""
    log.note(division, "each lane is divided by a constant")
    at = Cursor(division)
    pairs = zip(*map(at.lanes, division.args), strict=True)
    division.replace_with(at.vector([at.value(division.op, *pair, flags=division.flags) for pair in pairs]))


def _by_power_of_two(division: Instr, log: Log) -> None:
    """Only then is the reciprocal of a float exact."""
    x, divisor = division.args
    if (
        isinstance(divisor, Const)
        and abs((parts := math.frexp(divisor.value))[0]) == 0.5
        and abs(parts[1]) < 100
    ):
        log.note(division, "a multiplication by the exact reciprocal")
        division.replace_with(Cursor(division).value(ops.FMUL, x, 1 / divisor.value))


def _exact(at: Cursor, x: Value, divisor: int, shift: ops.Op) -> Value:
    """With no remainder, dividing by an odd number is multiplying by its inverse modulo 2^bits."""
    twos = (divisor & -divisor).bit_length() - 1
    return at.value(ops.MUL, at.value(shift, x, twos), pow(divisor >> twos, -1, x.type.mask + 1))


def _reciprocal(divisor: int, bits: int, least_shift: int) -> tuple[int, int]:
    """The smallest `m` and `s` for which `x * m >> s` is the quotient of every `x` up to 2^bits."""
    shift = max(bits, least_shift)
    while (multiplier := (1 << shift) // divisor + 1) * divisor - (1 << shift) > 1 << (shift - bits):
        shift += 1
    return multiplier, shift


def _unsigned(at: Cursor, x: Value, divisor: int) -> Value:
    if divisor.bit_count() == 1:
        return at.value(ops.LSHR, x, divisor.bit_length() - 1)
    bits, wide = x.type.bits, at.resize(x, I64)
    multiplier, shift = _reciprocal(divisor, bits, 0)
    if multiplier.bit_length() + bits <= 64 and shift < 64:
        return at.value(ops.LSHR, at.value(ops.MUL, wide, multiplier), shift)
    multiplier, shift = _reciprocal(divisor, bits, 64)
    high = at.value(ops.UMULH, wide, multiplier)
    if multiplier >> 64:  # its 65th bit adds x once more; halving first keeps the sum in range
        high = at.value(ops.ADD, at.value(ops.LSHR, at.value(ops.SUB, wide, high), 1), high)
        shift -= 1
    return at.value(ops.LSHR, high, shift - 64)


def _signed(at: Cursor, x: Value, divisor: int) -> Value:
    """The product rounds down, so a negative dividend gains one."""
    bits = x.type.bits
    if divisor.bit_count() == 1:  # so does a shift, and there it first gains the divisor less one
        power = divisor.bit_length() - 1
        gain = at.value(ops.LSHR, at.value(ops.ASHR, x, bits - 1), bits - power)
        return at.value(ops.ASHR, at.value(ops.ADD, x, gain), power)
    wide = at.resize(x, I64, signed=True)
    multiplier, shift = _reciprocal(divisor, bits - 1, 0 if bits <= 32 else 64)
    if bits <= 32:
        floor = at.value(ops.ASHR, at.value(ops.MUL, wide, multiplier), shift)
    else:
        high = at.value(ops.SMULH, wide, multiplier)
        if multiplier >> 63:  # it was read as negative
            high = at.value(ops.ADD, high, wide)
        floor = at.value(ops.ASHR, high, shift - 64)
    return at.value(ops.SUB, at.resize(floor, x.type), at.value(ops.ASHR, x, bits - 1))
