"""Arithmetic, comparisons and casts. Most can also be constant expressions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Final

from irnb.frontend.llvm.reader.operands import Body, Handler
from irnb.frontend.llvm.types import Kind, LlvmType, width
from irnb.frontend.llvm.vocabulary import BINARY, CASTS
from irnb.ir import ops
from irnb.ir.types import PTR, FloatType, VectorType
from irnb.ir.values import Const, Value, const
from irnb.support.diagnostics import Error

_PREDICATES: Final = {
    "icmp": {op.name: op for op in ops.INT_COMPARISONS},
    "fcmp": {op.name[1:]: op for op in ops.FLOAT_COMPARISONS},
}
_EXACT: Final = {ops.SDIV: ops.ASHR, ops.UDIV: ops.LSHR}
_NO_ARITHMETIC: Final = "bytes have no arithmetic: bitcast them, or take a field with bitextract"


def _two(body: Body, admits: Callable[[LlvmType], bool], word: str) -> tuple[LlvmType, Value, Value]:
    """Two operands of one type, which a constant expression brackets and spells twice."""
    text = body.text
    bracketed = text.accept("(")
    start = text.position
    type_ = body.types.value_type()
    if not admits(type_.lane):
        hint = _NO_ARITHMETIC if type_.text[0] == "b" else ""
        raise text.error(f"{word} does not take {type_.text}", hint, text.position - start)
    a = body.operand(type_)
    text.expect(",")
    if bracketed:
        body.types.value_type()
    return type_, a, body.operand(type_)


def _lanewise(body: Body, type_: LlvmType, compute: Callable[..., Value], *operands: Value) -> Value:
    """Only a vector that the IR lacks is computed a lane at a time."""
    if type_.kind is not Kind.VECTOR or all(isinstance(each.type, VectorType) for each in operands):
        return compute(*operands)
    return body.at.vector([compute(*each) for each in zip(*map(body.at.parts, operands), strict=True)])


def _binary(body: Body, word: str) -> Value:
    op = ops.TABLE[word]
    flags = body.flags(op.flags)
    is_float = word[0] == "f"
    type_, a, b = _two(body, lambda t: isinstance(t.value, FloatType) if is_float else t.is_integer, word)
    if flags & ops.EXACT:  # as in a difference of pointers
        if op in _EXACT and isinstance(b, Const) and b.signed > 0 and b.bits.bit_count() == 1:
            op, b = _EXACT[op], const(b.type, b.bits.bit_length() - 1)
        if body.reader.is_c:
            flags = 0
    if type_.is_native:
        return body.at.make(op, [a, b], type_.value, flags)
    return _lanewise(body, type_, partial(body.at.operate, op, flags=flags), a, b)


def _compare(body: Body, word: str) -> Value:
    text, at, is_float = body.text, body.at, word == "fcmp"
    flags, predicate = body.flags(ops.FAST if is_float else ops.SAMESIGN), text.next
    op = _PREDICATES[word].get(predicate)
    if op is None and not (is_float and predicate in ("true", "false")):
        raise text.expected("a comparison", "those are " + ", ".join(sorted(_PREDICATES[word])))
    text.position += 1
    type_, a, b = _two(
        body, lambda t: isinstance(t.value, FloatType) if is_float else t.is_integer or t.value is PTR, word
    )

    def compare(x: Value, y: Value) -> Value:
        if op is not None:
            return at.operate(op, x, y, flags=flags)
        ordered = at.operate(ops.FORD, x, y, flags=flags)  # only so that poison spreads
        return at.compute(ops.OR, ordered, 1) if predicate == "true" else at.compute(ops.AND, ordered, 0)

    return _lanewise(body, type_, compare, a, b)


def _unary(body: Body, word: str) -> Value:
    at, op = body.at, ops.TABLE[word]
    flags, type_ = body.flags(op.flags), body.types.value_type()

    def apply(x: Value) -> Value:
        if type_.lane.kind is Kind.WIDE:
            return at.pack(x.type, [at.value(op, limb) for limb in at.parts(x)])
        return at.make(op, [x], x.type, flags)

    return _lanewise(body, type_, apply, body.operand(type_))


def _select(body: Body, word: str) -> Value:
    text = body.text
    at, flags = body.at, body.flags(ops.FAST) & ~ops.REWRITING  # a choice has nothing to rewrite
    text.accept("(")
    chooser = body.types.value_type()
    condition = body.operand(chooser)
    text.expect(",")
    type_ = body.types.value_type()
    if_true = body.operand(type_)
    text.expect(",")
    body.types.value_type()
    if_false = body.operand(type_)
    if chooser.kind is Kind.VECTOR and type_.lane_count != chooser.length:
        raise text.error("a vector of conditions chooses between vectors of its length", back=1)

    def choose(test: Value, a: Value, b: Value) -> Value:
        if a.type.lane.bits:
            return at.make(ops.SELECT, [test, a, b], a.type, flags)
        return at.promise(at.choose(test, a, b), flags)

    return _lanewise(body, chooser, choose, condition, if_true, if_false)


def _cast(body: Body, word: str) -> Value:
    op = ops.TABLE["ptrtoint" if word == "ptrtoaddr" else word]
    flags = body.flags(op.flags)
    body.text.accept("(")
    source = body.types.value_type()
    value = body.operand(source)
    body.text.expect("to")
    result = body.types.value_type()
    if word == "bitcast":
        return _bitcast(body, value, source, result)
    if source.lane_count != result.lane_count:
        raise _bad_cast(body, word, source, result)
    if source.is_native and result.is_native:
        return body.at.make(op, [value], result.value, flags)  # which the verifier checks
    old = body.at.parts(value) if source.lane_count else [value]
    new = [_convert(body, op, each, source.lane, result.lane, flags) for each in old]
    return body.at.vector(new) if source.lane_count else new[0]


def _bad_cast(body: Body, word: str, source: LlvmType, result: LlvmType) -> Error:
    return body.text.error(f"{word} cannot go from {source.text} to {result.text}", back=1)


def _convert(body: Body, op: ops.Op, value: Value, source: LlvmType, result: LlvmType, flags: int) -> Value:
    at, intptr = body.at, body.module.layout.intptr
    if Kind.WIDE not in (source.kind, result.kind):
        return at.make(op, [value], result.value, flags)
    narrows = width(result.value) < width(source.value)
    match op:
        case ops.TRUNC | ops.ZEXT | ops.SEXT:
            fits = source.is_integer and result.is_integer and narrows == (op is ops.TRUNC)
        case ops.SITOFP | ops.UITOFP:
            fits = isinstance(result.value, FloatType)
        case ops.FPTOSI | ops.FPTOUI:
            fits = isinstance(source.value, FloatType)
        case ops.PTRTOINT if source.value is PTR:
            return at.cast(ops.ZEXT, at.make(op, [value], intptr), result.value)
        case ops.INTTOPTR if result.value is PTR:
            return at.make(op, [at.convert(value, intptr)], PTR)
        case _:
            fits = False
    if not fits:
        raise _bad_cast(body, op.name, source, result)
    return at.cast(op, value, result.value, flags)


def _bitcast(body: Body, value: Value, source: LlvmType, result: LlvmType) -> Value:
    at, lanes = body.at, (source.lane, result.lane)
    if source.value is result.value or source.kind is result.kind is Kind.SCALAR:
        return at.bitcast(value, result.value)
    if (
        any(lane.kind in (Kind.ARRAY, Kind.STRUCT) for lane in lanes)
        or width(source.value) != width(result.value)
        or (any(lane.value is PTR for lane in lanes) and lanes[0].value.bits != lanes[1].value.bits)
    ):
        raise _bad_cast(body, "bitcast", source, result)
    if source.is_native and result.is_native and PTR not in (source.value, result.value):
        return at.bitcast(value, result.value)
    old = at.parts(value) if source.lane_count else [value]
    new = at.regroup(old, result.lane.value, result.lane_count or 1)
    return at.vector(new) if result.lane_count else new[0]


OPCODES: Final[dict[str, Handler]] = {
    **dict.fromkeys(BINARY, _binary),
    **dict.fromkeys([*CASTS, "ptrtoaddr", "bitcast"], _cast),
    **dict.fromkeys(["icmp", "fcmp"], _compare),
    **dict.fromkeys(["fneg", "freeze"], _unary),
    "select": _select,
}
