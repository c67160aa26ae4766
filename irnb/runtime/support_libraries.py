"""The libraries that a C or C++ compiler would link a native program with, besides libc and libm."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Final

_LIBRARIES: Final = {
    "libatomic.so.1": re.compile(r"__atomic_\w+"),
    "libgcc_s.so.1": re.compile(r"__(?:mul|div)[sd]c3"),
    "libstdc++.so.6": re.compile(r"_Zn[wa][mj]|_Zd[la]Pv[mj]?|__cxa_guard_\w+"),
}


def libraries_for(names: Iterable[str]) -> list[str]:
    return sorted({each for name in names for each, holds in _LIBRARIES.items() if holds.fullmatch(name)})
