"""Put the LLVM text that we write through clang -O2, and compare: python -m benchmarks.llvm_export

Each program is written as read and after O2. C programs must print what gcc's build does, on each
target; the run lines of `tests/programs` and generated programs must do as on the interpreter.
With --sea FOLDER, so must the files that `benchmarks.sea_corpus` describes.
"""

import argparse
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import irnb
from benchmarks.corpus import ROOT, programs
from irnb.codegen.target import TARGET_NAMES
from irnb.frontend.runs import find_runs
from irnb.ir.module import Module
from irnb.ir.types import VOID
from irnb.research.generator import ENTRY, generate
from irnb.support.source import read_source
from tests.frontend.clang_run import called, printed

Calls = Sequence[tuple[str, Sequence[object]]]
Check = tuple[str, Callable[[], None]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=TARGET_NAMES, action="append", help="for C; all by default")
    parser.add_argument("--only", choices=("c", "ir", "sea"))
    parser.add_argument("--sea", type=Path, metavar="FOLDER")
    parser.add_argument("--generated", type=int, default=20)
    options = parser.parse_args()
    groups = {
        "c": c_checks(options.target or TARGET_NAMES),
        "ir": ir_checks(options.generated),
        "sea": sea_checks(options.sea) if options.sea else iter(()),
    }
    checks = [check for name, group in groups.items() if options.only in (None, name) for check in group]
    failed = 0
    for label, check in checks:
        try:
            check()
        except (AssertionError, irnb.Error) as error:
            failed += 1
            print(f"{label}: {str(error)[:500]}", flush=True)
    print(f"{len(checks)} programs, {failed} failed")
    return 1 if failed else 0


def c_checks(targets: Sequence[str]) -> Iterator[Check]:
    for target in targets:
        for path, argv, output in programs(None, target):
            yield f"{path.name} on {target}", partial(check_output, path, target, argv, output)


def ir_checks(generated: int) -> Iterator[Check]:
    for path in sorted((ROOT / "tests" / "programs").rglob("*.ir")):
        calls = [(run.name, run.args) for run in find_runs(read_source(path))]
        yield path.name, partial(check_calls, irnb.load(path), calls)
    for seed in range(generated):
        program = generate(seed)
        yield (
            f"seed {seed}",
            partial(check_calls, program.module(), [(ENTRY, each) for each in program.inputs]),
        )


def sea_checks(folder: Path) -> Iterator[Check]:
    for path in [*sorted(folder.glob("programs/*.ir")), folder / "mandelbrot.ir"]:
        yield path.name, partial(check_sea_output, path)
    known = json.loads((folder / "functions" / "calls.json").read_text(encoding="utf-8"))
    for path in sorted(folder.glob("functions/*.ir")):
        calls = [("test", call["args"]) for call in known[path.stem]["calls"]]
        yield path.name, partial(check_calls, irnb.load(path), calls)


def check_output(path: Path, target: str, argv: list[str], output: Path) -> None:
    module = irnb.load(path, target=target)
    for each in (module, irnb.optimize(module)):
        got = printed(each, target, *argv)
        assert got == output.read_text(encoding="utf-8"), f"it prints {got!r}"


def check_sea_output(path: Path) -> None:
    module, expected = irnb.load(path), path.with_suffix(".out").read_text(encoding="utf-8")
    arguments = [0] * len(module["main"].signature.params)
    for each in (module, irnb.optimize(module)):
        ((_, got),) = called(each, "x86_64", [("main", arguments)])
        timeless = "\n".join(line for line in got.split("\n") if not line.startswith("C Elapsed"))
        assert timeless.strip() == expected.strip(), f"it prints {got!r}"


def check_calls(module: Module, calls: Calls) -> None:
    """Those that take and give plain numbers, which is what the driver can pass."""
    results = {}
    for name, args in calls:
        signature = module[name].signature
        is_plain = all(isinstance(arg, int | float) for arg in args) and len(args) == len(signature.params)
        if is_plain and (signature.result.bits or signature.result is VOID):
            module[name].attributes -= {"internal"}
            if (result := irnb.run(module, name, *args)).value is not irnb.POISON:
                results[name, tuple(args)] = (result.value, result.stdout)
    for each in (module, irnb.optimize(module)):
        got = called(each, module.abi or "x86_64", list(results))
        assert repr(got) == repr(list(results.values())), f"{list(results)} give {got}"


if __name__ == "__main__":
    raise SystemExit(main())
