"""Executed instructions of the C benchmarks at O2, without the memory passes, and with all loads widened.

python -m benchmarks.memory_passes [TARGET]
"""

import csv
import sys
from pathlib import Path
from statistics import geometric_mean

import irnb
from irnb.driver.table import PIPELINES

PROGRAMS = Path(__file__).parent / "programs"
MEMORY_PASSES = {"sroa", "forward", "dse", "hoist", "ranges", "unsign", "merge-accesses"}


def main() -> None:
    target, o2 = sys.argv[1] if sys.argv[1:] else "x86_64", list(PIPELINES["O2"])
    after_merging = o2.index("merge-accesses") + 1
    variants = {
        "without": [name for name in o2 if name not in MEMORY_PASSES],
        "widen-loads": [*o2[:after_merging], "widen-loads", *o2[after_merging:]],
    }
    ratios: dict[str, list[float]] = {name: [] for name in variants}
    print(f"{'':14}{'O2':>10}" + "".join(f"{name:>13}" for name in variants))
    for row in csv.DictReader((PROGRAMS / "sizes.tsv").read_text().splitlines(), delimiter="\t"):
        module, counts = irnb.load(PROGRAMS / f"{row['name']}.c", target=target), []
        for passes in (o2, *variants.values()):
            result = irnb.run(irnb.optimize(module, passes), target=target, argv=[row["small"]])
            assert result.stdout == (PROGRAMS / f"{row['name']}.small.out").read_text(), row["name"]
            counts.append(result.instructions)
        for name, count in zip(variants, counts[1:], strict=True):
            ratios[name].append(count / counts[0])
        print(f"{row['name']:14}{counts[0]:10}" + "".join(f"{each[-1]:13.3f}" for each in ratios.values()))
    print(f"{'geometric mean':24}" + "".join(f"{geometric_mean(each):13.3f}" for each in ratios.values()))


if __name__ == "__main__":
    main()
