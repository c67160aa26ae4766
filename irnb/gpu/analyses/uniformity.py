"""Which values, and which branches, are the same for every thread of a workgroup."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from enum import IntEnum

from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.shapes import LOADS
from irnb.gpu.tree import Node, Tree
from irnb.support.graphs import reachable


class Level(IntEnum):
    UNIFORM = 0
    UNKNOWN = 1  # it depends on memory that threads may write
    DIVERGENT = 2


class Uniformity:
    """Levels flow from operands to users, and from a write, and what decides on it, to its carrier.

    An `if` or a loop has the level of its operands. `own_level` may replace our view of where levels start.
    """

    def __init__(self, tree: Tree, own_level: Callable[[Node], Level] | None = None) -> None:
        self.tree = tree
        own_level = own_level or self._own_level
        self.parents: dict[Node, Node] = {}
        self._levels: dict[Node, Level] = {}
        flows: dict[Node, list[Node]] = defaultdict(list)
        for node in tree.body.walk():
            self.parents |= {inner: node for body in node.bodies for inner in body.nodes}
            for arg in node.args:
                flows[arg].append(node)
            if node.kind is Kind.LOOP_CARRIER_END:
                for source in (node, *self.deciders(node)):
                    flows[source].append(node.owner)
            elif node.link is not None:
                flows[node.link.args[0] if node.kind is Kind.LOOP_INDEX else node.link].append(node)
        for level in (Level.DIVERGENT, Level.UNKNOWN):
            sources = [node for node in tree.body.walk() if own_level(node) is level]
            self._levels = dict.fromkeys(reachable(sources, flows.__getitem__), level) | self._levels

    def of(self, node: Node) -> Level:
        return self._levels.get(node, Level.UNIFORM)

    def around(self, node: Node) -> list[Node]:
        """The ifs and loops that hold it, from the inside out."""
        found = [node]
        while found[-1] in self.parents:
            found.append(self.parents[found[-1]])
        return found[1:]

    def deciders(self, write: Node) -> list[Node]:
        """The ifs and loops that hold a write, and not its carrier's declaration."""
        around = self.around(write)
        return around[: len(around) - len(self.around(write.owner))]

    def barriers(self) -> dict[Node, Level]:
        """Whether all threads reach each barrier together. One that has returned does not."""
        found: dict[Node, Level] = {}
        left = Level.UNIFORM
        for node in self.tree.body.walk():
            if node.kind in (Kind.RETURN, Kind.FOR_LOOP):  # a loop's returns come before its next barrier
                returns = [each for each in (node, *node.inside()) if each.kind is Kind.RETURN]
                left = max([left, *(self.of(outer) for each in returns for outer in self.around(each))])
            elif node.kind is Kind.BARRIER:
                found[node] = max([left, *map(self.of, self.around(node))])
        return found

    def _own_level(self, node: Node) -> Level:
        if node.kind in (Kind.LOCAL_INVOCATION_ID, Kind.GLOBAL_INVOCATION_ID):
            return Level.DIVERGENT if self.tree.size[node.number] > 1 else Level.UNIFORM
        if self.tree.threads == 1:
            return Level.UNIFORM
        if node.kind in (Kind.SUBGROUP_LOCAL_ID, Kind.ATOMIC):
            return Level.DIVERGENT
        return Level.UNKNOWN if node.kind in LOADS and node.buffer.writable else Level.UNIFORM
