"""Descriptors as JSON, field for field. Every later release reads what this one writes."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from enum import Enum
from typing import Final, TypeVar

from irnb.gpu.descriptor import (
    BindingLayout,
    BindingSlot,
    BindingVisibility,
    DataType,
    Detail,
    Dispatch,
    Kernel,
    KernelBody,
    KernelFields,
    KernelOp,
    KernelOpKind,
    LiteralValue,
    MemoryClass,
)
from irnb.gpu.shapes import SHAPES
from irnb.gpu.verifier import malformations
from irnb.ir.semantics import floats
from irnb.support.diagnostics import Diagnostic, Error, Location, Source, did_you_mean
from irnb.support.source import MAX_NESTING, SPACE

FORMAT: Final = "irnb.kernel"
VERSION: Final = 1

_Item = TypeVar("_Item")
_Member = TypeVar("_Member", bound=Enum)
_STRING_OR_SPACE = re.compile(rf'("(?:[^"\\]|\\.)*+"?| ++)|{SPACE}')
_JSON_NAMES = {int: "an integer", str: "a string", list: "a list", dict: "an object"}


def write_json(descriptor: Kernel) -> str:
    """An unsound descriptor can be stored too, so long as its fields are of the right classes."""
    if broken := malformations(descriptor):
        raise Error(broken)
    slots = [
        {field: getattr(slot, field) for field in BindingSlot.__match_args__}
        for slot in descriptor.bindings.slots
    ]
    record = {
        "format": FORMAT,
        "version": VERSION,
        "id": descriptor.id,
        "bindings": {"slots": slots},
        "dispatch": {"workgroup_size": descriptor.dispatch.workgroup_size},
        "body": _body_record(descriptor.body),
    }
    return json.dumps(record, default=int)  # NumPy's integers


def _body_record(body: KernelBody) -> dict[str, object]:
    ops = [
        {"kind": op.kind, "operands": op.operands, "result": op.result}
        | ({} if op.detail is None else {"detail": op.detail})
        | ({"name": op.name} if op.name else {})
        for op in body.ops
    ]
    literals = [{literal.type: _literal_record(literal)} for literal in body.literals]
    return {"ops": ops, "child_bodies": list(map(_body_record, body.child_bodies)), "literals": literals}


def _literal_record(literal: LiteralValue) -> object:
    """JSON has no infinity or NaN, so those go as their bits."""
    value = literal.value
    if not isinstance(value, float):
        return value
    return float(floats.shortest(value, 32)) if math.isfinite(value) else f"{literal.bits:#010x}"


def read_json(source: Source) -> KernelFields:
    try:
        data = json.loads(_STRING_OR_SPACE.sub(lambda match: match[1] or " ", source.text))
    except json.JSONDecodeError as error:
        hint = "JSON has no comments" if source.text.startswith(("/", "#"), error.pos) else ""
        if source.text[: error.pos].rstrip().endswith(",") and source.text.startswith(("]", "}"), error.pos):
            hint = "JSON allows no comma after the last item"
        at = Location(source, error.lineno, error.colno)
        raise Error(f"this is not JSON: {error.msg}", at, hint) from None
    except (RecursionError, ValueError):
        raise Error(f"{source.name} is nested too deep, or holds too long a number") from None
    mistakes: list[Diagnostic] = []
    top = _Field(data, source.name + ": kernel", mistakes)
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        reason = ": its format is missing" if isinstance(data, dict) and "format" not in data else ""
        hint = f'a kernel\'s JSON has "format": "{FORMAT}"'
        raise Error(f"{source.name} is not a kernel{reason}", hint=hint)
    if "version" not in data:
        raise Error(f"{top.path}.version is missing", hint=f'write "version": {VERSION}')
    if data.get("version") != VERSION:
        message = f"{source.name} has version {data.get('version')!r}, and this irnb reads version {VERSION}"
        is_number = isinstance(data.get("version"), int)
        raise Error(
            message, hint="a later release may have written it" if is_number else "write a plain number"
        )
    top.record("format", "version", "id", "bindings", "dispatch", "body")
    slots = top["bindings"].record("slots")["slots"].each(_slot)
    size = top["dispatch"].record("workgroup_size")["workgroup_size"].each(_integer)
    fields = top["id"].plain(str), BindingLayout(slots), Dispatch(size), _body(top["body"], 0)
    if mistakes:
        raise Error(mistakes)
    return fields


class _Field:
    """A part of the JSON and the path to it. One that is wrong is reported, and gives a stand-in."""

    def __init__(self, value: object, path: str, mistakes: list[Diagnostic]) -> None:
        self.value, self.path, self.mistakes = value, path, mistakes

    def __getitem__(self, key: str) -> _Field:
        if not isinstance(self.value, dict):
            return _Field(None, "", [])  # already reported
        return _Field(self.value.get(key), f"{self.path}.{key}", self.mistakes)

    def report(self, problem: str, hint: str = "") -> None:
        self.mistakes.append(Diagnostic(f"{self.path} {problem}", hint=hint))

    def plain(self, wanted: type[_Item]) -> _Item:
        if type(self.value) is wanted:
            return self.value
        self.report("is missing" if self.value is None else f"must be {_JSON_NAMES[wanted]}")
        return wanted()

    def record(self, *keys: str) -> _Field:
        for key in self.plain(dict):
            if key not in keys:
                self.report(f"has an unknown field {key!r}", did_you_mean(key, keys))
        return self

    def items(self) -> list[_Field]:
        return [_Field(item, f"{self.path}[{i}]", self.mistakes) for i, item in enumerate(self.plain(list))]

    def each(self, read: Callable[[_Field], _Item]) -> list[_Item]:
        return [read(item) for item in self.items()]

    def member(self, enum: type[_Member]) -> _Member:
        try:
            return enum(self.value)
        except ValueError:
            if self.value is None:
                self.report("is missing", f"it names a {enum.__name__}")
            else:
                hint = did_you_mean(str(self.value).lower(), [member.value for member in enum])
                self.report(f"must name a {enum.__name__}, and is {str(self.value)[:40]!r}", hint)
            return next(iter(enum))


def _integer(field: _Field) -> int:
    return field.plain(int)


def _optional(field: _Field) -> int | None:
    return None if field.value is None else field.plain(int)


def _slot(field: _Field) -> BindingSlot:
    field.record(*BindingSlot.__match_args__)
    return BindingSlot(
        _integer(field["slot"]),
        field["element_type"].member(DataType),
        _optional(field["element_count"]),
        field["memory_class"].member(MemoryClass),
        field["visibility"].member(BindingVisibility),
        field["name"].plain(str),
    )


def _body(field: _Field, depth: int) -> KernelBody:
    if depth > MAX_NESTING:
        raise Error(f"this kernel is nested more than {MAX_NESTING} deep")
    field.record("ops", "child_bodies", "literals")
    body = KernelBody(field["ops"].each(_op), [], field["literals"].each(_literal))
    for child in field["child_bodies"].items():
        body.child_bodies.append(_body(child, depth + 1))
    return body


def _op(field: _Field) -> KernelOp:
    field.record("kind", "operands", "result", "detail", "name")
    kind = field["kind"].member(KernelOpKind)
    wanted, given = SHAPES[kind].detail, field["detail"]
    detail: Detail = None
    is_required = SHAPES[kind].needs_detail and kind == field["kind"].value
    if wanted is not None and (given.value is not None or is_required):
        detail = given.member(wanted) if issubclass(wanted, Enum) else given.plain(wanted)  # type: ignore[assignment]
    elif given.value is not None and kind == field["kind"].value:
        given.report(f"has no meaning in a {kind}")
    name = "" if field["name"].value is None else field["name"].plain(str)
    return KernelOp(kind, field["operands"].each(_integer), _optional(field["result"]), detail, name=name)


def _literal(field: _Field) -> LiteralValue:
    try:
        match list(field.value.items()) if isinstance(field.value, dict) else None:
            case [(name, bool(truth))]:
                if name == "bool":
                    return LiteralValue.bool(truth)
            case [("u32", int(value))]:
                return LiteralValue.u32(value)
            case [("i32", int(value))]:
                return LiteralValue.i32(value)
            case [("f32", int(real) | float(real))]:
                if math.isfinite((rounded := LiteralValue.f32(real)).value):
                    return rounded
                field.report("does not fit in f32", 'infinity is written as its bits, "0x7f800000"')
                return rounded
            case [("f32", str(bits))] if bits.startswith("0x") and len(bits) == 10:
                return LiteralValue(DataType.F32, int(bits, 16))
    except (Error, ValueError):
        pass
    field.report("is not a literal", 'write it as {"u32": 7}, {"i32": -7}, {"f32": 0.5} or {"bool": true}')
    return LiteralValue.u32(0)
