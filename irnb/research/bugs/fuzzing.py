"""`irnb.fuzz`: a user's passes against generated programs, and against the user's own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial

from irnb.codegen.target import TARGET_NAMES, target_named
from irnb.driver.back_end_trace import trace_back_end
from irnb.driver.own_steps import is_for_back_end, own_steps
from irnb.driver.pipelines import Pipeline, is_built_in, resolve
from irnb.driver.trace import Trace
from irnb.ir.module import Module
from irnb.passes.base import Pass
from irnb.passes.scalar.rule_stage import stage_of
from irnb.research.behaviour.invocation import Invocation
from irnb.research.bugs.blaming import Blame, Experiment, investigate, target_names
from irnb.research.experiments.workloads import Programs, Workload, workloads
from irnb.research.generator import ENTRY, generate
from irnb.research.record import Record, record_of, step_names
from irnb.research.workers import UNFINISHED, Failure, Workers
from irnb.runtime.retarget import for_target
from irnb.support.diagnostics import Error
from irnb.support.registry import DEFAULT_TARGET

_MAX_SHOWN = 5
_DEFAULT_COUNT = 100


@dataclass(frozen=True, slots=True)
class _Case:
    """One program, which is the user's or is generated from a seed, and what is to be done with it."""

    program: Workload | int
    size: int
    passes: tuple[Pass, ...]
    targets: tuple[str, ...]
    timeout: float

    def experiments(self) -> Iterator[Experiment]:
        """One for each call. A user's program may be C, so it is read for each target."""
        if isinstance(self.program, int):
            generated = generate(self.program, self.size)
            module = generated.module()
            for args in generated.inputs:
                yield self._experiment(module, Invocation(ENTRY, args), self.targets)
            return
        for target in self.targets or (DEFAULT_TARGET,):
            module, calls = self.program.load(target)
            for call in calls:
                yield self._experiment(module, call, (target,) if self.targets else ())

    def _experiment(self, module: Module, call: Invocation, targets: tuple[str, ...]) -> Experiment:
        """In a task, the limit of the whole comes before that of any one pass."""
        return Experiment(module, call, self.passes, targets, pass_seconds=2 * self.timeout)


@dataclass(frozen=True, slots=True)
class Finding:
    """A program that went wrong when it was given `args`.

    A generated one has a `seed`, and its function is `test`. One of the user's has a name in `program`.
    """

    seed: int | None
    args: tuple[object, ...]
    culprit: str
    reason: str
    program: str
    _case: _Case
    _number: int | None  # of the experiment; None if the task itself failed

    def __repr__(self) -> str:
        return f"{self.program}: {self.culprit}: {self.reason.splitlines()[0]}"

    @property
    def module(self) -> Module:
        return self._experiment().module

    def blame(self) -> Blame:
        """Find it again, in this process, to look at or to hand to `irnb.reduce`."""
        experiment = self._experiment()
        if self._number is None:  # the whole limit has been waited for once already
            experiment = replace(experiment, pass_seconds=max(1, self._case.timeout / 6))
        return investigate(experiment)

    def _experiment(self) -> Experiment:
        return list(self._case.experiments())[self._number or 0]


@dataclass(frozen=True, slots=True)
class Fuzzing:
    """Of `count` programs, the passes `changed` so many; only those tested anything.

    If some of the passes are the user's own, only theirs count. `skipped` says, by name, why a program of
    the user's could not be checked. Those are not counted, nor what was left when it was `interrupted`.
    """

    count: int
    changed: int
    failures: list[Finding]
    skipped: dict[str, str] = field(default_factory=dict, hash=False)
    interrupted: bool = False
    record: Record = field(default_factory=dict, hash=False)

    @property
    def summary(self) -> str:
        if self.failures:
            text = f"{len(self.failures)} of {self.count} programs went wrong"
        elif not self.changed:
            text = f"the passes changed none of {self.count} programs, so they are untested"
        else:
            text = f"none of {self.count} programs went wrong; the passes changed {self.changed} of them"
        text += f"; {len(self.skipped)} more could not be checked" if self.skipped else ""
        return text + (" (interrupted)" if self.interrupted else "")

    def __repr__(self) -> str:
        skipped = [f"{name}: {reason.splitlines()[0]}" for name, reason in self.skipped.items()]
        shown = [*self.failures[:_MAX_SHOWN], *skipped[:_MAX_SHOWN]]
        return "\n".join([self.summary, *(f"  {each}" for each in shown)])


def fuzz(
    passes: Pipeline,
    count: int | None = None,
    *,
    programs: Programs = None,
    seed: int = 0,
    size: int = 100,
    target: str | Sequence[str] = (),
    executor: Executor | None = None,
    timeout: float = 60.0,
    progress: bool = True,
) -> Fuzzing:
    """Run the passes on `count` generated programs, from `seed` on, and compare on the interpreter.

    `programs` are your own, given as to `compare`. `count` is by default 100, or none beside those.
    With `target`, the machine code is compared too; a machine pass or an allocator is tried on every
    target unless you name some. Each program may take `timeout` seconds. Ctrl-C gives what has been
    found so far.
    """
    if count is None:
        count = _DEFAULT_COUNT if programs is None else 0
    if not all(isinstance(n, int) for n in (count, seed, size)) or size < 1 or count < (0 if programs else 1):
        hint = "" if isinstance(count, int | float) else "give your own programs as programs=[...]"
        raise Error("count and size must be whole numbers above zero, and seed a whole number", hint=hint)
    resolved, targets = tuple(resolve(passes)), target_names(target)
    if not targets and any(map(is_for_back_end, resolved)):
        targets = TARGET_NAMES
    done: list[tuple[_Case, _Trial | Failure]] = []
    record: Record = {}
    with Workers(executor, timeout, "fuzz", 0, progress) as workers:
        own = [] if programs is None else workloads(programs, targets or (DEFAULT_TARGET,))
        record = record_of(programs={each.name: each.description for each in own}, targets=list(targets))
        record |= {"passes": step_names(resolved), "seed": seed, "count": count, "size": size}
        chosen: list[Workload | int] = [*own, *range(seed, seed + count)]
        cases = [_Case(each, size, resolved, targets, timeout) for each in chosen]
        workers.expect(len(cases))
        done = list(zip(cases, workers.map([partial(_try, case) for case in cases]), strict=True))
    trials = [(case, _trial_of(case, result)) for case, result in done if result is not UNFINISHED]
    skipped = {_name(case): trial.obstacle for case, trial in trials if trial.obstacle}
    failures = [_finding(case, trial.fault) for case, trial in trials if trial.fault]
    changed = sum(1 for _, trial in trials if trial.is_changed)
    return Fuzzing(len(trials) - len(skipped), changed, failures, skipped, workers.interrupted, record)


@dataclass(frozen=True, slots=True)
class _Fault:
    number: int | None
    args: tuple[object, ...]
    culprit: str
    reason: str


@dataclass(frozen=True, slots=True)
class _Trial:
    is_changed: bool = False
    fault: _Fault | None = None
    obstacle: str = ""  # why nothing could be checked


def _name(case: _Case) -> str:
    return f"seed {case.program}" if isinstance(case.program, int) else case.program.name


def _finding(case: _Case, fault: _Fault) -> Finding:
    seed = case.program if isinstance(case.program, int) else None
    return Finding(seed, fault.args, fault.culprit, fault.reason, _name(case), case, fault.number)


def _trial_of(case: _Case, result: _Trial | Failure) -> _Trial:
    if not isinstance(result, Failure):
        return result
    if isinstance(case.program, int):
        return _Trial(
            fault=_Fault(None, generate(case.program, case.size).inputs[0], "the passes", result.message)
        )
    return _Trial(fault=_Fault(None, (), "the passes or the program", result.message))


def _try(case: _Case) -> _Trial:
    own = [each for each in case.passes if not is_built_in(each)] or case.passes
    try:
        experiments = list(case.experiments())
    except Error as error:
        return _Trial(obstacle=str(error))
    traces: dict[Module, Trace] = {}
    fault, reason = None, ""
    for number, experiment in enumerate(experiments):
        found = investigate(experiment, traces.get(experiment.module))
        reason = found.reason
        if found._trace is not None:
            traces[experiment.module] = found._trace
        if found.culprit is not None:
            fault = _Fault(number, tuple(experiment.call.argv or experiment.call.args), found.culprit, reason)
            break
    if not traces and not isinstance(case.program, int):
        return _Trial(obstacle=reason)
    is_changed = any(_is_changed(trace, own) for trace in traces.values())
    if not is_changed and fault is None:
        is_changed = any(_changes_machine_code(trace.module, case.targets) for trace in traces.values())
    return _Trial(is_changed, fault)


def _changes_machine_code(module: Module, targets: Sequence[str]) -> bool:
    """Whether a user's step of the back end does anything, as an allocator always does."""
    rows = [step.row for step in own_steps(module)]
    if any(row.allocates for row in rows):
        return True
    names = {row.name for row in rows}
    for target in targets if names else ():
        steps = trace_back_end(for_target(module, target), target_named(target))
        if any(step.changes for step in steps if step.name in names):
            return True
    return False


def _is_changed(trace: Trace, own: Sequence[Pass]) -> bool:
    """A change of form, which the manager makes for a pass, is not the pass's own doing."""
    passes = {each.name: each for each in own}
    for old, step in zip([trace.original, *(step.module for step in trace.steps)], trace.steps, strict=False):
        if step.name in passes and step.module is not old and str(step.module) != str(old):
            # A step of rules also tidies up, which tests none of them.
            stage = stage_of(passes[step.name])
            reasons = {each.reason for each in step.changes}
            if stage is None or any(rule.name in reasons for rule in stage.allowed):
                return True
    return False
