"""Memory as a log of guarded writes. A read looks back through it, as far as it must.

A value that is read as it was written comes back whole, so Z3 sees bytes only where the program
itself mixes types.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import z3

from irnb.ir.layout import Layout
from irnb.ir.types import PTR, Type
from irnb.research.prover.objects import CLEAN, Cell, CellAt, Objects, moved, same_object
from irnb.research.prover.opcodes import poison_bits
from irnb.research.prover.undef import Undefs
from irnb.research.prover.universe import Side
from irnb.research.prover.values import (
    FALSE,
    LOCAL,
    NO_OBJECT,
    NULL,
    OUTSIDE,
    TRUE,
    UNTRACED,
    WILD,
    Expr,
    Scalar,
    Symbolic,
    all_of,
    choose_scalar,
    either,
    leaves,
    number,
    rebuild,
    resize,
    settle,
    with_poison,
)

POISON_CELL = Cell(CLEAN, z3.BitVecVal(0xFF, 8))


@dataclass(frozen=True, slots=True, eq=False)
class _Write:
    """`cell` takes an offset from `at`. `whole` gives a value there, if it can do so without bytes."""

    guard: Expr
    at: Scalar
    size: Expr
    cell: CellAt
    whole: Callable[[Type, Expr], Scalar | None] = lambda *_: None
    stored: Scalar | None = None


@dataclass(frozen=True, slots=True, eq=False)
class _Havoc:
    """A call of an unknown function, after which all that it `reaches` may hold anything."""

    guard: Expr
    epoch: Expr
    reaches: Callable[[Scalar], Expr]
    captured: Mapping[int, Expr]


class Memory:
    """All pointers here have been located: they have an object, and are inside it.

    `initial` has the contents of the objects that start with known ones. `punned` collects each
    condition under which the bytes of a pointer are read as something else. With
    `notes_all_puns`, that includes pointers that were there on entry, and integers read as pointers.
    """

    def __init__(self, side: Side, objects: Objects, layout: Layout) -> None:
        self.side, self.objects, self.layout = side, objects, layout
        self.undefs = Undefs(side)
        self.log: list[_Write | _Havoc] = []
        self.initial: dict[int, CellAt] = {}
        self._held: dict[int, frozenset[int]] = {}  # the candidates of the pointers in each object
        self._revealed = frozenset({OUTSIDE, WILD})  # and of those that may be anywhere
        self.notes_all_puns = False
        self.punned: list[Expr] = []

    def held(self, at: Scalar) -> frozenset[int]:
        """The candidates of the pointers that this side has put in an object."""
        return frozenset[int]().union(*(self._held.get(_group(n), ()) for n in at.candidates))

    def holds(self, id_: int) -> bool:
        """Whether a pointer into this object may be anywhere in memory."""
        return any(id_ in held for held in self._held.values())

    def hold(self, at: Scalar, candidates: frozenset[int]) -> None:
        for group in map(_group, at.candidates):
            self._held[group] = self._held.get(group, frozenset()) | candidates

    def block_writes(self) -> list[tuple[Scalar, Expr]]:
        return [(each.at, each.size) for each in self.log if isinstance(each, _Write) and each.stored is None]

    def load(self, at: Scalar, type_: Type, ignores_calls: bool = False) -> Symbolic:
        log = self.log
        if ignores_calls:
            self.log = [replace(each, guard=FALSE) if isinstance(each, _Havoc) else each for each in log]
        parts = [self._read(moved(at, offset), leaf, len(log)) for offset, leaf in self.layout.leaves(type_)]
        self.log = log
        return rebuild(type_, parts)

    def store(self, guard: Expr, at: Scalar, value: Symbolic, type_: Type) -> None:
        for (offset, _), leaf in zip(self.layout.leaves(type_), leaves(value), strict=True):
            self._write(guard, moved(at, offset), leaf)

    def fill(self, guard: Expr, at: Scalar, size: Expr, cell: CellAt) -> None:
        self.log.append(_Write(guard, at, size, cell))

    def copy(self, guard: Expr, destination: Scalar, source: Scalar, size: Expr) -> None:
        now = len(self.log)
        self.hold(destination, self.held(source))

        def whole(type_: Type, offset: Expr) -> Scalar:
            return self._read(moved(source, offset), type_, now)

        self.log.append(_Write(guard, destination, size, lambda n: self.cell(moved(source, n), now), whole))

    def havoc(
        self, guard: Expr, epoch: Expr, reaches: Callable[[Scalar], Expr], captured: Mapping[int, Expr]
    ) -> None:
        self._revealed |= frozenset(captured)
        self.log.append(_Havoc(guard, epoch, reaches, captured))

    def _write(self, guard: Expr, at: Scalar, value: Scalar) -> None:
        size, width = self.layout.stored_size(value.type), self.layout.bits(value.type)
        self.hold(at, value.candidates)
        raw: list[Expr] = []
        site = self.side.site

        def cell(offset: Expr) -> Cell:
            if not raw:
                with self.side.at(site):
                    parts = self.side.to_bits(value), poison_bits(value, width)
                raw.extend(resize(each, 8 * size) for each in parts)
            poison = CLEAN if value.poison is FALSE else byte_of(raw[1], offset)
            return Cell(byte_of(raw[0], offset), poison, value.object, value.based)

        self.log.append(_Write(guard, at, self.objects.offset(size), cell, stored=value))

    # Looking back

    def cell(self, at: Scalar, now: int) -> Cell:
        """The byte at a place, after the first `now` writes."""
        hits: list[tuple[Expr, Cell]] = []
        for write in reversed(self.log[:now]):
            if isinstance(write, _Havoc):
                if (hit := all_of(write.guard, write.reaches(at))) is not FALSE:
                    cell = self.objects.outside(at, write.epoch)
                    object_ = self.objects.reveal(cell.object, write.captured)
                    hits.append((hit, replace(cell, object=object_, based=UNTRACED)))
            elif (same := _same_object(at, write.at)) is not FALSE:
                offset = z3.simplify(at.term - write.at.term)
                if (hit := all_of(write.guard, same, settle(z3.ULT(offset, write.size)))) is not FALSE:
                    hits.append((hit, write.cell(offset)))
            if hits and hits[-1][0] is TRUE:
                break
        result = hits[-1][1] if hits and hits[-1][0] is TRUE else self._on_entry(at)
        for hit, cell in reversed(hits):
            result = result.instead(hit, cell)
        return result

    def _on_entry(self, at: Scalar) -> Cell:
        known = [n for n in sorted(at.candidates) if n in self.initial]
        if not known or len(known) < len(at.candidates):
            self.objects.read_on_entry.append((at, None))
            result = self.objects.outside(at)
        else:
            result = self.initial[known.pop()](at.term)
        for n in known:
            result = result.instead(at.object == n, self.initial[n](at.term))
        return result

    def bits(self, cell: Cell, at: Scalar) -> Expr:
        """One look at a byte, which chooses its `undef` bits anew."""
        if cell.undef.eq(CLEAN):
            return cell.bits
        with self.side.at(("", f"byte {at.object.hash()} {at.term.hash()}")):
            return cell.bits ^ cell.undef & self.undefs.variable(CLEAN.sort())

    def _read(self, at: Scalar, type_: Type, now: int) -> Scalar:
        size = self.layout.stored_size(type_)
        hits: list[tuple[Expr, Scalar]] = []
        while now:
            write = self.log[now - 1]
            if isinstance(write, _Havoc):
                if all_of(write.guard, write.reaches(at)) is not FALSE:
                    break
            elif (same := _same_object(at, write.at)) is not FALSE:
                offset = z3.simplify(at.term - write.at.term)
                touches = settle(z3.Or(z3.ULT(offset, write.size), z3.ULT(-offset, size)))
                if touches is not FALSE:
                    hit, value = _forward(write, type_, size, offset)
                    if value is None:
                        break
                    if (hit := all_of(write.guard, same, hit)) is TRUE:
                        return _latest(value, hits)
                    hits.append((hit, value))
            now -= 1
        return _latest(self._assemble(at, type_, now), hits)

    def _assemble(self, at: Scalar, type_: Type, now: int) -> Scalar:
        size, width = self.layout.stored_size(type_), self.layout.bits(type_)
        places = [moved(at, n) for n in range(size)]
        cells = [self.cell(place, now) for place in places]
        bits, poison = (
            z3.simplify(z3.Concat(parts[::-1]) if size > 1 else parts[0])
            for parts in (list(map(self.bits, cells, places)), [cell.poison for cell in cells])
        )
        value = self.side.from_bits(type_, resize(bits, width), z3.simplify(resize(poison, width)))
        held = self.held(at) - {NULL, WILD}
        has_objects = (bool(held) or self.notes_all_puns) and not all(
            cell.object is NO_OBJECT for cell in cells
        )
        if type_ is not PTR:
            if has_objects:
                self.punned.append(z3.Or([cell.object != 0 for cell in cells]))
            return (
                with_poison(value, settle(z3.LShR(bits & ~poison, width) != 0)) if width < 8 * size else value
            )
        self.objects.read_on_entry.append((at, PTR))
        is_whole = settle(z3.And([cell.object == cells[0].object for cell in cells]))
        if has_objects and is_whole is not TRUE and max(held, default=0) >= LOCAL:
            is_of_a_local = z3.Or([z3.UGE(cell.object, LOCAL) for cell in cells])
            self.punned.append(z3.And(z3.Not(is_whole), is_of_a_local))
        object_ = either(is_whole, cells[0].object, NO_OBJECT)
        if self.notes_all_puns:
            self.punned.append(settle(z3.And(object_ == 0, bits != 0)))
        offset = bits if object_ is NO_OBJECT else z3.simplify(bits - self.side.universe.start(object_))
        known = number(object_)
        candidates = self._revealed | held if known is None else frozenset({known})
        return Scalar(PTR, offset, value.poison, object_, candidates, cells[0].based)


def _group(candidate: int) -> int:
    return candidate if candidate >= LOCAL else OUTSIDE


def _forward(write: _Write, type_: Type, size: int, offset: Expr) -> tuple[Expr, Scalar | None]:
    """When a read at `offset` into a write gets a value from it, if it gets that or nothing."""
    if write.stored is not None:
        low = (size - 1).bit_length()
        aligned = not low or number(offset) == 0 or number(z3.simplify(resize(offset, low))) == 0
        return settle(offset == 0), write.stored if aligned and write.stored.type is type_ else None
    start, room = number(offset), number(write.size)
    inside = start is not None and room is not None and start + size <= room
    return TRUE, write.whole(type_, offset) if inside else None


def _latest(oldest: Scalar, hits: list[tuple[Expr, Scalar]]) -> Scalar:
    for hit, value in reversed(hits):
        oldest = choose_scalar(hit, value, oldest)
    return oldest


def _same_object(a: Scalar, b: Scalar) -> Expr:
    if len(a.candidates) == 1 and a.candidates == b.candidates and OUTSIDE not in a.candidates:
        return TRUE  # or one is null, and its access undefined
    return same_object(a, b)


def byte_of(bits: Expr, offset: Expr) -> Expr:
    if (known := number(offset)) is not None and 8 * known < bits.size():
        return z3.Extract(8 * known + 7, 8 * known, bits)
    return resize(z3.LShR(bits, resize(offset, bits.size()) * 8), 8)
