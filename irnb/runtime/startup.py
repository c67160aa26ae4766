"""What a loader does before a program's first call."""

from __future__ import annotations

from collections.abc import Callable

from irnb.ir.linkage import by_priority
from irnb.ir.module import Module
from irnb.runtime.libc.stdlib import atexit
from irnb.runtime.process import Process
from irnb.support.diagnostics import Error
from irnb.support.names import spell


def take_constructors(process: Process, address_of: Callable[[str], int]) -> list[str]:
    """The functions to call first, which after the first time are none.

    The destructors become the oldest exit handlers, so they run after all others, as with glibc.
    """
    if process.is_constructed:
        return []
    process.is_constructed = True
    check_section_bounds(process.module)
    for name in by_priority(process.module.destructors):
        atexit(process, address_of(name))
    return by_priority(process.module.constructors)


def check_section_bounds(module: Module) -> None:
    """A linker defines `__start_NAME` and `__stop_NAME` around a section, whose members a run keeps apart."""
    sections = {each.section for each in module.globals.values()} | {func.section for func in module}
    for name, variable in module.globals.items():
        is_bound = variable.external and name.startswith(("__start_", "__stop_"))
        if is_bound and (section := name.split("_", 3)[3]) and section in sections:
            raise Error(
                f"only a linker defines @{spell(name)}, a bound of the section {section}",
                variable.location,
                "make an object file with irnb compile -o, and link it",
            )
