"""Passes on buffers and carriers: forwarding what is known to be there, and dropping unseen writes.

    tile[3] = a
    tile[3] = b          =>    tile[3] = b
    out[i] = tile[3]           out[i] = b

Two slots never alias. Two indices are equal if they are one value or equal literals, and apart only
if they are different literals. Another thread's write can be seen only after a barrier.
"""

from __future__ import annotations

from collections import defaultdict
from typing import TypeAlias

from irnb.gpu.arithmetic import BOOL, U32
from irnb.gpu.descriptor import BinOp
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.rewrites.edit import Edit
from irnb.gpu.shapes import LOADS, STORES, WRITES
from irnb.gpu.tree import Body, Buffer, Node, literal_node

_Storage: TypeAlias = "Buffer | Node"  # a carrier is named by its init
_Place: TypeAlias = "tuple[Node | int, int]"  # an index or a literal's bits, and a component

_READS = LOADS | {Kind.ATOMIC, Kind.LOOP_CARRIER}
_CHANGES = WRITES | {Kind.LOOP_CARRIER_END}
_PLAIN_WRITES = STORES | {Kind.LOOP_CARRIER_INIT, Kind.LOOP_CARRIER_END}
_PLAIN_READS = LOADS | {Kind.LOOP_CARRIER}


def _storage(node: Node) -> _Storage:
    return node.memory or node.link or node


def _place(node: Node) -> _Place:
    if node.memory is None:
        return 0, 0
    index = node.args[0]
    return index.number if index.is_literal else index, node.number


class _Table:
    """An op for each place. Literal places are kept apart, so that a write to one is cheap."""

    def __init__(self) -> None:
        self.literal: dict[_Storage, dict[_Place, Node]] = defaultdict(dict)
        self.computed: dict[_Storage, dict[_Place, Node]] = defaultdict(dict)

    def row(self, node: Node) -> dict[_Place, Node]:
        is_literal = node.memory is None or node.args[0].is_literal
        return (self.literal if is_literal else self.computed)[_storage(node)]

    def get(self, node: Node) -> Node | None:
        return self.row(node).get(_place(node))

    def put(self, node: Node) -> None:
        self.row(node)[_place(node)] = node

    def forget(self, node: Node) -> None:
        """Forget every place that this op may touch."""
        if node.memory is None or node.args[0].is_literal:
            self.row(node).pop(_place(node), None)
            self.computed.pop(_storage(node), None)
        else:
            self.forget_buffers({node.buffer})

    def forget_buffers(self, only: set[Buffer]) -> None:
        for buffer in only:
            self.literal.pop(buffer, None)
            self.computed.pop(buffer, None)


def load_forwarding(edit: Edit) -> None:
    written = edit.tree.written()

    def forget(known: _Table, node: Node) -> None:
        if node.kind is Kind.BARRIER:
            known.forget_buffers(written)
        elif node.kind in _CHANGES:
            known.forget(node)

    def forward(body: Body, outer: list[_Table]) -> None:
        """The `outer` tables hold only what nothing in this body can change."""
        known = _Table()
        for node in edit.refill(body):
            if node.kind in _PLAIN_READS:
                source = next(filter(None, (table.get(node) for table in (known, *outer))), None)
                if source is not None:
                    value = source if source.kind in _PLAIN_READS else _stored_value(source, node, body)
                    edit.replace(node, value, "read before" if value is source else "written before")
                    continue
            for each in (node, *node.inside()) if node.bodies else (node,):
                forget(known, each)
            for child in node.bodies:
                forward(child, [known, *outer])
            body.nodes.append(node)
            if node.kind in _PLAIN_READS or node.kind in _PLAIN_WRITES:
                known.put(node)

    forward(edit.tree.body, [])


def _stored_value(store: Node, load: Node, body: Body) -> Node:
    """A store out of range is dropped and the load then gives 0, so the range may need testing."""
    value = store.args[-1]
    if store.memory is None:
        return value
    index, count, where = load.args[0], store.buffer.count, load.location
    if index.is_literal and count is not None and index.number < count:
        return value
    unsigned = Node(Kind.CAST, [index], U32, U32, location=where)
    length = Node(Kind.BUFFER_LENGTH, memory=store.buffer, location=where)
    inside = Node(
        Kind.BIN_OP, [index if index.type is U32 else unsigned, length], BOOL, BinOp.LT, location=where
    )
    zero = literal_node(value.type, 0, where)
    chosen = Node(Kind.SELECT, [inside, value, zero], value.type, location=where)
    if index.type is not U32:
        body.nodes.append(unsigned)
    body.nodes += [length, inside, zero, chosen]
    return chosen


def dead_store(edit: Edit) -> None:
    buffers = set(edit.tree.buffers)
    for body in edit.tree.body.bodies():
        overwritten, kept = _Table(), []
        for node in reversed(body.nodes):
            if node.kind in _PLAIN_WRITES and node.kind is not Kind.LOOP_CARRIER_INIT:
                if overwritten.get(node):
                    edit.note(node, "overwritten before it is read")
                    continue
                overwritten.put(node)
            for each in (node, *node.inside()) if node.bodies else (node,):
                if each.kind in (Kind.BARRIER, Kind.RETURN):
                    overwritten.forget_buffers(buffers)
                elif each.kind in _READS:
                    overwritten.forget(each)
            kept.append(node)
        body.nodes = kept[::-1]
