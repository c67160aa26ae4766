"""Does one function refine another? Results, memory, traps and external calls all count."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import z3

from irnb.ir.function import Function
from irnb.ir.types import PTR, Type
from irnb.research.latitude import Chooser
from irnb.research.outcome import is_determined, symbols_reached
from irnb.research.prover.declared import as_declared
from irnb.research.prover.execution import Execution
from irnb.research.prover.memory import Objects, moved
from irnb.research.prover.replay import UNCONFIRMED, confirm
from irnb.research.prover.scenarios import Scenario, from_witness, samples
from irnb.research.prover.solver import Z3_LOCK, GaveUp, Solver, clock
from irnb.research.prover.universe import Side, Universe
from irnb.research.prover.values import (
    FALSE,
    OBJECT_BITS,
    OUTSIDE,
    TRUE,
    Expr,
    Scalar,
    Unsupported,
    all_of,
    any_of,
    betrays,
    build,
    leaves,
    negate,
    resize,
)
from irnb.research.verdict import Counterexample, Verdict

_SAMPLES = 60


def prove_refinement(before: Function, after: Function, unroll: int, seconds: float) -> Verdict:
    with Z3_LOCK:
        try:
            verdict = _Comparison(before, after, unroll, Solver(seconds)).decide()
        except (GaveUp, Unsupported) as reason:
            verdict = Verdict("unknown", f"since {reason}")
        except RecursionError:
            verdict = Verdict("unknown", "since it copies memory through too many steps")
    if verdict.status in ("bounded", "unknown") and (found := _try_inputs(before, after, seconds / 4)):
        return Verdict("refuted", "by a test", found)
    return verdict


def _try_inputs(before: Function, after: Function, seconds: float) -> Counterexample | None:
    """Plain runs go further round loops than the unrolling does."""
    stop = clock() + seconds
    for scenario in samples(before, _SAMPLES):
        if found := _replay(scenario, before, after, None, cautious=True):
            return found
        if clock() > stop:
            break
    return None


def _replay(
    scenario: Scenario, before: Function, after: Function, choose: Chooser | None, cautious: bool
) -> Counterexample | None:
    """If `cautious`, a difference counts only where `before` leaves nothing to choose."""
    observe = partial(scenario.run, before.name), partial(scenario.run, after.name, patient=True)
    found = confirm(scenario.inputs(before), (before.module, after.module), observe, (None, choose))
    if found and cautious and not is_determined(before.module, observe[0](before.module), observe[0]):
        return None
    return found and as_declared(found, before)


class _Comparison:
    def __init__(self, before: Function, after: Function, unroll: int, solver: Solver) -> None:
        self.before, self.after, self.unroll, self.solver = before, after, unroll, solver
        self.stop = clock() + solver.seconds_left
        self.universe = universe = Universe(before.module.layout.bits(PTR))
        self.objects = objects = Objects(universe)
        self.old = Execution(Side(universe, "before"), objects, before.module, unroll, self.stop)
        self.new = Execution(Side(universe, "after"), objects, after.module, unroll, self.stop)
        for execution, func in ((self.old, before), (self.new, after)):
            for name in symbols_reached(func):
                execution.declare(name)
        self.args = [build(param.type, self._input) for param in before.params]
        self.returns, self.result = self.old.call(before, self.args, TRUE)
        self.new_returns, self.new_result = self.new.call(after, self.args, TRUE)
        for execution in (self.old, self.new):
            if execution.memory.leaked and (execution.events or execution.memory.goes_wild):
                raise Unsupported("the address of a local may be known outside the function")
        # One byte, anywhere but on the stack, stands for all of memory.
        object_ = resize(z3.BitVec("probe.object", OBJECT_BITS - 1), OBJECT_BITS)
        self.probe = Scalar(
            PTR, z3.BitVec("probe", universe.pointer_bits), FALSE, object_, frozenset({OUTSIDE})
        )

    def _check_globals(self) -> None:
        """The formula knows what a global holds only where a constant without addresses is read by name.

        Everywhere else, both sides are taken to hold the same. That must then be so.
        """
        modules, layout = (self.before.module, self.after.module), self.before.module.layout
        contents = [
            {
                name: each.globals[name].contents(layout)
                for name in self.objects.symbols
                if name in each.globals
            }
            for each in modules
        ]
        pointed_at = {
            target.name for side in contents for each in side.values() for _, target in each.addresses
        }
        goes_out = any(
            leaf.type is PTR for result in (self.result, self.new_result) for leaf in leaves(result)
        )
        for name in contents[0]:
            old, new = contents[0][name], contents[1].get(name, contents[0][name])
            if (old.data.rstrip(b"\0"), old.addresses) == (new.data.rstrip(b"\0"), new.addresses):
                continue
            is_table = modules[0].globals[name].constant and not old.addresses and not new.addresses
            if not is_table or goes_out or name in pointed_at or self._may_lose_track(name):
                raise Unsupported(f"the two sides define @{name} differently")

    def _may_lose_track(self, name: str) -> bool:
        id_ = self.objects.symbols[name]
        return any(
            side.events or side.memory.goes_wild or id_ in side.memory.stored for side in (self.old, self.new)
        )

    def _input(self, type_: Type) -> Scalar:
        value = self.universe.new_input(type_)
        if type_ is not PTR:
            return value
        # Null, or a wild address, is then a pointer that is outside its object.
        self.universe.axioms.append(value.object != 0)
        return Scalar(PTR, value.term, value.poison, value.object, frozenset({OUTSIDE}))

    def decide(self) -> Verdict:
        old, new, universe = self.old, self.new, self.universe
        followed = negate(any_of(old.cut, new.cut))
        wrong = any_of(
            all_of(followed, negate(old.undefined), self._ends_differently()), *self._calls_differently()
        )
        witness = self.solver.refute(
            universe, wrong, old.side.choices, new.side.choices, self.stop, self._wishes()
        )
        if witness is not None:
            choose = witness.chooser(new.side.choices)
            for scenario in from_witness(witness, self.objects, self.before, self.args):
                if found := _replay(scenario, self.before, self.after, choose, cautious=old.shows_stack):
                    return Verdict("refuted", "", found)
            raise GaveUp(UNCONFIRMED)
        self._check_globals()
        if not (old.repeats or new.repeats) and followed is TRUE:
            return Verdict("proved", "for all inputs")
        if followed is FALSE or (followed is not TRUE and not self._is_possible(followed)):
            raise GaveUp(f"no run ends within {self.unroll} rounds of each loop")
        reason = (
            f"to {self.unroll} rounds of each loop" if followed is not TRUE else "to loops that constants end"
        )
        return Verdict("bounded", reason, unroll=self.unroll)

    def _is_possible(self, condition: Expr) -> bool:
        return (
            self.solver.satisfy(z3.And(condition, *self.universe.axioms), self.solver.seconds_left)
            is not None
        )

    def _ends_differently(self) -> Expr:
        old, new = self.old, self.new
        found = [new.undefined, old.memory.calls != new.memory.calls, old.memory.torn, new.memory.torn]
        found += [
            all_of(guard, negate(new.traps.get(message, FALSE))) for message, guard in old.traps.items()
        ]
        differs = negate(self.new_returns)
        if self.returns is not FALSE and self.new_returns is not FALSE:
            memory = self._memory_differs(len(old.memory.log), len(new.memory.log))
            differs = any_of(differs, betrays(self.result, self.new_result), memory)
        return any_of(*found, all_of(self.returns, differs))

    def _memory_differs(self, old_writes: int, new_writes: int) -> Expr:
        if not self.old.memory.log and not self.new.memory.log:
            return FALSE
        return self.old.memory.cell(self.probe, old_writes).betrays(
            self.new.memory.cell(self.probe, new_writes)
        )

    def _calls_differently(self) -> Iterator[Expr]:
        """An external function may never return, so nothing undefined after it excuses a wrong call."""
        for call in self.old.events:
            twins = []
            for other in self.new.events:
                if clock() > self.stop:
                    raise GaveUp("the function is too long to follow in the time given")
                types = [[leaf.type for leaf in leaves(each.args)] for each in (call, other)]
                if (
                    call.name == other.name
                    and types[0] == types[1]
                    and not z3.is_false(same := z3.simplify(call.number == other.number))
                ):
                    differs = any_of(
                        betrays(call.args, other.args), self._memory_differs(call.writes, other.writes)
                    )
                    twins.append(all_of(other.guard, same, negate(any_of(other.undefined, differs))))
            yield all_of(call.guard, negate(any_of(call.undefined, self.old.cut, self.new.cut, *twins)))

    def _wishes(self) -> list[Expr]:
        """Pointers into small objects of their own are the easiest to replay, and to read."""
        objects, size = self.objects, self.universe.size
        pointers = [value for value in self.universe.inputs if value.type is PTR]
        places = [at for at, _ in objects.read_on_entry]
        reached = [p.object for p in pointers] + [
            objects.outside(at).object for at, kind in objects.read_on_entry if kind
        ]
        wishes = [
            all_of(*(z3.Or(z3.ULE(each, len(objects.symbols)), z3.ULE(size(each), most)) for each in reached))
            for most in (4096, 64, 16)
        ]
        wishes.insert(1, all_of(*(z3.UGT(each, len(objects.symbols)) for each in reached)))
        wishes.insert(2, all_of(*(objects.outside(at).poison == 0 for at in places)))
        wishes.append(all_of(*(p.term == 0 for p in pointers)))
        whole = [
            z3.And(
                objects.outside(at).object != 0,
                objects.outside(moved(at, n)).object == objects.outside(at).object,
            )
            for at, kind in objects.read_on_entry
            for n in range(self.before.module.layout.pointer_size if kind else 0)
        ]
        wishes.insert(0, all_of(*whole))  # a pointer in memory has one object, in all its bytes
        if len(pointers) > 1:
            wishes.append(z3.Distinct([p.object for p in pointers]))
        return [negate(any_of(*objects.hazards)), *wishes]
