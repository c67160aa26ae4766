"""Undoing the conversion that a user's pass asked for, in the functions that the pass then left alone.

The way to another form and back is not free: leaving SSA adds copies and splits edges, and floating
moves code. Without this, a pass that does nothing would change the measurements of a pipeline.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from irnb.driver.frozen import Frozen, freeze, thaw
from irnb.driver.memo import Surroundings
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.passes.base import ANY_FORM, FunctionPass, Log, ModulePass, Pass


def with_round_trip(module: Module, conversions: list[FunctionPass], each: Pass) -> Iterator[Pass]:
    """The steps, of which each must be run before the next is asked for.

    A function that came in the linear form stays converted, since all later steps would convert it too.
    """
    originals: dict[Function, Frozen | None] = {}

    def remembering(conversion: FunctionPass) -> FunctionPass:
        def run(func: Function, log: Log) -> None:
            if func not in originals:
                originals[func] = None if func.is_linear else freeze(func)
            conversion.run(func, log)

        return replace(conversion, run=run)

    def state(func: Function, original: Frozen, surroundings: Surroundings) -> object:
        """The original may mention a symbol in dead code, so that declaration must not change either."""
        return freeze(func).key, surroundings.of(original)

    yield from map(remembering, conversions)
    kept, around = {func: frozen for func, frozen in originals.items() if frozen}, Surroundings(module)
    given = {func: state(func, frozen, around) for func, frozen in kept.items()}
    yield each
    around = Surroundings(module)
    untouched = [f for f in module if f in kept and state(f, kept[f], around) == given[f]]

    def restore(_: Module, log: Log) -> None:
        for func in untouched:
            log.note(func, f"{each.name} left it alone")
            thaw(kept[func], func)

    if untouched:
        yield ModulePass("restore", ANY_FORM, restore, "Undo the change of form where the pass did nothing.")
