"""`compile_commands.json`: clang's JSON Compilation Database, with a build's files and their flags."""

from __future__ import annotations

import json
import os
from dataclasses import replace
from pathlib import Path

from irnb.frontend.project.flags import parse_command, split_words
from irnb.support.diagnostics import Error, Location, Source


def is_database(source: Source) -> bool:
    """Other JSON that irnb reads is an object, and not a list."""
    return source.name.lower().endswith(".json") and source.text.lstrip().startswith("[")


def read_database(source: Source) -> dict[Path, tuple[str, ...] | Error]:
    """The flags of each file, or why they are refused, which matters only if that file is wanted.

    A file that is compiled twice, as for a static and a shared library, has the flags of its first entry.
    """
    try:
        entries = json.loads(source.text)
    except json.JSONDecodeError as error:
        raise Error(f"this is not JSON: {error.msg}", Location(source, error.lineno, error.colno)) from None
    except (RecursionError, ValueError):
        raise Error("this is not a list of compile commands", Location(source, 1)) from None
    found: dict[Path, tuple[str, ...] | Error] = {}
    for number, entry in enumerate(entries, 1):
        directory, file, words = _fields(entry, f"entry {number} of {source.name}")
        folder = Path(source.name).absolute().parent / directory
        path = Path(os.path.realpath(folder / file))
        try:
            found.setdefault(path, tuple(parse_command(words[1:], folder).c_flags))
        except Error as error:
            at = _mention(source, file)
            found.setdefault(path, Error(replace(each, location=at) for each in error.diagnostics))
    if not found:
        raise Error(f"{source.name} lists no files")
    return found


def _fields(entry: object, what: str) -> tuple[str, str, list[str]]:
    if not isinstance(entry, dict):
        raise Error(f"{what} is not an object")
    for key in ("directory", "file"):
        if not isinstance(entry.get(key), str) or "\0" in entry[key]:
            raise Error(f'{what} needs a path for "{key}"')
    words = entry.get("arguments")
    if words is None and isinstance(entry.get("command"), str):
        words = split_words(entry["command"], f"the command in {what}")
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise Error(f'{what} needs a "command", or a list of "arguments"')
    # What comes before the first flag names the compiler, as in `python -m irnb cc`, or the file.
    start = words.index("irnb") if words[1:3] == ["-m", "irnb"] else 0
    return entry["directory"], entry["file"], words[start:]


def _mention(source: Source, file: str) -> Location:
    for number, line in enumerate(source.lines, 1):
        if (column := line.find(file)) >= 0:
            return Location(source, number, column + 1, len(file))
    return Location(source, 1)
