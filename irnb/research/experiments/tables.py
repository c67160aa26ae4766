"""A comparison as text for people, as CSV, and as LaTeX."""

from __future__ import annotations

import csv
import io
import json
import os
import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Final

from irnb.research.experiments.measuring import METRICS, TIMES, Row
from irnb.support.diagnostics import Error

if TYPE_CHECKING:
    from irnb.research.experiments.comparison import Comparison

_LABELS: Final = 3  # the program, target and pipeline come before the figures
_LATEX: Final = {
    **{char: "\\" + char for char in "{}$&#_%"},
    **{char: "{" + char + "}" for char in "[*-"},  # a line break would take the first two as its own
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
}


def cells(report: Comparison) -> list[list[str]]:
    """A heading, the rows and the means. A failure has one cell for all its figures."""
    metrics = [m for m in METRICS if any(getattr(row, m) is not None for row in report.rows)]
    metrics = metrics or ["instructions", "code_size"]
    lines = [["program", "target", "pipeline", *(METRICS[metric] for metric in metrics)]]
    for row in report.rows:
        figures = [row.error.split("\n")[0]] if row.error else [_figure(row, m) for m in metrics]
        lines.append([row.program, row.target, row.pipeline, *figures])
    means = [_means(report, metric) for metric in metrics]
    lines += [["geomean", *key[::-1], *(each.get(key, "") for each in means)] for key in means[0]]
    return lines


def plain_text(report: Comparison) -> str:
    lines = cells(report)
    full = len(lines[0])
    widths = [max(len(line[n]) for line in lines if len(line) == full or n < _LABELS) for n in range(full)]
    return "\n".join(
        "  ".join(
            text.ljust(widths[n]) if n < _LABELS or len(line) < full else text.rjust(widths[n])
            for n, text in enumerate(line)
        ).rstrip()
        for line in lines
    )


def csv_text(rows: Sequence[Row]) -> str:
    text, names = io.StringIO(), [each.name for each in fields(Row) if each.name != "samples"]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*names, *(f"{metric}_{end}" for metric in TIMES for end in ("low", "high"))])
    for row in rows:
        ends = [end for metric in TIMES for end in row.interval(metric) or (None, None)]
        writer.writerow([*(getattr(row, name) for name in names), *ends])
    return text.getvalue()


def latex_text(report: Comparison, metric: str, targets: Sequence[str]) -> str:
    """A `tabular` that needs no package. JSON keeps the record in its comment to one line of ASCII."""
    pipelines = list(dict.fromkeys(row.pipeline for row in report.rows))
    rows, means = {(r.program, r.pipeline, r.target): r for r in report.rows}, _means(report, metric)
    note = "; ± is the wider side of a 95% confidence interval" if metric in TIMES else ""
    lines = [
        f"% {METRICS[metric].capitalize()}, and the geometric mean of ratios to the first column{note}.",
        *(["% The comparison was interrupted."] if report.interrupted else []),
        "% " + json.dumps(report.record),
        r"\begin{tabular}{l" + "r" * len(pipelines) + "}",
    ]

    def line(label: str, figures: Sequence[str]) -> str:
        return " & ".join([label, *figures]).replace("\n", " ") + r" \\"

    for target in targets:
        lines += [r"\hline", line(escape(target), [*map(escape, pipelines)]), r"\hline"]
        for program in dict.fromkeys(row.program for row in report.rows if row.target == target):
            found = [rows.get((program, pipeline, target)) for pipeline in pipelines]
            texts = ["" if row is None else "failed" if row.error else _figure(row, metric) for row in found]
            lines.append(line(escape(program), [*map(_typeset, texts)]))
        lines += [r"\hline", line("geomean", [_typeset(means.get((each, target), "")) for each in pipelines])]
    return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])


def escape(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", text).translate(str.maketrans(_LATEX))


def deliver(text: str, path: str | os.PathLike[str] | None) -> str | None:
    """The text, unless it goes to a file. Then a notebook has nothing to echo."""
    if path is None:
        return text
    try:
        Path(path).write_text(text, "utf-8", "replace")
    except OSError as error:
        raise Error(f"cannot write {os.fspath(path)}: {error.strerror}") from None
    return None


def _typeset(figure: str) -> str:
    return figure.replace("%", r"\%").replace("×", r"$\times$").replace("±", r"$\pm$") or "--"


def _figure(row: Row, metric: str) -> str:
    value = getattr(row, metric)
    if value is None:
        return ""
    if metric not in TIMES:
        return f"{value:,}"
    digits = 3 if value < 0.01 else 1 if value < 0.1 else 0
    return f"{value * 1000:,.{digits}f} ms{_margin(value, row.interval(metric))}"


def _means(report: Comparison, metric: str) -> dict[tuple[str, str], str]:
    intervals = report.intervals(metric)
    return {
        key: f"{mean:.3f}×{_margin(mean, intervals.get(key))}" for key, mean in report.geomean(metric).items()
    }


def _margin(value: float, interval: tuple[float, float] | None) -> str:
    return "" if interval is None else f" ± {interval[1] / value - 1:.1%}"
