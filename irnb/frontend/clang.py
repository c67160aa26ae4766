"""Where clang is. It parses C, and is the assembler on hosts that keystone has no wheel for."""

from __future__ import annotations

import importlib.util
import shutil
from pathlib import Path
from typing import Final

INSTALL: Final = "pip install ziglang==0.17.1"  # which is all that the `c` extra holds
NAMES: Final = ("clang", *(f"clang-{version}" for version in range(25, 14, -1)))


def bundled_folder() -> Path | None:
    """That of the ziglang package, whose `zig clang` is a whole clang."""
    package = importlib.util.find_spec("ziglang")
    return None if package is None or package.origin is None else Path(package.origin).parent


def clang_on_path() -> str | None:
    return next(filter(None, map(shutil.which, NAMES)), None)


def clang_command() -> list[str] | None:
    if (folder := bundled_folder()) is not None:
        return [str(folder / "zig"), "clang"]
    found = clang_on_path()
    return None if found is None else [found]
