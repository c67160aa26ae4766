"""The explorer's frame, and its answers to the browser. A pane is made only when it is asked for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irnb.notebook.explorer import history_pane
from irnb.notebook.explorer.functions import FUNCTION_LIST, function_control, function_list
from irnb.notebook.explorer.hot_spots import TO_HOTTEST
from irnb.notebook.explorer.pane import Follows, Pane
from irnb.notebook.explorer.panes import PRIMARY, panes_of
from irnb.notebook.explorer.session import Scene, Session
from irnb.notebook.explorer.timeline import TRACED, back_end_rows, timeline
from irnb.support.collector import collector_paused
from irnb.support.diagnostics import Error
from irnb_widgets import specs
from irnb_widgets.specs import Spec

_MAX_CACHED = 48
_MAX_SAVED_FUNCTIONS = 12  # of a larger module, only the chosen one is saved unasked
_GRAPH_COST = 4  # rows of a table, for each instruction of a function that is drawn


class Pages:
    """Answers the browser's requests for a session's panes."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.panes = {pane.id: pane for pane in panes_of(session)}
        self._cache: dict[str, Spec] = {}
        self._back_end_options = ["back end", "registers"] if session.back_ends else []
        self.timeline = specs.lazy({"pane": "timeline"}, ["function", TRACED, *self._back_end_options])

    @property
    def spec(self) -> Spec:
        session = self.session
        controls = [function_control(session.functions)]
        if len(session.back_ends) > 1:
            first, *others = session.back_ends
            controls.append(specs.choice("back end", "back end", [(None, first), *((t, t) for t in others)]))
        if session.runs:
            toggle = specs.toggle("profile", "profile", "Show where the time goes, over all run lines")
            controls.append(toggle | {"sets": {"open": "profile", TO_HOTTEST: True}})
        tabs = [
            specs.tab(p.id, p.title, self._frame(p), wide=p.wide, about=p.about, extra=p.id not in PRIMARY)
            for p in self.panes.values()
        ]
        return specs.panes(
            tabs, controls, self.timeline if session.trace.passes or session.back_ends else None
        )

    def _frame(self, pane: Pane) -> Spec:
        return specs.pane(pane.title, self.lazy(pane), pane.controls)

    def lazy(self, pane: Pane) -> Spec:
        stepped = ["step"] if pane.follows is not Follows.NOTHING else []
        chosen = self._back_end_options if pane.follows_back_end else []
        return specs.lazy({"pane": pane.id}, ["function", *stepped, *chosen, *pane.depends])

    def answer(self, request: Spec) -> Spec:
        session, pane = self.session, self.panes.get(request["pane"])
        if pane is not None and pane.answer is not None and "action" in request:
            with collector_paused():
                return pane.answer(session, request)
        if request["pane"] == "results" and session.results is not None:
            return session.results(request.get("registers"))
        if request["pane"] == "functions":
            return function_list(session, request)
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
        """Those of these panes at each step, function after function, for as long as the budget lasts.

        The budget counts rows. With a profile, each step would have to run the program, so none is made.
        """
        session, is_whole = self.session, budget == float("inf")
        panes = [
            pane
            for pane in self.panes.values()
            if pane.id in ids and (pane.answer is None or pane.id == "history")
        ]
        cost = sum(_GRAPH_COST if "graph" in p.uses else 1 for p in panes if p.follows is not Follows.NOTHING)
        if not is_whole and (state.get("profile") or state.get("function") not in session.functions):
            return
        for name in dict.fromkeys([state["function"], *session.functions]):
            versions = (session.function(name, step) for step in set(session.versions(name)))
            budget -= sum(max(cost, 1) * (func.size() + 10) for func in versions if func)
            if budget < 0:
                return
            chosen, steps = state | {"function": name}, session.last + 1
            yield specs.request_for(self.timeline, chosen)
            if session.back_ends and (is_whole or (state.get(TRACED) and name == state["function"])):
                steps += len(back_end_rows(session, state))
                yield specs.request_for(self.timeline, chosen | {TRACED: True})
            for pane in panes:
                for step in range(steps):
                    yield specs.request_for(self.lazy(pane), chosen | {"step": step})
            if not is_whole and len(session.functions) > _MAX_SAVED_FUNCTIONS:
                return

    def every_request(self, state: Spec) -> Iterator[Spec]:
        """All that a view in a file of its own can be asked."""
        yield from self.requests(state, list(self.panes))
        yield specs.request_for(FUNCTION_LIST, state)
        yield from history_pane.every_request(self.session, state)
