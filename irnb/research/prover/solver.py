"""Questions to Z3 within a time limit, and the witnesses that it answers with."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final

import z3

from irnb.ir.semantics import floats
from irnb.ir.semantics.meaning import HIGH, POISON, Datum
from irnb.ir.types import PTR, ByteType, FloatType
from irnb.research.behaviour.nondeterminism import Chooser
from irnb.research.limits import checked_timeout
from irnb.research.prover.universe import Choice, Universe
from irnb.research.prover.values import FALSE, Expr, Scalar, all_of
from irnb.runtime.clocks import clock_of_this_thread

# Terms are built in Z3's global context, which only one thread may use at a time.
Z3_LOCK: Final = threading.RLock()
_MEGABYTES = 1500

_QUICK_SECONDS = 0.4
_POLL_SECONDS = 0.02


def clock() -> float:
    """This thread's processor time, so that a verdict does not depend on what else is running."""
    return clock_of_this_thread()()


def _allow_release_from_any_thread(context: z3.Context) -> z3.Context:
    """The garbage collector frees terms on whichever thread it runs, without `Z3_LOCK`."""
    z3.Z3_enable_concurrent_dec_ref(context.ref())
    return context


_allow_release_from_any_thread(z3.main_ctx())


class GaveUp(Exception):  # noqa: N818
    """Z3 found neither an answer nor that there is none. The message says why."""


@dataclass(frozen=True, slots=True)
class Witness:
    """Values for the unknowns of a formula."""

    model: z3.ModelRef

    def integer(self, term: Expr) -> int:
        return int(self.model.eval(term, model_completion=True).as_long())

    def holds(self, condition: Expr) -> bool:
        return bool(z3.is_true(self.model.eval(condition, model_completion=True)))

    def datum(self, value: Scalar, universe: Universe) -> Datum:
        """As the interpreter holds it."""
        if isinstance(value.type, ByteType):
            return self.integer(value.poison) << HIGH | self.integer(value.term & ~value.poison)
        if self.holds(value.poison):
            return POISON
        if isinstance(value.type, FloatType):
            if self.holds(z3.fpIsNaN(value.term)):
                return float("nan")
            return floats.from_bits(self.integer(z3.fpToIEEEBV(value.term)), value.type.bits)
        if value.type is PTR and (object_ := self.integer(value.object)):
            return object_ << HIGH | self.integer(universe.base(value.object) + value.term)
        return self.integer(value.term)

    def chooser(self, choices: Sequence[Choice]) -> Chooser | None:
        """How to freeze as this witness does, or None if that is with zeros."""
        chosen: dict[tuple[str, int | str], list[int]] = {}
        for choice in choices:
            if choice.kind == "frozen" and z3.is_bv(choice.variable):
                chosen.setdefault(choice.site, []).append(self.integer(choice.variable))

        def choose(function: str, site: int | str, leaf: int) -> int:
            made = chosen.get((function, site), [0])
            return made[min(leaf, len(made) - 1)]

        return choose if any(map(any, chosen.values())) else None


class Solver:
    """Each has a context of its own, so that earlier questions do not colour its answers.

    One that `prefers_circuits` soon turns a formula into an and-inverter graph, where equal gates
    merge. That suits floats and bit fields, and not the algebra of sums and products.
    """

    def __init__(self, seconds: float, prefers_circuits: bool = False) -> None:
        self._deadline = clock() + checked_timeout(seconds)
        self._context = _allow_release_from_any_thread(z3.Context())
        self._quick = z3.Then("simplify", "smt", ctx=self._context)
        self._thorough = z3.Tactic("default", self._context)
        if prefers_circuits:
            steps = ("fpa2bv", "propagate-values", "simplify", "ackermannize_bv", "bit-blast", "aig", "sat")
            circuit = z3.Then("simplify", *steps, "fail-if-undecided", ctx=self._context)
            self._thorough = z3.OrElse(circuit, self._thorough, ctx=self._context)
        self._quick_seconds = _QUICK_SECONDS / 8 if prefers_circuits else _QUICK_SECONDS

    @property
    def seconds_left(self) -> float:
        return self._deadline - clock()

    def satisfy(self, formula: Expr, seconds: float) -> Witness | None:
        if formula is FALSE or z3.is_false(z3.simplify(formula, mul2concat=True)):
            return None
        # Each of Z3's two engines takes minutes over some formulas that the other settles at once.
        stop, formula = clock() + seconds, formula.translate(self._context)
        try:
            return self._check(self._quick, formula, min(seconds / 3, self._quick_seconds))
        except GaveUp:
            return self._check(self._thorough, formula, stop - clock())

    def _check(self, tactic: z3.Tactic, formula: Expr, seconds: float) -> Witness | None:
        if seconds <= 0:
            raise GaveUp("Z3 ran out of time")
        solver = tactic.solver()
        solver.set(max_memory=_MEGABYTES)
        solver.add(formula)
        finished, overdue, solving_time = threading.Event(), threading.Event(), clock_of_this_thread()
        stop = solving_time() + seconds

        def watch() -> None:
            while not finished.wait(_POLL_SECONDS):
                if solving_time() > stop:
                    overdue.set()
                    solver.interrupt()

        watchdog = threading.Thread(target=watch, daemon=True)
        watchdog.start()
        try:
            answer = solver.check()
        except z3.Z3Exception:
            raise GaveUp("Z3 ran out of memory") from None
        finally:
            finished.set()
            watchdog.join()
        if answer != z3.unknown:
            return Witness(solver.model().translate(z3.main_ctx())) if answer == z3.sat else None
        if overdue.is_set():
            raise GaveUp("Z3 ran out of time")
        reason = solver.reason_unknown()
        if "keyboard" in reason or "canceled" in reason:  # Z3 catches the signal itself
            raise KeyboardInterrupt
        raise GaveUp("Z3 ran out of memory" if "memory" in reason else "Z3 gave up")


def simplicity(inputs: Sequence[Scalar]) -> Iterator[Expr]:
    """Wishes that make a counterexample easy to read, the most important first."""
    clean = [
        value.poison == 0 if isinstance(value.type, ByteType) else z3.Not(value.poison) for value in inputs
    ]
    yield from [all_of(*clean), *clean[:8]]
    for limit in (100, 4, 1):
        small = [_is_small(value, limit) for value in inputs if value.type.bits > 7]
        yield from [all_of(*small), *small[:4]]


def _is_small(value: Scalar, limit: int) -> Expr:
    term = value.term
    if not isinstance(value.type, FloatType):
        return z3.And(term >= -limit, term <= limit)
    bound = z3.FPVal(limit, term.sort())
    return z3.And(z3.fpLEQ(z3.fpAbs(term), bound), z3.fpRoundToIntegral(z3.RTZ(), term) == term)
