"""Operands: registers, constants, and the addresses of globals and locals.

Constants exist once each, so `is` compares operands, and floats differ when their bits do.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Final
from weakref import WeakValueDictionary

from irnb.ir.semantics import floats
from irnb.ir.types import I1, PTR, FloatType, Type, VectorType, intern, vector_of
from irnb.support.diagnostics import Error
from irnb.support.names import spell, spell_field

if TYPE_CHECKING:
    from irnb.ir.instructions import Instr


class Value:
    """An operand.

    `instr` is a register's definition, and None for a parameter or any other kind of value. In the
    linear form it is any one of the definitions, or None. `uses` counts the operands of each
    instruction that are this value; constants, which functions share, have None.
    """

    __slots__ = ("instr", "type", "uses")
    type: Type
    instr: Instr | None
    uses: dict[Instr, int] | None


class Variable(Value):
    """A value that belongs to one function and knows its users."""

    __slots__ = ("name",)
    uses: dict[Instr, int]

    def __init__(self, type_: Type, name: str) -> None:
        self.type = type_
        self.name = name
        self.instr = None
        self.uses = {}

    @property
    def users(self) -> list[Instr]:
        return list(self.uses)

    def replace_all_uses(self, new: Value) -> None:
        if new is not self:
            for user in list(self.uses):
                user.substitute(self, new)


class Reg(Variable):
    """A virtual register. Make one with `Function.new_reg`."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "%" + spell(self.name)


class Local(Variable):
    """A stack slot that holds a `content`. As an operand, it is the slot's address.

    It starts as poison, or with arbitrary bits if `frozen`. An `align` of 0 is the type's own.
    """

    __slots__ = ("align", "content", "frozen")

    def __init__(self, name: str, content: Type, align: int = 0, frozen: bool = False) -> None:
        Variable.__init__(self, PTR, name)
        self.content = content
        self.align = align
        self.frozen = frozen

    def __repr__(self) -> str:
        return "$" + spell_field(self.name)


class Constant(Value):
    __slots__ = ("__weakref__",)

    def __init__(self, type_: Type) -> None:
        self.type = type_
        self.instr = None
        self.uses = None


class Const(Constant):
    """A number, held as its unsigned bit pattern. Make one with `const` or `const_bits`."""

    __slots__ = ("bits", "signed")

    def __init__(self, type_: Type, bits: int) -> None:
        super().__init__(type_)
        self.bits, self.signed = bits, bits and to_signed(bits, type_.bits)

    def __reduce__(self) -> tuple[object, ...]:
        return const_bits, (self.type, self.bits)

    @property
    def value(self) -> int | float:
        """A float, or a signed integer; an i1 is 0 or 1."""
        if isinstance(self.type, FloatType):
            return floats.from_bits(self.bits, self.type.bits)
        return self.bits if self.type is I1 else self.signed

    def __repr__(self) -> str:
        type_, value = self.type, self.value
        if type_ is I1:
            return "true" if value else "false"
        if type_ is PTR:
            return hex(self.bits) if self.bits else "null"
        if isinstance(value, int):
            return str(value)
        if value != value and self is not const(type_, float("nan")):
            return f"nan({self.bits:#x})"
        return floats.shortest(value, type_.bits)


class Poison(Constant):
    __slots__ = ()

    def __reduce__(self) -> tuple[object, ...]:
        return poison, (self.type,)

    def __repr__(self) -> str:
        return "poison"


class VectorConst(Constant):
    """A constant vector. Make one with `vector_const` or `uniform`.

    It is no `Const`, so code that is written for numbers never mistakes it for one.
    """

    __slots__ = ("lanes",)

    def __init__(self, lanes: tuple[Const | Poison, ...]) -> None:
        super().__init__(vector_of(lanes[0].type, len(lanes)))
        self.lanes = lanes

    def __reduce__(self) -> tuple[object, ...]:
        return vector_const, (self.lanes,)

    @property
    def splat(self) -> Const | None:
        """The number that is in every lane, if there is one."""
        first = self.lanes[0]
        return first if isinstance(first, Const) and len(set(self.lanes)) == 1 else None

    def __repr__(self) -> str:
        if self.splat is not None and self.type.lane is not I1:
            return repr(self.splat)
        return f"<{', '.join(map(repr, self.lanes))}>"


class Symbol(Constant):
    """The address of a function or global, plus `offset` bytes. Make one with `symbol`."""

    __slots__ = ("name", "offset")

    def __init__(self, name: str, offset: int) -> None:
        super().__init__(PTR)
        self.name = name
        self.offset = offset

    def __reduce__(self) -> tuple[object, ...]:
        return symbol, (self.name, self.offset)

    def __repr__(self) -> str:
        return "@" + spell(self.name) + (f"{self.offset:+}" if self.offset else "")


_RECENT: Final = 4096  # constants that stay alive, though nothing uses them at the moment
_CONSTS: WeakValueDictionary[tuple[Type, int], Const] = WeakValueDictionary()
_POISONS: WeakValueDictionary[Type, Poison] = WeakValueDictionary()
_VECTORS: WeakValueDictionary[tuple[Const | Poison, ...], VectorConst] = WeakValueDictionary()
_SYMBOLS: WeakValueDictionary[tuple[str, int], Symbol] = WeakValueDictionary()


def to_signed(bits: int, width: int) -> int:
    return bits - (1 << width) if bits >> (width - 1) else bits


def fits(value: int, width: int) -> bool:
    """Whether `value` has `width` bits, read as signed or as unsigned."""
    return -(1 << (width - 1)) <= value < 1 << width


@lru_cache(_RECENT)
def const_bits(type_: Type, bits: int) -> Const:
    """The constant whose bit pattern is the low end of `bits`."""
    key = (type_, bits & type_.mask)
    return _CONSTS.get(key) or intern(_CONSTS, key, Const(*key))


def const(type_: Type, value: int | float) -> Const:
    """The constant of a scalar type with this value. Integers wrap, and floats round."""
    if isinstance(type_, FloatType):
        real = floats.from_integer(value, type_.bits) if isinstance(value, int) else value
        return const_bits(type_, floats.to_bits(real, type_.bits))
    if not type_.bits or not isinstance(value, int):
        raise Error(f"{value!r} is not a constant of type {type_}")
    return const_bits(type_, value)


def poison(type_: Type) -> Poison:
    return _POISONS.get(type_) or intern(_POISONS, type_, Poison(type_))


def vector_const(lanes: Iterable[Const | Poison]) -> VectorConst | Poison:
    """The vector of these constants, which have one type. If all are poison, it is a `Poison`."""
    key = tuple(lanes)
    if all(isinstance(lane, Poison) for lane in key):
        return poison(vector_of(key[0].type, len(key)))
    return _VECTORS.get(key) or intern(_VECTORS, key, VectorConst(key))


def uniform(type_: Type, value: int | float) -> Constant:
    """As `const`, but the type may be a vector, which then has the value in every lane."""
    lane = const(type_.lane, value)
    return vector_const([lane] * type_.length) if isinstance(type_, VectorType) else lane


def constant_lanes(vector: Value) -> tuple[Const | Poison, ...] | None:
    """The lanes of a vector that is a constant or poison, and None for any other value."""
    if isinstance(vector, Poison) and isinstance(vector.type, VectorType):
        return (poison(vector.type.element),) * vector.type.length
    return vector.lanes if isinstance(vector, VectorConst) else None


@lru_cache(_RECENT)
def symbol(name: str, offset: int = 0) -> Symbol:
    key = (name, offset)
    return _SYMBOLS.get(key) or intern(_SYMBOLS, key, Symbol(*key))


TRUE: Final = const_bits(I1, 1)
FALSE: Final = const_bits(I1, 0)
NULL: Final = const_bits(PTR, 0)
