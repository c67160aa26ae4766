"""The part of `irnb.search` that changes the options of passes."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import Final

from irnb.passes.base import Pass
from irnb.passes.options import configure, options_of, plain_name, settings_of
from irnb.support.diagnostics import Error, did_you_mean
from irnb.support.names import listed

_FACTORS: Final = (1 / 4, 1 / 2, 2 / 3, 3 / 2, 2, 4, 8)


class Tuner:
    """`wanted` has names such as "inline" and "inline.threshold". None is every number and truth value."""

    def __init__(self, wanted: str | Sequence[str] | None, passes: Sequence[Pass]) -> None:
        self._wanted = None if wanted is None else listed(wanted)
        known = {
            name: None
            for each in passes
            for option in _scalable(each)
            for name in (plain_name(each), f"{plain_name(each)}.{option}")
        }
        for name in self._wanted or ():
            if name not in known:
                hint = did_you_mean(name, known) or f"there are {', '.join(known) or 'none'}"
                raise Error(f"the pipeline has no option {name} to tune", hint=hint)

    def tunable(self, order: Sequence[Pass]) -> list[tuple[int, str]]:
        """Each option that may change, with the position of its pass."""
        return [
            (n, option)
            for n, each in enumerate(order)
            for option in _scalable(each)
            if self._wanted is None or {plain_name(each), f"{plain_name(each)}.{option}"} & {*self._wanted}
        ]

    def mutate(self, order: list[Pass], random: Random) -> None:
        n, option = random.choice(self.tunable(order))
        value = settings_of(order[n]).get(option, options_of(order[n])[option].default)
        assert isinstance(value, int | float)
        order[n] = configure(order[n], {option: _scaled(value, random.choice(_FACTORS))})


def _scalable(each: Pass) -> list[str]:
    return [name for name, option in options_of(each).items() if isinstance(option.default, int | float)]


def _scaled(value: float, factor: float) -> float:
    """A truth value flips. A number keeps its sign, and zero can only grow."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return round((value or 1) * factor)
    return float(f"{(value or 1) * factor:.3g}")
