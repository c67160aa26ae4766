"""The machine model: its speed, its cache against cachegrind's, and its cycles against native times.

    python -m benchmarks.model [cache] [pairs] [--only NAME,NAME] [--instructions N] [--builds]

Each program's input is grown until its O2 build runs so many instructions, and the model and the
real machine both get that input. It needs gcc and valgrind, and for `pairs` a quiet machine.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import irnb
from benchmarks.speed import HERE, Program, programs_in, table
from irnb.cli import main as command_line
from irnb.ir import Module
from irnb.research.experiments.external import ForeignExecutable
from irnb.runtime.calling import run_function
from irnb.runtime.engines import Compiled, host_target
from irnb.runtime.process import Limits, Result, World

FOLDERS = ("", "others", "hard", "arrays", "static")
# Neither list has a program that spends its time in the C library, and the first has none that calls malloc.
STATIC = "transpose product histogram bisect primes chase lz fft convolution multiply"
TIMED = "fannkuch heapsort nbody spectral-norm sieve bytecode edit-distance lz queens extremes bisect chase"
GAP = 1.15
ROUNDS = 7


@dataclass(frozen=True)
class Build:
    program: str
    name: str
    result: Result
    seconds: float


def run(code: Compiled, argv: list[str], native: bool = False, model: irnb.Model | None = None) -> Result:
    return run_function(code._start(Limits(), World(), native, model), "main", (), argv)


def input_for(program: Program, code: Compiled, instructions: int) -> list[str]:
    size = int(program.sizes["small"])
    while run(code, [str(size)]).instructions < instructions:
        size += max(1, size // 4)
    return [str(size)]


def cachegrind_misses(program: Program, argv: list[str], model: irnb.Model) -> Counter[str]:
    """The first level's read and write misses by function, in irnb's O2 code as the system links it."""
    with tempfile.TemporaryDirectory() as folder:
        binary, counts = Path(folder, "program"), Path(folder, "counts")
        if command_line(["cc", "-O2", str(program.path), "-o", str(binary), "-lm"]):
            raise SystemExit(f"{program.name} did not compile")
        geometry = f"--D1={model.l1_size},{model.l1_ways},{model.line_size}"
        tool = [
            "valgrind",
            "--tool=cachegrind",
            "--cache-sim=yes",
            geometry,
            f"--cachegrind-out-file={counts}",
        ]
        subprocess.run([*tool, binary, *argv], check=True, capture_output=True)
        misses: Counter[str] = Counter()
        for line in counts.read_text(encoding="utf-8").splitlines():
            if line.startswith("events:"):
                events = line.split()[1:]
            elif line.startswith("fn="):
                function = line.removeprefix("fn=")
            elif line[:1].isdigit():
                figures = dict(zip(events, map(int, line.split()[1:]), strict=False))
                misses[function] += figures.get("D1mr", 0) + figures.get("D1mw", 0)
        return misses


def cache(programs: list[Program], instructions: int) -> None:
    rows, model = [], irnb.Model()
    irnb.run(irnb.parse("func @main() { ret }"), target=host_target(), model=model)  # compiles the simulator
    for program in programs:
        code = irnb.compile(irnb.optimize(program.load(host_target())), host_target())
        argv, start = input_for(program, code, instructions), time.process_time()
        result = run(code, argv, model=model)
        speed = result.instructions / (time.process_time() - start) / 1e6
        misses = cachegrind_misses(program, argv, model)
        theirs = sum(misses[name] for name in result.by_function)
        rows.append(
            [program.name, speed, result.cache_misses, theirs, f"{result.cache_misses / theirs - 1:+.1%}"]
        )
    columns = ["program", "million instructions/s", "misses", "cachegrind's", "difference"]
    table("First-level data misses in the program's own functions", columns, rows)
    print(f"\nThe median speed is {statistics.median(row[1] for row in rows):.1f} million instructions/s.")


def compiled_ways(module: Module) -> Iterator[tuple[str, Compiled]]:
    target, steps = host_target(), irnb.pipeline("O2")
    pipelines = {"O2": steps, "O0": "O0", "O1": "O1"}
    for left_out in (("if-convert",), ("vectorize", "slp"), ("divide",), ("unroll",)):
        pipelines[f"no {left_out[0]}"] = [step for step in steps if step not in left_out]
    seen = set()
    for name, passes in pipelines.items():
        optimized = irnb.optimize(module, passes)
        if (code := irnb.compile(optimized, target)).code not in seen:
            seen.add(code.code)
            yield name, code
        if name == "O2":
            yield "5 registers", irnb.compile(optimized, target, registers=5)
    objects = irnb.external("gcc -O2").objects(module, module.recipe.files, target)
    yield "gcc -O2", ForeignExecutable(module, objects, target, ["main"])


def builds_of(program: Program, instructions: int) -> list[Build]:
    """The builds take turns on the real machine, and the best time of each counts."""
    codes = dict(compiled_ways(program.load(host_target())))
    argv = input_for(program, codes["O2"], instructions)
    results = {name: run(code, argv, model=irnb.Model()) for name, code in codes.items()}
    if len({result.stdout for result in results.values()}) != 1:
        raise SystemExit(f"the builds of {program.name} print different things")
    rounds = [
        {name: run(code, argv, native=True).seconds for name, code in codes.items()} for _ in range(ROUNDS)
    ]
    return [Build(program.name, name, results[name], min(each[name] for each in rounds)) for name in codes]


def pairs(programs: list[Program], instructions: int, shows_all: bool) -> None:
    def right(found: list[tuple[Build, Build]], metric: str) -> int:
        return sum(1 for fast, slow in found if getattr(fast.result, metric) < getattr(slow.result, metric))

    rows, everything = [], []
    for program in programs:
        builds = sorted(builds_of(program, instructions), key=lambda build: build.seconds)
        found = [(fast, slow) for fast, slow in combinations(builds, 2) if slow.seconds > GAP * fast.seconds]
        rows.append([program.name, len(found), right(found, "cycles"), right(found, "instructions")])
        everything += found
        if shows_all:
            figures = [[b.name, b.seconds * 1000, b.result.cycles, b.result.instructions] for b in builds]
            table(program.name, ["build", "ms", "cycles", "instructions"], figures)
    optimized = [pair for pair in everything if all(build.name != "O0" for build in pair)]
    for name, found in (("all", everything), ("all without O0", optimized)):
        rows.append([name, len(found), right(found, "cycles"), right(found, "instructions")])
    columns = ["program", "pairs", "cycles pick the faster", "instructions do"]
    table("Pairs of builds whose native times differ by more than 15%", columns, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["cache", "pairs"])
    parser.add_argument("--only", help="other programs than the usual ones")
    parser.add_argument("--instructions", type=int, default=4_000_000)
    parser.add_argument("--builds", action="store_true", help="show the figures of each build")
    options = parser.parse_args()
    known = {each.name: each for folder in FOLDERS for each in programs_in(HERE / "programs" / folder)}

    def chosen(usual: str) -> list[Program]:
        return [known[name] for name in (options.only or usual).replace(",", " ").split()]

    if "cache" in options.parts:
        cache(chosen(STATIC), options.instructions)
    if "pairs" in options.parts:
        pairs(chosen(TIMED), options.instructions, options.builds)


if __name__ == "__main__":
    main()
