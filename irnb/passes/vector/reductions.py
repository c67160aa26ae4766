"""Reductions: values that a loop only accumulates, so that each lane can keep a part of its own.

%next = select %c, (add %sum, %x), %sum
=>
%next = add %sum, (select %c, %x, 0)      The term on the right does not need %sum.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from irnb.ir import ops
from irnb.ir.flags import REASSOC
from irnb.ir.instructions import Phi
from irnb.ir.types import FloatType, Type
from irnb.passes.vector.graph import Graph, Node, postorder

_INVERSES: Final = {ops.SUB: ops.ADD, ops.FSUB: ops.FADD}


@dataclass(frozen=True, slots=True)
class Reduction:
    """In each iteration, `phi` becomes `op(phi, term)`.

    Rounding makes the order of floats matter, so without the flag `reassoc` their reduction is `ordered`:
    the terms are computed as a vector, and then combined one by one.
    """

    phi: Phi
    op: ops.Op
    term: Node
    ordered: bool


def identity(op: ops.Op, type_: Type) -> int | float:
    """The operand that leaves the other as it is."""
    half = 1 << (type_.bits - 1)
    others = {
        ops.MUL: 1,
        ops.AND: -1,
        ops.UMIN: -1,
        ops.SMIN: half - 1,
        ops.SMAX: half,
        ops.FADD: -0.0,
        ops.FMUL: 1.0,
    }
    return others.get(op, 0)


def as_reduction(graph: Graph, phi: Phi, carried: Node, update: Node) -> Reduction | None:
    """`carried` is the phi's node, and `update` is its value in the next iteration."""
    terms: dict[Node, Node | None] = {carried: None}  # What each link of the chain has added so far.
    chain = []
    for node in postorder([update]):
        if any(arg in terms for arg in node.args):
            chain.append(node)
            terms[node] = None
    steps = [node for node in chain if node.op is not ops.SELECT]
    kinds = {_INVERSES.get(node.op, node.op) for node in steps}
    if len(kinds) != 1 or (op := kinds.pop()) not in ops.REDUCTION_BY:
        return None
    type_ = phi.type
    ordered = isinstance(type_, FloatType) and not all(node.flags & REASSOC for node in steps)
    if ordered and len(chain) > 1:
        return None
    neutral = graph.constant(type_, identity(op, type_))
    for node in chain:
        graph.location = node.location
        linked = [arg in terms for arg in node.args]
        if node.op is ops.SELECT:
            if linked != [False, True, True]:
                return None
            arms = [terms[arm] or neutral for arm in node.args[1:]]
            terms[node] = graph.make(ops.SELECT, type_, node.args[0], *arms)
            continue
        if all(linked) or (node.op in _INVERSES and not linked[0]):
            return None
        link, new = node.args if linked[0] else reversed(node.args)
        so_far = terms[link] or (neutral if node.op in _INVERSES else None)
        terms[node] = new if so_far is None else graph.make(node.op, type_, so_far, new)
    term = terms[update]
    return None if term is None else Reduction(phi, op, term, ordered)
