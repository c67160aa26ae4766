"""The call graph."""

from __future__ import annotations

from irnb.analysis.calls import callees_first, callees_of, mentions, symbols_in
from irnb.ir.edit.arguments import require
from irnb.ir.function import Function, calls_in
from irnb.ir.instructions import Call
from irnb.ir.module import Module
from irnb.support.diagnostics import Error
from irnb.support.graphs import reachable
from irnb.support.names import spell


class CallGraph:
    """Its edges are the direct calls. Each question is answered for the module as it then is."""

    def __init__(self, module: Module) -> None:
        self.module = require(module, Module, "call_graph", "a module")

    def __repr__(self) -> str:
        return "\n".join(
            f"@{spell(func.name)} calls "
            + (", ".join(f"@{spell(callee.name)}" for callee in self.callees(func)) or "nothing by name")
            for func in self.module
        )

    def callees(self, func: Function) -> list[Function]:
        """External ones too."""
        return [self.module.functions[name] for name in callees_of(self._own(func))]

    def callers(self, func: Function) -> list[Function]:
        name = self._own(func).name
        return [caller for caller in self.module if name in callees_of(caller)]

    def calls_of(self, func: Function) -> list[Call]:
        return [call for caller in self.callers(func) for call in calls_in(caller) if call.callee is func]

    def has_unknown_callers(self, func: Function) -> bool:
        """Whether something but `calls_of` may call it: code outside the module, or a call by pointer."""
        module, name = self.module, self._own(func).name
        return (
            "internal" not in func.attributes
            or "keep" in func.attributes
            or name in module.roots()
            or any(name in mentions(module, variable) for variable in module.globals)
            or sum(symbols_in(each)[name] for each in module) > len(self.calls_of(func))
        )

    def is_recursive(self, func: Function) -> bool:
        """Whether direct calls lead from it back to it."""
        return func in reachable(self.callees(func), self.callees)

    def bottom_up(self) -> list[Function]:
        """The defined functions, each after those that it calls, except around a recursion."""
        return callees_first(self.module)

    def _own(self, func: Function) -> Function:
        if self.module.functions.get(require(func, Function, "call_graph", "a function").name) is not func:
            raise Error(f"this @{spell(func.name)} is not in the module of the call graph")
        return func


def call_graph(module: Module) -> CallGraph:
    """Who calls whom: `callees(func)`, `callers(func)`, `calls_of(func)` and `bottom_up()`."""
    return CallGraph(module)
