"""Which view `irnb.show` gives for a thing, and which picture `irnb.draw`."""

from __future__ import annotations

import os
import pkgutil
from collections.abc import Callable, Mapping, Sequence

from irnb import api
from irnb.driver.trace import Trace
from irnb.frontend.runs import RunLine, find_runs
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.notebook.explorer.compare import compare
from irnb.notebook.explorer.session import Session
from irnb.notebook.explorer.view import explore
from irnb.notebook.graphs import networks
from irnb.notebook.graphs.sea_graph import sea_of_nodes
from irnb.notebook.registry import VIEWS
from irnb.notebook.research.analyses import Analysis, network_of
from irnb.runtime.executable import Executable
from irnb.runtime.folder import Folder
from irnb.support.diagnostics import Error, did_you_mean
from irnb.support.source import make_source
from irnb_widgets import layout, stills
from irnb_widgets.picture import Picture
from irnb_widgets.view import View

_MAX_DRAWN = 1_200  # nodes


def view_of(
    subject: object,
    other: object,
    view: str | Sequence[str] | None,
    run: str | None,
    columns: Mapping[str, Callable[[Function], object]],
    folder: str | os.PathLike[str] | None = None,
) -> View:
    kinds = (f"{kind.__module__}.{kind.__qualname__}" for kind in type(subject).__mro__)
    maker = next(filter(None, map(VIEWS.get, kinds)), None)
    if (maker or other is not None) and (view or run or columns or folder):
        raise Error("view, run, dir and columns are for one module, function, trace or executable")
    if other is not None:
        return compare((Session(_trace(subject)), Session(_trace(other))))
    if maker is not None:
        made: View = pkgutil.resolve_name(maker)(subject)
        return made
    if not isinstance(columns, Mapping) or not all(map(callable, columns.values())):
        raise Error("columns is a dict from names to functions", hint='as in columns={"depth": depth}')
    session = Session(_trace(subject), given_runs=None if run is None else _runs(run), columns=columns)
    if folder is not None:
        session.folders = dict.fromkeys(range(len(session.runs) or 1), Folder(folder, saves_at_once=False))
    if isinstance(subject, Executable):
        session.targets = [subject.target]
        session.executables[subject.target, subject._registers] = subject
        return explore(session, view or "ir,asm", registers=subject._registers)
    function = subject.name if isinstance(subject, Function) else None
    return explore(session, view or "ir,cfg", function=function, registers=session.trace.registers)


def _trace(subject: object) -> Trace:
    """A module is copied, since panes that open later must show it as it is now."""
    match subject:
        case Trace():
            return subject
        case Module():
            return api.trace(subject, [])
        case Function():
            return api.trace(networks.with_body(subject).module, [])
        case Executable():
            return Trace(subject._module, [])
    hint = "read text with irnb.parse first" if isinstance(subject, str) else ""
    raise Error(
        f"there is no view of {type(subject).__name__}",
        hint=hint or "give a module, function, trace, executable or report",
    )


def _runs(call: str) -> list[RunLine]:
    return find_runs(make_source(f"; run: {call}", "run"))


def picture_of(subject: Function | Module | Analysis, view: str | None) -> Picture:
    makers = {"cfg": networks.control_flow, "dom": networks.dominators, "sea": sea_of_nodes}
    if isinstance(subject, Analysis) and view:
        raise Error("an analysis has only one picture, so it takes no view")
    view = str(view or "") or ("calls" if isinstance(subject, Module) else "cfg")
    if isinstance(subject, Analysis):
        network = network_of(subject)
    elif view == "calls" and isinstance(subject, Module | Function):
        network = networks.calls(subject if isinstance(subject, Module) else subject.module)
    elif view in makers:
        network = makers[view](networks.with_body(subject))
    else:
        known = [*makers, "calls"]
        raise Error(f"cannot draw {view}", hint=did_you_mean(view, known) or f"there are {', '.join(known)}")
    if len(network) > _MAX_DRAWN:
        raise Error(
            f"this graph has {len(network):,} nodes, and a picture holds at most {_MAX_DRAWN:,}",
            hint="irnb.show draws the neighbourhood of a node",
        )
    return stills.graph_picture(layout.graph(network, whole=True))
