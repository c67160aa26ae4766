"""A user's own steps of the back end, and the table of rows that results.

They are written in the same list as passes. There, each only notes itself in `Module.back_end`,
and whatever compiles that module later runs it in its place among the built-in rows.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from irnb.codegen.regalloc.checker import check_allocation
from irnb.driver.rows import BackEndForm, BackEndPass, StepError, Unit
from irnb.driver.table import BACK_END
from irnb.ir.module import Module
from irnb.passes.base import ANY_FORM, Log, ModulePass, Pass
from irnb.support.diagnostics import Diagnostic, Error


@dataclass(frozen=True, eq=False)
class OwnStep:
    """The forms of its row say where it runs. It takes the place of the rows that it `replaces`."""

    row: BackEndPass
    replaces: tuple[str, ...] = ()

    def __call__(self, module: Module, log: Log) -> None:
        others = [each for each in own_steps(module) if not (each.row.allocates and self.row.allocates)]
        module.back_end = (*others, self)

    def as_pass(self) -> ModulePass:
        return ModulePass(self.row.name, ANY_FORM, self, self.row.help)


def own_steps(module: Module) -> list[OwnStep]:
    return [each for each in module.back_end if isinstance(each, OwnStep)]


def is_for_back_end(each: Pass) -> bool:
    return isinstance(each.run, OwnStep)


def rows_of(module: Module, table: Sequence[BackEndPass] = BACK_END) -> list[BackEndPass]:
    """The back end that compiles this module: the rows of the table, with its own steps among them."""
    steps = own_steps(module)
    if not steps:
        return list(table)
    replaced = {name for step in steps for name in step.replaces}
    own = [step.row for step in steps]
    rows: list[BackEndPass] = []
    culprit = None  # the last of the user's passes so far
    for row in table:
        if row.name not in replaced:
            rows.append(row if culprit is None else replace(row, run=partial(_after, culprit, row)))
        if row.allocates:
            rows += [each for each in own if each.allocates]
        if row.gives not in row.forms and row.gives is not BackEndForm.LOWERED:  # the form is new
            passes = [each for each in own if each.forms == (row.gives,) == (each.gives,)]
            rows += passes
            culprit = passes[-1] if passes else culprit
    return rows


def _after(culprit: BackEndPass, row: BackEndPass, unit: Unit) -> None:
    """A built-in step trusts its input, so it fails in its own terms on what a machine pass got wrong."""
    try:
        row.run(unit)
        if row.allocates:
            check_allocation(unit.machine, unit.target)
    except Exception as error:
        problems = (
            error.diagnostics
            if isinstance(error, Error)
            else [Diagnostic(f"{type(error).__name__}: {error}")]
        )
        headline = Diagnostic(f"the step {row.name} cannot take what the machine pass {culprit.name} left")
        raise StepError.of(culprit.name, [headline, *problems]) from error


def blamed(name: str, run: Callable[[Unit], None], unit: Unit) -> None:
    """Run a user's step so that `blame` knows whose its errors are."""
    try:
        run(unit)
    except Error as error:
        raise StepError.of(name, error.diagnostics) from error.__cause__
