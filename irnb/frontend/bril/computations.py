"""The IR's computations on numbers, in terms of Bril's."""

from __future__ import annotations

from typing import Final

from irnb.frontend.bril.emitter import Emitter
from irnb.ir import ops
from irnb.ir.instructions import Instr
from irnb.ir.values import Const
from irnb.support.diagnostics import Error

_FLOAT_TESTS: Final = {"foeq": "feq", "folt": "flt", "fole": "fle", "fogt": "fgt", "foge": "fge"}


def inexpressible(instr: Instr, what: str = "") -> Error:
    return Error(f"Bril cannot express {what or instr.op.name}, in @{instr.func.name}", instr.location)


def float_operation(out: Emitter, instr: Instr, op: ops.Op, args: list[str]) -> str:
    x, y = args[0], args[-1]
    match op.name:
        case "fadd" | "fsub" | "fmul" | "fdiv":
            return out.binary(op.name, x, y)
        case name if name in _FLOAT_TESTS:
            return out.binary(_FLOAT_TESTS[name], x, y)
        case "fneg":
            return out.binary("fmul", x, out.real(-1.0))
        case "fabs":
            zero = out.real(0.0)
            return out.select("float", out.binary("fle", x, zero), out.binary("fsub", zero, x), x)
        case "fone" | "ford":
            return out.binary(
                "or", out.binary("flt", x, y), out.binary("fgt" if op is ops.FONE else "fge", x, y)
            )
        case "bitcast":
            return out.value("int", "float2bits", x)
    if op.inverse is None:
        raise inexpressible(instr)
    return out.negation(float_operation(out, instr, op.inverse, args))


def comparison(out: Emitter, op: ops.Op, width: int, x: str, y: str) -> str:
    if op in (ops.EQ, ops.NE):
        equal = out.binary("eq", x, y)
        return equal if op is ops.EQ else out.negation(equal)
    if op in ops.SIGNED_COMPARISONS:
        x, y = out.signed(x, width), out.signed(y, width)
    elif width == 64:
        x, y = out.unsigned_order(x), out.unsigned_order(y)
    return out.binary(op.name[1:], x, y)


def integer_operation(out: Emitter, instr: Instr, args: list[str]) -> str:
    """The result's low bits are right, and the caller cuts it to its width."""
    x, y, width, last = args[0], args[-1], instr.args[0].type.bits, instr.args[-1]
    known = last.bits if isinstance(last, Const) else None
    match name := instr.op.name:
        case "add" | "sub" | "mul":
            return out.binary(name, x, y)
        case "zext" | "trunc":
            return x
        case "sext":
            return out.signed(x, width)
        case "sdiv" | "srem":
            x, y = out.signed(x, width), out.signed(y, width)
            quotient = out.binary("div", x, y)
            return quotient if name == "sdiv" else out.binary("sub", x, out.binary("mul", quotient, y))
        case "udiv" | "urem":
            quotient = out.unsigned_quotient(x, y)
            return quotient if name == "udiv" else out.binary("sub", x, out.binary("mul", quotient, y))
        case "and" | "or" | "xor":
            return _bitwise(out, name, x, y, known)
        case "shl" | "lshr" | "ashr":
            return _shift(
                out, name, out.signed(x, width) if name == "ashr" else x, y if known is None else known
            )
        case "rotl" | "rotr" if known is not None:
            left = (known if name == "rotl" else -known) % width
            if left:
                return out.binary("add", _shift(out, "shl", x, left), _shift(out, "lshr", x, width - left))
            return x
        case "smin" | "smax" | "umin" | "umax":
            test = ops.TABLE[name[0] + ("lt" if name.endswith("min") else "gt")]
            return out.select("int", comparison(out, test, width, x, y), x, y)
        case "abs":
            return out.select("int", out.binary("lt", out.signed(x, width), 0), out.binary("sub", 0, x), x)
        case "smulh" | "umulh" if width == 64:
            return out.high_product(x, y, name == "smulh")
        case "smulh" | "umulh" if width <= 32:
            x, y = (out.signed(x, width), out.signed(y, width)) if name == "smulh" else (x, y)
            return out.shift_right(out.binary("mul", x, y), width)
    raise inexpressible(instr)


def _bitwise(out: Emitter, name: str, x: str, y: str, known: int | None) -> str:
    """x + y is (x | y) + (x & y), and also (x ^ y) + 2 (x & y)."""
    if known is not None and not known & (known + 1):
        both = out.low_bits(x, known.bit_length())
    elif known is not None and (2**64 - known).bit_count() == 1:
        both = out.binary("sub", x, out.low_bits(x, (2**64 - known).bit_length() - 1))
    else:
        both = out.bitwise_and(x, y)
    if name == "and":
        return both
    either = out.binary("sub", out.binary("add", x, y), both)
    return either if name == "or" else out.binary("sub", either, both)


def _shift(out: Emitter, name: str, x: str, count: str | int) -> str:
    if isinstance(count, str):
        result = out.value("int", "id", x)
        with out.repeat(out.low_bits(count, 6)):
            out.assign(result, "int", "id", _shift(out, name, result, 1))
        return result
    if name == "shl":
        return out.binary("mul", x, 1 << count % 64)
    return out.shift_right(x, count % 64) if name == "ashr" else out.shift_right_logical(x, count % 64)
