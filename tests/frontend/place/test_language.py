"""What programs mean. Each file under programs/ is run by its `run:` lines."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

import irnb
from irnb.frontend.runs import find_runs
from irnb.support.source import MAX_NESTING, make_source
from tests.frontend.place.agreement import Outcome, disagreements, lowerings, outcome, runner
from tests.support import ENGINES, opcodes

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*.place"))


def everywhere(text):
    """A way to run the program for each pipeline and engine."""
    module = irnb.parse(text, "place")
    return [runner(irnb.optimize(module, level), engine) for level in ("O0", "O2") for engine in ENGINES]


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_run_lines_hold(path):
    text = path.read_text(encoding="utf-8")
    modules, runs = lowerings(text), find_runs(make_source(text))
    runners = [*everywhere(text), runner(modules["old"], "interp"), runner(modules["raised"], "interp")]
    assert runs
    for run in runs:
        values = [each(run.name, *run.args).value for each in runners]
        func = modules["places"][run.name]
        assert run.checks and all(run.accepts(value, func) for value in values), (run.text, values)
    for module in modules.values():
        assert str(irnb.parse(str(module))) == str(module)


@pytest.mark.parametrize("seed", range(5))
def test_generated_programs_agree_with_the_model(seed):
    assert list(disagreements(seed)) == []


def test_many_more_generated_programs_agree_when_interpreted():
    assert [found for seed in range(5, 17) for found in disagreements(seed, ["interp"], ["O0"])] == []


CHECKED = """\
fn outer(i: i32) -> i32 { let a = [[1, 2], [3, 4], [5, 6]]; print(1);
    a[i][0] }
fn inner(i: u64) -> i32 { let mut a = [[0; 2]; 3]; a[0][i] = 1; a[1][0] }
fn narrow(i: i8) -> i32 { let a = [7; 300]; a[i] }
fn sliced(i: i32) -> i32 { let a = [1, 2, 3, 4]; a[1..3][i] }
fn empty(i: u8) -> i32 { let a: [i32; 0] = []; a[i] }
fn unused(i: i32) { let a = [1]; a[i]; }
fn address(i: i32) { let a = [1]; let p = &a[i]; }
fn quotient(x: i64) -> i64 { 1
    / x }
fn remainder(x: u8) { let mut n = 5; n %= x; }
fn literal() -> i32 { 1 / 0 }
fn say(x: i32) -> i32 { print(x); x }
fn late() { let mut a = [[0]]; a[say(5)][say(0)] = say(9); }
fn known() -> i32 { let i = 3; [1, 2, 3][i] }
"""
OUTSIDE, BY_ZERO = "index out of range", "division by zero"


@cache
def checked():
    return everywhere(CHECKED)


@pytest.mark.parametrize(
    ("name", "args", "reason", "line", "stdout"),
    [
        ("outer", [3], OUTSIDE, 2, "1\n"),
        ("outer", [-1], OUTSIDE, 2, "1\n"),
        ("inner", [2], OUTSIDE, 3, ""),
        ("inner", [1 << 32], OUTSIDE, 3, ""),
        ("narrow", [-1], OUTSIDE, 4, ""),
        ("sliced", [2], OUTSIDE, 5, ""),
        ("empty", [0], OUTSIDE, 6, ""),
        ("unused", [1], OUTSIDE, 7, ""),
        ("address", [1], OUTSIDE, 8, ""),
        ("quotient", [0], BY_ZERO, 10, ""),
        ("remainder", [0], BY_ZERO, 11, ""),
        ("literal", [], BY_ZERO, 12, ""),
        ("late", [], OUTSIDE, 14, "9\n5\n0\n"),
        ("known", [], OUTSIDE, 15, ""),
    ],
)
def test_checks_trap_alike_with_the_source_line(name, args, reason, line, stdout):
    for run in checked():
        assert outcome(run, name, *args) == Outcome(stdout, trap=(reason, line))


def test_print_shows_each_type_alike_everywhere():
    text = """fn main() {
        let zero = 0.0;
        print(-5i8); print(250u8); print(18446744073709551615u64); print(1 < 2); print(false);
        print(0.1); print(0.1 + 0.2); print(0.1f32); print(16777217.0f32); print(2.0); print(-0.0);
        print(1e100); print(zero / zero); print(-1.0 / zero);
    }"""
    wanted = (
        "-5 250 18446744073709551615 true false 0.1 0.30000000000000004 0.1 16777216 2 -0 1e+100 nan -inf"
    )
    for run in everywhere(text):
        assert run("main").stdout == "\n".join([*wanted.split(), ""])


def test_large_aggregates_never_pass_through_registers():
    text = """
        struct Big { tag: u8, data: [i64; 20000] }
        fn changed(big: Big, i: i32) -> Big { let mut copy = big; copy.data[i] += 1; copy }
        fn main(i: i32) -> i64 {
            let mut two = [Big { tag: 1, data: [0; 20000] }; 2];
            two[1] = if i > 0 { changed(two[0], i) } else { two[0] };
            two[0].data[i] * 10 + changed(two[1], i).data[i]
        }"""
    module = irnb.parse(text, "place")
    assert max(instr.type.leaves for func in module for instr in func.instructions()) == 1
    assert "memcpy" in opcodes(module["changed"])
    assert {run("main", 19999).value for run in everywhere(text)} == {2}


def test_python_passes_large_values_and_places_as_it_does_small_ones():
    text = """
        fn doubled(a: [i16; 20]) -> [i16; 20] { let mut b = a; for i in 0..20 { b[i] *= 2; } b }
        fn clear(inout a: [i32; 3], i: i32) -> i32 { let old = a[i]; a[i] = 0; old }"""
    for run in everywhere(text):
        assert run("doubled", [*range(20)]).value == tuple(range(0, 40, 2))
        array = np.array([4, 5, 6], np.int32)
        assert (run("clear", array, 1).value, [*array]) == (5, [4, 0, 6])


def test_a_variable_without_a_value_is_poison_each_time_round():
    text = """fn f(n: i32) -> i32 {
        for i in 0..2 { let mut x: i32; let mut a: [i32; 40]; if i == 0 { x = 1; a[3] = 2; }
            if i == n / 2 { return if n % 2 == 0 { x } else { a[3] }; } }
        0 }"""
    module = irnb.parse(text, "place")
    assert [irnb.run(module, "f", n).value for n in range(4)] == [1, 2, irnb.POISON, irnb.POISON]


LONG, DEEP = 1500, MAX_NESTING - 1


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ("x" + " + x" * LONG, LONG + 1),
        ("x" + " as i32" * LONG, 1),
        ("- " * LONG + "x", 1),
        ("[7, 8][0" + " + 0" * LONG + "]", 7),
        ("if x > 0" + " && x > 0" * LONG + " { 5 } else { 6 }", 5),
        ("".join(f"if x == {n + 2} {{ 0 }} else " for n in range(LONG)) + "{ 9 }", 9),
        ("let mut n: N; n.next = &n; n.value = 4; n" + ".next" * LONG + ".value", 4),
        ("return " * DEEP + "x", 1),
        ("(" * DEEP + "x" + ")" * DEEP, 1),
        ("if x > 0 { " * DEEP + "x" + " } else { 0 }" * DEEP, 1),
        ("for i in 0..1 { " * DEEP + "}" * DEEP + " x", 1),
        ("g(" * DEEP + "x" + ")" * DEEP, DEEP + 1),
        ("[" * DEEP + "x" + "]" * DEEP + "[0]" * DEEP, 1),
    ],
    ids=lambda case: str(case)[:16],
)
def test_long_chains_and_deep_nesting_are_read(body, value):
    text = "struct N { value: i32, next: *N } fn g(x: i32) -> i32 { x + 1 }"
    text += f"fn f(x: i32) -> i32 {{ {body} }}"
    assert irnb.run(irnb.parse(text, "place"), "f", 1).value == value
