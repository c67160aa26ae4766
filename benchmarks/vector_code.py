"""Compare the machine code for vectors with the interpreter, on more programs than the tests do.

python -m benchmarks.vector_code [SEEDS] [PASSES_OVER_ALL_OPERATIONS] [FIRST_SEED]
"""

import os
import sys
from collections.abc import Iterator

from irnb.codegen.emit.encoder import encoder_for
from tests.codegen.vector_programs import TYPINGS, Program, each_operation, idioms, mixed
from tests.support import disagreements

LENGTHS = (2, 4, 8, 16, 4, 8, 16, 32, 3, 6, 12)
BATCH = 40


def programs(count: int, passes: int, first: int) -> Iterator[tuple[str, Program, int | None]]:
    for seed in range(first, first + passes):
        for length in (2, 4, 8, 16):
            for start in range(0, len(TYPINGS), BATCH):
                name = f"each_operation({seed}, {length}, TYPINGS[{start}:{start + BATCH}])"
                yield name, each_operation(seed, length, TYPINGS[start : start + BATCH]), None
    for seed in range(first, first + count):
        length, registers = LENGTHS[seed % len(LENGTHS)], (None, 5, 7)[seed % 3]
        yield f"mixed({seed}, {length}) with registers={registers}", mixed(seed, length), registers
        yield f"idioms({seed}, {length}) with registers={registers}", idioms(seed, length), registers


def main() -> int:
    os.environ["IRNB_CHECK"] = "1"
    given = [int(word) for word in sys.argv[1:]]
    count, passes, first = *given, *(500, 3, 0)[len(given) :]
    total = failures = 0
    for name, program, registers in programs(count, passes, first):
        total += 1
        try:
            problems = program.mismatches(registers)
        except Exception as error:  # noqa: BLE001 - a crash of the compiler is a finding too
            problems = [repr(error)]
        if problems:
            failures += 1
            print(f"{name}: {'; '.join(problems)}", flush=True)
    for target in ("x86_64", "aarch64"):
        for problem in disagreements(target, encoder_for(target).known):
            failures += 1
            print(problem)
    print(f"{total} programs, {failures} failures")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
