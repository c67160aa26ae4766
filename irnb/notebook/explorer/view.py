"""The explorer: linked panes under a timeline of passes. A pane is made only when it is opened."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from irnb.notebook.explorer.pages import Pages
from irnb.notebook.explorer.panes import VIEW_NAMES
from irnb.notebook.explorer.profiles import hottest
from irnb.notebook.explorer.resuming import choices_kept, origin_of
from irnb.notebook.explorer.session import Session
from irnb.notebook.explorer.source_debugger import has_source
from irnb.notebook.explorer.timeline import TRACED
from irnb.support.collector import collector_paused
from irnb.support.diagnostics import Error, did_you_mean
from irnb.support.names import listed
from irnb_widgets import lifetime, specs
from irnb_widgets.specs import Spec
from irnb_widgets.view import View

_SAVED_ROWS = 6_000  # over all the versions that are saved with the notebook unasked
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
    """With `resumes`, it starts with what the user had chosen in the cell's last view."""
    if not session.functions:
        return View(specs.note(str(session.trace.module).strip() or "The module is empty.", "code"))
    with collector_paused():
        pages = Pages(session)
        opened = chosen_panes(view, list(pages.panes))
        if "profile" in opened:
            function = function or hottest(session, {"registers": registers})
        state: Spec = {
            "function": function or first_function(session),
            "step": session.last if step is None else step,
            "panes": _with_code(opened, session),
            **({"profile": True} if "profile" in opened else {}),
            **({"registers": registers} if registers else {}),
            **{f"column {name}": True for name in session.columns},
        }
        if session.back_ends and (session.trace.back_end or (step or 0) > session.last):
            state[TRACED] = True
        return Explorer(pages, specs.group([results, pages.spec]) if results else pages.spec, state, resumes)


def _with_code(opened: list[str], session: Session) -> list[str]:
    """A profile alone would have nothing to colour."""
    if set(opened) <= {"profile"}:
        return [*opened, *(["source", "ir"] if opened and has_source(session) else ["ir", "cfg"])]
    return opened


class Explorer(View):
    """Its `state` holds the "function", the "step" (0 is the input) and the open "panes"."""

    def __init__(self, pages: Pages, spec: Spec, defaults: Spec, resumes: bool) -> None:
        self._pages: Pages | None = pages
        earlier = lifetime.predecessor() if resumes else None
        kept = {}
        if isinstance(earlier, Explorer):
            kept = choices_kept(pages.session, pages.panes, defaults, earlier._origin, earlier.state)
        super().__init__(
            spec,
            title="irnb explorer",
            state=defaults | kept,
            answer=pages.answer,
            uses=["table", *(name for pane in pages.panes.values() for name in pane.uses)],
            every=lambda: pages.every_request(self.state),
        )
        asks_browser = {"resumes": not isinstance(earlier, Explorer)}
        self._origin = self._origin | origin_of(pages.session, defaults) | asks_browser

    def save(self, path: str | os.PathLike[str]) -> None:
        try:
            super().save(path)
        except ValueError as error:
            raise Error(str(error)) from None
        except OSError as error:
            raise Error(f"cannot write {os.fspath(path)}: {error.strerror}") from None

    def close(self) -> None:
        self._pages = None
        super().close()

    def _ipython_display_(self) -> None:
        if not self._is_displayed:  # what the cell's own code has set is no choice of the user's
            assigned = {
                name: value for name, value in self.state.items() if value != self._first_state.get(name)
            }
            self._origin = self._origin | {"defaults": self._origin["defaults"] | assigned}
        super()._ipython_display_()

    def _saved_for(self, state: Spec) -> Iterable[Spec]:
        return self._pages.requests(state, state.get("panes", ()), _SAVED_ROWS) if self._pages else ()

    def _resume(self, origin: Spec, state: Spec) -> None:
        if (pages := self._pages) is not None:
            self.state = self.state | choices_kept(pages.session, pages.panes, self.state, origin, state)
            self._origin = self._origin | {"resumes": False}


def first_function(session: Session) -> str:
    """The one that is run first, or else `main`, or else the first that the passes leave."""
    names, left = (
        [*(run.name for run in session.runs), "main", *session.functions],
        session.sizes(session.last),
    )
    return next((name for name in names if name in left), session.functions[0])
