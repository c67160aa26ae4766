"""What the passes that use the alias analysis share."""

from __future__ import annotations

from typing import Final

from irnb.analysis.addresses import Span, Term
from irnb.ir.values import Value

_MAX_LISTED: Final = 8


class Touched:
    """The spans seen so far, roughly. A span that starts in none of them is not worth a search."""

    def __init__(self) -> None:
        self._bytes: dict[tuple[Value, frozenset[Term], int], int] = {}  # a bit for each of 64 in a row
        self._bases: set[Value] = set()

    def add(self, span: Span) -> None:
        if span.size is None or span.size > _MAX_LISTED:
            self._bases.add(span.base)
            return
        row, bits = span.offset >> 6, (1 << span.size) - 1 << (span.offset & 63)
        while bits:
            key = span.base, span.terms, row
            self._bytes[key] = self._bytes.get(key, 0) | bits
            row, bits = row + 1, bits >> 64

    def __contains__(self, span: Span) -> bool:
        bits = self._bytes.get((span.base, span.terms, span.offset >> 6), 0)
        return bits >> (span.offset & 63) & 1 == 1 or span.base in self._bases
