"""Scalar replacement of aggregates: split a local into pieces that `promote` can take.

    local $p: Point    memcpy $p, %source, 8;  %y = place_read $p.y
    =>
    local $p_x: i32, $p_y: i32    ...;  %1: i32 = load %source.4;  store $p_y, %1;  %y: i32 = load $p_y

The local must be reached only at constant offsets. It is cut by how it is accessed and not by
its type, as in LLVM's SROA, so unions and the casts of a calling convention are no obstacle.
Every write then covers whole pieces. A piece that is copied both in and out has a byte type,
because an integer would spread the poison of one unwritten bit over its neighbours.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Final

from irnb.analysis.accesses import COPIES, READS, WRITES
from irnb.analysis.addresses import place_spans
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.instructions import Instr, PlaceInstr
from irnb.ir.layout import Layout
from irnb.ir.types import I8, AggregateType, ByteType, StructType, Type, VectorType, array_of, byte_type
from irnb.ir.values import Const, Local, Poison, Value, poison
from irnb.passes.base import Log
from irnb.passes.utils.derefs import split_derefs
from irnb.passes.utils.reinterpret import assemble, filled, part_of, piece_type

_MAX_LEAVES: Final = 64  # of an aggregate that is loaded or stored whole
_MAX_PIECES: Final = 128
_MAX_GAP: Final = 64  # bytes that are only ever copied; more of them stay in memory


@dataclass(frozen=True, slots=True)
class _Use:
    """An instruction that reads or writes the bytes from `start` to `end`. A copy has no `type`."""

    instr: Instr
    start: int
    end: int
    writes: bool
    type: Type | None


@dataclass(eq=False, slots=True)
class _Piece:
    """The types that it is read and written at decide its own. None is bytes."""

    start: int
    end: int
    read_as: dict[Type | None, None] = field(default_factory=dict)
    written_as: dict[Type | None, None] = field(default_factory=dict)

    def choose_type(self) -> Type:
        if self.end - self.start > 8:
            return array_of(I8, self.end - self.start)
        for types in (self.read_as, self.written_as):
            if len(types) == 1 and (only := next(iter(types))) is not None:
                return only
        return byte_type(8 * (self.end - self.start))


def replace_aggregates(func: Function, log: Log) -> None:
    if not func.locals:
        return
    split_derefs(func, log)
    # A local that is only copied waits, since its partners' pieces will show where to cut it.
    pending = deque((local, False) for local in func.locals)
    while pending:
        local, has_waited = pending.popleft()
        found = _find_uses(local, func.module.layout)
        if found is None or not found[0]:
            continue
        uses, addresses = found
        if not has_waited and all(use.type is None for use in uses):
            pending.append((local, True))
        elif len({use.instr for use in uses}) < len(uses):
            pending += [
                (local, True),
                *((temporary, True) for temporary in _copy_through_temporaries(func, uses)),
            ]
        elif (vector := _sole_vector(uses, func.module.layout)) is not None:
            _copy_as_vectors(uses, vector, log)
        elif (pieces := _cut(uses, func.module.layout)) is not None:
            _Splitter(func, local, pieces).run(uses, log)
            for address in reversed(addresses):
                address.erase()
            func.remove_local(local)


def _find_uses(local: Local, layout: Layout) -> tuple[list[_Use], list[Instr]] | None:
    """The accesses, and the addresses computed for them. None if there is any other use."""
    uses, addresses, size = [], [], layout.size(local.content)
    pending: list[tuple[Value, int]] = [(local, 0)]
    while pending:
        pointer, offset = pending.pop()
        for user in pointer.uses or ():
            op, args, start = user.op, user.args, offset
            if user.flags & ops.VOLATILE or (op in WRITES and args[-1] is pointer):
                return None
            if isinstance(user, PlaceInstr):
                (span,) = place_spans(user, layout)
                if span.terms or span.base is not local:
                    return None
                start = span.offset
            if op in READS or op in WRITES:
                type_ = user.type if op in READS else args[-1].type
                if type_.leaves > _MAX_LEAVES:
                    return None
                uses.append(_Use(user, start, start + layout.stored_size(type_), op in WRITES, type_))
            elif (op in COPIES or op is ops.MEMSET) and isinstance(args[2], Const):
                sides = [side for side in (0, 1) if args[side] is pointer]
                uses += [_Use(user, start, start + args[2].bits, side == 0, None) for side in sides]
            elif op is ops.PTRADD and isinstance(args[1], Const):
                addresses.append(user)
                pending.append((user.reg, start + args[1].signed))
            elif op is ops.ADDRESS_OF or op is ops.COPY:
                addresses.append(user)
                pending.append((user.reg, start))
            else:
                return None
    if any(use.start < 0 or use.end > size for use in uses):
        return None
    types = {use.type for use in uses}
    if len(types) == 1 and not addresses and (only := types.pop()) is not None and only.lane.bits:
        if not any(isinstance(use.instr, PlaceInstr) and use.instr.place.steps for use in uses):
            return None  # it is one scalar or vector already
    return uses, addresses


def _copy_through_temporaries(func: Function, uses: list[_Use]) -> Iterator[Local]:
    """Turn each copy from one part of a local to another into two, by way of a new local."""
    read = {use.instr for use in uses if not use.writes}
    for use in uses:
        if use.writes and use.instr in read:
            temporary = func.new_local(array_of(I8, use.end - use.start), "moved")
            Cursor(use.instr).effect(ops.MEMCPY, temporary, *use.instr.args[1:])
            use.instr.set_arg(1, temporary)
            yield temporary


def _sole_vector(uses: list[_Use], layout: Layout) -> Type | None:
    """The type of a vector that is the whole local, and is copied only in or only out, as C loads one.

    Copied both ways, a lane would spread the poison of one unwritten bit.
    """
    types = {use.type for use in uses} - {None}
    copies = [use for use in uses if use.type is None]
    vector = types.pop() if len(types) == 1 else None
    if not isinstance(vector, VectorType) or vector.lane.bits != 8 * layout.size(vector.lane):
        return None
    if len({use.writes for use in copies}) != 1 or any(use.instr.op is ops.MEMSET for use in copies):
        return None
    return vector if all((use.start, use.end) == (0, layout.size(vector)) for use in uses) else None


def _copy_as_vectors(uses: list[_Use], vector: Type, log: Log) -> None:
    for copy in [use.instr for use in uses if use.type is None]:
        log.note(copy, f"copies one {vector}")
        at = Cursor(copy)
        at.effect(ops.STORE, copy.args[0], at.make(ops.LOAD, [copy.args[1]], vector))
        copy.erase()


def _scalars(use: _Use, layout: Layout) -> Iterator[tuple[int, int, Type]]:
    for start, leaf in layout.leaves(use.type, use.start) if use.type else ():
        yield start, start + layout.stored_size(leaf), leaf


def _cut(uses: list[_Use], layout: Layout) -> list[_Piece] | None:
    """The pieces, in order. None if there would be too many, or nothing gained."""
    scalars = dict.fromkeys((*each, use.writes) for use in uses for each in _scalars(use, layout))
    copies = dict.fromkeys((use.start, use.end, use.writes) for use in uses if use.type is None)
    if len(scalars) + len(copies) > 4 * _MAX_PIECES:
        return None
    # A scalar that is written whole stays whole, if it is only read in parts.
    inside = {cut for start, end, _, writes in scalars if writes for cut in range(start + 1, end)}
    cuts = {cut for start, end, _ in copies for cut in (start, end)}
    cuts |= {cut for start, end, _, writes in scalars for cut in (start, end) if writes or cut not in inside}
    covered = {byte for start, end, _, _ in scalars for byte in range(start, end)}
    pieces: list[_Piece] = []
    for start, end in pairwise(sorted(cuts)):
        if start in covered:
            pieces.append(_Piece(start, end))
        elif any(first <= start < last for first, last, _ in copies):
            pieces += _words(start, end) if end - start <= _MAX_GAP else [_Piece(start, end)]
    if len(pieces) > _MAX_PIECES or (len(pieces) == 1 and pieces[0].end - pieces[0].start > 8):
        return None
    starts = [piece.start for piece in pieces]
    for start, end, type_, writes in scalars:
        for piece in _between(pieces, starts, start, end):
            seen: Type | None = type_
            if (start, end) != (piece.start, piece.end):
                is_whole = start <= piece.start and piece.end <= end
                seen = piece_type(type_, piece.end - piece.start) if is_whole else None
            (piece.written_as if writes else piece.read_as)[None if isinstance(seen, ByteType) else seen] = (
                None
            )
    for use in uses:
        if use.type is None and not _is_zeroing(use.instr):  # zero is a value of every type
            for piece in _between(pieces, starts, use.start, use.end):
                (piece.written_as if use.writes else piece.read_as)[None] = None
    return pieces


def _words(start: int, end: int) -> Iterator[_Piece]:
    while start < end:
        size = next(size for size in (8, 4, 2, 1) if start % size == 0 and start + size <= end)
        yield _Piece(start, start + size)
        start += size


def _between(pieces: list[_Piece], starts: list[int], start: int, end: int) -> list[_Piece]:
    if start == end:
        return []
    return pieces[bisect_right(starts, start) - 1 : bisect_right(starts, end - 1)]


def _is_zeroing(instr: Instr) -> bool:
    return instr.op is ops.MEMSET and isinstance(instr.args[1], Const) and not instr.args[1].bits


class _Splitter:
    def __init__(self, func: Function, local: Local, pieces: list[_Piece]) -> None:
        self.local, self.pieces, self.layout = local, pieces, func.module.layout
        self.starts = [piece.start for piece in pieces]
        self.slots = {
            piece: func.new_local(piece.choose_type(), self._name(piece), frozen=local.frozen)
            for piece in pieces
        }

    def _name(self, piece: _Piece) -> str:
        """The local's name, and those of the members that lead to the piece."""
        name, type_, offset = self.local.name, self.local.content, piece.start
        while isinstance(type_, AggregateType) and self.layout.size(type_) > offset and len(name) < 40:
            number = self.layout.member_at(type_, offset)
            name += f"_{type_.field_names[number] if isinstance(type_, StructType) else number}"
            offset -= self.layout.offset(type_, number)
            type_ = type_.member(number)
        return name

    def run(self, uses: list[_Use], log: Log) -> None:
        for use in uses:
            instr, at = use.instr, Cursor(use.instr)
            log.note(instr, f"{self.local} is split into {len(self.pieces)}")
            if use.type is None:
                self._copy(at, use)
            elif use.writes:
                self._write(at, use.start, instr.args[-1])
            else:
                instr.reg.replace_all_uses(self._read(at, use.start, use.type))
            instr.erase()

    def _load(self, at: Cursor, piece: _Piece) -> Value:
        return at.make(ops.LOAD, [self.slots[piece]], self.slots[piece].content)

    def _read(self, at: Cursor, start: int, type_: Type) -> Value:
        if isinstance(type_, AggregateType):
            whole: Value = poison(type_)
            for number in range(len(type_) if type_.leaves else 0):
                member = self._read(at, start + self.layout.offset(type_, number), type_.member(number))
                whole = at.with_member(whole, member, number)
            return whole
        end = start + self.layout.stored_size(type_)
        pieces = _between(self.pieces, self.starts, start, end)
        if len(pieces) == 1:
            return part_of(at, self._load(at, pieces[0]), start - pieces[0].start, type_)
        parts = []
        for piece in pieces:
            first, last = max(start, piece.start), min(end, piece.end)
            parts.append(
                part_of(at, self._load(at, piece), first - piece.start, piece_type(type_, last - first))
            )
        return assemble(at, parts, type_)

    def _write(self, at: Cursor, start: int, value: Value) -> None:
        type_ = value.type
        if isinstance(type_, AggregateType):
            for number in range(len(type_) if type_.leaves else 0):
                if isinstance(value, Poison):
                    member: Value = poison(type_.member(number))
                else:
                    member = at.member(value, number)
                self._write(at, start + self.layout.offset(type_, number), member)
            return
        for piece in _between(self.pieces, self.starts, start, start + self.layout.stored_size(type_)):
            slot = self.slots[piece]
            at.effect(ops.STORE, slot, part_of(at, value, piece.start - start, slot.content))

    def _copy(self, at: Cursor, use: _Use) -> None:
        op, other = use.instr.op, use.instr.args[1 if use.writes else 0]
        for piece in _between(self.pieces, self.starts, use.start, use.end):
            slot, size = self.slots[piece], piece.end - piece.start
            if op is ops.MEMSET:
                if size > 8:
                    at.effect(op, slot, other, size)
                else:
                    at.effect(ops.STORE, slot, filled(at, other, slot.content))
                continue
            there = at.offset(other, piece.start - use.start)
            if size > 8:
                at.effect(ops.MEMCPY, *((slot, there) if use.writes else (there, slot)), size)
            elif use.writes:
                at.effect(ops.STORE, slot, at.make(ops.LOAD, [there], slot.content))
            else:
                at.effect(ops.STORE, there, self._load(at, piece))
