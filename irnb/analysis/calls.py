"""Who calls whom, and who else mentions a symbol."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from irnb.ir.function import Function, analysis, calls_in
from irnb.ir.module import Module
from irnb.ir.values import Symbol


@analysis
def callees_of(func: Function) -> list[str]:
    """The names of the functions that it calls directly, each once."""
    return list(dict.fromkeys([callee.name for call in calls_in(func) if (callee := call.callee)]))


@analysis
def symbols_in(func: Function) -> Counter[str]:
    """How often each function or global is an operand."""
    return Counter([arg.name for instr in func.instructions() for arg in instr.args if type(arg) is Symbol])


def mentions(module: Module, name: str) -> Iterator[str]:
    """The symbols in a function's body or a global's initializer."""
    if name in module.functions:
        return iter(symbols_in(module.functions[name]))
    return (target.name for _, target in module.globals[name].contents(module.layout).addresses)


def callees_first(module: Module) -> list[Function]:
    """The defined functions, each after those that it calls, except around a recursion."""
    order, seen = [], set()
    for root in module:
        if root in seen:
            continue
        seen.add(root)
        stack = [(root, iter(callees_of(root)))]
        while stack:
            for name in stack[-1][1]:
                callee = module.functions[name]
                if not callee.is_external and callee not in seen:
                    seen.add(callee)
                    stack.append((callee, iter(callees_of(callee))))
                    break
            else:
                order.append(stack.pop()[0])
    return order
