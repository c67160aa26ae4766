"""The public test files of dstogov/ir, on every engine: python -m benchmarks.sea_corpus FOLDER

FOLDER holds `programs/NAME.ir` with the output in `NAME.out`; `functions/NAME.ir` with the calls of
each in `calls.json`, as {NAME: {"calls": [{"args": [...], "result": ...}]}}; and `mandelbrot.ir`
with its picture in `mandelbrot.out`.
"""

import argparse
import json
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import irnb
from irnb.ir.semantics import floats
from irnb.runtime.process import Result
from tests.frontend.sea.type_rules import violations
from tests.support import TARGETS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    checks = [(check_program, path) for path in sorted(folder.glob("programs/*.ir"))]
    checks += [(check_function, path) for path in sorted(folder.glob("functions/*.ir"))]
    checks.append((check_mandelbrot, folder / "mandelbrot.ir"))
    failed = 0
    for check, path in checks:
        try:
            check(path)
        except (AssertionError, irnb.Error) as error:
            failed += 1
            print(f"{path}: {error}", flush=True)
    print(f"{len(checks)} files, {failed} failed")
    return bool(failed)


def runners(path: Path) -> Iterator[Callable[..., Result]]:
    """Each way to run the file: as read, optimized, and both again after either text format."""
    module = irnb.load(path)
    for each in (module, irnb.optimize(module)):
        broken = violations(irnb.dump(each, "sea"))
        assert not broken, f"what we write breaks a rule: {broken[0]}"
        copies = [irnb.parse(irnb.dump(each, format_)) for format_ in ("ir", "sea")]
        assert str(copies[0]) == str(each), "its text reads back as another module"
        for copy in copies:
            yield partial(irnb.run, copy)
            yield from (irnb.compile(copy, target).run for target in TARGETS)


def check_program(path: Path) -> None:
    expected = path.with_suffix(".out").read_text(encoding="utf-8")
    for run in runners(path):
        printed = run("main").stdout
        assert printed.strip() == expected.strip(), f"it prints {printed!r}"


def check_function(path: Path) -> None:
    calls = json.loads(path.with_name("calls.json").read_text(encoding="utf-8"))[path.stem]["calls"]
    type_ = irnb.load(path)["test"].signature.result
    for run in runners(path):
        for call in calls:
            value, expected = run("test", *call["args"]).value, call["result"]
            if isinstance(value, float):
                same = floats.to_bits(value, type_.bits) == floats.to_bits(float(expected), type_.bits)
                same |= math.isnan(value) and math.isnan(expected)
            else:
                same = (value - expected) & type_.mask == 0
            assert same, f"{call} gives {value}"


def check_mandelbrot(path: Path) -> None:
    module = irnb.optimize(irnb.load(path))
    expected = path.with_suffix(".out").read_text(encoding="utf-8").splitlines()
    for target in TARGETS:
        lines = irnb.run(module, "main", target=target).stdout.splitlines()
        assert [line for line in lines if not line.startswith("C Elapsed")] == expected, f"wrong on {target}"
    code = irnb.compile(module, "x86_64")
    length = code.run("iterate", 0.0, 0.5).instructions // 1001  # this point never escapes
    assert length <= 18, f"the loop has {length} instructions"
    iterate = code.asm[code.asm.index("iterate:") :].split("\nmandelbrot:")[0]
    assert "mulsd" in iterate and "rsp" not in iterate and "rbp" not in iterate, "the loop spills"


if __name__ == "__main__":
    raise SystemExit(main())
