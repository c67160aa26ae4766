"""Which buffers of a kernel without races may rightly differ from the simulator's.

An atomic's result depends on the order of the threads, and a shader's driver may round otherwise.
This is a taint analysis: it follows both through values, conditions and memory, to a fixed point.
"""

from __future__ import annotations

from irnb.gpu.descriptor import AtomicOp, BinOp, DataType, UnOp
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.shapes import LOADS, WRITES
from irnb.gpu.tree import Body, Buffer, Node, Tree

_ROUNDING = (BinOp.ADD, BinOp.SUB, BinOp.MUL, BinOp.DIV, UnOp.SQRT)
_STEPS = (UnOp.FLOOR, UnOp.CEIL, UnOp.ROUND, UnOp.TRUNC)


def unspecified_buffers(tree: Tree, is_shader: bool) -> set[str]:
    """By name. In the others, a shader's floats must still be close to the simulator's."""
    nodes = list(tree.body.walk())
    atomics = [node for node in nodes if node.kind is Kind.ATOMIC]
    sources: set[Node | Buffer] = set(atomics)
    kinds: dict[Buffer, object] = {}
    for node in atomics:  # only those of one kind commute, and exchanges do not
        is_mixed = kinds.setdefault(node.buffer, node.detail) is not node.detail
        if is_mixed or node.detail in (AtomicOp.EXCHANGE, AtomicOp.COMPARE_EXCHANGE):
            sources.add(node.buffer)
    if is_shader:
        floats = [node for node in nodes if node.type is DataType.F32]
        rounded = _spread(
            tree, {node for node in floats if node.kind is Kind.FMA or node.detail in _ROUNDING}
        )
        sources.update(node for node in floats if node.detail in (UnOp.SIN, UnOp.COS, BinOp.MOD))
        sources.update(node for node in nodes if _magnifies(node) and not rounded.isdisjoint(node.args))
    return {each.name for each in _spread(tree, sources) if isinstance(each, Buffer)}


def _magnifies(node: Node) -> bool:
    """Whether the last bit of a float can change its result by any amount."""
    is_test_or_cast = node.kind in (Kind.BIN_OP, Kind.CAST) and node.type is not DataType.F32
    return node.detail in _STEPS or (is_test_or_cast and node.args[0].type is DataType.F32)


def _spread(tree: Tree, sources: set[Node | Buffer]) -> set[Node | Buffer]:
    tainted = set(sources)
    returns = [node for node in tree.body.walk() if node.kind is Kind.RETURN]

    def visit(body: Body, is_controlled: bool) -> None:
        for node in body.nodes:
            inputs = [*node.args, node.link, node.memory if node.kind in LOADS else None]
            if is_controlled or not tainted.isdisjoint(inputs):
                tainted.add(node)
                if node.kind in WRITES:
                    tainted.add(node.buffer)
                elif node.kind is Kind.LOOP_CARRIER_END:
                    tainted.add(node.owner)
            for inner in node.bodies:
                visit(inner, is_controlled or not tainted.isdisjoint(node.args))

    size = -1
    while size != len(tainted):
        size = len(tainted)
        visit(tree.body, not tainted.isdisjoint(returns))
    return tainted
