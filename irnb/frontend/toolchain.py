"""What clang and LLVM must be told of a target. Each target fills in a `Toolchain` in its `facts.py`."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from irnb.support import registry


@dataclass(frozen=True, slots=True)
class Toolchain:
    triple: str
    triple_pattern: str  # matches every triple that has the same ABI
    data_layout: str
    header_folders: tuple[str, ...]  # the C library's, in the ziglang package
    features: str  # the "target-features" without which LLVM's code would compute something else
    foreign_conventions: frozenset[str]  # those of LLVM and of the sea text that differ from C's
    has_va_arg: bool  # LLVM compiles its `va_arg` instruction for this ABI's `va_list`
    # Whether C passes a vector in one float register, given its lanes' type, bits and number.
    passes_as_double: Callable[[str, int, int], bool]

    @property
    def gnu_triple(self) -> str:
        """The triple without a vendor, as in the name of a cross compiler."""
        return self.triple.replace("-unknown-", "-")


def toolchain_for(target: str) -> Toolchain:
    toolchain: Toolchain = registry.load(target, "facts").TOOLCHAIN
    return toolchain


def abi_of(triple: str) -> str | None:
    """The name of the target whose ABI a triple has. A target's very own triple counts first."""
    toolchains = {name: toolchain_for(name) for name in registry.PACKAGES}
    exact = [name for name, each in toolchains.items() if each.triple == triple]
    alike = [name for name, each in toolchains.items() if re.fullmatch(each.triple_pattern, triple)]
    return next(iter(exact + alike), None)
