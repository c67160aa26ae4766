"""What a reader could not compile. It leaves a function that is only a `trap`, whose message says why.

The message is the mark, so it survives inlining, linking and printing. The rest of the module runs.
But such a function does not mean what its source did, so no object file or verdict may rest on it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Final

from irnb.ir.function import Function
from irnb.ir.instructions import Terminator
from irnb.ir.module import Module
from irnb.ir.values import Symbol
from irnb.support.diagnostics import Diagnostic, Error
from irnb.support.graphs import reachable

UNSUPPORTED: Final = "irnb does not support "


def unsupported_traps(functions: Iterable[Function]) -> Iterator[Terminator]:
    for func in functions:
        yield from (b.terminator for b in func.blocks if b.terminator.message.startswith(UNSUPPORTED))


def check_supported(module: Module, roots: Iterable[str] | None = None) -> None:
    """Raise `Error` if these symbols need such a function. By default they are all that a linker keeps."""
    if not any(unsupported_traps(module)):
        return
    if roots is None:
        symbols = {name: module.attributes_of(name) for name in (*module.functions, *module.globals)}
        roots = module.roots() + [n for n, has in symbols.items() if "internal" not in has or "keep" in has]
    needed = reachable(roots, lambda name: _mentions(module, name))
    traps = unsupported_traps(func for func in module if func.name in needed)
    if mistakes := [Diagnostic(message, at) for message, at in {(t.message, t.location): 0 for t in traps}]:
        raise Error(mistakes)


def _mentions(module: Module, name: str) -> list[str]:
    if name in module.aliases:
        return [module.aliases[name].target.name]
    if name in module.globals:
        return [to.name for _, to in module.globals[name].contents(module.layout).addresses]
    instrs = module.functions[name].instructions() if name in module.functions else ()
    return [arg.name for instr in instrs for arg in instr.args if isinstance(arg, Symbol)]
