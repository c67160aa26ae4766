"""A trace: the module as it came in, and as each step left it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

from irnb.driver.frozen import Frozen, thaw
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.passes.base import Change

_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A verified module, frozen. It shares its unchanged functions with the snapshot before it.

    `rest` is the module without its functions. `finish` is called on the module once that is built.
    """

    rest: Module
    functions: Mapping[str, Frozen]
    finish: Callable[[Module], None]

    @cached_property
    def module(self) -> Module:
        module = self.rest.copy()
        for frozen in self.functions.values():
            _add_thawed(frozen, module)
        self.finish(module)
        return module

    def excerpt(self, name: str) -> Function:
        """One function, which is enough to show it. Its module has only declarations of what it mentions."""
        module, frozen = self.rest.copy(), self.functions[name]
        for other in frozen.content.symbols:
            if other in self.functions and other != name:
                content = self.functions[other].content
                module.add_function(other, content.signature, attributes=content.attributes)
        return _add_thawed(frozen, module)


def _add_thawed(frozen: Frozen, module: Module) -> Function:
    func = module.add_function(frozen.content.name, frozen.content.signature)
    thaw(frozen, func)
    func.verified_version = func.version
    return func


@dataclass(frozen=True, slots=True)
class Step(Generic[_Result]):
    """One step of a trace: what it left, how long it took, and what it changed and why."""

    name: str
    result: _Result | Snapshot
    seconds: float
    changes: tuple[Change, ...]
    help: str = ""

    @property
    def module(self) -> _Result:
        """A step that changed nothing has the very module of the step before it."""
        return cast("_Result", self.result.module) if isinstance(self.result, Snapshot) else self.result

    @property
    def edits(self) -> list[Change]:
        """The changes that were made, without the remarks on those that were not."""
        return [change for change in self.changes if change.done]

    def __repr__(self) -> str:
        return f"<step {self.name}: {len(self.edits)} changes>"


@dataclass(frozen=True, slots=True)
class Trace:
    """A trace that has a `target` goes on from the `passes` through that target's `back_end`.

    `pipeline` names the passes that were asked for, without the conversions between them.
    """

    original: Module
    passes: list[Step[Module]]
    target: str | None = None
    registers: int | None = None
    back_end: list[Step[Any]] = field(default_factory=list)
    pipeline: tuple[str, ...] = ()

    @property
    def steps(self) -> list[Step[Any]]:
        return [*self.passes, *self.back_end]

    @property
    def module(self) -> Module:
        """The module as the passes left it, which is what a back end is given."""
        return self.passes[-1].module if self.passes else self.original

    @property
    def remarks(self) -> list[Change]:
        """What the passes say of places in the source, such as why each loop was or was not vectorized."""
        return [change for step in self.passes for change in step.changes if change.is_remark]

    def __repr__(self) -> str:
        width = max([14, *(len(step.name) + 1 for step in self.steps)])
        rows = [f"{'input':<{width}}{self.original.size():>7} instructions"]
        for step in self.steps:
            size = _size(step)
            rows.append(f"{step.name:<{width}}{size:>7} instructions{len(step.edits):>7} changes")
        return "\n".join(rows)


def _size(step: Step[Any]) -> int:
    if isinstance(step.result, Snapshot):
        return sum(function.size() for function in step.result.functions.values())
    return int(step.result.size())
