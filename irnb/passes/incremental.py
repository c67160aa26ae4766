"""Optimizing and tracing copies of a module, with the work on unchanged functions recalled.

The passes see stand-ins for locations, which name a function and a position in it. So a result
does not depend on where its lines are, nor on where those of its inlined callees are.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from irnb.ir.cache import STORE
from irnb.ir.clone import copy_function, empty_twin
from irnb.ir.content import Declarations
from irnb.ir.deferred import (
    Body,
    Deferred,
    Locations,
    exchanged,
    is_worth_caching,
    key_of,
    parts_of,
    stand_ins,
    take_apart,
)
from irnb.ir.diagnostics import Error
from irnb.ir.function import Function
from irnb.ir.history import History, recall
from irnb.ir.module import Module
from irnb.ir.verifier import verify_function
from irnb.passes.base import Pass
from irnb.passes.manager import Pipeline, Trace, identity_of, record_steps, resolve, run_passes


def optimize(module: Module, pipeline: Pipeline) -> Module:
    first, rest = _split(module, resolve(pipeline))
    result = None
    if first:
        with suppress(Error):  # it would point at stand-ins, so it is raised again below
            run = _Run(module, logs=False)
            run_passes(run.working, first)
            result = run.finish()
    if result is None:
        result, rest = module.copy(), first + rest
    run_passes(result, rest)
    return result


def trace(module: Module, pipeline: Pipeline) -> Trace:
    """Run the passes on a copy, keeping the module after each, and verifying it."""
    first, rest = _split(module, resolve(pipeline))
    record = Trace(module.copy(), [])
    working = None
    if first:
        with suppress(Error):
            run = _Run(module, logs=True)
            record_steps(record, run.working, first, run.snapshot)
            if not rest:
                return record
            working = run.finish()
    if working is None:
        record.steps.clear()
        working, rest = module.copy(), first + rest
    record_steps(record, working, rest)
    return record


def _split(module: Module, passes: list[Pass]) -> tuple[list[Pass], list[Pass]]:
    """A user's Python may do anything, so the cache stops before the first pass that is made of it."""
    count = next((n for n, each in enumerate(passes) if identity_of(each) is None), len(passes))
    count *= is_worth_caching(module)
    return passes[:count], passes[count:]


class _Run:
    """`working` is a copy of the module, in which each function has a history."""

    def __init__(self, module: Module, logs: bool) -> None:
        self._input, self.working, scope = module, empty_twin(module), empty_twin(module)
        self._locations: dict[str, Locations] = {}
        declarations = Declarations(module)
        for name, func in module.functions.items():
            if func.is_external:
                scope.functions[name] = func.copy(self.working)
                continue
            body, locations = parts_of(func)
            self._locations[name] = locations
            scope.functions[name] = twin = Deferred(self.working, body, stand_ins(name, locations))
            key = key_of(body, locations, declarations), logs
            History(twin, STORE.number(key, 2 + body.size // 50), scope)
        self.working.functions = dict(scope.functions)

    def snapshot(self, culprit: Pass, working: Module) -> Module:
        return self._result(_verified_copy, exact=False)

    def finish(self) -> Module:
        """The result, which uses up `working`."""
        result = self._result(take_apart, exact=True)
        for func in self.working:
            vars(func)["history"] = None
        return result

    def _result(self, take: Callable[[Function], tuple[Body, Locations]], exact: bool) -> Module:
        result, before = empty_twin(self.working), self._input
        assert result.globals.items() <= before.globals.items(), "a cached pass changed a global"
        for name, func in self.working.functions.items():
            old = before.functions[name]
            assert (func.signature, func.attributes) == (old.signature, old.attributes), (
                "a cached pass changed a declaration"
            )
            if func.is_external:
                result.functions[name] = func.copy(result)
                continue
            body, places = recall(func, take, partial(take, func), lambda parts: parts[0].weight)
            result.functions[name] = Deferred(result, body, exchanged(places, self._locations), exact)
        return result


def _verified_copy(func: Function) -> tuple[Body, Locations]:
    if problems := verify_function(func):
        raise Error(problems)
    return take_apart(copy_function(func, func.module))
