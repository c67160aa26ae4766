"""Loops, their induction variables and their trip counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

from irnb.analysis import induction
from irnb.analysis.evolution import Assumption, Evolution, Holds, Linear, Recurrence
from irnb.analysis.induction import Induction, entry_and_latch
from irnb.analysis.loops import Loop, loop_forest
from irnb.analysis.queries.base import FunctionFacts, with_definitions
from irnb.ir import ops
from irnb.ir.edit.arguments import require, require_block, require_ssa
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Instr
from irnb.ir.values import Value
from irnb.support.diagnostics import Error


class Loops(FunctionFacts, Sequence[Loop]):
    """The loops that the function had when this was made, each before those inside it."""

    title = "loops"

    def __init__(self, func: Function) -> None:
        super().__init__(func)
        self._loops = loop_forest(func).loops

    def __len__(self) -> int:
        return len(self._loops)

    @overload
    def __getitem__(self, index: int) -> Loop: ...
    @overload
    def __getitem__(self, index: slice) -> list[Loop]: ...
    def __getitem__(self, index: int | slice) -> Loop | list[Loop]:
        return self._loops[index]

    def around(self, block: Block) -> list[Loop]:
        """The loops that hold a block, outermost first."""
        return loop_forest(self.function).around(self._block(block))

    def notes(self) -> dict[Block | Instr, str]:
        notes: dict[Block | Instr, str] = {}
        for loop in loop_forest(self.function).loops:
            notes[loop.header] = f"depth {loop.depth}" + (", irreducible" if loop.irreducible else "")
            if self.function.form is Form.SSA:
                notes[loop.header] += f", trip count {trip_count(loop)}"
                notes |= {phi: str(found) for phi in loop.header.phis if (found := recurrence(phi.reg, loop))}
        return notes


@dataclass(frozen=True, slots=True)
class TripCount:
    """How often a loop's latch runs, each time that the loop is entered.

    `most` is a constant bound. It is also the `number` if the loop has no other way out.
    """

    number: int | None = None
    most: int | None = None
    formula: str = "unknown"

    def __str__(self) -> str:
        return self.formula


def loops(func: Function) -> Loops:
    """Every loop, inner ones too, each before those inside it."""
    return Loops(func)


def is_invariant(value: Value, loop: Loop) -> bool:
    """Whether a value is defined outside the loop."""
    return induction.is_invariant(
        require(value, Value, "is_invariant", "a value"), _now(loop, "is_invariant")
    )


def inductions(loop: Loop) -> list[Induction]:
    """The phis to which each iteration adds an invariant. A loop with several entries or latches has none."""
    return induction.inductions(_now(loop, "inductions"))


def recurrence(value: Value | Linear, loop: Loop) -> Recurrence | None:
    """An integer or pointer as `start + k * step` in iteration k, if it is certain to be that or poison.

    The `start` of an inner loop's recurrence may stand for the value.
    """
    require(value, (Value, Linear), "recurrence", "a value")
    loop = _now(loop, "recurrence")
    if entry_and_latch(loop) is None:
        return None
    found = Evolution(loop).of(value) if isinstance(value, Value) else Evolution(loop).of_sum(value)
    if found is None or not found.assumptions:
        return found
    most = trip_count(loop).most
    # Unless its test is in the latch, the header runs once more than the latch.
    extra = 0 if Evolution(loop).trip_count else 1
    is_certain = most is not None and all(_holds(each, most + extra) for each in found.assumptions)
    return Recurrence(found.start, found.step) if is_certain else None


def trip_count(loop: Loop) -> TripCount:
    """By the test in its latch, or else in its header."""
    loop = _now(loop, "trip_count")
    if entry_and_latch(loop) is None:
        return TripCount()
    evolution = Evolution(loop)
    test = evolution.latch if evolution.trip_count else loop.header
    tests = evolution.count_of(test)
    if tests is None:
        return TripCount()
    skipped = (
        0 if test is evolution.latch else 1
    )  # a test that fails in the header keeps the latch from running
    is_exact = len(loop.exits) == 1
    verdicts = {each: _holds(each, tests.number) for each in tests.assumptions}
    if False in verdicts.values():
        return TripCount()
    bound = "" if is_exact else "at most "
    if tests.number is not None and all(verdicts.values()):
        count = tests.number - skipped
        return TripCount(count if is_exact else None, count, f"{bound}{count}")
    if tests.stride == 1:
        formula = str(tests.distance + 1 - skipped)
    else:
        formula = f"({tests.distance}) / {tests.stride}" + ("" if skipped else " + 1")
    conditions = " and ".join(_spell(each) for each, verdict in verdicts.items() if verdict is None)
    return TripCount(formula=f"{bound}{formula}, if {conditions}" if conditions else bound + formula)


def _now(loop: Loop, user: str) -> Loop:
    """The loop that has the same header now, since the blocks may have changed."""
    header = require_block(require(loop, Loop, user, "a loop").header, user)
    func = with_definitions(require_ssa(header.func, user), user)
    found = loop_forest(func).innermost[header.id]
    if found is None or found.header is not header:
        raise Error(f"{header} is no longer the header of a loop", hint="call loops again after an edit")
    return found


def _holds(assumption: Assumption, iterations: int | None) -> bool | None:
    """None if only a run can tell."""
    if isinstance(assumption, Holds):
        left, right, op = assumption.left, assumption.right, assumption.op
        if left.terms or right.terms:
            return None
        a, b = (_read(each, op in ops.SIGNED_COMPARISONS) for each in (left, right))
        if op is ops.UREM:
            return a % b == 0
        if op in (ops.SGT, ops.SGE, ops.UGT, ops.UGE):
            a, b = b, a
        return a < b if op in (ops.SLT, ops.ULT, ops.SGT, ops.UGT) else a <= b
    if assumption.start.terms or iterations is None:
        return None
    last = _read(assumption.start, assumption.signed) + (iterations - 1) * assumption.step
    return last == _read(Linear(assumption.start.bits, last), assumption.signed)


def _read(number: Linear, signed: bool) -> int:
    return number.constant if signed else number.constant % (1 << number.bits)


def _spell(assumption: Assumption) -> str:
    if not isinstance(assumption, Holds):
        return f"{{{assumption.start}, +, {assumption.step}}} does not wrap"
    if assumption.op is ops.UREM:
        return f"{assumption.right} divides {assumption.left}"
    return f"{assumption.op}({assumption.left}, {assumption.right})"
