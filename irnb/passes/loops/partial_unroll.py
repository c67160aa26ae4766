"""Partial unrolling: a short counted loop does several iterations for each test of its counter.

    for (; i < n; i++) sum += a[i];
    =>
    for (; i < n - 3; i += 4) sum += a[i], sum += a[i+1], sum += a[i+2], sum += a[i+3];
    for (; i < n; i++) sum += a[i];

The loop as it was stays for the iterations that are left, and for a bound so small that `n - 3` wraps.
Davidson and Jinturkar, "An Aggressive Approach to Loop Unrolling".
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from irnb.analysis.evolution import Evolution
from irnb.analysis.frequency import Heat, as_weights, cold_blocks, heat, probabilities
from irnb.analysis.induction import entry_and_latch, is_invariant
from irnb.analysis.loops import Loop, loop_forest
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import remove_unreachable, split_edge
from irnb.ir.edit.ssa_updater import repair
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Phi, copy_instr
from irnb.ir.types import PTR
from irnb.ir.values import Const, Reg, Value, const
from irnb.passes.base import Log
from irnb.passes.loops.unroll import ask_factor
from irnb.passes.options import with_options
from irnb.passes.policies import Policy
from irnb.passes.scalar import dce, fold
from irnb.passes.vector.vectorize import vector_loop_tests

_MAX_FACTOR = 4
_MAX_SIZE = 40
_MAX_KERNEL_SIZE = 60
_MIN_ROUNDS = 3  # of the unrolled loop, to make up for the tests before and after it
_MANY = 1000
_PLAIN = (ops.PHI, ops.LOAD, ops.STORE, ops.BR)  # Beside a call or a division, a test costs little.
_FREE = (ops.PHI, ops.PTRADD, ops.BR, ops.TRUNC, ops.ZEXT, ops.SEXT)  # most are part of an access
_RISING, _FALLING = (ops.SLT, ops.SLE, ops.ULT, ops.ULE), (ops.SGT, ops.SGE, ops.UGT, ops.UGE)


@dataclass(frozen=True, slots=True)
class _Counter:
    """The loop goes on at least as long as `order(tested, bound)` holds. That is `phi` or `phi + step`."""

    phi: Phi
    tested: Value
    step: int
    order: ops.Op
    bound: Value


@dataclass(frozen=True, slots=True)
class _Plan:
    loop: Loop
    counter: _Counter
    factor: int
    is_exact: bool  # The trip count is a multiple of the factor.
    strides: dict[Value, int]  # what each address gains in an iteration


@with_options(
    max_factor="The most copies of a loop's body.",
    max_size="The most instructions that the copies may have together.",
    decide="A function that is given each plain counted loop, and gives the number of copies of its body.",
)
def unroll_partly(
    func: Function,
    log: Log,
    max_factor: int = _MAX_FACTOR,
    max_size: int = _MAX_SIZE,
    decide: Policy | None = None,
) -> None:
    remove_unreachable(func)
    loops = [loop for loop in loop_forest(func).loops if len(loop.blocks) == 1 and entry_and_latch(loop)]
    vectorized = vector_loop_tests(loops)  # What a vector loop leaves is too little to unroll.
    loops = [loop for loop in loops if loop.header.terminator.location not in vectorized]
    is_small = bool(loops) and func.size() <= _MAX_KERNEL_SIZE
    plans = []
    for loop in loops:
        if not _is_plain(loop) or (counter := _counter(loop)) is None:
            continue
        factor = _default_factor(loop, counter, max_factor, max_size) if _matters(loop, is_small) else 0
        if decide is not None:
            factor = ask_factor(decide, loop, factor)
        if plan := _plan(loop, counter, factor):
            plans.append(plan)
    if not plans:
        return
    for plan in plans:
        for block, succ in plan.loop.exits:
            split_edge(block, succ, "loop.done")
    clones: dict[Reg, dict[Block, Value]] = defaultdict(dict)
    for plan in plans:
        log.note(plan.loop.header, f"the body is short, so it runs {plan.factor} times for each test")
        _unroll(plan, clones)
    for reg, copies in clones.items():
        repair(reg, copies)
    fold.fold(func, Log())
    dce.eliminate(func, Log())


def _is_plain(loop: Loop) -> bool:
    return all((i.op.pure or i.op in _PLAIN) and not i.flags & ops.VOLATILE for i in loop.header.instrs)


def _default_factor(loop: Loop, counter: _Counter, max_factor: int, max_size: int) -> int:
    evolution, size = Evolution(loop), sum(instr.op not in _FREE for instr in loop.header.instrs)
    factor = min(max_factor, max_size // size, _expected_trips(evolution, counter) // _MIN_ROUNDS)
    if factor < 2:
        return 0
    exact = [n for n in range(2, factor + 1) if _is_multiple(counter, evolution.entry, n)]
    return max(exact, default=1 << factor.bit_length() - 1)


def _plan(loop: Loop, counter: _Counter, factor: int) -> _Plan | None:
    block = loop.header
    if factor < 2 or abs(counter.step) * factor >= 1 << block.func.module.layout.bits(counter.phi.type) - 2:
        return None
    evolution, strides = Evolution(loop), {}
    for access in block.instrs:
        if access.op in (ops.LOAD, ops.STORE) and (found := evolution.of(access.args[0])):
            if found.step.number and not found.assumptions and found.start.base is not None:
                strides[access.args[0]] = found.step.number
    return _Plan(loop, counter, factor, _is_multiple(counter, evolution.entry, factor), strides)


def _matters(loop: Loop, is_small: bool) -> bool:
    """Code takes time to compile, so a loop must be hot, inside another, or in a small function."""
    block = loop.header
    if block in cold_blocks(block.func) or heat(block) is not Heat.WARM:
        return heat(block) is Heat.HOT
    return loop.depth > 1 or is_small


def _expected_trips(evolution: Evolution, counter: _Counter) -> int:
    block, count = evolution.latch, evolution.trip_count
    if count is not None and count.number is not None:
        return count.number
    if block.terminator.weights:
        return int(1 / max(1 - probabilities(block)[block], 1 / _MANY))
    if isinstance(counter.bound, Const) and counter.step > 0 and counter.bound.signed > 0:
        return counter.bound.signed // counter.step // 2  # It is likely to start between 0 and there.
    return _MANY


def _counter(loop: Loop) -> _Counter | None:
    block = loop.header
    branch = block.terminator
    test = branch.args[0].instr if branch.op is ops.BR and len(block.succs) == 2 else None
    if test is None or test.op not in ops.INT_COMPARISONS:
        return None
    order, (tested, bound) = test.op if branch.targets[0] is block else test.op.inverse, test.args
    if order is not None and is_invariant(tested, loop):
        order, tested, bound = order.swapped, bound, tested
    phi = next((phi for phi in block.phis if tested in (phi.reg, phi.input(block))), None)
    update = None if phi is None else phi.input(block).instr
    if phi is None or update is None or update.op not in (ops.ADD, ops.PTRADD):
        return None
    previous, step = update.args
    if previous is not phi.reg or not is_invariant(bound, loop):
        return None
    if not isinstance(step, Const) or not step.bits:
        return None
    if order is ops.NE:  # What has not reached the bound differs from it.
        below, above = (ops.ULT, ops.UGT) if phi.type is PTR else (ops.SLT, ops.SGT)
        order = below if step.signed > 0 else above
    elif order is None or order not in (_RISING if step.signed > 0 else _FALLING):
        return None
    return _Counter(phi, tested, step.signed, order, bound)


def _is_multiple(counter: _Counter, entry: Block, factor: int) -> bool:
    """Whether the counter is seen to end on its bound after a multiple of `factor` steps."""
    start, bound = counter.phi.input(entry), counter.bound
    if not isinstance(start, Const) or not isinstance(bound, Const) or min(start.signed, bound.signed) < 0:
        return False
    if counter.tested is counter.phi.reg:
        return False
    rounds, rest = divmod(bound.bits - start.bits, counter.step * factor)
    return rounds > 0 and not rest and counter.order in (ops.SLT, ops.ULT, ops.SGT, ops.UGT)


def _unroll(plan: _Plan, clones: dict[Reg, dict[Block, Value]]) -> None:
    header, counter = plan.loop.header, plan.counter
    func, branch, phis = header.func, header.terminator, header.phis
    guard = split_edge(next(pred for pred in header.preds if pred is not header), header, "unroll.enough")
    body, after = func.new_block(header.name, header.location), func.new_block("unroll.done", header.location)
    starts = [phi.input(guard) for phi in phis]
    carried = [
        Cursor(body, phi.location).phi(phi.type, [(guard, start)], phi.reg.name)
        for phi, start in zip(phis, starts, strict=True)
    ]
    values = _repeat(plan, body, [phi.reg for phi in carried])
    ends = [values.get(phi.input(header), phi.input(header)) for phi in phis]
    for phi, end in zip(carried, ends, strict=True):
        phi.add_input(body, end)
    for instr in header.instrs[:-1]:
        if instr.result is not None:
            clones[instr.result][body] = values[instr.result]

    at, exit_ = Cursor(guard.terminator, branch.location), branch.other_target(header)
    limit = _advanced(at, counter.bound, -counter.step * (plan.factor - 1))
    is_enough = at.value(counter.order, counter.phi.input(guard), limit, name="enough")
    if _may_wrap(counter):
        is_enough = at.value(ops.AND, is_enough, at.value(counter.order, limit, counter.bound), name="enough")
    guard.terminator.erase()
    trips = 1 / probabilities(header)[exit_] if branch.weights else 0  # as counted, if they were
    enough = as_weights([trips, plan.factor / 2]) if trips else ()
    again = as_weights([max(trips / plan.factor - 1, 0), 1]) if trips else ()
    Cursor(guard, branch.location).branch(is_enough, body, header, weights=enough)
    at = Cursor(body, branch.location)
    at.branch(at.value(counter.order, values[counter.phi.input(header)], limit), body, after, weights=again)
    at = Cursor(after, branch.location)
    if plan.is_exact:
        at.jump(exit_)
        return
    test = branch.args[0].instr
    assert test is not None
    at.branch(at.value(test.op, *(values.get(arg, arg) for arg in test.args)), *branch.targets)
    for phi, end in zip(phis, ends, strict=True):
        phi.add_input(after, end)
    few = (plan.factor - 2, 2) if branch.targets[0] is header else (2, plan.factor - 2)
    branch.set_weights(few)


def _may_wrap(counter: _Counter) -> bool:
    """Whether a few steps back from the bound can leave the range of its type."""
    source = counter.bound.instr
    is_narrow = source is not None and source.op in (ops.SEXT, ops.ZEXT)
    if source is None or not is_narrow or counter.order not in ops.SIGNED_COMPARISONS:
        return True
    return source.args[0].type.bits > source.type.bits - 2


def _repeat(plan: _Plan, body: Block, starts: list[Value]) -> dict[Value, Value]:
    """Append the copies of the loop's body, and give the values that its registers have in the last."""
    header, func = plan.loop.header, body.func
    phis, first = header.phis, dict[Value, Value]()
    values: dict[Value, Value] = {}
    for number in range(plan.factor):
        at = Cursor(body, header.location)
        # By way of copies, since a value from outside may belong to a loop that is being unrolled too.
        values = {phi.reg: at.value(ops.COPY, start) for phi, start in zip(phis, starts, strict=True)}
        for instr in header.instrs[len(phis) : -1]:
            if instr.result is not None:
                values[instr.result] = func.new_reg(instr.type, instr.result.name)
            clone = copy_instr(instr, func, values, {})
            # A constant offset from the first copy's address is free on every target.
            if number and instr.op in (ops.LOAD, ops.STORE) and (address := instr.args[0]) in plan.strides:
                clone.set_arg(
                    0, Cursor(body, instr.location).offset(first[address], number * plan.strides[address])
                )
            body.append(clone)
        first = first or values
        starts = [values.get(phi.input(header), phi.input(header)) for phi in phis]
    return values


def _advanced(at: Cursor, value: Value, distance: int) -> Value:
    if value.type is PTR:
        return at.offset(value, distance)
    return at.value(ops.ADD, value, const(value.type, distance))
