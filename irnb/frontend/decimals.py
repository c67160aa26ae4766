"""From decimal digits to a float."""

import math
from decimal import Decimal

from irnb.ir import floats


def nearest_float(digits: str, width: int) -> float:
    """Rounding to odd on the way to an f32 keeps the number from being rounded twice."""
    value = float(digits)
    if width == 64 or not value or not math.isfinite(value):
        return value
    exact = Decimal(digits)
    if exact != Decimal(value) and not floats.to_bits(value, 64) & 1:
        value = math.nextafter(value, math.inf if exact > Decimal(value) else -math.inf)
    return floats.round32(value)
