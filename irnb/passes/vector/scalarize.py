"""Split the vector instructions that a target lacks into shorter ones that it has, or into scalars.

    %s: <8 x i32> = add %a, %b
    =>
    %s.0: <4 x i32> = add %a.0, %b.0;  %s.1: <4 x i32> = add %a.1, %b.1

This is type legalization and operation legalization in one sweep. For each vector that is split we
remember where its lanes are, and each user gathers them in the lengths that suit it. So an insert,
an extract or a shuffle that is split makes no instruction: it only renumbers lanes.

Parameters, calls, returns and members of aggregates keep their types. A vector is put together
with `insert` before them, and taken apart with `extract` after them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Final

from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.cursor import Cursor, shuffle_picks
from irnb.ir.edit.edges import remove_unreachable
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.types import VOID, ByteType, FloatType, Type, VectorType, int_type, vector_of, with_lane
from irnb.ir.values import Const, Value, const, poison
from irnb.passes.vector.pieces import NO_VECTORS, Lane, VectorSupport, gather, lanes_in, scalar

_ACROSS_LANES: Final = frozenset(
    {ops.SPLAT, ops.EXTRACT, ops.INSERT, ops.SHUFFLE, ops.BITCAST, *ops.REDUCTIONS}
)


def scalarize(func: Function, support: VectorSupport = NO_VECTORS) -> None:
    """The function must be in SSA form, with no floating nodes."""
    if any(map(has_vectors, func.instructions())):
        remove_unreachable(func)
        _Scalarizer(func, support).run()


def has_vectors(instr: Instr) -> bool:
    if instr.result is not None and type(instr.result.type) is VectorType:
        return True
    for arg in instr.args:  # noqa: SIM110 - every instruction of every program comes through here
        if type(arg.type) is VectorType:
            return True
    return False


class _Scalarizer:
    def __init__(self, func: Function, support: VectorSupport) -> None:
        self.func, self.support = func, support
        self.split: dict[Value, list[Lane]] = {}
        self.gathered: dict[tuple[Block, tuple[Lane, ...]], Value] = {}
        self.phis: list[tuple[Phi, list[Phi]]] = []

    def run(self) -> None:
        # In reverse postorder, the operands of anything but a phi have been dealt with before it.
        involved = [i for block in reverse_postorder(self.func) for i in block.instrs if has_vectors(i)]
        replaced = [instr for instr in involved if self._replace(Cursor(instr), instr)]
        for old, pieces in self.phis:
            self._fill_phis(old, pieces)
        for instr in replaced:
            instr.erase()
        self._remove_unused()

    def _remove_unused(self) -> None:
        """Lanes were gathered for lengths that the target then refused, and some are never read."""
        pending = list(filter(has_vectors, self.func.instructions()))
        while pending:
            instr = pending.pop()
            if instr.block is not None and instr.op.pure and not instr.reg.uses:
                pending += [arg.instr for arg in instr.args if arg.instr is not None]
                instr.erase()

    def _lanes(self, vector: Value) -> list[Lane]:
        return self.split.get(vector) or lanes_in([vector])

    def _scalars(self, at: Cursor, vector: Value) -> list[Value]:
        return [scalar(at, lane) for lane in self._lanes(vector)]

    def _piece(self, at: Cursor, lanes: Sequence[Lane], type_: Type) -> Value:
        return self._gather(at, lanes) if isinstance(type_, VectorType) else scalar(at, lanes[0])

    def _gather(self, at: Cursor, lanes: Sequence[Lane]) -> Value:
        """A block is worked through in order, so what was gathered in it before is still there."""
        key = at.block, tuple(lanes)
        if key not in self.gathered:
            self.gathered[key] = gather(at, lanes, self.support)
        return self.gathered[key]

    def _replace(self, at: Cursor, instr: Instr) -> bool:
        """Make what takes the place of the instruction. False if it stays."""
        op = instr.op
        if isinstance(instr, Phi):
            return self._phi(at, instr)
        is_splittable = op.lanewise or op in _ACROSS_LANES or op in (ops.LOAD, ops.STORE)
        held = instr.args[:2] if op is ops.SHUFFLE else instr.args
        is_held = self.support.holds_all(instr.type, *(arg.type for arg in held))
        if not is_splittable or (is_held and not (op is ops.EXTRACT and instr.args[0] in self.split)):
            args = [self._gather(at, self.split[arg]) if arg in self.split else arg for arg in instr.args]
            if not is_splittable or self.support.keeps(op, instr.type, args):
                for position, arg in enumerate(args):
                    instr.set_arg(position, arg)
                return False
        lanes = self._split(at, instr)
        if isinstance(instr.type, VectorType):
            self.split[instr.reg] = lanes
        elif instr.result is not None:
            instr.reg.replace_all_uses(scalar(at, lanes[0]))
        return True

    def _split(self, at: Cursor, instr: Instr) -> list[Lane]:
        args = instr.args
        match instr.op:
            case ops.SPLAT:
                piece = next(self._piece_types(instr.type))  # made here, since its users may be in a loop
                made = self._piece(at, [Lane(args[0])] * piece.leaves, piece)
                return lanes_in([made]) * (instr.type.leaves // piece.leaves)
            case ops.SHUFFLE:
                both, poisoned = self._lanes(args[0]) + self._lanes(args[1]), Lane(poison(instr.type.lane))
                return [poisoned if pick is None else both[pick] for pick in shuffle_picks(args[2])]
            case ops.EXTRACT:
                return [self._extract(at, args[0], args[1])]
            case ops.INSERT:
                return self._insert(at, *args)
            case ops.BITCAST:
                return lanes_in(self._bitcast(at, args[0], instr.type))
            case ops.LOAD | ops.STORE:
                return lanes_in(self._access(at, instr))
            case op if op in ops.REDUCTIONS:
                return [Lane(self._reduce(at, instr))]
        columns = [self._lanes(arg) if isinstance(arg.type, VectorType) else arg for arg in args]
        return lanes_in(self._lanewise(at, instr.op, columns, instr.type, instr.flags, instr.reg.name))

    def _piece_types(self, whole: Type) -> Iterator[Type]:
        """What equal pieces of a vector could be, longest first. The last is its lane."""
        length = whole.leaves & -whole.leaves  # the greatest power of two that divides it
        while length > 1:
            if self.support.holds(piece := vector_of(whole.lane, length)):
                yield piece
            length //= 2
        yield whole.lane

    def _phi(self, at: Cursor, phi: Phi) -> bool:
        """The inputs are filled in last, since some of them have not been split yet."""
        if self.support.holds_all(phi.type):
            self.phis.append((phi, [phi]))
            return False
        type_ = next(self._piece_types(phi.type))
        pieces = [at.phi(type_, name=phi.reg.name) for _ in range(phi.type.leaves // type_.leaves)]
        self.phis.append((phi, pieces))
        self.split[phi.reg] = lanes_in([piece.reg for piece in pieces])
        return True

    def _fill_phis(self, old: Phi, pieces: list[Phi]) -> None:
        length = pieces[0].type.leaves
        for pred, value in old.inputs:
            at, lanes = Cursor(pred.terminator, old.location), self._lanes(value)
            for n, piece in enumerate(pieces):
                give = piece.replace_input if piece is old else piece.add_input
                give(pred, self._piece(at, lanes[n * length : (n + 1) * length], piece.type))

    def _lanewise(
        self,
        at: Cursor,
        op: ops.Op,
        columns: Sequence[list[Lane] | Value],
        result: Type,
        flags: int = 0,
        name: str = "",
    ) -> list[Value]:
        """Each column is the lanes of an operand, or else a scalar that serves all of them."""
        lane_types = [column[0].holder.type.lane for column in columns if isinstance(column, list)]
        for type_ in self._piece_types(result):
            length = type_.leaves
            if not self.support.holds_all(*(with_lane(type_, lane) for lane in lane_types)):
                continue
            rows = [
                [self._piece(at, c[n : n + length], type_) if isinstance(c, list) else c for c in columns]
                for n in range(0, result.leaves, length)
            ]
            if length == 1 or all(self.support.keeps(op, type_, row) for row in rows):
                break
        return [at.make(op, row, type_, flags, name) for row in rows]

    def _access(self, at: Cursor, instr: Instr) -> list[Value]:
        is_load, address = instr.op is ops.LOAD, instr.args[0]
        whole = instr.type if is_load else instr.args[1].type
        for type_ in self._piece_types(whole):
            result, args = (type_, [address]) if is_load else (VOID, [address, poison(type_)])
            if type_.leaves == 1 or self.support.keeps(instr.op, result, args):
                break
        loaded, stored = [], [] if is_load else self._lanes(instr.args[1])
        for n in range(0, whole.leaves, type_.leaves):
            where = at.offset(address, n * self.func.module.layout.size(whole.lane))
            if is_load:
                loaded.append(at.make(ops.LOAD, [where], type_, instr.flags, instr.reg.name))
            else:
                at.effect(
                    ops.STORE, where, self._piece(at, stored[n : n + type_.leaves], type_), flags=instr.flags
                )
        return loaded

    def _reduce(self, at: Cursor, instr: Instr) -> Value:
        """Integers are combined half with half while the target can do that. Floats keep their order."""
        step, lanes, lane = ops.REDUCTIONS[instr.op], self._lanes(instr.args[0]), instr.type
        while len(lanes) > 2 and len(lanes) % 2 == 0 and not isinstance(lane, FloatType):
            half = vector_of(lane, len(lanes) // 2)
            lanes = lanes_in(self._lanewise(at, step, [lanes[: half.length], lanes[half.length :]], half))
            if self.support.holds(half) and self.support.keeps(instr.op, lane, [poison(half)]):
                return at.make(instr.op, [gather(at, lanes, self.support)], lane)
        scalars = [scalar(at, each) for each in lanes]
        return reduce(lambda a, b: at.make(step, [a, b], lane, instr.flags), scalars)

    def _extract(self, at: Cursor, vector: Value, index: Value) -> Lane:
        lanes, chosen = self._lanes(vector), Lane(poison(vector.type.lane))
        if isinstance(index, Const):
            return lanes[index.bits] if index.bits < len(lanes) else chosen
        for n, lane in enumerate(lanes[: index.type.mask + 1]):
            chosen = Lane(at.value(ops.SELECT, at.value(ops.EQ, index, n), scalar(at, lane), chosen.holder))
        return chosen

    def _insert(self, at: Cursor, vector: Value, new: Value, index: Value) -> list[Lane]:
        lanes = self._lanes(vector)
        if isinstance(index, Const):
            return [Lane(new) if n == index.bits else lane for n, lane in enumerate(lanes)]
        return [
            Lane(at.value(ops.SELECT, at.value(ops.EQ, index, n), new, scalar(at, lane)))
            if n <= index.type.mask
            else lane
            for n, lane in enumerate(lanes)
        ]

    def _bitcast(self, at: Cursor, source: Value, result: Type) -> list[Value]:
        lanes, width = self._lanes(source), source.type.lane.bits
        for type_ in self._piece_types(result):
            count, rest = divmod(type_.leaves * type_.lane.bits, width)
            if isinstance(type_, VectorType) and count > 1 and not rest:
                if self.support.keeps(ops.BITCAST, type_, [poison(vector_of(source.type.lane, count))]):
                    pieces = [self._gather(at, lanes[n : n + count]) for n in range(0, len(lanes), count)]
                    return [at.make(ops.BITCAST, [piece], type_) for piece in pieces]
        return _regroup(at, self._scalars(at, source), result)


def _regroup(at: Cursor, scalars: list[Value], result: Type) -> list[Value]:
    """The lanes of `result` that have the bits of these scalars, by shifts."""
    width, lane = scalars[0].type.bits, result.lane
    if isinstance(scalars[0].type, ByteType):
        return [at.value(ops.BITEXTRACT, scalars[0], n * lane.bits, type=lane) for n in range(result.leaves)]
    if isinstance(lane, ByteType):
        whole: Value = const(lane, 0)
        for n, each in enumerate(scalars):
            whole = at.value(ops.BITINSERT, whole, each, n * width)
        return [whole]
    if width == lane.bits:
        return [_cast(at, each, lane) for each in scalars]
    numbers, made = [_cast(at, each, int_type(width)) for each in scalars], []
    for start in range(0, result.leaves * lane.bits, lane.bits):
        fields = []
        for n in range(start // width, (start + lane.bits - 1) // width + 1):
            shift = n * width - start
            field = at.value(ops.LSHR, numbers[n], -shift) if shift < 0 else numbers[n]
            field = at.resize(field, int_type(lane.bits))
            fields.append(at.value(ops.SHL, field, shift) if shift > 0 else field)
        made.append(_cast(at, reduce(lambda a, b: at.value(ops.OR, a, b), fields), lane))
    return made


def _cast(at: Cursor, value: Value, type_: Type) -> Value:
    return value if value.type is type_ else at.make(ops.BITCAST, [value], type_)
