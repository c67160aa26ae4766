"""Judge generated pairs, and run all their inputs: `python -m benchmarks.generated_pairs --count 10000`.

A pair with an odd seed is mutated by a flag, an attribute, an operand or an opcode. Each verdict that
the runs contradict is printed with its pair, and makes the exit status 1.
"""

from __future__ import annotations

import argparse
import time
from collections import Counter

from benchmarks.generated_pairs.judging import judge


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first pair")
    parser.add_argument("--timeout", type=float, default=3.0, help="seconds of CPU for each pair")
    parser.add_argument("--all", action="store_true", help="also print the pairs that are undecided")
    options = parser.parse_args()
    outcomes, kinds, runs = Counter[str](), Counter[str](), 0
    for seed in range(options.first, options.first + options.count):
        judged = judge(seed, options.timeout)
        outcomes[judged.outcome] += 1
        kinds.update(judged.kinds)
        runs += judged.runs
        if judged.outcome == "contradicted" or (options.all and judged.outcome == "unknown"):
            print(f"{judged.outcome}, seed {seed}: {judged}\n", flush=True)
        if outcomes.total() % 500 == 0 or outcomes.total() == options.count:
            tally = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
            print(f"{outcomes.total()} pairs, {runs} runs, {time.process_time():.0f} s: {tally}", flush=True)
    print(", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items())))
    return 1 if outcomes["contradicted"] else 0


if __name__ == "__main__":
    raise SystemExit(main())
