"""Directives in a file's comments that say what passes make of it, in the manner of LLVM's FileCheck.

    ; passes: fold,dce       Run these on the file. The checks up to the next `passes:` read their output.
    ; check: mul %x          Some text after the previous match.
    ; check-next: ret        The same, on the line that follows the previous match.
    ; check-not: sdiv        Text that is nowhere between the previous match and the next one.
    ; check-label: func @g   A match that splits the output, so that no other check looks across it.

A pattern is plain text that begins and ends at the edges of words: `mul` is not found in `fmul`.
`{{...}}` in it is a regular expression. In C, the directives follow `//`.
"""

import re
from dataclasses import dataclass, field

_DIRECTIVE = re.compile(r"(?:;|//)\s*(passes|check[\w-]*):(.*)", re.IGNORECASE)


@dataclass(frozen=True)
class Check:
    kind: str
    pattern: str
    line: int

    def search(self, output, start, end):
        pieces = re.split(r"\{\{(.*?)\}\}(?!\})", self.pattern)  # text and regular expressions alternate
        regex = "".join(f"(?:{piece})" if n % 2 else re.escape(piece) for n, piece in enumerate(pieces))
        edge = r"(?:(?<!\w)|(?!\w))"
        return re.compile(edge + regex + edge, re.MULTILINE).search(output, start, end)

    def failure(self, problem, output):
        return f"line {self.line}: `{self.kind}: {self.pattern}` {problem}:\n{output}"


@dataclass
class Section:
    passes: str
    checks: list = field(default_factory=list)


def read_sections(text):
    """Each `passes:` line with its checks. A misspelt or empty directive is an error, not a comment."""
    sections = []
    for number, line in enumerate(text.splitlines(), 1):
        if found := _DIRECTIVE.search(line):
            kind, rest = found[1], found[2].strip()
            assert rest, f"line {number}: nothing follows `{kind}:`"
            if kind == "passes":
                sections.append(Section(rest))
                continue
            known = kind in ("check", "check-next", "check-not", "check-label")
            assert known, f"line {number}: there is no directive `{kind}:`"
            assert sections, f"line {number}: no `passes:` line comes before this check"
            sections[-1].checks.append(Check(kind, rest, number))
    return sections


def match(checks, output):
    """Fail, naming the check and showing the text that it read, unless the output meets every check."""
    start, group = 0, []
    for check in checks:
        if check.kind != "check-label":
            group.append(check)
            continue
        label = check.search(output, start, len(output))
        assert label, check.failure("is not found in", output[start:])
        _match_in_order(group, output[start : label.start()])
        start, group = label.end(), []
    _match_in_order(group, output[start:])


def _match_in_order(checks, output):
    position, forbidden = 0, []
    for check in checks:
        if check.kind == "check-not":
            forbidden.append(check)
            continue
        start, end = position, len(output)
        if check.kind == "check-next":
            start = _next_line(output, position)
            end = _next_line(output, start)
        found = check.search(output, start, end)
        assert found, check.failure("is not found in", output[start:end])
        _forbid(forbidden, output, position, found.start())
        position, forbidden = found.end(), []
    _forbid(forbidden, output, position, len(output))


def _next_line(output, position):
    return output.find("\n", position) + 1 or len(output)


def _forbid(checks, output, start, end):
    for check in checks:
        assert not check.search(output, start, end), check.failure("is found in", output[start:end])
