"""Loop strength reduction: give each array access the cheapest address that the target has for it.

    %p = ptradd %a, (shl (add %i, %k), 3);  %x = load %p;  %i.next = add %i, 1;  br (slt %i.next, %n)
    =>
    %x = load %p;  %p.next = ptradd %p, 8;  %left.next = add %left, -1;  br (ne %left.next, 0)

Accesses that stay a constant apart form a stream. A stream either keeps an index, with all that is
invariant moved into its base, or gets a pointer of its own. A counter that then only ends the loop
counts down to zero. Allen, Cocke and Kennedy, "Reduction of Operator Strength".
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Final

from irnb.analysis.evolution import Evolution, Holds, Linear, TripCount
from irnb.analysis.induction import Induction, entry_and_latch, inductions, is_invariant
from irnb.analysis.loops import Loop, loop_forest
from irnb.codegen.lower.folding import FoldingCursor
from irnb.codegen.lower.late_uses import use_next_values
from irnb.codegen.target import Addressing
from irnb.ir import ops
from irnb.ir.checks.dominance import dominator_tree
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function, calls_in
from irnb.ir.instructions import Instr, Phi
from irnb.ir.types import PTR
from irnb.ir.values import Const, Value, const
from irnb.passes.utils.expander import Expander

_MAX_OFFSET: Final = 1 << 10  # between the accesses of a stream


@dataclass(slots=True)
class _Stream:
    """In iteration k, each access is at `start + k * step` plus its own offset. They are in program order."""

    start: Linear
    step: int
    offsets: dict[Instr, int] = field(default_factory=dict)


def reduce_strength(func: Function, addressing: Addressing) -> None:
    """Each loop has a preheader by now."""
    loops = [loop for loop in loop_forest(func).loops if not loop.children and entry_and_latch(loop)]
    calling = {call.parent for call in calls_in(func)} if loops else set()
    for loop in loops:
        if calling.isdisjoint(loop.blocks):  # across calls, registers are too dear
            _Reducer(loop, addressing).run()
    for loop in loops:
        use_next_values(loop)


class _Reducer:
    def __init__(self, loop: Loop, addressing: Addressing) -> None:
        self.loop, self.addressing, self.evolution = loop, addressing, Evolution(loop)
        self.layout = loop.header.func.module.layout
        location = self.evolution.latch.terminator.location
        self.before = Expander(loop, FoldingCursor(self.evolution.entry.terminator, location))
        self.counters = [each for each in inductions(loop) if isinstance(each.step, Const)]

    def run(self) -> None:
        streams = self._streams()
        if len(streams) > self.addressing.max_streams:
            return
        counter, trips = self._exit_counter(), None
        if counter is not None and all(map(self._steps_for_free, streams)):
            users = [
                self.evolution.latch.terminator,
                *(access for each in streams for access in each.offsets),
            ]
            trips = self._trips() if self._dies(counter, users) else None
        for stream in streams:
            cost = self._address_cost(stream)
            if trips is not None or (cost > 0 and self._steps_for_free(stream)):
                self._give_pointer(stream)
            elif cost > 0 and (index := self._fitting_counter(stream)) is not None:
                self._give_base(stream, *index)
            elif cost > 1:
                self._give_pointer(stream)
        if counter is not None and trips is None and self._dies(counter, [self.evolution.latch.terminator]):
            trips = self._trips()
        if counter is not None and trips is not None:
            self._count_down(counter, trips)

    # What there is

    def _streams(self) -> list[_Stream]:
        """Those that do not have a pointer yet."""
        streams: dict[object, _Stream] = {}
        for access in (
            i for block in self.loop.blocks for i in block.instrs if i.op in (ops.LOAD, ops.STORE)
        ):
            root = _without_offset(access.args[0])
            if is_invariant(root, self.loop) or isinstance(root.instr, Phi):
                continue
            if (address := self.evolution.of(access.args[0])) is None or address.assumptions:
                continue
            start, step = address.start, address.step.number
            if step and start.base is not None and start.terms[start.base] == 1:
                stream = streams.setdefault((start.symbolic, step), _Stream(start, step))
                if abs(offset := start.constant - stream.start.constant) < _MAX_OFFSET:
                    stream.offsets[access] = offset
        return list(streams.values())

    def _address_cost(self, stream: _Stream) -> int:
        """The instructions in each iteration that serve only its addresses."""
        dead = self._only_for(stream.offsets)
        folded: set[Instr | None] = {instr for instr in dead if _without_offset(instr.reg) is not instr.reg}
        for access in stream.offsets:
            sum_ = _without_offset(access.args[0]).instr
            if sum_ is None or sum_.op is not ops.PTRADD:
                continue
            if access.args[0].instr is sum_ or self.addressing.has_offset_with_index:
                folded.add(sum_)
            scaled = sum_.args[1].instr
            if scaled and scaled.op is ops.SHL and isinstance(shift := scaled.args[1], Const):
                if self._can_scale(access, 1 << shift.bits % 64):
                    folded.add(scaled)
        # A product is slow, and a shift mostly needs a move first.
        return sum(2 if instr.op in (ops.MUL, ops.SHL) else 1 for instr in dead if instr not in folded)

    def _only_for(self, users: Iterable[Instr]) -> dict[Instr, None]:
        """What would be dead in the loop if these had another first operand. Users come first."""
        gone = dict.fromkeys(users)
        kept = {arg.instr for user in gone for arg in user.args[1:]}
        dead: dict[Instr, None] = {}
        pending = [user.args[0].instr for user in gone]
        while pending:
            instr = pending.pop()
            if (
                instr
                and instr.op.pure
                and instr.block in self.loop
                and instr not in dead
                and instr not in kept
            ):
                if all(user in dead or user in gone for user in instr.reg.uses):
                    dead[instr] = None
                    pending += [arg.instr for arg in instr.args]
        return dead

    def _can_scale(self, access: Instr, scale: int) -> bool:
        return scale.bit_count() == 1 and scale in (self.addressing.scales or (1, self._size(access)))

    def _size(self, access: Instr) -> int:
        return self.layout.size(access.type if access.op is ops.LOAD else access.args[1].type)

    def _steps_for_free(self, stream: _Stream) -> bool:
        return (
            abs(stream.step) <= self.addressing.max_post_increment and self._last_access(stream) is not None
        )

    def _last_access(self, stream: _Stream) -> Instr | None:
        """If every iteration makes it, and after all the others."""
        *others, last = stream.offsets
        tree = dominator_tree(last.func)
        is_last = all(tree.dominates(other.parent, last.parent) for other in others)
        return last if is_last and tree.dominates(last.parent, self.evolution.latch) else None

    def _exit_counter(self) -> Induction | None:
        branch = self.evolution.latch.terminator
        test = branch.args[0].instr if branch.op is ops.BR else None
        if test is None or test.op not in ops.INT_COMPARISONS:
            return None
        if isinstance(test.args[1], Const) and not test.args[1].bits:  # it counts down already
            return None
        return next((each for each in self.counters if each.update.reg in test.args), None)

    def _dies(self, counter: Induction, users: list[Instr]) -> bool:
        gone = {*self._only_for(users), counter.phi, counter.update}
        return gone.issuperset(counter.phi.reg.uses) and gone.issuperset(counter.update.reg.uses)

    def _trips(self) -> TripCount | None:
        """Its first assumption, if any, is one that `_count_down` can do without."""
        trips = self.evolution.trip_count
        if trips is None or not all(isinstance(each, Holds) for each in trips.assumptions):
            return None
        is_exact = all(isinstance(each, Holds) and each.op is ops.UREM for each in trips.assumptions)
        return trips if is_exact or (trips.stride == 1 and len(trips.assumptions) == 1) else None

    def _fitting_counter(self, stream: _Stream) -> tuple[Value, Linear, int] | None:
        """A counter that the loop has anyway, its start, and the scale that makes it the stream's index."""
        if len(set(stream.offsets.values())) > 1 and not self.addressing.has_offset_with_index:
            return None
        for counter in self.counters:
            own = self.evolution.of(counter.phi.reg)
            if own is not None and own.start.bits == stream.start.bits and own.step.number:
                scale, rest = divmod(stream.step, own.step.number)
                if not rest and all(self._can_scale(access, scale) for access in stream.offsets):
                    return counter.phi.reg, own.start, scale
        return None

    # The edits

    def _give_base(self, stream: _Stream, counter: Value, first: Linear, scale: int) -> None:
        base = self.before.pointer(stream.start - first * scale)
        for access, offset in stream.offsets.items():
            at = FoldingCursor(access)
            index = at.value(ops.SHL, counter, scale.bit_length() - 1)
            self._readdress(access, at.value(ops.PTRADD, base, index), offset)

    def _give_pointer(self, stream: _Stream) -> None:
        """It points at the last access, or at the pair that ends with it, which can then step it too."""
        evolution, last = self.evolution, self._last_access(stream)
        origin = stream.offsets[last] if last else 0
        if last and any(
            a.op is last.op and n == origin - self._size(last) for a, n in stream.offsets.items()
        ):
            origin -= self._size(last)
        first = self.before.pointer(stream.start + origin)
        phi = Cursor(self.loop.header.after_phis).phi(PTR, [(evolution.entry, first)], "at")
        following = Cursor(last.next if last and last.next else evolution.latch.terminator)
        phi.add_input(evolution.latch, following.offset(phi.reg, stream.step))
        for access, offset in stream.offsets.items():
            self._readdress(access, phi.reg, offset - origin)

    def _readdress(self, access: Instr, pointer: Value, offset: int) -> None:
        old = access.args[0]
        access.set_arg(0, Cursor(access).offset(pointer, offset))
        _erase_unused(old)

    def _count_down(self, counter: Induction, trips: TripCount) -> None:
        """A loop whose test fails at once runs one time, whatever the distance to its bound."""
        before, branch = self.before, self.evolution.latch.terminator
        count = before.integer(trips.distance + trips.stride)
        for goes_on in trips.assumptions:
            if isinstance(goes_on, Holds) and goes_on.op is not ops.UREM:
                holds = before.at.value(
                    goes_on.op, before.integer(goes_on.left), before.integer(goes_on.right)
                )
                count = before.at.value(ops.SELECT, holds, count, const(count.type, 1))
        left = Cursor(counter.phi).phi(count.type, [(counter.entry, count)], "left")
        at, old = Cursor(branch), branch.args[0]
        following = at.value(ops.ADD, left.reg, const(count.type, -trips.stride), name="left.next")
        left.add_input(counter.latch, following)
        branch.set_arg(0, at.value(ops.NE if branch.targets[0] is self.loop.header else ops.EQ, following, 0))
        _erase_unused(old)
        if len(counter.phi.reg.uses) == len(counter.update.reg.uses) == 1:
            counter.phi.replace_with(counter.start)
            counter.update.erase()


def _without_offset(address: Value) -> Value:
    while (sum_ := address.instr) and sum_.op is ops.PTRADD and isinstance(sum_.args[1], Const):
        address = sum_.args[0]
    return address


def _erase_unused(value: Value) -> None:
    pending = [value]
    while pending:
        instr = pending.pop().instr
        if instr is not None and instr.op.pure and not instr.erased and not instr.reg.uses:
            pending += instr.args
            instr.erase()
