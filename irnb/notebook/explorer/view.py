"""The explorer: linked panes under a timeline of passes. A pane is made only when it is opened."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence

from irnb.notebook.explorer.pane import Follows, Pane
from irnb.notebook.explorer.panes import VIEW_NAMES, panes_of
from irnb.notebook.explorer.session import Scene, Session
from irnb.notebook.explorer.timeline import TRACED, back_end_rows, timeline
from irnb.support.collector import collector_paused
from irnb.support.diagnostics import Error, did_you_mean
from irnb.support.names import listed, readable
from irnb_widgets import lifetime, specs
from irnb_widgets.specs import Spec
from irnb_widgets.view import View

_MAX_CACHED = 48
_SAVED_INSTRUCTIONS = 1_200  # over all the versions that are saved with the notebook unasked
_OTHER_NAMES = {"table": "ir", "graph": "cfg", "dominators": "dom", "assembly": "asm", "timeline": "changes"}


def chosen_panes(view: str | Sequence[str], known: Sequence[str]) -> list[str]:
    """The ids that a `view` option names."""
    ids = [_OTHER_NAMES.get(word.lower(), word.lower()) for word in listed(view)]
    for id_ in ids:
        if id_ in VIEW_NAMES and id_ not in (*known, "all"):
            raise Error(f"the view {id_} has nothing to show here", hint=f"there are {', '.join(known)}")
        if id_ not in (*known, "all"):
            raise Error(
                f"unknown view {id_}", hint=did_you_mean(id_, known) or f"there are {', '.join(known)}"
            )
    return [id_ for id_ in known if id_ in ids or ("all" in ids and id_ != "profile")]


def explore(
    session: Session,
    view: str | Sequence[str] = "ir,cfg",
    *,
    function: str | None = None,
    step: int | None = None,
    registers: int | None = None,
    results: Spec | None = None,
    resumes: bool = False,
) -> View:
    """With `resumes`, it starts at the function and pass that the cell's last view was showing."""
    if not session.functions:
        return View(specs.note(str(session.trace.module).strip() or "The module is empty.", "code"))
    pages = Pages(session)
    opened = chosen_panes(view, [*pages.panes, *(["profile"] if session.runs else [])])
    state: Spec = {
        "function": function or first_function(session),
        "step": session.last if step is None else step,
        "panes": [id_ for id_ in opened if id_ != "profile"] or ["ir", "cfg"],
        **({"profile": True} if "profile" in opened else {}),
        **({"registers": registers} if registers else {}),
        **{f"column {name}": True for name in session.columns},
    }
    if session.back_ends and (session.trace.back_end or (step or 0) > session.last):
        state[TRACED] = True
    defaults, state = state, (state | _resumed(session) if resumes else state)
    controls = [function_choice(session.functions)]
    if len(session.back_ends) > 1:
        first, *others = session.back_ends
        controls.append(specs.choice("back end", "back end", [(None, first), *((t, t) for t in others)]))
    if session.runs:
        controls.append(specs.toggle("profile", "profile", "Show how often things ran, over all run lines"))
    tabs = [
        specs.tab(p.id, p.title, pages.frame(p), wide=p.wide, about=p.about) for p in pages.panes.values()
    ]
    above = pages.timeline if session.trace.passes or session.back_ends else None
    spec = specs.panes(tabs, controls, above)
    with collector_paused():
        explorer = Explorer(
            specs.group([results, spec]) if results else spec,
            title="irnb explorer",
            state=state,
            answer=pages.answer,
            uses=[name for pane in pages.panes.values() for name in pane.uses],
            saved=pages.requests(state, state["panes"], _SAVED_INSTRUCTIONS),
            every=lambda: pages.requests(state, list(pages.panes)),
        )
    explorer._passes, explorer._defaults = [step.name for step in session.trace.steps], defaults
    return explorer


class Explorer(View):
    """Its `state` holds the "function", the "step" (0 is the input) and the open "panes"."""

    _passes: Sequence[str] = ()
    _defaults: Mapping[str, object] = {}  # the state that it would have started in by itself

    def save(self, path: str | os.PathLike[str]) -> None:
        try:
            super().save(path)
        except ValueError as error:
            raise Error(str(error)) from None
        except OSError as error:
            raise Error(f"cannot write {os.fspath(path)}: {error.strerror}") from None


def _resumed(session: Session) -> Spec:
    """What the user had chosen in the cell's last view, as far as it still makes sense."""
    earlier = lifetime.predecessor()
    if not isinstance(earlier, Explorer):
        return {}
    fits = {
        "function": earlier.state.get("function") in session.functions,
        "step": earlier._passes == [step.name for step in session.trace.steps],
        "back end": earlier.state.get("back end") in session.back_ends,
    }
    if isinstance(step := earlier.state.get("step"), int) and step > session.last:
        fits["step"] = fits[TRACED] = fits["step"] and bool(session.back_ends)
    return {n: v for n, v in earlier.state.items() if fits.get(n) and v != earlier._defaults.get(n)}


def first_function(session: Session) -> str:
    """The one that is run first, or else the first that the passes leave."""
    names = [*(run.name for run in session.runs), *session.functions]
    return next((name for name in names if session.function(name, session.last)), session.functions[0])


def function_choice(names: Sequence[str]) -> Spec:
    return specs.choice("function", "", [(name, readable(name)) for name in names], deselects=True)


class Pages:
    """Answers the browser's requests for a session's panes."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.panes = {pane.id: pane for pane in panes_of(session)}
        self._cache: dict[str, Spec] = {}
        self._back_end_options = ["back end", "registers"] if session.back_ends else []
        self.timeline = specs.lazy({"pane": "timeline"}, ["function", TRACED, *self._back_end_options])

    def frame(self, pane: Pane) -> Spec:
        return specs.pane(pane.title, self.lazy(pane), pane.controls)

    def lazy(self, pane: Pane) -> Spec:
        stepped = ["step"] if pane.follows is not Follows.NOTHING else []
        chosen = self._back_end_options if pane.follows_back_end else []
        return specs.lazy({"pane": pane.id}, ["function", *stepped, *chosen, *pane.depends])

    def answer(self, request: Spec) -> Spec:
        session, pane = self.session, self.panes.get(request["pane"])
        if pane is not None and pane.answer is not None and "action" in request:
            return pane.answer(session, request)
        name, step = request.get("function"), request.get("step", 0)
        if name not in session.functions:
            return specs.note(f"There is no function named {name}.")
        end = session.last + len(back_end_rows(session, request))
        if not isinstance(step, int) or step < 0 or (step > end and not session.back_ends):
            return specs.note(f"There is no step {step}: they go from 0 to {end}.")
        if pane is None:
            with collector_paused():
                return timeline(session, name, request)
        # One back end may have a step more than another, so the slider may stand past the end.
        step = min(step, end if pane.follows_back_end else session.last)
        if step > session.last:
            request = request | {"profile": False}
        scene = Scene(session, name, session.last if pane.follows is Follows.NOTHING else step, request)
        key = repr(request | {"step": self._stage(pane, scene)})
        if key not in self._cache:
            if len(self._cache) >= _MAX_CACHED:
                del self._cache[next(iter(self._cache))]
            try:
                with collector_paused():
                    self._cache[key] = pane.build(scene)
            except Error as error:
                return specs.note(str(error))
        return self._cache[key]

    def _stage(self, pane: Pane, scene: Scene) -> object:
        """The same for all the steps at which the pane looks the same."""
        if (
            pane.follows in (Follows.NOTHING, Follows.STEP)
            or scene.options.get("profile")
            or scene.is_in_back_end
        ):
            return scene.step
        return self.session.versions(scene.name)[scene.step], pane.follows is Follows.DIFF and scene.is_change

    def requests(self, state: Spec, ids: Sequence[str], budget: float = float("inf")) -> Iterator[Spec]:
        """Those of these panes at each step, function after function, for as long as the budget lasts."""
        session = self.session
        for name in dict.fromkeys([state["function"], *session.functions]):
            versions = (session.function(name, step) for step in set(session.versions(name)))
            budget -= sum(func.size() + 10 for func in versions if func)
            if budget < 0 or (state.get("profile") and budget < float("inf")):
                return
            chosen, steps = state | {"function": name}, session.last + 1
            yield specs.request_for(self.timeline, chosen)
            if session.back_ends and budget == float("inf"):  # the whole view is being saved
                steps += len(back_end_rows(session, state))
                yield specs.request_for(self.timeline, chosen | {TRACED: True})
            for pane in (self.panes[id_] for id_ in ids if self.panes[id_].answer is None):
                for step in range(steps):
                    yield specs.request_for(self.lazy(pane), chosen | {"step": step})
