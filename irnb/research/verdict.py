"""What the prover says of a rule, or of two functions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from irnb.ir.instructions import Instr
from irnb.ir.origin.source_types import SourceType
from irnb.ir.origin.source_values import format_value
from irnb.ir.types import Type
from irnb.support.diagnostics import Location

WIDTHS = (1, 8, 16, 32, 64)
Status: TypeAlias = Literal["proved", "bounded", "unknown", "refuted"]
BEST_TO_WORST: tuple[Status, ...] = ("proved", "bounded", "unknown", "refuted")


@dataclass(frozen=True, slots=True)
class BrokenPromise:
    """A flag, attribute or piece of metadata of the second function that does not hold."""

    promise: str
    location: Location | None

    def __str__(self) -> str:
        return f"{self.promise} does not hold" + (f" at {self.location}" if self.location else "")


@dataclass(frozen=True, slots=True)
class Executed:
    """An instruction that ran, and the value that it gave."""

    instr: Instr
    value: object


@dataclass(frozen=True, slots=True)
class Counterexample:
    """Inputs, by name, and what came of them before and after the change.

    `before` and `after` are results where those differ, and otherwise say what happened. `steps`
    has the instructions that each side ran, where Z3 found the run.
    """

    inputs: dict[str, object]
    before: object
    after: object
    note: str = ""
    broken: BrokenPromise | None = field(default=None, kw_only=True, compare=False)
    steps: tuple[tuple[Executed, ...], tuple[Executed, ...]] = field(
        default=((), ()), kw_only=True, compare=False, repr=False
    )
    _types: dict[str, SourceType] = field(default_factory=dict, kw_only=True, compare=False, repr=False)
    _result_type: SourceType | None = field(default=None, kw_only=True, compare=False, repr=False)

    def shown_inputs(self) -> dict[str, str]:
        return {name: show(value, self._types.get(name)) for name, value in self.inputs.items()}

    def shown_results(self) -> tuple[str, str]:
        return show(self.before, self._result_type), show(self.after, self._result_type)

    def __str__(self) -> str:
        given = ", ".join(f"{name} = {text}" for name, text in self.shown_inputs().items()) or "no inputs"
        before, after = self.shown_results()
        text = f"with {given}, before: {before}, after: {after}"
        return text + (f" ({self.note})" if self.note else "")


@dataclass(frozen=True, slots=True)
class Verdict:
    """`widths` are those at which a rule is proved; `unroll` is how often loops were followed."""

    status: Status
    reason: str = ""
    counterexample: Counterexample | None = None
    widths: tuple[int, ...] = ()
    unroll: int | None = None
    _function: str | None = field(default=None, kw_only=True)  # of a module's, the one that it is about

    def __repr__(self) -> str:
        return " ".join(str(part) for part in (self.status, self.reason, self.counterexample) if part)

    def __bool__(self) -> bool:
        """Only a proof is true."""
        return self.status == "proved"


@dataclass(frozen=True, slots=True)
class Proof:
    """The verdict on a rule, and the types of its sorts at which it is proved and at which Z3 gave up."""

    verdict: Verdict
    proved: frozenset[tuple[Type, ...]] = frozenset()
    undecided: frozenset[tuple[Type, ...]] = frozenset()


def severity(verdict: Verdict) -> int:
    return BEST_TO_WORST.index(verdict.status)


def show(value: object, type_: SourceType | None = None) -> str:
    if isinstance(value, bytes | bytearray):
        return f"bytes [{value[:32].hex(' ')}{' ...' * (len(value) > 32)}]"
    return "None" if value is None else format_value(value, type_)
