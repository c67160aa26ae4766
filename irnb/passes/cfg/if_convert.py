"""If-conversion: where both arms of a branch are a few cheap instructions, run both and select.

    br %c, more, join    more: %y = add %x, 1;  jmp join    join: %z = phi [more: %y], [..: %x]
    =>
    %y = add %x, 1;  %z = select %c, %y, %x

Allen, Kennedy, Porterfield and Warren, "Conversion of Control Dependence to Data Dependence".
A branch stays where a select would make each iteration of a loop wait for a slow test in the one before,
and where its weights say that it nearly always goes one way, which the CPU will guess.
"""

from __future__ import annotations

from collections import deque

from irnb.analysis.loops import loop_forest
from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import move_tail
from irnb.ir.function import Block, Function, calls_in
from irnb.ir.instructions import Terminator
from irnb.ir.types import FloatType
from irnb.ir.values import Value
from irnb.passes.base import Log

_MAX_COST = 5  # of both arms and the selects together
_COSTS = {
    **dict.fromkeys((ops.COPY, ops.TRUNC), 0),
    **dict.fromkeys((ops.ADD, ops.SUB, ops.AND, ops.OR, ops.XOR, ops.SHL, ops.LSHR, ops.ASHR), 1),
    **dict.fromkeys((ops.PTRADD, ops.ZEXT, ops.SEXT, *ops.INT_COMPARISONS), 1),
    **dict.fromkeys((ops.SELECT, ops.MUL, ops.SMIN, ops.SMAX, ops.UMIN, ops.UMAX), 2),
}
# Cycles, roughly, of what takes more than one. A wrong guess costs the CPU about twice `_SLOW`.
_LATENCIES = {
    **dict.fromkeys((ops.LOAD, *ops.FLOAT_COMPARISONS), 5),
    **dict.fromkeys((ops.MUL, ops.FADD, ops.FSUB, ops.FMUL), 3),
    **dict.fromkeys((*ops.DIVISIONS, ops.FDIV, ops.FSQRT), 12),
}
_SLOW = 10
_MAX_STEPS = 40
_MAX_MOVED = 64
_PREDICTABLE = 0.98


def convert_ifs(func: Function, log: Log) -> None:
    count, kept = len(func.blocks), _predictable_branches(func)
    for block in reversed(reverse_postorder(func)):
        if block.last is not None and block.terminator.op is ops.BR and block.last not in kept:
            _convert(block.terminator, log)
    remaining = [block for block in func.blocks if block.last is not None]
    if len(remaining) < count:
        func.set_blocks(remaining)


def _predictable_branches(func: Function) -> set[Terminator]:
    """Not those of an innermost loop without calls, which the vectorizer takes only with selects."""
    lasts = [block.terminator for block in func.blocks]
    found = {last for last in lasts if last.weights and max(last.weights) > _PREDICTABLE * sum(last.weights)}
    calling = {call.parent for call in calls_in(func)} if found else set()
    for loop in loop_forest(func).loops if found else ():
        if not loop.children and calling.isdisjoint(loop.blocks):
            found -= {block.terminator for block in loop.blocks}
    return found


def _onward(arm: Block) -> Block | None:
    """Where an arm leads, if it is entered from one place and ends in a jump."""
    return arm.terminator.targets[0] if len(arm.preds) == 1 and arm.terminator.op is ops.JMP else None


def _convert(branch: Terminator, log: Log) -> None:
    head, (left, right), condition = branch.parent, branch.targets, branch.args[0]
    join = right if _onward(left) is right else left if _onward(right) is left else _onward(left)
    arms = [arm for arm in (left, right) if arm is not join]
    if join is None or join is head or left is right or any(_onward(arm) is not join for arm in arms):
        return
    sources = [head if arm is join else arm for arm in (left, right)]
    choices = [(phi, phi.input(sources[0]), phi.input(sources[1])) for phi in join.phis]
    work = [instr for arm in arms for instr in arm.instrs[:-1]]
    cost = sum(_COSTS.get(instr.op, _MAX_COST + 1) for instr in work)
    if cost + sum(_select_cost(condition, a, b) for _, a, b in choices) > _MAX_COST:
        return
    if _is_slow_recurrence(condition, join):
        return
    log.note(branch, "both arms are cheap enough to run")
    for instr in work:
        instr.detach()
        head.insert_before(branch, instr)
    at = Cursor(branch)
    for phi, a, b in choices:
        for source in sources:
            phi.remove_input(source)
        phi.add_input(head, a if a is b else at.value(ops.SELECT, condition, a, b, name=phi.reg.name))
    for last in (branch, *(arm.terminator for arm in arms)):
        last.erase()
    if join.preds or _is_long(join):
        Cursor(head, branch.location).jump(join)
        return
    for phi in join.phis:  # merge at once, so that an if around this one can be converted too
        phi.replace_with(phi.args[0])
    move_tail(join.after_phis, head)


def _is_long(block: Block) -> bool:
    """Merging such a block is left to `simplify-cfg`, or a chain of ifs would move it again and again."""
    instr = block.after_phis
    for _ in range(_MAX_MOVED):
        if instr.next is None:
            return False
        instr = instr.next
    return True


def _select_cost(condition: Value, a: Value, b: Value) -> int:
    if a is b:
        return 0
    if isinstance(a.type, FloatType):  # x86 selects floats cheaply only as a minimum or maximum
        test = condition.instr
        is_extreme = test is not None and test.op in (ops.FOLT, ops.FOGT) and test.args in ([a, b], [b, a])
        return 1 if is_extreme else _MAX_COST + 1
    return 2 if a.type.bits else _MAX_COST + 1


def _is_slow_recurrence(condition: Value, join: Block) -> bool:
    """Whether the condition is computed, slowly, from what was chosen at `join` the last time."""
    pending, seen = deque([(condition, 0)]), {condition}
    while pending and len(seen) < _MAX_STEPS:
        value, cycles = pending.popleft()
        if (instr := value.instr) is None:
            continue
        if instr.op is ops.PHI and instr.block is join:
            return cycles >= _SLOW
        fresh = [arg for arg in instr.args if arg not in seen and arg.instr is not None]
        seen.update(fresh)
        pending += [(arg, cycles + _LATENCIES.get(instr.op, 0)) for arg in fresh]
    return False
