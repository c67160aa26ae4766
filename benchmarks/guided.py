"""What a profile gains natively on the applications, on other inputs than it was trained on.

    python -m benchmarks.guided [--only NAME,NAME] [--folder DIR] [--rounds N] [--size N]

The two builds take turns, the best of several rounds counts, and their outputs must agree. It
needs what `benchmarks.speed` does for the applications.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import irnb
from benchmarks.speed import APPLICATIONS, ROUNDS, Program, application, table


def measure(program: Program, size: str, rounds: int) -> tuple[float, float, float, float]:
    """The seconds of training, of the plain build and of the guided one, and the growth of the code."""
    module, start = program.load(), time.process_time()
    profile = irnb.profile(module, argv=program.sizes["training"].split())
    training = time.process_time() - start
    builds = [irnb.compile(irnb.optimize(module, profile=each)) for each in (None, profile)]
    seconds = []
    for _ in range(rounds):
        plain, guided = (build.run(argv=[size], native=True) for build in builds)
        program.check("large", guided.stdout, plain.stdout)
        seconds.append((plain.seconds or 0.0, guided.seconds or 0.0))
    before, after = map(min, zip(*seconds, strict=True))
    return training, before, after, len(builds[1].code) / len(builds[0].code)


def rows(programs: Sequence[Program], size: str, rounds: int) -> Iterator[Sequence[object]]:
    speedups = []
    for program in programs:
        training, plain, guided, growth = measure(program, size or program.sizes["large"], rounds)
        speedups.append(plain / guided)
        yield program.name, training, plain, guided, speedups[-1], growth
    yield "**geometric mean**", "", "", "", statistics.geometric_mean(speedups), ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(APPLICATIONS), help="program names, with commas between")
    parser.add_argument("--folder", type=Path, help="where to keep the sources of Lua and zlib")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--size", default="", help="the argument of the timed runs, to try this out quickly")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        downloads = (options.folder or Path(scratch)).absolute()
        downloads.mkdir(exist_ok=True)
        programs = [application(name, downloads) for name in options.only.split(",")]
        columns = ["Program", "Training, s", "O2, s", "Guided, s", "Speed", "Code size"]
        table("Guided by a profile, on x86_64", columns, rows(programs, options.size, options.rounds))


if __name__ == "__main__":
    main()
