"""Make a kernel's guards explicit, once for lowering and for every emitter.

    let q = a / b              let q = udiv(a, select(eq(b, 0), 1, b))
    out[i] = q         =>      if ult(i, len(out)) { out[i] = q }

Afterwards every computation is a `primitive` of the op table with nothing undefined about it, every
index is a u32 that counts scalars and is in range, and nothing follows a return in its body. Ops on
literals alone are folded, since WGSL refuses some of them, such as an overflow, at compile time.
"""

from __future__ import annotations

from dataclasses import replace

from irnb.gpu.arithmetic import ALL_ONES, BOOL, U32, Folder, expand
from irnb.gpu.descriptor import DataType
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.shapes import ACCESSES, ARITHMETIC, BLOCKS, WARP
from irnb.gpu.tree import Body, Node, Tree, literal_node
from irnb.ir import ops
from irnb.support.diagnostics import Location

_IDENTITIES = {ops.AND: 1, ops.OR: 0, ops.ADD: 0, ops.MUL: 1}


def guard(tree: Tree, clear_shared: bool = True) -> Tree:
    """A guarded copy. A literal is in no body; it is spelled wherever it is used.

    What is left of the thread ids is the local and the workgroup id. `clear_shared` adds the code
    that zeroes shared memory. Even WGSL needs it, since wgpu leaves that memory as it finds it.
    """
    guards, body = _Guards(tree), Body()
    guards.out = body
    if clear_shared and tree.shared:
        guards.clear_shared()
    guards.fill(body, tree.body)
    _prune(body)
    return Tree(tree.name, tree.buffers, tree.size, body)


def _prune(top: Body) -> None:
    """Drop the parts of guards that folding made needless, and other unused values."""
    nodes, used = list(top.walk()), set()
    for node in reversed(nodes):
        if node in used or node.kind not in (Kind.BIN_OP, Kind.LOOP_CARRIER):
            used.add(node)
            used.update(node.args)
    for body in top.bodies():
        body.nodes = [node for node in body.nodes if node in used]


class _Guards:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.used = {arg for node in tree.body.walk() for arg in node.args}
        self.out = Body()
        self.location: Location | None = None
        self.copies: dict[Node, Node] = {}

    def add(self, node: Node) -> Node:
        node.location = self.location
        self.out.nodes.append(node)
        return node

    def literal(self, type_: DataType, bits: int) -> Node:
        return literal_node(type_, bits)

    def make(self, op: ops.Op, type_: DataType, *args: Node) -> Node:
        if all(arg.is_literal for arg in args):
            return literal_node(type_, Folder().make(op, type_, *(arg.literal for arg in args)).bits)
        if op is ops.SELECT and args[0].is_literal:
            return args[1 if args[0].number else 2]
        if op in (ops.AND, ops.OR) and type_ is BOOL:
            for known, other in (args, args[::-1]):
                if known.is_literal:
                    return other if known.number == _IDENTITIES[op] else known
        if op in (ops.ADD, ops.MUL) and args[1].is_literal and args[1].number == _IDENTITIES[op]:
            return args[0]
        return self.add(Node(Kind.BIN_OP, list(args), type_, primitive=op))

    def fill(self, out: Body, body: Body) -> bool:
        """Whether control can reach the end of the body."""
        for node in body.nodes:
            self.out, self.location = out, node.location
            args = [self.copies[arg] for arg in node.args]
            if node.kind in BLOCKS:
                if not self.fill(out, node.bodies[0]):
                    return False
                continue
            made = self.copies[node] = self._node(node, args)
            if made.id is None and not made.name:
                made.name = node.name
            for child in node.bodies:
                made.bodies.append(Body())
                self.fill(made.bodies[-1], child)
            if node.kind is Kind.RETURN:
                return False
        return True

    def _node(self, node: Node, args: list[Node]) -> Node:
        match node.kind:
            case Kind.LITERAL:
                return literal_node(node.type, node.number)
            case kind if kind in ARITHMETIC:
                return expand(self, node, args)
            case kind if kind in ACCESSES:
                return self._access(node, args)
            case Kind.BUFFER_LENGTH:
                return self._length(node)
            case Kind.SUBGROUP_SIZE:
                return literal_node(U32, WARP)
            case Kind.SUBGROUP_LOCAL_ID:
                return self.make(ops.AND, U32, self._local_index(), literal_node(U32, WARP - 1))
            case Kind.GLOBAL_INVOCATION_ID:
                return self._scaled(self._id(Kind.WORKGROUP_ID, node.number), node.number)
        link = self.copies[node.link] if node.link else None
        return self.add(replace(node, args=args, link=link, bodies=[]))

    def _id(self, kind: Kind, axis: int) -> Node:
        return self.add(Node(kind, number=axis))

    def _scaled(self, outer: Node, axis: int) -> Node:
        """`outer` times the workgroup's size on an axis, plus the local id there."""
        if self.tree.size[axis] == 1:
            return outer
        product = self.make(ops.MUL, U32, outer, literal_node(U32, self.tree.size[axis]))
        local = self._id(Kind.LOCAL_INVOCATION_ID, axis)
        return self.make(ops.ADD, U32, local, product)

    def _local_index(self) -> Node:
        return self._scaled(self._scaled(self._scaled(literal_node(U32, 0), 2), 1), 0)

    def _length(self, node: Node) -> Node:
        """In elements. In a guarded tree, BUFFER_LENGTH counts scalars."""
        buffer = node.buffer
        if buffer.count is not None:
            return literal_node(U32, buffer.count)
        words = self.add(Node(Kind.BUFFER_LENGTH, memory=buffer))
        return (
            words if buffer.width == 1 else self.make(ops.UDIV, U32, words, literal_node(U32, buffer.width))
        )

    def _access(self, node: Node, args: list[Node]) -> Node:
        index = args[0] if args[0].type is U32 else self.make(ops.BITCAST, U32, args[0])
        inside, zero = self.make(ops.ULT, BOOL, index, self._length(node)), literal_node(node.type, 0)
        if (inside.is_literal and not inside.number) or (index.is_literal and index.number > ALL_ONES >> 2):
            return zero
        start = self.make(ops.MUL, U32, index, literal_node(U32, node.buffer.width))
        word = self.make(ops.ADD, U32, start, literal_node(U32, node.number))
        access = replace(node, args=[word, *args[1:]], number=0)
        if inside.is_literal:
            return self.add(access)
        if node not in self.used:
            return self.add(Node(Kind.IF_THEN, [inside], bodies=[Body([access])]))
        access.name = ""
        cell = self.add(Node(Kind.LOOP_CARRIER_INIT, [zero], node.type, "loaded"))
        keep = Node(Kind.LOOP_CARRIER_END, [access], link=cell, location=self.location)
        self.add(Node(Kind.IF_THEN, [inside], bodies=[Body([access, keep])]))
        return self.add(Node(Kind.LOOP_CARRIER, [], node.type, link=cell))

    def clear_shared(self) -> None:
        top, thread, threads = self.out, self._local_index(), self.tree.threads
        for buffer in self.tree.shared:
            bounds = [literal_node(U32, 0), literal_node(U32, -(-buffer.words // threads))]
            loop = self.add(Node(Kind.FOR_LOOP, bounds, U32, "clearing", bodies=[Body()]))
            self.out = loop.bodies[0]
            trip = self.add(Node(Kind.LOOP_INDEX, link=loop))
            word = self.make(ops.ADD, U32, self.make(ops.MUL, U32, trip, literal_node(U32, threads)), thread)
            store = Node(
                Kind.STORE_SHARED, [word, literal_node(buffer.scalar, 0)], buffer.scalar, memory=buffer
            )
            inside = self.make(ops.ULT, BOOL, word, literal_node(U32, buffer.words))
            self.add(Node(Kind.IF_THEN, [inside], bodies=[Body([store])]))
            self.out = top
        self.add(Node(Kind.BARRIER))
