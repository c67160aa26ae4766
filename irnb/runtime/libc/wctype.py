"""wctype.h. In the C locale only ASCII has classes. In C.UTF-8 they follow Unicode, as glibc's do."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable
from functools import partial
from typing import Final

from irnb.runtime.libc.ctype import CLASSES
from irnb.runtime.libc.locales import is_utf8, wide_codes
from irnb.runtime.libc.table import export
from irnb.runtime.process import Fault, Process

_NO_BREAK: Final = "\xa0\u2007\u202f"
_PROPERTIES: Final = list(CLASSES)


def _beyond_ascii(process: Process, code: int) -> str:
    """The character, or nothing if the locale does not classify it."""
    if not 0x80 <= code <= 0x10FFFF or not is_utf8(process):
        return ""
    if unicodedata.category(chr(code)) == "Cn":
        raise Fault(f"irnb's C library does not know the character U+{code:04X}")
    return chr(code)


def _classes(letter: str) -> set[str]:
    category = unicodedata.category(letter)
    if category in ("Cs", "Cc", "Zl", "Zp"):
        return {"Cs": set[str](), "Cc": {"cntrl"}}.get(category, {"cntrl", "space"})
    if category == "Zs" and letter not in _NO_BREAK:
        return {"print", "space", "blank"}
    cases = {"upper": letter.isupper(), "lower": letter.islower()}
    if category == "Lt":
        cases = {"upper": True, "lower": len(letter.upper()) == 1}
    found = {"print", "graph", *(name for name, holds in cases.items() if holds)}
    if category[0] == "L" or category in ("Nd", "Nl") or any(cases.values()):
        return found | {"alpha", "alnum"}
    return found | {"punct"}


def _has_class(name: str, process: Process, code: int) -> int:
    if 0 <= code < 0x80:
        return 1 if chr(code) in CLASSES[name][1] else 0
    if not (letter := _beyond_ascii(process, code)):
        return 0
    if name in ("alpha", "alnum", "punct") and unicodedata.category(letter) in ("Mn", "Mc"):
        raise Fault(f"irnb's C library does not know whether the mark U+{code:04X} is a letter")
    return 1 if name in _classes(letter) else 0


def _mapped(process: Process, code: int, *mappings: Callable[[str], str]) -> int:
    """The first mapping that gives a single character."""
    letter = chr(code) if 0 <= code < 0x80 else _beyond_ascii(process, code)
    return next((ord(other) for each in mappings if len(other := each(letter)) == 1), code)


@export("towupper", "i32")
def towupper(process: Process, code: int) -> int:
    return _mapped(process, code, str.upper, str.title)


@export("towlower", "i32")
def towlower(process: Process, code: int) -> int:
    return _mapped(process, code, lambda letter: letter.lower()[:1])


def _number_of(process: Process, name: int, names: list[str]) -> int:
    """From 1 up, or 0 for an unknown name."""
    text = process.c_string(name).decode("latin-1")
    return names.index(text) + 1 if text in names else 0


@export("iswctype", "i32 size")
def iswctype(process: Process, code: int, number: int) -> int:
    return _has_class(_PROPERTIES[number - 1], process, code) if 0 < number <= len(_PROPERTIES) else 0


@export("towctrans", "i32 ptr")
def towctrans(process: Process, code: int, number: int) -> int:
    return {1: towupper, 2: towlower}[number](process, code) if number in (1, 2) else code


@export("wcscasecmp", "ptr ptr")
@export("wcsncasecmp", "ptr ptr size")
def wcsncasecmp(process: Process, a: int, b: int, most: int | None = None) -> int:
    left, right = (
        [towlower(process, code) for code in [*wide_codes(process, each, most), 0]] for each in (a, b)
    )
    return next((x - y for x, y in zip(left, right, strict=False) if x != y), 0)


export("wctype", "ptr")(lambda process, name: _number_of(process, name, _PROPERTIES))
export("wctrans", "ptr")(lambda process, name: _number_of(process, name, ["toupper", "tolower"]))
for _name in CLASSES:
    export("isw" + _name, "i32")(partial(_has_class, _name))
