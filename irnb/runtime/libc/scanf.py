"""The formats of scanf."""

from __future__ import annotations

import re
from functools import lru_cache

from irnb.ir.types import F32, F64, PTR
from irnb.runtime.libc import numbers
from irnb.runtime.libc.errors import EBADF, failure
from irnb.runtime.libc.printf import integer_type
from irnb.runtime.libc.stdlib import duplicate
from irnb.runtime.libc.streams import END, WIDE, Stream
from irnb.runtime.libc.strings import match_prefix, match_start, run_of
from irnb.runtime.libc.table import ANY_LENGTH
from irnb.runtime.process import Arguments, Fault, Process
from irnb.support.names import quote_bytes

_DIRECTIVE = re.compile(rb"(\s+)|%(\*?)(\d{0,9})(m?)(hh|ll|[hlLqjzt]?)(\[\^?+\]?+[^\]]*\]|.?)|(.)", re.DOTALL)
_BASES = {"d": 10, "u": 10, "i": 0, "o": 8, "x": 16, "X": 16, "p": 16}
_SPACES, _WORD, _ANYTHING = re.compile(rb"\s*"), re.compile(rb"\S*"), re.compile(rb".*", re.DOTALL)
# scanf can give back only one byte, so it takes all that may start a number, whatever follows.
_START_OF_INTEGER = {
    base: re.compile(rb"[-+]?(?:%s)" % digits, re.IGNORECASE)
    for base, digits in {
        0: rb"0x[\da-f]*|0[0-7]*|\d*",
        8: rb"[0-7]*",
        10: rb"\d*",
        16: rb"(?:0x)?[\da-f]*",
    }.items()
}
_DECIMAL = rb"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d*)?|\.?"
_HEXADECIMAL = rb"0x(?:(?:[\da-f]+\.?[\da-f]*|\.[\da-f]+)(?:p[-+]?\d*)?|\.?)"
_START_OF_DECIMAL = re.compile(_DECIMAL, re.IGNORECASE)
_START_OF_REAL = re.compile(_HEXADECIMAL + b"|" + _DECIMAL, re.IGNORECASE)


class _Reader:
    """A stream, read as glibc does: what a failed conversion leaves behind matters to the next."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.consumed = 0

    def look(self) -> bytes:
        return self.stream.peek(1)

    def take(self, text: bytes) -> bytes:
        self.stream.skip(len(text))
        self.consumed += len(text)
        return text

    def run(self, pattern: re.Pattern[bytes], most: int = ANY_LENGTH) -> bytes:
        taken = bytearray()
        while len(taken) < most and self.look():
            window = self.stream.peek(min(most - len(taken), 256), b"\n")
            found = self.take(match_start(pattern, window)[0])
            taken += found
            if len(found) < len(window):
                break
        return bytes(taken)

    def integer(self, base: int, most: int, is_pointer: bool) -> re.Match[bytes] | None:
        if is_pointer and most >= len(b"(nil)") and self.look() == b"(":
            text = b"0" if self._word(b"(nil)", most, takes_wrong=False) else b""
        else:
            text = self._prefix(_START_OF_INTEGER[base], most)
            self.look()
        match = match_start(numbers.integer_pattern(base), text)
        return match if match[2] else None

    def real(self, most: int) -> re.Match[bytes] | None:
        sign = self.take(self.look()) if self.look() in (b"+", b"-") else b""
        most -= len(sign)
        first = self.look().lower() if most else b""
        if first == b"n":
            text = self._word(b"nan", most)
        elif first == b"i":
            text = self._word(b"inf", most)
            if text and most > len(text) and self.look().lower() == b"i":
                text = self._word(b"inity", most - len(text)) and text
        else:
            text = self._prefix(_START_OF_REAL if most > len(b"0x") else _START_OF_DECIMAL, most)
            if len(text) < most:
                self.look()
        match = match_start(numbers.REAL, sign + text)
        return match if match[2] and text.lower() != b"0x" else None

    def _prefix(self, pattern: re.Pattern[bytes], most: int) -> bytes:
        return self.take(match_prefix(pattern, lambda size: self.stream.peek(min(size, most), b"\n"))[0])

    def _word(self, word: bytes, most: int, takes_wrong: bool = True) -> bytes:
        """The word, in either case; else nothing, with all up to the first wrong byte taken."""
        for letter in word[:most]:
            is_right = self.look().lower() == bytes([letter])
            if is_right or takes_wrong:
                self.take(self.look())
            if not is_right:
                return b""
        return word if len(word) <= most else b""


def scan(process: Process, stream: Stream, template: bytes, arguments: Arguments) -> int:
    """How many values were assigned, or EOF if the input ended before the first."""
    if not stream.reads:
        return failure(process, EBADF)
    reader, assigned = _Reader(stream), 0
    for directive in _DIRECTIVE.finditer(template):
        spaces, skips, width, allocates, length_bytes, spelled, literal = directive.groups(b"")
        kind, length, most = spelled[:1].decode("latin-1"), length_bytes.decode(), int(width or 0)
        if spaces or (not literal and kind not in "c[n"):
            reader.run(_SPACES)
        if spaces:
            continue
        if kind == "n":
            if not skips:
                type_ = integer_type(length, process)
                process.store(arguments.integer(PTR), type_, reader.consumed & type_.mask)
            continue
        if not reader.look():
            return assigned or END
        if literal or kind == "%":
            if reader.look() != (literal or b"%"):
                break
            reader.take(literal or b"%")
            continue

        if kind in _BASES:
            if not (match := reader.integer(_BASES[kind], most or ANY_LENGTH, kind == "p")):
                break
            type_ = PTR if kind == "p" else integer_type(length, process)
            bits = max(process.layout.bits(type_), process.layout.bits(PTR))  # it is read as a long at least
            value = numbers.integer_value(process, match, _BASES[kind], bits, kind in "di")
            if not skips:
                process.store(arguments.integer(PTR), type_, value & (1 << process.layout.bits(type_)) - 1)
        elif kind and kind in "aAeEfFgG" and length in ("", "l"):
            if not (match := reader.real(most or ANY_LENGTH)):
                break
            type_ = F64 if length else F32
            real = numbers.real_value(process, match, type_.bits)
            if not skips:
                process.store(arguments.integer(PTR), type_, real)
        elif length in ("", "l") and (kind in ("s", "c") or len(spelled) > 2):
            pattern = _WORD if kind == "s" else _ANYTHING if kind == "c" else _scan_set(spelled[1:-1])
            if not (text := reader.run(pattern, most or (1 if kind == "c" else ANY_LENGTH))):
                break
            if (length or stream.orientation == WIDE) and not text.isascii():
                raise Fault(f"scanf can read only ASCII with {quote_bytes(directive[0])}")
            text += b"" if kind == "c" else b"\0"
            stored = text.decode().encode("utf-32-le") if length else text
            if allocates and not skips:
                process.store(arguments.integer(PTR), PTR, duplicate(process, stored))
            elif not skips:
                process.write(arguments.integer(PTR), stored)
        else:
            raise Fault(f"scanf has no conversion {quote_bytes(directive[0])}")
        if not skips:
            assigned += 1
    return assigned


@lru_cache(maxsize=64)
def _scan_set(inside: bytes) -> re.Pattern[bytes]:
    def expand(match: re.Match[bytes]) -> bytes:
        return bytes(range(match[0][0], match[0][2] + 1)) or match[0]

    members = re.sub(rb".-.", expand, inside.removeprefix(b"^"), flags=re.DOTALL)
    return run_of(members, inside.startswith(b"^"))
