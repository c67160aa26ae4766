"""Fuzz a reader with atheris (`pip install atheris`): python -m benchmarks.fuzz FORMAT FOLDER

Only `irnb.Error` may come out, and quickly. The run goes on after a fault, and keeps the shortest
input for each kind in FOLDER, beside the corpus. A later run on that folder starts from there.
"""

import argparse
import ast
import os
import random
import re
import resource
import signal
import sys
import time
import traceback
from pathlib import Path
from typing import NoReturn

import atheris

READERS = {  # what is instrumented, and the tests whose strings join the samples
    "ir": ("irnb.frontend.linear", "frontend/test_linear.py"),
    "sea": ("irnb.frontend.sea", "frontend/sea/test_reader.py"),
    "llvm": ("irnb.frontend.llvm", "frontend/test_llvm_import.py"),
    "place": ("irnb.frontend.place", "frontend/place/test_[lm]*.py"),
    "rule": ("irnb.rules", "research/test_rules.py"),
    "kernel": ("irnb.gpu", "gpu/test_text.py"),
    "json": ("irnb.gpu", "gpu/test_descriptor.py"),
}
MAX_LENGTH = 4096  # bytes of input
MAX_SECONDS = 3  # of CPU for one input
MAX_MEMORY = 4 << 30


class TooSlowError(BaseException):
    pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("format", choices=READERS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=int, default=600, help="of CPU time (default: %(default)s)")
    options = parser.parse_args()
    package, tests = READERS[options.format]
    corpus = options.folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)

    with atheris.instrument_imports(include=["irnb"], exclude=["irnb.backend", "irnb.runtime"]):
        __import__(package)
        from irnb import gpu
        from tests.input.formats import FORMATS, TESTS
        from tests.input.mutation import mutate

    format_ = FORMATS[options.format]
    samples = format_.samples()
    if options.format == "json":
        samples += [gpu.parse(text).to_json() for text in FORMATS["kernel"].samples()]
    seeds = samples + [text for path in TESTS.glob(tests) for text in _strings(path)]
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(_bytes(seed))
    faults: dict[str, int] = {}
    runs = accepted = 0
    deadline = time.process_time() + options.seconds

    def test(data: bytes) -> None:
        nonlocal runs, accepted
        if time.process_time() > deadline:
            counts = f"{runs:,} inputs, {accepted:,} accepted, {len(faults)} kinds of fault"
            print(f"{options.format}: {counts} in {options.seconds} s of CPU", flush=True)
            os._exit(bool(faults))  # libFuzzer has no other way out that runs our code first
        runs += 1
        signal.setitimer(signal.ITIMER_VIRTUAL, MAX_SECONDS)
        try:
            accepted += format_.check(data)
        except (Exception, TooSlowError) as error:  # noqa: BLE001
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            kind = _kind_of(error)
            if len(data) < faults.get(kind, sys.maxsize):
                faults[kind] = len(data)
                (options.folder / f"{kind}.input").write_bytes(data)
                (options.folder / f"{kind}.log").write_bytes(_bytes(traceback.format_exc(-8)))
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def change(data: bytes, longest: int, seed: int) -> bytes:
        chance = random.Random(seed)
        if chance.random() < 0.25:
            return atheris.Mutate(data, longest)
        # Most of the corpus is soon wrong in many ways, and reaches only the first checks.
        text = chance.choice(samples) if chance.random() < 0.4 else data.decode("utf-8", "surrogateescape")
        return _bytes(mutate(text, chance, chance.choice(seeds)))[:longest]

    signal.signal(signal.SIGVTALRM, _too_slow)
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    flags = [
        f"-max_len={MAX_LENGTH}",
        "-len_control=0",
        "-verbosity=0",
        f"-artifact_prefix={options.folder}/",
    ]
    atheris.Setup([sys.argv[0], *flags, str(corpus)], test, custom_mutator=change)
    atheris.Fuzz()


def _strings(path: Path) -> list[str]:
    nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    values = [node.value for node in nodes if isinstance(node, ast.Constant)]
    return [value for value in values if isinstance(value, str) and re.search(r"[{}]|=>", value)]


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _kind_of(error: BaseException) -> str:
    """The exception, and the line that raised it."""
    if isinstance(error, TooSlowError | RecursionError):
        return type(error).__name__
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"


def _too_slow(*_: object) -> NoReturn:
    raise TooSlowError


if __name__ == "__main__":
    main()
