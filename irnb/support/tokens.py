"""The token stream that the hand-written parsers share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Final, NamedTuple, TypeVar

from irnb.support.diagnostics import Diagnostic, Error, Location, Source
from irnb.support.names import encode
from irnb.support.source import MAX_NESTING, SPACE, character_name

END: Final = "end"
NEWLINE: Final = "newline"
STRING: Final = r'"(?:[^"\\\n]|\\.)*+"'

_Item = TypeVar("_Item")
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|([0-3][0-7]{2}|[0-7]{1,2})|(.))", re.DOTALL)
_SIMPLE_ESCAPES = dict(zip(b"abefnrtv\\\"'?", b"\a\b\x1b\f\n\r\t\v\\\"'?", strict=True))
_MAX_DIGITS = 400


class Token(NamedTuple):
    kind: str
    text: str
    line: int
    column: int

    def __str__(self) -> str:
        if self.kind in (END, NEWLINE):
            return "the end of the " + ("text" if self.kind == END else "line")
        return f"'{self.text[:40]}'"


class Lexer:
    """Splits text by named patterns, tried in order. Those named `comment` are dropped."""

    def __init__(self, patterns: Mapping[str, str], newlines: bool = False) -> None:
        groups = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in patterns.items())
        self._pattern = re.compile(rf"{SPACE}*+(?:(?P<newline>\n)|{groups}|(?P<stray>.)|\Z)")
        self._newlines = newlines

    def split(self, source: Source) -> list[Token]:
        tokens = []
        line, line_start = 1, -1
        for match in self._pattern.finditer(source.text):
            kind = match.lastgroup
            if kind is None:
                continue
            text, start = match[kind], match.start(kind)
            if kind != "comment" and (kind != NEWLINE or self._newlines):
                tokens.append(Token(kind, text, line, start - line_start))
            if "\n" in text:
                line, line_start = line + text.count("\n"), start + text.rindex("\n")
        tokens.append(Token(END, "", line, len(source.text) - line_start))
        return tokens


class Tokens:
    """A position in a text's tokens, and the mistakes found so far."""

    def __init__(self, source: Source, lexer: Lexer) -> None:
        self.source = source
        self.tokens = lexer.split(source)
        self.position = 0
        self.mistakes: list[Diagnostic] = []
        self._depth = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def peek(self, ahead: int) -> Token:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)]

    def take(self) -> Token:
        token = self.tokens[self.position]
        if token.kind != END:
            self.position += 1
        return token

    def accept(self, text: str) -> bool:
        found = self.tokens[self.position].text == text
        if found:
            self.position += 1
        return found

    def expect(self, text: str) -> Token:
        if self.next.text != text:
            raise self.expected(f"'{text}'")
        return self.take()

    def expect_kind(self, kind: str, what: str) -> Token:
        if self.next.kind != kind:
            raise self.expected(what)
        return self.take()

    def skip_newlines(self) -> None:
        while self.next.kind == NEWLINE:
            self.position += 1

    def separated(self, item: Callable[[], _Item], closer: str) -> list[_Item]:
        """Items between commas, over any number of lines, up to and including `closer`."""
        items = []
        self.skip_newlines()
        while not self.accept(closer):
            items.append(item())
            after_item = self.position
            self.skip_newlines()
            if self.next.text != closer and not self.accept(","):
                self.position = after_item
                raise self.expected(f"',' or '{closer}'")
            self.skip_newlines()
        return items

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Wrap each recursive step of a parser in this, to refuse text that is too deep."""
        if self._depth >= MAX_NESTING:
            raise self.error(self.next, f"this is nested more than {MAX_NESTING} deep")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def location(self, token: Token) -> Location:
        return Location(self.source, token.line, token.column, len(token.text))

    def error(self, token: Token, message: str, hint: str = "") -> Error:
        return Error(message, self.location(token), hint)

    def report(self, token: Token, message: str, hint: str = "") -> None:
        self.mistakes.append(Diagnostic(message, self.location(token), hint))

    def expected(self, what: str, hint: str = "") -> Error:
        token = self.next
        if token.kind != "stray":
            return self.error(token, f"expected {what}, not {token}", hint)
        if token.text == '"':
            return self.error(token, "this string is not closed on its line")
        if token.text.isascii() and token.text.isprintable():
            return self.error(token, f"expected {what}, not {token}", hint)
        return self.error(token, f"expected {what}, not the character {character_name(token.text)}", hint)

    def integer(self, token: Token) -> int:
        """A decimal, 0x, 0o or 0b integer."""
        text = token.text
        try:
            if len(text) <= _MAX_DIGITS:
                return int(text, 0 if text.lstrip("+-")[1:2].isalpha() else 10)
        except ValueError:
            pass
        raise self.error(token, f"expected an integer, not {token}")

    def string(self, token: Token) -> bytes:
        """The bytes of a quoted string with C's escapes. A sigil may come before the quote."""

        def unescape(match: re.Match[bytes]) -> bytes:
            hexadecimal, octal, letter = match.groups()
            if letter is None:
                return bytes([int(hexadecimal, 16) if hexadecimal else int(octal, 8)])
            if letter[0] not in _SIMPLE_ESCAPES:
                shown = letter.decode("ascii", "replace")
                raise self.error(token, f"unknown escape \\{shown}", "write a byte as \\xNN")
            return bytes([_SIMPLE_ESCAPES[letter[0]]])

        try:
            body = encode(token.text[token.text.index('"') + 1 : -1])
        except UnicodeEncodeError:
            raise self.error(token, "this string holds half of a surrogate pair") from None
        return _ESCAPE.sub(unescape, body)
