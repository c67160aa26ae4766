"""The memory and range passes against the interpreter. benchmarks/memory_programs.py runs more seeds."""

import pytest

from tests.passes.memory import counters, programs


def test_the_memory_passes_keep_every_defined_bit():
    acted = set().union(*(programs.check_refines(seed, programs.PIPELINES, (3, 13)) for seed in range(24)))
    assert acted >= {"sroa", "forward", "dse", "hoist", "widen-loads", "merge-accesses"}


def test_the_check_catches_the_wrong_widening():
    with pytest.raises(AssertionError, match="widen-loads-wrongly"):
        for seed in range(40):
            programs.check_refines(seed, ["ssa,fold,dce,widen-loads-wrongly"], (3,))


def test_ranges_keep_every_result():
    assert sum(counters.check_agrees(seed, counters.PIPELINES, 6) for seed in range(40)) > 500
