"""Bril is read, run and written as its reference interpreter has it."""

from pathlib import Path

import pytest

import irnb
from irnb import cli
from irnb.frontend.runs import find_runs
from irnb.support.source import read_source
from tests.notebook.harness import Shell

FOLDER = Path(__file__).parent / "programs"
PROGRAMS = sorted([*FOLDER.glob("*.bril"), *FOLDER.glob("*.json")])


def printed(module, *args, target="interp"):
    return irnb.run(module, "main", *args, target=target).stdout


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.name)
def test_a_program_prints_the_same_on_each_target_and_written_after_each_pass(path):
    args = [arg for run in find_runs(read_source(path)) for arg in run.args]
    expected, module = path.with_suffix(".out").read_text(encoding="utf-8"), irnb.load(path)
    for target in ("interp", "x86_64", "aarch64"):
        assert printed(module, *args, target=target) == expected
        assert printed(irnb.optimize(module), *args, target=target) == expected
    for passes in ("O0", "ssa", "ssa,float,fold", "O2"):
        for format_ in ("bril", "bril-json"):
            assert printed(irnb.parse(irnb.dump(irnb.optimize(module, passes), format_)), *args) == expected


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (-0.0, "-0.00000000000000000"),
        (2**-18, "0.00000381469726563"),
        (1e10, "1.00000000000000000e+10"),
        (9999999999.0, "9999999999.00000000000000000"),
        (float("inf"), "Infinity"),
        (float("-inf"), "-Infinity"),
        (float("nan"), "NaN"),
    ],
)
def test_floats_print_as_in_javascript(number, text):
    assert printed(irnb.parse("@main(x: float) { print x; }"), number) == text + "\n"


def test_the_least_integer_over_minus_one_wraps():
    module = irnb.parse("@main(a: int, b: int) { q: int = div a b; print q; }")
    assert printed(irnb.optimize(module), -(2**63), -1, target="x86_64") == f"{-(2**63)}\n"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("q: int = div n n;", "division by zero"),
        ("b: bool = lt n n; br b .a .b; .a: x: int = id n; .b: print x;", "x is undefined"),
        ("x: int = undef; y: int = id x; print y;", "y is undefined"),
        ("x: int = const 55296; c: char = int2char x;", "no character"),
        ("p: ptr<int> = alloc n;", "positive"),
        ("x: int = const 1; p: ptr<int> = alloc x;", "not been freed"),
    ],
)
def test_errors_are_located_traps(body, message):
    module = irnb.parse(f"@main(n: int) {{\n{body}\n}}")
    for form, target in ((module, "interp"), (irnb.optimize(module), "aarch64")):
        with pytest.raises(irnb.Trap, match=message) as caught:
            printed(form, 0, target=target)
        assert caught.value.diagnostics[0].line == 2


def test_mistakes_are_reported_together():
    with pytest.raises(irnb.Error) as caught:
        irnb.parse("@main {\nx: int = ad y y;\njmp .nowhere;\ncall @f;\n}")
    assert [mistake.line for mistake in caught.value.diagnostics] == [2, 3, 4]


@pytest.mark.parametrize("type_", ["i64", "i8"])
def test_operations_that_bril_lacks_are_written_with_their_meaning(type_):
    names = "and or xor smulh umulh udiv urem srem sdiv smin umax ult sle"
    operations = [f"{name} %a, %b" for name in names.split()]
    operations += ["shl %a, 3", "lshr %a, 3", "ashr %a, 3", "rotl %a, 3", "and %a, 7", "or %a, -8", "abs %a"]
    for operation in operations:
        result = "i1" if operation[:3] in ("ult", "sle") else type_
        module = irnb.parse(f"func @f(%a: {type_}, %b: {type_}) -> {result} {{\n%r = {operation}\nret %r\n}}")
        written, modulus = irnb.parse(irnb.dump(module, "bril")), 2 ** int(type_[1:])
        for pair in ((-(modulus // 2), 3), (modulus // 2 - 1, -7), (-101, -3), (93, 10)):
            assert (
                irnb.run(written, "f", *pair).value % modulus == irnb.run(module, "f", *pair).value % modulus
            )


def test_what_bril_cannot_express_is_refused_by_name_and_place():
    module = irnb.parse("func @f(%x: f64) -> f64 {\n%r = fsqrt %x\nret %r\n}")
    with pytest.raises(irnb.Error, match=r":2:.*cannot express fsqrt"):
        irnb.dump(module, "bril")


def test_the_command_line_gives_main_its_arguments(capfd):
    assert cli.main(["run", str(FOLDER / "mixed.bril"), "--", "-7", "-1e-3", "false", "5"]) == 0
    assert capfd.readouterr().out == "-2 -0.00100000000000000 true 5 53 #\n"


def test_a_second_free_is_a_located_trap():
    module = irnb.parse("@main(n: int) {\np: ptr<int> = alloc n;\nfree p;\nfree p;\n}")
    with pytest.raises(irnb.Trap, match=r":4:1: a free of memory that was freed"):
        printed(module, 1)


def test_a_cell_runs_its_args_comment_and_run_lines():
    text = (FOLDER / "mixed.bril").read_text(encoding="utf-8")
    with Shell() as shell:
        assert "-2 0.50000000000000000 false" in shell.text(f"%%ir --static\n{text}# run: third(9) == 3")
        assert "third(9)" in shell.error(f"%%ir --quiet\n{text}# run: third(9) == 4")


@pytest.mark.parametrize("passes", ["O0", "ssa", "float"])
def test_a_variable_offset_within_an_element_stops_the_written_program(passes):
    module = irnb.parse(
        "func @f(%p: ptr, %n: i64) -> i64 {\n%q = ptradd %p, %n\n%x: i64 = load %q\nret %x\n}"
    )
    written = irnb.parse(irnb.dump(irnb.optimize(module, passes), "bril"))
    memory = bytearray(range(16))
    assert irnb.run(written, "f", memory, 8).value == irnb.run(module, "f", memory, 8).value
    with pytest.raises(irnb.Trap):
        irnb.run(written, "f", memory, 4)


def test_an_offset_that_is_known_to_be_whole_is_not_checked():
    module = irnb.parse("func @f(%p: ptr, %i: i64) -> ptr {\n%n = shl %i, 3\n%q = ptradd %p, %n\nret %q\n}")
    assert "stops" not in irnb.dump(irnb.optimize(module, "ssa"), "bril")
