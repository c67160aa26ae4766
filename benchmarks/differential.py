"""Test every pass and target against the interpreter, on generated programs.

python -m benchmarks.differential FIRST COUNT [--size N] [--passes P] [--targets T,U] [--quick] [--save DIR]
"""

import argparse
import os
import sys
import time
from pathlib import Path

from irnb.codegen.target import TARGET_NAMES
from irnb.research.bugs.differential import differences
from irnb.research.generator import generate


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--size", type=int, default=100)
    parser.add_argument("--passes", default="O2")
    parser.add_argument("--targets", default=",".join(TARGET_NAMES))
    parser.add_argument("--pointer-size", type=int, choices=(4, 8), default=8, help="4 needs --targets x86")
    parser.add_argument("--quick", action="store_true", help="run only the result of the last pass")
    parser.add_argument("--save", type=Path, help="a folder for what went into each step that failed")
    options = parser.parse_args()
    os.environ["IRNB_CHECK"] = "1"
    failed = 0
    for seed in range(options.first, options.first + options.count):
        program = generate(seed, options.size, options.pointer_size)
        found = list(differences(program, options.passes, options.targets.split(","), options.quick))
        failed += bool(found)
        for number, difference in enumerate(found):
            print(difference, flush=True)
            if options.save:
                options.save.mkdir(parents=True, exist_ok=True)
                notes = [f"; {line}" for line in str(difference).splitlines()]
                runs = [line for line in program.text.splitlines() if line.startswith("; run:")]
                text = "\n".join([*notes, str(difference.module), *runs, ""])
                (options.save / f"{seed}-{number}.ir").write_text(text, encoding="utf-8")
    print(f"{failed} of {options.count} programs differ; {time.process_time():.0f} s of CPU")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
