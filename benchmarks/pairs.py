"""Judge pairs of functions whose truth is known: `python -m benchmarks.pairs FOLDER`.

Each file in FOLDER/right and FOLDER/wrong has a `src` and a `tgt`. In the first folder, `tgt` refines
`src`. A pair that cannot be read counts as undecided. The exit status is 1 if any verdict is false.
"""

from __future__ import annotations

import argparse
import time
from collections import Counter
from pathlib import Path

import irnb

_CORRECT = {"right": "proved", "wrong": "refuted"}


def judge(path: Path, timeout: float) -> tuple[str, str]:
    """The status, and the verdict in full."""
    try:
        module = irnb.load(path)
        verdict = irnb.equivalent(module["src"], module["tgt"], timeout=timeout)
    except irnb.Error as error:
        return "unread", error.diagnostics[0].message
    return verdict.status, str(verdict)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("only", nargs="*", help="judge only the pairs whose names hold one of these")
    parser.add_argument("--timeout", type=float, default=3.0, help="seconds of CPU for each pair")
    parser.add_argument("--all", action="store_true", help="also list the pairs that are decided rightly")
    options = parser.parse_args()
    counts, started = Counter[str](), time.process_time()
    for truth, correct in _CORRECT.items():
        for path in sorted((options.folder / truth).iterdir()):
            is_left_out = options.only and not any(part in path.name for part in options.only)
            if is_left_out or "llvm.x86" in path.read_text():
                continue
            status, text = judge(path, options.timeout)
            outcome = "decided" if status == correct else "false" if status in _CORRECT.values() else status
            counts[outcome] += 1
            if options.all or outcome != "decided":
                print(f"{outcome:8} {truth}/{path.name}: {text}", flush=True)
    total = counts.total()
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    share, seconds = counts["decided"] / max(total, 1), time.process_time() - started
    print(f"{share:.1%} of {total} pairs without an llvm.x86 intrinsic decided, in {seconds:.0f} s of CPU")
    return 1 if counts["false"] else 0


if __name__ == "__main__":
    raise SystemExit(main())
