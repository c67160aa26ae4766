"""What place programs mean, in plain Python. It shares no code with irnb.

Memory is made of cells, one for each scalar, and an aggregate is a list. So a slice is a Python
slice, and a pointer is the cell or list itself. A value is a number, a `Reference` or a tuple.
"""

import math
import operator
from dataclasses import dataclass

import numpy as np

INTEGERS = [f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64)]
FLOATS = {"f32": np.float32, "f64": np.float64}
COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_PLAIN = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}


@dataclass(frozen=True)
class Array:
    element: object
    length: int

    def __str__(self):
        return f"[{self.element}; {self.length}]"


@dataclass(frozen=True)
class Struct:
    name: str
    fields: tuple  # of (name, type, width or None)

    def __str__(self):
        return self.name


@dataclass(frozen=True)
class Pointer:
    pointee: object

    def __str__(self):
        return f"*{self.pointee}"


@dataclass
class Reference:
    target: object


@dataclass
class Cell:
    type: object
    width: int | None = None
    value: object = None


class Stop(Exception):  # noqa: N818
    """A trap, or a break, continue or return."""

    def __init__(self, why, value=None):
        self.why, self.value = why, value


def allocate(type_, width=None):
    if isinstance(type_, Array):
        return [allocate(type_.element) for _ in range(type_.length)]
    if isinstance(type_, Struct):
        return [allocate(member, bits) for _, member, bits in type_.fields]
    return Cell(type_, width)


def read(memory):
    return tuple(map(read, memory)) if isinstance(memory, list) else memory.value


def write(memory, value):
    if isinstance(memory, list):
        for part, member in zip(memory, value, strict=True):
            write(part, member)
    else:
        memory.value = (
            wrap(value, memory.type, memory.width) if memory.width and memory.type != "bool" else value
        )
    return memory


def wrap(number, type_, bits=None):
    bits = bits or int(type_[1:])
    number %= 1 << bits
    return number - (1 << bits) if type_[0] == "i" and number >> (bits - 1) else number


def limits(type_):
    bits = int(type_[1:])
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if type_[0] == "i" else (0, (1 << bits) - 1)


def operate(symbol, type_, a, b):
    if type_ in FLOATS:
        with np.errstate(all="ignore"):
            return {**_PLAIN, "/": operator.truediv, "%": np.fmod}[symbol](a, b)
    if type_ == "bool":
        return _PLAIN[symbol](a, b)
    if symbol in ("<<", ">>"):
        count = b % int(type_[1:])
        return wrap(a << count if symbol == "<<" else a >> count, type_)
    if symbol in ("/", "%"):
        if b == 0:
            raise Stop("division by zero")
        quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
        return wrap(quotient if symbol == "/" else a - quotient * b, type_)
    return wrap(_PLAIN[symbol](a, b), type_)


def convert(value, source, target):
    if target in FLOATS:
        exact = value if source in FLOATS else (np.int64 if source[0] == "i" else np.uint64)(value)
        with np.errstate(all="ignore"):
            return exact.astype(FLOATS[target])
    if source not in FLOATS:
        return wrap(int(value), target)
    least, most = limits(target)
    return 0 if math.isnan(value) else int(max(least, min(most, float(value))))
