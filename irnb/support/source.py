"""The one way in for text: decoding, cleaning and the limits that every format shares."""

from __future__ import annotations

import json
import os
import re
import unicodedata
from pathlib import Path
from typing import Final

from irnb.support.diagnostics import Error, Location, Source

MAX_TEXT: Final = 32 * 1024 * 1024
MAX_NESTING: Final = 200
CELL: Final = "cell"  # the name of a source that is a notebook's cell
SPACE: Final = r"(?:[^\S\n]|[\u200b\ufeff])"  # whatever shows as a gap within a line, or not at all

_ODD_SPACE = re.compile(r"[^!-~\n ](?<=[\s\u200b\ufeff])")  # the first class only makes it quick


def make_source(text: str | bytes, name: str = "<text>") -> Source:
    """Text with plain newlines and no byte-order mark. Lines and columns stay as they were."""
    if not isinstance(text, str | bytes):
        raise Error(f"expected text, not {type(text).__name__}")
    if len(text) > MAX_TEXT:
        raise _too_long(name)
    if isinstance(text, bytes):
        text = _decode(text, name)
    return Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def read_source(path: str | os.PathLike[str]) -> Source:
    if not isinstance(path, str | os.PathLike):
        raise Error(f"expected the path of a file, not {type(path).__name__}")
    name = os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser may raise)
    try:
        with Path(name).open("rb") as file:
            data = file.read(MAX_TEXT + 1)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        if "\n" in name:
            raise Error("this is a text, not the path of a file", hint="parse reads text") from None
        raise Error(f"cannot read {name}: {reason}") from None
    return make_source(data, name)


def with_text(location: Location | None) -> Location | None:
    """A place in a header, of which only the name was known, made fit to show with its line."""
    if location is None or location.source.text or not os.path.isfile(location.source.name):  # noqa: PTH113
        return location
    try:
        return Location(read_source(location.source.name), location.line, location.column, location.length)
    except Error:
        return location


def plain_spaces(text: str) -> str:
    """Tabs, no-break spaces and their kin become spaces. Columns stay as they were."""
    return _ODD_SPACE.sub(" ", text)


def character_name(character: str) -> str:
    return unicodedata.name(character, "").lower() or f"U+{ord(character):04X}"


def _too_long(name: str) -> Error:
    return Error(f"{name} is longer than {MAX_TEXT >> 20} MB, the most that irnb reads")


def _decode(data: bytes, name: str) -> str:
    """Bytes that are not UTF-8 are kept: harmless in a comment, and unchanged in a string."""
    try:
        return data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeDecodeError as error:
        raise Error(f"{name} starts like {error.encoding.upper()}, but is not: {error.reason}") from None
