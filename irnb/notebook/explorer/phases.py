"""The phases into which a long pipeline falls, for the timeline.

A few passes each start a phase, and the clean-up that follows them belongs to it. So the grouping
holds for any order of passes. A user's own pass starts a phase of its own name.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from irnb.driver.rows import BackEndForm, BackEndPass
from irnb.driver.table import PASSES
from irnb.notebook.explorer.history import pass_name
from irnb.passes.ssa.setjmp import DEMOTE

_FEW = 12  # passes, up to which each is shown by its name
_FIRST: Final = "clean-up"
_STARTS: Final = {
    "inline": "inlining",
    **dict.fromkeys(["thread", "rotate", "unroll", "hoist"], "loops and memory"),
    "float": "code motion",
    **dict.fromkeys(["vectorize", "slp"], "vectors"),
}


def pass_phases(names: Sequence[str]) -> list[str]:
    """The phase of each pass, or "" for all if they are few."""
    if len(names) <= _FEW:
        return [""] * len(names)
    phases, phase = [], _FIRST
    for name in map(pass_name, names):
        phase = _STARTS.get(name, phase) if name in PASSES or name == DEMOTE.name else name
        phases.append(phase)
    return phases


def back_end_phase(row: BackEndPass) -> str:
    return "lowering" if row.gives is BackEndForm.LOWERED else "machine code"
