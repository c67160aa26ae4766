"""Reachability in any graph, such as that of blocks, of symbols or of types."""

from __future__ import annotations

from collections.abc import Callable, Iterable, KeysView
from typing import TypeVar

_Node = TypeVar("_Node")


def reachable(roots: Iterable[_Node], successors: Callable[[_Node], Iterable[_Node]]) -> KeysView[_Node]:
    """The roots and all that they lead to, as a set that keeps the order in which they were visited."""
    visited: dict[_Node, None] = {}
    pending = list(roots)
    while pending:
        if (node := pending.pop()) not in visited:
            visited[node] = None
            pending += successors(node)
    return visited.keys()
