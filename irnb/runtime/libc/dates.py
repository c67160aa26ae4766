"""A struct tm as a number and as text, as glibc gives them in the C locale, on any host."""

from __future__ import annotations

import calendar
import datetime
import re
from typing import Final, NamedTuple

CYCLE_DAYS: Final = 146_097  # the calendar repeats, weekdays and all
CYCLE_YEARS: Final = 400
EPOCH: Final = datetime.datetime(1970, 1, 1)

_DAYS: Final = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split()
_MONTHS: Final = (
    "January February March April May June July August September October November December".split()
)
_SHORT_FOR: Final = {
    "c": b"%a %b %e %T %Y", "D": b"%m/%d/%y", "F": b"%Y-%m-%d", "r": b"%I:%M:%S %p", "R": b"%H:%M",
    "T": b"%H:%M:%S", "x": b"%m/%d/%y", "X": b"%H:%M:%S",
}  # fmt: skip
_CONVERSION: Final = re.compile(rb"%([-_0^#]*)(\d{0,6})([EO]?)(.?)", re.DOTALL)
_REFUSE: Final = {"": "", "E": "aAbBdDeFgGhHIjklmMSUVwW", "O": "aAcDFxXY"}  # by modifier


class BrokenDown(NamedTuple):
    """As in C: months and the days of a year count from 0, and years from 1900."""

    second: int
    minute: int
    hour: int
    day: int
    month: int
    year: int
    weekday: int
    yearday: int
    is_summer: int = 0  # negative if that is not known
    offset: int = 0  # seconds east of Greenwich
    zone: bytes = b"GMT"

    @property
    def timestamp(self) -> int:
        cycles, year = divmod(self.year + self.month // 12 - 70, CYCLE_YEARS)
        days = (datetime.datetime(1970 + year, self.month % 12 + 1, 1) - EPOCH).days + cycles * CYCLE_DAYS
        return (((days + self.day - 1) * 24 + self.hour) * 60 + self.minute) * 60 + self.second


def plain_date(t: BrokenDown) -> str:
    """As asctime writes it."""
    day = _DAYS[t.weekday][:3] if 0 <= t.weekday < 7 else "???"
    month = _MONTHS[t.month][:3] if 0 <= t.month < 12 else "???"
    clock = ":".join(f"{part:03}" if part < 0 else f"{part:02}" for part in (t.hour, t.minute, t.second))
    return f"{day} {month}{t.day:3} {clock} {t.year + 1900}\n"


def conversions(template: bytes) -> set[str]:
    return {match[4].decode("latin-1") for match in _CONVERSION.finditer(template)}


def format_time(template: bytes, time: BrokenDown) -> bytes:
    numbers, words = _numbers(time), _words(time)

    def convert(match: re.Match[bytes]) -> bytes:
        flags, width, letter = match[1].decode(), int(match[2] or 0), match[4].decode("latin-1")
        padding = flags.replace("^", "").replace("#", "")[-1:]
        if letter in _REFUSE[match[3].decode()]:
            letter = ""
        if letter == "z":
            return _offset(time, padding, width)
        if letter in numbers:
            value, digits = numbers[letter]
            padding = padding or ("_" if letter in "ekls" else "0")
            width = width if padding == "-" else max(width, digits)
            return (str(value).zfill(width) if padding == "0" else str(value).rjust(width)).encode()
        if letter in _SHORT_FOR:
            text = format_time(_SHORT_FOR[letter], time)
        else:
            text = words[letter].encode("latin-1") if letter in words else match[0]
        if letter == "P" or ("#" in flags and letter in ("p", "Z")):
            text = text.lower()
        elif "^" in flags or ("#" in flags and letter in tuple("aAbBh")):
            text = text.upper()
        return text.rjust(width, b"0" if padding == "0" else b" ")

    return _CONVERSION.sub(convert, template)


def _offset(t: BrokenDown, padding: str, width: int) -> bytes:
    """glibc pads the sign to the width, and then the number too."""
    if t.is_summer < 0:
        return b""
    hours, minutes = divmod(abs(t.offset) // 60, 60)
    sign = ("-" if t.offset < 0 else "+").rjust(width, "0" if padding == "0" else " ")
    digits = width if padding == "-" else max(width, 4)
    return (sign + str(100 * hours + minutes).rjust(digits, " " if padding in ("_", "-") else "0")).encode()


def _numbers(t: BrokenDown) -> dict[str, tuple[int, int]]:
    """Each value, and the digits that it is padded to."""
    year, hour, from_monday = t.year + 1900, t.hour - 12 if t.hour > 12 else t.hour or 12, (t.weekday + 6) % 7
    # An ISO week belongs to the year of its Thursday.
    iso_year, thursday = year, t.yearday - from_monday + 3
    if thursday < 0:
        iso_year, thursday = year - 1, thursday + _days_in(year - 1)
    elif thursday >= _days_in(year):
        iso_year, thursday = year + 1, thursday - _days_in(year)
    two_digits = {
        "d": t.day, "e": t.day, "g": iso_year % 100, "H": t.hour, "I": hour, "k": t.hour, "l": hour,
        "m": t.month + 1, "M": t.minute, "S": t.second, "U": (t.yearday + 7 - t.weekday) // 7,
        "V": thursday // 7 + 1, "W": (t.yearday + 7 - from_monday) // 7, "y": year % 100,
    }  # fmt: skip
    plain = {
        "C": year // 100,
        "G": iso_year,
        "s": t.timestamp - 3600 if t.is_summer > 0 else t.timestamp,
        "u": from_monday + 1,
        "w": t.weekday,
        "Y": year,
    }
    found = {letter: (value, 2) for letter, value in two_digits.items()} | {"j": (t.yearday + 1, 3)}
    return found | {letter: (value, 1) for letter, value in plain.items()}


def _words(t: BrokenDown) -> dict[str, str]:
    day = _DAYS[t.weekday] if 0 <= t.weekday < 7 else "?"
    month = _MONTHS[t.month] if 0 <= t.month < 12 else "?"
    half = "PM" if t.hour > 11 else "AM"
    return {
        "a": day[:3], "A": day, "b": month[:3], "h": month[:3], "B": month, "p": half, "P": half,
        "n": "\n", "t": "\t", "Z": t.zone.decode("latin-1"), "%": "%",
    }  # fmt: skip


def _days_in(year: int) -> int:
    return 366 if calendar.isleap(year) else 365
