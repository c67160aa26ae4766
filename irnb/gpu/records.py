"""Reports as plain data."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

from irnb.gpu.text.printer import describe
from irnb.gpu.tree import Node
from irnb.gpu.verifier import spell_site


@dataclass(frozen=True, slots=True)
class Record:
    def to_dict(self) -> dict[str, object]:
        return asdict(self)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)


@dataclass(frozen=True, slots=True)
class Site(Record):
    """An op: the child indices that lead to its body, its place there, and where the text spelled it."""

    body_path: list[int]
    op_index: int
    line: int | None
    column: int | None
    text: str

    def __str__(self) -> str:
        where = spell_site(tuple(self.body_path), self.op_index) if self.line is None else f"line {self.line}"
        return f"{where}: {self.text}"


def site_fields(node: Node) -> tuple[list[int], int, int | None, int | None, str]:
    """The first fields of `Site` or of a subclass, for a node of a tree that has not been edited."""
    line, column = (node.location.line, node.location.column) if node.location else (None, None)
    return list(node.path), node.index, line, column, describe(node)


def site_of(node: Node) -> Site:
    return Site(*site_fields(node))
