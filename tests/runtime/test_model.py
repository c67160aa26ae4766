"""The model of the machine: traced code does what plain code does, and the estimates follow their causes."""

import os
import signal
import threading

import pytest
import unicorn

import irnb
from irnb.codegen.target import TARGET_NAMES
from irnb.research.generator import ENTRY, generate
from irnb.runtime.calling import run_function
from irnb.runtime.emulator.execution import IMAGE_BASE, Emulator
from irnb.runtime.model import simulator
from irnb.runtime.model.estimate import Estimate
from irnb.runtime.process import Limits, World

MIXED = r"""
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
static short table[3000];
static struct __attribute__((packed)) { char tag; long long value; } odd[300];
static double reals[256];
static jmp_buf back;
static int order(const void *a, const void *b) { return *(const short *)a - *(const short *)b; }
__attribute__((noinline)) static int step(int op, int y) {
    switch (op) { case 0: y += 3; case 1: y *= 5; break; case 2: y ^= 9; case 3: y--; break;
        case 4: return 7; case 5: y /= 3; }
    return y;
}
int (*volatile indirect)(int, int) = step;
int main(void) {
    unsigned r = 1, sum = 0;
    for (int i = 0; i < 3000; i++) table[i] = i * 7;
    for (int i = 0; i < 600; i++) {
        r = r * 1103515245 + 12345;
        sum += indirect((r >> 16) % 7, table[(r >> 8) % 3000]);
        odd[(r >> 12) % 300].value += i;
        reals[i * 9 % 256] += odd[i % 300].value * 0.5;
    }
    qsort(table, 20, sizeof *table, order);
    if (!setjmp(back)) longjmp(back, 1);
    printf("%u %g", sum, reals[9]);
    exit(3);
}
"""
LOOPS = """
fn chain(n: u64) -> u64 { let mut x = n; for i in 0..n { x = x * x; x = x * x; } x }
fn apart(n: u64) -> u64 { let mut x = n; let mut y = n + 2; for i in 0..n { x = x * x; y = y * y; } x ^ y }
fn choose(n: u32, mask: u32) -> u32 {
    let mut r = 1u32; let mut sum = 0u32;
    for i in 0..n {
        r = r * 1103515245 + 12345;
        if ((r >> 16 & mask) ^ i) & 1 == 0 { sum += i / (r | 1); }
    }
    sum
}
fn forever() { loop {} }
fn divide(n: i32) -> i32 { 1 / n }
"""


@pytest.fixture(scope="module")
def loops():
    return irnb.compile(irnb.optimize(irnb.parse(LOOPS, "place"), "O1"))


def misses_by_hook(executable, sets, ways, line):
    """A plain run, whose accesses unicorn itself reports to an LRU cache in Python."""
    machine = Emulator(executable._module, executable._target, executable._image, Limits(), World())
    cache, missed, latest = [[] for _ in range(sets)], [], [0]

    def begin(*_):
        latest[0] += 1

    def access(engine, kind, address, size, *_):
        if address >> 28 != 15 and engine.reg_read(machine.cpu.pc) >= IMAGE_BASE:  # not the gate's own
            for number in {address // line, (address + size - 1) // line}:
                lines = cache[number % sets]
                if number not in lines:
                    missed.append(latest[0])
                lines[:] = [number, *(each for each in lines if each != number)][:ways]

    machine.hook_code(begin)
    machine.engine.hook_add(unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE, access)
    run_function(machine, "main", ())
    return len(set(missed))


@pytest.mark.parametrize("target", TARGET_NAMES)
def test_a_traced_run_is_the_plain_run_and_misses_as_its_accesses_do(target):
    executable = irnb.compile(irnb.optimize(irnb.parse(MIXED, "c", target=target)), target)
    plain, result = executable.run(), executable.run(model=irnb.Model(l1_size=2048, l1_ways=2, line_size=32))
    assert (result.value, result.stdout, result.instructions) == (3, plain.stdout, plain.instructions)
    assert result.cache_misses == pytest.approx(misses_by_hook(executable, 32, 2, 32), rel=0.005)
    total = Estimate(result.instructions, result.cycles, result.cache_misses, result.mispredictions)
    assert sum(result.by_line.values(), Estimate()) == sum(result.by_function.values(), Estimate()) == total
    assert max(result.by_line, key=lambda key: result.by_line[key].mispredictions) == ("<text>", 11)
    assert plain.cycles is None and "cycles" in repr(result) and "cycles" not in repr(plain)


@pytest.mark.parametrize("target", TARGET_NAMES)
def test_generated_programs_can_be_traced(target):
    program = generate(3, 40)
    executable = irnb.compile(irnb.optimize(program.module(), "O1"), target)
    plain, traced = (executable.run(ENTRY, *program.inputs[0], model=each) for each in (None, irnb.Model()))
    assert (traced.value, traced.instructions) == (plain.value, plain.instructions)


def test_cycles_follow_the_longest_chain_of_latencies(loops):
    """These runs also fill the buffer several times."""
    for latency in (3, 10):
        model = irnb.Model(latencies={"multiply": latency})
        assert loops.run("chain", 50_000, model=model).cycles == pytest.approx(100_000 * latency, rel=0.01)
        assert loops.run("apart", 50_000, model=model).cycles == pytest.approx(50_000 * latency, rel=0.01)
    narrow = loops.run("apart", 50_000, model=irnb.Model(width=1))
    assert narrow.cycles == pytest.approx(narrow.instructions, rel=0.01)


def test_only_history_predicts_an_alternating_branch(loops):
    def wrong(mask, **fields):
        return loops.run("choose", 4000, mask, model=irnb.Model(**fields)).mispredictions

    assert (
        wrong(0) < 50 and wrong(0, predictor="bimodal") >= 1990 and 1990 < wrong(0, predictor="static") < 2010
    )
    assert 1800 < wrong(1) < 2400


def test_what_the_library_writes_is_in_the_cache_and_takes_time():
    module = irnb.parse(
        """#include <string.h>
        volatile char bytes[1 << 20];
        void f(int n) { memset((char *)bytes, 1, n); for (int i = 0; i < 6400; i += 64) bytes[i]; }""",
        "c",
    )
    none, some, every = (
        irnb.run(module, "f", n, target="x86_64", model=irnb.Model()) for n in (0, 6400, 1 << 20)
    )
    assert none.cache_misses == some.cache_misses + 100 and every.cache_misses >= none.cache_misses
    assert every.cycles > (1 << 20) // 32 and none.instructions == every.instructions


def test_the_emulated_simulator_gives_the_same_figures(loops, monkeypatch):
    native = loops.run("choose", 8000, 1, model=irnb.Model())
    monkeypatch.setattr(simulator, "native_obstacle", lambda target: "none is wanted")
    assert loops.run("choose", 8000, 1, model=irnb.Model()) == native


def test_limits_faults_and_interrupts(loops):
    with pytest.raises(irnb.Trap, match="budget of 100,000"):
        loops.run("forever", model=irnb.Model(), max_instructions=100_000)
    with pytest.raises(irnb.Trap, match="zero") as caught:
        loops.run("divide", 0, model=irnb.Model())
    assert caught.value.diagnostics[0].line == 13
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        loops.run("forever", model=irnb.Model())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: irnb.Model(l1_size=48 << 10), "power of two of sets(?s:.*)make it 32768"),
        (lambda m: irnb.Model(window=0), "window must be a whole number from 1"),
        (lambda m: irnb.Model(line_size=48), "power of two"),
        (lambda m: irnb.Model(l3_size=1 << 30), "lines in all"),
        (lambda m: irnb.Model(predictor="tage"), "unknown predictor"),
        (lambda m: irnb.Model(latencies={"divde": 3}), "did you mean divide"),
        (lambda m: irnb.run(m, model=irnb.Model()), "in the emulator"),
        (lambda m: irnb.run(m, target="x86_64", model=True), "must be an irnb.Model"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(irnb.Error, match=message):
        call(irnb.parse("func @main() -> i32 { ret 0 }"))
