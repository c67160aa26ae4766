"""`irnb.compare`: what pipelines buy, over programs and targets."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from statistics import geometric_mean
from typing import TYPE_CHECKING, TypeAlias, TypeVar, cast, overload

from irnb.api import guided
from irnb.codegen.target import DEFAULT_TARGETS
from irnb.driver.pipelines import MakesPass, Pipeline, resolve
from irnb.passes.profile.counts import Profile
from irnb.research.bugs.blaming import target_names
from irnb.research.experiments import confidence, tables
from irnb.research.experiments.external import External
from irnb.research.experiments.measuring import (
    ESTIMATES,
    METRICS,
    Compiler,
    Method,
    Row,
    check_metric,
    cost,
    measure,
    reference_outcomes,
)
from irnb.research.experiments.workloads import Programs, Workload, distinct, workloads
from irnb.research.record import Record, record_of, step_names
from irnb.research.workers import UNFINISHED, Failure, Workers
from irnb.runtime.engines import host_target
from irnb.runtime.model.parameters import Model
from irnb.support.diagnostics import Error

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Column: TypeAlias = "Pipeline | External | Mapping[str, Pipeline]"
ByProgram: TypeAlias = Mapping[str, Compiler]
_Part = TypeVar("_Part")


@dataclass(frozen=True, slots=True)
class Comparison:
    """`rows` has one for each program, target and pipeline. Ratios are to the first pipeline.

    One that was `interrupted` has only the rows that were finished. `record` says how it was made.
    """

    rows: list[Row]
    interrupted: bool = False
    record: Record = field(default_factory=dict, hash=False)
    _pipelines: tuple[str, ...] = ()

    @property
    def failures(self) -> list[Row]:
        return [row for row in self.rows if row.error is not None]

    def geomean(self, metric: str = "instructions") -> dict[tuple[str, str], float]:
        """The mean ratio by pipeline and target, over the programs that no pipeline fails on."""
        return {
            key: geometric_mean(cost(row, metric) / cost(first, metric) for row, first in pairs)
            for key, pairs in self._pairs(metric).items()
        }

    def intervals(self, metric: str) -> dict[tuple[str, str], tuple[float, float]]:
        """The 95% confidence interval of each of `geomean`'s ratios of times, but the first pipeline's."""
        found = {}
        for key, pairs in self._pairs(metric).items():
            factors = [
                (each.samples.get(metric, ()), sign / len(pairs))
                for row, first in pairs
                if row is not first
                for each, sign in ((row, 1), (first, -1))
            ]
            if (interval := confidence.interval(factors)) is not None:
                found[key] = interval
        return found

    @overload
    def csv(self) -> str: ...

    @overload
    def csv(self, path: str | os.PathLike[str]) -> None: ...

    def csv(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """The rows as CSV. With `path`, they are written to that file instead."""
        return tables.deliver(tables.csv_text(self.rows), path)

    @overload
    def latex(self, metric: str = ..., target: str | None = ...) -> str: ...

    @overload
    def latex(self, metric: str = ..., target: str | None = ..., *, path: str | os.PathLike[str]) -> None: ...

    def latex(
        self,
        metric: str = "instructions",
        target: str | None = None,
        *,
        path: str | os.PathLike[str] | None = None,
    ) -> str | None:
        """One metric as a LaTeX `tabular`, for one target or all. With `path`, it goes to that file."""
        self._check_has(metric)
        targets = list(dict.fromkeys(row.target for row in self.rows))
        if target is not None and target not in targets:
            raise Error(f"the comparison has no target {target}", hint="it has " + ", ".join(targets))
        return tables.deliver(tables.latex_text(self, metric, targets if target is None else [target]), path)

    def chart(self, metric: str = "instructions", target: str | None = None, ax: Axes | None = None) -> Axes:
        """Bars of the ratios for one target, by default the first, with their geometric mean."""
        from matplotlib import pyplot

        self._check_has(metric)
        target = target or next((row.target for row in self.rows), "any target")
        ratios = {key[:2]: ratio for key, ratio in self._ratios(metric).items() if key[2] == target}
        if not ratios:
            raise Error(f"no program has a figure of {metric} on {target} for every pipeline")
        programs, pipelines = (list(dict.fromkeys(key[n] for key in ratios)) for n in (0, 1))
        if ax is None:
            width = min(24, max(6, 0.3 * (len(programs) + 1) * (len(pipelines) + 1)))
            ax = pyplot.subplots(figsize=(width, 3.4), layout="constrained")[1]
        step, means = 0.8 / len(pipelines), self.geomean(metric)
        bars = []
        for n, pipeline in enumerate(pipelines):
            heights = [*(ratios[program, pipeline] for program in programs), means[pipeline, target]]
            bars.append(ax.bar([x - 0.4 + step * (n + 0.5) for x in range(len(heights))], heights, step))
            ax.bar_label(bars[-1], [""] * len(programs) + [f"{heights[-1]:.2f}"], fontsize="x-small")
        ax.set_xticks(range(len(programs) + 1), [*map(_plain, programs), "geomean"], rotation=30, ha="right")
        ax.set_ylabel(f"relative to {_plain(pipelines[0])}")
        ax.set_title(f"{METRICS[metric].capitalize()} on {target} (lower is better)")
        ax.axhline(1, color="grey", linewidth=0.6)
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(bars, map(_plain, pipelines), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        return ax

    def __repr__(self) -> str:
        note = f"interrupted after {len(self.rows)} rows\n" if self.interrupted else ""
        return note + tables.plain_text(self)

    def _check_has(self, metric: str) -> None:
        check_metric(metric)
        if metric in ESTIMATES and not self.record.get("model"):
            raise Error(f"only a model gives {metric}", hint="compare with model=irnb.Model()")

    def _pairs(self, metric: str) -> dict[tuple[str, str], list[tuple[Row, Row]]]:
        """By pipeline and target, each row that has a ratio, with the first row of its program."""
        self._check_has(metric)
        groups: dict[tuple[str, str], list[Row]] = {}
        for row in self.rows:
            groups.setdefault((row.program, row.target), []).append(row)
        pairs: dict[tuple[str, str], list[tuple[Row, Row]]] = {}
        for rows in groups.values():
            measured = [row for row in rows if getattr(row, metric) is not None]
            is_whole = len(rows) >= len(self._pipelines) and not any(row.error for row in rows)
            if is_whole and rows[0] in measured and all(cost(row, metric) for row in measured):
                for row in measured:
                    pairs.setdefault((row.pipeline, row.target), []).append((row, rows[0]))
        return pairs

    def _ratios(self, metric: str) -> dict[tuple[str, str, str], float]:
        return {
            (row.program, row.pipeline, row.target): cost(row, metric) / cost(first, metric)
            for pairs in self._pairs(metric).values()
            for row, first in pairs
        }


def compare(
    programs: Programs = None,
    pipelines: str | External | Iterable[Column] | Mapping[str, Column] = ("O0", "O1", "O2"),
    targets: str | Sequence[str] = DEFAULT_TARGETS,
    *,
    native: bool = False,
    model: Model | None = None,
    repeats: int = 5,
    registers: int | None = None,
    profile: Profile | Mapping[str, Profile] | None = None,
    executor: Executor | None = None,
    timeout: float = 300.0,
    progress: bool = True,
) -> Comparison:
    """Compile and run each program with each pipeline for each target, checking that results agree.

    A program is a module, text, a path, `(program, function, *args)`, or an `irnb.Program`, which may have
    several files, a command line and input. None is the set that comes with irnb. A pipeline may be
    another compiler, from `irnb.external`. Programs and pipelines may be dicts, for their labels.

    With `native`, the host's own target is also timed, and with a `model` there are its estimates. Each
    time is taken `repeats` times. `registers` and `profile` hold for all of irnb's own pipelines.
    Where programs need their own, a profile or a pipeline may be a dict by the labels of the programs.

    A failure, or a row that takes over `timeout` seconds, is a row too. Ctrl-C gives the rows so far.
    """
    machines, method = target_names(targets), Method(native, model, repeats, registers)
    columns = _labelled(pipelines)
    if not columns or not machines:
        raise Error("a comparison needs at least one pipeline and one target")
    if native and host_target() not in machines:
        raise Error(f"native times need this machine's own target, {host_target()}, among the targets")
    rows: list[Row] = []
    record: Record = {}
    with Workers(executor, timeout, "compare", 0, progress, alone=native) as workers:
        chosen = workloads(programs, machines)
        names = [each.name for each in chosen]
        labelled = {label: _compilers(each, profile, names) for label, each in columns.items()}
        described = {label: _description(each, machines) for label, each in labelled.items()}
        record = study_record(chosen, machines, method, pipelines=described)
        workers.expect(len(chosen) * len(machines) * (len(labelled) + 1))
        rows = Study(workers, chosen, machines, method).rows(labelled)
    finished = [row for row in rows if row.error != UNFINISHED.message]
    return Comparison(finished, workers.interrupted, record, tuple(columns))


class Study:
    """Programs on targets, whose right results are found once."""

    def __init__(
        self, workers: Workers, chosen: Sequence[Workload], targets: Sequence[str], method: Method
    ) -> None:
        self.workers, self.method = workers, method
        self.cases = [(workload, target) for workload in chosen for target in targets]
        self.expected = workers.map([partial(reference_outcomes, *case) for case in self.cases])

    def rows(self, pipelines: Mapping[str, Compiler | ByProgram]) -> list[Row]:
        jobs = [
            (workload, label, each[workload.name] if isinstance(each, Mapping) else each, target, expected)
            for (workload, target), expected in zip(self.cases, self.expected, strict=True)
            for label, each in pipelines.items()
        ]
        results = self.workers.map([partial(measure, *job, self.method) for job in jobs])
        return [
            Row(workload.name, label, target, error=result.message) if isinstance(result, Failure) else result
            for (workload, label, _, target, _), result in zip(jobs, results, strict=True)
        ]


def study_record(
    chosen: Sequence[Workload], targets: Sequence[str], method: Method, **more: object
) -> Record:
    programs = {each.name: each.description for each in chosen}
    return record_of(programs=programs, targets=list(targets), **asdict(method), **more)


def _description(compiler: Compiler | ByProgram, targets: Sequence[str]) -> object:
    if isinstance(compiler, Mapping):
        return {name: _description(each, targets) for name, each in compiler.items()}
    if not isinstance(compiler, External):
        return step_names(compiler)
    versions = {}
    for target in targets:
        with suppress(Error):  # its rows will say that there is no compiler for this target
            versions[target] = compiler.version_for(target)
    return {"command": compiler.name, "versions": versions}


def _labelled(pipelines: str | External | Iterable[Column] | Mapping[str, Column]) -> dict[str, Column]:
    if not isinstance(pipelines, Mapping):
        is_one = isinstance(pipelines, str | MakesPass) or not isinstance(pipelines, Iterable)
        listed: list[Column] = [pipelines] if is_one else [*pipelines]  # type: ignore[list-item, misc]
        pipelines = dict(zip(distinct(map(label_of, listed)), listed, strict=True))
    return {str(label): each for label, each in pipelines.items()}


def _compilers(
    column: Column, profile: Profile | Mapping[str, Profile] | None, programs: Sequence[str]
) -> Compiler | ByProgram:
    if isinstance(column, External):
        return column
    if isinstance(profile, list | tuple):
        raise Error("several profiles go in a dict, by the labels of the programs: " + ", ".join(programs))
    if not isinstance(column, Mapping) and not isinstance(profile, Mapping):
        return resolve(guided(column, profile))
    passes = column if isinstance(column, Mapping) else resolve(column)  # It may be an iterator.
    return {
        name: resolve(guided(_own(passes, name, "pipeline"), _own(profile, name, "profile")))
        for name in programs
    }


def _own(given: _Part | Mapping[str, _Part], program: str, what: str) -> _Part:
    if not isinstance(given, Mapping):
        return given
    if program not in given:
        hint = f"the dict has {', '.join(map(str, given)) or 'nothing'}; a dict of programs gives them labels"
        raise Error(f"there is no {what} for the program {program}", hint=hint)
    return cast("_Part", given[program])


def label_of(pipeline: object) -> str:
    if isinstance(pipeline, list | tuple):
        return ",".join(map(label_of, pipeline)) or "O0"
    return str(getattr(pipeline, "name", pipeline))


def _plain(text: str) -> str:
    """Matplotlib would read what is between two dollar signs as mathematics."""
    return text.replace("$", r"\$")
