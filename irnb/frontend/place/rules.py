"""The typing rules that look at one node, whose operands already have their types."""

from __future__ import annotations

import math
from typing import Final

from irnb.frontend.place import syntax as s
from irnb.frontend.place.constants import constant_value
from irnb.frontend.place.declarations import Declarations
from irnb.frontend.place.types import (
    BOOL,
    I32,
    NEVER,
    SCALARS,
    UNIT,
    UNKNOWN,
    Array,
    Open,
    Pointer,
    Struct,
    Type,
    limits,
    resolve,
    unify,
)
from irnb.ir.semantics.floats import from_decimal
from irnb.support.diagnostics import Location, did_you_mean, plural

COMPARISONS: Final = ("==", "!=", "<", "<=", ">", ">=")
_NUMBERS: Final = ("integer", "float")
_OPERAND_KINDS: Final[dict[str, tuple[str, ...]]] = {
    **dict.fromkeys(("+", "-", "*", "/", "%"), _NUMBERS),
    **dict.fromkeys(("&", "|", "^", "!"), ("integer", "bool")),
    **dict.fromkeys(("<<", ">>", "~"), ("integer",)),
    **dict.fromkeys(COMPARISONS, (*_NUMBERS, "bool")),
    **dict.fromkeys(("abs", "min", "max"), _NUMBERS),
    "sqrt": ("float",),
}
_READ_ONLY: Final = {
    "let": ("is not mutable", "declare it with let mut {}"),
    "counter": ("is a loop's counter", "use a while loop, or a copy: let mut {0} = {0};"),
    "parameter": ("is a read-only parameter", "make it inout, or copy it: let mut {0} = {0};"),
    "borrow": ("is only borrowed", "make it inout {}"),
}


def describe(type_: Type) -> str:
    type_ = resolve(type_)
    if isinstance(type_, Open):
        return "an integer" if type_.kind == "integer" else "a float"
    return "no value" if type_ is UNIT else str(type_)


def conversion_hint(given: s.Expr, wanted: Type) -> str:
    have, wanted = resolve(given.type), resolve(wanted)
    if isinstance(given, s.Number) and isinstance(given.value, int) and wanted.kind == "float":
        return f"write {given.value}.0"
    if isinstance(given, s.Assign) and not given.operator and wanted is BOOL:
        return "to compare, write =="
    if have.kind in _NUMBERS and wanted is BOOL:
        return "compare it with 0"
    if have.kind != "other" and wanted.kind in _NUMBERS:
        return "convert it with " + ("as" if isinstance(wanted, Open) else f"`as {wanted}`")
    if isinstance(have, Pointer) and str(have.pointee) == str(wanted):
        return "read through the pointer with *"
    if isinstance(wanted, Pointer) and str(wanted.pointee) == str(have):
        return "take its address with &"
    return ""


class Rules:
    def __init__(self, declarations: Declarations) -> None:
        self.declarations, self.report = declarations, declarations.report

    def require(self, node: s.Expr, wanted: Type, role: str) -> None:
        """`role` begins the message: "the condition" must be bool."""
        if node.type is NEVER or unify(node.type, wanted):
            return
        while isinstance(node, s.Block) and node.tail is not None:
            node = node.tail
        at, hint = node.at, conversion_hint(node, wanted)
        if isinstance(node, s.Block) and node.statements:
            last = node.statements[-1]
            if isinstance(last, s.Discard) and last.value.type is not UNIT:
                at, hint = last.at, "remove the semicolon after this, to make it the block's value"
        elif isinstance(node, s.If) and node.otherwise is None:
            hint = "an if gives a value only if it has an else"
        elif isinstance(node, s.While | s.For):
            hint = "the loop may end, so put a value after it"
        found = "there is no value here" if node.type is UNIT else f"this is {describe(node.type)}"
        self.report(at, f"{role} must be {describe(wanted)}, but {found}", hint)

    def require_integer(self, node: s.Expr, role: str) -> None:
        if node.type.kind != "integer" and node.type is not UNKNOWN:
            self.report(
                node.at, f"{role} must be an integer, not {describe(node.type)}", conversion_hint(node, I32)
            )

    # Operators

    def admits(self, operator: str, at: Location, operand: Type) -> bool:
        operand = resolve(operand)
        if operand.kind in _OPERAND_KINDS[operator] or (
            isinstance(operand, Pointer) and operator in ("==", "!=")
        ):
            return True
        hint = ""
        if isinstance(operand, Pointer):
            hint = "pointers have no arithmetic and no order; read through one with *"
        elif isinstance(operand, Array | Struct) and operator in COMPARISONS:
            hint = "compare the parts one by one"
        elif operator == "sqrt" and operand.kind == "integer":
            hint = "convert it with `as f64`"
        if operand is not UNKNOWN:
            self.report(at, f"{operator} cannot be applied to {describe(operand)}", hint)
        return False

    def operation(self, operator: str, at: Location, left: s.Expr, right: s.Expr) -> Type:
        sound = self.admits(operator, at, left.type)
        if operator in ("<<", ">>"):
            self.require_integer(right, "a shift's count")
        elif sound and not unify(left.type, right.type):
            types = f"{describe(left.type)} and {describe(right.type)}"
            literal, other = (left, right) if isinstance(left, s.Number) else (right, left)
            hint = conversion_hint(literal, other.type)
            self.report(at, f"{operator} needs two operands of one type, not {types}", hint)
            sound = False
        if operator in COMPARISONS:
            return BOOL
        return left.type if sound and right.type is not UNKNOWN else UNKNOWN

    def numeric_function(self, node: s.Call) -> Type:
        """A call of `abs`, `sqrt`, `min` or `max`, which gives a number of its arguments' type."""
        values, count = [argument.value for argument in node.arguments], s.NUMERIC_FUNCTIONS[node.name]
        if len(values) != count or any(argument.mode for argument in node.arguments):
            return self.report(node.at, f"{node.name} takes {plural(count, 'value')}")
        if count == 2:
            return self.operation(node.name, node.name_at, *values)
        return values[0].type if self.admits(node.name, node.name_at, values[0].type) else UNKNOWN

    def cast(self, node: s.Cast) -> Type:
        operand, target = node.operand, self.declarations.type(node.target)
        source = resolve(operand.type)
        if isinstance(operand, s.Number) and isinstance(operand.value, int):
            # Nothing else can give this literal a type, so it takes one that is wide enough.
            fitting = [SCALARS[name] for name in ("i32", "i64", "u64")]
            unify(source, next((t for t in fitting if operand.value in limits(t)), fitting[1]))
        numeric = source.kind in _NUMBERS and target.kind in _NUMBERS
        if not (numeric or (source is BOOL and target.kind == "integer") or unify(source, target)):
            hint = "compare it with 0" if source.kind in _NUMBERS and target is BOOL else ""
            if source is BOOL and target.kind == "float":
                hint = f"go through an integer: as i32 as {target}"
            self.report(node.at, f"{describe(source)} cannot be cast to {target}", hint)
        return target

    def signs_and_ranges(self, node: s.Expr) -> None:
        """What can be checked only when the type is final."""
        type_ = node.type
        match node:
            case s.Unary(operator="-") if type_.kind == "integer" and not type_.signed:
                self.report(node.at, f"{type_} is unsigned, so it cannot be negated", "subtract it from 0")
            case s.Number(value=int(value)) if value not in (span := limits(type_)):
                hint = f"{type_} goes from {span.start} to {span.stop - 1}"
                if type_ is I32:
                    wider = "i64" if value < 1 << 63 else "u64"
                    hint += f"; for a wider type, write {s.text_at(node.at).removesuffix('i32')}{wider}"
                self.report(node.at, f"{s.text_at(node.at)} does not fit in {type_}", hint)
            case s.Number(value=str(digits)) if math.isinf(from_decimal(digits, type_.lowered.bits)):
                self.report(node.at, f"{s.text_at(node.at)} is too large for {type_}")

    # Projections

    def _whole(self, node: s.Projection) -> Type:
        """The type that a field or element is taken from. `p.x` is short for `(*p).x`."""
        whole = resolve(node.base.type)
        if isinstance(whole, Pointer) and isinstance(whole.pointee, Array | Struct):
            node.base = s.Star(node.base.at, node.base, type=whole.pointee, acts=node.base.acts)
            return whole.pointee
        return whole

    def field(self, node: s.Dot) -> Type:
        whole = self._whole(node)
        if not isinstance(whole, Struct):
            return (
                whole if whole is UNKNOWN else self.report(node.name_at, f"{describe(whole)} has no fields")
            )
        node.member = whole.members.get(node.name)
        return self.no_field(whole, node.name, node.name_at) if node.member is None else node.member.type

    def no_field(self, struct: Struct, name: str, at: Location) -> Type:
        hint = did_you_mean(name, struct.members)
        if not hint and 0 < len(struct.members) <= 8:
            hint = "its fields are " + ", ".join(struct.members)
        return self.report(at, f"{struct} has no field {name}", hint)

    def _array(self, node: s.Projection) -> Array | None:
        whole = self._whole(node)
        if not isinstance(whole, Array) and whole is not UNKNOWN:
            self.report(node.base.at, f"only an array can be indexed, and this is {describe(whole)}")
        return whole if isinstance(whole, Array) else None

    def element(self, node: s.Subscript) -> Type:
        self.require_integer(node.index, "an index")
        if (array := self._array(node)) is None:
            return UNKNOWN
        node.constant = constant_value(node.index)
        if node.constant is not None and not 0 <= node.constant < array.length:
            hint = f"its indices go from 0 to {array.length - 1}" if array.length else "it has no elements"
            self.report(node.index.at, f"the index {node.constant} is out of range for {_plain(array)}", hint)
        return array.element

    def subslice(self, node: s.Slice) -> Type:
        array = self._array(node)
        start, end = self._bound(node.low, 0), self._bound(node.high, array.length if array else 0)
        if array is None or start is None or end is None:
            return UNKNOWN
        if not 0 <= start <= end <= array.length:
            reason = "ends before it starts" if start > end else f"is out of range for {_plain(array)}"
            return self.report(node.at, f"the slice {start}..{end} {reason}")
        node.start, node.end = start, end
        return Array(array.element, end - start)

    def _bound(self, bound: s.Expr | None, default: int) -> int | None:
        value = default if bound is None else constant_value(bound)
        if bound is not None and value is None and bound.type is not UNKNOWN:
            hint = "a slice is an array, whose length is a part of its type"
            self.report(bound.at, "the bounds of a slice must be constant integers", hint)
        return value

    def pointee(self, node: s.Star) -> Type:
        pointer = resolve(node.base.type)
        if isinstance(pointer, Pointer):
            return pointer.pointee
        if pointer is UNKNOWN:
            return pointer
        base = node.base
        by_reference = isinstance(base, s.Name) and base.variable is not None and base.variable.mode
        hint = "an inout or borrow parameter is used without *" if by_reference else ""
        return self.report(
            node.at, f"only a pointer can be dereferenced, and this is {describe(pointer)}", hint
        )

    # Places

    def writable(self, place: s.Expr, action: str) -> None:
        """`action` is what is done to it, with {} for the place: "assign to {}"."""
        holder, cannot = s.owner(place), "cannot " + action.format(s.text_at(place.at))
        variable, pointer = None, ""
        if isinstance(holder, s.Name):
            variable = holder.variable
        elif not isinstance(holder, s.Star):
            self._not_a_place(place, cannot)
        elif isinstance(holder.base, s.Name) and holder.base.variable is not None:
            variable, pointer = holder.base.variable.point_into, holder.base.name
        if variable is not None and not variable.mutable:
            reason, hint = _READ_ONLY[variable.role]
            through = f"{pointer} points into {variable.name}, and " if pointer else ""
            self.report(place.at, f"{cannot}: {through}{variable.name} {reason}", hint.format(variable.name))

    def addressable(self, place: s.Expr, action: str) -> s.Variable | None:
        """Note that the address of a place is taken, and give the variable that it lies in."""
        holder, cannot = s.owner(place), "cannot " + action.format(s.text_at(place.at))
        if isinstance(place, s.Dot) and place.member is not None and place.member.width:
            self.report(place.at, f"{cannot}: a bitfield has no address", "use the whole struct, or a copy")
        elif not isinstance(holder, s.Name | s.Star):
            self._not_a_place(place, cannot)
        elif isinstance(holder, s.Name) and holder.variable is not None:
            holder.variable.addressed = True
            return holder.variable
        return None

    def _not_a_place(self, place: s.Expr, cannot: str) -> None:
        if place.type is not UNKNOWN:
            hint = "a place is a variable, a part of one, or what a pointer points to"
            self.report(place.at, f"{cannot}: it is a value, not a place", hint)


def _plain(array: Array) -> str:
    return f"an array of {array.length}" if "{" in str(array) else str(array)
