"""Scalar evolution: each integer or pointer in a loop as an add recurrence, and the loop's trip count.

    %i = phi [entry: 1], [loop: %next];  %p = ptradd %a, (shl %i, 2);  %next = add %i, 1
    =>
    %i is {1, +, 1}    %p is {%a + 4, +, 4}    %next is {2, +, 1}

`{start, +, step}` is `start + k * step` in iteration k, wrapping at the value's width, unless the value
is poison there. Where an answer needs something that only a run can show, it comes with assumptions,
which a pass may check before the loop.

Follows Bachmann, Wang and Zima, "Chains of Recurrences", for the affine case.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Final, TypeAlias

from irnb.analysis.induction import entry_and_latch, is_invariant
from irnb.analysis.loops import Loop
from irnb.ir import ops
from irnb.ir.function import Block
from irnb.ir.instructions import Instr, Phi
from irnb.ir.types import PTR, IntType
from irnb.ir.values import Const, Symbol, Value, symbol, to_signed

_MAX_DEPTH: Final = 24
_MAX_TERMS: Final = 8


@dataclass(frozen=True, slots=True)
class Extension:
    """A narrower sum, extended by its sign or with zeros."""

    inner: Linear
    signed: bool

    def __repr__(self) -> str:
        return f"{'sext' if self.signed else 'zext'}({self.inner})"


Atom: TypeAlias = Value | Extension


class Linear:
    """A constant plus multiples of loop invariants, wrapping at `bits`. A pointer counts as its address."""

    __slots__ = ("bits", "constant", "symbolic", "terms")

    def __init__(self, bits: int, constant: int = 0, terms: Mapping[Atom, int] | None = None) -> None:
        mask = (1 << bits) - 1
        self.bits = bits
        self.constant = to_signed(constant & mask, bits)
        self.terms = (
            {atom: to_signed(n & mask, bits) for atom, n in terms.items() if n & mask} if terms else {}
        )
        self.symbolic = frozenset(self.terms.items())  # Sums that share this differ by a constant.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Linear) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[object, ...]:
        return self.bits, self.constant, self.symbolic

    def __repr__(self) -> str:
        parts = [f"{atom}" if n == 1 else f"{n} * {atom}" for atom, n in self.terms.items()]
        return " + ".join([*parts, str(self.constant)] if self.constant or not parts else parts)

    def __add__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.bits, self.constant + other, self.terms)
        sums = {atom: self.terms.get(atom, 0) + n for atom, n in other.terms.items()}
        return Linear(self.bits, self.constant + other.constant, self.terms | sums)

    def __sub__(self, other: Linear | int) -> Linear:
        return self + other * -1

    def __mul__(self, factor: int) -> Linear:
        return Linear(self.bits, self.constant * factor, {atom: n * factor for atom, n in self.terms.items()})

    @property
    def number(self) -> int | None:
        """Its signed value, if it is a constant."""
        return None if self.terms else self.constant

    @property
    def base(self) -> Value | None:
        """The pointer that an address is computed from."""
        return next((atom for atom in self.terms if isinstance(atom, Value) and atom.type is PTR), None)

    def resized(self, bits: int, signed: bool = False) -> Linear:
        if bits <= self.bits:
            return Linear(bits, self.constant, self.terms)
        if self.terms:
            return Linear(bits, 0, {Extension(self, signed): 1})
        return Linear(bits, self.constant if signed else self.constant % (1 << self.bits))


@dataclass(frozen=True, slots=True)
class NoWrap:
    """The assumption that `{start, +, step}` stays in its signed or unsigned range while the loop runs."""

    start: Linear
    step: int
    signed: bool


@dataclass(frozen=True, slots=True)
class Holds:
    """The assumption that a comparison holds. With the opcode `urem`, that there is no remainder."""

    op: ops.Op
    left: Linear
    right: Linear


Assumption: TypeAlias = NoWrap | Holds


@dataclass(frozen=True, slots=True)
class Recurrence:
    start: Linear
    step: Linear
    assumptions: tuple[Assumption, ...] = ()

    def __repr__(self) -> str:
        return f"{{{self.start}, +, {self.step}}}"

    def __add__(self, other: Recurrence) -> Recurrence:
        assumptions = tuple(dict.fromkeys(self.assumptions + other.assumptions))
        return Recurrence(self.start + other.start, self.step + other.step, assumptions)

    def __mul__(self, factor: int) -> Recurrence:
        return Recurrence(self.start * factor, self.step * factor, self.assumptions)


@dataclass(frozen=True, slots=True)
class TripCount:
    """The loop's body runs `distance // stride + 1` times, with `distance` read as unsigned."""

    distance: Linear
    stride: int
    assumptions: tuple[Assumption, ...]

    @property
    def number(self) -> int | None:
        """The count, if it is a constant."""
        if self.distance.terms:
            return None
        return self.distance.constant % (1 << self.distance.bits) // self.stride + 1


class Evolution:
    """The recurrences of a loop that has one entry and one latch.

    `fixed` are instructions in the loop that the caller knows to give the same result in each iteration.
    """

    def __init__(self, loop: Loop, fixed: Collection[Instr] = ()) -> None:
        edges = entry_and_latch(loop)
        assert edges is not None, f"{loop} has several entries or latches"
        self.loop, self.fixed = loop, fixed
        self.entry, self.latch = edges
        self._layout = loop.header.func.module.layout
        self._known: dict[tuple[Value, int, bool], Recurrence | None] = {}

    def is_invariant(self, value: Value) -> bool:
        return is_invariant(value, self.loop) or value.instr in self.fixed

    def of(self, value: Value) -> Recurrence | None:
        if value.type is not PTR and not isinstance(value.type, IntType):
            return None
        return self._resized(value, self._layout.bits(value.type), False, _MAX_DEPTH)

    def of_sum(self, total: Linear) -> Recurrence | None:
        """Of the start of an inner loop's recurrence, which makes the two a nested recurrence."""
        bits = total.bits
        found = Recurrence(Linear(bits, total.constant), Linear(bits))
        for atom, factor in total.terms.items():
            if isinstance(atom, Extension):
                part = _extended(self.of_sum(atom.inner), bits, atom.signed)
            else:
                part = self._resized(atom, bits, False, _MAX_DEPTH)
            if part is None:
                return None
            found += part * factor
        return found

    def _resized(self, value: Value, bits: int, signed: bool, depth: int) -> Recurrence | None:
        """The recurrence of a value that is cut or extended to `bits`."""
        key = (value, bits, signed and bits > value.type.bits)
        if key not in self._known:
            found = self._take_apart(value, bits, signed, depth) if depth else None
            if found is None or len(found.start.terms) > _MAX_TERMS:
                found = self._whole(value, bits, signed, depth)
            self._known[key] = found
        return self._known[key]

    def _take_apart(self, value: Value, bits: int, signed: bool, depth: int) -> Recurrence | None:
        """An extension distributes only over arithmetic whose flag says that it does not wrap."""
        instr, is_extended = value.instr, bits > value.type.bits
        if instr is None:
            return None
        op, args = instr.op, instr.args

        def operand(arg: Value, by_sign: bool = signed) -> Recurrence | None:
            return self._resized(arg, bits, by_sign, depth - 1)

        if isinstance(instr, Phi):
            return self._of_phi(instr, bits, signed, depth) if instr.block is self.loop.header else None
        if op is ops.ZEXT:
            return operand(args[0], bool(instr.flags & ops.NNEG))
        if op is ops.SEXT and (signed or not is_extended):
            return operand(args[0], True)
        if op is ops.COPY or (op is ops.TRUNC and not is_extended):
            return operand(args[0])
        is_sum = op is ops.OR and instr.flags & ops.DISJOINT
        if is_extended and not is_sum and not instr.flags & (ops.NSW if signed else ops.NUW):
            return None
        if is_sum or op in (ops.ADD, ops.SUB, ops.PTRADD):
            left, right = operand(args[0]), operand(args[1], signed or op is ops.PTRADD)
            if left is None or right is None:
                return None
            return left + (right * -1 if op is ops.SUB else right)
        if (
            op in (ops.MUL, ops.SHL)
            and isinstance(right_arg := args[1], Const)
            and (left := operand(args[0]))
        ):
            if op is ops.MUL:
                return left * (right_arg.signed if signed else right_arg.bits)
            return left * (1 << right_arg.bits) if right_arg.bits < value.type.bits else None
        return None

    def _of_phi(self, phi: Phi, bits: int, signed: bool, depth: int) -> Recurrence | None:
        """Follow what comes round the back edge down to the phi, and add up the invariants on the way."""
        needed = (ops.NSW if signed else ops.NUW) if bits > phi.type.bits else 0
        step, value = Linear(bits), phi.input(self.latch)
        while value is not phi.result:
            instr = value.instr
            if instr is None or instr.op not in (ops.ADD, ops.SUB, ops.PTRADD) or needed & ~instr.flags:
                return None
            value, other = instr.args
            if instr.op is ops.ADD and self.is_invariant(value):
                value, other = other, value
            if not self.is_invariant(other) or self.is_invariant(value):
                return None
            amount = self._resized(other, bits, signed or instr.op is ops.PTRADD, depth - 1)
            assert amount is not None
            step = step - amount.start if instr.op is ops.SUB else step + amount.start
        start = self._resized(phi.input(self.entry), bits, signed, depth - 1)
        assert start is not None
        return Recurrence(start.start, step)

    def _whole(self, value: Value, bits: int, signed: bool, depth: int) -> Recurrence | None:
        """An invariant as one atom, or the extension of a narrow recurrence that is assumed not to wrap."""
        own = self._layout.bits(value.type)
        if self.is_invariant(value):
            if isinstance(value, Const) and value.type is not PTR:
                start = Linear(own, value.bits)
            elif isinstance(value, Symbol):
                start = Linear(own, value.offset, {symbol(value.name): 1})
            else:
                start = Linear(own, 0, {value: 1})
            return Recurrence(start.resized(bits, signed), Linear(bits))
        return _extended(self._resized(value, own, False, depth), bits, signed) if bits > own else None

    @cached_property
    def trip_count(self) -> TripCount | None:
        """How often the body runs unless another exit is taken, by the test at the latch."""
        return self.count_of(self.latch)

    def count_of(self, block: Block) -> TripCount | None:
        """How often the test runs that ends the latch or the header, unless another exit is taken."""
        branch = block.terminator
        test = branch.args[0].instr if branch.op is ops.BR else None
        if (
            test is None
            or test.op not in ops.INT_COMPARISONS
            or all(to in self.loop for to in branch.targets)
        ):
            return None
        goes_on = test.op if branch.targets[0] in self.loop else test.op.inverse
        counter, bound = map(self.of, test.args)
        if goes_on is None or goes_on.swapped is None or counter is None or bound is None:
            return None
        if counter.step.number == 0:
            counter, bound, goes_on = bound, counter, goes_on.swapped
        step = (counter.step - bound.step).number
        if not step or (bound.step.number != 0 and goes_on is not ops.NE):
            return None
        given = counter.assumptions + bound.assumptions
        return _count(goes_on, counter.start, step, bound.start, given)


def _extended(narrow: Recurrence | None, bits: int, signed: bool) -> Recurrence | None:
    if narrow is None or (step := narrow.step.number) is None:
        return None
    assumptions = (*narrow.assumptions, NoWrap(narrow.start, step, signed)) if step else narrow.assumptions
    return Recurrence(narrow.start.resized(bits, signed), Linear(bits, step), assumptions)


def _count(
    goes_on: ops.Op, first: Linear, step: int, bound: Linear, given: tuple[Assumption, ...]
) -> TripCount | None:
    """For a loop that goes on while `goes_on({first, +, step}, bound)`."""
    bits, stride, rises = first.bits, abs(step), step > 0
    distance = bound - first if rises else first - bound
    if goes_on is ops.NE:
        exact = (Holds(ops.UREM, distance, Linear(bits, stride)),) if stride > 1 else ()
        return TripCount(distance, stride, given + exact)
    if goes_on not in (
        (ops.SLT, ops.SLE, ops.ULT, ops.ULE) if rises else (ops.SGT, ops.SGE, ops.UGT, ops.UGE)
    ):
        return None
    # The counter must start on the near side of the bound, and must not wrap as it steps beyond it.
    overshoot = stride - 1 if goes_on in (ops.SLT, ops.ULT, ops.SGT, ops.UGT) else stride
    signed = goes_on in ops.SIGNED_COMPARISONS
    least = -(1 << bits - 1) if signed else 0
    at_most = ops.SLE if signed else ops.ULE
    assumptions = [Holds(goes_on, first, bound)]
    if overshoot and rises:
        assumptions.append(Holds(at_most, bound, Linear(bits, least - 1 - overshoot)))
    elif overshoot:
        assumptions.append(Holds(at_most, Linear(bits, least + overshoot), bound))
    return TripCount(distance + overshoot, stride, (*given, *assumptions))
