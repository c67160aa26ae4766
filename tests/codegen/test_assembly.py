"""`compile -S`: GNU as assembles the text, and the program prints what gcc's build of the source does."""

from pathlib import Path

import pytest

import irnb
from irnb import cli
from irnb.codegen.target import TARGET_NAMES
from irnb.driver.objects import compile_assembly
from tests.codegen.linking import execute, gcc

each_target = pytest.mark.parametrize("target", TARGET_NAMES)

LIBRARY = r"""
#include <execinfo.h>
#include <stdio.h>
extern _Thread_local int theirs;
_Thread_local int mine = 7;
static _Thread_local long calls[3];
int common __attribute__((common)), zeros[1 << 16], numbers[] = {1, -2, 3};
_Alignas(128) char text[] = "quote \" backslash \\ # // ; \303\251\1" "7";
int *const pointers[] = {&numbers[2], &common, zeros + 9};
__attribute__((weak)) int replaced(void) { return 1; }
__attribute__((visibility("hidden"))) double scale = 2.5;
__attribute__((constructor(200))) static void second(void) { numbers[0] *= 3; }
__attribute__((constructor(101))) static void first(void) { numbers[0] += 4; }
__attribute__((destructor)) static void last(void) { puts("bye"); }
__attribute__((noinline, section("own"))) int depth(int n) {
    void *frames[32];
    volatile char room[n + 1];
    room[n] = 0;
    return (n ? depth(n - 1) : backtrace(frames, 32)) + room[n];
}
int other_name(int) __attribute__((alias("depth")));
void report(int n) {
    for (int i = 0; i < n; i++) switch (i) {
        case 0: printf("%d %d\n", mine++, theirs--); break;
        case 1: printf("%ld %d\n", calls[i] += n, theirs); break;
        case 2: printf("%s %d\n", text, (int)((long)text % 128)); break;
        case 3: printf("%d %d %d\n", *pointers[n - 7], *pointers[n - 6], numbers[0]); break;
        case 4: printf("%f %d\n", scale * 1.1 + n * 0.3f, replaced()); break;
        case 5: printf("%d\n", other_name(3) - depth(0)); break;
        default: puts("more");
    }
}
"""
MAIN = """
_Thread_local int theirs = 40;
int common = 5;
int replaced(void) { return 2; }
void report(int);
int main(void) { report(7); }
"""


@each_target
def test_data_threads_constructors_and_frames(target, tmp_path, capfd):
    (tmp_path / "library.c").write_text(LIBRARY)
    (tmp_path / "main.c").write_text(MAIN)
    gcc(target, "-funwind-tables", "library.c", "main.c", "-o", "theirs", cwd=tmp_path)
    assert cli.main(["compile", str(tmp_path / "library.c"), "-S", "--target", target]) == 0
    (tmp_path / "library.s").write_text(capfd.readouterr().out)
    gcc(target, "library.s", "main.c", "-o", "linked", cwd=tmp_path)
    gcc(target, "library.s", "-shared", "-o", "libours.so", cwd=tmp_path)
    gcc(target, "main.c", "libours.so", f"-Wl,-rpath,{tmp_path}", "-o", "loaded", cwd=tmp_path)
    expected = execute(target, tmp_path / "theirs")
    assert execute(target, tmp_path / "linked") == execute(target, tmp_path / "loaded") == expected


@each_target
def test_names_that_the_assembler_has_other_uses_for(target, tmp_path):
    names = ["rax", "ebx", "x0", "byte", "offset", "mod", "st", "lo12", "a b", "a+1", "1f", ".Lx", "$x", "é"]
    names += ['say \\"so\\"', "back\\\\slash", "f@PLT", "a;b#c//d"]
    text, calls = [], []
    for n, name in enumerate(names):
        text += [
            f'global @"{name}": i32 = {n}',
            f'const @p{n}: ptr = @"{name}"',
            f'noinline func @"{name}é"() -> i32 {{\nentry:\n %a: i32 = load @"{name}"\n %p: ptr = load @p{n}',
            " %b: i32 = load %p\n %c = add %a, %b\n ret %c\n}",
        ]
        calls += [f' %r{n} = call @"{name}é"()', f" %s{n + 1} = add %s{n}, %r{n}"]
    text += ["internal noinline func @and() -> i32 {\nentry:\n ret 1\n}", "func @main() -> i32 {\nentry:"]
    text += [" %s0 = call @and()", *calls, f" %e = sub %s{len(names)}, {1 + len(names) * (len(names) - 1)}"]
    module = irnb.parse("\n".join([*text, " ret %e\n}"]))
    (tmp_path / "odd.s").write_text(compile_assembly(module, target))
    gcc(target, "odd.s", "-o", "odd", cwd=tmp_path)
    assert execute(target, tmp_path / "odd") == ""


@each_target
@pytest.mark.parametrize("name", ["struct-abi", "float-special"])
def test_conformance_programs(name, target, tmp_path):
    path = Path(__file__).parents[1] / "frontend" / "c" / f"{name}.c"
    module = irnb.optimize(irnb.load(path, target=target), "O1")
    (tmp_path / "ours.s").write_text(compile_assembly(module, target))
    gcc(target, "ours.s", "-lm", "-o", "program", cwd=tmp_path)
    assert execute(target, tmp_path / "program") == path.with_suffix(".out").read_text()
