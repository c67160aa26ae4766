"""`irnb.fuzz`: a user's passes against generated programs."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

from irnb.driver.pipelines import Pipeline, is_built_in, resolve
from irnb.driver.trace import Trace
from irnb.ir.module import Module
from irnb.passes.base import Pass
from irnb.passes.scalar.rule_stage import stage_of
from irnb.research.behaviour.invocation import Invocation
from irnb.research.bugs.blaming import Blame, Experiment, investigate, target_names
from irnb.research.generator import ENTRY, generate
from irnb.research.workers import Failure, Workers
from irnb.support.diagnostics import Error

_MAX_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Finding:
    """A generated program that went wrong when its function `test` was given `args`."""

    seed: int
    args: tuple[object, ...]
    culprit: str
    reason: str
    _size: int
    _passes: tuple[Pass, ...]
    _targets: tuple[str, ...]

    def __repr__(self) -> str:
        return f"seed {self.seed}: {self.culprit}: {self.reason.splitlines()[0]}"

    @property
    def module(self) -> Module:
        return generate(self.seed, self._size).module()

    def blame(self) -> Blame:
        """Find it again, in this process, to look at or to hand to `irnb.reduce`."""
        return investigate(Experiment(self.module, Invocation(ENTRY, self.args), self._passes, self._targets))


@dataclass(frozen=True, slots=True)
class Fuzzing:
    """Of `count` programs, the passes `changed` so many; only those tested anything.

    If some of the passes are the user's own, only theirs count.
    """

    count: int
    changed: int
    failures: list[Finding]

    @property
    def summary(self) -> str:
        if self.failures:
            return f"{len(self.failures)} of {self.count} programs went wrong"
        if not self.changed:
            return f"the passes changed none of {self.count} programs, so they are untested"
        return f"none of {self.count} programs went wrong; the passes changed {self.changed} of them"

    def __repr__(self) -> str:
        return "\n".join([self.summary, *(f"  {each}" for each in self.failures[:_MAX_SHOWN])])


def fuzz(
    passes: Pipeline,
    count: int = 100,
    *,
    seed: int = 0,
    size: int = 100,
    target: str | Sequence[str] = (),
    executor: Executor | None = None,
    timeout: float = 60.0,
    progress: bool = True,
) -> Fuzzing:
    """Run the passes on `count` generated programs, from `seed` on, and compare on the interpreter.

    With `target`, the machine code is compared too. Each program may take `timeout` seconds.
    """
    if not all(isinstance(number, int) for number in (count, seed, size)) or min(count, size) < 1:
        raise Error("count and size must be whole numbers above zero, and seed a whole number")
    resolved, targets, seeds = tuple(resolve(passes)), target_names(target), range(seed, seed + count)
    own = [each for each in resolved if not is_built_in(each)] or resolved
    with Workers(executor, timeout, "fuzz", count, progress) as workers:
        results = workers.map([partial(_try, each, size, resolved, targets, own) for each in seeds])
    failures, changed = [], 0
    for each, result in zip(seeds, results, strict=True):
        if isinstance(result, Failure):
            result = _Trial(False, (generate(each, size).inputs[0], "the passes", result.message))
        if result.fault is not None:
            failures.append(Finding(each, *result.fault, size, resolved, targets))
        if result.is_changed:
            changed += 1
    return Fuzzing(count, changed, failures)


@dataclass(frozen=True, slots=True)
class _Trial:
    is_changed: bool
    fault: tuple[tuple[object, ...], str, str] | None = None  # the arguments, culprit and reason


def _try(
    seed: int, size: int, passes: tuple[Pass, ...], targets: tuple[str, ...], own: Sequence[Pass]
) -> _Trial:
    program = generate(seed, size)
    module, trace = program.module(), None
    for args in program.inputs:
        found = investigate(Experiment(module, Invocation(ENTRY, args), passes, targets), trace)
        trace = found._trace or trace
        if found.culprit is not None:
            return _Trial(_is_changed(trace, own), (args, found.culprit, found.reason))
    return _Trial(_is_changed(trace, own))


def _is_changed(trace: Trace | None, own: Sequence[Pass]) -> bool:
    """A change of form, which the manager makes for a pass, is not the pass's own doing."""
    if trace is None:
        return False
    passes = {each.name: each for each in own}
    for old, step in zip([trace.original, *(step.module for step in trace.steps)], trace.steps, strict=False):
        if step.name in passes and step.module is not old and str(step.module) != str(old):
            # A step of rules also tidies up, which tests none of them.
            stage = stage_of(passes[step.name])
            reasons = {each.reason for each in step.changes}
            if stage is None or any(rule.name in reasons for rule in stage.allowed):
                return True
    return False
