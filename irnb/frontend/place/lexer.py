"""The words of the place language, and what to say about those of Rust and C that it lacks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from irnb.frontend.place.syntax import ArrayOf, Number, PointerTo, TypeName, TypeSyntax
from irnb.frontend.place.types import SCALARS
from irnb.support.diagnostics import Error, Location, Source
from irnb.support.source import MAX_NESTING
from irnb.support.tokens import STRING, Lexer, Token, Tokens

KEYWORDS: Final = frozenset(
    "as borrow break continue else false fn for if in inout let loop mut return struct true while".split()
)
_LEXER = Lexer(
    {
        "comment": r"//[^\n]*|/\*(?s:.*?)\*/",
        "unclosed": r"/\*(?s:.*)",
        "number": r"0[xob]\w*|[0-9][0-9_]*(?:\.(?![.\w])|\.[0-9][0-9_]*)?(?:[eE][+-]?[0-9][0-9_]*)?\w*",
        "word": r"[^\W\d]\w*",
        "string": STRING,
        "mark": r"<<=|>>=|\.\.=|\.\.|->|<<|>>|&&|\|\||\+\+|::|[-+*/%&|^<>=!]=?|[~.,:;()\[\]{}]",
    }
)
_NUMBER = re.compile(
    r"(?:(?P<based>0x[0-9a-fA-F]+|0o[0-7]+|0b[01]+)|(?P<whole>[0-9]+)(?P<rest>(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?))"
    r"(?P<suffix>[iu](?:8|16|32|64)|f32|f64)?"
)
_LACKING = {
    "..=": "a range leaves out its end: write a..b + 1",
    "++": "write += 1",
    "::": "the place language has no paths; write the value itself",
    "'": "the place language has no characters and no loop labels",
    "#": "a comment starts with //",
    "match": "the place language has no match; use if and else",
    "const": "the place language has no const; use let, or a function",
    "static": "the place language has no global variables; pass an inout parameter",
    "pub": "every function is public; leave out pub",
    **{word: f"the place language has no {word}" for word in ("enum", "impl", "trait", "use", "mod", "type")},
}


class Words(Tokens):
    """Tokens, and the small pieces of grammar that hold no expression."""

    def __init__(self, source: Source) -> None:
        super().__init__(source, _LEXER)
        opened: list[str] = []
        for token in self.tokens:
            if token.kind == "unclosed":
                raise Error("this comment is never closed", Location(source, token.line, token.column, 2))
            if token.text in ("fn", "struct"):
                opened.clear()
            while token.text in ("}", "let") and opened and opened[-1] != "{":
                opened.pop()  # one that is never closed is another mistake, for the parser to find
            if token.text in ("(", "[", "{"):
                opened.append(token.text)
            elif token.text in (")", "]", "}"):
                del opened[-1:]
            if len(opened) > MAX_NESTING:
                raise self.error(token, f"this is nested more than {MAX_NESTING} deep")

    @property
    def previous(self) -> Token:
        return self.tokens[self.position - 1]

    def since(self, start: Token | Location) -> Location:
        """From `start` to the last token that was taken, or to the end of its line."""
        last = self.previous
        end = last.column + len(last.text)
        if last.line != start.line:
            end = len(self.source.lines[start.line - 1]) + 1
        return Location(self.source, start.line, start.column, end - start.column)

    def expected(self, what: str, hint: str = "") -> Error:
        if self.next.kind == "string":
            hint = "the place language has no strings"
        return super().expected(what, _LACKING.get(self.next.text) or hint)

    def lacking(self, word: Token) -> Error | None:
        hint = _LACKING.get(word.text)
        return self.error(word, f"{word.text} is not supported", hint) if hint else None

    def name(self, what: str) -> Token:
        if self.next.text in KEYWORDS:
            raise self.expected(what, f"{self.next.text} is a keyword")
        return self.expect_kind("word", what)

    def listed(self, closer: str) -> Iterator[None]:
        """Yields before each item of a list with commas, and takes the `closer`."""
        while not self.accept(closer):
            yield
            if self.next.text != closer and not self.accept(","):
                raise self.expected(f"',' or '{closer}'")

    def number(self) -> Number:
        token = self.take()
        parts = _NUMBER.fullmatch(token.text.replace("_", ""))
        suffix = (parts["suffix"] if parts else None) or ""
        if parts is None or (suffix and (parts["based"] if suffix[0] == "f" else parts["rest"])):
            hint = "numbers look like 42, 0xff, 0b101, 1_000, 7u8, 2.5 and 1e-3f32"
            raise self.error(token, f"{token} is not a number", hint)
        digits = parts["based"] or parts["whole"] + parts["rest"]
        if parts["rest"] or suffix.startswith("f"):
            return Number(self.location(token), digits, suffix)
        return Number(self.location(token), self.integer(token._replace(text=digits)), suffix)

    def count(self, what: str) -> int:
        token = self.next
        if token.kind != "number":
            raise self.expected(what, "it must be written as a number")
        value = self.number().value
        if not isinstance(value, int):
            raise self.error(token, f"{what} must be a whole number")
        return value

    def type(self) -> TypeSyntax:
        start = self.next
        if self.accept("["):
            with self.nested():
                element = self.type()
            if not self.accept(";"):
                raise self.expected("';'", "an array's type has its length: [i32; 8]")
            length = self.count("the array's length")
            self.expect("]")
            return ArrayOf(self.since(start), element, length)
        if self.accept("*"):
            if self.next.text in ("mut", "const"):
                self.report(self.take(), "there is one kind of pointer", "write *T")
            with self.nested():
                pointee = self.type()
            return PointerTo(self.since(start), pointee)
        if self.accept("("):
            if not self.accept(")"):
                raise self.error(start, "the place language has no tuples", "use a struct")
            return TypeName(self.since(start), "()")
        if start.text in ("&", "inout", "borrow"):
            hint = "write a parameter as `inout x: T` or `borrow x: T`, and a pointer as *T"
            raise self.expected("a type", hint)
        name = self.name("a type")
        if name.text in SCALARS and self.next.text == "[":
            raise self.error(
                self.next, "this is not how an array's type is written", f"write [{name.text}; 8]"
            )
        return TypeName(self.location(name), name.text)
