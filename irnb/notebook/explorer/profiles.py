"""How often each block, line and machine instruction ran, over a session's runs.

A run that fails is left out. If all do, they count as far as they got, which shows an endless loop.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple, cast

from irnb.analysis.calls import mentions
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.module import Module
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.results import call_of
from irnb.notebook.explorer.session import Scene, Session
from irnb.runtime.calling import run_function
from irnb.runtime.executable import Executable
from irnb.runtime.model.estimate import Estimate
from irnb.runtime.model.parameters import Model
from irnb.runtime.process import Limits, World
from irnb.runtime.profile import Profile, profile
from irnb.support.diagnostics import Error, Location, Trap
from irnb_widgets.specs import Spec

INSTRUCTIONS: Final = "instructions"
# By the name of a field of `Estimate`
METRICS: Final = {
    INSTRUCTIONS: "instructions",
    "cycles": "estimated cycles",
    "cache_misses": "estimated cache misses",
    "mispredictions": "estimated mispredictions",
}


class Cost(NamedTuple):
    """What the code of `function` spent on a `location`, which may be of a function that it inlined."""

    function: str
    location: Location | None
    amount: int


@dataclass(frozen=True, slots=True)
class Measure:
    """What a request asks to have counted. Without a `target`, the optimized IR is interpreted."""

    target: str | None
    registers: int | None
    metric: str

    @staticmethod
    def of(session: Session, options: Spec) -> Measure:
        chosen, metric = options.get("profile on"), options.get("metric")
        target = chosen if chosen in session.targets else next(iter(session.targets), None)
        return Measure(
            target, options.get("registers"), metric if target and metric in METRICS else INSTRUCTIONS
        )

    def program(self, session: Session) -> Module | Executable:
        return (
            session.executable(self.target, self.registers) if self.target else session.module(session.last)
        )


# For the panes of one function


def block_counts(scene: Scene, step: int, name: str | None = None) -> Counter[str]:
    """By block name, as the interpreter counts them in the module of that step.

    The calls that were inlined, or go to a clone, count too, as if they had run this body.
    """
    name, program = name or scene.name, scene.session.module(step)
    if step and (called := _with_calls_restored(scene.session, step, name)) is not None:
        program = called
    return sum((each.blocks.get(name, Counter()) for each in _counted(scene.session, program)), Counter())


def line_counts(scene: Scene, executable: Executable) -> list[int]:
    """One for each of the function's machine instructions, in the chosen metric."""
    metric = Measure.of(scene.session, scene.options).metric
    return _machine_counts(scene.session, executable, metric).get(scene.name, [])


def source_counts(scene: Scene) -> Mapping[int, int]:
    """How often each line of the scene's source ran, in the program as written."""
    counts, source = dict[int, int](), scene.source
    for func in scene.session.trace.original:
        if source and func.location and func.location.source.name == source.name:
            blocks = block_counts(scene, 0, func.name)
            for instr in func.instructions():
                if instr.block and (line := keys.line_of(instr.location, func)) is not None:
                    counts[line] = max(counts.get(line, 0), blocks[instr.block.name])
    return counts


def _with_calls_restored(session: Session, step: int, name: str) -> Module | None:
    """The module as written, but with one function as it is at a step, if its code has been copied."""
    key = ("calls restored", name, session.versions(name)[step])
    if not session.copies_of(name, step):
        return None
    if key not in session.measured:
        original, later = session.trace.original, session.module(step)
        fits = later[name].signature == original[name].signature
        session.measured[key] = _transplanted(name, later, original.copy()) if fits else None
    found = session.measured[key]
    return found if isinstance(found, Module) else None


def _transplanted(name: str, source: Module, module: Module) -> Module:
    """The module with a function of the source, and whatever that needs and it lacks, such as a clone."""
    pending = [name]
    while pending:
        if (name := pending.pop()) in source.functions:
            module.functions[name] = source.functions[name].copy(module)
        else:
            module.globals[name] = source.globals[name]
        pending += [each for each in mentions(source, name) if each in source and each not in module]
    return module


# For the whole program


def costs(session: Session, measure: Measure) -> Iterator[Cost]:
    """They add up to the whole. A move that the allocator added counts for the instruction that it serves."""
    program = measure.program(session)
    if isinstance(program, Module):
        found = _counted(session, program)
        for func in program:
            counts = sum((each.instructions[func.name] for each in found), Counter[int]())
            yield from (
                Cost(func.name, i.location, counts[i.id]) for i in func.instructions() if counts[i.id]
            )
        return
    amounts = _machine_counts(session, program, measure.metric)
    for code in program._codes:
        if not any(amounts.get(code.name, ())):
            continue
        header = program._module[code.name].location
        served: Instr | None = None
        for line, amount in zip(code.lines[::-1], amounts[code.name][::-1], strict=True):
            served = line.origin if line.origin and line.origin.location else served
            if amount:
                is_own = served is not None and line.rule not in ("prologue", "epilogue")
                yield Cost(code.name, served.location if served and is_own else header, amount)


def function_heat(session: Session, options: Spec) -> Mapping[str, int]:
    """What each function's own lines cost, wherever they were inlined."""
    heat = Counter[str]()
    for cost in costs(session, Measure.of(session, options)):
        heat[owner_of(session, cost)] += cost.amount
    return heat


def owner_of(session: Session, cost: Cost) -> str:
    owner: Function | None = session.variables.owner(cost.location)
    return owner.name if owner else cost.function


def hottest(session: Session, options: Spec) -> str | None:
    """The function of the result whose code costs most."""
    totals = Counter[str]()
    try:
        for cost in costs(session, Measure.of(session, options)):
            totals[cost.function] += cost.amount
    except Error:
        return None
    return next((name for name, _ in totals.most_common() if name in session.functions), None)


def omissions(session: Session, program: Module | Executable) -> list[str]:
    """A sentence on each run that failed."""
    found = _profiles(session, program)
    fate = "is left out" if any(map(_has_finished, found)) else "counts as far as it got"
    reasons = [each if isinstance(each, Error) else each.result for each in found]
    return [
        f"{call_of(run)} {fate if isinstance(each, Profile) else 'is left out'}: "
        + reason.diagnostics[0].message
        for run, each, reason in zip(session.runs, found, reasons, strict=True)
        if isinstance(reason, Error)
    ]


# The runs


def _has_finished(found: Profile | Error) -> bool:
    return isinstance(found, Profile) and not isinstance(found.result, Trap)


def _counted(session: Session, program: Module | Executable) -> list[Profile]:
    found = _profiles(session, program)
    started = [each for each in found if isinstance(each, Profile)]
    if found and not started:
        raise Error(f"There is no profile, since no run could start.\n{found[0]}")
    return [each for each in started if _has_finished(each)] or started


def _profiles(session: Session, program: Module | Executable) -> list[Profile | Error]:
    """One for each run. Failures are kept too, or each pane would wait for the same endless loop."""
    if program not in session.profiles:
        found: list[Profile | Error] = []
        for number, run in enumerate(session.runs):
            world = World(folder=session.folders.get(number))
            try:
                limits = Limits(session.max_instructions)
                found.append(
                    profile(program, run.name, run.args, limits=limits, world=world, keeps_trap=True)
                )
            except Error as error:
                found.append(error)
        session.profiles[program] = found
    return session.profiles[program]


def _machine_counts(session: Session, executable: Executable, metric: str) -> Mapping[str, list[int]]:
    """By function, a number for each of its lines."""
    if metric == INSTRUCTIONS:
        runs = [each.lines for each in _counted(session, executable)]
    else:
        runs = [
            {name: [getattr(e, metric) for e in lines] for name, lines in run.items()}
            for run in _estimates(session, executable)
        ]
    totals: dict[str, list[int]] = {}
    for run in runs:
        for name, counts in run.items():
            totals[name] = (
                [a + b for a, b in zip(totals[name], counts, strict=True)] if name in totals else counts
            )
    return totals


def _estimates(session: Session, executable: Executable) -> list[Mapping[str, Sequence[Estimate]]]:
    if (executable, "estimates") not in session.measured:
        found = []
        for number, (run, counted) in enumerate(
            zip(session.runs, _profiles(session, executable), strict=True)
        ):
            if _has_finished(counted):
                world = World(folder=session.folders.get(number))
                process = executable._start(Limits(session.max_instructions), world, False, Model())
                found.append(run_function(process, run.name, run.args).by_instruction)
        session.measured[executable, "estimates"] = found
    estimates = cast("list[Mapping[str, Sequence[Estimate]]]", session.measured[executable, "estimates"])
    if not estimates:
        raise Error("There are no estimates, since no run came to its end.")
    return estimates
