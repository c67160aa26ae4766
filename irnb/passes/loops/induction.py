"""Induction variables: count in 64 bits where an index is extended, and add where it is multiplied.

    %i: i32 = phi ...;  %k: i64 = sext %i;  %offset = mul %k, 56;  %next = add.nsw %i, 1
    =>
    %offset: i64 = phi ...;  %offset.next = add %offset, 56

Widening is right because of `nsw`: a narrow count that overflowed would be poison. The strength
reduction follows Cooper, Simpson and Vick, "Operator Strength Reduction", for basic variables.
"""

from __future__ import annotations

from irnb.analysis.induction import Induction, inductions, is_invariant
from irnb.analysis.loops import Loop, loop_forest
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.types import Type
from irnb.ir.values import Const, Reg, Value
from irnb.passes.base import Log
from irnb.passes.ssa import floating, gcm

_LINEAR = (ops.ADD, ops.SUB, ops.MUL, ops.SHL)
_MAX_DEPTH = 3
_MAX_REDUCED = 4  # in one loop, since each takes a register


def improve_inductions(func: Function, log: Log) -> None:
    wide, version = func.module.layout.intptr, func.version
    for loop in loop_forest(func).loops:
        for variable in inductions(loop):
            _eliminate_redundant(variable, log)
        for variable in inductions(loop):
            if variable.phi.type.bits < wide.bits and variable.update.flags & ops.NSW:
                _widen(variable, loop, wide, log)
        if not loop.children:
            products = [
                (v, user) for v in inductions(loop) for user in v.phi.reg.users if _is_product(user, v, loop)
            ]
            for variable, product in products[:_MAX_REDUCED]:
                _reduce(variable, product, log)
    if func.version != version:  # What is now computed before a loop may leave the loops around it too.
        _place_again(func, log)


def _place_again(func: Function, log: Log) -> None:
    """`gcm` would report every invariant as hoisted, though most of them only return to where they were."""
    homes = {instr: instr.block for instr in func.instructions()} if log.enabled else {}
    floating.float_nodes(func, log)
    gcm.pin(func, Log())
    for instr, home in homes.items():
        if instr.block is not None and instr.block is not home:
            log.note(instr, f"moved to {instr.block}, where it runs least often")


def _eliminate_redundant(variable: Induction, log: Log) -> None:
    """Rotating `for (; i + 1 < n; i++)` leaves a counter, and a second phi that is one step behind it."""
    phi, start, step = variable.phi, variable.start, variable.step
    if not isinstance(start, Const) or not isinstance(step, Const):
        return
    for other in phi.parent.phis:
        first = other.input(variable.entry)
        if other.input(variable.latch) is phi.reg and isinstance(first, Const):
            if first.signed + step.signed == start.signed:
                log.note(phi, f"is always one step ahead of {other.reg}")
                at, flags = Cursor(phi.parent.after_phis), variable.update.flags & ops.NSW
                phi.replace_with(at.value(ops.ADD, other.reg, step, flags=flags, name=phi.reg.name))
                return


def _new_variable(like: Induction, start: Value, step: Value, name: str, flags: int = 0) -> tuple[Reg, Value]:
    """A second variable that is updated where `like` is: its phi and its next value."""
    phi = Cursor(like.phi).phi(start.type, [(like.entry, start)], name)
    following = Cursor(like.update).value(ops.ADD, phi.reg, step, flags=flags, name=f"{name}.next")
    phi.add_input(like.latch, following)
    return phi.reg, following


def _widen(variable: Induction, loop: Loop, wide: Type, log: Log) -> None:
    phi, update = variable.phi, variable.update
    is_nonneg = all(isinstance(v, Const) and v.signed >= 0 for v in (variable.start, variable.step))
    chains = _extensions(phi.reg, loop, wide, is_nonneg, [])
    if not chains:
        return
    log.note(phi, f"counts in {wide}, which saves extending it")
    before = Cursor(variable.entry.terminator, variable.update.location)
    start, step = (before.resize(v, wide, signed=True) for v in (variable.start, variable.step))
    counter, following = _new_variable(variable, start, step, phi.reg.name, ops.NSW)
    widened: dict[Value, Value] = {phi.reg: counter, update.reg: following}
    for *links, extension in chains:
        for link in links:
            if link.reg not in widened:
                args = [widened.get(arg) or before.resize(arg, wide, signed=True) for arg in link.args]
                widened[link.reg] = Cursor(link).make(link.op, args, wide, ops.NSW)
        extension.replace_with(widened[extension.args[0]])
    # So that the loop has one counter, and later passes can read it. `i + 1 < n` becomes `i < n - 1`.
    ahead = [user for user in update.reg.uses if user.op is ops.ADD and user.flags & ops.NSW]
    for tested, lead in [(update.reg, None), *((user.reg, user.args[1]) for user in ahead)]:
        for test in tested.users if lead is None or isinstance(lead, Const) else ():
            if test.op in ops.SIGNED_COMPARISONS and test.block in loop and is_invariant(test.args[1], loop):
                bound = before.resize(test.args[1], wide, signed=True)
                if lead is not None:
                    bound = before.value(ops.SUB, bound, before.resize(lead, wide, signed=True))
                test.set_arg(0, following)
                test.set_arg(1, bound)
                test.set_flags(0)  # its new operands need not have the same sign
    update.replace_with(Cursor(update).resize(following, phi.type))
    phi.replace_with(Cursor(phi.parent.after_phis).resize(counter, phi.type))


def _extensions(reg: Reg, loop: Loop, wide: Type, is_nonneg: bool, path: list[Instr]) -> list[list[Instr]]:
    """Each way from the variable, through arithmetic that cannot overflow, to an extension."""
    chains = []
    for user, count in reg.uses.items():
        if user.block not in loop:
            continue
        if user.type is wide and (
            user.op is ops.SEXT or (user.op is ops.ZEXT and (is_nonneg or user.flags & ops.NNEG))
        ):
            chains.append([*path, user])
        elif user.op in _LINEAR and user.flags & ops.NSW and count == 1 and len(path) < _MAX_DEPTH:
            other = user.other_arg(reg)
            if is_invariant(other, loop) and (user.op is not ops.SHL or isinstance(user.args[1], Const)):
                stays_nonneg = (
                    is_nonneg and user.op is not ops.SUB and isinstance(other, Const) and other.signed >= 0
                )
                chains += _extensions(user.reg, loop, wide, stays_nonneg, [*path, user])
    return chains


def _is_product(user: Instr, variable: Induction, loop: Loop) -> bool:
    if user.op is not ops.MUL or user.block not in loop:
        return False
    factor = user.other_arg(variable.phi.reg)
    return is_invariant(factor, loop) and not (isinstance(factor, Const) and factor.bits in (3, 5, 9))


def _reduce(variable: Induction, product: Instr, log: Log) -> None:
    log.note(product, "grows by the same amount in each iteration")
    factor = product.other_arg(variable.phi.reg)
    before = Cursor(variable.entry.terminator, variable.update.location)
    start, step = (before.value(ops.MUL, value, factor) for value in (variable.start, variable.step))
    product.replace_with(_new_variable(variable, start, step, product.reg.name)[0])
