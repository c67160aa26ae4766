"""A seeded part of `python -m benchmarks.generated_pairs`."""

from collections import Counter
from dataclasses import replace

import pytest

from benchmarks.generated_pairs.judging import judge
from irnb.research.verdict import Verdict


@pytest.fixture(scope="module")
def judged():
    return [judge(seed, timeout=10) for seed in range(40)]


def test_running_all_inputs_contradicts_no_verdict(judged):
    assert [str(each) for each in judged if each.outcome == "contradicted"] == []
    outcomes = Counter(each.outcome for each in judged)
    assert outcomes["proved"] >= 20 and outcomes["refuted"] >= 6


def test_the_opposite_verdict_would_be_noticed(judged):
    for each in judged:
        if each.outcome in ("proved", "refuted"):
            opposite = Verdict("refuted" if each.verdict else "proved")
            assert replace(each, verdict=opposite).outcome == "contradicted"
