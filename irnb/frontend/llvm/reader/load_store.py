"""The instructions that compute addresses and reach memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from irnb.frontend.llvm.reader.atomics import atomic_load, atomic_store
from irnb.frontend.llvm.reader.expand.addresses import Step, element_address
from irnb.frontend.llvm.reader.operands import Body, Handler
from irnb.frontend.llvm.types import Kind, LlvmType
from irnb.ir import ops
from irnb.ir.types import I8, I32, PTR, Type, array_of
from irnb.ir.values import Const, Value, const

_DYNAMIC_ALIGN: Final = 16  # what `alloca` gives


def _element(body: Body, word: str) -> Value:
    text = body.text
    at, intptr, flags = body.at, body.module.layout.intptr, body.flags(ops.PTRADD.flags)
    body.constants.skip_flags()
    text.accept("(")
    type_ = body.types.type()
    text.expect(",")
    lengths = set[int]()  # of the operands that are vectors
    bases = (
        _scalars(body, lambda t: t.value is PTR, "a ptr", lengths) if text.next == "<" else [body.pointer()]
    )
    columns: list[list[Step]] = []
    while text.next == "," and text.words[text.position + 1][0] != "!":
        text.position += 1
        body.constants.skip_flags()
        indices = _scalars(body, lambda t: t.is_integer, "an integer", lengths)
        if columns:
            first = indices[0]
            known = first.signed if isinstance(first, Const) and len(set(indices)) == 1 else None
            body.constants.check_index(type_, known)
            whole, type_ = type_, type_.member(known or 0)
            if whole.kind is Kind.STRUCT:
                columns.append([Step(const(intptr, whole.offset(known or 0)), 1)])
                continue
        columns.append([Step(index, type_.size) for index in indices])
    if len(lengths) > 1:
        raise text.error("the vectors of a getelementptr must have one length", back=1)
    if body.reader.is_c:
        flags = 0
    addresses = [  # a scalar goes to every lane
        element_address(at, bases[n % len(bases)], [c[n % len(c)] for c in columns], flags)
        for n in range(max(lengths, default=1))
    ]
    return at.vector(addresses) if lengths else addresses[0]


def _scalars(body: Body, admits: Callable[[LlvmType], bool], wanted: str, lengths: set[int]) -> list[Value]:
    """An operand, or its lanes."""
    type_ = body.types.expect(wanted, lambda each: admits(each.lane))
    if not type_.lane_count:
        return [body.operand(type_)]
    lengths.add(type_.length)
    return body.at.parts(body.operand(type_))


def _access(body: Body) -> tuple[bool, int, LlvmType]:
    """Whether it is atomic, its flags, and its type."""
    text = body.text
    if text.words[text.position] not in ("atomic", "volatile"):
        return False, 0, body.types.value_type()
    return text.accept("atomic"), ops.VOLATILE if text.accept("volatile") else 0, body.types.value_type()


def _load(body: Body, word: str) -> Value:
    is_atomic, flags, type_ = _access(body)
    body.text.expect(",")
    address = body.pointer()
    return atomic_load(body, address, type_) if is_atomic else body.at.load(address, type_, flags)


def _store(body: Body, word: str) -> None:
    is_atomic, flags, type_ = _access(body)
    clears = type_.kind in (Kind.ARRAY, Kind.STRUCT) and not is_atomic and body.text.accept("zeroinitializer")
    value = None if clears else body.operand(type_)
    body.text.expect(",")
    if value is None:
        body.at.effect(ops.MEMSET, body.pointer(), const(I8, 0), type_.size, flags=flags)
    elif is_atomic:
        atomic_store(body, body.pointer(), value, type_)
    else:
        body.at.store(body.pointer(), value, type_, flags)


def _alloca(body: Body, word: str) -> Value:
    text, at, layout = body.text, body.at, body.module.layout
    if text.next in ("inalloca", "swifterror"):
        raise text.unsupported(text.next)
    type_ = body.types.type()
    count: Value = const(I32, 1)
    align = type_.align
    while text.next == "," and text.words[text.position + 1][0] != "!":
        text.position += 1
        if text.accept("align"):
            align = text.alignment()
        elif text.next == "addrspace":
            body.types.address_space()
        else:
            count = body.index()
    if isinstance(count, Const) and at.block is at.func.entry:
        content: Type = type_.storage if count.bits == 1 else array_of(type_.storage, count.bits)
        name = body.result_name.removesuffix(".addr").replace(".", "_")
        return at.func.new_local(content, name, align if align > layout.align(content) else 0, frozen=True)
    size = at.resize(count, layout.intptr)
    if type_.size != 1:
        size = at.value(ops.MUL, size, type_.size)
    if align <= _DYNAMIC_ALIGN:
        return at.value(ops.ALLOCA, size)
    room = at.value(ops.ALLOCA, at.value(ops.ADD, size, align))
    before = at.value(ops.SUB, 0, at.value(ops.PTRTOINT, room, type=layout.intptr))
    return at.value(ops.PTRADD, room, at.value(ops.AND, before, align - 1))


def _va_arg(body: Body, word: str) -> Value:
    va_list = body.pointer()
    body.text.expect(",")
    type_ = body.types.value_type()
    if type_.kind is not Kind.SCALAR:
        raise body.text.unsupported(f"va_arg of {type_.text}", back=1)
    return body.at.make(ops.VA_ARG, [va_list], type_.value)


OPCODES: Final[dict[str, Handler]] = {
    "getelementptr": _element,
    "load": _load,
    "store": _store,
    "alloca": _alloca,
    "va_arg": _va_arg,
}
