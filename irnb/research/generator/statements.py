"""Random statements: assignments, branches, switches, loops, irreducible tangles and calls."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from irnb.ir.signature import PLAIN, Signature
from irnb.ir.types import (
    F32,
    F64,
    I1,
    I8,
    I32,
    I64,
    PTR,
    VOID,
    AggregateType,
    FloatType,
    IntType,
    Type,
    VectorType,
    int_type,
)
from irnb.research.generator import vectors
from irnb.research.generator.accesses import REACH, Memory
from irnb.research.generator.expressions import literal
from irnb.research.generator.numbers import interesting
from irnb.research.generator.writer import Label, Operand

_MAX_REPEATS = 40
_MAX_COST = 3000
UNNAMED_BY_VALUE = 2  # which of the arguments after `...` travels in memory


@dataclass(frozen=True, slots=True)
class Callee:
    """`unnamed` is what a variadic one reads. One that recurses takes its depth first."""

    name: str
    signature: Signature
    unnamed: tuple[Type, ...] = ()
    recurses: bool = False
    cost: int = 0


class Statements(Memory):
    """Whatever is computed goes, sooner or later, into the variable `digest`."""

    def __init__(self, random: Random, ssa: bool, integers: Sequence[Type]) -> None:
        super().__init__(random, ssa, integers)
        self.digest = Operand("%digest", I64)
        self.variables: list[Operand] = []  # those that any statement may assign
        self.callees: list[Callee] = []
        self.uses_memory = False
        self.vector_types: list[VectorType] = []
        self._exits: list[Label] = []

    def observe(self, value: Operand) -> None:
        value = self.member(value)
        if value.type is PTR:
            value = self.compute(I64, "load", value)
        elif not isinstance(value.type, IntType):
            value = self.compute(int_type(value.type.bits), "bitcast", self.without_nan(value))
        turned = self.compute(I64, "rotl", self.held[self.digest], 7)
        self.update(self.digest, "add", turned, self.convert(value, I64))

    def update(self, variable: Operand, opcode: str, *operands: object) -> None:
        if self.ssa:
            self.assign(variable, self.compute(variable.type, opcode, *operands))
        else:
            self.effect(f"{variable} = {opcode}", *operands)

    def statements(self, room: int) -> None:
        """About `room` lines of them."""
        end = len(self.body) + room
        while (left := end - len(self.body)) > 0:
            roll, inner = self.random.random(), self.random.randint(left // 4, left * 2 // 3)
            if left < 8 or roll > 0.4:
                self._simple()
            elif roll < 0.12 or self.repeats * 3 > _MAX_REPEATS:
                self._branch(inner)
            elif roll < 0.27:
                self._loop(inner)
            elif roll < 0.34:
                self._switch(inner)
            else:
                self._tangle(inner)

    def call(
        self, callee: Callee, depth: Operand | None = None, pointer: Operand | None = None
    ) -> Operand | None:
        signature = callee.signature
        args: list[object] = []
        for param in signature.params:
            if callee.recurses and not args:
                args.append(depth or self.below(4, I32))
            elif param.mode:
                fitting = [place for place in self.objects if place.type is param.pointee]
                place = self.pick(fitting) if fitting else self.new_object(param.pointee)
                args.append(self.compute(PTR, "address_of", place))
            elif pointer and param.type is PTR:
                args.append(pointer)
            else:
                args.append(self.anything(param.type))
        for position, type_ in enumerate(callee.unnamed):
            value = self.operand(type_)
            args.append(self._by_value(value) if position == UNNAMED_BY_VALUE else value)
        target = f"@{callee.name}"
        if self.chance(0.15) and all(param.passing == PLAIN for param in signature.params):
            target = self.compute(PTR, "load.volatile", f"@{callee.name}.address").text
        self.cost += callee.cost * self.repeats
        text = f"{target}({', '.join(map(str, args))})"
        if signature.result is VOID:
            self.effect("call", text)
            return None
        return self.compute(signature.result, "call", text)

    def _by_value(self, value: Operand) -> str:
        room = self.fresh("$s")
        self.declarations.append(f"  local {room}: i64")
        self.effect("store", room, value)
        return f"{room} byval(8, 16)"

    def keep(self, value: Operand | None) -> None:
        if value is not None:
            self.temporaries.append(value)
            self.observe(value)

    def _simple(self) -> None:
        roll, variable = self.random.random(), self.pick(self.variables)
        callees = [callee for callee in self.callees if callee.cost * self.repeats < _MAX_COST]
        if self.vector_types and self.chance(0.4):
            self._vector_statement(self.pick(self.vector_types))
        elif roll < 0.3 and self.uses_memory:
            self.keep(self.access())
        elif 0.3 <= roll < 0.36 and callees:
            self.keep(self.call(self.pick(callees)))
        elif 0.36 <= roll < 0.42:
            self._rotate(variable.type)
        elif 0.42 <= roll < 0.45 and isinstance(variable.type, IntType):
            self._guarded_division(variable)
        elif 0.45 <= roll < 0.48 and self._exits:
            stay = self.label("stay")
            self.branch(self.value(I1, 1), self.pick(self._exits), stay)
            self.enter(stay)
        elif 0.48 <= roll < 0.5 and self.uses_memory:
            self._rarity()
        elif 0.5 <= roll < 0.52:
            self._assertion()
        elif 0.52 <= roll < 0.6 and self.uses_memory:
            self._revisit(callees)
        elif roll < 0.7:
            self.observe(self.value(self.pick([*self.integers, *self.integers, I1, F32, F64]), 2))
        elif variable.type is PTR or isinstance(variable.type, AggregateType) or self.chance(0.15):
            self.assign(variable, self.anything(variable.type))
        else:
            self.assign(variable, self.value(variable.type, self.random.randint(1, 3)))

    def _vector_statement(self, type_: VectorType) -> None:
        roll, variables = self.random.random(), [each for each in self.variables if each.type is type_]
        is_raw = type_.lane.bits in (8, 16, 32, 64) and type_.length * type_.lane.bits <= 8 * REACH
        if roll < 0.15 and is_raw and self.uses_memory:
            self.keep(self.compute(type_, "load", self.pointer()))
        elif roll < 0.3 and is_raw and self.uses_memory:
            self.effect("store", self.pointer(), vectors.without_nan(self, self.anything(type_, 1)))
        elif roll < 0.7 and variables:
            self.assign(self.pick(variables), self.anything(type_, 2))
        else:
            self.observe(self.anything(type_, 2))

    def _revisit(self, callees: Sequence[Callee]) -> None:
        """Read an address again after something may have written it, as every pass on memory must notice."""
        type_, pointer = self.pick((I32, I64)), self.pointer()
        if self.chance(0.7):
            self.effect("store", pointer, self.value(type_, 1))
        else:
            self.keep(self.compute(type_, "load", pointer))
        writers = [c for c in callees if any(p.type is PTR and not p.mode for p in c.signature.params)]
        if writers and self.chance(0.5):
            self.keep(self.call(self.pick(writers), pointer=pointer))
        else:
            near = self.compute(PTR, "ptradd", pointer, self.below(6))
            if self.chance(0.2):
                self.effect("memset", near, self.operand(I8), 2)
            else:
                self.effect("store", near, self.operand(self.pick((I8, type_))))
        self.keep(self.compute(type_, "load", pointer))

    def _rarity(self) -> None:
        if self.chance(0.5):
            self.effect("call", f"@printf(@format, {self.value(I64)}, {self.operand(I32)})")
            return
        mark, buffers = self.compute(PTR, "stack_save"), self.buffers[:]
        with self.scope():
            self.new_buffer()
            self.keep(self.access())
        self.buffers = buffers
        self.effect("stack_restore", mark)

    def _assertion(self) -> None:
        """A check that holds, if only just, and from which a pass may learn."""
        bound, holds, fails = self.pick((2, 4, 7, 100)), self.label("holds"), self.label("fails")
        value = self.below(bound)
        if self.chance(0.4):
            self.effect("assume", self.compute(I1, "ult", value, literal(I64, bound)))
            self.keep(value)
            return
        self.branch(self.compute(I1, self.pick(("ult", "slt")), value, literal(I64, bound)), holds, fails)
        self.enter(fails)
        self.effect(self.pick(("trap", "unreachable")))
        self.enter(holds)
        self.keep(value)

    def _rotate(self, type_: Type) -> None:
        """Variables exchange values, which in a loop makes a cycle of phis."""
        ring = [variable for variable in self.variables if variable.type is type_][:4]
        first = self.held[ring[0]] if self.ssa else self.compute(type_, "copy", ring[0])
        for variable, following in zip(ring, [*ring[1:], None], strict=True):
            self.assign(variable, self.held[following] if following else first)

    def _guarded_division(self, variable: Operand) -> None:
        opcode, divide, done = (
            self.pick(("sdiv", "udiv", "srem", "urem")),
            self.label("divide"),
            self.label("join"),
        )
        a, b = self.pair(variable.type, 0)
        self.branch(self.cannot_divide(opcode, a, b), done, divide)
        self.enter(divide)
        self.update(variable, opcode, a, b)
        self.jump(done)
        self.enter(done)

    def _arm(self, label: Label, room: int, after: Label) -> None:
        with self.scope():
            self.enter(label)
            self.statements(room)
            self.jump(after)

    def _branch(self, room: int) -> None:
        then, join = self.label("then"), self.label("join")
        otherwise = self.label("else") if self.chance(0.6) else join
        room = min(room, 2) if self.chance(0.3) else room
        self.branch(self.value(I1, self.random.randint(1, 2)), *self.random.sample([then, otherwise], 2))
        self._arm(then, room // 2, join)
        if otherwise is not join:
            self._arm(otherwise, room // 2, join)
        self.enter(join)

    def _switch(self, room: int) -> None:
        type_, join = self.pick(self.integers), self.label("join")
        base, span = interesting(self.random, type_).bits, self.pick((2, 4, 8, 16))
        keys = [base + n for n in range(span) if self.chance(0.8)]
        keys += [interesting(self.random, type_).bits for _ in range(self.pick((0, 0, 1, 6)))]
        chooser = self.compute(type_, "add", self.below(span * 2, type_), literal(type_, base))
        arms = [self.label("case") for _ in range(self.random.randint(1, 4))]
        cases = {key & type_.mask: self.pick([*arms, join]) for key in keys}
        default = self.pick([*arms, join])
        listed = [f"[{key}: {target}]" for key, target in cases.items()]
        self.leave("switch", [chooser, default, *listed], [default, *cases.values()])
        for arm, following in zip(arms, [*arms[1:], join], strict=True):
            if arm.entries:
                self._arm(arm, room // len(arms), following if self.chance(0.25) else join)
        self.enter(join)

    def _loop(self, room: int) -> None:
        """A counted loop, tested at the top or the bottom, which may end at the edge of its type."""
        type_ = self.pick([I32, *(t for t in self.integers if t.bits >= 7)])
        most = self.random.randint(1, min(9, _MAX_REPEATS // self.repeats))
        step, sign = self.pick((1, 1, 1, -1, -1, 2, 3, -4)), self.pick("su")
        least = -(1 << type_.bits - 1) if sign == "s" else 0
        reach = (most + 1) * abs(step)
        low = self.pick((0, 0, 1, least, least + type_.mask - reach))
        start = literal(type_, low if step > 0 else low + reach)
        trips = self.below(most + 1, type_)
        bound = self.compute(type_, "add", self.compute(type_, "mul", trips, literal(type_, step)), start)
        at_top = self.chance(0.5)
        test = "ne" if at_top and self.chance(0.3) else sign + ("lt" if step > 0 else "gt")
        flag = self.pick(("", ".nsw" if sign == "s" else ".nuw" if step > 0 else ""))
        head, body, latch, done = (self.label(stem) for stem in ("loop", "body", "next", "done"))
        with self.scope(most):
            counter = self.declare(start)
            self.jump(head)
            self.enter(head, more_edges=True)
            if at_top:
                self.branch(self.compute(I1, test, self.held[counter], bound), body, done)
                self.enter(body)
            self._exits += [latch, done]
            with self.scope():
                if self.chance(0.6):
                    self.observe(self.compute(type_, "mul", self.held[counter], self.operand(type_)))
                self.statements(room)
                self.jump(latch)
            del self._exits[-2:]
            self.enter(latch)
            self.update(counter, "add" + flag, self.held[counter], literal(type_, step))
            if at_top:
                self.jump(head)
            else:
                self.branch(self.compute(I1, test, self.held[counter], bound), head, done)
            self.enter(done)
            if self.chance(0.3):
                self.observe(self.held[counter])

    def _tangle(self, room: int) -> None:
        """Blocks that jump among each other, entered at two places, for as long as fuel lasts."""
        knots, done = [self.label("knot") for _ in range(self.random.randint(2, 4))], self.label("done")
        condition = self.value(I1, 1)
        with self.scope(3):
            fuel = self.declare(literal(I32, 2))
            self.branch(condition, knots[0], self.pick(knots[1:]))
            for n, (knot, following) in enumerate(zip(knots, [*knots[1:], done], strict=True)):
                with self.scope():
                    self.enter(knot, more_edges=True)
                    self.statements(room // len(knots))
                    other = 0 if following is done else self.random.randrange(len(knots))
                    condition = self.value(I1, 1)
                    if other <= n:
                        self.update(fuel, "sub", self.held[fuel], 1)
                        left = self.compute(I1, "sge", self.held[fuel], 0)
                        condition = self.compute(I1, "and", left, condition) if self.chance(0.5) else left
                    self.branch(condition, knots[other], following)
            self.enter(done)

    def result(self, type_: Type) -> Operand:
        """A value that depends on the digest, where its type allows."""
        digest = self.held[self.digest]
        if type_ is I64:
            return digest
        if isinstance(type_, AggregateType | FloatType):
            return self.anything(type_, 1)
        return self.convert(self.compute(I64, "urem", digest, (1 << 61) - 1), type_)
