"""Memory as a log of guarded writes. A read looks back through it, as far as it must.

A value that is read as it was written comes back whole, so Z3 sees bytes only where the program
itself mixes types.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import count

import z3

from irnb.ir.module import Module
from irnb.ir.types import PTR, Type
from irnb.research.prover.opcodes import poison_bits
from irnb.research.prover.universe import Side, Universe, is_on_stack
from irnb.research.prover.values import (
    FALSE,
    LOCAL,
    LOWEST,
    NO_OBJECT,
    NULL,
    OBJECT_BITS,
    OUTSIDE,
    TRUE,
    WILD,
    Expr,
    Scalar,
    Symbolic,
    Unsupported,
    all_of,
    any_of,
    choose_scalar,
    either,
    leaves,
    number,
    rebuild,
    resize,
    settle,
    spoil,
)

_LONGEST_TABLE = 2048
_LONGEST_CHOICE = 64
_CLEAN, _SPOILED = z3.BitVecVal(0, 8), z3.BitVecVal(0xFF, 8)
_NO_CALLS = z3.BitVecVal(0, 16)


@dataclass(frozen=True, slots=True, eq=False)
class Cell:
    """A byte, its poison bits, and the object of the pointer that it is a part of."""

    bits: Expr
    poison: Expr = _CLEAN
    object: Expr = NO_OBJECT

    def instead(self, condition: Expr, other: Cell) -> Cell:
        pairs = (self.bits, other.bits), (self.poison, other.poison), (self.object, other.object)
        return Cell(*(either(condition, new, old) for old, new in pairs))

    def betrays(self, after: Cell) -> Expr:
        lost = z3.And(self.poison == 0, self.object != 0, self.object != after.object)
        return z3.Or(~self.poison & (after.poison | self.bits ^ after.bits) != 0, lost)


@dataclass(frozen=True, slots=True, eq=False)
class _Write:
    """`cell` takes an offset from `at`. `whole` gives a value there, if it can do so without bytes."""

    guard: Expr
    at: Scalar
    size: Expr
    cell: Callable[[Expr], Cell]
    whole: Callable[[Type, Expr], Scalar | None] = lambda *_: None
    stored: Scalar | None = None


@dataclass(frozen=True, slots=True, eq=False)
class _Havoc:
    """An external call, after which whatever is not on the stack may hold anything."""

    guard: Expr
    epoch: Expr


class Objects:
    """The numbers of objects, and what memory holds on entry. Both sides share them."""

    def __init__(self, universe: Universe) -> None:
        self.universe = universe
        self.word = z3.BitVecSort(universe.pointer_bits)
        self.symbols: dict[str, int] = {}
        self.sizes: dict[int, int] = {}
        self.constants: dict[int, None] = {}
        self.read_on_entry: list[tuple[Scalar, Type | None]] = []
        self.owner = z3.Function("owner", self.word, z3.BitVecSort(OBJECT_BITS - 1))
        # Of an object that the functions do not name, nothing is known: it may be a constant, and
        # an external call may free it. `hazards` has each condition under which that mattered.
        self.is_read_only = z3.Function("read_only", z3.BitVecSort(OBJECT_BITS), z3.BoolSort())
        self._is_freed = z3.Function("freed", _NO_CALLS.sort(), z3.BitVecSort(OBJECT_BITS), z3.BoolSort())
        self.hazards: list[Expr] = []
        self._locals: dict[Hashable, int] = {}
        indices = _NO_CALLS.sort(), z3.BitVecSort(OBJECT_BITS), self.word
        self._bits, self._poison = (
            z3.Function(name, *indices, z3.BitVecSort(8)) for name in ("byte", "spoiled")
        )
        self._provenance = z3.Function("provenance", *indices, z3.BitVecSort(OBJECT_BITS - 1))
        universe.axioms.append(universe.size(NO_OBJECT) == 0)

    def symbol(self, name: str, size: int, is_constant: bool) -> Scalar:
        id_ = self.symbols.setdefault(name, len(self.symbols) + 1)
        if self.sizes.get(id_, size) != size or (
            id_ in self.sizes and (id_ in self.constants) != is_constant
        ):
            raise Unsupported(f"the two sides declare @{name} differently")
        if is_constant:
            self.constants[id_] = None
        return self._pointer(id_, size)

    def local(self, key: Hashable, size: int) -> Scalar:
        return self._pointer(self._locals.setdefault((key, size), LOCAL + len(self._locals)), size)

    def _pointer(self, id_: int, size: int) -> Scalar:
        object_ = z3.BitVecVal(id_, OBJECT_BITS)
        if id_ not in self.sizes:
            self.sizes[id_] = size
            self.universe.axioms.append(self.universe.size(object_) == size)
        return Scalar(PTR, self.offset(0), FALSE, object_, frozenset({id_}))

    def offset(self, distance: int) -> Expr:
        return z3.BitVecVal(distance, self.universe.pointer_bits)

    def hazard(self, object_: Expr, writes: bool, calls: Expr) -> Expr:
        """Whether an object that has no name here refuses an access, after so many external `calls`."""
        reasons = [self.is_read_only(object_)] if writes else []
        if calls is not _NO_CALLS:
            reasons.append(z3.And(calls != 0, self._is_freed(calls, object_)))
        if not reasons:
            return FALSE
        self.hazards.append(
            z3.And(z3.UGT(object_, len(self.symbols)), z3.ULT(object_, LOCAL), any_of(*reasons))
        )
        return self.hazards[-1]

    def outside(self, at: Scalar, epoch: Expr = _NO_CALLS) -> Cell:
        """What is in memory that is not on the stack, on entry or after an external call."""
        place = epoch, at.object, at.term
        return Cell(self._bits(*place), self._poison(*place), resize(self._provenance(*place), OBJECT_BITS))


def moved(pointer: Scalar, distance: Expr | int) -> Scalar:
    return Scalar(
        PTR, z3.simplify(pointer.term + distance), pointer.poison, pointer.object, pointer.candidates
    )


class Memory:
    """`leaked` is whether the address of something on the stack may be known outside it.

    `torn` is the condition that a part of such an address is read into a pointer, which is then
    taken, wrongly, to miss the stack. `calls` counts the external calls so far.
    """

    def __init__(self, side: Side, objects: Objects, module: Module) -> None:
        self.side, self.objects, self.layout = side, objects, module.layout
        self.log: list[_Write | _Havoc] = []
        self.dead: set[int] = set()
        self.leaked = self.goes_wild = False
        self.torn = FALSE
        self.calls = _NO_CALLS
        self._fresh: dict[int, Callable[[Expr], Cell]] = {}
        self.stored = frozenset({OUTSIDE, WILD})  # the candidates of pointers in memory
        self._instances = count()

    # Objects

    def add_table(self, pointer: Scalar, data: bytes) -> None:
        def cell(offset: Expr) -> Cell:
            if (known := number(offset)) is not None:
                return Cell(z3.BitVecVal(data[known] if known < len(data) else 0, 8))
            if len(data) > _LONGEST_TABLE:
                raise Unsupported("a large constant is read at a computed place")
            bits = _CLEAN
            for n, byte in enumerate(data):
                bits = z3.If(offset == n, z3.BitVecVal(byte, 8), bits) if byte else bits
            return Cell(bits)

        self._fresh[min(pointer.candidates)] = cell

    def allocate(self, size: int, frozen: bool) -> Scalar:
        side = self.side
        pointer = self.objects.local((side.site, 0), size)
        while min(pointer.candidates) in self._fresh:
            pointer = self.objects.local((side.site, next(self._instances)), size)
        site = side.site
        chosen: list[Expr] = []

        def cell(offset: Expr) -> Cell:
            if not frozen:
                return Cell(_CLEAN, _SPOILED)
            if not chosen:  # only once it is read, since choices are costly
                array = z3.ArraySort(self.objects.word, z3.BitVecSort(8))
                here, side.site = side.site, site
                chosen.append(
                    side.choice("frozen", z3.BitVecSort(8 * size) if 0 < size <= _LONGEST_CHOICE else array)
                )
                side.site = here
            return Cell(_byte_of(chosen[0], offset) if z3.is_bv(chosen[0]) else chosen[0][offset])

        self._fresh[min(pointer.candidates)] = cell
        return pointer

    def locate(self, pointer: Scalar, size: Expr, writes: bool) -> tuple[Scalar, Expr]:
        """The pointer with an object, even if made from an integer, and when the access is undefined."""
        universe, object_, offset = self.side.universe, pointer.object, pointer.term
        candidates, forbidden = pointer.candidates - {NULL}, []
        if WILD in candidates:
            self.goes_wild = True
            owner, is_wild = resize(self.objects.owner(offset), OBJECT_BITS), settle(object_ == 0)
            forbidden.append(all_of(is_wild, z3.ULT(offset, LOWEST)))
            offset = either(is_wild, offset - universe.base(owner), offset)
            object_, candidates = either(is_wild, owner, object_), candidates - {WILD} | {OUTSIDE}
        known = number(object_)
        room = (
            universe.size(object_) if known is None else self.objects.offset(self.objects.sizes.get(known, 0))
        )
        barred = [*self.dead, *(self.objects.constants if writes else ())]
        forbidden += [
            object_ == n for n in barred if n in candidates or (OUTSIDE in candidates and n < LOCAL)
        ]
        if OUTSIDE in candidates:
            forbidden.append(self.objects.hazard(object_, writes, self.calls))
        beyond = z3.Or(z3.UGT(offset, room), z3.UGT(size, room - offset), *forbidden)
        located = Scalar(PTR, z3.simplify(offset), FALSE, object_, candidates)
        return located, any_of(pointer.poison, settle(beyond))

    # Instructions. Each gives the condition under which it is undefined.

    def load(self, pointer: Scalar, type_: Type) -> tuple[Symbolic, Expr]:
        at, undefined = self.locate(pointer, self.objects.offset(self.layout.stored_size(type_)), False)
        parts = [
            self._read(moved(at, offset), leaf, len(self.log)) for offset, leaf in self.layout.leaves(type_)
        ]
        return rebuild(type_, parts), undefined

    def store(self, guard: Expr, pointer: Scalar, value: Symbolic, type_: Type) -> Expr:
        at, undefined = self.locate(pointer, self.objects.offset(self.layout.stored_size(type_)), True)
        for (offset, _), leaf in zip(self.layout.leaves(type_), leaves(value), strict=True):
            self._write(guard, moved(at, offset), leaf)
        return undefined

    def fill(self, guard: Expr, pointer: Scalar, byte: Scalar, length: Scalar) -> Expr:
        size = self._size(length)
        at, undefined = self.locate(pointer, size, True)
        cell = Cell(byte.term, poison_bits(byte, 8))
        self.log.append(_Write(guard, at, size, lambda _: cell))
        return any_of(length.poison, pointer.poison, all_of(settle(length.term != 0), undefined))

    def copy(
        self, guard: Expr, destination: Scalar, source: Scalar, length: Scalar, may_overlap: bool
    ) -> Expr:
        size, now = self._size(length), len(self.log)
        (there, unreadable), (here, unwritable) = (
            self.locate(source, size, False),
            self.locate(destination, size, True),
        )
        self.leaked |= is_on_stack(self.stored) and min(here.candidates, default=LOCAL) < LOCAL

        def whole(type_: Type, offset: Expr) -> Scalar:
            return self._read(moved(there, offset), type_, now)

        self.log.append(_Write(guard, here, size, lambda offset: self.cell(moved(there, offset), now), whole))
        gap = here.term - there.term
        overlap = all_of(
            _same_object(here, there), settle(z3.And(gap != 0, z3.Or(z3.ULT(gap, size), z3.ULT(-gap, size))))
        )
        undefined = all_of(
            settle(length.term != 0), any_of(unreadable, unwritable, FALSE if may_overlap else overlap)
        )
        return any_of(length.poison, destination.poison, source.poison, undefined)

    def havoc(self, guard: Expr) -> Expr:
        """Make an external call, and give the number of those before it."""
        earlier = self.calls
        self.log.append(_Havoc(guard, earlier + 1))
        self.calls = z3.simplify(either(guard, earlier + 1, earlier))
        return earlier

    def _size(self, length: Scalar) -> Expr:
        """A length beyond the pointer's width is too long for any object."""
        bits = self.side.universe.pointer_bits
        size = resize(length.term, bits)
        return z3.simplify(z3.If(resize(size, length.type.bits) == length.term, size, -1))

    def _write(self, guard: Expr, at: Scalar, value: Scalar) -> None:
        size, width = self.layout.stored_size(value.type), self.layout.bits(value.type)
        self.stored |= value.candidates
        self.leaked |= is_on_stack(value.candidates) and min(at.candidates, default=LOCAL) < LOCAL
        raw: list[Expr] = []
        site = self.side.site

        def cell(offset: Expr) -> Cell:
            if not raw:
                here, self.side.site = self.side.site, site
                raw.extend(
                    resize(each, 8 * size) for each in (self.side.to_bits(value), poison_bits(value, width))
                )
                self.side.site = here
            return Cell(_byte_of(raw[0], offset), _byte_of(raw[1], offset), value.object)

        self.log.append(_Write(guard, at, self.objects.offset(size), cell, stored=value))

    # Looking back

    def cell(self, at: Scalar, now: int) -> Cell:
        """The byte at a place, after the first `now` writes."""
        hits: list[tuple[Expr, Cell]] = []
        for write in reversed(self.log[:now]):
            if isinstance(write, _Havoc):
                if min(at.candidates, default=LOCAL) < LOCAL:
                    hits.append(
                        (all_of(write.guard, self._is_volatile(at)), self.objects.outside(at, write.epoch))
                    )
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

    def _is_volatile(self, at: Scalar) -> Expr:
        """Whether an external call can change it."""
        return settle(z3.And(z3.ULT(at.object, LOCAL), *(at.object != n for n in self.objects.constants)))

    def _on_entry(self, at: Scalar) -> Cell:
        known = [n for n in sorted(at.candidates) if n in self._fresh]
        if not known or len(known) < len(at.candidates):
            self.objects.read_on_entry.append((at, None))
            result = self.objects.outside(at)
        else:
            result = self._fresh[known.pop()](at.term)
        for n in known:
            result = result.instead(at.object == n, self._fresh[n](at.term))
        return result

    def _read(self, at: Scalar, type_: Type, now: int) -> Scalar:
        size = self.layout.stored_size(type_)
        hits: list[tuple[Expr, Scalar]] = []
        while now and isinstance(write := self.log[now - 1], _Write):
            if (same := _same_object(at, write.at)) is not FALSE:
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
        cells = [self.cell(moved(at, n), now) for n in range(size)]
        bits, poison = (
            z3.simplify(z3.Concat(parts[::-1]) if size > 1 else parts[0])
            for parts in ([cell.bits for cell in cells], [cell.poison for cell in cells])
        )
        value = self.side.from_bits(type_, resize(bits, width), z3.simplify(resize(poison, width)))
        may_hold_local = is_on_stack(self.stored) and not all(cell.object is NO_OBJECT for cell in cells)
        if type_ is not PTR:
            self.leaked |= may_hold_local and is_on_stack(at.candidates)
            return spoil(value, settle(z3.LShR(bits & ~poison, width) != 0)) if width < 8 * size else value
        self.objects.read_on_entry.append((at, PTR))
        is_whole = settle(z3.And([cell.object == cells[0].object for cell in cells]))
        if may_hold_local and is_whole is not TRUE:
            local = z3.Or([z3.UGE(cell.object, LOCAL) for cell in cells])
            self.torn = any_of(self.torn, settle(z3.And(z3.Not(is_whole), local)))
        object_ = either(is_whole, cells[0].object, NO_OBJECT)
        offset = bits if object_ is NO_OBJECT else bits - self.side.universe.start(object_)
        return Scalar(PTR, offset, value.poison, object_, self.stored)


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
    for one, other in ((a.candidates, b.candidates), (b.candidates, a.candidates)):
        if one & other or (OUTSIDE in one and min(other, default=LOCAL) < LOCAL):
            return settle(a.object == b.object)
    return FALSE


def _byte_of(bits: Expr, offset: Expr) -> Expr:
    if (known := number(offset)) is not None and 8 * known < bits.size():
        return z3.Extract(8 * known + 7, 8 * known, bits)
    return resize(z3.LShR(bits, resize(offset, bits.size()) * 8), 8)
