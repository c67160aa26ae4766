"""The arithmetic on literals that makes an index constant."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Final

from irnb.frontend.place import syntax as s
from irnb.frontend.place.types import limits, settle, wrap


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


_OPERATIONS: Final[dict[str, Callable[[int, int], int]]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda a, b: a - b * _quotient(a, b),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
}


def constant_value(root: s.Expr) -> int | None:
    """The value of a checked expression that is only integer literals, operators and casts."""
    nodes = [root]
    for node in nodes:  # breadth first, so each comes before its operands
        if node.type.kind != "integer":
            return None
        if isinstance(node, s.Binary):
            nodes += (node.left, node.right)
        elif isinstance(node, s.Unary | s.Cast):
            nodes.append(node.operand)
        elif not isinstance(node, s.Number):
            return None
    values: dict[s.Expr, int] = {}
    for node in reversed(nodes):
        type_ = settle(node.type)
        match node:
            case s.Number(value=int(value)) if value in limits(type_):
                pass
            case s.Cast():
                value = values[node.operand]
            case s.Unary():
                value = -values[node.operand] if node.operator == "-" else ~values[node.operand]
            case s.Binary() if values[node.right] or node.operator not in ("/", "%"):
                right = values[node.right]
                if node.operator in ("<<", ">>"):
                    right %= type_.lowered.bits
                value = _OPERATIONS[node.operator](values[node.left], right)
            case _:
                return None
        values[node] = wrap(value, type_)
    return values[root]
