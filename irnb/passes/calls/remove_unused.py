"""Remove the internal functions and globals, and the declarations, that nothing leads to.

    internal func @helper() { ... }    func @main() { ret 0 }
    =>
    func @main() { ret 0 }

Mark and sweep, from whatever can be reached from outside the module.
"""

from __future__ import annotations

from irnb.analysis.calls import mentions
from irnb.ir.module import Module
from irnb.passes.base import Log
from irnb.support.graphs import reachable


def remove_unused(module: Module, log: Log) -> None:
    roots = [func.name for func in module if "internal" not in func.attributes or "keep" in func.attributes]
    roots += [
        name
        for name, variable in module.globals.items()
        if not variable.external and (variable.keep or not variable.internal)
    ]
    used = reachable([*roots, *module.roots()], lambda name: mentions(module, name))
    for func in [func for func in module.functions.values() if func.name not in used]:
        log.note(func, "unused")
        del module.functions[func.name]
    module.globals = {name: variable for name, variable in module.globals.items() if name in used}
