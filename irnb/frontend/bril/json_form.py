"""Bril's JSON, read with the place of each object kept."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from typing import TypeVar

from irnb.frontend.bril.syntax import PRIMITIVES, Instruction, Procedure
from irnb.support.diagnostics import Diagnostic, Error, Location, Source
from irnb.support.source import plain_spaces

_T = TypeVar("_T")
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]')
_STRING_OR_GAP = re.compile(r'("(?:[^"\\]|\\.)*+"?)|[^"]+')


class _Object:
    def __init__(self, members: dict[str, object], location: Location) -> None:
        self.members, self.location = members, location

    def get(self, key: str, kind: type[_T], default: _T | None = None) -> _T:
        value = self.members.get(key, default)
        if not isinstance(value, kind):
            problem = "has the wrong kind of value for" if key in self.members else "lacks"
            raise Error(f'this object {problem} the key "{key}"', self.location)
        return value

    def items(self, key: str, kind: type[_T]) -> list[_T]:
        items = self.get(key, list, [])
        if not all(isinstance(item, kind) for item in items):
            raise Error(f'"{key}" must list {"strings" if kind is str else "objects"}', self.location)
        return items

    def spelled_type(self) -> str:
        type_, depth = self.members.get("type"), 0
        if type_ is None:
            return ""
        while isinstance(type_, _Object):
            type_, depth = type_.members.get("ptr"), depth + 1
        if type_ not in PRIMITIVES:
            raise Error("a type is int, bool, float, char, or a ptr to a type", self.location)
        return "ptr<" * depth + str(type_) + ">" * depth


def parse_json(source: Source) -> list[Procedure]:
    program = _decode(source)
    program.get("functions", list)
    if program.members.get("imports"):
        raise Error("irnb does not read Bril's import extension", program.location)
    procedures = []
    mistakes: list[Diagnostic] = []
    for function in program.items("functions", _Object):
        params = [(arg.get("name", str), arg.spelled_type()) for arg in function.items("args", _Object)]
        procedure = Procedure(function.get("name", str), function.location, params, function.spelled_type())
        procedures.append(procedure)
        for item in function.items("instrs", _Object):
            try:
                procedure.body.append(_instruction(item))
            except Error as error:
                mistakes += error.diagnostics
    if mistakes:
        raise Error(mistakes)
    return procedures


def _decode(source: Source) -> _Object:
    text = _STRING_OR_GAP.sub(lambda match: match[1] or plain_spaces(match[0]), source.text)
    line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
    opened, closed = [], []  # The decoder finishes objects in the order in which they close.
    for match in _STRING_OR_BRACE.finditer(text):
        if match[0] == "{":
            line = bisect_right(line_starts, match.start())
            opened.append(Location(source, line, match.start() - line_starts[line - 1] + 1))
        elif match[0] == "}" and opened:
            closed.append(opened.pop())
    places = iter(closed)
    try:
        program: _Object = json.loads(text, object_hook=lambda members: _Object(members, next(places)))
    except json.JSONDecodeError as error:
        raise Error(f"this is not JSON: {error.msg}", Location(source, error.lineno, error.colno)) from None
    except (RecursionError, ValueError):
        raise Error("this JSON nests too deeply, or has too long a number", Location(source, 1)) from None
    return program


def _instruction(item: _Object) -> Instruction:
    if "label" in item.members:
        return Instruction("label", item.location, labels=[item.get("label", str)])
    op, value = item.get("op", str), item.members.get("value")
    if op == "label":
        raise Error("Bril has no operation label", item.location)
    args, funcs, labels = (item.items(key, str) for key in ("args", "funcs", "labels"))
    literal = value if isinstance(value, int | float | str) else None
    dest = item.get("dest", str, "")
    return Instruction(op, item.location, dest, item.spelled_type(), args, funcs, labels, literal)


def to_json(procedures: list[Procedure]) -> object:
    functions = []
    for procedure in procedures:
        args = [{"name": name, **_typed(type_)} for name, type_ in procedure.params]
        instrs = [_instruction_json(instr) for instr in procedure.body]
        functions.append({"name": procedure.name, "args": args, **_typed(procedure.result), "instrs": instrs})
    return {"functions": functions}


def _typed(type_: str) -> dict[str, object]:
    nested: object = type_.rpartition("<")[2].rstrip(">")
    for _ in range(type_.count("<")):
        nested = {"ptr": nested}
    return {"type": nested} if type_ else {}


def _instruction_json(instr: Instruction) -> dict[str, object]:
    if instr.op == "label":
        return {"label": instr.labels[0]}
    parts = {key: getattr(instr, key) for key in ("op", "dest", "args", "funcs", "labels")}
    value = {} if instr.value is None else {"value": instr.value}
    return {key: part for key, part in parts.items() if part} | _typed(instr.type) | value
