"""Test O2 against the interpreter, on programs that are generated for the scalar passes.

    python -m benchmarks.scalar_programs FIRST_SEED COUNT

It also says in how many of the programs each pass did something.
"""

import sys
from collections import Counter

import irnb
from tests.passes.scalar_programs import SIGNS, check


def main() -> int:
    first, count = map(int, sys.argv[1:])
    seen, failures = Counter(dict.fromkeys(SIGNS, 0)), 0
    for seed in range(first, first + count):
        try:
            seen.update(check(seed))
        except (AssertionError, irnb.Error) as failure:
            failures += 1
            print(f"seed {seed}: {failure}", flush=True)
    print(f"{count} seeds, {failures} failed;", ", ".join(f"{sign}: {n}" for sign, n in seen.items()))
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
