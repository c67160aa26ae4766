"""What works across the lanes of a vector: picking by a variable index, reductions, and masked accesses.

Where the IR has no such opcode or no such vector, this goes a lane at a time.
`intrinsics.py` explains the letters in the table.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Final

from irnb.frontend.llvm.reader.expand.emitter import Emitter
from irnb.frontend.llvm.reader.expand.intrinsics import SCALAR_INTRINSICS, expand_scalar, fits
from irnb.frontend.llvm.types import LlvmType, integer_type, width
from irnb.ir import ops
from irnb.ir.types import I1, MAX_LANES, PTR, Type, VectorType, struct_of
from irnb.ir.values import Const, Value, poison


class Misuse(Exception):  # noqa: N818
    """An intrinsic was called with types or constants that it does not take."""


def extract_element(at: Emitter, vector: Value, index: Value) -> Value:
    """An index beyond the last lane gives poison."""
    if isinstance(vector.type, VectorType) and index.type.bits:
        return at.value(ops.EXTRACT, vector, index)
    lanes = at.parts(vector)
    chosen: Value = poison(lanes[0].type)
    if isinstance(index, Const):
        return lanes[index.bits] if index.bits < len(lanes) else chosen
    for n in range(min(len(lanes), 1 << width(index.type))):
        chosen = at.choose(at.compute(ops.EQ, index, n), lanes[n], chosen)
    return chosen


def insert_element(at: Emitter, vector: Value, new: Value, index: Value) -> Value:
    """An index beyond the last lane makes every lane poison."""
    if isinstance(vector.type, VectorType) and index.type.bits:
        return at.value(ops.INSERT, vector, new, index)
    return at.vector(_with_lane(at, at.parts(vector), new, index))


def shuffle(at: Emitter, first: Value, second: Value, picks: Sequence[int | None]) -> Value:
    if isinstance(first.type, VectorType) and len(picks) <= MAX_LANES:
        return at.shuffle(first, second, picks)
    lanes = at.parts(first) + at.parts(second)
    return at.vector([poison(lanes[0].type) if n is None else lanes[n] for n in picks])


def _with_lane(at: Emitter, lanes: Sequence[Value], new: Value, index: Value) -> list[Value]:
    poisoned, count = poison(new.type), len(lanes)
    if isinstance(index, Const):
        return [
            poisoned if index.bits >= count else new if n == index.bits else lanes[n] for n in range(count)
        ]
    index = at.convert(index, integer_type(max(width(index.type), count.bit_length())))
    index = at.choose(at.compute(ops.ULT, index, count), index, poison(index.type))
    return [at.choose(at.compute(ops.EQ, index, n), new, old) for n, old in enumerate(lanes)]


@dataclass(frozen=True, slots=True)
class VectorCall:
    """`vector` is the type that the shape of the intrinsic set."""

    at: Emitter
    vector: LlvmType
    result: LlvmType
    flags: int

    def gives(self, lanes: Sequence[Value]) -> Value:
        if len(lanes) != self.result.length:
            raise Misuse
        return self.at.pack(self.result.value, lanes)

    def picks(self, first: Value, second: Value, numbers: Sequence[int]) -> Value:
        if len(numbers) != self.result.length:
            raise Misuse
        return shuffle(self.at, first, second, numbers)


@dataclass(frozen=True, slots=True)
class VectorIntrinsic:
    """`shapes` has one for each form that LLVM has given it. `is_exact` is as for `Intrinsic`."""

    shapes: str
    expand: Callable[..., Value | None]
    is_exact: bool = True

    def call(
        self, at: Emitter, types: Sequence[LlvmType], values: Sequence[Value], result: LlvmType, flags: int
    ) -> Value | None:
        for shape in self.shapes.split():
            letters, given = shape.replace(">", ""), [*types, result]
            vector = next((t for letter, t in zip(letters, given, strict=False) if letter in "vnr"), result)
            constants = [value for letter, value in zip(letters, values, strict=False) if letter == "c"]
            if fits(shape, given, vector) and all(type(each) is Const for each in constants):
                return self.expand(VectorCall(at, vector, result, flags), *values)
        raise Misuse


# Reductions


def _reduce(op: ops.Op, call: VectorCall, *operands: Value) -> Value:
    """From the first lane to the last, after the start value that a reduction of floats has."""
    at, (*start, vector) = call.at, operands
    flags = call.flags & op.flags
    if not isinstance(vector.type, VectorType):
        return reduce(lambda a, b: at.operate(op, a, b, flags=flags), [*start, *at.parts(vector)])
    if start:
        vector = at.with_member(vector, at.operate(op, start[0], at.part(vector, 0), flags=flags), 0)
    return at.value(ops.REDUCTION_BY[op], vector, flags=flags)


def _reduce_by(name: str, call: VectorCall, vector: Value) -> Value | None:
    at, lane = call.at, call.vector.lane
    total, *rest = at.parts(vector)
    for each in rest:
        total = expand_scalar(at, SCALAR_INTRINSICS[name], lane.value, [total, each], call.flags) or total
    return total if rest else at.promise(total, call.flags)


def _first_true(call: VectorCall, vector: Value, none_is_poison: Value) -> Value:
    at, type_, lanes = call.at, call.result.value, call.at.parts(vector)
    found = poison(type_) if _number(none_is_poison) else at.number(type_, len(lanes))
    for n in reversed(range(len(lanes))):
        found = at.choose(at.compute(ops.NE, lanes[n], 0), at.number(type_, n), found)
    return found


# Masked accesses. A lane that is switched off goes to a spare local, so they need no branches.


def _addresses(call: VectorCall, where: Value, mask: Sequence[Value], is_dense: bool) -> list[Value]:
    """With `is_dense`, only the lanes that are switched on take up room."""
    at, lane = call.at, call.vector.lane
    if where.type is not PTR:
        wanted = at.parts(where)
    elif call.vector.is_bit_packed:
        raise Misuse
    else:
        wanted = [where]
        for n, is_on in enumerate(mask[:-1], start=1):
            following = at.offset(wanted[-1], lane.size) if is_dense else at.offset(where, n * lane.size)
            wanted.append(at.choose(is_on, following, wanted[-1]) if is_dense else following)
    spare = at.func.new_local(lane.storage, "masked", frozen=True)
    return [at.choose(is_on, address, spare) for is_on, address in zip(mask, wanted, strict=True)]


def _load(is_dense: bool, call: VectorCall, where: Value, *rest: Value) -> Value:
    at, mask, otherwise = call.at, call.at.parts(rest[-2]), call.at.parts(rest[-1])
    loaded = [at.load(address, call.vector.lane, 0) for address in _addresses(call, where, mask, is_dense)]
    return call.gives([at.choose(*each) for each in zip(mask, loaded, otherwise, strict=True)])


def _store(is_dense: bool, call: VectorCall, vector: Value, where: Value, *rest: Value) -> None:
    at = call.at
    for address, lane in zip(
        _addresses(call, where, at.parts(rest[-1]), is_dense), at.parts(vector), strict=True
    ):
        at.store(address, lane, call.vector.lane, 0)


def _active_lanes(call: VectorCall, base: Value, limit: Value) -> Value:
    at = call.at
    if base.type is not limit.type or call.result.lane.value is not I1:
        raise Misuse
    roomy = integer_type(max(width(base.type), call.result.length.bit_length()) + 1)
    base, limit = at.convert(base, roomy), at.convert(limit, roomy)
    return call.gives(
        [at.compute(ops.ULT, at.compute(ops.ADD, base, n), limit) for n in range(call.result.length)]
    )


# Permutations


def _number(value: Value) -> int:
    assert isinstance(value, Const)
    return value.signed


def _extract(call: VectorCall, vector: Value, start: Value) -> Value:
    return call.picks(vector, vector, range(call.vector.length)[_number(start) :][: call.result.length])


def _insert(call: VectorCall, vector: Value, part: Value, start: Value) -> Value:
    lanes, new = call.at.parts(vector), call.at.parts(part)
    return call.gives([*lanes[: _number(start)], *new, *lanes[_number(start) + len(new) :]])


def _splice(call: VectorCall, first: Value, second: Value, start: Value) -> Value:
    """A negative start counts from the end of the first vector."""
    length = call.vector.length
    return call.picks(first, second, [*range(length)[_number(start) :], *range(length, 2 * length)][:length])


def _interleave(call: VectorCall, *vectors: Value) -> Value:
    return call.gives([lane for row in zip(*map(call.at.parts, vectors), strict=True) for lane in row])


def _deinterleave(count: int, call: VectorCall, vector: Value) -> Value:
    at, lanes = call.at, call.at.parts(vector)
    if len(lanes) % count:
        raise Misuse
    vectors = [at.vector(lanes[n::count]) for n in range(count)]
    return at.pack(struct_of(each.type for each in vectors), vectors)


def _steps(call: VectorCall) -> Value:
    lane: Type = call.result.lane.value
    return call.gives([call.at.number(lane, n) for n in range(call.result.length)])


_EXTREMES: Final = {"fmin": "minnum", "fmax": "maxnum", "fminimum": "minimum", "fmaximum": "maximum"}
# The alignment of a masked access is not kept, so none is exact.
VECTOR_INTRINSICS: Final[dict[str, VectorIntrinsic]] = {
    **{
        f"vector.reduce.{name}": VectorIntrinsic("n>e", partial(_reduce, ops.TABLE[name]))
        for name in "add mul and or xor smin smax umin umax".split()
    },
    **{
        f"vector.reduce.{version}{op}": VectorIntrinsic("er>e", partial(_reduce, op))
        for op in (ops.FADD, ops.FMUL)
        for version in ("", "v2.")
    },
    **{
        f"vector.reduce.{name}": VectorIntrinsic(
            "r>e", partial(_reduce_by, by), SCALAR_INTRINSICS[by].is_exact
        )
        for name, by in _EXTREMES.items()
    },
    "cttz.elts": VectorIntrinsic("nc>i", _first_true, is_exact=False),
    "masked.load": VectorIntrinsic("pcmv>V pmv>V", partial(_load, False), is_exact=False),
    "masked.gather": VectorIntrinsic("qcmv>V qmv>V", partial(_load, False), is_exact=False),
    "masked.expandload": VectorIntrinsic("pmv>V", partial(_load, True), is_exact=False),
    "masked.store": VectorIntrinsic("vpcm>- vpm>-", partial(_store, False), is_exact=False),
    "masked.scatter": VectorIntrinsic("vqcm>- vqm>-", partial(_store, False), is_exact=False),
    "masked.compressstore": VectorIntrinsic("vpm>-", partial(_store, True), is_exact=False),
    "get.active.lane.mask": VectorIntrinsic("ii>n", _active_lanes, is_exact=False),
    "stepvector": VectorIntrinsic(">n", _steps),
    "vector.reverse": VectorIntrinsic(
        "v>V", lambda call, v: call.picks(v, v, range(call.vector.length)[::-1])
    ),
    "vector.extract": VectorIntrinsic("vc>w", _extract),
    "vector.insert": VectorIntrinsic("vwc>V", _insert),
    "vector.splice": VectorIntrinsic("vVc>V", _splice),
    **{
        f"vector.interleave{n}": VectorIntrinsic("v" + "V" * (n - 1) + ">w", _interleave) for n in range(2, 9)
    },
    **{f"vector.deinterleave{n}": VectorIntrinsic("v>.", partial(_deinterleave, n)) for n in range(2, 9)},
}
