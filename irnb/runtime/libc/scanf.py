"""The formats of scanf."""

from __future__ import annotations

import re
from functools import lru_cache

from irnb.ir.names import quote_bytes
from irnb.ir.types import F32, F64, PTR
from irnb.runtime.libc import numbers
from irnb.runtime.libc.printf import integer_type
from irnb.runtime.libc.stdlib import duplicate
from irnb.runtime.libc.streams import END, Stream
from irnb.runtime.libc.strings import match_prefix, match_start, run_of
from irnb.runtime.libc.table import ANY_LENGTH
from irnb.runtime.process import Arguments, Fault, Process

_DIRECTIVE = re.compile(rb"(\s+)|%(\*?)(\d{0,9})(m?)(hh|ll|[hlLqjzt]?)(\[\^?+\]?+[^\]]*\]|.?)|(.)", re.DOTALL)
_BASES = {"d": 10, "u": 10, "i": 0, "o": 8, "x": 16, "X": 16, "p": 16}
_SPACES, _WORD, _ANYTHING = re.compile(rb"\s*"), re.compile(rb"\S*"), re.compile(rb".*", re.DOTALL)
# scanf cannot give back more than one byte, so it swallows the start of what did not follow.
_BARE_EXPONENT, _BARE_PREFIX = re.compile(rb"(?:[eE][-+]?)?"), re.compile(rb"[xX]?")


def scan(process: Process, stream: Stream, template: int, arguments: Arguments) -> int:
    """How many values were assigned, or EOF if the input ended before the first."""
    assigned = consumed = 0

    def take(size: int) -> None:
        nonlocal consumed
        stream.skip(size)
        consumed += size

    def take_run(pattern: re.Pattern[bytes], most: int = ANY_LENGTH) -> bytes:
        taken = bytearray()
        while len(taken) < most:
            window = stream.peek(min(most - len(taken), 256), b"\n")
            stream.at_end |= not window
            found = match_start(pattern, window)[0]
            take(len(found))
            taken += found
            if not window or len(found) < len(window):
                break
        return bytes(taken)

    def take_number(pattern: re.Pattern[bytes], most: int) -> re.Match[bytes] | None:
        match = match_prefix(pattern, lambda size: stream.peek(min(size, most), b"\n"))
        if not match[2]:
            take(match.string.startswith((b"+", b"-")))
            return None
        end, digits = match.end(), match[2].lower()
        if pattern is numbers.REAL and not digits.strip(b"0123456789."):
            end += len(match_start(_BARE_EXPONENT, match.string[end:])[0])
        elif digits == b"0" and b"0x" in pattern.pattern:
            end += len(match_start(_BARE_PREFIX, match.string[end:])[0])
        take(end)
        stream.at_end |= end < most and not stream.peek(1)
        return match

    for directive in _DIRECTIVE.finditer(process.c_string(template)):
        spaces, skips, width, allocates, length_bytes, spelled, literal = directive.groups(b"")
        kind, length, most = spelled[:1].decode("latin-1"), length_bytes.decode(), int(width or 0)
        if spaces or (not literal and kind not in "c[n"):
            take_run(_SPACES)
        if spaces:
            continue
        if kind == "n":
            if not skips:
                type_ = integer_type(length, process)
                process.store(arguments.integer(PTR), type_, consumed & type_.mask)
            continue
        if not stream.peek(1):
            stream.at_end |= stream.reads
            return assigned or END
        if literal or kind == "%":
            if stream.peek(1) != (literal or b"%"):
                break
            take(1)
            continue

        if kind in _BASES:
            if not (match := take_number(numbers.integer_pattern(_BASES[kind]), most or ANY_LENGTH)):
                break
            type_ = PTR if kind == "p" else integer_type(length, process)
            bits = max(
                process.layout.bits(type_), process.layout.bits(PTR)
            )  # it is read as a long, or longer
            value = numbers.integer_value(process, match, _BASES[kind], bits, kind in "di")
            if not skips:
                process.store(arguments.integer(PTR), type_, value & (1 << process.layout.bits(type_)) - 1)
        elif kind and kind in "aAeEfFgG" and length in ("", "l"):
            if not (match := take_number(numbers.REAL, most or ANY_LENGTH)):
                break
            type_ = F64 if length else F32
            if not skips:
                process.store(arguments.integer(PTR), type_, numbers.real_value(process, match, type_.bits))
        elif not length and (kind in ("s", "c") or len(spelled) > 2):
            pattern = _WORD if kind == "s" else _ANYTHING if kind == "c" else _scan_set(spelled[1:-1])
            if not (text := take_run(pattern, most or (1 if kind == "c" else ANY_LENGTH))):
                break
            if allocates and not skips:
                process.store(arguments.integer(PTR), PTR, duplicate(process, text))
            elif not skips:
                process.write(arguments.integer(PTR), text + b"\0" * (kind != "c"))
        else:
            raise Fault(f"scanf has no conversion {quote_bytes(directive[0])}")
        assigned += not skips
    return assigned


@lru_cache(maxsize=64)
def _scan_set(inside: bytes) -> re.Pattern[bytes]:
    def expand(match: re.Match[bytes]) -> bytes:
        return bytes(range(match[0][0], match[0][2] + 1)) or match[0]

    members = re.sub(rb".-.", expand, inside.removeprefix(b"^"), flags=re.DOTALL)
    return run_of(members, inside.startswith(b"^"))
