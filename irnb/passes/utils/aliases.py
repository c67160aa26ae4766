"""What the passes that use the alias analysis share."""

from __future__ import annotations

from typing import Final

from irnb.analysis.addresses import Span, Term
from irnb.ir.values import Value

_MAX_LISTED: Final = 8


class Touched:
    """The spans seen so far, roughly. A span that starts in none of them is not worth a search."""

    def __init__(self) -> None:
        self._bytes: dict[tuple[Value, frozenset[Term]], set[int]] = {}
        self._bases: set[Value] = set()

    def add(self, span: Span) -> None:
        if span.size is None or span.size > _MAX_LISTED:
            self._bases.add(span.base)
        else:
            offsets = self._bytes.setdefault((span.base, span.terms), set())
            offsets.update(range(span.offset, span.offset + span.size))

    def __contains__(self, span: Span) -> bool:
        return span.base in self._bases or span.offset in self._bytes.get((span.base, span.terms), ())
