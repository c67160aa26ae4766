"""The back end's steps, in order."""

from __future__ import annotations

import os

from irnb.backend.arrange import arrange
from irnb.backend.assembler import Code, Draft
from irnb.backend.legalize import legalize
from irnb.backend.regalloc import Allocation, allocate
from irnb.backend.regalloc.checker import check_allocation
from irnb.backend.shrinkwrap import choose_frameless, confirm_frameless
from irnb.backend.target import Target
from irnb.ir.function import Function


def compile_function(func: Function, target: Target, registers: int | None = None) -> tuple[Code, Allocation]:
    """Machine code for a function, which is left as it is. `registers` limits the allocator."""
    draft, allocation = draft_function(func, target, registers)
    return draft.assemble(), allocation


def draft_function(func: Function, target: Target, registers: int | None = None) -> tuple[Draft, Allocation]:
    """Every step but the last.

    Setting IRNB_CHECK in the environment has each allocation checked, as the tests do.
    """
    func = func.copy(func.module)
    legalize(func, target)
    machine = target.selector(target, func).run()
    choose_frameless(machine)
    allocation = allocate(machine, target, registers)
    confirm_frameless(machine, target.callee_saved)
    if os.environ.get("IRNB_CHECK"):
        check_allocation(machine, target)
    items, tables = target.emitter(target, func.module, machine, arrange(machine)).run()
    return Draft(func.name, items, tables, target.encoding), allocation
