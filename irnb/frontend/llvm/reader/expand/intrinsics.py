"""LLVM's intrinsics, as our own instructions or as calls to the C library.

A table gives each one's operands and result as letters: `i` an integer of any width, `f` a float,
`p` a pointer, `-` nothing and `.` anything. A capital has the type of the first operand.

Those in `vectors.py` also have `c`, a constant, and the first `v` (any vector), `n` (of integers) or
`r` (of floats) takes the place of the first operand. `e` is its element, `m` a mask and `q` pointers
of its length, and `w` its elements in any length.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Final, TypeAlias

from irnb.frontend.llvm import wide, wide_poison
from irnb.frontend.llvm.reader.expand.emitter import Emitter
from irnb.frontend.llvm.types import Kind, LlvmType, integer_type, width
from irnb.ir import ops
from irnb.ir.semantics import floats
from irnb.ir.signature import PLAIN, Param, Signature
from irnb.ir.types import F32, F64, I1, I32, PTR, VOID, FloatType, StructType, Type, struct_of
from irnb.ir.values import FALSE, TRUE, Const, Value, const, symbol

# Takes the emitter, the type of the result, and the operands.
_Expander: TypeAlias = Callable[..., Value | None]

# These say something about the program, but do nothing. Their operands are not even read.
_REMARKS: Final = (
    "lifetime.", "dbg.", "experimental.noalias.", "invariant.end", "prefetch", "donothing",
    "sideeffect", "fake.use", "var.annotation", "va_end", "pseudoprobe", "codeview.",
)  # fmt: skip
_LIBRARY: Final = {
    **dict.fromkeys("floor ceil trunc round roundeven rint nearbyint".split(), "f>F"),
    **dict.fromkeys("sin cos tan asin acos atan sinh cosh tanh exp exp2 exp10 log log2 log10".split(), "f>F"),
    **dict.fromkeys("pow atan2".split(), "fF>F"),
    "fma": "fFF>F",
    "ldexp": "fi>F",
}
_EXACT: Final = frozenset("floor ceil trunc round roundeven fma".split())  # errno stays as it is


@dataclass(frozen=True, slots=True)
class Intrinsic:
    """With `is_exact`, the expansion allows just what LLVM does, poison included. Otherwise it is one
    right way to run the intrinsic, and no verdict of the prover may rest on it.

    `op` is set for an intrinsic that is one of our opcodes, and has its fast-math flags. One that
    `takes_vectors` expands to vector instructions, and any other a lane at a time.
    """

    shape: str
    expand: _Expander
    is_exact: bool = True
    op: ops.Op | None = None
    takes_vectors: bool = False


def fits(shape: str, types: Sequence[LlvmType], first: LlvmType) -> bool:
    """`types` are those of the operands, and then that of the result."""
    letters = shape.replace(">", "")
    return len(letters) == len(types) and all(map(partial(_is_a, first), letters, types))


def _is_a(first: LlvmType, letter: str, type_: LlvmType) -> bool:
    if letter in "vnrVmqw" and type_.kind is not Kind.VECTOR:
        return False
    subject = type_.lane if letter in "nrmqw" else type_
    match letter:
        case "i" | "c" | "n":
            return subject.is_integer
        case "f" | "r":
            return isinstance(subject.value, FloatType)
        case "p" | "-":
            return subject.value is (PTR if letter == "p" else VOID)
        case "e" | "w":
            return subject.value is first.lane.value
        case "m" | "q":
            return subject.value is (I1 if letter == "m" else PTR) and type_.length == first.length
    return letter in ".v" or type_.value is first.value


def is_remark(name: str) -> bool:
    return name.removeprefix("llvm.").startswith(_REMARKS)


def expand_scalar(
    at: Emitter, intrinsic: Intrinsic, result: Type, args: Sequence[Value], flags: int
) -> Value | None:
    """`flags` are the call's fast-math flags."""
    if intrinsic.op is not None:
        return at.operate(intrinsic.op, *args, flags=flags)
    value = intrinsic.expand(at, result, *(at.promise(arg, flags & ~ops.REWRITING) for arg in args))
    gives_wide = isinstance(result, StructType) and intrinsic.shape[-1] in "iI"
    if value is not None and gives_wide and intrinsic.shape[0] in "if":
        numbers = [arg for letter, arg in zip(intrinsic.shape, args, strict=False) if letter in "iIf"]
        return wide_poison.spread(at, value, [at.parts(arg)[0] for arg in numbers])
    return value and at.promise(value, flags)


def call_library(
    at: Emitter, name: str, args: Sequence[Value], result: Type, pure: bool = False
) -> Value | None:
    module = at.func.module
    if name not in module:
        signature = Signature(tuple(Param(arg.type) for arg in args), result)
        module.add_function(name, signature, attributes=["pure"] if pure else [])
    call = at.call(symbol(name), args, result, (PLAIN,) * len(args))
    if call.callee is None or not call.matches(call.callee.signature):
        call.set_flags(ops.INDIRECT)
    if call.result is not None:
        call.result.name = ""
    return call.result


def _math(name: str, at: Emitter, result: Type, *args: Value) -> Value:
    value = call_library(at, name + ("f" if args[0].type is F32 else ""), args, result, name in _EXACT)
    assert value is not None
    return value


def _to_long(name: str, at: Emitter, result: Type, x: Value) -> Value:
    return at.convert(_math(name, at, integer_type(64), x), result, signed=True)


def _with_second_result(name: str, second: Type | None, at: Emitter, result: Type, x: Value) -> Value:
    """C gives the second result through a pointer."""
    room = at.func.new_local(second or x.type, name, frozen=True)
    parts = [_math(name, at, x.type, x, room), at.value(ops.LOAD, room, type=room.content)]
    return at.pack(struct_of(part.type for part in parts), parts)


def _sincos(at: Emitter, result: Type, x: Value) -> Value:
    return at.pack(struct_of([x.type] * 2), [_math(name, at, x.type, x) for name in ("sin", "cos")])


def _powi(at: Emitter, result: Type, x: Value, power: Value) -> Value:
    wider = at.value(ops.FPEXT, x) if result is F32 else x
    value = _math("pow", at, F64, wider, at.value(ops.SITOFP, at.convert(power, I32, signed=True), type=F64))
    return at.value(ops.FPTRUNC, value) if result is F32 else value


def _plain(op: ops.Op, at: Emitter, result: Type, *args: Value) -> Value:
    return at.operate(op, *args)


def _with_flag(op: ops.Op, at: Emitter, result: Type, x: Value, may_be_poison: Value) -> Value:
    return at.operate(op, x, flags=op.flags if may_be_poison is TRUE else 0)


def _multiply_add(at: Emitter, result: Type, a: Value, b: Value, c: Value) -> Value:
    return at.value(ops.FADD, at.value(ops.FMUL, a, b, flags=ops.CONTRACT), c, flags=ops.CONTRACT)


def _first(at: Emitter, result: Type, value: Value, *hints: Value) -> Value:
    return value


def _effect(op: ops.Op, at: Emitter, result: Type, *args: Value) -> None:
    at.effect(op, *args)


def _block(
    op: ops.Op, at: Emitter, result: Type, to: Value, what: Value, size: Value, volatile: Value
) -> None:
    at.effect(op, to, what, size, flags=ops.VOLATILE if volatile is TRUE else 0)


def _with_overflow(op: ops.Op, test: ops.Op, at: Emitter, result: Type, a: Value, b: Value) -> Value:
    return at.pack(struct_of([a.type, I1]), [at.compute(op, a, b), at.compute(test, a, b)])


def _saturating(op: ops.Op, test: ops.Op, at: Emitter, result: Type, a: Value, b: Value) -> Value:
    if test in (ops.UADDO, ops.USUBO):
        limit = at.number(result, -1 if op is ops.ADD else 0)
    else:
        limit = _signed_limit(at, a)
    return at.choose(at.compute(test, a, b), limit, at.compute(op, a, b))


def _signed_limit(at: Emitter, a: Value) -> Value:
    """The least integer if `a` is negative, and else the greatest."""
    top = width(a.type.lane) - 1
    return at.compute(ops.XOR, at.compute(ops.ASHR, a, top), (1 << top) - 1)


def _saturating_shift(back: ops.Op, at: Emitter, result: Type, a: Value, count: Value) -> Value:
    shifted = at.operate(ops.SHL, a, count)
    limit = _signed_limit(at, a) if back is ops.ASHR else at.number(result, -1)
    return at.choose(at.compute(ops.NE, at.compute(back, shifted, count), a), limit, shifted)


def _fixed_product(signed: bool, saturates: bool, at: Emitter, result: Type, *args: Value) -> Value:
    """Of fixed-point numbers. LLVM leaves the direction of rounding open, and overflow undefined."""
    roomy = integer_type(2 * width(result))
    a, b = (at.convert(each, roomy, signed) for each in args[:2])
    exact = at.compute(
        ops.ASHR if signed else ops.LSHR, at.compute(ops.MUL, a, b), at.convert(args[2], roomy)
    )
    if saturates and signed:
        half = 1 << width(result) - 1
        exact = at.compute(ops.SMAX, at.compute(ops.SMIN, exact, half - 1), -half)
    elif saturates:
        exact = at.compute(ops.UMIN, exact, (1 << width(result)) - 1)
    return at.convert(exact, result)


def _three_way(less: ops.Op, at: Emitter, result: Type, a: Value, b: Value) -> Value:
    return at.compute(ops.SUB, *(at.convert(at.compute(less, x, y), result) for x, y in ((b, a), (a, b))))


def _funnel(rotate: ops.Op, at: Emitter, result: Type, high: Value, low: Value, count: Value) -> Value:
    bits = width(result.lane)
    if high is low and result.lane.bits:
        return at.compute(rotate, high, count)
    if bits == 1:
        return wide_poison.spread(at, high if rotate is ops.ROTL else low, [high, low, count])
    if isinstance(count, Const):
        count = const(result, count.bits % bits)
    elif bits.bit_count() == 1:
        count = at.compute(ops.AND, count, bits - 1)
    else:
        count = at.compute(ops.UREM, count, bits)
    rest = at.compute(ops.SUB, at.number(result, bits - 1), count)  # and one more, as a step of its own
    if rotate is ops.ROTL:
        high, low = at.compute(ops.SHL, high, count), at.compute(ops.LSHR, at.compute(ops.LSHR, low, 1), rest)
    else:
        high, low = at.compute(ops.SHL, at.compute(ops.SHL, high, 1), rest), at.compute(ops.LSHR, low, count)
    return at.compute(ops.OR, high, low)


def _reverse_bits(at: Emitter, result: Type, x: Value) -> Value:
    size = (width(result) + 7) // 8
    x = at.convert(x, integer_type(8 * size))
    x = at.compute(ops.BSWAP, x) if size > 1 else x
    for step, pattern in ((4, b"\x0f"), (2, b"\x33"), (1, b"\x55")):
        mask = int.from_bytes(pattern * size)
        up = at.compute(ops.SHL, at.compute(ops.AND, x, mask), step)
        x = at.compute(ops.OR, up, at.compute(ops.AND, at.compute(ops.LSHR, x, step), mask))
    return at.convert(at.compute(ops.LSHR, x, 8 * size - width(result)), result)


def _raw(at: Emitter, x: Value) -> Value:
    return at.bitcast(x, integer_type(x.type.bits))


def _copy_sign(at: Emitter, result: Type, x: Value, y: Value) -> Value:
    sign = at.value(ops.AND, _raw(at, y), 1 << result.bits - 1)
    return at.bitcast(at.value(ops.OR, _raw(at, at.value(ops.FABS, x)), sign), result)


def _extreme(better: ops.Op, spreads_nan: bool, at: Emitter, result: Type, a: Value, b: Value) -> Value:
    """IEEE 754's minimum and maximum, for which -0.0 is less than 0.0."""
    tie = at.bitcast(at.value(ops.OR if better is ops.FOLT else ops.AND, _raw(at, a), _raw(at, b)), result)
    chosen = at.choose(at.value(ops.FOEQ, a, b), tie, at.choose(at.value(better, a, b), a, b))
    if spreads_nan:
        return at.choose(at.value(ops.FUNO, a, b), at.value(ops.FADD, a, b), chosen)
    return at.choose(at.value(ops.FUNO, b, b), a, chosen)


def _classify(at: Emitter, result: Type, x: Value, classes: Value) -> Value:
    """Each class is one range of bit patterns."""
    bits, fraction = x.type.bits, 23 if x.type is F32 else 52
    sign, infinity = 1 << bits - 1, floats.to_bits(float("inf"), bits)
    quiet = infinity | 1 << fraction - 1
    wanted = classes.bits if isinstance(classes, Const) else 0
    positive = [(0, 1), (1, 1 << fraction), (1 << fraction, infinity), (infinity, infinity + 1)]
    spans = [span for n, span in enumerate(positive) if wanted >> 6 + n & 1]
    spans += [(sign + low, sign + high) for n, (low, high) in enumerate(positive) if wanted >> 5 - n & 1]
    for n, (low, high) in enumerate([(infinity + 1, quiet), (quiet, sign)]):
        if wanted >> n & 1:
            spans += [(low, high), (sign + low, sign + high)]
    merged: list[tuple[int, int]] = []
    for low, high in sorted(spans):
        merged.append((merged.pop()[0] if merged and merged[-1][1] == low else low, high))
    raw = _raw(at, x)
    tests = [at.value(ops.ULE, at.value(ops.SUB, raw, low), high - low - 1) for low, high in merged]
    return reduce(lambda a, b: at.value(ops.OR, a, b), tests) if tests else at.value(ops.ULT, raw, 0)


def _clamped_to_int(signed: bool, at: Emitter, result: Type, x: Value) -> Value:
    top = 1 << (width(result) - 1 if signed else width(result))
    least = -top if signed else 0
    if result.bits:
        value = at.value(ops.FPTOSI if signed else ops.FPTOUI, x, type=result)
    else:
        value = wide.from_float(at, x, result)
    value = at.choose(at.value(ops.FOGE, x, top), at.number(result, top - 1), value)
    value = at.choose(at.value(ops.FOLE, x, least), at.number(result, least), value)
    return at.choose(at.value(ops.FORD, x, x), value, 0)


def _mask_pointer(at: Emitter, result: Type, pointer: Value, mask: Value) -> Value:
    intptr = at.func.module.layout.intptr
    address = at.value(ops.PTRTOINT, pointer, type=intptr)
    masked = at.value(ops.AND, address, at.convert(mask, intptr, signed=True))
    return at.value(ops.PTRADD, pointer, at.value(ops.SUB, masked, address))


def _load_relative(at: Emitter, result: Type, table: Value, offset: Value) -> Value:
    return at.value(ops.PTRADD, table, at.value(ops.LOAD, at.value(ops.PTRADD, table, offset), type=I32))


def _trap(at: Emitter, result: Type, *kind: Value) -> None:
    at.trap()
    at.block = at.func.new_block("trapped", at.location)


def _family(names: str, shape: str, expand: _Expander) -> dict[str, Intrinsic]:
    """Intrinsics that have the names of our opcodes."""
    return {name: Intrinsic(shape, partial(expand, ops.TABLE[name])) for name in names.split()}


def _checked(suffix: str, shape: str, expand: _Expander, *opcodes: ops.Op) -> dict[str, Intrinsic]:
    """The signed and the unsigned intrinsic for each opcode, which need its test for overflow."""
    return {
        f"{sign}{op}.{suffix}": Intrinsic(shape, partial(expand, op, ops.TABLE[f"{sign}{op}o"]))
        for sign in "su"
        for op in opcodes
    }


def _object_size(at: Emitter, result: Type, pointer: Value, wants_least: Value, *hints: Value) -> Value:
    return at.number(result, -1 if wants_least is FALSE else 0)  # which means that it is not known


_TABLE: Final[dict[str, Intrinsic]] = {
    **{name: Intrinsic(shape, partial(_math, name)) for name, shape in _LIBRARY.items()},
    **_family("smin smax umin umax", "iI>I", _plain),
    **_family("abs ctlz cttz", "i.>I", _with_flag),
    **_family("ctpop bswap", "i>I", _plain),
    **_family("memcpy memmove memset", "p.i.>-", _block),
    **_checked("with.overflow", "iI>.", _with_overflow, ops.ADD, ops.SUB, ops.MUL),
    **_checked("sat", "iI>I", _saturating, ops.ADD, ops.SUB),
    **dict.fromkeys(("lround", "llround"), Intrinsic("f>i", partial(_to_long, "llround"))),
    **dict.fromkeys(("lrint", "llrint"), Intrinsic("f>i", partial(_to_long, "llrint"))),
    "sshl.sat": Intrinsic("iI>I", partial(_saturating_shift, ops.ASHR)),
    "ushl.sat": Intrinsic("iI>I", partial(_saturating_shift, ops.LSHR)),
    "smul.fix": Intrinsic("iIi>I", partial(_fixed_product, True, False)),
    "umul.fix": Intrinsic("iIi>I", partial(_fixed_product, False, False)),
    "smul.fix.sat": Intrinsic("iIi>I", partial(_fixed_product, True, True)),
    "umul.fix.sat": Intrinsic("iIi>I", partial(_fixed_product, False, True)),
    "scmp": Intrinsic("iI>i", partial(_three_way, ops.SLT)),
    "ucmp": Intrinsic("iI>i", partial(_three_way, ops.ULT)),
    "fshl": Intrinsic("iII>I", partial(_funnel, ops.ROTL)),
    "fshr": Intrinsic("iII>I", partial(_funnel, ops.ROTR)),
    "bitreverse": Intrinsic("i>I", _reverse_bits),
    "sqrt": Intrinsic("f>F", partial(_plain, ops.FSQRT), op=ops.FSQRT),
    "fabs": Intrinsic("f>F", partial(_plain, ops.FABS), op=ops.FABS),
    "fmuladd": Intrinsic("fFF>F", _multiply_add),
    "copysign": Intrinsic("fF>F", _copy_sign),
    "canonicalize": Intrinsic("f>F", lambda at, _, x: at.value(ops.FMUL, x, 1.0)),
    "minnum": Intrinsic("fF>F", partial(_extreme, ops.FOLT, False)),
    "maxnum": Intrinsic("fF>F", partial(_extreme, ops.FOGT, False)),
    "minimumnum": Intrinsic("fF>F", partial(_extreme, ops.FOLT, False)),
    "maximumnum": Intrinsic("fF>F", partial(_extreme, ops.FOGT, False)),
    "minimum": Intrinsic("fF>F", partial(_extreme, ops.FOLT, True)),
    "maximum": Intrinsic("fF>F", partial(_extreme, ops.FOGT, True)),
    "powi": Intrinsic("fi>F", _powi),
    "frexp": Intrinsic("f>.", partial(_with_second_result, "frexp", I32)),
    "modf": Intrinsic("f>.", partial(_with_second_result, "modf", None)),
    "sincos": Intrinsic("f>.", _sincos),
    "is.fpclass": Intrinsic("fi>i", _classify),
    "fptosi.sat": Intrinsic("f>i", partial(_clamped_to_int, True)),
    "fptoui.sat": Intrinsic("f>i", partial(_clamped_to_int, False)),
    "assume": Intrinsic("i>-", partial(_effect, ops.ASSUME)),
    "ssa.copy": Intrinsic(".>I", _first),
    "arithmetic.fence": Intrinsic("f>F", _first),
    "expect": Intrinsic("iI>I", _first),
    "expect.with.probability": Intrinsic("iIf>I", _first),
    "annotation": Intrinsic("ippi>I", _first),
    "ptr.annotation": Intrinsic("pppip>p", _first),
    "threadlocal.address": Intrinsic("p>p", _first),
    "launder.invariant.group": Intrinsic("p>p", _first),
    "strip.invariant.group": Intrinsic("p>p", _first),
    "invariant.start": Intrinsic("ip>p", lambda at, _, size, pointer: pointer),
    "is.constant": Intrinsic(".>i", lambda at, _, x: const(I1, isinstance(x, Const))),
    "eh.typeid.for": Intrinsic("p>i", lambda at, result, _: at.number(result, 0)),  # only after unwinding
    "objectsize": Intrinsic("piii>i", _object_size),
    "ptrmask": Intrinsic("pi>p", _mask_pointer),
    "load.relative": Intrinsic("pi>p", _load_relative),
    "stacksave": Intrinsic(">p", lambda at, _: at.value(ops.STACK_SAVE)),
    "stackrestore": Intrinsic("p>-", partial(_effect, ops.STACK_RESTORE)),
    "va_start": Intrinsic("p>-", partial(_effect, ops.VA_START)),
    "va_copy": Intrinsic("pp>-", partial(_effect, ops.VA_COPY)),
    "trap": Intrinsic(">-", _trap),
    "debugtrap": Intrinsic(">-", _trap),
    "ubsantrap": Intrinsic("i>-", _trap),
}
# LLVM allows these more than one result, or its releases disagree, or they stand for a library's function.
_INEXACT: Final = {
    *_LIBRARY,
    *"""lround llround lrint llrint powi frexp modf sincos minnum maxnum smul.fix umul.fix smul.fix.sat
    umul.fix.sat is.constant objectsize invariant.start launder.invariant.group strip.invariant.group
    arithmetic.fence load.relative canonicalize eh.typeid.for""".split(),
}
_ON_VECTORS: Final = frozenset(
    """smin smax umin umax abs ctlz cttz ctpop bswap sqrt fabs fmuladd fshl fshr
    sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat""".split()
)
SCALAR_INTRINSICS: Final = {
    name: replace(each, is_exact=name not in _INEXACT, takes_vectors=name in _ON_VECTORS)
    for name, each in _TABLE.items()
}
