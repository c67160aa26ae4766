"""Bundle the registers that phis and two-address instructions join, the hottest first.

Where two of them are live together, each gets a hint towards the other instead.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from operator import itemgetter

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import FIRST_VIRTUAL, MFunction, R
from irnb.codegen.mir.opcodes import COMMUTES
from irnb.codegen.regalloc.intervals import Bundle, Lifetimes


def coalesce(func: MFunction, lifetimes: Lifetimes, only_hints: bool = False) -> list[Bundle]:
    only_hints = only_hints or func.reentered
    bundle_of = lifetimes.bundle_of
    for _, a, b in sorted(_affinities(func), key=itemgetter(0), reverse=True):
        if a < FIRST_VIRTUAL or b < FIRST_VIRTUAL:
            physical, other = (a, b) if a < b else (b, a)
            if other >= FIRST_VIRTUAL and physical >= 0:
                bundle_of[other].hints.append(physical)
            continue
        small, large = bundle_of[a], bundle_of[b]
        if len(small.starts) > len(large.starts):
            small, large = large, small
        if small is large:
            continue
        same_size = (a in func.vectors) == (b in func.vectors)
        if only_hints or not same_size or small.constant or large.constant or _overlap(small, large):
            bundle_of[a].hints.append(b)
            bundle_of[b].hints.append(a)
        else:
            _absorb(large, small)
            for member in small.members:
                bundle_of[member] = large
    bundles = [bundle for bundle in dict.fromkeys(bundle_of.values()) if bundle.starts]
    for bundle in bundles:
        _seal(bundle)
    return bundles


def _affinities(func: MFunction) -> Iterator[tuple[float, int, int]]:
    """Pairs of registers, and how often a move runs if they differ. Phis win ties."""
    for block in func.blocks:
        for phi in block.phis:
            for pred, value in phi.inputs.items():
                if isinstance(value, int):
                    yield 2 * min(pred.frequency, block.frequency), phi.result, value
        for instr in reversed(block.instrs):  # so that a chain joins the phi that it feeds
            if instr.op.tie or instr.op is mir.COPY:
                for operand in instr.operands[1 : 3 if instr.op.tie == COMMUTES else 2]:
                    if type(operand) is R and operand.role != mir.LATE:
                        yield block.frequency, instr.regs[0].id, operand.id


def _overlap(small: Bundle, large: Bundle) -> bool:
    for n, start in enumerate(small.starts):
        index = bisect_right(large.ends, start)
        if index < len(large.ends) and large.starts[index] < small.ends[n]:
            return True
    return False


def _absorb(large: Bundle, small: Bundle) -> None:
    for n, start in enumerate(small.starts):
        index = bisect_right(large.ends, start)
        large.starts.insert(index, start)
        large.ends.insert(index, small.ends[n])
    large.members += small.members
    large.mentions += small.mentions
    large.required += small.required
    large.hints += small.hints


def _seal(bundle: Bundle) -> None:
    bundle.required.sort()
    del bundle.hints[8:]
    if len(bundle.starts) == 1:
        return
    starts, ends = bundle.starts[:1], bundle.ends[:1]
    for start, end in zip(bundle.starts[1:], bundle.ends[1:], strict=True):
        if start == ends[-1]:
            ends[-1] = end
        else:
            starts.append(start)
            ends.append(end)
    bundle.starts, bundle.ends = starts, ends
