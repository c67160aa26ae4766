"""What is known of integers: their ranges and their bits. Each fact holds unless the value is poison."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TypeVar

from irnb.analysis.bit_transfers import KnownBits
from irnb.analysis.intervals import Range, full
from irnb.analysis.known_bits import KnownBitsAnalysis
from irnb.analysis.queries.base import FunctionFacts, NoFactError, with_definitions
from irnb.analysis.ranges import value_ranges
from irnb.ir import ops
from irnb.ir.checks.dominance import dominator_tree
from irnb.ir.function import Block, Function, analysis
from irnb.ir.instructions import Instr
from irnb.ir.types import IntType
from irnb.ir.values import Reg, Value
from irnb.support.diagnostics import Error
from irnb.support.names import spell

_Fact = TypeVar("_Fact")


class _ByInteger(FunctionFacts, Mapping[Value, _Fact]):
    """A mapping from the function's integer registers. It answers for constants too."""

    def __init__(self, func: Function) -> None:
        super().__init__(with_definitions(func, self.title))

    def __iter__(self) -> Iterator[Reg]:
        results = [instr.result for instr in self.function.instructions() if instr.result]
        return (reg for reg in [*self.function.params, *results] if isinstance(reg.type, IntType))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _integer(self, value: Value) -> Value:
        func = with_definitions(self.function, self.title)
        if not isinstance(value, Value) or not isinstance(value.type, IntType):
            hint = "give its result" if isinstance(value, Instr) else ""
            raise NoFactError(f"{self.title} are known only of integer values, and not of {value}", hint=hint)
        is_defined = value.instr is not None and value.instr.func is func and not value.instr.erased
        if isinstance(value, Reg) and not is_defined and value not in func.params:
            raise NoFactError(f"{value} is not defined in @{spell(func.name)}")
        return value


class Ranges(_ByInteger[Range]):
    title = "ranges"

    def __getitem__(self, value: Value) -> Range:
        instr = self._integer(value).instr
        return value_ranges(self.function).at(value, instr.block if instr else None)

    def at(self, value: Value, block: Block) -> Range:
        """The range within a block, which the branches that lead there may narrow."""
        return value_ranges(self.function).at(self._visible(value, block), block)

    def decide(self, opcode: str, a: Value, b: Value, block: Block) -> bool | None:
        """The outcome of a comparison such as "slt" within a block, or None if it is not certain."""
        op = ops.TABLE.get(opcode)
        if op is None or op not in ops.INT_COMPARISONS:
            hint = "there are " + ", ".join(sorted(each.name for each in ops.INT_COMPARISONS))
            raise Error(f"{opcode} is not a comparison of integers", hint=hint)
        if self._visible(a, block).type is not self._visible(b, block).type:
            raise Error(f"{a} is {a.type} and {b} is {b.type}, so they cannot be compared")
        return value_ranges(self.function).decide(op, a, b, block)

    def notes(self) -> dict[Block | Instr, str]:
        known = [(reg.instr, self[reg]) for reg in self]
        return {instr: str(range_) for instr, range_ in known if instr and range_ != full(range_.bits)}

    def _visible(self, value: Value, block: Block) -> Value:
        instr, block = self._integer(value).instr, self._block(block)
        if instr and instr.block and not dominator_tree(self.function).dominates(instr.block, block):
            raise Error(f"{value} has no range in {block}, which its definition does not dominate")
        return value


class Bits(_ByInteger[KnownBits]):
    title = "known bits"

    def __getitem__(self, value: Value) -> KnownBits:
        return _bits_so_far(self.function).of(self._integer(value))

    def notes(self) -> dict[Block | Instr, str]:
        known = [(reg.instr, self[reg]) for reg in self]
        return {instr: repr(bits) for instr, bits in known if instr and bits.zeros | bits.ones}


@analysis
def _bits_so_far(_: Function) -> KnownBitsAnalysis:
    return KnownBitsAnalysis()


def ranges(func: Function) -> Ranges:
    """`ranges(func)[value]` has `smin`, `smax`, `umin` and `umax`."""
    return Ranges(func)


def known_bits(func: Function) -> Bits:
    """`known_bits(func)[value]` has the masks `zeros` and `ones`."""
    return Bits(func)
