"""Check a machine instruction against its row of the opcode table."""

from __future__ import annotations

from irnb.codegen.mir.instructions import DEF, FIRST_VIRTUAL, Mem, MFunction, MInstr, Operand, R, Shift
from irnb.codegen.mir.opcodes import Condition, Shape
from irnb.ir.values import Symbol

_KINDS = {Mem: "m", int: "i", Shift: "h", Symbol: "s", str: "t", Condition: "c"}


def mismatch(instr: MInstr, func: MFunction) -> str | None:
    """What is wrong with an instruction's operands, if anything, before or after allocation."""
    op, operands = instr.op, instr.operands
    for form in op.forms:
        if len(form) == len(operands):
            if all(_fits(operand, shape, func) for operand, shape in zip(operands, form, strict=True)):
                return None
    return f"does not have the operands of {op}, which are `{op.shapes}`"


def _fits(operand: Operand, shape: Shape, func: MFunction) -> bool:
    if not isinstance(operand, R):
        return any(isinstance(operand, type_) and kind in shape.kinds for type_, kind in _KINDS.items())
    if (operand.role >= DEF) != shape.is_result:
        return False
    register = operand.id if operand.id >= FIRST_VIRTUAL else operand.where
    if not isinstance(register, int):  # a slot or a constant, at one end of a copy
        return "m" in shape.kinds
    if operand.flexible and "m" not in shape.kinds:
        return False
    return ("v" if func.is_float[register] else "r") in shape.kinds
