"""The arguments of a Bril program, from a command line or from its `# ARGS:` comment."""

from __future__ import annotations

import re
from collections.abc import Sequence

from irnb.frontend.bril.support import CHAR, ir_type
from irnb.frontend.bril.syntax import NUMBER, parse_text
from irnb.ir.types import F64, I1, I64, Type
from irnb.support.diagnostics import Error, Location, Source, plural
from irnb.support.source import plain_spaces


def main_arguments(words: Sequence[str], types: Sequence[Type], at: Location | None = None) -> list[object]:
    if len(words) != len(types):
        raise Error(f"@main takes {plural(len(types), 'argument')}, not {len(words)}", at)
    return [_argument(word, type_, at) for word, type_ in zip(words, types, strict=True)]


def _argument(word: str, type_: Type, at: Location | None) -> object:
    if type_ is I64 and re.fullmatch(r"[-+]?[0-9]{1,30}", word) and -(2**63) <= int(word) < 2**63:
        return int(word)
    if type_ is F64 and re.fullmatch(f"{NUMBER}|[-+]?Infinity", word):
        return float(word)
    if type_ is I1 and word in ("true", "false"):
        return word == "true"
    if type_ is CHAR and len(word) == 1:
        return ord(word)
    wanted: dict[Type, str] = {I64: "an int", F64: "a float", I1: "true or false", CHAR: "one character"}
    raise Error(f"@main needs {wanted.get(type_, 'a pointer')}, not {word[:40]!r}", at)


def args_comment(source: Source) -> tuple[list[object], Location] | None:
    """What the first `# ARGS:` comment gives to main, and where it stands."""
    for number, line in enumerate(source.lines, start=1):
        if match := re.match(r" *# *ARGS:(.*)", plain_spaces(line)):
            at = Location(source, number, match.start(1) + 1, len(match[1]))
            words = [word for word in match[1].split() if word != "-p"]  # Bril's flag for profiling
            for procedure in parse_text(source):
                if procedure.name == "main":
                    return main_arguments(words, [ir_type(type_) for _, type_ in procedure.params], at), at
    return None
