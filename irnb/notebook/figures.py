"""Numbers as the views show them."""

from __future__ import annotations

import math


def heat(count: int, most: int) -> float:
    """From 0 to 1. Counts differ by orders of magnitude, so the scale is between linear and log."""
    return round(math.sqrt(count / most), 2) if count and most else 0


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def near_power(number: int) -> str:
    """The limits of wide types as 2^63-1 and the like, which are easier to know than their digits."""
    size = abs(number)
    power = round(math.log2(size)) if size else 0
    rest = size - (1 << power) if number > 0 else (1 << power) - size
    if power < 24 or abs(rest) > 16:
        return str(number)
    return f"{'-' if number < 0 else ''}2^{power}" + (f"{rest:+}" if rest else "")
