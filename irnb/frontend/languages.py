"""The languages that irnb reads, and the signs by which a text shows which one it is in."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from typing import Final, NamedTuple

from irnb.support.source import plain_spaces


class Language(NamedTuple):
    title: str
    magic: str
    call: str
    comments: tuple[str, ...]


LANGUAGES: Final = {
    "ir": Language("linear IR", "%%ir", 'irnb.parse(text, "ir")', (";",)),
    "sea": Language("sea text", "%%ir", 'irnb.parse(text, "sea")', ("//", "#")),
    "llvm": Language("LLVM IR", "%%ir", 'irnb.parse(text, "llvm")', (";",)),
    "bril": Language("Bril", "%%ir", 'irnb.parse(text, "bril")', ("#",)),
    "place": Language("the place language", "%%place", 'irnb.parse(text, "place")', ("//",)),
    "c": Language("C", "%%c", 'irnb.parse(text, "c")', ("//",)),
    "rule": Language("a rewrite rule", "%%rule", "irnb.rule(text)", (";",)),
    "kernel": Language("a GPU kernel", "%%kernel", "irnb.gpu.parse(text)", ("//", "#")),
}

START: Final = 32_000  # characters
_COMMENTS_AND_STRINGS = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|//.*|/\*(?s:.*?)(?:\*/|\Z)|^ *+;.*', re.M)
_BRIL_JSON = re.compile(r'\s*+\{\s*+"(?:functions|imports)"\s*+:')
# What only one language would hold at the start of a line, the surest first.
_SIGNS: Final = (
    ("c", r'# *+include *+[<"]'),
    ("sea", r"[ {]*+\w++ *+= *+START\b"),
    ("llvm", r"(?:define|declare) [^\n;=@]*+@|target ++(?:triple|datalayout)\b|source_filename\b"),
    ("llvm", r"@[^\s=]++ *+=[^\n;]*\b(?:global|constant)\b|%[^\s=]++ *+= *+type\b"),
    ("bril", r"@[\w.%]++\s*+(?:\([\w.%\s:,<>]*+\)\s*+)?(?::[\w <>]++\s*+)?\{"),
    ("ir", r"%[\w.]++ *+[:=]"),
)
# These count only when a whole text has none of the above: the sea text has `const @` too.
_FAINT_SIGNS: Final = (
    ("ir", r"(?:\w++ ++)*(?:func|global|const) ++@"),
    ("sea", r".*= *+START *+\("),
    ("place", r"(?:\w++ ++)?fn ++\w++ *+\("),
    ("kernel", r'kernel ++(?:\w++|"") *+\(|\{\s*+"" *+:'),
    ("c", r"(?:(?:static|inline|const) ++)*(?:int|void|long|short|char|unsigned|float|double)\b[ \w*]*+\("),
    ("c", r"(?!func |def |else )\w++(?:[ *]++\w++)++ *+\([\w *,.\[\]]*+\)\s*+\{"),
    ("rule", r"(?:[\w.]++ *+: *+)?[\w.]++\(.*\)[ :\w]*+=>"),
)


def languages_shown(text: str, among: Container[str] = LANGUAGES) -> Iterator[str]:
    """Each language of which the text holds a sign, the surest first. A long text's start comes first."""
    if "bril" in among and _BRIL_JSON.match(plain_spaces(text[:START])):
        yield "bril"
    parts: list[tuple[str, Sequence[tuple[str, str]]]] = [(text, _SIGNS + _FAINT_SIGNS)]
    if len(text) > START:
        parts.insert(0, (text[:START].rpartition("\n")[0], _SIGNS))
    for part, signs in parts:
        bare = _COMMENTS_AND_STRINGS.sub('""', plain_spaces(part))
        bare = "\n".join([line[:2000] for line in bare.split("\n")])  # which bounds the backtracking
        yield from (name for name, sign in signs if name in among and re.search(f"(?m)^ *+(?:{sign})", bare))
