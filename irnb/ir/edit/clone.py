"""Copies of blocks within a function, as inlining and unrolling make them."""

from __future__ import annotations

from collections.abc import Iterable

from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr, copy_instr
from irnb.ir.values import Value


def copy_blocks(originals: Iterable[Block], func: Function, values: dict[Value, Value]) -> dict[Block, Block]:
    """Copy SSA blocks into `func` with fresh registers, which are added to `values`.

    An instruction whose result `values` already maps is left out.
    """
    blocks = {block: func.new_block(block.name, block.location) for block in originals}
    kept = [instr for block in blocks for instr in block.instrs if instr.result not in values]
    for instr in kept:
        if (reg := instr.result) is not None:
            values[reg] = func.new_reg(reg.type, reg.name)
    bodies: dict[Block, list[Instr]] = {block: [] for block in blocks}
    for instr in kept:
        bodies[instr.parent].append(copy_instr(instr, func, values, blocks))
    for block, body in bodies.items():
        blocks[block].fill(body)
    return blocks
