"""The first phase: values that outlive a block or a call choose their registers, the heaviest first.

One that finds no register for its whole life gets one for the region where that pays, and is in
memory elsewhere. What is left for the scan is short: the values that die in their own block, and the
stretches in which a value from memory is used. Room is kept for those all along, so no choice is undone.

Chow and Hennessy, "The Priority-Based Coloring Approach to Register Allocation".
"""

from __future__ import annotations

import heapq
import itertools
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import fsum, inf
from operator import itemgetter
from typing import Final

from irnb.codegen.mir.instructions import DEF, EARLY, FIRST_VIRTUAL, LATE
from irnb.codegen.regalloc.intervals import Bundle, Span
from irnb.codegen.regalloc.occupancy import Occupancy
from irnb.codegen.regalloc.regions import Borders, Obstacles, Part, Region, clear_approaches
from irnb.codegen.regalloc.weights import access_cost

_MAX_SPLITS: Final = 2
_MAX_TRIED: Final = 2  # registers for which a region is worked out
_GOOD_ENOUGH: Final = 0.4  # of what the next register could gain at most
_SAVE_COST: Final = 1.0  # of a push and a pop, which later values may share
_NEGLIGIBLE: Final = 0.01  # a cost for which no region is sought
_MAX_CALLS: Final = 64  # that are counted in one range
_MAX_COUNTED: Final = 4096  # positions, to see how crowded a register is
_LONG_LOOP: Final = 4
_ONE_LESS: Final = bytes([0, *range(255)])


def assign_by_priority(occupancy: Occupancy, bundles: list[Bundle]) -> list[Span]:
    """Give the spans for the scan. Those that have a register keep it, if at all possible."""
    lifetimes, spans = occupancy.lifetimes, list[Span]()
    for is_float, bank in occupancy.banks.items():
        short, long = [], []
        for bundle in bundles:
            if occupancy.func.is_float[bundle.members[0]] == is_float:
                start, end = bundle.starts[0], bundle.ends[-1]
                is_local = len(bundle.starts) == 1 and end <= lifetimes.end[lifetimes.block_at(start)]
                if is_local and occupancy.calls.find(1, start, end) < 0:
                    short.append(Span(bundle, start, end))
                else:
                    long.append(bundle)
        spans += short
        if long:
            spans += _Priority(occupancy, _room(occupancy, bank, short, long), long).run()
    return spans


def _room(occupancy: Occupancy, bank: Sequence[int], short: list[Span], long: list[Bundle]) -> bytearray:
    """At each position, how many registers the scan can do without."""
    change = [0] * (len(occupancy.calls) + 1)
    change[0] = len(bank)
    ranges = [(span.start, span.end) for span in short]
    ranges += [(position, position + 1) for bundle in long for position in bundle.required]
    for fixed in filter(None, map(occupancy.lifetimes.fixed.get, bank)):
        ranges += zip(fixed.starts, fixed.ends, strict=True)
    for start, end in ranges:
        change[start] -= 1
        change[end] += 1
    return bytearray([free if free > 0 else 0 for free in itertools.accumulate(change)])


class _Priority:
    def __init__(self, occupancy: Occupancy, room: bytearray, bundles: list[Bundle]) -> None:
        self.occupancy, self.lifetimes, self.room = occupancy, occupancy.lifetimes, room
        self.hinted = {hint for bundle in bundles for hint in bundle.hints if hint < FIRST_VIRTUAL}
        self.save_cost = _SAVE_COST * occupancy.func.blocks[0].frequency
        self.forgone = 0.0  # by the values that went without a callee-saved register
        self.spans: list[Span] = []
        self.waiting: list[tuple[float, int, Part]] = []
        self.tickets = itertools.count()
        for bundle in bundles:
            bundle.mentions.sort(key=itemgetter(0))
            self._queue(Part(bundle, bundle.starts, bundle.ends, bundle.mentions))

    @cached_property
    def borders(self) -> Borders:
        return Borders(self.lifetimes)

    def run(self) -> list[Span]:
        while self.waiting:
            part = heapq.heappop(self.waiting)[-1]
            self._release_room(part)
            self._allocate(part)
        return self.spans

    def _queue(self, part: Part) -> None:
        occupancy, is_constant = self.occupancy, part.bundle.constant is not None
        part.cost = 0.0
        for position, operand in part.mentions:
            part.cost += occupancy.frequency[position >> 1] * access_cost(operand, is_constant)
        weight = occupancy.weigh(part.bundle, part.cost, occupancy.length(part.starts, part.ends))
        heapq.heappush(self.waiting, (-weight, next(self.tickets), part))

    def _release_room(self, part: Part) -> None:
        for position in part.required():
            self.room[position] += 1

    def _keep_room(self, part: Part) -> None:
        for position in part.required():
            self.room[position] = _ONE_LESS[self.room[position]]

    def _allocate(self, part: Part) -> None:
        occupancy, frame_start = self.occupancy, self.lifetimes.frame_start
        crosses_calls = not part.avoids(occupancy.calls, 1)
        if part.avoids(self.room, 0):
            register = self._first_free(part, crosses_calls)
            if register is not None and (register not in occupancy.unsaved or self._pays_for_saving(part)):
                self._place(part, register)
                return
            if register is not None and not part.has_waited:  # another value may pay for it
                part.has_waited = True
                self._keep_room(part)
                heapq.heappush(self.waiting, (inf, next(self.tickets), part))
                return
        if part.starts[0] < frame_start < part.ends[-1]:  # it chooses again where the frame begins
            self._keep_room(part)
            for half in part.divide([(0, frame_start)]):
                self._queue(half)
            return
        may_split = part.splits < _MAX_SPLITS and part.cost > _NEGLIGIBLE
        if may_split and (best := self._best_region(part, crosses_calls)):
            inside, part = part.divide(best[1].ranges())
            self._place(inside, best[0])
            part.splits += 1
            if part.mentions:
                self._keep_room(part)
                self._queue(part)
            return
        self._keep_room(part)
        self.spans += self._around_uses(part)

    def _preferences(self, part: Part, crosses_calls: bool) -> Iterator[int]:
        """Its hints, then what no other value would like, and last what the prologue would have to save.

        A register may come more than once.
        """
        occupancy, bundle = self.occupancy, part.bundle
        bank = occupancy.bank(bundle)
        if crosses_calls and bundle.members[0] in occupancy.func.vectors:
            bank = [r for r in bank if r not in occupancy.callee_saved]  # a callee saves only the low half
        yield from occupancy.hints(bundle, bank)
        for register in bank:
            if register not in self.hinted and register not in occupancy.unsaved:
                yield register
        yield from bank

    def _first_free(self, part: Part, crosses_calls: bool) -> int | None:
        taken, callee_saved, start = self.occupancy.taken, self.occupancy.callee_saved, part.starts[0]
        for register in self._preferences(part, crosses_calls):
            if (register in callee_saved or not crosses_calls) and not taken[register][start]:
                if part.avoids(taken[register], 1):
                    return register
        return None

    def _pays_for_saving(self, part: Part) -> bool:
        """Whether a register that the prologue must save beats memory, and saving it around calls.

        Several light values can pay for one together, since they may well share it.
        """
        calls, around_calls = self.lifetimes.calls, 0.0
        for start, end in zip(part.starts, part.ends, strict=True):
            crossed = calls[bisect_left(calls, start) : bisect_left(calls, end)]
            around_calls += 2 * fsum(map(self._runs_at_worst, crossed[:_MAX_CALLS]))
        cost = min(part.cost, around_calls or part.cost)
        self.forgone += 0 if part.has_waited else cost
        if cost <= self.save_cost and self.forgone <= 2 * self.save_cost:
            return False
        self.forgone = 0.0
        return True

    def _runs_at_worst(self, position: int) -> float:
        """A loop may well run longer than was guessed, where a prologue runs only once."""
        block = self.lifetimes.block_at(position)
        return block.frequency * (1 if block.loop is None else _LONG_LOOP)

    def _best_region(self, part: Part, crosses_calls: bool) -> tuple[int, Region] | None:
        """The region is worked out only for the registers that reach the most uses."""
        occupancy, approaches = self.occupancy, self.borders.approaches(part, self.room)
        if not approaches:
            return None
        order = list(dict.fromkeys(self._preferences(part, crosses_calls)))
        hints, most = occupancy.hints(part.bundle, order), fsum(way.gain for way in approaches.values())
        tries: list[tuple[float, bool, int, int, int, dict[int, float], float]] = []
        for register in order:
            taken, price = (
                occupancy.taken[register],
                2 * self.save_cost if register in occupancy.unsaved else 0,
            )
            clear = clear_approaches(approaches, taken) if most > price else {}
            if (hope := fsum(clear.values()) - price) > 0:
                crowding = taken.count(1, part.starts[0], min(part.ends[-1], part.starts[0] + _MAX_COUNTED))
                tries.append((hope, register in hints, -crowding, -len(tries), register, clear, price))
        best, best_gain = None, 0.0
        for hope, *_, register, clear, price in sorted(tries, reverse=True)[:_MAX_TRIED]:
            if hope * _GOOD_ENOUGH > best_gain:
                region = Region(self.borders, part, Obstacles(occupancy.taken[register], self.room), clear)
                if region.gain - price > best_gain:
                    best, best_gain = (register, region), region.gain - price
        return best

    def _place(self, part: Part, register: int) -> None:
        self.occupancy.unsaved.discard(register)
        for n, start in enumerate(part.starts):
            end = part.ends[n]
            self.spans.append(span := Span(part.bundle, start, end))
            self.occupancy.take(span, register)
            self.room[start:end] = self.room[start:end].translate(_ONE_LESS)

    def _around_uses(self, part: Part) -> Iterator[Span]:
        """A span for each run of mentions that needs a register, and that no call or block's end divides."""
        lifetimes = self.lifetimes

        def run_of(position: int) -> tuple[int, int, int]:
            block = lifetimes.block_at(position)
            return part.range_at(position), lifetimes.start[block], bisect_left(lifetimes.calls, position)

        for (index, _, _), group in itertools.groupby(part.mentions, lambda mention: run_of(mention[0])):
            run = list(group)
            if not all(operand.flexible for _, operand in run):
                first = next(at for at, operand in run if operand.role >= DEF or not operand.flexible)
                end = max(at + 2 if operand.role in (LATE, EARLY) else at + 1 for at, operand in run)
                yield Span(part.bundle, max(first & ~1, part.starts[index]), end)
