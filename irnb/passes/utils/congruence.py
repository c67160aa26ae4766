"""Phis that always agree, even where each depends on itself around a loop.

    loop: %a = phi [entry: %p], [body: %a.1];  %b = phi [entry: %p], [body: %b.1]    (and so on, alike)
    =>
    loop: %a = phi [entry: %p], [body: %a.1]

At first every phi is taken to agree with whatever it meets, and the guess is corrected until it holds.
This is the RPO algorithm of Simpson, "Value-Driven Redundancy Elimination", for phis alone.
"""

from __future__ import annotations

from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.function import Function
from irnb.ir.values import Value
from irnb.passes.base import Log

_MAX_SWEEPS = 8


def merge_congruent_phis(func: Function, log: Log) -> None:
    """Every block must be reachable."""
    phis = [phi for block in reverse_postorder(func) for phi in block.phis]
    inputs = [[phi.input(pred) for pred in phi.parent.preds] for phi in phis]
    leader: dict[Value, Value | None] = dict.fromkeys(phi.reg for phi in phis)  # None is "not seen yet"
    for _ in range(_MAX_SWEEPS):
        is_stable, known = True, dict[tuple[object, ...], Value]()
        for phi, values in zip(phis, inputs, strict=True):
            key = tuple(map(leader.get, values, values))
            distinct = set(key) - {None}
            found = distinct.pop() if len(distinct) == 1 else known.setdefault((phi.block, key), phi.reg)
            if found is not leader[phi.reg]:
                leader[phi.reg], is_stable = found, False
        if is_stable:
            break
    else:
        return
    for phi in phis:
        if (found := leader[phi.reg]) is not None and found is not phi.reg:
            log.note(phi, f"is always the same as {found}")
            phi.replace_with(found)
