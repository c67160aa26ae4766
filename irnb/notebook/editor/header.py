"""The magic's own line: options, and the passes, targets and views that they take."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from irnb import api
from irnb.codegen.target import TARGET_NAMES
from irnb.driver.table import PASSES, PIPELINES
from irnb.ir.module import Module
from irnb.notebook.editor.words import Spot, Word, plain
from irnb.notebook.magics.pass_names import labels
from irnb.notebook.magics.table import MAGICS
from irnb.passes.base import FunctionPass, ModulePass
from irnb.rules.terms import Rule

_LIST = re.compile(r"(--[\w-]+)(?:=|\s+)(?:[\w-]+,)*$")


def header_words(magic: str, spot: Spot, namespace: Mapping[str, object]) -> Iterator[Word]:
    listed = _LIST.search(spot.before)
    match listed and listed[1]:
        case "--passes" | "--target" | "--view" as option if magic == "kernel":
            yield from _for_kernels(option)
        case "--passes":
            yield from (Word(each.name, "pass", each.help) for each in PASSES.values())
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
        return isinstance(each, FunctionPass | ModulePass | Rule) or hasattr(type(each), "as_pass")

    if isinstance(value, list | tuple):
        return bool(value) and all(
            is_pass(each) or (isinstance(each, str) and each in PASSES) for each in value
        )
    return is_pass(value)


def _views() -> Iterator[Word]:
    from irnb.notebook.explorer.panes import VIEW_NAMES, panes_of
    from irnb.notebook.explorer.session import Session

    about = {pane.id: pane.about for pane in panes_of(Session(api.trace(Module(), "dce")))}
    return (Word(name, "view", about.get(name, "")) for name in VIEW_NAMES)
