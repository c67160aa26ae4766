"""From what a user writes for a pipeline to the passes that it stands for."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol, TypeAlias, runtime_checkable

from irnb.driver.table import PASSES, PIPELINES
from irnb.passes.base import FunctionPass, ModulePass, Pass
from irnb.passes.scalar.rule_stage import join_rules
from irnb.support.diagnostics import Error, did_you_mean


@runtime_checkable
class MakesPass(Protocol):
    """A user's rule or decorated function."""

    def as_pass(self) -> Pass: ...


Pipeline: TypeAlias = "str | Pass | MakesPass | Iterable[str | Pass | MakesPass]"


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
        level = name.removeprefix("-").replace("O3", "O2")  # as users of gcc write it; O2 is all there is
        if level in PIPELINES:
            passes += resolve(PIPELINES[level])
        elif name in PASSES:
            passes.append(PASSES[name])
        else:
            names = [*PIPELINES, *PASSES]
            raise Error(
                f"unknown pass {name}", hint=did_you_mean(name, names) or "there are " + ", ".join(names)
            )
    return passes
