"""The statements of a function that is being written, and the types that our values take there."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from irnb.frontend.sea.vocabulary import ADDRESS, BOOL, FLOATS, SHAPES, SIGNED, Role, SeaType
from irnb.ir.types import I1, PTR, FloatType, Type
from irnb.ir.values import const, const_bits

_SPELLING = [chr(b) if 32 <= b < 127 else f"\\{b:03o}" for b in range(256)]
_SPELLING[9:11], _SPELLING[ord('"')], _SPELLING[ord("\\")] = ["\\t", "\\n"], '\\"', "\\\\"


def quote(data: bytes) -> str:
    return '"' + "".join([_SPELLING[byte] for byte in data]) + '"'


def container(width: int) -> SeaType:
    """The narrowest integer type with this many bits."""
    return SIGNED[max(8, 1 << (width - 1).bit_length())]


def sea_type(scalar: Type) -> SeaType:
    if isinstance(scalar, FloatType):
        return FLOATS[scalar.bits]
    return ADDRESS if scalar is PTR else BOOL if scalar is I1 else container(scalar.bits)


class Ref(NamedTuple):
    """A node that gives a value."""

    name: str
    type: SeaType

    def __str__(self) -> str:
        return self.name


@dataclass(slots=True)
class Statement:
    """`operands` may still grow, since MERGE and PHI refer to what comes later."""

    names: str
    op: str
    operands: list[object]
    suffix: str = ""

    def __str__(self) -> str:
        fixed = {"CALL": 2, "TAILCALL": 2, "PHI": 1, "MERGE": 0, "LOOP_BEGIN": 0}.get(self.op)
        counted = fixed is not None and len(self.operands) != (3 if self.op == "PHI" else 2)
        count = f"/{len(self.operands) - (fixed or 0)}" if counted else ""
        operands = f"({', '.join(map(str, self.operands))})" if self.operands else ""
        return f"{self.names} = {self.op}{count}{operands}{self.suffix};"


class Script:
    """`control` is the node that the next chained one comes after."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.control = ""
        self._at_head = False
        self._constants: dict[tuple[SeaType, str], Ref] = {}

    def lines(self) -> list[str]:
        constants = [f"{ref.type} {ref} = {text};" for (_, text), ref in self._constants.items()]
        return constants + [str(statement) for statement in self.statements]

    def literal(self, type_: SeaType, text: str) -> Ref:
        return self._constants.setdefault((type_, text), Ref(f"c_{len(self._constants) + 1}", type_))

    def constant(self, type_: SeaType, bits: int) -> Ref:
        number = const_bits(type_.ours, bits)
        value = number.value if type_.signed else number.bits
        if isinstance(value, float) and math.isnan(value) and number is not const(type_.ours, math.nan):
            return self.literal(type_, hex(number.bits))
        return self.literal(type_, repr(value))

    def node(self, op: str, type_: SeaType, *operands: object) -> Ref:
        """A node that floats, or that is attached to one of its operands."""
        ref = Ref(f"d_{len(self.statements) + 1}", type_)
        self.statements.append(Statement(f"{type_} {ref}", op, list(operands)))
        return ref

    def apply(self, op: str, first: Ref, *others: Ref | int, to: SeaType | None = None) -> Ref:
        """A computation, whose result and plain numbers have the type of `first` unless told."""
        rest = [self.constant(first.type, other) if isinstance(other, int) else other for other in others]
        return self.node(op, to or first.type, first, *rest)

    def label(self, op: str, *operands: object) -> str:
        """A control node, from which the chain goes on."""
        self.control = f"l_{len(self.statements) + 1}"
        self.statements.append(Statement(self.control, op, list(operands)))
        self._at_head = SHAPES[op].role is Role.HEAD
        return self.control

    def guard(self) -> str:
        """A node that a division cannot be moved above. It must start a block, so one may be started."""
        return self.control if self._at_head else self.label("BEGIN", self.effect("END"))

    def effect(self, op: str, *operands: object) -> str:
        return self.label(op, self.control, *operands)

    def chained(self, op: str, type_: SeaType, *operands: object) -> Ref:
        """An effect that gives a value."""
        ref = Ref(f"d_{len(self.statements) + 1}", type_)
        label = self.effect(op, *operands)
        self.statements[-1].names = f"{type_} {ref}, {label}"
        return ref
