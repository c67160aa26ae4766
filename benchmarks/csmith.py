"""Compare random C programs from csmith with gcc.

    python -m benchmarks.csmith [--first 1] [--count 500] [--large] [--x86] [--keep FOLDER]

Each program runs at O2 on one emulated target, and again on the other in one of three ways: at
O0, at O1, or at O2 from clang's own -O2 output. Needs Debian's csmith, libcsmith-dev and gcc.
With --x86 both runs are on 32-bit x86, whose oracle needs gcc-i686-linux-gnu and qemu-user.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import irnb
from irnb.frontend.c import OPTIMIZED, compile_c
from irnb.support.source import read_source

TARGETS = ("x86_64", "aarch64")
SECOND_WAYS = (("O2", True), ("O0", False), ("O2", True), ("O1", False))  # pipeline; optimized by clang
SMALL = ("--max-funcs", "3", "--max-block-depth", "3", "--max-array-dim", "2", "--max-expr-complexity", "6")


def generate(seed: int, large: bool, is_32_bit: bool, path: Path) -> str | None:
    """Write a program, and give what gcc's build prints; None if that takes too long."""
    command = ["csmith", "--seed", str(seed), *(() if large else SMALL)]
    text = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, check=True).stdout
    path.write_text(text.replace('"csmith.h"', "<csmith/csmith.h>"))
    binary = path.with_suffix("")
    gcc = ["i686-linux-gnu-gcc", "-static", "-idirafter/usr/include"] if is_32_bit else ["gcc"]
    subprocess.run([*gcc, "-w", "-O0", path, "-o", binary], check=True)
    run: list[str | Path] = ["qemu-i386", binary] if is_32_bit else [binary]
    try:
        return subprocess.run(run, capture_output=True, text=True, check=True, timeout=1).stdout
    except subprocess.TimeoutExpired:
        return None


def outcome(path: Path, target: str, pipeline: str, by_clang: bool) -> tuple[str, int]:
    """What the program prints or what goes wrong, and how many instructions it has."""
    try:
        if by_clang:
            module = irnb.parse(compile_c(read_source(path), target, OPTIMIZED))
        else:
            module = irnb.load(path, target=target)
        optimized = irnb.optimize(module, pipeline)
        return irnb.run(optimized, "main", argv=[], target=target).stdout, module.size()
    except Exception as error:  # noqa: BLE001 (a crash is a finding too)
        return f"{type(error).__name__}: {error}", 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--count", type=int, default=500, help="how many programs that end in time")
    parser.add_argument("--large", action="store_true", help="use csmith's default sizes")
    parser.add_argument("--x86", action="store_true", help="test the 32-bit target")
    parser.add_argument("--keep", type=Path, help="a folder for the programs that differ")
    options = parser.parse_args()
    seed, compared, mismatches, instructions = options.first - 1, 0, 0, 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "random.c"
        while compared < options.count:
            seed += 1
            expected = generate(seed, options.large, options.x86, path)
            if expected is None:
                continue
            compared += 1
            targets = ("x86", "x86") if options.x86 else TARGETS
            ways = [(targets[seed % 2], "O2", False), (targets[1 - seed % 2], *SECOND_WAYS[seed // 2 % 4])]
            for way in ways:
                printed, size = outcome(path, *way)
                instructions += size * (way is ways[0])
                if printed != expected:
                    mismatches += 1
                    print(f"seed {seed}, {way}: {printed.strip()[:400]}, not {expected.strip()}", flush=True)
                    if options.keep:
                        options.keep.mkdir(parents=True, exist_ok=True)
                        (options.keep / f"{seed}.c").write_text(path.read_text())
            if compared % 50 == 0 or compared == options.count:
                print(
                    f"{compared} programs (seeds {options.first} to {seed}), {instructions} instructions, "
                    f"{mismatches} mismatches, {time.process_time():.0f} s",
                    flush=True,
                )
    return int(mismatches > 0)


if __name__ == "__main__":
    sys.exit(main())
