"""Run passes as the pass manager does, but time, verify and keep what each one does."""

from __future__ import annotations

import copy
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from irnb.driver.frozen import ON_LINE, Content, Frozen, Key, declarations, freeze, thaw
from irnb.driver.manager import PassManager, edit_state, run_passes
from irnb.driver.memo import Memo, Surroundings
from irnb.driver.pipelines import Pipeline, is_built_in, resolve
from irnb.driver.trace import Snapshot, Step, Trace
from irnb.ir.checks.verifier import verify, verify_function
from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.ir.origin.recipe import Recipe, certify, intact_recipe
from irnb.passes.base import Change, FunctionPass, Log, Pass
from irnb.rules import builtin_rules
from irnb.support.diagnostics import Diagnostic, Error


def trace_passes(module: Module, pipeline: Pipeline, memo: Memo | None = None) -> Trace:
    """The passes run on a copy."""
    passes = resolve(pipeline)
    trace = Trace(module.copy(), [], pipeline=tuple(each.name for each in passes))
    if passes:
        builtin_rules()  # or reading them would count as the time of the first pass that folds
    tracer, recipe = _Tracer(module.copy(), memo), intact_recipe(module)
    result: Module | Snapshot = trace.original
    done: list[Pass] = []
    for each in tracer.manager.schedule(passes):
        before = tracer.rest, dict(tracer.functions)
        seconds, changes = tracer.run(each)
        done.append(each)
        if (tracer.rest, tracer.functions) != before or list(tracer.functions) != list(before[1]):
            result = Snapshot(tracer.rest, dict(tracer.functions), partial(_certify, recipe, tuple(done)))
        trace.passes.append(Step(each.name, result, seconds, tuple(changes), each.help))
    return trace


def _certify(recipe: Recipe | None, passes: Sequence[Pass], module: Module) -> None:
    certify(module, recipe, partial(run_passes, pipeline=passes))


@dataclass(frozen=True, slots=True)
class _Outcome:
    """What a pass made of a function. Its locations are given by their numbers in the pass's input."""

    content: Key[Content]
    locations: tuple[int, ...] | None  # None if the pass did nothing
    seconds: float
    changes: tuple[Change, ...]


class _Tracer:
    """`functions` holds each function as it now is, frozen, and `rest` all else of the module.

    Where the memo has the outcome of a pass, only the frozen function advances. The module's own is
    then `_stale`, and is thawed once a pass really has to run on it.
    """

    def __init__(self, module: Module, memo: Memo | None) -> None:
        self._module, self._memo = module, memo
        self.manager = PassManager(module)
        self.functions = {name: freeze(func) for name, func in module.functions.items()}
        self.rest = _without_functions(module)
        self._surroundings = Surroundings(module)
        self._stale: set[Function] = set()
        self._well_typed: set[Hashable] = set()

    def run(self, each: Pass) -> tuple[float, list[Change]]:
        """The seconds that it took, and what it changed."""
        if not (isinstance(each, FunctionPass) and is_built_in(each)):
            return self._run_on_module(each)
        outcomes = [self._advance(func, each) for func in self._module if func.form in each.forms]
        return sum(o.seconds for o in outcomes), [change for o in outcomes for change in o.changes]

    def _advance(self, func: Function, each: FunctionPass) -> _Outcome:
        if self._memo is None:
            return self._run_on(func, each)
        before = self.functions[func.name]
        key = (each.name, before.key, self._surroundings.of(before))
        outcome = self._memo.get(key)
        if not isinstance(outcome, _Outcome):
            outcome = self._run_on(func, each)
            if not any(ON_LINE in change.subject for change in outcome.changes):  # which would not move
                self._memo.put(key, outcome, before.size())
        elif outcome.locations is not None:
            locations = tuple([before.locations[n] for n in outcome.locations])
            self.functions[func.name] = Frozen(outcome.content, locations, before.imported)
            func.form = outcome.content.value.form  # by which the pass manager chooses conversions
            self._stale.add(func)
        return outcome

    def _run_on(self, func: Function, each: FunctionPass) -> _Outcome:
        self._refresh(func)
        before, state, log = self.functions[func.name], edit_state(func), Log(enabled=True)
        start = time.perf_counter()
        self.manager.run_on(func, each, log)
        seconds = time.perf_counter() - start
        if edit_state(func) == state:
            return _Outcome(before.key, None, seconds, tuple(log.changes))
        assert func.form in (before.content.form, each.gives), f"{each.name} gives another form than it says"
        _require_sound(each, verify_function(func, self._well_typed))
        after = self.functions[func.name] = freeze(func)
        number = {location: n for n, location in enumerate(before.locations)}
        return _Outcome(after.key, tuple([number[at] for at in after.locations]), seconds, tuple(log.changes))

    def _run_on_module(self, each: Pass) -> tuple[float, list[Change]]:
        """This is never remembered: a module pass may read anything, and a user's may do anything."""
        module, log = self._module, Log(enabled=True)
        for func in module:
            self._refresh(func)
        states = {func: edit_state(func) for func in module.functions.values()}
        declared = declarations(module)
        start = time.perf_counter()
        self.manager.run(each, log)
        seconds = time.perf_counter() - start
        if is_built_in(each) and declarations(module) == declared:
            for func in module:
                if edit_state(func) != states[func]:
                    self._keep_edited(func, each)
        else:
            _require_sound(each, verify(module))
            self.functions = {name: freeze(func) for name, func in module.functions.items()}
            if declarations(module) != declared:
                self.rest, self._surroundings = _without_functions(module), Surroundings(module)
                self._well_typed.clear()
        return seconds, log.changes

    def _keep_edited(self, func: Function, culprit: Pass) -> None:
        """A function that has been verified before, in the same surroundings, is sound."""
        frozen = self.functions[func.name] = freeze(func)
        key = ("sound", frozen.key, self._surroundings.of(frozen))
        if self._memo is None or self._memo.get(key) is None:
            _require_sound(culprit, verify_function(func, self._well_typed))
            if self._memo is not None:
                self._memo.put(key, True, frozen.size())

    def _refresh(self, func: Function) -> None:
        if func in self._stale:
            self._stale.remove(func)
            thaw(self.functions[func.name], func)


def _require_sound(culprit: Pass, problems: list[Diagnostic]) -> None:
    if problems:
        raise Error([Diagnostic(f"the pass {culprit.name} left the module unsound"), *problems])


def _without_functions(module: Module) -> Module:
    shell = copy.copy(module)
    shell.functions = {}
    return shell.copy()
