"""Which section of an object file each function and global goes into."""

from __future__ import annotations

from irnb.codegen.object.elf import ALLOCATE, EXECUTE, THREAD_LOCAL, WRITE, Holds, Section
from irnb.ir.function import Function
from irnb.ir.layout import Layout
from irnb.ir.module import Global
from irnb.support.diagnostics import Error
from irnb.support.names import spell


class Sections:
    """Each is made when it is first asked for."""

    def __init__(self) -> None:
        self.by_name: dict[str, Section] = {}
        self.named(".text", ALLOCATE | EXECUTE)

    def named(self, name: str, flags: int, holds: Holds = Holds.BYTES) -> Section:
        section = self.by_name.setdefault(name, Section(name, flags, holds))
        section.flags |= flags
        return section

    def of_function(self, func: Function) -> Section:
        return self._chosen(func, ALLOCATE | EXECUTE, False) if func.section else self.by_name[".text"]

    def of_global(self, variable: Global, layout: Layout) -> Section:
        contents = variable.contents(layout)
        is_zero = not contents.addresses and not any(contents.data)
        if variable.thread_local:
            name, flags = ".tbss" if is_zero else ".tdata", ALLOCATE | WRITE | THREAD_LOCAL
        elif not variable.constant:
            name, flags = ".bss" if is_zero else ".data", ALLOCATE | WRITE
        elif contents.addresses:  # a loader writes the addresses, and then protects them
            name, flags = ".data.rel.ro", ALLOCATE | WRITE
        else:
            name, flags = ".rodata", ALLOCATE
        if variable.section:
            return self._chosen(variable, flags, is_zero)
        return self.named(name, flags, _holds(name))

    def _chosen(self, member: Function | Global, flags: int, is_zero: bool) -> Section:
        """The section that the program names, unless its other members are of another kind."""
        name = member.section
        known = self.by_name.get(name)
        is_at_odds = known is not None and (known.flags ^ flags) & (EXECUTE | THREAD_LOCAL)
        if is_at_odds or "\0" in name or (_holds(name) is Holds.ZEROS and not is_zero):
            raise Error(f"@{spell(member.name)} cannot go in the section {name!r}", member.location)
        return self.named(name, flags, _holds(name))


def _holds(name: str) -> Holds:
    """A linker expects this of the name."""
    family = name.split(".")[1] if name.startswith(".") else ""
    return {"bss": Holds.ZEROS, "tbss": Holds.ZEROS, "note": Holds.NOTES}.get(family, Holds.BYTES)
