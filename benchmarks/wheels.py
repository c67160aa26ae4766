"""Check that installing `irnb[all]` builds nothing from source, on any host: python -m benchmarks.wheels

It needs uv on PATH, and the package index. An installer takes the newest release even if that has
no wheel, so it is not enough that some older choice of wheels exists.
"""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PLATFORMS = (
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_34",
    "aarch64-apple-darwin",
    "x86_64-apple-darwin",
    "x86_64-pc-windows-msvc",
)
PYTHONS = ("3.11", "3.13")


def resolve(platform: str, python: str, *options: str) -> set[str]:
    command = ["uv", "pip", "compile", "pyproject.toml", "--extra=all", "--no-header", "--no-annotate"]
    command += [f"--python-platform={platform}", f"--python-version={python}", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(f"{platform}, Python {python}: {done.stderr}")
    return set(done.stdout.split())


def main() -> int:
    failed = False
    for platform in PLATFORMS:
        for python in PYTHONS:
            for name, pins in (("newest", []), ("pinned", ["--constraint=constraints.txt"])):
                chosen = resolve(platform, python, *pins)
                built = sorted(chosen - resolve(platform, python, *pins, "--only-binary=:all:"))
                assembler = "keystone" if any(each.startswith("keystone") for each in chosen) else "clang"
                verdict = f"no wheel for {', '.join(built)}" if built else f"{len(chosen)} wheels"
                print(f"{platform:24} {python:5} {name} {assembler:9} {verdict}")
                failed |= bool(built)
    return failed


if __name__ == "__main__":
    sys.exit(main())
