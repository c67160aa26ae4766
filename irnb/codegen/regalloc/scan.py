"""The scan: take intervals in order of their start, and find each a register.

An interval that cannot have one for its whole life is split, and what is left gets a second
chance before its next use. Splits fall on even positions, between instructions, and outside
loops where they can.
"""

from __future__ import annotations

import heapq
import itertools
from bisect import bisect_right
from collections.abc import Collection, Sequence

from irnb.codegen.mir.instructions import FIRST_VIRTUAL, LATE, MFunction, Slot
from irnb.codegen.regalloc.intervals import NEVER, Bundle, Interval, Lifetimes
from irnb.support.diagnostics import Error


def scan(
    func: MFunction,
    lifetimes: Lifetimes,
    bundles: list[Bundle],
    int_registers: Sequence[int],
    float_registers: Sequence[int],
    callee_saved: Collection[int],
) -> None:
    _Scan(func, lifetimes, int_registers, float_registers, callee_saved).run(bundles)


class _Bin:
    """The ranges in which one register is taken. The owner of a fixed range is None."""

    __slots__ = ("ends", "owners", "starts")

    def __init__(self, starts: list[int], ends: list[int]) -> None:
        self.starts, self.ends = starts, ends
        self.owners: list[Interval | None] = [None] * len(starts)

    def first_conflict(self, interval: Interval, ignored: Interval | None = None) -> int:
        starts, ends = self.starts, self.ends
        for start, end in zip(interval.starts, interval.ends):  # noqa: B905
            index = bisect_right(ends, start)
            while ignored and index < len(ends) and starts[index] < end and self.owners[index] is ignored:
                index += 1
            if index == len(ends):
                break
            if starts[index] < end:
                return max(starts[index], start)
        return NEVER

    def owner_at(self, position: int) -> Interval | None:
        index = bisect_right(self.ends, position)
        return self.owners[index] if index < len(self.ends) and self.starts[index] <= position else None

    def add(self, interval: Interval) -> None:
        for start, end in zip(interval.starts, interval.ends, strict=True):
            index = bisect_right(self.ends, start)
            self.starts.insert(index, start)
            self.ends.insert(index, end)
            self.owners.insert(index, interval)

    def release(self, tail: Interval) -> None:
        """Give up the ranges of an interval, or of the tail just split from one."""
        for start in tail.starts:
            index = bisect_right(self.ends, start)
            if self.starts[index] < start:
                self.ends[index] = start
            else:
                del self.starts[index], self.ends[index], self.owners[index]


class _Scan:
    def __init__(
        self,
        func: MFunction,
        lifetimes: Lifetimes,
        int_registers: Sequence[int],
        float_registers: Sequence[int],
        callee_saved: Collection[int],
    ) -> None:
        self.func, self.lifetimes, self.callee_saved = func, lifetimes, callee_saved
        self.int_registers, self.float_registers = int_registers, float_registers
        self.confined = {lifetimes.bundle_of[r]: allowed for r, allowed in func.confined.items()}
        fixed = lifetimes.fixed
        self.bins = {r: _Bin(fixed[r].starts, fixed[r].ends) for r in (*int_registers, *float_registers)}
        self.calls = _Bin(lifetimes.calls, [position + 1 for position in lifetimes.calls])
        self.unhandled: list[tuple[int, int, int, Interval]] = []
        self.tickets = itertools.count()

    def run(self, bundles: list[Bundle]) -> None:
        for bundle in bundles:
            self._queue(bundle.pieces[0])
        while self.unhandled:
            self._allocate(heapq.heappop(self.unhandled)[-1])

    def _queue(self, interval: Interval) -> None:
        urgency = interval.wanted[0] if interval.wanted else NEVER
        heapq.heappush(self.unhandled, (interval.starts[0], urgency, next(self.tickets), interval))

    def _allocate(self, current: Interval) -> None:
        start, bundle = current.starts[0], current.bundle
        bank = self.float_registers if self.func.is_float[bundle.members[0]] else self.int_registers
        if bundle in self.confined:
            bank = [register for register in bank if register in self.confined[bundle]]
        call = self.calls.first_conflict(current)
        if start < self.lifetimes.frame_start:
            bank = [register for register in bank if register not in self.callee_saved]
            if call < NEVER:  # it chooses again where the frame begins
                self._queue(current.split(self.lifetimes.frame_start))
                call = NEVER
        order: list[int] = [*(hint for hint in self._hints(bundle) if hint in bank), *bank]
        preserved = self._preserved(bundle)
        if call < NEVER:
            order.sort(key=preserved.__contains__, reverse=True)
        best, free_until = bank[0], -1
        for register in order:
            limit = NEVER if register in preserved else call
            if limit > free_until:
                until = min(limit, self.bins[register].first_conflict(current)) & ~1
                if until > free_until:
                    best, free_until = register, until
                    if until == NEVER:
                        self._assign(current, register, NEVER)
                        return

        first_wanted = current.next_wanted(start)
        is_useful = free_until > first_wanted
        if is_useful and not self._is_hot_after(current, free_until):
            self._assign(current, best, free_until)
            return
        taken, reach, blocked = self._best_eviction(current, bank, call)
        if is_useful:
            worth_it = reach >= min(self._loop_end(free_until), current.ends[-1])
        else:
            worth_it = reach > first_wanted | 1
        if worth_it:
            self._evict(taken, start)
            self._assign(current, taken, blocked)
        elif is_useful:
            self._assign(current, best, free_until)
        elif not (start & 1 and start in bundle.required and self._overwrite_operand(current, bank, call)):
            self._spill(current, start)

    def _preserved(self, bundle: Bundle) -> Collection[int]:
        """The registers in which it survives a call. A callee saves at most the low half of a vector."""
        return () if bundle.members[0] in self.func.vectors else self.callee_saved

    def _overwrite_operand(self, current: Interval, bank: Sequence[int], call: int) -> bool:
        """A result whose registers all hold operands that live on takes one, which is stored first."""
        start = current.starts[0]
        for register in bank:
            victim = self.bins[register].owner_at(start)
            if victim is None or any(at == start - 1 and r.role == LATE for at, r in victim.bundle.mentions):
                continue
            limit = NEVER if register in self._preserved(current.bundle) else call
            blocked = min(limit, self.bins[register].first_conflict(current, victim)) & ~1
            if victim.starts[0] < start < blocked:
                tail = victim.split(start)
                self.bins[register].release(tail)
                self._spill(tail, start)
                self._assign(current, register, blocked)
                return True
        return False

    def _hints(self, bundle: Bundle) -> list[int]:
        bundle_of = self.lifetimes.bundle_of
        others = [hint if hint < FIRST_VIRTUAL else bundle_of[hint].last_register for hint in bundle.hints]
        return [hint for hint in (bundle.last_register, *others) if hint is not None]

    def _assign(self, current: Interval, register: int, until: int) -> None:
        if until < current.ends[-1]:
            self._queue(current.split(self._outside_loops(current.after_last_wanted(until), until)))
        current.where = current.bundle.last_register = register
        self.bins[register].add(current)

    def _best_eviction(self, current: Interval, bank: Sequence[int], call: int) -> tuple[int, int, int]:
        """The register whose holder needs it last: it, until when, and when it must be left."""
        start, best = current.starts[0], (bank[0], -1, -1)
        preserved = self._preserved(current.bundle)
        for register in bank:
            limit = NEVER if register in preserved else call
            victim = self.bins[register].owner_at(start)
            needed = self._next_need(victim, start & ~1) if victim else NEVER
            if min(limit, needed) > best[1]:
                blocked = min(limit, self.bins[register].first_conflict(current, victim)) & ~1
                if min(blocked, needed) > best[1]:
                    best = (register, min(blocked, needed), blocked)
        return best

    def _next_need(self, interval: Interval, position: int) -> int:
        """Its next use. One earlier in a loop around `position` comes again at that loop's end."""
        following, lifetimes = interval.next_wanted(position), self.lifetimes
        loop = lifetimes.block_at(position).loop
        while loop is not None and lifetimes.end[loop.last] <= min(following, interval.ends[-1]):
            if interval.next_wanted(lifetimes.start[loop.first]) < position:
                return lifetimes.end[loop.last] + 1  # after all in the loop, before all that follows
            loop = loop.parent
        return following

    def _is_hot_after(self, interval: Interval, position: int) -> bool:
        """Whether losing its register at `position` would mean a load in each iteration of a loop."""
        return self._next_need(interval, position) < self._loop_end(position)

    def _loop_end(self, position: int) -> int:
        """The position of the first instruction after the innermost loop."""
        loop = self.lifetimes.block_at(position).loop
        return -1 if loop is None else self.lifetimes.end[loop.last] + 2

    def _evict(self, register: int, position: int) -> None:
        victim = self.bins[register].owner_at(position)
        if victim is None:
            return
        cut = self._outside_loops(victim.after_last_wanted(position & ~1), position & ~1)
        tail = victim.split(cut) if cut > victim.starts[0] else victim
        self.bins[register].release(tail)
        self._spill(tail, position)

    def _spill(self, interval: Interval, now: int) -> None:
        """Keep it in memory from its start until shortly before it is next wanted after `now`."""
        bundle, later = interval.bundle, (now | 1) + 1
        if any(
            position in bundle.required
            for position in interval.wanted[: bisect_right(interval.wanted, now | 1)]
        ):
            raise Error(f"@{self.func.name} needs more registers than it was allowed")
        wanted = interval.next_wanted(later)
        if wanted < NEVER:
            # A range that starts with its definition needs no load.
            since = interval.starts[bisect_right(interval.starts, wanted) - 1]
            cut = wanted if since == wanted else self._outside_loops(later, wanted & ~1)
            if cut <= interval.starts[0]:
                self._queue(interval)
                return
            self._queue(interval.split(cut))
        if bundle.constant is None and bundle.slot is None:
            bundle.slot = self._slot_for(bundle)
        interval.where = bundle.constant or bundle.slot or interval.where

    def _slot_for(self, bundle: Bundle) -> Slot:
        func, first = self.func, bundle.members[0]
        size = func.size_of(first)
        home = next(filter(None, map(func.homes.get, bundle.members)), None)
        return home or func.new_slot(size, size, "%" + func.names.get(first, "temporary"))

    def _outside_loops(self, earliest: int, latest: int) -> int:
        """The latest position between the two that is in as few loops as can be."""
        lifetimes = self.lifetimes
        loop = lifetimes.block_at(latest).loop
        while loop is not None and lifetimes.start[loop.first] >= earliest:
            latest, loop = lifetimes.start[loop.first], loop.parent
        return latest
