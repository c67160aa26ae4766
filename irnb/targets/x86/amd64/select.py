"""The instruction patterns that are x86_64's alone."""

from __future__ import annotations

from irnb.codegen.convention import Assignment
from irnb.codegen.mir.instructions import DEF, LATE, MFunction, R
from irnb.codegen.select.calls import CallHooks
from irnb.codegen.select.matching import take_partner
from irnb.codegen.select.selection import Selection, is_float
from irnb.codegen.select.walk import Patterns, walk
from irnb.codegen.target import Target
from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.types import I32
from irnb.ir.values import Value, const
from irnb.passes.vector.scalarize import has_vectors
from irnb.targets.x86 import opcodes as x86
from irnb.targets.x86.amd64.vectors import select_vector
from irnb.targets.x86.registers import RAX, RDX
from irnb.targets.x86.select import (
    condition_of,
    extend,
    min_or_max,
    select_branch,
    select_instruction,
    select_table,
)


def is_native(instr: Instr) -> bool:
    bits = instr.args[0].type.bits
    if instr.op in ops.INT_COMPARISONS:
        return bits in (8, 16)
    return instr.op is ops.SMULO and bits in (32, 64)


def select_function(target: Target, func: Function) -> MFunction:
    hooks = CallHooks(extend, before_variadic_call=_count_float_arguments)
    return walk(Selection(target, func), Patterns(_instruction, select_branch, select_table, hooks))


def _instruction(sel: Selection, instr: Instr) -> None:
    op, args = instr.op, instr.args
    if has_vectors(instr):
        select_vector(sel, instr)
    elif op in (ops.SMULH, ops.UMULH):
        sel.copy(RAX, args[0])
        sel.emit(x86.IMUL_WIDE if op is ops.SMULH else x86.MUL, sel.use(args[1], flexible=True))
        sel.copy(sel.register(instr.reg), RDX)
        if (product := take_partner(sel)) is not None:
            sel.copy(product, RAX, "the low half too")
    elif op is ops.SELECT and is_float(instr.reg) and not min_or_max(sel, *args):
        _select_floats(sel, *args)
    else:
        select_instruction(sel, instr)


def _select_floats(sel: Selection, condition: Value, a: Value, b: Value) -> None:
    """There is no conditional move of floats, so they go through integer registers."""
    chosen_bits, other_bits, bits = sel.temporary(), sel.temporary(), sel.temporary()
    sel.emit(x86.MOVQ, R(chosen_bits, 8, DEF), sel.use(a))
    sel.emit(x86.MOVQ, R(other_bits, 8, DEF), sel.use(b))
    sel.emit(x86.CMOV, R(bits, 8, DEF), R(other_bits), R(chosen_bits, 8, LATE), condition_of(sel, condition))
    sel.emit(x86.MOVQ, sel.define(), R(bits))


def _count_float_arguments(sel: Selection, assignment: Assignment) -> list[R]:
    sel.copy(RAX, const(I32, assignment.floats), "number of float arguments")
    return [R(RAX)]
