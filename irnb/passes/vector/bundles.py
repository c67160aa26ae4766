"""The tree that the SLP vectorizer grows from a seed. A bundle is some scalars that become one vector."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Final, TypeAlias

from irnb.analysis import intervals
from irnb.analysis.accesses import accesses_of
from irnb.analysis.alias import Aliases
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor, shuffle_mask
from irnb.ir.instructions import Instr
from irnb.ir.types import I1, I32, PTR, FloatType, Type, vector_of
from irnb.ir.values import Const, Value, const, poison, vector_const
from irnb.passes.vector.costs import CostModel
from irnb.passes.vector.graph import LANE_TYPES, Graph, Kind, Node, postorder
from irnb.passes.vector.narrow import narrow

Bundle: TypeAlias = tuple[Value, ...]

_MAX_DEPTH: Final = 12
_MAX_BUNDLES: Final = 64
_MAX_DISTANCE: Final = 400  # in instructions, that a load or store may move


def can_sink(
    moved: Sequence[Instr], position: Mapping[Instr, int], aliases: Aliases, along: Iterable[Instr] = ()
) -> bool:
    """Whether some loads, or some stores, can all move down to the last of them. `along` moves further."""
    first, last = min(moved, key=position.__getitem__), max(moved, key=position.__getitem__)
    if position[last] - position[first] > _MAX_DISTANCE:
        return False
    instr, spans, ignored = first, [], set(along)
    while instr is not last:
        if instr in moved:
            spans.append(aliases.span_of(instr))
        elif not instr.op.pure and instr not in ignored:
            if instr.op not in (ops.LOAD, ops.STORE, ops.FREEZE) or instr.flags & ops.VOLATILE:
                return False
            for access in accesses_of(instr, aliases.layout):
                if access.span is not None and (access.writes or last.op is ops.STORE):
                    if any(aliases.compare(access.span, span).verdict != "no" for span in spans):
                        return False
        assert instr.next is not None
        instr = instr.next
    return True


class Tree:
    """`position` numbers the block's scalar instructions. `stores` will move down to the last of them."""

    def __init__(
        self, seed: Bundle, position: Mapping[Instr, int], aliases: Aliases, stores: Sequence[Instr] = ()
    ) -> None:
        self._position, self._aliases, self._stores = position, aliases, stores
        self._lanes, self._graph = len(seed), Graph()
        self._nodes: dict[Bundle, Node] = {}
        self._leaves: dict[Node, Bundle] = {}
        self._loads: dict[Node, list[Instr]] = {}  # in the order of their addresses
        self.scalars: set[Instr] = set()  # whose work the vectors do
        self.nodes = postorder(narrow(self._graph, [self._grow(seed, _MAX_DEPTH)]))

    def _grow(self, bundle: Bundle, depth: int) -> Node:
        if bundle not in self._nodes:
            self._nodes[bundle] = self._node(bundle, depth)
        return self._nodes[bundle]

    def _node(self, bundle: Bundle, depth: int) -> Node:
        type_ = bundle[0].type
        if len(set(bundle)) == 1:
            return self._graph.leaf(Kind.INVARIANT, bundle[0])
        instrs = [
            value.instr for value in bundle if value.instr in self._position and value.instr is not None
        ]
        is_alike = len(instrs) == len(bundle) and len({_shape(instr) for instr in instrs}) == 1
        if is_alike and depth and len(self._nodes) < _MAX_BUNDLES and _has_vector_form(first := instrs[0]):
            self.scalars.update(instrs)
            operands = [self._grow(each, depth - 1) for each in _operand_bundles(instrs, self._aliases)]
            flags = (
                reduce(int.__and__, (each.flags for each in instrs)) if isinstance(type_, FloatType) else 0
            )
            self._graph.location = first.location
            return self._graph.make(first.op, type_, *operands, flags=flags & ops.FAST)
        known = [intervals.exactly(type_.bits, each.bits) for each in bundle if isinstance(each, Const)]
        is_constant = len(known) == len(bundle)
        leaf = Node(
            Kind.OPAQUE,
            type_,
            reduce(intervals.join, known) if is_constant else intervals.full(type_.bits),
            is_constant,
        )
        self._leaves[leaf] = bundle
        is_loaded = is_alike and instrs[0].op is ops.LOAD and type_ in LANE_TYPES
        if is_loaded and (loads := self._side_by_side(instrs)):
            self.scalars.update(loads)
            self._loads[leaf] = loads
        return leaf

    def _side_by_side(self, loads: Sequence[Instr]) -> list[Instr] | None:
        span_of, size = self._aliases.span_of, loads[0].type.bits // 8
        ordered = sorted(loads, key=lambda load: span_of(load).offset)
        lowest = span_of(ordered[0])
        if any(load.flags or lowest.distance(span_of(load)) != n * size for n, load in enumerate(ordered)):
            return None
        return ordered if can_sink(loads, self._position, self._aliases, self._stores) else None

    def _type(self, node: Node) -> Type:
        return vector_of(node.type, self._lanes)

    def _picks(self, node: Node) -> list[int] | None:
        """The shuffle that brings a vector load into the bundle's order, if it needs one."""
        loaded: list[Value] = [load.reg for load in self._loads[node]]
        picks = [loaded.index(value) for value in self._leaves[node]]
        return None if picks == sorted(picks) else picks

    def inputs(self) -> list[Value]:
        """The scalars that the vectors are made from."""
        gathered = [
            value for node in self.nodes if node not in self._loads for value in self._leaves.get(node, ())
        ]
        return gathered + [node.source for node in self.nodes if node.source is not None]

    def cost(self, costs: CostModel) -> int:
        total, constants = 0, set[Node]()
        for node in self.nodes:
            type_, bundle = self._type(node), self._leaves.get(node, ())
            if node in self._loads:
                total += costs.cost(ops.LOAD, type_, [PTR])
                if picks := self._picks(node):
                    total += costs.cost(ops.SHUFFLE, type_, [type_, poison(type_), shuffle_mask(picks)])
            elif (
                node.constant or (bundle and node.uniform) or (node.args and constants.issuperset(node.args))
            ):
                constants.add(node)
                total += 0 if node.args else 1
            elif node.source is not None:
                total += costs.cost(ops.SPLAT, type_, [node.type])
            elif bundle:
                total += len(bundle) * costs.cost(ops.INSERT, type_, [type_, node.type, const(I32, 1)])
            else:
                operands = [
                    vector_const([a.constant] * self._lanes) if a.constant else self._type(a)
                    for a in node.args
                ]
                total += costs.cost(node.op, type_, operands)
        return total

    def emit(self, at: Cursor) -> Value:
        """Each load goes where the last of its scalars is, and all else to `at`."""
        made: dict[Node, Value] = {}
        for node in self.nodes:
            at.location = node.location or at.location
            if node in self._loads:
                made[node] = self._load(node)
            elif node in self._leaves:
                made[node] = at.vector(self._leaves[node])
            elif node.source is not None:
                made[node] = at.splat(node.source, self._lanes)
            else:
                made[node] = at.make(node.op, [made[arg] for arg in node.args], self._type(node), node.flags)
        return made[self.nodes[-1]]

    def _load(self, node: Node) -> Value:
        loads, type_ = self._loads[node], self._type(node)
        at = Cursor(max(loads, key=self._position.__getitem__))
        loaded = at.make(ops.LOAD, [loads[0].args[0]], type_)
        picks = self._picks(node)
        return at.shuffle(loaded, poison(type_), picks) if picks else loaded


def _shape(instr: Instr) -> tuple[object, ...]:
    return instr.op, *(arg.type for arg in instr.args)


def _has_vector_form(instr: Instr) -> bool:
    types = [instr.type, *(arg.type for arg in instr.args)]
    is_lanewise = instr.op.pure and instr.op.lanewise and instr.op is not ops.COPY
    return is_lanewise and all(type_ is I1 or type_ in LANE_TYPES for type_ in types)


def _operand_bundles(instrs: Sequence[Instr], aliases: Aliases) -> list[Bundle]:
    """Where the opcode commutes, each lane's operands go in the order that is most like the first lane's."""
    rows = [list(instr.args) for instr in instrs]
    if instrs[0].op.swapped is instrs[0].op:
        left, right = (source_of(arg, aliases)[0] for arg in rows[0])
        for row in rows[1:]:
            a, b = (source_of(arg, aliases)[0] for arg in row)
            if a != left and b != right and (b == left or a == right):
                row.reverse()
    return list(zip(*rows, strict=True))


def source_of(value: Value, aliases: Aliases) -> tuple[object, int]:
    """What a value is mostly made from, by its first operands, and its offset if that is an array.

    Values that belong in one bundle agree in the first, and are in the order of the second.
    """
    opcodes: list[ops.Op] = []
    while value.instr is not None and value.instr.op.pure and len(opcodes) < _MAX_DEPTH:
        opcodes.append(value.instr.op)
        value = value.instr.args[0]
    if value.instr is None or value.instr.op is not ops.LOAD:
        return (*opcodes, None if isinstance(value, Const) else value), 0
    span = aliases.span_of(value.instr)
    return (*opcodes, span.base, span.terms), span.offset
