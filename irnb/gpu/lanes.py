"""Kernel arithmetic and thread ids on NumPy arrays, with an element for each thread.

This owes nothing to `arithmetic.py`, on purpose: the two are tested against each other.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from irnb.gpu.descriptor import BinOp, DataType, UnOp
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.tree import Node

Array: TypeAlias = NDArray[Any]

DTYPES: Final[dict[DataType, np.dtype[Any]]] = {
    DataType.U32: np.dtype(np.uint32),
    DataType.I32: np.dtype(np.int32),
    DataType.F32: np.dtype(np.float32),
    DataType.BOOL: np.dtype(np.bool_),
}


def literal(node: Node) -> Array:
    """An array of one element, which NumPy spreads over all threads."""
    bits = np.array([node.number], np.uint32)
    return bits != 0 if node.type is DataType.BOOL else bits.view(DTYPES[node.type])


def coordinates(linear: Array, size: Sequence[int]) -> list[Array]:
    """x runs fastest."""
    parts = (linear % size[0], linear // size[0] % size[1], linear // (size[0] * size[1]))
    return [part.astype(np.uint32) for part in parts]


def compute(node: Node, args: Sequence[Array]) -> Array:
    """Call this under `np.errstate(all="ignore")`."""
    match node.kind:
        case Kind.COPY:
            return args[0]
        case Kind.SELECT:
            return np.where(args[0], args[1], args[2])
        case Kind.FMA:
            return _fused(*args)
        case Kind.CAST:
            return _cast(args[0], DTYPES[node.type])
    return _OPERATORS[node.detail](*args).astype(DTYPES[node.type], copy=False)


def _cast(a: Array, target: np.dtype[Any]) -> Array:
    if a.dtype.kind == "f" and target.kind in "iu":
        limits = np.iinfo(target)
        a = np.clip(np.nan_to_num(a.astype(np.float64)), limits.min, limits.max)
    return a.astype(target)


def _divide(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return np.asarray(a / b)
    wide, divisor = a.astype(np.int64), np.where(b == 0, 1, b).astype(np.int64)
    return np.asarray((wide - np.fmod(wide, divisor)) // divisor)


def _remainder(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return np.asarray(a - b * np.trunc(a / b))
    return np.asarray(np.fmod(a.astype(np.int64), np.where(b == 0, 1, b).astype(np.int64)))


def _fused(a: Array, b: Array, c: Array) -> Array:
    """The f64 sum is rounded to odd, by its exact error (Knuth's TwoSum), so that it rounds only once."""
    product = a.astype(np.float64) * b
    total = product + c
    back = total - product
    error = (product - (total - back)) + (c - back)
    inexact = np.isfinite(total) & (error != 0) & (total.view(np.uint64) % 2 == 0)
    return np.where(inexact, np.nextafter(total, np.copysign(np.inf, error)), total).astype(np.float32)


def _either(a: Array, b: Array, second: Array) -> Array:
    """A NaN gives way to a number."""
    return np.where(second | (a != a), b, a)


def _bit_length(a: Array) -> Array:
    return np.asarray(np.frexp(a.view(np.uint32).astype(np.float64))[1])


def _bits(a: Array) -> Array:
    return np.unpackbits(np.ascontiguousarray(a).view(np.uint8), bitorder="little").reshape(-1, 32)


_OPERATORS: dict[object, Callable[..., Array]] = {
    BinOp.ADD: np.add,
    BinOp.SUB: np.subtract,
    BinOp.MUL: np.multiply,
    BinOp.DIV: _divide,
    BinOp.MOD: _remainder,
    BinOp.WRAPPING_ADD: np.add,
    BinOp.WRAPPING_SUB: np.subtract,
    BinOp.BIT_AND: np.bitwise_and,
    BinOp.BIT_OR: np.bitwise_or,
    BinOp.BIT_XOR: np.bitwise_xor,
    BinOp.SHL: lambda a, count: a << (count & 31).astype(a.dtype),
    BinOp.SHR: lambda a, count: a >> (count & 31).astype(a.dtype),
    BinOp.EQ: np.equal,
    BinOp.NE: np.not_equal,
    BinOp.LT: np.less,
    BinOp.LE: np.less_equal,
    BinOp.GT: np.greater,
    BinOp.GE: np.greater_equal,
    BinOp.AND: np.logical_and,
    BinOp.OR: np.logical_or,
    BinOp.MIN: lambda a, b: _either(a, b, b < a),
    BinOp.MAX: lambda a, b: _either(a, b, b > a),
    UnOp.NEGATE: np.negative,
    UnOp.BIT_NOT: np.invert,
    UnOp.LOGICAL_NOT: np.logical_not,
    UnOp.POPCOUNT: lambda a: _bits(a).sum(axis=1),
    UnOp.CLZ: lambda a: 32 - _bit_length(a),
    UnOp.CTZ: lambda a: _bit_length(~a & (a - a.dtype.type(1))),
    UnOp.REVERSE_BITS: lambda a: np.packbits(_bits(a)[:, ::-1], bitorder="little").view(np.uint32),
    UnOp.ABS: np.abs,
    UnOp.FLOOR: np.floor,
    UnOp.CEIL: np.ceil,
    UnOp.ROUND: np.rint,
    UnOp.TRUNC: np.trunc,
    UnOp.SQRT: np.sqrt,
    UnOp.COS: lambda a: np.cos(a.astype(np.float64)),
    UnOp.SIN: lambda a: np.sin(a.astype(np.float64)),
}
