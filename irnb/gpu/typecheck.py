"""The type of an op, from those of its operands. The verifier and the text reader both ask here."""

from __future__ import annotations

from typing import Final

from irnb.gpu.arithmetic import BOOL, F32, I32, PRIMITIVES, U32
from irnb.gpu.descriptor import BindingVisibility, BinOp, DataType, UnOp
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.shapes import ACCESSES, IFS, LOADS, STORES
from irnb.gpu.tree import Node

INTEGERS: Final = (U32, I32)
COMPARISONS: Final = frozenset({BinOp.EQ, BinOp.NE, BinOp.LT, BinOp.LE, BinOp.GT, BinOp.GE})
SHIFTS: Final = frozenset({BinOp.SHL, BinOp.SHR})


class Misfit(Exception):  # noqa: N818
    """What is wrong with an op, as the `kind` of a `VerifyError`, a message and a hint."""

    def __init__(self, message: str, hint: str = "", kind: str = "type_mismatch") -> None:
        super().__init__(message)
        self.message, self.hint, self.kind = message, hint, kind


def type_of(node: Node) -> DataType:
    types = [arg.type for arg in node.args]
    match node.kind:
        case Kind.COPY | Kind.LOOP_CARRIER_INIT:
            return types[0]
        case Kind.BIN_OP | Kind.UN_OP:
            return _operator(node, types)
        case Kind.CAST:
            assert isinstance(node.detail, DataType)
            if node.detail.components > 1:
                raise Misfit(f"a value cannot be a {node.detail}", "vectors are only elements of buffers")
            return node.detail
        case Kind.FMA:
            for type_ in types:
                _expect("an operand of fma", type_, F32)
            return F32
        case Kind.SELECT:
            _expect("the condition", types[0], BOOL)
            return _same("the choices of select", *types[1:])
        case Kind.FOR_LOOP:
            _expect("a loop's bound", types[0], *INTEGERS)
            return _same("a loop's bounds", *types)
        case Kind.LOOP_CARRIER_END:
            _expect(f"a value for {node.owner.detail}", types[0], node.owner.type)
        case Kind.LOOP_INDEX | Kind.LOOP_CARRIER:
            return node.owner.type
        case kind if kind in IFS:
            _expect("the condition", types[0], BOOL)
        case kind if kind in ACCESSES:
            _expect("an index", types[0], *INTEGERS)
            for type_ in types[1:]:
                _expect(f"a value for {node.buffer.name}", type_, node.buffer.scalar)
            return node.buffer.scalar
    return node.type


def check_access(node: Node) -> None:
    """Whether a load, store or atomic may reach its buffer, whatever its operands are."""
    buffer, binding = node.buffer, node.buffer.binding
    if node.kind not in LOADS and not buffer.writable:
        raise Misfit(f"{buffer.name} is read-only", "declare it out or inout", "visibility")
    if node.kind not in STORES and binding.visibility is BindingVisibility.WRITE_ONLY:
        raise Misfit(f"{buffer.name} is write-only", "declare it inout", "visibility")
    if node.kind not in (Kind.ATOMIC, buffer.load_kind, buffer.store_kind):
        wanted = buffer.load_kind if node.kind in LOADS else buffer.store_kind
        message = f"{node.kind.name} cannot reach {buffer.name}, which is {binding.memory_class} memory"
        raise Misfit(message, f"use {wanted.name}", "memory_class")
    if node.kind is Kind.ATOMIC and binding.element_type not in INTEGERS:
        raise Misfit(f"atomics work on u32 and i32, and {buffer.name} holds {binding.element_type}")
    if not 0 <= node.number < buffer.width:
        raise Misfit(f"{binding.element_type} has no component {node.number}")


def _operator(node: Node, types: list[DataType]) -> DataType:
    op = node.detail
    assert isinstance(op, BinOp | UnOp)
    if op in SHIFTS:
        _expect("a shift's count", types[1], *INTEGERS)
    elif isinstance(op, BinOp):
        _same(f"the operands of {op}", *types)
    _expect(f"an operand of {op}", types[0], *PRIMITIVES[op])
    return BOOL if op in COMPARISONS else types[0]


def _expect(what: str, found: DataType, *wanted: DataType) -> None:
    if found not in wanted:
        hint = "compare it, as in x != 0" if wanted == (BOOL,) else f"convert it with {wanted[0]}(...)"
        raise Misfit(f"{what} must be {' or '.join(wanted)}, not {found}", hint)


def _same(what: str, first: DataType, second: DataType) -> DataType:
    if first is not second:
        raise Misfit(f"{what} differ in type: {first} and {second}", f"convert one, as in {first}(...)")
    return first
