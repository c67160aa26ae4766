"""One iteration of a loop as a graph of scalar operations, with no branches and no addresses.

The vectorizer rewrites this graph, and prices it at several widths, before it touches the function.
Its integer operations have no flags, since they will be regrouped and narrowed.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Final

from irnb.analysis import intervals
from irnb.analysis.dependences import StridedAccess
from irnb.analysis.intervals import Range
from irnb.ir import ops
from irnb.ir.types import F32, F64, I1, I8, I16, I32, I64, IntType, Type
from irnb.ir.values import Const, Value, const
from irnb.support.diagnostics import Location

LANE_TYPES: Final = (I8, I16, I32, I64, F32, F64)
_EXTREMES: Final = {
    **dict.fromkeys((ops.SLT, ops.SLE), ops.SMIN),
    **dict.fromkeys((ops.SGT, ops.SGE), ops.SMAX),
    **dict.fromkeys((ops.ULT, ops.ULE), ops.UMIN),
    **dict.fromkeys((ops.UGT, ops.UGE), ops.UMAX),
}


class NotVectorizable(Exception):  # noqa: N818 - it is an answer, and no error
    """Its text says why, as the end of a sentence about the loop."""


class Kind(Enum):
    INVARIANT = auto()  # `source` is the same in every iteration.
    INDUCTION = auto()  # `source` is a phi of the header, with a recurrence. The node may be narrower.
    CARRIED = auto()  # `source` is any other phi of the header.
    LOAD = auto()  # `access` says from where.
    COMPUTED = auto()  # It is `op` on `args`.
    OPAQUE = auto()  # `source` is something that no vector can hold or compute.


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    """A node is `uniform` if it is the same in every iteration. Only integers have a useful `range`."""

    kind: Kind
    type: Type
    range: Range
    uniform: bool = False
    op: ops.Op = ops.COPY
    args: tuple[Node, ...] = ()
    flags: int = 0
    source: Value | None = None
    access: StridedAccess | None = None
    location: Location | None = None

    @property
    def constant(self) -> Const | None:
        return self.source if isinstance(self.source, Const) else None


class Graph:
    """Makes nodes, each of them once. What it makes comes from `location`."""

    def __init__(self) -> None:
        self._nodes: dict[Hashable, Node] = {}
        self.location: Location | None = None

    def leaf(self, kind: Kind, source: Value, type_: Type | None = None) -> Node:
        type_ = type_ or source.type
        bits, instr = type_.bits or 1, source.instr
        known = intervals.full(bits)
        if isinstance(source, Const):
            known = intervals.exactly(bits, source.bits)
        elif kind is Kind.INVARIANT and instr is not None and instr.op in (ops.ZEXT, ops.SEXT):
            known = intervals.of_unary(instr.op, intervals.full(instr.args[0].type.bits), bits)
        node = Node(kind, type_, known, kind is Kind.INVARIANT, source=source, location=self.location)
        return self._nodes.setdefault((kind, source, type_), node)

    def constant(self, type_: Type, value: int | float) -> Node:
        return self.leaf(Kind.INVARIANT, const(type_, value))

    def load(self, access: StridedAccess) -> Node:
        known = intervals.full(access.type.bits)
        return Node(Kind.LOAD, access.type, known, access=access, location=access.instr.location)

    def make(self, op: ops.Op, type_: Type, *args: Node, flags: int = 0) -> Node:
        if op is ops.SELECT and (simpler := self._simple_select(*args)):
            return simpler
        key = (op, type_, args, flags)
        if key not in self._nodes:
            known, uniform = _range(op, type_, args), all(arg.uniform for arg in args)
            self._nodes[key] = Node(
                Kind.COMPUTED, type_, known, uniform, op, args, flags, location=self.location
            )
        return self._nodes[key]

    def resize(self, node: Node, type_: Type, signed: bool = False) -> Node:
        if node.type is type_:
            return node
        if (number := node.constant) is not None:
            return self.constant(type_, number.signed if signed else number.bits)
        if type_.bits < node.type.bits:
            return self.make(ops.TRUNC, type_, node)
        return self.make(ops.SEXT if signed else ops.ZEXT, type_, node)

    def _simple_select(self, test: Node, chosen: Node, other: Node) -> Node | None:
        if chosen is other:
            return chosen
        if test.op in _EXTREMES and test.args == (chosen, other):
            return self.make(_EXTREMES[test.op], chosen.type, chosen, other)
        if test.op in _EXTREMES and test.op.swapped and test.args == (other, chosen):
            return self.make(_EXTREMES[test.op.swapped], chosen.type, chosen, other)
        if (
            chosen.type is not I1
            and isinstance(chosen.type, IntType)
            and other.constant is const(chosen.type, 0)
        ):
            if chosen.constant is not None and chosen.constant.signed in (1, -1):
                return self.resize(test, chosen.type, signed=chosen.constant.signed < 0)
        return None


def _range(op: ops.Op, type_: Type, args: tuple[Node, ...]) -> Range:
    if op in intervals.UNARY:
        return intervals.of_unary(op, args[0].range, type_.bits)
    if op in intervals.BINARY:
        return intervals.of_binary(op, args[0].range, args[1].range, 0)
    if op is ops.SELECT:
        return intervals.join(args[1].range, args[2].range)
    return intervals.full(type_.bits)


def postorder(roots: Iterable[Node], through: Mapping[Node, Node] | None = None) -> list[Node]:
    """The nodes that `roots` need, each after its operands. `through` gives some leaves an operand."""
    order, seen = [], set[Node]()
    stack: list[tuple[Node, bool]] = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            operands = (through[node],) if through and node in through else node.args
            stack += [(node, True), *((operand, False) for operand in reversed(operands))]
    return order
