"""A real kernel, without a browser."""

import re
import time

import pytest

from tests.notebook.harness import Kernel, environment, program

GCD = program("gcd.ir")
ENDLESS = "func @f() {\nentry:\n  jmp loop\nloop:\n  jmp loop\n}\n; run: f()"
MISTAKES = {
    "a typo": (
        "",
        GCD.replace("srem", "srme"),
        r"cell:12:8: unknown opcode srme.*\^\^\^\^.*did you mean srem",
    ),
    "a type error": ("", GCD.replace("br %zero", "br %b"), r"cell:10:\d+: .*i1.*i64"),
    "an endless loop": (
        "--max-instructions 100000",
        ENDLESS,
        r"cell:8:\d+: f\(\) failed.*budget.*never ends",
    ),
    "a wild pointer": (
        "",
        "func @f(%p: ptr) -> i32 {\nentry:\n  %v: i32 = load %p\n  ret %v\n}\n; run: f(0x1234)",
        r"cell:6:\d+: f\(0x1234\) failed on the interpreter: .*load %p",
    ),
    "unbounded recursion": (
        "",
        "func @f(%n: i64) -> i64 {\nentry:\n  %r = call @f(%n)\n  %s = sdiv %n, %r\n  ret %s\n}\n; run: f(1)",
        r"cell:6:\d+: f\(1\) failed.*stack overflow.*recursion",
    ),
}


@pytest.fixture(scope="module", autouse=True)
def _this_checkout(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment(tmp_path_factory.mktemp("jupyter")).items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with Kernel("irnb", tmp_path_factory.mktemp("jupyter")) as running:
        assert running.run("%%ir m --quiet\n" + GCD)[0]["status"] == "ok"
        yield running


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_clear_and_the_next_cell_runs(kernel, mistake):
    options, text, expected = MISTAKES[mistake]
    reply, messages = kernel.run(f"\n\n%%ir m {options}\n{text}")
    shown = "\n".join(reply["traceback"])
    assert re.match(expected, shown, re.DOTALL), shown
    assert ".py" not in shown
    assert not [each for each in messages if each["msg_type"] == "stream"]
    assert kernel.value("import irnb; irnb.run(m, 'gcd', 48, 18).value") == "6"


def test_an_endless_loop_can_be_interrupted(kernel):
    request = kernel.client.execute(f"%%ir m --max-instructions {10**15}\n{ENDLESS}", stop_on_error=False)
    while kernel.client.get_iopub_msg(timeout=60)["msg_type"] != "execute_input":
        pass
    time.sleep(1)
    kernel.manager.interrupt_kernel()
    reply = kernel.client.get_shell_msg(timeout=60)
    assert reply["parent_header"]["msg_id"] == request
    assert reply["content"]["ename"] == "KeyboardInterrupt"
    assert not any(".py" in line for line in reply["content"]["traceback"])
    assert kernel.value("m") == "<module @gcd>"


def test_any_ipython_can_load_the_magics(tmp_path):
    with Kernel("python3", tmp_path) as kernel:
        assert kernel.run("%load_ext irnb")[0]["status"] == "ok"
        assert kernel.value("import sys; {'networkx', 'ipywidgets', 'unicorn'} & set(sys.modules)") == "set()"
        reply, messages = kernel.run("%%ir m\n" + GCD)
        assert reply["status"] == "ok"
        assert [each["msg_type"] for each in messages].count("display_data") == 4
