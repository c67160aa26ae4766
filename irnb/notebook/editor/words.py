"""What completion and help deal in: a place in the text, and the words that could stand there."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from irnb.ir import ops
from irnb.ir.flags import FLAG_HELP

_MAX_LENGTH = 200  # letters of a word, or of a line that is shown as help


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    kind: str
    help: str = ""
    signature: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.signature}".rstrip() + "\n\n" + self.help


@dataclass(frozen=True, slots=True)
class Spot:
    """The word around the cursor, which may be empty, from `start` to `end` of `text`."""

    text: str
    start: int
    end: int

    @classmethod
    def at(cls, text: str, cursor: int, pattern: str) -> Spot:
        before = re.compile(rf"{pattern}\Z").search(text, max(0, cursor - _MAX_LENGTH), cursor)
        start = before.start() if before else cursor
        whole = re.compile(pattern).match(text, start)
        return cls(text, start, max(cursor, whole.end() if whole else 0))

    @property
    def word(self) -> str:
        return self.text[self.start : self.end]

    @property
    def before(self) -> str:
        """Its line, up to the word."""
        line = self.text.rfind("\n", 0, self.start) + 1
        return self.text[max(line, self.start - 10 * _MAX_LENGTH) : self.start]

    def within(self, start: int, end: int) -> Spot:
        return Spot(self.text[start:end], self.start - start, self.end - start)

    def names(self, pattern: str, kind: str) -> Iterator[Word]:
        """What the pattern's group finds elsewhere in the text. The line that first has it is its help."""
        seen = set()
        for match in re.finditer(pattern, self.text, re.MULTILINE):
            if match[1] not in seen and match.start(1) != self.start:
                seen.add(match[1])
                line = self.text[max(0, match.start(1) - _MAX_LENGTH) : match.start(1)].rpartition("\n")[2]
                line += self.text[match.start(1) : match.start(1) + _MAX_LENGTH].partition("\n")[0]
                yield Word(match[1], kind, line.strip())


@dataclass(frozen=True, slots=True)
class Language:
    """`word` is the pattern of one, and `comment` of what hides the rest of a line."""

    word: str
    comment: str
    candidates: Callable[[Spot], Iterable[Word]]

    def words(self, spot: Spot) -> Iterable[Word]:
        code = re.sub(r'"(?:[^"\\]|\\.)*+"', "''", spot.before)
        if re.search(rf"(?:{self.comment})[;/\s]*run\s*:\s*$", code):
            functions = spot.names(
                r"(?:\bfunc\b|\bfn\b|^define\b[^@\n]*|^\w[\w \t*]*[ *])[ \t]*@?([\w.]+)\(", "function"
            )
            return list(functions)
        if re.search(f'{self.comment}|"', code):
            return []
        hidden = re.compile(rf'"(?:[^"\\\n]|\\.)*+"|(?:{self.comment}).*')
        blanked = hidden.sub(lambda m: m[0] if m[0].startswith('"') else " " * len(m[0]), spot.text)
        return self.candidates(replace(spot, text=blanked))


def plain(words: Iterable[str] | str, kind: str) -> list[Word]:
    return [Word(text, kind) for text in (words.split() if isinstance(words, str) else words)]


def opcode(op: ops.Op) -> Word:
    """From the op table."""
    lines = [op.help, f"Effect: {op.effect.value}."]
    if flags := ops.spell_flags(op.flags):
        lines.append("Flags: " + flags.replace(".", " .").strip())
    return Word(op.name, "opcode", "\n".join(lines), op.signature)


def opcodes(chosen: Iterable[ops.Op]) -> Iterator[Word]:
    """Each opcode, and each of its flags after it."""
    for op in chosen:
        yield opcode(op)
        yield from (
            Word(f"{op}.{name}", "flag", FLAG_HELP[name])
            for name, bit in ops.FLAG_NAMES.items()
            if op.flags & bit
        )
