"""Live-range splitting: find the region in which a value should have a register that is not free everywhere.

    loop:  use %x            loop:  use rax(%x)
    rare:  call       =>     rare:  call;  rax = reload %x
           jump loop                jump loop

The ends of an edge must agree on where a value is, so the block borders that edges join make one
*junction*. A use near a junction votes for the register, and an obstacle for memory. A block with
neither ties its two junctions together, as strongly as it is frequent. The ties are then
followed from the strongest down, and one is cut only where that costs less than either side's votes.
The model is that of LLVM's greedy allocator: Olesen, "Register Allocation in LLVM 3.0".
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum
from typing import Final, NamedTuple

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import MBlock, R
from irnb.codegen.regalloc.intervals import Bundle, Lifetimes
from irnb.codegen.regalloc.weights import access_cost, reload_cost

_REACH: Final = 4  # the junctions that a region may grow to, for each that is beside a use
_FEW_BORDERS: Final = 16  # for each range of a part, which are quicker to try than to search


@dataclass(slots=True)
class Part:
    """Some of a bundle's ranges, and the mentions in them, in order. `cost` is theirs in memory."""

    bundle: Bundle
    starts: list[int]
    ends: list[int]
    mentions: list[tuple[int, R]]
    splits: int = 0
    cost: float = 0.0
    has_waited: bool = False

    def required(self) -> set[int]:
        return {position for position, operand in self.mentions if not operand.flexible}

    def avoids(self, marks: bytearray, mark: int) -> bool:
        """It goes from mark to mark, past all the ranges between."""
        starts, ends, index = self.starts, self.ends, 0
        while (position := marks.find(mark, starts[index], ends[-1])) >= 0:
            index = bisect_right(ends, position)
            if starts[index] <= position:
                return False
        return True

    def range_at(self, position: int) -> int:
        """The index of the range that covers a position, or -1."""
        index = bisect_right(self.ends, position)
        return index if index < len(self.ends) and self.starts[index] <= position else -1

    def divide(self, ranges: Sequence[tuple[int, int]]) -> tuple[Part, Part]:
        """What lies inside these sorted ranges, and the rest."""
        cuts = [position for pair in ranges for position in pair]
        outside, inside = halves = [Part(self.bundle, [], [], [], self.splits) for _ in range(2)]
        for start, end in zip(self.starts, self.ends, strict=True):
            index = bisect_right(cuts, start)  # which is odd inside a range
            while start < end:
                stop, half = min(cuts[index], end) if index < len(cuts) else end, halves[index % 2]
                if half.ends and half.ends[-1] == start:
                    half.ends[-1] = stop
                elif start < stop:
                    half.starts.append(start)
                    half.ends.append(stop)
                start, index = stop, index + 1
        for mention in self.mentions:
            halves[bisect_right(cuts, mention[0]) % 2].mentions.append(mention)
        return inside, outside


class Obstacles(NamedTuple):
    """The positions at which one register is taken, or no register can be spared."""

    taken: bytearray
    room: bytearray

    def first(self, start: int, end: int) -> int:
        """Or -1, as for `last`."""
        taken = self.taken.find(1, start, end)
        full = self.room.find(0, start, end if taken < 0 else taken)
        return taken if full < 0 else full

    def last(self, start: int, end: int) -> int:
        return max(self.taken.rfind(1, start, end), self.room.rfind(0, start, end))


class Approach(NamedTuple):
    """The positions from a border to the nearest use in its block, and what a register there saves."""

    start: int
    end: int
    gain: float


def clear_approaches(approaches: dict[int, Approach], taken: bytearray) -> dict[int, float]:
    """By border, the gain of each approach in which a register is free."""
    clear = {}
    for border, (start, end, gain) in approaches.items():
        if not taken[start] and taken.find(1, start, end) < 0:
            clear[border] = gain
    return clear


class _Sets(dict[int, int]):
    """Union-find. A number that is no key stands for its own set."""

    def find(self, member: int) -> int:
        while (parent := self.get(member)) is not None:
            self[member] = self.get(parent, parent)
            member = parent
        return member


class Borders:
    """Border `2 * n` is the entry of block `n`, and the next is its exit. A junction is named after one."""

    def __init__(self, lifetimes: Lifetimes) -> None:
        self.blocks: list[MBlock] = lifetimes.blocks
        self.frequency = [block.frequency for block in self.blocks]
        self.limits = [*lifetimes.block_starts, lifetimes.end[self.blocks[-1]]]
        number, joined = {block: n for n, block in enumerate(self.blocks)}, _Sets()
        for block, n in number.items():
            for succ in block.succs:
                if (a := joined.find(2 * n + 1)) != (b := joined.find(2 * number[succ])):
                    joined[b] = a
        self.junction = [joined.find(border) for border in range(2 * len(self.blocks))]
        self.members: dict[int, list[int]] = defaultdict(list)
        for border, junction in enumerate(self.junction):
            self.members[junction].append(border)

    def near(self, part: Part, junction: int) -> list[int]:
        """A junction's borders, without most of those that a part does not touch. A switch has thousands."""
        members = self.members[junction]
        if len(members) <= _FEW_BORDERS * len(part.starts):
            return members
        found: list[int] = []
        for start, end in zip(part.starts, part.ends, strict=True):
            first, last = (bisect_left(members, position, key=self._position) for position in (start, end))
            found += members[first:last]
        return found

    def _position(self, border: int) -> int:
        return self.limits[(border >> 1) + 1] - 1 if border % 2 else self.limits[border >> 1]

    def segment(self, part: Part, border: int) -> tuple[int, int] | None:
        """The range that touches a border, as far as it lies in the border's block."""
        start, end = self.limits[border >> 1], self.limits[(border >> 1) + 1]
        index = part.range_at(end - 1 if border % 2 else start)
        return None if index < 0 else (max(start, part.starts[index]), min(end, part.ends[index]))

    def approaches(self, part: Part, room: bytearray) -> dict[int, Approach]:
        """By border, those in which there is room for one more value."""
        is_constant, found = part.bundle.constant is not None, dict[int, Approach]()
        for position, operand in part.mentions:
            n, index = bisect_right(self.limits, position) - 1, part.range_at(position)
            start, end = self.limits[n], self.limits[n + 1]
            if gain := self.blocks[n].frequency * access_cost(operand, is_constant):
                if part.starts[index] <= start and 2 * n not in found:
                    found[2 * n] = Approach(start, min((position | 1) + 1, part.ends[index]), gain)
                if part.ends[index] >= end:
                    found[2 * n + 1] = Approach(max(position & ~1, part.starts[index]), end, gain)
        return {border: way for border, way in found.items() if room.find(0, way.start, way.end) < 0}


class Region:
    """The junctions at which a part has the register, and the `gain` of that.

    It grows from the uses, and stops at obstacles or far from any use. So the time to find it does not
    depend on the size of the function.
    """

    def __init__(self, borders: Borders, part: Part, obstacles: Obstacles, clear: dict[int, float]) -> None:
        self.borders, self.part, self.obstacles = borders, part, obstacles
        votes, ties = self._collect(clear)
        groups, cut = _Sets(), []
        junctions = list(votes)
        for tie in sorted(ties, reverse=True):
            strength, a, b = tie[0], groups.find(tie[1]), groups.find(tie[2])
            if votes[a] * votes[b] < 0 and strength <= min(abs(votes[a]), abs(votes[b])):
                cut.append(tie)
            elif a != b:
                groups[b] = a
                votes[a] += votes.pop(b)
        self.junctions = {junction for junction in junctions if votes[groups.find(junction)] > 0}
        self.gain = fsum(vote for vote in votes.values() if vote > 0)
        self.gain -= fsum(
            strength for strength, a, b in cut if (a in self.junctions) != (b in self.junctions)
        )

    def _collect(self, clear: dict[int, float]) -> tuple[dict[int, float], list[tuple[float, int, int]]]:
        borders, (taken, room) = self.borders, self.obstacles
        junction_of, limits, starts, ends = borders.junction, borders.limits, self.part.starts, self.part.ends
        votes = {junction_of[border]: 0.0 for border in clear}
        pending, ties, reach = list(votes), [], _REACH * len(votes)
        scale = reload_cost(self.part.bundle.constant is not None)
        for junction in pending:
            vote = 0.0
            for border in borders.near(self.part, junction):
                if border in clear:
                    vote += clear[border]
                    continue
                n, is_exit = border >> 1, border & 1
                start, end = limits[n], limits[n + 1]
                touched = end - 1 if is_exit else start
                index = bisect_right(ends, touched)
                if index == len(ends) or starts[index] > touched:
                    continue
                is_through, frequency = (
                    starts[index] <= start and ends[index] >= end,
                    borders.frequency[n] * scale,
                )
                if not is_through:
                    start, end = max(start, starts[index]), min(end, ends[index])
                if taken.find(1, start, end) >= 0 or room.find(0, start, end) >= 0:
                    vote -= frequency
                elif is_through:
                    if (other := junction_of[border ^ 1]) not in votes and len(pending) < reach:
                        votes[other] = 0.0
                        pending.append(other)
                    if other not in votes:
                        vote -= frequency
                    elif is_exit:
                        ties.append((frequency, junction, other))
            votes[junction] = vote
        return votes, ties

    def ranges(self) -> list[tuple[int, int]]:
        """Where the register is held: from each chosen border up to the last use before an obstacle."""
        borders, held = self.borders, set()
        used = [position for position, _ in self.part.mentions]
        for border in [border for junction in self.junctions for border in borders.near(self.part, junction)]:
            if (segment := borders.segment(self.part, border)) is None:
                continue
            (start, end), n = segment, border >> 1
            obstacle = (self.obstacles.last if border % 2 else self.obstacles.first)(start, end)
            is_through = segment == (borders.limits[n], borders.limits[n + 1])
            if obstacle < 0 and (not is_through or borders.junction[border ^ 1] in self.junctions):
                held.add(segment)
            elif border % 2:
                earliest = (max(obstacle, start) | 1) + 1
                # A reload goes above a comparison, which the CPU would fuse with its branch.
                latest = end - (2 if borders.blocks[n].instrs[-1].op is mir.JUMP else 4)
                index = bisect_left(used, earliest)
                held.add((max(earliest, min(used[index] & ~1 if index < len(used) else end, latest)), end))
            else:
                latest = end if obstacle < 0 else obstacle & ~1
                index = bisect_left(used, latest)
                held.add((start, min((max(used[index - 1] if index else start, start) | 1) + 1, latest)))
        return sorted(pair for pair in held if pair[0] < pair[1])
