"""A networkx graph as a spec: Graphviz's dot places boxes that we size, and we draw them.

A node may have a `label`, a `note` beside it, `lines` under it (text, or items with `text`), a `kind`
("round", "code", "control", "dim"), a `heat`, a `title`, and what any item has. Its `groups` are
the labels of the boxes around it, outermost first. An edge may have a `label` and a `kind` ("true",
"false", "back", "unlikely", "control", "data", "aside"). dot sees none of these texts.
"""

from __future__ import annotations

import math
import threading
import unicodedata
from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Final, NamedTuple, TypeAlias

from irnb_widgets.specs import Spec, note

if TYPE_CHECKING:
    import networkx as nx

    Network: TypeAlias = nx.DiGraph[Hashable]

MAX_NODES: Final = 150  # dot runs in this process and cannot be interrupted
_MAX_EDGES = 400
_NEIGHBOURHOOD = 50
_MAX_LINES = 24
_MAX_LINE_LENGTH = 48
_LETTER = 7.25
_SMALL_LETTER = 6.05
# Room for a label. Text would have dot load its fonts, which is slow and differs between machines.
_BLANK = '<table border="0" fixedsize="true" width="{}" height="12"><tr><td></td></tr></table>'
_PASSED_ON = ("links", "kind", "heat", "title", "set")
_GRAPHVIZ = threading.Lock()  # it keeps its state in global variables


class _Edge(NamedTuple):
    tail: int
    head: int
    letters: int  # of its label
    is_back: bool
    weight: int


class _Placed(NamedTuple):
    """In dot's own words: positions are strings, and y points up."""

    box: str
    nodes: list[str]
    edges: list[tuple[str, str]]  # the spline, and the label's place
    groups: list[str]


def graph(
    network: Network,
    *,
    label: str = "",
    subject: str = "",
    language: str = "",
    caption: str = "",
    focus: Sequence[str] = (),
    whole: bool = False,
) -> Spec:
    """A large graph is cut down to what is near the first of the keys in `focus`, unless `whole`.

    The view then keeps the entry "focus" of its state on the selection.
    """
    names, is_cut = list(network), False
    if not whole and is_large(network):
        names, is_cut = _neighbourhood(network, focus), True
        caption = f"{len(names)} of {len(network):,} nodes. Select a dashed one to move on."
    if not names:
        return note("The graph is empty.")
    index = {name: n for n, name in enumerate(names)}
    nodes = [node_of(name, network.nodes[name]) for name in names]
    drawn = [(index[a], index[b], data) for a, b, data in network.edges(names, data=True) if b in index]
    if is_cut:
        del drawn[_MAX_EDGES:]
        for name, node in zip(names, nodes, strict=True):
            if any(other not in index for other in _neighbours(network, name)):
                node["kind"] = f"{node.get('kind', '')} cut".strip()
    edges = [
        {"from": a, "to": b, "kind": data.get("kind", ""), "label": edge_label(data)} for a, b, data in drawn
    ]
    paths = [tuple(network.nodes[name].get("groups", ())) for name in names]
    groups = groups_of(network, names)
    number = {path: n for n, path in enumerate(groups)}
    placed = _place(
        tuple((node["w"], node["h"], number.get(path, -1)) for node, path in zip(nodes, paths, strict=True)),
        tuple(map(_edge, edges)),
        tuple(number.get(path[:-1], -1) for path in groups),
    )
    spec = {"type": "graph", "label": label, "subject": subject, "language": language, "caption": caption}
    return (
        spec
        | _geometry(placed, nodes, edges, [str(path[-1]) for path in groups])
        | {"focus": "focus" if is_cut else ""}
    )


def groups_of(network: Network, names: Iterable[Hashable] | None = None) -> list[tuple[str, ...]]:
    """The groups around these nodes, or all. Each is given by its label, after those of the outer ones."""
    paths = [tuple(network.nodes[name].get("groups", ())) for name in names or network]
    return list(dict.fromkeys(path[:depth] for path in paths for depth in range(1, len(path) + 1)))


def edge_label(data: Spec) -> str:
    return _shorten(str(data.get("label", "")), 20)


def titled(frame: Spec, label: str) -> Spec:
    """A group's frame, with as much of the label as fits."""
    return frame | {"label": _shorten(label, max(2, int((frame["w"] - 12) / _SMALL_LETTER)))}


def is_large(network: Network) -> bool:
    return len(network) > MAX_NODES or network.number_of_edges() > _MAX_EDGES


def _neighbours(network: Network, name: Hashable) -> Iterable[Hashable]:
    yield from network.adj[name]
    yield from network.pred[name] if network.is_directed() else ()


def _neighbourhood(network: Network, focus: Sequence[str]) -> list[Hashable]:
    by_key: dict[str, Hashable] = {}
    for name, data in network.nodes(data=True):
        for key in data.get("links", ()):
            by_key.setdefault(key, name)
    by_key |= {data.get("key", str(name)): name for name, data in network.nodes(data=True)}
    start = next((by_key[key] for key in focus if key in by_key), next(iter(network)))
    found, pending = {start}, deque([start])
    while pending:
        for other in _neighbours(network, pending.popleft()):
            if other not in found and len(found) < _NEIGHBOURHOOD:
                found.add(other)
                pending.append(other)
    return [name for name in network if name in found]


def text_width(text: str) -> int:
    """In letters of a monospaced font."""
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _shorten(text: str, most: int = _MAX_LINE_LENGTH) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def node_of(name: Hashable, data: Spec) -> Spec:
    """What is drawn of a node, and how large: as its `size` says, or else as its text needs."""
    lines = [line if isinstance(line, dict) else {"text": str(line)} for line in data.get("lines", ())]
    if len(lines) > _MAX_LINES:
        more = {"text": f"… {len(lines) - _MAX_LINES + 1:,} more", "kind": "dim"}
        lines = [*lines[: _MAX_LINES - 2], more, lines[-1]]
    lines = [line | {"text": _shorten(line["text"])} for line in lines]
    label, aside = _shorten(str(data.get("label", name))), _shorten(str(data.get("note", "")))
    heading = text_width(label) * _LETTER + (10 if aside else 0) + text_width(aside) * _SMALL_LETTER
    width, height = data.get("size") or (
        math.ceil(16 + max([heading, *(text_width(line["text"]) * _LETTER for line in lines)])),
        28 + 16 * len(lines) if lines else 22,
    )
    return {
        **{field: data[field] for field in _PASSED_ON if data.get(field)},
        "key": data.get("key", str(name)),
        "label": label,
        "note": aside,
        "lines": lines,
        "w": width,
        "h": height,
    }


def _edge(edge: Spec) -> _Edge:
    kinds = edge["kind"].split()
    weight = 0 if "aside" in kinds else 4 if "control" in kinds and "back" not in kinds else 1
    return _Edge(edge["from"], edge["to"], text_width(edge["label"]), "back" in kinds, weight)


@lru_cache(maxsize=64)
def _place(
    nodes: tuple[tuple[int, int, int], ...], edges: tuple[_Edge, ...], parents: tuple[int, ...]
) -> _Placed:
    """`nodes` has each one's width, height and innermost group; `parents` has each group's, or -1."""
    import pygraphviz

    with _GRAPHVIZ:
        dot = pygraphviz.AGraph(string=_dot_text(nodes, edges, parents))
        dot.layout("dot")
        boxes, pending = {}, [dot]
        while pending:
            each = pending.pop()
            boxes[each.name] = each.graph_attr["bb"]
            pending += each.subgraphs()
        splines = {edge.attr["id"]: (edge.attr["pos"], edge.attr["lp"]) for edge in dot.edges()}
        return _Placed(
            boxes["whole"],
            [dot.get_node(f"n{n}").attr["pos"] for n in range(len(nodes))],
            [splines[f"e{n}"] for n in range(len(edges))],
            [boxes[f"cluster{n}"] for n in range(len(parents))],
        )


def _dot_text(nodes: Sequence[tuple[int, int, int]], edges: Sequence[_Edge], parents: Sequence[int]) -> str:
    lines = [
        "digraph whole { nodesep=0.25; ranksep=0.28; newrank=true; nslimit=8; mclimit=0.5;",
        'node [shape=box, fixedsize=true, label=""]; edge [arrowsize=0.65];',
    ]
    lines += [f"n{n} [width={w / 72:.4f}, height={h / 72:.4f}];" for n, (w, h, _) in enumerate(nodes)]
    chains: dict[int, list[int]] = {-1: []}
    for group, parent in enumerate(parents):
        chains[group] = [*chains[parent], group]
    for n, (_, _, group) in enumerate(nodes):
        if chain := chains[group]:
            opening = "".join(f"subgraph cluster{each} {{ margin=16; " for each in chain)
            lines.append(f"{opening}n{n}; {'}' * len(chain)}")
    for n, edge in enumerate(edges):
        ends = f"n{edge.head} -> n{edge.tail}" if edge.is_back else f"n{edge.tail} -> n{edge.head}"
        options = [f"id=e{n}", f"weight={edge.weight}", *(["dir=back"] if edge.is_back else [])]
        if not edge.weight:
            options.append("constraint=false")
        if edge.letters:
            options.append(f"label=<{_BLANK.format(6 * edge.letters + 8)}>")
        lines.append(f"{ends} [{', '.join(options)}];")
    if len(nodes) <= MAX_NODES:
        below = _below_loops([chains[group] for _, _, group in nodes], edges)
        lines += [f"n{latch} -> n{after} [style=invis, weight=0];" for latch, after in below]
    return "\n".join([*lines, "}"])


def _below_loops(chains: list[list[int]], edges: Sequence[_Edge]) -> list[tuple[int, int]]:
    """Unseen edges from each group's last latch to where it exits, so that the picture reads like code."""
    latches = {chains[e.head][-1]: e.tail for e in edges if e.is_back and chains[e.head]}
    exits = [(group, e) for e in edges if not e.is_back for group in chains[e.tail] if group in latches]
    found = [(latches[g], e.head) for g, e in exits if g not in chains[e.head] and latches[g] != e.tail]
    return list(dict.fromkeys(found))


def _geometry(placed: _Placed, nodes: list[Spec], edges: list[Spec], labels: list[str]) -> Spec:
    left, bottom, right, top = map(float, placed.box.split(","))

    def point(text: str) -> list[float]:
        x, y = text.split(",")[-2:]
        return [round(float(x) - left, 1), round(top - float(y), 1)]

    for node, position in zip(nodes, placed.nodes, strict=True):
        x, y = point(position)
        node |= {"x": round(x - node["w"] / 2, 1), "y": round(y - node["h"] / 2, 1)}
    for edge, (spline, label_at) in zip(edges, placed.edges, strict=True):
        words = (spline or "").replace(";", " ").split()
        if not words:  # dot found no route: go straight
            a, b = (placed.nodes[edge[end]] for end in ("from", "to"))
            words = [f"e,{b}", a, a, b, b]
        points = [point(word) for word in words if word[0] not in "se"]
        tip = next((word for word in words if word[0] in "se"), words[-1])
        base = points[0] if tip[0] == "s" else points[-1]
        edge |= {"points": points, "tip": _arrow(base, point(tip)), "at": point(label_at or tip)}
    groups = []
    for label, box in zip(labels, placed.groups, strict=True):
        x0, y0, x1, y1 = map(float, box.split(","))
        x, y = point(f"{x0},{y1}")
        groups.append(titled({"x": x, "y": y, "w": round(x1 - x0, 1), "h": round(y1 - y0, 1)}, label))
    size = {"width": max(1, math.ceil(right - left)), "height": max(1, math.ceil(top - bottom))}
    return {**size, "nodes": nodes, "edges": edges, "groups": groups}


def _arrow(base: list[float], tip: list[float]) -> list[list[float]]:
    dx, dy = (tip[0] - base[0]) * 0.42, (tip[1] - base[1]) * 0.42
    return [tip, *([round(base[0] + side * dy, 1), round(base[1] - side * dx, 1)] for side in (1, -1))]
