"""C through clang: positions, names, headers, ABIs, and finding a clang."""

import tomllib
from pathlib import Path

import pytest

import irnb
from irnb.frontend import c, clang
from irnb.ir.unsupported import check_supported
from irnb.runtime.engines import host_target
from tests.support import tool

SQUARES = """int squares(int limit) {
    int total = 0;
    for (int i = 1; i <= limit; i++)
        total += /* é */ i * i;
    return total;
}
"""


def mistakes(text, target="x86_64"):
    with pytest.raises(irnb.Error) as caught:
        check_supported(irnb.parse(text, "c", target=target))
    return caught.value.diagnostics


def test_names_and_lines_reach_the_ir():
    module = irnb.parse(SQUARES, "c")
    func = module["squares"]
    assert [local.name for local in func.locals] == ["limit", "total", "i"]
    [product] = [instr for instr in func.instructions() if instr.opcode == "mul"]
    assert product.location.source.text == SQUARES
    assert (product.location.line, product.location.column) == (4, 28)
    assert all(instr.location.source is product.location.source for instr in func.instructions())
    assert "%total" in str(irnb.optimize(module))
    assert irnb.run(module, "squares", 3).value == 14


def test_a_trap_points_at_the_c():
    with pytest.raises(irnb.Trap, match=r"2 \|     return a / b;"):
        irnb.run(irnb.parse("int f(int a, int b) {\n    return a / b;\n}", "c"), "f", 1, 0)


def test_every_error_of_clang_is_at_its_line():
    found = mistakes('int f(int total) {\n  char *s = "é"; return totl;\n}\nint g(void) { return 1 }\n')
    assert [(d.line, d.column) for d in found] == [(2, 25), (4, 23)]
    assert "totl" in found[0].message
    assert "return totl" in str(found[0])


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("double f(double x) {\n  return x * 3.0L;\n}", "long double"),
        ("int a;\nlong double third = 1 / 3.0L;", "long double"),
        ('void f(void) {\n  __asm__("nop");\n}', "inline assembly"),
    ],
)
def test_what_is_refused_is_shown_in_the_c(text, named):
    [found] = mistakes(text)
    assert named in found.message
    assert (found.line, found.location.source.text) == (2, text)


def test_older_c_is_read_unless_it_would_give_nonsense():
    text = """#include <stdlib.h>
        int compare(const int *a, const int *b) { return *a - *b; }
        order(p) void **p; { if (!p) return; qsort(*p, 3, sizeof(int), compare); }
        main() { int a[] = {3, 1, 2}, *p = a; order(&p); return a[0] * 100 + a[1] * 10 + a[2]; }"""
    assert irnb.run(irnb.parse(text, "c"), "main").value == 123
    assert "undeclared function 'atof'" in mistakes('double f(void) { return atof("1"); }')[0].message


def test_headers_are_found_beside_the_file(tmp_path):
    folder = tmp_path / 'a "é" folder'
    folder.mkdir()
    (folder / "answer.h").write_text("static int answer(void) { return 42; }\n")
    path = folder / "MAIN.C"
    path.write_bytes('\ufeff#include "answer.h"\r\nint f(void) { return answer(); }\r\n'.encode("utf-16-le"))
    module = irnb.load(path)
    assert irnb.run(module, "f").value == 42
    assert module["f"].location.source.name == str(path)
    assert module["f"].location.source.text
    assert module["answer"].location.source.name.endswith("answer.h")


def test_each_target_has_its_own_abi():
    text = "int f(void) { return (char)200 < 0 ? sizeof(long) : -sizeof(long); }"
    results = {t: irnb.run(irnb.parse(text, "c", target=t), "f").value for t in ("x86_64", "aarch64", "x86")}
    assert results == {"x86_64": 8, "aarch64": -8, "x86": 4}


def test_plain_code_runs_on_another_abi():
    text = "struct p { long a, b, c; };\nstatic long g(struct p p) { return p.c; }\n"
    module = irnb.parse(text + "long f(long x) { return g((struct p){1, 2, x}); }", "c")
    assert irnb.run(module, "f", 9, target="aarch64").value == 9


@pytest.mark.parametrize(
    ("text", "made_for", "reason"),
    [
        ("int f(void) { return 1; }", "x86", "4-byte pointers"),
        (
            "#include <stdarg.h>\nint f(int n, ...) { va_list l; va_start(l, n); return 0; }",
            "x86_64",
            "va_list",
        ),
        ("#include <setjmp.h>\njmp_buf b;\nint f(void) { return setjmp(b); }", "x86_64", "jmp_buf"),
        ("struct p { long a[3]; };\nint g(struct p);\nint f(struct p *p) { return g(*p); }", "x86_64", "@g"),
        ("struct p { float x, y; };\nint g(struct p);\nint f(struct p *p) { return g(*p); }", "x86_64", "@g"),
    ],
)
def test_ir_that_depends_on_its_abi_is_refused_on_another(text, made_for, reason):
    without_source = irnb.parse(irnb.dump(irnb.parse(text, "c", target=made_for)))
    with pytest.raises(irnb.Error, match=reason):
        irnb.compile(without_source, "aarch64")


def test_a_clang_on_the_path_serves_too(monkeypatch):
    tool(*clang.NAMES)
    monkeypatch.setattr(c, "bundled_clang", lambda target: None)
    module = irnb.parse("#include <stdio.h>\n" + SQUARES, "c", target=host_target())
    assert irnb.run(module, "squares", 3).value == 14
    assert module["squares"].location.line == 2


def test_without_clang_the_install_command_is_given(monkeypatch, tmp_path):
    monkeypatch.setattr(c, "bundled_clang", lambda target: None)
    monkeypatch.setenv("PATH", str(tmp_path))
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert f"pip install {' '.join(project['optional-dependencies']['c'])}" in mistakes(SQUARES)[0].hint
