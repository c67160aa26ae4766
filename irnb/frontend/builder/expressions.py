"""Values and variables as Python objects, whose operators build instructions."""

from __future__ import annotations

import numbers
import re
from collections.abc import Callable, Sequence
from typing import NoReturn, TypeAlias

from irnb.frontend.builder.flow import Cell, Flow
from irnb.ir import ops
from irnb.ir.edit.cursor import type_operands
from irnb.ir.types import (
    F64,
    I1,
    I64,
    PTR,
    SCALARS,
    VOID,
    ByteType,
    FloatType,
    IntType,
    Type,
    VectorType,
    vector_of,
)
from irnb.ir.values import Const, Value, const, fits, vector_const
from irnb.support.diagnostics import Error, did_you_mean

Operand: TypeAlias = "Expr | int | float | Sequence[int | float]"
TypeName: TypeAlias = str | Type

_USE_A_VARIABLE = (
    "to carry a value into the next turn or out of a block, keep it in b.variable(...) and set() it"
)
_ON_FLOATS = {
    ops.ADD: ops.FADD,
    ops.SUB: ops.FSUB,
    ops.MUL: ops.FMUL,
    ops.SDIV: ops.FDIV,
    ops.SREM: ops.FREM,
    ops.EQ: ops.FOEQ,
    ops.NE: ops.FUNE,
    ops.SLT: ops.FOLT,
    ops.SLE: ops.FOLE,
    ops.SGT: ops.FOGT,
    ops.SGE: ops.FOGE,
    ops.ABS: ops.FABS,
}
_UNSIGNED = {ops.SLT: ops.ULT, ops.SLE: ops.ULE, ops.SGT: ops.UGT, ops.SGE: ops.UGE}
_READ_THE_SIGN = {*_UNSIGNED, ops.SDIV, ops.SREM, ops.ASHR}


def scalar(name: TypeName, fail: Callable[[str, str], Error]) -> Type:
    if (found := SCALARS.get(str(name), VOID)) is VOID:
        hint = (
            did_you_mean(name, SCALARS)
            or 'the types are "i1" to "i64", "b1" to "b64", "f32", "f64" and "ptr"'
        )
        raise fail(f"{name!r} is not the type of a value", hint)
    return found


def value_type(name: TypeName, fail: Callable[[str, str], Error]) -> Type:
    """A scalar, or a vector such as "<4 x i32>"."""
    if (vector := re.fullmatch(r"<(\d{1,9}) x (\w+)>", str(name))) is None:
        return scalar(name, fail)
    lane = scalar(vector[2], fail)
    try:
        return vector_of(lane, int(vector[1]))
    except Error as error:
        raise fail(error.diagnostics[0].message, "") from None


def vector_constant(given: object, type_: Type, fail: Callable[[str, str], Error]) -> Value:
    """From a list of its lanes, or from one number for all of them."""
    lanes = given if isinstance(given, list | tuple) else [given] * type_.leaves
    if len(lanes) != type_.leaves:
        raise fail(f"a list of {len(lanes)} is not a constant of type {type_}", "")
    return vector_const(constant(lane, type_.lane, fail) for lane in lanes)


def constant(number: object, type_: Type | None, fail: Callable[[str, str], Error]) -> Const:
    """With no type, a float is an f64 and a bool an i1."""
    if not isinstance(number, numbers.Real):
        raise fail(f"expected a value or a number, not {type(number).__name__}", "")
    is_whole = isinstance(number, numbers.Integral)
    type_ = type_ or (I1 if isinstance(number, bool) else None if is_whole else F64)
    if type_ is None:
        raise fail("the type of this integer is not known", 'give it one, as in b.const(1, "i32")')
    if isinstance(number, numbers.Integral) and (
        isinstance(type_, FloatType) or fits(int(number), type_.bits)
    ):
        return const(type_, int(number))
    if is_whole or not isinstance(type_, FloatType):
        raise fail(f"{'this integer' if is_whole else number} is not a constant of type {type_}", "")
    return const(type_, float(number))


def value_of(flow: Flow, operand: object, type_: Type | None = None) -> Value:
    """`type_` is the one that a plain number takes."""
    if not isinstance(operand, Expr):
        if isinstance(type_, VectorType):
            return vector_constant(operand, type_, flow.error)
        return constant(operand, type_, flow.error)
    if operand._flow is not flow:
        raise flow.error(f"this value belongs to the function {operand._flow.func.name}")
    if not operand._scope.is_open:
        raise flow.error(
            f"this value was made in the block of b.{operand._scope.keyword}, which has ended",
            _USE_A_VARIABLE,
        )
    return operand._read()


def exactly(flow: Flow, operand: object, type_: Type, role: str) -> Value:
    value = value_of(flow, operand, type_)
    if value.type is not type_:
        raise flow.error(
            f"{role} is {type_}, but this value is {value.type}", f'convert it with .to("{type_}")'
        )
    return value


def require_signed(flow: Flow, operands: Sequence[object], type_: Type) -> None:
    """200 has the bits of an i8, but `x < 200` would compare with -56."""
    if isinstance(type_, IntType) and type_ is not I1:
        for number in operands:
            if isinstance(number, numbers.Integral) and type_.mask >> 1 < int(number) <= type_.mask:
                hint = 'convert to a wider type with .to(...), or use an unsigned opcode: b.op("ult", x, n)'
                raise flow.error(f"{number} does not fit in a signed {type_}", hint)


def apply(
    flow: Flow, op: ops.Op, operands: Sequence[object], result: Type | None = None, flags: int = 0
) -> Value | None:
    """Plain numbers take their types from the op table and the other operands."""
    slots = op.operands or ()
    if op.operands is None or op.effect is ops.Effect.CONTROL:
        raise flow.error(f"b.op cannot make {op}", "calls and control flow have methods of their own")
    if len(slots) != len(operands):
        raise flow.error(f"{op} takes {len(slots)} operands, not {len(operands)}", f"{op} {op.signature}")
    known = {op.result.variable: result} if op.result and result else {}
    known |= {
        slot.variable: given.type
        for slot, given in zip(slots, operands, strict=True)
        if isinstance(given, Expr)
    }
    vector = known.get("R" if op is ops.SPLAT else "T")
    if op in (ops.SPLAT, ops.INSERT) and vector is not None:
        known.setdefault("T" if op is ops.SPLAT else "M", vector.lane)
    if op is ops.SHUFFLE and isinstance(picks := operands[-1], list | tuple):
        known["M"] = value_type(f"<{len(picks)} x i32>", flow.error)
    args = [
        value_of(flow, given, slot.fixed or known.get(slot.variable) or slot.default)
        for slot, given in zip(slots, operands, strict=True)
    ]
    try:
        args, result = type_operands(op, args, result)
    except Error as error:
        raise flow.error(error.diagnostics[0].message, 'add type="i32" or the like') from None
    return flow.make(op, args, result, flags)


def _operator(op: ops.Op) -> Callable[[Expr, Operand], Expr]:
    return lambda self, other: self._apply(op, self, other)


def _operators(op: ops.Op) -> tuple[Callable[[Expr, Operand], Expr], ...]:
    """`x + y`, `1 + x` and `x += y`."""
    return (
        _operator(op),
        lambda self, other: self._apply(op, other, self),
        lambda self, other: self._update(self._apply(op, self, other)),
    )


class Expr:
    """A value in the function being built. Its operators read integers as signed, as C's do."""

    __slots__ = ("_flow", "_scope", "_value")
    __array_ufunc__ = None  # so that a NumPy number on the left leaves the operator to us

    def __init__(self, flow: Flow, value: Value) -> None:
        self._flow, self._scope, self._value = flow, flow.scopes[-1], value

    def __repr__(self) -> str:
        return f"<{self.type} {self._value}>"

    @property
    def type(self) -> Type:
        return self._value.type

    def to(self, type: TypeName, *, signed: bool = True) -> Expr:  # noqa: A002
        """Converted as by a cast in C. An i1 converts to 0 or 1, and only 0 converts to false.

        A vector converts lane by lane, and a scalar to every lane of a vector.
        """
        result = value_type(type, self._flow.error)
        given, wanted = self.type.lane, result.lane
        if self.type is given and result is not wanted:
            return self._made(ops.SPLAT, [self.to(wanted, signed=signed)], result)
        signed = signed and given is not I1
        wider = wanted.bits > given.bits
        match given, wanted:
            case _ if given is wanted:
                op = ops.COPY
            case (ByteType(), _) | (_, ByteType()):
                op = ops.BITCAST
            case _ if wanted is I1:
                return self._apply(ops.NE, self, 0)
            case FloatType(), FloatType():
                op = ops.FPEXT if wider else ops.FPTRUNC
            case FloatType(), _:
                op = ops.FPTOSI if signed else ops.FPTOUI
            case _, FloatType():
                op = ops.SITOFP if signed else ops.UITOFP
            case IntType(), IntType():
                op = ops.TRUNC if not wider else ops.SEXT if signed else ops.ZEXT
            case _:
                op = ops.PTRTOINT if given is PTR else ops.INTTOPTR
        return self._made(op, [self], result)

    def _read(self) -> Value:
        return self._value

    def _made(self, op: ops.Op, operands: Sequence[object], result: Type | None = None) -> Expr:
        if not self._flow.scopes[0].is_open:
            raise self._flow.error(
                f"this value belongs to the function {self._flow.func.name}, which is finished"
            )
        value = apply(self._flow, op, operands, result)
        assert value is not None
        return Expr(self._flow, value)

    def _apply(self, op: ops.Op, *operands: Operand) -> Expr:
        pointers = [isinstance(operand, Expr) and operand.type is PTR for operand in operands]
        if (op is ops.ADD and sum(pointers) == 1) or (op is ops.SUB and pointers == [True, False]):
            base, distance = operands if pointers[0] else operands[::-1]
            if isinstance(distance, Expr) and isinstance(distance.type, IntType):
                distance = distance.to(I64)  # so that true is 1, and negating cannot wrap
            if op is ops.SUB and isinstance(distance, Expr | numbers.Real):
                distance = -distance
            return self._made(ops.PTRADD, [base, distance])
        lane = self.type.lane
        if op in _READ_THE_SIGN:
            require_signed(self._flow, operands, lane)
        table = _ON_FLOATS if isinstance(lane, FloatType) else _UNSIGNED if lane in (PTR, I1) else {}
        return self._made(table.get(op, op), operands)

    def _update(self, new: Expr) -> Expr:
        """Python only binds the name anew, which is right unless control flow is in between."""
        if self._scope is not self._flow.scopes[-1]:
            raise self._flow.error(
                "this value was made outside the block, and cannot change", _USE_A_VARIABLE
            )
        return new

    __add__, __radd__, __iadd__ = _operators(ops.ADD)
    __sub__, __rsub__, __isub__ = _operators(ops.SUB)
    __mul__, __rmul__, __imul__ = _operators(ops.MUL)
    __truediv__, __rtruediv__, __itruediv__ = _operators(ops.SDIV)
    __mod__, __rmod__, __imod__ = _operators(ops.SREM)
    __and__, __rand__, __iand__ = _operators(ops.AND)
    __or__, __ror__, __ior__ = _operators(ops.OR)
    __xor__, __rxor__, __ixor__ = _operators(ops.XOR)
    __lshift__, __rlshift__, __ilshift__ = _operators(ops.SHL)
    __rshift__, __rrshift__, __irshift__ = _operators(ops.ASHR)
    __lt__, __le__, __gt__, __ge__ = map(_operator, (ops.SLT, ops.SLE, ops.SGT, ops.SGE))
    __eq__, __ne__ = map(_operator, (ops.EQ, ops.NE))  # type: ignore[assignment]

    def __neg__(self) -> Expr:
        if isinstance(self.type.lane, FloatType):
            return self._made(ops.FNEG, [self])
        return self._made(ops.SUB, [0, self])

    def __invert__(self) -> Expr:
        return self._made(ops.XOR, [self, -1])

    def __abs__(self) -> Expr:
        return self._apply(ops.ABS, self)

    def __floordiv__(self, other: Operand) -> NoReturn:
        raise self._flow.error(
            "// rounds down, and no instruction does", "/ on integers rounds towards zero, as in C"
        )

    __rfloordiv__ = __floordiv__

    def __bool__(self) -> NoReturn:
        hint = "write `with b.if_(...)` for if, and &, | and ~ for and, or and not"
        raise self._flow.error("Python cannot test a value that is known only when the function runs", hint)

    def __index__(self) -> NoReturn:
        hint = "write `with b.range(...) as i` for a loop, and .to(...) for a conversion"
        raise self._flow.error(
            "Python cannot count with a value that is known only when the function runs", hint
        )


class Variable(Expr):
    """A value that `set`, `+=` and the like replace. As an operand, it is what it holds there."""

    __slots__ = ("_cell",)

    def __init__(self, flow: Flow, value: Value, name: str) -> None:
        super().__init__(flow, value)
        self._cell = Cell(name, self._scope)
        flow.here().state[self._cell] = value

    def __repr__(self) -> str:
        return f"<{self.type} variable>"

    def get(self) -> Expr:
        """What it holds now, which a later `set` leaves as it is."""
        return self._made(ops.COPY, [self])

    def set(self, value: Operand) -> None:
        self.get()  # which fails if its block has ended
        self._flow.here().state[self._cell] = exactly(self._flow, value, self.type, "the variable")

    def _read(self) -> Value:
        return self._flow.here().state[self._cell]

    def _update(self, new: Expr) -> Expr:
        self.set(new)
        return self
