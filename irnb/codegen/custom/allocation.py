"""Register allocation by a user's function, which gives each value one register, or a place in memory.

The rest is the built-in allocator's work. Its scan finds a register for each moment at which a value in
memory is needed in one, and borrows one if none is free. `resolve` then adds the moves.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from math import fsum
from typing import Final

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import FIRST_VIRTUAL, USE, MFunction
from irnb.codegen.mir.printer import Printer
from irnb.codegen.regalloc import Allocation
from irnb.codegen.regalloc.coalesce import coalesce
from irnb.codegen.regalloc.intervals import Bundle, Lifetimes, Span
from irnb.codegen.regalloc.occupancy import Occupancy
from irnb.codegen.regalloc.pieces import make_pieces
from irnb.codegen.regalloc.resolve import resolve
from irnb.codegen.regalloc.scan import scan
from irnb.codegen.regalloc.weights import access_cost, spill_weight
from irnb.codegen.target import Target
from irnb.support.diagnostics import Diagnostic, Error, did_you_mean

_MAX_SHOWN: Final = 8


class Mistakes(Error):  # noqa: N818
    """What is wrong with an allocator's answer."""


class Value:
    """A value that needs a place. `ranges` are the positions at which it is live, each without its end.

    `registers` are those that it could have if it were alone: of its kind, named by no instruction
    while it lives, and kept by the calls that it lives across. `cost` is the loads and stores that
    would run if it were in memory, for each entry to the function.
    """

    def __init__(self, problem: Problem, bundle: Bundle) -> None:
        self._problem, self._bundle = problem, bundle
        func, occupancy = problem._func, problem._occupancy
        self.name = problem._printer.place(min(bundle.members, key=lambda n: (n not in func.names, n)))
        self.ranges = tuple(zip(bundle.starts, bundle.ends, strict=True))
        self.is_constant = bundle.constant is not None
        self.is_float = func.is_float[bundle.members[0]]
        self.cost = fsum(
            occupancy.frequency[at >> 1] * access_cost(r, self.is_constant) for at, r in bundle.mentions
        )
        self._allowed = [register for register in occupancy.bank(bundle) if self._conflict(register) is None]
        self.registers = tuple(problem._names[register] for register in self._allowed)

    def __repr__(self) -> str:
        return self.name

    @property
    def neighbours(self) -> tuple[Value, ...]:
        """The values of its kind that are live at the same time, and so need other registers."""
        return self._problem._interference[self]

    @property
    def hints(self) -> tuple[Value | str, ...]:
        """The registers, and the other values, with which it would save a move to share a place."""
        problem, found = self._problem, list[Value | str]()
        for hint in self._bundle.hints:
            if hint >= FIRST_VIRTUAL:
                found.append(problem._value_of[problem._lifetimes.bundle_of[hint]])
            elif hint in self._allowed:
                found.append(problem._names[hint])
        return tuple(hint for hint in dict.fromkeys(found) if hint is not self)

    def _conflict(self, register: int) -> int | None:
        """The first position at which the register is lost to it. No callee saves all of a vector."""
        occupancy = self._problem._occupancy
        is_vector = self._bundle.members[0] in self._problem._func.vectors
        for taken in (
            (occupancy.taken[register], occupancy.calls) if is_vector else (occupancy.taken[register],)
        ):
            for start, end in self.ranges:
                if (position := taken.find(1, start, end)) >= 0:
                    return position
        return None


class Problem:
    """One function to allocate. It prints as its machine IR. `values` are in order of their start."""

    def __init__(self, func: MFunction, target: Target, limit: int | None, coalesces: bool) -> None:
        self.name, self.target = func.name, target.name
        self._func, self._target, self._names = func, target, target.register_names
        self._printer, self._lifetimes = Printer(func, target.register_names), Lifetimes(func)
        bundles = sorted(coalesce(func, self._lifetimes, only_hints=not coalesces), key=lambda b: b.starts[0])
        self._occupancy = Occupancy(func, self._lifetimes, target, limit, spill_weight)
        self._value_of = {bundle: Value(self, bundle) for bundle in bundles}
        self.values = tuple(self._value_of.values())

    def __repr__(self) -> str:
        return str(self._printer.listing(is_allocated=False))

    @cached_property
    def _interference(self) -> dict[Value, tuple[Value, ...]]:
        found: dict[Value, dict[Value, None]] = {value: {} for value in self._value_of.values()}
        for is_float in (False, True):
            for _, first, second in _overlaps([value for value in found if value.is_float == is_float]):
                found[first][second] = found[second][first] = None
        return {value: tuple(neighbours) for value, neighbours in found.items()}


def allocate_by(
    choose: Callable[[Problem], object], func: MFunction, target: Target, limit: int | None, coalesces: bool
) -> Allocation:
    problem = Problem(func, target, limit, coalesces)
    answer = choose(problem)
    if not isinstance(answer, Mapping):
        hint = "return a dict from each of func.values to a register's name, or to None for memory"
        raise Mistakes(f"it gave {type(answer).__name__}", hint=hint)
    if mistakes := list(islice(_mistakes(problem, answer), _MAX_SHOWN)):
        raise Mistakes(mistakes)
    numbers, occupancy, spans = {name: n for n, name in problem._names.items()}, problem._occupancy, []
    for bundle, value in problem._value_of.items():
        if answer[value] is None:
            spans += _moments_in_registers(bundle)
            continue
        for start, end in zip(bundle.starts, bundle.ends, strict=True):
            spans.append(span := Span(bundle, start, end))
            occupancy.take(span, numbers[answer[value]])
    scan(occupancy, spans)
    bundles = list(problem._value_of)
    for bundle in bundles:
        make_pieces(func, bundle)
    resolve(func, problem._lifetimes, bundles, target.scratch)
    return Allocation(problem._lifetimes, bundles, func.names)


def _moments_in_registers(bundle: Bundle) -> list[Span]:
    """A span for each instruction that cannot take the value from memory. It covers all that the
    instruction does with the value, since no move can come in the middle of one."""
    spans: dict[int, Span] = {}
    needed = {position >> 1 for position in bundle.required}
    for position, operand in bundle.mentions:
        if position >> 1 in needed:
            end = position + 1 if operand.role == USE else (position | 1) + 1
            span = spans.setdefault(position >> 1, Span(bundle, position, end))
            span.start, span.end = min(span.start, position), max(span.end, end)
    return list(spans.values())


def _mistakes(problem: Problem, answer: Mapping[object, object]) -> Iterator[Diagnostic]:
    values = dict.fromkeys(problem._value_of.values())
    yield from (Diagnostic(f"{key!r} is not one of func.values") for key in answer if key not in values)
    holders: dict[str, list[Value]] = {}
    for value in values:
        if value not in answer:
            yield Diagnostic(f"{value} has no place", None, "give it a register, or None for memory")
        elif isinstance(name := answer[value], str) and name in map(problem._names.get, value._allowed):
            holders.setdefault(name, []).append(value)
        elif name is not None:
            yield _why_not(problem, value, name)
    for name, sharing in holders.items():
        seen = set()
        for position, first, second in _overlaps(sharing):
            if (first, second) not in seen:
                seen.add((first, second))
                yield _at(problem, position, f"{first} and {second} are both in {name}, but both are live")


def _why_not(problem: Problem, value: Value, name: object) -> Diagnostic:
    hint = f"it may have {', '.join(value.registers)}" if value.registers else "it can only live in memory"
    register = next((n for n, each in problem._names.items() if each == name), None)
    if register is None:
        hint = did_you_mean(str(name), value.registers) or hint
        return Diagnostic(f"{value} is in {name!r}, which is no register of {problem.target}", None, hint)
    if register not in problem._occupancy.bank(value._bundle):
        is_other_kind = (register >= mir.FIRST_FLOAT) != value.is_float
        reason = "is of the wrong kind" if is_other_kind else "the allocator may not use for it"
        return Diagnostic(f"{value} is in {name}, which {reason}", None, hint)
    position = value._conflict(register)
    assert position is not None
    is_call = problem._occupancy.calls[position]
    reason = "the call destroys" if is_call else "the code needs for something else"
    return _at(problem, position, f"{value} is in {name}, which {reason}", hint)


def _at(problem: Problem, position: int, message: str, hint: str = "") -> Diagnostic:
    lifetimes = problem._lifetimes
    block = lifetimes.blocks[bisect_right(lifetimes.block_starts, position) - 1]
    number, label = (position - lifetimes.start[block]) // 2 - 1, problem._printer.label(block)
    if number < 0:
        return Diagnostic(f"{message} at the start of {label}", None, hint)
    instr = block.instrs[number]
    location = instr.origin.location if instr.origin else None
    return Diagnostic(f"{message} at `{problem._printer.instruction(instr)}` in {label}", location, hint)


def _overlaps(values: list[Value]) -> Iterator[tuple[int, Value, Value]]:
    """Each position at which one value comes to life while another is live, with those two."""
    ranges = [
        (*each, value)
        for value in values
        for each in zip(value._bundle.starts, value._bundle.ends, strict=True)
    ]
    live: list[tuple[int, Value]] = []
    for start, end, value in sorted(ranges, key=lambda each: each[0]):
        live = [(until, other) for until, other in live if until > start]
        yield from ((start, other, value) for _, other in live)
        live.append((end, value))
