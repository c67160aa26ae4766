"""Check each NAME.bril of a folder against its NAME.out, at O0 and O2, and again after writing it as Bril."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import irnb
from irnb.frontend.bril import args_comment
from irnb.support.source import read_source


def check(path: Path, level: str, way: str) -> str:
    """What went wrong, or "" if nothing did. `way` is a target, or a format to pass through."""
    args, _ = args_comment(read_source(path)) or ([], None)
    try:
        module = irnb.optimize(irnb.load(path), level)
        if way.startswith("bril"):
            module, way = irnb.parse(irnb.dump(module, way)), "x86_64"
        printed = irnb.run(module, "main", *args, target=way, max_instructions=10**10).stdout
    except irnb.Error as error:
        return str(error)
    return "" if printed == path.with_suffix(".out").read_text(encoding="utf-8") else "wrong output"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ways", nargs="+", default=["interp", "x86_64", "aarch64", "bril"])
    parser.add_argument("--levels", nargs="+", default=["O0", "O2"])
    options = parser.parse_args()
    paths = sorted(options.folder.rglob("*.bril"))
    cases = [(path, level, way) for path in paths for level in options.levels for way in options.ways]
    failures = 0
    for path, level, way in cases:
        if problem := check(path, level, way):
            failures += 1
            print(f"{path.name} {level} {way}: {problem}", flush=True)
    print(f"{len(cases) - failures} of {len(cases)} runs are right")
    return 1 if failures or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
