"""Edits of the control-flow graph that keep phis right."""

from __future__ import annotations

from collections.abc import Sequence

from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr


def jump_instead(block: Block, target: Block) -> None:
    """End `block` with a jump to one of its successors, and drop its other edges."""
    old = block.terminator
    for succ in block.succs:
        if succ is not target:
            for phi in succ.phis:
                phi.remove_input(block)
    old.erase()
    Cursor(block, old.location).jump(target)


def split_edge(pred: Block, succ: Block, hint: str = "") -> Block:
    """Put a new, empty block on the edges from `pred` to `succ`."""
    middle = pred.func.new_block(hint or f"to.{succ.name.removeprefix('to.')}")
    pred.terminator.replace_target(succ, middle)
    Cursor(middle, pred.terminator.location).jump(succ)
    for phi in succ.phis:
        phi.rename_input(pred, middle)
    return middle


def merge_edges(preds: Sequence[Block], succ: Block, hint: str) -> Block:
    """Lead several predecessors of `succ` to it through one new block."""
    middle = succ.func.new_block(hint, succ.location)
    at = Cursor(middle, preds[0].terminator.location)
    at.jump(succ)
    for phi in succ.phis:
        joined = at.phi(phi.type, [(pred, phi.input(pred)) for pred in preds], phi.reg.name)
        for pred in preds:
            phi.remove_input(pred)
        phi.add_input(middle, joined.reg)
        if (value := joined.sole_input()) is not None:
            joined.replace_with(value)
    for pred in preds:
        pred.terminator.replace_target(succ, middle)
    return middle


def move_tail(first: Instr, destination: Block) -> None:
    """Move `first` and all after it, the terminator included, to the end of `destination`."""
    source = first.parent
    for succ in source.succs:
        for phi in succ.phis:
            phi.rename_input(source, destination)
    destination.take_tail(first)


def split_block(first: Instr, hint: str = "") -> Block:
    """Start a new block at `first`. The old block is left without a terminator."""
    rest = first.func.new_block(hint or first.parent.name)
    move_tail(first, rest)
    return rest


def remove_unreachable(func: Function) -> list[Block]:
    reached = reverse_postorder(func)
    if len(reached) == len(func.blocks):
        return []
    alive = set(reached)
    dead = [block for block in func.blocks if block not in alive]
    func.remove_blocks(dead)
    return dead
