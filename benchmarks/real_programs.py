"""Compile whole applications at O2, and compare what they print with gcc's build.

    python -m benchmarks.real_programs [png] [javascript] [large] [--clang-O2]

png and javascript need Debian's libstb-dev and duktape-dev; they run on both emulated targets and
natively. large runs benchmarks/programs natively at the large sizes, at O0 and O2.
"""

from __future__ import annotations

import argparse
import csv
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import irnb
from irnb.frontend.c import OPTIMIZED, compile_c
from irnb.ir import Module
from irnb.runtime.engines import host_target
from irnb.support.source import read_source

HERE = Path(__file__).parent
TARGETS = ("x86_64", "aarch64")


def read(path: Path, target: str, by_clang: bool) -> Module:
    if by_clang:
        return irnb.parse(compile_c(read_source(path), target, OPTIMIZED))
    return irnb.load(path, target=target)


def cpu_seconds() -> float:
    """Ours and clang's."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def application(name: str, by_clang: bool) -> bool:
    path, agrees = HERE / "applications" / f"{name}.c", True
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder) / name
        subprocess.run(["gcc", "-w", "-ffp-contract=off", path, "-o", binary, "-lm"], check=True)
        expected = subprocess.run([binary], capture_output=True, text=True, check=True).stdout
    for target in TARGETS:
        start = cpu_seconds()
        module = read(path, target, by_clang)
        executable = irnb.compile(irnb.optimize(module), target)
        seconds, peak = cpu_seconds() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{name}, {target}: {module.size()} instructions, {seconds:.1f} s of CPU, at most {peak} MB")
        for native in (False, True)[: 1 + (target == host_target())]:
            printed = executable.run("main", argv=[], native=native).stdout
            agrees &= printed == expected
            print(
                f"  {'native' if native else 'emulated'}: {'as gcc' if printed == expected else printed}",
                flush=True,
            )
        del module, executable
    return agrees


def large(by_clang: bool) -> bool:
    agrees, target = True, host_target()
    with (HERE / "programs" / "sizes.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            path = HERE / "programs" / f"{row['name']}.c"
            module, expected = read(path, target, by_clang), path.with_suffix(".large.out").read_text()
            for pipeline in ("O0", "O2"):
                result = irnb.run(irnb.optimize(module, pipeline), "main", argv=[row["large"]], native=True)
                agrees &= result.stdout == expected
                print(
                    f"{path.stem}, {pipeline}: {'as gcc' if result.stdout == expected else 'DIFFERS'}",
                    flush=True,
                )
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("names", nargs="*", default=["png", "javascript", "large"])
    parser.add_argument(
        "--clang-O2", action="store_true", dest="by_clang", help="start from clang's -O2 output"
    )
    options = parser.parse_args()
    results = [
        large(options.by_clang) if name == "large" else application(name, options.by_clang)
        for name in options.names
    ]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
