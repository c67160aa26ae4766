"""Why a text could not be read, where the cause lies outside the grammar: in how it was pasted or sent."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Final

from irnb.frontend.languages import LANGUAGES, START, languages_shown
from irnb.support.diagnostics import Diagnostic, Error, Location, Source, suggestions_rationed
from irnb.support.source import CELL, MAX_NESTING, character_name

_LONG: Final = 1 << 20
_LOOKALIKES: Final = {
    **dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb", '"'),
    **dict.fromkeys("\u2018\u2019\u201a", "'"),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"),
    "\u2026": "...",
    "\u2192": "->",
    "\u21d2": "=>",
    "\u00d7": "*",
    "\u2260": "!=",
    "\u2264": "<=",
    "\u2265": ">=",
    **{chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)},  # full-width forms
}
_INVISIBLE: Final = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_COMMENT: Final = re.compile(r"(//|#|^;) ")
_FILE_NAME: Final = re.compile(r"\s*+[\w/\\:.~ -]{1,4096}\.(?:ir|sea|ll|c|place|rules|kernel|json)\s*+")
# What came along with a copy, if the first mistake is on its line.
_LEFTOVERS: Final = (
    (r"```|~~~", "this is the fence of a Markdown code block", "delete it, and the one at the end"),
    (r"#include *<(?:iostream|vector|string|cstd\w+|bits/stdc\+\+\.h)>", "this is C++", "irnb reads only C"),
    (r"%%[a-z]+", "this is a cell magic", "it belongs only on the first line of a notebook's cell"),
    (r".*?\x1b\[", "this line holds a terminal's colour codes", "save the text without colours"),
)


@contextmanager
def reading(source: Source, language: str) -> Iterator[None]:
    """Wrap a reader in this. Where one cause explains every mistake, only the first of them is kept."""
    if len(source.text) > _LONG and language != "c" and not _shows(source, language):
        # Most likely the wrong file, which would take a reader minutes and gigabytes to turn down.
        message = f"{source.name} is long, and shows no sign of being {LANGUAGES[language].title}"
        raise Error(message, Location(source, 1), _other_language(source, language))
    # A reader makes several calls for each level, and must reach its own limit before Python's.
    # The limit stays raised, since another thread may be deep in a text when this one is done.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20 * MAX_NESTING))
    try:
        with suggestions_rationed():
            yield
    except MemoryError:
        raise Error(f"there is not enough memory to read {source.name}") from None
    except RecursionError:  # nesting of several kinds, each of which is within the limit
        raise Error(f"{source.name} is nested more than {MAX_NESTING} deep", Location(source, 1)) from None
    except Error as error:
        first = error.diagnostics[0]
        if leftover := _leftover(first.location):
            error.diagnostics = [leftover]
        elif first.location and (hint := _other_language(source, language)):
            error.diagnostics = [replace(first, hint=hint)]
        else:
            error.diagnostics = [
                with_odd_character(_with_comment(each, language)) for each in error.diagnostics
            ]
        raise


def with_odd_character(mistake: Diagnostic) -> Diagnostic:
    """If what is marked holds a character that only looks right, the hint says so."""
    if (at := mistake.location) is None:
        return mistake
    line = _line(at)
    for character in line[at.column - 1 : at.column - 1 + max(at.length, 1)]:
        if character in _LOOKALIKES:
            name, plain = character_name(character), _LOOKALIKES[character]
            return replace(mistake, hint=f"a word processor may have put this typographic {name} for {plain}")
    if not mistake.hint and (invisible := _INVISIBLE.search(line, max(at.column - 200, 0), at.column + 200)):
        return replace(mistake, hint=f"this line holds an invisible {character_name(invisible[0])}")
    return mistake


def _with_comment(mistake: Diagnostic, language: str) -> Diagnostic:
    at, ours = mistake.location, LANGUAGES[language].comments
    found = at and (_COMMENT.match(_line(at), at.column - 1) or _COMMENT.match(_line(at)))
    if not found or mistake.hint or found[1] in ours:
        return mistake
    return replace(mistake, hint=f"here a comment starts with {ours[0]}")


def _leftover(at: Location | None) -> Diagnostic | None:
    if at is None:
        return None
    if _FILE_NAME.fullmatch(at.source.text):  # the whole text, since a line may well be `point.c`
        return Diagnostic("this is the name of a file", at, "load reads files")
    for pattern, message, hint in _LEFTOVERS:
        if re.match(pattern, _line(at).lstrip()):
            return Diagnostic(message, at, hint)
    return None


def _line(at: Location) -> str:
    return at.source.lines[at.line - 1] if 1 <= at.line <= len(at.source.lines) else ""


def _shows(source: Source, language: str) -> bool:
    return any(languages_shown(source.text, [language]))


def _other_language(source: Source, language: str) -> str:
    shown = next(languages_shown(source.text[:START]), None)
    if shown is None or _shows(source, language):
        return ""
    other = LANGUAGES[shown]
    remedy = f"start the cell with {other.magic}" if source.name == CELL else f"read it with {other.call}"
    return f"this looks like {other.title}, and not {LANGUAGES[language].title}; {remedy}"
