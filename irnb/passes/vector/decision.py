"""Profitability: whether a loop that may be vectorized should be, and at what widths.

Each width is priced by making its vector loop in a scratch function, and asking the target what each
instruction costs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final, TypeAlias

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Block, Function
from irnb.ir.signature import Signature
from irnb.ir.types import I1, PTR, VectorType
from irnb.ir.values import Value
from irnb.passes.utils.expander import Expander
from irnb.passes.vector.checks import overlap_checks
from irnb.passes.vector.costs import CostModel, instruction_cost
from irnb.passes.vector.plan import Plan
from irnb.passes.vector.vector_loop import VectorLoop
from irnb.passes.vector.versioning import carried_starts

MAX_CHECKS: Final = 12
MAX_INTERLEAVING: Final = 4
_MAX_INTERLEAVED_COST: Final = 64  # Beyond this, the loop's own counting hardly matters.
_REGISTERS: Final = 15
_LOOP_COST: Final = 2  # to count, and to test
_BRANCH_COST: Final = 2
_MAX_REMAINDER_LANES: Final = 8
_MAX_PORTABLE_LANES: Final = 8
MIN_GAIN: Final = 1.15


@dataclass(frozen=True, slots=True)
class Decision:
    """There is a vector loop for each of `widths`, which are powers of two in falling order.

    With no widths, the loop stays as it is. `reason` ends the sentence that the trace shows.
    """

    widths: tuple[int, ...]
    reason: str


Decide: TypeAlias = Callable[[Plan, CostModel], Decision]


@dataclass(frozen=True, slots=True)
class Estimate:
    """The cost of one trip round a vector loop, and the most vector registers that it needs at once."""

    lanes: int
    cost: float
    registers: int

    @property
    def per_iteration(self) -> float:
        spills = 2 * max(0, self.registers - _REGISTERS)
        return (self.cost + spills) / self.lanes


def by_cost(
    plan: Plan, costs: CostModel, min_gain: float, max_interleaving: int, max_checks: int
) -> Decision:
    """Fill a register with the narrowest lanes, or with fewer if that is cheaper, and then interleave."""
    if not costs.vector_bytes:
        return Decision((), "the target has no vector registers")
    checks, count = len(overlap_checks(plan, 2)), plan.trip_count.number
    if checks > max_checks:
        return Decision((), f"it would take {checks} checks to see that its arrays do not overlap")
    sizes = [node.type.bits // 8 for node in plan.nodes if not node.uniform and node.type is not I1]
    sizes += [store.access.size for store in plan.stores]
    if not sizes:
        return Decision((), "it stores and accumulates nothing that a vector could hold")
    full = costs.vector_bytes // min(sizes)
    # A module with no ABI may also run on a target that needs a register for each lane.
    most = (
        full * max(1, max_interleaving)
        if plan.loop.header.func.module.abi
        else min(full, _MAX_PORTABLE_LANES)
    )
    most = min(most, plan.max_lanes or most)
    if count is not None:
        most = min(most, count - 1 if plan.ends_in_scalar else count)
        if most < 2 or count < 4 * checks:
            return Decision((), f"it has only {count} iterations")

    widest = min(full, 1 << most.bit_length() - 1)
    scalar = scalar_cost(plan, costs)
    tried = [estimate(plan, lanes, costs) for lanes in (widest, widest // 2) if lanes > 1]
    best = main = min(tried, key=lambda each: each.per_iteration)
    if best.per_iteration * min_gain > scalar:
        return Decision(
            (), f"an iteration would cost {best.per_iteration:.1f} instructions instead of {scalar:.1f}"
        )
    while 2 * main.lanes <= most and 2 * main.cost <= _MAX_INTERLEAVED_COST:
        doubled = estimate(plan, 2 * main.lanes, costs)
        if doubled.registers > _REGISTERS or doubled.per_iteration >= main.per_iteration:
            break
        main = doubled
    # A narrower loop takes most of what the main one leaves.
    paying = [each.lanes for each in tried if each.per_iteration * min_gain <= scalar]
    rest = min(paying) if best.lanes > _MAX_REMAINDER_LANES else best.lanes
    has_rest = rest < main.lanes and (count is None or plan.ends_in_scalar or count % main.lanes >= rest)
    return Decision(
        (main.lanes, rest) if has_rest else (main.lanes,),
        f"an iteration costs {main.per_iteration:.1f} instructions instead of {scalar:.1f}",
    )


def scalar_cost(plan: Plan, costs: CostModel) -> float:
    """Of one iteration. Addresses cost nothing, and a block under a condition runs half of the time."""
    total: float = _LOOP_COST
    for instr in plan.paths.instrs[:-1]:
        is_counting = (
            instr.result is not None and instr.op.pure and plan.evolution.of(instr.result) is not None
        )
        if (
            is_counting
            or instr.op in (ops.PHI, ops.JMP)
            or instr.result in plan.evolution.latch.terminator.args
        ):
            continue
        cost = _BRANCH_COST if instr.op is ops.BR else instruction_cost(instr, costs)
        total += cost if instr.block in plan.paths.unconditional else cost / 2
    return total


def estimate(plan: Plan, lanes: int, costs: CostModel) -> Estimate:
    module = plan.loop.header.func.module
    scratch = Function(module, "scratch", Signature())
    before = Expander(plan.loop, Cursor(scratch.new_block()))
    first, end = scratch.new_reg(module.layout.intptr), scratch.new_reg(module.layout.intptr)
    state = {reg: before.value(start) for reg, start in carried_starts(plan).items()}
    block = VectorLoop(plan, lanes, before, first, end, state).block
    work = [instr for instr in block.instrs[len(block.phis) : -1] if instr.type is not PTR]
    cost = sum(instruction_cost(instr, costs) for instr in work)
    return Estimate(lanes, cost, _register_pressure(block, costs.vector_bytes))


def _register_pressure(block: Block, vector_bytes: int) -> int:
    """An invariant is a splat, which needs one register however long it is."""

    def registers(value: Value) -> int:
        if not isinstance(value.type, VectorType):
            return 0
        if value.instr is None or value.instr.block is not block:
            return 1
        if value.type.lane is I1 and value.instr.op is not ops.PHI:
            return registers(value.instr.args[0])
        return -(-value.type.length * value.type.lane.bits // (8 * vector_bytes))

    work = block.instrs[len(block.phis) :]
    operands = {instr: instr.args[:2] if instr.op is ops.SHUFFLE else instr.args for instr in work}
    live = {
        arg for args in operands.values() for arg in args if not arg.instr or arg.instr.block is not block
    }
    live |= {phi.input(block) for phi in block.phis}
    most = 0
    for instr in reversed(work):
        live.discard(instr.result)
        live.update(operands[instr])
        most = max(most, sum(map(registers, live)))
    return most
