"""A cell fails when a target departs from the interpreter, with or without `==` and a view."""

import pytest

from irnb.driver import table
from irnb.driver.memo import MEMO
from irnb.ir import ops
from tests.research.behaviour.test_same_behaviour import HEADERS, seven_to_eight


@pytest.fixture
def spoiled(shell):
    shell.variables["wrong"] = seven_to_eight
    return shell


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("%%ir\nfunc @f() -> i32 {\nentry:\n  ret 7\n}\n; run: f()", "interpreter: 7; x86_64: 8"),
        ("%%ir --target interp\nfunc @f() -> i32 {\nentry:\n  ret 7\n}\n; run: f()", "optimized IR: 8"),
        ("%%ir\nfunc @f(%p: ptr) {\nentry:\n  store %p, i8 7\n  ret\n}\n; run: f(i8[0])", "argument 1 is 7"),
        ("%%place\nfn f() -> i32 { return 7; }\n// run: f()", "aarch64: 8"),
        ('%%c\nint f(void) { printf("%p %d", f, 7); return 1; }\n// run: f() == 1', "as line 1"),
        ('%%c\nvoid f(void) { fprintf(stderr, "%d", 7); }\n// run: f()', "of stderr"),
        ('%%c\nvoid f(void) { fputc(7, fopen("out", "w")); }\n// run: f()', "line 1 of out"),
        # Wrongly, AArch64 gives what is right for x86_64.
        (
            "%%c\nint f(int x) { return (char)x < 0 ? 4 + 4 : 7; }\n// run: f(200)",
            "interpreter: 7; aarch64: 8",
        ),
    ],
)
def test_a_disagreement_fails_the_cell(spoiled, cell, message):
    magic, body = cell.split("\n", 1)
    if magic == "%%c":
        body = HEADERS + body
    spoiled.text(f"{magic} --quiet\n{body}")
    assert message in spoiled.error(f"{magic} m --quiet --passes wrong\n{body}")
    assert "m" not in spoiled.variables


def test_poison_in_one_field_does_not_excuse_another(spoiled):
    body = """func @f() -> [i32; 2] {
    entry:
      %r: [i32; 2] = insertvalue poison, i32 7, 1
      ret %r
    }
    ; run: f()"""
    assert "≠" not in spoiled.text(f"%%ir\n{body}")
    assert "interpreter: (poison, 7)" in spoiled.error(f"%%ir --passes wrong\n{body}")
    assert "≠" in spoiled.outputs[0]["text/plain"]


def test_a_forced_rule_that_only_lets_poison_in_fails_the_cell(shell):
    shell.run("eager = irnb.rule('add(x, 1) => sub.nsw(x, -1)', force=True, widths=[8])").raise_error()
    cell = (
        "%%ir --passes eager\nfunc @f(%x: i8) -> i8 {\nentry:\n  %y = add %x, 1\n  ret %y\n}\n; run: f(127)"
    )
    assert "interpreter: -128; optimized IR: poison" in shell.error(cell)


def test_a_long_run_is_held_to_unoptimized_machine_code(spoiled):
    cell = """%%place --passes O1,wrong --max-instructions 2000 --quiet
    fn f() -> i32 { let mut s: i32 = 0; for i in 0..300 { s = s ^ i; } return s + 7; }
    // run: f()"""
    assert "unoptimized: 7; x86_64: 8" in spoiled.error(cell)


def test_abis_may_differ_in_anything_that_is_seen(shell):
    body = 'void f(char *p) { p[1] = p[0] < 0; printf("%zu", sizeof(long)); }\n// run: f(i8[-1, 0])'
    text = shell.text(f"%%c --target x86_64,aarch64,x86\n{HEADERS}{body}")
    assert "aarch64: byte 1 of argument 1 is 0" in text and "x86: printed '4'" in text


def test_the_old_lowering_is_checked_too(shell, monkeypatch):
    expand = table.expand

    def wrongly(func, target):
        for instr in func.instructions():
            if instr.op is ops.XOR:
                instr.op = ops.OR
        expand(func, target)

    monkeypatch.setattr(table, "expand", wrongly)
    cell = "%%place --compare --quiet\nfn f(x: i32) -> i32 { return x ^ 3; }\n// run: f(1)"
    assert "in the lowering 'old'; interpreter: 2; x86_64: 3" in shell.error(cell)


def kernel(body, options=""):
    header = "kernel k(y: inout u32[], n: inout u32[1], x: in u32[]) workgroup(4) {"
    header += "\nshared tile: u32[4]\nlet i = local_id.x"
    return f"%%kernel {options}\n{header}\n{body}\n}}\n// run: k(zeros(4), [0], range(4))"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y[0] = i", "data race on y[0]"),
        ("if i < 2 { barrier() }", "barrier under divergence"),
        ("tile[i] = i\nbarrier()\ny[i] = tile[i + 1]", "out of range: tile[4], of 4 shared elements"),
    ],
)
def test_a_kernels_fault_is_shown_or_else_fails_the_cell(shell, body, message):
    assert message in shell.text(kernel(body, "--target interp"))
    assert message in shell.error(kernel(body, "--target interp --quiet"))


def test_a_kernel_may_differ_only_where_the_order_of_atomics_shows(shell, monkeypatch):
    tickets = "let a = atomic_add(n[0], 1)\ny[i] = a + atomic_add(n[0], x[i] ^ 3)"
    assert "≠ unspecified" in shell.text(kernel(tickets, "--target x86_64"))
    expand = table.expand

    def wrongly(func, target):
        for instr in func.instructions():
            if instr.op is ops.XOR:
                instr.op = ops.OR
        expand(func, target)

    monkeypatch.setattr(table, "expand", wrongly)
    MEMO.clear()  # it has the right code
    assert "n[0] is 10 on the simulator, but 16 when compiled (x86_64)" in shell.error(
        kernel(tickets, "--target x86_64 --quiet")
    )


def test_literals_of_the_source_and_what_is_left_in_the_arguments(shell):
    text = shell.text("""%%place --target x86_64 --view ir,profile
    struct V { x: i32, y: u8 }
    fn push(inout v: V, inout all: [u8; 3], by: V) -> V { v.x += by.x; all[1] = 200; by }
    // run: push(inout V { y: 2, x: 1 }, inout [7; 3], V { x: 3, y: 4 }) == V { x: 3, y: 4 }""")
    assert "v = V { x: 4, y: 2 }; all = [7, 200, 7]" in text
    text = shell.text("""%%c --target x86_64
    struct p { long x, y; };
    void f(struct p a, struct p *b, int *xs, const int *kept, char *s) {
        b->x += a.y; xs[1] = *kept; *s = 'J';
    }
    // run: f((struct p){1, 2}, &(struct p){.x = 5, .y = 6}, [1, 2], [9], "{x: 1}")""")
    assert 'b = p { x: 7, y: 6 }; xs = [1, 9]; s = "Jx: 1}"' in text
    wrong = "%%place\nstruct V { x: i32 }\nfn f(v: V) -> V { v }\n// run: f(V { x: 1 }) == V { "
    assert "expected { x: 2 }" in shell.error(wrong + "x: 2 }")
    assert "expected { z: 1 }" in shell.error(wrong + "z: 1 }")


def test_a_c_cell_runs_its_main_and_survives_what_that_does(shell):
    magic = "%%c m -O0 --target x86_64 --view ir\n#include <stdio.h>\n"
    assert "hello 42" in shell.text(magic + 'int main(void) { printf("hello %d", 6 * 7); }')
    trapping = magic + "int main(int argc, char **argv) { return 1 / (argc - 1); }"
    for cell, reason in {
        trapping: "by zero",
        magic + "int g(void); int main(void) { return g(); }": "@g",
    }.items():
        del shell.variables["m"]
        assert reason in shell.text(cell).split("\n")[0]
        assert "main" in shell.variables["m"]
    assert "by zero" in shell.error(trapping + "\n// run: main()")
