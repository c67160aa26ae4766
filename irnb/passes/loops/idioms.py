"""A loop that only fills an array with one byte is a `memset`.

    loop: store (ptradd %p, (shl %i, 2)), i32 0;  %next = add %i, 1;  br (slt %next, %n), loop, done
    =>
    memset (ptradd %p, (shl %start, 2)), 0, 4 * max(%n - %start, 1)

Pottenger and Eigenmann, "Idiom Recognition in the Polaris Parallelizing Compiler".
"""

from __future__ import annotations

from irnb.analysis.induction import Induction, inductions, is_invariant
from irnb.analysis.loops import Loop, loop_forest
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import jump_instead
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.types import I8
from irnb.ir.values import Const, Value, const_bits
from irnb.passes.base import Log


def recognize_idioms(func: Function, log: Log) -> None:
    if func.name == "memset":  # or it would call itself
        return
    for loop in loop_forest(func).loops:
        if len(loop.blocks) > 1 or len(variables := inductions(loop)) != 1:
            continue
        body = loop.header.instrs[len(loop.header.phis) : -1]
        effects = [instr for instr in body if not instr.op.pure]
        is_closed = all(
            user.block in loop for instr in loop.header.instrs if instr.result for user in instr.reg.uses
        )
        if is_closed and len(effects) == 1 and effects[0].op is ops.STORE and not effects[0].flags:
            _fill(loop, variables[0], effects[0], log)


def _fill(loop: Loop, variable: Induction, store: Instr, log: Log) -> None:
    layout, (address, value), branch = store.func.module.layout, store.args, loop.header.terminator
    size = layout.size(value.type)
    if not isinstance(value, Const) or value.type.bits != 8 * size or len(set(value.bits.to_bytes(size))) > 1:
        return
    base, bound = (
        _array_base(address, size, variable),
        _bound(branch.args[0], variable) if branch.op is ops.BR else None,
    )
    if (
        base is None
        or bound is None
        or branch.targets[0] is not loop.header
        or branch.targets[1] is loop.header
    ):
        return
    if not (is_invariant(base, loop) and is_invariant(bound, loop)):
        return
    log.note(store, "the loop fills an array")
    at, counter = Cursor(branch, store.location), variable.phi.reg
    # The first iteration always runs, and then one more while the next count is below the bound.
    end = at.value(ops.SMAX, bound, variable.update.reg)
    length = at.value(ops.MUL, at.value(ops.SUB, end, counter), size)
    at.effect(ops.MEMSET, address, const_bits(I8, value.bits), length)
    store.erase()
    jump_instead(loop.header, branch.targets[1])


def _array_base(address: Value, size: int, variable: Induction) -> Value | None:
    """`p`, if the address is `p + size * i` for a count that goes up by one."""
    sum_, step = address.instr, variable.step
    if sum_ is None or sum_.op is not ops.PTRADD or not isinstance(step, Const) or step.bits != 1:
        return None
    index = sum_.args[1]
    if (
        (shift := index.instr)
        and shift.op is ops.SHL
        and shift.args[1] is const_bits(index.type, size.bit_length() - 1)
    ):
        index = shift.args[0]
    elif size != 1:
        return None
    return (
        sum_.args[0] if index is variable.phi.reg and index.type is sum_.func.module.layout.intptr else None
    )


def _bound(condition: Value, variable: Induction) -> Value | None:
    """`n`, if the condition is `next < n` on a count that cannot wrap."""
    test = condition.instr
    if test is None or test.op is not ops.SLT or not variable.update.flags & ops.NSW:
        return None
    return test.args[1] if test.args[0] is variable.update.result else None
