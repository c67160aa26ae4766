"""`irnb.blame`: which pass, rule or back end first changes what a program does?"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Final

from irnb import api
from irnb.codegen.target import default_targets, target_named
from irnb.driver.memo import without_memo
from irnb.driver.pipelines import Pipeline, resolve
from irnb.driver.trace import Step, Trace
from irnb.ir.module import Module
from irnb.ir.types import Type
from irnb.passes.base import FunctionPass, Pass
from irnb.passes.scalar.fold import fold
from irnb.passes.scalar.rule_stage import stage_of
from irnb.research.behaviour.invocation import Invocation
from irnb.research.behaviour.reference import Reference
from irnb.research.bugs.back_end_blame import BackEndSearch
from irnb.research.limits import Overdue, checked_timeout, time_limit
from irnb.research.workers import describe
from irnb.rules import builtin_rules
from irnb.rules.matcher import RuleSet
from irnb.rules.terms import Rule, Sort
from irnb.runtime.retarget import for_target
from irnb.support.names import listed

_FAILS = "it fails"
PASS_SECONDS: Final = 60.0


@dataclass(frozen=True, slots=True)
class Experiment:
    """A program, a call of it, and the ways in which it is to be compiled."""

    module: Module
    call: Invocation
    passes: tuple[Pass, ...]
    targets: tuple[str, ...]
    budget: int | None = None
    max_variations: int | None = None  # as for a `Reference`
    pass_seconds: float = PASS_SECONDS  # a pass that takes longer is taken never to end


@dataclass(frozen=True, slots=True)
class Blame:
    """`culprit` names a pass, with its `rule` if that is another name, or a back end's step; or it is None.

    A back end is named by its `target`. `steps` has its guilty step, or else the few that the evidence
    leaves. `before` is the module that the pass or back end was given, and `after` what a pass made of it.
    """

    culprit: str | None
    reason: str
    rule: str | None = None
    before: Module | None = None
    after: Module | None = None
    target: str | None = field(default=None, kw_only=True)
    steps: tuple[str, ...] = field(default=(), kw_only=True)
    _experiment: Experiment | None = field(default=None, kw_only=True)
    _trace: Trace | None = field(default=None, kw_only=True)  # as far as the culprit
    _never_ends: bool = field(default=False, kw_only=True)

    def __repr__(self) -> str:
        return self.reason if self.culprit is None else f"{self.culprit} is to blame: {self.reason}"


def blame(
    module: Module,
    name: str = "main",
    /,
    *args: object,
    passes: Pipeline = "O2",
    target: str | Sequence[str] | None = None,
    argv: Sequence[str] | None = None,
    max_instructions: int | None = None,
    timeout: float = PASS_SECONDS,
) -> Blame:
    """Interpret a call after each pass, then run it on each target, until something changes it.

    `target` is one or several; by default, all that the module can run on. A pass that has not
    ended after `timeout` seconds is a culprit too.
    """
    experiment = plan(module, name, args, passes, target, argv, max_instructions)
    return investigate(replace(experiment, pass_seconds=checked_timeout(timeout)))


def plan(
    module: Module,
    name: str,
    args: tuple[object, ...],
    passes: Pipeline,
    target: str | Sequence[str] | None,
    argv: Sequence[str] | None = None,
    budget: int | None = None,
) -> Experiment:
    module = api.optimize(module, [])
    if target is None:
        target = default_targets(module)
    call = Invocation(module[name].name, args, argv)
    return Experiment(module, call, tuple(resolve(passes)), target_names(target), budget)


def target_names(targets: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(target_named(name).name for name in listed(targets) if name != "interp")


@without_memo()
def investigate(experiment: Experiment, known: Trace | None = None) -> Blame:
    """`known` is the trace of the same passes on the same module, if there is one.

    C is read again for a target of another ABI, and the search starts afresh from that module.
    """
    module = experiment.module
    foreign = {
        target: own for target in experiment.targets if (own := for_target(module, target)) is not module
    }
    native = tuple(target for target in experiment.targets if target not in foreign)
    found = _investigate(replace(experiment, targets=native), known)
    for target, own in foreign.items():
        if found.culprit is None:
            found = _investigate(replace(experiment, module=own, targets=(target,)), None)
    return found


def _investigate(experiment: Experiment, known: Trace | None) -> Blame:
    module, call = experiment.module, experiment.call
    reference = Reference.interpreted(module, call, experiment.budget)
    if reference.seen.is_too_long and experiment.budget is None:
        reference = Reference.compiled(module, call, (*experiment.targets, *default_targets(module))[0])
    if reference.seen.is_too_long:
        return Blame(None, f"{call} is too long to be checked: {reference.outcome.fault}")
    if reference.outcome.fault is not None:
        return Blame(
            None, f"nothing is to blame, since {call} has no right result: {reference.outcome.fault}"
        )
    trace, crash = (known, None) if known else _trace_until_crash(experiment)
    reference.max_variations = experiment.max_variations or reference.max_variations
    search = _Search(experiment, reference)
    if found := search.among_passes(trace) or crash or search.among_targets(trace):
        return replace(found, _experiment=experiment)
    if search.met_a_free_choice:
        hint = "frozen bits, a NaN's payload, an address or a clock"
        return Blame(
            None, f"nothing is to blame: {call} changes only where it depends on {hint}", _trace=trace
        )
    where = " and on ".join(["after every pass", *experiment.targets])
    return Blame(None, f"nothing is to blame: {call} does the same {where}", _trace=trace)


def _trace_until_crash(experiment: Experiment) -> tuple[Trace, Blame | None]:
    try:
        with time_limit(experiment.pass_seconds):
            return api.trace(experiment.module, experiment.passes), None
    except Exception as error:  # noqa: BLE001 - a pass that crashes is a culprit like any other
        failure = error
    trace, crash = trace_one_by_one(experiment)
    if crash is None and not isinstance(failure, Overdue):
        raise failure
    return trace, crash


def trace_one_by_one(experiment: Experiment) -> tuple[Trace, Blame | None]:
    """It stops at a pass that crashes or does not end."""
    trace, seconds = Trace(experiment.module, []), experiment.pass_seconds
    for each in experiment.passes:
        try:
            with time_limit(seconds):
                trace.passes.extend(api.trace(trace.module, each).passes)
        except Overdue:
            reason = f"it has not ended after {seconds:g} s"
            return trace, Blame(each.name, reason, None, trace.module, _trace=trace, _never_ends=True)
        except Exception as error:  # noqa: BLE001
            return trace, Blame(each.name, f"{_FAILS}: {describe(error)}", None, trace.module, _trace=trace)
    return trace, None


class _Search:
    def __init__(self, experiment: Experiment, reference: Reference) -> None:
        self.experiment, self.reference = experiment, reference
        self.budget = reference.allowance or experiment.budget
        self.met_a_free_choice = False

    def among_passes(self, trace: Trace) -> Blame | None:
        stages = [trace.original, *(step.module for step in trace.passes)]
        for number, (before, after) in enumerate(pairwise(stages)):
            if after is not before and (problem := self._complaint(after)):
                step = trace.passes[number]
                rule = _guilty_rule(before, step, self.experiment.passes, self._complaint)
                culprit = step.name if rule in (None, step.name) else f"{step.name}, rule {rule}"
                so_far = Trace(trace.original, trace.passes[: number + 1])
                reason = f"it changes {self.experiment.call}; {problem}"
                return Blame(culprit, reason, rule, before, after, _trace=so_far)
        return None

    def among_targets(self, trace: Trace) -> Blame | None:
        for target in self.experiment.targets:
            search = BackEndSearch(trace.module, target_named(target), self.reference, self.budget)
            finding = search.run()
            self.met_a_free_choice |= search.met_a_free_choice
            if finding is not None:
                culprit, reason = f"{target}, step {' or '.join(finding.steps)}", finding.reason
                whole = replace(trace, target=target, back_end=finding.traced) if finding.traced else trace
                return Blame(
                    culprit, reason, None, trace.module, target=target, steps=finding.steps, _trace=whole
                )
        return None

    def _complaint(self, module: Module) -> str | None:
        judgement = self.reference.judge(self.reference.prepare(module), self.budget)
        self.met_a_free_choice |= judgement.is_unspecified
        return judgement.complaint()


def _guilty_rule(
    before: Module, step: Step[Module], passes: Sequence[Pass], complaint: Callable[[Module], str | None]
) -> str | None:
    """Bisect on the number of times that rules may fire, as with optimization fuel (Whalley, 1994)."""
    each = next((each for each in passes if each.name == step.name), None)
    stage = each and stage_of(each)
    if each is None or (stage is None and each.name != "fold"):
        return None
    rules = list(stage.allowed) if stage else builtin_rules().rules
    fired: list[Rule] = []
    fuel = 0

    def admits(rule: Rule, types: dict[Sort, Type]) -> bool:
        if len(fired) >= fuel or (stage and not stage.admits(rule, types)):
            return False
        fired.append(rule)
        return True

    limited = partial(fold, rules=RuleSet(rules, admits), alone=stage is not None)

    def goes_wrong(limit: int) -> bool:
        nonlocal fuel
        fuel = limit
        fired.clear()
        return bool(complaint(api.optimize(before, FunctionPass(each.name, each.forms, limited))))

    if not goes_wrong(1 << 60):
        return None
    everything, right, wrong = fired[:], 0, len(fired)
    if goes_wrong(0):
        return None
    while wrong - right > 1:
        middle = (right + wrong) // 2
        right, wrong = (right, middle) if goes_wrong(middle) else (middle, wrong)
    return everything[wrong - 1].name
