"""Copies of blocks within a function, as inlining and unrolling make them."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

from irnb.ir.function import Block, Function
from irnb.ir.instructions import copy_instr
from irnb.ir.values import Value


def copy_blocks(originals: Iterable[Block], func: Function, values: dict[Value, Value]) -> dict[Block, Block]:
    """Copy SSA blocks into `func` with fresh registers, which are added to `values`.

    An instruction whose result `values` already maps is left out.
    """
    blocks = {block: func.new_block(block.name, block.location) for block in originals}
    kept = [[instr for instr in block.instrs if instr.result not in values] for block in blocks]
    for instr in chain.from_iterable(kept):
        if instr.result is not None:
            values[instr.result] = func.new_reg(instr.result.type, instr.result.name)
    for clone, instrs in zip(blocks.values(), kept, strict=True):
        clone.fill([copy_instr(instr, func, values, blocks) for instr in instrs])
    return blocks
