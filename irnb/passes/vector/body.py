"""If-conversion for the vectorizer: the blocks of a loop become one graph, and their phis selects.

Every block then runs in every iteration, so it may hold nothing that could go wrong where the scalar loop
would have skipped it. A select passes on poison only from the arm that it chooses, and the selects are
nested as the branches were. So a condition that is poison where it would not have been tested does no harm.

Allen, Kennedy, Porterfield and Warren, "Conversion of Control Dependence to Data Dependence".
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from irnb.analysis.dependences import StridedAccess
from irnb.analysis.evolution import Evolution
from irnb.analysis.loops import Loop
from irnb.ir import ops
from irnb.ir.function import Block
from irnb.ir.instructions import Instr, Phi
from irnb.ir.types import I1, FloatType
from irnb.ir.values import Value
from irnb.passes.vector.graph import LANE_TYPES, Graph, Kind, Node


class Paths:
    """The ways through one iteration of an innermost loop that is left only at its latch."""

    def __init__(self, loop: Loop) -> None:
        self.blocks = list(loop.blocks)
        self.instrs = [instr for block in self.blocks for instr in block.instrs]
        self.position = {instr: n for n, instr in enumerate(self.instrs)}
        self._above: dict[Block, set[Block]] = {loop.header: set()}
        for block in self.blocks[1:]:
            self._above[block] = set(block.preds).union(*(self._above[pred] for pred in block.preds))
        self.unconditional = {block for block in self.blocks if self.always_meets([block])}

    def always_meets(self, some: Collection[Block]) -> bool:
        """Whether every iteration runs at least one of these blocks."""
        avoiding = {self.blocks[0]}.difference(some)
        for block in self.blocks[1:]:
            if block not in some and not avoiding.isdisjoint(block.preds):
                avoiding.add(block)
        return self.blocks[-1] not in avoiding

    def precedes(self, a: Instr, b: Instr) -> bool:
        """Whether some iteration may run `a` and then `b`."""
        if a.block is b.block:
            return self.position[a] < self.position[b]
        return a.block in self._above[b.parent]


class Body:
    """The node of each value in a loop."""

    def __init__(self, paths: Paths, evolution: Evolution, loads: Mapping[Instr, StridedAccess]) -> None:
        self.graph, self._paths, self._evolution = Graph(), paths, evolution
        self._nodes: dict[Value, Node] = {}
        for instr in paths.instrs:
            if instr.result is not None and not evolution.is_invariant(instr.result):
                self.graph.location = instr.location
                self._nodes[instr.result] = (
                    self.graph.load(loads[instr]) if instr in loads else self._of(instr)
                )

    def node(self, value: Value) -> Node:
        if value in self._nodes:
            return self._nodes[value]
        return self.graph.leaf(Kind.INVARIANT if _fits_lane(value) else Kind.OPAQUE, value)

    def _of(self, instr: Instr) -> Node:
        graph = self.graph
        is_lanewise = instr.op.lanewise or instr.op in (ops.PHI, ops.BITCAST)
        if not is_lanewise or not all(map(_fits_lane, [instr.reg, *instr.args])):
            return graph.leaf(Kind.OPAQUE, instr.reg)
        if instr.block is self._paths.blocks[0] and isinstance(instr, Phi):
            is_induction = instr.type is not I1 and self._evolution.of(instr.reg) is not None
            return graph.leaf(Kind.INDUCTION if is_induction else Kind.CARRIED, instr.reg)
        if isinstance(instr, Phi):
            merged = self._merge(instr.parent, {pred: self.node(value) for pred, value in instr.inputs})
            assert merged is not None
            return merged
        args = list(map(self.node, instr.args))
        if instr.op is ops.COPY:
            return args[0]
        flags = instr.flags if isinstance(instr.type, FloatType) and instr.op is not ops.UITOFP else 0
        return graph.make(instr.op, instr.type, *args, flags=flags)

    def stored_by(self, stores: Sequence[Instr]) -> Node:
        """What an iteration leaves at one address, which it writes on every path with one of these stores."""
        last = {store.parent: self.node(store.args[1]) for store in stores}
        self.graph.location = stores[-1].location
        leaving: dict[Block, Node | None] = {}
        for block in self._paths.blocks:
            arriving = {pred: leaving.get(pred) for pred in block.preds}
            leaving[block] = last.get(block) or self._merge(block, arriving)
        stored = leaving[self._paths.blocks[-1]]
        assert stored is not None
        return stored

    def _merge(self, join: Block, arriving: Mapping[Block, Node | None]) -> Node | None:
        """Choose what arrives by the branches that lead to `join`. None is a value that does not matter."""
        blocks, chosen = self._paths.blocks, dict[Block, Node | None]()
        for block in reversed(blocks[: blocks.index(join)]):
            branch = block.terminator
            ways = [arriving[block] if to is join else chosen.get(to) for to in branch.targets]
            known = [way for way in ways if way is not None]
            if len(known) == 2:
                chosen[block] = self.graph.make(ops.SELECT, known[0].type, self.node(branch.args[0]), *known)
            else:
                chosen[block] = known[0] if known else None
        return chosen.get(blocks[0])


def _fits_lane(value: Value) -> bool:
    return value.type is I1 or value.type in LANE_TYPES
