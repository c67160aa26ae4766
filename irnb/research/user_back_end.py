"""`@irnb.machine_pass`: a Python function as a step of the back end."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias, overload

from irnb.codegen.custom.checks import Invariants
from irnb.codegen.custom.editing import MachineFunction
from irnb.codegen.mir.printer import Printer
from irnb.codegen.mir.shrinkwrap import confirm_frameless
from irnb.codegen.mir.verifier import verify_machine
from irnb.codegen.regalloc.checker import check_allocation
from irnb.codegen.target import target_named
from irnb.driver.own_steps import OwnStep, blamed
from irnb.driver.rows import BackEndForm, BackEndPass, Unit
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.passes.base import ModulePass
from irnb.support.diagnostics import Diagnostic, Error
from irnb.support.names import spell
from irnb.support.users_code import name_of, start_of, users_code

UsersFunction: TypeAlias = Callable[[Any], object]


class BackEndStep:
    """A machine pass or an allocator. It goes anywhere in a list of passes."""

    def __init__(self, function: UsersFunction, step: OwnStep) -> None:
        self.name, self.__doc__ = step.row.name, function.__doc__
        self._function, self._step = function, step

    def __repr__(self) -> str:
        return f"<{'allocator' if self._step.row.allocates else 'machine pass'} {self.name}>"

    def __call__(self, subject: object) -> object:
        """So that one of the user's steps can build on another."""
        if isinstance(subject, Module | Function):
            hint = f'write irnb.compile(irnb.optimize(module, ["O2", {self.name}]))'
            raise Error(
                f"{self.name} is a step of the back end, and cannot take {type(subject).__name__}", hint=hint
            )
        return self._function(subject)

    def as_pass(self) -> ModulePass:
        return self._step.as_pass()


Decorator: TypeAlias = Callable[[UsersFunction], BackEndStep]


@overload
def machine_pass(
    edit: UsersFunction, /, *, allocated: bool = False, target: str | None = None
) -> BackEndStep: ...
@overload
def machine_pass(*, allocated: bool = False, target: str | None = None) -> Decorator: ...
def machine_pass(
    edit: UsersFunction | None = None, /, *, allocated: bool = False, target: str | None = None
) -> BackEndStep | Decorator:
    """Make a step of a function that edits one machine function in place.

    It runs after instruction selection, or with `allocated`, after register allocation. With a
    `target`, it runs for that one only.
    """
    only = None if target is None else target_named(target).name
    if edit is None:
        return partial(machine_pass, allocated=allocated, target=only)
    form = BackEndForm.ALLOCATED if allocated else BackEndForm.MACHINE
    name, help_ = described(edit, "a machine pass")
    run = partial(blamed, name, partial(_edit, edit, bool(allocated)))
    row = BackEndPass(
        name,
        (form,),
        form,
        run,
        help_,
        f"{name} changed it",
        True,
        lambda chosen: only in (None, chosen.name),
    )
    return BackEndStep(edit, OwnStep(row))


def described(function: UsersFunction, kind: str) -> tuple[str, str]:
    if not callable(function):
        raise Error(f"{kind} is made of a function, not of {type(function).__name__}")
    return name_of(function), inspect.getdoc(function) or ""


def _edit(edit: UsersFunction, is_allocated: bool, unit: Unit) -> None:
    machine, target = unit.machine, unit.target
    what = f"the machine pass {name_of(edit)}, on @{spell(machine.name)}"
    invariants, func = Invariants(machine), MachineFunction(machine, target, is_allocated, name_of(edit))
    with users_code(edit, what):
        returned = edit(func)
    if inspect.isgenerator(returned):
        raise Error(f"{what}, must edit the function that it is given", start_of(edit))
    printer = Printer(machine, target.register_names)
    problems = verify_machine(machine, printer, is_allocated)
    problems += map(Diagnostic, invariants.violations(printer, is_allocated))
    if problems:
        raise Error([Diagnostic(f"{what}, left the function unsound", start_of(edit)), *problems])
    if is_allocated:
        check_values(edit, what, unit)


def check_values(function: UsersFunction, what: str, unit: Unit) -> None:
    confirm_frameless(unit.machine, unit.target.callee_saved)
    try:
        check_allocation(unit.machine, unit.target)
    except Error as error:
        raise Error([Diagnostic(f"{what}, lost a value", start_of(function)), *error.diagnostics]) from None
