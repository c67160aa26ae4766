"""A point in a function at which instructions are made, exactly as asked."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias, TypeVar

from irnb.ir import ops
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Call, Instr, Phi, PlaceInstr, Terminator
from irnb.ir.places import Place
from irnb.ir.signature import PLAIN, Passing
from irnb.ir.types import I32, PTR, VOID, ArrayType, StructType, Type, VectorType, vector_of, with_lane
from irnb.ir.values import (
    Const,
    Poison,
    Reg,
    Symbol,
    Value,
    const,
    constant_lanes,
    poison,
    symbol,
    uniform,
    vector_const,
)
from irnb.support.diagnostics import Error, Location, did_you_mean
from irnb.support.names import spell

Operand: TypeAlias = Value | int | float
_Made = TypeVar("_Made", bound=Instr)


def op_named(name: str, location: Location | None = None) -> ops.Op:
    if name not in ops.TABLE:
        raise Error(f"unknown opcode {name}", location, did_you_mean(name, ops.TABLE))
    return ops.TABLE[name]


def type_operands(op: ops.Op, operands: Sequence[Operand], result: Type | None) -> tuple[list[Value], Type]:
    """Make constants of the Python numbers, and work out the result's type, by the op table."""
    slots = op.operands
    if slots is None:
        raise Error(f"{op} is not made from a plain list of operands")
    if len(slots) != len(operands):
        raise Error(f"{op} takes {len(slots)} operands, not {len(operands)}")
    known = {op.result.variable: result} if op.result and result else {}
    for n, operand in enumerate(operands):
        if isinstance(operand, Value):
            known[slots[n].variable] = operand.type
    args = []
    for n, operand in enumerate(operands):
        if not isinstance(operand, Value):
            slot = slots[n]
            type_ = slot.fixed or known.get(slot.variable) or slot.default
            if op is ops.INSERT and slot.variable == "M" and "T" in known:
                type_ = known["T"].lane
            elif op is ops.SPLAT and result is not None:
                type_ = result.lane
            if type_ is None:
                raise Error(f"the type of {operand!r} in {op} is not known")
            operand = uniform(type_, operand)
        args.append(operand)
    if op.result is None:
        return args, VOID
    if result is None and op.result.fixed:
        result = with_lane(_vector_among(operands) if op.lanewise else VOID, op.result.fixed)
    result = (
        result
        or known.get(op.result.variable)
        or member_type(op, args)
        or vector_result(op, [arg.type for arg in args])
    )
    if result is None:
        raise Error(f"{op} needs to be told the type of its result")
    return args, result


def _vector_among(operands: Sequence[Operand]) -> Type:
    for operand in operands:
        if isinstance(operand, Value) and isinstance(operand.type, VectorType):
            return operand.type
    return VOID


def vector_result(op: ops.Op, operands: Sequence[Type]) -> Type | None:
    """The type that an `extract`, a reduction or a `shuffle` gives."""
    if op is ops.SHUFFLE and isinstance(operands[0], VectorType):
        return with_lane(operands[-1], operands[0].lane)
    return operands[0].lane if op is ops.EXTRACT or op in ops.REDUCTIONS else None


def member_type(op: ops.Op, args: Sequence[Value]) -> Type | None:
    """The type of the member that a `field_get`, `index_get` or `insertvalue` names."""
    if op not in (ops.FIELD_GET, ops.INDEX_GET, ops.INSERTVALUE):
        return None
    whole, index = args[0].type, args[-1]
    if not isinstance(whole, ArrayType | StructType) or not len(whole):
        return None
    if op is ops.INDEX_GET:
        return whole.member(0)
    return whole.member(index.bits) if isinstance(index, Const) and index.bits < len(whole) else None


def _argument(number: float, types: Sequence[Type]) -> Value:
    if not types:
        raise Error(
            f"the type of the argument {number!r} is not known", hint="make it with const(type, number)"
        )
    return uniform(types[0], number)


def shuffle_mask(picks: Iterable[int | None]) -> Value:
    return vector_const(poison(I32) if pick is None else const(I32, pick) for pick in picks)


def shuffle_picks(mask: Value) -> list[int | None]:
    """The lane numbers in the last operand of a `shuffle`, with None for poison."""
    return [lane.bits if isinstance(lane, Const) else None for lane in constant_lanes(mask) or ()]


class Cursor:
    """Inserts before an instruction, or at the end of a block.

    What it makes comes from `location`, which starts as that of the instruction.
    """

    __slots__ = ("anchor", "block", "func", "location")

    def __init__(self, at: Block | Instr, location: Location | None = None) -> None:
        if isinstance(at, Instr):
            if at.block is None:
                raise Error(f"a cursor cannot stand at {at.op}, which is in no block", at.location)
            self.block, self.location = at.block, location or at.location
            self.anchor: Instr | None = at
        elif isinstance(at, Block):
            self.block, self.location, self.anchor = at, location, None
        else:
            raise Error(f"a cursor stands at a block or an instruction, not at {type(at).__name__}")
        self.func: Function = at.func

    def insert(self, instr: _Made) -> _Made:
        self.block.insert_before(self.anchor, instr)
        return instr

    def value(
        self,
        op: ops.Op | str,
        *operands: Operand,
        type: Type | None = None,  # noqa: A002
        flags: int = 0,
        name: str = "",
    ) -> Value:
        """Make an instruction that has a result, such as `value("add", x, 1)`."""
        op = op_named(op) if isinstance(op, str) else op
        args, result = type_operands(op, operands, type)
        if result is VOID:
            raise Error(f"{op} gives no value", hint="make it with effect()")
        return self.make(op, args, result, flags, name)

    def make(self, op: ops.Op, args: list[Value], type_: Type, flags: int = 0, name: str = "") -> Value:
        """As `value`, for a caller that has worked out every type."""
        reg = self.func.new_reg(type_, name)
        self.insert(Instr(self.func, op, args, reg, flags, self.location))
        return reg

    def effect(self, op: ops.Op | str, *operands: Operand, flags: int = 0) -> Instr:
        """Make an instruction that has no result, such as `effect("store", p, x)`."""
        op = op_named(op) if isinstance(op, str) else op
        if op.result is not None:
            raise Error(f"{op} gives a value", hint="make it with value()")
        args, _ = type_operands(op, operands, None)
        return self.insert(Instr(self.func, op, args, None, flags, self.location))

    def resize(self, value: Value, type_: Type, signed: bool = False) -> Value:
        """An integer, or a vector of them, cut or extended to `type_`."""
        if value.type is type_:
            return value
        if isinstance(value, Const):
            return const(type_, value.signed if signed else value.bits)
        wider = type_.lane.bits > value.type.lane.bits
        return self.make((ops.SEXT if signed else ops.ZEXT) if wider else ops.TRUNC, [value], type_)

    def member(self, whole: Value, number: int) -> Value:
        """A field of a struct, an element of an array or a lane of a vector."""
        if isinstance(whole.type, VectorType):
            return self.value(ops.EXTRACT, whole, number)
        return self.value(
            ops.INDEX_GET if isinstance(whole.type, ArrayType) else ops.FIELD_GET, whole, number
        )

    def with_member(self, whole: Value, member: Value, number: int) -> Value:
        return self.value(
            ops.INSERT if isinstance(whole.type, VectorType) else ops.INSERTVALUE, whole, member, number
        )

    def splat(self, scalar: Value, length: int) -> Value:
        """A vector with `scalar` in every lane, which is a constant if `scalar` is."""
        if isinstance(scalar, Const | Poison):
            return vector_const([scalar] * length)
        return self.make(ops.SPLAT, [scalar], vector_of(scalar.type, length))

    def vector(self, lanes: Sequence[Value]) -> Value:
        """A vector of these scalars: the constants among them, with the others inserted."""
        made: Value = vector_const(lane if isinstance(lane, Const) else poison(lane.type) for lane in lanes)
        for number, lane in enumerate(lanes):
            if not isinstance(lane, Const | Poison):
                made = self.make(ops.INSERT, [made, lane, const(I32, number)], made.type)
        return made

    def lanes(self, vector: Value) -> list[Value]:
        """The scalars of a vector."""
        known = constant_lanes(vector)
        return list(known or [self.value(ops.EXTRACT, vector, n) for n in range(vector.type.leaves)])

    def shuffle(self, first: Value, second: Value, picks: Iterable[int | None]) -> Value:
        """The lanes with these numbers, which run on from `first` into `second`. None is a poison lane."""
        return self.value(ops.SHUFFLE, first, second, shuffle_mask(picks))

    def offset(self, pointer: Value, distance: int) -> Value:
        if not distance:
            return pointer
        return self.make(ops.PTRADD, [pointer, const(self.func.module.layout.intptr, distance)], PTR)

    def call(
        self,
        callee: Value | Function,
        args: Sequence[Operand] = (),
        result: Type = VOID,
        passing: tuple[Passing, ...] | None = None,
        flags: int = 0,
        name: str = "",
    ) -> Call:
        """Make a call. `passing` defaults to what a callee that is named declares.

        Given a `Function`, the result has its type, and Python numbers take those of its parameters.
        """
        types: list[Type] = []
        if isinstance(callee, Function):
            if self.func.module.functions.get(callee.name) is not callee:
                raise Error(f"this @{spell(callee.name)} is not in the caller's module")
            types = [param.type for param in callee.signature.params]
            result, callee = callee.signature.result, symbol(callee.name)
        values = [arg if isinstance(arg, Value) else _argument(arg, types[n:]) for n, arg in enumerate(args)]
        if passing is None:
            functions = self.func.module.functions
            known = functions.get(callee.name) if isinstance(callee, Symbol) else None
            passing = known.signature.passing(len(args)) if known else (PLAIN,) * len(args)
        reg = None if result is VOID else self.func.new_reg(result, name)
        return self.insert(Call(self.func, [callee, *values], reg, passing, flags, self.location))

    def place(self, op: ops.Op, place: Place, args: Sequence[Value], name: str = "") -> PlaceInstr:
        reg: Reg | None = None
        if op is not ops.PLACE_WRITE:
            reg = self.func.new_reg(PTR if op is ops.ADDRESS_OF else place.type, name)
        return self.insert(PlaceInstr(self.func, op, place, list(args), reg, 0, self.location))

    def phi(self, type_: Type, inputs: Iterable[tuple[Block, Value]] = (), name: str = "") -> Phi:
        """Make a phi. It goes to the top of the block, wherever the cursor is."""
        phi = Phi(self.func, self.func.new_reg(type_, name), self.location)
        for pred, value in inputs:
            phi.add_input(pred, value)
        self.block.prepend(phi)
        return phi

    def jump(self, target: Block) -> Terminator:
        return self.insert(Terminator(self.func, ops.JMP, [], [target], self.location))

    def branch(
        self, condition: Value, if_true: Block, if_false: Block, *, weights: Sequence[int] = ()
    ) -> Terminator:
        targets = [if_true, if_false]
        return self.insert(
            Terminator(self.func, ops.BR, [condition], targets, self.location, weights=weights)
        )

    def switch(
        self, value: Value, default: Block, cases: Sequence[tuple[int, Block]], weights: Sequence[int] = ()
    ) -> Terminator:
        targets = [default, *(target for _, target in cases)]
        keys = [key & value.type.mask for key, _ in cases]
        return self.insert(
            Terminator(self.func, ops.SWITCH, [value], targets, self.location, cases=keys, weights=weights)
        )

    def ret(self, value: Value | None = None) -> Terminator:
        args = [] if value is None else [value]
        return self.insert(Terminator(self.func, ops.RET, args, (), self.location))

    def trap(self, message: str = "") -> Terminator:
        return self.insert(Terminator(self.func, ops.TRAP, [], (), self.location, message=message))

    def unreachable(self) -> Terminator:
        return self.insert(Terminator(self.func, ops.UNREACHABLE, [], (), self.location))
