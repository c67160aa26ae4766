"""`@irnb.allocator`: a Python function as the register allocator, or as its choice of what to spill."""

from __future__ import annotations

import math
from functools import partial
from numbers import Real
from typing import overload

from irnb.codegen import regalloc
from irnb.codegen.custom.allocation import Mistakes, Problem, allocate_by
from irnb.codegen.regalloc.weights import Candidate
from irnb.driver.own_steps import OwnStep, blamed
from irnb.driver.rows import BackEndForm, BackEndPass, Unit
from irnb.research.user_back_end import BackEndStep, Decorator, UsersFunction, check_values, described
from irnb.support.diagnostics import Diagnostic, Error
from irnb.support.names import spell
from irnb.support.users_code import name_of, start_of, users_code


@overload
def allocator(
    choose: UsersFunction, /, *, spills_only: bool = False, coalesce: bool = True
) -> BackEndStep: ...
@overload
def allocator(*, spills_only: bool = False, coalesce: bool = True) -> Decorator: ...
def allocator(
    choose: UsersFunction | None = None, /, *, spills_only: bool = False, coalesce: bool = True
) -> BackEndStep | Decorator:
    """Make a register allocator of a function that maps each of `func.values` to a register, or to None.

    Values that a phi or a copy joins come as one where they can share a place, unless `coalesce` is
    false. With `spills_only`, the built-in allocator stays, and the function gives it the weight of
    each candidate: of two that want one register, the lighter is spilled.
    """
    if spills_only and not coalesce:
        raise Error("the built-in allocator always coalesces, so spills_only cannot go with coalesce=False")
    if choose is None:
        return partial(allocator, spills_only=spills_only, coalesce=coalesce)
    name, help_ = described(choose, "an allocator")
    run = partial(_weigh_spills, choose) if spills_only else partial(_allocate, choose, coalesce)
    reason = "its values have been given their places"
    row = BackEndPass(
        name, (BackEndForm.MACHINE,), BackEndForm.ALLOCATED, partial(blamed, name, run), help_, reason
    )
    # Shrink-wrapping bars some registers from some blocks, which only the built-in allocator can work around.
    return BackEndStep(choose, OwnStep(row, ("allocate",) if spills_only else ("shrink-wrap", "allocate")))


def _allocate(choose: UsersFunction, coalesces: bool, unit: Unit) -> None:
    what = f"the allocator {name_of(choose)}, on @{spell(unit.func.name)}"

    def ask(problem: Problem) -> object:
        with users_code(choose, what):
            return choose(problem)

    try:
        unit.allocation = allocate_by(ask, unit.machine, unit.target, unit.registers, coalesces)
    except Mistakes as error:
        raise Error([Diagnostic(f"{what}, made a mistake", start_of(choose)), *error.diagnostics]) from None
    check_values(choose, what, unit)


def _weigh_spills(weigh: UsersFunction, unit: Unit) -> None:
    what = f"the allocator {name_of(weigh)}, on @{spell(unit.func.name)}"

    def ask(candidate: Candidate) -> float:
        with users_code(weigh, what):
            weight = weigh(candidate)
        if not isinstance(weight, Real) or math.isnan(weight):
            raise Error(
                f"{what}, gave {weight!r}", start_of(weigh), "return the candidate's weight, as a number"
            )
        return float(weight)

    unit.allocation = regalloc.allocate(unit.machine, unit.target, unit.registers, ask)
    check_values(weigh, what, unit)
