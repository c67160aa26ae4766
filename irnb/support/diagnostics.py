"""Source positions, and the errors that point at them."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType

_EXCERPT_WIDTH = 120
_MAX_SHOWN = 50
_MAX_COMPARISONS = 20_000
_COMPARISONS_LEFT: ContextVar[list[int]] = ContextVar("comparisons left")
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True, eq=False)
class Source:
    """A file or cell. `text` is empty when only the name is known."""

    name: str
    text: str = ""

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")


@dataclass(slots=True, eq=False)
class Location:
    """A stretch of one line. Lines and columns count from 1."""

    source: Source
    line: int
    column: int = 1
    length: int = 1

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def excerpt(self) -> list[str]:
        """The line with a caret under it, cut to a window if it is long."""
        lines = self.source.lines
        if not self.source.text or not 1 <= self.line <= len(lines):
            return []
        text, start = lines[self.line - 1], self.column - 1
        if len(text) > _EXCERPT_WIDTH:
            cut = max(0, start - _EXCERPT_WIDTH // 2)
            text, start = text[cut : cut + _EXCERPT_WIDTH], start - cut
        text = "".join(c if c.isprintable() else " " for c in text)
        indent = sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text[:start])
        carets = "^" * max(1, min(self.length, len(text) - start))
        gutter = f"{self.line:>4}"
        return [f"{gutter} | {text}", f"{' ' * len(gutter)} | {' ' * indent}{carets}"]


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One mistake: what is wrong, where, and what might mend it."""

    message: str
    location: Location | None = None
    hint: str = ""

    @property
    def line(self) -> int | None:
        return self.location.line if self.location else None

    @property
    def column(self) -> int | None:
        return self.location.column if self.location else None

    def __str__(self) -> str:
        if self.location is None:
            lines = [self.message]
        else:
            lines = [f"{self.location}: {self.message}", *self.location.excerpt()]
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        # A message may quote the text, and so hold control codes, or bytes that are no characters.
        return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], "\n".join(lines))


class Error(Exception):
    """Any failure of irnb. `diagnostics` holds every mistake that was found."""

    def __init__(
        self,
        problem: str | Iterable[Diagnostic],
        location: Location | None = None,
        hint: str = "",
    ) -> None:
        found = [Diagnostic(problem, location, hint)] if isinstance(problem, str) else problem
        self.diagnostics = list(found)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        parts = [str(diagnostic) for diagnostic in self.diagnostics[:_MAX_SHOWN]]
        if len(self.diagnostics) > _MAX_SHOWN:
            parts.append(f"... and {len(self.diagnostics) - _MAX_SHOWN} more")
        return "\n".join(parts)

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a Python traceback."""
        return str(self).split("\n")


class Trap(Error):  # noqa: N818
    """A fault in the running program. `stdout` is what it had printed until then, and `files` its files."""

    stdout = ""
    files: Mapping[str, bytes] = MappingProxyType({})


@contextmanager
def suggestions_rationed() -> Iterator[None]:
    """A text with thousands of mistakes among thousands of names gets suggestions only for the first."""
    token = _COMPARISONS_LEFT.set([_MAX_COMPARISONS])
    try:
        yield
    finally:
        _COMPARISONS_LEFT.reset(token)


def did_you_mean(word: object, choices: Iterable[str], prefix: str = "") -> str:
    """A hint that names the closest of `choices`, or "" when none is close."""
    left = _COMPARISONS_LEFT.get([_MAX_COMPARISONS])
    if left[0] <= 0:
        return ""
    given, names = str(word)[:100], list(choices)
    left[0] -= len(names)

    def closeness(choice: str) -> tuple[float, bool]:
        return difflib.SequenceMatcher(None, choice, given).ratio(), choice.startswith(given)

    close = difflib.get_close_matches(given, names, n=5)
    return f"did you mean {prefix}{max(close, key=closeness)}?" if close else ""


def plural(count: int, noun: str) -> str:
    """As in "1 byte" and "2 bytes"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def in_source_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Sorted by place, with a message that was given twice at one place kept once."""
    unique = {(d.message, str(d.location or number)): d for number, d in enumerate(diagnostics)}
    return sorted(unique.values(), key=lambda d: (d.line or 0, d.column or 0))
