"""The view of what `irnb.discover` found."""

from __future__ import annotations

from irnb.research.discovery.findings import Discovery, Finding
from irnb_widgets import specs
from irnb_widgets.specs import Spec
from irnb_widgets.view import View

_SHOWN_LINES = 3


def view(found: Discovery) -> View:
    summary, *problems = found._notes()
    parts = [specs.note(summary, "strong"), *(specs.note(each, "bad") for each in problems)]
    return View(specs.group([*parts, *map(_card, found)]), title="irnb: discovered rules")


def _card(finding: Finding) -> Spec:
    lines = [
        f"{each.source.name}:{each.line}  {''.join(each.source.lines[each.line - 1 : each.line]).strip()}"
        for each in finding.lines[:_SHOWN_LINES]
    ]
    if more := len(finding.lines[_SHOWN_LINES:]):
        lines.append(f"and {more} more")
    parts = [
        specs.note(finding.text, "code"),
        specs.note(f"It {finding._saves()}; {finding.verdict}", "good"),
    ]
    return specs.group([*parts, specs.note("\n".join(lines), "code")] if lines else parts)
