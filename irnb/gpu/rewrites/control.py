"""Passes that move ops between bodies: collapsing branches, unrolling, and hoisting.

for i in 0..n {              let k = a * b
  out[i] = a * b       =>    for i in 0..n { out[i] = k }
}
"""

from __future__ import annotations

from typing import Final

from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.rewrites.edit import Edit
from irnb.gpu.shapes import BLOCKS, IFS, LOADS, PURE
from irnb.gpu.tree import Body, Node, literal_node
from irnb.support.diagnostics import plural

MAX_TRIPS: Final = 4
MAX_UNROLLED: Final = 4096  # ops; without a limit, nested loops would grow exponentially


def branch_collapse(edit: Edit) -> None:
    def visit(node: Node, body: Body) -> bool:
        if node.kind in IFS and node.args[0].is_literal:
            taken = node.bodies[:1] if node.args[0].number else node.bodies[1:]
            edit.note(node, "the condition is constant")
        elif node.kind in BLOCKS:
            taken = node.bodies
            edit.note(node, "a block always runs")
        else:
            return False
        for arm in taken:
            body.nodes += arm.nodes
        return True

    edit.simplify(edit.tree.body, visit)


def trip_count(loop: Node) -> int | None:
    low, high = loop.args
    if not (low.is_literal and high.is_literal):
        return None
    return max(0, int(high.literal.value - low.literal.value))


def loop_unroll(edit: Edit) -> None:
    def visit(loop: Node, body: Body) -> bool:
        trips = trip_count(loop) if loop.kind is Kind.FOR_LOOP else None
        if trips is None or trips > MAX_TRIPS:
            return False
        inner = list(loop.inside())
        if trips > 1 and trips * len(inner) > MAX_UNROLLED:
            return False
        edit.note(loop, f"it runs {plural(trips, 'time')}")
        for trip in range(trips):
            index = literal_node(loop.type, (loop.args[0].number + trip) & 0xFFFFFFFF, loop.location)
            copies = {node: index for node in inner if node.link is loop}
            body.nodes += [index, *loop.bodies[0].clone(copies).nodes]
        return True

    edit.simplify(edit.tree.body, visit)


def licm(edit: Edit) -> None:
    """Pure ops are total, so they may leave a loop that never runs, and any `if` inside it.

    A load leaves only if nothing writes its buffer and every iteration would have run it.
    """
    written = edit.tree.written()

    def visit(loop: Node, outer: Body) -> bool:
        if loop.kind is not Kind.FOR_LOOP:
            return False
        staying, every_time = {loop}, set(loop.bodies[0].nodes)
        for node in loop.inside():
            steady = node.kind in LOADS and node.buffer not in written and node in every_time
            if (steady or node.kind in PURE) and node.link not in staying and staying.isdisjoint(node.args):
                edit.note(node, "the same in every iteration")
                outer.nodes.append(node)
            else:
                staying.add(node)
        for body in loop.bodies[0].bodies():
            body.nodes = [node for node in body.nodes if node in staying]
        return False

    edit.simplify(edit.tree.body, visit)
