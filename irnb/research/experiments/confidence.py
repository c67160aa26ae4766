"""Confidence intervals for times, and for products and ratios of them.

The noise in a time is a factor, so all is worked out on logarithms, and a mean is a geometric mean.
Student's t has its degrees of freedom from the Welch–Satterthwaite equation.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean, variance
from typing import Final

# The 97.5th percentile of Student's t, for 1 to 30 degrees of freedom.
_T: Final = (
    *(12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228),
    *(2.201, 2.179, 2.160, 2.145, 2.131, 2.120, 2.110, 2.101, 2.093, 2.086),
    *(2.080, 2.074, 2.069, 2.064, 2.060, 2.056, 2.052, 2.048, 2.045, 2.042),
)


def interval(factors: Sequence[tuple[Sequence[float], float]]) -> tuple[float, float] | None:
    """The 95% interval of a product, each of whose factors is the mean of some samples to a power.

    It is None unless each factor has two samples or more.
    """
    if not factors or any(len(samples) < 2 for samples, _ in factors):
        return None
    logs = [([math.log(each) for each in samples], power) for samples, power in factors]
    centre = sum(power * fmean(values) for values, power in logs)
    parts = [(power**2 * variance(values) / len(values), len(values) - 1) for values, power in logs]
    spread = sum(part for part, _ in parts)
    freedom = spread**2 / sum(part**2 / count for part, count in parts) if spread else 1
    width = _percentile(max(1, int(freedom + 1e-9))) * math.sqrt(spread)
    return math.exp(centre - width), math.exp(centre + width)


def _percentile(freedom: int) -> float:
    return _T[freedom - 1] if freedom <= len(_T) else 1.96 + 2.46 / freedom
