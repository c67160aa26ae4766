"""Shrink-wrapping: set up the frame only on the paths that need one.

The blocks that come before any call or use of the stack go first, and are allocated without the
callee-saved registers. Each edge out of them gets a prologue. Chow, "Minimizing Register Usage
Penalty at Procedure Calls".
"""

from __future__ import annotations

from collections.abc import Collection

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import Area, MBlock, Mem, MFunction, Slot, SlotAddress
from irnb.support.graphs import reachable

_MAX_PROLOGUES = 3


def choose_frameless(func: MFunction) -> None:
    """Before allocation."""
    if not func.makes_calls or func.moves_stack or func.reentered or _needs_frame(func.blocks[0], ()):
        return
    framed: set[MBlock] = set()
    for block in func.blocks:
        if block not in framed and _needs_frame(block, ()):
            framed.update(
                reachable([block], lambda each: [succ for succ in each.succs if succ not in framed])
            )
    early = [block for block in func.blocks if block not in framed]
    exits = sum(succ in framed for block in early for succ in set(block.succs))
    returns = any(block.instrs[-1].op in (mir.RETURN, mir.TAIL_CALL) for block in early)
    if (
        returns
        and exits <= _MAX_PROLOGUES
        and sum(len(block.instrs) for block in early) <= func.max_frameless
    ):
        for block in early:
            block.has_frame = False
        func.blocks = early + [block for block in func.blocks if block in framed]


def confirm_frameless(func: MFunction, callee_saved: Collection[int]) -> None:
    """After allocation, which may have had to spill there after all."""
    if any(_needs_frame(block, callee_saved) for block in func.blocks if not block.has_frame):
        for block in func.blocks:
            block.has_frame = True
            block.instrs = [instr for instr in block.instrs if instr.op != mir.PROLOGUE]


def _needs_frame(block: MBlock, callee_saved: Collection[int]) -> bool:
    if mir.CALL in [instr.op for instr in block.instrs]:
        return True
    places: list[object] = [value for phi in block.phis for value in phi.inputs.values()]
    places += [each.base for instr in block.instrs for each in instr.operands if type(each) is Mem]
    held = {operand.where for instr in block.instrs for operand in instr.regs}
    return not held.isdisjoint(callee_saved) or any(map(_is_in_frame, [*places, *held]))


def _is_in_frame(place: object) -> bool:
    """The caller's stack arguments can be reached without one."""
    slot = place.slot if isinstance(place, SlotAddress) else place
    return isinstance(slot, Slot) and slot.area is not Area.INCOMING
