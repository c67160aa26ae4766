"""The syntax tree. The parser makes it, and the checker fills in the fields that have defaults."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Final, Literal, TypeAlias

from irnb.frontend.place.types import UNKNOWN, Member, Struct, Type
from irnb.support.diagnostics import Location

Mode: TypeAlias = Literal["", "inout", "borrow"]
NUMERIC_FUNCTIONS: Final = {"abs": 1, "sqrt": 1, "min": 2, "max": 2}  # with how many arguments each takes


def text_at(location: Location, most: int = 40) -> str:
    """The source text, for a message."""
    start = location.column - 1
    text = location.source.lines[location.line - 1][start : start + min(location.length, most)]
    return f"{text}..." if location.length > most else text


@dataclass(slots=True, eq=False)
class TypeName:
    at: Location
    name: str


@dataclass(slots=True, eq=False)
class ArrayOf:
    at: Location
    element: TypeSyntax
    length: int


@dataclass(slots=True, eq=False)
class PointerTo:
    at: Location
    pointee: TypeSyntax


TypeSyntax: TypeAlias = TypeName | ArrayOf | PointerTo


@dataclass(slots=True, eq=False)
class Variable:
    """One binding of a name.

    It is `addressed` if `&`, `inout` or `borrow` is applied to it or to a part, and `exposed` if
    some pointer may reach it. A pointer that never changes may be known to `point_into` another.
    """

    at: Location
    name: str
    role: Literal["let", "let mut", "counter", "parameter", "inout", "borrow"]
    written_type: TypeSyntax | None = None
    type: Type = UNKNOWN
    addressed: bool = False
    exposed: bool = False
    point_into: Variable | None = None

    @property
    def mode(self) -> Mode:
        return "inout" if self.role == "inout" else "borrow" if self.role == "borrow" else ""

    @property
    def mutable(self) -> bool:
        return self.role in ("let mut", "inout")


@dataclass(slots=True, eq=False, repr=False)
class Expr:
    """An expression or statement. It `acts` if a call or an assignment is somewhere in it."""

    at: Location
    type: Type = field(default=UNKNOWN, kw_only=True)
    acts: bool = field(default=False, kw_only=True)


@dataclass(slots=True, eq=False, repr=False)
class Broken(Expr):
    """Stands where the parser has reported a mistake."""


@dataclass(slots=True, eq=False, repr=False)
class Number(Expr):
    """A minus sign just before it is a part of it. A float is kept as its digits."""

    value: int | str
    suffix: str = ""


@dataclass(slots=True, eq=False, repr=False)
class Truth(Expr):
    value: bool


@dataclass(slots=True, eq=False, repr=False)
class Name(Expr):
    name: str
    variable: Variable | None = None


@dataclass(slots=True, eq=False, repr=False)
class Projection(Expr):
    base: Expr


@dataclass(slots=True, eq=False, repr=False)
class Dot(Projection):
    name: str
    name_at: Location
    member: Member | None = None


@dataclass(slots=True, eq=False, repr=False)
class Subscript(Projection):
    index: Expr
    constant: int | None = None


@dataclass(slots=True, eq=False, repr=False)
class Slice(Projection):
    low: Expr | None
    high: Expr | None
    start: int = 0
    end: int = 0


@dataclass(slots=True, eq=False, repr=False)
class Star(Projection):
    pass


@dataclass(slots=True, eq=False, repr=False)
class AddressOf(Expr):
    place: Expr


@dataclass(slots=True, eq=False, repr=False)
class Unary(Expr):
    operator: str
    operand: Expr


@dataclass(slots=True, eq=False, repr=False)
class Binary(Expr):
    """`at` is the whole of it, and `operator_at` the operator alone."""

    operator: str
    operator_at: Location
    left: Expr
    right: Expr


@dataclass(slots=True, eq=False, repr=False)
class Cast(Expr):
    operand: Expr
    target: TypeSyntax


@dataclass(slots=True, eq=False, repr=False)
class Assign(Expr):
    """`operator` is "+" for `+=`, and "" for `=`."""

    operator: str
    operator_at: Location
    place: Expr
    value: Expr


@dataclass(slots=True, eq=False)
class Argument:
    mode: Mode
    value: Expr


@dataclass(slots=True, eq=False, repr=False)
class Call(Expr):
    """`callee` stays None for a built-in function."""

    name: str
    name_at: Location
    arguments: list[Argument]
    callee: Function | None = None


@dataclass(slots=True, eq=False)
class FieldValue:
    at: Location
    name: str
    value: Expr


@dataclass(slots=True, eq=False, repr=False)
class StructLiteral(Expr):
    name: TypeName
    fields: list[FieldValue]


@dataclass(slots=True, eq=False, repr=False)
class ArrayLiteral(Expr):
    elements: list[Expr]


@dataclass(slots=True, eq=False, repr=False)
class Repeat(Expr):
    element: Expr
    length: int


@dataclass(slots=True, eq=False, repr=False)
class Let(Expr):
    variable: Variable
    value: Expr | None


@dataclass(slots=True, eq=False, repr=False)
class Discard(Expr):
    """An expression and its semicolon."""

    value: Expr


@dataclass(slots=True, eq=False, repr=False)
class Block(Expr):
    """`at` is its opening brace, and `end` its closing one."""

    statements: list[Expr]
    tail: Expr | None
    end: Location | None = None


@dataclass(slots=True, eq=False, repr=False)
class If(Expr):
    condition: Expr
    then: Block
    otherwise: Expr | None


@dataclass(slots=True, eq=False, repr=False)
class While(Expr):
    """With no condition, it is a `loop`."""

    condition: Expr | None
    body: Block


@dataclass(slots=True, eq=False, repr=False)
class For(Expr):
    counter: Variable
    start: Expr
    end: Expr
    body: Block


@dataclass(slots=True, eq=False, repr=False)
class Jump(Expr):
    word: str  # break or continue


@dataclass(slots=True, eq=False, repr=False)
class Return(Expr):
    value: Expr | None


@dataclass(slots=True, eq=False)
class FieldSyntax:
    at: Location
    name: str
    type: TypeSyntax
    width: int | None


@dataclass(slots=True, eq=False)
class StructSyntax:
    at: Location
    name: str
    fields: list[FieldSyntax]


@dataclass(slots=True, eq=False, repr=False)
class Function:
    """`variables` begins with the parameters. `nodes` has every expression, after its parts."""

    at: Location
    name: str
    params: list[Variable]
    written_result: TypeSyntax | None
    body: Block
    result: Type = UNKNOWN
    variables: list[Variable] = field(default_factory=list)
    nodes: list[Expr] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Program:
    """`unreadable` names the items whose heading has a mistake."""

    declared: list[StructSyntax] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    unreadable: set[str] = field(default_factory=set)
    structs: dict[str, Struct] = field(default_factory=dict)


def first_operand(node: Expr) -> Expr | None:
    """The part of an operator or projection that comes first. `a + b + c` is a chain of these."""
    match node:
        case Binary():
            return node.left
        case Unary() | Cast():
            return node.operand
        case Projection():
            return node.base
        case AddressOf():
            return node.place
    return None


def else_ifs(node: If) -> list[If]:
    """An `if`, and each `else if` after it."""
    chain = [node]
    while isinstance(following := chain[-1].otherwise, If):
        chain.append(following)
    return chain


def unwind(place: Expr) -> tuple[Expr, list[Projection]]:
    """What a chain of projections starts from, and the projections in the order that they apply."""
    steps = []
    while isinstance(place, Projection):
        steps.append(place)
        place = place.base
    return place, steps[::-1]


def owner(place: Expr) -> Expr:
    """What holds a place: a `Name`, the last `Star` on the way to it, or a computed value."""
    while isinstance(place, Projection) and not isinstance(place, Star):
        place = place.base
    return place
