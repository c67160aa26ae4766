"""The types that the linear text leaves out, found by unification over one function.

The first type to reach a register wins, annotations before all else. Conflicts are not
reported here: the verifier finds them, and words them better.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from irnb.frontend.linear.statements import Operand, Statement
from irnb.frontend.linear.syntax import Syntax, is_real
from irnb.ir import ops
from irnb.ir.edit.cursor import vector_result
from irnb.ir.function import Function
from irnb.ir.types import F64, I1, I32, I64, PTR, VOID, AggregateType, Type, vector_of, with_lane
from irnb.ir.values import Symbol
from irnb.support.tokens import Token

# Those that would show a large i32 to be negative. A call is here for the sake of printf.
_READ_THE_SIGN: Final = frozenset(
    {ops.SEXT, ops.SITOFP, ops.SDIV, ops.SREM, ops.ASHR, ops.SLT, ops.SLE, ops.SGT, ops.SGE, ops.CALL}
)
# The opcodes whose result has a fixed type for scalars, and is a vector of that type for vectors.
_WITH_FIXED_LANES: Final = frozenset(
    op for op in ops.TABLE.values() if op.lanewise and op.result and op.result.fixed
)


def _needs_64_bits(token: Token) -> bool:
    text = token.text
    try:
        value = int(text, 0 if text.lstrip("+-")[1:2].isalpha() else 10) if token.kind == "number" else 0
    except ValueError:
        return False
    return -(1 << 63) <= value < 1 << 63 and not -(1 << 31) <= value < 1 << 31


def _is_bare_truth(operand: Operand) -> bool:
    return operand.type is I1 and operand.token.text in ("true", "false")


class _Cell:
    __slots__ = ("parent", "type")

    def __init__(self, type_: Type | None = None) -> None:
        self.type = type_
        self.parent: _Cell | None = None

    def root(self) -> _Cell:
        cell = self
        while cell.parent is not None:
            cell.parent = cell.parent.parent or cell.parent
            cell = cell.parent
        return cell

    def assume(self, type_: Type | None) -> None:
        root = self.root()
        root.type = root.type or type_

    def unify(self, other: _Cell) -> None:
        a, b = self.root(), other.root()
        if a.type is None and a is not b:
            a.parent = b
        elif b.type is None and a is not b:
            b.parent = a


class Inference:
    def __init__(self, text: Syntax, func: Function, statements: Sequence[Statement]) -> None:
        self._text, self._func = text, func
        self._cells: dict[object, _Cell] = {param.name: _Cell(param.type) for param in func.params}
        for statement in statements:
            if statement.op in (ops.AND, ops.OR, ops.XOR):
                for operand in filter(_is_bare_truth, statement.operands):
                    operand.type = None  # it may stand for every lane of a mask
            if statement.result is not None:
                self._cell(statement.result).assume(statement.result.type)
        waiting = []
        for statement in statements:
            self._constrain(statement)
            if not self._derive(statement):
                waiting.append(statement)
        waiting = self._settle(waiting)
        for statement in statements:
            self._default_vectors(statement)
        for statement in self._settle(waiting):
            if statement.op in _WITH_FIXED_LANES:
                self._fix_lanes(statement, VOID)
        for statement in statements:
            if statement.op is ops.SELECT and statement.operands:
                self._cell(statement.operands[0]).assume(I1)
        for statement in statements:
            self._default(statement, only_reals=True)
        self._widen(statements)
        for statement in statements:
            self._default(statement, only_reals=False)

    def _settle(self, statements: list[Statement]) -> list[Statement]:
        """Derive types from each other for as long as that helps. Gives the statements that still wait."""
        while len(waiting := [s for s in statements if not self._derive(s)]) < len(statements):
            statements = waiting
        return waiting

    def type_of(self, operand: Operand) -> Type | None:
        return self._cell(operand).root().type

    def _cell(self, operand: Operand) -> _Cell:
        is_reg = operand.token.kind == "reg"
        key = self._text.name(operand.token) if is_reg else id(operand)
        cell = self._cells.get(key)
        if cell is None:
            known = None if is_reg else operand.value.type if operand.value else operand.type
            cell = self._cells[key] = _Cell(known)
        return cell

    def _constrain(self, statement: Statement) -> None:
        op, cells = statement.op, [self._cell(operand) for operand in statement.operands]
        result = self._cell(statement.result) if statement.result else _Cell()
        for operand, cell in zip(statement.operands, cells, strict=True):
            cell.assume(operand.type)
        if op.result is not None and not op.lanewise:
            result.assume(op.result.fixed)
        if op.operands is not None:
            variables = {op.result.variable: result} if op.result else {}
            for slot, cell in zip(op.operands, cells, strict=False):
                if not slot.fixed:
                    variables.setdefault(slot.variable, cell).unify(cell)
                elif not op.lanewise:
                    cell.assume(slot.fixed)
        elif op is ops.PHI:
            for cell in cells:
                result.unify(cell)
        elif op is ops.CALL:
            cells[0].assume(PTR)
            target = statement.operands[0].value
            callee = self._text.module.functions.get(target.name) if isinstance(target, Symbol) else None
            if callee is not None and not statement.flags & ops.INDIRECT:
                result.assume(None if callee.signature.result is VOID else callee.signature.result)
                for param, cell in zip(callee.signature.params, cells[1:], strict=False):
                    cell.assume(param.type)
        elif statement.place is not None:
            cells[0].assume(PTR)
            (cells[-1] if op is ops.PLACE_WRITE else result).assume(statement.place.type)
        elif op is ops.BR:
            cells[0].assume(I1)
        elif op is ops.RET and cells and self._func.signature.result is not VOID:
            cells[0].assume(self._func.signature.result)

    def _derive(self, statement: Statement) -> bool:
        """Find the types that follow from others without being equal to them. False if it must wait."""
        op, operands, result = statement.op, statement.operands, statement.result
        if len(operands) != len(op.operands or ()) or result is None:
            return True
        if op in (ops.FIELD_GET, ops.INDEX_GET, ops.INSERTVALUE):
            return self._derive_member(statement, result)
        if op in _WITH_FIXED_LANES:
            shape = next(filter(None, map(self.type_of, [*operands, result])), None)
            if shape is not None:
                self._fix_lanes(statement, shape)
            return shape is not None
        if op in (ops.SPLAT, ops.INSERT):
            vector = self.type_of(result)
            self._cell(operands[0 if op is ops.SPLAT else 1]).assume(vector and vector.lane)
            return vector is not None
        if op in (ops.EXTRACT, ops.SHUFFLE) or op in ops.REDUCTIONS:
            if op is ops.SHUFFLE:
                self._default_vector(operands[-1])
            first, last = self.type_of(operands[0]), self.type_of(operands[-1 if op is ops.SHUFFLE else 0])
            if first is None or last is None:
                return False
            self._cell(result).assume(vector_result(op, [first, last]))
        return True

    def _fix_lanes(self, statement: Statement, shape: Type) -> None:
        """A comparison gives an i1 for each lane, and `fpext` an f64."""
        op = statement.op
        assert op.operands is not None and op.result is not None and statement.result is not None
        for slot, operand in zip(
            (*op.operands, op.result), (*statement.operands, statement.result), strict=True
        ):
            if slot.fixed:
                self._cell(operand).assume(with_lane(shape, slot.fixed))

    def _default_vectors(self, statement: Statement) -> None:
        if statement.op is not ops.STORE:
            for operand in statement.operands:
                self._default_vector(operand)
                if operand.token.text in ("true", "false"):
                    self._cell(operand).assume(I1)

    def _default_vector(self, operand: Operand) -> None:
        """The lanes of a constant vector that nothing else types are i1, i32 or f64."""
        if operand.lanes is not None:
            numbers = [token for token in operand.lanes if token.kind == "number"]
            lane = F64 if any(map(is_real, numbers)) else I64 if any(map(_needs_64_bits, numbers)) else I32
            is_mask = any(token.text in ("true", "false") for token in operand.lanes)
            self._cell(operand).assume(vector_of(I1 if is_mask else lane, len(operand.lanes)))

    def _derive_member(self, statement: Statement, result: Operand) -> bool:
        operands = statement.operands
        whole = self.type_of(operands[0])
        if isinstance(whole, AggregateType):
            digits = "0" if statement.op is ops.INDEX_GET else operands[-1].token.text
            if digits.isascii() and digits.isdigit() and int(digits[:20]) < len(whole):
                part = operands[1] if statement.op is ops.INSERTVALUE else result
                self._cell(part).assume(whole.member(int(digits[:20])))
        return whole is not None

    def _widen(self, statements: Sequence[Statement]) -> None:
        """A number that nothing types, and that would be negative as an i32, is an i64, as it is in C.

        It stays an i32 where it is only a pattern of 32 bits: if it is bitcast to so many, or if it is
        stored or zero-extended and nothing reads its sign.
        """
        large: set[_Cell] = set()
        uses: dict[_Cell, list[Statement]] = {}
        for statement in statements:
            slots = statement.op.operands or ()
            for position, operand in enumerate(statement.operands):
                if (cell := self._cell(operand).root()).type is None and statement.place is None:
                    uses.setdefault(cell, []).append(statement)
                    has_default = position < len(slots) and slots[position].default is not None
                    if not has_default and statement.op is not ops.STORE and _needs_64_bits(operand.token):
                        large.add(cell)
        for cell in large:
            results = [(s, s.result and self.type_of(s.result)) for s in uses[cell]]
            used_by = {s.op for s in uses[cell]}
            if any(s.op is ops.BITCAST and type_ and type_.bits == 32 for s, type_ in results):
                continue
            if used_by.isdisjoint(_READ_THE_SIGN) and not used_by.isdisjoint((ops.STORE, ops.ZEXT)):
                continue
            cell.assume(I64)
            for statement, type_ in results:
                if statement.op in (ops.SEXT, ops.ZEXT) and type_ is I64:
                    statement.op, statement.flags = ops.COPY, 0

    def _default(self, statement: Statement, only_reals: bool) -> None:
        """A number that nothing else types is an i32 or f64. In a store that would be a guess."""
        slots = statement.op.operands or ()
        for position, operand in enumerate(statement.operands):
            if operand.token.kind != "number" or statement.op is ops.STORE:
                continue
            slot = slots[position] if position < len(slots) else ops.Slot()
            if is_real(operand.token) or slot.kind == "float":
                self._cell(operand).assume(F64)
            elif not only_reals:
                self._cell(operand).assume(slot.default or (I64 if statement.place else I32))
