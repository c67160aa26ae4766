"""How the time and memory to compile a program grow with its size.

    python -m benchmarks.growth [SHAPE ...]

Times are CPU time from text to x86_64 code at O2, each in a process of its own, with the cache off and the
encoder's table empty. The largest size runs once, and the others give the mean of as many runs before
it as after it. The best of several would favour them, since only a short run can miss a host's busy spells.
Memory is the peak of Python's own allocations. With --time or --memory, only that is measured.
"""

from __future__ import annotations

import argparse
import statistics
from collections.abc import Callable, Sequence
from itertools import pairwise

from benchmarks.compiling import afresh, allocated_megabytes
from benchmarks.shapes import SHAPES, STRAINS
from benchmarks.speed import table

RUNS = 4  # of each smaller size, on either side of the largest


def seconds_for(texts: Sequence[str], warm_up: str) -> list[float]:
    times: list[list[float]] = [[] for _ in texts]
    smaller = [n for n in range(len(texts) - 1) for _ in range(RUNS)]
    for n in (*smaller, len(texts) - 1, *reversed(smaller)):
        times[n].append(afresh([texts[n]], warm_up).cpu)
    return list(map(statistics.mean, times))


def megabytes_for(texts: Sequence[str], warm_up: str) -> list[float]:
    return [allocated_megabytes(text, warm_up) for text in texts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=[*SHAPES, *STRAINS])
    for unit, name in (("s", "--time"), ("MB", "--memory")):
        parser.add_argument(name, dest="units", action="append_const", const=unit)
    options = parser.parse_args()
    for title, unit, measure, shapes, sizes in (
        ("Growth", "s", seconds_for, SHAPES, (1_000, 10_000, 100_000)),
        ("Growth of other shapes", "s", seconds_for, STRAINS, (2_000, 20_000)),
        ("Growth of memory", "MB", megabytes_for, SHAPES | STRAINS, (2_000, 20_000)),
    ):
        if unit in (options.units or [unit]):
            rows = (_row(make, measure, sizes) for name, make in shapes.items() if name in options.shapes)
            table(title, ["Shape", *[f"{size:,}, {unit}" for size in sizes], "Worst step"], rows)


def _row(
    make: Callable[[int], str], measure: Callable[[Sequence[str], str], list[float]], sizes: Sequence[int]
) -> Sequence[object]:
    costs = measure([make(size) for size in sizes], make(100))
    return make.__name__, *costs, max(larger / smaller for smaller, larger in pairwise(costs))


if __name__ == "__main__":
    main()
