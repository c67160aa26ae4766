"""The rule language, and the built-in rules in the `.rules` files beside it."""

from __future__ import annotations

from functools import cache, lru_cache
from pathlib import Path

from irnb.rules.matcher import RuleSet
from irnb.rules.syntax import read_rules
from irnb.support.diagnostics import Error, did_you_mean
from irnb.support.source import make_source

# Where two rules match, the earlier file and then the earlier line wins.
_FILES = (
    "algebra",
    "bits",
    "compare",
    "casts",
    "bytes",
    "floats",
    "reassociate",
    "strength",
    "known_bits",
    "discovered",
)


@cache
def builtin_rules() -> RuleSet:
    paths = [Path(__file__).with_name(f"{name}.rules") for name in _FILES]
    rules = [rule for path in paths for rule in read_rules(make_source(path.read_bytes(), path.name))]
    return RuleSet(rules, terminate=True)


@lru_cache(maxsize=4)
def builtin_rules_without(labels: str) -> RuleSet:
    """The labels are joined by plus signs."""
    rules, unwanted = {rule.name: rule for rule in builtin_rules().rules}, labels.replace("+", " ").split()
    for label in unwanted:
        if label not in rules:
            raise Error(f"there is no built-in rule {label}", hint=did_you_mean(label, rules))
    return RuleSet([rule for label, rule in rules.items() if label not in unwanted], terminate=True)
