"""What the model says of some code."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Estimate:
    """The count of `instructions` is exact. `cache_misses` are those of the first level of data cache."""

    instructions: int = 0
    cycles: int = 0
    cache_misses: int = 0
    mispredictions: int = 0

    def __add__(self, other: Estimate) -> Estimate:
        return Estimate(
            self.instructions + other.instructions,
            self.cycles + other.cycles,
            self.cache_misses + other.cache_misses,
            self.mispredictions + other.mispredictions,
        )
