"""A program as discovery keeps it: optimized, with its source lines, and with a count for each block."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final, TypeAlias, cast

from irnb import api
from irnb.analysis.frequency import frequencies
from irnb.codegen.emit.assembler import Code
from irnb.driver.manager import run_passes
from irnb.driver.table import PASSES
from irnb.frontend import formats
from irnb.frontend.runs import find_runs
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.passes.base import SSA, FunctionPass, Log, Pass
from irnb.passes.options import plain_run
from irnb.passes.scalar.fold import fold
from irnb.passes.ssa.conversion import convert
from irnb.research.behaviour.invocation import Invocation
from irnb.research.discovery.expressions import Fragment
from irnb.research.discovery.harvest import harvest
from irnb.research.discovery.trials import rule_set
from irnb.research.experiments.workloads import Program, Runnable, workloads
from irnb.research.rules import Rules
from irnb.rules.matcher import RuleSet
from irnb.runtime.executable import Executable
from irnb.runtime.process import Limits
from irnb.runtime.profile import profile
from irnb.runtime.retarget import for_target
from irnb.support.diagnostics import Error, Location, Source, Trap

Counts: TypeAlias = dict[str, dict[str, float]]  # by the names of a function and a block

_MAX_FRAGMENTS: Final = 30_000  # of one program


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A module on its way to another process. Its text alone would lose the source lines."""

    text: str
    locations: Mapping[str, Sequence[Location | None]]

    @classmethod
    def of(cls, module: Module) -> Snapshot:
        return cls(
            str(module), {func.name: [each.location for each in func.instructions()] for func in module}
        )

    def module(self) -> Module:
        module = formats.read(Source("module.ir", self.text), "ir")
        for func in module:
            for instr, location in zip(func.instructions(), self.locations[func.name], strict=False):
                instr.location = location
        return module


@dataclass(frozen=True, slots=True)
class Portable:
    """A program as it was given. A string says why its file could not be read."""

    source: Snapshot | Program | Source | str
    calls: Sequence[Invocation]

    def load(self, target: str) -> tuple[Module, list[Invocation]]:
        """Unless calls were given, they are the text's `run:` lines, or else one of any main."""
        calls = list(self.calls)
        match self.source:
            case Snapshot():
                module = self.source.module()
            case Program(source=paths, cflags=cflags):
                assert not isinstance(paths, Module)
                module = api.load(paths, target=target, cflags=cflags)
            case Source():
                module = formats.read(self.source, None, target)
                calls = calls or [Invocation(run.name, run.args) for run in find_runs(self.source)]
            case _:
                raise Error(self.source)
        return module, calls or ([Invocation("main")] if module.defines("main") else [])


@dataclass(frozen=True, slots=True)
class Run:
    """A call, and the functions that it enters."""

    call: Invocation
    functions: frozenset[str]


@dataclass(frozen=True, slots=True)
class Subject:
    """Without `runs`, the counts are estimates, for one call of each function. `note` says why it has none.

    `cleanup` is what follows a rule, to make the most of it. The program has been through it already.
    """

    snapshot: Snapshot
    cleanup: Sequence[Pass]
    runs: Sequence[Run]
    counts: Counts
    note: str

    def rewrite(self, func: Function, rules: RuleSet) -> set[int | None]:
        """Apply rules to one of its functions, and clean up. It gives the ids of what they matched."""
        fold(func, log := Log(enabled=True), rules)
        for each in self.cleanup if log.changes else ():
            assert isinstance(each, FunctionPass)
            each.run(func, Log())
        return {change.instr for change in log.changes}


def portable(program: object, target: str) -> tuple[str, Portable]:
    """A name for the program, and a form of it that can be pickled. Nothing is compiled yet."""
    if isinstance(program, Program):
        given: object = program.source
        (workload,) = workloads([replace(program, source=Module(), cflags=())])
    else:
        given = program[0] if isinstance(program, tuple) and program else program
        (workload,) = workloads([cast("Runnable", program)])
    if isinstance(given, Module):
        return workload.name, Portable(Snapshot.of(for_target(given, target)), workload.calls)
    if isinstance(program, Program):
        first = given[0] if isinstance(given, list | tuple) and given else given
        return Path(str(first)).stem, Portable(program, workload.calls)
    return workload.name, Portable(workload.source, workload.calls)


def prepare(
    program: Portable, passes: Sequence[Pass], target: str, until: float
) -> tuple[Subject, dict[Fragment, float]]:
    """Read, optimize and run a program, and give its fragments with how often each is computed."""
    module, calls = program.load(target)
    folds = [each for each in passes if plain_run(each) is fold]
    cleanup = [*folds[-1:], PASSES["dce"]]
    run_passes(module, [*passes, *cleanup])
    for func in module:
        convert(func, SSA)
    snapshot, note = Snapshot.of(module), ""
    try:
        runs, counts = _profiled(module, calls, target, until) if calls else ([], {})
    except (Error, Trap) as error:
        runs, counts, note = [], {}, f"its counts are estimates, since it did not run to its end: {error}"
    counts = counts or {func.name: _estimated(func) for func in module}
    return Subject(snapshot, cleanup, runs, counts, note), _fragments(module, counts)


def advance(subject: Subject, rules: Sequence[Rules]) -> tuple[Subject, dict[Fragment, float]]:
    """The same after some rules. They leave the blocks, and so their counts, as they are."""
    module, matcher = subject.snapshot.module(), rule_set(rules, is_quick=False)
    for func in module:
        subject.rewrite(func, matcher)
    return replace(subject, snapshot=Snapshot.of(module)), _fragments(module, subject.counts)


def _estimated(func: Function) -> dict[str, float]:
    return {block.name: count for block, count in zip(func.blocks, frequencies(func), strict=True)}


def _profiled(
    module: Module, calls: Sequence[Invocation], target: str, until: float
) -> tuple[list[Run], Counts]:
    executable, runs = Executable(module, target), []
    counts: Counts = {}
    for call in calls:
        limits = Limits(seconds=max((until - time.time()) / 3, 0.01))
        lines = profile(
            executable, call.name, call.args, argv=call.argv, limits=limits, world=call.world()
        ).lines
        entered = [code for code in executable._codes if any(lines[code.name])]
        runs.append(Run(call, frozenset(code.name for code in entered)))
        for code in entered:
            blocks = Counter[str]()
            for name, count in zip(blocks_of_lines(code, module[code.name]), lines[code.name], strict=True):
                blocks[name] = max(blocks[name], count)
            total = counts.setdefault(code.name, {})
            total.update({name: total.get(name, 0) + count for name, count in blocks.items()})
    return runs, counts


def blocks_of_lines(code: Code, func: Function) -> Iterator[str]:
    """For each machine instruction, the name of the block of `func` that it came from, or ""."""
    by_id = {instr.id: block.name for block in func.blocks for instr in block.instrs}
    names = set(by_id.values())
    for origin in (line.origin for line in code.lines):
        if origin is None or origin.opcode == "phi":
            yield ""
        elif origin.block is not None and origin.block.name in names:
            yield origin.block.name
        else:
            yield by_id.get(origin.id, "")


def _fragments(module: Module, counts: Counts) -> dict[Fragment, float]:
    found = Counter[Fragment]()
    for func in module:
        found.update(harvest(func, counts.get(func.name, {})))
    return dict(found.most_common(_MAX_FRAGMENTS))
