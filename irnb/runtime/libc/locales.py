"""locale.h. There are two locales, C and C.UTF-8, which differ only in how they encode characters."""

from __future__ import annotations

from typing import Final

from irnb.ir.types import PTR
from irnb.runtime.libc.abis import headers_for
from irnb.runtime.libc.environment import environment_text
from irnb.runtime.libc.errors import EILSEQ, EINVAL, ENOENT, Errno, fallible
from irnb.runtime.libc.table import export
from irnb.runtime.process import Fault, Process

_LC_CTYPE, _LC_ALL = 0, 6
_CATEGORIES: Final = {
    number: b"LC_" + name
    for number, name in enumerate(
        b"CTYPE NUMERIC TIME COLLATE MONETARY MESSAGES ALL PAPER NAME ADDRESS TELEPHONE MEASUREMENT "
        b"IDENTIFICATION".split()
    )
    if number != _LC_ALL
}
_SPELLINGS: Final = (b"C", b"C.UTF-8", b"C.utf8", b"C.utf-8", b"C.UTF8")


def _locales(_: Process) -> dict[int, bytes]:
    """The name of each category's locale."""
    return dict.fromkeys(_CATEGORIES, b"C")


@fallible("setlocale", "i32 ptr", failed=0)
def setlocale(process: Process, category: int, string: int) -> int:
    if category != _LC_ALL and category not in _CATEGORIES:
        raise Errno(EINVAL)
    names, chosen = process.state(_locales), list(_CATEGORIES) if category == _LC_ALL else [category]
    if string:
        names |= {each: _wanted(process, _CATEGORIES[each], process.c_string(string)) for each in chosen}
    name = names[chosen[0]]
    if any(names[each] != name for each in chosen):
        name = b";".join(_CATEGORIES[each] + b"=" + names[each] for each in chosen)
    return process.static("the locale's name", name + b"\0")


def _wanted(process: Process, category: bytes, name: bytes) -> bytes:
    if b";" in name:
        name = dict(part.partition(b"=")[::2] for part in name.split(b";")).get(category, name)
    for variable in (b"LC_ALL", category, b"LANG"):
        name = name or environment_text(process, variable)
    if name in (b"", b"POSIX"):
        return b"C"
    if name not in _SPELLINGS:
        raise Errno(ENOENT)
    return name


def _conventions(process: Process) -> int:
    """A struct lconv: ten strings, of which only the decimal point is not empty, and then chars."""
    size, point = process.layout.pointer_size, process.reserve("the decimal point", b".\0")
    unspecified = bytes([headers_for(process.abi).char_max]) * 16
    conventions = process.reserve("the result of localeconv", bytes(10 * size) + unspecified)
    for n in range(10):
        process.store(conventions + n * size, PTR, point + 1 if n else point)
    return conventions


export("localeconv", "")(lambda process: process.state(_conventions))
export("__ctype_get_mb_cur_max", "")(lambda process: 6 if is_utf8(process) else 1)

# Characters


def is_utf8(process: Process) -> bool:
    return process.state(_locales)[_LC_CTYPE] != b"C"


def to_multibyte(process: Process, text: str) -> bytes:
    try:
        return text.encode("utf-8" if is_utf8(process) else "ascii")
    except UnicodeError:
        raise Errno(EILSEQ) from None


def encoded(process: Process, code: int) -> bytes:
    """One wide character as a multibyte one."""
    if not 0 <= code <= 0x7FFF_FFFF:
        raise Errno(EILSEQ)
    return to_multibyte(process, character(code))


def first_character(process: Process, data: bytes) -> tuple[str, int] | None:
    """It and its length, or None if `data` is only the start of one."""
    if not data:
        return None
    if data[0] < 0x80:
        return chr(data[0]), 1
    length = 8 - (data[0] ^ 0xFF).bit_length()
    if not is_utf8(process) or not 0xC2 <= data[0] < 0xFE or any(byte >> 6 != 2 for byte in data[1:length]):
        raise Errno(EILSEQ)
    if len(data) < length:
        return None
    if data[:2] >= b"\xf4\x90":
        raise Fault("irnb's C library has no wide characters beyond U+10FFFF")
    try:
        return data[:length].decode(), length
    except UnicodeError:
        raise Errno(EILSEQ) from None


def from_multibyte(process: Process, data: bytes, most: int | None = None) -> str:
    characters, start = list[str](), 0
    while start < len(data) and len(characters) != most:
        if (found := first_character(process, data[start : start + 6])) is None:
            raise Errno(EILSEQ)
        characters.append(found[0])
        start += found[1]
    return "".join(characters)


def character(code: int) -> str:
    if not 0 <= code <= 0x10FFFF:
        raise Fault(
            f"irnb's C library has no wide characters beyond U+10FFFF, such as {code & 0xFFFF_FFFF:#x}"
        )
    return chr(code)


def wide_codes(process: Process, pointer: int, most: int | None = None) -> list[int]:
    """The wchar_t before the next zero, as unsigned numbers, or the first `most`."""
    codes: list[int] = []
    while len(codes) != most and (
        code := int.from_bytes(process.read(pointer + 4 * len(codes), 4), "little")
    ):
        codes.append(code)
    return codes


def wide_string(process: Process, pointer: int, most: int | None = None) -> str:
    return "".join(map(character, wide_codes(process, pointer, most)))


def write_wide(process: Process, pointer: int, text: str) -> None:
    process.write(pointer, text.encode("utf-32-le", "surrogatepass"))
