"""The magic's own line: options, and the passes, targets and views that they take."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from inspect import isfunction

from irnb import api
from irnb.codegen.target import TARGET_NAMES
from irnb.driver.table import PASSES, PIPELINES
from irnb.ir.module import Module
from irnb.notebook.editor.words import Spot, Word, plain
from irnb.notebook.magics.pass_names import labels, passes_named
from irnb.notebook.magics.table import MAGICS
from irnb.passes.base import Pass
from irnb.passes.options import describe, options_of, plain_name, spell_value
from irnb.rules.terms import Rule
from irnb.support.diagnostics import Error

_STEPS = r"(?:[\w-]+(?:<[^<>]*>)?,)*"
_LIST = re.compile(rf"(--[\w-]+)(?:=|\s+){_STEPS}$")
_OPTION = re.compile(
    rf"--passes(?:=|\s+){_STEPS}(?P<step>[\w-]+)<(?:[^<>]*[,;])?(?:(?P<owner>[\w-]+)\.)?(?P<set>\w+=)?$"
)


def header_words(magic: str, spot: Spot, namespace: Mapping[str, object]) -> Iterator[Word]:
    if magic != "kernel" and (within := _OPTION.search(spot.before)):
        yield from _option_words(within, namespace)
        return
    listed = _LIST.search(spot.before)
    match listed and listed[1]:
        case "--passes" | "--target" | "--view" as option if magic == "kernel":
            yield from _for_kernels(option)
        case "--passes":
            yield from (Word(each.name, "pass", describe(each)) for each in PASSES.values())
            yield from (
                Word(name, "pipeline", ", ".join(passes) or "No pass.") for name, passes in PIPELINES.items()
            )
            own = [
                name for name, value in namespace.items() if not name.startswith("_") and _holds_passes(value)
            ]
            yield from plain(own, "variable")
            rules = {label: rule for label, rule, _ in labels(namespace) if label not in own}
            yield from (Word(label, "rule", rule.text) for label, rule in rules.items())
        case "--target":
            yield from plain(["interp", *TARGET_NAMES], "target")
        case "--view":
            yield from _views()
        case _:
            for action in MAGICS[magic].options(magic)._actions:
                for flag in action.option_strings:
                    yield Word(flag, "option", action.help or "", str(action.metavar or ""))


def _option_words(within: re.Match[str], namespace: Mapping[str, object]) -> Iterator[Word]:
    """Between a step's < and >: its options, those of a pipeline's passes, or the functions to give one."""
    try:
        passes = {plain_name(each): each for each in passes_named(within["step"], namespace)}
    except Error:
        return
    if len(passes) > 1 and not within["owner"]:
        yield from (Word(name, "pass", describe(each)) for name, each in passes.items() if options_of(each))
        return
    for name, each in passes.items():
        for option in options_of(each).values() if within["owner"] in (None, name) else ():
            if not within["set"]:
                default = "FUNCTION" if option.takes_function else spell_value(option.default)
                yield Word(option.name, "option", option.help, f"= {default}")
            elif within["set"] == f"{option.name}=" and option.takes_function:
                yield from plain([key for key, value in namespace.items() if isfunction(value)], "variable")


def _for_kernels(option: str) -> list[Word]:
    from irnb.gpu.execute import TARGETS
    from irnb.gpu.rewrites.pipeline import PIPELINE
    from irnb.notebook.gpu.explorer import PANES

    if option == "--passes":
        return [Word(run.__name__, "pass", about) for run, about in PIPELINE]
    if option == "--view":
        return [Word(name, "view", about) for name, (_, about) in PANES.items()]
    return plain(TARGETS, "target")


def _holds_passes(value: object) -> bool:
    def is_pass(each: object) -> bool:
        return isinstance(each, Pass | Rule) or hasattr(type(each), "as_pass")

    if isinstance(value, list | tuple):
        return bool(value) and all(
            is_pass(each) or (isinstance(each, str) and each.partition("<")[0] in (*PASSES, *PIPELINES))
            for each in value
        )
    return is_pass(value)


def _views() -> Iterator[Word]:
    from irnb.notebook.explorer.panes import VIEW_NAMES, panes_of
    from irnb.notebook.explorer.session import Session

    about = {pane.id: pane.about for pane in panes_of(Session(api.trace(Module(), "dce")))}
    return (Word(name, "view", about.get(name, "")) for name in VIEW_NAMES)
