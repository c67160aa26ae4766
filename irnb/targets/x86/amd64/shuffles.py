"""Shuffles on x86_64: the cheapest instruction that moves the right bytes, and failing that, `pshufb`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from irnb.codegen.lower.narrowing import bounds
from irnb.codegen.select.selection import Selection, unwrap
from irnb.codegen.select.vectors import ByteShuffle, Input, give, step, unzipped, whole_lanes, zipped
from irnb.ir import ops
from irnb.ir.instructions import Instr
from irnb.ir.types import I16, I32, Type, vector_of
from irnb.ir.values import Poison, Value, uniform
from irnb.passes.vector.pieces import VECTOR_BYTES
from irnb.targets.x86 import sse

MAX_DEPTH: Final = 4
_UNPACKS: Final = [
    (opcode, zipped(size, half))
    for half, rows in enumerate((sse.PUNPCKL, sse.PUNPCKH))
    for size, opcode in rows.items()
]


def select_shuffle(sel: Selection, instr: Instr) -> None:
    shuffle = ByteShuffle.of(instr)
    is_single = len(shuffle.sources) == 1
    if is_single and (lanes := whole_lanes(shuffle.picks, 4)):
        give(sel, sse.PSHUFD, shuffle.sources[0], _selector(lanes))
        return
    for opcode, picks in _UNPACKS:
        if operands := shuffle.operands_for(picks):
            give(sel, opcode, *operands)
            return
    if is_single:
        give(sel, sse.PSHUFB, shuffle.sources[0], shuffle.table(0))
    elif not (_by_immediate(sel, shuffle) or _pack(sel, shuffle)):
        halves = [step(sel, sse.PSHUFB, source, shuffle.table(n)) for n, source in enumerate(shuffle.sources)]
        give(sel, sse.POR, *halves)


def _selector(lanes: Sequence[int | None]) -> int:
    """Two bits for each of four lanes."""
    return sum((lane or 0) % 4 << 2 * n for n, lane in enumerate(lanes))


def _by_immediate(sel: Selection, shuffle: ByteShuffle) -> bool:
    """Try the instructions on two vectors whose immediate says what they pick."""
    words = whole_lanes(shuffle.picks, 2)
    if words and all(word is None or word % 8 == n for n, word in enumerate(words)):
        give(sel, sse.PBLENDW, *shuffle.sources, sum(1 << n for n, word in enumerate(words) if word == n + 8))
        return True
    for first, second, picks in shuffle.orders:
        lanes = whole_lanes(picks, 4)
        if lanes and all(lane is None or lane // 4 == n // 2 for n, lane in enumerate(lanes)):
            give(sel, sse.SHUFPS, first, second, _selector(lanes))
            return True
    for start in range(1, VECTOR_BYTES):
        if operands := shuffle.operands_for(range(start, start + VECTOR_BYTES)):
            give(sel, sse.PALIGNR, operands[1], operands[0], start)
            return True
    return False


def _pack(sel: Selection, shuffle: ByteShuffle) -> bool:
    """Every other lane, as for a `trunc`. A pack saturates, so the wide lanes are first made to fit."""
    for wide in (I16, I32):
        half = wide.bits // 2
        if operands := shuffle.operands_for(unzipped(half // 8, 1)):
            give(sel, sse.PACKUS[wide], *(step(sel, sse.PSRL[wide], each, half) for each in operands))
            return True
        if operands := shuffle.operands_for(unzipped(half // 8, 0)):
            if all(_is_mask(each, wide.bits) or _fits(each, wide, signed=True) for each in operands):
                give(sel, sse.PACKSS[wide], *operands)
            else:
                give(sel, sse.PACKUS[wide], *(_low_half(sel, each, wide) for each in operands))
            return True
    return False


def _low_half(sel: Selection, vector: Value, wide: Type) -> Input:
    half = wide.bits // 2
    if _fits(vector, wide, signed=False):
        return vector
    return step(
        sel, sse.PAND, vector, uniform(vector_of(wide, 8 * VECTOR_BYTES // wide.bits), (1 << half) - 1)
    )


def _fits(vector: Value, wide: Type, signed: bool) -> bool:
    return vector.type.lane is wide and bounds(vector).fit(wide.bits // 2, signed)


def _is_mask(vector: Value, bits: int, depth: int = 0) -> bool:
    """Whether each run of so many bits is seen to be all ones or all zeros."""
    instr = vector.instr
    if vector.type.lane.bits < bits or depth > MAX_DEPTH:
        return False
    if instr is None:
        return isinstance(vector, Poison)
    if instr.op in (ops.AND, ops.OR, ops.XOR, ops.SHUFFLE):
        return all(_is_mask(unwrap(arg), vector.type.lane.bits, depth + 1) for arg in instr.args[:2])
    return instr.op in ops.MASKS.values()
