"""ctype.h, with the tables that glibc's macros read."""

from __future__ import annotations

import string
import struct
from collections.abc import Callable

from irnb.ir.types import PTR
from irnb.runtime.libc.table import export
from irnb.runtime.process import Process

_GRAPH = string.ascii_letters + string.digits + string.punctuation
# Each class has glibc's bit, which is also what its function returns.
CLASSES = {
    "upper": (0x100, string.ascii_uppercase),
    "lower": (0x200, string.ascii_lowercase),
    "alpha": (0x400, string.ascii_letters),
    "digit": (0x800, string.digits),
    "xdigit": (0x1000, string.hexdigits),
    "space": (0x2000, string.whitespace),
    "print": (0x4000, _GRAPH + " "),
    "graph": (0x8000, _GRAPH),
    "blank": (0x1, " \t"),
    "cntrl": (0x2, bytes([*range(32), 127]).decode()),
    "punct": (0x4, string.punctuation),
    "alnum": (0x8, string.ascii_letters + string.digits),
}
_DOMAIN = range(-128, 256)  # a table may be indexed by a char of either sign, or by EOF


def _classes(character: int) -> int:
    return sum(bit for bit, members in CLASSES.values() if character >= 0 and chr(character) in members)


def _mapped(character: int, change_case: Callable[[bytes], bytes]) -> int:
    """A negative char comes back as its unsigned twin. EOF, and what is no char, stay as they are."""
    return (
        change_case(bytes([character & 0xFF]))[0] if character in _DOMAIN and character != -1 else character
    )


def _predicate(bit: int, members: str) -> Callable[[Process, int], int]:
    codes = frozenset(members.encode())
    return lambda _, character: bit if character in codes else 0


def _table(name: str, code: str, entry: Callable[[int], int]) -> None:
    def make(process: Process) -> int:
        table = process.reserve(
            "a table of ctype.h", struct.pack(f"<{len(_DOMAIN)}{code}", *map(entry, _DOMAIN))
        )
        cell = process.reserve("the address of a table of ctype.h", bytes(8))
        process.store(cell, PTR, table - _DOMAIN.start * struct.calcsize(code))
        return cell

    export(name, "")(lambda process: process.state(make))


for _name, (_bit, _members) in CLASSES.items():
    export("is" + _name, "i32")(_predicate(_bit, _members))
export("isascii", "i32")(lambda _, character: int(0 <= character < 128))
export("toascii", "i32")(lambda _, character: character & 0x7F)
_table("__ctype_b_loc", "H", _classes)
export("tolower", "i32")(lambda _, character: _mapped(character, bytes.lower))
export("toupper", "i32")(lambda _, character: _mapped(character, bytes.upper))
_table("__ctype_tolower_loc", "i", lambda character: _mapped(character, bytes.lower))
_table("__ctype_toupper_loc", "i", lambda character: _mapped(character, bytes.upper))
