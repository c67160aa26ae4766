"""Run the C programs whose output is known, to try a host or an assembler: python -m benchmarks.corpus

They run in the emulator; or with --link as object files that gcc links, under qemu where need be.
"""

import argparse
import csv
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import irnb
from irnb.codegen.emit.encoder import encoder_for
from irnb.codegen.target import TARGET_NAMES

ROOT = Path(__file__).parents[1]


def programs(only: str | None, target: str) -> Iterator[tuple[Path, list[str], Path]]:
    """Each source, its arguments and its output."""
    if only != "benchmarks":
        for path in sorted((ROOT / "tests" / "frontend" / "c").glob("*.c")):
            if (path.stem, target) != ("wide-integers", "x86"):  # whose C has no __int128
                yield path, [], path.with_suffix(".out")
    if only != "conformance":
        for table in sorted((ROOT / "benchmarks" / "programs").rglob("sizes.tsv")):
            for row in csv.DictReader(table.read_text("utf-8").splitlines(), delimiter="\t"):
                path = table.with_name(row["name"] + ".c")
                yield path, [row["small"]], path.with_suffix(".small.out")


def printed(path: Path, argv: list[str], target: str, pipeline: str, link: bool) -> str:
    module = irnb.optimize(irnb.load(path, target=target), pipeline)
    if not link:
        return irnb.run(module, "main", argv=argv, target=target).stdout
    from tests.codegen.linking import link_and_run

    with tempfile.TemporaryDirectory() as folder:
        return link_and_run(module, target, Path(folder), "-pie", argv=argv)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=TARGET_NAMES)
    parser.add_argument("--only", choices=("conformance", "benchmarks"))
    parser.add_argument("--pipeline", default="O2")
    parser.add_argument("--link", action="store_true")
    options, failed = parser.parse_args(), False
    for target in [options.target] if options.target else TARGET_NAMES:
        right, wrong, start = 0, 0, time.perf_counter()
        for path, argv, expected in programs(options.only, target):
            if printed(path, argv, target, options.pipeline, options.link) == expected.read_text("utf-8"):
                right += 1
            else:
                wrong += 1
                print(f"{path.name} is wrong on {target}")
        assembler, seconds = type(encoder_for(target)).__name__, time.perf_counter() - start
        print(
            f"{target}: {right} right, {wrong} wrong, assembled by {assembler}, in {seconds:.0f} s",
            flush=True,
        )
        failed |= bool(wrong) or not right
    return failed


if __name__ == "__main__":
    sys.exit(main())
