"""Give each loop a block of its own to be entered from, for the constants that selection hoists.

One that stays empty costs nothing, since layout threads jumps to jumps.
"""

from __future__ import annotations

from irnb.analysis.loops import loop_forest
from irnb.ir import ops
from irnb.ir.edit.edges import split_edge
from irnb.ir.function import Function


def add_preheaders(func: Function) -> None:
    entries = [
        (outside[0], loop.header)
        for loop in loop_forest(func).loops
        if len(outside := [pred for pred in loop.header.preds if pred not in loop]) == 1
    ]
    for entry, header in entries:
        if entry.terminator.op is ops.BR:
            split_edge(entry, header)
