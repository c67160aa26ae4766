"""Jump threading: a predecessor that decides a block's branch goes straight to the outcome.

    a: jmp join    join: %c = phi [a: false], [b: %d];  br %c, yes, no
    =>
    a: jmp no

Mueller and Whalley, "Avoiding Conditional Branches by Code Replication".
"""

from __future__ import annotations

from irnb.analysis.loops import loop_forest
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.edges import jump_instead
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Phi
from irnb.ir.semantics.evaluate import result_given
from irnb.ir.values import Const, Value
from irnb.passes.base import Log
from irnb.passes.utils.duplicate import Duplicator, can_duplicate

_MAX_COPIED = 4
_MAX_PHIS = 12


def thread_jumps(func: Function, log: Log) -> None:
    candidates = [
        block
        for block in reverse_postorder(func)
        if block.terminator.args and block.terminator.targets and 0 < len(block.phis) <= _MAX_PHIS
    ]
    if not candidates:
        return
    headers = {loop.header for loop in loop_forest(func).loops}  # past one, a loop would get two entries
    duplicator = Duplicator(func)
    for block in candidates:
        if block in headers or len(block.succs) > _MAX_PHIS or not can_duplicate(block, _MAX_COPIED):
            continue
        for pred in list(block.preds):
            if isinstance(condition := _condition_from(block, pred), Const):
                target = block.terminator.target_for(condition.bits)
                log.note(block.terminator, f"from {pred}, it always goes to {target}")
                jump_instead(duplicator.copy_for(pred, block), target)
    duplicator.finish()


def _condition_from(block: Block, pred: Block) -> Value:
    """What the block's terminator sees, as far as is known, when it is entered from `pred`."""
    known: dict[Value, Value] = {}
    for instr in block.instrs[:-1]:
        if isinstance(instr, Phi):
            known[instr.reg] = instr.input(pred)
        elif instr.op.pure:
            known[instr.reg] = result_given(instr, [known.get(arg, arg) for arg in instr.args])
    condition = block.terminator.args[0]
    return known.get(condition, condition)
