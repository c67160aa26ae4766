"""What it costs to keep a value in memory, and so which value goes there when registers are short."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from typing import Final, TypeAlias

from irnb.codegen.mir.instructions import DEF, R

_FOLDED: Final = 0.5  # an operand that may be in memory needs no instruction of its own
_REMATERIALIZED: Final = 0.5  # a constant needs no store, and seldom a load


@dataclass(slots=True)
class Candidate:
    """A value that competes for a register, over a stretch of its life.

    `cost` is the loads and stores that would run if it spent that stretch in memory, and `length`
    is the instructions that run meanwhile. Both count each block by its frequency.
    """

    name: str
    cost: float
    length: float
    is_constant: bool


SpillWeight: TypeAlias = Callable[[Candidate], float]


def spill_weight(candidate: Candidate) -> float:
    """Of two values that want one register, the heavier gets it. Any answer gives correct code.

    A long value keeps more others out than a short one, but fewer than its length suggests.
    """
    return candidate.cost / sqrt(candidate.length)


def reload_cost(is_constant: bool) -> float:
    """Where a load or a store costs 1."""
    return _REMATERIALIZED if is_constant else 1


def access_cost(operand: R, is_constant: bool) -> float:
    """Of one mention of a value that is not in a register."""
    if is_constant:
        return 0 if operand.role >= DEF or operand.flexible else _REMATERIALIZED
    return _FOLDED if operand.flexible else 1
