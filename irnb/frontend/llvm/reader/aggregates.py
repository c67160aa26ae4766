"""The instructions that take a member of an aggregate, a vector or bytes, or put one in."""

from __future__ import annotations

from typing import Final

from irnb.frontend.llvm.reader.expand import vectors
from irnb.frontend.llvm.reader.operands import Body, Handler
from irnb.frontend.llvm.types import Kind, LlvmType
from irnb.ir import ops
from irnb.ir.types import I32
from irnb.ir.values import Value, const


def _path(body: Body, type_: LlvmType) -> list[int]:
    text = body.text
    path: list[int] = []
    while not path or (text.next == "," and text.words[text.position + 1].isdigit()):
        text.expect(",")
        path.append(text.count())
        if type_.kind not in (Kind.ARRAY, Kind.STRUCT) or path[-1] >= type_.length:
            raise text.error(f"{type_.text} has no member {path[-1]}", back=1)
        type_ = type_.member(path[-1])
    return path


def _extract_value(body: Body, word: str) -> Value:
    type_ = body.types.value_type()
    value = body.operand(type_)
    for index in _path(body, type_):
        value = body.at.part(value, index)
    return value


def _insert_value(body: Body, word: str) -> Value:
    type_ = body.types.value_type()
    wholes = [body.operand(type_)]
    body.text.expect(",")
    value, path = body.typed(), _path(body, type_)
    for index in path[:-1]:
        wholes.append(body.at.part(wholes[-1], index))
    for whole, index in zip(reversed(wholes), reversed(path), strict=True):
        value = body.at.make(ops.INSERTVALUE, [whole, value, const(I32, index)], whole.type)
    return value


def _vector(body: Body) -> tuple[LlvmType, Value]:
    type_ = body.types.expect("a vector", lambda each: each.kind is Kind.VECTOR)
    vector = body.operand(type_)
    body.text.expect(",")
    return type_, vector


def _extract_element(body: Body, word: str) -> Value:
    _, vector = _vector(body)
    return vectors.extract_element(body.at, vector, body.integer())


def _insert_element(body: Body, word: str) -> Value:
    type_, vector = _vector(body)
    body.types.value_type()
    new = body.operand(type_.lane)
    body.text.expect(",")
    return vectors.insert_element(body.at, vector, new, body.integer())


def _shuffle(body: Body, word: str) -> Value:
    type_, first = _vector(body)
    if body.types.type() is not type_:
        raise body.text.error(f"this operand must be {type_.text} too", back=1)
    second = body.operand(type_)
    body.text.expect(",")
    mask = body.types.expect("a vector of i32", lambda t: t.kind is Kind.VECTOR and t.lane.value is I32)
    numbers = body.constants.lane_numbers(mask)
    if any(n is not None and n >= 2 * type_.length for n in numbers):
        raise body.text.error(f"this mask picks from only {2 * type_.length} lanes", back=1)
    return vectors.shuffle(body.at, first, second, numbers)


def _bit_extract(body: Body, word: str) -> Value:
    field = body.types.value_type()
    body.text.expect(",")
    source = body.typed()
    body.text.expect(",")
    return body.at.make(ops.BITEXTRACT, [source, body.index()], field.value)


def _bit_insert(body: Body, word: str) -> Value:
    base = body.typed()
    body.text.expect(",")
    field = body.typed()
    body.text.expect(",")
    return body.at.make(ops.BITINSERT, [base, field, body.index()], base.type)


OPCODES: Final[dict[str, Handler]] = {
    "extractvalue": _extract_value,
    "insertvalue": _insert_value,
    "extractelement": _extract_element,
    "insertelement": _insert_element,
    "shufflevector": _shuffle,
    "bitextract": _bit_extract,
    "bitinsert": _bit_insert,
}
