"""The speed of the code and of the compiler, beside gcc and LLVM.

    python -m benchmarks.speed [native] [arrays] [aarch64] [compile] [--only NAME,NAME] [--folder DIR]

Rivals take turns, the best of several rounds counts, and every output is checked. Besides the `c`
extra, it needs Debian's gcc, libstb-dev, duktape-dev, qemu-user and gcc-aarch64-linux-gnu.
Lua and zlib are fetched through pip, and stay in the --folder for the next run.
"""

from __future__ import annotations

import argparse
import csv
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
from benchmarks import projects
from benchmarks.compiling import afresh
from irnb.frontend.c import UNOPTIMIZED, compile_c
from irnb.ir import Module
from irnb.support.source import read_source

HERE = Path(__file__).parent
GCC = ("gcc", "-O2", "-ffp-contract=off", "-w")
VECTORIZING_GCC = ("gcc", "-O3", "-march=x86-64-v2", "-ffp-contract=off", "-w")
CLANG = (
    *(sys.executable, "-m", "ziglang", "cc", "-O2", "-ffp-contract=off", "-w"),
    *("-fomit-frame-pointer", "-fno-stack-protector"),  # as clang has them, where zig's defaults differ
)
ROUNDS, COMPILE_ROUNDS = 5, 3
APPLICATIONS = {
    "png": "300",
    "javascript": "60",
    "lua": "120",
    "zlib": "90",
}  # with the rounds that are timed
TRAINING = "2 training"  # the arguments with which an application does other work, for a profile
ZLIB_FILES = "adler32 compress crc32 deflate inffast inflate inftrees trees uncompr zutil"


@dataclass(frozen=True)
class Program:
    path: Path
    sizes: dict[str, str]
    library: tuple[Path, ...] = ()  # further files of C
    flags: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def is_held_out(self) -> bool:
        return "Kept out of tuning." in self.path.read_text(encoding="utf-8")

    @property
    def paths(self) -> list[Path]:
        return [self.path, *self.library]

    @property
    def llvm(self) -> list[str]:
        return [compile_c(read_source(path), "x86_64", (*UNOPTIMIZED, *self.flags)) for path in self.paths]

    def load(self, target: str = "x86_64") -> Module:
        return irnb.load(self.paths, target=target, cflags=self.flags)

    def check(self, size: str, output: str, rival: str) -> None:
        """An application has no recorded output, since it depends on the version that is installed."""
        recorded = self.path.with_suffix(f".{size}.out")
        if output != rival or (recorded.exists() and output != recorded.read_text(encoding="utf-8")):
            raise SystemExit(f"{self.name} printed\n{output}and its rival\n{rival}")


def programs_in(folder: Path) -> list[Program]:
    with (folder / "sizes.tsv").open(encoding="utf-8") as file:
        return [Program(folder / f"{row['name']}.c", row) for row in csv.DictReader(file, delimiter="\t")]


def application(name: str, downloads: Path) -> Program:
    path, sizes = HERE / "applications" / f"{name}.c", {"large": APPLICATIONS[name], "training": TRAINING}
    if name == "lua":
        return Program(path, sizes, flags=(f"-I{projects.sources(downloads, *projects.LUA, name)}",))
    if name == "zlib":
        tree = projects.sources(downloads, *projects.ZLIB, name)
        return Program(path, sizes, tuple(tree / f"{stem}.c" for stem in ZLIB_FILES.split()), (f"-I{tree}",))
    return Program(path, sizes)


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
    by_gcc, by_clang = scratch / "gcc", scratch / "clang"
    units = {path: scratch / f"{path.stem}.o" for path in program.paths}
    child([*gcc, *program.flags, *program.paths, "-o", by_gcc, "-lm"])
    for path, unit in units.items():
        child([*CLANG, *program.flags, "-mcpu=x86_64_v2", "-c", path, "-o", unit])
    child(["gcc", *units.values(), "-o", by_clang, "-lm"])
    executable, size = irnb.compile(irnb.optimize(program.load())), program.sizes["large"]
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
    module, size = program.load("aarch64"), program.sizes["small"]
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


def compile_row(title: str, programs: list[Program], scratch: Path) -> Sequence[object]:
    texts = [text for program in programs for text in program.llvm]
    (warm_up,) = programs_in(HERE / "programs")[0].llvm
    commands = [[*GCC, *p.flags, "-c", path, "-o", scratch / "out.o"] for p in programs for path in p.paths]
    rounds = []
    for _ in range(COMPILE_ROUNDS):
        ours = [afresh(texts, warm_up), afresh(texts, warm_up, jobs=2), afresh(texts, warm_up, "O1")]
        theirs = sum(child(command)[0] for command in commands)
        rounds.append((theirs, ours[0].cpu, ours[0].wall, ours[1].wall, ours[2].cpu, ours[0].peak_megabytes))
    gcc, cpu, wall, shared, at_o1, megabytes = map(min, zip(*rounds, strict=True))
    size = sum(len(re.findall(r"^  [%a-z]", text, re.MULTILINE)) for text in texts)
    return title, size, gcc, cpu, gcc / cpu, wall / shared, cpu / at_o1, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["native", "arrays", "aarch64", "compile"])
    parser.add_argument("--only", default="", help="program names, with commas between")
    parser.add_argument("--folder", type=Path, help="where to keep the sources of Lua and zlib")
    options = parser.parse_args()

    def is_wanted(name: str) -> bool:
        return not options.only or name in options.only.split(",")

    def groups_in(folder: str, title: str) -> dict[str, list[Program]]:
        programs = [program for program in programs_in(HERE / folder) if is_wanted(program.name)]
        return {
            title: [program for program in programs if not program.is_held_out],
            f"{title} kept out of tuning": [program for program in programs if program.is_held_out],
        }

    arrays = groups_in("programs/arrays", "array loops")
    groups = groups_in("programs", "the 14") | groups_in("programs/others", "six others")
    groups |= groups_in("programs/hard", "hard kinds")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        downloads = (options.folder or scratch).absolute()
        downloads.mkdir(exist_ok=True)
        names = filter(is_wanted, APPLICATIONS) if {"native", "compile"} & set(options.tables) else ()
        groups["applications"] = [application(name, downloads) for name in names]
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
            columns = ["Input", "Instructions", "gcc -O2 -c, s", "irnb, s", "Speed to gcc"]
            columns += ["Gain from two cores", "O1's speed to O2", "Peak MB"]
            rows = (compile_row(title, programs, scratch) for title, programs in groups.items() if programs)
            table("Compile time", columns, rows)


if __name__ == "__main__":
    main()
