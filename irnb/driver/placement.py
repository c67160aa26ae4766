"""Where a function's values are, at each line of its machine code.

Compiling keeps none of this, since few people ask. So the function is compiled once more.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from irnb.codegen.emit.lines import Line
from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, Area, MBlock, MInstr, Slot, Where
from irnb.codegen.target import Target
from irnb.driver.back_end import run_rows
from irnb.driver.rows import BackEndPass, Unit
from irnb.ir.function import Function


class Placement:
    """A position is the allocator's number for an instruction, as in `regalloc/intervals.py`."""

    def __init__(
        self, func: Function, target: Target, registers: int | None, rows: Sequence[BackEndPass]
    ) -> None:
        self.unit = unit = Unit(func.copy(func.module), target, registers)
        allocating = next(number for number, row in enumerate(rows) if row.allocates)
        run_rows(unit, rows[:allocating])
        self._selected = {block: block.instrs[:] for block in unit.machine.blocks}
        self._succs = {block: block.succs[:] for block in unit.machine.blocks}
        self._phis = {
            block: [(phi.result, dict(phi.inputs)) for phi in block.phis] for block in unit.machine.blocks
        }
        run_rows(unit, rows[allocating:])
        self.allocation, self.lifetimes = unit.allocation, unit.allocation.lifetimes
        self._final = [(block, instr) for block in unit.machine.blocks for instr in block.instrs]
        self.positions = {
            instr: self.lifetimes.start[block] + 2 + 2 * index
            for block, instrs in self._selected.items()
            for index, instr in enumerate(instrs)
        }
        self._by_position = {position: instr for instr, position in self.positions.items()}

    def instr_of(self, line: Line) -> MInstr | None:
        return self._final[line.number][1] if line.number >= 0 else None

    def instr_at(self, position: int) -> MInstr | None:
        """The instruction that reads or writes there, or the first of the block that starts there."""
        return self._by_position.get(position & ~1) or self._by_position.get((position & ~1) + 2)

    def position_near(self, line: Line) -> int:
        """A move that the allocator added has no position. It gets that of the next instruction that has."""
        block = self._final[line.number][0]
        for home, instr in self._final[line.number : line.number + len(block.instrs)]:
            if home is block and instr in self.positions:
                return self.positions[instr]
        return self.lifetimes.end.get(block.edge_from or block, 1) - 1

    def depth_of(self, slot: Slot) -> int:
        """How far a slot of the frame is below where the stack pointer was on entry."""
        return self._frame_depth - slot.offset

    @cached_property
    def _frame_depth(self) -> int:
        for line in self.unit.code.lines:
            if line.number >= 0 and line.frame and line.rule != "epilogue":
                block, instr = self._final[line.number]
                if block.has_frame and instr.op is not mir.PROLOGUE:
                    return line.frame.depth
        return 0

    def slot_named(self, name: str) -> Slot | None:
        slots = self.unit.machine.slots
        return next((slot for slot in slots if slot.name == name and slot.area is Area.FRAME), None)

    def where(self, name: str, line: Line) -> Where | None:
        """Where an IR register is before a line runs, if it is live and the line starts an instruction."""
        instr = self.instr_of(line)
        if (
            instr is None
            or instr not in self.positions
            or self._first_offsets.get(line.number) != line.offset
        ):
            return None
        position = self.positions[instr]
        for register, known_as in self.allocation.names.items():
            if known_as == name and self.is_live(register, position):
                return self.lifetimes.bundle_of[register].where_at(position)
        return None

    @cached_property
    def _first_offsets(self) -> dict[int, int]:
        return {line.number: line.offset for line in reversed(self.unit.code.lines)}

    def is_live(self, register: int, position: int) -> bool:
        """Whether a virtual register has been written before a position, and is read from there on.

        Its bundle may be live for longer, and then holds the value of another member.
        """
        block = self.lifetimes.block_at(position)
        is_written = register in self.lifetimes.live_in[block] or register in dict(self._phis[block])
        for instr in self._selected[block]:
            roles = [operand.role for operand in instr.regs if operand.id == register]
            if self.positions[instr] < position:
                is_written |= any(role >= DEF for role in roles)
            elif any(role < DEF for role in roles):
                return is_written
        return is_written and self._is_live_out(register, block)

    def _is_live_out(self, register: int, block: MBlock) -> bool:
        return any(
            register in self.lifetimes.live_in[succ]
            or any(inputs[block] == register for _, inputs in self._phis[succ])
            for succ in self._succs[block]
        )
