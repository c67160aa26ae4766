"""The rule language, and the built-in rules in the `.rules` files beside it."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from irnb.rules.matcher import RuleSet
from irnb.rules.syntax import read_rules
from irnb.support.source import make_source

# Where two rules match, the earlier file and then the earlier line wins.
_FILES = ("algebra", "bits", "compare", "casts", "bytes", "floats", "reassociate", "strength", "known_bits")


@cache
def builtin_rules() -> RuleSet:
    paths = [Path(__file__).with_name(f"{name}.rules") for name in _FILES]
    return RuleSet([rule for path in paths for rule in read_rules(make_source(path.read_bytes(), path.name))])
