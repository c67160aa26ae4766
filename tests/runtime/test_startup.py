"""Constructors, destructors, aliases and thread-local variables, wherever a program runs."""

import gc
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

import irnb
from irnb.codegen.target import TARGET_NAMES
from irnb.runtime.engines import host_target
from tests.codegen.linking import execute, gcc, link_and_run
from tests.runtime.engines import needs_native, on_every_engine

ORDERED = r"""
#include <stdio.h>
#include <stdlib.h>
static int table[4], starts;
static void handler(void) { puts("atexit"); }
static void late(void);
void (*volatile early_mention)(void) = late;
__attribute__((constructor)) static void fill(void) {
    for (int i = 0; i < 4; i++) table[i] = i * i + 1;
    starts++, puts("fill"), atexit(handler);
}
__attribute__((constructor)) static void late(void) { puts("late"); }
__attribute__((constructor(200))) static int second(void) { return puts("200"); }
__attribute__((constructor(101))) static void first(void) { puts("101"); }
__attribute__((destructor(101))) static void last(void) { puts("~101"); }
__attribute__((destructor)) static void a(void) { puts("~a"); }
__attribute__((destructor)) static void b(void) { puts("~b"); }
int look(int i) { return table[i] + 100 * (starts - 1); }
int leave(void) { exit(look(2)); }
int main(void) { static int depth; printf("%d\n", look(3)); return depth++ ? 0 : main(); }
"""
BEFORE, AFTER = "101\n200\nfill\nlate\n", "atexit\n~b\n~a\n~101\n"


@cache
def compiled(text, target, pipeline="O2"):
    module = irnb.optimize(irnb.parse(text, "c", target=target), pipeline)
    assert str(irnb.parse(str(module))) == str(module)
    return module


def for_engine(text, engine):
    target = engine.get("target", host_target())
    return compiled(text, host_target() if target == "interp" else target)


@on_every_engine
def test_constructors_run_once_before_any_entry(engine):
    module = for_engine(ORDERED, engine)
    for entry, args, value, printed in (
        ("look", [3], 10, ""),
        ("leave", [], 5, ""),
        ("main", [], 0, "10\n10\n"),
    ):
        result = irnb.run(module, entry, *args, **engine)
        assert (result.value, result.stdout) == (value, BEFORE + printed + AFTER)


@pytest.mark.parametrize("target", TARGET_NAMES)
def test_constructors_in_an_object_file_run_in_gccs_order(target, tmp_path):
    (tmp_path / "a.c").write_text(ORDERED)
    gcc(target, "a.c", "-o", "reference", cwd=tmp_path)
    assert execute(target, tmp_path / "reference") == BEFORE + "10\n10\n" + AFTER
    exported = irnb.parse(irnb.dump(compiled(ORDERED, target), "llvm"))
    assert link_and_run(exported, target, tmp_path) == BEFORE + "10\n10\n" + AFTER


@pytest.mark.parametrize("target", TARGET_NAMES)
def test_python_functions_share_one_construction_and_one_destruction(target, capfd):
    text = """int puts(const char *); static int count;
        __attribute__((constructor)) static void begin(void) { count += 10; }
        __attribute__((destructor)) static void end(void) { puts("ended"); }
        int next(void) { return ++count; } int peek(void) { return count; }"""
    executable = irnb.compile(compiled(text, target), target)
    with warnings.catch_warnings(action="ignore"):
        step, peek = executable.function("next"), executable.function("peek")
    assert (step(), step(), peek()) == (11, 12, 12)
    assert capfd.readouterr().out == ""
    del step, peek
    gc.collect()
    assert capfd.readouterr().out == "ended\n"


ALIASED = """
int fallback(int x) { return x + 1; }
int handler(int) __attribute__((weak, alias("fallback")));
int (*table[])(int) = {handler};
int f(int x) { return handler(x) + table[0](x) + 100 * (table[0] == fallback); }
"""


@on_every_engine
def test_a_weak_alias_is_its_target_when_nothing_replaces_it(engine):
    assert irnb.run(for_engine(ALIASED, engine), "f", 2, **engine).value == 106


THREADED = r"""
#include <pthread.h>
_Thread_local int n = 1;
static _Thread_local _Alignas(64) long history[3];
int bump(int by) { history[2] += by; return n += by + (int)((unsigned long)history % 64); }
static void *work(void *result) { bump(4); *(long *)result = n * 10 + history[2]; return 0; }
long both(void) {
    pthread_t thread;
    long theirs;
    bump(1);
    pthread_create(&thread, 0, work, &theirs), pthread_join(thread, 0);
    return theirs * 100 + n * 10 + history[2];
}
"""


@on_every_engine
def test_a_thread_local_variable_on_one_thread(engine):
    assert irnb.run(for_engine(THREADED, engine), "bump", 5, **engine).value == 6


@needs_native
def test_native_threads_have_their_own_variables():
    executable = irnb.compile(compiled(THREADED, host_target()), host_target())
    assert executable.run("both", native=True).value == 5421


@pytest.mark.parametrize("target", TARGET_NAMES)
def test_python_threads_have_their_own_variables(target):
    with warnings.catch_warnings(action="ignore"):
        bump = irnb.compile(compiled(THREADED, target), target).function("bump")
    assert bump(10) == 11
    with ThreadPoolExecutor(1) as pool:
        assert [pool.submit(bump, 1).result() for _ in range(2)] == [2, 3]
    assert bump(10) == 21


@needs_native
def test_a_native_run_reaches_a_librarys_thread_local_variable(tmp_path):
    (tmp_path / "a.c").write_text("_Thread_local int theirs = 7; int twice(void) { return 2 * theirs; }")
    gcc(host_target(), "-shared", "-fPIC", "a.c", "-o", "a.so", cwd=tmp_path)
    text = "extern _Thread_local int theirs; int twice(void); int f(void) { theirs++; return twice(); }"
    module = compiled(text, host_target())
    assert irnb.run(module, "f", native=True, libraries=[tmp_path / "a.so"]).value == 16


@on_every_engine
def test_the_bounds_of_a_section_are_refused_outside_an_object_file(engine):
    text = """extern int __start_items[], __stop_items[];
        __attribute__((section("items"), used)) static int one = 1;
        long count(void) { return __stop_items - __start_items; }"""
    with pytest.raises(irnb.Error, match="only a linker defines @__st"):
        irnb.run(for_engine(text, engine), "count", **engine)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("constructor @f", "must be a function that this module defines"),
        ("destructor @f\nfunc @f(%x: i32) {\nret\n}", "must take no parameters"),
        ("extern global @g: i8\nalias @a = @g", "something that this module defines"),
        ("global @g: i8\nalias @g = @g", "defined twice"),
        ("thread_local global @t: i8\nglobal @p: ptr = @t", "cannot hold the address of the thread-local"),
        ("hidden protected global @g: i8", "both hidden and protected"),
        ("common global @g: i8 = 1", "must be zero"),
        ("thread_local func @f() {\nret\n}", "is for globals"),
    ],
)
def test_mistakes_in_linear_text(text, message):
    with pytest.raises(irnb.Error, match=message):
        irnb.parse(text, "ir")
