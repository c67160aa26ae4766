"""What flags add to an opcode's Z3 term. Those that share work with it, as `nsw` does, are in `opcodes`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import z3

from irnb.ir import ops
from irnb.ir.types import PTR, FloatType, Type
from irnb.research.prover.universe import Side, Universe
from irnb.research.prover.values import (
    FALSE,
    NO_OBJECT,
    Expr,
    Scalar,
    Symbolic,
    all_of,
    any_of,
    either,
    nonzero,
    resize,
    settle,
    with_poison,
)


def broken_promise(universe: Universe, op: ops.Op, type_: Type, args: Sequence[Scalar], flags: int) -> Expr:
    """The condition under which a flag makes the result poison."""
    if not flags:
        return FALSE
    if op is ops.PTRADD:
        return _broken_by_address(universe, args[0], args[1].term, flags)
    a, b = (universe.address(arg) if arg.type is PTR else arg.term for arg in (args[0], args[-1]))
    if flags & ops.SAMESIGN:
        return a ^ b < 0
    match op:
        case ops.OR:
            return a & b != 0
        case ops.ZEXT | ops.UITOFP:
            return a < 0
        case ops.CTLZ | ops.CTTZ:
            return a == 0
        case ops.ABS:
            return a == 1 << a.size() - 1
        case ops.TRUNC:
            return _loses_bits(a, type_.bits, flags)
    return FALSE


def _loses_bits(a: Expr, width: int, flags: int) -> Expr:
    if width >= a.size():
        return FALSE
    kept = resize(a, width)
    return any_of(
        *(resize(kept, a.size(), flag == ops.NSW) != a for flag in (ops.NSW, ops.NUW) if flags & flag)
    )


def _broken_by_address(universe: Universe, pointer: Scalar, offset: Expr, flags: int) -> Expr:
    width = universe.pointer_bits
    distance = resize(offset, width, signed=True)
    signed = ops.NSW if flags & (ops.NUSW | ops.INBOUNDS) else 0
    broken = [_loses_bits(offset, width, signed | flags & ops.NUW)]
    if flags & ops.INBOUNDS:
        broken.append(all_of(nonzero(distance), leaves_object(universe, pointer, distance)))
    elif flags & ops.NUSW:
        broken.append(_wraps(universe.address(pointer), distance))
    if flags & ops.NUW and flags & ops.INBOUNDS:
        broken.append(distance < 0)  # within an object, only a step back wraps
    elif flags & ops.NUW:
        address = universe.address(pointer)
        broken.append(z3.ULT(address + distance, address))
    return any_of(*broken)


def _wraps(address: Expr, distance: Expr) -> Expr:
    return z3.If(distance < 0, z3.UGT(address + distance, address), z3.ULT(address + distance, address))


def leaves_object(universe: Universe, pointer: Scalar, distance: Expr) -> Expr:
    """Whether the pointer is outside its object, before or after it is moved.

    An object takes less than half of all addresses, so a move within it does not wrap. Nothing is
    known of the object around a pointer that was made from an integer, except that null has none.
    """
    before, after, size = pointer.term, pointer.term + distance, universe.size(pointer.object)
    outside = z3.Or(z3.UGT(before, size), z3.UGT(after, size), size < 0)
    around = z3.Function("object_around", before.sort(), before.sort())
    astray = z3.Or(before == 0, after == 0, _wraps(before, distance), around(before) != around(after))
    return either(settle(pointer.object == NO_OBJECT), astray, outside)


def fast_math(
    side: Side,
    op: ops.Op,
    args: Sequence[Symbolic],
    flags: int,
    strict: Callable[[Sequence[Symbolic]], Symbolic],
) -> Scalar:
    """The result under fast-math flags, from the function that gives it without them."""
    operands = [arg for arg in args if isinstance(arg, Scalar)]
    only_result = op in (ops.SELECT, ops.COPY)
    if flags & ops.NSZ and op is ops.FDIV:  # elsewhere the sign of a zero can only decide that of a zero
        operands[1] = _either_zero(side, operands[1])
    result = strict(operands)
    assert isinstance(result, Scalar)
    if flags & ops.REWRITING and op in _ROUNDING:
        result = _approximation(side, op, operands, result, flags & ops.REWRITING)
    checked = [result] if only_result else [*operands, result]
    reals = [each.term for each in checked if isinstance(each.type, FloatType)]
    tests = [test for flag, test in ((ops.NNAN, z3.fpIsNaN), (ops.NINF, z3.fpIsInf)) if flags & flag]
    result = with_poison(result, any_of(*(test(real) for test in tests for real in reals)))
    return _either_zero(side, result) if flags & ops.NSZ and isinstance(result.type, FloatType) else result


# A copy with these flags stands for those of the call that gave its operand.
_ROUNDING = (ops.COPY, ops.FADD, ops.FSUB, ops.FMUL, ops.FDIV, ops.FREM, ops.FSQRT, ops.FPTRUNC)


def _either_zero(side: Side, value: Scalar) -> Scalar:
    flips = z3.And(z3.fpIsZero(value.term), side.choice("sign", z3.BitVecSort(1)) == 1)
    return replace(value, term=z3.If(flips, z3.fpNeg(value.term), value.term))


def _approximation(side: Side, op: ops.Op, operands: Sequence[Scalar], strict: Scalar, flags: int) -> Scalar:
    """The strict result, or an unknown one that depends on which of its licences the side uses.

    So a program may drop these flags, and is never proved to gain one. That is not all that they
    allow: a difference that is found where either side has them is no counterexample.
    """
    lowest = ops.REWRITING & -ops.REWRITING
    used = side.choice("licence", z3.BitVecSort(ops.REWRITING.bit_count())) & flags // lowest
    terms = [each.term for each in operands]
    sorts = [used.sort(), *(term.sort() for term in terms), strict.term.sort()]
    approximate = z3.Function(f"approximate.{op}.{strict.type}", *sorts)
    if op.swapped is op:
        side.universe.axioms.append(approximate(used, *terms) == approximate(used, *terms[::-1]))
    return replace(strict, term=z3.If(used == 0, strict.term, approximate(used, *terms)))
