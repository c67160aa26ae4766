"""A kernel's `run:` lines: simulated as written, run on each target as optimized, and judged."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

import numpy as np

from irnb.gpu.execute import SHADER_TARGETS, KernelResult, run
from irnb.gpu.kernel import KernelDescriptor
from irnb.gpu.lanes import Array
from irnb.gpu.simulator import Simulation, simulate
from irnb.gpu.simulator.unspecified import unspecified_buffers
from irnb.gpu.text.runs import KernelRun, mismatch
from irnb.gpu.verifier import resolve
from irnb.support.diagnostics import Diagnostic, Error, plural
from irnb_widgets import specs
from irnb_widgets.specs import Spec

SIMULATOR: Final = "simulator"
_TOLERANCE, _SHADER_TOLERANCE = 1e-5, 1e-4
_MAX_NUMBERS, _MAX_FAULTS = 8, 10


@dataclass(frozen=True, slots=True)
class Outcome:
    """`wrong` says, for each engine that gave other numbers than it should, the first of them."""

    run: KernelRun
    simulation: Simulation
    results: dict[str, KernelResult]
    wrong: dict[str, str]

    def problems(self, is_quiet: bool) -> list[Diagnostic]:
        """A view would show the faults. Without one, they fail the cell."""
        faults = self.simulation.faults[:_MAX_FAULTS] if is_quiet else []
        engines: dict[str, list[str]] = {}
        for engine, message in self.wrong.items():
            engines.setdefault(message, []).append(engine)
        return [Diagnostic(str(fault), self.run.location) for fault in faults] + [
            Diagnostic(f"{message} ({', '.join(names)})", self.run.location)
            for message, names in engines.items()
        ]


def execute(
    line: KernelRun,
    written: KernelDescriptor,
    final: KernelDescriptor,
    targets: list[str],
    budget: int | None,
) -> Outcome:
    """A kernel that races, or diverges at a barrier, has no one result, so it is only simulated."""
    engine = SIMULATOR
    try:
        simulation = simulate(written, line.buffers, line.workgroups, max_instructions=budget)
        results = {SIMULATOR: KernelResult(simulation.buffers, simulation.instructions, SIMULATOR)}
        for engine in [] if simulation.races or simulation.divergent_barriers else targets:
            results[engine] = run(
                final, line.buffers, line.workgroups, target=engine, max_instructions=budget
            )
    except Error as error:
        first = error.diagnostics[0]
        hint = first.hint.replace("max_instructions", "--max-instructions")
        raise Error(
            f"{line.call} failed on {engine}: {first.message}", first.location or line.location, hint
        ) from None
    wrong: dict[str, str] = {}
    for engine, result in results.items():
        tolerance = _SHADER_TOLERANCE if engine in SHADER_TARGETS else _TOLERANCE
        for name, expected in line.expected.items():
            got = result.buffers[name]
            if (at := mismatch(got, expected, tolerance)) is not None:
                wrong.setdefault(
                    engine, f"expected {name}[{at}] to be {expected.flat[at]!s}, but it is {got.flat[at]!s}"
                )
        if differing := _differences(result, simulation, engine):
            unspecified = unspecified_buffers(resolve(written), engine in SHADER_TARGETS)
            for name, at in differing.items():
                if name not in unspecified:
                    got, right = result.buffers[name].flat[at], simulation.buffers[name].flat[at]
                    wrong.setdefault(
                        engine, f"{name}[{at}] is {right!s} on the simulator, but {got!s} when compiled"
                    )
    return Outcome(line, simulation, results, wrong)


def _differences(result: KernelResult, reference: Simulation, engine: str) -> dict[str, int]:
    """For each buffer that is not as on the simulator, the first such index."""
    found = {}
    for name, right in reference.buffers.items():
        got = result.buffers[name]
        if engine in SHADER_TARGETS:  # a driver may assume that there is no NaN or infinity
            at = mismatch(np.where(np.isfinite(right), got, right), right, _SHADER_TOLERANCE)
        else:
            differs = (got.view(np.uint32) != right.view(np.uint32)) & ((got == got) | (right == right))
            at = int(differs.argmax()) if differs.any() else None
        if at is not None:
            found[name] = at
    return found


def result_table(outcomes: list[Outcome], targets: list[str]) -> Spec:
    engines, rows, faults = [SIMULATOR, *targets], [], []
    for outcome in outcomes:
        found = faults_of(outcome.simulation)
        kind = "bad" if outcome.wrong or found else "good" if outcome.run.expected else ""
        rows.append(specs.row([outcome.run.call, *(_cell(outcome, engine) for engine in engines)], kind=kind))
        faults += found
    columns = [
        specs.column("run", "source", least=20),
        specs.column(SIMULATOR, least=36, title="It runs the kernel as written"),
    ]
    columns += [specs.column(target, least=14) for target in targets]
    return specs.group([specs.table(columns, rows, label="results"), *faults])


def faults_of(simulation: Simulation) -> list[Spec]:
    texts = [str(fault) for fault in simulation.faults]
    more = [f"… and {len(texts) - _MAX_FAULTS} more"] if len(texts) > _MAX_FAULTS else []
    return [specs.pane("Faults", specs.note("\n".join(texts[:_MAX_FAULTS] + more), "code"))] if texts else []


def outputs_of(simulation: Simulation) -> str:
    written = {buffer.name for buffer in resolve(simulation.kernel).written()}
    return "; ".join(
        f"{name} = {_spelled(array)}" for name, array in simulation.buffers.items() if name in written
    )


def _spelled(array: Array) -> str:
    shown = [
        f"{number:.6g}" if isinstance(number, float) else str(number)
        for number in array.flat[:_MAX_NUMBERS].tolist()
    ]
    return "[" + ", ".join(shown + (["…"] if array.size > _MAX_NUMBERS else [])) + "]"


def _cell(outcome: Outcome, engine: str) -> Spec:
    result, reference = outcome.results.get(engine), outcome.simulation
    if result is None:
        return specs.cell("", note="not run", title="With a fault, a kernel has no one result")
    note = f"({result.device if result.instructions is None else plural(result.instructions, 'instr')})"
    if engine == SIMULATOR:
        text = outputs_of(reference)
        return specs.cell(text, "bad" if engine in outcome.wrong else "strong", note, text)
    if engine in outcome.wrong:
        text = "≠ differs" if _differences(result, reference, engine) else "same"
        return specs.cell(text, "bad", note, outcome.wrong[engine])
    if _differences(result, reference, engine):
        title = "It depends on the order of the threads' atomics, or on how a driver rounds"
        return specs.cell("≠ unspecified", "", note, title)
    return specs.cell("same", "", note)
