"""The computing opcodes as Z3 terms. The tests hold each against the op table's meaning."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce

import z3

from irnb.ir import ops
from irnb.ir.types import PTR, ByteType, FloatType, Type
from irnb.research.prover.flags import broken_promise, fast_math
from irnb.research.prover.universe import Side, Universe
from irnb.research.prover.values import (
    FALSE,
    NULL,
    OBJECT_BITS,
    OUTSIDE,
    TRUE,
    WILD,
    Expr,
    Scalar,
    Symbolic,
    all_of,
    any_of,
    choose,
    choose_scalar,
    either,
    float_sort,
    is_known,
    leaves,
    nonzero,
    number,
    rebuild,
    resize,
    settle,
    spread,
    with_poison,
)

_NEAREST, _TOWARDS_ZERO = z3.RNE(), z3.RTZ()

_PLAIN: dict[ops.Op, Callable[..., Expr]] = {
    ops.AND: operator.and_,
    ops.OR: operator.or_,
    ops.XOR: operator.xor,
    ops.SMIN: lambda a, b: z3.If(a < b, a, b),
    ops.SMAX: lambda a, b: z3.If(a > b, a, b),
    ops.UMIN: lambda a, b: z3.If(z3.ULT(a, b), a, b),
    ops.UMAX: lambda a, b: z3.If(z3.UGT(a, b), a, b),
    ops.ABS: lambda a: z3.If(a < 0, -a, a),
    ops.ROTL: lambda a, n: a << _turn(n) | z3.LShR(a, a.size() - _turn(n)),
    ops.ROTR: lambda a, n: z3.LShR(a, _turn(n)) | a << a.size() - _turn(n),
    ops.CTLZ: lambda a: _zeros_before_a_one(_bits(a)[::-1]),
    ops.CTTZ: lambda a: _zeros_before_a_one(_bits(a)),
    ops.CTPOP: lambda a: reduce(operator.add, [resize(bit, a.size()) for bit in _bits(a)]),
    ops.BSWAP: lambda a: reduce(z3.Concat, [z3.Extract(n + 7, n, a) for n in range(0, a.size(), 8)]),
    ops.FNEG: z3.fpNeg,
    ops.FABS: z3.fpAbs,
    ops.FPTRUNC: lambda a: z3.fpFPToFP(_NEAREST, a, z3.Float32()),
    ops.FPEXT: lambda a: z3.fpFPToFP(_NEAREST, a, z3.Float64()),
}
_TESTS: dict[ops.Op, Callable[[Expr, Expr], Expr]] = {
    ops.EQ: operator.eq,
    ops.SLT: operator.lt,
    ops.SLE: operator.le,
    ops.ULT: z3.ULT,
    ops.ULE: z3.ULE,
    ops.FOEQ: z3.fpEQ,
    ops.FONE: lambda a, b: z3.Or(z3.fpLT(a, b), z3.fpGT(a, b)),
    ops.FOLT: z3.fpLT,
    ops.FOLE: z3.fpLEQ,
    ops.FOGT: z3.fpGT,
    ops.FOGE: z3.fpGEQ,
    ops.FUNO: lambda a, b: z3.Or(z3.fpIsNaN(a), z3.fpIsNaN(b)),
}
_ROUNDED = {
    ops.FADD: z3.fpAdd,
    ops.FSUB: z3.fpSub,
    ops.FMUL: z3.fpMul,
    ops.FDIV: z3.fpDiv,
    ops.FSQRT: z3.fpSqrt,
}
_SHIFTS = {ops.SHL: operator.lshift, ops.LSHR: z3.LShR, ops.ASHR: operator.rshift}
_DIVISIONS = {ops.SDIV: operator.truediv, ops.UDIV: z3.UDiv, ops.SREM: z3.SRem, ops.UREM: z3.URem}
_OVERFLOWS = {
    ops.SADDO: ops.ADD,
    ops.UADDO: ops.ADD,
    ops.SSUBO: ops.SUB,
    ops.USUBO: ops.SUB,
    ops.SMULO: ops.MUL,
    ops.UMULO: ops.MUL,
}


def encode(
    side: Side, op: ops.Op, type_: Type, args: Sequence[Symbolic], flags: int
) -> tuple[Symbolic, Expr]:
    """The result, and the condition under which the operation is undefined."""
    if flags & ops.FAST:
        return fast_math(side, op, args, flags, lambda given: encode(side, op, type_, given, 0)[0]), FALSE
    first, last = args[0], args[-1]
    match op:
        case ops.COPY:
            return first, FALSE
        case ops.FREEZE:
            return rebuild(type_, [_freeze(side, leaf) for leaf in leaves(first)]), FALSE
        case ops.SELECT:
            assert isinstance(first, Scalar)
            chosen = choose(nonzero(first.term), args[1], last)
            return rebuild(type_, [with_poison(leaf, first.poison) for leaf in leaves(chosen)]), FALSE
        case ops.INSERTVALUE:
            assert isinstance(first, tuple) and isinstance(last, Scalar)
            return tuple(args[1] if n == number(last.term) else old for n, old in enumerate(first)), FALSE
        case ops.FIELD_GET | ops.INDEX_GET:
            assert isinstance(first, tuple) and isinstance(last, Scalar)
            return _member(first, last)
    scalars = [arg for arg in args if isinstance(arg, Scalar)]
    undefined = _cannot_divide(op, *scalars) if op in _DIVISIONS else FALSE
    result = _bytes(side, op, type_, scalars) or _strict(side.universe, op, type_, scalars, flags)
    if all(is_known(arg.term) and is_known(arg.poison) for arg in scalars):
        result = Scalar(type_, settle(result.term), settle(result.poison), result.object, result.candidates)
        undefined = settle(undefined)
    return result, undefined


def outside(index: Scalar, length: int) -> Expr:
    known = number(index.term)
    if known is not None:
        return TRUE if known >= length else index.poison
    return any_of(index.poison, z3.UGE(index.term, length) if length <= index.type.mask else FALSE)


def _member(whole: tuple[Symbolic, ...], index: Scalar) -> tuple[Symbolic, Expr]:
    known, result = number(index.term), whole[0]
    if known is not None:
        result = whole[min(known, len(whole) - 1)]
    else:
        for n in range(1, min(len(whole), index.type.mask + 1)):
            result = choose(index.term == n, whole[n], result)
    return result, outside(index, len(whole))


def _freeze(side: Side, value: Scalar) -> Scalar:
    type_, universe = value.type, side.universe
    if value.poison is FALSE:
        return value
    bits = side.choice("frozen", z3.BitVecSort(universe.width(type_)))
    if isinstance(type_, ByteType):
        return universe.sound(type_, value.term & ~value.poison | bits & value.poison)
    chosen = universe.sound(
        type_, z3.fpBVToFP(bits, float_sort(type_)) if isinstance(type_, FloatType) else bits
    )
    if type_ is PTR:
        object_ = resize(side.choice("object", z3.BitVecSort(OBJECT_BITS - 1)), OBJECT_BITS)
        chosen = Scalar(PTR, bits, FALSE, object_, frozenset({OUTSIDE, WILD}))
    return choose_scalar(
        value.poison, chosen, Scalar(type_, value.term, FALSE, value.object, value.candidates)
    )


def poison_bits(value: Scalar, width: int) -> Expr:
    return value.poison if isinstance(value.type, ByteType) else spread(value.poison, width)


def _bytes(side: Side, op: ops.Op, type_: Type, args: list[Scalar]) -> Scalar | None:
    """The opcodes that follow poison bit by bit."""
    if op not in (ops.BITCAST, ops.BITEXTRACT, ops.BITINSERT):
        return None
    universe, source, offset = side.universe, args[0], args[-1]
    whole = universe.width(source.type)
    if op is ops.BITCAST and type_ is source.type:
        return source
    if op is ops.BITCAST:
        return side.from_bits(type_, side.to_bits(source), poison_bits(source, whole))
    width = universe.width(type_ if op is ops.BITEXTRACT else args[1].type)
    if width > whole:
        return next(leaves(universe.all_poison(type_)))
    shift = resize(offset.term, whole)
    if op is ops.BITEXTRACT:
        bits, poison = (resize(z3.LShR(each, shift), width) for each in (source.term, source.poison))
    else:
        kept = ~(z3.BitVecVal((1 << width) - 1, whole) << shift)
        bits = source.term & kept | resize(side.to_bits(args[1]), whole) << shift
        poison = source.poison & kept | resize(poison_bits(args[1], width), whole) << shift
    return with_poison(side.from_bits(type_, bits, poison), outside(offset, whole - width + 1))


def _strict(universe: Universe, op: ops.Op, type_: Type, args: list[Scalar], flags: int) -> Scalar:
    """The opcodes that give poison for poison."""
    first = args[0]
    poison = any_of(*(arg.poison for arg in args), broken_promise(universe, op, type_, args, flags))
    if op is ops.PTRADD:
        offset = first.term + resize(args[1].term, universe.pointer_bits, signed=True)
        candidates = first.candidates | ({WILD} if NULL in first.candidates else frozenset())
        return Scalar(PTR, offset, poison, first.object, candidates)
    terms = [universe.address(arg) if arg.type is PTR else arg.term for arg in args]
    if op.inverse is not None:
        holds = _TESTS[op](*terms) if op in _TESTS else z3.Not(_TESTS[op.inverse](*terms))
        return Scalar(type_, spread(holds, 1), poison)
    term, poisoned = _compute(universe, op, type_, terms, flags)
    return with_poison(universe.sound(type_, term), any_of(poison, poisoned))


def _compute(universe: Universe, op: ops.Op, type_: Type, terms: list[Expr], flags: int) -> tuple[Expr, Expr]:
    """The result for operands that are not poison, and when it is poison nonetheless."""
    a, b, width = terms[0], terms[-1], universe.width(type_)
    if op in _PLAIN:
        return _PLAIN[op](*terms), FALSE
    if op in _ROUNDED:
        exact = partial(_ROUNDED[op], _NEAREST)
        return universe.costly(op.name, exact, *terms, commutes=op.swapped is op), FALSE
    if op in _DIVISIONS:
        remainder = ops.SREM if op is ops.SDIV else ops.UREM
        is_inexact = _divide(universe, remainder, a, b) != 0 if flags & ops.EXACT else FALSE
        return _divide(universe, op, a, b), is_inexact
    if op in _OVERFLOWS:
        return spread(_overflows(universe, _OVERFLOWS[op], a, b, op.name[0] == "s"), 1), FALSE
    if op in _SHIFTS:
        result = _SHIFTS[op](a, b)
        too_far = z3.UGE(b, width) if (count := number(b)) is None else TRUE if count >= width else FALSE
        lost = [
            undo(result, b) != a
            for flag, undo in ((ops.NSW, operator.rshift), (ops.NUW, z3.LShR), (ops.EXACT, operator.lshift))
            if flags & flag
        ]
        return result, any_of(too_far, *lost)
    match op:
        case ops.ADD | ops.SUB | ops.MUL:
            wraps = [
                _overflows(universe, op, a, b, flag == ops.NSW) for flag in (ops.NSW, ops.NUW) if flags & flag
            ]
            return _arithmetic(universe, op, a, b), any_of(*wraps)
        case ops.SMULH | ops.UMULH:
            wide = [resize(each, 2 * width, op is ops.SMULH) for each in terms]
            return z3.Extract(2 * width - 1, width, _arithmetic(universe, ops.MUL, *wide)), FALSE
        case ops.TRUNC | ops.ZEXT | ops.SEXT | ops.PTRTOINT | ops.INTTOPTR:
            return resize(a, width, op is ops.SEXT), FALSE
        case ops.SITOFP | ops.UITOFP:
            convert = z3.fpSignedToFP if op is ops.SITOFP else z3.fpUnsignedToFP
            return convert(_NEAREST, resize(a, a.size() + 1, op is ops.SITOFP), float_sort(type_)), FALSE
        case ops.FPTOSI | ops.FPTOUI:
            return _to_integer(a, width, op is ops.FPTOSI)
    assert op is ops.FREM, f"{op} has no encoding"
    # Its circuit would fill the memory.
    return universe.costly("frem", _remainder, a, b, defined=False), FALSE


def _arithmetic(universe: Universe, op: ops.Op, a: Expr, b: Expr) -> Expr:
    if op is not ops.MUL:
        return a + b if op is ops.ADD else a - b
    if any(is_known(each) or (each.num_args() == 1 and is_known(each.arg(0))) for each in (a, b)):
        return a * b
    return universe.costly("mul", operator.mul, a, b, commutes=True)


def _overflows(universe: Universe, op: ops.Op, a: Expr, b: Expr, signed: bool) -> Expr:
    width = a.size()
    room = 2 * width if op is ops.MUL else width + 1
    exact = _arithmetic(universe, op, resize(a, room, signed), resize(b, room, signed))
    return exact != resize(resize(exact, width), room, signed)


def _cannot_divide(op: ops.Op, a: Scalar, b: Scalar) -> Expr:
    overflows = FALSE
    if op in (ops.SDIV, ops.SREM):
        overflows = all_of(b.term == -1, any_of(a.poison, a.term == 1 << a.type.bits - 1))
    undefined = any_of(b.poison, b.term == 0, overflows)
    return settle(undefined) if is_known(b.term) else undefined


def _divide(universe: Universe, op: ops.Op, a: Expr, b: Expr) -> Expr:
    divisor = number(b) or 0
    if divisor.bit_count() != 1 or divisor >> a.size() - 1:
        return universe.costly(op.name, _DIVISIONS[op], a, b)

    def of_magnitude(x: Expr) -> Expr:  # a power of two needs no divider
        return z3.LShR(x, divisor.bit_length() - 1) if op in (ops.SDIV, ops.UDIV) else x & divisor - 1

    return of_magnitude(a) if op in (ops.UDIV, ops.UREM) else z3.If(a < 0, -of_magnitude(-a), of_magnitude(a))


def _to_integer(a: Expr, width: int, signed: bool) -> tuple[Expr, Expr]:
    whole, limit = z3.fpRoundToIntegral(_TOWARDS_ZERO, a), 2.0 ** (width - 1 if signed else width)
    least, beyond = (z3.FPVal(bound, a.sort()) for bound in (-limit if signed else 0.0, limit))
    in_range = z3.And(z3.fpGEQ(whole, least), z3.fpLT(whole, beyond))
    term = resize(z3.fpToSBV(_TOWARDS_ZERO, a, z3.BitVecSort(width + 1)), width)
    return z3.If(in_range, term, 0), z3.Not(in_range)


def _remainder(a: Expr, b: Expr) -> Expr:
    """C's fmod, from IEEE's remainder, which rounds the quotient to the nearest."""
    rest = z3.fpRem(z3.fpAbs(a), z3.fpAbs(b))
    rest = z3.If(
        z3.fpLT(rest, z3.FPVal(0.0, a.sort())), z3.fpAdd(_NEAREST, rest, z3.fpAbs(b)), z3.fpAbs(rest)
    )
    return z3.If(z3.fpIsNegative(a), z3.fpNeg(rest), rest)


def _bits(a: Expr) -> list[Expr]:
    return [z3.Extract(n, n, a) for n in range(a.size())]


def _turn(count: Expr) -> Expr:
    return z3.URem(count, count.size())


def _zeros_before_a_one(bits: list[Expr]) -> Expr:
    result = z3.BitVecVal(len(bits), len(bits))
    for n in reversed(range(len(bits))):
        result = either(bits[n] == 1, z3.BitVecVal(n, len(bits)), result)
    return result
