"""Which registers may still be read, at the start and end of each block.

A phi reads its input at the end of that predecessor, and defines its register on the edge: the
input is live out of the predecessor, and neither is live into the phi's block on its account.
In the sea form a use of a floating node counts as a use of the pinned values behind it.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable

from irnb.analysis.dataflow import solve
from irnb.ir.checks.dominance import floating_behind
from irnb.ir.function import Block, Function, analysis
from irnb.ir.instructions import Instr, Phi
from irnb.ir.values import Reg, Value


class Liveness:
    def __init__(self, func: Function) -> None:
        self._regs: list[Reg] = []
        self._bit: dict[Value, int] = {}
        exposed, self._on_edges = {}, {}
        defined: dict[Block, set[Value | None]] = {}
        for block in func.blocks:
            written = defined[block] = set()
            seen: set[Instr] = set()
            exposed[block] = 0
            for instr in block.instrs:
                if not isinstance(instr, Phi):
                    reads = _registers_behind(instr.args, seen)
                    exposed[block] |= self._bits(reg for reg in reads if reg not in written)
                written.add(instr.result)
            sent = [phi.input(block) for succ in block.succs for phi in succ.phis]
            self._on_edges[block] = self._bits(_registers_behind(sent, set()))
        killed = {
            block: sum(self._bit.get(reg, 0) for reg in written if reg is not None)
            for block, written in defined.items()
        }

        def transfer(block: Block, out: int) -> int:
            return (out | self._on_edges[block]) & ~killed[block] | exposed[block]

        self._solution = solve(func, 0, operator.or_, transfer, 0, backward=True)

    def live_in(self, block: Block) -> list[Reg]:
        return self._members(self._solution.start.get(block, 0))

    def live_out(self, block: Block) -> list[Reg]:
        return self._members(self._solution.end.get(block, 0) | self._on_edges[block])

    def _bits(self, regs: Iterable[Reg]) -> int:
        bits = 0
        for reg in regs:
            if reg not in self._bit:
                self._bit[reg] = 1 << len(self._regs)
                self._regs.append(reg)
            bits |= self._bit[reg]
        return bits

    def _members(self, bits: int) -> list[Reg]:
        return [self._regs[n] for n, digit in enumerate(bin(bits)[:1:-1]) if digit == "1"]


def _registers_behind(values: list[Value], seen: set[Instr]) -> list[Reg]:
    reads = values + [arg for node in floating_behind(values, seen) for arg in node.args]
    return [v for v in reads if isinstance(v, Reg) and (v.instr is None or v.instr.block)]


@analysis
def liveness(func: Function) -> Liveness:
    return Liveness(func)
