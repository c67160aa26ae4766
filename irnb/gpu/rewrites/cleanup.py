"""Passes that drop what nothing needs: ops, bindings, literals and child bodies."""

from __future__ import annotations

from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.rewrites.edit import Edit
from irnb.gpu.shapes import WRITES
from irnb.gpu.tree import Node
from irnb.support.graphs import reachable


def dce(edit: Edit) -> None:
    """Mark from the effects, so that a carrier that feeds only itself goes too, with its loop."""
    nodes = list(edit.tree.body.walk())
    needs: dict[Node, list[Node]] = {node: [] for node in nodes}
    for node in nodes:
        for body in node.bodies:
            for inner in body.nodes:
                needs[inner].append(node)
        if node.kind is Kind.LOOP_CARRIER_END:
            needs[node.owner].append(node)
        elif node.link is not None:
            needs[node].append(node.link)
    effects = [node for node in nodes if node.kind in WRITES or node.kind in (Kind.BARRIER, Kind.RETURN)]
    live = reachable(effects, lambda node: node.args + needs[node])
    for node in nodes:
        if node not in live:
            edit.note(node, "unused")
    for body in edit.tree.body.bodies():
        body.nodes = [node for node in body.nodes if node in live]


def drop_unused_bindings(edit: Edit) -> None:
    """Only workgroup memory goes. The other bindings are the host's interface, and must not shift."""
    used = {node.memory for node in edit.tree.body.walk()} | set(edit.tree.bound)
    for buffer in edit.tree.buffers:
        if buffer not in used:
            edit.note(f"binding {buffer.name}", "unused")
    edit.tree.buffers = [buffer for buffer in edit.tree.buffers if buffer in used]


def drop_unused_literals(edit: Edit) -> None:
    for body in edit.tree.body.bodies():
        unseen, kept = {node.literal for node in body.nodes if node.is_literal}, []
        for literal in body.pool:
            if literal in unseen:
                unseen.remove(literal)
                kept.append(literal)
            else:
                edit.note(repr(literal), "unused")
        body.pool = kept


def drop_unused_child_bodies(edit: Edit) -> None:
    for body in edit.tree.body.bodies():
        used = sum(len(node.bodies) for node in body.nodes)
        for _ in range(body.children - used):
            edit.note("a child body", "unused")
        body.children = used
