"""Find the running thread's copy of each thread-local global.

    store @n, 1
    =>
    %n = call @n();  store %n, 1

The call's target is the global itself, and each emitter spells such a call as its ABI's sequence for
the general dynamic model. That model works in any executable or shared library, and the linker
rewrites it into a cheaper one where it can. Drepper, "ELF Handling For Thread-Local Storage".
"""

from __future__ import annotations

from collections.abc import Callable

from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.types import PTR
from irnb.ir.values import Symbol, Value, symbol


def lower_thread_locals(func: Function) -> None:
    replace_thread_locals(func, lambda at, name: at.call(symbol(name), [], PTR, name=name).reg)


def replace_thread_locals(func: Function, address_of: Callable[[Cursor, str], Value]) -> None:
    """A call stays on one thread, so each address is asked for once, at the function's start."""
    variables = func.module.globals
    uses = [
        (instr, position, arg)
        for instr in func.instructions()
        for position, arg in enumerate(instr.args)
        if isinstance(arg, Symbol) and arg.name in variables and variables[arg.name].thread_local
    ]
    at = Cursor(func.entry.instrs[0])
    starts = {name: address_of(at, name) for name in dict.fromkeys(arg.name for _, _, arg in uses)}
    for instr, position, arg in uses:
        instr.set_arg(position, at.offset(starts[arg.name], arg.offset))
