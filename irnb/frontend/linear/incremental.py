"""Reading the linear text without the bodies that were read before.

No token spans lines, so the lines of each body can be cut out unread. The rest is read as always.
A text that this does not suit, or that has a mistake, is left to the plain reader.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from irnb.frontend.linear.module import ModuleReader
from irnb.frontend.linear.syntax import LEXER
from irnb.ir import cache
from irnb.ir.cache import STORE
from irnb.ir.deferred import Body, Deferred, take_apart
from irnb.ir.diagnostics import Error, Location, Source, suggestions_rationed
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.ir.tokens import NEWLINE, Token

# A function's header, and the lines up to a closing brace that is indented alike.
_FUNCTION = re.compile(
    r"^([ \t]*+)(?:\w++ ++)*?func @(?=.*\{).*+\n((?:(?!\1\}|.*func @).*+\n)*+\1\}.*+)", re.M
)


@dataclass(frozen=True, slots=True)
class _Known:
    """`positions` has the line, from the header's, the column and the length of each location."""

    body: Body
    positions: list[tuple[int, int, int] | None]
    declarations: object


def read_linear(source: Source) -> Module:
    """The module that the text spells, verified; else an `Error` with every mistake."""
    if cache.enabled() and source.text.count("\n") <= cache.LARGEST_MODULE:
        try:
            with suggestions_rationed(none=True):
                return _OutlineReader(source).read()
        except Error:
            pass
    return ModuleReader(source).read()


class _OutlineReader(ModuleReader):
    def __init__(self, source: Source) -> None:
        text, tokens, done, line = source.text, [], 0, 1
        self._cut: dict[int, re.Match[str]] = {}  # by the line of the header
        for match in _FUNCTION.finditer(text):
            tokens += LEXER.split(source, done, match.start(2), line)[:-1]
            line += text.count("\n", done, match.start(2))
            self._cut[line - 1] = match
            done, line = match.end(), line + match[2].count("\n")
        super().__init__(source, tokens + LEXER.split(source, done, len(text), line))

    def read(self) -> Module:
        module = super().read()
        if self._cut:
            raise Error("what was cut out is no function's body")
        return module

    def read_function(self, func: Function, start: int, end: int) -> None:
        line = self.tokens[start - 1].line
        if line not in self._cut or self.mistakes:
            super().read_function(func, start, end)
            return
        if any(token.kind != NEWLINE for token in self.tokens[start:end]):
            raise Error("the body is more than what was cut out")
        module, match, own = self.module, self._cut.pop(line), func.location
        names = tuple([param.name for param in func.params])
        key = func.name, func.signature, func.attributes, names, match[2], self._structs
        known = cast("_Known | None", STORE.find(key))
        if known is None or known.declarations != self._declared(known.body):
            self._read_cut(func, LEXER.split(self.source, match.start(2), match.end(), line + 1))
            body, locations = take_apart(func)
            positions = [(at.line - line, at.column, at.length) if at else None for at in locations[1:]]
            known = _Known(body, positions, self._declared(body))
            STORE.keep(key, known, body.weight + len(match[2]) // 400)
        placed = [at and Location(self.source, line + at[0], at[1], at[2]) for at in known.positions]
        module.functions[func.name] = Deferred(module, known.body, [own, *placed], exact=True)

    @cached_property
    def _structs(self) -> int:
        return STORE.number(tuple(self.module.structs.values()), 1 + len(self.module.structs))

    def _declared(self, body: Body) -> object:
        """All that reading and verifying a body can learn of the module, apart from its structs."""
        module = self.module
        found = [module.functions.get(name) for name in body.symbols]
        symbols = [
            func.signature if func else name in module for name, func in zip(body.symbols, found, strict=True)
        ]
        return module.abi, module.layout, symbols

    def _read_cut(self, func: Function, tokens: list[Token]) -> None:
        outline, self.tokens = self.tokens, tokens
        super().read_function(func, 0, len(tokens) - 1)
        if self.mistakes or len(self.item_starts()) > 1:
            raise Error("the plain reader must say what is wrong")
        self.tokens = outline
