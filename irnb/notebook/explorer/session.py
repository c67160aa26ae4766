"""What one explorer looks at, and the part of it that a pane is asked to show."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from irnb import api
from irnb.codegen.target import DEFAULT_TARGETS
from irnb.driver.trace import Trace
from irnb.frontend.runs import RunLine, find_runs
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.ir.text.printer import format_header
from irnb.passes.base import Change
from irnb.runtime.executable import Executable
from irnb.runtime.folder import Folder
from irnb.runtime.profile import Profile
from irnb.support.diagnostics import Error, Source
from irnb.support.names import spell
from irnb_widgets.specs import Spec


@dataclass(frozen=True, slots=True)
class Verdict:
    """A judgement on one pass. `kind` is "good", "bad" or "unsure"."""

    kind: str
    text: str


@dataclass(eq=False)
class Session:
    """Steps count from 0, the input; each pass follows, and last the result, shown without a diff.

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
    folders: dict[int, Folder] = field(default_factory=dict)
    executables: dict[tuple[str, int | None], Executable] = field(default_factory=dict)
    profiles: dict[Module | Executable, list[Profile] | Error] = field(default_factory=dict)
    _versions: dict[str, list[int]] = field(default_factory=dict)

    @cached_property
    def modules(self) -> list[Module]:
        """By step."""
        after = [step.module for step in self.trace.steps]
        return [self.trace.original, *after, *after[-1:]]

    @property
    def last(self) -> int:
        return len(self.modules) - 1

    @cached_property
    def functions(self) -> list[str]:
        """Those that have a body at any step."""
        return list(dict.fromkeys(func.name for module in self.modules for func in module))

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
        func = self.modules[step].functions.get(name)
        return None if func is None or func.is_external else func

    def changes(self, name: str, step: int) -> list[Change]:
        steps = self.trace.steps
        return [c for c in steps[step - 1].changes if c.function == name] if 0 < step <= len(steps) else []

    def versions(self, name: str) -> list[int]:
        """For each step, the one that last changed the function."""
        if name not in self._versions:
            found = self._versions[name] = [0]
            for step in range(1, len(self.modules)):
                found.append(step if self._differs(name, step) else found[-1])
        return self._versions[name]

    def _differs(self, name: str, step: int) -> bool:
        old, new = self.function(name, step - 1), self.function(name, step)
        if old is None or new is None or old is new:
            return old is not new
        return old.size() != new.size() or any(map(str.__ne__, _lines(old), _lines(new)))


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
        return self.session.modules[self.step]

    @property
    def func(self) -> Function:
        func = self.session.function(self.name, self.step)
        if func is None:
            raise Error(self.absence(self.step))
        return func

    @property
    def is_change(self) -> bool:
        """Whether this step's pass changed the function."""
        return self.step > 0 and self.session.versions(self.name)[self.step] == self.step

    @property
    def source(self) -> Source | None:
        found = (self.session.function(self.name, step) for step in (0, self.step))
        return next((f.location.source for f in found if f and f.location and f.location.source.text), None)

    @property
    def registers(self) -> int | None:
        limit: int | None = self.options.get("registers")
        return limit

    def absence(self, step: int) -> str:
        """Why the function is not there at a step."""
        version = self.session.versions(self.name)[step]
        culprit = self.session.trace.steps[version - 1].name if version else ""
        return f"@{spell(self.name)} " + (f"was removed by {culprit}." if version else "does not exist yet.")
