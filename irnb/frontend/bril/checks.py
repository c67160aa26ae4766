"""Bril's operations, and the mistakes that show without following the flow of control."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, NamedTuple

from irnb.frontend.bril.syntax import Instruction, Procedure, pointee
from irnb.ir import ops
from irnb.support.diagnostics import Diagnostic, did_you_mean, plural


class Binary(NamedTuple):
    op: ops.Op
    operand: str
    result: str


# fmt: off
BINARY: Final = {
    name: Binary(ops.TABLE[op], operand, result)
    for names, opcodes, operand, result in (
        ("add sub mul div", "add sub mul sdiv", "int", "int"),
        ("eq lt le gt ge", "eq slt sle sgt sge", "int", "bool"),
        ("and or", "and or", "bool", "bool"),
        ("fadd fsub fmul fdiv", "fadd fsub fmul fdiv", "float", "float"),
        ("feq flt fle fgt fge", "foeq folt fole fogt foge", "float", "bool"),
        ("ceq clt cle cgt cge", "eq ult ule ugt uge", "char", "bool"),
    )
    for name, op in zip(names.split(), opcodes.split(), strict=True)
}
# The types of the operand and of the result.
UNARY: Final = {
    "not": ("bool", "bool"), "char2int": ("char", "int"), "int2char": ("int", "char"),
    "float2bits": ("float", "int"), "bits2float": ("int", "float"),
}
_VALUES: Final = {
    **dict.fromkeys(BINARY, 2), **dict.fromkeys(UNARY, 1),
    "const": 0, "id": 1, "alloc": 1, "load": 1, "ptradd": 2, "phi": None, "get": 0, "undef": 0,
}
ARITY: Final = {
    **_VALUES, "jmp": 0, "br": 1, "call": None, "ret": None, "print": None, "nop": 0,
    "free": 1, "store": 2, "set": 2,
}
# fmt: on


def find_mistakes(procedures: list[Procedure]) -> Iterator[Diagnostic]:
    named: dict[str, Procedure] = {}
    for procedure in procedures:
        if named.setdefault(procedure.name, procedure) is not procedure:
            yield Diagnostic(f"@{procedure.name} is defined twice", procedure.location)
        if len(dict(procedure.params)) < len(procedure.params):
            yield Diagnostic("two parameters have one name", procedure.location)
        if not procedure.name or not all(name and type_ for name, type_ in procedure.params):
            yield Diagnostic("a name or a parameter's type is missing", procedure.location)
    for procedure in procedures:
        labels: set[str] = set()
        for instr in procedure.body:
            if instr.op == "label":
                if instr.labels[0] in labels:
                    yield Diagnostic(f"the label .{instr.labels[0]} is defined twice", instr.location)
                labels.add(instr.labels[0])
        for instr in procedure.body:
            if instr.op == "label":
                continue
            if instr.op not in ARITY:
                message = f"irnb knows no Bril operation {instr.op}"
                yield Diagnostic(message, instr.location, did_you_mean(instr.op, ARITY))
            elif problem := _shape(instr, procedure, named) or _result(instr, named):
                yield Diagnostic(problem, instr.location)
            elif instr.op != "phi":
                for label in sorted(set(instr.labels) - labels):
                    hint = did_you_mean(label, labels, ".")
                    yield Diagnostic(f"there is no label .{label}", instr.location, hint)


def _shape(instr: Instruction, within: Procedure, named: dict[str, Procedure]) -> str:
    op, arity = instr.op, ARITY[instr.op]
    labels = {"jmp": 1, "br": 2, "phi": len(instr.args)}.get(op, 0)
    for what, given, wanted in (
        ("label", instr.labels, labels),
        ("function", instr.funcs, {"call": 1}.get(op, 0)),
    ):
        if len(given) != wanted:
            return f"{op} takes {plural(wanted, what)}, not {len(given)}"
    if op == "call":
        if instr.funcs[0] not in named:
            return f"there is no function @{instr.funcs[0]}"
        op, arity = "@" + instr.funcs[0], len(named[instr.funcs[0]].params)
    elif op == "ret" and (instr.args or not within.result):
        op, arity = f"ret in @{within.name}", 1 if within.result else 0
    if arity is not None and len(instr.args) != arity:
        return f"{op} takes {plural(arity, 'argument')}, not {len(instr.args)}"
    return ""


def _result(instr: Instruction, named: dict[str, Procedure]) -> str:
    op, type_ = instr.op, instr.type
    if not (named[instr.funcs[0]].result if op == "call" else op in _VALUES):
        return f"this {op} gives no value" if instr.dest else ""
    if not instr.dest or not type_:
        return f"this {op} needs a destination with a type, as in x: int = {op} ..."
    if op == "const":
        return "" if _is_literal(instr.value, type_) else f"this constant is no {type_}"
    if op in ("alloc", "ptradd"):
        return "" if pointee(type_) else f"{op} gives a pointer, not {type_}"
    gives = BINARY[op].result if op in BINARY else UNARY[op][1] if op in UNARY else type_
    gives = named[instr.funcs[0]].result if op == "call" else gives
    return "" if gives == type_ else f"this {op} gives {gives}, not {type_}"


def _is_literal(value: object, type_: str) -> bool:
    match value:
        case bool():
            return type_ == "bool"
        case str():
            return type_ == "char" and len(value) == 1
        case int() | float():
            return type_ == "float" or (type_ == "int" and -(2**63) <= value < 2**63)
    return False
