"""Instructions, before a loop, for the sums and recurrences of scalar evolution."""

from __future__ import annotations

from irnb.analysis.evolution import Atom, Extension, Linear, Recurrence
from irnb.analysis.loops import Loop
from irnb.ir import ops
from irnb.ir.checks.dominance import operands_first
from irnb.ir.edit.cursor import Cursor
from irnb.ir.types import PTR, int_type
from irnb.ir.values import Value, Variable, const


class Expander:
    """The copies that `value` makes are used again, so they must dominate all later places of `at`.

    If `at` is in another function than the loop, new registers stand in for those of the loop's function.
    """

    def __init__(self, loop: Loop, at: Cursor) -> None:
        self.loop, self.at = loop, at
        self._copies: dict[Value, Value] = {}

    def value(self, invariant: Value) -> Value:
        """The invariant itself, or a copy if the loop is where it is computed."""
        at = self.at
        if at.func is not self.loop.header.func and isinstance(invariant, Variable):
            return self._copies.setdefault(invariant, at.func.new_reg(invariant.type))
        for instr in operands_first([invariant], lambda i: i.block in self.loop, set()):
            if instr.reg not in self._copies:
                args = [self._copies.get(arg, arg) for arg in instr.args]
                self._copies[instr.reg] = at.make(instr.op, args, instr.type, instr.flags, instr.reg.name)
        return self._copies.get(invariant, invariant)

    def _frozen(self, invariant: Value) -> Value:
        """As `value`, but frozen: a load that is made early may find poison, which no check may branch on."""
        if invariant.instr is None or invariant.instr.block not in self.loop:
            return self.value(invariant)
        return self.at.value(ops.FREEZE, self.value(invariant))

    def _atom(self, atom: Atom, bits: int) -> Value:
        if isinstance(atom, Extension):
            return self.at.resize(self.integer(atom.inner), int_type(bits), atom.signed)
        if atom.type is PTR:
            return self.at.value(ops.PTRTOINT, self._frozen(atom), type=int_type(bits))
        return self.at.resize(self._frozen(atom), int_type(bits))

    def integer(self, linear: Linear) -> Value:
        at, total = self.at, None
        for atom, factor in sorted(linear.terms.items(), key=lambda term: term[1] < 0):
            term = self._atom(atom, linear.bits)
            if total is None:
                total = self.times(term, factor)
            else:
                total = at.value(ops.ADD if factor > 0 else ops.SUB, total, self.times(term, abs(factor)))
        if total is None:
            return const(int_type(linear.bits), linear.constant)
        return at.value(ops.ADD, total, linear.constant) if linear.constant else total

    def times(self, value: Value, factor: int) -> Value:
        return value if factor == 1 else self.at.value(ops.MUL, value, factor)

    def pointer(self, address: Linear) -> Value:
        base = address.base
        assert base is not None, f"{address} is not an address"
        offset = self.integer(address - Linear(address.bits, 0, {base: 1}))
        return self.at.value(ops.PTRADD, self._frozen(base), offset)

    def in_iteration(self, recurrence: Recurrence, iteration: Value, is_pointer: bool = False) -> Value:
        at, step = self.at, self.integer(recurrence.step)
        gained = at.value(ops.MUL, at.resize(iteration, step.type), step)
        if is_pointer:
            return at.value(ops.PTRADD, self.pointer(recurrence.start), gained)
        return at.value(ops.ADD, self.integer(recurrence.start), gained)
