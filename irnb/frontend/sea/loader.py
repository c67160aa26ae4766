"""The sea text says nothing to a linker or a loader, so what they would do is written as code, or refused."""

from __future__ import annotations

from typing import Final

from irnb.frontend.callees import pointed_to
from irnb.frontend.project.renaming import Renaming
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.instructions import Call
from irnb.ir.linkage import by_priority
from irnb.ir.module import Module
from irnb.ir.signature import Param, Signature
from irnb.ir.types import I32, PTR, VOID
from irnb.ir.values import symbol
from irnb.support.diagnostics import Error
from irnb.support.names import spell

_STARTS_THREADS: Final = ("pthread_create", "thrd_create")


def do_without_loader(module: Module) -> None:
    if module.aliases:
        _resolve_aliases(module)
    _check_symbols(module)
    if module.constructors or module.destructors:
        _run_structors_from_main(module)


def _resolve_aliases(module: Module) -> None:
    """A use of an alias becomes one of its target. Left as it is, it would name the C library's function."""
    renaming = Renaming({name: alias.target for name, alias in module.aliases.items()}, module.structs)
    for func in module:
        renaming.edit_function(func)
    for name, variable in module.globals.items():
        module.globals[name] = renaming.variable(variable)
    for name in module.aliases:
        module.functions.pop(name, None)
    module.aliases.clear()


def _check_symbols(module: Module) -> None:
    for func in pointed_to(module):
        if func.align > 1:
            raise Error(f"the sea text cannot align the function @{spell(func.name)}", func.location)
    has_one_thread = module.defines("main") and not any(name in module for name in _STARTS_THREADS)
    for variable in module.globals.values():
        if variable.thread_local and (variable.external or not has_one_thread):
            message = f"the sea text cannot give each thread its own @{spell(variable.name)}"
            raise Error(message, variable.location)


def _run_structors_from_main(module: Module) -> None:
    """Destructors are the oldest exit handlers, so that they run after all others."""
    if not _runs_once(module, "main") or (module.destructors and module.defines("atexit")):
        message = "the sea text can have constructors and destructors only with a main that nothing calls"
        raise Error(message, (module.constructors + module.destructors)[0].location)
    at = Cursor(module["main"].entry.instrs[0])
    if module.destructors and "atexit" not in module:
        module.add_function("atexit", Signature((Param(PTR),), I32))
    for name in by_priority(module.destructors):
        at.call(symbol("atexit"), [symbol(name)], flags=ops.INDIRECT)
    for name in by_priority(module.constructors):
        at.call(symbol(name), [], VOID)


def _runs_once(module: Module, name: str) -> bool:
    if name not in module.functions or not module.defines(name):
        return False
    targets = (instr.args[0] for func in module for instr in func.instructions() if isinstance(instr, Call))
    return symbol(name) not in targets and module[name] not in pointed_to(module)
