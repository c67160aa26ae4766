"""Sharing functions among processes must change nothing but the time."""

import os
import sys
import time
from pathlib import Path

import pytest

import irnb
from irnb.driver import parallel
from irnb.driver.memo import without_memo
from irnb.driver.objects import compile_object

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
PROGRAMS = Path(__file__).parents[2] / "benchmarks" / "programs"


@pytest.fixture
def received(monkeypatch):
    """What the helpers sent. Even a small module is shared out, and they get time to do their part."""
    found, receive = [], parallel._received

    def patiently(pipes):
        found.extend(messages := receive([pipe for pipe in pipes if pipe.poll(30)]))
        return messages

    monkeypatch.setattr(parallel, "MIN_SHARE", 5)
    monkeypatch.setattr(parallel, "_received", patiently)
    with without_memo():
        yield found


@pytest.fixture(scope="module")
def module():
    return irnb.load(PROGRAMS / "hash.c")


def build(module, jobs, monkeypatch, target="x86_64"):
    monkeypatch.setenv("IRNB_JOBS", str(jobs))
    optimized = irnb.optimize(module, "O2<inline.called_once=0>")
    executable = irnb.compile(optimized, target)
    places = [instr.location for func in optimized for instr in func.instructions()]
    output = executable.run("main", argv=["30"]).stdout
    return str(optimized), places, executable.code, executable.asm, output, compile_object(optimized, target)


@pytest.mark.parametrize("target", ["x86_64", "aarch64"])
def test_three_processes_give_the_bytes_of_one(module, target, received, monkeypatch):
    alone = build(module, 1, monkeypatch, target)
    assert not received
    shared = build(module, 3, monkeypatch, target)
    assert received
    assert shared == alone


@pytest.mark.parametrize(
    "mishap", [lambda *_: os._exit(1), lambda *_: time.sleep(600)], ids=["dies", "hangs"]
)
def test_the_share_of_a_lost_helper_is_done_here(module, mishap, monkeypatch):
    monkeypatch.setenv("IRNB_CACHE", "0")
    alone = build(module, 1, monkeypatch)
    monkeypatch.setattr(parallel, "pack", mishap)
    monkeypatch.setattr(parallel, "MIN_SHARE", 5)
    assert build(module, 2, monkeypatch) == alone


def test_batches_hold_each_function_once_and_the_largest_first():
    sizes = {"a": 5, "b": 100, "c": 1, "d": 20, "e": 20, "f": 4}
    assert parallel._batches(sizes, 5) == [["b"], ["d", "e"], ["a", "f", "c"]]


def test_a_trap_in_a_helpers_function_has_its_line(received, monkeypatch):
    monkeypatch.setenv("IRNB_JOBS", "2")
    functions = [f"func @f{n}(%x: i32) -> i32 {{\n  %q = udiv {n + 1}, %x\n  ret %q\n}}\n" for n in range(6)]
    executable = irnb.compile(irnb.parse("".join(functions)))
    assert received
    for n in range(6):
        with pytest.raises(irnb.Trap, match=f":{4 * n + 2}:"):
            executable.run(f"f{n}", 0)


@pytest.mark.parametrize("target", ["x86_64", "aarch64", "x86"])
def test_every_kind_of_lowered_code_comes_back_whole(target, received, monkeypatch):
    source = """
    #include <stdarg.h>
    typedef struct { long a[9]; } Big;
    typedef int Lanes __attribute__((vector_size(16)));
    _Thread_local int own;
    #define KINDS(n) \\
      long sum##n(int count, ...) { va_list v; va_start(v, count); return va_arg(v, long) + own; } \\
      Big pass##n(Big b, int i) { char room[i]; room[0] = i; b.a[i] = sum##n(1, b, room); return b; } \\
      long long many##n(int i, long long k, int *p) { Lanes v = {i, 2, 3, 4}; *(Lanes *)p *= v; \\
        switch (i) { case 1: return k / i; case 2: return 5; case 3: return k << i; case 4: return 9; } \\
        return sum##n(9, 1, 2, 3, 4, 5, 6, 7, 8, 9); }
    KINDS(1) KINDS(2)
    """
    module, listings = irnb.parse(source, "c", target=target), []
    for jobs in ("1", "6"):
        monkeypatch.setenv("IRNB_JOBS", jobs)
        listings.append(irnb.compile(module, target).asm)
    assert len(received) >= 3
    assert listings[0] == listings[1]


def test_a_wrong_number_of_jobs_is_refused(module, received, monkeypatch):
    monkeypatch.setenv("IRNB_JOBS", "many")
    with pytest.raises(irnb.Error, match="IRNB_JOBS"):
        irnb.compile(module)


def test_a_trace_and_optimize_agree(module):
    assert str(irnb.trace(module).module) == str(irnb.optimize(module))
