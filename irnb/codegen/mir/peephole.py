"""What the targets' peephole optimizers ask about allocated instructions.

Layout may have copied a block's instructions into another, so they replace them and never edit them.
"""

from __future__ import annotations

from typing import Final

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, Mem, MInstr, R, Where
from irnb.ir import ops

WINDOW: Final = 8  # how many instructions apart two may be that are combined


def mentions(instr: MInstr, register: Where) -> bool:
    return instr.op is mir.CALL or any(operand.where == register for operand in instr.regs)


def writes(instr: MInstr, register: Where) -> bool:
    return instr.op is mir.CALL or any(r.role >= DEF and r.where == register for r in instr.regs)


def cannot_overflow(instr: MInstr) -> bool:
    origin = instr.origin
    return origin is not None and origin.op in (ops.ADD, ops.SUB) and bool(origin.flags & ops.NSW)


def before_branch(instrs: list[MInstr]) -> int | None:
    """The position of the last instruction before a closing branch, moves aside."""
    if instrs[-1].op is not mir.BRANCH:
        return None
    return next((n for n in reversed(range(len(instrs) - 1)) if instrs[n].op is not mir.COPY), None)


def sinkable_definition(instrs: list[MInstr], test: int, tested: R) -> int | None:
    """The position of the instruction that computes what is tested, if it could stand in the test's place."""
    for position in range(test - 1, max(test - WINDOW, -1), -1):
        instr = instrs[position]
        if not mentions(instr, tested.where):
            continue
        result, passed = instr.operands[0] if instr.operands else None, instrs[position + 1 : test]
        if (
            not isinstance(result, R)
            or result.role < DEF
            or (result.id, result.size) != (tested.id, tested.size)
        ):
            return None
        if any(isinstance(operand, Mem) for operand in instr.operands):
            return None
        is_free = all(
            isinstance(operand.where, int) and not any(writes(other, operand.where) for other in passed)
            for operand in instr.regs
        )
        return position if is_free else None
    return None
