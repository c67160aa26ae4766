"""Copying a block for one of the edges into it, as jump threading and loop rotation do."""

from __future__ import annotations

from collections import defaultdict
from typing import Final

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import remove_unreachable
from irnb.ir.edit.ssa_updater import repair
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Phi, copy_instr
from irnb.ir.values import Reg, Value

NEVER_COPIED: Final = (ops.CALL, ops.FREEZE, ops.ALLOCA)


class Duplicator:
    """SSA is broken from the first `copy_for` until `finish`, which mends it all in one go.

    In between, a copy must not itself be copied.
    """

    def __init__(self, func: Function) -> None:
        self.func = func
        self._clones: dict[Reg, dict[Block, Value]] = defaultdict(dict)

    def copy_for(self, pred: Block, block: Block) -> Block:
        """Send `pred` to a new copy of `block`, which ends as the original does."""
        func = self.func
        clone = func.new_block(block.name, block.location)
        values: dict[Value, Value] = {}
        for instr in block.instrs:
            if isinstance(instr, Phi):
                # By way of a copy, since the input may be a register that is being duplicated too.
                arriving = instr.input(pred)
                values[instr.reg] = Cursor(clone, instr.location).value(
                    ops.COPY, arriving, name=instr.reg.name
                )
                instr.remove_input(pred)
                continue
            if instr.result is not None:
                values[instr.result] = func.new_reg(instr.type, instr.result.name)
            clone.append(copy_instr(instr, func, values, {}))
        pred.terminator.replace_target(block, clone)
        for succ in clone.succs:
            for phi in succ.phis:
                phi.add_input(clone, values.get(phi.input(block), phi.input(block)))
        for reg, value in values.items():
            assert isinstance(reg, Reg)
            self._clones[reg][clone] = value
        return clone

    def finish(self) -> None:
        for reg, clones in self._clones.items():
            repair(reg, clones)
        if self._clones:
            remove_unreachable(self.func)


def can_duplicate(block: Block, most: int) -> bool:
    body = block.instrs[len(block.phis) : -1]
    return len(body) <= most and not any(instr.op in NEVER_COPIED for instr in body)
