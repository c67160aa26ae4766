"""What the reader makes of LLVM text is poison exactly where LLVM's reference says so."""

import itertools
import math
import re

import pytest

import irnb
from irnb import POISON
from irnb.ir import ops
from irnb.ir.semantics.meaning import Typing, Undefined
from irnb.ir.types import I1, IntType
from tests.frontend.llvm_jit import verified


def result(type_, body, top=""):
    return irnb.run(irnb.parse(f"{top}\ndefine {type_} @f() {{\n{body}\nret {type_} %r\n}}"), "f").value


@pytest.mark.parametrize(
    ("instruction", "kept", "broken"),
    [
        ("udiv exact i8 X, 3", 6, 7),
        ("sdiv exact i8 X, 4", -8, -6),
        ("lshr exact i8 X, 2", 4, 6),
        ("or disjoint i8 X, 5", 2, 4),
        ("trunc nuw i16 X to i8", 255, 256),
        ("trunc nsw i16 X to i8", -128, 128),
        ("zext nneg i4 X to i8", 7, -8),
        ("icmp samesign ult i8 X, 3", 127, -128),
        ("call i8 @llvm.ctlz.i8(i8 X, i1 true)", 1, 0),
        ("call i8 @llvm.abs.i8(i8 X, i1 true)", -127, -128),
        ("call i1 @llvm.fshl.i1(i1 true, i1 X, i1 false)", 0, "poison"),
        ("call i8 @llvm.ushl.sat.i8(i8 1, i8 X)", 7, 8),
        ("call i1 @llvm.is.fpclass.f32(float X, i32 0)", 1.0, "poison"),
        ("extractelement <2 x i8> <i8 1, i8 2>, i64 X", 1, 1 << 32),
        ("fcmp true float X, 0.0", 1.0, "poison"),
        ("fcmp ninf olt float X, 0.0", "+qnan", "-inf"),
        ("uitofp nneg i8 X to float", 127, -1),
        ("fdiv nnan float X, 0.0", 1.0, 0.0),
        ("fmul ninf float 0.0, X", 1.0, "+inf"),
        ("fptrunc ninf double X to float", 1.0, "1.0e300"),
        ("select nnan i1 X, float 1.0, float +qnan", "true", "false"),
        ("call nnan float @llvm.copysign.f32(float 1.0, float X)", 2.0, "+qnan"),
        ("call nnan float @llvm.sqrt.f32(float X)", 4.0, -4.0),
        ("call float @llvm.minimum.f32(float +qnan, float X)", 1.0, "poison"),
    ],
)
def test_flags_and_intrinsics(instruction, kept, broken):
    is_test = any(word in instruction for word in ("cmp", "i1 @"))
    type_ = "i1" if is_test else "float" if "float" in instruction else "i8"
    assert result(type_, f"%r = {instruction.replace('X', str(kept))}") is not POISON
    assert result(type_, f"%r = {instruction.replace('X', str(broken))}") is POISON


def test_lanes_are_poison_one_by_one():
    pair = "<2 x i8> <i8 127, i8 1>"
    for body, expected in {
        f"%r = add nsw {pair}, splat (i8 1)": (POISON, 2),
        f"%r = shufflevector {pair}, <2 x i8> poison, <2 x i32> <i32 1, i32 undef>": (1, POISON),
        f"%i = add i8 1, 1\n%r = insertelement {pair}, i8 5, i8 %i": (POISON, POISON),
        f"%i = add i1 0, 1\n%r = insertelement {pair}, i8 poison, i1 %i": (127, POISON),
        "%r = bitcast <4 x i4> <i4 1, i4 2, i4 poison, i4 0> to <2 x i8>": (0x21, POISON),
    }.items():
        assert result("<2 x i8>", body) == expected, body


def test_a_phi_with_fast_math_flags():
    body = "entry:\nbr label %next\nnext:\n%r = phi FLAG float [ +inf, %entry ]"
    assert result("float", body.replace("FLAG", "nnan")) == math.inf
    assert result("float", body.replace("FLAG", "ninf")) is POISON


@pytest.mark.parametrize(
    ("address", "is_poison"),
    [
        ("inbounds [4 x i32], ptr @a, i64 1, i64 0", False),
        ("inbounds [4 x i32], ptr @a, i64 1, i64 -4", False),
        ("inbounds [4 x i32], ptr @a, i64 1, i64 1", True),
        ("inbounds [4 x i32], ptr @a, i64 2, i64 -7", True),  # inside again, by way of outside
        ("[4 x i32], ptr @a, i64 2, i64 -7", False),
        ("inbounds i32, ptr @a, i64 4611686018427387904", True),  # the product wraps round to 0
        ("inbounds i8, ptr @a, i128 18446744073709551616", True),
        ("i8, ptr @a, i128 18446744073709551616", False),
        ("inbounds i8, ptr null, i64 0", False),
        ("inbounds i8, ptr null, i64 1", True),
        ("nusw i8, ptr @a, i64 -1", False),
        ("nuw i8, ptr @a, i64 -1", True),
        ("nusw i8, ptr null, i64 -1", True),
        ("nusw [1 x i8], ptr null, i64 9223372036854775807, i64 1", True),  # the offsets' sum overflows
        ("{}, ptr @a, i64 poison", True),
    ],
)
def test_getelementptr(address, is_poison):
    flags, operands = re.fullmatch(r"((?:inbounds |nusw |nuw )*)(.*)", address).groups()
    for body in (
        f"%p = getelementptr {address}\n%r = ptrtoint ptr %p to i64",
        f"%r = ptrtoint ptr getelementptr {flags}({operands}) to i64",
    ):
        assert (result("i64", body, "@a = global [4 x i32] zeroinitializer") is POISON) == is_poison, body


@pytest.mark.parametrize(
    "opcode",
    "add.nsw add.nuw sub.nuw mul mul.nsw shl shl.nsw shl.nuw lshr.exact ashr.exact or.disjoint sdiv.exact "
    "slt.samesign".split(),
)
def test_wide_integers_are_poison_as_a_whole(opcode):
    """Against the op table, whose meanings hold at any width."""
    name, _, flag = opcode.partition(".")
    op, wide = ops.TABLE[name], IntType("i72", 72)
    is_test = op in ops.INT_COMPARISONS
    meaning = op.meaning(Typing(I1 if is_test else wide, (wide, wide), ops.FLAG_NAMES.get(flag, 0), 64))
    type_, spelled = ("i1", f"icmp {flag} {name}") if is_test else ("i72", f"{name} {flag}")
    module = irnb.parse(
        f"define {type_} @f(i72 %a, i72 %b) {{\n%r = {spelled} i72 %a, %b\nret {type_} %r\n}}"
    )
    numbers = [3, 64, 72, 1 << 64, 1 << 71, wide.mask, POISON]
    for a, b in itertools.product(numbers, repeat=2):
        limbs = [(1, POISON) if x is POISON else (x % (1 << 64), x >> 64) for x in (a, b)]
        try:
            expected = POISON if POISON in (a, b) and not op.lenient else meaning(a, b)
        except Undefined:
            with pytest.raises(irnb.Trap):
                irnb.run(module, "f", *limbs)
            continue
        got = irnb.run(module, "f", *limbs).value
        assert {limb is POISON for limb in ([got] if is_test else got)} == {expected is POISON}, (a, b)


@pytest.mark.parametrize(
    ("instruction", "is_poison"),
    [
        ("zext i8 poison to i128", True),
        ("zext nneg i8 -1 to i128", True),
        ("trunc nuw i200 -1 to i128", True),
        ("trunc nsw i200 -1 to i128", False),
        ("fptoui double -0.5 to i128", False),
        ("fptoui double -1.0 to i128", True),
        ("fptosi double 0xC7E0000000000000 to i128", False),
        ("fptosi double 0x47E0000000000000 to i128", True),
        ("call i128 @llvm.cttz.i128(i128 0, i1 true)", True),
        ("call i128 @llvm.ctpop.i128(i128 poison)", True),
        ("bitcast <2 x i64> <i64 1, i64 poison> to i128", True),
    ],
)
def test_wide_conversions(instruction, is_poison):
    assert [limb is POISON for limb in result("i128", f"%r = {instruction}")] == [is_poison] * 2


def test_the_poison_of_wide_integers_costs_nothing_once_optimized():
    text = """define i64 @f(i64 %a, i64 %b) {
      %x = zext i64 %a to i128
      %y = zext i64 %b to i128
      %p = mul nuw i128 %x, %y
      %h = lshr i128 %p, 64
      %r = trunc nuw i128 %h to i64
      ret i64 %r
    }"""
    assert [instr.opcode for instr in irnb.optimize(irnb.parse(text))["f"].instructions()] == ["umulh", "ret"]


def test_flags_come_back_out_as_they_went_in():
    lines = [
        "%p = getelementptr inbounds nuw i8, ptr %q, i64 %n",
        "%c = icmp samesign ult i64 %n, 9",
        "call void @llvm.assume(i1 %c)",
        "%t = trunc nsw nuw i64 %n to i32",
        "%z = call i32 @llvm.cttz.i32(i32 %t, i1 true)",
        "%u = uitofp nneg i32 %z to float",
        "%s = call nnan float @llvm.sqrt.f32(float %u)",
        "%m = fmul fast float %s, %s",
        "%r = select nsz i1 %c, float %m, float %s",
    ]
    module = irnb.parse("\n".join(["define float @f(ptr %q, i64 %n) {", *lines, "ret float %r", "}"]))
    written = irnb.dump(irnb.parse(str(module)), "llvm")
    verified(written)
    assert [line for line in lines if line not in written] == []


def test_what_is_assumed_is_used_and_then_forgotten():
    text = """define i8 @f(i8 %x) {
      %small = icmp ult i8 %x, 16
      call void @llvm.assume(i1 %small)
      %r = and i8 %x, 15
      ret i8 %r
    }"""
    module = irnb.parse(text)
    assert [str(instr) for instr in irnb.optimize(module)["f"].instructions()] == ["ret %x"]
    with pytest.raises(irnb.Trap, match="what is assumed here is false"):
        irnb.run(module, "f", 16)


def test_pointers_in_c_may_leave_their_arrays(tmp_path):
    (tmp_path / "before.c").write_text("""
        struct S { int a, b, c; } all[3] = {{1}, {2}, {3}};
        int main(void) {
          struct S *from_one = all - 1, *odd = (struct S *)&all[1].b;
          return from_one[3].a + (odd - all);
        }""")
    module = irnb.load(tmp_path / "before.c")
    assert irnb.run(module).value == irnb.run(irnb.optimize(module)).value == 4
