"""Conditions on values that are not constants, such as `nonneg(x)`.

Each is short for a comparison. The rule fires where the known bits of the operands decide that
comparison, and the proof assumes what they then show: that it is true or poison.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final, NamedTuple

from irnb.analysis.bit_transfers import TRANSFERS, KnownBits, transfer
from irnb.analysis.known_bits import KnownBitsAnalysis
from irnb.ir import ops
from irnb.ir.types import IntType, Type
from irnb.ir.values import Value


@dataclass(frozen=True, slots=True)
class Fact:
    """It stands for `comparison(operand, 0)`. With a mask, the operand is cut down to those bits."""

    name: str
    comparison: ops.Op
    help: str
    has_mask: bool = False
    inverts: bool = False


FACTS: Final = {
    fact.name: fact
    for fact in (
        Fact("nonneg", ops.SGE, "x is known not to be negative."),
        Fact("negative", ops.SLT, "x is known to be negative."),
        Fact("nonzero", ops.NE, "x is known not to be zero."),
        Fact("known_zero", ops.EQ, "The bits of x that the mask has are known to be zero.", has_mask=True),
        Fact(
            "known_one",
            ops.EQ,
            "The bits of x that the mask has are known to be one.",
            has_mask=True,
            inverts=True,
        ),
    )
}
ONE_USE: Final = "one_use"
ONE_USE_HELP: Final = "Nothing outside the match reads t. It plays no part in the proof."


class Computation(NamedTuple):
    """One that a condition asks about. It need not be in the program."""

    op: ops.Op
    type: Type
    args: list[Computation | Value]
    flags: int


def known_bits_of(asked: Computation | Value, analysis: KnownBitsAnalysis) -> KnownBits:
    if isinstance(asked, Value):
        return analysis.of(asked)
    if asked.op not in TRANSFERS or not isinstance(asked.args[-1].type, IntType):
        return KnownBits(asked.type.bits)
    args = [known_bits_of(arg, analysis) for arg in asked.args]
    return transfer(asked.op, asked.type.bits, asked.flags, args)
