"""Ask the prover about each step of O2 on C programs: `python -m benchmarks.steps FILE...`.

Each function that a step changes is judged on its own. The exit status is 1 if any is refuted.
"""

from __future__ import annotations

import argparse
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import irnb


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--timeout", type=float, default=1.0, help="seconds of CPU for each function")
    parser.add_argument("--unroll", type=int, default=2)
    parser.add_argument("--largest", type=int, default=10**9, help="skip functions with more instructions")
    options = parser.parse_args()
    counts, reasons = Counter[str](), Counter[str]()
    for path in options.files:
        try:
            trace = irnb.trace(irnb.load(path), "O2")
        except irnb.Error as error:
            print(f"{path} is left out: {error.diagnostics[0].message}", flush=True)
            continue
        modules = [trace.original, *(step.module for step in trace.steps)]
        for step, (before, after) in zip(trace.steps, pairwise(modules), strict=True):
            for old in before:
                if old.size() > options.largest or not after.defines(old.name):
                    continue
                if str(old) == str(new := after[old.name]):
                    continue
                verdict = irnb.equivalent(old, new, unroll=options.unroll, timeout=options.timeout)
                counts[verdict.status] += 1
                if verdict.status == "refuted":
                    print(f"{path}: {step.name} on @{old.name}: {verdict}", flush=True)
                elif verdict.status == "unknown":
                    reasons[re.sub(r" at \S+$", "", verdict.reason)] += 1
        print(f"after {path.name}: {dict(counts)}", flush=True)
    for reason, count in reasons.most_common(20):
        print(f"{count:5} unknown {reason}")
    return 1 if counts["refuted"] else 0


if __name__ == "__main__":
    raise SystemExit(main())
