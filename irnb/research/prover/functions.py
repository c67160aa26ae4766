"""Does one function refine another? Results, memory, traps and calls of unknown functions all count."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Final

import z3

from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.types import PTR, FloatType
from irnb.research.behaviour.nondeterminism import Chooser
from irnb.research.behaviour.outcome import is_determined
from irnb.research.counterexample import Counterexample
from irnb.research.prover.conventions import passed_otherwise, require_same_claims
from irnb.research.prover.declared import as_declared
from irnb.research.prover.evidence import replayed, with_evidence
from irnb.research.prover.explanation import explain
from irnb.research.prover.library import is_library_name
from irnb.research.prover.objects import moved
from irnb.research.prover.padding import IN_PADDING, Padding
from irnb.research.prover.refinement import Runs, may_be_undef, run_both
from irnb.research.prover.replay import UNCONFIRMED, confirm
from irnb.research.prover.scenarios import OutOfResources, Scenario, samples
from irnb.research.prover.search import Search
from irnb.research.prover.solver import Z3_LOCK, GaveUp, Solver, Witness, clock, simplicity
from irnb.research.prover.subject import Subject, subjects
from irnb.research.prover.undef import UndefFrom
from irnb.research.prover.universe import Choice
from irnb.research.prover.values import FALSE, TRUE, Expr, Unsupported, all_of, any_of, leaves, negate, zero
from irnb.research.prover.witnesses import WitnessReader
from irnb.research.verdict import Verdict
from irnb.runtime.libc.table import FUNCTIONS

_SAMPLES: Final = 60
_HINTED_STEPS: Final = 20
_POLISH_SECONDS: Final = 1.0
# The promises that a run in the interpreter keeps, given arguments without poison and aligned buffers.
_KEPT_BY_RUNS: Final = frozenset(
    """use lanes noundef align nounwind mustprogress internal private unnamed_addr signext zeroext byval
    sret writable dead_on_unwind nobuiltin "no-builtins" allocsize""".split()
)


def prove_refinement(before: Function, after: Function, unroll: int, seconds: float) -> Verdict:
    try:
        old, new = subjects(before, after)
    except Unsupported as reason:
        return Verdict("unknown", f"since {reason}")
    if found := passed_otherwise(old, new):
        return Verdict("refuted", "", found)
    with Z3_LOCK:
        has_floats = _has_floats(old) or _has_floats(new)
        comparison = _Comparison(old, new, unroll, Solver(seconds, prefers_circuits=has_floats))
        verdict = comparison.decide(UndefFrom.NOWHERE)
        if verdict.status in ("proved", "bounded") and old.is_llvm and new.is_llvm:
            verdict = comparison.allow_for_undef(verdict)
    if verdict.status in ("bounded", "unknown") and (found := comparison.try_inputs(seconds / 4)):
        verdict = Verdict("refuted", "by a test", found)
    found = verdict.counterexample
    if found is None or not {reg.name for reg in before.params} <= found.inputs.keys():
        return verdict
    return replace(verdict, counterexample=as_declared(found, before))


def _has_floats(subject: Subject) -> bool:
    return any(isinstance(instr.type, FloatType) for instr in subject.func.instructions())


def _may_receive_undef(subject: Subject) -> bool:
    receivers = (ops.LOAD, ops.MEMCPY, ops.MEMMOVE, ops.CALL)
    return any(instr.op in receivers for instr in subject.func.instructions())


class _Comparison:
    def __init__(self, old: Subject, new: Subject, unroll: int, solver: Solver) -> None:
        self.old, self.new, self.unroll, self.solver = old, new, unroll, solver
        self.stop, self.padding = clock() + solver.seconds_left, Padding(old, new)
        self.labels: list[dict[str, str]] = [{}, {}]  # as `Scenario.run` takes them

    def allow_for_undef(self, verdict: Verdict) -> Verdict:
        """What is left of a verdict that holds as long as no `undef` comes from outside."""
        if may_be_undef(self.old):
            found = self.decide(UndefFrom.ARGUMENTS)
            if found.status == "refuted":
                return replace(found, reason="only for an undef argument")
            if found.status == "unknown":
                reason = f"for an undef argument, {found.reason}; for all others it is {verdict.status}"
                return Verdict("unknown", reason)
        if _may_receive_undef(self.old) or _may_receive_undef(self.new):
            found = self.decide(UndefFrom.ANYWHERE)
            if found.status == "unknown":
                reason = f"for undef from memory or a call, {found.reason}; otherwise it is {verdict.status}"
                return Verdict("unknown", reason)
        return verdict

    def decide(self, undef_from: UndefFrom) -> Verdict:
        try:
            runs = run_both(self.old, self.new, self.unroll, self.stop, undef_from)
            self.labels = runs.symbols.labels()
            runs.compare()
            if undef_from is UndefFrom.ARGUMENTS and runs.takes_undef_for_one_value():
                return Verdict("proved")
            wrong = z3.And(z3.substitute(runs.wrong, (runs.lenient, FALSE)), z3.Not(runs.lenient))
            if undef_from is UndefFrom.ARGUMENTS:  # the other runs have been seen to
                wrong = z3.And(wrong, z3.Or([flag for flags in runs.undef_flags.values() for flag in flags]))
            search = self._search(runs, FALSE if runs.wrong is FALSE else wrong, runs.old.side.choices)
            if (witness := search.find(self.stop)) is None:
                return self._proof(runs) if undef_from is UndefFrom.NOWHERE else Verdict("proved")
            if undef_from is UndefFrom.ANYWHERE:
                raise GaveUp("the two may differ, which counts for LLVM's reference and not for Alive2")
            return self._refutation(runs, search, witness)
        except (GaveUp, Unsupported) as reason:
            return Verdict("unknown", f"since {reason}")
        except RecursionError:
            return Verdict("unknown", "since it copies memory through too many steps")

    def _search(self, runs: Runs, wrong: Expr, choices: list[Choice]) -> Search:
        values = [runs.new_result, *(event.request.args for event in runs.new.calls.events), tuple(runs.args)]
        values += [step.result for step in reversed(runs.new.steps) if step.instr.result][:_HINTED_STEPS]
        terms = [
            (leaf.nan, leaf.term, leaf.object if leaf.type is PTR else None) for leaf in leaves(tuple(values))
        ]
        hints = [term for each in terms for term in each if term is not None and z3.is_bv(term)]
        return Search(
            self.solver, runs.universe, wrong, (choices, runs.new.side.choices), runs.objects.probes, hints
        )

    def _proof(self, runs: Runs) -> Verdict:
        results = leaves((runs.result, runs.new_result))
        runs.symbols.check_contents(pointers_go_out=any(leaf.type is PTR for leaf in results))
        require_same_claims(self.old, self.new)
        followed = runs.is_followed
        if not (runs.old.repeats or runs.new.repeats) and followed is TRUE:
            return Verdict("proved", "for all inputs")
        some_end = z3.And(followed, *runs.universe.axioms)
        if followed is FALSE or (
            followed is not TRUE and self.solver.satisfy(some_end, self.stop - clock()) is None
        ):
            raise GaveUp(f"no run ends within {self.unroll} iterations of each loop")
        if followed is not TRUE:
            reason = f"to {self.unroll} iterations of each loop"
        else:
            reason = "to loops that constants end"
        return Verdict("bounded", reason, unroll=self.unroll)

    def _refutation(self, runs: Runs, search: Search, witness: Witness) -> Verdict:
        """A witness that the model is in no doubt about stands by itself. Any other needs the interpreter."""
        doubts = runs.doubts()
        sure = self._search(runs, *runs.surely_wrong(doubts))
        found = sure.find(self.stop)
        stop = min(self.stop, clock() + _POLISH_SECONDS)
        reader = WitnessReader(
            (sure if found else search).polish(found or witness, list(_wishes(runs)), stop), runs
        )
        if self._can_run() and not runs.undef_flags and (found or not runs.symbols.unsure):
            choose = reader.witness.chooser(runs.new.side.choices)
            for scenario in reader.scenarios:
                if shown := self._replay(scenario, choose, cautious=found is None):
                    return Verdict("refuted", "", shown)
        if found is None:
            if self.padding.masks:
                doubts.append((TRUE, IN_PADDING))
            if runs.objects.hidden and runs.old.calls_unknown:
                doubts.append((TRUE, "an unknown function reaches a private global only if it calls back"))
            if runs.old.shown:
                doubts.append((TRUE, "it depends on where a local happens to be"))
            reasons = (reason for condition, reason in doubts if reader.witness.holds(condition))
            raise GaveUp(next(reasons, "the difference rests on a point on which LLVM's authorities differ"))
        if not (self.padding.masks or _is_beyond_the_interpreter(runs, reader.witness)):
            raise GaveUp(UNCONFIRMED)
        return Verdict("refuted", "", explain(runs, reader))

    def _can_run(self) -> bool:
        """Whether the interpreter does all that the first function may, and only what the second may."""
        old, functions = self.old, [*self.old.functions, *self.new.functions]
        library = [func.name for func in functions if func.is_external and is_library_name(func.name)]
        is_loose = any(
            instr.flags & (ops.NSZ | ops.REWRITING) for func in functions for instr in func.instructions()
        )
        is_unlike = any(old.is_llvm or name not in FUNCTIONS for name in library)
        has_undef = "undef" in self.new.promises  # which the interpreter would take for poison
        return old.promises <= _KEPT_BY_RUNS and not (is_loose or is_unlike or has_undef)

    def try_inputs(self, seconds: float) -> Counterexample | None:
        """Plain runs run more iterations of loops than the unrolling does."""
        stop = clock() + seconds
        for scenario in samples(self.old.func, _SAMPLES) if self._can_run() else ():
            if found := self._replay(scenario, None, cautious=True):
                return found
            if clock() > stop:
                break
        return None

    def _replay(self, scenario: Scenario, choose: Chooser | None, cautious: bool) -> Counterexample | None:
        """If `cautious`, a difference counts only where the first function leaves nothing to choose."""
        before, after = self.old.func, self.new.func
        labels, blurred = self.labels, self.padding.blurred
        observe = (
            lambda module: blurred(scenario.run(before.name, labels[0], module)),
            lambda module: blurred(scenario.run(after.name, labels[1], module, patient=True)),
        )
        try:
            found = confirm(scenario.inputs(before), (before.module, after.module), observe, (None, choose))
            if found and cautious and not is_determined(before.module, observe[0](before.module), observe[0]):
                return None
        except OutOfResources:
            return None
        if found is None:
            return None
        was = replayed(self.old, scenario, labels[0])
        now = replayed(self.new, scenario, labels[1], choose if found.note else None)
        return with_evidence(found, (self.old, self.new), scenario, (was, now))


def _is_beyond_the_interpreter(runs: Runs, witness: Witness) -> bool:
    """It has no undef and no attributes, picks its own addresses, and cannot play an unknown function."""
    names = runs.objects.names.values()
    shows_addresses = runs.universe.placed or runs.old.shown or runs.new.shown
    if runs.objects.heap or shows_addresses or len(set(names)) < len(names):
        return True
    if len({side.subject.func.signature.result_passing for side in runs.sides}) > 1:
        return True
    for side in runs.sides:
        broken = (each.condition for each in (*side.breaches, *side.poisonings) if each.promise is not None)
        if side.subject.is_llvm or side.calls_unknown or witness.holds(any_of(*broken)):
            return True
    return bool(runs.new.subject.promises - _KEPT_BY_RUNS or runs.old.subject.promises - _KEPT_BY_RUNS)


def _wishes(runs: Runs) -> Iterator[Expr]:
    """Pointers into small objects of their own are the easiest to replay, and to read."""
    objects, universe = runs.objects, runs.universe
    stops = [condition for side in runs.sides if side.calls.events for condition in side.stops.values()]
    yield all_of(*map(negate, stops))
    yield negate(objects.is_memory_short)
    yield negate(any_of(*objects.hazards))
    places = objects.read_on_entry
    starts = [at for at, kind in places if kind]
    yield all_of(  # a pointer in memory has one object, in all its bytes
        *(
            z3.And(
                objects.outside(at).object != 0,
                objects.outside(moved(at, n)).object == objects.outside(at).object,
            )
            for at in starts
            for n in range(universe.pointer_bits // 8)
        )
    )
    pointers = [value for value in universe.inputs if value.type is PTR]
    reached = [p.object for p in pointers] + [objects.outside(at).object for at in starts]

    def are_small(most: int) -> Expr:
        return all_of(
            *(z3.Or(z3.ULE(each, objects.named), z3.ULE(universe.size(each), most)) for each in reached)
        )

    yield are_small(4096)
    yield all_of(*(z3.UGT(each, objects.named) for each in reached))
    yield all_of(*(objects.outside(at).poison == 0 for at, _ in places))
    yield from (are_small(64), are_small(16), all_of(*(p.term == 0 for p in pointers)))
    yield all_of(*(universe.base(p.object) & 15 == 0 for p in pointers))
    if len(pointers) > 1:
        yield z3.Distinct([p.object for p in pointers])
    yield all_of(*(choice.variable == zero(choice.variable.sort()) for choice in runs.new.side.choices))
    yield from (z3.Not(flag) for flags in runs.undef_flags.values() for flag in flags[:4])
    yield from simplicity(universe.inputs)
