"""A user's rules as one step of a pipeline."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from irnb.ir.function import Function
from irnb.ir.types import Type
from irnb.passes.base import SSA_OR_SEA, FunctionPass, Log, Pass
from irnb.passes.scalar.fold import fold
from irnb.rules.matcher import RuleSet
from irnb.rules.terms import Rule, Sort, Typing


@dataclass(frozen=True, slots=True)
class Coverage:
    """The typings at which a rule is proved, and those at which the prover tried and gave up."""

    proved: Collection[Typing]
    undecided: Collection[Typing] = ()


class RuleStage:
    """Each rule fires where it is proved, or everywhere if it has None for its coverage.

    Where one matches and is not proved, a warning says so, once for each typing.
    """

    def __init__(self, allowed: Mapping[Rule, Coverage | None]) -> None:
        self.allowed = allowed
        self._reported: set[tuple[Rule, Typing]] = set()

    def __call__(self, func: Function, log: Log) -> None:
        fold(func, log, self._rules)

    def __reduce__(self) -> tuple[object, ...]:
        return RuleStage, (self.allowed,)

    def admits(self, rule: Rule, types: dict[Sort, Type]) -> bool:
        coverage, typing = self.allowed[rule], tuple(types[sort] for sort in rule.sorts)
        if coverage is None or typing in coverage.proved:
            return True
        if (rule, typing) not in self._reported:
            self._reported.add((rule, typing))
            # Unlike `warn`, this points at the rule, and speaks again when a cell is run again.
            at = rule.location
            warnings.warn_explicit(_missed(rule, typing, coverage), UserWarning, at.source.name, at.line)
        return False

    @cached_property
    def _rules(self) -> RuleSet:
        return RuleSet(list(self.allowed), self.admits)


def _missed(rule: Rule, typing: Typing, coverage: Coverage) -> str:
    start = (
        f"the rule {rule.name} matches at {rule.describe(typing)}, but is not proved there and does not fire"
    )
    if typing in coverage.undecided:
        return f"{start}: Z3 had no answer. Give it a longer timeout, or force it."
    return f"{start}: it was not checked there. Give it other widths, name these types in it, or force it."


def stage_of(each: Pass) -> RuleStage | None:
    run: Callable[..., None] = each.run
    return run if isinstance(run, RuleStage) else None


def join_rules(passes: Iterable[Pass]) -> list[Pass]:
    """Rules that stand next to each other run together, each also on what the others build."""
    joined: list[Pass] = []
    for each in passes:
        if joined and (first := stage_of(joined[-1])) and (second := stage_of(each)):
            both = RuleStage({**first.allowed, **second.allowed})
            joined[-1] = FunctionPass(f"{joined[-1].name}+{each.name}", SSA_OR_SEA, both)
        else:
            joined.append(each)
    return joined
