"""A `run:` line on the interpreter and on each target, with what is wrong about it.

Each target is held to the interpreter on that target's own module, as written. C has one module for
each ABI, and those may well differ from each other, as in the sign of `char`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Final

from irnb.frontend.runs import RunLine
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.research.behaviour.invocation import Invocation
from irnb.research.behaviour.observation import RESULT_MEMORY, Observation
from irnb.research.behaviour.outcome import has_poison
from irnb.research.behaviour.reference import Judgement, Reference
from irnb.runtime.executable import Executable
from irnb.runtime.folder import Folder
from irnb.runtime.process import MACHINE_BUDGET, Result
from irnb.support.diagnostics import Trap

INTERPRETER: Final = "interpreter"


@dataclass(frozen=True, slots=True)
class Engine:
    """What is to run, and the module that it was made from. A module is interpreted."""

    written: Module
    program: Module | Executable


@dataclass(frozen=True, slots=True)
class EngineRun:
    """`reference` is the run of `func` as written. `wrong` says how `seen` departs from it, and
    `abi_difference` how the reference departs from the first module's.
    """

    func: Function
    seen: Observation
    reference: Observation
    wrong: str | None = None
    abi_difference: str | None = None
    is_unspecified: bool = False  # it differs from the reference, but only where it may


@dataclass(frozen=True, slots=True)
class CheckedRun:
    """The engines after one that trapped were not tried. `folder` is where they worked, if anywhere."""

    line: RunLine
    engines: dict[str, EngineRun] = field(default_factory=dict)
    folder: Path | None = None

    @property
    def finished(self) -> dict[str, Result]:
        results = {name: each.seen.result for name, each in self.engines.items()}
        return {name: result for name, result in results.items() if isinstance(result, Result)}

    def unexpected(self, name: str) -> Result | None:
        """The engine's result, if `==` rejects it. Machine code may give anything for poison."""
        run = self.engines[name]
        result = run.seen.result
        if isinstance(run.reference.result, Result) and has_poison(run.reference.result.value):
            result = run.reference.result
        if isinstance(result, Trap) or self.line.accepts(result.value, run.func):
            return None
        return result


def check_run(
    line: RunLine,
    written: Module,
    engines: Mapping[str, Engine],
    budget: int | None,
    folder: Folder | None = None,
) -> CheckedRun:
    """A run that is too long for the interpreter is held to unoptimized machine code instead."""
    call = Invocation(written[line.name].name, line.args, folder=folder)
    first = Reference.interpreted(written, call, budget)
    interpreted = EngineRun(written[line.name], first.seen, first.seen)
    checked = CheckedRun(line, {INTERPRETER: interpreted}, folder.path if folder else None)
    if isinstance(first.seen.result, Trap) and not first.seen.is_too_long:
        return checked
    for name, engine in engines.items():
        own = first
        if engine.written is not written and not first.seen.is_too_long:
            own = Reference.interpreted(engine.written, call, budget)
        func, program = engine.written[line.name], engine.program
        if own.seen.is_too_long:
            if isinstance(program, Module):
                continue
            run = _check_long_run(func, program, call, budget)
        elif isinstance(own.seen.result, Trap):
            run = EngineRun(func, own.seen, own.seen)
        else:
            # The passes may add instructions, and must not be failed for that.
            found = own.judge(program, own.allowance if isinstance(program, Module) else budget)
            wrong, difference = found.complaint(INTERPRETER, name), _abi_difference(first, own, budget)
            run = EngineRun(func, found.seen, own.seen, wrong, difference, found.is_unspecified)
        checked.engines[name] = run
        if isinstance(run.seen.result, Trap):
            break
    return checked


def _check_long_run(func: Function, program: Executable, call: Invocation, budget: int | None) -> EngineRun:
    seen = call.observe(program, budget)
    if isinstance(seen.result, Trap):
        return EngineRun(func, seen, seen)
    reference = Reference.compiled(
        func.module, call, program.target, max(MACHINE_BUDGET, 20 * seen.instructions)
    )
    found = reference.judge(program, budget)
    wrong = found.complaint("unoptimized", program.target)
    return EngineRun(func, found.seen, reference.seen, wrong, None, found.is_unspecified)


def _abi_difference(first: Reference, own: Reference, budget: int | None) -> str | None:
    if own is first:
        return None
    # Each ABI lays a returned struct out in its own way, and its fields are compared as the result.
    memory = {name: cells for name, cells in own.outcome.memory.items() if name != RESULT_MEMORY}
    found = Judgement(own.seen, first.outcome.contrast(replace(own.outcome, memory=memory)))
    if found.contrast and own.seen.readings:  # it may be no more than the time
        found = first.judge(own.module, budget)
    return found.complaint(str(first.module.abi), str(own.module.abi))
