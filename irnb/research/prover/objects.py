"""The objects that pointers point into, and what they hold on entry. Both sides share all of this.

| Numbers            | Objects                                                                       |
|--------------------|-------------------------------------------------------------------------------|
| 0                  | none: the pointer is null, or was made from an integer                        |
| 1 to `named`       | the functions and globals that the two sides name                             |
| up to `LOCAL`      | all others that a caller or an unknown function can point into                |
| from `LOCAL` on    | locals, what `malloc` gives, and private globals whose address is never taken |
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Final

import z3

from irnb.ir.types import PTR, Type
from irnb.research.prover.universe import Universe
from irnb.research.prover.values import (
    FALSE,
    LOCAL,
    NO_OBJECT,
    OBJECT_BITS,
    OUTSIDE,
    UNBASED,
    Expr,
    Scalar,
    Unsupported,
    all_of,
    any_of,
    either,
    number,
    resize,
    settle,
)

CLEAN: Final = z3.BitVecVal(0, 8)
NO_CALLS: Final = z3.BitVecVal(0, 16)


@dataclass(frozen=True, slots=True, eq=False)
class Cell:
    """A byte, its poison bits, and the `object` and `based` of the pointer that it is a part of.

    `undef` has the bits that the caller or an unknown function left as LLVM's `undef`.
    """

    bits: Expr
    poison: Expr = CLEAN
    object: Expr = NO_OBJECT
    based: Expr = UNBASED
    undef: Expr = CLEAN

    def instead(self, condition: Expr, other: Cell) -> Cell:
        pairs = zip(self.parts, other.parts, strict=True)
        return Cell(*(either(condition, new, old) for old, new in pairs))

    @property
    def parts(self) -> tuple[Expr, ...]:
        return self.bits, self.poison, self.object, self.based, self.undef


class Objects:
    """With `are_clean`, nothing that comes from outside is poison, as in C.

    With `may_hold_undef`, memory and the results of unknown functions may be LLVM's `undef`.
    """

    def __init__(self, universe: Universe, are_clean: bool, may_hold_undef: bool) -> None:
        self.universe, self.are_clean, self.may_hold_undef = universe, are_clean, may_hold_undef
        self.word, numbers = z3.BitVecSort(universe.pointer_bits), z3.BitVecSort(OBJECT_BITS)
        self.named = 0
        self.names: dict[int, str] = {}  # of symbols, as the first side to name one does
        self.sizes: dict[int, int] = {}  # where they are constants
        self.alignments: dict[int, int] = {}
        self.constants: dict[int, None] = {}
        self.functions: dict[int, None] = {}
        self.described: dict[int, None] = {}  # the functions with a body, attributes or a library's name
        self.hidden: dict[int, None] = {}  # the private globals whose address is never taken
        self.mergeable: set[int] = set()  # constants and functions that may be merged with an equal one
        self.heap: set[int] = set()
        self.shared: set[int] = set()  # the locals and blocks that escape
        self.computed: dict[int, Expr] = {}  # the sizes that are not constants
        self.mismatches: list[Expr] = []  # when the two sides give one of those different sizes
        self.is_memory_short = z3.Bool("memory is short")
        self.readings: dict[str, Expr] = {}
        self.probes: list[Expr] = []
        self.read_on_entry: list[tuple[Scalar, Type | None]] = []
        self.owner = z3.Function("owner", self.word, z3.BitVecSort(OBJECT_BITS - 1))
        # Of an object without a name, nothing is known: it may be a constant, or come from malloc.
        self.is_read_only = z3.Function("read_only", numbers, z3.BoolSort())
        self.is_from_malloc = z3.Function("from_malloc", numbers, z3.BoolSort())
        self.is_freed_by = z3.Function("freed", NO_CALLS.sort(), numbers, z3.BoolSort())
        self.hazards: list[Expr] = []  # each condition under which such an object refused an access
        self._ids: dict[Hashable, int] = {}
        indices = NO_CALLS.sort(), numbers, self.word
        self._bits, self._poison, self._undef = (
            z3.Function(name, *indices, z3.BitVecSort(8)) for name in ("byte", "spoiled", "undef")
        )
        self._provenance = z3.Function("provenance", *indices, z3.BitVecSort(OBJECT_BITS - 1))
        universe.axioms += [universe.size(NO_OBJECT) == 0, universe.base(NO_OBJECT) == 0]

    def reading(self, topic: str) -> Expr:
        """The reading "lenient" holds in the search for a counterexample, and not in a proof."""
        return self.readings.setdefault(topic, z3.Bool(f"reading.{topic}"))

    def knows(self, key: Hashable) -> int | None:
        return self._ids.get(key)

    def add(self, key: Hashable, size: int | None, align: int, is_visible: bool = False) -> int:
        """The number of the object with this key. The visible ones must be added before anything runs."""
        if max(size or 0, align) >> self.universe.pointer_bits - 4:  # a few of them would not fit in memory
            raise Unsupported("it has an object that is very large")
        if key not in self._ids:
            if is_visible:
                self.named += 1
            self._ids[key] = self.named if is_visible else LOCAL + len(self._ids)
        id_ = self._ids[key]
        object_ = z3.BitVecVal(id_, OBJECT_BITS)
        if size is not None and id_ not in self.sizes:
            self.sizes[id_] = size
            self.universe.axioms.append(self.universe.size(object_) == size)
        if align > self.alignments.setdefault(id_, 1):
            self.alignments[id_] = align
            self.universe.axioms.append(self.universe.base(object_) & align - 1 == 0)
        return id_

    def pointer(self, id_: int) -> Scalar:
        return Scalar(PTR, self.offset(0), FALSE, z3.BitVecVal(id_, OBJECT_BITS), frozenset({id_}))

    def offset(self, distance: int) -> Expr:
        return z3.BitVecVal(distance, self.universe.pointer_bits)

    def size_of(self, object_: Expr) -> Expr:
        known = number(object_)
        return self.offset(self.sizes[known]) if known in self.sizes else self.universe.size(object_)

    def is_anonymous(self, at: Scalar) -> Expr:
        if OUTSIDE not in at.candidates:
            return FALSE
        return z3.And(z3.UGT(at.object, self.named), z3.ULT(at.object, LOCAL))

    def is_constant(self, at: Scalar) -> Expr:
        return is_among(at, self.constants)

    def outside(self, at: Scalar, epoch: Expr = NO_CALLS) -> Cell:
        """What memory holds on entry, or after an unknown function has written it."""
        place = epoch, at.object, at.term
        poison = CLEAN if self.are_clean else self._poison(*place)
        undef = self._undef(*place) if self.may_hold_undef else CLEAN
        return Cell(self._bits(*place), poison, resize(self._provenance(*place), OBJECT_BITS), undef=undef)

    def reveal(self, object_: Expr, captured: Mapping[int, Expr]) -> Expr:
        """An unknown pointer may be into a captured local, for which a number below `LOCAL` stands."""
        revealed = object_
        for id_, condition in captured.items():
            stands_for_it = all_of(condition, object_ == 2 * LOCAL - 1 - id_)
            revealed = either(stands_for_it, z3.BitVecVal(id_, OBJECT_BITS), revealed)
        return revealed


def is_among(at: Scalar, ids: Mapping[int, Expr | None] | set[int] | list[int]) -> Expr:
    """Whether a pointer is into one of some objects, and the condition that goes with that one holds."""
    found = []
    for id_ in sorted(ids):
        if id_ in at.candidates or (OUTSIDE in at.candidates and id_ < LOCAL):
            condition = ids[id_] if isinstance(ids, Mapping) else None
            is_it = settle(at.object == id_)
            found.append(is_it if condition is None else all_of(is_it, condition))
    return any_of(*found)


def same_object(a: Scalar, b: Scalar) -> Expr:
    for one, other in ((a.candidates, b.candidates), (b.candidates, a.candidates)):
        if one & other or (OUTSIDE in one and min(other, default=LOCAL) < LOCAL):
            return settle(a.object == b.object)
    return FALSE


def moved(pointer: Scalar, distance: Expr | int) -> Scalar:
    return replace(pointer, term=z3.simplify(pointer.term + distance))


CellAt = Callable[[Expr], Cell]  # the byte at an offset
