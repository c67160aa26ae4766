"""Two pipelines side by side, opening where they first differ."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest

from irnb.driver.table import PIPELINES
from irnb.notebook.explorer.functions import function_choice
from irnb.notebook.explorer.history import pass_name
from irnb.notebook.explorer.pages import Pages
from irnb.notebook.explorer.session import Session
from irnb.notebook.explorer.timeline import pass_stops
from irnb.support.diagnostics import Error
from irnb_widgets import specs
from irnb_widgets.specs import Spec
from irnb_widgets.view import View

_STEPS = ("step", "other step")
_MAX_LABEL = 60
_MAX_DIFFERENCES = 3  # from a level, up to which a pipeline is named after that


def compare(sessions: tuple[Session, Session]) -> View:
    names = list(dict.fromkeys(name for session in sessions for name in session.functions))
    if not names:
        raise Error("there is no function to compare")
    pages, sides = [Pages(session) for session in sessions], _labels(sessions)

    def answer(request: Spec) -> Spec:
        name = request.get("function", "")
        if request["pane"] == "diff":
            steps = [min(request.get(state, 0), s.last) for state, s in zip(_STEPS, sessions, strict=True)]
            before, after = (
                _text(s, name, step).split("\n") for s, step in zip(sessions, steps, strict=True)
            )
            titles = [
                f"{side}: {_stop(s, step)}" for side, s, step in zip(sides, sessions, steps, strict=True)
            ]
            return specs.diff(before, after, titles, "ir", name)
        side = request["side"]
        if request["pane"] == "timeline":
            return specs.timeline(pass_stops(sessions[side], name), _STEPS[side])
        return pages[side].answer(request | {"step": request.get(_STEPS[side], 0)})

    def both(pane: str, **options: str) -> Spec:
        each = [
            specs.lazy({"pane": pane, "side": n, **options}, ["function", step, "focus"])
            for n, step in enumerate(_STEPS)
        ]
        return specs.group([specs.pane(*pair) for pair in zip(sides, each, strict=True)], across=True)

    diff = specs.lazy({"pane": "diff"}, ["function", *_STEPS])
    tabs = [specs.tab("ir", "IR", diff, wide=True), specs.tab("cfg", "CFG", both("cfg"), wide=True)]
    assembly = specs.group(both("asm", target=target) for target in sessions[0].targets)
    tabs.append(specs.tab("asm", "Assembly", assembly, wide=True))
    timelines = specs.group(
        specs.pane(side, specs.lazy({"pane": "timeline", "side": n}, ["function"]))
        for n, side in enumerate(sides)
    )
    name, steps = first_difference(sessions, names)
    state: Spec = {"function": name, "panes": ["ir"], **dict(zip(_STEPS, steps, strict=True))}

    def pairs() -> Iterator[Spec]:
        for first in range(sessions[0].last + 1):
            for second in range(sessions[1].last + 1):
                yield specs.request_for(diff, state | dict(zip(_STEPS, (first, second), strict=True)))

    return View(
        specs.panes(tabs, [function_choice(names)], timelines),
        state=state,
        answer=answer,
        uses=["graph", "table"],
        every=pairs,
        title="irnb: two pipelines",
    )


def _labels(sessions: tuple[Session, Session]) -> list[str]:
    left, right = (pipeline_name(session.trace.pipeline) for session in sessions)
    labels = [textwrap.shorten(each, _MAX_LABEL, placeholder=" …") for each in (left, right)]
    return labels if labels[0] != labels[1] else [f"{labels[0]} (left)", f"{labels[1]} (right)"]


def pipeline_name(passes: Sequence[str]) -> str:
    """Such as "O2", "O2 without gcm", "O1 with mine" or "ssa, fold"."""
    if not passes:
        return "O0"
    for level, own in reversed(PIPELINES.items()):
        edits = [each for each in SequenceMatcher(None, own, passes).get_opcodes() if each[0] != "equal"]
        added = dict.fromkeys(name for *_, start, end in edits for name in passes[start:end])
        lost = [name for _, start, end, _, _ in edits for name in own[start:end]]
        kinds = set(map(pass_name, added))  # one that only has other options is not missing
        lacking = dict.fromkeys(
            name if name not in passes else f"{lost.count(name)} of its {own.count(name)} {name}"
            for name in lost
            if name not in kinds
        )
        if len(added) + len(lacking) <= min(_MAX_DIFFERENCES, len(own) // 3) and added.keys().isdisjoint(
            lost
        ):
            parts = [
                f"{word} {', '.join(names)}"
                for word, names in (("with", added), ("without", lacking))
                if names
            ]
            return " ".join([level, *parts])
    return ", ".join(passes)


def _text(session: Session, name: str, step: int) -> str:
    return str(session.function(name, step) or "")


def _stop(session: Session, step: int) -> str:
    if step in (0, session.last):
        return "result" if step else "input"
    return f"after {session.trace.passes[step - 1].name}"


def first_difference(sessions: tuple[Session, Session], names: list[str]) -> tuple[str, list[int]]:
    """A function, and a step on each side. Passes that change nothing make no difference."""
    found = []
    for name in names:
        changing = (dict.fromkeys(session.versions(name)) for session in sessions)
        for pair in zip_longest(*changing):
            steps = [s.last if step is None else step for s, step in zip(sessions, pair, strict=True)]
            if _text(sessions[0], name, steps[0]) != _text(sessions[1], name, steps[1]):
                found.append((name, steps))
                break
    return min(found, key=lambda each: min(each[1]), default=(names[0], [s.last for s in sessions]))
