"""The formats of printf, as glibc prints them.

Text is a str: of wide characters for wprintf, and otherwise of bytes, one to a character.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from irnb.ir.semantics import floats
from irnb.ir.semantics.meaning import LOW_MASK
from irnb.ir.types import F64, I8, I16, I32, I64, PTR, Type
from irnb.ir.values import to_signed
from irnb.runtime.libc.errors import EILSEQ, Errno, describe, get_errno, set_errno
from irnb.runtime.libc.locales import character, from_multibyte, to_multibyte, wide_string
from irnb.runtime.process import Arguments, Fault, Process
from irnb.support.names import quote_bytes

_CONVERSION = re.compile(
    r"%(?:(\d{1,9})\$)?([-+ #0'I]*)(\*(?:\d{1,9}\$)?|\d{1,10})?(?:\.(\*(?:\d{1,9}\$)?|\d{0,10}))?"
    r"(hh|ll|[hlLqjzZt])?(.?)",
    re.DOTALL | re.ASCII,
)
_DIGITS = {"d": "d", "i": "d", "u": "d", "o": "o", "x": "x", "X": "X", "b": "b", "B": "b"}
_REALS = "aAeEfFgG"
_FIXED_SIZES = {"": I32, "hh": I8, "h": I16, "ll": I64, "L": I64, "q": I64, "j": I64}


@dataclass(frozen=True, slots=True)
class _Argument:
    """A width or precision that is given by an argument."""

    number: int


@dataclass(frozen=True, slots=True)
class _Conversion:
    kind: str
    flags: str
    width: int | _Argument
    precision: int | _Argument | None
    length: str
    argument: int


def integer_type(length: str, process: Process) -> Type:
    """The integer that a length modifier such as `hh` stands for."""
    return _FIXED_SIZES.get(length) or process.layout.intptr


def format_text(process: Process, template: int, arguments: Arguments) -> tuple[bytes, bool]:
    """The text, and whether it is whole. It stops, with errno set, at what the locale cannot encode."""
    text, is_whole = _format(process, process.c_string(template).decode("latin-1"), arguments, is_wide=False)
    return text.encode("latin-1"), is_whole


def format_wide(process: Process, template: int, arguments: Arguments) -> tuple[str, bool]:
    return _format(process, wide_string(process, template), arguments, is_wide=True)


def _format(process: Process, template: str, arguments: Arguments, is_wide: bool) -> tuple[str, bool]:
    pieces, wanted = _parse(template, process.layout.intptr)
    values = [arguments.real(type_) if type_ is F64 else arguments.integer(type_) for type_ in wanted]
    text = ""
    try:
        for piece in pieces:
            if isinstance(piece, str):
                text += piece
            elif piece.kind == "n":
                type_ = integer_type(piece.length, process)
                process.store(int(values[piece.argument]), type_, len(text) & type_.mask)
            else:
                text += _convert(process, piece, values, len(text), is_wide)
    except Errno as error:
        set_errno(process, error.number)
        return text, False
    return text, True


@lru_cache(maxsize=512)
def _parse(template: str, long: Type) -> tuple[list[str | _Conversion], list[Type]]:
    """The pieces of a format, and the type of each argument that it reads."""
    pieces: list[str | _Conversion] = []
    wanted: dict[int, Type] = {}

    def claim(position: str, type_: Type) -> int:
        number = int(position) - 1 if position else len(wanted)
        wanted[number] = type_
        return number

    def amount(text: str) -> int | _Argument:
        return _Argument(claim(text[1:-1], I32)) if text.startswith("*") else int(text or 0)

    end = 0
    for match in _CONVERSION.finditer(template):
        pieces.append(template[end : match.start()])
        end = match.end()
        position, flags, width, precision, length, kind = match.groups("")
        if kind in ("C", "S"):
            length, kind = "l", kind.lower()
        if kind == "%":
            pieces.append("%")
            continue
        is_long_double = kind in _REALS and length in ("L", "ll", "q")
        if (
            not kind
            or kind not in "diuoxXbBcspnm" + _REALS
            or is_long_double
            or (kind == "m" and "#" in flags)
        ):
            raise Fault(f"printf has no conversion {_quoted(match[0])}")
        amounts = amount(width), None if match[4] is None else amount(precision)
        type_: Type = F64 if kind in _REALS else PTR if kind in "spn" else I32
        if kind in _DIGITS and not length.startswith("h"):
            type_ = _FIXED_SIZES.get(length, long)
        pieces.append(
            _Conversion(kind, flags, *amounts, length, -1 if kind == "m" else claim(position, type_))
        )
    pieces.append(template[end:])
    if sorted(wanted) != list(range(len(wanted))):
        raise Fault(f"the format {_quoted(template)} leaves out one of its numbered arguments")
    return [piece for piece in pieces if piece], [wanted[number] for number in range(len(wanted))]


def _quoted(text: str) -> str:
    return quote_bytes(text.encode("latin-1", "replace"))


def _convert(
    process: Process, conversion: _Conversion, values: list[int | float], so_far: int, is_wide: bool
) -> str:
    kind, flags, width, precision = conversion.kind, conversion.flags, conversion.width, conversion.precision
    if isinstance(width, _Argument):
        width = to_signed(int(values[width.number]), 32)
        flags, width = flags + ("-" if width < 0 else ""), abs(width)
    if isinstance(precision, _Argument):
        precision = to_signed(int(values[precision.number]), 32)
        precision = None if precision < 0 else precision
    if so_far + max(width, 0 if kind == "s" else precision or 0) > process.limits.memory:
        raise Fault("the text that printf is to make does not fit in the run's memory", "raise max_memory")

    value = 0 if kind == "m" else values[conversion.argument]
    if isinstance(value, float):
        prefix, digits = _real(value, kind, flags, precision)
        fills = math.isfinite(value)
    elif kind in _DIGITS or (kind == "p" and value & LOW_MASK):
        if kind == "p":
            kind, flags, value = "x", flags + "#", value & LOW_MASK
        else:
            type_ = integer_type(conversion.length, process)
            value = to_signed(value & type_.mask, type_.bits) if kind in "di" else value & type_.mask
        prefix, digits = _integer(value, kind, flags, precision)
        prefix = _sign(False, flags) + prefix if conversion.kind == "p" else prefix
        fills = precision is None
    else:
        text = _text(process, conversion, value, precision, is_wide)
        return text.ljust(width) if "-" in flags else text.rjust(width)
    if "-" in flags:
        return (prefix + digits).ljust(width)
    if fills and "0" in flags:
        digits = digits.rjust(width - len(prefix), "0")
    return (prefix + digits).rjust(width)


def _sign(is_negative: bool, flags: str) -> str:
    return "-" if is_negative else "+" if "+" in flags else " " if " " in flags else ""


def _integer(value: int, kind: str, flags: str, precision: int | None) -> tuple[str, str]:
    """What comes before any padding with zeros, and what comes after."""
    digits = format(abs(value), _DIGITS[kind]) if value or precision != 0 else ""
    digits = digits.rjust(precision or 0, "0")
    if kind in "di":
        return _sign(value < 0, flags), digits
    if "#" in flags and kind == "o" and not digits.startswith("0"):
        return "", "0" + digits
    return "0" + kind if "#" in flags and kind in "xXbB" and value else "", digits


def _real(value: float, kind: str, flags: str, precision: int | None) -> tuple[str, str]:
    prefix = _sign(math.copysign(1.0, value) < 0, flags)
    if not math.isfinite(value):
        digits = repr(abs(value))
    elif kind in "aA":
        prefix, digits = prefix + "0x", _hexadecimal(abs(value), precision, "#" in flags)
    else:
        alternate = "#" if "#" in flags else ""
        digits = format(abs(value), f"{alternate}.{6 if precision is None else precision}{kind}")
    return (prefix.upper(), digits.upper()) if kind.isupper() else (prefix, digits)


def _hexadecimal(value: float, precision: int | None, keeps_point: bool) -> str:
    biased, fraction = divmod(floats.to_bits(value, 64), 1 << 52)
    exponent = max(biased, 1) - 1023 if value else 0
    mantissa, places = (1 << 52) | fraction if biased else fraction, 13
    if precision is not None and precision < places:
        unit, places = 1 << 4 * (places - precision), precision
        mantissa, rest = divmod(mantissa, unit)
        if 2 * rest > unit or (2 * rest == unit and mantissa & 1):  # a tie goes to the even one
            mantissa += 1
    digits = f"{mantissa:0{places + 1}x}"
    after = digits[1:].rstrip("0") if precision is None else digits[1:].ljust(precision, "0")
    return f"{digits[0]}{'.' if after or keeps_point else ''}{after}p{exponent:+}"


def _text(process: Process, conversion: _Conversion, value: int, precision: int | None, is_wide: bool) -> str:
    """A precision counts what is printed: bytes, or for wprintf characters."""
    kind, takes_wide = conversion.kind, conversion.length in ("l", "ll", "L", "q", "j", "z", "t")
    if kind == "p":
        return "(nil)"
    if kind == "m":
        return describe(get_errno(process))[:precision].decode()
    if kind == "s" and not value:
        return "(null)" if precision is None or precision >= 6 else ""
    if takes_wide:
        if not 0 <= value <= 0x7FFF_FFFF and kind == "c":
            raise Errno(EILSEQ)
        text = character(value) if kind == "c" else wide_string(process, value, precision)
        return text if is_wide else _encoded(process, text, None if kind == "c" else precision)
    if kind == "c":
        return from_multibyte(process, bytes([value & 0xFF])) if is_wide else chr(value & 0xFF)
    if not is_wide:
        return process.c_string(value, precision).decode("latin-1")
    data = process.c_string(value, precision)
    return from_multibyte(process, data if data.isascii() else process.c_string(value), precision)


def _encoded(process: Process, text: str, most: int | None) -> str:
    """As many whole characters as fit in `most` bytes."""
    data = bytearray()
    for each in text:
        if len(data) == most or len(data) + len(piece := to_multibyte(process, each)) > (most or math.inf):
            break
        data += piece
    return data.decode("latin-1")
