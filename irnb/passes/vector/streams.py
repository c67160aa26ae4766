"""The loads and stores of a loop: which can become vector accesses, in what order, and on what conditions.

A vector access must touch nothing that the scalar loop might leave alone, except that a load may read
what is certain to be there. Accesses with a step of several elements form groups, as in Nuzman, Rosen and
Zaks, "Auto-Vectorization of Interleaved Data for SIMD".
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Final

from irnb.analysis.alias import Aliases
from irnb.analysis.dependences import Dependence, StridedAccess, Verdict, dependence
from irnb.ir import ops
from irnb.ir.instructions import Instr
from irnb.passes.vector.body import Paths
from irnb.passes.vector.graph import LANE_TYPES, NotVectorizable

MAX_STRIDE: Final = 4  # in elements


@dataclass(frozen=True, slots=True)
class StoreGroup:
    """What becomes one vector store, where the last of them stood.

    There is a member for each element of the step, in the order of their addresses. A member is the stores
    to one address, of which each iteration makes at least one.
    """

    members: Sequence[Sequence[StridedAccess]]
    position: int


def describe(instr: Instr) -> str:
    return f"the {instr.op}" + (f" on line {instr.location.line}" if instr.location else "")


def invariant_instructions(paths: Paths, aliases: Aliases) -> set[Instr]:
    """What gives the same result in each iteration, provided that no store changes what it loads.

    All of it must be safe to compute before the loop, and so before that is checked. A load that follows a
    store may then find a stale value, which must not be used as an address.
    """
    fixed, stale, has_stored = set[Instr](), set[Instr](), False
    for instr in paths.instrs:
        has_stored = has_stored or instr.op is ops.STORE
        inside = [arg.instr for arg in instr.args if arg.instr in paths.position]
        if not fixed.issuperset(inside):
            continue
        is_stale = not stale.isdisjoint(inside)
        if instr.op is ops.LOAD and not is_stale:
            if instr.block in paths.unconditional or aliases.is_always_valid(aliases.span_of(instr)):
                fixed.add(instr)
                is_stale = has_stored
        elif instr.op.pure:
            fixed.add(instr)
        if is_stale:
            stale.add(instr)
    return fixed


def check_shape(access: StridedAccess) -> None:
    what = describe(access.instr)
    if not access.step:
        how = "has the same address in each iteration" if access.writes else "is made only under a condition"
        raise NotVectorizable(f"{what} {how}")
    if access.type not in LANE_TYPES:
        raise NotVectorizable(
            f"{what} moves a {access.type}, and lanes are integers or floats of 8 to 64 bits"
        )
    if access.step % access.size or not -1 <= access.step // access.size <= MAX_STRIDE:
        raise NotVectorizable(f"{what} moves by {access.step} bytes, so its elements are not neighbours")


def check_readable(
    load: StridedAccess, accesses: Iterable[StridedAccess], paths: Paths, aliases: Aliases, count: int | None
) -> None:
    """A load may always be made if its bytes are accessed anyway, or lie inside a known object."""
    alike = [a for a in accesses if (a.start, a.step) == (load.start, load.step) and a.size >= load.size]
    if paths.always_meets({access.instr.parent for access in alike}):
        return
    origin = aliases.origins(load.base)[0]
    if count and origin.root is load.base and origin.size and len(load.start.terms) == 1:
        ends = (load.start.constant, load.start.constant + (count - 1) * load.step)
        if abs(load.step) == load.size and 0 <= min(ends) <= max(ends) <= origin.size - load.size:
            return
    raise NotVectorizable(
        f"{describe(load.instr)} is made only under a condition, and might fault without it"
    )


def _grouped(
    accesses: Iterable[StridedAccess], key: Callable[[StridedAccess], Hashable]
) -> list[list[StridedAccess]]:
    groups = defaultdict(list)
    for access in accesses:
        groups[key(access)].append(access)
    return list(groups.values())


def _stream(access: StridedAccess) -> Hashable:
    return access.start.symbolic, access.step, access.type


def load_windows(loads: Iterable[StridedAccess]) -> dict[StridedAccess, StridedAccess]:
    """For each load, the one at whose address its vector load starts. Those in one step share it."""
    windows = {}
    for stream in _grouped(loads, _stream):
        first = min(stream, key=lambda load: load.start.constant)
        for load in sorted(stream, key=lambda load: load.start.constant):
            distance = load.start.constant - first.start.constant
            if distance >= abs(load.step) or distance % load.size:
                first = load
            windows[load] = first
    return windows


def has_gap(windows: dict[StridedAccess, StridedAccess]) -> bool:
    """Whether some vector load reads beyond the last element that its iterations use."""
    reached = {
        w for load, w in windows.items() if load.start.constant + load.size >= w.start.constant + w.step
    }
    return not reached.issuperset(windows.values())


def store_groups(stores: Iterable[StridedAccess], paths: Paths) -> list[StoreGroup]:
    groups = []
    for stream in _grouped(stores, _stream):
        members = sorted(_grouped(stream, lambda store: store.start), key=lambda m: m[0].start.constant)
        for member in members:
            if not paths.always_meets({store.instr.parent for store in member}):
                what = describe(member[0].instr)
                raise NotVectorizable(
                    f"{what} is made only under a condition, but a vector store writes every lane"
                )
        size, stride = stream[0].size, abs(stream[0].step) // stream[0].size
        for n in range(0, len(members), stride):
            group, first = members[n : n + stride], members[n][0]
            if [m[0].start.constant - first.start.constant for m in group] != list(
                range(0, stride * size, size)
            ):
                raise NotVectorizable(
                    f"{describe(first.instr)} leaves gaps, which a vector store would overwrite"
                )
            groups.append(StoreGroup(group, max(paths.position[m[-1].instr] for m in group)))
    return sorted(groups, key=lambda group: group.position)


def backward_dependences(
    accesses: Sequence[StridedAccess], groups: Iterable[StoreGroup], paths: Paths, aliases: Aliases
) -> list[Dependence]:
    """Those that there are or may be, once each store has moved down to where its group is."""
    position = {access: paths.position[access.instr] for access in accesses}
    position |= {store: group.position for group in groups for member in group.members for store in member}
    found = []
    for first, second in combinations(sorted(accesses, key=position.__getitem__), 2):
        if position[first] != position[second]:
            have_swapped = paths.precedes(second.instr, first.instr)
            found.append(dependence(first, second, aliases, nearest=0 if have_swapped else 1))
    return [each for each in found if each.verdict is not Verdict.NONE]
