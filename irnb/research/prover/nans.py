"""The sign and payload of NaNs, by the rules of LLVM's language reference.

Copies, `select`, `fneg` and `fabs` keep the payload. Arithmetic gives a NaN of either sign, which is
quiet with no payload, or has the payload of an operand that is a NaN, quieted or not.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import z3

from irnb.ir import ops
from irnb.ir.types import FloatType
from irnb.research.prover.universe import Side, as_nan, nan_masks
from irnb.research.prover.values import (
    Expr,
    Scalar,
    Symbolic,
    any_of,
    either,
    is_known,
    nonzero,
    resize,
    scalar,
)


def with_nan(side: Side, op: ops.Op, args: Sequence[Symbolic], result: Scalar) -> Scalar:
    """`result` is the float that `op` gave, or a part of what it gave."""
    width, first = result.type.bits, args[0]
    sign = 1 << width - 1
    if is_known(result.term) and not result.term.isNaN():
        return replace(result, nan=z3.BitVecVal(0, width))
    if op is ops.BITCAST and not isinstance(scalar(first).type, FloatType):
        return replace(result, nan=scalar(first).term)
    if op in (ops.FNEG, ops.FABS) and (bits := scalar(first).nan) is not None:
        return replace(result, nan=z3.simplify(bits ^ sign if op is ops.FNEG else bits & sign - 1))
    if op in (ops.COPY, ops.BITCAST):
        return replace(result, nan=scalar(first).nan)
    if op is ops.SELECT:
        a, b = scalar(args[1]).nan, scalar(args[2]).nan
        if a is None or b is None:
            return result
        return replace(result, nan=either(nonzero(scalar(first).term), a, b))
    if op in (ops.SITOFP, ops.UITOFP):
        return replace(result, nan=z3.BitVecVal(0, width))
    if op in (ops.FIELD_GET, ops.INDEX_GET, ops.BITEXTRACT):
        return result
    return computed(side, [scalar(arg) for arg in args], result)


def frozen(side: Side, value: Scalar, result: Scalar) -> Scalar:
    if result is value or value.nan is None:
        return result
    chosen = as_nan(side.choice("nan", z3.BitVecSort(result.type.bits)))
    return replace(result, nan=either(value.poison, chosen, value.nan))


def computed(side: Side, operands: Sequence[Scalar], result: Scalar) -> Scalar:
    width = result.type.bits
    exponent, quiet = nan_masks(width)
    chosen = side.choice("nan", z3.BitVecSort(width))
    payload = chosen & (1 << width - 1) - 1
    allowed = [payload == exponent | quiet]
    for each in operands:
        if each.nan is not None and not (is_known(each.term) and not each.term.isNaN()):
            given = _fraction(each.nan, width) | exponent
            is_kept = z3.Or(payload == given | quiet, z3.And(payload == given, given != exponent))
            allowed.append(z3.And(z3.fpIsNaN(each.term), is_kept))
    return replace(result, nan=z3.If(any_of(*allowed), chosen, z3.BitVecVal(exponent | quiet, width)))


def _fraction(bits: Expr, width: int) -> Expr:
    """A conversion keeps the high end of the payload."""
    old, new = (23 if each == 32 else 52 for each in (bits.size(), width))
    fraction = z3.Extract(old - 1, max(old - new, 0), bits)
    return resize(fraction, width) << max(new - old, 0)
