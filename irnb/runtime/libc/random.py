"""rand, random and drand48, which give the numbers that glibc's do."""

from __future__ import annotations

from collections import deque

from irnb.ir.types import I32
from irnb.ir.values import to_signed
from irnb.runtime.libc.table import export
from irnb.runtime.process import Process

_MODULUS = (1 << 31) - 1


class _Additive:
    """Each number is the sum of the third and the thirty-first before it."""

    def __init__(self, _: Process) -> None:
        self.seed(1)

    def seed(self, seed: int) -> None:
        words = [seed or 1]
        for _ in range(30):
            words.append(words[-1] * 16807 % _MODULUS)
        self.recent = deque(words + words[:3], maxlen=31)
        for _ in range(310):
            self.next()

    def next(self) -> int:
        recent = self.recent
        recent.append((recent[0] + recent[-3]) & I32.mask)
        return recent[-1] >> 1


class _Congruential:
    def __init__(self, _: Process) -> None:
        self.state = 0

    def seed(self, seed: int) -> None:
        self.state = (seed & I32.mask) << 16 | 0x330E

    def next(self) -> int:
        self.state = (self.state * 0x5DEECE66D + 11) % (1 << 48)
        return self.state


@export("rand_r", "ptr")
def rand_r(process: Process, cell: int) -> int:
    state, result = process.load_integer(cell, I32), 0
    for bits in (11, 10, 10):
        state = (state * 1103515245 + 12345) & I32.mask
        result = result << bits | (state >> 16) % (1 << bits)
    process.store(cell, I32, state)
    return result


export("rand random", "")(lambda process: process.state(_Additive).next())
export("srand srandom", "i32")(lambda process, seed: process.state(_Additive).seed(seed))
export("srand48", "long")(lambda process, seed: process.state(_Congruential).seed(seed))
export("drand48", "")(lambda process: process.state(_Congruential).next() / (1 << 48))
export("lrand48", "")(lambda process: process.state(_Congruential).next() >> 17)
export("mrand48", "")(lambda process: to_signed(process.state(_Congruential).next() >> 16, 32))
