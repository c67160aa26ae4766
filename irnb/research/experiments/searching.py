"""`irnb.search`: a better order of passes and better options for them, by mutating the best one so far.

It climbs a hill: passes are inserted, removed, moved and repeated, options are scaled, and what
measures better is kept.
"""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from random import Random
from statistics import geometric_mean

from irnb.driver.pipelines import Pipeline, is_built_in, resolve
from irnb.driver.table import PASSES
from irnb.passes.base import Pass
from irnb.research.bugs.blaming import target_names
from irnb.research.experiments.comparison import Study, study_record
from irnb.research.experiments.measuring import ESTIMATES, METRICS, TIMES, Method, Row, check_metric, cost
from irnb.research.experiments.tuning import Tuner
from irnb.research.experiments.workloads import Programs, workloads
from irnb.research.record import Record, step_names
from irnb.research.workers import UNFINISHED, Workers
from irnb.runtime.model.parameters import Model
from irnb.support.diagnostics import Error
from irnb.support.names import listed
from irnb.support.registry import DEFAULT_TARGET

_BROOD = 6  # orders tried side by side. It is fixed, so that the result does not depend on the workers
_ATTEMPTS = 200
_TUNING = 0.25  # the share of the mutations that change an option, where the order may change too


@dataclass(frozen=True, slots=True)
class Trial:
    """`score` is the geometric mean of the ratios to the starting pipeline, or None with an `error`."""

    passes: tuple[str, ...]
    score: float | None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Search:
    """`passes` is the best pipeline found, ready for `irnb.optimize`. The first trial is the start."""

    passes: list[str | Pass]
    score: float
    metric: str
    trials: list[Trial]
    interrupted: bool = False
    record: Record = field(default_factory=dict, hash=False)

    def __repr__(self) -> str:
        names = ",".join(each if isinstance(each, str) else each.name for each in self.passes)
        failed = sum(trial.error is not None for trial in self.trials)
        tried = f"{len(self.trials)} orders tried" + (f", of which {failed} failed" if failed else "")
        tried += ", and then it was interrupted" if self.interrupted else ""
        return f"{self.score:.3f}× the {METRICS[self.metric]} of the start; {tried}\n{names or 'O0'}"


def search(
    programs: Programs = None,
    *,
    budget: int = 30,
    start: Pipeline = "O2",
    passes: Pipeline | None = None,
    tune: str | Sequence[str] | None = None,
    target: str = DEFAULT_TARGET,
    metric: str = "instructions",
    model: Model | None = None,
    repeats: int = 5,
    seed: int = 0,
    executor: Executor | None = None,
    timeout: float = 300.0,
    progress: bool = True,
) -> Search:
    """Try at most `budget` orders of passes, `start` among them, and give the one with the least `metric`.

    New steps are drawn from `passes`: by default, the built-in ones and those of `start`. An order
    that changes any result is never chosen. Programs are given as to `compare`, and so are `model` and
    `repeats`, for the metrics that need them. Ctrl-C gives the best so far.

    `tune` names the options to change, such as "inline.threshold", or "inline" for all of that pass's.
    With it, the order of the passes stays as it is, unless `passes` is given too.
    """
    check_metric(metric)
    if not isinstance(budget, int) or budget < 1:
        raise Error(f"budget is the number of orders to try, and must be at least 1, not {budget!r}")
    targets = target_names(target)
    best = resolve(start)
    if model is None and metric in ESTIMATES:
        model = Model()
    method = Method(metric == "native_seconds", model, repeats if metric in TIMES else 1)
    offered = [*PASSES.values(), *best] if passes is None else _separately(passes)
    pool, random = list({each.name: each for each in offered}.values()), Random(seed)
    tuner = Tuner(tune, best if passes is None else [*best, *pool])
    if tune and passes is None:
        pool = []
    if not (pool or tuner.tunable(best)) or not targets:
        raise Error("a search needs a target, and passes to draw from or options to tune")
    record: Record = {}
    trials: dict[tuple[str, ...], Trial] = {}
    settings = {"start": step_names(best), "passes": step_names(pool), "tune": tune and listed(tune)}
    score = 1.0
    with Workers(executor, timeout, "search", 0, progress, alone=method.native) as workers:
        chosen = workloads(programs, targets)
        record = study_record(chosen, targets, method, metric=metric, budget=budget, seed=seed, **settings)
        workers.expect(len(chosen) * len(targets) * (budget + 1))
        study = Study(workers, chosen, targets, method)
        baseline = study.rows({"start": best})
        if not workers.interrupted:
            baseline = _keep_usable(study, baseline, metric)
            trials[_names(best)] = Trial(_names(best), score)
        while len(trials) < budget and not workers.interrupted:
            mutants = (_mutated(best, pool, tuner, random) for _ in range(_ATTEMPTS))
            fresh = {_names(each): each for each in mutants if _names(each) not in trials}
            brood = dict(list(fresh.items())[: min(_BROOD, budget - len(trials))])
            if not brood:
                break
            rows = study.rows({str(n): each for n, each in enumerate(brood.values())})
            for n, (names, order) in enumerate(brood.items()):
                if any(row.error == UNFINISHED.message for row in rows[n :: len(brood)]):
                    continue
                trial = trials[names] = _judge(names, rows[n :: len(brood)], baseline, metric)
                if trial.score is not None and (trial.score, len(order)) < (score, len(best)):
                    best, score = order, trial.score
    found: list[str | Pass] = [each.name if is_built_in(each) else each for each in best]
    return Search(found, score, metric, list(trials.values()), workers.interrupted, record)


def _keep_usable(study: Study, baseline: list[Row], metric: str) -> list[Row]:
    """Drop the programs for which the start gives no figure, from the study and from its rows."""
    usable = [n for n, row in enumerate(baseline) if getattr(row, metric) is not None]
    if not usable:
        raise Error(
            f"the starting pipeline gives no {METRICS[metric]}: {baseline[0].error or 'not on this host'}"
        )
    study.cases, study.expected = [study.cases[n] for n in usable], [study.expected[n] for n in usable]
    return [baseline[n] for n in usable]


def _separately(passes: Pipeline) -> list[Pass]:
    """Rules that are offered side by side are still separate steps."""
    if isinstance(passes, list | tuple):
        return [each for item in passes for each in resolve(item)]
    return resolve(passes)


def _names(order: Sequence[Pass]) -> tuple[str, ...]:
    return tuple(each.name for each in order)


def _judge(names: tuple[str, ...], rows: list[Row], baseline: list[Row], metric: str) -> Trial:
    if (failed := next((row for row in rows if row.error), None)) is not None:
        return Trial(names, None, f"{failed.program}: {failed.error}")
    pairs = zip(rows, baseline, strict=True)
    return Trial(names, geometric_mean(cost(a, metric) / cost(b, metric) for a, b in pairs))


def _mutated(order: Sequence[Pass], pool: Sequence[Pass], tuner: Tuner, random: Random) -> list[Pass]:
    changed = list(order)
    for _ in range(random.choice((1, 1, 2, 3))):
        if tuner.tunable(changed) and (not pool or random.random() < _TUNING):
            tuner.mutate(changed, random)
            continue
        kind = random.choice(("insert", "insert", "remove", "move", "repeat")) if changed else "insert"
        at = random.randrange(len(changed) + 1 if kind == "insert" else len(changed))
        if kind == "insert":
            changed.insert(at, random.choice(pool))
            continue
        stretch = changed[at : at + (random.randint(1, 4) if kind == "repeat" else 1)]
        if kind != "repeat":
            del changed[at]
        if kind != "remove":
            to = random.randint(0, len(changed))
            changed[to:to] = stretch
    return changed
