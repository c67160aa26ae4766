"""Rewrite a function into the part of the IR that the selectors know.

What is left afterwards:

- Only the low bits of a narrow value count; the rest of its register is junk. So `add`, `mul`,
  `shl` and the like stay at any width, and operations that junk would disturb are 32 or 64 wide.
- Loads and stores move 1, 2, 4 or 8 bytes, and there are no places.
- Aggregates exist only at calls and returns: `PACK` builds one, and `LEAF` takes one apart.
- A `switch` is a jump table: its cases count up from 0, and its operand is one of them.
- On a 32-bit target, no integer is wider than that but at calls and returns, like an aggregate.
"""

from __future__ import annotations

from irnb.codegen.lower.arithmetic import expand_arithmetic
from irnb.codegen.lower.calls import (
    lower_frame,
    pass_by_value,
    return_through_memory,
    widen_unnamed_arguments,
)
from irnb.codegen.lower.folding import FoldingCursor
from irnb.codegen.lower.load_store import expand_memory
from irnb.codegen.lower.loops import add_preheaders
from irnb.codegen.lower.pairs import split_pairs
from irnb.codegen.lower.returns import split_early_returns
from irnb.codegen.lower.switches import lower_switches
from irnb.codegen.lower.thread_locals import lower_thread_locals
from irnb.codegen.target import Target
from irnb.ir import ops
from irnb.ir.edit.edges import remove_unreachable
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.types import int_type
from irnb.passes.base import SSA, Log
from irnb.passes.manager import convert
from irnb.passes.memory.lower_places import lower_places
from irnb.passes.utils.aggregates import split_aggregates


def legalize(func: Function, target: Target) -> None:
    convert(func, SSA)
    remove_unreachable(func)
    _drop_promises(func)
    lower_places(func, Log())
    if target.is_for_linker:
        lower_thread_locals(func)
    widen_unnamed_arguments(func)
    return_through_memory(func, target.convention)
    pass_by_value(func, target.convention)
    lower_frame(func, target.convention)
    split_aggregates(func)
    lower_switches(func)
    for block in func.blocks:
        instr = block.first
        while instr is not None:
            before = instr.prev
            if _expand(instr, target):  # what took its place may need expanding too
                instr = block.first if before is None else before.next
            else:
                instr = instr.next
    split_early_returns(func)
    if target.convention.word == 4:
        split_pairs(func)
    add_preheaders(func)


def _drop_promises(func: Function) -> None:
    """Selection has no use for assumptions, nor for the flags of computations other than wrapping ones."""
    for instr in list(func.instructions()):
        if instr.op is ops.ASSUME:
            instr.erase()
        elif instr.flags and instr.op.meaning and instr.op not in (ops.ADD, ops.SUB, ops.MUL, ops.SHL):
            instr.set_flags(0)


def _expand(instr: Instr, target: Target) -> bool:
    if not instr.args or instr.op.operands is None or target.is_native(instr):
        return False
    word = int_type(8 * target.convention.word)
    if instr.op.meaning is None:
        return expand_memory(instr, word)
    value = expand_arithmetic(FoldingCursor(instr), instr, word)
    if value is not None:
        instr.replace_with(value)
    return value is not None
