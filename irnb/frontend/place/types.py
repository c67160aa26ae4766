"""The language's types. Unlike the IR's, they know signs, what a pointer points to, and bitfields."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Final, Literal, TypeAlias

from irnb.ir import types as ir

MAX_IN_REGISTERS: Final = 16  # scalars; a larger value stays in memory, and is copied by memcpy

Kind: TypeAlias = Literal["integer", "float", "bool", "other"]


class Type:
    """`depth` is how far it nests, and `weight` how many registers a value would take."""

    kind: Kind = "other"
    signed: bool = False
    lowered: ir.Type = ir.VOID
    depth: int = 0
    weight: int = 1

    @property
    def is_large(self) -> bool:
        return self.weight > MAX_IN_REGISTERS


@dataclass(frozen=True, eq=False)
class Scalar(Type):
    name: str
    lowered: ir.Type = ir.VOID
    kind: Kind = "other"
    signed: bool = False

    def __str__(self) -> str:
        return self.name


@dataclass(eq=False)
class Open(Type):
    """The type of a literal, until some use decides it. `link` leads to what it was unified with."""

    kind: Kind
    link: Type | None = None

    def __str__(self) -> str:
        known = resolve(self)
        return f"{{{self.kind}}}" if isinstance(known, Open) else str(known)


@dataclass(frozen=True)
class Pointer(Type):
    pointee: Type
    lowered = ir.PTR

    def __str__(self) -> str:
        return "*" + str(self.pointee)

    @cached_property
    def depth(self) -> int:  # type: ignore[override]
        return self.pointee.depth + 1


@dataclass(frozen=True)
class Array(Type):
    element: Type
    length: int

    def __str__(self) -> str:
        return f"[{self.element!s}; {self.length}]"

    @cached_property
    def lowered(self) -> ir.Type:  # type: ignore[override]
        return ir.array_of(self.element.lowered, self.length)

    @cached_property
    def depth(self) -> int:  # type: ignore[override]
        return self.element.depth + 1

    @cached_property
    def weight(self) -> int:  # type: ignore[override]
        return max(1, self.length * self.element.weight)


@dataclass(frozen=True, slots=True)
class Member:
    """A field, kept in field number `slot` of the IR struct: if it has a `width`, from bit `shift`."""

    name: str
    type: Type
    slot: int
    width: int | None = None
    shift: int = 0


@dataclass(eq=False, repr=False)
class Struct(Type):
    """All but its name is filled in once the structs that it contains are complete."""

    name: str
    members: dict[str, Member] = field(default_factory=dict)
    lowered: ir.StructType = field(default_factory=lambda: ir.struct_of(()))

    def __str__(self) -> str:
        return self.name


SCALARS: Final = {
    scalar.name: scalar
    for scalar in (
        *(Scalar(f"i{bits}", ir.int_type(bits), "integer", signed=True) for bits in (8, 16, 32, 64)),
        *(Scalar(f"u{bits}", ir.int_type(bits), "integer") for bits in (8, 16, 32, 64)),
        Scalar("f32", ir.F32, "float"),
        Scalar("f64", ir.F64, "float"),
        Scalar("bool", ir.I1, "bool"),
    )
}
I32: Final = SCALARS["i32"]
F64: Final = SCALARS["f64"]
BOOL: Final = SCALARS["bool"]
UNIT: Final = Scalar("()")
NEVER: Final = Scalar("!")  # of `return` and the like, which fit anywhere since they give no value
UNKNOWN: Final = Scalar("?")  # of something with a mistake, which fits anywhere so as to cause no more


def limits(integer: Type) -> range:
    bits = integer.lowered.bits
    return range(-(1 << bits - 1), 1 << bits - 1) if integer.signed else range(1 << bits)


def wrap(number: int, integer: Type) -> int:
    span = limits(integer)
    return (number - span.start) % (span.stop - span.start) + span.start


def resolve(type_: Type) -> Type:
    """What is known of a type so far: the find of a union-find, with path halving."""
    while isinstance(type_, Open) and type_.link is not None:
        if isinstance(type_.link, Open) and type_.link.link is not None:
            type_.link = type_.link.link
        type_ = type_.link
    return type_


def unify(a: Type, b: Type) -> bool:
    """Make two types the same by deciding open ones, and tell whether that could be done."""
    while True:
        a, b = resolve(a), resolve(b)
        if a is b or a is UNKNOWN or b is UNKNOWN:
            return True
        if isinstance(a, Array) and isinstance(b, Array) and a.length == b.length:
            a, b = a.element, b.element
        elif isinstance(a, Pointer) and isinstance(b, Pointer):
            a, b = a.pointee, b.pointee
        elif isinstance(a, Open) and a.kind == b.kind:
            a.link = b
        elif isinstance(b, Open) and a.kind == b.kind:
            b.link = a
        else:
            return False


def settle(type_: Type) -> Type:
    """The final type: what nothing has decided becomes i32 or f64."""
    match type_ := resolve(type_):
        case Open():
            type_.link = I32 if type_.kind == "integer" else F64
            return type_.link
        case Array(element, length) if (settled := settle(element)) is not element:
            return Array(settled, length)
        case Pointer(pointee) if (settled := settle(pointee)) is not pointee:
            return Pointer(settled)
    return type_
