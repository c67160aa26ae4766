"""Translate the floating nodes, whose meaning depends on their types.

A `uintptr_t` is both an address and a number. It stays a ptr while only offsets are added to it,
is an integer otherwise, and is converted where the other is needed.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from irnb.frontend.sea.syntax import Node
from irnb.frontend.sea.vocabulary import ADDRESS, BOOL, SeaType
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor, Operand, type_operands
from irnb.ir.instructions import Instr
from irnb.ir.types import F64, I1, I8, PTR, FloatType, Type
from irnb.ir.values import Const, Value, const, const_bits, fits
from irnb.passes.scalar.fold import value_key
from irnb.support.diagnostics import Error


class ByType(NamedTuple):
    signed: ops.Op | None
    unsigned: ops.Op | None
    real: ops.Op | None = None

    def __call__(self, type_: SeaType) -> ops.Op | None:
        return self.real if type_.is_float else self.signed if type_.signed else self.unsigned


def _any_sign(op: ops.Op, real: ops.Op | None = None) -> ByType:
    return ByType(op, op, real)


# fmt: off
_COMPARISONS = {
    "EQ": _any_sign(ops.EQ, ops.FOEQ), "NE": _any_sign(ops.NE, ops.FUNE),
    "LT": ByType(ops.SLT, ops.ULT, ops.FOLT), "ULT": _any_sign(ops.ULT, ops.FULT),
    "LE": ByType(ops.SLE, ops.ULE, ops.FOLE), "ULE": _any_sign(ops.ULE, ops.FULE),
    "GT": ByType(ops.SGT, ops.UGT, ops.FOGT), "UGT": _any_sign(ops.UGT, ops.FUGT),
    "GE": ByType(ops.SGE, ops.UGE, ops.FOGE), "UGE": _any_sign(ops.UGE, ops.FUGE),
    "ORDERED": ByType(None, None, ops.FORD), "UNORDERED": ByType(None, None, ops.FUNO),
}
_ARITHMETIC = {
    "ADD": _any_sign(ops.ADD, ops.FADD), "SUB": _any_sign(ops.SUB, ops.FSUB),
    "MUL": _any_sign(ops.MUL, ops.FMUL),
    "ADD_OV": _any_sign(ops.ADD), "SUB_OV": _any_sign(ops.SUB), "MUL_OV": _any_sign(ops.MUL),
    "DIV": ByType(ops.SDIV, ops.UDIV, ops.FDIV), "MOD": ByType(ops.SREM, ops.UREM, ops.FREM),
    "AND": _any_sign(ops.AND), "OR": _any_sign(ops.OR), "XOR": _any_sign(ops.XOR),
    "MIN": ByType(ops.SMIN, ops.UMIN), "MAX": ByType(ops.SMAX, ops.UMAX),
    "ABS": ByType(ops.ABS, ops.COPY, ops.FABS), "NEG": ByType(None, None, ops.FNEG),
    "BSWAP": _any_sign(ops.BSWAP),
}
_OVERFLOWS = {
    "ADD_OV": ByType(ops.SADDO, ops.UADDO), "SUB_OV": ByType(ops.SSUBO, ops.USUBO),
    "MUL_OV": ByType(ops.SMULO, ops.UMULO),
}
_SHIFTS = {"SHL": ops.SHL, "SHR": ops.LSHR, "SAR": ops.ASHR, "ROL": ops.ROTL, "ROR": ops.ROTR}
_COUNTS = {"CTPOP": ops.CTPOP, "CTLZ": ops.CTLZ, "CTTZ": ops.CTTZ}
# fmt: on
_CONVERT = "convert it with SEXT, ZEXT or TRUNC"


class Computations:
    """`values` has each node that is translated. What cannot float is pinned `at` a cursor."""

    def __init__(self, at: Cursor) -> None:
        self.at, self.func = at, at.func
        self.intptr = at.func.module.layout.intptr
        self.values: dict[Node, Value] = {}
        self._nodes: dict[Hashable, Value] = {}
        self._from_address: set[Value] = set()  # integers that were computed from a pointer

    def make(self, op: ops.Op, *operands: Operand, to: Type | None = None, name: str = "") -> Value:
        """Equal floating nodes become one, but nothing is folded: that is for the passes to show."""
        args, type_ = type_operands(op, operands, to)
        if not op.pure:
            value = self.at.make(op, args, type_, name=name)
        elif (key := value_key(op, args, type_, 0)) in self._nodes:
            value = self._nodes[key]
        else:
            value = self._nodes[key] = self.func.new_reg(type_, name)
            self.func.add_floating(Instr(self.func, op, args, value, 0, self.at.location))
        if op is ops.PTRTOINT or (type_ is self.intptr and not self._from_address.isdisjoint(args)):
            self._from_address.add(value)
        return value

    # Conversions

    def integer_type(self, type_: SeaType) -> Type:
        return self.intptr if type_ is ADDRESS else type_.ours

    def convert(self, value: Value, to: Type, signed: bool = False, name: str = "") -> Value:
        """Between integers of any width and pointers."""
        if value.type is to:
            return value
        if isinstance(value, Const):
            bits = value.signed if signed else value.bits
            return const_bits(to, bits & self.intptr.mask if to is PTR else bits)
        if to is PTR:
            return self.make(ops.INTTOPTR, self.convert(value, self.intptr, signed), name=name)
        if value.type is PTR:
            return self.convert(self.make(ops.PTRTOINT, value, to=self.intptr), to, signed, name)
        op = ops.TRUNC if to.bits < value.type.bits else ops.SEXT if signed else ops.ZEXT
        return self.make(op, value, to=to, name=name)

    def operand(self, user: Node, node: Node, to: Type) -> Value:
        """The value of `node` as a `to`. Integers convert as in C, and floats not at all."""
        value, type_ = self.values[node], node.value_type
        if value.type is not to and (type_.is_float or isinstance(to, FloatType)):
            hint = "convert it with INT2FP, FP2INT or FP2FP"
            wanted = ("a double" if to is F64 else "a float") if isinstance(to, FloatType) else "an integer"
            raise user.error(f"{user.op} needs {wanted} here, but {node.name} is {type_}", hint)
        return self.convert(value, to, type_.signed)

    def number(self, user: Node, node: Node) -> Value:
        """An integer or address as an integer of its own width."""
        return self.operand(
            user, node, I8 if node.value_type.is_float else self.integer_type(node.value_type)
        )

    def truth(self, node: Node) -> Value:
        value = self.values[node]
        if value.type is I1:
            return value
        return self.make(ops.FUNE if node.value_type.is_float else ops.NE, value, 0)

    def _alike(self, node: Node) -> list[Value]:
        """The operands of arithmetic, which must be as wide as its result."""
        type_ = node.value_type
        to = self.integer_type(type_)
        args = [self.operand(node, source, to) for source in node.inputs]
        for source in node.inputs:
            given = source.value_type
            is_exempt = type_ is ADDRESS or (source.literal is not None and self._fits(source, to))
            if self.integer_type(given) is not to and not is_exempt:
                message = f"{node.op} gives {type_}, but {source.name} is {given}"
                raise node.error(message, _CONVERT)
        return args

    def _fits(self, node: Node, to: Type) -> bool:
        """Whether an integer or address loses nothing as a `to`."""
        value, type_ = self.values[node], node.value_type
        if isinstance(value, Const):
            return fits(value.signed if type_.signed else value.bits, to.bits)
        return self.integer_type(type_).bits <= to.bits

    def _unsuited(self, node: Node, type_: SeaType) -> Error:
        return node.error(f"{node.op} does not work on {type_}")

    # Nodes

    def translate(self, node: Node) -> Value:
        """Its inputs are translated already."""
        op, type_, name, first = node.op, node.value_type, node.name, node.inputs[0]
        own = self.integer_type(type_)
        if op in ("PI", "PROTO", "ARGVAL", "VADDR"):
            return self._address_of_variable(node) if op == "VADDR" else self.operand(node, first, type_.ours)
        if op in ("COPY", "COND"):
            arms = node.inputs[1:] if op == "COND" else node.inputs
            to = type_.ours if any(self.values[arm].type is PTR for arm in arms) else own
            args = [self.operand(node, arm, to) for arm in arms]
            if op == "COPY":
                return self.make(ops.COPY, *args, name=name)
            return self.make(ops.SELECT, self.truth(first), *args, name=name)
        if op in _COMPARISONS or op == "OVERFLOW" or (op == "NOT" and type_ is BOOL):
            if type_.is_float:
                raise node.error(f"{op} gives a bool, not a {type_}")
            return self.convert(self._test(node), own)
        if op in _ARITHMETIC:
            return self._arithmetic(node)
        if op not in _SHIFTS and op not in _COUNTS and op != "NOT":
            return self._cast(node)
        if type_.is_float:
            raise self._unsuited(node, type_)
        if op in _COUNTS:
            return self.convert(self.make(_COUNTS[op], self.number(node, first), name=name), own)
        if op == "NOT":
            return self.make(ops.XOR, *self._alike(node), -1, name=name)
        count = self.convert(self.number(node, node.inputs[1]), own)
        return self.make(_SHIFTS[op], self.operand(node, first, own), count, name=name)

    def _address_of_variable(self, node: Node) -> Value:
        if node.inputs[0].op not in ("VAR", "ALLOCA") or node.type is not ADDRESS:
            raise node.error(f"VADDR takes a VAR, and gives a {ADDRESS}")
        return self.values[node.inputs[0]]

    def _test(self, node: Node) -> Value:
        first = node.inputs[0]
        type_ = first.value_type
        if node.op == "NOT":
            return self.make(ops.XOR, self.truth(first), 1, name=node.name)
        if node.op == "OVERFLOW":
            if first.op not in _OVERFLOWS:
                raise node.error("OVERFLOW takes an ADD_OV, SUB_OV or MUL_OV")
            op, args = _OVERFLOWS[first.op](type_), self._alike(first)
        else:
            values = [self.values[source] for source in node.inputs]
            as_pointers = type_ is ADDRESS and all(v.type is PTR or isinstance(v, Const) for v in values)
            to = PTR if as_pointers else self.integer_type(type_)
            op = _COMPARISONS[node.op](type_)
            args = [self.operand(node, source, to) for source in node.inputs]
            if not self._fits(second := node.inputs[1], self.integer_type(type_)):
                message = f"{node.op} compares {type_}, but {second.name} is {second.value_type}"
                raise node.error(message, _CONVERT)
        if op is None:
            raise self._unsuited(node, type_)
        return self.make(op, *args, name=node.name)

    def _arithmetic(self, node: Node) -> Value:
        type_, name = node.value_type, node.name
        if type_ is ADDRESS and node.op in ("ADD", "SUB") and (moved := self._moved_pointer(node)):
            return moved
        args, op = self._alike(node), _ARITHMETIC[node.op](type_)
        if node.op in ("MIN", "MAX") and type_.is_float:  # the second if either is NaN, as in SSE
            return self.make(
                ops.SELECT, self.make(ops.FOLT if node.op == "MIN" else ops.FOGT, *args), *args, name=name
            )
        if node.op == "NEG" and op is None:
            return self.make(ops.SUB, 0, *args, name=name)
        if op is None or (op is ops.BSWAP and type_ is BOOL):
            raise self._unsuited(node, type_)
        return self.make(op, *args, name=name)

    def _moved_pointer(self, node: Node) -> Value | None:
        """A ptradd, if one operand is a pointer and the other cannot lead to another object."""
        for base, other in [node.inputs, node.inputs[::-1]] if node.op == "ADD" else [node.inputs]:
            pointer, distance = self.values[base], self.values[other]
            is_number = isinstance(distance, Const) or distance.type is not PTR
            if pointer.type is PTR and not isinstance(pointer, Const):
                if is_number and distance not in self._from_address:
                    offset = self.operand(node, other, self.intptr)
                    if node.op == "SUB" and isinstance(offset, Const):
                        offset = const(self.intptr, -offset.bits)
                    elif node.op == "SUB":
                        offset = self.make(ops.SUB, 0, offset)
                    return self.make(ops.PTRADD, pointer, offset, name=node.name)
        return None

    def _cast(self, node: Node) -> Value:
        op, result, name, source = node.op, node.value_type, node.name, node.inputs[0]
        given, to = source.value_type, self.integer_type(result)
        value = self.values[source] if given.is_float else self.number(node, source)
        match op, given.is_float, result.is_float:
            case "INT2FP", False, True:
                return self.make(ops.SITOFP if given.signed else ops.UITOFP, value, to=to, name=name)
            case "FP2INT", True, False:
                return self.make(ops.FPTOSI if result.signed else ops.FPTOUI, value, to=to, name=name)
            case "FP2FP", True, True:
                if value.type is to:
                    return value
                return self.make(ops.FPEXT if to is F64 else ops.FPTRUNC, value, name=name)
            case "BITCAST", _, _ if max(value.type.bits, 8) == max(to.bits, 8):
                if given.is_float != result.is_float:
                    return self.make(ops.BITCAST, value, to=to, name=name)
                return self.values[source] if given is result else self.convert(value, to, name=name)
            case ("SEXT" | "ZEXT", False, False) if to.bits >= value.type.bits:
                return self.convert(value, to, op == "SEXT" and given is not BOOL, name)
            case "TRUNC", False, False if to.bits <= value.type.bits:
                return self.convert(value, to, name=name)
        raise node.error(f"{op} cannot go from {given} to {result}")
