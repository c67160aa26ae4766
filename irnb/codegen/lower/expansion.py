"""Replace each instruction that a target lacks by some that it has."""

from __future__ import annotations

from typing import Final

from irnb.codegen.lower.arithmetic import expand_arithmetic
from irnb.codegen.lower.folding import FoldingCursor
from irnb.codegen.lower.load_store import expand_memory
from irnb.codegen.target import Target
from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.types import I32, I64, PTR, Type, int_type
from irnb.passes.vector.scalarize import has_vectors

# Most of a program is these opcodes on these types, which no target needs expanded.
_PLAIN_OPS: Final = {
    *(ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR, ops.SHL, ops.LSHR, ops.ASHR),
    *(ops.ZEXT, ops.SEXT, ops.TRUNC, *ops.INT_COMPARISONS),
}
_PLAIN_TYPES: Final = {I32, I64, PTR}


def drop_promises(func: Function) -> None:
    """Selection has no use for assumptions, nor for the flags of computations other than wrapping ones."""
    for instr in func.instructions():
        if instr.op is ops.ASSUME:
            instr.erase()
        elif instr.flags and instr.op.meaning and instr.op not in (ops.ADD, ops.SUB, ops.MUL, ops.SHL):
            instr.set_flags(0)


def expand(func: Function, target: Target) -> None:
    word = int_type(8 * target.convention.word)
    for block in func.blocks:
        instr = block.first
        while instr is not None:
            before = instr.prev
            if _expand(instr, target, word):  # what took its place may need expanding too
                instr = block.first if before is None else before.next
            else:
                instr = instr.next


def _expand(instr: Instr, target: Target, word: Type) -> bool:
    op, args = instr.op, instr.args
    if not args or op.operands is None or (op in _PLAIN_OPS and args[0].type in _PLAIN_TYPES):
        return False
    if (op is ops.LOAD or op is ops.STORE) and (instr.result or args[1]).type in (PTR, I32, word):
        return False
    if (op is ops.PTRADD and args[1].type is word) or target.is_native(instr):
        return False
    if has_vectors(instr):  # the target has said that it selects this one
        return False
    if instr.op.meaning is None:
        return expand_memory(instr, word, target.vector_bytes)
    value = expand_arithmetic(FoldingCursor(instr), instr, word)
    if value is not None:
        instr.replace_with(value)
    return value is not None
