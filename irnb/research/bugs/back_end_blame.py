"""Which step of a back end makes wrong code of a module that is itself right?

1. Each step is verified, and the allocation is checked. One that fails, or crashes, is the culprit.
2. Lowered IR is interpreted. A step is cleared if it or a later one gives the right outcome. It is
   guilty if it is the first to give the very outcome of the wrong machine code. Stack arguments
   cannot be interpreted, so the lowerings that follow them are also tried without them.
3. The steps that only improve code are left out in turn, to see whether that mends it.

Nothing runs machine IR. So a selector that picks a wrong but well-formed instruction cannot be told
from an emitter that writes wrong operands, and then both are named.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

from irnb.codegen.target import Target
from irnb.driver.back_end_trace import MachineModule, rows_for, trace_back_end
from irnb.driver.lowered import LoweredModules
from irnb.driver.own_steps import own_steps
from irnb.driver.rows import BackEndForm, BackEndPass, StepError, Unit
from irnb.driver.table import BACK_END
from irnb.driver.trace import Step
from irnb.ir.checks.verifier import verify
from irnb.ir.module import Module
from irnb.research.behaviour.outcome import Outcome
from irnb.research.behaviour.reference import Judgement, Reference
from irnb.runtime.executable import Executable
from irnb.support.diagnostics import Error


@dataclass(frozen=True, slots=True)
class Finding:
    """`steps` names the culprit, or the suspects. `traced` is empty if the back end did not finish."""

    steps: tuple[str, ...]
    reason: str
    traced: list[Step[Module | MachineModule]] = field(default_factory=list)


class BackEndSearch:
    def __init__(self, module: Module, target: Target, reference: Reference, budget: int | None) -> None:
        self._module, self._target, self._reference, self._budget = module, target, reference, budget
        self._rows = rows_for(target, module)
        self.met_a_free_choice = False

    def run(self) -> Finding | None:
        """None if the machine code is right. A refusal, such as of another target's ABI, is no fault."""
        try:
            try:
                machine = self._judge(self._module, BACK_END)
            except Exception:
                trace_back_end(self._module, self._target)  # which knows the step that fails, if one does
                raise
            self.met_a_free_choice = machine.is_unspecified
            if (problem := machine.complaint()) is None:
                return None
            traced = trace_back_end(self._module, self._target)
        except StepError as error:
            return Finding((error.step,), f"it fails: {error}")
        suspects, evidence = self._suspects(traced, machine.seen.outcome)
        reason = f"its machine code changes {self._reference.call}; {problem}. {evidence}"
        return Finding(tuple(row.name for row in suspects), reason, traced)

    def _suspects(
        self, traced: list[Step[Module | MachineModule]], wrong: Outcome
    ) -> tuple[list[BackEndPass], str]:
        suspects: list[BackEndPass] = []
        before: object = self._module
        cleared = self._module
        for row, step in zip(self._rows, traced, strict=True):
            # The checker vouches for the allocation, and capstone for the encoding.
            if step.module is not before and not row.allocates and row.gives is not BackEndForm.BYTES:
                suspects.append(row)
                judgement = self._interpreted(step.module) if isinstance(step.module, Module) else None
                if judgement is not None and judgement.contrast is None:
                    suspects, cleared = [], cast("Module", step.module)
                elif judgement is not None and _is_same(judgement.seen.outcome, wrong):
                    return suspects, f"The interpreter gives just that after {row.name}."
            before = step.module
        for row in [row for row in suspects if row.gives is BackEndForm.LOWERED][1:]:
            alone = self._lowered_alone(row, cleared)
            judgement = None if alone is None else self._interpreted(alone)
            if judgement is not None and _is_same(judgement.seen.outcome, wrong):
                return [row], f"The interpreter gives just that after {row.name} alone."
            if alone is not None and judgement is not None and judgement.contrast is None:
                cleared = alone
        own = [step.row.name for step in own_steps(self._module)]
        suspects.sort(key=lambda row: row.name in own)  # so that those are tried first
        for row in reversed(suspects):
            if row.optional and self._is_right_without(row):
                return [row], f"The code is right if {row.name} is left out."
        suspects = [row for row in suspects if not row.optional]
        return suspects, "Interpreting and verifying each step leaves these, and cannot tell them apart."

    def _judge(self, module: Module, rows: Sequence[BackEndPass]) -> Judgement:
        return self._reference.judge(Executable(module, self._target.name, rows=rows), self._budget)

    def _interpreted(self, module: Module) -> Judgement | None:
        """None if the call can no longer be made, as when a lowering has changed the function's type."""
        if self._reference.target is not None:  # the run is too long for the interpreter
            return None
        try:
            return self._reference.judge(module, self._budget)
        except Error:
            return None

    def _lowered_alone(self, row: BackEndPass, module: Module) -> Module | None:
        """None if the step cannot do without those before it."""
        lowered, units = LoweredModules(module), [Unit(func.copy(module), self._target) for func in module]
        try:
            for unit in units:
                row.run(unit)
        except Exception:  # noqa: BLE001
            return None
        result = lowered.module_of([lowered.plain_copy(unit.func) for unit in units])
        return None if verify(result) else result

    def _is_right_without(self, row: BackEndPass) -> bool:
        module = self._module.copy()
        module.back_end = tuple(step for step in own_steps(module) if step.row.name != row.name)
        return self._judge(module, [other for other in BACK_END if other.name != row.name]).contrast is None


def _is_same(first: Outcome, second: Outcome) -> bool:
    """A fault proves nothing, since lowered IR may do what only the machine defines."""
    is_defined = first.fault is None and second.fault is None
    return is_defined and first.contrast(second) is None and second.contrast(first) is None
