"""Run the back end's rows one at a time, and time, verify and keep what each one does."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

from irnb.codegen.emit.listing import assembly_listing, encoded_listing
from irnb.codegen.emit.verifier import verify_assembly, verify_encoding
from irnb.codegen.mir.printer import Listing, Printer, Row
from irnb.codegen.mir.verifier import verify_machine
from irnb.codegen.regalloc.checker import check_allocation
from irnb.codegen.target import Target
from irnb.driver.back_end import check_options
from irnb.driver.lowered import LoweredModules
from irnb.driver.own_steps import rows_of
from irnb.driver.rows import BackEndForm, BackEndPass, StepError, Unit
from irnb.driver.table import BACK_END
from irnb.driver.trace import Step
from irnb.ir.checks.verifier import verify_function
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.passes.base import Change
from irnb.support.diagnostics import Diagnostic, Error

Shown: TypeAlias = Function | Listing


@dataclass(frozen=True, slots=True)
class MachineModule:
    """The listings of all functions after one step. It prints, and is indexed by name, as a module is."""

    functions: dict[str, Listing]

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self)) + "\n"

    def __iter__(self) -> Iterator[Listing]:
        return iter(self.functions.values())

    def __contains__(self, name: str) -> bool:
        return name in self.functions

    def __getitem__(self, name: str) -> Listing:
        if (found := self.functions.get(str(name).removeprefix("@"))) is None:
            raise Error(f"the module defines no function {name}")
        return found

    def size(self) -> int:
        return sum(listing.size() for listing in self)


def rows_for(target: Target, module: Module | None = None) -> list[BackEndPass]:
    """With a module, the user's own steps that it names are among them."""
    return [row for row in (BACK_END if module is None else rows_of(module)) if row.applies(target)]


def trace_back_end(
    module: Module, target: Target, registers: int | None = None
) -> list[Step[Module | MachineModule]]:
    """Each function goes through all the rows by itself. A step gathers what one row made of them all."""
    check_options(module, target, registers)
    lowered = LoweredModules(module)
    histories = [trace_function(func, target, registers, lowered) for func in module]
    steps: list[Step[Module | MachineModule]] = []
    before: Sequence[Shown] = list(module)
    result: Module | MachineModule = module
    for n, row in enumerate(rows_for(target, module)):
        parts = [history[n] for history in histories]
        after = [part.module for part in parts]
        if any(new is not old for old, new in zip(before, after, strict=True)):
            if row.gives is BackEndForm.LOWERED:
                result = lowered.module_of([each for each in after if isinstance(each, Function)])
            else:
                result = MachineModule({each.name: each for each in after if isinstance(each, Listing)})
        changes = tuple(change for part in parts for change in part.changes)
        steps.append(Step(row.name, result, sum(part.seconds for part in parts), changes, row.help))
        before = after
    return steps


def part_for(name: str, steps: Sequence[Step[Module | MachineModule]], given: Module) -> list[Step[Shown]]:
    """One function's share of a module's steps, as `trace_function` would give it."""
    parts: list[Step[Shown]] = []
    before: Shown = given[name]
    for step in steps:
        after = before if _reads_alike(before, step.module[name]) else step.module[name]
        changes = tuple(change for change in step.changes if change.function == name)
        parts.append(Step(step.name, after, step.seconds, changes, step.help))
        before = after
    return parts


def trace_function(
    func: Function, target: Target, registers: int | None = None, lowered: LoweredModules | None = None
) -> list[Step[Shown]]:
    """The steps of one function. Each holds that function alone, in the place of a module."""
    unit = Unit(func.copy(func.module), target, registers)
    observer = _Observer(unit, lowered or LoweredModules(func.module))
    steps: list[Step[Shown]] = []
    before: Shown = func
    for row in rows_for(target, func.module):
        start = time.perf_counter()
        try:
            row.run(unit)
        except Error:
            raise  # a refusal of the program is no fault of the step
        except Exception as error:
            raise _failure(row, f"raised {type(error).__name__}: {error}", []) from error
        seconds = time.perf_counter() - start
        after, problems = observer.look(row)
        if problems:
            raise _failure(row, "left the module unsound", problems)
        after = before if _reads_alike(before, after) else after
        steps.append(Step(row.name, after, seconds, tuple(_changes(row, before, after)), row.help))
        before = after
    return steps


def _reads_alike(first: Shown, second: Shown) -> bool:
    if isinstance(first, Listing) and isinstance(second, Listing) and first.form != second.form:
        return False
    return str(first) == str(second)


def _failure(row: BackEndPass, what: str, problems: list[Diagnostic]) -> StepError:
    return StepError.of(row.name, [Diagnostic(f"the step {row.name} {what}"), *problems])


class _Observer:
    """Prints and verifies a unit, in whichever form it now has."""

    def __init__(self, unit: Unit, lowered: LoweredModules) -> None:
        self._unit, self._lowered = unit, lowered
        self._printer: Printer | None = None

    def look(self, row: BackEndPass) -> tuple[Shown, list[Diagnostic]]:
        unit, target = self._unit, self._unit.target
        if row.gives is BackEndForm.LOWERED:
            func = self._lowered.plain_copy(unit.func)
            return func, verify_function(func)
        if row.gives is BackEndForm.ASSEMBLY:
            return assembly_listing(unit.draft), verify_assembly(unit.draft, unit.machine)
        if row.gives is BackEndForm.BYTES:
            return encoded_listing(unit.code), verify_encoding(unit.code, target.encoding)
        self._printer = printer = self._printer or Printer(unit.machine, target.register_names)
        is_allocated = row.gives is BackEndForm.ALLOCATED
        problems = verify_machine(unit.machine, printer, is_allocated)
        if row.allocates and not problems:
            try:
                check_allocation(unit.machine, target)
            except Error as error:
                problems = error.diagnostics
        return printer.listing(is_allocated), problems


def _changes(row: BackEndPass, before: Shown, after: Shown) -> Iterator[Change]:
    """They are found by comparing, so that no step of the back end has to keep a log."""
    if after is before:
        return
    if isinstance(after, Function):
        assert isinstance(before, Function)
        old, new = ({each.id: str(each) for each in func.instructions()} for func in (before, after))
        changed = [id_ for id_ in old if old[id_] != new.get(id_)] or [id_ for id_ in new if id_ not in old]
        yield from (Change(after.name, row.reason, old.get(id_) or new[id_], id_) for id_ in changed)
    elif isinstance(before, Function):
        for line in after.rows:
            if line.origin is not None and line.note != "parameter":  # which no instruction asked for
                reason = f"{line.note or row.reason}: {line.text.strip()}"
                yield Change(after.name, reason, str(line.origin), line.origin.id)
    else:
        yield from _listing_changes(row, before, after)


def _listing_changes(row: BackEndPass, before: Listing, after: Listing) -> Iterator[Change]:
    def change(line: Row, reason: str) -> Change:
        return Change(after.name, reason, line.text.strip(), line.origin.id if line.origin else None)

    old, new = ({id(line.subject): line for line in each.rows if line.subject} for each in (before, after))
    for key, line in new.items():
        if key not in old and line.is_instruction:
            yield change(line, line.note or row.reason)
        elif key in old and old[key].text != line.text:
            yield change(old[key], row.reason)
    if row.gives is not BackEndForm.ASSEMBLY:  # in which every line is new
        yield from (change(line, row.reason) for key, line in old.items() if key not in new)
    old_labels = [key for key, line in old.items() if line.is_label and key in new]
    new_labels = [key for key, line in new.items() if line.is_label and key in old]
    followed = {key: previous for previous, key in pairwise(old_labels)}
    for previous, key in pairwise(new_labels):
        if followed.get(key) != previous:
            yield change(old[key], f"it now follows {new[previous].text.partition(':')[0]}")
