import os
import subprocess
import sys
from pathlib import Path

import pytest

import irnb
from irnb.driver.memo import without_memo
from irnb.driver.table import PASSES
from irnb.passes.base import SSA, FunctionPass

PROGRAMS = Path(__file__).parents[1] / "programs"


def test_conversions_between_forms_are_visible_steps():
    trace = irnb.trace(irnb.load(PROGRAMS / "gcd.ir"), "float,fold,schedule,out-of-ssa")
    assert [(step.name, step.module["gcd"].form.value) for step in trace.steps] == [
        ("ssa", "ssa"),
        ("float", "sea"),
        ("fold", "sea"),
        ("gcm", "ssa"),
        ("schedule", "ssa"),
        ("out-of-ssa", "linear"),
    ]
    assert all(irnb.run(step.module, "gcd", 48, 18).value == 6 for step in trace.steps)


def test_a_trace_names_the_rule_behind_each_change():
    module = irnb.parse("func @f(%x: i32) -> i32 {\n%y = mul %x, 8\nret %y\n}")
    (step,) = irnb.trace(module, "fold").steps
    assert [(change.subject, change.reason) for change in step.changes] == [("%y = mul %x, 8", "mul_pow2")]
    assert "%y = shl %x, 3" in str(step.module)


def test_nothing_changes_its_argument():
    module = irnb.load(PROGRAMS / "calls.ir")
    before = str(module)
    assert str(irnb.optimize(module)) == str(irnb.trace(module).module) != before
    irnb.compile(module, "aarch64")
    assert str(module) == before


def test_an_unknown_pass_gets_a_suggestion():
    with pytest.raises(irnb.Error, match="did you mean sccp"):
        irnb.optimize(irnb.load(PROGRAMS / "gcd.ir"), "ssa,scp")


def test_a_pass_that_breaks_the_module_is_named():
    broken = FunctionPass("vandal", SSA, lambda func, _: func.blocks[-1].terminator.erase())
    with pytest.raises(irnb.Error, match="vandal left the module unsound"):
        irnb.trace(irnb.load(PROGRAMS / "gcd.ir"), [broken])


@pytest.mark.parametrize("name", ["ssa", "promote", "fold", "sccp", "dce", "simplify-cfg", "float"])
def test_a_second_run_changes_nothing(name):
    for path in sorted(PROGRAMS.rglob("*.ir")):
        once = irnb.optimize(irnb.load(path), name)
        assert str(irnb.optimize(once, name)) == str(once), path.name


@pytest.mark.parametrize("name", PASSES)
def test_each_pass_stands_alone_on_any_form(name):
    for form in ("O0", "float"):
        module = irnb.optimize(irnb.load(PROGRAMS / "irreducible.ir"), form)
        assert irnb.run(irnb.trace(module, name).module, "steps", 5, True).value == 23


def test_output_does_not_depend_on_the_hash_seed():
    script = (
        "import irnb\nfrom irnb.research.generator import generate\n"
        "for seed in range(4):\n"
        "    o = irnb.optimize(generate(seed).module())\n"
        "    print(o, irnb.compile(o, 'x86_64').asm, irnb.compile(o, 'aarch64', registers=6).code)"
    )
    outputs = {
        subprocess.run(
            [sys.executable, "-c", script],
            env=os.environ | {"PYTHONHASHSEED": seed},
            capture_output=True,
            check=True,
        ).stdout
        for seed in ("1", "2")
    }
    assert len(outputs) == 1


def test_output_does_not_depend_on_the_version_of_python(monkeypatch):
    """Since Python 3.12, `sum` rounds floats otherwise. `math.fsum` is the same everywhere."""

    def sum_of_no_floats(items, start=0, original=sum):
        total = original(items, start)
        assert not isinstance(total, float)
        return total

    module = irnb.load(Path(__file__).parents[2] / "benchmarks" / "programs" / "hard" / "register-machine.c")
    with without_memo(), monkeypatch.context() as patch:
        patch.setattr("builtins.sum", sum_of_no_floats)
        assert irnb.compile(irnb.optimize(module), registers=6).code
