"""Where an imported function came from.

A reader drops what a compiler may ignore, such as `nonnull` or the alignment of a load. A prover
needs all of it. So each function keeps the text that it was read from, and the prover reads that
again with `irnb.frontend.llvm.exact`. Once a function is edited, the text no longer describes
its body: it then means what it prints, and only what its callers promised it still holds.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from irnb.support.diagnostics import Source


@dataclass(frozen=True, slots=True, eq=False)
class ImportedText:
    """LLVM text, and the C that clang made it from, if any. `readings` caches what was made of it."""

    llvm: Source
    c: Source | None
    readings: dict[object, object] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, slots=True)
class Imported:
    """`name` is the function's name in `text`. It is unedited for as long as it has this `version`."""

    text: ImportedText
    name: str
    version: int
