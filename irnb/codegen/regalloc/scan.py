"""The second phase, a linear scan: take spans in order of their start, and find each a register.

A span that has no register yet lies in one block, and crosses no call. If none is free for it,
the lightest value is spilled until its next use, where it gets a second chance. Within a block, that
is by default the value whose next use is furthest away, which is Belady's rule.
"""

from __future__ import annotations

import heapq
import itertools
from bisect import bisect_left
from collections.abc import Sequence

from irnb.codegen.mir.instructions import LATE, NO_REGISTER
from irnb.codegen.regalloc.intervals import NEVER, Bundle, Span
from irnb.codegen.regalloc.occupancy import Occupancy
from irnb.codegen.regalloc.weights import reload_cost
from irnb.support.diagnostics import Error


def scan(occupancy: Occupancy, spans: list[Span]) -> None:
    _Scan(occupancy, spans).run()


class _Scan:
    def __init__(self, occupancy: Occupancy, spans: list[Span]) -> None:
        self.occupancy, self.lifetimes, self.taken = occupancy, occupancy.lifetimes, occupancy.taken
        self.holder: dict[int, Span] = {}  # the last span to have started in each register
        self.promised = {span for span in spans if span.register != NO_REGISTER}  # by the first phase
        self.tickets = itertools.count()
        self.unhandled = [self._entry(span) for span in spans]
        heapq.heapify(self.unhandled)

    def _entry(self, span: Span) -> tuple[int, int, int, Span]:
        urgency = span.bundle.next_required(span.start) if span.register == NO_REGISTER else -1
        return span.start, urgency, next(self.tickets), span

    def run(self) -> None:
        while self.unhandled:
            span = heapq.heappop(self.unhandled)[-1]
            if span.register == NO_REGISTER:
                self._allocate(span)
            else:
                self.holder[span.register], span.bundle.last_register = span, span.register

    def _allocate(self, current: Span) -> None:
        start, end, bundle = current.start, current.end, current.bundle
        bank = self.occupancy.bank(bundle)
        best, free_until = NO_REGISTER, -1
        for register in (*self.occupancy.hints(bundle, bank), *bank):
            taken = self.taken[register]
            conflict = start if taken[start] else taken.find(1, start, end)
            if conflict < 0:
                self._assign(current, register, NEVER)
                return
            if conflict > free_until:
                best, free_until = register, conflict
        needed = bundle.next_required(start)
        if free_until & ~1 > needed:
            self._assign(current, best, free_until & ~1)
        elif not self._evict(current, bank, needed):
            self._spill(bundle, start, end, start)

    def _assign(self, current: Span, register: int, until: int) -> None:
        if until < current.end:
            heapq.heappush(self.unhandled, self._entry(Span(current.bundle, until, current.end)))
            current.end = until
        self.occupancy.take(current, register)
        self.holder[register] = current

    def _evict(self, current: Span, bank: Sequence[int], needed: int) -> bool:
        """Take the lightest holder's register, unless it is better to wait in memory."""
        start, now = current.start, current.start & ~1
        choices = []
        for register in bank:
            victim = self._holder_at(register, start)
            if victim and (until := self._free_without(victim, current)) > needed:
                if (wanted := victim.bundle.next_required(now)) > start | 1:
                    weight = self._weigh(victim.bundle, start, min(wanted, until, self._block_end(start)))
                    choices.append((victim in self.promised, weight, -wanted, register, until))
        if needed > start | 1:
            own = self._weigh(current.bundle, start, min(needed, current.end))
            if needed >= current.end or not choices or min(choices)[:2] >= (False, own):
                return False
        elif not choices:
            return self._overwrite_operand(current, bank)
        *_, register, until = min(choices)
        victim = self.holder[register]
        self._displace(victim, max(now, victim.start), start)
        self._assign(current, register, until)
        return True

    def _overwrite_operand(self, current: Span, bank: Sequence[int]) -> bool:
        """A result whose registers all hold operands that live on takes one, which is stored first."""
        start = current.start
        for register in bank if start % 2 else ():
            victim = self._holder_at(register, start)
            if victim is None or any(at == start - 1 and r.role == LATE for at, r in victim.bundle.mentions):
                continue
            if victim.start < start < (until := self._free_without(victim, current)):
                self._displace(victim, start, start)
                self._assign(current, register, until)
                return True
        return False

    def _holder_at(self, register: int, position: int) -> Span | None:
        span = self.holder.get(register)
        return span if span and position < span.end else None

    def _free_without(self, victim: Span, current: Span) -> int:
        conflict = self.taken[victim.register].find(1, victim.end, current.end)
        return NEVER if conflict < 0 else conflict & ~1

    def _weigh(self, bundle: Bundle, start: int, end: int) -> float:
        """For a stretch of one block, at the end of which the value would be reloaded."""
        cost = self.occupancy.frequency[start >> 1] * reload_cost(bundle.constant is not None)
        return self.occupancy.weigh(bundle, cost, self.occupancy.length([start], [end]))

    def _block_end(self, position: int) -> int:
        return self.lifetimes.end[self.lifetimes.block_at(position)]

    def _displace(self, victim: Span, position: int, now: int) -> None:
        """It loses its register for the rest of this block only."""
        end, block_end = victim.end, self._block_end(now)
        self.occupancy.give_up(victim, position)
        if block_end < end:
            rest = Span(victim.bundle, block_end, end)
            self.occupancy.take(rest, victim.register)
            self.promised.add(rest)
            heapq.heappush(self.unhandled, self._entry(rest))
        self._spill(victim.bundle, position, min(end, block_end), now)

    def _spill(self, bundle: Bundle, start: int, end: int, now: int) -> None:
        """Leave it in memory until it is next required. A span ends before a call, and another follows."""
        needed, calls = bundle.next_required(start), self.lifetimes.calls
        if needed < end and needed <= now | 1:
            raise Error(f"@{self.occupancy.func.name} needs more registers than it was allowed")
        while needed < end:
            index = bisect_left(calls, needed)
            stop = min(end, calls[index]) if index < len(calls) else end
            heapq.heappush(self.unhandled, self._entry(Span(bundle, needed & ~1, stop)))
            needed = bundle.next_required(stop)
