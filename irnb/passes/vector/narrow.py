"""Compute in the narrowest lanes that give the same result, since a register holds more of those.

    trunc (lshr (add (zext %a), (zext %b)), 1)      from i8 through i32 to i8
    =>
    the same through i16

C widens every small integer to `int`. Two facts undo that. Going backwards, we learn how many low bits
of each value are demanded. Going forwards, we know each value's range. An operation may be as narrow as
the lesser of the two allows. Stephenson, Babb and Amarasinghe, "Bitwidth Analysis with Application to
Silicon Compilation".
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple

from irnb.ir import ops
from irnb.ir.types import I1, I32, IntType, int_type
from irnb.passes.vector.graph import Graph, Kind, Node, postorder

# The low bits of these results depend only on the low bits of the operands.
_MODULAR: Final = frozenset({ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR, ops.SELECT})
_CASTS: Final = frozenset({ops.ZEXT, ops.SEXT, ops.TRUNC})
_ORDERED: Final = ops.INT_COMPARISONS | {ops.SMIN, ops.SMAX, ops.UMIN, ops.UMAX}
_UNSIGNED: Final = {
    ops.SLT: ops.ULT,
    ops.SLE: ops.ULE,
    ops.SGT: ops.UGT,
    ops.SGE: ops.UGE,
    ops.SMIN: ops.UMIN,
    ops.SMAX: ops.UMAX,
}


class _Narrow(NamedTuple):
    """A node that, extended by its sign or with zeros, has the demanded bits of another."""

    node: Node
    signed: bool = False


def narrow(graph: Graph, roots: Sequence[Node]) -> list[Node]:
    """Nodes that equal `roots`, and are computed in narrower types where that is possible."""
    order = postorder(roots)
    demanded = {root: root.type.bits for root in roots}
    for node in reversed(order):
        for position, arg in enumerate(node.args):
            bits = min(arg.type.bits, _demand(node, position, demanded[node]))
            demanded[arg] = max(demanded.get(arg, 1), bits)
    narrower = _Narrower(graph)
    for node in order:
        graph.location = node.location
        narrower.done[node] = narrower.rewrite(node, demanded[node])
    return [narrower.at(root, root.type.bits) for root in roots]


def _shift_count(node: Node) -> int | None:
    count = node.args[1].constant if node.op in (ops.SHL, ops.LSHR, ops.ASHR) else None
    return count.bits if count is not None and count.bits < node.type.bits else None


def _demand(node: Node, position: int, bits: int) -> int:
    """How many low bits of an operand decide the low `bits` of the result."""
    if node.op is ops.AND and (mask := node.args[1 - position].constant) is not None:
        return min(bits, mask.bits.bit_length())
    if isinstance(node.type, IntType) and (node.op in _MODULAR or node.op in _CASTS):
        return bits
    if (count := _shift_count(node)) is not None:
        return bits if node.op is ops.SHL else bits + count
    return _range_test_bits(node) or node.args[position].type.bits


def _lane_bits(bits: int) -> int:
    return max(8, 1 << (bits - 1).bit_length())


def _unsigned_bits(*nodes: Node) -> int:
    return _lane_bits(max(node.range.umax.bit_length() for node in nodes))


def _signed_bits(*nodes: Node) -> int:
    return _lane_bits(1 + max(max(node.range.smax, ~node.range.smin).bit_length() for node in nodes))


class _Narrower:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.done: dict[Node, _Narrow] = {}

    def at(self, node: Node, bits: int) -> Node:
        """The rewritten node, with `bits` bits if it is an integer."""
        made, signed = self.done[node]
        return self.graph.resize(made, int_type(bits), signed) if isinstance(node.type, IntType) else made

    def rewrite(self, node: Node, demanded: int) -> _Narrow:
        graph, op, args, full = self.graph, node.op, node.args, node.type.bits
        if node.kind is Kind.INDUCTION and node.source is not None:
            return _Narrow(graph.leaf(Kind.INDUCTION, node.source, int_type(min(full, _lane_bits(demanded)))))
        if node.kind is not Kind.COMPUTED or node.uniform:
            return _Narrow(node)
        if op in _CASTS and node.type is not I1:
            return self._cast(node, demanded)
        if op in _ORDERED and args[0].type is not I1:
            return self._saturated(node) or self._ordered(node)
        if op in (ops.SITOFP, ops.UITOFP):
            number, signed = args[0], op is ops.SITOFP
            if _signed_bits(number) <= 32 if signed else number.range.umax < 1 << 31:
                exact = self.at(number, min(number.type.bits, 32))
                return _Narrow(graph.make(ops.SITOFP, node.type, graph.resize(exact, I32, signed)))
        if isinstance(node.type, IntType) and node.type is not I1:
            count = _shift_count(node)
            if op in _MODULAR or (op is ops.SHL and count is not None):
                return self._modular(node, demanded, count or 0)
            if count is not None:
                return self._shift_right(node, demanded, count)
            if op is ops.ABS:
                bits = self._width(args, _signed_bits(args[0]), full)
                return _Narrow(graph.make(op, int_type(bits), self.at(args[0], bits)))
        return _Narrow(graph.make(op, node.type, *(self.at(a, a.type.bits) for a in args), flags=node.flags))

    def _width(self, operands: Sequence[Node], needed: int, demanded: int) -> int:
        """The width to compute in. It does not pay to cut operands that are all wider than is needed,
        unless there is just one, whose result would be cut anyway."""
        widths = [self.done[operand].node.type.bits for operand in operands if not operand.uniform]
        present = min(widths[0], _lane_bits(demanded)) if len(widths) == 1 else min(widths, default=8)
        return min(operands[0].type.bits, max(_lane_bits(needed), present))

    def _cast(self, node: Node, demanded: int) -> _Narrow:
        source = node.args[0]
        made, signed = self.done[source]
        if node.op is ops.TRUNC:
            return _Narrow(self.at(source, min(made.type.bits, node.type.bits)), signed)
        if demanded <= source.type.bits or made.type.bits < source.type.bits:
            if node.op is ops.SEXT or not signed or demanded <= source.type.bits:
                return _Narrow(made, signed)
        return _Narrow(self.at(source, source.type.bits), node.op is ops.SEXT)

    def _modular(self, node: Node, demanded: int, count: int) -> _Narrow:
        operands = node.args[1:] if node.op is ops.SELECT else node.args
        needed = min(demanded, _unsigned_bits(node), _signed_bits(node))
        bits = self._width(operands, max(needed, count + 1), demanded)
        args = [self.at(operand, bits) for operand in operands]
        if node.op is ops.SELECT:
            args.insert(0, self.at(node.args[0], 1))
        return _Narrow(self.graph.make(node.op, int_type(bits), *args), _unsigned_bits(node) > bits)

    def _shift_right(self, node: Node, demanded: int, count: int) -> _Narrow:
        shifted, full = node.args[0], node.type.bits
        exact = min(_unsigned_bits(shifted), _signed_bits(shifted) if node.op is ops.ASHR else full)
        bits = self._width([shifted], max(min(demanded + count, exact), count + 1), demanded)
        signed = node.op is ops.ASHR and (bits == full or _unsigned_bits(shifted) > bits)
        args = self.at(shifted, bits), self.at(node.args[1], bits)
        return _Narrow(self.graph.make(ops.ASHR if signed else ops.LSHR, int_type(bits), *args), signed)

    def _saturated(self, node: Node) -> _Narrow | None:
        """An unsigned sum or difference that is clamped to the range of its operands needs no extra bit."""
        graph, inner, limit = self.graph, node.args[0], node.args[1].constant
        if limit is None or inner.op not in (ops.ADD, ops.SUB):
            return None
        type_ = int_type(_unsigned_bits(*inner.args))
        if type_.bits >= node.type.bits or self._width(inner.args, type_.bits, type_.bits) > type_.bits:
            return None
        a, b = (self.at(arg, type_.bits) for arg in inner.args)
        if inner.op is ops.ADD and node.op in (ops.SMIN, ops.UMIN) and limit.bits == type_.mask:
            room = graph.make(ops.XOR, type_, b, graph.constant(type_, -1))
            return _Narrow(graph.make(ops.ADD, type_, graph.make(ops.UMIN, type_, a, room), b))
        if inner.op is ops.SUB and node.op is ops.SMAX and not limit.bits:
            return _Narrow(graph.make(ops.SUB, type_, graph.make(ops.UMAX, type_, a, b), b))
        return None

    def _ordered(self, node: Node) -> _Narrow:
        """Extending by the sign keeps both orders. With zeros, either becomes the unsigned one."""
        args, full = node.args, node.args[0].type.bits
        needed = min(_unsigned_bits(*args), _signed_bits(*args))
        bits = _range_test_bits(node) or self._width(args, needed, full)
        signed = bits == full or _signed_bits(*args) <= bits
        op = node.op if signed else _UNSIGNED.get(node.op, node.op)
        type_ = I1 if node.op in ops.INT_COMPARISONS else int_type(bits)
        return _Narrow(self.graph.make(op, type_, *(self.at(arg, bits) for arg in args)), signed)


def _range_test_bits(test: Node) -> int | None:
    """`ule (c - 'a'), 25` holds in 8 bits too, if no value that fails it wraps round to one that passes."""
    if test.op not in (ops.ULT, ops.ULE, ops.UGT, ops.UGE) or (limit := test.args[1].constant) is None:
        return None
    known = test.args[0].range
    bits = _lane_bits(max(known.smax, limit.bits - min(known.smin, 0), 1).bit_length())
    return bits if bits < min(_unsigned_bits(*test.args), _signed_bits(*test.args)) else None
