"""The strings of wchar.h, and their conversion to and from multibyte text."""

from __future__ import annotations

import struct
from collections.abc import Callable

from irnb.ir.types import I32, PTR
from irnb.ir.values import to_signed
from irnb.runtime.libc import numbers
from irnb.runtime.libc.abis import headers_for
from irnb.runtime.libc.clocks import time_text
from irnb.runtime.libc.errors import EILSEQ, EINVAL, Errno, failure, fallible
from irnb.runtime.libc.locales import encoded, first_character, wide_codes, wide_string, write_wide
from irnb.runtime.libc.stdlib import malloc
from irnb.runtime.libc.table import ANY_LENGTH, export
from irnb.runtime.process import Process

WEOF = -1
_INCOMPLETE = -2


def _write(process: Process, pointer: int, codes: list[int]) -> int:
    process.write(pointer, struct.pack(f"<{len(codes)}I", *codes))
    return pointer


def _array(process: Process, pointer: int, count: int) -> list[int]:
    return [code for (code,) in struct.iter_unpack("<I", process.read(pointer, 4 * count))]


# Copying


@export("wcslen", "ptr")
@export("wcsnlen", "ptr size")
def wcslen(process: Process, string: int, most: int | None = None) -> int:
    return len(wide_codes(process, string, most))


export("wcscpy", "ptr ptr")(lambda p, to, source: _write(p, to, [*wide_codes(p, source), 0]))


@export("wcsncpy", "ptr ptr size")
def wcsncpy(process: Process, destination: int, source: int, count: int) -> int:
    codes = wide_codes(process, source, count)
    process.fill(destination + 4 * len(codes), 0, 4 * (count - len(codes)))
    return _write(process, destination, codes)


@export("wcscat", "ptr ptr")
@export("wcsncat", "ptr ptr size")
def wcsncat(process: Process, destination: int, source: int, most: int | None = None) -> int:
    _write(process, destination + 4 * wcslen(process, destination), [*wide_codes(process, source, most), 0])
    return destination


@export("wcsxfrm", "ptr ptr size")
def wcsxfrm(process: Process, destination: int, source: int, count: int) -> int:
    codes = wide_codes(process, source)
    _write(process, destination, [*codes, 0][:count])
    return len(codes)


@export("wcsdup", "ptr")
def wcsdup(process: Process, string: int) -> int:
    codes = [*wide_codes(process, string), 0]
    return _write(process, copy, codes) if (copy := malloc(process, 4 * len(codes))) else 0


@export("wmemcpy wmemmove", "ptr ptr size")
def wmemmove(process: Process, destination: int, source: int, count: int) -> int:
    process.copy(destination, source, 4 * count)
    return destination


@export("wmemset", "ptr i32 size")
def wmemset(process: Process, destination: int, code: int, count: int) -> int:
    process.fill(destination, 0, 4 * count)  # a wild count faults before it costs memory
    process.write(destination, (code & I32.mask).to_bytes(4, "little") * count)
    return destination


# Comparing and searching


def _order(process: Process, a: list[int], b: list[int]) -> int:
    """wchar_t is signed where char is."""
    if headers_for(process.abi).char_max < 128:
        a, b = ([to_signed(code, 32) for code in codes] for codes in (a, b))
    return -1 if a < b else 1 if a > b else 0


@export("wcscmp wcscoll", "ptr ptr")
@export("wcsncmp", "ptr ptr size")
def wcsncmp(process: Process, a: int, b: int, most: int | None = None) -> int:
    return _order(process, [*wide_codes(process, a, most), 0], [*wide_codes(process, b, most), 0])


export("wmemcmp", "ptr ptr size")(lambda p, a, b, count: _order(p, _array(p, a, count), _array(p, b, count)))


def _first(start: int, codes: list[int], code: int) -> int:
    return start + 4 * codes.index(code & I32.mask) if code & I32.mask in codes else 0


export("wcschr", "ptr i32")(lambda p, string, code: _first(string, [*wide_codes(p, string), 0], code))
export("wmemchr", "ptr i32 size")(lambda p, start, code, count: _first(start, _array(p, start, count), code))


@export("wcsrchr", "ptr i32")
def wcsrchr(process: Process, string: int, code: int) -> int:
    codes = [*wide_codes(process, string), 0]
    return max((string + 4 * n for n, each in enumerate(codes) if each == code & I32.mask), default=0)


@export("wcsstr", "ptr ptr")
def wcsstr(process: Process, string: int, needle: int) -> int:
    index = wide_string(process, string).find(wide_string(process, needle))
    return string + 4 * index if index >= 0 else 0


@export("wcsspn", "ptr ptr")
def wcsspn(process: Process, string: int, members: int, negated: bool = False) -> int:
    chosen, length = set(wide_codes(process, members)), 0
    while (code := process.load_integer(string + 4 * length, I32)) and (code in chosen) != negated:
        length += 1
    return length


export("wcscspn", "ptr ptr")(lambda process, string, members: wcsspn(process, string, members, True))


@export("wcspbrk", "ptr ptr")
def wcspbrk(process: Process, string: int, members: int) -> int:
    found = string + 4 * wcsspn(process, string, members, True)
    return found if process.load_integer(found, I32) else 0


@export("wcstok", "ptr ptr ptr")
def wcstok(process: Process, string: int, delimiters: int, cell: int) -> int:
    if not (token := string or process.load_integer(cell, PTR)):
        return failure(process, EINVAL, 0)
    token += 4 * wcsspn(process, token, delimiters)
    if end := wcspbrk(process, token, delimiters):
        process.store(end, I32, 0)
    process.store(cell, PTR, end and end + 4)
    return token if process.load_integer(token, I32) else 0


# Numbers and dates


def _as_bytes(process: Process, string: int, most: int) -> bytes:
    """No character beyond ASCII is part of a number."""
    return bytes(min(code, 0x80) for code in wide_codes(process, string, most))


numbers.enter_readers("wcsto", numbers.Text(_as_bytes, 4))


@export("wcsftime", "ptr size ptr ptr")
def wcsftime(process: Process, buffer: int, count: int, template: int, tm: int) -> int:
    text = time_text(process, wide_string(process, template).encode(errors="surrogatepass"), tm)
    wide = text.decode(errors="surrogateescape")
    if len(wide) >= count:
        return 0
    write_wide(process, buffer, wide + "\0")
    return len(wide)


# Multibyte characters. An mbstate_t holds the bytes of an unfinished one, and then zeros.


@fallible("mbrtowc mbrtoc32", "ptr ptr size ptr")
def mbrtowc(process: Process, result: int, string: int, size: int, state: int) -> int:
    state = state or process.static("an mbstate_t", bytes(8))
    begun = process.c_string(state, 8)
    data = begun if string else begun + b"\0"
    while (found := first_character(process, data)) is None:
        if len(data) - len(begun) == size:
            process.write(state, data)
            return _INCOMPLETE
        data += process.read(string + len(data) - len(begun), 1)
    process.write(state, bytes(8))
    if result and string:
        write_wide(process, result, found[0])
    return 0 if found[0] == "\0" else found[1] - len(begun)


fallible("mbrlen __mbrlen", "ptr size ptr")(lambda p, string, size, state: mbrtowc(p, 0, string, size, state))
export("mbsinit", "ptr")(lambda process, state: 0 if state and process.c_string(state, 8) else 1)


@fallible("mbtowc", "ptr ptr size")
def mbtowc(process: Process, result: int, string: int, size: int) -> int:
    if not string or process.read(string, min(size, 1)) == b"\0":
        write_wide(process, result, "\0" if string and result else "")
        return 0
    if (found := first_character(process, process.c_string(string, min(size, 6)))) is None:
        return -1
    write_wide(process, result, found[0] if result else "")
    return found[1]


fallible("mblen", "ptr size")(lambda process, string, size: mbtowc(process, 0, string, size))


@fallible("wcrtomb c32rtomb", "ptr i32")
def wcrtomb(process: Process, buffer: int, code: int) -> int:
    if not buffer:
        return 1
    process.write(buffer, data := encoded(process, code))
    return len(data)


fallible("wctomb", "ptr i32")(lambda process, buffer, code: wcrtomb(process, buffer, code) if buffer else 0)
export("btowc wctob", "i32")(lambda _, code: code if 0 <= code < 0x80 else WEOF)


def _convert(
    process: Process, buffer: int, cell: int, room: int, unit: int, step: Callable[[int], tuple[bytes, int]]
) -> int:
    """Convert the string that `cell` points at, to at most `room` units of `unit` bytes.

    `step` gives what the character at an address becomes, and its own size.
    """
    source, size, room = process.load_integer(cell, PTR), 0, room * unit if buffer else ANY_LENGTH
    try:
        while source and size < room:
            data, taken = step(source)
            if size + len(data) > room:
                break
            if buffer:
                process.write(buffer + size, data)
            source, size = (source + taken, size + len(data)) if any(data) else (0, size)
    finally:
        if buffer:
            process.store(cell, PTR, source)
    return size // unit


@fallible("mbsrtowcs", "ptr ptr size")
def mbsrtowcs(process: Process, buffer: int, cell: int, room: int) -> int:
    def step(source: int) -> tuple[bytes, int]:
        if (found := first_character(process, process.c_string(source, 6) + b"\0")) is None:
            raise Errno(EILSEQ)
        return found[0].encode("utf-32-le"), found[1]

    return _convert(process, buffer, cell, room, 4, step)


@fallible("wcsrtombs", "ptr ptr size")
def wcsrtombs(process: Process, buffer: int, cell: int, room: int) -> int:
    return _convert(
        process, buffer, cell, room, 1, lambda at: (encoded(process, process.load_integer(at, I32)), 4)
    )


def _cell_with(process: Process, pointer: int) -> int:
    process.store(cell := process.static("the place in a multibyte string", bytes(8)), PTR, pointer)
    return cell


fallible("mbstowcs", "ptr ptr size")(lambda p, to, text, room: mbsrtowcs(p, to, _cell_with(p, text), room))
fallible("wcstombs", "ptr ptr size")(lambda p, to, text, room: wcsrtombs(p, to, _cell_with(p, text), room))
