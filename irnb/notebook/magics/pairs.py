"""A `%%ir` or `%%c` cell that holds two functions, `src` and `tgt`, and shows the verdict on them."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from irnb.ir.module import Module
from irnb.notebook.magics.cells import Cell, Options

if TYPE_CHECKING:
    from irnb_widgets.view import View


def add_pair_options(options: Options) -> None:
    options.add_argument("--equivalent", action="store_true", help="show whether tgt may replace src")
    options.add_argument("--timeout", metavar="S", type=float, help="seconds for that verdict")
    options.add_argument("--unroll", metavar="N", type=int, help="how often it follows each loop")


def show_verdict(cell: Cell, options: argparse.Namespace, module: Module, has_runs: bool) -> bool:
    """Show it if the cell asks for it, or holds just a pair. The result says whether that is all it wants."""
    compiling = (options.level, options.passes, options.view, options.target, options.registers)
    wants_more = has_runs or any(each is not None for each in compiling)
    limits = {name: value for name in ("timeout", "unroll") if (value := getattr(options, name)) is not None}
    if not (options.equivalent or limits or (_is_just_a_pair(module) and not wants_more)):
        return False

    def view() -> View:
        from irnb.notebook.research.verdicts import verdict_view
        from irnb.research.equivalence import equivalent, source_and_target

        return verdict_view(equivalent(*source_and_target(module), **limits))

    with cell.locating("--equivalent"):
        cell.present(options, view)
    return not wants_more


def _is_just_a_pair(module: Module) -> bool:
    """It may also have functions that are only declared, or private."""
    if {func.name for func in module if "internal" not in func.attributes} != {"src", "tgt"}:
        return False
    one, other = (
        [f.signature.result, *(reg.type for reg in f.params)] for f in (module["src"], module["tgt"])
    )
    return one == other
