import math
import pickle
import re

import cloudpickle
import pytest

import irnb
from irnb.research.behaviour.outcome import refines
from irnb.research.prover.instances import instances
from irnb.rules.syntax import read_rules
from irnb.support.source import make_source
from tests.support import opcodes

# Each wrong rule, and its two sides as the bodies of functions.
WRONG = {
    "sdiv(x, 2) => ashr(x, 1)": ("sdiv %x, 2", "ashr %x, 1"),
    "srem(x, 4) => and(x, 3)": ("srem %x, 4", "and %x, 3"),
    "slt(sub(x, y), 0) => slt(x, y)": ("sub %x, %y; slt %_, 0", "slt %x, %y"),
    "sgt(add(x, 1), x) => true": ("add %x, 1; sgt %_, %x", "eq %x, %x"),
    "udiv(mul(x, 2), 2) => x": ("mul %x, 2; udiv %_, 2", "copy %x"),
    "sge(abs(x), 0) => true": ("abs %x; sge %_, 0", "eq %x, %x"),
    "shl(shl(x, y), y) => shl(x, add(y, y))": ("shl %x, %y; shl %_, %y", "add %y, %y; shl %x, %_"),
    "rotl(x, y) => or(shl(x, y), lshr(x, sub(width(x), y)))": (
        "rotl %x, %y",
        "sub 8, %y; lshr %x, %_; shl %x, %y; or %v1, %_",
    ),
    "foeq(x, x) => true": ("foeq %x, %x", "fueq %x, %x"),
    "xor(folt(x, y), true) => foge(x, y)": ("folt %x, %y; xor %_, true", "foge %x, %y"),
    "fadd(x, 0.0) => x": ("fadd %x, 0.0", "copy %x"),
    "fsub(0.0, x) => fneg(x)": ("fsub 0.0, %x", "fneg %x"),
    "select(x, y, false) => and(x, y)": ("select %x, %y, false", "and %x, %y"),
    "add(x, y) => add.nsw(x, y)": ("add %x, %y", "add.nsw %x, %y"),
    "freeze(x) => x": ("freeze %x", "copy %x"),
    "and(x, 0) => udiv(0, x)": ("and %x, 0", "udiv 0, %x"),
}
RIGHT = [
    "add(y, sub(x, y)) => x",
    "mul(x, C) => shl(x, log2(C)) if is_pow2(C)",
    "sgt(add.nsw(x, 1), x) => true",
    "zext(trunc(x: i32): i8): i32 => and(x, 255)",
    "sub(or(x, y), and(x, y)) => xor(x, y)",
    "urem(x, C) => and(x, sub(C, 1)) if is_pow2(C)",
    "add(xor(x, -1), 1) => sub(0, x)",
    "ashr(shl.nsw(x, 3), 3) => x",
    "fadd(x, -0.0) => x",
    "xor(folt(x, y), true) => fuge(x, y)",
    "and(x: i1, y) => select(x, y, false)",
    "freeze(freeze(x)) => freeze(x)",
    "bitextract(bitinsert(b: b32, v: i8, n), n) => v",
    "fptosi(sitofp(x: i16): f32) => x",
    "udiv(x, x) => 1",
]


def function(type_, body, names=("x",)):
    steps = body.split("; ")
    result = "i1" if re.match(r"eq|s[lg][te]|f[ou]|xor.*true", steps[-1]) else type_
    lines = [f"  %v{n} = {step.replace('%_', f'%v{n - 1}')}" for n, step in enumerate(steps)]
    params = ", ".join(f"%{name}: {type_}" for name in names)
    return irnb.parse(
        "\n".join([f"func @f({params}) -> {result} {{", "entry:", *lines, f"  ret %v{len(steps) - 1}", "}"])
    )


@pytest.mark.parametrize("text", WRONG)
def test_a_wrong_rule_is_refuted_with_inputs_that_really_differ(text):
    verdict = irnb.rule(text).verdict
    assert verdict.status == "refuted" and not verdict
    inputs, type_ = verdict.counterexample.inputs, verdict.reason.removeprefix("at ")
    before, after = (function(type_, body, inputs) for body in WRONG[text])
    old = irnb.run(before, "f", *inputs.values()).value
    try:
        assert not refines(old, irnb.run(after, "f", *inputs.values()).value)
    except irnb.Trap as trap:
        assert "division by" in str(trap) and "division by" in verdict.counterexample.after
    assert refines(old, verdict.counterexample.before)


@pytest.mark.parametrize("text", RIGHT)
def test_a_right_rule_is_proved(text):
    assert irnb.rule(text).verdict.status == "proved"


def test_counterexamples_are_small():
    found = irnb.rule("sdiv(x, 2) => ashr(x, 1)").verdict.counterexample
    assert (found.inputs, found.before, found.after) == ({"x": -1}, 0, -1)
    found = irnb.rule("fadd(x, 0.0) => x").verdict.counterexample
    assert [math.copysign(1, zero) for zero in (found.inputs["x"], found.before)] == [-1, 1]


@pytest.mark.parametrize(
    "text",
    [
        "sub(freeze(x), freeze(x)) => 0",  # two freezes may choose differently
        "and(freeze(x), 0) => and(freeze(shl(x, 1)), 1)",  # right only if the choice is zero
        "inttoptr(ptrtoint(p): i64) => p",  # p cannot reach other objects
        "frem(x, 2.0) => x",  # found by a test
        "bitinsert(b: b16, x: i8, 0) => bitcast(bitcast(bitinsert(b, x, 0: i32)): i16)",  # spreads poison
    ],
)
def test_choices_objects_and_poison_bits_count(text):
    assert irnb.rule(text).verdict.status == "refuted"


def test_a_time_out_is_never_a_proof():
    hard = "add(mul(udiv(x, y), y), urem(x, y)) => x"
    rule = irnb.rule(hard, widths=[4, 64], timeout=1)
    assert (rule.verdict.status, rule.verdict.widths) == ("bounded", (4,))
    body = "udiv %x, %y; mul %_, %y; urem %x, %y; add %v1, %_"
    assert irnb.optimize(function("i4", body, "xy"), [rule, "dce"]).size() == 1
    with pytest.warns(UserWarning, match="matches at i64, but is not proved there.*Z3 had no answer"):
        assert irnb.optimize(function("i64", body, "xy"), [rule, "dce"]).size() == 5
    unknown = irnb.rule(hard, widths=[64], timeout=0.2)
    assert unknown.verdict.status == "unknown"
    with pytest.raises(irnb.Error, match="is unknown since Z3 ran out of time"):
        irnb.optimize(function("i8", "copy %x"), unknown)


def test_a_rule_fires_only_where_it_is_proved(recwarn):
    text = "sub(x, x) => 0"
    for rule, widths in ((irnb.rule(text), {1, 8, 64}), (irnb.rule(text, widths=[13]), {13})):
        fired = {
            w for w in (1, 8, 13, 64) if irnb.optimize(function(f"i{w}", "sub %x, %x"), rule).size() == 1
        }
        assert fired == widths
        told = [re.search(r"matches at i(\d+).*not checked", str(each.message))[1] for each in recwarn]
        assert list(map(int, told)) == sorted({1, 8, 13, 64} - widths)
        recwarn.clear()


def test_going_through_shift_counts_misses_no_pair():
    spoiled = "ashr(ashr(x, a), b) => xor(ashr(x, umin(add(a, b), 63)), zext(and(eq(a, 9), eq(b, 31))))"
    found = irnb.rule(spoiled, widths=[64]).verdict.counterexample
    assert (found.inputs["a"], found.inputs["b"]) == (9, 31)


@pytest.mark.parametrize(
    ("text", "covering"),
    [
        ("bitextract(bitinsert(b, v, n), m) => bitextract(b, m)", "b32/b32/b32/i32/i32"),
        ("bitextract(bitinsert(b, v, n), m) => bitcast(v)", "f32/b32/f32/i32/i32"),
        ("bitinsert(b, v, n) => bitinsert(bitinsert(b, v, n), v, n)", "b32/f32/i32"),
    ],
)
def test_a_field_is_proved_as_bytes_only_if_it_is_only_moved(text, covering):
    (rule,) = read_rules(make_source(text))
    on_floats = max(instances(rule, [32]), key=lambda each: str(each).count("f32"))
    assert str(on_floats.on_bytes()) == covering


def test_a_literal_that_does_not_fit_does_not_match():
    rule = irnb.rule("udiv(x, 256) => lshr(x, 8)")
    assert rule.verdict.widths == (16, 32, 64)
    assert opcodes(irnb.optimize(function("i8", "udiv %x, 0"), rule.forced())["f"]) == ["udiv", "ret"]
    assert opcodes(irnb.optimize(function("i16", "udiv %x, 256"), rule)["f"]) == ["lshr", "ret"]


def test_a_freeze_does_not_hide_further_flags():
    rule = irnb.rule("and(freeze(shl(freeze(x), 1)), 1) => 0")
    assert rule.verdict
    for flag, size in (("", 1), (".nsw", 5)):
        module = function("i8", f"freeze %x; shl{flag} %_, 1; freeze %_; and %_, 1")
        assert irnb.optimize(module, [rule, "dce"]).size() == size


def test_a_rule_never_duplicates_a_freeze():
    module = function("i8", "freeze %x; freeze %_; sub %v0, %_")
    assert opcodes(irnb.optimize(module, irnb.rule("freeze(freeze(x: i8)) => freeze(x)"))["f"]) == [
        "freeze",
        "sub",
        "ret",
    ]


def test_a_refuted_rule_must_be_forced():
    rule, module = irnb.rule("halve: sdiv(x, 2) => ashr(x, 1)"), function("i32", "sdiv %x, 2")
    with pytest.raises(irnb.Error, match=r"halve is refuted at i8 with x = -1(.|\n)*forced"):
        irnb.optimize(module, [rule, "dce"])
    for forced in (
        rule.forced(),
        irnb.rule(rule.text, force=True),
        pickle.loads(cloudpickle.dumps(rule.forced())),
    ):
        assert irnb.run(irnb.optimize(module, [forced, "dce"]), "f", -1).value == -1


def test_the_trace_counts_where_rules_fire():
    rules = irnb.rule("double: mul(x, 2) => add(x, x)\nnothing: or(x, 0) => x", "mine")
    step = irnb.trace(function("i32", "mul %x, 2; or 0, %_; mul %_, 2"), rules).steps[-1]
    assert (step.name, [change.reason for change in step.changes]) == (
        "mine",
        ["double", "nothing", "double"],
    )
    assert [each.name for each in rules] == ["double", "nothing"] and rules["double"].verdict


def test_rules_that_undo_each_other_are_named():
    there, back = "there: mul(x, 2) => shl(x, 1)", "back: shl(x, 1) => mul(x, 2)"
    bystander = irnb.rule("first: add(x, x) => mul(x, 2)")
    for pipeline in (
        [bystander, irnb.rule(there), irnb.rule(back)],
        [bystander, irnb.rule(f"{there}\n{back}")],
    ):
        with pytest.raises(irnb.Error, match=r"rules (there and back|back and there) undo each other"):
            irnb.optimize(function("i32", "add %x, %x"), pipeline)
    with pytest.raises(irnb.Error, match="swap matches its own result"):
        irnb.optimize(function("i32", "add %x, %y", "xy"), irnb.rule("swap: add(x, y) => add(y, x)"))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("ad(x, 0) => x\nadd(x, 0) => y", {}, r"1:1: unknown opcode ad(.|\n)*2:14: y is not in the pattern"),
        ("; nothing", {}, "no rule"),
        ("and(x: i8, 256) => 0", {}, "matches at none"),
        ("add(x, 0) => x", {"widths": [65]}, "from 1 to 64"),
        ("add(x, 0) => x", {"timeout": 0}, "above zero"),
        (None, {}, "expected text"),
    ],
)
def test_mistakes(text, options, message):
    with pytest.raises(irnb.Error, match=message):
        irnb.rule(text, **options)


def test_a_condition_that_never_holds_proves_nothing():
    assert irnb.rule("add(x, C) => x if C != C").verdict.status == "unknown"
