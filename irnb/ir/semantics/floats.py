"""IEEE 754 on top of Python's floats, which are f64 and raise where IEEE does not."""

import math
import struct
from decimal import Decimal

_F32, _F64, _U32, _U64 = (struct.Struct(code) for code in ("<f", "<d", "<I", "<Q"))


def round32(value: float) -> float:
    try:
        rounded: float = _F32.unpack(_F32.pack(value))[0]
    except OverflowError:
        return math.copysign(math.inf, value)
    return rounded


def to_bits(value: float, width: int) -> int:
    wide: int = _U64.unpack(_F64.pack(value))[0]
    if width == 64:
        return wide
    if value != value:  # by hand, since the hardware would quiet a signalling NaN
        return wide >> 63 << 31 | 0xFF << 23 | (wide >> 29 & 0x7FFFFF or 1 << 22)
    narrow: int = _U32.unpack(_F32.pack(round32(value)))[0]
    return narrow


def from_bits(bits: int, width: int) -> float:
    value: float
    if width == 64:
        value = _F64.unpack(_U64.pack(bits))[0]
    elif bits & 0x7FFFFFFF > 0x7F800000:
        value = from_bits(bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29, 64)
    else:
        value = _F32.unpack(_U32.pack(bits))[0]
    return value


def nearest(number: int | float, width: int) -> float:
    """The float of this width that is nearest to a Python number."""
    if isinstance(number, int):
        return from_integer(number, width)
    return number if width == 64 else round32(number)


def from_integer(value: int, width: int) -> float:
    """The nearest float. Going through f64 on the way to f32 would round twice."""
    excess = abs(value).bit_length() - 53
    if width == 32 and excess > 0:
        magnitude = abs(value)
        sticky = 1 if magnitude & ((1 << excess) - 1) else 0
        magnitude = (magnitude >> excess | sticky) << excess
        value = magnitude if value > 0 else -magnitude
    try:
        return round32(float(value)) if width == 32 else float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def from_decimal(digits: str, width: int) -> float:
    """The nearest float. Rounding to odd on the way to an f32 keeps it from being rounded twice."""
    value = float(digits)
    if width == 64 or not value or not math.isfinite(value):
        return value
    exact = Decimal(digits)
    if exact != Decimal(value) and not to_bits(value, 64) & 1:
        value = math.nextafter(value, math.inf if exact > Decimal(value) else -math.inf)
    return round32(value)


def divide(a: float, b: float) -> float:
    if b:
        return a / b
    if a == 0 or a != a:
        return math.nan
    return math.copysign(math.inf, a) * math.copysign(1.0, b)


def remainder(a: float, b: float) -> float:
    return math.nan if b == 0 or math.isinf(a) else math.fmod(a, b)


def square_root(a: float) -> float:
    return math.nan if a < 0 else math.sqrt(a)


def shortest(value: float, width: int) -> str:
    """The fewest digits that read back as `value`, even in a reader that goes by way of an f64."""
    if width == 32 and math.isfinite(value):
        for digits in range(1, 10):
            short = float(f"{value:.{digits}g}")
            if round32(short) == value == from_decimal(repr(short), 32):
                return repr(short)
    return repr(value)
