"""How long a whole process takes to import irnb, and to run a small program.

python -m benchmarks.starting
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence

from benchmarks.speed import HERE, ROUNDS, child, table


def start_rows() -> Iterable[Sequence[object]]:
    gcd = HERE.parent / "tests" / "programs" / "gcd.ir"
    commands = {
        "`python -c pass`": ["-c", "pass"],
        "`python -c 'import irnb'`": ["-c", "import irnb"],
        "`python -c 'from irnb import parse'`, which loads the IR": ["-c", "from irnb import parse"],
        "`irnb run gcd.ir --entry gcd -- 48 18`": ["-m", "irnb", "run", gcd, "--entry", "gcd", "--", 48, 18],
    }
    for name, arguments in commands.items():
        yield name, min(child([sys.executable, *arguments])[0] for _ in range(ROUNDS))


def main() -> None:
    table("Starting", ["Command", "CPU, s"], start_rows())


if __name__ == "__main__":
    main()
