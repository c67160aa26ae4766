"""How the time to compile one function grows with its size.

    python -m benchmarks.growth [SHAPE ...]

Times are CPU time from text to x86_64 code at O2, with the cache off and the encoder's table empty.
Each is the best of three, or of as many as start within ten seconds.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise

from benchmarks.shapes import SHAPES, STRAINS
from benchmarks.speed import compile_seconds, table
from irnb.codegen.emit.encoder import encoder_for


def seconds_for(text: str) -> float:
    times: list[float] = []
    while len(times) < 3 and sum(times) < 10:
        encoder_for("x86_64").known.clear()
        times.append(compile_seconds(text))
    return min(times)


def rows(shapes: Mapping[str, Callable[[int], str]], sizes: Sequence[int]) -> Iterable[Sequence[object]]:
    for name, make in shapes.items():
        if name in (sys.argv[1:] or shapes):
            seconds = [seconds_for(make(size)) for size in sizes]
            yield name, *seconds, max(larger / smaller for smaller, larger in pairwise(seconds))


def main() -> None:
    os.environ["IRNB_CACHE"] = "0"
    for title, shapes, sizes in (
        ("Growth", SHAPES, (1_000, 10_000, 100_000)),
        ("Growth of other shapes", STRAINS, (2_000, 20_000)),
    ):
        table(title, ["Shape", *[f"{size:,}, s" for size in sizes], "Worst step"], rows(shapes, sizes))


if __name__ == "__main__":
    main()
