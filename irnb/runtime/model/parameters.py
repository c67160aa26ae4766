"""`irnb.Model`: the numbers that describe a modelled processor."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Final

from irnb.support.diagnostics import Error, did_you_mean

# The cycles from an instruction's operands to its result, by the kind of instruction.
LATENCIES: Final = {
    "move": 0,
    "integer": 1,
    "multiply": 3,
    "divide": 14,
    "vector": 1,
    "vector_multiply": 4,
    "float": 3,
    "float_divide": 13,
    "sqrt": 18,
    "convert": 4,
}
PREDICTORS: Final = ("gshare", "bimodal", "static")
LEVELS: Final = ("l1", "l2", "l3")
MAX_LINES: Final = 1 << 22  # of all levels together
_MAX_LATENCY: Final = 100_000
_RANGES: Final = {
    **{f"{level}_size": (1, 1 << 30) for level in LEVELS},
    **{f"{level}_ways": (1, 1024) for level in LEVELS},
    **{f"{name}_latency": (0, _MAX_LATENCY) for name in (*LEVELS, "memory", "mispredict")},
    "line_size": (16, 4096),
    "predictor_size": (1, 1 << 20),
    "history": (0, 32),
    "width": (1, 16),
    "window": (1, 1024),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Model:
    """An out-of-order processor with three levels of data cache. Sizes are in bytes, latencies in cycles.

    `predictor_size` counts two-bit counters, and `history` the earlier branches that "gshare" mixes into
    their index. `width` instructions start in a cycle, and at most `window` are in flight. `latencies`
    needs only the kinds of instruction that are to differ from the defaults.
    """

    l1_size: int = 32 << 10
    l1_ways: int = 8
    l1_latency: int = 4
    l2_size: int = 512 << 10
    l2_ways: int = 8
    l2_latency: int = 14
    l3_size: int = 16 << 20
    l3_ways: int = 16
    l3_latency: int = 45
    memory_latency: int = 250
    line_size: int = 64
    prefetch: bool = True
    predictor: str = "gshare"
    predictor_size: int = 1 << 16
    history: int = 16
    mispredict_latency: int = 16
    width: int = 4
    window: int = 224
    latencies: Mapping[str, int] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            object.__setattr__(self, name, _in_range(name, getattr(self, name), least, most))
        for name in ("line_size", "predictor_size"):
            if getattr(self, name).bit_count() != 1:
                raise Error(f"{name} must be a power of two, not {getattr(self, name)}")
        self._check_caches()
        if not isinstance(self.prefetch, bool):
            raise Error(f"prefetch must be True or False, not {self.prefetch!r}")
        if self.predictor not in PREDICTORS:
            raise Error(f"unknown predictor {self.predictor}", hint="there are " + ", ".join(PREDICTORS))
        if not isinstance(self.latencies, Mapping):
            raise Error("latencies must be a dict", hint='write latencies={"divide": 40}')
        latencies = dict(LATENCIES)
        for kind, cycles in self.latencies.items():
            if kind not in LATENCIES:
                hint = did_you_mean(str(kind), LATENCIES) or "there are " + ", ".join(LATENCIES)
                raise Error(f"unknown kind of instruction {kind}", hint=hint)
            latencies[kind] = _in_range(f"the latency of {kind}", cycles, 0, _MAX_LATENCY)
        object.__setattr__(self, "latencies", latencies)

    def _check_caches(self) -> None:
        for level in LEVELS:
            size, ways = getattr(self, f"{level}_size"), getattr(self, f"{level}_ways")
            sets, rest = divmod(size, ways * self.line_size)
            if rest or sets.bit_count() != 1:
                raise Error(
                    f"{level}_size, {size}, is not a power of two of sets, each of {ways} lines"
                    f" of {self.line_size} bytes",
                    hint=f"make it {ways * self.line_size << max(0, sets.bit_length() - 1)},"
                    f" or change {level}_ways",
                )
        if self.l1_size + self.l2_size + self.l3_size > MAX_LINES * self.line_size:
            raise Error(f"the caches may have at most {MAX_LINES:,} lines in all")


def check_model(model: object) -> None:
    if model is not None and not isinstance(model, Model):
        raise Error(f"model must be an irnb.Model, not {model!r:.60}", hint="write model=irnb.Model()")


def _in_range(name: str, value: object, least: int, most: int) -> int:
    """A plain `int`, since a sweep over a field often gives NumPy's."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise Error(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)
