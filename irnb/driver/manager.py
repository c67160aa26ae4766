"""The pass manager: it runs passes on a module, and converts between forms where a pass needs it.

A trace takes the whole module through one pass after another. Otherwise each function goes through a
whole stretch of passes before the next one starts, so that several cores can share the functions.
Both orders give the same module.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Final

from irnb.analysis.alias import Aliases
from irnb.analysis.effects import ModuleEffects
from irnb.driver.frozen import Frozen, fingerprint, freeze, thaw
from irnb.driver.parallel import share_out
from irnb.driver.pipelines import Pipeline, is_built_in, is_our_pass, resolve
from irnb.driver.progress import Progress, part_of, reporting
from irnb.driver.round_trips import with_round_trip
from irnb.driver.table import PASSES
from irnb.ir.edit.edges import remove_unreachable
from irnb.ir.function import Form, Function
from irnb.ir.module import Module
from irnb.ir.origin.recipe import certify, intact_recipe
from irnb.passes.base import AliasPass, FunctionPass, Log, ModulePass, Pass
from irnb.passes.ssa.conversion import change_form, next_conversion
from irnb.passes.ssa.setjmp import DEMOTE, clobbered_by_longjmp

_FUNCTION_PASSES: Final = [each for each in PASSES.values() if isinstance(each, FunctionPass)]
_MIN_SHARED: Final = 12  # passes in a stretch, below which sending functions back takes longer than they do


def run_passes(module: Module, pipeline: Pipeline, progress: Progress | None = None) -> None:
    """Edit `module` in place, keeping no record. What only our own passes made is not verified again."""
    passes, recipe = resolve(pipeline), intact_recipe(module)
    was_verified = all(func.verified_version == func.version for func in module)
    PassManager(module).run_all(passes, progress)
    is_trusted = was_verified and all(map(is_built_in, passes)) and not os.environ.get("IRNB_CHECK")
    for func in module:
        func.analyses.clear()
        if is_trusted:
            func.verified_version = func.version
    certify(module, recipe, partial(run_passes, pipeline=passes))


class PassManager:
    """A built-in pass that found nothing to do in a function skips it until it is edited."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._idle_at: dict[tuple[str, Function], tuple[int, int, Form]] = {}
        self._effects: ModuleEffects | None = None  # for alias passes, while it is known to be true
        self._current: Pass | None = None  # the pipeline's pass that the steps being run belong to

    def run_all(self, passes: list[Pass], progress: Progress | None = None) -> None:
        passes, stretch, done = self._with_demotion(passes), list[FunctionPass | AliasPass](), 0

        def finish_stretch() -> None:
            nonlocal done
            if stretch:
                self._run_stretch(stretch, part_of(progress, done, len(stretch), len(passes)))
                done += len(stretch)
                stretch.clear()

        for each in passes:
            if isinstance(each, ModulePass) or not is_built_in(each):
                finish_stretch()
                if progress is not None:
                    progress(each.name, done / len(passes))
                for step in self._steps(each):
                    self.run(step, Log())
                done += 1
                continue
            if isinstance(each, AliasPass) and self._effects is None:
                finish_stretch()
                for func in self._module:
                    change_form(func, each.forms)
                self._summarize()
            stretch.append(each)
        finish_stretch()

    def schedule(self, passes: list[Pass]) -> Iterator[Pass]:
        """The passes, and the conversions between them. Each must be run before the next is asked for."""
        for each in self._with_demotion(passes):
            yield from self._steps(each)

    def run(self, each: Pass, log: Log) -> None:
        """One step, on the whole module."""
        if not is_built_in(each):
            self._idle_at.clear()  # a user's pass may have the name of ours
        is_watched = self._effects is not None and each is self._current and not is_our_pass(each)
        before = fingerprint(self._module) if is_watched else None
        if isinstance(each, ModulePass):
            each.run(self._module, log)
        else:
            if isinstance(each, AliasPass) and self._effects is None:
                self._summarize()
            for func in self._module:
                if func.form in each.forms:
                    self.run_on(func, each, log)
        if not is_built_in(each):
            self._idle_at.clear()  # and may edit without advancing a version
        # Our function passes keep what each function does. Any other pass may not.
        if _is_our_module_pass(each) or (is_watched and fingerprint(self._module) != before):
            self._effects = None

    def run_on(self, func: Function, each: FunctionPass | AliasPass, log: Log) -> None:
        if isinstance(each, AliasPass):
            assert self._effects is not None
            remove_unreachable(func)
            each.run(Aliases(func, self._effects), log)
            return
        before = edit_state(func)
        if self._idle_at.get((each.name, func)) != before:
            each.run(func, log)
            if edit_state(func) == before:
                self._idle_at[each.name, func] = before

    def _run_stretch(self, passes: Sequence[FunctionPass | AliasPass], progress: Progress | None) -> None:
        def here(functions: Sequence[Function], progress: Progress | None) -> list[Frozen | None]:
            log = Log()
            for func in reporting(functions, f"{passes[0].name} to {passes[-1].name}", progress):
                for each in passes:
                    change_form(func, each.forms)
                    self.run_on(func, each, log)
            return [None] * len(functions)

        def elsewhere(functions: Sequence[Function], progress: Progress | None) -> list[Frozen | None]:
            here(functions, progress)
            return [freeze(func) for func in functions]

        if len(passes) < _MIN_SHARED:
            here(list(self._module), progress)
            return
        for func, frozen in share_out(list(self._module), here, elsewhere, progress).items():
            if frozen is not None:
                thaw(replace(frozen, imported=func.imported), func)

    def _summarize(self) -> None:
        for func in self._module:
            remove_unreachable(func)
        self._effects = ModuleEffects(self._module)

    def _steps(self, each: Pass) -> Iterator[Pass]:
        self._current, conversions = each, self._conversions(each)
        if conversions and not is_our_pass(each):
            yield from with_round_trip(self._module, conversions, each)
        else:
            yield from [*conversions, each]

    def _with_demotion(self, passes: list[Pass]) -> list[Pass]:
        return [DEMOTE, *passes] if passes and self._has_values_across_setjmp() else passes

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


def _is_our_module_pass(each: Pass) -> bool:
    return isinstance(each, ModulePass) and is_our_pass(each)


def edit_state(func: Function) -> tuple[int, int, Form]:
    """This changes whenever a built-in pass does anything to the function."""
    return func.version, func.next_id, func.form
