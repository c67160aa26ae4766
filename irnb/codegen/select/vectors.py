"""What the targets' vector patterns share: emitting, and shuffles seen as moves of bytes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Final, TypeAlias

from irnb.codegen.mir.instructions import DEF, LATE, USE, Operand, R
from irnb.codegen.mir.opcodes import TIED, Opcode
from irnb.codegen.select.selection import Selection, unwrap
from irnb.ir import ops
from irnb.ir.edit.cursor import shuffle_picks
from irnb.ir.instructions import Instr
from irnb.ir.types import I8, PTR, Type, VectorType
from irnb.ir.values import Const, Poison, Value, VectorConst, const, vector_const
from irnb.passes.vector.pieces import VECTOR_BYTES, splat_source

Input: TypeAlias = Value | Operand
ALWAYS_SELECTED: Final = frozenset({ops.LOAD, ops.STORE, ops.SPLAT, ops.SHUFFLE, ops.BLEND})


def bytes_of(type_: Type) -> int:
    return type_.leaves * type_.lane.bits // 8


def constant_bytes(constant: VectorConst) -> bytes:
    """A register's worth. A short vector is repeated, so that a splat is still one."""
    size = constant.type.lane.bits // 8
    lanes = [
        (lane.bits if isinstance(lane, Const) else 0).to_bytes(size, "little") for lane in constant.lanes
    ]
    return b"".join(lanes) * (VECTOR_BYTES // bytes_of(constant.type))


def byte_vector(numbers: Iterable[int]) -> Value:
    return vector_const(const(I8, number) for number in numbers)


def is_uniform(vector: Value, bits: int) -> bool:
    """Whether every lane is the constant with these bits, where -1 is all ones."""
    return isinstance(lane := splat_source(vector), Const) and lane.bits == bits & lane.type.mask


def absolute_difference(vector: Value, signed: bool) -> list[Value] | None:
    """`a` and `b`, if this is `max(a, b) - min(a, b)`."""
    instr = vector.instr
    if instr is None or instr.op is not ops.SUB:
        return None
    greater, lesser = (arg.instr for arg in instr.args)
    if greater is None or lesser is None or greater.args != lesser.args:
        return None
    wanted = (ops.SMAX, ops.SMIN) if signed else (ops.UMAX, ops.UMIN)
    return greater.args if (greater.op, lesser.op) == wanted else None


def selects_bitcast(source: Type, result: Type) -> bool:
    scalars = [each for each in (source, result) if not isinstance(each, VectorType)]
    return all(each is not PTR and each.bits in (16, 32, 64) for each in scalars)


def give(sel: Selection, opcode: Opcode, *inputs: Input, rule: str = "") -> None:
    """Emit the instruction that gives the result of the one being selected."""
    is_vector = isinstance(sel.current.type, VectorType)
    _emit(sel, opcode, sel.define(VECTOR_BYTES if is_vector else 0), inputs, rule)


def step(sel: Selection, opcode: Opcode, *inputs: Input, rule: str = "") -> R:
    """Emit an instruction that gives a vector on the way to that result."""
    register = sel.result.new_vector()
    _emit(sel, opcode, R(register, VECTOR_BYTES, DEF), inputs, rule)
    return R(register, VECTOR_BYTES)


def _emit(sel: Selection, opcode: Opcode, result: R, inputs: Sequence[Input], rule: str) -> None:
    operands: list[Operand] = []
    for each, shape in zip(inputs, opcode.forms[0][1:], strict=True):
        if isinstance(each, Value):
            is_vector = isinstance(each.type, VectorType)
            operands.append(
                sel.use(each, VECTOR_BYTES if is_vector else 0, USE, is_vector and "m" in shape.kinds)
            )
        else:  # each mention of a register is an operand of its own
            operands.append(R(each.id, each.size) if isinstance(each, R) else each)
    if opcode.tie == TIED and isinstance(first := operands[0], R):
        for operand in operands[1:]:
            if isinstance(operand, R) and operand.id != first.id:
                operand.role = LATE  # the first may be copied to the result before this is read
    sel.emit(opcode, result, *operands, rule=rule)


def slice_of(vector: Value) -> tuple[Value, int]:
    """A vector of which this one is a run of neighbouring lanes, and the byte at which that starts."""
    instr = vector.instr
    if instr is not None and instr.op is ops.SHUFFLE:
        whole, picks = instr.args[0], shuffle_picks(instr.args[2])
        start = picks[0] or 0
        if picks == [*range(start, start + len(picks))] and start + len(picks) <= whole.type.leaves:
            return whole, start * whole.type.lane.bits // 8
    return vector, 0


@dataclass(frozen=True)
class ByteShuffle:
    """For each byte of the result, its number in the `sources` laid end to end, or None if any will do."""

    sources: tuple[Value, ...]
    picks: tuple[int | None, ...]

    @classmethod
    def of(cls, instr: Instr) -> ByteShuffle:
        size, length = instr.type.lane.bits // 8, instr.args[0].type.leaves
        sources: list[Value] = []
        picks: list[int | None] = []
        for pick in shuffle_picks(instr.args[2]):
            if pick is None or isinstance(source := unwrap(instr.args[pick // length]), Poison):
                picks += [None] * size
                continue
            if source not in sources:
                sources.append(source)
            start = VECTOR_BYTES * sources.index(source) + pick % length * size
            picks += range(start, start + size)
        return cls(tuple(sources or instr.args[:1]), (*picks, *[None] * (VECTOR_BYTES - len(picks))))

    @cached_property
    def orders(self) -> list[tuple[Value, Value, Sequence[int | None]]]:
        """Each way to give the sources to an instruction with two operands, with the picks for it."""
        straight = (self.sources[0], self.sources[-1], self.picks)
        if len(self.sources) == 1:
            return [straight]
        swapped = [pick if pick is None else pick ^ VECTOR_BYTES for pick in self.picks]
        return [straight, (self.sources[1], self.sources[0], swapped)]

    def operands_for(self, pattern: Sequence[int]) -> tuple[Value, Value] | None:
        """The operands with which an instruction that picks these bytes does the shuffle."""
        total = VECTOR_BYTES * len(self.sources)
        for first, second, picks in self.orders:
            if picks[0] not in (None, pattern[0] % total) or picks[-1] not in (None, pattern[-1] % total):
                continue
            if all(pick in (None, given % total) for pick, given in zip(picks, pattern, strict=True)):
                return first, second
        return None

    def table(self, source: int) -> Value:
        """The indices for looking up one source's bytes. The others are out of range."""
        own = range(VECTOR_BYTES * source, VECTOR_BYTES * (source + 1))
        return byte_vector(
            pick - own.start if pick is not None and pick in own else -1 for pick in self.picks
        )


def whole_lanes(picks: Sequence[int | None], size: int) -> list[int | None] | None:
    """The same picks as numbers of lanes of `size` bytes, if they move such lanes whole."""
    lanes: list[int | None] = []
    for first in range(0, VECTOR_BYTES, size):
        starts = {pick - n for n, pick in enumerate(picks[first : first + size]) if pick is not None}
        if len(starts) > 1 or any(start % size for start in starts):
            return None
        lanes.append(starts.pop() // size if starts else None)
    return lanes


def pattern(size: int, lanes: Iterable[int]) -> tuple[int, ...]:
    """The bytes of the lanes with these numbers."""
    return tuple(lane * size + n for lane in lanes for n in range(size))


def zipped(size: int, half: int) -> tuple[int, ...]:
    """Lanes from each operand in turn, out of their low halves (0) or their high ones (1)."""
    count = VECTOR_BYTES // size
    return pattern(size, (half * count // 2 + n // 2 + n % 2 * count for n in range(count)))


def unzipped(size: int, first: int) -> tuple[int, ...]:
    """Every other lane of both operands, from lane 0 or 1."""
    return pattern(size, range(first, 2 * VECTOR_BYTES // size, 2))
