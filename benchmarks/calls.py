"""The cost of a call through `executable.function`, beside plain ctypes: python -m benchmarks.calls"""

import ctypes
import time
import timeit
from collections.abc import Callable

import numpy as np

import irnb
from irnb.runtime.engines import host_target

PROGRAM = """
func @add(%a: i64, %b: i64) -> i64 {
  %sum = add %a, %b
  ret %sum
}
func @first(%p: ptr, %n: i64) -> f64 {
  %x: f64 = load %p
  ret %x
}
func @where() -> {ptr, ptr} {
  local $both: [ptr; 2]
  place_write $both[0], @add
  place_write $both[1], @first
  %both = place_read ($both as {ptr, ptr})
  ret %both
}
"""


def nanoseconds(function: Callable[..., object], *args: object) -> float:
    timer = timeit.Timer("function(*args)", timer=time.process_time, globals=locals())
    return min(timer.repeat(7, 50_000)) / 50_000 * 1e9


def main() -> None:
    executable = irnb.compile(irnb.optimize(irnb.parse(PROGRAM)), host_target())
    add, first, where = map(executable.function, ("add", "first", "where"))
    long, array, (at_add, at_first) = ctypes.c_int64, np.ones(8), where()
    plain_add = ctypes.CFUNCTYPE(long, long, long)(at_add)
    plain_first = ctypes.CFUNCTYPE(ctypes.c_double, np.ctypeslib.ndpointer(flags="C"), long)(at_first)
    print("| Arguments | `function`, ns | ctypes, ns |\n|---|---|---|")
    for name, ours, plain, args in (
        ("two integers", add, plain_add, (1, 2)),
        ("an array and an integer", first, plain_first, (array, 8)),
        ("an unsigned integer with its top bit set", add, plain_add, (1 << 63, 2)),
    ):
        assert ours(*args) == plain(*args)
        print(f"| {name} | {nanoseconds(ours, *args):.0f} | {nanoseconds(plain, *args):.0f} |")


if __name__ == "__main__":
    main()
