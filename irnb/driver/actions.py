"""What the rows from selection onwards do: each calls `irnb.codegen`, and keeps the result in the unit."""

from __future__ import annotations

from irnb.codegen import regalloc
from irnb.codegen.emit.assembler import Draft
from irnb.codegen.mir.block_layout import order_blocks
from irnb.codegen.mir.shrinkwrap import choose_frameless, confirm_frameless
from irnb.codegen.object.linker import MAX_BYTES
from irnb.driver.rows import Unit
from irnb.support.diagnostics import Error
from irnb.support.names import spell


def select(unit: Unit) -> None:
    func = unit.func
    unit.machine = machine = unit.target.select(unit.target, func)
    # An offset from the stack pointer has 32 bits, and must reach the caller's arguments too.
    incoming = sum(param.passing.byval or 0 for param in func.signature.params)
    if incoming + machine.outgoing_size + sum(slot.size + slot.align for slot in machine.slots) > MAX_BYTES:
        raise Error(
            f"the locals and stack arguments of @{spell(func.name)} do not fit in 2 GB", func.location
        )


def shrink_wrap(unit: Unit) -> None:
    choose_frameless(unit.machine)


def allocate(unit: Unit) -> None:
    unit.allocation = regalloc.allocate(unit.machine, unit.target, unit.registers)
    confirm_frameless(unit.machine, unit.target.callee_saved)


def lay_out_blocks(unit: Unit) -> None:
    unit.machine.blocks = order_blocks(unit.machine)


def peephole(unit: Unit) -> None:
    for block in unit.machine.blocks:
        unit.target.peephole(block.instrs)


def emit(unit: Unit) -> None:
    target, machine = unit.target, unit.machine
    items, tables = target.emit(target, unit.func.module, machine, machine.blocks)
    unit.draft = Draft(machine.name, items, tables, target.encoding)


def assemble(unit: Unit) -> None:
    unit.code = unit.draft.assemble()
