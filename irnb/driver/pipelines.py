"""From what a user writes for a pipeline to the passes that it stands for.

In text, commas or spaces part the steps. Options follow a step's name: `inline<threshold=200>`, or for
each such pass of a whole pipeline, `O2<inline.threshold=200,unroll.max_trips=4>`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Final, Protocol, TypeAlias, runtime_checkable

from irnb.driver.table import PASSES, PIPELINES
from irnb.passes.base import Pass
from irnb.passes.options import configure, option_named, plain_name, plain_run, settings_of
from irnb.passes.scalar.rule_stage import join_rules
from irnb.support.diagnostics import Error, Location, Source, did_you_mean


@runtime_checkable
class MakesPass(Protocol):
    """A user's rule or decorated function."""

    def as_pass(self) -> Pass: ...


Step: TypeAlias = str | Pass | MakesPass
Pipeline: TypeAlias = "Step | Iterable[Step]"

TEXT: Final = "<passes>"  # the name of the source that an error in a pipeline's text points into
# The path in `mine.py:name` may have spaces.
_STEP: Final = re.compile(
    r"(?P<name>[^,<\s][^,<]*\.py:[^,<\s]*|[^,<\s]+|(?=<))\s*(?:<(?P<options>[^<>]*)(?P<end>>?))?"
)
_SETTING: Final = re.compile(r"(?P<key>[^,;=\s]+)(?:\s*=\s*(?P<value>(?:[^,;]*[^,;\s])?))?")


def resolve(pipeline: Pipeline) -> list[Pass]:
    """The passes that "O2", "ssa,fold,dce", or a list of names and passes stands for."""
    return join_rules(map(_as_pass, _flatten(pipeline)))


def as_list(pipeline: Pipeline, settings: Mapping[str, object]) -> list[Step]:
    """One entry for each step: a built-in pass as its text, and a user's own as the object that was given.

    `settings` has, by the name of a pass, a dictionary of its options or a function for its `decide`.
    """
    steps = list(_flatten(pipeline))
    for name, given in settings.items():
        if not isinstance(given, Mapping) and not callable(given):
            raise Error(f"{name} takes a dictionary of its options or a decision function, not {given!r}")
        for n in _positions([_as_pass(each) for each in steps], name):
            steps[n] = configure(
                _as_pass(steps[n]), given if isinstance(given, Mapping) else {"decide": given}
            )
    return [each.name if isinstance(each, Pass) and is_built_in(each) else each for each in steps]


def is_our_pass(each: Pass) -> bool:
    row = PASSES.get(plain_name(each))
    return row is not None and row.run is plain_run(each)


def is_built_in(each: Pass) -> bool:
    """Whether it is ours and has no decision function, so that its name says all that it does."""
    return is_our_pass(each) and not any(map(callable, settings_of(each).values()))


def built_in(name: str) -> list[Pass]:
    level = name.removeprefix("-").replace("O3", "O2")  # as users of gcc write it; O2 is all there is
    if level in PIPELINES:
        return [PASSES[each] for each in PIPELINES[level]]
    if name in PASSES:
        return [PASSES[name]]
    names = [*PIPELINES, *PASSES]
    raise Error(f"unknown pass {name}", hint=did_you_mean(name, names) or "there are " + ", ".join(names))


def _no_function(name: str) -> object:
    raise Error(
        "a text cannot name a Python function",
        hint=f'give it as in irnb.pipeline("O2", inline={name or "policy"})',
    )


def read_pipeline(
    text: str,
    passes_named: Callable[[str], list[Pass]] = built_in,
    function_named: Callable[[str], object] = _no_function,
) -> list[Pass]:
    """The two functions say what names mean, since a cell and the command line have the user's own too."""
    source, passes = Source(TEXT, text.replace("\n", " ")), []
    for step in _STEP.finditer(text):
        with _at(source, step.span("name")):
            if not step["name"]:
                raise Error("options need a pass before them", hint="write them as in inline<threshold=200>")
            named = list(passes_named(step["name"]))
        if step["options"] is not None:
            if not step["end"]:
                with _at(source, step.span()):
                    raise Error(f"the options of {step['name']} lack their closing >")
            for setting in _SETTING.finditer(text, *step.span("options")):
                _apply(setting, named, source, function_named)
        passes += named
    return passes


def _apply(
    setting: re.Match[str], passes: list[Pass], source: Source, function_named: Callable[[str], object]
) -> None:
    owner, _, key = setting["key"].rpartition(".")
    with _at(source, setting.span("key")):
        if not owner and len(passes) != 1:
            raise Error(f"of which pass is {key} an option?", hint="write it as in O2<inline.threshold=200>")
        positions = _positions(passes, owner) if owner else [0]
        option = option_named(passes[positions[0]], key)
        if setting["value"] is None and not isinstance(option.default, bool):
            raise Error(f"{key} needs a value, after an =", hint=option.help)
    with _at(source, setting.span("value" if setting["value"] else 0)):
        text = "true" if setting["value"] is None else setting["value"]
        value = function_named(text) if option.takes_function else option.read(text)
        for n in positions:
            passes[n] = configure(passes[n], {key: value})


def _positions(passes: list[Pass], name: str) -> list[int]:
    """Python's keywords have no hyphens, so an underscore stands for one."""
    names = [plain_name(each) for each in passes]
    found = [n for n, each in enumerate(names) if each.replace("-", "_") == name.replace("-", "_")]
    if not found:
        raise Error(f"the pipeline has no pass {name}", hint=did_you_mean(name, names))
    return found


@contextmanager
def _at(source: Source, span: tuple[int, int]) -> Iterator[None]:
    try:
        yield
    except Error as error:
        at = Location(source, 1, span[0] + 1, span[1] - span[0])
        raise Error(
            each if each.location else replace(each, location=at) for each in error.diagnostics
        ) from None


def _flatten(pipeline: Pipeline) -> Iterator[Pass | MakesPass]:
    if isinstance(pipeline, str):
        yield from [PASSES[pipeline]] if pipeline in PASSES else read_pipeline(pipeline)
    elif isinstance(pipeline, Pass | MakesPass):
        yield pipeline
    elif isinstance(pipeline, Iterable):
        for item in pipeline:
            yield from _flatten(item)
    else:
        hint = (
            "decorate it with @irnb.function_pass" if callable(pipeline) else 'give "O2", "ssa,dce" or a list'
        )
        raise Error(f"{pipeline!r} is not a pass", hint=hint)


def _as_pass(step: Pass | MakesPass) -> Pass:
    return step if isinstance(step, Pass) else step.as_pass()
