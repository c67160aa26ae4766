"""What a module says to the linker and the loader: how its symbols bind, and what runs unasked."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Final

from irnb.ir.values import Symbol
from irnb.support.diagnostics import Location

# The attributes that functions and globals share.
LINKAGE: Final = {
    "internal": "only this module refers to it, so it may go when unused",
    "keep": "stays even if it is internal and unused",
    "weak": "the linker may put another definition in its place",
    "odr": "other modules may define it too, with the same meaning, and the linker keeps one",
    "available_externally": "an internal copy of another module's definition, whose address it shares",
    "hidden": "a shared library does not export it",
    "protected": "a shared library exports it, but always uses its own",
}
GLOBAL_ATTRIBUTES: Final = {
    "thread_local": "each thread has a copy of its own",
    **LINKAGE,
    "common": "zeros that the linker merges with those of the same name, unless one has a value",
}
ALIAS_ATTRIBUTES: Final = ("weak", "hidden", "protected")
DEFAULT_PRIORITY: Final = 65535

_BINDINGS: Final = ("internal", "weak", "odr", "common")


def contradiction(words: Collection[str]) -> str:
    """Why a symbol cannot have all of these attributes, or "" if it can."""
    for group in (_BINDINGS, ("hidden", "protected")):
        if len(found := [word for word in group if word in words]) > 1:
            return f"a symbol cannot be both {found[0]} and {found[1]}"
    if "available_externally" in words and "internal" not in words:
        return "only an internal symbol can be available_externally"
    return ""


@dataclass(frozen=True, slots=True)
class Alias:
    """A second name, for other modules, of an address in one of this module's definitions."""

    name: str
    target: Symbol
    attributes: frozenset[str] = frozenset()
    location: Location | None = None


@dataclass(frozen=True, slots=True)
class Structor:
    """A constructor or a destructor: a function that runs when the module is loaded or unloaded."""

    function: str
    priority: int = DEFAULT_PRIORITY
    location: Location | None = None


def by_priority(structors: Iterable[Structor]) -> list[str]:
    """The functions, with the lowest number first. Constructors run in this order, destructors in reverse."""
    return [each.function for each in sorted(structors, key=lambda each: each.priority)]
