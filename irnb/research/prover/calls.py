"""Calls of unknown functions.

A call that may write is an `Event`. The two sides must have the same events in the same order, and
what the n-th one does is up to Z3. A call that writes nothing is a `Query`: it may come and go, and
gives the same answer to the same arguments and memory. In both, an attribute is a promise about the
callee. The first side may rely on it, and the second may promise no more than the first.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Final

import z3

from irnb.frontend.llvm.annotations import READ, WRITE, Attribute, Attributes, Prototype, find
from irnb.ir.instructions import Call
from irnb.ir.types import PTR, VOID, Type
from irnb.research.prover.conventions import conventions
from irnb.research.prover.differences import byte_at, byte_differs, differs
from irnb.research.prover.memory import POISON_CELL
from irnb.research.prover.objects import NO_CALLS, is_among, moved
from irnb.research.prover.reach import CAPTURE, FREE, Reach, Request, arguments_differ, same_callee
from irnb.research.prover.scopes import ANY, Effects, access_through, claims, is_uncaptured
from irnb.research.prover.values import (
    FALSE,
    TRUE,
    UNTRACED,
    Expr,
    Scalar,
    Symbolic,
    Unsupported,
    all_of,
    any_of,
    build,
    choose,
    either,
    is_poison,
    leaves,
    negate,
    rebuild,
    scalar,
    settle,
)

if TYPE_CHECKING:
    from irnb.research.prover.execution import Execution

HANGS: Final = "never returns"
UNWINDS: Final = "throws an exception"
_MAX_BYVAL: Final = 256


@dataclass(frozen=True, slots=True, eq=False)
class Event:
    """`happens` is the guard, and that no earlier call failed to return. `frees` counts `Storage.frees`."""

    request: Request
    happens: Expr
    number: Expr
    captured: Mapping[int, Expr]  # once it has run
    frees: int


@dataclass(frozen=True, slots=True, eq=False)
class Answer:
    result: Symbolic
    are_undef: Sequence[Expr]  # one condition for each scalar of the result
    is_undefined: Expr
    hangs: Expr
    unwinds: Expr


@dataclass(frozen=True, slots=True, eq=False)
class Query:
    request: Request
    execution: Execution
    version: Expr  # of inaccessible memory
    answer: Answer


class Calls:
    """Those of one side. The second side's callees do whatever they did for its `leader`, the first."""

    def __init__(self, execution: Execution, leader: Calls | None) -> None:
        self.execution, self.leader = execution, leader
        self.events: list[Event] = []
        self.queries: list[Query] = []
        self.unwound: list[tuple[Expr, int]] = []  # when a callee throws, and the writes until then
        self._count = self._version = NO_CALLS

    def call(
        self, guard: Expr, instr: Call, name: str, args: Sequence[Symbolic], prototype: Prototype
    ) -> Symbolic:
        """`args` begins with the callee. `name` is "" if that is not known."""
        execution = self.execution
        request = self._request(guard, instr, name, args, prototype)
        if self.leader and self.leader.only_queries(name):
            request = replace(request, reach=request.reach.without_writes())
        answer = self._event(request, prototype) if request.reach.does(WRITE) else self._query(request)
        self._end(request, answer)
        result = answer.result
        if (
            execution.objects.may_hold_undef
            and instr.type is not VOID
            and not find(prototype.result, "noundef")
        ):
            scalars = enumerate(zip(answer.are_undef, leaves(result), strict=True))
            result = rebuild(
                instr.type, [execution.undefs.maybe(*pair, f"{name}() {n}") for n, pair in scalars]
            )
        for position, arg in enumerate(args[1:]):
            if (returned := find(prototype.param(position), "returned")) and instr.type is not VOID:
                if instr.type is not instr.args[position + 1].type:
                    raise Unsupported(f"it has no model of {returned} with another type")
                execution.require(guard, differs(execution, arg, execution, answer.result), returned)
                result = arg
            if dead := find(prototype.param(position), "dead_on_return"):
                discard(execution, guard, scalar(arg), dead)
        return result

    def only_queries(self, name: str) -> bool:
        is_queried = any(each.request.name == name for each in self.queries)
        return is_queried and all(each.request.name != name for each in self.events)

    def _request(
        self, guard: Expr, instr: Call, name: str, args: Sequence[Symbolic], prototype: Prototype
    ) -> Request:
        execution, storage = self.execution, self.execution.storage
        scopes, effects, attributes = execution.scopes, Effects.of(prototype.function), prototype.function
        claimed = claims(prototype)
        for scope in scopes:
            effects &= Effects(ANY, scope.effects.inaccessible, scope.effects.other)
            attributes += tuple(
                a for a in scope.prototype.function if a.name in ("willreturn", "nounwind", "nofree")
            )
            claimed |= {f"the caller's {each}" for each in claims(scope.prototype)}
        if any("noalias" in each or "allocsize" in each for each in claimed):
            execution.doubt_before(
                guard, "it has no model of what noalias and allocsize say of an unknown function"
            )
        frees = 0 if find(attributes, "nofree") else FREE
        given, pointers = [], []
        for position, (arg, passing) in enumerate(zip(args[1:], instr.passing, strict=True)):
            if passing.byval is not None:
                given.append(self._by_value(guard, scalar(arg), passing.byval))
                continue
            given.append(arg)
            for leaf in leaves(arg):
                if leaf.type is PTR:
                    pointer = scalar(execution.undefs.zeroed(leaf))
                    may = self._permits(guard, pointer, prototype.param(position), effects.argument, frees)
                    pointers.append((pointer, may))
        if tail := find(attributes, "tail"):
            frame = execution.frames[-1]
            execution.perhaps(guard, any_of(*(is_among(p, frame) for p, _ in pointers)), tail)
            execution.perhaps(guard, any_of(*(storage.captured.get(id_, FALSE) for id_ in frame)), tail)
            pointers = [
                (p, {kind: all_of(may[kind], negate(is_among(p, frame))) for kind in may})
                for p, may in pointers
            ]
        other = effects.other | (frees if effects.other & WRITE else 0)
        reach = Reach(tuple(pointers), effects.inaccessible, other, storage.captured)
        convention = conventions(prototype)
        if instr.result is None and execution.subject.is_llvm:  # our own IR may drop a result, but LLVM's not
            convention.add("the type void")
        return Request(
            instr, guard, name, scalar(args[0]), tuple(given), instr.passing, reach, frozenset(claimed),
            frozenset(convention), attributes, len(execution.memory.log),
        )  # fmt: skip

    def _by_value(self, guard: Expr, pointer: Scalar, size: int) -> Symbolic:
        execution = self.execution
        if size > _MAX_BYVAL:
            raise Unsupported(f"it passes more than {_MAX_BYVAL} bytes by value")
        at = execution.access(guard, pointer, execution.objects.offset(size), READ)
        execution.capture_contents(guard, at)
        return tuple(byte_at(execution, moved(at, n), len(execution.memory.log)) for n in range(size))

    def _permits(
        self, guard: Expr, pointer: Scalar, attributes: Attributes, access: int, frees: int
    ) -> dict[int, Expr]:
        execution = self.execution
        execution.storage.escape(pointer)
        is_real = all_of(negate(pointer.poison), settle(pointer.object != 0))
        is_variable = all_of(is_real, negate(execution.objects.is_constant(pointer)))
        may = {
            CAPTURE: FALSE if is_uncaptured(attributes) and not find(attributes, "returned") else is_variable
        }
        for kind in (READ, WRITE):
            forbidden = [
                broken for scope in execution.scopes for broken, _, _ in scope.forbids(pointer, kind)
            ]
            is_allowed = access & access_through(attributes) & kind
            may[kind] = all_of(is_variable, negate(any_of(*forbidden))) if is_allowed else FALSE
        kept = any_of(*(scope.forbids_freeing(pointer) for scope in execution.scopes))
        may[FREE] = all_of(may[WRITE], negate(kept)) if frees and not find(attributes, "nofree") else FALSE
        if find(attributes, "writable"):
            execution.require(guard, execution.is_read_only(pointer), find(attributes, "writable"))
        for scope in execution.scopes:
            scope.leak(guard, pointer)
            if may[CAPTURE] is not FALSE:
                scope.capture(guard, pointer, "passed")
        if any("captures" in each for each in claims(Prototype((attributes,)))):
            is_own = is_among(pointer, execution.storage.shared)
            execution.doubt_before(all_of(guard, is_own), "it takes a partial capture for a whole one")
        return may

    def _captured_by(self, request: Request) -> dict[int, Expr]:
        storage = self.execution.storage
        captured = storage.captured
        for pointer, may in request.reach.pointers:
            captured = storage.with_captured(all_of(request.guard, may[CAPTURE]), pointer, captured)
        return captured

    def _event(self, request: Request, prototype: Prototype) -> Answer:
        execution, guard = self.execution, request.guard
        storage, objects = execution.storage, execution.objects
        number_ = self._count
        storage.captured = self._captured_by(request)
        event = Event(
            request, all_of(guard, execution.is_alive), number_, storage.captured, len(storage.frees)
        )
        self.events.append(event)
        self._count = z3.simplify(either(guard, number_ + 1, number_))
        if request.reach.inaccessible & WRITE:
            self._version = z3.simplify(either(guard, number_ + 1, self._version))
        partners = [(TRUE, event)] if self.leader is None else self.leader.numbered(number_)
        captured = {
            id_: any_of(*(all_of(is_it, partner.captured.get(id_, FALSE)) for is_it, partner in partners))
            for id_ in sorted({id_ for _, partner in partners for id_ in partner.captured})
        }

        def allows(kind: int, at: Scalar) -> Expr:
            return any_of(
                *(
                    all_of(is_it, partner.request.reach.allows(objects, kind, at))
                    for is_it, partner in partners
                )
            )

        def frees(at: Scalar) -> Expr:
            freed = all_of(
                guard, allows(FREE, at), storage.is_from_malloc(at), objects.is_freed_by(number_, at.object)
            )
            objects.hazards.append(freed)
            return freed

        def writes(at: Scalar) -> Expr:
            is_lent = is_among(at, {id_: negate(captured.get(id_, FALSE)) for id_ in objects.shared})
            if not execution.setting.is_llvm or is_lent is FALSE:
                return allows(WRITE, at)
            # Alive2 holds that a callee cannot write a local that it does not capture. LLVM holds it can.
            return all_of(allows(WRITE, at), negate(all_of(is_lent, execution.reading("lenient"))))

        execution.memory.havoc(guard, z3.simplify(number_ + 1), writes, captured)
        storage.frees.append(frees)
        answer = self._answer(request.instr.type, "result", [number_], captured)
        return replace(answer, is_undefined=FALSE)

    def numbered(self, number_: Expr) -> list[tuple[Expr, Event]]:
        """The events that may have this number, each with the condition that it does."""
        self.execution.check_time()
        found = [(all_of(settle(each.number == number_), each.request.guard), each) for each in self.events]
        found = [pair for pair in found if pair[0] is not FALSE]
        return [(TRUE, found[0][1])] if len(found) == 1 else found

    def _query(self, request: Request) -> Answer:
        execution = self.execution
        request = replace(request, args=tuple(execution.undefs.fix(arg) for arg in request.args))
        is_poisoned = any_of(*(is_poison(leaf) for leaf in leaves(request.args)))
        execution.doubt_before(all_of(request.guard, is_poisoned), "an unknown function is given poison")
        earlier = [*(self.leader.queries if self.leader else ()), *self.queries]
        reads = request.reach.does(READ)
        # The answer is a function of the arguments, and of a number that stands for the state of memory.
        state = z3.BitVecVal(len(earlier) + 1 if reads else 0, 16)
        indices = [state, request.target.object, request.target.term]
        for leaf in leaves(request.args):
            indices += [leaf.term, leaf.poison, leaf.object]
            if leaf.nan is not None and execution.side.keeps_nans:
                indices.append(z3.If(z3.fpIsNaN(leaf.term), leaf.nan, 0))
        answer = self._answer(request.instr.type, "answer", indices, self._captured_by(request))
        for query in reversed(earlier):
            if (same := self._asks_the_same(query, request)) is not FALSE:
                old = query.answer
                typed = old if request.instr.type is query.request.instr.type else answer
                answer = Answer(
                    choose(same, typed.result, answer.result),
                    [either(same, *pair) for pair in zip(typed.are_undef, answer.are_undef, strict=True)],
                    either(same, old.is_undefined, answer.is_undefined),
                    either(same, old.hangs, answer.hangs),
                    either(same, old.unwinds, answer.unwinds),
                )
        if any("mustprogress" in each for each in request.claims):
            execution.doubt_before(all_of(request.guard, answer.hangs), "a callee may have to make progress")
        self.queries.append(Query(request, execution, self._version, answer))
        return answer

    def _asks_the_same(self, query: Query, request: Request) -> Expr:
        execution, old, first = self.execution, query.execution, query.request
        execution.check_time()
        if (same := same_callee(execution, first, request)) is FALSE or not first.is_like(request):
            return FALSE
        if first.reach.inaccessible & ~request.reach.inaccessible or (
            old is not execution and first.objection_to(request)
        ):
            return FALSE
        found = [arguments_differ(old, first, execution, request)]
        if old is execution:
            found.append(arguments_differ(old, request, execution, first))
        if first.reach.inaccessible & READ:
            found.append(settle(query.version != self._version))
        probe = execution.new_probe()
        if (is_read := first.reach.allows(execution.objects, READ, probe)) is not FALSE:
            changed = byte_differs(old, first.now, execution, request.now, probe)
            if old is execution:
                changed = any_of(changed, byte_differs(old, request.now, old, first.now, probe))
            is_lost = negate(
                replace(request.reach, captured=first.reach.captured).allows(execution.objects, READ, probe)
            )
            found.append(all_of(is_read, any_of(changed, is_lost)))
        return settle(all_of(first.guard, same, negate(any_of(*found))))

    def _answer(self, type_: Type, name: str, indices: list[Expr], captured: Mapping[int, Expr]) -> Answer:
        execution, names = self.execution, (f"{name}{n}" for n in range(type_.leaves))

        def leaf(each: Type) -> Scalar:
            value = execution.unknown(each, next(names), *indices)
            if each is not PTR:
                return value
            object_ = execution.objects.reveal(value.object, captured)
            return replace(value, object=object_, candidates=value.candidates | set(captured), based=UNTRACED)

        def flag(suffix: str) -> Expr:
            return z3.Function(f"{name}.{suffix}", *(i.sort() for i in indices), z3.BoolSort())(*indices)

        unwinds = z3.And(flag("unwinds"), z3.Not(flag("hangs"))) if execution.setting.is_llvm else FALSE
        result = () if type_ is VOID else build(type_, leaf)
        are_undef = [flag(f"undef{n}") for n, _ in enumerate(leaves(result))]
        return Answer(result, are_undef, flag("undefined"), flag("hangs"), unwinds)

    def _is_speculatable_before(self, name: str) -> bool:
        assert self.leader is not None
        subject = self.leader.execution.subject
        callee = subject.module.functions.get(name)
        return callee is not None and find(subject.prototype(callee).function, "speculatable") is not None

    def _end(self, request: Request, answer: Answer) -> None:
        execution, guard, attributes = self.execution, request.guard, request.attributes
        stops = any_of(answer.hangs, answer.unwinds)
        if (promise := find(attributes, "speculatable")) is None:
            why = Attribute("a precondition of the callee", location=request.instr.location)
            execution.require(guard, answer.is_undefined, why)
        elif execution.is_before:
            execution.require(guard, stops, promise)
        elif self._is_speculatable_before(
            request.name
        ):  # so it returns, also where the first side has no call
            return
        for name, broken in (
            ("willreturn", answer.hangs),
            ("nounwind", answer.unwinds),
            ("noreturn", negate(stops)),
        ):
            if promise := find(attributes, name):
                execution.require(guard, broken, promise)
        if answer.unwinds is not FALSE:
            execution.doubt(all_of(guard, answer.unwinds), "it rests on an exception that a callee throws")
            if request.reach.other != ANY | FREE and not find(attributes, "nounwind"):
                self.unwound.append((all_of(guard, execution.is_alive, answer.unwinds), request.now))
        for how, condition in ((HANGS, answer.hangs), (UNWINDS, answer.unwinds)):
            execution.stop(all_of(guard, condition), how)
        execution.is_alive = all_of(execution.is_alive, negate(all_of(guard, stops)))


def discard(execution: Execution, guard: Expr, pointer: Scalar, attribute: Attribute) -> None:
    """`dead_on_return` leaves poison: in so many bytes, or else up to the end of the object."""
    objects = execution.objects
    at, is_outside = execution.storage.locate(
        scalar(execution.undefs.zeroed(pointer)), objects.offset(0), writes=False
    )
    size = objects.offset(attribute.numbers[0]) if attribute.numbers else objects.size_of(at.object) - at.term
    execution.memory.fill(all_of(guard, negate(is_outside)), at, size, lambda _: POISON_CELL)
    if not attribute.numbers:
        execution.doubt_before(guard, "dead_on_return does not say how many bytes it means")
