"""Both sides run on the same inputs, and the condition under which the second is then wrong."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Final, Literal

import z3

from irnb.frontend.llvm.annotations import READ, WRITE, find
from irnb.ir import ops
from irnb.ir.types import PTR, Type
from irnb.research.prover.calls import Event
from irnb.research.prover.differences import byte_differs, differs, struct_differs
from irnb.research.prover.execution import Execution, Setting
from irnb.research.prover.frame import run_function
from irnb.research.prover.objects import Objects, is_among
from irnb.research.prover.padding import Padding
from irnb.research.prover.reach import arguments_differ, promises_more, same_callee
from irnb.research.prover.scopes import ANY
from irnb.research.prover.search import names_in
from irnb.research.prover.subject import Subject
from irnb.research.prover.symbols import Symbols
from irnb.research.prover.undef import UNDEF, UndefFrom
from irnb.research.prover.universe import Choice, Universe
from irnb.research.prover.values import (
    FALSE,
    LOCAL,
    LOWEST,
    OBJECT_BITS,
    OUTSIDE,
    TRUE,
    Expr,
    Scalar,
    Symbolic,
    Unsupported,
    all_of,
    any_of,
    build,
    leaves,
    negate,
    rebuild,
    settle,
)

_MAX_RUNS: Final = 6


@dataclass(frozen=True, slots=True, eq=False)
class Difference:
    """One way of being wrong. It may be about a call on either side, and about the byte at `Runs.probe`.

    `now` counts the writes of each side at the moment when that byte is compared.
    """

    kind: Literal["ending", "memory", "freeing", "call", "promise"]
    condition: Expr
    before: Event | None = None
    after: Event | None = None
    now: tuple[int, int] = (0, 0)


def run_both(before: Subject, after: Subject, unroll: int, stop: float, undef_from: UndefFrom) -> Runs:
    """They are run again until it is known from the start which locals escape."""
    escaping: tuple[list[Hashable], list[Hashable]] = [], []
    for _ in range(_MAX_RUNS):
        runs = Runs(before, after, unroll, stop, undef_from, escaping)
        more = [
            [key for key in _escaped(side) if key not in known]
            for side, known in zip(runs.sides, escaping, strict=True)
        ]
        if not any(more):
            return runs
        escaping = escaping[0] + more[0], escaping[1] + more[1]
    raise Unsupported("the address of a local escapes through too many steps")


def _escaped(side: Execution) -> list[Hashable]:
    storage = side.storage
    exposed = storage.exposed if side.may_use_any_address else {}
    return [storage.keys[id_] for id_ in storage.escapes | exposed]


def may_be_undef(subject: Subject) -> list[int]:
    """The positions of the parameters that LLVM lets be `undef`."""
    prototype = subject.prototype(subject.func)
    excludes = ("noundef", "dereferenceable", "dereferenceable_or_null", "byval")
    return [n for n in range(len(subject.func.params)) if not find(prototype.param(n), *excludes)]


class Runs:
    """`undef_flags` has, by the position of a parameter, the conditions that a scalar in it is `undef`."""

    def __init__(
        self,
        before: Subject,
        after: Subject,
        unroll: int,
        stop: float,
        undef_from: UndefFrom,
        escaping: tuple[list[Hashable], list[Hashable]],
    ) -> None:
        is_llvm = before.is_llvm and after.is_llvm
        self.universe = Universe(before.module.layout.bits(PTR), 1 if before.is_llvm else LOWEST)
        instrs = (instr for side in (before, after) for instr in side.func.instructions())
        loads_pointers = any(instr.op is ops.LOAD and instr.type is PTR for instr in instrs)
        are_clean = before.exact.is_c or not before.module.takes_poison
        self.objects = Objects(self.universe, are_clean, undef_from is UndefFrom.ANYWHERE)
        setting = Setting(self.objects, unroll, stop, is_llvm, loads_pointers, Padding(before, after))
        self.old = Execution(before, setting, escaping[0], None)
        self.new = Execution(after, setting, escaping[1], self.old)
        self.sides = self.old, self.new
        self.symbols = Symbols(self.old, self.new)
        self.args = [build(param.type, self._input) for param in before.func.params]
        self.undef_flags: dict[int, list[Expr]] = {}
        if undef_from is not UndefFrom.NOWHERE:
            for n in may_be_undef(before):
                self.undef_flags[n] = [
                    z3.Bool(f"undef.{n}.{k}") for k in range(before.func.params[n].type.leaves)
                ]
        self.returns, self.result = self._run(self.old)
        self.new_returns, self.new_result = self._run(self.new)
        self.lenient = self.old.reading("lenient")
        self.is_followed = negate(any_of(self.old.cut, self.new.cut))

    def _input(self, type_: Type) -> Scalar:
        value = self.old.unknown(type_, f"input{len(self.universe.inputs)}")
        if type_ is PTR:  # null, or a wild address, is then a pointer that is outside its object
            self.universe.axioms.append(value.object != 0)
            value = replace(value, candidates=frozenset({OUTSIDE}))
        self.universe.inputs.append(value)
        return value

    def _run(self, side: Execution) -> tuple[Expr, Symbolic]:
        func, args = side.subject.func, list(self.args)
        for position, flags in self.undef_flags.items():
            pairs = enumerate(zip(flags, leaves(args[position]), strict=True))
            scalars = [side.undefs.maybe(*pair, f"argument {position}.{n}") for n, pair in pairs]
            args[position] = rebuild(func.params[position].type, scalars)
        returns, result = run_function(side, func, args, TRUE, side.subject.prototype(func))
        for leaf in leaves(result):
            if leaf.type is PTR:
                side.storage.capture(returns, next(leaves(side.undefs.zeroed(leaf))))
        return all_of(returns, side.is_alive), result

    def compare(self) -> None:
        """Work out `differences`, and from them `wrong`."""
        old = self.old
        self.probe = old.new_probe()
        self.differences = [*self._calls(), *self._endings()]
        self.wrong = all_of(
            self.is_followed, negate(old.undefined), any_of(*(each.condition for each in self.differences))
        )
        own = {choice.variable.decl().name() for choice in old.side.choices}
        if any(not own.isdisjoint(names_in(size)) for size in self.objects.computed.values()):
            raise Unsupported("the size of an object depends on a value that is left open")

    def takes_undef_for_one_value(self) -> bool:
        """Whether the second side looks at each undef argument once at most, and the first freezes nothing.

        The first side can then take that one value at all its uses, so an undef is no worse than a number.
        """
        if self.new.undefs.is_demanded or any(choice.kind == "frozen" for choice in self.old.side.choices):
            return False
        present = names_in(self.wrong)
        used = [c for c in self.new.side.choices if not c.site[0] and c.variable.decl().name() in present]
        return len({c.site for c in used}) == len(used) and all(c.kind == UNDEF for c in used)

    def _unsure(self, condition: Expr, reason: str) -> Expr:
        """A difference that prevents a proof, and yet is no counterexample."""
        self.old.doubts.append((condition, reason))
        return condition

    def _endings(self) -> Iterator[Difference]:
        old, new = self.sides
        found = [
            new.undefined,
            *(all_of(guard, negate(new.stops.get(how, FALSE))) for how, guard in old.stops.items()),
        ]
        yield Difference("ending", any_of(*found, all_of(self.returns, negate(self.new_returns))))
        for mismatch in self.objects.mismatches:
            yield Difference("ending", self._unsure(mismatch, "the two sides allocate different sizes"))
        for (one, was), (other, now) in ((a, b) for a in old.calls.unwound for b in new.calls.unwound):
            changed = self._memory_differs(self._is_left(), was, now)
            yield Difference("memory", all_of(one, other, changed), now=(was, now))
        if self.returns is FALSE or self.new_returns is FALSE:
            return
        compare = struct_differs if old.setting.padding.is_in_result else differs
        wrong_result = compare(old, self.result, new, self.new_result)
        had, has = (side.subject.func.signature.result_passing.extend for side in self.sides)
        if had and had != has and isinstance(self.result, Scalar):
            wrong_result = any_of(
                wrong_result, all_of(negate(self.result.poison), self.result.term < 0 if has else TRUE)
            )
        yield Difference("ending", all_of(self.returns, wrong_result))
        writes = len(old.memory.log), len(new.memory.log)
        yield Difference(
            "memory", all_of(self.returns, self._memory_differs(self._is_left(), *writes)), now=writes
        )
        freeing = self._freeing_differs(self._is_left(), len(old.storage.frees), len(new.storage.frees))
        yield Difference("freeing", all_of(self.returns, freeing))

    def _is_left(self) -> Expr:
        """Whether a caller can read the probe once the function is done."""
        probe, objects = self.probe, self.objects
        blocks = {
            id_: condition for id_, condition in self.old.storage.captured.items() if id_ in objects.heap
        }
        return any_of(z3.ULT(probe.object, LOCAL), is_among(probe, objects.hidden), is_among(probe, blocks))

    def _is_real(self, frees: int) -> Expr:
        probe, objects = self.probe, self.objects
        is_freed = self._is_freed(self.old, frees) if self.old.calls_free else FALSE
        is_ignored = any_of(objects.is_constant(probe), is_among(probe, self.symbols.unread), is_freed)
        return all_of(z3.ULT(probe.term, self.universe.size(probe.object)), negate(is_ignored))

    def _memory_differs(self, is_seen: Expr, was: int, now: int, frees: int | None = None) -> Expr:
        old, new = self.sides
        if is_seen is FALSE or not (old.memory.log or new.memory.log or self.objects.shared):
            return FALSE
        old.check_time()
        changed = settle(byte_differs(old, was, new, now, self.probe))
        return all_of(changed, is_seen, self._is_real(len(old.storage.frees) if frees is None else frees))

    def _freeing_differs(self, is_seen: Expr, was: int, now: int) -> Expr:
        old, new = self.sides
        if not (old.calls_free or new.calls_free):
            return FALSE
        return all_of(is_seen, settle(self._is_freed(old, was) != self._is_freed(new, now)))

    def _is_freed(self, side: Execution, frees: int) -> Expr:
        return any_of(*(each(self.probe) for each in side.storage.frees[:frees]))

    def _calls(self) -> Iterator[Difference]:
        old, new = self.sides
        found: list[Difference] = []
        for event in old.calls.events:
            is_missing, partners = _counterparts(event, new)
            found.append(Difference("call", is_missing, before=event))
            for is_it, partner in partners:
                both, differences = all_of(event.happens, is_it), self._partners(event, partner)
                found += [replace(each, condition=all_of(both, each.condition)) for each in differences]
        found += [Difference("call", _counterparts(event, old)[0], after=event) for event in new.calls.events]
        # Calls that touch only some memory may be reordered or merged, and yet are compared by number.
        events = [each.request for side in self.sides for each in side.calls.events]
        is_alone = all(len(side.calls.events) <= 1 for side in self.sides)
        if any(
            e.reach.inaccessible != ANY and (not is_alone or find(e.attributes, "willreturn")) for e in events
        ):
            self._unsure(
                any_of(*(each.condition for each in found)), "the calls differ, but have limited effects"
            )
        yield from found

    def _partners(self, event: Event, partner: Event) -> Iterator[Difference]:
        old, new = self.sides
        one, other = event.request, partner.request
        old.check_time()
        if (same := same_callee(old, one, other)) is FALSE or not one.is_like(other):
            yield Difference("call", TRUE, event, partner)
            return
        yield Difference("call", any_of(negate(same), arguments_differ(old, one, new, other)), event, partner)
        is_seen = any_of(*(one.reach.allows(self.objects, kind, self.probe) for kind in (READ, WRITE)))
        changed = self._memory_differs(is_seen, one.now, other.now, event.frees)
        yield Difference("memory", changed, event, partner, (one.now, other.now))
        yield Difference(
            "freeing", self._freeing_differs(is_seen, event.frees, partner.frees), event, partner
        )
        yield Difference(
            "promise", promises_more(self.objects, one.reach, other.reach, self.probe), event, partner
        )
        if objection := one.objection_to(other):
            self._unsure(all_of(event.happens, partner.happens), objection)
            yield Difference("promise", TRUE, event, partner)

    def doubts(self) -> list[tuple[Expr, str]]:
        """Where the model allows more than can happen."""
        old, new = self.sides
        found = [*old.doubts, *new.doubts, *self.symbols.doubts(self.probe)]

        is_paired = set(old.storage.shared) == set(new.storage.shared) and (
            len(old.storage.shared) < 2 or old.storage.escaping == new.storage.escaping
        )
        if not is_paired and ((old.calls_unknown and new.calls_unknown) or new.storage.shared):
            found.append((TRUE, "the locals that escape on the two sides could not be paired"))
        queried = {each.request.name for each in old.calls.queries}
        if any(each.request.name in queried for side in self.sides for each in side.calls.events):
            found.append((TRUE, "one function is called both with and without the promise to write nothing"))
        if old.calls.events:
            for guard, at in old.dereferenceable:
                found.append(
                    (all_of(guard, old.storage.is_freed(at)), "what is dereferenceable may be freed")
                )
        return [(condition, reason) for condition, reason in found if condition is not FALSE]

    def surely_wrong(self, doubts: list[tuple[Expr, str]]) -> tuple[Expr, list[Choice]]:
        """With the choices of the first side, among which is now where its locals lie."""
        formula = all_of(self.wrong, negate(any_of(*(condition for condition, _ in doubts))))
        fixed = [(each, TRUE if each is self.lenient else FALSE) for each in self.objects.readings.values()]
        choices, pairs = list(self.old.side.choices), []
        for id_ in self.old.shown:
            self.old.side.site = ("", f"address {id_}")
            chosen = self.old.side.choice("address", self.objects.word) & -self.old.storage.alignments[id_]
            base = self.universe.base(z3.BitVecVal(id_, OBJECT_BITS))
            is_valid = z3.And(z3.UGE(chosen, LOWEST), z3.ULT(chosen, 1 << self.universe.pointer_bits - 2))
            pairs.append((base, z3.If(is_valid, chosen, base)))
            choices.append(self.old.side.choices[-1])
        return z3.And(
            z3.substitute(formula, *fixed, *pairs), *(each == value for each, value in fixed)
        ), choices


def _counterparts(event: Event, other: Execution) -> tuple[Expr, list[tuple[Expr, Event]]]:
    """When the other side makes no call of the same number, and each that it may make, with its condition."""
    calls = [(all_of(settle(each.number == event.number), each.happens), each) for each in other.calls.events]
    calls = [(is_it, each) for is_it, each in calls if is_it is not FALSE]
    return all_of(event.happens, negate(any_of(*(is_it for is_it, _ in calls)))), calls
