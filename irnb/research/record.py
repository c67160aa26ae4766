"""What a result was made with, so that it can be made again."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import import_module, metadata
from typing import Final, TypeAlias

from irnb.passes.base import Pass

Record: TypeAlias = dict[str, object]  # it holds only what JSON can

# The packages that can change a result, if they are installed. ziglang has the clang that reads C.
_PACKAGES: Final = ("unicorn", "capstone", "keystone-engine", "ziglang", "z3-solver")


def record_of(**settings: object) -> Record:
    versions = {"irnb": import_module("irnb").__version__, "python": platform.python_version()}
    versions |= {name: each.version for name in _PACKAGES for each in metadata.distributions(name=name)}
    date = datetime.now(UTC).isoformat(timespec="seconds")
    return {"date": date, "host": platform.platform(), "versions": versions, **settings}


def step_names(passes: Sequence[Pass]) -> list[str]:
    """A name includes the pass's options."""
    return [each.name for each in passes]
