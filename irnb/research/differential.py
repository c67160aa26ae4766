"""Differential testing of the compiler itself: every pass and target against the interpreter."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from irnb import api
from irnb.backend.target import TARGET_NAMES
from irnb.ir.module import Module
from irnb.passes.manager import Pipeline
from irnb.research.generator import ENTRY, Generated
from irnb.runtime.process import Result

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
    program: Generated, passes: Pipeline = "O2", targets: Sequence[str] = TARGET_NAMES
) -> Iterator[Difference]:
    """The first pass that changes a result, and each target that does, before or after the passes.

    Every third program is compiled with only 5 to 8 registers.
    """
    module, seed = program.module(), program.seed
    expected = [api.run(module, ENTRY, *args, max_instructions=_BUDGET) for args in program.inputs]

    def check(where: str, given: Module, prepare: Callable[[], Callable[..., Result]]) -> list[Difference]:
        try:
            run = prepare()
            for args, wanted in zip(program.inputs, expected, strict=True):
                got = run(ENTRY, *args, max_instructions=_BUDGET)
                if (got.value, got.stdout) != (wanted.value, wanted.stdout):
                    return [Difference(seed, where, f"{ENTRY}{args} gave {got}, not {wanted}", given)]
        except Exception as error:  # noqa: BLE001 - a crash of the compiler is a finding too
            return [Difference(seed, where, f"{type(error).__name__}: {error}", given)]
        return []

    stages = {"unoptimized": module}
    try:
        steps = api.trace(module, passes).steps
    except Exception as error:  # noqa: BLE001
        yield Difference(seed, "the passes", f"{type(error).__name__}: {error}", module)
        steps = []
    before = module
    for number, step in enumerate(steps, start=1):
        if step.module is not before:
            where = f"pass {number}, {step.name}"
            if found := check(where, before, partial(_interpreted, step.module)):
                yield from found
                break
        before = stages["optimized"] = step.module
    registers = None if seed % 3 else 5 + seed // 3 % 4
    for stage, given in stages.items():
        for target in targets:
            where = f"{target}, {stage}" + (f", registers={registers}" if registers else "")
            yield from check(where, given, partial(_compiled, given, target, registers))


def _interpreted(module: Module) -> Callable[..., Result]:
    return partial(api.run, module)


def _compiled(module: Module, target: str, registers: int | None) -> Callable[..., Result]:
    return api.compile(module, target, registers=registers).run
