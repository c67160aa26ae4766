"""The options of a pass: parameters of its function, which a pipeline sets as in `inline<threshold=200>`.

    @with_options(threshold="The most instructions that a callee may add.")
    def inline_calls(module: Module, log: Log, threshold: int = 12) -> None: ...

An option has the type of its default. One whose default is None takes a Python function.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Final, TypeAlias, TypeVar

from irnb.passes.base import Log, Pass
from irnb.passes.policies import Policy
from irnb.support.diagnostics import Error, did_you_mean

Default: TypeAlias = bool | int | float | str | None
_Run = TypeVar("_Run", bound=Callable[..., None])
_KINDS: Final = {bool: "true or false", int: "a whole number", float: "a number", str: "a word"}


@dataclass(frozen=True, slots=True)
class Option:
    name: str
    default: Default
    help: str = ""

    @property
    def takes_function(self) -> bool:
        return self.default is None

    def read(self, text: str) -> object:
        """The value that a pipeline's text gives."""
        if isinstance(self.default, bool):
            return self.checked({"true": True, "false": False}.get(text.lower(), text))
        try:
            return self.checked(text if self.default is None else type(self.default)(text))
        except ValueError:
            return self.checked(text)

    def checked(self, value: object) -> object:
        """The value, as a plain one of the option's type."""
        match self.default, value:
            case None, _ if value is None or callable(value):
                return value
            case (bool(), bool()) | (str(), str()):
                return value
            case (bool(), _) | (_, bool()):
                pass
            case int(), Integral():
                return int(value)
            case float(), Real() if math.isfinite(value):
                return float(value)
        kind = _KINDS.get(type(self.default), "a Python function")
        raise Error(f"{self.name} takes {kind}, not {value!r}", hint=self.help)


def with_options(**helps: str) -> Callable[[_Run], _Run]:
    """Declare that these parameters of a pass's function are options, with a sentence of help for each."""

    def declare(run: _Run) -> _Run:
        parameters = inspect.signature(run).parameters
        vars(run)["options"] = {name: Option(name, parameters[name].default, helps[name]) for name in helps}
        return run

    return declare


def options_of(each: Pass) -> Mapping[str, Option]:
    options: Mapping[str, Option] = getattr(plain_run(each), "options", {})
    return options


def plain_name(each: Pass) -> str:
    """Its name without its settings."""
    return each.name.partition("<")[0] if settings_of(each) else each.name


def plain_run(each: Pass) -> Callable[..., None]:
    return each.run.run if isinstance(each.run, _Configured) else each.run


def settings_of(each: Pass) -> Mapping[str, object]:
    """The options that differ from their defaults."""
    return each.run.settings if isinstance(each.run, _Configured) else {}


def option_named(each: Pass, name: str) -> Option:
    options = options_of(each)
    if name not in options:
        hint = did_you_mean(name, options) or f"it has {', '.join(options) or 'none'}"
        raise Error(f"{plain_name(each)} has no option {name}", hint=hint)
    return options[name]


def configure(each: Pass, changes: Mapping[str, object]) -> Pass:
    """The pass with some options set. Its name spells them out, so traces and the memo tell it apart."""
    name, values = plain_name(each), dict(settings_of(each))
    for key, given in changes.items():
        values[key] = value = option_named(each, key).checked(given)
        if callable(value) and not isinstance(value, Policy):
            values[key] = Policy(value, name)
    settings = {
        key: values[key]
        for key, option in options_of(each).items()
        if values.get(key, option.default) != option.default
    }
    if not settings:
        return replace(each, name=name, run=plain_run(each))
    spelled = ",".join(f"{key}={spell_value(value)}" for key, value in settings.items())
    return replace(each, name=f"{name}<{spelled}>", run=_Configured(plain_run(each), settings))


def spell_value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def describe(each: Pass) -> str:
    """Its help, and then a line for each option."""
    lines = [
        f"{option.name}={'FUNCTION' if option.takes_function else spell_value(option.default)}  {option.help}"
        for option in options_of(each).values()
    ]
    return "\n".join([each.help, *([""] if lines else []), *map(str.rstrip, lines)])


@dataclass(frozen=True, slots=True, eq=False)
class _Configured:
    run: Callable[..., None]
    settings: Mapping[str, object]

    def __call__(self, subject: object, log: Log) -> None:
        self.run(subject, log, **self.settings)
