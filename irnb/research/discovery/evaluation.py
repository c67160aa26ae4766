"""The values of an expression on many inputs at once, with NumPy.

Integers of every width are held in 64 bits. A width is an array too, so that each input may have another.
This only filters candidates: Z3 has the last word, and the tests compare this file with the op table.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, reduce
from typing import Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from irnb.ir import ops
from irnb.ir.values import to_signed
from irnb.research.discovery.expressions import MEASURES, Expr, Fact, Rewrite

Array: TypeAlias = NDArray[np.uint64]
Mask: TypeAlias = NDArray[np.bool_]


def array(*values: int) -> Array:
    return np.array(values, np.uint64)


ZERO, ONE, ALL = array(0), array(1), array(2**64 - 1)
NEVER: Final = np.array([False])
_SIXTY_FOUR, _HALF, _LOW = array(64), array(32), array(2**32 - 1)
_ONES_IN_BYTE: Final = array(*(n.bit_count() for n in range(256)))


class Width(NamedTuple):
    bits: Array
    mask: Array
    sign: Array

    @classmethod
    def of(cls, bits: Array) -> Width:
        return cls(bits, ALL >> (_SIXTY_FOUR - bits), ONE << (bits - ONE))


@cache
def exact_width(bits: int) -> Width:
    return Width.of(array(bits))


Widths: TypeAlias = Callable[[int], Width]  # what each width in an expression stands for


class Values(NamedTuple):
    """`poison` is also set where the expression is undefined."""

    bits: Array
    poison: Mask = NEVER


def _choose(test: Array, a: Array, b: Array) -> Array:
    return np.where(test, a, b)


def _signed(a: Array, w: Width) -> NDArray[np.int64]:
    return ((a ^ w.sign) - w.sign).view(np.int64)


def _negated_if(sign_of: Array, a: Array, w: Width) -> Array:
    return _choose(sign_of & w.sign, -a, a) & w.mask


def _magnitude(a: Array, w: Width) -> Array:
    return _negated_if(a, a, w)


def _umulh(a: Array, b: Array, w: Width) -> Array:
    a = a << (_SIXTY_FOUR - w.bits)
    a1, a0, b1, b0 = a >> _HALF, a & _LOW, b >> _HALF, b & _LOW
    middle = a1 * b0 + (a0 * b0 >> _HALF)
    high: Array = a1 * b1 + (middle >> _HALF) + (a0 * b1 + (middle & _LOW) >> _HALF)
    return high


def _smulh(a: Array, b: Array, w: Width) -> Array:
    return _umulh(a, b, w) - _choose(a & w.sign, b, ZERO) - _choose(b & w.sign, a, ZERO) & w.mask


def _ashr(a: Array, b: Array, w: Width) -> Array:
    result: Array = (_signed(a, w) >> np.minimum(b, w.bits - ONE).view(np.int64)).view(np.uint64)
    return result


def _rotl(a: Array, b: Array, w: Width) -> Array:
    result: Array = a << b % w.bits | a >> (w.bits - b % w.bits) % w.bits
    return result


def _ctpop(a: Array, _: Width) -> Array:
    ones: Array = _ONES_IN_BYTE[np.ascontiguousarray(a)[..., None].view(np.uint8)].sum(-1)
    return ones


def _length(a: Array, w: Width) -> Array:
    return _ctpop(reduce(lambda v, n: v | v >> array(1 << n), range(6), a), w)


# Each takes the operands and then their width. The caller cuts the result down to its own width.
_MEANINGS: Final[dict[str, Callable[..., NDArray[np.generic]]]] = {
    "add": lambda a, b, _: a + b,
    "sub": lambda a, b, _: a - b,
    "mul": lambda a, b, _: a * b,
    "udiv": lambda a, b, _: a // np.maximum(b, ONE),
    "urem": lambda a, b, _: a % np.maximum(b, ONE),
    "sdiv": lambda a, b, w: _negated_if(a ^ b, _magnitude(a, w) // np.maximum(_magnitude(b, w), ONE), w),
    "srem": lambda a, b, w: _negated_if(a, _magnitude(a, w) % np.maximum(_magnitude(b, w), ONE), w),
    "umulh": _umulh,
    "smulh": _smulh,
    "and": lambda a, b, _: a & b,
    "or": lambda a, b, _: a | b,
    "xor": lambda a, b, _: a ^ b,
    "shl": lambda a, b, _: a << b,
    "lshr": lambda a, b, _: a >> b,
    "ashr": _ashr,
    "rotl": _rotl,
    "rotr": lambda a, b, w: _rotl(a, w.bits - b % w.bits, w),
    "umin": lambda a, b, _: np.minimum(a, b),
    "umax": lambda a, b, _: np.maximum(a, b),
    "smin": lambda a, b, w: np.minimum(a ^ w.sign, b ^ w.sign) ^ w.sign,
    "smax": lambda a, b, w: np.maximum(a ^ w.sign, b ^ w.sign) ^ w.sign,
    "abs": _magnitude,
    "ctpop": _ctpop,
    "ctlz": lambda a, w: w.bits - _length(a, w),
    "cttz": lambda a, w: _ctpop(~a & a - ONE & w.mask, w),
    "bswap": lambda a, w: a.byteswap() >> _SIXTY_FOUR - w.bits,
    "eq": lambda a, b, _: a == b,
    "ne": lambda a, b, _: a != b,
    "ult": lambda a, b, _: a < b,
    "ule": lambda a, b, _: a <= b,
    "ugt": lambda a, b, _: a > b,
    "uge": lambda a, b, _: a >= b,
    "slt": lambda a, b, w: a ^ w.sign < b ^ w.sign,
    "sle": lambda a, b, w: a ^ w.sign <= b ^ w.sign,
    "sgt": lambda a, b, w: a ^ w.sign > b ^ w.sign,
    "sge": lambda a, b, w: a ^ w.sign >= b ^ w.sign,
    "trunc": lambda a, _: a,
    "zext": lambda a, _: a,
    "sext": lambda a, w: (a ^ w.sign) - w.sign,
    "select": lambda c, a, b, _: _choose(c, a, b),
    "is_pow2": lambda a, _: (a != 0) & (a & a - ONE == 0),
    "log2": lambda a, w: _length(a, w) - ONE,
    "width": lambda w: w.bits,
    "int_min": lambda w: w.sign,
    "int_max": lambda w: w.sign - ONE,
    "uint_max": lambda w: w.mask,
}
OPCODES: Final = frozenset(ops.TABLE[name] for name in _MEANINGS if name in ops.TABLE)


def compute(op: str, args: list[Array], source: Width, result: Width) -> Array:
    """`source` is the width of the last operand. Where the result is poison, it is arbitrary."""
    values = _MEANINGS[op](*args, source)
    return values.astype(np.uint64) if values.dtype == bool else values.view(np.uint64) & result.mask


def _poison(node: Expr, args: list[Array], r: Array, w: Width, result: Width) -> list[Mask]:
    """The ways in which an operation with the result `r` goes wrong on operands that are not poison."""
    op, a, b = node.op, args[0], args[-1]
    ways = []
    if op in ("shl", "lshr", "ashr"):
        ways.append(b >= w.bits)
    if op in ("udiv", "urem", "sdiv", "srem", "log2") or node.flags & ops.NONZERO:
        ways.append(b == 0)
    if op in ("sdiv", "srem"):
        ways.append((a == w.sign) & (b == w.mask))
    if node.flags & ops.NUW:
        ways.append(_WRAPS_UNSIGNED[op](a, b, r, w, result))
    if node.flags & ops.NSW:
        ways.append(_WRAPS_SIGNED[op](a, b, r, w, result))
    if node.flags & ops.EXACT:
        ways.append((r << b if op in ("lshr", "ashr") else r * b) & w.mask != a)
    if node.flags & ops.DISJOINT:
        ways.append(a & b != 0)
    if node.flags & ops.NNEG:
        ways.append(a & w.sign != 0)
    if node.flags & ops.SAMESIGN:
        ways.append((a ^ b) & w.sign != 0)
    return ways


_Wraps: TypeAlias = dict[str, Callable[[Array, Array, Array, Width, Width], Mask]]
_WRAPS_UNSIGNED: Final[_Wraps] = {
    "add": lambda a, _b, r, _w, _: r < a,
    "sub": lambda a, b, _r, _w, _: a < b,
    "mul": lambda a, b, _r, w, _: _umulh(a, b, w) != 0,
    "shl": lambda a, b, r, _w, _: r >> b != a,
    "trunc": lambda a, _b, r, _w, _: r != a,
}
_WRAPS_SIGNED: Final[_Wraps] = {
    "add": lambda a, b, r, w, _: (a ^ r) & (b ^ r) & w.sign != 0,
    "sub": lambda a, b, r, w, _: (a ^ b) & (a ^ r) & w.sign != 0,
    "mul": lambda a, b, r, w, _: _smulh(a, b, w) != np.where(r & w.sign, w.mask, ZERO),
    "shl": lambda a, b, r, w, _: _ashr(r, b, w) & w.mask != a,
    "trunc": lambda a, _b, r, w, result: _signed(r, result) != _signed(a, w),
    "abs": lambda a, _b, _r, w, _: a == w.sign,
}


class Evaluator:
    """Evaluates expressions on one set of inputs, each subexpression once."""

    def __init__(self, inputs: Mapping[Expr, Values], widths: Widths = exact_width) -> None:
        self.inputs, self.widths, self._known = inputs, widths, dict(inputs)

    def __call__(self, node: Expr) -> Values:
        if (known := self._known.get(node)) is None:
            known = self._known[node] = self._evaluate(node)
        return known

    def assuming(self, facts: tuple[Fact, ...]) -> Evaluator:
        """One whose inputs have been changed, so that the facts hold of them."""
        inputs = dict(self.inputs)
        for subject, bit, mask in facts:
            (bits, poison), chosen = inputs[subject], self(mask).bits
            inputs[subject] = Values(bits | chosen if bit else bits & ~chosen, poison)
        return Evaluator(inputs, self.widths) if facts else self

    def refutations(self, rewrite: Rewrite) -> Mask:
        """Where the right side does not refine the left. The facts are taken to hold."""
        old, new = self(rewrite.left), self(rewrite.right)
        wrong: Mask = ~old.poison & (new.poison | (old.bits != new.bits))
        return wrong

    def _evaluate(self, node: Expr) -> Values:
        result = self.widths(node.bits)
        if node.op == "literal":
            if result is (own := exact_width(node.bits)):
                return Values(array(node.value))
            # As in the text of a rule, it keeps its sign at another width, and matches only where it fits.
            number = to_signed(node.value, node.bits)
            fits = array(-number) <= result.sign if number < 0 else array(number) <= result.mask
            return Values(compute("sext", [array(node.value)], own, result), ~fits)
        source = self.widths(node.args[-1].bits)
        if node.op in MEASURES:
            measure = _MEANINGS[node.op](source).view(np.uint64)
            return Values(measure & result.mask, measure > result.mask)
        operands = [self(arg) for arg in node.args]
        args = [each.bits for each in operands]
        bits = compute(node.op, args, source, result)
        if node.op == "select":
            test, first, second = operands
            return Values(bits, test.poison | np.where(test.bits, first.poison, second.poison))
        ways = [*(each.poison for each in operands), *_poison(node, args, bits, source, result)]
        return Values(bits, reduce(np.logical_or, ways))
