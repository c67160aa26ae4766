"""A short way through the four statements that make up two thirds of clang's unoptimized text.

Each is read here only if it has exactly its usual shape, and operands that are already known. Anything
else, and so every mistake, is left to the opcode's own function, which would make the same of these.
"""

from __future__ import annotations

from typing import Final

from irnb.frontend.llvm.reader.operands import Body
from irnb.frontend.llvm.reader.scanner import ALIGNMENTS
from irnb.ir import ops
from irnb.ir.instructions import Instr, Terminator
from irnb.ir.types import PTR, Type
from irnb.ir.values import Reg, Value, Variable, const_bits

_TO_FIELD: Final = [",", "i32", "0", ",", "i32"]


def read_usual(body: Body) -> bool:
    """Read the next statement, or else give False and read nothing."""
    start, words = body.text.position, body.text.words
    if words[start][0] == "%":
        opcode = words[start + 2]
        if opcode == "load":
            return _load(body, start, words[start : start + 11])
        return opcode == "getelementptr" and _field(body, start, words[start : start + 16])
    if words[start] == "store":
        return _store(body, start, words[start : start + 10])
    return words[start] == "br" and _jump(body, start, words[start : start + 4])


def _load(body: Body, start: int, words: list[str]) -> bool:
    match words:
        case [name, "=", "load", type_, ",", "ptr", pointer, ",", "align", align, after] if after != ",":
            address, scalar = _named(body, pointer, PTR), body.types.scalars.get(type_)
            if address and scalar and align in ALIGNMENTS and _is_fresh(body, name):
                _define(body, start, 10, ops.LOAD, [address], scalar.value, 0)
                return True
    return False


def _store(body: Body, start: int, words: list[str]) -> bool:
    match words:
        case ["store", type_, stored, ",", "ptr", pointer, ",", "align", align, after] if after != ",":
            address, scalar = _named(body, pointer, PTR), body.types.scalars.get(type_)
            if address and scalar and align in ALIGNMENTS:
                value = _named(body, stored, scalar.value) or body.reader.literals.get((stored, scalar))
                if value:
                    at = body.at
                    at.block.append(Instr(at.func, ops.STORE, [address, value], None, 0, body.locate(start)))
                    body.text.position = start + 9
                    return True
    return False


def _field(body: Body, start: int, words: list[str]) -> bool:
    match words:
        case [name, "=", _, "inbounds", "nuw", struct, ",", "ptr", pointer, *indices, number, after]:
            base, offset = _named(body, pointer, PTR), body.types.field_offset(struct, number)
            if indices != _TO_FIELD or after == "," or offset is None or not _is_fresh(body, name):
                return False
            if not isinstance(base, Variable):  # the address of a global's field is a constant
                return False
            if offset:
                flags = 0 if body.reader.is_c else ops.INBOUNDS | ops.NUW
                args = [base, const_bits(body.module.layout.intptr, offset)]
                _define(body, start, 15, ops.PTRADD, args, PTR, flags)
            else:
                body.locate(start)
                body.bind(name[1:], base)
                body.text.position = start + 15
            return True
    return False


def _jump(body: Body, start: int, words: list[str]) -> bool:
    match words:
        case ["br", "label", label, after] if label[0] == "%" and label[-1] != '"' and after != ",":
            at, location = body.at, body.locate(start)
            at.block.append(
                Terminator(at.func, ops.JMP, [], [body.block(at.func, label[1:], start + 2)], location)
            )
            body.text.position = start + 3
            return True
    return False


def _named(body: Body, word: str, type_: Type) -> Value | None:
    value = body.values.get(word[1:]) if word[0] == "%" and word[-1] != '"' else None
    return value if value is not None and value.type is type_ else None


def _is_fresh(body: Body, word: str) -> bool:
    return word[-1] != '"' and len(word) > 1 and word[1:] not in body.values


def _define(
    body: Body, start: int, length: int, op: ops.Op, args: list[Value], type_: Type, flags: int
) -> None:
    at, name = body.at, body.text.words[start][1:]
    reg = Reg(type_, at.func.reg_names.claim(name))
    at.block.append(Instr(at.func, op, args, reg, flags, body.locate(start)))
    body.bind(name, reg)
    body.text.position = start + length
