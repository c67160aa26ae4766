"""Test the memory and range passes on generated programs, against the interpreter.

python -m benchmarks.memory_programs FIRST_SEED COUNT
"""

import sys

import irnb
from tests.passes.memory import counters, programs


def main() -> int:
    first, count = map(int, sys.argv[1:])
    failures = 0
    for seed in range(first, first + count):
        try:
            programs.check_refines(seed, programs.PIPELINES)
            counters.check_agrees(seed, counters.PIPELINES)
        except (AssertionError, irnb.Error) as failure:
            failures += 1
            print(f"seed {seed}: {failure}", flush=True)
    print(f"{count} seeds, {failures} failed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
