"""How the time and memory to compile a program grow with its size.

    python -m benchmarks.growth [SHAPE ...]

Times are CPU time from text to x86_64 code at O2, in one process, with the cache off and the encoder's table
empty. Each is the best of three, or of as many as start within five seconds. Memory is the peak of
Python's own allocations. With --time or --memory, only that is measured.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from itertools import pairwise

from benchmarks.compiling import afresh, allocated_megabytes
from benchmarks.shapes import SHAPES, STRAINS
from benchmarks.speed import table


def seconds_for(text: str, warm_up: str) -> float:
    times: list[float] = []
    while len(times) < 3 and sum(times) < 5:
        times.append(afresh([text], warm_up).cpu)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=[*SHAPES, *STRAINS])
    for unit, name in (("s", "--time"), ("MB", "--memory")):
        parser.add_argument(name, dest="units", action="append_const", const=unit)
    options = parser.parse_args()
    for title, unit, measure, shapes, sizes in (
        ("Growth", "s", seconds_for, SHAPES, (1_000, 10_000, 100_000)),
        ("Growth of other shapes", "s", seconds_for, STRAINS, (2_000, 20_000)),
        ("Growth of memory", "MB", allocated_megabytes, SHAPES | STRAINS, (2_000, 20_000)),
    ):
        if unit in (options.units or [unit]):
            rows = (_row(make, measure, sizes) for name, make in shapes.items() if name in options.shapes)
            table(title, ["Shape", *[f"{size:,}, {unit}" for size in sizes], "Worst step"], rows)


def _row(
    make: Callable[[int], str], measure: Callable[[str, str], float], sizes: Sequence[int]
) -> Sequence[object]:
    costs = [measure(make(size), make(100)) for size in sizes]
    return make.__name__, *costs, max(larger / smaller for smaller, larger in pairwise(costs))


if __name__ == "__main__":
    main()
