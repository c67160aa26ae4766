"""Load widening: read neighbouring values with one load.

    %a: i8 = load %p;  %b: i8 = load %p.1
    =>
    %both: b16 = load %p;  %a: i8 = bitextract %both, 0;  %b: i8 = bitextract %both, 8

The wide load has a byte type, whose bits are poison one by one. As an integer it would be poison
if either half were, and poison the other: `as_integers` makes that mistake, to show it. The
example is that of LLVM's proposal for `bitextract` and `bitinsert`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Final

from irnb.analysis.accesses import Access
from irnb.analysis.addresses import Span
from irnb.analysis.alias import Aliases
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.instructions import Instr, PlaceInstr
from irnb.ir.types import Type, byte_type, int_type
from irnb.ir.values import Value
from irnb.passes.base import Log
from irnb.passes.utils.reinterpret import part_of

WINDOW: Final = 32  # accesses that the members of one group may be spread over


def widen_loads(aliases: Aliases, log: Log, as_integers: bool = False) -> None:
    for accesses in [aliases.in_block[block] for block in aliases.func.blocks]:
        for group in neighbours(aliases, accesses, False, lambda access: True):
            wide = load_together(group, int_type if as_integers else byte_type)
            for access in group:
                instr = access.instr
                log.note(instr, f"is a part of one load of {wide.type}")
                offset = span_of(access).offset - span_of(group[0]).offset
                instr.replace_with(part_of(Cursor(instr), wide, offset, instr.type))


def span_of(access: Access) -> Span:
    assert access.span is not None
    return access.span


def neighbours(
    aliases: Aliases, accesses: list[Access], writes: bool, wanted: Callable[[Access], bool]
) -> Iterator[list[Access]]:
    """Groups of a block's loads, or stores, that fill 2, 4 or 8 bytes, each in order of address.

    The loads of a group could all be made at its first, and the stores at its last.
    """
    ordered = accesses[::-1] if writes else accesses
    free = {
        access
        for access in accesses
        if access.type is not None and access.writes == writes and access.instr.block is not None
        if access.type.bits in (8, 16, 32) and wanted(access)
    }
    for position, leader in enumerate(ordered if len(free) > 1 else ()):
        if leader not in free:
            continue
        by_offset, passed = {0: leader}, list[Access]()
        for other in ordered[position + 1 : position + WINDOW]:
            if other.instr.block is None:
                continue
            if not aliases.always_continues(other):
                break
            distance = span_of(leader).distance(span_of(other)) if other in free else None
            if distance is not None and abs(distance) < 8 and distance not in by_offset:
                span = span_of(other)
                if not any(
                    aliases.may_write(each, span) or (writes and aliases.may_read(each, span))
                    for each in passed
                ):
                    by_offset[distance] = other
            if writes or other.writes:
                passed.append(other)
        if group := _best_run(by_offset, span_of(leader).offset):
            free.difference_update(group)
            yield group


def _best_run(by_offset: dict[int, Access], leader_offset: int) -> list[Access]:
    """The widest run without gaps that includes the access at 0, and of those the best aligned."""
    for size in (8, 4, 2) if len(by_offset) > 1 else ():
        starts = [start for start in by_offset if -size < start <= 0]
        for start in sorted(starts, key=lambda start: ((leader_offset + start) % size, start)):
            run, end = [], start
            while end < start + size and end in by_offset:
                run.append(by_offset[end])
                end += span_of(by_offset[end]).size or 0
            if end == start + size and len(run) > 1 and by_offset[0] in run:
                return run
    return []


def in_order(group: list[Access]) -> list[Access]:
    """The members in the order in which they run. They are near each other."""
    members = {access.instr: access for access in group}
    before = after = group[0].instr
    earlier, later = list[Access](), [group[0]]
    while len(earlier) + len(later) < len(group):
        if before.prev is not None and (before := before.prev) in members:
            earlier.append(members[before])
        if after.next is not None and (after := after.next) in members:
            later.append(members[after])
    return earlier[::-1] + later


def start_address(group: list[Access], member: Access) -> Value:
    """The address of the group's first byte, computed just before one of its members."""
    instr: Instr = member.instr
    at, address = Cursor(instr), instr.args[0]
    if isinstance(instr, PlaceInstr):
        address = at.place(ops.ADDRESS_OF, instr.place, instr.args[: instr.place.operand_count]).reg
    return at.offset(address, span_of(group[0]).offset - span_of(member).offset)


def load_together(group: list[Access], kind: Callable[[int], Type]) -> Value:
    first, bits = in_order(group)[0], sum(access.value.type.bits for access in group)
    return Cursor(first.instr).make(ops.LOAD, [start_address(group, first)], kind(bits), name="wide")
