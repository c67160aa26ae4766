"""The views of blame, fuzzing, comparisons and searches."""

from __future__ import annotations

from collections.abc import Sequence

from irnb.notebook.explorer.session import Session, Verdict
from irnb.notebook.explorer.view import explore
from irnb.research.bugs.blaming import Blame
from irnb.research.bugs.fuzzing import Fuzzing
from irnb.research.experiments.comparison import Comparison
from irnb.research.experiments.measuring import METRICS
from irnb.research.experiments.searching import Search
from irnb.research.experiments.tables import cells
from irnb_widgets import specs
from irnb_widgets.alignment import align
from irnb_widgets.specs import Spec
from irnb_widgets.view import View


def blame_view(blame: Blame) -> View:
    """The explorer at the guilty pass's diff, or at the guilty step of the back end."""
    first, *rest = repr(blame).split("\n")
    said = specs.note(first, "bad" if blame.culprit else "")
    said = specs.group([said, specs.note("\n".join(rest), "code")]) if rest else said
    trace = blame._trace
    if trace is None or blame._experiment is None:
        return View(said, title="irnb: blame")
    if trace.back_end:
        guilty = [n for n, step in enumerate(trace.back_end) if step.name in blame.steps]
        verdict = (
            Verdict("bad", "changes the result") if len(guilty) == 1 else Verdict("unsure", "may be at fault")
        )
        session = Session(trace, verdicts={len(trace.passes) + n: verdict for n in guilty})
        changed = [change.function for change in trace.back_end[guilty[0]].changes]
        step = session.last + 1 + guilty[0]
        return explore(session, "ir,asm", function=next(iter(changed), None), step=step, results=said)
    if blame.before is None or blame.after is None:
        return explore(Session(trace, targets=()) if blame.target else Session(trace), results=said)
    index = len(trace.steps) - 1
    before = {func.name: str(func) for func in blame.before}
    changed = [func.name for func in blame.after if before.get(func.name) != str(func)]
    fired = [change.function for change in trace.steps[index].changes if change.reason == blame.rule]
    session = Session(trace, verdicts={index: Verdict("bad", "changes the result")})
    function = next(iter(fired + changed), None)
    return explore(session, "ir", function=function, step=index + 1, results=said)


def fuzzing_view(report: Fuzzing) -> View:
    parts = [specs.note(report.summary, "bad" if report.failures else "good" if report.changed else "strong")]
    if report.failures:
        columns = [
            specs.column("program"),
            specs.column("culprit"),
            specs.column("what happened", least=60),
        ]
        rows: list[list[specs.Cell]] = [
            [each.program, each.culprit, specs.cell(each.reason.split("\n")[0], title=each.reason)]
            for each in report.failures
        ]
        parts.append(specs.table(columns, rows, label="failures"))
        parts.append(specs.note("For a small example: irnb.reduce(report.failures[0].blame())"))
    parts += [specs.note(f"{name}: {reason}", "code") for name, reason in report.skipped.items()]
    return View(specs.group(parts), title="irnb: fuzzing")


def comparison_view(report: Comparison) -> View:
    if not report.rows:
        return View(
            specs.note("The comparison was interrupted before its first row."), title="irnb: a comparison"
        )
    heading, *lines = cells(report)
    columns = [specs.column(name, "number" if n > 2 else "") for n, name in enumerate(heading)]
    rows: list[Spec] = []
    for line, row in zip(lines, report.rows, strict=False):
        if row.error is None:
            rows.append(specs.row(line))
        else:
            rows.append(specs.row([*line[:3], specs.cell("failed", "bad")], title=row.error))
            rows.append(specs.row([row.error.split("\n")[0]], kind="bad", title=row.error))
    means = specs.table(
        columns[1:], [line[1:] for line in lines[len(report.rows) :]], label="geometric means"
    )
    failed = len(report.failures)
    state = f"{failed} of {len(report.rows)} rows failed." if failed else "All results agree."
    if report.interrupted:
        state = f"Interrupted after {len(report.rows)} rows. {state}"
    tabs = [specs.tab("rows", "Every row", specs.table(columns, rows, label="measurements"), wide=True)]
    tabs += [
        specs.tab(m, METRICS[m].capitalize(), _ratios(report, m), wide=True)
        for m in METRICS
        if METRICS[m] in heading and report._ratios(m)
    ]
    top = specs.note(f"{state} Geometric means, relative to {report._pipelines[0]}:", "bad" if failed else "")
    return View(
        specs.group([top, means, specs.panes(tabs, only=True)]),
        state={"panes": ["rows"]},
        title="irnb: a comparison",
    )


def _ratios(report: Comparison, metric: str) -> Spec:
    ratios, maps = report._ratios(metric), []
    for target in dict.fromkeys(key[2] for key in ratios):
        programs, pipelines = (
            list(dict.fromkeys(key[n] for key in ratios if key[2] == target)) for n in (0, 1)
        )
        values = [[ratios[program, pipeline, target] for pipeline in pipelines] for program in programs]
        labels = [[f"{value:.2f}" for value in each] for each in values]
        maps.append(specs.pane(target, specs.heatmap(values, programs, pipelines, labels)))
    return specs.group(maps, across=True)


def search_view(report: Search) -> View:
    summary, order = repr(report).split("\n")
    ranked = sorted(enumerate(report.trials), key=lambda pair: (pair[1].score is None, pair[1].score or 0))
    rows = [
        [
            str(number) if number else "start",
            specs.cell("failed", "bad", title=trial.error or "")
            if trial.score is None
            else f"{trial.score:.3f}×",
            specs.cell(_edits(report.trials[0].passes, trial.passes), title=", ".join(trial.passes)),
        ]
        for number, trial in ranked
    ]
    columns = [
        specs.column("trial", "number"),
        specs.column("score", "number"),
        specs.column("changes from the start", least=60),
    ]
    parts = [
        specs.note(summary, "strong"),
        specs.note("The best order: " + order.replace(",", ", ")),
        specs.table(columns, rows, label="trials"),
    ]
    return View(specs.group(parts), title="irnb: a search")


def _edits(start: Sequence[str], order: Sequence[str]) -> str:
    """Orders are long and much alike, so only their differences can be taken in."""
    edits = []
    for is_equal, olds, news in align(start, order):
        if not is_equal:
            names = [*(f"−{start[n]}" for n in olds), *(f"+{order[n]}" for n in news)]
            edits.append(f"{' '.join(names)} at step {olds.start + 1}")
    return "; ".join(edits)
