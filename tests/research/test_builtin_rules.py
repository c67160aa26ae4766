"""Every built-in rule goes through the check that users' rules get, and is tested at other widths."""

from random import Random

import pytest

from irnb.passes.rules import builtin_rules
from irnb.research.prover.instances import Replayer, instances
from irnb.research.prover.rules import prove_rule

RULES = {rule.name: rule for rule in builtin_rules().rules}

# Here these are proved at 8 bits and only tested beyond; benchmarks/rules.py gives Z3 longer.
ONLY_TESTED_WHEN_WIDE = {
    "two shifts by unknown counts": "lshr_lshr ashr_ashr",
    "hundreds of combinations of types": (
        "extract_same extract_recast extract_above extract_below extract_inside extract_shift "
        "extract_extract insert_extract insert_again insert_over"
    ),
    "a wide multiplier for each power of two": "mul_pow2_nsw",
}
# These have no narrow form. Z3 gets a moment to refute them.
ONLY_TESTED = {
    "a float divider or multiplier": "fdiv_two fdiv_four fmul_fnegs",
    "a 64-bit sum shifted by an unknown count": "ptradd_scaled ptradd_sext_scaled",
}
NARROW, HARD = (" ".join(table.values()).split() for table in (ONLY_TESTED_WHEN_WIDE, ONLY_TESTED))


def test_the_exceptions_exist():
    assert {*NARROW, *HARD} <= RULES.keys()


@pytest.mark.parametrize("name", RULES)
def test_a_built_in_rule_is_right(name):
    rule = RULES[name]
    if name in HARD:
        assert prove_rule(rule, seconds=0.2).verdict.status != "refuted"
    else:
        proof = (
            prove_rule(rule, [8, 16][: 1 + (name == "extract_shift")])
            if name in NARROW
            else prove_rule(rule, seconds=30)
        )
        assert proof.verdict.status == "proved", proof.verdict
    is_excepted = name in NARROW or name in HARD
    others, replayer = instances(rule, [3, 24, 32, 64] if is_excepted else [3, 24, 64]), Replayer(rule)
    for instance in Random(0).choices(others, k=10 if is_excepted else 2):
        assert replayer.sample(instance, 40 if is_excepted else 8) is None
    assert replayer.fired or not is_excepted
