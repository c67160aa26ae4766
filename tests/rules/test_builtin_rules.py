"""Every built-in rule goes through the check that users' rules get, and is tested at other widths."""

from random import Random

import pytest

from irnb.research.prover.instances import Replayer, instances
from irnb.research.prover.rules import prove_rule
from irnb.research.verdict import WIDTHS
from irnb.rules import builtin_rules

RULES = {rule.name: rule for rule in builtin_rules().rules}

# Each of these takes seconds at all widths, so that is left to benchmarks/rules.py.
SLOW = (
    "lshr_lshr ashr_ashr sdiv_nonneg srem_nonneg sdiv_exact ptradd_sext_scaled extract_same extract_recast "
    "extract_above extract_below extract_inside extract_shift extract_extract insert_extract insert_over"
).split()


def test_the_exceptions_exist():
    assert set(SLOW) <= RULES.keys()


@pytest.mark.parametrize("name", RULES)
def test_a_built_in_rule_is_right(name):
    rule, is_slow = RULES[name], name in SLOW
    verdict = prove_rule(rule, [1, 8] if is_slow else WIDTHS, seconds=30).verdict
    assert verdict.status == "proved", verdict
    others, replayer = instances(rule, [3, 24, 32, 64] if is_slow else [3, 24, 64]), Replayer(rule)
    for instance in Random(0).choices(others, k=10 if is_slow else 2):
        assert replayer.sample(instance, 40 if is_slow else 8) is None
    assert replayer.fired or not is_slow
