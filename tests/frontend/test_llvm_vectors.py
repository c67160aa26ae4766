"""Vectors, which the reader takes apart into lanes, against LLVM running the same text."""

import random
import re
import struct

import numpy as np
import pytest

import irnb
from tests.frontend.llvm_jit import Jit
from tests.support import TARGETS

ROOM = 128  # bytes for each operand and for the result
REALS = [0.0, 1.0, -1.5, 2.5, 0.1, -200.7, 77.0, 1e10]


def sample(type_, rng):
    if "float" in type_ or "double" in type_:
        code, count = ("f", ROOM // 4) if "float" in type_ else ("d", ROOM // 8)
        return struct.pack(f"<{count}{code}", *rng.choices(REALS, k=count))
    return bytes(rng.choice((0, 0, 1, 127, 128, 255, rng.randrange(256))) for _ in range(ROOM))


def compare(type_, body, result=None, top="", rounds=4):
    """`body` computes %r, or writes to %out, from %a and %b of type V, a mask %m of type M, and a byte %k."""
    count = int(re.match(r"<(\d+)", type_)[1])
    text = f"""{top}
        define void @f(ptr %in, ptr %out) {{
        entry:
          %second = getelementptr i8, ptr %in, i64 {ROOM}
          %third = getelementptr i8, ptr %in, i64 {2 * ROOM}
          %a = load V, ptr %in, align 1
          %b = load V, ptr %second, align 1
          %k = load i8, ptr %third
          %bytes = load <{count} x i8>, ptr %third, align 1
          %m = icmp slt <{count} x i8> %bytes, zeroinitializer
          {body}
          {f"store {result or 'V'} %r, ptr %out, align 1" if "%r =" in body else ""}
          ret void
        }}"""
    text = re.sub(r"\bM\b", f"<{count} x i1>", re.sub(r"\bV\b", type_, text))
    module, jit, rng = irnb.parse(text), Jit(text), random.Random(body)
    optimized = irnb.optimize(module)
    for _ in range(rounds):
        given = np.frombuffer(sample(type_, rng) + sample(type_, rng) + sample("i8", rng), np.uint8).copy()
        theirs = np.zeros(ROOM, np.uint8)
        jit.call(module["f"], given.ctypes.data, theirs.ctypes.data)
        for each in (module, optimized):
            ours = np.zeros(ROOM, np.uint8)
            irnb.run(each, "f", given, ours)
            assert bytes(ours) == bytes(theirs), f"{body} on {bytes(given).hex(' ', ROOM)}"


@pytest.mark.parametrize("type_", ["<3 x i32>", "<8 x i3>", "<2 x i128>", "<4 x i24>"])
def test_integer_lanes(type_):
    lane = type_.split()[-1][:-1]
    compare(
        type_,
        "%s = mul V %a, %b\n%t = lshr V %s, splat (L 1)\n%r = select M %m, V %t, V %a".replace("L", lane),
    )
    compare(type_, "%s = call V @llvm.sadd.sat(V %a, V %b)\n%r = call V @llvm.fshl(V %s, V %a, V %b)")
    compare(
        type_,
        "%both = call {V, M} @llvm.uadd.with.overflow(V %a, V %b)\n%s = extractvalue {V, M} %both, 0\n"
        "%over = extractvalue {V, M} %both, 1\n%r = select M %over, V %b, V %s",
    )
    compare(
        type_,
        f"%i = and i8 %k, 1\n%x = extractelement V %a, i8 %i\n%r = insertelement V %b, {lane} %x, i8 %i",
    )


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("<4 x i32>", "i128"),
        ("<4 x i32>", "<16 x i8>"),
        ("<3 x i64>", "<8 x i24>"),
        ("<16 x i1>", "i16"),
        ("<2 x i16>", "<32 x i1>"),
        ("<2 x i128>", "<4 x i64>"),
        ("<4 x float>", "<2 x i64>"),
        ("<5 x i32>", "<2 x i80>"),
    ],
)
def test_bitcasts(source, result):
    compare(source, f"%x = bitcast V %a to {result}\n%r = add {result} %x, %x", result)


@pytest.mark.parametrize("name", "add mul and or xor smin smax umin umax".split())
def test_integer_reductions(name):
    compare("<5 x i16>", f"%r = call i16 @llvm.vector.reduce.{name}(V %a)", "i16")


@pytest.mark.parametrize(
    "call", ["fadd(float 0.5, V %a)", "fmul(float 0.5, V %a)", "fmin(V %a)", "fmax(V %a)", "fmaximum(V %a)"]
)
def test_float_reductions(call):
    compare("<4 x float>", f"%r = call float @llvm.vector.reduce.{call}", "float")


POINTERS = "%q = getelementptr [2 x i32], ptr BASE, <4 x i64> <i64 3, i64 0, i64 5, i64 1>, i32 1\n"


@pytest.mark.parametrize(
    "body",
    [
        "%r = call V @llvm.masked.load(ptr align 1 %in, M %m, V %b)",
        "%r = call V @llvm.masked.load.v4i32.p0(ptr %in, i32 1, M %m, V %b)",
        "%r = call V @llvm.masked.load(ptr align 1 null, M zeroinitializer, V %b)",
        "%r = call V @llvm.masked.expandload(ptr %in, M %m, V %b)",
        "call void @llvm.masked.store(V %a, ptr align 1 %out, M %m)",
        "call void @llvm.masked.compressstore(V %a, ptr %out, M %m)",
        POINTERS.replace("BASE", "%in") + "%r = call V @llvm.masked.gather(<4 x ptr> align 1 %q, M %m, V %b)",
        POINTERS.replace("BASE", "%out") + "call void @llvm.masked.scatter(V %a, <4 x ptr> align 1 %q, M %m)",
        POINTERS.replace("BASE", "%in")
        + "%s = getelementptr {i8, i32}, <4 x ptr> %q, i64 1, <4 x i32> splat (i32 1)\n"
        "%p = extractelement <4 x ptr> %s, i32 2\n%r = load V, ptr %p, align 1",
        "%r = shufflevector V %a, V %b, V <i32 7, i32 0, i32 0, i32 4>",
        "%r = call V @llvm.vector.reverse(V %a)",
        "%s = call V @llvm.stepvector.v4i32()\n%r = add V %s, %a",
        "%h = call <2 x i32> @llvm.vector.extract(V %a, i64 2)\n"
        "%r = call V @llvm.vector.insert(V %b, <2 x i32> %h, i64 0)",
        "%w = call <8 x i32> @llvm.vector.interleave2(V %a, V %b)\nstore <8 x i32> %w, ptr %out, align 1",
        "%w = load <8 x i32>, ptr %in, align 1\n%h = call {V, V} @llvm.vector.deinterleave2(<8 x i32> %w)\n"
        "%r = extractvalue {V, V} %h, 1",
        "%on = call M @llvm.get.active.lane.mask.v4i1.i8(i8 %k, i8 130)\n%r = sext M %on to V",
        "%n = and V %b, splat (i32 31)\n%s = call V @llvm.sshl.sat(V %a, V %n)\n"
        "%r = call V @llvm.ushl.sat(V %s, V %n)",
        "%r = call V @llvm.umul.fix.sat(V %a, V %b, i32 20)",
        "br label %loop\nloop:\n%x = phi V [ %a, %entry ], [ %r, %loop ]\n"
        "%n = phi i8 [ 0, %entry ], [ %j, %loop ]\n"
        "%r = add V %x, %b\n%j = add i8 %n, 1\n%more = icmp ult i8 %j, 3\n"
        "br i1 %more, label %loop, label %end\nend:",
    ],
)
def test_across_lanes(body):
    compare("<4 x i32>", body)


def test_globals_and_calls():
    top = """
        %S = type { i8, <3 x i16>, <8 x i1> }
        @s = global %S { i8 1, <3 x i16> <i16 2, i16 3, i16 4>,
                         <8 x i1> <i1 1, i1 0, i1 0, i1 1, i1 1, i1 0, i1 0, i1 0> }
        @all = global <3 x i16> splat (i16 9)
        define V @sum(V %x, V %y) noinline { %z = add V %x, %y
          ret V %z }"""
    body = """%s = load %S, ptr @s
        %v = extractvalue %S %s, 1
        %bits = extractvalue %S %s, 2
        %wide = zext <8 x i1> %bits to <8 x i16>
        %some = shufflevector <8 x i16> %wide, <8 x i16> poison, <3 x i32> <i32 4, i32 1, i32 0>
        %nines = load V, ptr @all
        %t = call V @sum(V %v, V %some)
        %u = call V @sum(V %t, V %nines)
        %r = call V @sum(V %u, V %a)"""
    compare("<3 x i16>", body, top=top)


VECTOR_C = r"""
#include <stdio.h>
typedef int V __attribute__((vector_size(32)));
typedef float F __attribute__((vector_size(16)));
typedef short S __attribute__((vector_size(8)));
V table = {1, 2, 3, 4, 5, 6, 7, 8};
__attribute__((noinline)) V mix(V a, int k, V b) { return (a * b + k) & (a < b); }
__attribute__((noinline)) F scale(F x, S by) { return x * __builtin_convertvector(by, F); }
int main(void) {
  V r = mix(table, 100, __builtin_shufflevector(table, table, 7, 6, 5, 4, 3, 2, 1, 0));
  F f = scale((F){0.5f, 1, 2, 4}, (S){-1, 2, 3, 4});
  for (int i = 0; i < 5; i++) printf("%d %g ", r[i], f[i & 3]);
}
"""


@pytest.mark.parametrize("target", TARGETS)
def test_vectors_in_c(target, tmp_path):
    (tmp_path / "vectors.c").write_text(VECTOR_C)
    module = irnb.load(tmp_path / "vectors.c", target=target)
    assert str(irnb.parse(str(module))) == str(module)
    expected = "108 -0.5 114 2 118 6 120 16 0 -0.5 "
    assert irnb.run(module).stdout == irnb.run(irnb.optimize(module), target=target).stdout == expected


def test_a_vector_does_not_cross_to_external_code():
    module = irnb.parse(
        "declare void @use(<4 x i32>)\ndefine void @f() {\n"
        "call void @use(<4 x i32> zeroinitializer)\nret void\n}"
    )
    with pytest.raises(irnb.Error, match="passing vectors to or from external code, as @use does") as caught:
        irnb.compile(module, "x86_64")
    assert caught.value.diagnostics[0].line == 3


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("%x = add <0 x i8> poison, poison", "at least one lane"),
        ("%x = shufflevector <2 x i8> %v, <2 x i8> %v, <1 x i32> <i32 4>", "picks from only 4 lanes"),
        ("%x = bitcast <2 x i8> %v to <3 x i8>", "bitcast cannot go"),
        ("%x = call i8 @llvm.vector.reduce.fmin(<2 x i8> %v)", "does not have these types"),
        ("%x = call <2 x i8> @llvm.vector.extract(<2 x i8> %v, i64 1)", "does not have these types"),
        ("%x = getelementptr i8, <3 x ptr> poison, <2 x i8> %v", "must have one length"),
        ("%x = and nsw <2 x i8> %v, %v", "and has no flag nsw"),
    ],
)
def test_mistakes(statement, message):
    with pytest.raises(irnb.Error, match=message):
        irnb.parse(f"define void @f(<2 x i8> %v) {{\n{statement}\nret void\n}}")
