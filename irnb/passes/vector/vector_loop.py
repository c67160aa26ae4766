"""The vector loop of a plan: each node becomes one instruction on vectors of `lanes` lanes.

A vector may be longer than a register. The back end splits it, and that is how a loop is interleaved.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from irnb.analysis.dependences import StridedAccess
from irnb.analysis.evolution import Linear, Recurrence
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.flags import REASSOC
from irnb.ir.instructions import Phi
from irnb.ir.types import Type, vector_of
from irnb.ir.values import Value, const, poison, uniform, vector_const
from irnb.passes.utils.expander import Expander
from irnb.passes.vector.graph import Kind, Node, postorder
from irnb.passes.vector.plan import Plan, Store
from irnb.passes.vector.reductions import Reduction, identity

State: TypeAlias = Mapping[Value, Value]  # The scalar that each carried phi has come to.


class VectorLoop:
    """Runs the iterations from `first` up to `end`, of which there must be a positive multiple of `lanes`.

    It is entered from the block where `before` is, which it ends. It leaves to `after`, which has no
    terminator yet, and where `results` is the state.
    """

    def __init__(
        self, plan: Plan, lanes: int, before: Expander, first: Value, end: Value, state: State
    ) -> None:
        self._plan, self._lanes, self._before, self._first, self._state = plan, lanes, before, first, state
        func, location = before.at.func, before.at.location
        self.block = func.new_block(f"vector{lanes}.body", location)
        self.after = func.new_block(f"vector{lanes}.end", location)
        self._at, self._after = Cursor(self.block, location), Cursor(self.after, location)
        self._made: dict[Node, Value] = {}
        self._splats: dict[Node, Value] = {}
        self._loaded: dict[StridedAccess, Value] = {}
        self._counters: dict[int, Phi] = {}
        self._pointers: dict[tuple[Linear, int], Value] = {}
        self.results: dict[Value, Value] = {}

        loads = [node for node in plan.nodes if node.access is not None]
        steps = [node.access.step for node in loads if node.access] + [s.access.step for s in plan.stores]
        # Where all addresses fall, so may the iterations in a vector, and nothing need be reversed.
        is_in_order = plan.previous or any(reduction.ordered for reduction in plan.reductions)
        self._descends = not is_in_order and max(steps, default=1) < 0
        for store in plan.stores:
            self._store(store, loads)
        for reduction in plan.reductions:
            self._reduce(reduction)
        for carried, update in plan.previous.items():
            assert carried.source is not None
            self.results[carried.source] = self._after.value(ops.EXTRACT, self._vector(update), lanes - 1)
        self._close(end, steps[0] if steps else 1)

    def _close(self, end: Value, step: int) -> None:
        at, tested = self._at, self._counter(step)
        at.location = self._plan.evolution.latch.terminator.location
        for each, counter in self._counters.items():
            counter.add_input(
                self.block, at.value(ops.ADD, counter.reg, each * self._lanes, name="offset.next")
            )
        more = at.value(ops.NE, tested.input(self.block), self._before.times(end, step), name="more")
        at.branch(more, self.block, self.after)
        self._before.at.jump(self.block)

    def _phi(self, start: Value, name: str) -> Phi:
        return self._at.phi(start.type, [(self._before.at.block, start)], name)

    def _counter(self, step: int) -> Phi:
        """The number of the first of the current iterations, times `step`."""
        if step not in self._counters:
            self._counters[step] = self._phi(self._before.times(self._first, step), "offset")
        return self._counters[step]

    def _type(self, lane: Type) -> Type:
        return vector_of(lane, self._lanes)

    # Values

    def _vector(self, root: Node) -> Value:
        for node in postorder([root], self._plan.previous):
            if node not in self._made:
                self._made[node] = self._scalar(node) if node.uniform else self._widen(node)
        return self._operand(root)

    def _operand(self, node: Node) -> Value:
        if node.uniform and node not in self._splats:
            self._splats[node] = self._before.at.splat(self._made[node], self._lanes)
        return self._splats[node] if node.uniform else self._made[node]

    def _scalar(self, node: Node) -> Value:
        if node.source is not None:
            return self._before.value(node.source)
        return self._before.at.make(node.op, [self._made[arg] for arg in node.args], node.type, node.flags)

    def _widen(self, node: Node) -> Value:
        at, lanes = self._at, self._lanes
        at.location = node.location or at.location
        if node.access is not None:
            return self._load(node.access)
        if node.source is None:
            return at.make(node.op, list(map(self._operand, node.args)), self._type(node.type), node.flags)
        if node.kind is Kind.INDUCTION:
            return self._induction(node.source, node.type)
        current = self._operand(self._plan.previous[node])
        last = self._phi(self._before.at.splat(self._state[node.source], lanes), "last")
        last.add_input(self.block, current)
        return at.shuffle(last.reg, current, range(lanes - 1, 2 * lanes - 1))

    def _induction(self, source: Value, type_: Type) -> Value:
        before, lanes, whole = self._before, self._lanes, self._plan.evolution.of(source)
        assert whole is not None
        cut = Recurrence(whole.start.resized(type_.bits), whole.step.resized(type_.bits))
        numbers = reversed(range(lanes)) if self._descends else range(lanes)
        steps = before.at.splat(before.integer(cut.step), lanes)
        ahead = before.at.value(ops.MUL, steps, vector_const(const(type_, n) for n in numbers))
        start = before.at.splat(before.in_iteration(cut, self._first), lanes)
        phi = self._phi(before.at.value(ops.ADD, start, ahead), "counts")
        stride = before.at.splat(before.integer(cut.step * lanes), lanes)
        phi.add_input(self.block, self._at.value(ops.ADD, phi.reg, stride, name="counts.next"))
        return phi.reg

    def _reduce(self, reduction: Reduction) -> None:
        at, op, scalar = self._at, reduction.op, reduction.phi
        terms, start = self._vector(reduction.term), self._state[scalar.reg]
        at.location = getattr(scalar.input(self._plan.evolution.latch).instr, "location", at.location)
        if reduction.ordered:
            phi = self._phi(start, scalar.reg.name)
            total: Value = phi.reg
            for term in at.lanes(terms):
                total = at.value(op, total, term)
            self.results[scalar.reg] = total
        else:
            phi = self._phi(uniform(terms.type, identity(op, scalar.type)), scalar.reg.name)
            flags = op.flags & REASSOC
            total = at.value(op, phi.reg, terms, flags=flags)
            combined = self._after.value(ops.REDUCTION_BY[op], total, flags=flags)
            self.results[scalar.reg] = self._after.value(op, start, combined, flags=flags)
        phi.add_input(self.block, total)

    # Memory

    def _address(self, access: StridedAccess) -> Value:
        """The lowest address of the current iterations. Those that differ by a constant share a pointer."""
        distance = access.start.constant + min(0, (self._lanes - 1) * access.step)
        start = access.start - access.start.constant
        if (start, access.step) not in self._pointers:
            base, offset = self._before.pointer(start), self._counter(access.step).reg
            self._pointers[start, access.step] = self._at.value(ops.PTRADD, base, offset, name="address")
        return self._at.offset(self._pointers[start, access.step], distance)

    def _picked(self, vector: Value, picks: Sequence[int]) -> Value:
        if list(picks) == list(range(vector.type.leaves)):
            return vector
        return self._at.shuffle(vector, poison(vector.type), picks)

    def _in_lane_order(self, access: StridedAccess, vector: Value) -> Value:
        is_reversed = access.step < 0 and not self._descends
        return self._picked(vector, range(self._lanes)[::-1]) if is_reversed else vector

    def _load(self, access: StridedAccess) -> Value:
        window, stride = self._plan.windows[access], abs(access.step) // access.size
        if window not in self._loaded:
            type_ = vector_of(access.type, stride * self._lanes)
            self._loaded[window] = self._at.make(
                ops.LOAD, [self._address(window)], type_, 0, access.instr.reg.name
            )
        member = (access.start.constant - window.start.constant) // access.size
        picked = self._picked(self._loaded[window], range(member, stride * self._lanes, stride))
        return self._in_lane_order(access, picked)

    def _store(self, store: Store, loads: Sequence[Node]) -> None:
        at, lanes, position = self._at, self._lanes, self._plan.paths.position
        parts = [self._vector(value) for value in store.values]
        for load in loads:
            if load.access is not None and position[load.access.instr] < store.position:
                self._vector(load)
        at.location = store.access.instr.location
        stride = len(parts)
        while len(parts) > 2:
            parts += [poison(parts[0].type)] * (len(parts) % 2)
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [at.shuffle(low, high, range(2 * low.type.leaves)) for low, high in pairs]
        if stride == 1:
            whole = self._in_lane_order(store.access, parts[0])
        else:
            whole = at.shuffle(
                parts[0], parts[1], (m * lanes + n for n in range(lanes) for m in range(stride))
            )
        at.effect(ops.STORE, self._address(store.access), whole)
        self._loaded.clear()
