"""The pass manager: it runs passes on a module, and converts between forms where a pass needs it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Final, TypeAlias

from irnb.driver.pipelines import Pipeline, is_built_in, is_our_pass, resolve
from irnb.driver.round_trips import with_round_trip
from irnb.driver.table import PASSES
from irnb.ir.function import Form, Function
from irnb.ir.module import Module
from irnb.ir.origin.recipe import certify, intact_recipe
from irnb.passes.base import FunctionPass, Log, ModulePass, Pass
from irnb.passes.ssa.conversion import next_conversion
from irnb.passes.ssa.setjmp import DEMOTE, clobbered_by_longjmp

Progress: TypeAlias = Callable[[str, float], None]  # what is starting, and the fraction done so far
_FUNCTION_PASSES: Final = [each for each in PASSES.values() if isinstance(each, FunctionPass)]


def run_passes(module: Module, pipeline: Pipeline, progress: Progress | None = None) -> None:
    """Edit `module` in place, keeping no record."""
    passes, manager, recipe = resolve(pipeline), PassManager(module), intact_recipe(module)
    for each in manager.schedule(passes, progress):
        manager.run(each, Log())
    certify(module, recipe, partial(run_passes, pipeline=passes))


class PassManager:
    """A built-in pass that found nothing to do in a function skips it until it is edited."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._idle_at: dict[tuple[str, Function], tuple[int, int, Form]] = {}

    def schedule(self, passes: list[Pass], progress: Progress | None = None) -> Iterator[Pass]:
        """The passes, and the conversions between them. Each must be run before the next is asked for."""
        if passes and self._has_values_across_setjmp():
            passes = [DEMOTE, *passes]
        for number, each in enumerate(passes):
            if progress is not None:
                progress(each.name, number / len(passes))
            conversions = self._conversions(each)
            if conversions and not is_our_pass(each):
                yield from with_round_trip(self._module, conversions, each)
            else:
                yield from [*conversions, each]

    def run(self, each: Pass, log: Log) -> None:
        if not is_built_in(each):
            self._idle_at.clear()  # a user's pass may edit without advancing a version
        if isinstance(each, ModulePass):
            each.run(self._module, log)
            return
        for func in self._module:
            if func.form in each.forms:
                self.run_on(func, each, log)

    def run_on(self, func: Function, each: FunctionPass, log: Log) -> None:
        before = edit_state(func)
        if self._idle_at.get((each.name, func)) != before:
            each.run(func, log)
            if edit_state(func) == before and is_built_in(each):
                self._idle_at[each.name, func] = before

    def _has_values_across_setjmp(self) -> bool:
        """No pass knows of the edge from a longjmp, so what depends on that edge goes to memory first."""
        has_setjmp = any("returns_twice" in func.attributes for func in self._module.functions.values())
        return has_setjmp and any(map(clobbered_by_longjmp, self._module))

    def _conversions(self, wanted: Pass) -> list[FunctionPass]:
        """The passes that bring every function into a form that `wanted` takes."""
        present, steps = {func.form for func in self._module}, list[FunctionPass]()
        for form in (Form.SEA, Form.LINEAR, Form.SSA):
            if form in present and form not in wanted.forms:
                run = next_conversion(form, wanted.forms)
                steps += [replace(each, forms=(form,)) for each in _FUNCTION_PASSES if each.run is run]
                present.add(Form.SSA)
        return steps


def edit_state(func: Function) -> tuple[int, int, Form]:
    """This changes whenever a built-in pass does anything to the function."""
    return func.version, func.next_id, func.form
