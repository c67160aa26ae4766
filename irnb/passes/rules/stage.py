"""A user's rules as one step of a pipeline."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from irnb.ir.function import Function
from irnb.ir.types import Type
from irnb.passes.base import SSA_OR_SEA, FunctionPass, Log, Pass
from irnb.passes.fold import fold
from irnb.passes.rules.matcher import RuleSet
from irnb.passes.rules.terms import Rule, Sort


@dataclass(frozen=True)
class RuleStage:
    """Each rule, with the types of its `sorts` at which it may fire, or None for any."""

    allowed: Mapping[Rule, Collection[tuple[Type, ...]] | None]

    def __call__(self, func: Function, log: Log) -> None:
        fold(func, log, self._rules)

    def __reduce__(self) -> tuple[object, ...]:
        return RuleStage, (self.allowed,)

    def admits(self, rule: Rule, types: dict[Sort, Type]) -> bool:
        allowed = self.allowed[rule]
        return allowed is None or tuple(types[sort] for sort in rule.sorts) in allowed

    @cached_property
    def _rules(self) -> RuleSet:
        return RuleSet(list(self.allowed), self.admits)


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
