"""Numbers from text: strtol, strtod and their kin, and the readers that scanf shares."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from irnb.ir.semantics import floats
from irnb.ir.types import PTR
from irnb.runtime.libc.abis import headers_for
from irnb.runtime.libc.errors import EINVAL, ERANGE, failure, set_errno
from irnb.runtime.libc.strings import match_prefix
from irnb.runtime.libc.table import export
from irnb.runtime.process import Process

_ALPHABET = b"0123456789abcdefghijklmnopqrstuvwxyz"
_MAX_DIGITS = 65  # more than any 64-bit number has, in any base
_MIN_NORMAL = {32: 2.0**-126, 64: 2.0**-1022}
_PRECISION = {32: 24, 64: 53}
REAL = re.compile(
    rb"\s*(?:([-+]?)(0x(?:[\da-f]+\.?[\da-f]*|\.[\da-f]+)(?:p[-+]?\d+)?|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
    rb"|inf(?:inity)?|nan(?:\(\w*\))?))?",
    re.IGNORECASE,
)


@cache
def integer_pattern(base: int, takes_binary: bool = False) -> re.Pattern[bytes]:
    """Spaces, and then perhaps a sign and the digits with their prefix."""
    forms = [rb"0x[\da-f]+"] if base in (0, 16) else []
    if takes_binary and base in (0, 2):
        forms.append(rb"0b[01]+")
    forms += [rb"[%s]+" % _ALPHABET[:base]] if base else [rb"0[0-7]*", rb"\d+"]
    return re.compile(rb"\s*(?:([-+]?)(%s))?" % b"|".join(forms), re.IGNORECASE)


def integer_value(process: Process, match: re.Match[bytes], base: int, bits: int, is_signed: bool) -> int:
    """One that is out of range sets errno, and gives the nearest."""
    digits = match[2].lower()
    for prefix, meant in ((b"0x", 16), (b"0b", 2)):
        if digits.startswith(prefix) and base in (0, meant):
            digits, base = digits[2:], meant
    value = int(digits.lstrip(b"0")[:_MAX_DIGITS] or b"0", base or (8 if digits.startswith(b"0") else 10))
    is_negative = match[1] == b"-"
    half = 1 << (bits - 1)
    most = (half if is_negative else half - 1) if is_signed else 2 * half - 1
    if value > most:
        return failure(process, ERANGE, -most if is_signed and is_negative else most)
    return -value if is_negative else value


def real_value(process: Process, match: re.Match[bytes], bits: int) -> float:
    text, sign = match[2].decode().lower(), -1.0 if match[1] == b"-" else 1.0
    if text[0] in "in":
        return math.copysign(float(text[:3]), sign)
    is_hexadecimal = text.startswith("0x")
    try:
        value = float.fromhex(text) if is_hexadecimal else float(text)
    except OverflowError:
        value = math.inf
    if bits == 32 and 0 < value < math.inf:
        # Rounding to odd first makes the second rounding right.
        if not floats.to_bits(value, 64) & 1 and (exact := _exactly(text)) != value:
            value = math.nextafter(value, math.inf if exact > value else 0)
    rounded = floats.nearest(value, bits)
    is_zero = not text.partition("p" if is_hexadecimal else "e")[0].strip("0x.")
    if math.isinf(rounded) or (not is_zero and _underflows(process, text, rounded, bits)):
        set_errno(process, ERANGE)
    return math.copysign(rounded, sign)


def _underflows(process: Process, text: str, rounded: float, bits: int) -> bool:
    """Whether the number is both tiny and inexact. A tiny one may yet round to the smallest normal."""
    if not 0 < rounded <= _MIN_NORMAL[bits]:
        return not rounded
    exact, least = _exactly(text), Fraction(_MIN_NORMAL[bits])
    if headers_for(process.abi).is_tiny_after_rounding:
        least -= least / 2 ** (_PRECISION[bits] + 1)
    return exact < least and exact != rounded


def _exactly(text: str) -> Fraction:
    if not text.startswith("0x"):
        return Fraction(Decimal(text))
    mantissa, _, exponent = text[2:].partition("p")
    whole, _, fraction = mantissa.partition(".")
    return int(whole + fraction, 16) * Fraction(2) ** (int(Decimal(exponent or 0)) - 4 * len(fraction))


class Text(NamedTuple):
    """A kind of string. `read` gives the start of one, with a byte for each character of `unit` bytes."""

    read: Callable[[Process, int, int], bytes]
    unit: int


_PLAIN = Text(lambda process, string, most: process.c_string(string, most), 1)


def _read(
    process: Process, pattern: re.Pattern[bytes], string: int, end: int, text: Text
) -> re.Match[bytes] | None:
    match = match_prefix(pattern, lambda size: text.read(process, string, size))
    if end:
        process.store(end, PTR, string + (match.end() * text.unit if match[2] else 0))
    return match if match[2] else None


def _integer_reader(
    text: Text, is_signed: bool, bits: int | None, takes_binary: bool = False
) -> Callable[..., int]:
    def read(process: Process, string: int, end: int = 0, base: int = 10) -> int:
        if base == 1 or not 0 <= base <= 36:
            return failure(process, EINVAL, 0)
        match = _read(process, integer_pattern(base, takes_binary), string, end, text)
        return (
            integer_value(process, match, base, bits or process.layout.bits(PTR), is_signed) if match else 0
        )

    return read


def _real_reader(text: Text, bits: int) -> Callable[..., float]:
    def read(process: Process, string: int, end: int = 0) -> float:
        match = _read(process, REAL, string, end, text)
        return real_value(process, match, bits) if match else 0.0

    return read


def enter_readers(prefix: str, text: Text) -> None:
    """strtol and its kin, or wcstol and its."""
    for suffix, is_signed, bits in (
        ("l", True, None), ("ll", True, 64), ("imax", True, 64),
        ("ul", False, None), ("ull", False, 64), ("umax", False, 64),
    ):  # fmt: skip
        export(prefix + suffix, "ptr ptr i32")(_integer_reader(text, is_signed, bits))
        export(f"__isoc23_{prefix}{suffix}", "ptr ptr i32")(
            _integer_reader(text, is_signed, bits, takes_binary=True)
        )
    export(prefix + "d", "ptr ptr")(_real_reader(text, 64))
    export(prefix + "f", "ptr ptr")(_real_reader(text, 32))


enter_readers("strto", _PLAIN)
export("atoi atol", "ptr")(_integer_reader(_PLAIN, True, None))
export("atoll", "ptr")(_integer_reader(_PLAIN, True, 64))
export("atof", "ptr")(_real_reader(_PLAIN, 64))
