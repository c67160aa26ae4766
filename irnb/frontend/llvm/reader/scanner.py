"""LLVM text as one flat list of words.

Files run to a million words, so these are plain strings, and a column is worked out only when
a message needs it. Comments, metadata definitions and their attachments never become words.
"""

from __future__ import annotations

import re
import sys
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from string import ascii_lowercase
from typing import Final

from irnb.ir.layout import MAX_ALIGN
from irnb.ir.unsupported import UNSUPPORTED
from irnb.support.diagnostics import Error, Location, Source
from irnb.support.names import decode, encode
from irnb.support.source import MAX_NESTING

END: Final = "\n"

_WORD = re.compile(
    r"(?:[\s\u200b\ufeff]++|;.*|(?:,\s*+)?![A-Za-z][\w.]*+\s++!\d++)*+"
    r'([%@][-\w$.]++|[%@$c]?"[^"]*+":?|[-+\w$.#!]++:?|\S|$)'
)
_INDENTED: Final = {"  " + first for first in "%" + ascii_lowercase}
_PLAIN = re.compile(r"[-\w.%@, ()\[\]=]*+(?:(?<= )#\d++)?", re.ASCII)
_LABEL = re.compile(r"(\w[-\w.]*+:)(?: ++;.*)?")
_SPACED: Final = [(mark, f" {mark} ") for mark in ",()[]="] + [("%", " %"), ("@", " @")]
# What LLVM prints above a dump, and the rule that Alive2 prints above a pair.
_BANNER = re.compile(r"\s*+(?:;\s*+)?\*\*\*\s++IR\s|-{4,}\s*+$")
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|\\)")
_NESTING = dict.fromkeys("([{<", 1) | dict.fromkeys(")]}>", -1)
ALIGNMENTS: Final = {str(1 << n): 1 << n for n in range(33)}
_MAX_DIGITS = 400


class Unsupported(Error):  # noqa: N818
    """Sound LLVM that irnb has no meaning for."""


def unquote(word: str) -> bytes:
    """The bytes of a quoted word, whatever sigil it has."""
    body = word[word.index('"') + 1 : word.rindex('"')]
    try:
        data = encode(body)
    except UnicodeEncodeError:
        data = body.encode("utf-8", "surrogatepass")
    return _ESCAPE.sub(lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), data)


def name_of(word: str) -> str:
    """The name after a sigil. A leading \\01 only tells LLVM not to mangle it."""
    return decode(unquote(word)).removeprefix("\1") if word[-1] == '"' else word[1:]


class _PlainWords(dict[str, tuple[str, ...] | None]):
    """The words of a part of a line, or None unless it is as plain as most that LLVM prints.

    With no string or comment, `str.split` takes it apart far faster. Most parts come many times.
    """

    def __missing__(self, part: str) -> tuple[str, ...] | None:
        words = None
        if _PLAIN.fullmatch(part):
            spaced = part
            for mark, replacement in _SPACED:
                if mark in part:
                    spaced = spaced.replace(mark, replacement)
            words = tuple(map(sys.intern, spaced.split()))
        self[part] = words
        return words


class Scanner:
    """A position among the words."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.words: list[str] = []
        self.line_starts: list[int] = []  # for each line, the number of words before it
        self.metadata: dict[str, str] = {}
        self.position = 0
        self.arrow = 0  # the position of a `=>` between two functions, if there is one
        self.has_banner = False
        self._depth = 0
        self._columns: tuple[int, list[int]] = (0, [])
        self._last_line = 1  # that `statement_line` gave
        self._split_lines()
        self.end = len(self.words)
        self.words += [END] * 4  # so that looking ahead needs no check

    def _split_lines(self) -> None:
        words, line_starts, plain, unclosed = self.words, self.line_starts, _PlainWords(), False
        for line in self.source.lines:
            line_starts.append(len(words))
            is_statement = line[:3] in _INDENTED and not unclosed
            if not is_statement:
                if not line or (line.startswith("    #dbg_") and line[-1] == ")"):
                    continue  # a variable's record
                if unclosed or line.lstrip()[:1] == "!":
                    name, _, definition = line.partition(" = ")
                    self.metadata[name.strip()] = definition
                    unclosed = line[-1] in ",{(" and ";" not in line
                    continue
            head, _, number = line.rpartition(", !dbg !")
            if not (head and number.isdecimal()):
                head = line
            result, equals, operation = head.partition(" = ")
            if is_statement and (first := plain[result]) and (rest := plain[operation]) is not None:
                words += first
                if equals:
                    words.append("=")
                    words += rest
            elif label := _LABEL.fullmatch(line):
                words.append(label[1])
            elif _BANNER.match(line):
                self.has_banner = True
            elif line.strip() == "=>":
                self.arrow = len(words)
            else:
                words += filter(None, _WORD.findall(head))

    @property
    def next(self) -> str:
        return self.words[self.position]

    def take(self) -> str:
        word = self.words[self.position]
        if word != END:
            self.position += 1
        return word

    def accept(self, word: str) -> bool:
        if self.words[self.position] == word:
            self.position += 1
            return True
        return False

    def expect(self, word: str) -> None:
        if self.words[self.position] != word:
            raise self.expected(f"'{word}'")
        self.position += 1

    def listed(self, closer: str) -> Iterator[int]:
        """Stop at each item of a list with commas, and then step over its `closer`."""
        count = 0
        while not self.accept(closer):
            if count and not self.accept(","):
                raise self.expected(f"',' or '{closer}'")
            yield count
            count += 1

    def integer(self) -> int:
        word = self.words[self.position]
        digits = word[1:] if word[0] == "-" else word
        if not (digits.isascii() and digits.isdigit() and len(digits) <= _MAX_DIGITS):
            raise self.expected("an integer")
        self.position += 1
        return int(word)

    def count(self) -> int:
        if self.next[0] == "-":
            raise self.expected("a number that is not negative")
        return self.integer()

    def alignment(self, is_hint: bool = False) -> int:
        value = ALIGNMENTS.get(self.words[self.position])
        if value is None:
            raise self.expected("an alignment", "that is a power of two, up to 2^32")
        if value > MAX_ALIGN and not is_hint:
            raise self.unsupported(f"an alignment of more than {MAX_ALIGN} bytes")
        self.position += 1
        return value

    def string(self) -> str:
        if self.next[0] != '"' or len(self.next) < 2:
            raise self.expected("a string")
        return decode(unquote(self.take()))

    def skip_group(self) -> None:
        """Step over one word, or over brackets with all that they hold."""
        depth = 0
        while True:
            if self.next == END:
                raise self.expected("a closing bracket")
            word = self.take()
            depth += _NESTING.get(word, 0)
            if depth <= 0:
                return

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._depth >= MAX_NESTING:
            raise self.error(f"this is nested more than {MAX_NESTING} deep")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    @contextmanager
    def looking_at(self, position: int) -> Iterator[None]:
        resume, self.position = self.position, position
        try:
            yield
        finally:
            self.position = resume

    def line_of(self, position: int) -> int:
        return bisect_right(self.line_starts, position if position < self.end else max(self.end - 1, 0))

    def statement_line(self, position: int) -> int:
        """As `line_of`, but quicker for a word on the line after the one that it last gave."""
        line, starts = self._last_line + 1, self.line_starts
        if not (line < len(starts) and starts[line - 1] <= position < starts[line]):
            line = self.line_of(position)
        self._last_line = line
        return line

    def statement_location(self, position: int) -> Location:
        """As `location`, but quicker for a word that opens its line."""
        line = self.statement_line(position)
        if self.line_starts[line - 1] != position or position >= self.end:
            return self.location(position)
        word = self.words[position]
        return Location(self.source, line, self.source.lines[line - 1].find(word) + 1, len(word))

    def location(self, position: int) -> Location:
        position = min(position, max(self.end - 1, 0))
        line = self.line_of(position)
        text, index = self.source.lines[line - 1], position - self.line_starts[line - 1]
        if not self.end:
            return Location(self.source, line)
        if self._columns[0] != line:
            self._columns = (line, [match.start(1) + 1 for match in _WORD.finditer(text)])
        return Location(self.source, line, self._columns[1][index], len(self.words[position]))

    def line(self, position: int) -> str:
        return self.source.lines[self.line_of(position) - 1]

    def first_symbol(self, start: int, end: int) -> str:
        return next((self.words[n] for n in range(start, end) if self.words[n][0] == "@"), "@")

    def error(self, message: str, hint: str = "", back: int = 0) -> Error:
        return Error(message, self.location(self.position - back), hint)

    def unsupported(self, what: str, hint: str = "", back: int = 0) -> Unsupported:
        return Unsupported(UNSUPPORTED + what, self.location(self.position - back), hint)

    def expected(self, what: str, hint: str = "") -> Error:
        if self.next == '"':
            return self.error("this string is not closed on its line")
        found = "the end of the text" if self.next == END else f"'{self.next[:40]}'"
        return self.error(f"expected {what}, not {found}", hint)
