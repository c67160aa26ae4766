"""A magic's cell: its options, and its text with the line numbers that the editor shows."""

from __future__ import annotations

import argparse
import keyword
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NoReturn

from irnb.frontend.hints import with_odd_character
from irnb.support.diagnostics import Error, Location, Source, did_you_mean
from irnb.support.source import CELL, make_source, plain_spaces

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from irnb_widgets.view import View

_LINKABLE = (".c", ".i", ".ll", ".ir", ".json")
_LOOSE_COMMA = re.compile(r"""("[^"]*"|'[^']*')| *, *(?!-| )""")  # as in `--passes a, b`, but not in quotes


class Options(argparse.ArgumentParser):
    """What all magics take: NAME, --view, --static and --quiet. Each adds its own."""

    def __init__(self, magic: str) -> None:
        super().__init__(f"%%{magic}", add_help=False, allow_abbrev=False)
        self.takes_project = False  # whether a C compiler's flags and further files may be given
        self.add_argument("name", nargs="?", metavar="NAME", help="the variable to bind")
        self.add_argument("--view", metavar="V", help="the panes to open, such as ir,cfg,asm")
        self.add_argument("--static", action="store_true", help="show text and pictures, as for GitHub")
        self.add_argument("--quiet", action="store_true", help="show nothing")

    def error(self, message: str) -> NoReturn:
        raise Error(message, hint=" ".join(self.format_usage().split()))


@dataclass(frozen=True, slots=True)
class Cell:
    """In `source`, the magic's own line is blank. `header` is that line, for errors to point at."""

    shell: InteractiveShell
    line: str
    source: Source
    header: Location

    def parse(self, options: Options) -> argparse.Namespace:
        try:
            words = shlex.split(_LOOSE_COMMA.sub(lambda found: found[1] or ",", self.line), comments=True)
        except ValueError as error:
            raise Error(f"cannot read the options: {str(error).lower()}", self.header) from None
        given = argparse.Namespace(cflags=(), files=[])
        if options.takes_project:
            words = self._take_project(words, given)
        with self.locating():
            found, unknown = options.parse_known_args(words, given)
        if unknown:
            flags = [flag for action in options._actions for flag in action.option_strings]
            hint = did_you_mean(unknown[0], flags) or " ".join(options.format_usage().split())
            raise self.locate(Error(f"unknown option {unknown[0]}", hint=hint), unknown[0])
        if found.name is not None and (not found.name.isidentifier() or keyword.iskeyword(found.name)):
            raise self.locate(Error(f"{found.name} cannot be the name of a Python variable"), found.name)
        if found.name in ("O0", "O1", "O2", "O3"):
            raise Error(
                f"{found.name} would be the variable's name", self.at(found.name), f"write -{found.name}"
            )
        return found

    def _take_project(self, words: list[str], into: argparse.Namespace) -> list[str]:
        """Take out the flags and the files, whose names no variable could have. Gives the other words."""
        from irnb.frontend.project.flags import c_flags, pick_flags

        flags, others = pick_flags(words, own=("-O0", "-O1", "-O2", "-O3"))
        try:
            into.cflags = c_flags(flags)
        except Error as error:
            message = error.diagnostics[0].message
            raise self.locate(error, next((flag for flag in flags if flag in message.split()), "")) from None
        into.files = [word for word in others if word.endswith(_LINKABLE) and not word.startswith("-")]
        return [word for word in others if word not in into.files]

    def at(self, word: str) -> Location:
        """Where a word is on the magic's line."""
        source, line = self.header.source, self.header.line
        column = source.lines[line - 1].find(word, self.header.column + 1)
        return Location(source, line, column + 1, len(word)) if column >= 0 and word else self.header

    def locate(self, error: Error, word: str = "") -> Error:
        """The same error, with whatever has no place pointing at a word of the magic's line."""
        at = self.at(word)
        return Error(
            each if each.location else with_odd_character(replace(each, location=at))
            for each in error.diagnostics
        )

    @contextmanager
    def locating(self, word: str = "") -> Iterator[None]:
        """Any `Error` in the block is located at the word."""
        try:
            yield
        except Error as error:
            raise self.locate(error, word) from None

    def present(self, options: argparse.Namespace, make: Callable[[], View]) -> None:
        """Show a view, as --quiet and --static ask."""
        if not options.quiet:
            from IPython.display import display

            from irnb_widgets.view import display_static

            (display_static if options.static else display)(make())

    def bind(self, options: argparse.Namespace, value: object) -> None:
        """Call this last: a cell that fails leaves every name as it was."""
        if options.name is not None:
            self.shell.user_ns[options.name] = value


def find_magic(lines: Sequence[str]) -> tuple[int, str]:
    """The index and name of the cell magic that only blank lines and comments precede, or else (0, "")."""
    for index, line in enumerate(lines):
        first, *_ = plain_spaces(line).split(maxsplit=1) or ["#"]
        if not first.startswith("#"):
            return (index, first[2:]) if first.startswith("%%") else (0, "")
    return 0, ""


def read_cell(shell: InteractiveShell, magic: str, line: str, body: str, raw: str = "") -> Cell:
    """IPython drops blank lines above the magic and dedents the rest; `raw`, as typed, has them."""
    typed = make_source(raw).lines
    top, named = find_magic(typed)
    if named != magic:  # it was called from Python
        typed, top = [f"%%{magic} {line}"], 0
    if "\n".join(typed[top + 1 :]).split() != body.split():  # prompts were stripped
        typed[top + 1 :] = make_source(body).lines
    typed[top] = plain_spaces(typed[top])
    indent = len(typed[top]) - len(typed[top].lstrip())
    header = Location(Source(CELL, "\n".join(typed[: top + 1])), top + 1, indent + 1, len(magic) + 2)
    return Cell(shell, line, make_source("\n".join([""] * (top + 1) + typed[top + 1 :]), CELL), header)
