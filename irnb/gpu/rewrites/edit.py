"""What the kernel passes share: the record of their changes, and the replacing of values."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

from irnb.gpu.text.printer import describe
from irnb.gpu.tree import Body, Node, Tree
from irnb.passes.base import Change


class Edit:
    """One run of a pass. Every change is noted, which is how the driver knows of a fixed point."""

    def __init__(self, tree: Tree, tracing: bool = False) -> None:
        self.tree, self.tracing = tree, tracing
        self.count = 0
        self.changes: list[Change] = []
        self._replaced: dict[Node, Node] = {}

    def note(self, subject: Node | str, reason: str) -> None:
        self.count += 1
        if self.tracing:
            text, id_ = (subject, None) if isinstance(subject, str) else (describe(subject), subject.id)
            self.changes.append(Change(self.tree.name, reason, text, id_))

    def replace(self, old: Node, new: Node, reason: str) -> None:
        """Later ops read `new`. The caller leaves `old` out of its body."""
        self.note(old, reason)
        self._replaced[old] = new
        if new.id is None:
            new.id, new.name = old.id, new.name or old.name

    def refill(self, body: Body) -> Iterator[Node]:
        """Empty a body and give its nodes, reading what has replaced their operands.

        The caller appends what is to stay. A use follows its definition, so one walk is enough.
        """
        nodes, body.nodes = body.nodes, []
        for node in nodes:
            if self._replaced:
                node.args = [self._replaced.get(arg, arg) for arg in node.args]
            yield node

    def simplify(self, body: Body, visit: Callable[[Node, Body], bool]) -> None:
        """`visit` sees every node after those within it, and says whether it has replaced it."""
        for node in self.refill(body):
            for child in node.bodies:
                self.simplify(child, visit)
            if not visit(node, body):
                body.nodes.append(node)


KernelPass: TypeAlias = Callable[[Edit], None]
