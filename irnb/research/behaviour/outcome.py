"""What "the same behaviour" means, for run lines, blame, reduce, fuzz, compare, search and the prover.

A run may replace another if it ends alike, with the same result, prints the same on both streams, and
leaves the same in files and in the memory that its caller can reach. Poison may become anything.

The language also leaves open frozen bits, NaN payloads, addresses, clocks and fast math. Their effects
are found by running the first program again with other choices. Only the very fields, bytes and words that
change are unspecified: if it prints `at 0x10040: 7` and then `at 0x7f20: 7`, the 7 must still be there.
"""

from __future__ import annotations

import math
import os
import re
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TypeAlias

from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Terminator
from irnb.ir.module import Module
from irnb.ir.semantics.meaning import POISON
from irnb.ir.unsupported import UNSUPPORTED
from irnb.ir.values import Symbol
from irnb.research.behaviour.nondeterminism import variations
from irnb.research.counterexample import show
from irnb.runtime.process import stop_message
from irnb.support.diagnostics import Trap

Contrast: TypeAlias = tuple[object, object]  # one thing, as it was and as it is

_SIGNED_NAN = re.compile(r"-(?=nan|NAN)")
_LINES = re.compile(r".*\n|.+")
_WORDS = re.compile(r"[-+]?\w(?:[\w.]|(?<=\de)[-+])*|\(nil\)|\S")
_FLOATS = (struct.Struct("<f"), struct.Struct("<d"))
_SHOWN = 80  # characters of a line


@dataclass(frozen=True, slots=True)
class Bits:
    """A value of a byte type of which some bits are poison."""

    width: int
    bits: int
    poison: int

    def __repr__(self) -> str:
        digits = ["?" if self.poison >> n & 1 else str(self.bits >> n & 1) for n in range(self.width)]
        return "0b" + "".join(reversed(digits))


def byte_value(width: int, bits: int, poison: int) -> object:
    """A value of a byte type, as a number, as `POISON`, or as `Bits` if only some of it is poison."""
    if not poison:
        return bits
    return POISON if poison == (1 << width) - 1 else Bits(width, bits, poison)


def has_poison(value: object) -> bool:
    return any(map(has_poison, value)) if isinstance(value, tuple) else value is POISON


@dataclass(frozen=True, slots=True)
class Outcome:
    """All that can be seen of a run.

    `trap` is the message of a `trap` that ran; `fault` is any other way of not finishing. With
    `exited`, the value is the status that `exit` was given. `memory` has an entry for each byte.
    """

    value: object = None
    stdout: str = ""
    memory: Mapping[str, Sequence[object]] = field(default_factory=dict)
    trap: str | None = None
    fault: str | None = None
    calls: Sequence[str] = ()  # of external functions that nothing defines
    stderr: str = ""
    files: Mapping[str, bytes] = field(default_factory=dict)
    exited: bool = False

    @property
    def ending(self) -> object:
        if self.exited:
            return f"exit({self.value})"
        return self.fault or (self.value if self.trap is None else f"a trap: {self.trap}")

    def contrast(self, after: Outcome, others: Sequence[Outcome] = ()) -> Contrast | None:
        """The first thing that differs, unless `after` refines this outcome.

        `others` are outcomes of this same program under other choices.
        """
        if self.fault is not None:
            return None
        return next(_differences([self, *others], after), None)

    def complaint(self, after: Outcome, others: Sequence[Outcome] = ()) -> str | None:
        pair = self.contrast(after, others)
        return pair and f"before: {show(pair[0])}; after: {show(pair[1])}"


def _differences(samples: Sequence[Outcome], after: Outcome) -> Iterator[Contrast]:
    before = samples[0]
    if not _may_end(samples, after):
        yield before.ending, after.ending
    if lines := _wrong_line([each.stdout for each in samples], after.stdout):
        yield f"printed {lines[1]!r} as line {lines[0]}", f"printed {lines[2]!r}"
    if lines := _wrong_line([each.stderr for each in samples], after.stderr):
        yield f"printed {lines[1]!r} as line {lines[0]} of stderr", f"printed {lines[2]!r}"
    if all(each.calls == before.calls for each in samples):
        for number, calls in enumerate(zip_longest(before.calls, after.calls, fillvalue="nothing"), start=1):
            if calls[0] != calls[1]:
                yield f"external call {number} is {calls[0]}", f"external call {number} is {calls[1]}"
    for name, cells in before.memory.items():
        if all(name in each.memory for each in (*samples, after)):
            new = after.memory[name]
            if (at := _wrong_byte([each.memory[name] for each in samples], new)) is not None:
                yield f"byte {at} of {name} is {cells[at]}", f"byte {at} of {name} is {new[at]}"
    if all(each.fault is None and each.trap is None for each in (*samples, after)):
        yield from _wrong_files([each.files for each in samples], after.files)


def _may_end(samples: Sequence[Outcome], after: Outcome) -> bool:
    """A program that is undefined under some choice may end in any way."""
    if any(each.fault is not None for each in samples):
        return True
    alike = [each for each in samples if (each.trap, each.exited) == (after.trap, after.exited)]
    if after.fault is not None or not alike:
        return False
    return len(alike) < len(samples) or _may_be([each.value for each in samples], after.value)


def _may_be(samples: Sequence[object], after: object) -> bool:
    """Each field of an aggregate is judged alone."""
    tuples = [each for each in (*samples, after) if isinstance(each, tuple)]
    if len(tuples) > len(samples) and len(set(map(len, tuples))) == 1:
        return all(_may_be(fields[:-1], fields[-1]) for fields in zip(*tuples, strict=True))
    return any(not refines(samples[0], other) for other in samples[1:]) or refines(samples[0], after)


def refines(before: object, after: object) -> bool:
    """Poison may become anything, and one NaN another. Zeros keep their sign."""
    if before is POISON:
        return True
    if isinstance(before, tuple) and isinstance(after, tuple):
        return len(before) == len(after) and all(map(refines, before, after))
    if isinstance(before, float) and isinstance(after, float):
        return (math.isnan(before) and math.isnan(after)) or before.hex() == after.hex()
    if isinstance(before, Bits) and isinstance(after, Bits | int):
        wrong = after ^ before.bits if isinstance(after, int) else after.bits ^ before.bits | after.poison
        return not wrong & ~before.poison & (1 << before.width) - 1
    return before == after


# Memory and files


def _wrong_byte(samples: Sequence[Sequence[object]], after: Sequence[object]) -> int | None:
    if samples[0] == after:
        return None
    for offset, (old, new) in enumerate(zip(samples[0], after, strict=False)):
        if not refines(old, new):
            is_open = any(not refines(old, other[offset]) for other in samples[1:])
            if not is_open or _loses_a_nan(samples, after, offset):
                return offset
    return None


def _loses_a_nan(samples: Sequence[Sequence[object]], after: Sequence[object], offset: int) -> bool:
    """Every byte of a NaN may vary, and yet it must stay a NaN."""

    def is_nan(cells: Sequence[object], layout: struct.Struct) -> bool:
        start = offset - offset % layout.size
        data = bytes(cell for cell in cells[start : start + layout.size] if isinstance(cell, int))
        return len(data) == layout.size and math.isnan(layout.unpack(data)[0])

    return any(
        all(is_nan(each, layout) for each in samples) and not is_nan(after, layout) for layout in _FLOATS
    )


def _wrong_files(samples: Sequence[Mapping[str, bytes]], after: Mapping[str, bytes]) -> Iterator[Contrast]:
    if any(each.keys() != samples[0].keys() for each in samples):  # a name is made of the time, say
        names = [name for name in samples[0] if all(name in each for each in samples)]
    else:
        names = list(dict.fromkeys([*samples[0], *after]))
    for name in names:
        if name not in after:
            yield f"left the file {name}", "left no such file"
        elif name not in samples[0]:
            yield "left no such file", f"left the file {name}"
        else:
            contents, new = [each[name] for each in samples], after[name]
            if b"\0" in contents[0] and {len(each) for each in contents} == {len(new)}:
                if (at := _wrong_byte(contents, new)) is not None:
                    yield f"byte {at} of {name} is {contents[0][at]}", f"byte {at} of {name} is {new[at]}"
            elif lines := _wrong_line([each.decode("latin-1") for each in contents], new.decode("latin-1")):
                yield f"wrote {lines[1]!r} as line {lines[0]} of {name}", f"wrote {lines[2]!r}"


# Text


def _wrong_line(samples: Sequence[str], after: str) -> tuple[int, str, str] | None:
    """Its number, what it was and what it is. The sign of a NaN is part of its payload."""
    if samples[0] == after:
        return None
    *old, new = (_LINES.findall(_SIGNED_NAN.sub("", text)) for text in (*samples, after))
    if (places := _wrong_piece(old, new, _may_be_line)) is None:
        return None
    was, is_ = ("".join(lines[at : at + 1]) for lines, at in zip((old[0], new), places, strict=True))
    same = len(os.path.commonprefix([was, is_]))  # noqa: RUF071 - these are no paths
    start = 0 if same < _SHOWN else same - _SHOWN // 2
    return places[0] + 1, was[start : start + _SHOWN], is_[start : start + _SHOWN]


def _may_be_line(samples: Sequence[str], after: str) -> bool:
    """In a line that varies, spaces do not count, since they may pad a number."""
    if len(set(samples)) == 1:
        return after == samples[0]
    return _wrong_piece(list(map(_WORDS.findall, samples)), _WORDS.findall(after), _may_be) is None


def _wrong_piece(
    samples: Sequence[Sequence[str]], after: Sequence[str], may_be: Callable[[Sequence[str], str], bool]
) -> tuple[int, int] | None:
    """Where the first sample and `after` part, as an index into each. The pieces are lines or words."""
    before = samples[0]
    if all(len(each) == len(before) for each in samples):
        for at, (*column, new) in enumerate(zip(*samples, after, strict=False)):
            if not may_be(column, new):
                return at, at
        shorter = min(len(before), len(after))
        return None if len(before) == len(after) else (shorter, shorter)
    # Even their number varies. What all begin and end with must stay, and so must what all have and
    # most have equally often.
    shortest = min(map(len, samples))
    head = next((n for n in range(shortest) if len({each[n] for each in samples}) > 1), shortest)
    for at in range(head):
        if at >= len(after) or after[at] != before[at]:
            return at, at
    for back in range(1, shortest - head + 1):
        if len({each[-back] for each in samples}) > 1:
            break
        if back > len(after) or after[-back] != before[-back]:
            return len(before) - back, max(len(after) - back, 0)
    counts, present = list(map(Counter, samples)), Counter(after)
    for at, piece in enumerate(before):
        times = sorted(count[piece] for count in counts)
        if present[piece] < times[0] == times[len(times) // 2]:
            return at, at
    return None


# For those who make outcomes


def stopped(module: Module, trap: Trap) -> Outcome:
    """The outcome of a run that did not return."""
    said = trap.diagnostics[0].message
    for func in module:
        for block in func.blocks:
            last = block.last
            if isinstance(last, Terminator) and last.op is ops.TRAP and not said.startswith(UNSUPPORTED):
                if said.startswith(f"{stop_message(last)}, in @"):
                    return Outcome(stdout=trap.stdout, trap=stop_message(last))
    return Outcome(stdout=trap.stdout, fault=said)


def is_determined(module: Module, reference: Outcome, observe: Callable[[Module], Outcome]) -> bool:
    """Whether the outcome stays when frozen bits, NaN payloads and addresses are chosen otherwise."""
    return all(reference.contrast(observe(varied)) is None for varied in variations(module))


def symbols_reached(func: Function) -> list[str]:
    """The functions and globals that a call of `func` may touch."""
    found, pending = {func.name: None}, [func.name]
    while pending:
        for name, _ in _mentions(func.module, pending.pop()):
            if name not in found:
                found[name] = None
                pending.append(name)
    return list(found)


def functions_taken(module: Module, reached: Sequence[str]) -> set[str]:
    """Those with a body whose address some of `reached` hand on."""
    taken = {name for each in reached for name, is_callee in _mentions(module, each) if not is_callee}
    return {name for name in taken if name in module.functions and module.defines(name)}


def _mentions(module: Module, name: str) -> Iterator[tuple[str, bool]]:
    """Each symbol that a function or a global mentions, and whether it is being called there."""
    if name in module.globals:
        yield from ((to.name, False) for _, to in module.globals[name].contents(module.layout).addresses)
        return
    for instr in module.functions[name].instructions():
        for position, arg in enumerate(instr.args):
            if isinstance(arg, Symbol):
                yield arg.name, instr.op is ops.CALL and position == 0
