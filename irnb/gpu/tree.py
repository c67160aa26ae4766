"""A sound descriptor with its numbers resolved: ops point at their operands, buffers and bodies.

Ids, pools and child indices are per body in a descriptor, so moving an op there means renumbering
it. Here an op just moves, and `Tree.fields` does the numbering, once for every pass.

Bodies nest at most `MAX_NESTING` deep, which is the only depth that anything recurses to.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Final

from irnb.gpu.descriptor import (
    BindingLayout,
    BindingSlot,
    BindingVisibility,
    DataType,
    Detail,
    Dispatch,
    KernelBody,
    KernelFields,
    KernelOp,
    LiteralValue,
    MemoryClass,
)
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.shapes import IDS, LOADS, SHAPES, STORES, WRITES
from irnb.ir.ops import Op
from irnb.support.diagnostics import Location
from irnb.support.names import Namer

WORD: Final = 4  # the bytes in any scalar


class Buffer:
    """A binding. An element is `width` scalars, packed."""

    __slots__ = ("binding", "count", "name", "scalar", "shared", "width", "writable")

    def __init__(self, binding: BindingSlot) -> None:
        self.binding = replace(binding)
        self.name, self.count = binding.name, binding.element_count
        self.scalar, self.width = binding.element_type.scalar, binding.element_type.components
        self.shared = binding.memory_class in (MemoryClass.SHARED, MemoryClass.SCRATCH)
        self.writable = binding.visibility is not BindingVisibility.READ_ONLY and (
            self.shared or binding.memory_class is MemoryClass.GLOBAL
        )

    @property
    def words(self) -> int:
        """The scalars in it, or 0 if it is sized at run time."""
        return (self.count or 0) * self.width

    @property
    def uniform(self) -> bool:
        return self.binding.memory_class is MemoryClass.UNIFORM

    @property
    def load_kind(self) -> Kind:
        if self.binding.memory_class is MemoryClass.GLOBAL:
            return Kind.LOAD_GLOBAL
        return Kind.LOAD_SHARED if self.shared else Kind.LOAD_CONSTANT

    @property
    def store_kind(self) -> Kind:
        return Kind.STORE_SHARED if self.shared else Kind.STORE_GLOBAL


@dataclass(eq=False, slots=True)
class Node:
    """One op. A loop has the type of its index, and a carrier's init that of the carrier.

    `number` is a literal's bits, an id's axis or an access's component. `link` leads from a loop
    index to its loop, and from a carrier's read or write to its init. `primitive` is set only by
    `guards.guard`, and then says what the node computes.
    """

    kind: Kind
    args: list[Node] = field(default_factory=list)
    type: DataType = DataType.U32
    detail: Detail = None
    number: int = 0
    memory: Buffer | None = None
    link: Node | None = None
    bodies: list[Body] = field(default_factory=list)
    location: Location | None = None
    name: str = ""
    id: int | None = None
    path: tuple[int, ...] = ()
    index: int = 0
    primitive: Op | None = None

    def __repr__(self) -> str:
        return f"<{self.kind} {self.id}>"

    @property
    def buffer(self) -> Buffer:
        assert self.memory is not None, f"{self.kind} has no buffer"
        return self.memory

    @property
    def owner(self) -> Node:
        assert self.link is not None, f"{self.kind} belongs to no loop or carrier"
        return self.link

    @property
    def is_literal(self) -> bool:
        return self.kind is Kind.LITERAL

    @property
    def literal(self) -> LiteralValue:
        return LiteralValue(self.type, self.number)

    @property
    def verb(self) -> str:
        """What an access does."""
        return "load" if self.kind in LOADS else "store" if self.kind in STORES else "atomic"

    def inside(self) -> Iterator[Node]:
        return itertools.chain.from_iterable(body.walk() for body in self.bodies)


def literal_node(type_: DataType, bits: int, location: Location | None = None) -> Node:
    return Node(Kind.LITERAL, type=type_, number=bits, location=location)


@dataclass(eq=False, slots=True)
class Body:
    """`pool` and `children` remember the literals and child bodies that it had, used or not."""

    nodes: list[Node] = field(default_factory=list)
    pool: list[LiteralValue] = field(default_factory=list)
    children: int = 0

    def walk(self) -> Iterator[Node]:
        """Every node, in the order of the text."""
        pending = self.nodes[::-1]
        while pending:
            node = pending.pop()
            yield node
            for body in reversed(node.bodies):
                pending += reversed(body.nodes)

    def bodies(self) -> list[Body]:
        """This body and all within it, outer ones first."""
        return [self, *(body for node in self.walk() for body in node.bodies)]

    def clone(self, copies: dict[Node, Node]) -> Body:
        """A copy that reads `copies[x]` for x. It adds its own nodes there."""
        made = Body([], self.pool[:], self.children)
        for node in self.nodes:
            if node in copies:
                continue
            copy = copies[node] = replace(node, args=[copies.get(arg, arg) for arg in node.args], bodies=[])
            if node.link is not None:
                copy.link = copies.get(node.link, node.link)
            for body in node.bodies:
                copy.bodies.append(body.clone(copies))
            made.nodes.append(copy)
        return made


@dataclass(eq=False, slots=True)
class Tree:
    name: str
    buffers: list[Buffer]
    size: tuple[int, ...]
    body: Body

    @property
    def threads(self) -> int:
        return math.prod(self.size)

    @property
    def bound(self) -> list[Buffer]:
        """The buffers that the host supplies."""
        return [buffer for buffer in self.buffers if not buffer.shared]

    @property
    def shared(self) -> list[Buffer]:
        return [buffer for buffer in self.buffers if buffer.shared]

    @property
    def shared_bytes(self) -> int:
        return WORD * sum(buffer.words for buffer in self.shared)

    def written(self) -> set[Buffer]:
        return {node.buffer for node in self.body.walk() if node.kind in WRITES}

    def fields(self) -> KernelFields:
        bindings = BindingLayout([replace(buffer.binding) for buffer in self.buffers])
        return self.name, bindings, Dispatch(self.size), _Writer(self).body(self.body)


class _Writer:
    """Ids and carrier names come out unique in the whole descriptor, and as they were where possible."""

    def __init__(self, tree: Tree) -> None:
        self.ids: dict[Node, int] = {}
        self.taken: set[int] = set()
        used = {node.id for node in tree.body.walk() if node.id is not None}
        onwards = (n % (1 << 32) for n in itertools.count(max(used, default=-1) + 1))  # an id is a u32
        self.fresh = (id_ for id_ in onwards if id_ not in used)
        self.labels: dict[Node, str] = {}
        self.namer = Namer("_")

    def body(self, body: Body) -> KernelBody:
        made = KernelBody([], [], body.pool[:])
        pool = {literal: i for i, literal in reversed(list(enumerate(body.pool)))}
        for node in body.nodes:
            op = self._op(node)
            if node.is_literal:
                op.operands.append(pool.setdefault(node.literal, len(made.literals)))
                if op.operands[0] == len(made.literals):
                    made.literals.append(node.literal)
            for child in node.bodies:
                op.operands.append(len(made.child_bodies))
                made.child_bodies.append(self.body(child))
            made.ops.append(op)
        made.child_bodies += [KernelBody() for _ in range(body.children - len(made.child_bodies))]
        return made

    def _op(self, node: Node) -> KernelOp:
        op = KernelOp(node.kind, [], None, node.detail, name=node.name, location=node.location)
        if node.memory is not None:
            op.operands.append(node.memory.binding.slot)
            op.detail = node.number if node.memory.width > 1 and node.args else node.detail
        if node.kind in IDS:
            op.operands.append(node.number)
        op.operands += [self.ids[arg] for arg in node.args]
        if node.kind in (Kind.FOR_LOOP, Kind.LOOP_CARRIER_INIT):
            op.detail = self.labels[node] = self.namer.claim(str(node.detail or "i"))
        elif node.link is not None:
            op.detail = self.labels[node.link]
        if SHAPES[node.kind].gives_value:
            op.result = self.ids[node] = (
                next(self.fresh) if node.id is None or node.id in self.taken else node.id
            )
            self.taken.add(op.result)
        return op
