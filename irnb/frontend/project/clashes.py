"""Whether two files agree about a symbol's type.

They are compared as the IR has them, so `int` and `unsigned` agree, as do any two pointers. What is
refused is what would compute nonsense: another size, another kind of register, or another count.
"""

from __future__ import annotations

from itertools import islice
from typing import Final

from irnb.ir.function import Function
from irnb.ir.instructions import Call
from irnb.ir.layout import Layout
from irnb.ir.module import Global
from irnb.ir.signature import Passing, Signature
from irnb.ir.types import I8, AggregateType, ArrayType, StructType, Type

_MAX_LEAVES: Final = 256  # how far into two aggregates their members are compared


def agree(one: Function | Global, other: Function | Global, layout: Layout) -> bool:
    """`other` is the definition that the linker has chosen."""
    if isinstance(one, Function) and isinstance(other, Function):
        return lacks_prototype(one) or _signatures_agree(one.signature, other.signature, layout)
    if isinstance(one, Global) and isinstance(other, Global):
        return one.thread_local == other.thread_local and _variables_agree(one, other, layout)
    return False


def lacks_prototype(func: Function) -> bool:
    """Whether it is declared as `int f();`, so that only its calls tell what it takes."""
    return func.is_external and func.signature.variadic and not func.signature.params


def call_agrees(call: Call, signature: Signature, layout: Layout) -> bool:
    given, params = call.args[1:], signature.params
    return (
        (len(given) >= len(params) if signature.variadic else len(given) == len(params))
        and all(_travel_alike(a.type, p.type, layout) for a, p in zip(given, params, strict=False))
        and all(_passings_agree(a, p.passing) for a, p in zip(call.passing, params, strict=False))
        and (
            call.result is None or not call.result.uses or _travel_alike(call.type, signature.result, layout)
        )
    )


def describe(member: Function | Global) -> str:
    if isinstance(member, Global):
        return f"a {'thread-local ' if member.thread_local else ''}variable of type {member.type}"
    signature = member.signature
    params = [f"{param.type} {param.passing}".strip() for param in signature.params]
    if signature.variadic:
        params.append("...")
    return f"a function ({', '.join(params)}) -> {signature.result} {signature.result_passing}".strip()


def _signatures_agree(one: Signature, other: Signature, layout: Layout) -> bool:
    return (
        (len(one.params), one.variadic) == (len(other.params), other.variadic)
        and _travel_alike(one.result, other.result, layout)
        and _passings_agree(one.result_passing, other.result_passing)
        and all(
            _travel_alike(a.type, b.type, layout) and _passings_agree(a.passing, b.passing)
            for a, b in zip(one.params, other.params, strict=True)
        )
    )


def _travel_alike(one: Type, other: Type, layout: Layout) -> bool:
    if isinstance(one, AggregateType) and isinstance(other, AggregateType):
        return layout.size(one) == layout.size(other) and _leaves(one, layout) == _leaves(other, layout)
    return one is other


def _passings_agree(one: Passing, other: Passing) -> bool:
    """Hand-written IR need not say how a narrow integer is extended."""
    extensions = {one.extend, other.extend} - {""}
    return (one.byval, one.sret) == (other.byval, other.sret) and len(extensions) < 2


def _variables_agree(one: Global, other: Global, layout: Layout) -> bool:
    mine, theirs = one.type, other.type
    if one.external and not layout.size(mine):  # an incomplete struct, or an array of unknown length
        if not isinstance(mine, ArrayType) or mine.element is I8:
            return True
        return isinstance(theirs, AggregateType) and _members_agree(mine.element, theirs, layout)
    if not isinstance(mine, AggregateType) or not isinstance(theirs, AggregateType):
        return mine is theirs
    if one.external and _is_flexible(mine):
        return layout.size(mine) <= layout.size(theirs)
    return layout.size(mine) == layout.size(theirs) and _members_agree(mine, theirs, layout)


def _members_agree(one: Type, other: Type, layout: Layout) -> bool:
    """Whether the two start alike, as far as they say."""
    if not (_is_as_declared(one) and _is_as_declared(other)):
        return True
    return all(a == b for a, b in zip(_leaves(one, layout), _leaves(other, layout), strict=False))


def _is_as_declared(type_: Type) -> bool:
    """clang makes up a nameless struct to suit an initializer, as that of a union or a bitfield."""
    if isinstance(type_, StructType):
        return bool(type_.name) and all(map(_is_as_declared, type_.fields))
    return _is_as_declared(type_.element) if isinstance(type_, ArrayType) else True


def _is_flexible(type_: Type) -> bool:
    last = type_.fields[-1] if isinstance(type_, StructType) and type_.fields else None
    return isinstance(last, ArrayType) and not last.length


def _leaves(type_: Type, layout: Layout) -> list[tuple[int, Type]]:
    return list(islice(layout.leaves(type_), _MAX_LEAVES))
