"""Value ranges, from definitions, from branches, and by induction over loops.

One sweep gives each register the range that it has where it is defined. A question about another
block narrows that by the branches above the block, on demand, as in Bodík, Gupta and Sarkar,
"ABCD: Eliminating Array Bounds Checks on Demand". A loop's phi is not iterated to a fixed point:
a range is guessed from the loop's test, and kept if one more iteration stays inside it.

A floating node has no block, so no branch says anything of it.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from irnb.analysis.conditions import Conditions, Fact
from irnb.analysis.intervals import (
    ANY_ORDER,
    BINARY,
    ORDERS,
    UNARY,
    Range,
    constrained,
    exactly,
    full,
    join,
    meet,
    of_binary,
    of_unary,
    orders,
    wrapped,
)
from irnb.ir import ops
from irnb.ir.checks.dominance import dominator_tree, floating_behind, reverse_postorder
from irnb.ir.function import Block, Form, Function, analysis
from irnb.ir.instructions import Instr, Phi
from irnb.ir.types import IntType
from irnb.ir.values import Const, Value

_COMPUTED: Final = UNARY | BINARY | ops.INT_COMPARISONS | {ops.SELECT, ops.PHI}
_CHEAP: Final = frozenset({ops.ADD, ops.SUB, ops.SEXT, ops.ZEXT, ops.TRUNC, ops.SHL, ops.MUL})
# Of an unknown value and a constant, these give next to nothing.
_KEEPING_IGNORANCE: Final = ops.INT_COMPARISONS | {ops.ADD, ops.SUB, ops.MUL, ops.SHL, ops.XOR, ops.TRUNC}
_DEPTH: Final = 2  # of the other values that one question may lead to
_MAX_AHEAD: Final = 12  # instructions followed around a loop, for one guess
_MAX_INPUTS: Final = 8
_EQUAL: Final = ORDERS[ops.EQ]


class Ranges:
    """The methods call each other, but only `_DEPTH` or `_MAX_AHEAD` deep.

    Given `wanted` values, it sweeps only what they are computed from or compared with.
    """

    def __init__(self, func: Function, wanted: Iterable[Value] | None = None) -> None:
        self._known: dict[Value, Range] = {}
        self._swept: set[Instr] = set()
        self._invariants: dict[Value, Fact] = {}
        self._fuel = 0
        self._tree = dominator_tree(func)
        self._conditions = Conditions(func)
        floating: set[Instr] = set()
        needed = None if wanted is None else _behind(wanted)
        for block in reverse_postorder(func) if func.form is not Form.LINEAR else ():
            for instr in block.instrs:
                if func.floating and not isinstance(instr, Phi):
                    for node in floating_behind(instr.args, floating):
                        self._define(node)
                if instr.op in _COMPUTED and (needed is None or instr in needed):
                    self._define(instr)
        for node in floating_behind([node.reg for node in func.floating], floating):
            self._define(node)

    def of(self, value: Value) -> Range | None:
        """The range that a register has everywhere, or None if nothing is known."""
        return self._known.get(value)

    def at(self, value: Value, block: Block | None, depth: int = _DEPTH) -> Range:
        """The range of an integer within a block that its definition dominates."""
        bits, instr = value.type.bits, value.instr
        if type(value) is Const:
            return exactly(bits, value.bits)
        found = self._known.get(value)
        if instr is not None and instr.op in _COMPUTED:
            if instr not in self._swept:
                found = found or self._look_ahead(instr)
            elif depth and block is not None and instr.block is not block and self._may_narrow(instr):
                again = self._compute(instr, block, depth - 1)
                found = meet(found, again) if found else again
        found = found or full(bits)
        if block is not None and value in self._conditions:
            found = self._narrow(found, self._conditions.about(value, block), block, depth)
        return found

    def decide(self, op: ops.Op, a: Value, b: Value, block: Block | None, depth: int = _DEPTH) -> bool | None:
        """The outcome of comparing two integers or pointers within a block, if it is certain."""
        possible = self._orders(a, b, block, depth)
        if possible & ORDERS[op] == possible:
            return True
        return None if possible & ORDERS[op] else False

    def _orders(
        self, a: Value, b: Value, block: Block | None, depth: int, extra: list[Fact] | None = None
    ) -> int:
        possible = _EQUAL if a is b else ANY_ORDER
        for fact in (*(self._conditions.about(a, block) if block else ()), *(extra or ())):
            if fact.value is a and fact.other is b:
                possible &= fact.order
        for value, other in ((a, b), (b, a)):
            if (fact := self._invariants.get(value)) is not None and fact.other is other:
                possible &= fact.order if value is a else _reversed(fact.order)
        if isinstance(a.type, IntType):
            ranges = [self.at(value, block, depth) for value in (a, b)]
            if extra and block:
                ranges = [
                    self._narrow(known, [fact for fact in extra if fact.value is value], block, depth)
                    for known, value in zip(ranges, (a, b), strict=True)
                ]
            possible &= orders(*ranges)
        return possible

    def _may_narrow(self, instr: Instr) -> bool:
        """Whether it is worth computing again, with what a later block knows of its operands."""
        if instr.op in _CHEAP:
            return instr.args[0] in self._conditions or instr.op in UNARY
        return instr.op in ops.INT_COMPARISONS

    def _narrow(self, found: Range, facts: list[Fact], block: Block, depth: int) -> Range:
        for _, order, other in reversed(facts):
            if depth:
                bound = self.at(other, block, depth - 1)
            elif isinstance(other, Const):
                bound = exactly(found.bits, other.bits)
            else:
                bound = self._known.get(other) or full(found.bits)
            found = constrained(found, order, bound)
        return found

    # Definitions

    def _define(self, instr: Instr) -> None:
        args = instr.args
        if instr.op in _KEEPING_IGNORANCE and not (self._is_bounded(args[0]) or self._is_bounded(args[-1])):
            self._swept.add(instr)
        elif instr.op in _COMPUTED and instr.result is not None and type(instr.result.type) is IntType:
            found = self._of_phi(instr) if type(instr) is Phi else self._compute(instr, instr.block, _DEPTH)
            if found != full(found.bits):
                self._known[instr.result] = found
            self._swept.add(instr)

    def _is_bounded(self, value: Value) -> bool:
        """False, cheaply, for most registers of which nothing can be known."""
        if value.uses is None:
            return False
        if value in self._known or value in self._conditions or value in self._invariants:
            return True
        return value.instr is not None and value.instr.op in _CHEAP and self._may_narrow(value.instr)

    def _compute(self, instr: Instr, block: Block | None, depth: int) -> Range:
        op, args = instr.op, instr.args
        if op in BINARY:
            return of_binary(op, self.at(args[0], block, depth), self.at(args[1], block, depth), instr.flags)
        if op in UNARY:
            return of_unary(op, self.at(args[0], block, depth), instr.type.bits)
        if op is ops.SELECT:
            return join(self.at(args[1], block, depth), self.at(args[2], block, depth))
        outcome = self.decide(op, args[0], args[1], block, depth)
        return full(1) if outcome is None else exactly(1, 1 if outcome else 0)

    def _look_ahead(self, instr: Instr) -> Range | None:
        """The range of a register that the sweep has not reached, given the guess that is being tried."""
        if self._fuel <= 0:
            return None
        self._fuel -= 1
        if isinstance(instr, Phi):
            return self._incoming(instr, instr.blocks) if len(instr.blocks) <= _MAX_INPUTS else None
        return self._compute(instr, instr.block, 1)

    def _incoming(self, phi: Phi, preds: list[Block]) -> Range:
        found, whole = None, full(phi.type.bits)
        for pred in preds:
            value = phi.input(pred)
            facts = [fact for fact in self._conditions.on_edge(pred, phi.parent) if fact.value is value]
            arriving = self._narrow(self.at(value, pred), facts, pred, _DEPTH)
            found = arriving if found is None else join(found, arriving)
            if found == whole:
                break
        return found or whole

    # Loops

    def _of_phi(self, phi: Phi) -> Range:
        block, bits, tree = phi.parent, phi.type.bits, self._tree
        latches: list[Block] = []
        entries: list[Block] = []
        for pred in phi.blocks:
            if tree.reaches(pred):
                (latches if tree.dominates(block, pred) else entries).append(pred)
        start = self._incoming(phi, entries)
        if not latches or len(latches) > _MAX_INPUTS:
            return full(bits) if latches else start
        found = full(bits)
        if len(latches) == 1 and len(entries) == 1 and (fact := self._invariant(phi, entries[0], latches[0])):
            self._invariants[phi.reg] = fact
            found = self._narrow(found, [fact], block, _DEPTH)
        if start == full(bits):
            return found
        found = meet(found, join(start, self._next_iteration(phi, latches, found)))
        # Guess that it never goes below its start, or never above.
        for low, high in (
            (start.smin, found.smax),
            (start.umin, found.umax),
            (found.smin, start.smax),
            (found.umin, start.umax),
        ):
            guess = meet(found, wrapped(bits, low, high))
            if guess != found and guess.covers(start):
                following = meet(found, self._next_iteration(phi, latches, guess))
                if guess.covers(following):
                    return meet(guess, join(start, following))
        return found

    def _next_iteration(self, phi: Phi, latches: list[Block], assumed: Range) -> Range:
        self._known[phi.reg], self._fuel = assumed, _MAX_AHEAD
        found = self._incoming(phi, latches)
        del self._known[phi.reg]
        self._fuel = 0
        return found

    def _invariant(self, phi: Phi, entry: Block, latch: Block) -> Fact | None:
        """How a phi stands to the loop's limit, if that holds on entry and on each back edge."""
        header, start, following = phi.parent, phi.input(entry), phi.input(latch)
        update, step = following.instr, 0
        if (
            update
            and update.op is ops.ADD
            and update.args[0] is phi.reg
            and isinstance(update.args[1], Const)
        ):
            step = update.args[1].signed
        facts = [
            fact for fact in self._conditions.on_edge(latch, header) if fact.value in (following, phi.reg)
        ]
        facts += self._conditions.about(following, latch) + self._conditions.about(phi.reg, latch)
        for value, order, limit in facts:
            home = limit.instr.block if limit.instr else None
            if limit.instr and (home is None or home is header or not self._tree.dominates(home, header)):
                continue
            candidates = [order] if value is following else []
            if order == ORDERS[ops.NE] and step in (1, -1):  # a count by one cannot jump over its limit
                strict = (ops.SLT, ops.ULT) if step == 1 else (ops.SGT, ops.UGT)
                candidates = [ORDERS[op] | (0 if value is following else _EQUAL) for op in strict]
            if candidates:
                at_first = self._orders(start, limit, entry, _DEPTH, self._conditions.on_edge(entry, header))
                for candidate in candidates:
                    if at_first & candidate == at_first:
                        return Fact(phi.reg, candidate, limit)
        return None


def _behind(values: Iterable[Value]) -> set[Instr]:
    found: set[Instr] = set()
    pending = list(values)
    while pending:
        instr = pending.pop().instr
        if instr is not None and instr.op in _COMPUTED and instr not in found:
            found.add(instr)
            pending += instr.args
            pending += [arg for user in instr.reg.uses if user.op in ops.INT_COMPARISONS for arg in user.args]
    return found


def _reversed(order: int) -> int:
    """The same orders, with the two values exchanged."""
    return order & 1 | (order & 2) << 3 | (order & 4) << 1 | (order & 8) >> 1 | (order & 16) >> 3


@analysis
def value_ranges(func: Function) -> Ranges:
    return Ranges(func)
