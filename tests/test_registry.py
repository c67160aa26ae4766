"""All that is known of a target is in its folder, and one line registers it."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import irnb
from irnb.ir.abi import abi_named
from irnb.support.registry import PACKAGES

ROOT = Path(irnb.__file__).parent

PROGRAM = r"""
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
struct pair { double d; int i; };
static jmp_buf back;
static int order(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static void say(const char *format, ...) {
    va_list list;
    va_start(list, format);
    vprintf(format, list);
    va_end(list);
}
struct pair twice(struct pair p) { return (struct pair){2 * p.d, 2 * p.i}; }
int main(void) {
    int numbers[] = {3, 1, 2};
    qsort(numbers, 3, sizeof(int), order);
    if (!setjmp(back)) longjmp(back, 1);
    say("%d %g %d", numbers[0], twice((struct pair){1.25, 4}).d, (char)200);
}
"""
TWIN = """
import sys
from irnb.support.registry import PACKAGES
PACKAGES["twin"] = "twin"
del PACKAGES["aarch64"]  # so that nothing can fall back on it

import irnb
from irnb.cli import main
module = irnb.optimize(irnb.load("program.c", target="twin"), "O1")
assert irnb.parse(str(module)).abi == irnb.parse(irnb.dump(module, "llvm"), "llvm").abi == "twin"
for engine in ("interp", "twin"):
    print(irnb.run(module, argv=[], target=engine).stdout)
assert not main(["compile", "program.c", "--target", "twin", "-o", "program.o"])
assert not [name for name in sys.modules if name.startswith("irnb.targets.aarch64")]
"""


def python(text, folder):
    command = [sys.executable, "-c", f"import sys; sys.path.insert(1, {str(ROOT.parent)!r})\n{text}"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert not done.returncode, done.stderr
    return done.stdout


def test_no_shared_code_spells_a_target():
    """Comments and docstrings may give a target as an example. So may the name of an LLVM intrinsic."""
    names = [name for each in PACKAGES for name in (each, *abi_named(each).other_names)]
    spelling = re.compile(rf"(?<!llvm\.)(?<!llvm\\\.)\b({'|'.join(names)})\b", re.IGNORECASE)
    found = []
    for path in ROOT.rglob("*.py"):
        if path.is_relative_to(ROOT / "targets") or path == ROOT / "support" / "registry.py":
            continue
        if spelling.search(text := path.read_text()):
            nodes = list(ast.walk(ast.parse(text)))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            strings = [node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
            found += [f"{path}:{node.lineno}" for node in strings if spelling.search(str(node.value))]
    assert not found


def test_a_copy_of_a_target_runs_c_under_a_new_name(tmp_path):
    (tmp_path / "twin").mkdir()
    for path in (ROOT / "targets" / "aarch64").glob("*.py"):
        text = path.read_text().replace("irnb.targets.aarch64", "twin").replace('"aarch64"', '"twin"')
        (tmp_path / "twin" / path.name).write_text(text)
    (tmp_path / "program.c").write_text(PROGRAM)
    assert python(TWIN, tmp_path).splitlines() == ["1 2.5 200"] * 2
    assert (tmp_path / "program.o").read_bytes()[18] == 183  # the ELF header's number for AArch64


def test_parsing_loads_no_back_end(tmp_path):
    text = """import irnb; irnb.parse('target triple = "aarch64-linux-gnu"', "llvm"); print(*sys.modules)"""
    loaded = python(text, tmp_path).split()
    assert "irnb.targets.aarch64.facts" in loaded
    assert not [name for name in loaded if re.match(r"unicorn|keystone|irnb\.targets.*\.target$", name)]
