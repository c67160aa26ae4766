"""The Hot spots pane: the functions and lines that cost most, and what is kept on the stack."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import TypeVar

from irnb.analysis.variables import is_version_of
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.machine_code import spills_of
from irnb.notebook.explorer.pane import Pane
from irnb.notebook.explorer.profiles import INSTRUCTIONS, METRICS, Cost, Measure, costs, omissions, owner_of
from irnb.notebook.explorer.registers import spill_table
from irnb.notebook.explorer.session import Scene, Session
from irnb.runtime.executable import Executable
from irnb.support.diagnostics import Location, plural
from irnb.support.names import readable
from irnb.support.source import with_text
from irnb_widgets import specs
from irnb_widgets.specs import Spec

TO_HOTTEST = "to hottest"  # the entry of the state that asks for the hottest function and line
_MAX_FUNCTIONS, _MAX_LINES = 100, 50
_Key = TypeVar("_Key")


def profile_pane(session: Session, registers: Spec) -> Pane:
    """`registers` is the control that limits them."""
    controls = []
    if session.targets:
        metrics = [("" if name == INSTRUCTIONS else name, label) for name, label in METRICS.items()]
        first, *others = session.targets
        controls = [specs.choice("metric", "count", metrics), registers]
        if others:
            controls.insert(1, specs.choice("profile on", "on", [("", first), *((t, t) for t in others)]))
    about = "Where the time goes, over all run lines"
    depends = ["metric", "profile on", "registers"]
    uses = ["opener", "table", "group", "pane"]
    return Pane(
        "profile", "Hot spots", about, _build, depends=depends, controls=controls, wide=True, uses=uses
    )


def _build(scene: Scene) -> Spec:
    session, measure = scene.session, Measure.of(scene.session, scene.options)
    program, found = measure.program(session), list(costs(session, measure))
    total, unit = sum(cost.amount for cost in found), METRICS[measure.metric]
    summary = f"{total:,} {unit} on {measure.target or 'the interpreter'}."
    if measure.metric != INSTRUCTIONS:
        summary += " These come from a model of a CPU, and are no measurements."
    items = [specs.note(summary), *(specs.note(text, "bad") for text in omissions(session, program))]
    if not total:
        return specs.group(items)
    lines = _line_rows(session, found, total)
    items.append(
        specs.group([_function_table(session, found, total, unit), _line_table(lines, unit)], across=True)
    )
    if isinstance(program, Executable) and program._module.defines(scene.name):
        if spilled := len(spills_of(scene, program).by_bundle):
            counted = replace(scene, options=scene.options | {"profile": True, "metric": INSTRUCTIONS})
            aside = f"{plural(spilled, 'value')} of {readable(scene.name)}"
            items.append(specs.pane("On the stack", spill_table(counted, program), aside=aside))
    hosts = _sums((cost.function, cost) for cost in found)
    host = hosts.most_common(1)[0][0]
    own = _line_rows(session, [cost for cost in found if cost.function == host], total)
    opens = {"function": host, **({"select": own[0]["key"]} if own else {})}
    opener = {"type": "opener", "text": "", "name": "profile", "asks": TO_HOTTEST, "sets": opens}
    return specs.group([opener, *items])


def _sums(pairs: Iterable[tuple[_Key, Cost]]) -> Counter[_Key]:
    sums = Counter[_Key]()
    for key, cost in pairs:
        sums[key] += cost.amount
    return sums


def _figures(amount: int, total: int) -> list[specs.Cell]:
    return [f"{amount / total:.1%}", f"{amount:,}"]


def _function_table(session: Session, found: Sequence[Cost], total: int, unit: str) -> Spec:
    """A function is charged for its own lines, wherever they were inlined. A click opens that code."""
    by_owner: dict[str, list[Cost]] = {}
    for cost in found:
        by_owner.setdefault(owner_of(session, cost), []).append(cost)
    ranked = _sums((owner, cost) for owner, own in by_owner.items() for cost in own).most_common(
        _MAX_FUNCTIONS
    )
    rows = []
    for name, amount in ranked:
        hosts = [host for host, _ in _sums((cost.function, cost) for cost in by_owner[name]).most_common()]
        others = [host for host in hosts if not is_version_of(host, name)]
        note = f"{'partly ' if others != hosts else ''}inlined into {', '.join(others[:3])}" if others else ""
        line = _line_rows(session, [cost for cost in by_owner[name] if cost.function == hosts[0]], total)
        sets = {"function": hosts[0], **({"select": line[0]["key"]} if line else {})}
        cells = [*_figures(amount, total), specs.cell(readable(name), note=note)]
        rows.append(specs.row(cells, heat=round(amount / ranked[0][1], 2), sets=sets))
    columns = [
        specs.column("share", "number"),
        specs.column(unit, "number"),
        specs.column("function", "ir", least=16),
    ]
    return specs.table(columns, rows, label="hottest functions")


def _line_rows(session: Session, found: Sequence[Cost], total: int) -> list[Spec]:
    by_line: dict[tuple[str, int], list[Cost]] = {}
    for cost in found:
        if cost.location is not None:
            by_line.setdefault((cost.location.source.name, cost.location.line), []).append(cost)
    ranked = _sums((line, cost) for line, own in by_line.items() for cost in own).most_common(_MAX_LINES)
    has_files, rows = len({name for name, _ in by_line}) > 1, []
    for (source, number), amount in ranked:
        own = by_line[source, number]
        host = _sums((cost.function, cost) for cost in own).most_common(1)[0][0]
        where = f"{PurePath(source).name}:{number}" if has_files else str(number)
        cells = [*_figures(amount, total), where, _text_at(own[0].location)]
        shown, at = session.function(host, session.last), own[0].location
        key = keys.of_location(at, shown) if at and shown else keys.of_line(number)
        rows.append(specs.row(cells, key, heat=round(amount / ranked[0][1], 2), sets={"function": host}))
    return rows


def _text_at(location: Location | None) -> str:
    at = with_text(location)
    return at.source.lines[at.line - 1].strip() if at and at.line <= len(at.source.lines) else ""


def _line_table(rows: Sequence[Spec], unit: str) -> Spec:
    columns = [specs.column(name, "number") for name in ("share", unit, "line")]
    return specs.table([*columns, specs.column("", "source", least=24)], rows, label="hottest lines")
