"""The back end's steps, in order."""

from __future__ import annotations

import os
from collections.abc import Callable

from irnb.codegen.emit.assembler import Code, Draft
from irnb.codegen.lower import legalize
from irnb.codegen.mir.block_layout import arrange
from irnb.codegen.mir.instructions import MFunction
from irnb.codegen.mir.shrinkwrap import choose_frameless, confirm_frameless
from irnb.codegen.object.linker import MOST_BYTES
from irnb.codegen.regalloc import Allocation, allocate
from irnb.codegen.regalloc.checker import check_allocation
from irnb.codegen.target import Target
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.support.diagnostics import Error
from irnb.support.names import spell


def compile_module(
    module: Module,
    target: Target,
    registers: int | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> tuple[list[Code], int]:
    """The code of each function, and how many values were spilled in all."""
    drafts, spills, done, total = [], 0, 0, module.size()
    for func in module:
        if progress is not None:
            progress(target.name, done / total)
            done += func.size()
        draft, allocation = draft_function(func, target, registers)
        drafts.append(draft)
        spills += allocation.spills
        allocation.discard()
    return [draft.assemble() for draft in drafts], spills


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
    machine = target.select(target, func)
    _check_frame(func, machine)
    choose_frameless(machine)
    allocation = allocate(machine, target, registers)
    confirm_frameless(machine, target.callee_saved)
    if os.environ.get("IRNB_CHECK"):
        check_allocation(machine, target)
    order = arrange(machine)
    for block in order:
        target.peephole(block.instrs)
    items, tables = target.emit(target, func.module, machine, order)
    return Draft(func.name, items, tables, target.encoding), allocation


def _check_frame(func: Function, machine: MFunction) -> None:
    """An offset from the stack pointer has 32 bits, and must reach the caller's arguments too."""
    incoming = sum(param.passing.byval or 0 for param in func.signature.params)
    if incoming + machine.outgoing_size + sum(slot.size + slot.align for slot in machine.slots) > MOST_BYTES:
        raise Error(
            f"the locals and stack arguments of @{spell(func.name)} do not fit in 2 GB", func.location
        )
