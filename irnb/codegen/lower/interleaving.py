"""Load and store arrays of small records, for a target that sorts their fields into registers on the way.

    %all: <12 x f32> = load %p;  %y = shuffle %all, poison, <1, 4, 7, 10>
    =>
    %a: <4 x f32> = load %p;  %b = load %p + 16;  %c = load %p + 32;  %y = deinterleave3 %a, %b, %c, 1

The instructions of one such group stay together and have no other users, so a selector can rely on
making one machine instruction of them, such as AArch64's `ld3`.
"""

from __future__ import annotations

from typing import Final

from irnb.codegen.lower.narrowing import joined, registers_of
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor, shuffle_picks
from irnb.ir.function import Function
from irnb.ir.instructions import Instr
from irnb.ir.types import I32, Type, VectorType, vector_of
from irnb.ir.values import Value, const
from irnb.passes.vector.pieces import VECTOR_BYTES, Lane, VectorSupport

MAX_DEPTH: Final = 4  # of shuffles of shuffles


def group_interleaved(func: Function, support: VectorSupport) -> None:
    for instr in list(func.instructions()):
        if instr.op in (ops.LOAD, ops.STORE) and not instr.flags:
            whole = instr.type if instr.op is ops.LOAD else instr.args[1].type
            for stride in ops.INTERLEAVES if isinstance(whole, VectorType) else ():
                piece = _register_for(whole, stride)
                if piece is not None and support.selects(ops.INTERLEAVES[stride], piece, [instr.args[0]]):
                    if (_load if instr.op is ops.LOAD else _store)(instr, stride, piece):
                        instr.erase()
                        break


def _register_for(whole: Type, stride: int) -> Type | None:
    """The type of one register, if each field fills one, two, four or more of them."""
    bits, (length, rest) = whole.lane.bits, divmod(whole.leaves, stride)
    if rest or bits not in (8, 16, 32, 64) or length.bit_count() != 1 or length * bits < 8 * VECTOR_BYTES:
        return None
    return vector_of(whole.lane, 8 * VECTOR_BYTES // bits)


def _load(load: Instr, stride: int, piece: Type) -> bool:
    fields, length = {}, load.type.leaves
    for user in load.reg.uses:
        picks = shuffle_picks(user.args[2]) if user.op is ops.SHUFFLE and user.args[0] is load.reg else []
        first = picks[0] if picks else None
        if first is None or first >= stride or picks != [*range(first, length, stride)]:
            return False
        fields[user] = first
    at, pieces = Cursor(load), dict[Instr, list[Value]]()
    for start in range(0, length // piece.leaves, stride):
        addresses = [at.offset(load.args[0], (start + n) * VECTOR_BYTES) for n in range(stride)]
        loaded = [at.make(ops.LOAD, [address], piece) for address in addresses]
        made = {
            field: at.make(ops.DEINTERLEAVES[stride], [*loaded, const(I32, field)], piece)
            for field in sorted(set(fields.values()))
        }
        for user, field in fields.items():
            pieces.setdefault(user, []).append(made[field])
    for user in fields:
        user.replace_with(joined(Cursor(user), pieces[user]))
    return True


def _store(store: Instr, stride: int, piece: Type) -> bool:
    address, whole = store.args
    if whole.instr is None or whole.instr.op is not ops.SHUFFLE:
        return False
    length = whole.type.leaves // stride
    lanes = [_origin(whole, n, length) for n in range(whole.type.leaves)]
    fields = [lane.holder for lane in lanes[:stride]]
    if any(field.type.leaves != length for field in fields):
        return False
    if lanes != [Lane(field, n) for n in range(length) for field in fields]:
        return False
    at = Cursor(store)
    for group, row in enumerate(zip(*(registers_of(at, field) for field in fields), strict=True)):
        addresses = [at.offset(address, (group * stride + n) * VECTOR_BYTES) for n in range(stride)]
        for n, where in enumerate(addresses):
            at.effect(ops.STORE, where, at.make(ops.INTERLEAVES[stride], [*row, const(I32, n)], piece))
    return True


def _origin(vector: Value, number: int, length: int) -> Lane:
    """Where a lane comes from, as far back as the first vector of this length."""
    for _ in range(MAX_DEPTH):
        instr, size = vector.instr, vector.type.leaves
        if size == length or instr is None or instr.op is not ops.SHUFFLE:
            break
        if (pick := shuffle_picks(instr.args[2])[number]) is None:
            break
        which, number = divmod(pick, instr.args[0].type.leaves)
        vector = instr.args[which]
    return Lane(vector, number)
