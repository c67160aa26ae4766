"""What attributes and metadata promise of one value.

Breaking `nonnull`, `align`, `range` or `nofpclass` gives poison. Breaking `noundef` or `dereferenceable`
is undefined.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Final

import z3

from irnb.frontend.llvm.annotations import Attribute, Attributes, find
from irnb.ir.types import PTR, FloatType, IntType
from irnb.research.prover.objects import is_among
from irnb.research.prover.universe import nan_masks
from irnb.research.prover.values import (
    FALSE,
    Expr,
    Scalar,
    Symbolic,
    Unsupported,
    all_of,
    any_of,
    each_leaf,
    leaves,
    negate,
    resize,
    settle,
    with_poison,
)

if TYPE_CHECKING:
    from irnb.research.prover.execution import Execution

_MAX_HEAP_ALIGN: Final = 16


def promised(execution: Execution, guard: Expr, value: Symbolic, attributes: Attributes) -> Symbolic:
    """The value as it is once the promises have been made."""
    if strict := find(attributes, "noundef", "dereferenceable", "dereferenceable_or_null"):
        value = execution.demand(guard, value, strict)
    for attribute in attributes:
        if attribute.name in ("nonnull", "align", "range", "nofpclass"):
            value = each_leaf(value, partial(_spoiled, execution, guard, attribute))
    if strict:
        value = execution.demand(guard, value, strict)
    for attribute in attributes:
        if attribute.name.startswith("dereferenceable"):
            for pointer in leaves(value):
                _dereferenceable(execution, guard, attribute, pointer)
    return value


def _spoiled(execution: Execution, guard: Expr, attribute: Attribute, value: Scalar) -> Scalar:
    match attribute.name:
        case "nonnull" if value.type is PTR:
            broken = execution.is_null(value)
        case "align" if value.type is PTR:
            broken = is_misaligned(execution, guard, value, attribute.numbers[0])
        case "range" if isinstance(value.type, IntType):
            bounds = zip(attribute.numbers[::2], attribute.numbers[1::2], strict=True)
            broken = settle(z3.And([z3.UGE(value.term - low, high - low) for low, high in bounds]))
        case "nofpclass" if isinstance(value.type, FloatType):
            broken = _is_of_class(value, attribute.numbers[0])
        case _:
            raise Unsupported(f"it has no model of {attribute} on {value.type} at {attribute.location}")
    execution.note_poison(all_of(guard, negate(value.poison), broken), attribute)
    return with_poison(value, broken)


def is_misaligned(execution: Execution, guard: Expr, pointer: Scalar, align: int) -> Expr:
    if align == 1:
        return FALSE
    own, objects = execution.storage.alignments, execution.objects
    known = [own.get(id_) or objects.alignments.get(id_, 1) for id_ in pointer.candidates]
    address = pointer.term
    if min(known, default=align) < align:
        address += execution.universe.base(pointer.object)
        lucky = is_among(pointer, [id_ for id_, each in own.items() if each < align])
        execution.doubt_before(all_of(guard, lucky), "it depends on where a local happens to be")
        if align <= _MAX_HEAP_ALIGN:
            blocks = [id_ for id_, each in own.items() if each < align and id_ in objects.heap]
            execution.doubt(all_of(guard, is_among(pointer, blocks)), "it depends on how malloc aligns")
    return settle(resize(address, min(align.bit_length() - 1, address.size())) != 0)


def _is_of_class(value: Scalar, mask: int) -> Expr:
    term = value.term
    tests = [z3.fpIsZero(term), z3.fpIsSubnormal(term), z3.fpIsNormal(term), z3.fpIsInf(term)]
    found = [z3.And(z3.fpIsPositive(term), test) for n, test in enumerate(tests) if mask >> 6 + n & 1]
    found += [z3.And(z3.fpIsNegative(term), test) for n, test in enumerate(tests) if mask >> 5 - n & 1]
    if mask & 3 == 3:
        found.append(z3.fpIsNaN(term))
    elif mask & 3:
        if value.nan is None:
            raise Unsupported("it does not tell quiet from signalling NaNs here")
        is_quiet = value.nan & nan_masks(value.type.bits)[1] != 0
        found.append(z3.And(z3.fpIsNaN(term), is_quiet if mask & 2 else z3.Not(is_quiet)))
    return settle(any_of(*found))


def _dereferenceable(execution: Execution, guard: Expr, attribute: Attribute, pointer: Scalar) -> None:
    if attribute.name.endswith("or_null"):
        guard = all_of(guard, negate(execution.is_null(pointer)))
    size = execution.objects.offset(attribute.numbers[0])
    at = execution.locate(guard, pointer, size, writes=False, why=attribute)
    execution.require(guard, is_among(at, execution.storage.ended), attribute)
    execution.dereferenceable.append((guard, at))
