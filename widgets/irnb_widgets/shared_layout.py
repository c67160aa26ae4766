"""One layout for several versions of a graph, so that a node stays where it is from one to the next.

dot lays out their union, in which each node has its largest size, and a version shows its own part of
that. This is the "foresighted layout" of Diehl, Görg and Kerren, "Preserving the Mental Map using
Foresighted Layout". Versions share only while they are alike, or the pictures would be full of holes.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TypeAlias

import networkx as nx

from irnb_widgets import layout
from irnb_widgets.specs import Spec

_Path: TypeAlias = tuple[str, ...]  # the labels of nested groups, outermost first
_ROOM = 2.0  # how much larger than a version the union may be, by the area of its nodes
_ROOM_OF_FIRST = 1.4  # the first version is the one that most people see
_SPACING = 30  # pixels around a node, which count towards its area


class Union:
    def __init__(self) -> None:
        self._network: layout.Network = nx.DiGraph()
        self._room = float("inf")

    def add(self, version: layout.Network) -> bool:
        """Take the version in, if it is alike enough."""
        merged, groups = self._network.copy(), self._groups(version)
        if groups is None or not _merge_edges(version, merged):
            return False
        sizes = {name: _size(name, data) for name, data in version.nodes(data=True)}
        for name, (width, height) in sizes.items():
            old, path = merged.nodes[name].get("size", (0, 0)), _path(version, name)
            merged.nodes[name].update(size=(max(width, old[0]), max(height, old[1])), groups=groups[path])
        is_first = not self._network
        room = min(self._room, (_ROOM_OF_FIRST if is_first else _ROOM) * _area(sizes.values()))
        too_large = _area(data["size"] for _, data in merged.nodes(data=True)) > room or layout.is_large(
            merged
        )
        if too_large and not is_first:
            return False
        self._network, self._room = merged, room
        return True

    def _groups(self, version: layout.Network) -> dict[_Path, _Path] | None:
        """The union's group for each of the version's, if they nest the shared nodes in the same way."""
        found: dict[_Path, _Path] = {(): ()}
        for name in (name for name in version if name in self._network):
            own, shared = _path(version, name), _path(self._network, name)
            if len(own) != len(shared):
                return None
            for depth in range(1, len(own) + 1):
                if found.setdefault(own[:depth], shared[:depth]) != shared[:depth]:
                    return None
        for own in (_path(version, name) for name in version):
            for depth in range(1, len(own) + 1):
                found.setdefault(own[:depth], (*found[own[: depth - 1]], own[depth - 1]))
        return found if len(set(found.values())) == len(found) else None

    def graph(self, version: layout.Network, label: str, subject: str, language: str) -> Spec:
        """The spec of a version that was added. Its texts and heat may have changed since."""
        whole = layout.graph(self._network, label=label, subject=subject, language=language)
        names, index = list(self._network), {name: n for n, name in enumerate(version)}
        boxes = dict(zip(names, whole["nodes"], strict=True))
        nodes = [
            layout.node_of(name, data) | {side: boxes[name][side] for side in "xywh"}
            for name, data in version.nodes(data=True)
        ]
        routes = {(names[edge["from"]], names[edge["to"]]): edge for edge in whole["edges"]}
        edges = [
            routes[a, b]
            | {
                "from": index[a],
                "to": index[b],
                "kind": data.get("kind", ""),
                "label": layout.edge_label(data),
            }
            for a, b, data in version.edges(data=True)
        ]
        frames = dict(zip(layout.groups_of(self._network), whole["groups"], strict=True))
        shared = self._groups(version) or {}
        groups = [layout.titled(frames[shared[path]], path[-1]) for path in layout.groups_of(version)]
        return whole | {"nodes": nodes, "edges": edges, "groups": groups}


def _merge_edges(version: layout.Network, merged: layout.Network) -> bool:
    """Whether each edge can still point down, or up if it goes back."""
    was_empty = not merged
    merged.add_nodes_from(version)
    for a, b, data in version.edges(data=True):
        kind, old = "back" if "back" in data.get("kind", "").split() else "", merged.get_edge_data(a, b)
        if old is not None and old["kind"] != kind:
            return False
        merged.add_edge(
            a, b, kind=kind, label=max(layout.edge_label(data), (old or {}).get("label", ""), key=len)
        )
    downwards = [(b, a) if data["kind"] else (a, b) for a, b, data in merged.edges(data=True) if a != b]
    return was_empty or nx.is_directed_acyclic_graph(nx.DiGraph(downwards))


def _path(network: layout.Network, name: Hashable) -> _Path:
    return tuple(network.nodes[name].get("groups", ()))


def _size(name: Hashable, data: Spec) -> tuple[int, int]:
    node = layout.node_of(name, data)
    return node["w"], node["h"]


def _area(sizes: Iterable[tuple[int, int]]) -> int:
    return sum((width + _SPACING) * (height + _SPACING) for width, height in sizes)
