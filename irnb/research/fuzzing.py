"""`irnb.fuzz`: a user's passes against generated programs."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

from irnb import api
from irnb.ir.diagnostics import Error
from irnb.ir.module import Module
from irnb.passes.base import Pass
from irnb.passes.manager import Pipeline, resolve
from irnb.research.blaming import Blame, Experiment, investigate, target_names
from irnb.research.generator import ENTRY, generate
from irnb.research.outcome import Invocation
from irnb.research.workers import Failure, Workers

_MOST_SHOWN = 5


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
    """Of `count` programs, the passes `changed` so many; only those tested anything."""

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
        return "\n".join([self.summary, *(f"  {each}" for each in self.failures[:_MOST_SHOWN])])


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
    with Workers(executor, timeout, "fuzz", count, progress) as workers:
        results = workers.map([partial(_try, each, size, resolved, targets) for each in seeds])
    failures, changed = [], 0
    for each, result in zip(seeds, results, strict=True):
        if isinstance(result, Failure):
            result = (generate(each, size).inputs[0], "the passes", result.message)
        if isinstance(result, tuple):
            failures.append(Finding(each, *result, size, resolved, targets))
        changed += bool(result)
    return Fuzzing(count, changed, failures)


def _try(
    seed: int, size: int, passes: tuple[Pass, ...], targets: tuple[str, ...]
) -> bool | tuple[tuple[object, ...], str, str]:
    """The arguments, culprit and reason of a fault; else whether the passes changed anything."""
    program = generate(seed, size)
    module, trace = program.module(), None
    for args in program.inputs:
        found = investigate(Experiment(module, Invocation(ENTRY, args), passes, targets), trace)
        if found.culprit is not None:
            return args, found.culprit, found.reason
        trace = found._trace
    # A change of form, which the manager makes for a pass, is not the pass's own doing.
    names = {each.name for each in passes}
    trace = trace or api.trace(module, passes)
    stages = [trace.original, *(step.module for step in trace.steps)]
    return any(
        step.name in names and step.module is not old and str(step.module) != str(old)
        for old, step in zip(stages, trace.steps, strict=False)
    )
