"""The notebook's part of the `irnb` namespace. Each function imports what it needs when called."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from irnb.support.collector import collector_paused
from irnb.support.diagnostics import Error

if TYPE_CHECKING:
    import networkx as nx
    from IPython.core.interactiveshell import InteractiveShell
    from matplotlib.axes import Axes

    from irnb.ir.function import Function
    from irnb.ir.module import Module
    from irnb_widgets.view import View


def show(
    subject: object,
    other: object = None,
    /,
    *,
    view: str | Sequence[str] | None = None,
    run: str | None = None,
    dir: str | os.PathLike[str] | None = None,  # noqa: A002 - as the option --dir
    columns: Mapping[str, Callable[[Function], object]] | None = None,
) -> View:
    """An ipywidget for a module, function, trace, executable or report. Two traces stand side by side.

    `view` names the panes to open, as "ir,cfg". `run`, such as "gcd(48, 18)", is the call to profile
    and debug, and `dir` the folder in which it finds its files, which it leaves as they are.
    Each of `columns` maps a function to facts by instruction, register or block.
    """
    with collector_paused():  # the first import makes many objects, and a large trace may be in memory
        from irnb.notebook.dispatch import view_of

        return view_of(subject, other, view, run, columns or {}, dir)


def cfg(func: Function) -> nx.DiGraph[str]:
    """The control-flow graph, by block name.

    A node has `instructions`, as text, and `loops`: the headers of those around it, outermost first.
    An edge has a `label` ("true", "false", or a switch's cases) and says whether it goes `back`.
    """
    from irnb.notebook.graphs.networks import plain_cfg

    return plain_cfg(func)


def draw(subject: Function | Module, ax: Axes | None = None, *, view: str | None = None) -> Axes:
    """Draw a graph into a matplotlib axis, or a new figure. `ax.figure.savefig` saves it.

    `view` is "cfg" (the default for a function), "dom", "sea" or "calls" (the one for a module).
    """
    from irnb.notebook.dispatch import picture_of

    if ax is not None and not hasattr(ax, "set_axis_off"):
        hint = f"to choose the graph, write view={ax!r}" if isinstance(ax, str) else ""
        raise Error(f"ax must be a matplotlib axis, not {type(ax).__name__}", hint=hint)
    return picture_of(subject, view).draw(ax)


def load_ipython_extension(shell: InteractiveShell) -> None:
    """What `%load_ext irnb` calls."""
    from IPython.display import display

    from irnb.notebook import editor, interrupts, registry
    from irnb.notebook.magics import table

    assert shell.display_formatter is not None
    formatter = shell.display_formatter.ipython_display_formatter
    for name in registry.REPORTS:
        formatter.for_type_by_name(*name.rsplit(".", 1), lambda report: display(show(report)))
    table.install(shell)
    editor.install(shell)
    interrupts.repeat_dropped_interrupts()
