"""Constructors and destructors. No loader runs them here, so `main` does."""

from __future__ import annotations

from irnb.frontend.llvm.emitter import Emitter
from irnb.frontend.llvm.intrinsics import call_library
from irnb.ir import ops
from irnb.ir.diagnostics import Error
from irnb.ir.module import Initializer, Module
from irnb.ir.types import I32
from irnb.ir.values import Const, Symbol


def run_at_start(
    module: Module, constructors: Initializer, destructors: Initializer, main_is_called: bool
) -> None:
    """Call the first list at the top of `main`, and hand the second to `atexit`."""
    first, last = _by_priority(constructors), _by_priority(destructors)
    if not first and not last:
        return
    if "main" not in module.functions or not module.defines("main") or main_is_called:
        culprit = module.functions.get((first + last)[0].name)
        message = "irnb supports constructors and destructors only with a main that the program does not call"
        raise Error(message, culprit.location if culprit else None)
    entry = module["main"].entry
    at = Emitter(entry)
    at.anchor, at.location = entry.first, entry.func.location
    for function in last:
        call_library(at, "atexit", [function], I32)
    for function in first:
        callee = module.functions.get(function.name)
        at.call(function, [], passing=(), flags=0 if callee and not callee.params else ops.INDIRECT)
    at.finish()


def _by_priority(entries: Initializer) -> list[Symbol]:
    found = [
        (entry[0].bits if isinstance(entry[0], Const) else 0, entry[1])
        for entry in (entries if isinstance(entries, tuple) else ())
        if isinstance(entry, tuple) and len(entry) > 1 and isinstance(entry[1], Symbol)
    ]
    return [function for _, function in sorted(found, key=lambda pair: pair[0])]
