"""One side's objects: making them, their lifetimes, and whether an unknown function can know of them.

A local or a block from `malloc` that escapes must be the same object on both sides, for the calls
that it goes to to be the same. So the two sides' objects are paired in the order in which they first
escape. That is only known after a run, so the functions are run again until `escaping` is complete.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import count
from typing import Final

import z3

from irnb.ir.layout import Layout
from irnb.ir.types import PTR
from irnb.research.prover.memory import POISON_CELL, Memory, byte_of
from irnb.research.prover.objects import Cell, CellAt, Objects, is_among
from irnb.research.prover.universe import Side
from irnb.research.prover.values import (
    FALSE,
    LOCAL,
    NULL,
    OBJECT_BITS,
    OUTSIDE,
    TRUE,
    UNTRACED,
    WILD,
    Expr,
    Scalar,
    all_of,
    any_of,
    either,
    negate,
    resize,
    settle,
)

_MAX_CHOICE_BYTES: Final = 64  # a larger object's unwritten bytes are an array, and not one bit vector


class Storage:
    """`captured` has the condition under which each escaping object is known outside.

    `ended` has that under which an object is outside its lifetime markers. `shared` are the numbers
    of the objects in `escaping`, and `escapes` those that were seen to escape in this run.
    """

    def __init__(self, side: Side, objects: Objects, layout: Layout, escaping: Sequence[Hashable]) -> None:
        self.side, self.objects, self.escaping = side, objects, escaping
        self.memory = Memory(side, objects, layout)
        self.undefs = self.memory.undefs
        self.keys: dict[int, Hashable] = {}  # of its own objects, in the order that they were made
        self.alignments: dict[int, int] = {}
        self.dead: set[int] = set()
        self.ended: dict[int, Expr] = {}
        self.frees: list[Callable[[Scalar], Expr]] = []
        self.shared: list[int] = []
        self.captured: dict[int, Expr] = {}
        self.escapes: dict[int, None] = {}
        self.exposed: dict[int, None] = {}  # whose address was made a number
        self.goes_wild = False
        self._instances: dict[Hashable, count[int]] = {}

    def allocate(
        self, site: Hashable, size: int | None, align: int, contents: CellAt, is_heap: bool = False
    ) -> Scalar:
        key = site, next(self._instances.setdefault(site, count()))
        identity: Hashable = key, size, is_heap, self.side.name if size is None else ""
        if key in self.escaping:
            identity = self.escaping.index(key), size, is_heap
        if (partner := self.objects.knows(identity)) is not None and self.objects.alignments[partner] > align:
            identity = identity, align
        id_ = self.objects.add(identity, size, align)
        self.keys[id_], self.alignments[id_], self.memory.initial[id_] = key, align, contents
        if is_heap:
            self.objects.heap.add(id_)
        if key in self.escaping:
            self.shared.append(id_)
        return self.objects.pointer(id_)

    def unwritten(self, size: int | None, is_undef: bool) -> CellAt:
        """Bytes that are `undef`, or else frozen. Choices are costly, so they are made only once read."""
        site = self.side.site
        chosen: list[Expr] = []

        def cell(offset: Expr) -> Cell:
            if not chosen:
                is_small = size is not None and 0 < size <= _MAX_CHOICE_BYTES
                array = z3.ArraySort(self.objects.word, z3.BitVecSort(8))
                sort = z3.BitVecSort(8 * size) if size and is_small else array
                with self.side.at(site):
                    chosen.append(
                        self.undefs.variable(sort) if is_undef else self.side.choice("frozen", sort)
                    )
            return Cell(byte_of(chosen[0], offset) if z3.is_bv(chosen[0]) else chosen[0][offset])

        return cell

    def set_lifetime(self, guard: Expr, local: Scalar, contents: CellAt | None) -> None:
        """Start it with these contents, or end it."""
        [id_] = local.candidates
        self.ended[id_] = settle(
            either(guard, TRUE if contents is None else FALSE, self.ended.get(id_, FALSE))
        )
        self.memory.fill(
            guard, local, self.objects.size_of(local.object), contents or (lambda _: POISON_CELL)
        )

    def locate(self, pointer: Scalar, size: Expr, writes: bool) -> tuple[Scalar, Expr]:
        """The pointer with an object, even if made from an integer, and when the access is undefined."""
        objects, at, forbidden = self.objects, replace(pointer, poison=FALSE), []
        if WILD in pointer.candidates:
            self.goes_wild = True
            is_wild = settle(pointer.object == 0)
            forbidden.append(all_of(is_wild, z3.ULT(pointer.term, self.side.universe.lowest)))
            owner = objects.reveal(resize(objects.owner(pointer.term), OBJECT_BITS), self.captured)
            offset = either(is_wild, pointer.term - self.side.universe.base(owner), pointer.term)
            candidates = pointer.candidates | {OUTSIDE, *self.captured}
            based = either(is_wild, UNTRACED, pointer.based)
            at = Scalar(PTR, offset, FALSE, either(is_wild, owner, pointer.object), candidates, based)
        at = replace(at, term=z3.simplify(at.term), candidates=at.candidates - {NULL, WILD})
        forbidden += [is_among(at, self.dead), is_among(at, objects.functions), self.is_freed(at)]
        if writes:
            forbidden.append(objects.is_constant(at))
            if (is_anonymous := objects.is_anonymous(at)) is not FALSE:
                objects.hazards.append(z3.And(is_anonymous, objects.is_read_only(at.object)))
                forbidden.append(objects.hazards[-1])
        if len(at.candidates) == 1 and OUTSIDE not in at.candidates:
            forbidden.append(settle(at.object == 0))
            at = replace(at, object=z3.BitVecVal(min(at.candidates), OBJECT_BITS))
        room = objects.size_of(at.object)
        beyond = settle(z3.Or(room < 0, z3.UGT(at.term, room), z3.UGT(size, room - at.term)))
        return at, any_of(pointer.poison, beyond, *forbidden)

    def is_freed(self, at: Scalar) -> Expr:
        if OUTSIDE not in at.candidates and self.objects.heap.isdisjoint(at.candidates):
            return FALSE
        return any_of(*(frees(at) for frees in self.frees))

    def is_from_malloc(self, at: Scalar) -> Expr:
        objects = self.objects
        is_writable = z3.And(objects.is_from_malloc(at.object), z3.Not(objects.is_read_only(at.object)))
        return any_of(is_among(at, objects.heap), all_of(objects.is_anonymous(at), is_writable))

    def blocks(self) -> list[tuple[Scalar, Expr]]:
        """The start and the length of each local, and of each write that is not of a single value."""
        objects = self.objects
        starts = [objects.pointer(id_) for id_ in self.keys if id_ not in objects.heap]
        return [(start, objects.size_of(start.object)) for start in starts] + self.memory.block_writes()

    def is_private(self, at: Scalar) -> Expr:
        return is_among(at, self.keys.keys() - self.shared)

    # Escapes

    def escape(self, pointer: Scalar) -> None:
        self.escapes.update(dict.fromkeys(self._own(pointer.candidates)))

    def capture(self, guard: Expr, pointer: Scalar) -> None:
        self.escape(pointer)
        self.captured = self.with_captured(guard, pointer, self.captured)

    def expose(self, guard: Expr, pointer: Scalar) -> None:
        """Its address is made a number, which matters only if there is a call or a pointer made from one."""
        self.exposed.update(dict.fromkeys(self._own(pointer.candidates)))
        self.captured = self.with_captured(guard, pointer, self.captured)

    def with_captured(self, guard: Expr, pointer: Scalar, captured: dict[int, Expr]) -> dict[int, Expr]:
        more = {}
        for id_ in pointer.candidates.intersection(self.shared):
            is_it = all_of(guard, negate(pointer.poison), settle(pointer.object == id_))
            more[id_] = any_of(captured.get(id_, FALSE), is_it)
        return captured | more

    def _own(self, candidates: Iterable[int]) -> list[int]:
        return sorted(id_ for id_ in candidates if id_ >= LOCAL and id_ in self.keys)
