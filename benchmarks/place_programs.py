"""Generated place programs against the Python model: python -m benchmarks.place_programs FIRST COUNT"""

import argparse
import time

from tests.frontend.place.agreement import ARGUMENTS, disagreements
from tests.frontend.place.generator import Program
from tests.support import ENGINES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="how many programs")
    parser.add_argument("--engines", default=",".join(ENGINES))
    parser.add_argument("--pipelines", default="O0,O2")
    options = parser.parse_args()
    failed = trapped = lines = 0
    for seed in range(options.first, options.first + options.count):
        program = Program(seed)
        lines += len(program.lines)
        trapped += sum(bool(program.run(*args).trap) for args in ARGUMENTS)
        try:
            found = next(disagreements(seed, options.engines.split(","), options.pipelines.split(",")), None)
        except Exception as error:  # noqa: BLE001  # a crash is a finding too
            found = f"seed {seed}: {type(error).__name__}: {error}"
        if found:
            failed += 1
            print(found[:600], flush=True)
    print(
        f"{options.count} programs of {lines:,} lines in all; {trapped} runs end in a trap; {failed} failed"
    )
    print(f"{time.process_time():.0f} s of CPU")
    return bool(failed)


if __name__ == "__main__":
    raise SystemExit(main())
