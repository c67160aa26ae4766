"""Lowered functions as ordinary IR, which the printer, the verifier and the interpreter take.

The back end itself declares neither the functions of the C library that it calls nor the stack
arguments whose addresses it takes. Here the first become `extern`, and the second become locals.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence

from irnb.codegen.emit.lines import LIBRARY
from irnb.codegen.lower.calls import StackArgument
from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Call
from irnb.ir.module import Module
from irnb.ir.signature import Param, Signature
from irnb.ir.types import VOID
from irnb.ir.values import Local, Symbol, symbol


class LoweredModules:
    def __init__(self, module: Module) -> None:
        self._module = copy.copy(module)  # which gains the declarations
        self._module.functions, self._module.recipe = dict(module.functions), None
        self._library: dict[str, Symbol] = {}

    def plain_copy(self, func: Function) -> Function:
        clone = func.copy(self._module)
        arguments: dict[str, Local] = {}
        for instr in clone.instructions():
            for position, arg in enumerate(instr.args):
                if isinstance(arg, StackArgument):
                    if arg.name not in arguments:
                        arguments[arg.name] = clone.new_local(arg.content, arg.name)
                    instr.set_arg(position, arguments[arg.name])
                elif isinstance(arg, Symbol) and arg.name.startswith(LIBRARY) and isinstance(instr, Call):
                    instr.set_arg(position, self._declared(arg.name.removeprefix(LIBRARY), instr))
        _mark_mismatched_calls(clone)
        return clone

    def module_of(self, functions: Sequence[Function]) -> Module:
        """The module with these functions in place of its own."""
        parts = copy.copy(self._module)
        parts.functions = self._module.functions | {func.name: func for func in functions}
        module = parts.copy()
        for func in module:
            _mark_mismatched_calls(func)
        return module

    def _declared(self, name: str, call: Call) -> Symbol:
        if name not in self._library:
            module = self._module
            is_declared = name in module.functions and not module.defines(name)
            own = name if is_declared else module.unused_name(name)
            if not is_declared:
                params = tuple(Param(arg.type) for arg in call.args[1:])
                module.add_function(own, Signature(params, call.type if call.result else VOID))
            self._library[name] = symbol(own)
        return self._library[name]


def _mark_mismatched_calls(func: Function) -> None:
    """Lowering may give a callee further parameters, such as the registers that a variadic one saves."""
    for call in func.instructions():
        if isinstance(call, Call) and not (call.callee and call.matches(call.callee.signature)):
            call.set_flags(call.flags | ops.INDIRECT)
