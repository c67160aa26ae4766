"""The explorer's timeline: the input, each pass, their result, and then each step of a back end."""

from __future__ import annotations

from typing import Final

from irnb.driver.back_end_trace import rows_for
from irnb.driver.rows import BackEndPass
from irnb.driver.trace import Snapshot
from irnb.notebook.explorer.edits import edits_of
from irnb.notebook.explorer.phases import back_end_phase, pass_phases
from irnb.notebook.explorer.session import Session, Verdict
from irnb.notebook.figures import duration
from irnb.support.diagnostics import Error, plural
from irnb_widgets import specs
from irnb_widgets.specs import Spec

TRACED: Final = "back end traced"  # set in the view's state once the user has stepped into the back end


def timeline(session: Session, name: str, options: Spec) -> Spec:
    back_end = zip(_back_end_stops(session, name, options), back_end_rows(session, options), strict=True)
    stops = [stop | {"phase": back_end_phase(row)} for stop, row in back_end]
    return specs.timeline([*pass_stops(session, name), *stops])


def pass_stops(session: Session, name: str) -> list[Spec]:
    versions, passes = session.versions(name), session.trace.passes
    sizes = {v: func.size() if (func := session.function(name, v)) else 0 for v in set(versions)}
    size = [sizes[version] for version in versions]
    stops = [specs.step("input", size[0], plural(size[0], "instruction"))]
    phases = pass_phases([step.name for step in passes])
    for n, step in enumerate(passes, start=1):
        growth = (size[n - 1], size[n]) if versions[n] == n else None
        edits = [edit for edit in edits_of(session, name, n) if edit.change.done] if growth else []
        caption = _caption(growth, len(edits), step.seconds)
        stop = _stop(step.name, step.help, size[n], caption, growth is None, session.verdicts.get(n - 1))
        stops.append(stop | {"phase": phases[n - 1]} if phases[n - 1] else stop)
    if passes:
        total = duration(sum(step.seconds for step in passes))
        busy = f"{len(sizes) - 1} of {len(passes)} passes changed it"
        caption = f"{size[0]:,} → {plural(size[-1], 'instruction')} · {busy} · {total}"
        stops.append(specs.step("result", size[-1], caption))
    return stops


def back_end_rows(session: Session, options: Spec) -> list[BackEndPass]:
    if not session.back_ends:
        return []
    # The module's declarations say which steps of the user's own its back end has.
    result = session.trace.passes[-1].result if session.trace.passes else session.trace.original
    return rows_for(session.back_end_target(options), result.rest if isinstance(result, Snapshot) else result)


def _back_end_stops(session: Session, name: str, options: Spec) -> list[Spec]:
    """Until the user goes to one of them they are only names, which costs nothing."""
    rows = back_end_rows(session, options)
    if not rows or not options.get(TRACED):
        return [specs.step(row.name, about=row.help, sets={TRACED: True}) for row in rows]
    try:
        given, *steps = session.back_end(name, options)
    except Error as error:
        return [specs.step(row.name, caption=str(error), idle=True, about=row.help) for row in rows]
    stops, before = [], given.module
    for n, step in enumerate(steps, start=len(session.trace.passes)):
        after = step.module
        growth = None if after is before else (before.size(), after.size())
        caption = _caption(growth, len(step.changes), step.seconds)
        stops.append(
            _stop(step.name, step.help, after.size(), caption, growth is None, session.verdicts.get(n))
        )
        before = after
    return stops


def _caption(growth: tuple[int, int] | None, changes: int, seconds: float) -> str:
    facts = ["no change" if growth is None else f"{growth[0]:,} → {plural(growth[1], 'instruction')}"]
    if changes:
        facts.append(plural(changes, "change"))
    return " · ".join([*facts, duration(seconds)])


def _stop(name: str, about: str, size: int, caption: str, is_idle: bool, verdict: Verdict | None) -> Spec:
    if verdict is None:
        return specs.step(name, size, caption, idle=is_idle, about=about)
    is_idle = is_idle and verdict.kind != "bad"
    return specs.step(
        name, size, f"{caption} · {verdict.text}", idle=is_idle, verdict=verdict.kind, about=about
    )
