"""Simplify the control-flow graph: fold decided branches, skip empty blocks, merge chains.

    a: br true, b, c    b: jmp d    d: ret
    =>
    a: ret

The "Clean" algorithm of Cooper and Torczon, "Engineering a Compiler", on a worklist.
"""

from __future__ import annotations

from irnb.ir import ops
from irnb.ir.checks.dominance import depth_first, reverse_postorder
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import jump_instead, move_tail, remove_unreachable
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.values import Const, Value
from irnb.passes.base import Log


def simplify(func: Function, log: Log) -> None:
    version = -1
    while version != func.version:
        version = func.version
        for block in func.blocks:
            if block.terminator.args:
                _fold_terminator(block, log)
        for block in remove_unreachable(func):
            log.note(block, "unreachable")
        order, headers = reverse_postorder(func), _headers(func)
        for block in order:
            while _is_only_way_to_successor(block):
                _absorb_successor(block, log)
        for block in reversed(order):
            if func.version != version and block.last is not None and block.last.args:
                _fold_terminator(block, log, decided_too=False)
            if (last := block.last) is not None and last.op is ops.JMP and _has_only_phis_before(last):
                # Loops keep headers of their own, and their one way in and one way back.
                if len(block.preds) < 2 or (block not in headers and headers.isdisjoint(block.succs)):
                    _skip_if_empty(block, log)
        if (
            func.version != version
            and (kept := [block for block in func.blocks if block.last]) != func.blocks
        ):
            func.set_blocks(kept)


def _headers(func: Function) -> set[Block]:
    """The blocks that an edge leads back to."""
    walk = depth_first(func)
    return {walk.preorder[n] for n in walk.back_preds}


def _is_only_way_to_successor(block: Block) -> bool:
    if block.last is None or block.last.op is not ops.JMP:
        return False
    succ = block.terminator.targets[0]
    return len(succ.preds) == 1 and succ is not block


def _has_only_phis_before(instr: Instr) -> bool:
    return instr.prev is None or instr.prev.op is ops.PHI


def _fold_terminator(block: Block, log: Log, decided_too: bool = True) -> None:
    last = block.terminator
    if not last.targets or not last.args:
        return
    chooser = last.args[0]
    if last.targets[0].preds[block] == len(last.targets):
        log.note(last, "every way leads to the same block")
        jump_instead(block, last.targets[0])
    elif type(chooser) is Const and decided_too:
        log.note(last, "the condition is constant")
        jump_instead(block, last.target_for(chooser.bits))
    elif len(last.cases) == 1:
        log.note(last, "a switch with one case is a branch")
        at = Cursor(last)
        at.branch(
            at.value(ops.EQ, chooser, last.cases[0]),
            last.targets[1],
            last.targets[0],
            weights=last.weights[::-1],
        )
        last.erase()


def _absorb_successor(block: Block, log: Log) -> None:
    last = block.terminator
    succ = last.targets[0]
    if log.enabled:
        log.note(succ, f"merged into {block}, its only predecessor")
    for phi in succ.phis:
        phi.replace_with(phi.args[0])
    last.erase()
    move_tail(succ.after_phis, block)


def _skip_if_empty(block: Block, log: Log) -> None:
    """Send the predecessors of a block that only jumps, and chooses phis, straight on."""
    succ, own = block.terminator.targets[0], block.phis
    if succ is block or not block.preds:
        return
    phis = succ.phis
    for phi in own:  # they must serve only as this edge's inputs to the successor's phis
        if sum(phi.reg.uses.values()) != sum(other.input(block) is phi.result for other in phis):
            return
    chosen: dict[Value, Phi] = {phi.reg: phi for phi in own}
    sent = [phi.input(block) for phi in phis]
    arriving = {
        pred: [chosen[value].input(pred) if value in chosen else value for value in sent]
        for pred in block.preds
    }
    for pred, values in arriving.items():
        if pred in succ.preds and values != [phi.input(pred) for phi in phis]:
            return
    log.note(block, f"only jumps to {succ}")
    for pred, values in arriving.items():
        if pred not in succ.preds:
            for phi, value in zip(phis, values, strict=True):
                phi.add_input(pred, value)
        pred.terminator.replace_target(block, succ)
    for phi in phis:
        phi.remove_input(block)
    for instr in block.instrs:
        instr.erase()
