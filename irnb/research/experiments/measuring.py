"""One row of a study: a program is compiled in one way, run, checked and measured."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Final, TypeAlias, TypeVar

from irnb import api
from irnb.ir.module import Module
from irnb.ir.origin.recipe import Recipe
from irnb.passes.base import Pass
from irnb.research.behaviour.observation import Observation
from irnb.research.behaviour.reference import Judgement, Reference
from irnb.research.experiments import confidence
from irnb.research.experiments.external import External, ForeignExecutable
from irnb.research.experiments.workloads import Workload
from irnb.research.workers import Failure
from irnb.runtime.engines import check_choice, host_target
from irnb.runtime.executable import Executable
from irnb.runtime.model.parameters import Model, check_model
from irnb.runtime.process import Limits, Result, World
from irnb.support.diagnostics import Error, Trap, did_you_mean

Compiler: TypeAlias = Sequence[Pass] | External

METRICS: Final = {
    "instructions": "executed instructions",
    "cycles": "estimated cycles",
    "cache_misses": "estimated cache misses",
    "mispredictions": "estimated mispredictions",
    "code_size": "code bytes",
    "spills": "spills",
    "compile_seconds": "compile time",
    "native_seconds": "native time",
}
ESTIMATES: Final = ("cycles", "cache_misses", "mispredictions")
TIMES: Final = ("compile_seconds", "native_seconds")
_OFTEN_ZERO: Final = ("spills", "cache_misses", "mispredictions")
_INTERPRETED: Final = 3_000_000  # instructions; beyond them, unoptimized machine code is the reference
_SHORTEST: Final = 1e-9  # seconds; a coarse clock may read the same twice
_Made = TypeVar("_Made")


@dataclass(frozen=True, slots=True)
class Method:
    """How rows are measured. Each time is taken `repeats` times."""

    native: bool = False
    model: Model | None = None
    repeats: int = 1
    registers: int | None = None

    def __post_init__(self) -> None:
        check_model(self.model)
        if isinstance(self.repeats, bool) or not isinstance(self.repeats, int) or self.repeats < 1:
            raise Error(f"repeats must be a whole number above zero, not {self.repeats!r}")


@dataclass(frozen=True, slots=True)
class Row:
    """One program through one pipeline for one target. With an `error`, the numbers are None.

    A time is the geometric mean of those in `samples`, which has them by the name of the metric.
    """

    program: str
    pipeline: str
    target: str
    instructions: int | None = None
    code_size: int | None = None
    spills: int | None = None
    compile_seconds: float | None = None
    native_seconds: float | None = None
    error: str | None = None
    cycles: int | None = None
    cache_misses: int | None = None
    mispredictions: int | None = None
    samples: dict[str, list[float]] = field(default_factory=dict, hash=False, repr=False)

    def interval(self, metric: str) -> tuple[float, float] | None:
        """The 95% confidence interval of a time, if it was taken more than once."""
        check_metric(metric)
        return confidence.interval([(self.samples.get(metric, ()), 1)])


def check_metric(metric: str) -> None:
    if str(metric) not in METRICS:
        hint = did_you_mean(str(metric), METRICS) or "there are " + ", ".join(METRICS)
        raise Error(f"unknown metric {metric}", hint=hint)


def cost(row: Row, metric: str) -> float:
    """What ratios are taken of. For a count that is often zero, it is one more."""
    return float(getattr(row, metric)) + (1 if metric in _OFTEN_ZERO else 0)


@dataclass(frozen=True, slots=True)
class Expected:
    """A `Reference` without its module, to go to another process."""

    seen: Observation
    target: str | None


def reference_outcomes(workload: Workload, target: str) -> list[Expected]:
    module, calls = workload.load(target)
    expected = []
    for call in calls:
        reference = Reference.interpreted(module, call, _INTERPRETED)
        if reference.seen.is_too_long:
            reference = Reference.compiled(module, call, target)
        if not isinstance(reference.seen.result, Result):
            raise Error(f"{call} fails before any pass has run: {reference.outcome.ending}")
        expected.append(Expected(reference.seen, reference.target))
    return expected


def measure(
    workload: Workload,
    label: str,
    compiler: Compiler,
    target: str,
    expected: Sequence[Expected] | Failure,
    method: Method,
) -> Row | Failure:
    if isinstance(expected, Failure):
        return expected
    module, calls = workload.load(target)
    if workload.c_files:  # Its text has lost them, and both a profile and another compiler ask for them.
        module.recipe = Recipe(lambda other: workload.load(other)[0], files=workload.c_files)
    references = [
        Reference(module, call, each.seen, each.target) for call, each in zip(calls, expected, strict=True)
    ]
    program: Executable | ForeignExecutable
    if isinstance(compiler, External):
        files = module.recipe.files if module.recipe else ()
        objects, seconds = _timed(lambda: compiler.objects(module, files, target), time.perf_counter, method)
        program = ForeignExecutable(module, objects, target, [call.name for call in calls])
        code_size, spills = program.code_size, None
    else:
        program, seconds = _timed(lambda: _build(module, compiler, target, method), time.thread_time, method)
        code_size, spills = len(program.code), program._spills
    results = [_checked(each, each.judge(program, each.allowance, model=method.model)) for each in references]
    samples = {"compile_seconds": seconds}
    if method.native and target == host_target():
        check_choice(target, True, Limits(), World())
        samples["native_seconds"] = [_native_time(program, references) for _ in range(method.repeats)]
    figures = {metric: geometric_mean(times) for metric, times in samples.items()}
    for metric in ("instructions", *(ESTIMATES if method.model else ())):
        figures[metric] = sum(getattr(result, metric) for result in results)
    return Row(workload.name, label, target, code_size=code_size, spills=spills, samples=samples, **figures)  # type: ignore[arg-type]


def _build(module: Module, passes: Sequence[Pass], target: str, method: Method) -> Executable:
    return Executable(api.optimize(module, passes), target, method.registers)


def _timed(
    make: Callable[[], _Made], clock: Callable[[], float], method: Method
) -> tuple[_Made, list[float]]:
    """A first compilation pays for imports and fills the encoder's table, so it is not timed."""
    made, seconds = make(), []
    for _ in range(method.repeats):
        start = clock()
        made = make()
        seconds.append(max(clock() - start, _SHORTEST))
    return made, seconds


def _native_time(program: Executable | ForeignExecutable, references: Sequence[Reference]) -> float:
    results = [_checked(each, each.judge(program, None, native=True)) for each in references]
    return max(sum(result.seconds or 0.0 for result in results), _SHORTEST)


def _checked(reference: Reference, judgement: Judgement) -> Result:
    if problem := judgement.complaint():
        raise Error(f"wrong result of {reference.call}; {problem}")
    if isinstance(judgement.seen.result, Trap):  # as it may, by what is unspecified
        raise judgement.seen.result
    return judgement.seen.result
