"""Which lines of two texts match."""

from __future__ import annotations

import difflib
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

_MAX_COMPARED = 1_000_000  # pairs of lines, past which the best match takes too long to find


def align(before: Sequence[str], after: Sequence[str]) -> list[tuple[bool, range, range]]:
    """Stretches of the two that are equal, or not. Long inputs are matched in linear time."""
    if len(before) * len(after) <= _MAX_COMPARED:
        opcodes = difflib.SequenceMatcher(None, before, after).get_opcodes()
        return [(tag == "equal", range(a, b), range(c, d)) for tag, a, b, c, d in opcodes]
    stretches, old, new = [], 0, 0
    for i, j in [*_anchors(before, after), (len(before), len(after))]:
        same = 0
        while old + same < i and new + same < j and before[old + same] == after[new + same]:
            same += 1
        stretches.append((True, range(old, old + same), range(new, new + same)))
        stretches.append((False, range(old + same, i), range(new + same, j)))
        old, new = i, j
    return [stretch for stretch in stretches if stretch[1] or stretch[2]]


def _anchors(before: Sequence[str], after: Sequence[str]) -> list[tuple[int, int]]:
    """The longest run in order of lines that each side has once, as in patience diff."""
    counts = Counter(before), Counter(after)
    where = {line: j for j, line in enumerate(after) if counts[0][line] == counts[1][line] == 1}
    ends: list[int] = []
    earlier: dict[int, tuple[int, int]] = {}
    for i, line in enumerate(before):
        if line in where:
            pile = bisect_left(ends, where[line])
            earlier[where[line]] = (i, ends[pile - 1] if pile else -1)
            ends[pile : pile + 1] = [where[line]]
    run, j = [], ends[-1] if ends else -1
    while j >= 0:
        run.append((earlier[j][0], j))
        j = earlier[j][1]
    return run[::-1]
