"""Addresses taken apart: a base pointer, plus scaled indices, plus a constant.

A place and the arithmetic that it is lowered to come apart alike, so the rest of the alias
analysis need not tell them apart.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from irnb.ir import ops
from irnb.ir.function import Block
from irnb.ir.instructions import Instr, Phi, PlaceInstr
from irnb.ir.layout import Layout
from irnb.ir.places import Deref, Field, Index, Subslice
from irnb.ir.types import PTR, AggregateType
from irnb.ir.values import Const, Reg, Symbol, Value, symbol, to_signed

_MAX_STEPS: Final = 12
_ARITHMETIC: Final = frozenset({ops.ADD, ops.SUB, ops.MUL, ops.SHL})


class Term(NamedTuple):
    """`scale` times a value, which if narrower than a pointer is extended, by its sign if `signed`."""

    value: Value
    signed: bool
    scale: int


NO_TERMS: Final[frozenset[Term]] = frozenset()


class Span:
    """`size` bytes at `base + terms + offset`. A size of None is any number.

    Where every index must stay inside its array, the span starts at `lowest` from the base, plus
    for each of `arrays` a multiple of its stride, up to its most. Otherwise `lowest` is None.
    """

    __slots__ = ("arrays", "base", "lowest", "offset", "size", "terms")

    def __init__(self, base: Value, size: int | None) -> None:
        self.base, self.size = base, size
        self.terms = NO_TERMS
        self.offset = 0
        self.lowest: int | None = None
        self.arrays: tuple[tuple[int, int], ...] = ()  # the stride and the most of each

    def def_blocks(self) -> list[Block | None]:
        """The blocks that define the registers that decide where it is; None for one since erased."""
        found = [term.value.instr.block for term in self.terms if term.value.instr] if self.terms else []
        return [*found, self.base.instr.block] if self.base.instr else found

    def distance(self, other: Span) -> int | None:
        """How many bytes further on `other` starts, if that is a constant."""
        if self.base is other.base and self.terms == other.terms:
            return other.offset - self.offset
        return None

    def position_of(self, part: Span) -> int | None:
        """Where `part` starts in this span, if it is certain to lie wholly inside."""
        start = self.distance(part)
        if start is None or self.size is None or part.size is None:
            return None
        return start if 0 <= start <= self.size - part.size else None


def has_deref(instr: Instr) -> bool:
    return isinstance(instr, PlaceInstr) and any(isinstance(step, Deref) for step in instr.place.steps)


def span_at(pointer: Value, size: int | None, layout: Layout) -> Span:
    """The span that starts at a pointer."""
    span, width, steps = Span(pointer, size), layout.pointer_size * 8, 0
    while (instr := span.base.instr) is not None and steps < _MAX_STEPS:
        if instr.op is ops.PTRADD:
            if type(index := instr.args[1]) is Const:
                span.offset += index.signed
            else:
                _add_index(span, index, 1, True, width)
        elif instr.op is ops.ADDRESS_OF and not has_deref(instr):
            assert isinstance(instr, PlaceInstr)
            _follow(span, instr, layout)
        elif instr.op is not ops.COPY:
            break
        span.base, steps = instr.args[0], steps + 1
    if type(base := span.base) is Symbol and base.offset:
        span.offset += base.offset
        span.base = symbol(base.name)
    span.offset = _wrapped(span.offset, width)
    span.lowest, span.arrays = None if span.terms else span.offset, ()
    return span


def span_on_edge(span: Span, pred: Block, block: Block, layout: Layout) -> Span:
    """The same bytes in the terms of `pred`, with each phi of `block` replaced by its input from there."""

    def arriving(value: Value) -> Value:
        return (
            value.instr.input(pred) if isinstance(value.instr, Phi) and value.instr.block is block else value
        )

    found, width = span_at(arriving(span.base), span.size, layout), layout.pointer_size * 8
    for term in span.terms:
        _add_index(found, arriving(term.value), term.scale, term.signed, width)
    found.offset = _wrapped(found.offset + span.offset, width)
    found.lowest = None if found.terms else found.offset
    return found


def place_spans(instr: PlaceInstr, layout: Layout) -> list[Span]:
    """The pointer that each deref reads, and last the place itself."""
    span, width = span_at(instr.args[0], 0, layout), layout.pointer_size * 8
    spans = _follow(span, instr, layout)
    for each in spans:
        each.size = layout.stored_size(instr.place.type if each is spans[-1] else PTR)
        each.offset = _wrapped(each.offset, width)
    return spans


def _follow(span: Span, instr: PlaceInstr, layout: Layout) -> list[Span]:
    """Move an empty span along a place. Each deref ends one span, and starts one at an unknown base."""
    spans = [span]
    for step, whole, position in instr.place.walk():
        if isinstance(step, Deref):
            spans.append(span := Span(Reg(PTR, "pointee"), 0))
            continue
        assert isinstance(whole, AggregateType)
        index = instr.args[position]
        if isinstance(step, Index) and not (isinstance(index, Const) and index.bits < len(whole)):
            stride, before = layout.offset(whole, 1), span.terms
            span.arrays += ((stride, stride * max(len(whole) - 1, 0)),)
            _add_index(span, index, stride, False, layout.pointer_size * 8)
            if span.terms == before:  # undefined: a term keeps it from passing for a safe address
                span.terms |= {Term(index, False, 0)}
        else:
            number = step.index if isinstance(step, Field) else 0
            if isinstance(step, Subslice):
                number = step.start
            elif isinstance(step, Index) and isinstance(index, Const):
                number = index.bits
            span.offset += layout.offset(whole, number)
            if span.lowest is not None:
                span.lowest += layout.offset(whole, number)
    return spans


def _add_index(span: Span, index: Value, scale: int, signed: bool, width: int) -> None:
    """Add `scale * index`. An extension distributes only over arithmetic that cannot overflow."""
    pending, steps = [(index, scale, signed)], 0
    while pending:
        value, scale, signed = pending.pop()
        if type(value) is Const:
            span.offset += scale * (value.signed if signed else value.bits)
            continue
        instr, is_narrow = value.instr, value.type.bits < width
        steps += 1
        if instr is not None and steps < _MAX_STEPS and not _is_constant(instr):
            op, args = instr.op, instr.args
            if op is ops.ZEXT or (op is ops.SEXT and (signed or not is_narrow)):
                pending.append((args[0], scale, op is ops.SEXT))
                continue
            if op in _ARITHMETIC and (not is_narrow or instr.flags & (ops.NSW if signed else ops.NUW)):
                left, right = args
                if op is ops.ADD or op is ops.SUB:
                    pending += [(left, scale, signed), (right, scale if op is ops.ADD else -scale, signed)]
                    continue
                if isinstance(right, Const) and (op is ops.MUL or right.bits < value.type.bits):
                    factor = 1 << right.bits if op is ops.SHL else right.signed if signed else right.bits
                    pending.append((left, scale * factor, signed))
                    continue
        _add_term(span, value, signed and is_narrow, scale, width)


def _is_constant(instr: Instr) -> bool:
    """Only arithmetic and extensions are followed, which have at most two operands."""
    return not instr.args or (type(instr.args[0]) is Const and type(instr.args[-1]) is Const)


def _add_term(span: Span, value: Value, signed: bool, scale: int, width: int) -> None:
    """A term whose scale comes to zero stays, since the value may be poison."""
    for term in span.terms:
        if term.value is value and term.signed == signed:
            span.terms -= {term}
            scale += term.scale
            break
    span.terms |= {Term(value, signed, _wrapped(scale, width))}


def _wrapped(number: int, width: int) -> int:
    return number if -0x8000_0000 <= number < 0x8000_0000 else to_signed(number & (1 << width) - 1, width)
