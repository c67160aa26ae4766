"""What the passes that use the alias analysis share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from irnb.analysis.addresses import Span, Term
from irnb.analysis.alias import Aliases
from irnb.analysis.effects import ModuleEffects
from irnb.ir.edit.edges import remove_unreachable
from irnb.ir.module import Module
from irnb.ir.values import Value
from irnb.passes.base import Log

_MAX_LISTED: Final = 8


def with_aliases(run: Callable[..., None], whole: bool = True) -> Callable[[Module, Log], None]:
    """A pass that hands `run` the analysis of each function, with calls summarized once for all."""

    def on_module(module: Module, log: Log, **options: object) -> None:
        for func in module:
            remove_unreachable(func)
        effects = ModuleEffects(module, whole)
        for func in module:
            run(Aliases(func, effects), log, **options)

    vars(on_module).update(vars(run))  # its options
    return on_module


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
