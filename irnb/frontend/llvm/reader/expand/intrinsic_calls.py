"""A call of an intrinsic, on scalars or on vectors, as our own instructions."""

from __future__ import annotations

from collections.abc import Sequence

from irnb.frontend.llvm.reader.expand.emitter import Emitter
from irnb.frontend.llvm.reader.expand.intrinsics import SCALAR_INTRINSICS, Intrinsic, expand_scalar, fits
from irnb.frontend.llvm.reader.expand.vectors import VECTOR_INTRINSICS, Misuse, VectorIntrinsic
from irnb.frontend.llvm.types import Kind, LlvmType
from irnb.ir.types import I1, VOID, struct_of
from irnb.ir.values import Value

# These only begin like an intrinsic that we have.
_OTHERS = ("vector.splice.left", "vector.splice.right", "vector.extract.last", ".element.", "memset.pattern")


def find_intrinsic(name: str) -> Intrinsic | VectorIntrinsic | None:
    """The name goes on with the types that it is used at, as in llvm.sadd.with.overflow.i32."""
    if any(other in name for other in _OTHERS):
        return None
    parts = name.removeprefix("llvm.").removeprefix("experimental.").split(".")[:4]
    for count in range(len(parts), 0, -1):
        stem = ".".join(parts[:count])
        if found := SCALAR_INTRINSICS.get(stem) or VECTOR_INTRINSICS.get(stem):
            return found
    return None


def expand(
    at: Emitter,
    intrinsic: Intrinsic | VectorIntrinsic,
    types: Sequence[LlvmType],
    values: Sequence[Value],
    result: LlvmType,
    flags: int,
) -> Value | None:
    """Raises `Misuse` if the types do not fit. `flags` are the call's fast-math flags."""
    if isinstance(intrinsic, VectorIntrinsic):
        value = intrinsic.call(at, types, values, result, flags)
    elif types and types[0].kind is Kind.VECTOR and result.kind in (Kind.VECTOR, Kind.STRUCT):
        value = _on_each_lane(at, intrinsic, types, values, result, flags)
    elif fits(intrinsic.shape, [*types, result], types[0] if types else result):
        value = expand_scalar(at, intrinsic, result.value, values, flags)
    else:
        raise Misuse
    if (VOID if value is None else value.type) is not result.value:
        raise Misuse
    return value


def _on_each_lane(
    at: Emitter,
    intrinsic: Intrinsic,
    types: Sequence[LlvmType],
    values: Sequence[Value],
    result: LlvmType,
    flags: int,
) -> Value:
    """A scalar operand goes to every lane. Lanes that give structs make a struct of vectors."""
    count = types[0].length
    has_one_length = all(type_.lane_count in (0, count) for type_ in types)
    if not has_one_length or not fits(intrinsic.shape, [t.lane for t in (*types, result)], types[0].lane):
        raise Misuse
    if intrinsic.takes_vectors and result.is_native and result.lane.value is not I1:
        if all(t is result for letter, t in zip(intrinsic.shape, types, strict=False) if letter != "."):
            whole = expand_scalar(at, intrinsic, result.value, values, flags)
            assert whole is not None
            return whole
    columns = [at.parts(v) if t.lane_count else [v] * count for t, v in zip(types, values, strict=True)]
    rows = zip(*columns, strict=True)
    lanes = [lane for row in rows if (lane := expand_scalar(at, intrinsic, result.lane.value, row, flags))]
    if len(lanes) != count:
        raise Misuse
    if result.kind is Kind.VECTOR:
        return at.vector(lanes)
    vectors = [at.vector(members) for members in zip(*map(at.parts, lanes), strict=True)]
    return at.pack(struct_of(vector.type for vector in vectors), vectors)
