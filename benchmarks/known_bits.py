"""Have Z3 prove the known-bits transfer functions at other widths than the tests do.

python -m benchmarks.known_bits WIDTH...
"""

import sys
import time

from irnb.analysis.bit_transfers import TRANSFERS
from tests.analysis.symbolic import find_mistake, flag_sets


def main() -> int:
    status = 0
    for width in map(int, sys.argv[1:] or ["1", "8"]):
        start = time.process_time()
        for op in TRANSFERS:
            for flags in flag_sets(op):
                if (mistake := find_mistake(op, width, flags)) is not None:
                    print(f"{op} with flags {flags} is wrong at {width} bits: {mistake}")
                    status = 1
        print(f"checked {len(TRANSFERS)} opcodes at {width} bits in {time.process_time() - start:.0f} s")
    return status


if __name__ == "__main__":
    sys.exit(main())
