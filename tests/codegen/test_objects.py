"""Object files: gcc links them with code of its own, and the result prints what gcc's build does."""

import subprocess
from functools import cache
from pathlib import Path

import pytest

import irnb
from irnb import cli
from irnb.codegen.target import TARGET_NAMES
from irnb.driver.objects import compile_object
from tests.codegen.linking import execute, gcc, link_and_run
from tests.support import tool

CONFORMANCE = Path(__file__).parents[1] / "frontend" / "c"
each_target = pytest.mark.parametrize("target", TARGET_NAMES)

OURS = r"""
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
extern int their_numbers[4];
int their_function(int), frames(void);
void *their_view_of_puts(void), *their_view_of_ours(void);

static int hidden = 1;
static __attribute__((noinline)) int helper(int x) { return x + hidden++; }
__attribute__((weak)) int replaced(void) { return 1; }
__attribute__((weak)) int kept(void) { return 2; }
__attribute__((weak)) const int replaced_number = 1;
__attribute__((weak)) int kept_number = 2;

int counter = 5, zeros[1 << 22];
_Alignas(256) char aligned[3] = "ab";
const char *const words[] = {"zero", "one", &"numbers"[3]};
int *pointers[] = {&counter, &their_numbers[2], &zeros[77]};
int (*const functions[])(int) = {helper, their_function, abs};
int (*volatile chosen)(int);

int ours(int x) {
    switch (x) {
    case 0: return puts("a"); case 1: return helper(x); case 2: return their_function(x);
    case 3: return counter++; case 4: return -4; case 5: return zeros[x]; default: return x * 3;
    }
}
static __attribute__((noinline)) int nested(int n) {
    volatile char room[n + 1];
    room[n] = 0;
    return (n ? nested(n - 1) : frames()) + room[n];
}
void report(int n) {
    fprintf(stdout, "%d %d %d %d\n", replaced(), kept(), replaced_number, kept_number);
    for (int i = 0; i < n; i++) printf("%s %d %d\n", words[i], *pointers[i], functions[i](-i));
    for (int i = 1; i < 2 * n + 1; i++) printf("%d ", ours(i));
    chosen = their_function;
    their_numbers[3] += chosen(n);
    printf("%d %d ", their_view_of_puts() == (void *)puts, their_view_of_ours() == ours);
    printf("%d\n", their_numbers[3]);
    printf("%g %g %g\n", pow(n, 1.25), (double)(n * 0.1f), fabs(-n / 7.0));
    printf("%d more frames\n", nested(n) - nested(0));
}
"""
THEIRS = r"""
#include <execinfo.h>
#include <stdio.h>
extern int counter, zeros[];
extern char aligned[];
int ours(int);
void report(int);
int their_numbers[4] = {10, 20, 30, 40};
int hidden = 100;
int helper(int x) { return x + 1000; }
int replaced(void) { return 7; }
const int replaced_number = 8;
int their_function(int x) { return helper(x) + hidden; }
void *their_view_of_puts(void) { return puts; }
void *their_view_of_ours(void) { return ours; }
int frames(void) { void *found[64]; return backtrace(found, 64); }
int main(void) {
    zeros[77] = 77;
    report(3);
    printf("%d %s %d\n", counter, aligned, (int)((unsigned long)aligned % 256));
}
"""


@cache
def our_object(target, pipeline):
    return compile_object(irnb.optimize(irnb.parse(OURS, "c", target=target), pipeline), target)


@pytest.fixture(scope="module", params=TARGET_NAMES)
def workshop(request, tmp_path_factory):
    """A folder with gcc's half of the program, and what the whole prints when gcc builds it all."""
    target, folder = request.param, tmp_path_factory.mktemp("objects")
    (folder / "ours.c").write_text(OURS)
    (folder / "theirs.c").write_text(THEIRS)
    gcc(target, "-c", "-fPIE", "theirs.c", cwd=folder)
    gcc(target, "ours.c", "theirs.o", "-fexcess-precision=standard", "-lm", "-o", "reference", cwd=folder)
    expected = execute(target, folder / "reference")
    assert expected.startswith("7 2 8 2\n") and "3 more frames" in expected
    return target, folder, expected


@pytest.mark.parametrize(
    ("pipeline", "option"), [("O0", "-pie"), ("O2", "-pie"), ("O2", "-no-pie"), ("O2", "-static")]
)
def test_symbols_data_and_unwinding(workshop, pipeline, option):
    target, folder, expected = workshop
    (folder / "ours.o").write_bytes(our_object(target, pipeline))
    gcc(target, option, "ours.o", "theirs.o", "-lm", "-o", "program", cwd=folder)
    assert execute(target, folder / "program") == expected


@each_target
def test_readelf_finds_each_symbol_in_its_place(target, tmp_path):
    (tmp_path / "ours.o").write_bytes(our_object(target, "O2"))
    assert (tmp_path / "ours.o").stat().st_size < 20_000  # the zeros take no room
    command = [tool("readelf"), "--wide", "--all", "--debug-dump", "ours.o"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr == ""
    listed = subprocess.run([tool("nm"), "ours.o"], cwd=tmp_path, capture_output=True, text=True).stdout
    kinds = {line.split()[-1]: line.split()[-2] for line in listed.splitlines()}
    expected = {"ours": "T", "helper": "t", "kept": "W", "kept_number": "V", "hidden": "d", "counter": "D"}
    assert kinds.items() >= (expected | {"zeros": "B", "stdout": "U", "printf": "U"}).items()


@each_target
@pytest.mark.parametrize("name", ["asm-names", "initializers", "computed-goto", "setjmp-pressure"])
def test_whole_programs(target, name, tmp_path):
    """`python -m benchmarks.corpus --link` runs them all."""
    module = irnb.optimize(irnb.load(CONFORMANCE / f"{name}.c", target=target))
    assert link_and_run(module, target, tmp_path) == (CONFORMANCE / f"{name}.out").read_text("utf-8")


@each_target
def test_a_shared_library_from_the_command_line(target, tmp_path):
    (tmp_path / "a.ir").write_text(
        "global @n: i32 = 40\nfunc @add(%x: i32) -> i32 {\n%t: i32 = load @n\n%s = add %t, %x\nret %s\n}"
    )
    (tmp_path / "main.c").write_text('#include <stdio.h>\nint add(int);int main() { printf("%d", add(2)); }')
    assert cli.main(["compile", str(tmp_path / "a.ir"), "--target", target, "-o", str(tmp_path / "a.o")]) == 0
    gcc(target, "-shared", "a.o", "-o", "a.so", cwd=tmp_path)
    gcc(target, "main.c", tmp_path / "a.so", "-o", "program", cwd=tmp_path)
    assert execute(target, tmp_path / "program") == "42"


def test_the_source_is_never_overwritten(tmp_path, capfd):
    source = tmp_path / "program"
    source.write_text("global @g: i8 = 1\n")
    assert cli.main(["compile", str(source), "-o", str(source)]) == 1
    assert "take the place of the source" in capfd.readouterr().err and source.read_text().startswith(
        "global"
    )


OWN_MEMCPY = """
extern func @putchar(i32) -> i32
LINKAGE noinline func @memcpy(%to: ptr, %from: ptr, %n: i64) {
  memcpy %to, %from, %n
  ret
}
const @text = "ok"
func @main() -> i32 {
  local $copy: [i8; 3]
  call @memcpy($copy, @text, 3)
  %c: i8 = load $copy
  %wide: i32 = zext %c
  call @putchar(%wide)
  ret 0
}
"""


def test_a_function_that_is_named_as_one_that_the_back_end_calls(tmp_path):
    assert link_and_run(irnb.parse(OWN_MEMCPY.replace("LINKAGE", "internal")), "aarch64", tmp_path) == "o"
    with pytest.raises(irnb.Error, match="needs the C library's memcpy"):
        compile_object(irnb.parse(OWN_MEMCPY.replace("LINKAGE", "")), "aarch64")


def test_a_weak_global_is_kept_in_text():
    module = irnb.parse("weak global @g: i32 = 1\n")
    assert (
        irnb.parse(str(module)).globals["g"].weak and irnb.parse(irnb.dump(module, "llvm")).globals["g"].weak
    )
    with pytest.raises(irnb.Error, match="cannot be extern, internal or const"):
        irnb.parse("weak const @g: i32 = 1\n")
