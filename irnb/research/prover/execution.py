"""The state of one side's symbolic run, which takes all paths at once. `frame` steps through the code.

Where the model is not exact, the run says so in one of two ways. A `doubt` marks runs in which the
model allows more than can really happen: a proof may pass through one, and a counterexample may not. A
`reading` is a Boolean for a point on which LLVM's authorities differ: a proof must hold either way.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Final

import z3

from irnb.frontend.llvm.annotations import READ, WRITE, Attribute
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.types import PTR, ByteType, FloatType, Type
from irnb.ir.values import Const, Poison, Symbol, Value, VectorConst
from irnb.research.prover.calls import Calls
from irnb.research.prover.memory import POISON_CELL
from irnb.research.prover.objects import CellAt, Objects, is_among, moved
from irnb.research.prover.padding import Padding
from irnb.research.prover.scopes import Capture, Scope
from irnb.research.prover.solver import clock
from irnb.research.prover.storage import Storage
from irnb.research.prover.subject import Subject
from irnb.research.prover.undef import are_distinct
from irnb.research.prover.universe import Side, as_nan
from irnb.research.prover.values import (
    FALSE,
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
    each_leaf,
    is_poison,
    leaves,
    negate,
    number,
    scalar,
    settle,
    spread,
    with_poison,
)
from irnb.support.diagnostics import Location

_MAX_FOLLOWED: Final = 31  # parameters, each of which has a bit in `Scalar.based`


@dataclass(frozen=True, slots=True)
class Setting:
    """What holds for both sides. `stop` is the time at which to give up.

    With `is_llvm`, both are LLVM text, so NaNs keep their payloads and callees may throw.
    """

    objects: Objects
    unroll: int
    stop: float
    is_llvm: bool
    loads_pointers: bool
    padding: Padding


@dataclass(frozen=True, slots=True, eq=False)
class Breach:
    """A condition under which `instr` is undefined or gives poison, and the promise that is then broken."""

    condition: Expr
    instr: Instr | None
    promise: Attribute | None
    steps: int  # those that came before it

    @property
    def location(self) -> Location | None:
        if self.promise is not None and self.promise.location is not None:
            return self.promise.location
        return None if self.instr is None else self.instr.location


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    guard: Expr
    instr: Instr
    args: Sequence[Symbolic]
    result: Symbolic


class Execution:
    """`cut` is the condition of a path that was not followed to its end, and `stops` has that of each trap.

    Guards leave out that an unknown function may not return, so that they stay simple: `is_alive` has that.
    """

    def __init__(
        self, subject: Subject, setting: Setting, escaping: Sequence[Hashable], leader: Execution | None
    ) -> None:
        self.subject, self.module, self.setting = subject, subject.module, setting
        self.objects, self.universe = setting.objects, setting.objects.universe
        self.is_before = leader is None
        self.side = Side(self.universe, "before" if self.is_before else "after", setting.is_llvm)
        self.storage = Storage(self.side, self.objects, self.module.layout, escaping)
        self.memory, self.undefs = self.storage.memory, self.storage.undefs
        self.memory.notes_all_puns = setting.is_llvm and setting.loads_pointers
        self.calls: Calls = Calls(self, leader.calls if leader else None)
        self.symbols: dict[str, int] = {}
        self.instr: Instr | None = None  # where the run has got to
        self.stack: list[Function] = []
        self.scopes: list[Scope] = []
        self.frames: list[list[int]] = []  # the locals of each function on the stack
        self.is_alive, self.cut = TRUE, FALSE
        self.stops: dict[str, Expr] = {}
        self.breaches: list[Breach] = []
        self.poisonings: list[Breach] = []
        self.doubts: list[tuple[Expr, str]] = []
        self.steps: list[Step] = []
        self.dereferenceable: list[tuple[Expr, Scalar]] = []
        self.shown: dict[int, None] = {}  # the locals whose address was made a number
        self.repeats = False  # whether there was a loop or a recursion
        self.calls_free = False
        self._bits = 0

    @property
    def undefined(self) -> Expr:
        return any_of(*(each.condition for each in self.breaches))

    @property
    def calls_unknown(self) -> bool:
        return bool(self.calls.events or self.calls.queries)

    @property
    def may_use_any_address(self) -> bool:
        """Whether an address that was made a number could be used again, by a callee or as a pointer."""
        return self.calls_unknown or self.storage.goes_wild

    def check_time(self) -> None:
        if clock() > self.setting.stop:
            raise Unsupported("the function is too long to follow in the time given")

    # What can go wrong

    def require(self, guard: Expr, undefined: Expr, promise: Attribute | None = None) -> None:
        if (condition := all_of(undefined, guard, self.is_alive)) is not FALSE:
            self.breaches.append(Breach(condition, self.instr, promise, len(self.steps)))

    def perhaps(self, guard: Expr, undefined: Expr, promise: Attribute, doubts: bool = True) -> None:
        """It is undefined by one reading of the promise."""
        if undefined is not FALSE:
            self.require(guard, all_of(undefined, self.reading(str(promise))), promise)
            if doubts:
                self.doubt_before(all_of(guard, undefined), f"it is not settled what breaking {promise} does")

    def reading(self, topic: str) -> Expr:
        return self.objects.reading(topic)

    def doubt(self, condition: Expr, reason: str) -> None:
        if condition is not FALSE:
            self.doubts.append((all_of(condition, self.is_alive), reason))

    def doubt_before(self, condition: Expr, reason: str) -> None:
        """For where the first side may have more behaviours than the model gives it."""
        if self.is_before:
            self.doubt(condition, reason)

    def note_poison(self, condition: Expr, promise: Attribute) -> None:
        if condition is not FALSE:
            self.poisonings.append(Breach(condition, self.instr, promise, len(self.steps)))

    def stop(self, guard: Expr, how: str) -> None:
        if guard is not FALSE:
            self.stops[how] = any_of(self.stops.get(how, FALSE), all_of(guard, self.is_alive))

    def give_up(self, guard: Expr) -> None:
        self.cut = any_of(self.cut, all_of(guard, self.is_alive))

    # Values

    def constant(self, value: Value) -> Symbolic:
        if isinstance(value, Symbol):
            return moved(self.objects.pointer(self.symbols[value.name]), value.offset)
        if isinstance(value, Const | Poison | VectorConst):
            return self.universe.constant(value)
        return self.universe.all_poison(value.type)  # in linear form, a register that was never written

    def unknown(self, type_: Type, name: str, *indices: Expr) -> Scalar:
        value = self.universe.unknown(type_, name, *indices)
        if self.objects.are_clean:
            value = replace(value, poison=self.universe.sound(type_, value.term).poison)
        if isinstance(type_, FloatType) and self.side.keeps_nans:
            bits = z3.Function(f"{name}.{type_}.nan", *(i.sort() for i in indices), z3.BitVecSort(type_.bits))
            value = replace(value, nan=as_nan(bits(*indices)))
        return value

    def demand(self, guard: Expr, value: Symbolic, promise: Attribute | None = None) -> Symbolic:
        """It is undefined for the value to be poison, or to hold `undef`."""
        value, varies = self.undefs.demand(value)
        self.require(guard, any_of(varies, *map(is_poison, leaves(value))), promise)
        return each_leaf(value, _unspoiled)

    def is_null(self, pointer: Scalar) -> Expr:
        if number(pointer.term) == 0 and pointer.candidates.isdisjoint((OUTSIDE, WILD)):
            return settle(pointer.object == 0)
        return settle(self.universe.address(pointer) == 0)

    def is_read_only(self, pointer: Scalar) -> Expr:
        objects = self.objects
        return any_of(
            objects.is_constant(pointer),
            all_of(objects.is_anonymous(pointer), objects.is_read_only(pointer.object)),
        )

    def new_bit(self) -> int:
        """The bits of calls that have returned are not used again, since pointers may still have them."""
        self._bits += 1
        if self._bits > _MAX_FOLLOWED:
            raise Unsupported("it has too many pointer parameters with promises")
        return 1 << self._bits - 1

    def new_probe(self) -> Scalar:
        """One byte, wherever Z3 likes, which stands for all of memory that others can see."""
        objects, name = self.objects, f"probe{len(self.objects.probes)}"
        object_, offset = z3.BitVec(name + ".object", OBJECT_BITS), z3.Const(name, objects.word)
        objects.probes += [object_, offset]
        own = [id_ for id_ in objects.alignments if id_ in objects.hidden or id_ in objects.shared]
        return Scalar(PTR, offset, FALSE, object_, frozenset({OUTSIDE, *range(1, objects.named + 1), *own}))

    # Memory

    def unwritten(self, size: int | None, is_frozen: bool = True) -> CellAt:
        if not is_frozen:
            return lambda _: POISON_CELL
        cell = self.storage.unwritten(size, self.subject.is_llvm)
        if not self.setting.is_llvm:
            return cell
        return lambda offset: replace(cell(offset), poison=spread(self.is_unwritten_poison(), 8))

    def is_unwritten_poison(self) -> Expr:
        """To LLVM's reference, unwritten memory is undef. To Alive2 it is poison."""
        reading = self.reading("unwritten memory")
        return any_of(reading, self.reading("lenient")) if self.is_before else reading

    def allocate(self, size: int | None, align: int, contents: CellAt, is_heap: bool = False) -> Scalar:
        function, place = self.side.site
        site = ("" if function == self.subject.func.name else function), place
        pointer = self.storage.allocate(site, size, align, contents, is_heap)
        self.objects.shared.update(self.storage.shared)
        if not is_heap:
            self.frames[-1] += pointer.candidates
        return pointer

    def allocate_bytes(
        self, guard: Expr, size: Expr, align: int, contents: CellAt, is_heap: bool
    ) -> tuple[Scalar, Expr]:
        """An object whose size may be computed, and the condition that there is no room for it."""
        is_too_large = settle(z3.UGT(size, 1 << min(self.universe.pointer_bits - 4, 48)))
        size = z3.simplify(z3.If(is_too_large, self.objects.offset(0), size))
        pointer = self.allocate(number(size), align, contents, is_heap)
        [id_] = pointer.candidates
        if id_ in self.objects.computed:  # the other side made it first
            self.objects.mismatches.append(all_of(guard, self.objects.computed[id_] != size))
        elif number(size) is None:
            self.objects.computed[id_] = size
            self.universe.axioms.append(self.universe.size(pointer.object) == size)
        return pointer, is_too_large

    def locate(
        self, guard: Expr, pointer: Scalar, size: Expr, writes: bool, why: Attribute | None = None
    ) -> Scalar:
        pointer = scalar(self.demand(guard, pointer, why))
        if WILD in pointer.candidates:
            is_wild = all_of(
                guard, settle(z3.And(pointer.object == 0, z3.UGE(pointer.term, self.universe.lowest)))
            )
            self.doubt(is_wild, "it goes through a pointer that was made from an integer")
        at, undefined = self.storage.locate(pointer, size, writes)
        self.require(guard, undefined, why)
        return at

    def access(self, guard: Expr, pointer: Scalar, size: Expr, kind: int) -> Scalar:
        """Check a read or a write, and give the place."""
        at = self.locate(guard, pointer, size, kind == WRITE)
        has_ended = is_among(at, self.storage.ended)
        if kind == READ:  # it may also just give poison
            self.perhaps(guard, has_ended, Attribute("the lifetime of a local"))
        else:
            self.require(guard, has_ended, Attribute("the lifetime of a local"))
        for scope in self.scopes:
            scope.check(guard, at, size, kind)
        return at

    def load(self, guard: Expr, pointer: Scalar, type_: Type) -> Symbolic:
        memory = self.memory
        at = self.access(guard, pointer, self.objects.offset(self.module.layout.stored_size(type_)), READ)
        known = len(memory.punned)
        value = memory.load(at, type_)
        if puns := memory.punned[known:]:
            is_punned = any_of(*puns)
            self._expose_contents(all_of(guard, is_punned), at)
            if self.setting.is_llvm:
                reason = "it reads a pointer as an integer, or an integer as a pointer"
                self.doubt_before(all_of(guard, is_punned), reason)
                is_poisoned = all_of(is_punned, self.reading("punning"))
                value = each_leaf(value, lambda leaf: with_poison(leaf, is_poisoned))
        if self.calls.events and (is_unshared := self.scopes[0].is_unshared(at)) is not FALSE:
            unchanged = memory.load(at, type_, ignores_calls=True)
            changed = are_distinct(self.undefs.zeroed(value), self.undefs.zeroed(unchanged))
            self.require(guard, all_of(is_unshared, changed), Attribute("noalias"))
        return value

    def store(self, guard: Expr, pointer: Scalar, value: Symbolic, type_: Type) -> None:
        at = self.access(guard, pointer, self.objects.offset(self.module.layout.stored_size(type_)), WRITE)
        self.memory.store(guard, at, value, type_)
        if (is_seen := all_of(guard, negate(self.storage.is_private(at)))) is not FALSE:
            for leaf in leaves(value):
                if leaf.type is PTR:
                    self.capture(is_seen, leaf, "stored", at)

    def capture(self, guard: Expr, pointer: Scalar, how: Capture, into: Scalar | None = None) -> None:
        pointer = scalar(self.undefs.zeroed(pointer))
        if how == "stored":
            self.storage.capture(guard, pointer)
        elif how == "exposed":
            self.storage.expose(guard, pointer)
        for scope in self.scopes:
            if how in ("stored", "exposed"):
                scope.leak(guard, pointer)
            scope.capture(all_of(guard, negate(scope.is_own(into))) if into else guard, pointer, how)

    def capture_contents(self, guard: Expr, at: Scalar) -> None:
        """The bytes of an object are copied to where others can see them, with any pointers among them."""
        for id_ in sorted(self.memory.held(at).intersection(self.storage.keys)):
            self.doubt(guard, "a copy of memory may or may not hold the address of a local")
            self.storage.capture(guard, self.objects.pointer(id_))
        self._lose_track(guard, at)

    def _expose_contents(self, guard: Expr, at: Scalar) -> None:
        for id_ in sorted(self.memory.held(at).intersection(self.storage.keys)):
            self.doubt(guard, "it reads the address of a local as an integer")
            self.storage.expose(guard, self.objects.pointer(id_))
        self._lose_track(guard, at)

    def _lose_track(self, guard: Expr, at: Scalar) -> None:
        if self.memory.held(at) - {NULL, WILD}:
            for scope in self.scopes:
                for each in scope.parameters:
                    lost = replace(each.pointer, based=z3.BitVecVal(each.bit, each.pointer.based.size()))
                    scope.leak(guard, lost)
                    scope.capture(guard, lost, "exposed")


def _unspoiled(value: Scalar) -> Scalar:
    if value.poison is FALSE or isinstance(value.type, ByteType):
        return value
    return replace(value, poison=FALSE)
