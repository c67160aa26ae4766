"""An object file links, in a program or a shared library, as gcc's with -fPIC -fno-semantic-interposition."""

import subprocess
from functools import cache

import pytest

import irnb
from irnb.codegen.target import TARGET_NAMES
from irnb.driver.objects import compile_object
from tests.codegen.linking import execute, gcc
from tests.support import tool

OURS = r"""
#include <stdio.h>
int counter = 1, *where = &counter, tentative[2] __attribute__((common));
const int limits[] = {3, 4};
__attribute__((visibility("hidden"))) int secret = 5;
__attribute__((visibility("hidden"), noinline)) int private_step(void) { return ++secret; }
__attribute__((visibility("protected"))) int guarded(void) { return 8; }
__attribute__((noinline)) int step(void) { return ++counter + private_step(); }
void *own_address(void) { return step; }
const int *limits_address(void) { return limits; }
int second_name(void) __attribute__((alias("step")));
int fallback(void) { return 1; }
int handler(void) __attribute__((weak, alias("fallback")));
inline int doubled(int x) { return 2 * x; }
void *inline_address(void) { return doubled; }
__attribute__((section("hot_code"), aligned(512))) int choose(int x) {
    switch (x) {
    case 0: return step(); case 1: return handler(); case 2: return *where;
    case 3: return tentative[1]; case 4: return doubled(secret); default: return -1;
    }
}

extern const int __start_items[], __stop_items[];
__attribute__((section("items"), used)) static const int one = 1, two = 20;
int sum_items(void) {
    int sum = 0;
    for (const int *p = __start_items; p < __stop_items; p++) sum += *p;
    return sum;
}

_Thread_local int mine = 1;
_Thread_local _Alignas(64) char large[100000];
static _Thread_local double total = 0.5;
extern _Thread_local int theirs;
double touch(int by, double scale) {
    mine += by, theirs += by, large[99999] += by, total += scale * by;
    printf("%d %d %d %d\n", mine, theirs, large[99999], (int)((unsigned long)large % 64));
    return total;
}
__attribute__((constructor(300))) static void begin(void) { counter += 100; }
__attribute__((destructor)) static void end(void) { printf("ended at %d\n", counter); }
"""
THEIRS = r"""
#include <pthread.h>
#include <stdio.h>
extern int counter;
extern const int limits[];
extern _Thread_local int mine;
_Thread_local int theirs = 10;
int tentative[2] = {0, 9};
int step(void), second_name(void), guarded(void), choose(int), sum_items(void);
void *own_address(void), *inline_address(void);
const int *limits_address(void);
double touch(int, double);
int handler(void) { return 2; }
int doubled(int x) { return 2 * x; }
static void *work(void *unused) { mine += 50; printf("%g\n", touch(3, 2)); return unused; }
int main(void) {
    counter += 1000;
    for (int i = 0; i < 6; i++) printf("%d ", choose(i));
    second_name();
    printf("%d %d %d\n", counter, guarded(), sum_items());
    printf("%d %d %d\n", own_address() == step, limits_address() == limits, inline_address() == doubled);
    pthread_t thread;
    touch(1, 1);
    pthread_create(&thread, 0, work, 0), pthread_join(thread, 0);
    printf("%g\n", touch(1, 1));
}
"""
LINKS = {"shared": [], "shared-no-pie": ["-fno-pie", "-no-pie"], "pie": [], "static": ["-static"]}


@cache
def our_object(target, pipeline):
    return compile_object(irnb.optimize(irnb.parse(OURS, "c", target=target), pipeline), target)


def build_and_run(target, link, folder):
    part = "ours.o"
    if link.startswith("shared"):
        gcc(target, "-shared", "ours.o", "-o", part := folder / "ours.so", cwd=folder)
    gcc(target, *LINKS[link], "theirs.c", part, "-pthread", "-o", "program", cwd=folder)
    return execute(target, folder / "program")


def symbols(path, *options):
    """The type, binding and visibility of each symbol that is defined and not local."""
    listed = subprocess.run([tool("readelf"), "-W", *options, path], capture_output=True, text=True).stdout
    rows = [line.split() for line in listed.splitlines()]
    return {r[7]: r[3:6] for r in rows if len(r) == 8 and r[4] in ("GLOBAL", "WEAK") and r[6] != "UND"}


@pytest.fixture(scope="module", params=TARGET_NAMES)
def reference(request, tmp_path_factory):
    """A folder with the program's other half, and what gcc's build prints and defines."""
    target, folder = request.param, tmp_path_factory.mktemp("libraries")
    (folder / "ours.c").write_text(OURS)
    (folder / "theirs.c").write_text(THEIRS)
    gcc(target, "-c", "-O1", "-fPIC", "-fno-semantic-interposition", "ours.c", cwd=folder)
    printed = build_and_run(target, "shared", folder)
    assert printed.startswith("1108 2 1102 9 12 -1 1103 8 21\n1 1 1\n2 11 1 0\n54 13 3 0\n6.5\n3 12 2 0\n")
    defined = {name: row for name, row in symbols(folder / "ours.o", "-s").items() if "thunk" not in name}
    return target, folder, printed, defined


@pytest.mark.parametrize("link", LINKS)
def test_a_program_prints_what_gccs_build_does(reference, link):
    target, folder, printed, defined = reference
    (folder / "ours.o").write_bytes(our_object(target, "O0" if link == "shared-no-pie" else "O2"))
    assert symbols(folder / "ours.o", "-s") == defined
    assert build_and_run(target, link, folder) == printed


TEMPLATE = """
$twice = comdat any
$value = comdat any
@value = linkonce_odr global i32 0, comdat
@table = weak_odr constant ptr @twice
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }]
  [{ i32, ptr, ptr } { i32 65535, ptr @init, ptr @value }]
define linkonce_odr i32 @twice(i32 %x) comdat {
  %y = shl i32 %x, 1
  ret i32 %y
}
define internal void @init() section ".text.startup" comdat($value) {
  %old = load i32, ptr @value
  %new = add i32 %old, 21
  store i32 %new, ptr @value
  ret void
}
"""


@pytest.mark.parametrize("target", TARGET_NAMES)
def test_two_copies_of_an_odr_definition_link_and_are_constructed_once(target, tmp_path):
    (tmp_path / "a.o").write_bytes(compile_object(irnb.optimize(irnb.parse(TEMPLATE)), target))
    assert {row[1] for row in symbols(tmp_path / "a.o", "-s").values()} == {"WEAK"}
    (tmp_path / "b.o").write_bytes((tmp_path / "a.o").read_bytes())
    main = '#include <stdio.h>\nextern int value, (*table)(int); int main() { printf("%d", table(value)); }'
    (tmp_path / "main.c").write_text(main)
    gcc(target, "main.c", "a.o", "b.o", "-o", "program", cwd=tmp_path)
    assert execute(target, tmp_path / "program") == "42"


def test_llvm_reads_what_we_write_for_the_linker_and_so_do_we():
    import llvmlite.binding as llvm

    module = irnb.parse(OURS, "c")
    text = irnb.dump(module, "llvm")
    llvm.parse_assembly(text).verify()
    for again in (irnb.parse(text), irnb.parse(str(module))):
        for name in (*module.globals, *(func.name for func in module)):
            assert again.attributes_of(name) == module.attributes_of(name), name
        assert again.globals["one"].section == "items"
        assert (again["choose"].section, again["choose"].align) == ("hot_code", 512)
        assert [(a.name, a.target, a.attributes) for a in again.aliases.values()] == [
            (a.name, a.target, a.attributes) for a in module.aliases.values()
        ]
        assert [(each.function, each.priority) for each in again.constructors] == [("begin", 300)]


def test_a_used_weak_alias_of_a_variable_runs_but_makes_no_object():
    text = 'int usual = 1; extern int v __attribute__((weak, alias("usual"))); int get(void) { return v; }'
    module = irnb.optimize(irnb.parse(text, "c"))
    assert irnb.run(module, "get", target="x86_64").value == 1
    with pytest.raises(irnb.Error, match=r":1:.*weak alias of a variable"):
        compile_object(module, "x86_64")
