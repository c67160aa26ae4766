"""What the reader expands (wide integers, intrinsics, float pairs), against LLVM running the same text."""

import math
import random
import struct

import numpy as np
import pytest

import irnb
from tests.frontend.llvm_jit import Jit

SLOT = 32  # bytes for each operand and result
REALS = [
    0.0,
    -0.0,
    1.0,
    -1.5,
    2.5,
    0.1,
    -200.7,
    2.0**31,
    -(2.0**63),
    1e30,
    1e-40,
    1e-310,
    math.inf,
    -math.inf,
    math.nan,
]


def integers(bits, rng):
    """Runs of ones and zeros, which are what carries and guessed digits go wrong on."""
    value = 0
    for _ in range(rng.randrange(5)):
        value ^= (
            1 << rng.choice([rng.randrange(bits + 1), 32 * rng.randrange(bits // 32 + 1), bits - 1, bits])
        ) - 1
    if rng.random() < 0.5:
        value ^= rng.getrandbits(rng.randrange(1, bits + 1))
    return value


def sample(type_, rng):
    if type_ in ("float", "double"):
        return struct.pack("<f" if type_ == "float" else "<d", rng.choice(REALS))
    if type_ == "<2 x float>":
        return struct.pack("<2f", *rng.choices(REALS[:7], k=2))
    return integers(int(type_[1:]), rng).to_bytes(SLOT, "little")


def compare(operands, result, body, rounds=60, oracle=None):
    """`body` computes %r from %a, %b and %c."""
    lines = [
        f"%p{n} = getelementptr i8, ptr %in, i64 {SLOT * n}\n%{'abc'[n]} = load {type_}, ptr %p{n}, align 1"
        for n, type_ in enumerate(operands)
    ]
    store = f"store {result} %r, ptr %out, align 1"
    if result[0] == "i":
        store = f"%wide = zext {result} %r to i256\nstore i256 %wide, ptr %out, align 1"
    elif result in ("float", "double"):
        store = f"%nan = fcmp uno {result} %r, %r\n%plain = select i1 %nan, {result} 1234.5, {result} %r\n"
        store += f"store {result} %plain, ptr %out, align 1"
    text = "\n".join(["define void @f(ptr %in, ptr %out) {", *lines, body, store, "ret void\n}"])
    module, jit, rng = irnb.parse(text), Jit(text), random.Random(body)
    for _ in range(rounds):
        given = np.frombuffer(b"".join(sample(t, rng).ljust(SLOT, b"\0") for t in operands), np.uint8).copy()
        ours, theirs = np.zeros(SLOT, np.uint8), np.zeros(SLOT, np.uint8)
        irnb.run(module, "f", given, ours)
        if oracle:
            numbers = [int.from_bytes(given[n : n + SLOT], "little") for n in range(0, len(given), SLOT)]
            theirs[:] = list((oracle(*numbers) % (1 << int(result[1:]))).to_bytes(SLOT, "little"))
        else:
            jit.call(module["f"], given.ctypes.data, theirs.ctypes.data)
        assert bytes(ours) == bytes(theirs), f"{body} on {bytes(given).hex(' ', SLOT)}"


@pytest.mark.parametrize("t", ["i65", "i96", "i128", "i200"])
def test_wide_instructions(t):
    for op in ("add", "sub", "mul", "and", "or", "xor"):
        compare([t, t], t, f"%r = {op} {t} %a, %b", 30)
    for op in ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"):
        compare([t, t], "i1", f"%r = icmp {op} {t} %a, %b", 30)
    for op in ("shl", "lshr", "ashr"):
        compare(
            [t, "i16"], t, f"%n = urem i16 %b, {t[1:]}\n%m = zext i16 %n to {t}\n%r = {op} {t} %a, %m", 30
        )
        for count in (0, 1, 63, 64, int(t[1:]) - 1):
            compare([t], t, f"%r = {op} {t} %a, {count}", 6)
    for other in ("i1", "i33", "i64"):
        compare([t], other, f"%r = trunc {t} %a to {other}", 6)
        compare([other], t, f"%r = sext {other} %a to {t}", 6)
    compare([t], "i250", f"%r = sext {t} %a to i250", 10)


@pytest.mark.parametrize("bits", [67, 128, 192])
def test_wide_division(bits):
    def signed(x):
        return x - (x >> bits - 1 << bits)

    def quotient(a, b):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    t = f"i{bits}"
    meanings = {
        "udiv": lambda a, b: a // b,
        "urem": lambda a, b: a % b,
        "sdiv": lambda a, b: quotient(signed(a), signed(b)),
        "srem": lambda a, b: signed(a) - signed(b) * quotient(signed(a), signed(b)),
    }
    for op, meaning in meanings.items():
        body = f"%d = call {t} @llvm.umax.{t}({t} %b, {t} 1)\n%r = {op} {t} %a, %d"
        compare([t, t], t, body, 16, lambda a, b, meaning=meaning: meaning(a, b or 1))
    body = f"%m = call i64 @llvm.umax.i64(i64 %b, i64 1)\n%d = zext i64 %m to {t}\n%r = udiv {t} %a, %d"
    compare([t, "i64"], t, body, 150, lambda a, b: a // (b or 1))


@pytest.mark.parametrize("t", ["i8", "i24", "i32", "i64", "i72", "i128"])
def test_integer_intrinsics(t):
    for name in ("smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"):
        compare([t, t], t, f"%r = call {t} @llvm.{name}.{t}({t} %a, {t} %b)", 20)
    for name in ("sadd", "uadd", "ssub", "usub", "smul", "umul"):
        pair = f"{{{t}, i1}}"
        body = f"%both = call {pair} @llvm.{name}.with.overflow.{t}({t} %a, {t} %b)\n"
        body += f"%r = extractvalue {pair} %both, 1"
        compare([t, t], "i1", body, 25)
    for name in ("abs", "ctlz", "cttz"):
        compare([t], t, f"%r = call {t} @llvm.{name}.{t}({t} %a, i1 false)", 15)
    for name in ["ctpop", "bitreverse"] + ["bswap"] * (int(t[1:]) % 16 == 0):
        compare([t], t, f"%r = call {t} @llvm.{name}.{t}({t} %a)", 10)
    for name in ("scmp", "ucmp"):
        compare([t, t], "i8", f"%r = call i8 @llvm.{name}.i8.{t}({t} %a, {t} %b)", 15)
    for name in ("fshl", "fshr"):
        for operands in ("%a, T %b, T %c", "%a, T %a, T %c", "%a, T %b, T 0", "%a, T %b, T 77"):
            compare([t, t, t], t, f"%r = call T @llvm.{name}.T(T {operands})".replace("T", t), 10)


@pytest.mark.parametrize(("t", "suffix"), [("float", "f32"), ("double", "f64")])
def test_float_intrinsics(t, suffix):
    for name in ("copysign", "minimum", "maximum", "minimumnum", "maximumnum"):
        compare([t, t], t, f"%r = call {t} @llvm.{name}.{suffix}({t} %a, {t} %b)", 100)
    for name in ("floor", "ceil", "trunc", "round", "rint", "nearbyint", "sqrt", "fabs"):
        compare([t], t, f"%r = call {t} @llvm.{name}.{suffix}({t} %a)", 20)
    for classes in (0, 3, 504, 516, 1023, 96, 144, 264, 60, 960):
        compare([t], "i1", f"%r = call i1 @llvm.is.fpclass.{suffix}({t} %a, i32 {classes})", 30)
    for name in ("fptosi", "fptoui"):
        for result in ("i8", "i32", "i64", "i128"):
            compare([t], result, f"%r = call {result} @llvm.{name}.sat.{result}.{suffix}({t} %a)", 30)
    for op in ("sitofp", "uitofp"):
        for source in ("i65", "i128"):
            compare([source], t, f"%r = {op} {source} %a to {t}")


@pytest.mark.parametrize(
    "body",
    [
        "%r = fmul V %a, %b",
        "%r = fadd V %a, splat (float 1.5)",
        "%r = fsub V <float 1.0, float 2.0>, %b",
        "%r = fneg V %a",
        "%r = shufflevector V %a, V %b, <2 x i32> <i32 3, i32 0>",
        "%r = shufflevector V %a, V poison, <2 x i32> zeroinitializer",
        "%x = extractelement V %a, i64 1\n%y = insertelement V poison, float %x, i64 0\n"
        "%r = shufflevector V %y, V %b, <2 x i32> <i32 0, i32 2>",
        "%less = fcmp olt V %a, %b\n%r = select <2 x i1> %less, V %a, V %b",
        "%n = bitcast V %a to i64\n%m = lshr i64 %n, 32\n%r = bitcast i64 %m to V",
        "%n = bitcast V %a to <2 x i32>\n%m = and <2 x i32> %n, <i32 -1, i32 2147483647>\n"
        "%r = bitcast <2 x i32> %m to V",
        "%n = bitcast V %a to <8 x i8>\n%x = extractelement <8 x i8> %n, i64 3\n"
        "%m = insertelement <8 x i8> %n, i8 %x, i64 6\n%r = bitcast <8 x i8> %m to V",
        "%x = extractelement V %a, i64 1\n%h = bitcast float %x to <2 x i16>\n"
        "%w = shufflevector <2 x i16> %h, <2 x i16> poison, <4 x i32> <i32 1, i32 0, i32 poison, i32 poison>"
        "\n"
        "%v = bitcast <4 x i16> %w to V\n%r = shufflevector V %v, V %b, <2 x i32> <i32 0, i32 3>",
        "%w = load <4 x float>, ptr %in, align 4\n"
        "%r = shufflevector <4 x float> %w, <4 x float> poison, <2 x i32> <i32 1, i32 0>",
        "%r = call V @llvm.fabs.v2f32(V %a)",
    ],
)
def test_pairs_of_floats(body):
    compare(["<2 x float>"] * 2, "<2 x float>", body.replace("V", "<2 x float>"), 10)
