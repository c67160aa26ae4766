"""Letting a user's function choose the vectorizer's widths, among those that are legal."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Final

from irnb.analysis.frequency import frequencies, run_count
from irnb.analysis.loops import Loop
from irnb.ir.function import Function
from irnb.passes.policies import Policy
from irnb.passes.vector.checks import overlap_checks
from irnb.passes.vector.costs import CostModel
from irnb.passes.vector.decision import Decide, Decision, estimate, scalar_cost
from irnb.passes.vector.plan import Plan
from irnb.support.diagnostics import Error

_MAX_WIDTH: Final = 256


@dataclass(frozen=True, slots=True)
class Vectorizable:
    """What a policy is told of a loop that can be vectorized."""

    loop: Loop
    function: Function
    widths: tuple[int, ...]  # those that its dependences allow, widest first
    checks: int  # the run-time checks that its arrays do not overlap
    trip_count: int | None
    frequency: float  # how often its header runs, for each time that the function is entered
    count: int | None  # how often its header ran in the profile, if there is one
    default: tuple[int, ...]
    cost: Callable[[int], float] = field(repr=False)  # of an iteration, at a width; 1 is the scalar loop


def by_policy(policy: Policy, ours: Decide, func: Function) -> Decide:
    frequency = dict(zip(func.blocks, frequencies(func), strict=True))
    runs = {block: run_count(block) for block in func.blocks}

    def decide(plan: Plan, costs: CostModel) -> Decision:
        most = min(plan.max_lanes or _MAX_WIDTH, _MAX_WIDTH)
        legal = tuple([1 << n for n in reversed(range(1, most.bit_length()))])
        listed = ", ".join(map(str, legal))

        def cost(width: int) -> float:
            if width != 1 and width not in legal:
                raise Error(
                    f"the loop has no cost at the width {width!r}", hint=f"give 1, or one of {listed}"
                )
            return scalar_cost(plan, costs) if width == 1 else estimate(plan, int(width), costs).per_iteration

        default = ours(plan, costs)
        if not costs.vector_bytes:
            return default
        checks, often = len(overlap_checks(plan, 2)), frequency[plan.loop.header]
        question = Vectorizable(
            plan.loop,
            func,
            legal,
            checks,
            plan.trip_count.number,
            often,
            runs[plan.loop.header],
            default.widths,
            cost,
        )
        answer = policy.ask(question, func)
        given = list(answer) if isinstance(answer, list | tuple) else [] if answer in (0, 1) else [answer]
        widths = [width for width in legal if width in given]
        if given != widths or answer is True:
            policy.refuse(answer, f"give some of {listed}, in that order, or 0 to leave the loop")
        return Decision(tuple(widths), f"the policy {policy} said so")

    return decide
