"""Put vector loops before a scalar loop, which stays for the iterations that they leave.

vector.count:   too few iterations?              -> scalar.start
vector.check:   an overlap, or a counter wraps?  -> scalar.start
vectorN.body:   N iterations at a time, for each width N in turn
vector.done:    none left?                       -> the exit
scalar.start:   the loop as it was, from where the vector loops stopped
"""

from __future__ import annotations

from collections.abc import Sequence

from irnb.analysis.frequency import as_weights, probabilities
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import split_edge
from irnb.ir.function import Block
from irnb.ir.types import PTR
from irnb.ir.values import TRUE, Value, const
from irnb.passes.utils.expander import Expander
from irnb.passes.vector.checks import conditions
from irnb.passes.vector.plan import Plan
from irnb.passes.vector.vector_loop import State, VectorLoop

_USUALLY = (99, 1)


def carried_starts(plan: Plan) -> State:
    """The first value of each phi of the header that is no induction."""
    carried = {reduction.phi.reg for reduction in plan.reductions} | {node.source for node in plan.previous}
    return {phi.reg: phi.input(plan.evolution.entry) for phi in plan.loop.header.phis if phi.reg in carried}


def add_vector_loops(plan: Plan, widths: Sequence[int]) -> None:
    """`widths` are powers of two, in falling order."""
    header, entry = plan.loop.header, plan.evolution.entry
    func, location = header.func, plan.evolution.latch.terminator.location
    state, wide = carried_starts(plan), func.module.layout.intptr
    trips = _usual_trips(plan)
    before = Expander(plan.loop, Cursor(func.new_block("vector.count", location), location))
    counting, scalar = before.at.block, split_edge(entry, header, "scalar.start")
    entry.terminator.replace_target(scalar, counting)

    distance = before.integer(plan.trip_count.distance)
    repeats = before.at.resize(before.at.value(ops.UDIV, distance, plan.trip_count.stride), wide)
    count = repeats if plan.ends_in_scalar else before.at.value(ops.ADD, repeats, 1, name="count")
    enough = before.at.value(ops.UGE, count, widths[-1], name="enough")
    _go_on_if(before, enough, "vector.check", scalar, _odds(trips, widths[-1]))
    checking = before.at.block
    is_safe: Value = TRUE
    for condition in conditions(plan, widths[0], before, repeats):
        is_safe = before.at.value(ops.AND, is_safe, condition, name="safe")
    # Whatever the loop computes once must be copied here, where it dominates all that follows.
    for instr in plan.paths.instrs:
        if instr in plan.evolution.fixed:
            before.value(instr.reg)
    _go_on_if(before, is_safe, "vector.start", scalar, _USUALLY if trips else ())

    done: Value = const(wide, 0)
    for lanes in widths:
        end = before.at.value(ops.AND, count, -lanes, name="end")
        state, done = _add_stage(plan, lanes, before, done, end, state, trips), end
        trips = min(trips, lanes / 2)
    if trips:
        last = plan.evolution.latch.terminator
        last.set_weights(as_weights([trips - 1 if target is header else 1 for target in last.targets]))

    for phi in header.phis:
        start, recurrence = phi.input(scalar), plan.evolution.of(phi.reg)
        if phi.reg in state or recurrence is None:
            resumed = state[phi.reg]
        else:
            resumed = before.in_iteration(recurrence, done, phi.type is PTR)
        inputs = [(counting, start), (checking, start), (before.at.block, resumed)]
        phi.replace_input(scalar, Cursor(scalar, location).phi(phi.type, inputs, phi.reg.name).reg)
    if plan.ends_in_scalar:
        before.at.jump(scalar)
    else:
        exit_ = _merge_results(plan, before, repeats, state)
        before.at.branch(before.at.value(ops.EQ, done, count, name="finished"), exit_, scalar)


def _usual_trips(plan: Plan) -> float:
    """The loop's iterations for each time that it is entered, or 0 if no weights say."""
    latch = plan.evolution.latch
    if not latch.terminator.weights:
        return 0
    return 1 / probabilities(latch)[latch.terminator.other_target(plan.loop.header)]


def _odds(trips: float, lanes: int) -> Sequence[int]:
    """Roughly, of there being enough iterations for one vector."""
    return as_weights([trips, lanes / 2]) if trips else ()


def _go_on_if(
    before: Expander, condition: Value, name: str, otherwise: Block, weights: Sequence[int]
) -> None:
    block = before.at.func.new_block(name, before.at.location)
    before.at.branch(condition, block, otherwise, weights=weights)
    before.at = Cursor(block, before.at.location)


def _add_stage(
    plan: Plan, lanes: int, before: Expander, first: Value, end: Value, state: State, trips: float
) -> State:
    """One vector loop, with a way round it."""
    skipping, location = before.at.block, before.at.location
    join = before.at.func.new_block("vector.done", location)
    _go_on_if(
        before,
        before.at.value(ops.NE, first, end, name="any"),
        f"vector{lanes}.start",
        join,
        _odds(trips, lanes),
    )
    loop = VectorLoop(plan, lanes, before, first, end, state)
    if trips:
        loop.block.terminator.set_weights(as_weights([max(trips / lanes - 1, 0), 1]))
    Cursor(loop.after, location).jump(join)
    before.at = Cursor(join, location)
    return {
        reg: before.at.phi(reg.type, [(skipping, value), (loop.after, loop.results[reg])]).reg
        for reg, value in state.items()
    }


def _merge_results(plan: Plan, before: Expander, repeats: Value, state: State) -> Block:
    """A new exit, with a phi for each value that is used after the loop."""
    loop, latch = plan.loop, plan.evolution.latch
    exit_ = split_edge(latch, latch.terminator.other_target(loop.header), "loop.done")
    results = {reduction.phi.input(latch): state[reduction.phi.reg] for reduction in plan.reductions}
    for reg in plan.live_out:
        users, recurrence = [user for user in reg.uses if user.block not in loop], plan.evolution.of(reg)
        if reg in results or recurrence is None:
            last = results[reg]
        else:
            last = before.in_iteration(recurrence, repeats, reg.type is PTR)
        phi = Cursor(exit_, before.at.location).phi(
            reg.type, [(latch, reg), (before.at.block, last)], reg.name
        )
        for user in users:
            user.substitute(reg, phi.reg)
    return exit_
