"""The choice of a function: a menu of a few, or a searchable list with sizes and heat."""

from __future__ import annotations

from collections.abc import Sequence

from irnb.notebook.explorer.profiles import METRICS, Measure, function_heat
from irnb.notebook.explorer.session import Session
from irnb.notebook.figures import heat
from irnb.support.diagnostics import Error
from irnb.support.names import readable
from irnb_widgets import specs
from irnb_widgets.specs import Spec

_FEW = 12
_SEARCH = "function filter"
FUNCTION_LIST = specs.lazy({"pane": "functions"}, ["profile", "metric", "profile on", "registers"])


def function_choice(names: Sequence[str]) -> Spec:
    return specs.choice("function", "", [(name, readable(name)) for name in names], deselects=True)


def function_control(names: Sequence[str]) -> Spec:
    if len(names) <= _FEW:
        return function_choice(names)
    return specs.picker("function", {name: readable(name) for name in names}, FUNCTION_LIST, _SEARCH)


def function_list(session: Session, options: Spec) -> Spec:
    """The hottest first if there is a profile, and else the largest."""
    try:
        runs = function_heat(session, options) if options.get("profile") else {}
    except Error:
        runs = {}
    written, left = session.sizes(0), session.sizes(session.last)
    most, rows = max(runs.values(), default=0), []
    for name in sorted(session.functions, key=lambda name: (-runs.get(name, 0), -left.get(name, 0))):
        sizes = [f"{each[name]:,}" if name in each else "–" for each in (written, left)]
        cells = [readable(name), *sizes, *([f"{runs.get(name, 0):,}"] if runs else [])]
        sets = {"function": name, "select": ""}
        rows.append(specs.row(cells, heat=heat(runs.get(name, 0), most), sets=sets))
    unit = METRICS[Measure.of(session, options).metric]
    columns = [
        specs.column("function", least=22),
        specs.column("as written", "number", title="instructions"),
        specs.column("optimized", "number", title="instructions"),
        *(
            [
                specs.column(
                    "executed" if unit == "instructions" else unit,
                    "number",
                    title=f"{unit}, over all run lines",
                )
            ]
            if runs
            else []
        ),
    ]
    return specs.table(columns, rows, label="functions", search=_SEARCH)
