"""What a call should do, and the judgement of another program against it, by `outcome.py`'s rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, count

from irnb import api
from irnb.ir.module import Module
from irnb.ir.origin.prototype import result_type
from irnb.ir.origin.source_types import SourceType
from irnb.research.behaviour.invocation import Invocation
from irnb.research.behaviour.nondeterminism import VARIATIONS, variation
from irnb.research.behaviour.observation import Observation
from irnb.research.behaviour.outcome import Contrast, Outcome
from irnb.research.behaviour.placement import start_elsewhere
from irnb.research.counterexample import show
from irnb.runtime import engines
from irnb.runtime.executable import Executable
from irnb.runtime.model.parameters import Model
from irnb.runtime.process import STACK_OVERFLOW

# One bit that is left open looks fixed in n variations once in 2**n times, so more are tried if cheap.
_MANY_VARIATIONS = 16
_SMALL = 100_000  # instructions, run or written


@dataclass(frozen=True, slots=True)
class Judgement:
    """`is_unspecified` says that the run differs from the reference, but only where it may."""

    seen: Observation
    contrast: Contrast | None = None
    is_unspecified: bool = False
    result_type: SourceType | None = None  # by which the two sides are shown, where they are results

    def complaint(self, before: str = "before", after: str = "after") -> str | None:
        if self.contrast is None:
            return None
        was, now = (show(each, self.result_type) for each in self.contrast)
        return f"{before}: {was}; {after}: {now}"


@dataclass(eq=False)
class Reference:
    """A run of a module as written: interpreted, or with a `target` as unoptimized machine code."""

    module: Module
    call: Invocation
    seen: Observation
    target: str | None = None
    max_variations: int = _MANY_VARIATIONS
    _others: dict[tuple[int, tuple[int, ...]], Outcome] = field(default_factory=dict)

    @classmethod
    def interpreted(cls, module: Module, call: Invocation, budget: int | None = None) -> Reference:
        return cls(module, call, call.observe(module, budget))

    @classmethod
    def compiled(cls, module: Module, call: Invocation, target: str, budget: int | None = None) -> Reference:
        """For a run that is too long for the interpreter."""
        return cls(module, call, call.observe(api.compile(module, target), budget), target)

    @property
    def outcome(self) -> Outcome:
        return self.seen.outcome

    @property
    def allowance(self) -> int | None:
        """A budget of instructions that only a translation gone astray would use up."""
        return 100 * self.seen.instructions + 100_000 if self.seen.instructions else None

    def prepare(self, module: Module) -> Module | Executable:
        """What runs a module as the reference was run."""
        return module if self.target is None else api.compile(module, self.target)

    def judge(
        self,
        program: Module | engines.Compiled,
        budget: int | None,
        native: bool = False,
        model: Model | None = None,
    ) -> Judgement:
        """Make the call of `program`. Only if it differs is the reference run again, with other choices."""
        start = partial(engines.start, native=native, model=model)
        seen = self.call.observe(program, budget, self.seen.shape, start=start)
        before, readings = self.outcome, tuple(seen.readings)
        if before.contrast(seen.outcome) is None:
            return Judgement(seen)
        if readings:  # given the same readings of the clocks, the two must do just the same
            again = self.call.observe(
                self._program, self.allowance, self.seen.shape, clock=_clock(readings, 1)
            )
            before = before if again.is_too_long else again.outcome
        others: list[Outcome] = []
        contrast = before.contrast(seen.outcome)
        is_small = self.seen.instructions + self.module.size() < _SMALL
        for number in range(min(self.max_variations, _MANY_VARIATIONS if is_small else VARIATIONS)):
            if contrast is not None and (other := self._otherwise(number, readings)) is not None:
                others.append(other)
                contrast = before.contrast(seen.outcome, others)
        return Judgement(seen, contrast, contrast is None, result_type(self.module[self.call.name]))

    @cached_property
    def _program(self) -> Module | Executable:
        return self.prepare(self.module)

    def _otherwise(self, number: int, readings: tuple[int, ...]) -> Outcome | None:
        """None if it runs out of room: a variation needs more, which is no excuse for anything."""
        if (number, readings) not in self._others:
            program = self.prepare(variation(self.module, number))
            start, clock = partial(start_elsewhere, number=number), _clock(readings, number)
            seen = self.call.observe(program, self.allowance, self.seen.shape, clock=clock, start=start)
            self._others[number, readings] = seen.outcome
        outcome = self._others[number, readings]
        if any(words in (outcome.fault or "") for words in (STACK_OVERFLOW, "not fit in")):
            return None
        return outcome


def _clock(readings: Sequence[int], number: int) -> Callable[[int], int]:
    """It gives the readings, and then goes on at a pace of its own: from 1 ns to 100 s each time."""

    resumed = max(readings, default=(number + 1) * 123_456_789_123_456_789)
    source = chain(readings, count(resumed, 573 ** (number % VARIATIONS)))
    return lambda _: next(source)
