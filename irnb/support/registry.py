"""The registry of targets.

All that is known of a target is in its package, in modules that are loaded only when they are needed.
Each layer defines the type of the record that it needs, and looks that record up here by the target's
name. So parsing loads no back end, and compiling loads no emulator.
"""

from __future__ import annotations

import platform
from importlib import import_module
from types import ModuleType
from typing import Final

from irnb.support.diagnostics import Error, did_you_mean

PACKAGES: Final = {
    "x86_64": "irnb.targets.x86.amd64",
    "aarch64": "irnb.targets.aarch64",
    "x86": "irnb.targets.x86.i386",
}

DEFAULT_TARGET: Final = "x86_64"
DEFAULT_TARGETS: Final = (DEFAULT_TARGET, "aarch64")  # where several are shown, and none was asked for
DEFAULT_32_BIT_TARGET: Final = "x86"  # for a module that has 4-byte pointers and names no ABI


def canonical_name(name: str) -> str:
    """The registered name for any other name of a target. An unknown name comes back in lower case."""
    name = str(name).lower()
    if name in PACKAGES:
        return name
    return next((each for each in PACKAGES if name in load(each, "facts").ABI.other_names), name)


def host_target() -> str:
    """The name of this machine's CPU, which need not be a registered target."""
    return canonical_name(platform.machine())


def load(target: str, module: str) -> ModuleType:
    """One module of a target's package."""
    name = canonical_name(target)
    if name not in PACKAGES:
        hint = did_you_mean(name, PACKAGES) or "the targets are " + ", ".join(PACKAGES)
        raise Error(f"unknown target {target}", hint=hint)
    return import_module(f"{PACKAGES[name]}.{module}")
