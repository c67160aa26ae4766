"""Lines of Bril, and the integer operations that Bril lacks, built from those that it has.

An integer of fewer than 64 bits is kept zero-extended in an `int`.
"""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from irnb.frontend.bril.checks import BINARY
from irnb.ir.values import to_signed
from irnb.support.names import Namer


class Names:
    """A different name for each thing, as close to its own as Bril's text allows."""

    def __init__(self) -> None:
        self._given: dict[Hashable, str] = {}
        self._namer = Namer()

    def of(self, thing: Hashable, hint: str) -> str:
        if thing not in self._given:
            self._given[thing] = self.fresh(hint)
        return self._given[thing]

    def fresh(self, hint: str) -> str:
        return self._namer.claim(re.sub(r"^(?![A-Za-z_%])", "v", re.sub(r"[^A-Za-z0-9_%.]", "_", hint)))


class Emitter:
    """Each method takes and gives the names of variables. A Python int stands for a constant."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names = Names()

    def effect(self, *words: str) -> None:
        self.lines.append(f"  {' '.join(words)};")

    def label(self, name: str) -> None:
        self.lines.append(f"{name}:")

    def assign(self, dest: str, type_: str, op: str, *args: str | int) -> str:
        words = [self.integer(arg) if isinstance(arg, int) else arg for arg in args]
        self.effect(f"{dest}: {type_} =", op, *words)
        return dest

    def value(self, type_: str, op: str, *args: str | int) -> str:
        return self.assign(self.names.fresh("t"), type_, op, *args)

    def binary(self, op: str, left: str | int, right: str | int) -> str:
        return self.value(BINARY[op].result, op, left, right)

    def negation(self, condition: str) -> str:
        return self.value("bool", "not", condition)

    def integer(self, number: int) -> str:
        """Bril's interpreter reads numbers as JavaScript does, so a large one is built from halves."""
        number = to_signed(number % 2**64, 64)
        if abs(number) <= 2**53:
            return self.value("int", "const", str(number))
        return self.binary("add", self.binary("mul", number >> 32, 2**32), number % 2**32)

    def real(self, number: float) -> str:
        if math.isfinite(number):
            return self.value("float", "const", repr(number))
        dividend = 0.0 if math.isnan(number) else math.copysign(1.0, number)
        return self.binary("fdiv", self.real(dividend), self.real(0.0))

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        then, after = "." + self.names.fresh("then"), "." + self.names.fresh("after")
        self.effect("br", condition, then, after)
        self.label(then)
        yield
        self.label(after)

    @contextmanager
    def repeat(self, count: str | int) -> Iterator[str]:
        index, head = self.integer(0), "." + self.names.fresh("repeat")
        self.label(head)
        with self.when(self.binary("lt", index, count)):
            yield index
            self.assign(index, "int", "add", index, 1)
            self.effect("jmp", head)

    def select(self, type_: str, condition: str, first: str | int, second: str | int) -> str:
        result = self.value(type_, "id", second)
        with self.when(condition):
            self.assign(result, type_, "id", first)
        return result

    def shift_right(self, x: str, count: int) -> str:
        """With the sign. `div` rounds towards zero, so a negative number is complemented around it."""
        sign = self.select("int", self.binary("lt", x, 0), -1, 0)
        if count >= 63:
            return sign
        return self.binary("add", self.binary("div", self.binary("sub", x, sign), 1 << count), sign)

    def low_bits(self, x: str, width: int) -> str:
        if width >= 64:
            return x
        return self.binary("sub", x, self.binary("mul", self.shift_right(x, width), 1 << width))

    def shift_right_logical(self, x: str, count: int) -> str:
        return self.low_bits(self.shift_right(x, count), 64 - count)

    def signed(self, x: str, width: int) -> str:
        if width >= 64:
            return x
        return self.select(
            "int", self.binary("gt", x, (1 << width - 1) - 1), self.binary("sub", x, 1 << width), x
        )

    def unsigned_order(self, x: str) -> str:
        """A number whose signed order is the unsigned order of `x`."""
        return self.binary("add", x, 2**63)

    def bitwise_and(self, x: str, y: str) -> str:
        """Bit by bit from the top, where `lt` can see it."""
        x, y, result = self.value("int", "id", x), self.value("int", "id", y), self.integer(0)
        with self.repeat(64):
            self.assign(result, "int", "add", result, result)
            with self.when(self.binary("and", self.binary("lt", x, 0), self.binary("lt", y, 0))):
                self.assign(result, "int", "add", result, 1)
            self.assign(x, "int", "add", x, x)
            self.assign(y, "int", "add", y, y)
        return result

    def high_product(self, x: str, y: str, is_signed: bool) -> str:
        """The upper half of a 128-bit product, by long multiplication (Hacker's Delight, 8-2)."""
        top = self.shift_right if is_signed else self.shift_right_logical
        x0, x1, y0, y1 = self.low_bits(x, 32), top(x, 32), self.low_bits(y, 32), top(y, 32)
        carry = self.shift_right_logical(self.binary("mul", x0, y0), 32)
        first = self.binary("add", self.binary("mul", x1, y0), carry)
        second = self.binary("add", self.binary("mul", x0, y1), self.low_bits(first, 32))
        return self.binary(
            "add", self.binary("mul", x1, y1), self.binary("add", top(first, 32), top(second, 32))
        )

    def unsigned_quotient(self, x: str, y: str) -> str:
        """From a signed division of half of `x`, which is at most one too small (Hacker's Delight, 9-3)."""
        half = self.binary("div", self.shift_right_logical(x, 1), y)
        guess = self.select("int", self.binary("lt", y, 0), 0, self.binary("mul", half, 2))
        rest = self.binary("sub", x, self.binary("mul", guess, y))
        short = self.binary("ge", self.unsigned_order(rest), self.unsigned_order(y))
        return self.select("int", short, self.binary("add", guess, 1), guess)
