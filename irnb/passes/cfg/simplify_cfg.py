"""Simplify the control-flow graph: fold decided branches, skip empty blocks, merge chains.

    a: br true, b, c    b: jmp d    d: ret
    =>
    a: ret

The "Clean" algorithm of Cooper and Torczon, "Engineering a Compiler", on a worklist.
"""

from __future__ import annotations

from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import jump_instead, move_tail, remove_unreachable
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Phi
from irnb.ir.values import Const, Value
from irnb.passes.base import Log


def simplify(func: Function, log: Log) -> None:
    version = -1
    while version != func.version:
        version = func.version
        for block in func.blocks:
            if block.last is not None and block.last.args:
                _fold_terminator(block, log)
        for block in remove_unreachable(func):
            log.note(block, "unreachable")
        order = reverse_postorder(func)
        rank = {block: n for n, block in enumerate(order)}
        joins = [block for block in order if len(block.preds) > 1]
        headers = {block for block in joins for pred in block.preds if rank[pred] >= rank[block]}
        for block in order:
            while block.last is not None and block.last.op is ops.JMP and _absorb_successor(block, log):
                pass
        for block in reversed(order):
            if block.last is not None and block.last.args:
                _fold_terminator(block, log, decided_too=False)
            if block.last is not None and block.last.op is ops.JMP:
                # Loops keep headers of their own, and their one way in and one way back.
                if len(block.preds) < 2 or (block not in headers and headers.isdisjoint(block.succs)):
                    _skip_if_empty(block, log)
        if any(block.last is None for block in order):
            func.set_blocks([block for block in func.blocks if block.last is not None])


def _fold_terminator(block: Block, log: Log, decided_too: bool = True) -> None:
    last = block.terminator
    if not last.targets or not last.args:
        return
    chooser = last.args[0]
    if last.targets[0].preds[block] == len(last.targets):
        log.note(last, "every way leads to the same block")
        jump_instead(block, last.targets[0])
    elif isinstance(chooser, Const) and decided_too:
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


def _absorb_successor(block: Block, log: Log) -> bool:
    last = block.terminator
    if len((succ := last.targets[0]).preds) > 1 or succ is block:
        return False
    if log.enabled:
        log.note(succ, f"merged into {block}, its only predecessor")
    for phi in succ.phis:
        phi.replace_with(phi.args[0])
    last.erase()
    move_tail(succ.after_phis, block)
    return True


def _skip_if_empty(block: Block, log: Log) -> None:
    """Send the predecessors of a block that only jumps, and chooses phis, straight on."""
    last = block.terminator
    if block.after_phis is not last or not block.preds:
        return
    succ, own = last.targets[0], block.phis
    if succ is block:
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
