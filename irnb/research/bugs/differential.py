"""Differential testing of the compiler itself: every pass and target against the interpreter."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from irnb import api
from irnb.codegen.target import TARGET_NAMES
from irnb.driver.pipelines import Pipeline
from irnb.ir.module import Module
from irnb.research.behaviour.invocation import Invocation
from irnb.research.behaviour.reference import Reference
from irnb.research.generator import ENTRY, Generated
from irnb.runtime.executable import Executable
from irnb.support.diagnostics import Trap

_BUDGET = 5_000_000


@dataclass(frozen=True, slots=True)
class Difference:
    """`where` is a pass, or a target and what it compiled. `module` is what went into it."""

    seed: int
    where: str
    problem: str
    module: Module

    def __str__(self) -> str:
        return f"seed {self.seed}, {self.where}: {self.problem}"


def differences(
    program: Generated,
    passes: Pipeline = "O2",
    targets: Sequence[str] = TARGET_NAMES,
    only_result: bool = False,
) -> Iterator[Difference]:
    """The first pass that changes a result, and each target that does, before or after the passes.

    With `only_result`, which is much quicker, the interpreter and the targets run only the optimized module.
    Every third program is compiled with only 5 to 8 registers.
    """
    module, seed = program.module(), program.seed
    expected = [Reference.interpreted(module, Invocation(ENTRY, args), _BUDGET) for args in program.inputs]
    for reference in expected:
        if isinstance(reference.seen.result, Trap):
            raise reference.seen.result

    def check(where: str, given: Module, prepare: Callable[[], Module | Executable]) -> list[Difference]:
        try:
            prepared = prepare()
            for reference in expected:
                # A generated program has one right outcome, so no difference is excused.
                seen = reference.call.observe(prepared, _BUDGET, reference.seen.shape)
                if problem := reference.outcome.complaint(seen.outcome):
                    return [Difference(seed, where, f"{reference.call} changes; {problem}", given)]
        except Exception as error:  # noqa: BLE001 - a crash of the compiler is a finding too
            return [Difference(seed, where, f"{type(error).__name__}: {error}", given)]
        return []

    stages = {} if only_result else {"unoptimized": module}
    try:
        if only_result:
            steps = [("the passes", api.optimize(module, passes))]
        else:
            steps = [(step.name, step.module) for step in api.trace(module, passes).steps]
    except Exception as error:  # noqa: BLE001
        yield Difference(seed, "the passes", f"{type(error).__name__}: {error}", module)
        steps = []
    before = module
    for number, (name, after) in enumerate(steps, start=1):
        if after is not before:
            if found := check(name if only_result else f"pass {number}, {name}", before, after.copy):
                yield from found
                break
        before = stages["optimized"] = after
    registers = None if seed % 3 else 5 + seed // 3 % 4
    for stage, given in stages.items():
        for target in targets:
            where = f"{target}, {stage}" + (f", registers={registers}" if registers else "")
            yield from check(where, given, partial(api.compile, given, target, registers=registers))
