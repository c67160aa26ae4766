"""From clang's debug metadata back to the lines of the C source."""

from __future__ import annotations

import re

from irnb.frontend.llvm.reader.scanner import unquote
from irnb.support.diagnostics import Location, Source
from irnb.support.names import decode, encode

_ATTACHMENT = re.compile(r"!dbg (!\d+)")
_LOCATION = re.compile(r"line: (\d+)(?:, column: (\d+))?(?:, scope: (!\d+))?")
_FILE = re.compile(r"\bfile: (!\d+)")
_FILENAME = re.compile(r'filename: ("[^"]*")')
_C_WORD = re.compile(r"\w+|.?")


def locate(source: Source, line: int, byte_column: int) -> Location:
    """The word at a position as clang counts it, in bytes."""
    if not source.text or not 1 <= line <= len(source.lines):
        return Location(source, line, max(byte_column, 1))
    text = source.lines[line - 1]
    if not byte_column:
        start = len(text) - len(text.lstrip())
    else:
        start = byte_column - 1 if text.isascii() else len(decode(encode(text)[: byte_column - 1]))
    word = _C_WORD.match(text, start)
    return Location(source, line, start + 1, max(len(word[0]), 1) if word else 1)


class Origins:
    """`main` is the C text that clang compiled. Of its headers, only the names are known."""

    def __init__(self, main: Source, metadata: dict[str, str]) -> None:
        self._main, self._metadata = main, metadata
        self._files: dict[str, Source] = {main.name: main}
        self._scopes: dict[str, Source] = {}

    def of_line(self, text: str) -> Location | None:
        """Where the instruction or function on a line of LLVM text came from."""
        attachment = _ATTACHMENT.search(text)
        found = attachment and _LOCATION.search(self._metadata.get(attachment[1], ""))
        if not attachment or not found:
            return None
        line, column, scope = found.groups("0")
        if line == "0":
            return None
        scope = attachment[1] if scope == "0" else scope
        return locate(self._scopes.get(scope) or self._source(scope), int(line), int(column))

    def of_name(self, name: str) -> Location | None:
        """The first mention of a variable, since line tables do not cover those."""
        own = re.sub(r"\.\d+$", "", name).rpartition(".")[2]
        found = re.search(rf"\b{re.escape(own)}\b", self._main.text) if own else None
        if found is None:
            return None
        before = self._main.text[: found.start()]
        return Location(self._main, before.count("\n") + 1, len(before) - before.rfind("\n"), len(own))

    def _source(self, scope: str) -> Source:
        if scope not in self._scopes:
            file = _FILE.search(self._metadata.get(scope, ""))
            quoted = file and _FILENAME.search(self._metadata.get(file[1], ""))
            name = decode(unquote(quoted[1])) if quoted else self._main.name
            self._scopes[scope] = self._files.setdefault(name, Source(name))
        return self._scopes[scope]
