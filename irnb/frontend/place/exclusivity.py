"""In one call, an `inout` argument may not overlap another `inout` or `borrow` argument.

Places are compared projection by projection, so `p.x` with `p.y` is fine, and so are `a[0]` with
`a[1]`, `a[i]` with `a[i + 1]`, and `a[i].x` with `a[j].y`. Pointers cannot be cast, so their
types tell apart much of what they may reach.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

from irnb.frontend.place import syntax as s
from irnb.frontend.place.constants import constant_value
from irnb.frontend.place.declarations import MAX_BY_REFERENCE, Declarations
from irnb.frontend.place.types import UNKNOWN, Array, Struct, Type
from irnb.support.graphs import reachable

_ADVICE = "; pass a copy of one"


@dataclass(frozen=True, slots=True)
class _Elements:
    """Somewhere from `start` up to `end`; and if there is a `variable`, `distance` past its value."""

    start: int
    end: int
    variable: s.Variable | None = None
    distance: int = 0


_Step = str | _Elements  # a field, or elements


def check_exclusivity(program: s.Program, declarations: Declarations) -> None:
    calls = [node for function in program.functions for node in function.nodes if isinstance(node, s.Call)]
    _spread_exposure(calls)
    for call in calls:
        places = [a for a in call.arguments if a.mode and a.value.type is not UNKNOWN]
        steady = not any(argument.value.acts for argument in call.arguments)
        for first, second in combinations(places[:MAX_BY_REFERENCE], 2):
            if "inout" in (first.mode, second.mode) and (why := _overlap(first.value, second.value, steady)):
                one, other = (f"{each.mode} {s.text_at(each.value.at)}" for each in (first, second))
                declarations.report(second.value.at, f"{other} may overlap {one}", why)
                break


def _spread_exposure(calls: list[s.Call]) -> None:
    """A callee that takes the address of its parameter has taken that of the caller's variable."""
    passed: dict[s.Variable, list[s.Variable]] = {}
    for call in calls:
        for argument, param in zip(call.arguments, call.callee.params if call.callee else (), strict=False):
            holder = s.owner(argument.value)
            if param.mode and isinstance(holder, s.Name) and holder.variable is not None:
                passed.setdefault(param, []).append(holder.variable)
    for variable in reachable([param for param in passed if param.exposed], lambda v: passed.get(v, ())):
        variable.exposed = True


def _overlap(a: s.Expr, b: s.Expr, steady: bool) -> str:
    """Why two places may overlap, or "" if they cannot. `steady`: no argument assigns anything."""
    one, other = s.owner(a), s.owner(b)
    if not (isinstance(one, s.Name | s.Star) and isinstance(other, s.Name | s.Star)):
        return ""
    x, y = _steps(a, steady), _steps(b, steady)
    if _same_object(one, other, steady):
        if _apart(x, y):
            return ""
        nodes = s.unwind(a)[1] + s.unwind(b)[1]
        varies = any(isinstance(node, s.Subscript) and node.constant is None for node in nodes)
        return ("the indices may lead to the same element" if varies else "they share memory") + _ADVICE
    if isinstance(one, s.Name) and isinstance(other, s.Name):
        return ""  # if they are parameters, the caller has passed this same check
    inside, also_inside = _home(one), _home(other)
    if inside is not None and also_inside is not None:
        if inside is not also_inside:
            return ""
    elif (known := inside or also_inside) and not (known.exposed or known.mode):
        return ""
    if not (_contains(a.type, b.type) or _contains(b.type, a.type)):
        return ""
    if isinstance(one.type, Struct) and one.type is other.type and _apart(x, y):
        return ""
    return "a pointer may lead to the same memory" + _ADVICE


def _home(holder: s.Name | s.Star) -> s.Variable | None:
    if isinstance(holder, s.Name):
        return holder.variable
    pointer = holder.base
    return pointer.variable.point_into if isinstance(pointer, s.Name) and pointer.variable else None


def _same_object(a: s.Expr, b: s.Expr, steady: bool) -> bool:
    if isinstance(a, s.Star) and isinstance(b, s.Star):
        variable = _fixed(a.base, steady)
        return variable is not None and variable is _fixed(b.base, steady)
    return isinstance(a, s.Name) and isinstance(b, s.Name) and a.variable is b.variable


def _fixed(node: s.Expr, steady: bool) -> s.Variable | None:
    """The variable that `node` names, if it has one value all through the arguments."""
    variable = node.variable if isinstance(node, s.Name) else None
    return variable if variable and (steady or not (variable.mutable or variable.addressed)) else None


def _steps(place: s.Expr, steady: bool) -> list[_Step]:
    """The way from the place's owner to it. A slice shifts the index that follows it."""
    steps: list[_Step] = []
    sliced: _Elements | None = None
    for node in s.unwind(place)[1]:
        shift = sliced.start if sliced else 0
        sliced = _Elements(shift + node.start, shift + node.end) if isinstance(node, s.Slice) else None
        if isinstance(node, s.Star):
            steps = []
        elif isinstance(node, s.Dot):
            steps.append(node.name)
        elif isinstance(node, s.Subscript):
            steps.append(_index(node, shift, steady))
    return [*steps, sliced] if sliced else steps


def _index(node: s.Subscript, shift: int, steady: bool) -> _Elements:
    if node.constant is not None:
        return _Elements(shift + node.constant, shift + node.constant + 1)
    index, distance = node.index, 0
    if isinstance(index, s.Binary) and index.operator in ("+", "-"):
        if (constant := constant_value(index.right)) is not None:
            distance = constant if index.operator == "+" else -constant
            index = index.left
    length = node.base.type.length if isinstance(node.base.type, Array) else 0
    return _Elements(shift, shift + length, _fixed(index, steady), shift + distance)


def _apart(x: list[_Step], y: list[_Step]) -> bool:
    for a, b in zip(x, y, strict=False):
        if isinstance(a, str) or isinstance(b, str):
            if a != b:
                return True
        elif a.end <= b.start or b.end <= a.start:
            return True
        elif a.variable and a.variable is b.variable:
            if (a.distance - b.distance) & a.variable.type.lowered.mask:  # the sums wrap
                return True
    return False


def _contains(whole: Type, part: Type) -> bool:
    """Whether a `part` may lie within a `whole`. Slices make the lengths of arrays no guide."""
    while isinstance(part, Array):
        part = part.element
    return part in reachable([whole], _parts)


def _parts(type_: Type) -> list[Type]:
    if isinstance(type_, Struct):
        return [member.type for member in type_.members.values()]
    return [type_.element] if isinstance(type_, Array) else []
