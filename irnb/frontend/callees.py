"""What readers and writers must know about a callee, where neither text nor call says it."""

from __future__ import annotations

import re

from irnb.ir.function import Function
from irnb.ir.instructions import Call
from irnb.ir.module import Module
from irnb.ir.values import Symbol

_RETURNS_TWICE = re.compile(r"_*(?:sig)?setjmp|vfork|getcontext")


def implied_attributes(name: str) -> set[str]:
    """Those of an external function, without which the passes would break its callers."""
    return {"returns_twice"} if _RETURNS_TWICE.fullmatch(name) else set()


def pointed_to(module: Module) -> list[Function]:
    """The functions that a call through a pointer might reach."""
    names = {to.name for each in module.globals.values() for _, to in each.contents(module.layout).addresses}
    for func in module:
        for instr in func.instructions():
            args = instr.args[1:] if isinstance(instr, Call) else instr.args
            names.update(arg.name for arg in args if isinstance(arg, Symbol))
    return [func for func in module.functions.values() if func.name in names]
