"""What the prover says of a rule, or of two functions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from irnb.ir.types import Type
from irnb.research.counterexample import Counterexample

WIDTHS = (1, 8, 16, 32, 64)
Status: TypeAlias = Literal["proved", "bounded", "unknown", "refuted"]
BEST_TO_WORST: tuple[Status, ...] = ("proved", "bounded", "unknown", "refuted")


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

    def explain(self) -> str:
        """The verdict on several lines, with all that is known of its counterexample."""
        headline = f"{self.status} {self.reason}".rstrip()
        return f"{headline}\n\n{self.counterexample.explain()}" if self.counterexample else headline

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
