"""What one explorer looks at, and the part of it that a pane is asked to show."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from irnb import api
from irnb.analysis.variables import SourceVariables
from irnb.codegen.target import DEFAULT_TARGETS, Target, target_named
from irnb.driver.back_end import check_options
from irnb.driver.back_end_trace import Shown, part_for, trace_function
from irnb.driver.trace import Snapshot, Step, Trace
from irnb.frontend.runs import RunLine, find_runs
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.ir.text.printer import format_header
from irnb.notebook.explorer.subjects import Subjects
from irnb.passes.base import Change
from irnb.runtime.executable import Executable
from irnb.runtime.folder import Folder
from irnb.runtime.profile import Profile
from irnb.runtime.retarget import for_target
from irnb.support.diagnostics import Error, Location, Source
from irnb.support.names import spell
from irnb_widgets.specs import Spec

_MAX_HOSTS = 3


@dataclass(frozen=True, slots=True)
class Verdict:
    """A judgement on one pass. `kind` is "good", "bad" or "unsure"."""

    kind: str
    text: str


@dataclass(eq=False)
class Session:
    """Steps count from 0, the input; each pass follows, and last the result, shown without a diff.

    After the result come the steps of one of the `back_ends`, which are traced only on request.
    `finished` holds a target's own optimized module, where it is not the trace's: C has one per ABI.
    `verdicts` go by index into `trace.steps`. `folders` go by index into `runs`: each is the folder
    of --dir as that line found it.
    """

    trace: Trace
    targets: Sequence[str] = DEFAULT_TARGETS
    given_runs: Sequence[RunLine] | None = None
    finished: Mapping[str, Module] = field(default_factory=dict)
    columns: Mapping[str, Callable[[Function], object]] = field(default_factory=dict)
    verdicts: Mapping[int, Verdict] = field(default_factory=dict)
    max_instructions: int | None = None
    back_ends: Sequence[str] = ()
    folders: dict[int, Folder] = field(default_factory=dict)
    executables: dict[tuple[str, int | None], Executable] = field(default_factory=dict)
    profiles: dict[Module | Executable, list[Profile | Error]] = field(default_factory=dict)
    measured: dict[Hashable, object] = field(
        default_factory=dict
    )  # what else the panes keep of runs and code
    results: Callable[[int | None], Spec] | None = None  # the table of the runs, for a number of registers
    _versions: dict[str, list[int]] = field(default_factory=dict)
    _changes: dict[int, dict[str, list[Change]]] = field(default_factory=dict)
    _excerpts: dict[int, Function] = field(default_factory=dict)  # by the identity of a frozen function
    _back_end_steps: dict[tuple[str, str, int | None], list[Step[Shown]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.trace.target is not None:
            self.targets = self.back_ends = [self.trace.target]

    @cached_property
    def _results(self) -> list[Module | Snapshot]:
        after = [step.result for step in self.trace.passes]
        return [self.trace.original, *after, *after[-1:]]

    def module(self, step: int) -> Module:
        result = self._results[step]
        return result.module if isinstance(result, Snapshot) else result

    @property
    def last(self) -> int:
        """The step that shows the result of the passes."""
        return len(self._results) - 1

    @cached_property
    def functions(self) -> list[str]:
        """Those that have a body at any step."""
        names: list[str] = []
        for result in dict.fromkeys(self._results):
            if isinstance(result, Snapshot):
                names += [name for name, frozen in result.functions.items() if frozen.size()]
            else:
                names += [func.name for func in result]
        return list(dict.fromkeys(names))

    def sizes(self, step: int) -> dict[str, int]:
        """Of the functions that have a body. Like the next two, it builds no module."""
        result = self._results[step]
        if isinstance(result, Snapshot):
            return {name: frozen.size() for name, frozen in result.functions.items() if frozen.size()}
        return {func.name: func.size() for func in result}

    def locations(self, name: str) -> set[Location]:
        """All that a function has code from, at any step."""
        found: set[Location | None] = set()
        for result in dict.fromkeys(self._results):
            found.update(_locations(result, name))
        return {at for at in found if at is not None}

    def functions_with(self, locations: set[Location]) -> list[str]:
        """Those that have code from one of the locations at any step, in the order in which they get it."""
        found: dict[str, None] = {}
        for result in dict.fromkeys(self._results):
            names = (name for name in result.functions if name not in found)
            found |= {name: None for name in names if not locations.isdisjoint(_locations(result, name))}
        return list(found)

    def copies_of(self, name: str, step: int) -> list[str]:
        """The other functions that have some of its code at a step, by inlining or cloning."""
        own, result = set(_locations(self.trace.original, name)) - {None}, self._results[step]
        return [
            each for each in result.functions if each != name and not own.isdisjoint(_locations(result, each))
        ]

    @cached_property
    def variables(self) -> SourceVariables:
        return SourceVariables(self.trace.original)

    @cached_property
    def subjects(self) -> Subjects:
        return Subjects(self.trace.original)

    @cached_property
    def runs(self) -> Sequence[RunLine]:
        """The calls to profile and debug: if none were given, the source's `run:` lines."""
        if self.given_runs is not None:
            return self.given_runs
        sources = {func.location.source: None for func in self.trace.original if func.location}
        try:
            return [run for source in sources for run in find_runs(source)]
        except Error:
            return []

    def executable(self, target: str, registers: int | None = None) -> Executable:
        if (target, registers) not in self.executables:
            module = self.finished.get(target, self.trace.module)
            self.executables[target, registers] = api.compile(module, target, registers=registers)
        return self.executables[target, registers]

    def function(self, name: str, step: int) -> Function | None:
        """Only a user's column needs the whole module to be built."""
        result = self._results[step]
        if isinstance(result, Snapshot) and not self.columns:
            if (frozen := result.functions.get(name)) is None or not frozen.size():
                return None
            if id(frozen) not in self._excerpts:
                self._excerpts[id(frozen)] = result.excerpt(name)
            return self._excerpts[id(frozen)]
        func = self.module(step).functions.get(name)
        return None if func is None or func.is_external else func

    def first_version(self, name: str) -> Function:
        """As written, or as the pass that made it left it."""
        return next(filter(None, (self.function(name, step) for step in range(self.last + 1))))

    def changes(self, name: str, step: int) -> list[Change]:
        if not 0 < step <= len(self.trace.passes):
            return []
        if step not in self._changes:
            by_function = self._changes[step] = {}
            for change in self.trace.passes[step - 1].changes:
                by_function.setdefault(change.function, []).append(change)
        return self._changes[step].get(name, [])

    def back_end_target(self, options: Spec) -> Target:
        chosen: str = options.get("back end", "")
        return target_named(chosen if chosen in self.back_ends else self.back_ends[0])

    def back_end(self, name: str, options: Spec) -> list[Step[Shown]]:
        """A function's steps in the chosen back end, after one that holds what the back end was given."""
        target, registers = self.back_end_target(options), options.get("registers")
        key = (name, target.name, registers)
        if key not in self._back_end_steps:
            module = for_target(self.finished.get(target.name, self.trace.module), target.name)
            if not module.defines(name):
                raise Error(f"@{spell(name)} is not left for the back end to compile.")
            if self.trace.back_end and registers == self.trace.registers:
                steps = part_for(name, self.trace.back_end, module)
            else:
                check_options(module, target, registers)
                steps = trace_function(module[name], target, registers)
            self._back_end_steps[key] = [Step("result", module[name], 0, ()), *steps]
        return self._back_end_steps[key]

    def versions(self, name: str) -> list[int]:
        """For each step, the one that last changed the function."""
        if name not in self._versions:
            found = self._versions[name] = [0]
            for step in range(1, self.last + 1):
                found.append(step if self._differs(name, step) else found[-1])
        return self._versions[name]

    def _differs(self, name: str, step: int) -> bool:
        old, new = self.function(name, step - 1), self.function(name, step)
        if old is None or new is None or old is new:
            return old is not new
        return old.size() != new.size() or any(map(str.__ne__, _lines(old), _lines(new)))


def _locations(result: Module | Snapshot, name: str) -> Iterable[Location | None]:
    if name not in result.functions:
        return ()
    if isinstance(result, Snapshot):
        return result.functions[name].locations
    return (instr.location for instr in result.functions[name].instructions())


def _lines(func: Function) -> Iterator[str]:
    """Lazily, since most differences come early."""
    yield f"{format_header(func)} {list(func.locals)} {func.blocks} {len(func.floating)}"
    yield from map(str, func.instructions())


@dataclass(frozen=True)
class Scene:
    """One function at one step. `options` is the request, which holds what the pane `depends` on."""

    session: Session
    name: str
    step: int
    options: Spec

    @property
    def module(self) -> Module:
        return self.session.module(self.step)

    @property
    def is_in_back_end(self) -> bool:
        return self.step > self.session.last

    def back_end_step(self, back: int = 0) -> Step[Shown]:
        return self.session.back_end(self.name, self.options)[self.step - self.session.last - back]

    @property
    def shown(self) -> Shown:
        """The function, or its listing once it is machine code."""
        if self.is_in_back_end:
            return self.back_end_step().module
        func = self.session.function(self.name, self.step)
        if func is None:
            raise Error(self.absence(self.step))
        return func

    @property
    def before(self) -> Shown | None:
        """What this step was given."""
        if self.is_in_back_end:
            return self.back_end_step(back=1).module
        return self.session.function(self.name, self.step - 1)

    @property
    def func(self) -> Function:
        if not isinstance(func := self.shown, Function):
            raise Error("This pane is for the IR, and by this step the function is machine code.")
        return func

    @property
    def is_change(self) -> bool:
        """Whether this step changed the function."""
        if self.is_in_back_end:
            return self.shown is not self.before
        return self.step > 0 and self.session.versions(self.name)[self.step] == self.step

    @property
    def source(self) -> Source | None:
        at = self.session.first_version(self.name).location
        return at.source if at and at.source.text else None

    @property
    def registers(self) -> int | None:
        limit: int | None = self.options.get("registers")
        return limit

    def absence(self, step: int) -> str:
        """Why the function is not there at a step."""
        version = self.session.versions(self.name)[step]
        if not version:
            return f"@{spell(self.name)} does not exist yet."
        hosts = self.session.copies_of(self.name, min(step, self.session.last))
        names = ", ".join(f"@{spell(name)}" for name in hosts[:_MAX_HOSTS])
        more = " and others" if len(hosts) > _MAX_HOSTS else ""
        removal = f"@{spell(self.name)} was removed by {self.session.trace.passes[version - 1].name}."
        return f"{removal} Its code is now in {names}{more}." if hosts else removal
