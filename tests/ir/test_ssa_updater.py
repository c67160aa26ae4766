"""Phis are the same whether the search follows the frontiers alone, or only where the variable is live."""

import pytest

import irnb
from benchmarks import shapes
from irnb.ir.edit import ssa_updater


@pytest.mark.parametrize("shape", [shapes.loops, shapes.nests, shapes.branchy])
def test_a_limited_search_places_the_same_phis(shape, monkeypatch):
    counts, searches = [], []
    search = ssa_updater._live_in
    monkeypatch.setattr(ssa_updater, "_live_in", lambda *args: searches.append(args) or search(*args))
    for limit in (10**9, 1):
        monkeypatch.setattr(ssa_updater, "_first_limit", lambda *_, limit=limit: limit)
        module = irnb.optimize(irnb.parse(shape(240)), "ssa,promote,rotate,fold,thread")
        irnb.parse(str(module))  # which verifies it
        counts.append({block.name: len(block.phis) for block in module["f"].blocks})
    assert searches and counts[0] == counts[1]
