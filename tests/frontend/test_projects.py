"""Programs of several files: C's rules of linkage, against gcc's build, and the flags."""

import json
import subprocess
from pathlib import Path

import pytest

import irnb
from tests.support import tool

PROJECT = {
    "include/shared.h": """
        #include <stdio.h>
        inline int twice(int x) { return 2 * x; }
        static inline int next(void) { static int calls; return ++calls; }
        extern int table[], tentative;
        struct pair { double d; int i; } swap(struct pair);
    """,
    "main.c": """
        #include "shared.h"
        struct node { char c; long n; } static node = {'a', 1};
        int tentative, valued, (*their_twice(void))(int), old(), theirs(void), renamed(void);
        static int count = 10;
        static int helper(void) { return count++ + node.c; }
        __attribute__((weak)) int replaced(void) { return 1; }
        __attribute__((constructor(200))) static void start(void) { puts("second"); }
        int main(void) {
            tentative = N;
            int a = helper(), b = theirs(), c = next();
            printf("%d %d %d %d %d %d\\n", a, b, c, replaced(), old(3, 0.5), renamed());
            printf("%d %d %d %d\\n", twice(4), their_twice() == twice, table[2], valued);
            struct pair p = swap((struct pair){1.5, 7});
            printf("%.1f %d %d\\n", p.d, p.i, (char)200 < 0);
        }
    """,
    "lib/other.c": """
        #include "shared.h"
        struct node { double x[2]; } static node = {{2, 3}};
        extern int twice(int);
        int table[] = {1, 2, 3}, tentative, valued = 9;
        static int count = 20, *where = &count;
        static int helper(void) { return ++*where + node.x[1]; }
        static int puts_(const char *s) { return puts(s); }
        __attribute__((constructor(101))) static void start(void) { puts_("first"); }
        int replaced(void) { return 2; }
        int theirs(void) { next(); return helper() + tentative + next(); }
        int renamed(void) __attribute__((alias("theirs")));
        int old(int n, double x) { return n + 4 * x; }
        int (*their_twice(void))(int) { return twice; }
        struct pair swap(struct pair p) { return (struct pair){p.i, p.d}; }
    """,
}
SOURCES, FLAGS = ["main.c", "lib/other.c"], ["-I", "include", "-DN=5"]


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, text in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text)
        return list(files)

    return write


def by_gcc():
    subprocess.run([tool("gcc"), "-fcommon", "-fsigned-char", *FLAGS, *SOURCES, "-o", "gcc"], check=True)
    return subprocess.run("./gcc", capture_output=True, text=True).stdout


def test_linkage_is_as_gccs_on_every_target_and_in_text(write, monkeypatch):
    write(PROJECT)
    expected, module = by_gcc(), irnb.load(SOURCES, cflags=FLAGS)
    assert irnb.run(module).stdout == irnb.run(irnb.parse(str(module))).stdout == expected
    optimized = irnb.optimize(module)
    assert "call @replaced" not in str(optimized["main"]), "it is inlined across the files"
    assert (
        irnb.run(module, "swap", (2.0, 3)).value == irnb.run(optimized, "swap", (2.0, 3), target="x86").value
    )
    monkeypatch.chdir("lib")  # the sources are read again for another ABI, and must still find their header
    assert irnb.run(optimized, target="x86_64").stdout == expected


def test_another_abi_reads_every_file_again(write):
    names = write(
        {"a.c": "int f(char); int main(void) { return f(200); }", "b.c": "int f(char c) { return c; }"}
    )
    module = irnb.optimize(irnb.load(names))
    assert [irnb.run(module, target=t).value for t in ("x86_64", "aarch64")] == [-56, 200]


def test_c_llvm_and_ir_together(write):
    names = write({
        "a.c": "int inc(int), dbl(int); int one = 1; int main(void) { return dbl(inc(20)); }",
        "b.ll": "@one = external global i32\ndefine i32 @inc(i32 %x) {\n %o = load i32, ptr @one\n"
        " %r = add i32 %x, %o\n ret i32 %r\n}",
        "c.ir": "func @dbl(%x: i32) -> i32 {\nentry:\n %r = mul %x, 2\n ret %r\n}",
    })  # fmt: skip
    assert [irnb.run(irnb.load(names), target=t).value for t in ("interp", "aarch64")] == [42, 42]


@pytest.mark.parametrize(
    ("first", "second", "complaint"),
    [
        (
            "int f(void) { return 1; }",
            "\nint f(void) { return 2; }",
            r"b.c:2:\d+: @f is defined twice(?s:.*)a.c:1",
        ),
        ("int x = 1;", "extern int x;\nint y, x = 0;", r"b.c:2:8: @x is defined twice(?s:.*)a.c:1:5"),
        (
            '#include "h.h"',
            '#include "h.h"',
            r"h.h:1:\d+: @h is defined twice(?s:.*)int h = 1(?s:.*)both a.c and b.c",
        ),
        ("int x;", "double x;", r"b.c:1:8: @x is a variable of type f64(?s:.*)type i32"),
        ("extern char *s;\nint f(void) { return *s; }", 'char s[] = "1234567";', r"a.c:2:\d+: @s is .* ptr"),
        ("extern int v[];\nint f(void) { return *v; }", "double v[4] = {1, 2, 3, 4};", r"a.c:2:\d+: @v is"),
        (
            "int g(int);\nint f(void) { return g(1); }",
            "int g(long n) { return n; }",
            r"a.c:\d:\d+: @g is .*\(i32\)",
        ),
        (
            "int g();\nint f(void) { return g(1); }",
            "int g(double n) { return n; }",
            r"a.c:2:\d+: @g is called",
        ),
        ("int g(void);\nint f(void) { return g(); }", "int g = 1;", r"@g is a function(?s:.*)a variable"),
        ("int f( {", "int g(void) { return y; }", r"a.c:1:(?s:.*)b.c:1:22"),
    ],
)
def test_duplicates_and_clashes_are_located(write, first, second, complaint):
    write({"a.c": first, "b.c": second, "h.h": "int h = 1;"})
    with pytest.raises(irnb.Error, match=complaint):
        irnb.load(["a.c", "b.c"])


def test_a_compilation_database_gives_each_file_its_flags(write, tmp_path):
    write(PROJECT | {"tool.c": "int main(void) {}"})
    entries = [
        {
            "directory": str(tmp_path),
            "file": "main.c",
            "command": "ccache cc -Iinclude '-DN=2 + 3' -c main.c -o m.o",
        },
        {
            "directory": "../lib",
            "file": "other.c",
            "arguments": ["cc", "-O3", "-MD", "-I../include", "-c", "other.c"],
        },
    ]
    write({"build/compile_commands.json": json.dumps(entries)})
    assert irnb.run(irnb.load("build/compile_commands.json")).stdout == by_gcc()

    entries.append({"directory": str(tmp_path), "file": "tool.c", "command": "cc -fopenmp -c tool.c"})
    write({"build/compile_commands.json": json.dumps(entries, indent=1)})
    with pytest.raises(irnb.Error, match=r"compile_commands.json:\d+:\d+: .* -fopenmp"):
        irnb.load("build/compile_commands.json")
    assert irnb.load(["build/compile_commands.json", *SOURCES]).defines("swap")


def test_flags_change_the_program(write):
    write({"forced.h": "#define FORCED 100"})
    text = """
        int sum(void) { return FORCED + N + (__STDC_VERSION__ == 199901) GONE; }
        int next(int x) { return x + 1 > x; }
        double same(double x) { return x * 0 + 1; }
    """.replace("GONE", "\n#ifdef GONE\n + 1000\n#endif\n")
    flags = "-include forced.h -D N=4 -DGONE -UGONE -std=c99 -lm -O3"
    strict, loose = (irnb.parse(text, "c", cflags=f"{flags} {more}") for more in ("-fwrapv", "-ffast-math"))
    assert irnb.run(strict, "sum").value == 105
    assert irnb.run(irnb.optimize(strict), "next", 2**31 - 1).value == 0
    assert "nnan" not in str(strict) and "fmul.nnan.ninf.nsz.arcp" in str(loose["same"])


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["-fopenmp"], "does not support the flag -fopenmp"),
        (["-fwrapw"], "did you mean -fwrapv"),
        (["-Xclang", "-load"], "-Xclang"),
        (["-I"], "-I needs a value"),
        (["-c"], "-c has no meaning here"),
        (["-lz"], "libraries="),
        (["-DN=1", "b.c"], "b.c is not a flag"),
        (4, "list of strings"),
    ],
)
def test_a_flag_is_never_ignored_in_silence(flags, complaint):
    with pytest.raises(irnb.Error, match=complaint):
        irnb.parse("int x;", "c", cflags=flags)
