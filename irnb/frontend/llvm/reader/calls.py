"""Calls, to functions and to intrinsics."""

from __future__ import annotations

import re
from typing import Final

from irnb.frontend.llvm.reader.atomics import modify_and_test
from irnb.frontend.llvm.reader.attributes import Argument
from irnb.frontend.llvm.reader.expand.intrinsic_calls import expand, find_intrinsic
from irnb.frontend.llvm.reader.expand.intrinsics import is_remark
from irnb.frontend.llvm.reader.expand.vectors import Misuse
from irnb.frontend.llvm.reader.inline_assembly import empty_assembly, read_constraints
from irnb.frontend.llvm.reader.operands import Body
from irnb.frontend.llvm.reader.scanner import name_of
from irnb.frontend.llvm.types import LlvmType, holds_vector
from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Call, Phi
from irnb.ir.signature import PLAIN
from irnb.ir.types import F32, F64, I64, PTR, VOID
from irnb.ir.values import Reg, Symbol, Value, const

_X86_ATOMIC: Final = re.compile(r"llvm\.x86\.atomic\.(add|sub|and|or|xor)\.cc")
_SQUARE_ROOTS: Final = {"sqrt": F64, "sqrtf": F32}


def read_call(body: Body, word: str) -> Value | None:
    text = body.text
    if word not in ("call", "invoke"):
        text.expect("call")
    fast_math = body.flags(ops.FAST)
    leading = body.attributes.leading()
    is_tail = ("tailcc" in leading and word == "tail") or word == "musttail"
    start = text.position
    result = body.types.type()
    if result.refusal:
        body.types.require_value(result, start)
    is_variadic = False
    if text.next == "(":
        text.skip_group()  # the callee's type, which says little more than the arguments do
        is_variadic = text.words[text.position - 2] == "..."
    if text.next == "asm":
        constraints = read_constraints(body)
        arguments, values = _arguments(body)
        value = empty_assembly(body, constraints, [each.type for each in arguments], values, result)
        _trailing_attributes(body, is_intrinsic=False)
        return value
    if not text.next.startswith(("@llvm.", '@"llvm.')):
        return _function(body, result, ops.TAIL if is_tail else fast_math, is_variadic)
    value = _intrinsic(body, result, fast_math)
    _trailing_attributes(body, is_intrinsic=True)
    return value


def _trailing_attributes(body: Body, is_intrinsic: bool) -> set[str]:
    """Only the end of the line tells an unknown attribute from a misspelt opcode."""
    text = body.text
    line, found = text.line_of(text.position - 1), set[str]()
    while (word := text.next)[0] in '#"[' or (word[0].isalpha() and word not in body.opcodes):
        if word.startswith("#dbg_") or word == "to":
            break
        if word[0] != "#" and (word[-1] == ":" or text.line_of(text.position) != line):
            break
        if word != "[":
            found |= body.attributes.one_or_group()
        elif is_intrinsic:
            text.skip_group()  # what llvm.assume assumes
        else:
            raise text.unsupported("operand bundles")
    return found


def _heed_call_site(body: Body, callee: Function | None) -> None:
    """What a call says of its callee, we can say only of all calls to it."""
    found = _trailing_attributes(body, is_intrinsic=False)
    if callee is None and "returns_twice" in found:
        raise body.text.unsupported("returns_twice on a call through a pointer", back=1)
    is_cold = "cold" in found or (callee is not None and callee.name in body.reader.cold)
    if is_cold and body.text.next != "unreachable":  # a path that ends so is known to be cold anyway
        body.hints.cold.add(body.text_block)
    if callee is not None:
        callee.attributes |= found & {"returns_twice"}
        if "nobuiltin" in found and callee.name not in body.reader.defined:
            callee.attributes |= {"nobuiltin"}


def _arguments(body: Body) -> tuple[list[Argument], list[Value]]:
    text = body.text
    text.expect("(")
    arguments, values = [], []
    for _ in text.listed(")"):
        if text.next == "...":
            raise text.unsupported("passing on the unnamed arguments")
        type_, start = body.types.value_type(), text.position
        arguments.append(argument := body.attributes.argument(type_))
        end, value = text.position, body.operand(type_)
        values.append(body.recorder.argument(argument, start, end, value) if body.recorder else value)
    return arguments, values


def _function(body: Body, result: LlvmType, flags: int, is_variadic: bool) -> Value | None:
    """`flags` are those of fast math, or that of a tail call."""
    at, promises = body.at, flags & (ops.NNAN | ops.NINF)
    word, target = body.text.next, body.operand(body.types.simple("ptr"))
    arguments, values = _arguments(body)
    if is_variadic and any(holds_vector(argument.type.passed) for argument in arguments):
        raise body.text.unsupported("passing a vector to a variadic function", back=1)
    if promises:
        values = [at.promise(value, promises) for value in values]
    callee = body.module.functions.get(target.name) if isinstance(target, Symbol) else None
    _heed_call_site(body, callee)
    order = body.attributes.arranged(arguments)
    args = [const(I64, 0) if n is None else at.to_passed(values[n], arguments[n].type) for n in order]
    passing = [PLAIN if n is None else arguments[n].passing for n in order]
    if callee is not None:  # what only the declaration says holds too
        for n, (arg, param) in enumerate(zip(args, callee.signature.params, strict=False)):
            if passing[n] is PLAIN and arg.type is param.type:
                passing[n] = param.passing
    reg = None if result.passed is VOID else Reg(result.passed, "")
    call = Call(at.func, [target, *args], reg, tuple(passing), flags & ops.TAIL, at.location)
    if callee is None or not call.matches(callee.signature):
        call.flags |= ops.INDIRECT
    elif callee.name in _SQUARE_ROOTS and "nobuiltin" not in callee.attributes:
        is_library = callee.name not in body.reader.defined
        if is_library and [arg.type for arg in args] == [call.type] == [_SQUARE_ROOTS[callee.name]]:
            return at.promise(_square_root(body, call), flags & ops.FAST)
    elif word == "@" + callee.name and callee.name not in body.reader.cold:
        if all(each is PLAIN for each in passing):
            body.reader.plain_callees[word] = callee
    at.insert(call)
    return None if reg is None else at.promise(at.from_passed(reg, result), flags & ops.FAST)


def _square_root(body: Body, call: Call) -> Value:
    """C calls the library for the sake of errno, which only a negative operand sets."""
    at, x = body.at, call.args[1]
    before, root = at.block, at.value(ops.FSQRT, x)
    negative, after = (at.func.new_block(name, at.location) for name in ("sqrt.negative", "sqrt.done"))
    at.branch(at.value(ops.FOLT, x, 0.0), negative, after)
    at.block = negative
    at.insert(call)
    at.jump(after)
    at.block = after
    phi = at.insert(Phi(at.func, Reg(x.type, ""), at.location))
    phi.add_input(before, root)
    phi.add_input(negative, call.reg)
    return phi.reg


def _intrinsic(body: Body, result: LlvmType, fast_math: int) -> Value | None:
    text = body.text
    start, name = text.position, name_of(text.next)
    intrinsic = find_intrinsic(name)
    if intrinsic is None and (atomic := _X86_ATOMIC.match(name)):
        text.position += 1
        arguments, values = _arguments(body)
        if len(values) != 3:
            raise text.error(f"@{name} does not have these types", back=text.position - start)
        return modify_and_test(body, atomic[1], arguments[1].type, values)
    if intrinsic is None and not is_remark(name):
        raise text.unsupported(f"the intrinsic @{name}")
    text.position += 1
    if intrinsic is None:
        if text.next != "(":
            raise text.expected("'('")
        text.skip_group()
        return None
    if name.startswith("llvm.load.relative") and body.constants.relative_tables:
        return _table_entry(body)
    arguments, values = _arguments(body)
    try:
        value = expand(body.at, intrinsic, [each.type for each in arguments], values, result, fast_math)
    except Misuse:
        raise text.error(f"@{name} does not have these types", back=text.position - start) from None
    if name.startswith("llvm.expect."):
        body.hints.expect(*values)
    return value


def _table_entry(body: Body) -> Value:
    """The table has become one of pointers, whose entries may be further apart."""
    text, at = body.text, body.at
    text.expect("(")
    body.attributes.argument(body.types.value_type())
    if text.next[0] != "@" or name_of(text.next) not in body.constants.relative_tables:
        raise text.unsupported("llvm.load.relative on anything but a table of relative addresses")
    table = body.constants.address()
    text.expect(",")
    offset = body.operand(body.attributes.argument(body.types.value_type()).type)
    text.expect(")")
    layout = body.module.layout
    offset = at.value(ops.MUL, at.convert(offset, layout.intptr, signed=True), layout.pointer_size // 4)
    return at.value(ops.LOAD, at.value(ops.PTRADD, table, offset), type=PTR)
