"""The toolkit's ready-made views."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from irnb_widgets import layout, specs, stills
from irnb_widgets.specs import Spec
from irnb_widgets.view import View

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from irnb_widgets.layout import Network


class Table(View):
    """Rows of values, with a filter. The selection is a row's key, by default its index as text."""

    def __init__(
        self, columns: Sequence[str], rows: Iterable[Sequence[object]], keys: Sequence[str] | None = None
    ) -> None:
        made = [
            specs.row([str(value) for value in values], str(n if keys is None else keys[n]))
            for n, values in enumerate(rows)
        ]
        body = specs.table(map(str, columns), made, search="filter")
        super().__init__(specs.pane("", body, [specs.search("filter")]), title="Table")


class Graph(View):
    """A networkx graph. The selection is a node's name as text.

    A node may have a `label` and `lines`, and an edge a `label`. Of a large graph, it shows the
    neighbourhood of the selection.
    """

    def __init__(self, graph: Network) -> None:
        import networkx as nx

        self._graph = plain = nx.create_empty_copy(graph, with_data=False)
        for name, data in graph.nodes(data=True):  # other attributes are the user's own, whatever their names
            lines = data.get("lines", ())
            lines = lines.splitlines() if isinstance(lines, str) else [str(line) for line in lines]
            plain.add_node(name, label=data.get("label", name), lines=lines)
        plain.add_edges_from(
            (a, b, {"label": label}) for a, b, label in graph.edges(data="label", default="")
        )
        super().__init__(
            specs.lazy({}, ["focus"]),
            answer=lambda request: layout.graph(plain, focus=request.get("focus", ())),
            title="Graph",
        )

    def draw(self, ax: Axes | None = None) -> Axes:
        """Draw all of it into a matplotlib axis, or a new figure."""
        return stills.graph_picture(layout.graph(self._graph, whole=True)).draw(ax)


class Diff(View):
    """Two texts side by side. The selection is a row's number, from 1."""

    def __init__(self, before: str, after: str, titles: tuple[str, str] = ("before", "after")) -> None:
        super().__init__(specs.diff(before.splitlines(), after.splitlines(), titles), title="Diff")


class Timeline(View):
    """Named versions of a text, each beside the one before it. `state["step"]` is the index shown."""

    def __init__(self, steps: Iterable[tuple[str, str]]) -> None:
        versions = [(str(name), text.splitlines()) for name, text in steps]
        if not versions:
            raise ValueError("a timeline needs at least one step")
        stops = [
            specs.step(name, len(lines), f"{len(lines):,} lines", idle=n > 0 and lines == versions[n - 1][1])
            for n, (name, lines) in enumerate(versions)
        ]

        def answer(request: Spec) -> Spec:
            index = max(0, min(request.get("step", 0), len(versions) - 1))
            (old_name, old), (name, new) = versions[max(0, index - 1)], versions[index]
            return specs.diff(old, new, (old_name, name))

        super().__init__(
            specs.group([specs.timeline(stops), specs.lazy({}, ["step"])]),
            state={"step": 0},
            answer=answer,
            saved=[{"step": n} for n in range(1, len(versions))],
            title="Timeline",
        )


class HeatMap(View):
    """A matrix of numbers, shaded. The selection is "row,column", counting from 0."""

    def __init__(
        self, values: Sequence[Sequence[float]], rows: Sequence[str] = (), columns: Sequence[str] = ()
    ) -> None:
        super().__init__(specs.heatmap(values, rows, columns), title="Heat map")
