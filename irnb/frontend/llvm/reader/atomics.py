"""Atomic instructions, as calls of libatomic's generic functions, which take each value by its address.

    %old = atomicrmw add ptr %p, i32 1 seq_cst      __atomic_load(4, %p, $old)
                                                =>  do $new = $old + 1
                                                    until __atomic_compare_exchange(4, %p, $old, $new)

No pass moves an access across such a call. Every ordering becomes `seq_cst`, the strongest.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from irnb.frontend.llvm.reader.expand.emitter import Emitter
from irnb.frontend.llvm.reader.expand.intrinsics import SCALAR_INTRINSICS, call_library, expand_scalar
from irnb.frontend.llvm.reader.operands import Body, Handler
from irnb.frontend.llvm.types import Kind, LlvmType
from irnb.ir import ops
from irnb.ir.types import I1, I8, I32, PTR, VOID, FloatType, struct_of
from irnb.ir.values import Const, Local, Value, const

_SEQ_CST: Final = const(I32, 5)
_ORDERINGS: Final = ("unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst")
_OPCODES: Final = {
    **{name: ops.TABLE[name] for name in "add sub and or xor umin umax fadd fsub".split()},
    "min": ops.SMIN,
    "max": ops.SMAX,
}
_X86_CONDITIONS: Final = {4: ops.EQ, 5: ops.NE, 8: ops.SLT, 9: ops.SGE}
_INTRINSICS: Final = {
    "fmin": "minnum", "fmax": "maxnum", "fminimum": "minimum", "fmaximum": "maximum", "usub_sat": "usub.sat",
}  # fmt: skip


def atomic_load(body: Body, address: Value, type_: LlvmType) -> Value:
    _ordering(body)
    loaded = _room(body, type_)
    _call(body.at, "load", type_, address, loaded, _SEQ_CST)
    return body.at.load(loaded, type_, 0)


def atomic_store(body: Body, address: Value, value: Value, type_: LlvmType) -> None:
    _ordering(body)
    _call(body.at, "store", type_, address, _room(body, type_, value), _SEQ_CST)


def _ordering(body: Body) -> None:
    if body.text.accept("syncscope"):
        body.text.skip_group()
    if body.text.next not in _ORDERINGS:
        raise body.text.expected("an ordering, such as seq_cst")
    body.text.take()


def _room(body: Body, type_: LlvmType, value: Value | None = None) -> Local:
    if type_.kind not in (Kind.SCALAR, Kind.WIDE) or type_.size.bit_count() != 1:
        raise body.text.unsupported(f"atomics of type {type_.text}", back=1)
    room = body.at.func.new_local(type_.storage, "atomic", type_.size, frozen=True)
    if value is not None:
        body.at.store(room, value, type_, 0)
    return room


def _call(at: Emitter, name: str, type_: LlvmType, *args: Value) -> Value | None:
    size = const(at.func.module.layout.intptr, type_.size)
    return call_library(at, "__atomic_" + name, [size, *args], I1 if name == "compare_exchange" else VOID)


def _swap_if_equal(at: Emitter, type_: LlvmType, address: Value, old: Local, new: Local) -> Value:
    swapped = _call(at, "compare_exchange", type_, address, old, new, _SEQ_CST, _SEQ_CST)
    assert swapped is not None
    return swapped


def _operands(body: Body) -> tuple[Value, LlvmType, Value]:
    address = body.pointer()
    body.text.expect(",")
    type_ = body.types.value_type()
    return address, type_, body.operand(type_)


def _compare_exchange(body: Body, word: str) -> Value:
    text, at = body.text, body.at
    text.accept("weak")
    text.accept("volatile")
    address, type_, expected = _operands(body)
    text.expect(",")
    body.types.value_type()
    old, new = _room(body, type_, expected), _room(body, type_, body.operand(type_))
    _ordering(body)
    _ordering(body)
    swapped = _swap_if_equal(at, type_, address, old, new)
    return at.pack(struct_of([type_.value, I1]), [at.load(old, type_, 0), swapped])


def _read_modify_write(body: Body, word: str) -> Value:
    text, at = body.text, body.at
    text.accept("volatile")
    name = text.take()
    if name not in (*_OPCODES, *_INTRINSICS, "xchg", "nand"):
        raise text.unsupported(f"atomicrmw {name}", back=1)
    address, type_, operand = _operands(body)
    old, new = _room(body, type_), _room(body, type_, operand)
    if name != "xchg" and not (isinstance(type_.value, FloatType) if name[0] == "f" else type_.is_integer):
        raise text.error(f"atomicrmw {name} does not take {type_.text}", back=1)
    _ordering(body)
    if name == "xchg":
        _call(at, "exchange", type_, address, new, old, _SEQ_CST)
        return at.load(old, type_, 0)
    return _retry(at, name, type_, address, operand, old, new)


def _retry(
    at: Emitter, name: str, type_: LlvmType, address: Value, operand: Value, old: Local, new: Local
) -> Value:
    _call(at, "load", type_, address, old, _SEQ_CST)
    again, done = (at.func.new_block(label, at.location) for label in ("atomic.try", "atomic.done"))
    at.jump(again)
    at.block = again
    seen = at.load(old, type_, 0)
    at.store(new, _modified(at, name, seen, operand), type_, 0)
    at.branch(_swap_if_equal(at, type_, address, old, new), done, again)
    at.block = done
    return seen


def _modified(at: Emitter, name: str, old: Value, operand: Value) -> Value:
    if name == "nand":
        return at.compute(ops.XOR, at.compute(ops.AND, old, operand), -1)
    if name in _OPCODES:
        return at.compute(_OPCODES[name], old, operand)
    value = expand_scalar(at, SCALAR_INTRINSICS[_INTRINSICS[name]], old.type, [old, operand], 0)
    assert value is not None
    return value


def modify_and_test(body: Body, name: str, type_: LlvmType, values: Sequence[Value]) -> Value:
    """`llvm.x86.atomic.NAME.cc`, which tests the new value. Numba's text has it where a count drops."""
    at, (address, operand, condition) = body.at, values
    test = _X86_CONDITIONS.get(condition.bits) if isinstance(condition, Const) else None
    if test is None or address.type is not PTR or not type_.is_integer:
        raise body.text.unsupported(f"this llvm.x86.atomic.{name}.cc", back=1)
    seen = _retry(at, name, type_, address, operand, _room(body, type_), _room(body, type_))
    return at.resize(at.compute(test, _modified(at, name, seen, operand), 0), I8)


def _fence(body: Body, word: str) -> None:
    """An exchange keeps earlier accesses before it, and a load after that keeps later ones behind."""
    _ordering(body)
    byte = body.types.simple("i8")
    dummy, new, old = _room(body, byte, const(I8, 0)), _room(body, byte, const(I8, 0)), _room(body, byte)
    _call(body.at, "exchange", byte, dummy, new, old, _SEQ_CST)
    _call(body.at, "load", byte, dummy, old, _SEQ_CST)


OPCODES: Final[dict[str, Handler]] = {
    "cmpxchg": _compare_exchange,
    "atomicrmw": _read_modify_write,
    "fence": _fence,
}
