"""The op table against LLVM, which knows nothing of it."""

import ctypes
import itertools
import math

import llvmlite.binding as llvm
import pytest

from irnb.ir import ops
from irnb.ir.semantics.evaluate import evaluate
from irnb.ir.types import F32, F64, I1, I8, I32, I64, int_type
from irnb.ir.values import Const, Poison, const, const_bits

_SAME_NAME = "add sub mul sdiv udiv srem urem and or xor shl lshr ashr".split()
_COMPARISONS = "eq ne slt sle sgt sge ult ule ugt uge".split()
# How LLVM says each opcode, on %a and %b of type T.
INT_OPS = {
    **{name: f"%r = {name} T %a, %b" for name in _SAME_NAME},
    **{name: f"%r = icmp {name} T %a, %b" for name in _COMPARISONS},
    **{name: f"%r = call T @llvm.{name}.T(T %a, T %b)" for name in ("smin", "smax", "umin", "umax")},
    **{name: f"%r = call T @llvm.{name}.T(T %a, i1 0)" for name in ("abs", "ctlz", "cttz")},
    "ctpop": "%r = call T @llvm.ctpop.T(T %a)",
    "rotl": "%r = call T @llvm.fshl.T(T %a, T %a, T %b)",
    "rotr": "%r = call T @llvm.fshr.T(T %a, T %a, T %b)",
    **{
        f"{name}o": f"%p = call {{T, i1}} @llvm.{name}.with.overflow.T(T %a, T %b)\n"
        "%r = extractvalue {T, i1} %p, 1"
        for name in ("sadd", "uadd", "ssub", "usub", "smul", "umul")
    },
}
FLOAT_OPS = {
    **{name: f"%r = {name} T %a, %b" for name in ("fadd", "fsub", "fmul", "fdiv")},
    **{op.name: f"%r = fcmp {op.name[1:]} T %a, %b" for op in sorted(ops.FLOAT_COMPARISONS, key=str)},
}


def jit(bodies):
    """Functions from two 64-bit patterns to one."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    text = "\n".join(f"define i64 @f{n}(i64 %x, i64 %y) {{\n{body}\n}}" for n, body in enumerate(bodies))
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
    engine.finalize_object()
    shape = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint64)
    return engine, [shape(engine.get_function_address(f"f{n}")) for n in range(len(bodies))]


def wrapped(body, type_, result):
    def spelled(t):
        return {F32: "float", F64: "double"}.get(t, str(t))

    def resize(source, have, want):
        return (
            f"{'bitcast' if have == want else 'zext' if have < want else 'trunc'} i{have} {source} to i{want}"
        )

    lines = [
        f"%{v}0 = {resize(p, 64, type_.bits)}\n%{v} = bitcast i{type_.bits} %{v}0 to {spelled(type_)}"
        for v, p in (("a", "%x"), ("b", "%y"))
    ]
    lines += [body.replace("T", spelled(type_)), f"%s = bitcast {spelled(result)} %r to i{result.bits}"]
    return "\n".join([*lines, f"%t = {resize('%s', result.bits, 64)}", "ret i64 %t"])


@pytest.mark.parametrize("type_", [int_type(3), I8, int_type(17), I32, I64, F32, F64], ids=str)
def test_values_are_llvms(type_):
    if type_ in (F32, F64):
        table = FLOAT_OPS
        values = [const(type_, x) for x in (0.0, -0.0, 0.1, -3.0, 1e38, 1e-44, math.inf, -math.inf, math.nan)]
    else:
        table, top = INT_OPS, 1 << (type_.bits - 1)
        values = [const_bits(type_, x) for x in (0, 1, 2, 7, -1, -2, -7, top, top - 1, 0x5A3C96E1F00D)]
    chosen = [ops.TABLE[name] for name in table]
    results = [op.result.fixed or type_ for op in chosen]
    _engine, functions = jit(
        [wrapped(table[op.name], type_, r) for op, r in zip(chosen, results, strict=True)]
    )
    for op, result, function in zip(chosen, results, functions, strict=True):
        for a, b in itertools.product(values, repeat=2):
            ours = evaluate(op, result, [a, b][: len(op.operands)])
            if isinstance(ours, Const):
                theirs = const_bits(result, function(a.bits, b.bits))
                assert ours is theirs or (math.isnan(ours.value) and math.isnan(theirs.value)), (op, a, b)
            else:
                wide_shift = op in (ops.SHL, ops.LSHR, ops.ASHR) and b.bits >= type_.bits
                bad_division = op in ops.DIVISIONS and (not b.bits or (a.bits, b.signed) == (top, -1))
                assert wide_shift if isinstance(ours, Poison) else bad_division, (op, a, b)


@pytest.mark.parametrize(
    ("op", "flags", "a", "b", "is_poison"),
    [
        (ops.ADD, ops.NSW, 127, 1, True),
        (ops.ADD, ops.NSW, 255, 1, False),
        (ops.ADD, ops.NUW, 255, 1, True),
        (ops.SUB, ops.NUW, 1, 2, True),
        (ops.SUB, ops.NSW, 0, -128, True),
        (ops.MUL, ops.NSW, -64, 2, False),
        (ops.MUL, ops.NSW, 64, 2, True),
        (ops.SHL, ops.NSW, 1, 7, True),
        (ops.SHL, ops.NSW, -1, 7, False),
        (ops.SHL, ops.NUW, 2, 7, True),
    ],
)
def test_flags_make_overflow_poison(op, flags, a, b, is_poison):
    assert isinstance(evaluate(op, I8, [const(I8, a), const(I8, b)], flags), Poison) == is_poison


def test_an_integer_is_rounded_to_f32_only_once():
    just_past_halfway = (1 << 60) + (1 << 36) + 1
    assert evaluate(ops.SITOFP, F32, [const(I64, just_past_halfway)]).value == (1 << 60) + (1 << 37)


def test_swapped_and_inverse_comparisons_agree_with_their_meanings():
    for op in (*ops.INT_COMPARISONS, *ops.FLOAT_COMPARISONS):
        is_float = op in ops.FLOAT_COMPARISONS
        values = [const(F64, x) for x in (1, 2, math.nan)] if is_float else [const(I8, x) for x in (1, 2, -1)]
        for a, b in itertools.product(values, repeat=2):
            assert evaluate(op, I1, [a, b]) is evaluate(op.swapped, I1, [b, a])
            assert evaluate(op, I1, [a, b]) is not evaluate(op.inverse, I1, [a, b])
