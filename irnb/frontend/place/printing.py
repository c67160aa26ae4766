"""`print`, through the C library, with the same text on every target."""

from __future__ import annotations

from irnb.frontend.place.types import BOOL, Type
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.module import Global
from irnb.ir.signature import Param, Signature
from irnb.ir.types import F64, I8, I32, I64, PTR, array_of
from irnb.ir.types import Type as IrType
from irnb.ir.values import NULL, Value, const, symbol

_DIGITS = {32: (6, 9), 64: (15, 17)}  # as many as are always exact, and as many as are always enough
_ROOM = 32


def print_value(at: Cursor, value: Value, type_: Type) -> None:
    if type_.kind == "float":
        at.call(_float_printer(at, value.type), [value])
    elif type_ is BOOL:
        _printf(at, at.value(ops.SELECT, value, _text(at, "true", "true\n"), _text(at, "false", "false\n")))
    else:
        template = _text(at, "signed", "%lld\n") if type_.signed else _text(at, "unsigned", "%llu\n")
        _printf(at, template, at.resize(value, I64, type_.signed))


def _text(at: Cursor, name: str, text: str) -> Value:
    """No name in the source has a dot, so none can clash with these."""
    module, name, data = at.func.module, f"text.{name}", text.encode() + b"\0"
    if name not in module:
        module.add_global(Global(name, array_of(I8, len(data)), data, constant=True, internal=True))
    return symbol(name)


def _library(at: Cursor, name: str, params: list[IrType], result: IrType, variadic: bool = False) -> Value:
    if name not in at.func.module:
        at.func.module.add_function(name, Signature(tuple(map(Param, params)), result, variadic))
    return symbol(name)


def _printf(at: Cursor, *args: Value) -> None:
    at.call(_library(at, "printf", [PTR], I32, variadic=True), args)


def _float_printer(caller: Cursor, type_: IrType) -> Value:
    """A function that tries more and more digits, until they read back as the same float."""
    module, name = caller.func.module, f"print.{type_}"
    if name in module:
        return symbol(name)
    func = module.add_function(name, Signature((Param(type_),)), ["x"], ["internal", "noinline"])
    entry, nan, attempt, done = (func.new_block(label) for label in ("entry", "nan", "attempt", "done"))
    x, text, (fewest, most) = func.params[0], func.new_local(array_of(I8, _ROOM), "text"), _DIGITS[type_.bits]

    at = Cursor(entry)
    wide = x if type_ is F64 else at.value(ops.FPEXT, x)
    at.branch(at.value(ops.FUNO, x, x), nan, attempt)

    at = Cursor(nan)  # printf would show its sign, on which the targets differ
    _printf(at, _text(at, "nan", "nan\n"))
    at.ret()

    at = Cursor(attempt)
    digits = at.phi(I32, [(entry, const(I32, fewest))], "digits")
    snprintf = _library(at, "snprintf", [PTR, module.layout.intptr, PTR], I32, variadic=True)
    at.call(
        snprintf, [text, const(module.layout.intptr, _ROOM), _text(at, "float", "%.*g"), digits.reg, wide]
    )
    parse = _library(at, "strtod" if type_ is F64 else "strtof", [PTR, PTR], type_)
    exact = at.value(ops.FOEQ, at.call(parse, [text, NULL], type_).reg, x)
    digits.add_input(attempt, at.value(ops.ADD, digits.reg, 1))
    at.branch(at.value(ops.OR, exact, at.value(ops.EQ, digits.reg, most)), done, attempt)

    at = Cursor(done)
    _printf(at, _text(at, "line", "%s\n"), text)
    at.ret()
    return symbol(name)
