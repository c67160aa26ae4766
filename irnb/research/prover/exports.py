"""What two modules show to others before any function is called: symbols, initial values, constructors."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import zip_longest
from typing import Final

from irnb.frontend.llvm.annotations import find
from irnb.frontend.llvm.exact import read_exactly
from irnb.ir.linkage import GLOBAL_ATTRIBUTES
from irnb.ir.module import Global, Module
from irnb.research.counterexample import Counterexample
from irnb.research.verdict import Verdict, severity
from irnb.support.diagnostics import Error
from irnb.support.names import spell

_BINDING: Final = GLOBAL_ATTRIBUTES.keys() - {"keep"}
_MAX_DEPTH: Final = 4  # of the private globals that an initializer points to


def compare_exports(before: Module, after: Module) -> Verdict:
    """The worst difference. Those that a linker or the loader may or may not notice give `unknown`."""
    found = [Verdict("unknown", f"since {reason}") for reason in _linkage_differences(before, after)]
    for name, old in before.globals.items():
        new = after.globals.get(name)
        if new and not (old.internal or old.external or new.external) and before.layout == after.layout:
            found.append(_compare_globals(before, old, after, new))
    return max(found, key=severity, default=Verdict("proved"))


def _linkage_differences(before: Module, after: Module) -> Iterator[str]:
    variables = [name for name, each in before.globals.items() if not each.external]
    for name in (*variables, *(func.name for func in before if after.defines(func.name))):
        if "internal" in (attributes := before.attributes_of(name)):
            continue
        if not after.defines(name):
            yield f"only the first module defines @{spell(name)}"
        elif odd := (attributes ^ after.attributes_of(name)) & _BINDING:
            yield f"@{spell(name)} is {min(odd)} in only one module"
    for name, alias in before.aliases.items():
        other = after.aliases.get(name)
        if other is None or (alias.target, alias.attributes) != (other.target, other.attributes):
            yield f"the two modules differ in the alias @{spell(name)}"
    for old, new in ((before.constructors, after.constructors), (before.destructors, after.destructors)):
        if [(each.function, each.priority) for each in old] != [
            (each.function, each.priority) for each in new
        ]:
            yield "the two modules differ in their constructors or destructors"


def _compare_globals(before: Module, old: Global, after: Module, new: Global) -> Verdict:
    layout, label = before.layout, "@" + spell(old.name)

    def refuted(was: str, now: str) -> Verdict:
        return Verdict("refuted", "", Counterexample({}, was, now))

    if (was := layout.size(old.type)) > (now := layout.size(new.type)):
        return refuted(f"{label} has {was} bytes", f"it has {now}")
    if (was := old.align or layout.align(old.type)) > (now := new.align or layout.align(new.type)):
        return refuted(f"{label} is aligned to {was}", f"it is aligned to {now}")
    if new.constant and not old.constant:
        return Verdict("unknown", f"since {label} is constant only in the second module")
    if _open_initializer(before, old.name) != _open_initializer(after, old.name):
        return Verdict("unknown", f"since it has no model of undef or poison in the initializer of {label}")
    one, other = old.contents(layout), new.contents(layout)
    if not one.addresses and not other.addresses:
        data = other.data[: layout.size(old.type)]
        for offset, (was, now) in enumerate(zip_longest(one.data, data, fillvalue=0)):
            if was != now:
                return refuted(f"byte {offset} of {label} starts as {was}", f"it starts as {now}")
    elif initial_value(before, old) != initial_value(after, new):
        return Verdict("unknown", f"since the two modules define {label} differently")
    return Verdict("proved")


def _open_initializer(module: Module, name: str) -> str:
    """A global's initializer as LLVM text has it, if it holds `undef` or `poison`. We read those as zero."""
    for text in {func.imported.text for func in module if func.imported and func.imported.text.c is None}:
        try:
            if found := find(read_exactly(text).variables.get(name, ()), "undef"):
                return found.text
        except Error:
            return text.llvm.text
    return ""


def initial_value(module: Module, variable: Global, depth: int = 0) -> Hashable:
    """Equal for two globals that hold the same. A private constant that they point to may be renamed."""
    contents, targets = variable.contents(module.layout), []
    for offset, target in contents.addresses:
        inner, name, value = module.globals.get(target.name), target.name, None
        if inner and inner.internal and depth < _MAX_DEPTH:
            name, value = "" if inner.constant else name, initial_value(module, inner, depth + 1)
        targets.append((offset, target.offset, name, value))
    return module.layout.size(variable.type), variable.external, contents.data.rstrip(b"\0"), tuple(targets)
