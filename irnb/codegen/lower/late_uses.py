"""Once a loop's variable has been stepped, read its old value off the new one.

    %next = ptradd %p, 16;  %x = load %p
    =>
    %next = ptradd %p, 16;  %x = load (ptradd %next, -16)

The two are then never live together, so they share a register, and the loop needs no move.
"""

from __future__ import annotations

from irnb.analysis.induction import entry_and_latch
from irnb.analysis.loops import Loop
from irnb.codegen.lower.folding import FoldingCursor
from irnb.ir import ops
from irnb.ir.checks.dominance import dominator_tree
from irnb.ir.instructions import Instr, Phi
from irnb.ir.values import Const, const_bits


def use_next_values(loop: Loop) -> None:
    edges = entry_and_latch(loop)
    assert edges is not None
    position = {instr: n for block in loop.blocks for n, instr in enumerate(block.instrs)}
    for phi in loop.header.phis:
        step = phi.input(edges[1]).instr
        if step is None or step.op not in (ops.ADD, ops.PTRADD) or step.args[0] is not phi.reg:
            continue
        if (
            step in position
            and isinstance(amount := step.args[1], Const)
            and (late := _users_after(phi, step, position))
        ):
            if all(_has_no_cost(user, phi, loop) for user in late):
                step.set_flags(0)  # the last step may overflow, and is now read
                for user in late:
                    _rebase(user, phi, step, amount)


def _users_after(phi: Phi, step: Instr, position: dict[Instr, int]) -> list[Instr]:
    tree, block = dominator_tree(step.func), step.parent
    users = [user for user in phi.reg.uses if user is not step]

    def is_late(user: Instr) -> bool:
        if isinstance(user, Phi):
            return any(value is phi.reg and tree.dominates(block, pred) for pred, value in user.inputs)
        return position[user] > position[step] if user.block is block else tree.dominates(block, user.parent)

    return list(filter(is_late, users))


def _has_no_cost(user: Instr, phi: Phi, loop: Loop) -> bool:
    """Whether it needs no further instruction in the loop."""
    if isinstance(user, Phi):
        return all(pred not in loop for pred, value in user.inputs if value is phi.reg)
    if user.block not in loop:
        return True
    if user.op in (ops.LOAD, ops.STORE):
        return phi.reg not in user.args[1:]
    return user.op in (ops.ADD, ops.PTRADD, ops.EQ, ops.NE) and isinstance(user.args[1], Const)


def _rebase(user: Instr, phi: Phi, step: Instr, amount: Const) -> None:
    back = const_bits(amount.type, -amount.bits)
    if isinstance(user, Phi):
        tree = dominator_tree(step.func)
        for pred, value in user.inputs:
            if value is phi.reg and tree.dominates(step.parent, pred):
                user.replace_input(pred, FoldingCursor(pred.terminator).value(step.op, step.reg, back))
    elif user.op is step.op and isinstance(own := user.args[1], Const) and own.type is amount.type:
        user.set_flags(0)
        user.set_arg(0, step.reg)
        user.set_arg(1, const_bits(own.type, own.bits - amount.bits))
    elif user.op in (ops.EQ, ops.NE) and step.op is ops.ADD and isinstance(own := user.args[1], Const):
        user.set_flags(0)
        user.set_arg(0, step.reg)
        user.set_arg(1, const_bits(own.type, own.bits + amount.bits))
    else:
        user.substitute(phi.reg, FoldingCursor(user).value(step.op, step.reg, back))
