"""How fast programs run: on the interpreter, and emulated against the same bytes in bare unicorn.

    python -m benchmarks.running

All times are CPU time, the best of three. "Bare" is the plain code in an engine with unicorn's own
TLB and no counting; its only hook serves the few calls to the C library.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from unittest import mock

import irnb
from benchmarks.speed import table
from irnb.ir import Module
from irnb.runtime.calling import PythonCall
from irnb.runtime.emulator import execution
from irnb.runtime.executable import Executable
from irnb.runtime.process import Limits

TARGETS = ("x86_64", "aarch64")
SOURCE = r"""
#include <stdlib.h>
#include <string.h>
long arithmetic(long n) { long s = 0; for (long i = 0; i < n; i++) s = s * 3 + (i ^ s >> 7); return s; }
long branches(long n) {
  long steps = 0;
  for (long i = 1; i < n; i++) for (long x = i; x != 1; steps++) x = x & 1 ? 3 * x + 1 : x >> 1;
  return steps;
}
long calls(long n) { return n < 2 ? n : calls(n - 1) + calls(n - 2); }
long floats(long n) { double s = 0; for (long i = 1; i < n; i++) s += 1.0 / i; return s; }
long sieve(long n) {
  char *marked = calloc(n, 1);
  long count = 0;
  for (long i = 2; i < n; i++) if (!marked[i]) { count++; for (long j = 2 * i; j < n; j += i) marked[j] = 1; }
  return count;
}
long large_heap(long n) {
  unsigned *table = malloc(256 << 20), x = 1, s = 0;
  for (long i = 0; i < n; i++) x = x * 1664525 + 1013904223, s += table[x >> 6]++;
  return s;
}
long library(long n) {
  for (long i = 0; i < n; i += 4) {
    char *volatile p = malloc(32);
    strcpy(p, "text");
    if (strcmp(p, "text")) return 1;
    free(p);
  }
  return 0;
}
"""
# The argument on the interpreter, and for machine code.
SIZES = {
    "arithmetic": (100_000, 50_000_000), "branches": (1_000, 200_000), "calls": (22, 30),
    "floats": (100_000, 5_000_000), "sieve": (30_000, 2_000_000), "large_heap": (40_000, 1_000_000),
}  # fmt: skip


def best(*actions: Callable[[], object]) -> list[float]:
    """The least time of each, taking turns."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(3):
        for action, found in zip(actions, times, strict=True):
            start = time.process_time()
            action()
            found.append(time.process_time() - start)
    return list(map(min, times))


def bare(executable: Executable, name: str, size: int) -> None:
    with mock.patch.object(execution, "PageHook"):
        emulator = execution.Emulator(executable._module, executable._target, executable._image, Limits())
    emulator.begin(name, PythonCall(emulator, name, [size]).data)
    emulator.resume()
    emulator.close()


def interpreter_rows(written: Module, optimized: Module) -> Iterable[Sequence[object]]:
    for name, (size, _) in SIZES.items():
        runs = [partial(irnb.run, module, name, size) for module in (written, optimized)]
        yield name, *[(run().instructions or 0) / best(run)[0] / 1e6 for run in runs]


def emulator_rows(optimized: Module) -> Iterable[Sequence[object]]:
    for name, (_, size) in SIZES.items():
        row: list[object] = [name]
        for target in TARGETS:
            executable = irnb.compile(optimized, target)
            run = partial(executable.run, name, size)
            ours, theirs = best(run, partial(bare, executable, name, size))
            row += round((run().instructions or 0) / ours / 1e6), ours / theirs
        yield row


def overhead_rows(optimized: Module) -> Iterable[Sequence[object]]:
    for engine in ("interp", *TARGETS):
        calls, tiny = best(
            partial(irnb.run, optimized, "library", 40_000, target=engine),
            partial(irnb.run, optimized, "calls", 1, target=engine),
        )
        yield engine, calls / 40_000 * 1e6, tiny * 1e3


def main() -> None:
    written = irnb.parse(SOURCE, "c")
    optimized = irnb.optimize(written)
    table(
        "Interpreter, million instructions/s", ["Program", "O0", "O2"], interpreter_rows(written, optimized)
    )
    columns = [f"{target}, {what}" for target in TARGETS for what in ("M/s", "÷ bare")]
    table("Emulator", ["Program", *columns], emulator_rows(optimized))
    table("Fixed costs", ["Engine", "A library call, µs", "A tiny run, ms"], overhead_rows(optimized))


if __name__ == "__main__":
    main()
