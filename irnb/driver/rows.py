"""What a row of the back end's table is, and what it works on."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING

from irnb.ir.function import Form, Function
from irnb.support.diagnostics import Diagnostic, Error

if TYPE_CHECKING:
    from irnb.codegen.emit.assembler import Code, Draft
    from irnb.codegen.mir.instructions import MFunction
    from irnb.codegen.regalloc import Allocation
    from irnb.codegen.target import Target


class StepError(Error):
    """A step of the back end crashed, or left a function unsound."""

    step = ""

    @classmethod
    def of(cls, step: str, diagnostics: Iterable[Diagnostic]) -> StepError:
        error = cls(diagnostics)
        error.step = step
        return error


class BackEndForm(Enum):
    """The forms that a function has after the IR's own three."""

    LOWERED = "lowered IR"  # SSA, which may also use the back end's own opcodes and the stack arguments
    MACHINE = "machine IR"  # the target's instructions, on virtual registers
    ALLOCATED = "allocated machine IR"  # each register has its place, and moves do the work of the phis
    ASSEMBLY = "assembly"
    BYTES = "bytes"


@dataclass(eq=False)
class Unit:
    """One function on its way through the back end. `func` is a copy, which the lowerings edit.

    Each of the last four fields is filled in by the step that gives its form.
    """

    func: Function
    target: Target
    registers: int | None = None  # how many of each kind the allocator may use
    machine: MFunction = field(init=False)
    allocation: Allocation = field(init=False)
    draft: Draft = field(init=False)
    code: Code = field(init=False)


@dataclass(frozen=True, slots=True, eq=False)
class BackEndPass:
    """A step of the back end, which takes a function in one of `forms` and `gives` it in another.

    `reason` is what a trace says of a change that brings no reason of its own. An `optional` step
    only improves the code, which must be right without it too.
    """

    name: str
    forms: tuple[Form | BackEndForm, ...]
    gives: BackEndForm
    run: Callable[[Unit], object]
    help: str
    reason: str
    optional: bool = False
    applies: Callable[[Target], bool] = lambda _: True

    @property
    def allocates(self) -> bool:
        return self.gives is BackEndForm.ALLOCATED and BackEndForm.MACHINE in self.forms
