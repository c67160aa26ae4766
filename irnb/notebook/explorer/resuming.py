"""Which of the user's choices in a cell's last view carry over to its next."""

from __future__ import annotations

from collections.abc import Collection

from irnb.notebook.explorer.hot_spots import TO_HOTTEST
from irnb.notebook.explorer.session import Session
from irnb.notebook.explorer.timeline import TRACED
from irnb_widgets.specs import Spec


def origin_of(session: Session, defaults: Spec) -> Spec:
    """What the next view must know of this one. It is JSON, since only the browser outlives a kernel."""
    return {"defaults": defaults, "passes": [step.name for step in session.trace.passes]}


def choices_kept(session: Session, panes: Collection[str], defaults: Spec, origin: Spec, state: Spec) -> Spec:
    """The entries of the last view's `state` that the user had changed, as far as they still make sense.

    One that the cell's own options now set differently, as by --view or --registers, follows those.
    """
    before = origin.get("defaults", {})
    has_same_passes = origin.get("passes") == [step.name for step in session.trace.passes]
    is_in_back_end = isinstance(step := state.get("step"), int) and step > session.last
    fits = {
        "function": state.get("function") in session.functions,
        "step": has_same_passes and (not is_in_back_end or bool(session.back_ends)),
        TRACED: has_same_passes and is_in_back_end and bool(session.back_ends),
        "back end": state.get("back end") in session.back_ends,
        "profile": bool(session.runs),
        "debug on": state.get("debug on") in ("interp", *session.targets),
        "profile on": state.get("profile on") in session.targets,
        TO_HOTTEST: False,
    }
    # A choice among the run lines is an index, which may now mean another line or none.
    kept = {
        name: state.get(name)
        for name in dict.fromkeys([*state, *before])
        if state.get(name) != before.get(name) == defaults.get(name)
        and fits.get(name, not name.endswith(" run") and name != "focus")
    }
    if isinstance(opened := kept.get("panes"), list):
        kept["panes"] = [id_ for id_ in opened if id_ in panes]
    return kept
