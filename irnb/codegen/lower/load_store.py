"""Expand accesses of odd sizes, and copies and fills."""

from __future__ import annotations

from collections.abc import Iterator

from irnb.codegen.lower.library import call_library
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import split_block
from irnb.ir.instructions import Instr
from irnb.ir.types import F64, I8, I32, I64, IntType, Type, int_type, vector_of
from irnb.ir.values import Const, Value, const, uniform

_MAX_INLINE = 128  # bytes that are copied or filled without a call
_MAX_INLINE_MOVE = 32  # all of a memmove is held in registers at once


def expand_memory(instr: Instr, word: Type, vector_bytes: int) -> bool:
    """Replace the instruction if it is not legal, and tell whether it was not."""
    op, args = instr.op, instr.args
    if op is ops.LOAD and instr.type.bits not in (8, 16, 32, 64):
        instr.replace_with(_load_pieces(Cursor(instr), args[0], instr.type, instr.flags))
        return True
    if op is ops.STORE and args[1].type.bits not in (8, 16, 32, 64):
        _store_pieces(Cursor(instr), args[0], args[1], instr.flags)
    elif op is ops.MEMSET:
        _fill(Cursor(instr), args[0], args[1], args[2], instr.flags, vector_bytes)
    elif op in (ops.MEMCPY, ops.MEMMOVE):
        _copy(Cursor(instr), instr, word, vector_bytes)
    elif op is ops.ALLOCA and args[0].type is not word:
        at = Cursor(instr)
        instr.replace_with(at.value(op, at.resize(args[0], word)))
        return True
    else:
        return False
    instr.erase()
    return True


def _pieces(size: int, vector_bytes: int = 0) -> Iterator[tuple[int, Type]]:
    offset = 0
    while 0 < vector_bytes <= size - offset:
        yield offset, vector_of(I8, vector_bytes)
        offset += vector_bytes
    for width in (8, 4, 2, 1):
        while size - offset >= width:
            yield offset, int_type(width * 8)
            offset += width


def _load_pieces(at: Cursor, address: Value, type_: Type, flags: int) -> Value:
    whole = int_type(type_.bits)
    value: Value | None = None
    for offset, piece in _pieces((type_.bits + 7) // 8):
        part = at.resize(at.value(ops.LOAD, at.offset(address, offset), type=piece, flags=flags), whole)
        value = part if value is None else at.value(ops.OR, value, at.value(ops.SHL, part, offset * 8))
    assert value is not None
    return value if type_ is whole else at.value(ops.BITCAST, value, type=type_)


def _store_pieces(at: Cursor, address: Value, value: Value, flags: int) -> None:
    """The bits that fill up the last byte are zeros."""
    bits = value.type.bits
    if not isinstance(value.type, IntType):
        value = at.value(ops.BITCAST, value, type=int_type(bits))
    value = at.resize(value, I32 if bits < 32 else I64)
    for offset, piece in _pieces((bits + 7) // 8):
        part = at.value(ops.LSHR, value, offset * 8) if offset else value
        at.effect(ops.STORE, at.offset(address, offset), at.resize(part, piece), flags=flags)


def _fill(at: Cursor, address: Value, byte: Value, size: Value, flags: int, vector_bytes: int) -> None:
    if not (isinstance(size, Const) and size.bits <= _MAX_INLINE and isinstance(byte, Const)):
        call_library(
            at, "memset", [address, at.resize(byte, I32), at.resize(size, at.func.module.layout.intptr)]
        )
        return
    for offset, piece in _pieces(size.bits, vector_bytes):
        pattern = uniform(piece, byte.bits * 0x0101010101010101)
        at.effect(ops.STORE, at.offset(address, offset), pattern, flags=flags)


def _copy(at: Cursor, instr: Instr, word: Type, vector_bytes: int) -> None:
    op, flags, (destination, source, size) = instr.op, instr.flags, instr.args
    if not isinstance(size, Const) or size.bits > (_MAX_INLINE if op is ops.MEMCPY else _MAX_INLINE_MOVE):
        call_library(at, op.name, [destination, source, at.resize(size, at.func.module.layout.intptr)])
        return
    pieces = [
        (offset, F64 if piece.bits > word.bits else piece)
        for offset, piece in _pieces(size.bits, vector_bytes)
    ]
    # Two loads that are neighbours can be one instruction on AArch64, and so can two stores.
    count = len(pieces) + 1 if op is ops.MEMMOVE else 2 if vector_bytes else 1
    for group in (pieces[n : n + count] for n in range(0, len(pieces), count)):
        values = [
            at.value(ops.LOAD, at.offset(source, offset), type=type_, flags=flags) for offset, type_ in group
        ]
        for (offset, _), value in zip(group, values, strict=True):
            at.effect(ops.STORE, at.offset(destination, offset), value, flags=flags)


def copy_without_call(before: Instr, destination: Value, source: Value, size: int) -> None:
    """For when the arguments of a call to memcpy would overwrite the destination."""
    looped = size // _MAX_INLINE_MOVE * _MAX_INLINE_MOVE if size > _MAX_INLINE else 0
    if looped:
        head, rest, loop = before.parent, split_block(before), before.func.new_block("copy")
        Cursor(head, before.location).jump(loop)
        at = Cursor(loop, before.location)
        done = at.phi(I32, [(head, const(I32, 0))], "copied")
        to, start = (at.value(ops.PTRADD, pointer, done.reg) for pointer in (destination, source))
        at.effect(ops.MEMCPY, to, start, _MAX_INLINE_MOVE)
        done.add_input(loop, further := at.value(ops.ADD, done.reg, _MAX_INLINE_MOVE))
        at.branch(at.value(ops.NE, further, looped), loop, rest)
    at = Cursor(before)
    at.effect(ops.MEMCPY, at.offset(destination, looped), at.offset(source, looped), size - looped)
