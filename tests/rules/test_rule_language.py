"""Ordinary InstCombine rules can be written, are proved, and fire where they should and nowhere else."""

import itertools
import re

import pytest

import irnb
from irnb.research.behaviour.outcome import refines
from tests.support import opcodes

# A rule; a function of %x and %y that it fits, with %_ for the value before; and what is left of that.
RULES = """
shl(lshr.exact(x, C), C) => x | lshr.exact %x, 3; shl %_, 3 |
or.disjoint(x, y) => add.nuw(x, y) | or.disjoint %x, %y | add.nuw
sdiv(x, 2) => lshr(x, 1) if nonneg(x) | lshr %x, 1; sdiv %_, 2 | lshr lshr
and(x, C) => x if known_zero(x, xor(C, -1)) | shl %x, 4; and %_, -8 | shl
udiv(x, x) => 1 if nonzero(x) | or %x, 1; udiv %_, %_ |
add(t = mul(x, C), x) => mul(x, add(C, 1)) if one_use(t) | mul.nsw %x, 5; add %x, %_ | mul
or(and(x, C), D) => D if (C & ~D) == 0 or D == -1 | and %x, 6; or %_, 14 |
sdiv.exact(x, C) => ashr.exact(x, log2(C)) if is_pow2(C) and nonneg(C) | sdiv.exact %x, 8 | ashr.exact
udiv(mul.nuw(x, 6), 3) => shl.nuw(x, 1) | mul.nuw %x, 6; udiv %_, 3 | shl.nuw
srem(x, C) => and(x, C - 1) if is_pow2(C) and nonneg(x) | and %x, 63; srem %_, 8 | and and
urem(x, t = shl(1, n)) => and(x, add(t, -1)) | shl 1, %y; urem %x, %_ | shl add and
add(x, y) => or.disjoint(x, y) if x & y == 0 | shl %x, 4; and %y, 15; add %v0, %_ | shl and or.disjoint
add(x, y) => add.nuw(x, y) if not uaddo(x, y) | lshr %x, 1; add.nsw %_, 3 | lshr add.nsw.nuw
or(x, C) => x if known_one(x, C) | or %x, 7; or %_, 5 | or
xor(x, C) => or.disjoint(x, C) if known_zero(x, C) | shl %x, 2; xor %_, 3 | shl or.disjoint
ashr(x, n) => lshr(x, n) if nonneg(x) | umin %x, 100; ashr %_, %y | umin lshr
abs(x) => sub(0, x) if negative(x) | or %x, -128; abs %_ | or sub
smax(x, 0) => x if not negative(x) | ctpop %x; smax %_, 0 | ctpop
sext(x) => zext.nneg(x) if nonneg(x) | lshr %x, 1; i32 sext %_ | lshr zext.nneg
zext(trunc.nuw(x: T)): T => x | i1 trunc.nuw %x; i8 zext %_ |
sext(trunc.nsw(x: T)): T => x | i1 trunc.nsw %x; i8 sext %_ |
cttz(x) => cttz.nonzero(x) if nonzero(x) | shl 1, %x; cttz %_ | shl cttz.nonzero
slt.samesign(x, y) => ult(x, y) | sgt.samesign %x, %y | ult
slt(x, y) => ult(x, y) if nonneg(x) and nonneg(y) or negative(x) and negative(y) | or %x, -128; slt %_, -3 | or ult
ult(x, C) => true if ult(x, C) | and %x, 7; ult %_, 8 |
eq(and(x, C), D) => false if D & ~C != 0 | and %x, 12; eq %_, 5 |
eq(add(x, A), B) => eq(x, B - A) | add %x, 3; eq %_, 1 | eq
eq(shl.nuw(x, S), C) => eq(x, lshr(C, S)) if C & (1 << S) - 1 == 0 | shl.nuw %x, 2; eq %_, 20 | eq
slt(add.nsw(x, A), B) => slt(x, B - A) if not ssubo(B, A) | add.nsw %x, 3; slt %_, 1 | slt
ugt(x, C) => slt(x, 0) if C == int_max(x) | ugt %x, 127 | slt
eq(and(x, C), 0) => ult(x, -C) if is_pow2(-C) | and %x, -16; eq %_, 0 | ult
and(sge(x, 0), slt(x, n)) => ult(x, n) if nonneg(n) | lshr %y, 1; sge %x, 0; slt %x, %v0; and %v1, %_ | lshr ult
or(eq(x, A), eq(x, B)) => eq(or(x, D = A ^ B), A | B) if is_pow2(D) | eq %x, 4; eq %x, 6; or %v0, %_ | or eq
and(a = xor(x, -1), b = xor(y, -1)) => xor(or(x, y), -1) if one_use(a) or one_use(b) | xor %x, -1; xor %y, -1; and %v0, %_ | or xor
mul(t = add(x, A), B) => add(mul(x, B), A * B) if one_use(t) and B == 3 | add %x, 2; mul %_, 3 | mul add
sub(t = or(x, y), y) => and(x, xor(y, -1)) if one_use(t) | or %y, %x; sub %_, %y | xor and
shl(lshr.exact(x, A), B) => shl(x, B-A) if ult(A, B) | lshr.exact %x, 1; shl %_, 3 | shl
select(slt(x, 0), sub.nsw(0, x), x) => abs.nsw(x) | slt %x, 0; sub.nsw 0, %x; select %v0, %_, %x | abs.nsw
select(c, add(x, y), x) => add(x, select(c, y, 0)) | ult %x, %y; add %x, %y; select %v0, %_, %x | ult select add
mul(x, 2) => add(f = freeze(x), f) | mul %x, 2 | freeze add
foeq.nnan(x, x) => true | f32 sitofp %x; foeq.fast %_, %_ |
fadd.nsz(x, 0.0) => x | f32 sitofp %x; fadd.nsz %_, 0.0 | sitofp
fsub.nnan(x, x) => 0.0 | f32 sitofp %x; fsub.nnan %_, %_ |
fmul.nnan.nsz(x, 0.0) => 0.0 | f32 uitofp %x; fmul.fast %_, 0.0 |
"""  # noqa: E501
CASES = [
    [part.strip() for part in re.fullmatch(r"(.*) \| (.*?) \|(.*)", line).groups()]
    for line in RULES.strip().split("\n")
]
VALUES = (-128, -101, -8, -1, 0, 1, 4, 6, 20, 127)


def function(body):
    """A step may start with the type of its result."""
    lines, type_ = [], "i8"
    for n, step in enumerate(body.split("; ")):
        named, step = re.fullmatch(r"(?:([if]\d+) )?(.*)", step.replace("%_", f"%v{n - 1}")).groups()
        is_test = re.match(r"eq|[su][lg][te]|foeq", step)
        type_ = named or ("i1" if is_test else type_ if re.match("f[asm]|(and|or) %v", step) else "i8")
        lines.append(f"  %v{n}: {type_} = {step}")
    return irnb.parse(
        "\n".join([f"func @f(%x: i8, %y: i8) -> {type_} {{", "entry:", *lines, f"  ret %v{n}", "}"])
    )


def left_of(rule, body):
    """What is left of a function, whose meaning is checked too."""
    before = function(body)
    after = irnb.optimize(before, [rule, "dce"])
    for args in itertools.product(VALUES, VALUES[::3] if "%y" in body else [0]):
        try:
            expected = irnb.run(before, "f", *args).value
        except irnb.Trap:
            continue
        assert refines(expected, irnb.run(after, "f", *args).value), args
    return " ".join(re.findall(r"= ([\w.]+)", str(after)))


@pytest.mark.parametrize(("text", "body", "left"), CASES, ids=[text for text, _, _ in CASES])
def test_a_rule_is_proved_and_fires(text, body, left):
    rule = irnb.rule(text, widths=[1, 8, 32])
    assert rule.verdict.status == "proved", rule.verdict
    assert left_of(rule, body) == left


@pytest.mark.parametrize(
    ("text", "body"),
    [
        ("shl(lshr.exact(x, C), C) => x", "lshr %x, 3; shl %_, 3"),
        ("sdiv(x, 2) => lshr(x, 1) if nonneg(x)", "sdiv %x, 2"),
        ("sdiv(x, 2) => lshr(x, 1) if nonneg(x)", "lshr %x, %y; sdiv %_, 2"),
        ("sdiv(x, 2) => lshr(x, 1) if nonneg(x)", "abs.nsw %x; freeze %_; sdiv %_, 2"),
        ("abs(x) => sub(0, x) if not nonneg(x)", "abs %x"),  # it is not known to be negative either
        ("add(t = mul(x, C), x) => mul(x, C + 1) if one_use(t)", "mul %x, 5; add %_, %x; xor %_, %v0"),
        ("add(t = mul(x, C), x) => mul(x, C + 1) if not one_use(t)", "mul %x, 5; add %_, %x"),
        ("add(t = mul(x, y), t) => shl(t, 1)", "mul %x, %y; mul %x, %x; add %v0, %_"),
        ("or(and(x, C), D) => D if (C & ~D) == 0 or D == -1", "and %x, 7; or %_, 14"),
        ("mul(x, C) => 0 if not (C != 0 or log2(C) == 1)", "mul %x, 0"),  # log2(0) has no value
        # Only the flag makes the sum positive, and the proof knows nothing of that flag.
        (
            "select(c, t = add(abs.nsw(x), 1), y) => select(c, t, y) if nonneg(t)",
            "ult %x, %y; abs.nsw %x; add.nsw %_, 1; select %v0, %_, %y",
        ),
    ],
)
def test_a_rule_does_not_fire(text, body):
    rule = irnb.rule(text, widths=[8], force=True)
    assert not irnb.trace(function(body), rule).steps[-1].changes


def test_a_named_term_is_reused_unless_its_flags_would_show():
    strict = irnb.rule("xor(xor(t = add(x, 1), y), y) => t", widths=[8])
    assert left_of(strict, "add.nsw %x, 1; xor %_, %y; xor %_, %y") == "add.nsw"
    hidden = irnb.rule("select(eq(x: i8, 127), -128, t = add(x, 1)) => t")
    assert left_of(hidden, "eq %x, 127; add.nsw %x, 1; select %v0, -128, %_") == "add"


def test_a_test_without_a_value_leaves_the_other_side_of_an_or():
    rule = irnb.rule("mul(x, C) => mul(C, 0) if log2(C) == 9 or C == 0", widths=[8])
    assert rule.verdict and left_of(rule, "mul %x, 0") == ""


def test_rules_that_add_flags_work_together():
    rules = irnb.rule(
        "add(x, y) => add.nuw(x, y) if not uaddo(x, y)\nadd(x, y) => add.nsw(x, y) if not saddo(x, y)",
        widths=[8],
    )
    assert left_of(rules, "and %x, 7; add %_, 1") == "and add.nsw.nuw"


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("sdiv(x, 2) => lshr(x, 1) if nonzero(x)", lambda x: x < 0),
        ("sdiv(x, 2) => lshr(x, 1) if nonneg(x) or negative(x)", lambda x: x < 0),
        ("sdiv(t = or(x, 1), 2) => lshr(t, 1) if not one_use(t)", lambda x: x < 0),
        ("sdiv(t = or(x, 1), 2) => lshr(t, 1) if one_use(t)", lambda x: x < 0),
        # A value of which a fact is known may still be poison.
        ("slt(freeze(x), 0) => false if nonneg(x)", lambda x: repr(x) == "poison"),
        ("and(x, 0) => udiv(0, x) if nonzero(x)", lambda x: repr(x) == "poison"),
        ("or(x, y) => or.disjoint(x, y)", lambda x, y: x & y),
        ("fadd.nnan(x, 0.0) => x", lambda x: repr(x) == "-0.0"),
    ],
)
def test_a_wrong_rule_is_refuted(text, inputs):
    verdict = irnb.rule(text).verdict
    assert verdict.status == "refuted" and inputs(**verdict.counterexample.inputs)


def test_a_licence_to_round_otherwise_refutes_nothing():
    verdict = irnb.rule("fdiv.arcp(x: f32, 3.0) => fmul(x, fdiv(1.0, 3.0))", timeout=1).verdict
    assert verdict.status == "unknown"


def test_a_fact_holds_through_a_loop_but_not_from_a_branch():
    rule = irnb.rule("sdiv(x, 2) => lshr(x, 1) if nonneg(x)", widths=[32])
    loop = "int f(int n) { int s = 0; for (int i = 0; i < n; i++) s += i / 2; return s; }"
    guarded = "int f(int x) { return x >= 0 ? x / 2 : x / 2 + 1; }"
    for text, divisions in ((loop, 0), (guarded, 2)):
        module = irnb.optimize(irnb.parse(text, "c"), ["ssa", "promote", "float", rule, "gcm"])
        assert opcodes(module["f"]).count("sdiv") == divisions


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("A + B * 2", 11),
        ("(A + B) * 2", 16),
        ("A-B-1", 1),
        ("A - -1", 6),
        ("-A + ~B", -9),
        ("1 << B + 1", 16),
        ("A | B ^ 1 & 2", 7),
        ("A & 6 << 1", 4),
    ],
)
def test_operators_bind_as_in_python(written, value):
    rule = irnb.rule(f"or(and(x, A), B) => {written}", widths=[8], force=True)
    assert irnb.run(irnb.optimize(function("and %x, 5; or %_, 3"), rule), "f", 0, 0).value == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("add(x, C) => x if C < 1", r"1:21: < depends on a sign(.|\n)*ult or slt"),
        ("add(x, C) => x if C == 0 && C == 0", r"1:26: rules have no &&(.|\n)*write and"),
        ("add(x, C + 1) => x", r"1:10: \+ cannot be matched"),
        ("add(x, y) => x + y", r"\+ works on constants, and x may be any value"),
        ("add(x, C) => x if is_pow2(x)", "is_pow2 works on constants"),
        ("add(x, y) => select(nonneg(x), x, y)", "nonneg is a condition"),
        ("add(x, y) => x if one_use(add(x, y))", "takes a name from the pattern"),
        ("add(x, y) => x if noneg(y)", "did you mean nonneg"),
        ("add(x, y) => x if known_zero(y)", "takes 2 operands, not 1"),
        ("add(x, y) => x if nonneg(freeze(y))", "freeze works on constants"),
        ("fadd(x, y) => x if nonzero(y)", "this is float"),
        ("add(x, C) => x if C = 0", "write =="),
        ("add(x, C) => x if (C == 0 or C == 1) == true", "a value is needed"),
        ("add(x = mul(x, 2), y) => x", "x already means something else"),
        ("t = add(x, y) => x", "only a term inside the pattern"),
        ("add(x, y) => u = sub(x, y) if nonneg(u)", "u is not in the pattern"),
        ("select.nnan(c, x: i8, y) => x", "float is needed"),
        ("add(x, C) => x if " + "(" * 500, "at most 60 terms"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(irnb.Error, match=message):
        irnb.rule(text)
