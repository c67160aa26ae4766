"""The one driver of passes: it converts between forms, times, records and checks."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeAlias, runtime_checkable

from irnb.ir.checks.verifier import verify
from irnb.ir.function import Form, Function
from irnb.ir.module import Module
from irnb.ir.origin.recipe import certify, intact_recipe
from irnb.passes.base import Change, FunctionPass, Log, ModulePass, Pass
from irnb.passes.pipelines import PASSES, PIPELINES
from irnb.passes.scalar.rule_stage import join_rules
from irnb.passes.ssa.setjmp import DEMOTE, endangered
from irnb.rules import builtin_rules
from irnb.support.diagnostics import Diagnostic, Error, did_you_mean


@runtime_checkable
class MakesPass(Protocol):
    """A user's rule or decorated function."""

    def as_pass(self) -> Pass: ...


Pipeline: TypeAlias = "str | Pass | MakesPass | Iterable[str | Pass | MakesPass]"
Progress: TypeAlias = Callable[[str, float], None]  # what is starting, and the fraction done so far


@dataclass(frozen=True, slots=True)
class Step:
    """One pass of a trace, and the module as that pass left it."""

    name: str
    module: Module
    seconds: float
    changes: tuple[Change, ...]

    def __repr__(self) -> str:
        return f"<step {self.name}: {len(self.changes)} changes>"


@dataclass(frozen=True, slots=True)
class Trace:
    """The module as it came in, and after each pass."""

    original: Module
    steps: list[Step]

    @property
    def module(self) -> Module:
        return self.steps[-1].module if self.steps else self.original

    def __repr__(self) -> str:
        rows = [f"{'input':<14}{self.original.size():>7} instructions"]
        rows += [
            f"{s.name:<14}{s.module.size():>7} instructions{len(s.changes):>7} changes" for s in self.steps
        ]
        return "\n".join(rows)


def resolve(pipeline: Pipeline) -> list[Pass]:
    """The passes that "O2", "ssa,fold,dce", or a list of names and passes stands for."""
    if isinstance(pipeline, MakesPass):
        return [pipeline.as_pass()]
    if isinstance(pipeline, FunctionPass | ModulePass):
        return [pipeline]
    if not isinstance(pipeline, Iterable):
        hint = (
            "decorate it with @irnb.function_pass" if callable(pipeline) else 'give "O2", "ssa,dce" or a list'
        )
        raise Error(f"{pipeline!r} is not a pass", hint=hint)
    if not isinstance(pipeline, str):
        return join_rules(each for item in pipeline for each in resolve(item))
    passes: list[Pass] = []
    for name in pipeline.replace(",", " ").split():
        if name in ("O3", "-O3"):  # as a C compiler's users write it; O2 is all that there is
            passes += resolve("O2")
        elif name.removeprefix("-") in PIPELINES:
            passes += resolve(PIPELINES[name.removeprefix("-")])
        elif name in PASSES:
            passes.append(PASSES[name])
        else:
            names = [*PIPELINES, *PASSES]
            raise Error(
                f"unknown pass {name}", hint=did_you_mean(name, names) or "there are " + ", ".join(names)
            )
    return passes


def run_passes(module: Module, pipeline: Pipeline, progress: Progress | None = None) -> None:
    """Edit `module` in place, keeping no record."""
    passes, driver = resolve(pipeline), _Driver(module)
    recipe, again = intact_recipe(module), partial(run_passes, pipeline=passes)
    passes = _with_demotion(module, passes)
    for number, each in enumerate(passes):
        if progress is not None:
            progress(each.name, number / len(passes))
        for step in (*_conversions(module, each), each):
            driver.apply(step, Log())
    certify(module, recipe, again)


def trace(module: Module, pipeline: Pipeline) -> Trace:
    """Run the passes on a copy, keeping the module after each, and verifying it."""
    passes, record, module = resolve(pipeline), Trace(module.copy(), []), module.copy()
    if passes:
        builtin_rules()  # or reading them would count as the time of the first pass that folds
    driver, recipe = _Driver(module), intact_recipe(module)
    done: list[Pass] = []
    for each in _with_demotion(module, passes):
        for step in (*_conversions(module, each), each):
            log, before, start = Log(enabled=True), _stamp(module), time.perf_counter()
            driver.apply(step, log)
            seconds = time.perf_counter() - start
            after = record.module if _stamp(module) == before else _checked_copy(step, module)
            done.append(step)
            if after is not record.module:
                certify(after, recipe, partial(run_passes, pipeline=tuple(done)))
            record.steps.append(Step(step.name, after, seconds, tuple(log.changes)))
    return record


def _with_demotion(module: Module, passes: list[Pass]) -> list[Pass]:
    """No pass knows of the edge from a longjmp, so what depends on that edge goes to memory first."""
    has_setjmp = any("returns_twice" in func.attributes for func in module.functions.values())
    return [DEMOTE, *passes] if passes and has_setjmp and any(map(endangered, module)) else passes


def _checked_copy(culprit: Pass, module: Module) -> Module:
    if problems := verify(module):
        raise Error([Diagnostic(f"the pass {culprit.name} left the module unsound"), *problems])
    return module.copy()


def convert(func: Function, forms: Sequence[Form]) -> None:
    """Bring one function into one of `forms`, in place, for a back end or a writer."""
    if endangered(func):
        _convert(func, DEMOTE.forms)
        DEMOTE.run(func, Log())
    _convert(func, forms)


def _convert(func: Function, forms: Sequence[Form]) -> None:
    while (step := _conversion(func.form, forms)) is not None:
        step.run(func, Log())


def _stamp(module: Module) -> object:
    return list(module.globals.values()), [
        (f, f.version, f.form, f.attributes) for f in module.functions.values()
    ]


def _conversion(form: Form, forms: Sequence[Form]) -> FunctionPass | None:
    """The next step from `form` towards `forms`. Every way leads through SSA."""
    if form in forms:
        return None
    if form is Form.SSA:
        name = "float" if forms[0] is Form.SEA else "out-of-ssa"
    else:
        name = "gcm" if form is Form.SEA else "ssa"
    step = PASSES[name]
    assert isinstance(step, FunctionPass)
    return step


def _conversions(module: Module, wanted: Pass) -> list[FunctionPass]:
    """The passes that bring every function into a form that `wanted` takes."""
    present, steps = {func.form for func in module}, []
    for form in (Form.SEA, Form.LINEAR, Form.SSA):
        if form in present and (step := _conversion(form, wanted.forms)) is not None:
            steps.append(FunctionPass(step.name, (form,), step.run, step.help))
            present.add(Form.SSA)
    return steps


class _Driver:
    """A built-in pass that found nothing to do in a function skips it until it is edited."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._left_as: dict[tuple[str, Function], tuple[int, Form]] = {}

    def apply(self, each: Pass, log: Log) -> None:
        is_built_in = PASSES.get(each.name) is each
        if each.name not in PASSES or PASSES[each.name].run is not each.run:
            self._left_as.clear()  # a user's pass may edit without advancing a version
        if isinstance(each, ModulePass):
            each.run(self._module, log)
            return
        for func in self._module:
            state = (func.version, func.form)
            if func.form in each.forms and not (
                is_built_in and self._left_as.get((each.name, func)) == state
            ):
                each.run(func, log)
                if is_built_in and (func.version, func.form) == state:
                    self._left_as[each.name, func] = state
