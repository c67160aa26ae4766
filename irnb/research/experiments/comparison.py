"""`irnb.compare`: what pipelines buy, over programs and targets."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import astuple, dataclass, fields
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import TYPE_CHECKING, Final, overload

from irnb.codegen.target import DEFAULT_TARGETS
from irnb.driver.pipelines import MakesPass, Pipeline, resolve
from irnb.passes.base import Pass
from irnb.research.bugs.blaming import target_names
from irnb.research.experiments.workloads import (
    Programs,
    Row,
    Workload,
    distinct,
    measure,
    reference_outcomes,
    workloads,
)
from irnb.research.workers import Failure, Workers
from irnb.runtime.engines import host_target
from irnb.support.diagnostics import Error, did_you_mean

if TYPE_CHECKING:
    from matplotlib.axes import Axes

METRICS: Final = {
    "instructions": "executed instructions",
    "code_size": "code bytes",
    "spills": "spills",
    "compile_seconds": "compile time",
    "native_seconds": "native time",
}


@dataclass(frozen=True, slots=True)
class Comparison:
    """`rows` has one for each program, target and pipeline. Ratios are to the first pipeline."""

    rows: list[Row]

    @property
    def failures(self) -> list[Row]:
        return [row for row in self.rows if row.error is not None]

    def geomean(self, metric: str = "instructions") -> dict[tuple[str, str], float]:
        """The mean ratio by pipeline and target, over the programs that no pipeline fails on."""
        ratios: dict[tuple[str, str], list[float]] = {}
        for (_, pipeline, target), ratio in self._ratios(metric).items():
            ratios.setdefault((pipeline, target), []).append(ratio)
        return {key: geometric_mean(each) for key, each in ratios.items()}

    @overload
    def csv(self) -> str: ...

    @overload
    def csv(self, path: str | os.PathLike[str]) -> None: ...

    def csv(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """The rows as CSV. With `path`, they are written to that file instead."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerows([[each.name for each in fields(Row)], *map(astuple, self.rows)])
        if path is None:
            return text.getvalue()
        try:
            Path(path).write_text(text.getvalue(), "utf-8", "replace")
        except OSError as error:
            raise Error(f"cannot write {os.fspath(path)}: {error.strerror}") from None
        return None

    def chart(self, metric: str = "instructions", target: str | None = None, ax: Axes | None = None) -> Axes:
        """Bars of the ratios for one target, by default the first, with their geometric mean."""
        from matplotlib import pyplot

        target = target or self.rows[0].target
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
        lines = self._lines()
        widths = [max(len(line[n]) for line in lines if len(line) > 4 or n < 3) for n in range(len(lines[0]))]
        return "\n".join(
            "  ".join(
                text.ljust(widths[n]) if n < 3 or len(line) == 4 else text.rjust(widths[n])
                for n, text in enumerate(line)
            ).rstrip()
            for line in lines
        )

    def _ratios(self, metric: str) -> dict[tuple[str, str, str], float]:
        check_metric(metric)
        groups: dict[tuple[str, str], list[Row]] = {}
        for row in self.rows:
            groups.setdefault((row.program, row.target), []).append(row)
        ratios: dict[tuple[str, str, str], float] = {}
        for rows in groups.values():
            figures = [cost(row, metric) for row in rows if getattr(row, metric) is not None]
            if len(figures) == len(rows) and all(figures):
                ratios |= {
                    (r.program, r.pipeline, r.target): n / figures[0]
                    for r, n in zip(rows, figures, strict=True)
                }
        return ratios

    def _lines(self) -> list[list[str]]:
        """A heading, the rows and the means, as text. A failure has one cell for all its figures."""
        metrics = [
            m for m in METRICS if m != "native_seconds" or any(row.native_seconds for row in self.rows)
        ]
        lines = [["program", "target", "pipeline", *(METRICS[metric] for metric in metrics)]]
        for row in self.rows:
            figures = [row.error.split("\n")[0]] if row.error else [_figure(getattr(row, m)) for m in metrics]
            lines.append([row.program, row.target, row.pipeline, *figures])
        means = [self.geomean(metric) for metric in metrics]
        for key in means[0]:
            lines.append(
                ["geomean", *key[::-1], *(f"{each[key]:.3f}×" if key in each else "" for each in means)]
            )
        return lines


def compare(
    programs: Programs = None,
    pipelines: str | Iterable[Pipeline] | Mapping[str, Pipeline] = ("O0", "O1", "O2"),
    targets: str | Sequence[str] = DEFAULT_TARGETS,
    *,
    native: bool = False,
    executor: Executor | None = None,
    timeout: float = 300.0,
    progress: bool = True,
) -> Comparison:
    """Compile and run each program with each pipeline for each target, checking that results agree.

    A program is a module, text, a path, `(program, function, *args)`, or an `irnb.Program`, which may have
    several files, a command line and input. None is the set that comes with irnb.

    Programs and pipelines may be dicts, for their labels. With `native`, the host's own
    target is also timed. A failure, or a row that takes over `timeout` seconds, is a row too.
    """
    machines = target_names(targets)
    chosen, labelled = workloads(programs, machines), _labelled(pipelines)
    if not labelled or not machines:
        raise Error("a comparison needs at least one pipeline and one target")
    if native and host_target() not in machines:
        raise Error(f"native times need this machine's own target, {host_target()}, among the targets")
    total = len(chosen) * len(machines) * (len(labelled) + 1)
    with Workers(executor, timeout, "compare", total, progress) as workers:
        return Comparison(Study(workers, chosen, machines).rows(labelled, native))


class Study:
    """Programs on targets, whose right results are found once."""

    def __init__(self, workers: Workers, chosen: Sequence[Workload], targets: Sequence[str]) -> None:
        self.workers = workers
        self.cases = [(workload, target) for workload in chosen for target in targets]
        self.expected = workers.map([partial(reference_outcomes, *case) for case in self.cases])

    def rows(self, pipelines: Mapping[str, Sequence[Pass]], native: bool = False) -> list[Row]:
        jobs = [
            (workload, label, passes, target, expected)
            for (workload, target), expected in zip(self.cases, self.expected, strict=True)
            for label, passes in pipelines.items()
        ]
        results = self.workers.map([partial(measure, *job, native) for job in jobs])
        return [
            Row(workload.name, label, target, error=result.message) if isinstance(result, Failure) else result
            for (workload, label, _, target, _), result in zip(jobs, results, strict=True)
        ]


def cost(row: Row, metric: str) -> float:
    """What ratios are taken of. Spills are often zero, so it is one more than their count."""
    return float(getattr(row, metric)) + (1 if metric == "spills" else 0)


def check_metric(metric: str) -> None:
    if str(metric) not in METRICS:
        hint = did_you_mean(metric, METRICS) or "there are " + ", ".join(METRICS)
        raise Error(f"unknown metric {metric}", hint=hint)


def _labelled(pipelines: str | Iterable[Pipeline] | Mapping[str, Pipeline]) -> dict[str, list[Pass]]:
    if isinstance(pipelines, Mapping):
        return {str(label): resolve(pipeline) for label, pipeline in pipelines.items()}
    if isinstance(pipelines, str | MakesPass) or not isinstance(pipelines, Iterable):
        return _labelled([pipelines])
    listed = [*pipelines]
    resolved = [resolve(each) for each in listed]
    return dict(zip(distinct(map(label_of, listed)), resolved, strict=True))


def label_of(pipeline: object) -> str:
    if isinstance(pipeline, list | tuple):
        return ",".join(map(label_of, pipeline)) or "O0"
    return str(getattr(pipeline, "name", pipeline))


def _figure(value: float | None) -> str:
    if value is None:
        return ""
    if isinstance(value, int):
        return f"{value:,}"
    if value < 0.01:
        return f"{value * 1000:,.3f} ms"
    return f"{value * 1000:,.0f} ms"


def _plain(text: str) -> str:
    """Matplotlib would read what is between two dollar signs as mathematics."""
    return text.replace("$", r"\$")
