"""The address arithmetic of `getelementptr`.

    %q = getelementptr inbounds [4 x i32], ptr %p, i64 %i, i64 2
    =>
    %row = ptradd.inbounds %p, (mul.nsw %i, 16);  %q = ptradd.inbounds %row, 8

A flag makes its promise of every address on the way, so steps are merged only where that loses nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple

from irnb.frontend.llvm.reader.expand.emitter import Emitter
from irnb.frontend.llvm.types import width
from irnb.ir import ops
from irnb.ir.semantics.evaluate import evaluate
from irnb.ir.types import PTR
from irnb.ir.values import Const, Symbol, Value, const, symbol

_NEAR: Final = 1 << 30  # the furthest from its symbol that a constant address goes


class Step(NamedTuple):
    """A move by `stride` bytes, as many times as `times` says."""

    times: Value
    stride: int


def element_address(at: Emitter, base: Value, steps: Sequence[Step], flags: int) -> Value:
    intptr = at.func.module.layout.intptr
    pending = 0  # constant steps that have not been taken yet
    distances: list[Value] = []
    for times, stride in steps:
        if isinstance(times, Const):
            further = pending + times.signed * stride
            if not flags or (0 <= times.signed < _NEAR and further < _NEAR):
                pending = further
                continue
        if flags and pending:
            distances.append(const(intptr, pending))
            base, pending = _moved(at, base, pending, flags), 0
        distances.append(_distance(at, times, stride, flags))
        base = at.make(ops.PTRADD, [base, distances[-1]], PTR, flags)
    if pending:
        distances.append(const(intptr, pending))
        base = _moved(at, base, pending, flags)
    if flags & ops.NUSW and not flags & ops.INBOUNDS and len(distances) > 1:
        # It also promises that the offsets add up without overflow, as within an object they must.
        total = distances[0]
        for distance in distances[1:]:
            total = at.value(ops.ADD, total, distance, flags=ops.NSW)
        base = at.value(ops.PTRADD, base, at.value(ops.AND, total, 0))
    return base


def _distance(at: Emitter, times: Value, stride: int, flags: int) -> Value:
    intptr = at.func.module.layout.intptr
    promises = flags & ops.NUW | (ops.NSW if flags & (ops.INBOUNDS | ops.NUSW) else 0)
    if promises and width(times.type) > intptr.bits:
        times = at.cast(ops.TRUNC, times, intptr, promises)
    else:
        times = at.convert(times, intptr, signed=True)
    if stride == 1:
        return times
    args = [times, const(intptr, stride)]
    known = evaluate(ops.MUL, intptr, args, promises) if isinstance(times, Const) else None
    return known or at.make(ops.MUL, args, intptr, promises)


def _moved(at: Emitter, base: Value, offset: int, flags: int) -> Value:
    module = at.func.module
    if isinstance(base, Symbol) and abs(base.offset + offset) < _NEAR:
        variable = module.globals.get(base.name)
        size = module.layout.size(variable.type) if variable else 0
        if not flags or 0 <= base.offset <= size - offset:
            return symbol(base.name, base.offset + offset)
    return at.make(ops.PTRADD, [base, const(module.layout.intptr, offset)], PTR, flags)
