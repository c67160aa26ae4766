"""A short way through the statements that make up most of clang's unoptimized text.

Each is read here only if it has exactly its usual shape, and operands that are already known. Anything
else, and so every mistake, is left to the opcode's own function, which would make the same of these.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from irnb.frontend.llvm.reader.constants import FLAGS
from irnb.frontend.llvm.reader.expand.addresses import Step, element_address
from irnb.frontend.llvm.reader.operands import Body
from irnb.frontend.llvm.reader.scanner import ALIGNMENTS
from irnb.frontend.llvm.reader.weights import attached_weights
from irnb.frontend.llvm.types import LlvmType
from irnb.ir import ops
from irnb.ir.instructions import Call, Instr, Terminator
from irnb.ir.signature import PLAIN
from irnb.ir.types import I1, PTR, VOID, IntType, Type
from irnb.ir.values import Reg, Value, Variable, const_bits, symbol

_TO_FIELD: Final = [",", "i32", "0", ",", "i32"]
_COMPARISONS: Final = {op.name: op for op in ops.INT_COMPARISONS}
_ARITHMETIC: Final = {name: ops.TABLE[name] for name in "add sub mul and or xor shl lshr ashr".split()}
_RESIZES: Final = {name: ops.TABLE[name] for name in ("zext", "sext", "trunc")}


def read_usual(body: Body) -> bool:
    """Read the next statement, or else give False and read nothing."""
    start, words = body.text.position, body.text.words
    if words[start][0] == "%":
        read = _DEFINITIONS.get(words[start + 2])
        return read is not None and words[start + 1] == "=" and read(body, start, words)
    if words[start] == "br":
        return (_jump if words[start + 1] == "label" else _branch)(body, start, words)
    if words[start] == "store":
        return _store(body, start, words)
    return words[start] == "call" and _call(body, start, words)


def _load(body: Body, start: int, words: list[str]) -> bool:
    match words[start : start + 11]:
        case [name, "=", "load", type_, ",", "ptr", pointer, ",", "align", align, after] if after != ",":
            address, scalar = _named(body, pointer, PTR), body.types.scalars.get(type_)
            if address and scalar and align in ALIGNMENTS and _is_fresh(body, name):
                _define(body, start, 10, ops.LOAD, [address], scalar.value, 0)
                return True
    return False


def _store(body: Body, start: int, words: list[str]) -> bool:
    match words[start : start + 10]:
        case ["store", type_, stored, ",", "ptr", pointer, ",", "align", align, after] if after != ",":
            address, scalar = _named(body, pointer, PTR), body.types.scalars.get(type_)
            if address and scalar and align in ALIGNMENTS:
                value = _operand(body, stored, scalar)
                if value:
                    at = body.at
                    at.block.append(Instr(at.func, ops.STORE, [address, value], None, 0, body.locate(start)))
                    body.text.position = start + 9
                    return True
    return False


def _field(body: Body, start: int, words: list[str]) -> bool:
    match words[start : start + 16]:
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


def _element(body: Body, start: int, words: list[str]) -> bool:
    position, flags = _flags(words, start + 3, ops.PTRADD)
    match words[position : position + 8]:
        case [element, ",", "ptr", pointer, ",", type_, index, after] if after != ",":
            base, stride = _named(body, pointer, PTR), body.types.size_of(element)
            scalar = body.types.scalars.get(type_)
            if base and stride and scalar and type(scalar.value) is IntType and _is_fresh(body, words[start]):
                if times := _operand(body, index, scalar):
                    first_id, flags = body.at.func.next_id, 0 if body.reader.is_c else flags
                    body.locate(start)
                    address = element_address(body.at, base, [Step(times, stride)], flags)
                    body.define(words[start][1:], address, first_id)
                    body.text.position = position + 7
                    return True
    return _field(body, start, words)


def _call(body: Body, start: int, words: list[str]) -> bool:
    """Of a plain function by name, with scalar arguments and no attribute but `noundef`."""
    has_result, scalars = words[start] != "call", body.types.scalars
    position = start + 3 if has_result else start + 1
    callee = body.reader.plain_callees.get(words[position + 1])
    if callee is None or words[position + 2] != "(":
        return False
    result = callee.signature.result
    if has_result:
        scalar = scalars.get(words[position])
        if scalar is None or scalar.value is not result or not _is_fresh(body, words[start]):
            return False
    elif words[position] != "void" or result is not VOID:
        return False
    position += 3
    args: list[Value] = [symbol(callee.name)]
    for param in callee.signature.params:
        if len(args) > 1:
            if words[position] != ",":
                return False
            position += 1
        scalar = scalars.get(words[position])
        position += 3 if words[position + 1] == "noundef" else 2
        value = scalar and scalar.value is param.type and _operand(body, words[position - 1], scalar)
        if not value:
            return False
        args.append(value)
    if words[position] != ")" or not (words[position + 1][0] == "%" or words[position + 1] in body.opcodes):
        return False
    at, reg = body.at, Reg(result, "") if has_result else None
    at.block.append(Call(at.func, args, reg, (PLAIN,) * (len(args) - 1), 0, body.locate(start)))
    if reg is not None:
        reg.name = at.func.reg_names.claim(words[start][1:])
        body.bind(words[start][1:], reg)
    body.text.position = position + 1
    return True


def _alloca(body: Body, start: int, words: list[str]) -> bool:
    match words[start : start + 8]:
        case [name, "=", "alloca", type_, ",", "align", align, after] if after != ",":
            func, scalar, wanted = body.at.func, body.types.scalars.get(type_), ALIGNMENTS.get(align)
            if scalar and wanted and body.at.block is func.entry and _is_fresh(body, name):
                if wanted <= body.module.layout.align(scalar.storage):
                    body.locate(start)
                    own = name[1:].removesuffix(".addr").replace(".", "_")
                    body.bind(name[1:], func.new_local(scalar.storage, own, frozen=True))
                    body.text.position = start + 7
                    return True
    return False


def _compare(body: Body, start: int, words: list[str]) -> bool:
    match words[start : start + 9]:
        case [name, "=", "icmp", predicate, type_, a, ",", b, after] if after != ",":
            op, scalar = _COMPARISONS.get(predicate), body.types.scalars.get(type_)
            if op and scalar and (scalar.value is PTR or isinstance(scalar.value, IntType)):
                left, right = _operand(body, a, scalar), _operand(body, b, scalar)
                if left and right and _is_fresh(body, name):
                    _define(body, start, 8, op, [left, right], I1, 0)
                    return True
    return False


def _arithmetic(body: Body, start: int, words: list[str]) -> bool:
    op = _ARITHMETIC[words[start + 2]]
    position, flags = _flags(words, start + 3, op)
    match words[position : position + 5]:
        case [type_, a, ",", b, after] if after != "," and not flags & ops.EXACT:
            if (scalar := body.types.scalars.get(type_)) and isinstance(scalar.value, IntType):
                left, right = _operand(body, a, scalar), _operand(body, b, scalar)
                if left and right and _is_fresh(body, words[start]):
                    _define(body, start, position + 4 - start, op, [left, right], scalar.value, flags)
                    return True
    return False


def _resize(body: Body, start: int, words: list[str]) -> bool:
    """The verifier checks the two types."""
    match words[start : start + 8]:
        case [name, "=", opcode, old, operand, "to", new, after] if after not in (",", "*", "(", "addrspace"):
            source, result = body.types.scalars.get(old), body.types.scalars.get(new)
            if source and result and (value := _named(body, operand, source.value)) and _is_fresh(body, name):
                _define(body, start, 7, _RESIZES[opcode], [value], result.value, 0)
                return True
    return False


def _branch(body: Body, start: int, words: list[str]) -> bool:
    match words[start : start + 10]:
        case ["br", "i1", test, ",", "label", first, ",", "label", second, after] if after != ",":
            if (condition := _named(body, test, I1)) and _is_plain(first) and _is_plain(second):
                at, location = body.at, body.locate(start)
                targets = (
                    body.block(at.func, first[1:], start + 5),
                    body.block(at.func, second[1:], start + 8),
                )
                body.text.position = start + 9
                weights = attached_weights(body.text, 2)
                at.block.append(Terminator(at.func, ops.BR, [condition], targets, location, weights=weights))
                return True
    return False


def _jump(body: Body, start: int, words: list[str]) -> bool:
    match words[start : start + 4]:
        case ["br", "label", label, after] if _is_plain(label) and after != ",":
            at, location = body.at, body.locate(start)
            at.block.append(
                Terminator(at.func, ops.JMP, [], [body.block(at.func, label[1:], start + 2)], location)
            )
            body.text.position = start + 3
            return True
    return False


def _flags(words: list[str], position: int, op: ops.Op) -> tuple[int, int]:
    """The position after those of the opcode's flags that stand here, and the flags."""
    flags = 0
    while words[position] in FLAGS and (flag := ops.FLAG_NAMES[words[position]]) & op.flags:
        position, flags = position + 1, flags | flag
    return position, flags


def _is_plain(word: str) -> bool:
    return word[0] == "%" and word[-1] != '"'


def _operand(body: Body, word: str, type_: LlvmType) -> Value | None:
    return _named(body, word, type_.value) if word[0] == "%" else body.reader.literals.get((word, type_))


def _named(body: Body, word: str, type_: Type) -> Value | None:
    value = body.values.get(word[1:]) if word[0] == "%" and word[-1] != '"' else None
    return value if value is not None and value.type is type_ else None


def _is_fresh(body: Body, word: str) -> bool:
    return word[-1] != '"' and len(word) > 1 and word[1:] not in body.values


def _define(
    body: Body, start: int, length: int, op: ops.Op, args: list[Value], type_: Type, flags: int
) -> None:
    at, text = body.at, body.text
    name = text.words[start][1:]
    reg = Reg(type_, at.func.reg_names.claim(name))
    at.block.insert_before(None, Instr(at.func, op, args, reg, flags, body.locate(start)))
    body.bind(name, reg)
    text.position = start + length


_DEFINITIONS: Final[dict[str, Callable[[Body, int, list[str]], bool]]] = {
    "load": _load,
    "getelementptr": _element,
    "call": _call,
    "alloca": _alloca,
    "icmp": _compare,
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(_RESIZES, _resize),
}
