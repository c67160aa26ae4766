"""string.h and strings.h. No function reads much further than its answer needs."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from irnb.ir.types import PTR
from irnb.runtime.libc.stdlib import duplicate
from irnb.runtime.libc.table import ANY_LENGTH, export
from irnb.runtime.process import Process

_WINDOW = 128
_LOOKAHEAD = 16  # no pattern here needs to see further to know where it ends


def match_start(pattern: re.Pattern[bytes], text: bytes) -> re.Match[bytes]:
    """For a pattern that matches the empty string, if nothing longer."""
    match = pattern.match(text)
    assert match is not None
    return match


def match_prefix(pattern: re.Pattern[bytes], peek: Callable[[int], bytes]) -> re.Match[bytes]:
    """Match at the start of a text, of which `peek` gives at most so many bytes."""
    size = _WINDOW
    while (match := match_start(pattern, peek(size))).end() > size - _LOOKAHEAD:
        size *= 4
    return match


@lru_cache(maxsize=256)
def run_of(members: bytes, negated: bool) -> re.Pattern[bytes]:
    """Any number of bytes that are among `members`, or that are not."""
    chosen = [rb"\x%02x" % byte for byte in range(256) if (byte in members) != negated]
    return re.compile(b"[%s]*" % b"".join(chosen) if chosen else b"")


# Copying


@export("memcpy memmove __memcpy_chk __memmove_chk", "ptr ptr size")
def memmove(process: Process, destination: int, source: int, size: int) -> int:
    process.copy(destination, source, size)
    return destination


export("mempcpy", "ptr ptr size")(lambda p, to, source, size: memmove(p, to, source, size) + size)
export("bcopy", "ptr ptr size")(lambda p, source, to, size: p.copy(to, source, size))
export("bzero explicit_bzero", "ptr size")(lambda p, to, size: p.fill(to, 0, size))


@export("memset __memset_chk", "ptr i32 size")
def memset(process: Process, destination: int, byte: int, size: int) -> int:
    process.fill(destination, byte & 0xFF, size)
    return destination


@export("memccpy", "ptr ptr i32 size")
def memccpy(process: Process, destination: int, source: int, byte: int, size: int) -> int:
    length = process.find(source, byte & 0xFF, size) + 1
    process.copy(destination, source, length or size)
    return length and destination + length


@export("stpcpy __stpcpy_chk", "ptr ptr")
def stpcpy(process: Process, destination: int, source: int, most: int | None = None) -> int:
    text = process.c_string(source, most)
    process.write(destination, text + b"\0")
    return destination + len(text)


@export("strcpy __strcpy_chk", "ptr ptr")
def strcpy(process: Process, destination: int, source: int) -> int:
    stpcpy(process, destination, source)
    return destination


@export("stpncpy", "ptr ptr size")
def stpncpy(process: Process, destination: int, source: int, size: int) -> int:
    text = process.c_string(source, size)
    process.write(destination, text)
    process.fill(destination + len(text), 0, size - len(text))
    return destination + len(text)


@export("strncpy __strncpy_chk", "ptr ptr size")
def strncpy(process: Process, destination: int, source: int, size: int) -> int:
    stpncpy(process, destination, source, size)
    return destination


@export("strcat __strcat_chk", "ptr ptr")
@export("strncat __strncat_chk", "ptr ptr size")
def strncat(process: Process, destination: int, source: int, most: int | None = None) -> int:
    stpcpy(process, destination + strlen(process, destination), source, most)
    return destination


@export("strxfrm", "ptr ptr size")
def strxfrm(process: Process, destination: int, source: int, size: int) -> int:
    text = process.c_string(source)
    process.write(destination, (text + b"\0")[:size])
    return len(text)


@export("strlcpy", "ptr ptr size")
def strlcpy(process: Process, destination: int, source: int, size: int) -> int:
    if size:
        stpcpy(process, destination, source, size - 1)
    return strlen(process, source)


@export("strdup __strdup", "ptr")
@export("strndup __strndup", "ptr size")
def strndup(process: Process, string: int, most: int | None = None) -> int:
    return duplicate(process, process.c_string(string, most))


# Comparing


def _difference(a: bytes, b: bytes) -> int:
    for x, y in zip(a + b"\0", b + b"\0", strict=False):
        if x != y:
            return x - y
    return 0


@export("memcmp bcmp", "ptr ptr size")
def memcmp(process: Process, a: int, b: int, size: int) -> int:
    left, right = process.read(a, size), process.read(b, size)
    if left == right:
        return 0
    start = 0
    while left[start : start + _WINDOW] == right[start : start + _WINDOW]:
        start += _WINDOW
    return _difference(left[start : start + _WINDOW], right[start : start + _WINDOW])


@export("strcmp strcoll", "ptr ptr")
@export("strncmp", "ptr ptr size")
def strncmp(process: Process, a: int, b: int, most: int = ANY_LENGTH, folds: bool = False) -> int:
    for start in range(0, most, _WINDOW):
        size = min(most - start, _WINDOW)
        left, right = process.c_string(a + start, size), process.c_string(b + start, size)
        if folds:
            left, right = left.lower(), right.lower()
        if left != right:
            return _difference(left, right)
        if len(left) < size:
            break
    return 0


export("strcasecmp", "ptr ptr")(lambda p, a, b: strncmp(p, a, b, folds=True))
export("strncasecmp", "ptr ptr size")(lambda p, a, b, most: strncmp(p, a, b, most, folds=True))


# Searching


def _found(start: int, index: int) -> int:
    return start + index if index >= 0 else 0


@export("strlen", "ptr")
def strlen(process: Process, string: int) -> int:
    return process.find(string, 0)


export("strnlen", "ptr size")(lambda p, string, most: len(p.c_string(string, most)))
export("memchr", "ptr i32 size")(lambda p, start, byte, size: _found(start, p.find(start, byte & 0xFF, size)))
export("rawmemchr", "ptr i32")(lambda p, start, byte: start + p.find(start, byte & 0xFF))
export("memrchr", "ptr i32 size")(
    lambda p, start, byte, size: _found(start, p.read(start, size).rfind(byte & 0xFF))
)
export("memmem", "ptr size ptr size")(lambda p, a, m, b, n: _found(a, p.read(a, m).find(p.read(b, n))))
export("strrchr rindex", "ptr i32")(lambda p, s, byte: _found(s, (p.c_string(s) + b"\0").rfind(byte & 0xFF)))


@export("strchr index", "ptr i32")
def strchr(process: Process, string: int, byte: int) -> int:
    return _search(process, string, bytes([byte & 0xFF]))


export("strchrnul", "ptr i32")(lambda p, string, byte: strchr(p, string, byte) or strchr(p, string, 0))
export("strstr", "ptr ptr")(lambda p, string, needle: _search(p, string, p.c_string(needle)))
export("strcasestr", "ptr ptr")(
    lambda p, string, needle: _search(p, string, p.c_string(needle).lower(), True)
)


def _search(process: Process, string: int, needle: bytes, folds: bool = False) -> int:
    size = _WINDOW
    while True:
        text = process.c_string(string, size)
        is_whole = len(text) < size
        index = ((text.lower() if folds else text) + (b"\0" if is_whole else b"")).find(needle)
        if index >= 0 or is_whole:
            return _found(string, index)
        size *= 4


@export("strspn", "ptr ptr")
def strspn(process: Process, string: int, members: int, negated: bool = False) -> int:
    pattern = run_of(process.c_string(members), negated)
    return match_prefix(pattern, lambda size: process.c_string(string, size)).end()


export("strcspn", "ptr ptr")(lambda process, string, members: strspn(process, string, members, True))


@export("strpbrk", "ptr ptr")
def strpbrk(process: Process, string: int, members: int) -> int:
    found = string + strspn(process, string, members, True)
    return found if process.read(found, 1) != b"\0" else 0


@export("strsep", "ptr ptr")
def strsep(process: Process, cell: int, delimiters: int) -> int:
    token = process.load_integer(cell, PTR)
    if token:
        if end := strpbrk(process, token, delimiters):
            process.write(end, b"\0")
        process.store(cell, PTR, end and end + 1)
    return token


@export("strtok_r __strtok_r", "ptr ptr ptr")
def strtok_r(process: Process, string: int, delimiters: int, cell: int) -> int:
    token = string or process.load_integer(cell, PTR)
    token += strspn(process, token, delimiters)
    end = token + strspn(process, token, delimiters, True)
    if process.read(end, 1) != b"\0":
        process.write(end, b"\0")
        end += 1
    process.store(cell, PTR, end)
    return token if end != token else 0


@export("strtok", "ptr ptr")
def strtok(process: Process, string: int, delimiters: int) -> int:
    return strtok_r(process, string, delimiters, process.static("the state of strtok", bytes(8)))


@export("ffs", "i32")
@export("ffsl", "long")
@export("ffsll", "i64")
def ffs(_: Process, value: int) -> int:
    return (value & -value).bit_length()
