"""What a name in `--passes` means: a built-in, a variable, or a rule's label, and never two of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Final, cast

from irnb.driver.pipelines import TEXT, MakesPass, Pipeline, read_pipeline, resolve
from irnb.driver.table import PASSES, PIPELINES
from irnb.frontend.hints import with_odd_character
from irnb.notebook.magics.cells import Cell
from irnb.passes.base import Pass
from irnb.research.rules import Rules
from irnb.support.diagnostics import Diagnostic, Error, did_you_mean

# The variable that keeps, by label, the rules of `%%rule` cells that have no name.
_UNNAMED: Final = "_irnb_rules"


@dataclass(frozen=True, slots=True)
class _Meaning:
    """`owner` is the Python expression by which a user can delete it."""

    description: str
    value: object
    owner: str = ""


def remember_labels(variables: MutableMapping[str, object], rules: Rules, name: str | None) -> None:
    """Note that a `%%rule` cell has run. It supersedes unnamed cells' rules that are called the same."""
    labelled = rules.labelled()
    kept = {label: each for label, each in _unnamed(variables).items() if label not in (*labelled, name)}
    variables[_UNNAMED] = kept | labelled if name is None else kept


def labels(variables: Mapping[str, object]) -> Iterator[tuple[str, Rules, str | None]]:
    """Each label, its rule, and the variable that holds that rule, if any does."""
    for label, rule in _unnamed(variables).items():
        yield label, rule, None
    for name, value in variables.items():
        if isinstance(value, Rules) and not name.startswith("_"):  # IPython keeps old results in those
            for label, rule in value.labelled().items():
                yield label, rule, name


def passes_written(text: str, cell: Cell) -> list[Pass]:
    """The passes of `--passes`, with each mistake located on the magic's line."""
    variables = cell.shell.user_ns
    try:
        return read_pipeline(
            text, partial(passes_named, variables=variables), partial(_function_named, variables=variables)
        )
    except Error as error:
        raise Error(_in_cell(each, text, cell) for each in error.diagnostics) from None


def _in_cell(mistake: Diagnostic, text: str, cell: Cell) -> Diagnostic:
    at = mistake.location
    if at is None or at.source.name != TEXT:
        return mistake
    whole, word = cell.at(text), text[at.column - 1 :][: at.length]
    # Spaces after commas are gone from the text, which may then not be found on the line.
    there = (
        cell.at(word)
        if whole is cell.header
        else replace(whole, column=whole.column + at.column - 1, length=at.length)
    )
    return with_odd_character(replace(mistake, location=there))


def _function_named(name: str, variables: Mapping[str, object]) -> object:
    if name not in variables:
        functions = [each for each, value in variables.items() if callable(value)]
        raise Error(f"the notebook has no function {name}", hint=did_you_mean(name, functions))
    return variables[name]


def passes_named(name: str, variables: Mapping[str, object]) -> list[Pass]:
    meanings = _meanings(name, variables)
    if not meanings:
        raise _unknown(name, variables)
    first, *others = meanings
    if rivals := [other.description for other in others if not _are_alike(first.value, other.value)]:
        owners = " or ".join(f"del {each.owner}" for each in meanings if each.owner)
        hint = f"define yours under another name, and run {owners}"
        raise Error(f"{name} could mean {' or '.join([first.description, *rivals])}", hint=hint)
    return resolve(cast("Pipeline", first.value))


def _unnamed(variables: Mapping[str, object]) -> dict[str, Rules]:
    return cast("dict[str, Rules]", variables.get(_UNNAMED, {}))


def _meanings(name: str, variables: Mapping[str, object]) -> list[_Meaning]:
    found = []
    if name in PASSES:
        found.append(_Meaning(f"the built-in pass {name}", PASSES[name]))
    elif name.removeprefix("-") in PIPELINES:
        found.append(_Meaning(f"the built-in pipeline {name}", name))
    if _holds_passes(held := variables.get(name)):
        what = "rule" if isinstance(held, Rules) else "pipeline" if _is_sequence(held) else "pass"
        found.append(_Meaning(f"your {what} in the variable {name}", held, name))
    for label, rule, holder in labels(variables):
        if label == name and holder != name:
            where = "a %%rule cell without a name" if holder is None else f"the variable {holder}"
            found.append(
                _Meaning(f"your rule labelled {name} in {where}", rule, holder or f"{_UNNAMED}[{name!r}]")
            )
    return found


def _is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple | str)


def _holds_passes(value: object) -> bool:
    """Any other variable, such as a module called `ssa`, is no rival of a pass with that name."""
    if isinstance(value, Pass | MakesPass):
        return not isinstance(value, type)
    if isinstance(value, list | tuple) and any(isinstance(each, MakesPass) for each in value):
        return True  # if a rule in it is refuted, using it says so
    try:
        if _is_sequence(value):
            resolve(cast("Pipeline", value))
            return True
    except (Error, RecursionError):
        pass
    return False


def _are_alike(a: object, b: object) -> bool:
    return a.acts_like(b) if isinstance(a, Rules) and isinstance(b, Rules) else a is b


def _unknown(name: str, variables: Mapping[str, object]) -> Error:
    if name in variables:
        hint = "decorate it with @irnb.function_pass" if callable(variables[name]) else ""
        return Error(f"the variable {name} holds no pass, rule or list of them", hint=hint)
    own = [each for each in variables if not each.startswith("_")] + [each[0] for each in labels(variables)]
    hint = did_you_mean(name, [*PIPELINES, *PASSES, *own]) or f"there are {', '.join(PASSES)}"
    return Error(f"unknown pass {name}", hint=hint)
