"""Numbers that tend to find faults: those at the edges of types and of immediate fields."""

from __future__ import annotations

import math
from random import Random

from irnb.ir.types import FloatType, Type
from irnb.ir.values import Const, const

_SMALL = (0, 0, 1, 1, -1, -1, 2, 2, -2, 3, 4, 5, 7, 8, 9, 10, 16, 100, 255)
_EDGES = (7, 8, 12, 15, 16, 24, 31, 32, 53, 63)
_SPECIAL = (0.0, 0.0, 1.0, 1.0, 2.0, 0.5, 0.1, 3.0, math.inf, math.nan, 5e-324, 1e-45, 3.4e38, 1.7e308)


def interesting(random: Random, type_: Type) -> Const:
    if isinstance(type_, FloatType):
        return const(type_, _real(random))
    return const(type_, _integer(random, type_.bits))


def _integer(random: Random, width: int) -> int:
    sign, nudge = random.choice((1, 1, -1)), random.choice((-1, 0, 0, 1))
    match random.randrange(10):
        case 0 | 1 | 2 | 3:
            return random.choice(_SMALL)
        case 4:
            return (1 << (width - 1)) + nudge
        case 5:
            return sign * (1 << random.randrange(width)) + nudge
        case 6:
            return sign * (1 << min(random.choice(_EDGES), width - 1)) + nudge
        case 7:  # a run of ones, perhaps repeated: AArch64 has immediates for these
            period = random.choice((8, 16, 32, 64, 64))
            run = (1 << random.randrange(1, period)) - 1 << random.randrange(period) & (1 << period) - 1
            return sum(run << shift for shift in range(0, 64, period))
        case 8:
            return sign * random.getrandbits(random.choice((8, 12, 16))) << random.choice((0, 0, 12, 16, 32))
    return random.getrandbits(width)


def _real(random: Random) -> float:
    sign = random.choice((1.0, 1.0, -1.0))
    match random.randrange(5):
        case 0 | 1:
            return math.copysign(random.choice(_SPECIAL), sign)
        case 2:
            return sign * (2.0 ** random.choice(_EDGES) + random.choice((-1, -0.5, 0, 1)))
        case 3:
            return sign * random.randrange(64) / 4
    return sign * math.ldexp(random.random(), random.randrange(-8, 66))
