"""The speed of the code and of the compiler, beside gcc and LLVM.

    python -m benchmarks.speed [native] [arrays] [aarch64] [compile] [--only NAME,NAME]

Rivals take turns, the best of several rounds counts, and every output is checked. Besides the `c`
extra, it needs Debian's gcc, libstb-dev, duktape-dev, qemu-user and gcc-aarch64-linux-gnu.
"""

from __future__ import annotations

import argparse
import csv
import gc
import multiprocessing
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import irnb
from irnb.codegen.emit.encoder import encoder_for
from irnb.frontend.c import compile_c
from irnb.support.source import read_source

HERE = Path(__file__).parent
GCC = ("gcc", "-O2", "-ffp-contract=off", "-w")
VECTORIZING_GCC = ("gcc", "-O3", "-march=x86-64-v2", "-ffp-contract=off", "-w")
CLANG = (
    *(sys.executable, "-m", "ziglang", "cc", "-O2", "-ffp-contract=off", "-w"),
    *("-fomit-frame-pointer", "-fno-stack-protector"),  # as clang has them, where zig's defaults differ
)
ROUNDS = 5
APPLICATIONS = {"png": "300", "javascript": "60"}  # with the rounds of work that are timed


@dataclass(frozen=True)
class Program:
    path: Path
    sizes: dict[str, str]

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def is_held_out(self) -> bool:
        return "Kept out of tuning." in self.path.read_text(encoding="utf-8")

    @property
    def llvm(self) -> str:
        return compile_c(read_source(self.path), "x86_64")

    def check(self, size: str, output: str, rival: str) -> None:
        """An application has no recorded output, since it depends on the version that is installed."""
        recorded = self.path.with_suffix(f".{size}.out")
        if output != rival or (recorded.exists() and output != recorded.read_text(encoding="utf-8")):
            raise SystemExit(f"{self.name} printed\n{output}and its rival\n{rival}")


def programs_in(folder: Path) -> list[Program]:
    with (folder / "sizes.tsv").open(encoding="utf-8") as file:
        return [Program(folder / f"{row['name']}.c", row) for row in csv.DictReader(file, delimiter="\t")]


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|---|{'---:|' * (len(columns) - 1)}")
    for row in rows:
        cells = [f"{c:.2f}" if isinstance(c, float) else f"{c:,}" if isinstance(c, int) else c for c in row]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def with_means(
    groups: dict[str, list[Program]], measure: Callable[[Program], Sequence[float]]
) -> Iterable[Sequence[object]]:
    """Rows of two measurements and the first over the second, with a mean after each group."""
    for group, programs in groups.items():
        ratios = []
        for program in programs:
            first, second = measure(program)
            ratios.append(first / second)
            yield program.name, first, second, ratios[-1]
        if ratios:
            yield f"**geometric mean, {group}**", "", "", statistics.geometric_mean(ratios)


def child(command: Sequence[object]) -> tuple[float, str]:
    """The CPU time and the output of a command."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def native_seconds(program: Program, gcc: Sequence[str], scratch: Path) -> list[list[float]]:
    """For each round, those of gcc, of clang and of irnb."""
    by_gcc, by_clang, unit = scratch / "gcc", scratch / "clang", scratch / "clang.o"
    child([*gcc, program.path, "-o", by_gcc, "-lm"])
    child([*CLANG, "-mcpu=x86_64_v2", "-c", program.path, "-o", unit])
    child(["gcc", unit, "-o", by_clang, "-lm"])
    executable, size = irnb.compile(irnb.optimize(irnb.load(program.path))), program.sizes["large"]
    rounds = []
    for _ in range(ROUNDS):
        result, theirs = executable.run("main", argv=[size], native=True), []
        for binary in (by_gcc, by_clang):
            start = time.perf_counter()
            printed = child([binary, size])[1]
            theirs.append(time.perf_counter() - start)
            program.check("large", result.stdout, printed)
        rounds.append([*theirs, result.seconds or 0.0])
    return rounds


def _speeds(programs: Sequence[Sequence[float]]) -> list[float]:
    """irnb's speed against gcc and against clang, as geometric means over the programs' times."""
    return [statistics.geometric_mean(times[n] / times[2] for times in programs) for n in (0, 1)]


def native_table(title: str, groups: dict[str, list[Program]], gcc: Sequence[str], scratch: Path) -> None:
    def rows() -> Iterable[Sequence[object]]:
        for group, programs in groups.items():
            timed = [native_seconds(program, gcc, scratch) for program in programs]
            best = [[min(column) for column in zip(*rounds, strict=True)] for rounds in timed]
            for program, times in zip(programs, best, strict=True):
                yield program.name, *times, *_speeds([times])
            if programs:
                yield f"**geometric mean, {group}**", "", "", "", *_speeds(best)
                each_round = zip(*map(_speeds, zip(*timed, strict=True)), strict=True)
                yield "in single rounds", "", "", "", *(f"{min(s):.2f} to {max(s):.2f}" for s in each_round)

    times = [f"gcc {gcc[1]}, s", "clang -O2, s", "irnb, s"]
    table(title, ["Program", *times, "Speed to gcc", "Speed to clang"], rows())


def aarch64_counts(program: Program, scratch: Path) -> tuple[int, int]:
    """LLVM's code runs in qemu, whose log tells the blocks that ran in the program's own functions."""
    module, size = irnb.load(program.path, target="aarch64"), program.sizes["small"]
    result = irnb.run(irnb.optimize(module), "main", argv=[size], target="aarch64")
    binary, unit, log = scratch / f"{program.name}.arm", scratch / "arm.o", scratch / "qemu.log"
    child([*CLANG, "-target", "aarch64-linux-gnu", "-c", program.path, "-o", unit])
    child(["aarch64-linux-gnu-gcc", "-static", unit, "-o", binary, "-lm"])
    printed = child(["qemu-aarch64", "-d", "in_asm,exec,nochain", "-D", log, binary, size])[1]
    program.check("small", result.stdout, printed)
    text, own = log.read_text(encoding="utf-8"), {func.name for func in module}
    lengths = {
        int(lines[0], 16): len(lines)
        for name, block in re.findall(r"^IN: (\S+)\n((?:0x.*\n)+)", text, re.MULTILINE)
        if name in own and (lines := re.findall(r"^0x(\w+):", block, re.MULTILINE))
    }
    visits = Counter(re.findall(r"^Trace \d+: \S+ \[\w+/(\w+)/", text, re.MULTILINE))
    return result.instructions or 0, sum(lengths.get(int(pc, 16), 0) * n for pc, n in visits.items())


def compile_seconds(text: str) -> float:
    gc.collect()
    start = time.process_time()
    irnb.compile(irnb.optimize(irnb.parse(text)))
    return time.process_time() - start


def compile_afresh(texts: list[str], warm_up: str) -> tuple[float, int]:
    """In a process of its own: the seconds once everything is imported, and the peak megabytes."""
    os.environ["IRNB_CACHE"] = "0"
    compile_seconds(warm_up)
    encoder_for("x86_64").known.clear()
    return sum(map(compile_seconds, texts)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def compile_row(title: str, programs: list[Program], scratch: Path) -> Sequence[object]:
    texts, warm_up = [program.llvm for program in programs], programs_in(HERE / "programs")[0].llvm
    theirs, ours = [], []
    for _ in range(3):
        theirs.append(sum(child([*GCC, "-c", p.path, "-o", scratch / "out.o"])[0] for p in programs))
        with multiprocessing.get_context("forkserver").Pool(1) as pool:
            ours.append(pool.apply(compile_afresh, (texts, warm_up)))
    size = sum(len(re.findall(r"^  [%a-z]", text, re.MULTILINE)) for text in texts)
    seconds, megabytes = min(ours)
    return title, size, min(theirs), seconds, round(size / seconds), megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["native", "arrays", "aarch64", "compile"])
    parser.add_argument("--only", default="", help="program names, with commas between")
    options = parser.parse_args()
    loops = programs_in(HERE / "programs" / "arrays")
    everything = {
        "array loops": [program for program in loops if not program.is_held_out],
        "array loops kept out of tuning": [program for program in loops if program.is_held_out],
        "the 14": programs_in(HERE / "programs"),
        "six others": programs_in(HERE / "programs" / "others"),
        "applications": [
            Program(HERE / "applications" / f"{n}.c", {"large": r}) for n, r in APPLICATIONS.items()
        ],
    }
    groups = {
        group: [p for p in programs if not options.only or p.name in options.only.split(",")]
        for group, programs in everything.items()
    }
    arrays = {group: groups.pop(group) for group in everything if group.startswith("array loops")}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if "native" in options.tables:
            native_table("Native x86_64", groups, GCC, scratch)
        if "arrays" in options.tables:
            native_table("Array loops on x86_64, all with SSE4.2", arrays, VECTORIZING_GCC, scratch)
        applications = groups.pop("applications")
        if "aarch64" in options.tables:
            rows = with_means(groups | arrays, partial(aarch64_counts, scratch=scratch))
            table("AArch64 instructions executed", ["Program", "irnb", "clang -O2", "Ratio"], rows)
        if "compile" in options.tables:
            groups |= {program.name: [program] for program in applications}
            columns = ["Input", "Instructions", "gcc -O2 -c, s", "irnb, s", "Instructions/s", "Peak MB"]
            rows = (compile_row(title, programs, scratch) for title, programs in groups.items() if programs)
            table("Compile time", columns, rows)


if __name__ == "__main__":
    main()
