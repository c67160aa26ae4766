"""The `%%rule` magic, and the views of verdicts: on rules, on two functions, on each pass."""

from __future__ import annotations

import argparse
from typing import Final

from irnb.notebook.explorer import session
from irnb.notebook.explorer.view import explore
from irnb.notebook.magics.cells import Cell, Options
from irnb.notebook.magics.pass_names import remember_labels
from irnb.research.counterexample import Counterexample, Executed
from irnb.research.equivalence import StepVerdicts
from irnb.research.rules import Rules, check_rules
from irnb.research.verdict import BEST_TO_WORST, WIDTHS, Verdict
from irnb.support.diagnostics import plural
from irnb.support.names import listed
from irnb_widgets import specs
from irnb_widgets.specs import Spec
from irnb_widgets.view import View

_KINDS: Final = {"proved": "good", "bounded": "unsure", "unknown": "unsure", "refuted": "bad"}


def rule_options(magic: str) -> Options:
    options = Options(magic)
    options.add_argument("--widths", metavar="W", help="the widths to prove it at, such as 8,13,32")
    options.add_argument("--timeout", metavar="S", type=float, default=10.0, help="seconds for each rule")
    options.add_argument("--force", action="store_true", help="let it fire even where it is not proved")
    return options


def rule_magic(cell: Cell, options: argparse.Namespace) -> None:
    words = listed(options.widths or "")
    with cell.locating():
        widths = [int(word) if word.isdecimal() else word for word in words] or WIDTHS
        rules = check_rules(cell.source, options.name, widths, options.timeout, options.force)
    cell.present(options, lambda: rules_view(rules))
    remember_labels(cell.shell.user_ns, rules, options.name)
    cell.bind(options, rules)


def rules_view(rules: Rules) -> View:
    parts = []
    for each in rules:
        parts += [specs.note(each.text, "code banner"), _verdict(each.verdict)]
    if rules._forced and not rules.verdict:
        parts.append(specs.note("A forced rule fires wherever it matches, whatever its verdict."))
    elif rules.verdict.status in ("refuted", "unknown"):
        parts.append(specs.note("A refuted or undecided rule enters a pipeline only when forced."))
    elif rules.verdict.status == "bounded":
        parts.append(specs.note("A bounded rule fires where it is proved, and warns where else it matches."))
    return View(specs.group(parts), title="irnb: rules")


def verdict_view(verdict: Verdict) -> View:
    return View(verdict_spec(verdict), title="irnb: a verdict")


def verdict_spec(verdict: Verdict) -> Spec:
    """With the run of each side, where that is known."""
    found = verdict.counterexample
    if found is None or not any(found.steps):
        return _verdict(verdict)
    runs = [_run(title, found.shown_steps(side)) for side, title in enumerate(("before", "after"))]
    return specs.group([_verdict(verdict), specs.group(runs, across=True)])


def _verdict(verdict: Verdict) -> Spec:
    kind = _KINDS[verdict.status].replace("unsure", "strong")
    headline = specs.note(f"{verdict.status} {verdict.reason}".rstrip(), kind)
    if verdict.counterexample is None:
        return headline
    return specs.group([headline, _counterexample(verdict.counterexample)])


def _counterexample(found: Counterexample) -> Spec:
    rows: list[list[specs.Cell]] = [[name, text, ""] for name, text in found.shown_arguments().items()]
    for region in found.memory:
        rows += [["" if n else region.title, line, ""] for n, line in enumerate(region.lines() or [""])]
    before, after = found.shown_results()
    rows.append([specs.cell("before", "strong"), before, ""])
    rows.append([specs.cell("after", "strong"), specs.cell(after, "bad"), found.remark])
    return specs.table(
        ["counterexample", "", specs.column("", "aside", grows=True)], rows, label="counterexample"
    )


def _run(title: str, steps: list[Executed]) -> Spec:
    rows = [
        specs.row(
            [str(step.location.line) if step.location else "", step.text, step.shown],
            kind="bad" if step.is_to_blame else "",
            title=step.text,
        )
        for step in steps
    ]
    columns = [specs.column("line", "number"), specs.column(title, "ir", least=24), specs.column("value")]
    return specs.table(columns, rows, label=f"the run {title}")


def steps_view(verdicts: StepVerdicts) -> View:
    """The explorer, with a badge on each pass. It opens at the first that is refuted."""
    trace = verdicts.trace
    badges = {n: session.Verdict(_KINDS[v.status], repr(v)) for n, v in enumerate(verdicts)}
    counts = [(sum(verdict.status == status for verdict in verdicts), status) for status in BEST_TO_WORST]
    tally = ", ".join(f"{count} {status}" for count, status in counts if count)
    summary = f"Of {plural(len(verdicts), 'step')}: {tally or 'none to check'}."
    wrong = next((n for n, verdict in enumerate(verdicts) if verdict.counterexample), None)
    parts = [specs.note(summary)]
    if wrong is not None:
        first = f"{summary} The first wrong pass is {trace.steps[wrong].name}."
        parts = [specs.note(first), _verdict(verdicts[wrong])]
    return explore(
        session.Session(trace, verdicts=badges),
        "ir,cfg" if wrong is None else "ir",
        function=None if wrong is None else verdicts[wrong]._function,
        step=None if wrong is None else wrong + 1,
        results=specs.group(parts),
    )
