"""The inputs on which two functions or the sides of a rule differ, and how that is put in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Final

from irnb.ir.origin.source_types import Array, Integer, Record, SourceType, members
from irnb.ir.origin.source_values import format_value
from irnb.ir.semantics.meaning import POISON
from irnb.support.diagnostics import Location

_BYTES_IN_A_LINE: Final = 16
_MAX_BYTES: Final = 64  # of a larger object, lines of zeros are left out
_MAX_STEPS: Final = 120
_MAX_COLUMN: Final = 64  # in text, a longer instruction pushes its value to the right


@dataclass(frozen=True, slots=True)
class Pointer:
    """A pointer, shown by its object."""

    object: str
    offset: int

    def __repr__(self) -> str:
        return f"{self.object}{self.offset:+}".removesuffix("+0")


@dataclass(frozen=True, slots=True)
class Region:
    """An object as it is on entry. A cell is a byte, which may be poison, or a byte of a `Pointer`.

    `reading` gives its contents in the type that the source has for them. It has an `address` where
    that may matter.
    """

    name: str
    cells: tuple[object, ...]
    is_constant: bool = False
    reading: str = ""
    address: int | None = None

    @property
    def title(self) -> str:
        size = "1 byte" if len(self.cells) == 1 else f"{len(self.cells)} bytes"
        place = "" if self.address is None else f" at {self.address:#x}"
        return f"{self.name}, {size}{place}" + (", constant" if self.is_constant else "")

    def lines(self) -> list[str]:
        """A hex dump, in which a poison byte is `??` and a pointer stands in brackets."""
        size, lines = len(self.cells), []
        for start in range(0, size, _BYTES_IN_A_LINE):
            cells = self.cells[start : start + _BYTES_IN_A_LINE]
            if size <= _MAX_BYTES or any(cell != 0 for cell in cells):
                lines.append((f"+{start}: " if size > _BYTES_IN_A_LINE else "") + " ".join(_dumped(cells)))
        if len(lines) * _BYTES_IN_A_LINE < size:
            lines.append("all other bytes are 00" if lines else "all 00")
        return [*lines, self.reading] if self.reading else lines


def _dumped(cells: Sequence[object]) -> Iterator[str]:
    for cell, alike in groupby(cells):
        if isinstance(cell, Pointer):
            yield f"[{cell}]"
        else:
            text = f"{cell:02x}" if isinstance(cell, int) else "??" if cell is POISON else str(cell)
            yield from (text for _ in alike)


@dataclass(frozen=True, slots=True)
class BrokenPromise:
    """A flag, attribute or piece of metadata of the second function that does not hold."""

    promise: str
    location: Location | None

    def __str__(self) -> str:
        return f"{self.promise} does not hold" + (f" at {self.location}" if self.location else "")


@dataclass(frozen=True, slots=True)
class Executed:
    """An instruction that ran, as it was written, and its value, which `shown` spells in its type."""

    text: str
    value: object
    shown: str
    location: Location | None = None
    is_to_blame: bool = False  # it breaks a flag, or is undefined


@dataclass(frozen=True, slots=True)
class Counterexample:
    """Inputs, by name, and what came of them before and after the change.

    `before` and `after` are results where those differ, and otherwise say what happened. `steps`
    has the instructions that each side ran.
    """

    inputs: dict[str, object]
    before: object
    after: object
    note: str = ""
    broken: BrokenPromise | None = field(default=None, kw_only=True, compare=False)
    memory: tuple[Region, ...] = field(default=(), kw_only=True, compare=False, repr=False)
    steps: tuple[tuple[Executed, ...], tuple[Executed, ...]] = field(
        default=((), ()), kw_only=True, compare=False, repr=False
    )
    _types: dict[str, SourceType] = field(default_factory=dict, kw_only=True, compare=False, repr=False)
    _result_type: SourceType | None = field(default=None, kw_only=True, compare=False, repr=False)

    def shown_arguments(self) -> dict[str, str]:
        """The inputs, without those that only say what `memory` holds."""
        objects = {region.name for region in self.memory}
        shown = {}
        for name, value in self.inputs.items():
            if name in objects and name in self._types and isinstance(value, bytearray):
                value = Pointer(name, 0)
            if isinstance(value, Pointer) and name in self._types:
                where = value.object if value.object.startswith("@") else f"object {value.object}"
                shown[_spelled(name)] = f"offset {value.offset} in {where}"
            elif name in self._types or not self.memory:
                shown[_spelled(name)] = show_fully(value, self._types.get(name))
        return shown

    def shown_results(self) -> tuple[str, str]:
        before, after = (
            "it returns" if each is None else show_fully(each, self._result_type)
            for each in (self.before, self.after)
        )
        return before, after

    def shown_steps(self, side: int) -> list[Executed]:
        """The middle of a long run is left out."""
        steps, half = list(self.steps[side]), _MAX_STEPS // 2
        if len(steps) > _MAX_STEPS + 1:
            middle = [each for each in steps[half:-half] if each.is_to_blame][:1]
            gap = Executed(f"... {len(steps) - 2 * half - len(middle)} more", None, "")
            steps[half:-half] = [gap, *middle]
        return steps

    @property
    def remark(self) -> str:
        return "; ".join(str(part) for part in (self.note, self.broken) if part)

    def __str__(self) -> str:
        given = [
            f"{_spelled(n)} = {show_fully(value, self._types.get(n))}" for n, value in self.inputs.items()
        ]
        before, after = self.shown_results()
        text = f"with {', '.join(given) or 'no inputs'}, before: {before}, after: {after}"
        return text + (f" ({self.remark})" if self.remark else "")

    def explain(self) -> str:
        before, after = self.shown_results()
        outcome = [f"before: {before}", f"after:  {after}", *filter(None, [self.remark])]
        if self.broken and self.broken.location:
            outcome += self.broken.location.excerpt()
        sections = {
            "inputs": [f"{name} = {text}" for name, text in self.shown_arguments().items()],
            "memory": [
                line for each in self.memory for line in (each.title, *("  " + x for x in each.lines()))
            ],
            "outcome": outcome,
            "before": _aligned(self.shown_steps(0)),
            "after": _aligned(self.shown_steps(1)),
        }
        return "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)


def _spelled(name: str) -> str:
    return f"%{name}" if name.isdigit() else name


def _aligned(steps: list[Executed]) -> list[str]:
    width = max((len(each.text) for each in steps if len(each.text) <= _MAX_COLUMN), default=0)
    lines = []
    for each in steps:
        number = each.location.line if each.location else ""
        value = f"  ; {each.shown}" if each.shown else ""
        lines.append(f"{number:>4} {'>' if each.is_to_blame else ' '} {each.text:<{width}}{value}".rstrip())
    return lines


def show(value: object, type_: SourceType | None = None) -> str:
    if isinstance(value, bytes | bytearray):
        return f"bytes [{value[:32].hex(' ')}{' ...' if len(value) > 32 else ''}]"
    return "None" if value is None else format_value(value, type_)


def show_fully(value: object, type_: SourceType | None) -> str:
    """Where an integer reads differently with the other sign, that follows: `-1 (unsigned 255)`."""
    text = show(value, type_)
    for sign in ("unsigned", "signed"):
        if (other := show(_read_as(sign, value, type_), type_)) != text:
            return f"{text} ({sign} {other})"
    return text


def _read_as(sign: str, value: object, type_: SourceType | None) -> object:
    if isinstance(value, tuple) and isinstance(type_, Array | Record):
        pairs = zip(value, members(type_), strict=False)
        return tuple(each if member.width else _read_as(sign, each, member.type) for each, member in pairs)
    if type(value) is not int or not isinstance(type_, Integer):
        return value
    unsigned = value % (1 << type_.bits)
    is_negative = sign == "signed" and unsigned >= 1 << type_.bits - 1
    return unsigned - (1 << type_.bits) if is_negative else unsigned
