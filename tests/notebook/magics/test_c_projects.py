"""`%%c` with a C compiler's flags, and with further files."""

from pathlib import Path

CELL = """%%c prog util.c -I include -DNAME='"a , b"' -D N=3 -O3 -fwrapv -lm --target x86_64, aarch64
#include <string.h>
#include "util.h"
int f(int x) { return scale(x) + strlen(NAME); }
// run: f(2) == 11
"""


def test_flags_and_files(shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("include").mkdir()
    Path("include/util.h").write_text("int scale(int);")
    Path("util.c").write_text("int scale(int x) {\n  return x * N;\n}")
    assert "✓" in shell.text(CELL)
    assert shell.variables["irnb"].run(shell.variables["prog"], "f", 4, target="x86").value == 17
    assert "cell:1:5: irnb does not support the flag -fopenmp" in shell.error("%%c -fopenmp\nint x;")
    assert "cell:1:5: cannot read nowhere.c" in shell.error("%%c nowhere.c\nint x;")
    assert "util.c:1:1: @scale is defined twice" in shell.error(
        "%%c util.c -DN=1\nint scale(int x) { return x; }"
    )
