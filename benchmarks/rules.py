"""Prove every built-in rule at every standard width, and list those that are slow or not proved.

python -m benchmarks.rules [SECONDS_PER_RULE]
"""

import statistics
import sys
import time

from irnb.research.prover.rules import prove_rule
from irnb.rules import builtin_rules


def main() -> int:
    limit = float(sys.argv[1]) if sys.argv[1:] else 10.0
    times, statuses = [], []
    for rule in builtin_rules().rules:
        start = time.process_time()
        verdict = prove_rule(rule, seconds=limit).verdict
        times.append(time.process_time() - start)
        statuses.append(verdict.status)
        if not verdict or times[-1] > 0.4:
            print(f"{rule.name:<22}{times[-1]:5.1f} s  {verdict}", flush=True)
    print(f"{statuses.count('proved')} of {len(times)} proved; median {statistics.median(times):.3f} s")
    print(f"{sum(each < 1 for each in times)} took under a second; {sum(times):.0f} s of CPU in all")
    return 0 if set(statuses) == {"proved"} else 1


if __name__ == "__main__":
    sys.exit(main())
