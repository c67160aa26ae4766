"""Facts by block: liveness, post-dominators and frequencies."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TypeVar

from irnb.analysis import frequency
from irnb.analysis.liveness import liveness as live_registers
from irnb.analysis.postdominators import immediate_post_dominators
from irnb.analysis.queries.base import FunctionFacts
from irnb.ir.edit.arguments import require_placed
from irnb.ir.edit.checked import require_repaired
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.values import Reg
from irnb.support.diagnostics import Error

_Fact = TypeVar("_Fact")


class Liveness(FunctionFacts):
    """A phi reads its input at the end of that predecessor, and defines its register on the edge."""

    title = "liveness"

    def live_in(self, block: Block) -> list[Reg]:
        require_repaired(self.function, self.title)
        return live_registers(self.function).live_in(self._block(block))

    def live_out(self, block: Block) -> list[Reg]:
        require_repaired(self.function, self.title)
        return live_registers(self.function).live_out(self._block(block))

    def live_after(self, instr: Instr) -> list[Reg]:
        """After a phi means after all the phis of its block."""
        block = require_placed(instr, self.title, self.function).parent
        if self.function.form is Form.SEA:
            raise Error("floating instructions have no order to follow", hint='run the pass "gcm" first')
        live: dict[Reg | None, None] = dict.fromkeys(self.live_out(block))
        for later in reversed(block.instrs):
            if later is instr or isinstance(later, Phi):
                break
            live.pop(later.result, None)
            live |= dict.fromkeys(later.uses())
        return [reg for reg in live if reg is not None]

    def notes(self) -> dict[Block | Instr, str]:
        def spelled(regs: list[Reg]) -> str:
            return "{" + ", ".join(sorted(map(str, regs))) + "}"

        return {
            block: f"in {spelled(self.live_in(block))}; out {spelled(self.live_out(block))}"
            for block in self.function.blocks
        }


class _ByBlock(FunctionFacts, Mapping[Block, _Fact]):
    def __iter__(self) -> Iterator[Block]:
        return iter(self.function.blocks[:])

    def __len__(self) -> int:
        return len(self.function.blocks)


class PostDominators(_ByBlock[Block | None]):
    """A mapping from each block to its immediate post-dominator, or to None for the function's exit."""

    title = "post-dominators"

    def __getitem__(self, block: Block) -> Block | None:
        return immediate_post_dominators(self.function)[self._block(block)]

    def post_dominates(self, a: Block, b: Block) -> bool:
        """Whether every path from `b` to an exit passes `a`. A block post-dominates itself."""
        parent = immediate_post_dominators(self.function)
        a, runner = self._block(a), self[b]
        while runner is not None and runner is not a:
            runner = parent[runner]
        return a is b or runner is a

    def notes(self) -> dict[Block | Instr, str]:
        return {block: str(parent or "(exit)") for block, parent in self.items()}


class Frequencies(_ByBlock[float]):
    """A mapping from each block to how often it runs, for each time that the function is entered."""

    title = "frequencies"

    def __getitem__(self, block: Block) -> float:
        return frequency.frequencies(self.function)[self._block(block).id]

    def probability(self, pred: Block, succ: Block) -> float:
        """The chance that `pred` goes on to `succ`."""
        return frequency.probabilities(self._block(pred)).get(self._block(succ), 0.0)

    def notes(self) -> dict[Block | Instr, str]:
        return {block: f"×{often:,.0f}" if often >= 100 else f"×{often:.3g}" for block, often in self.items()}


def liveness(func: Function) -> Liveness:
    """The registers that may still be read: `live_in(block)`, `live_out(block)` and `live_after(instr)`."""
    return Liveness(func)


def post_dominators(func: Function) -> PostDominators:
    """`post_dominators(func)[block]` is the immediate one; `post_dominates(a, b)` asks of any two."""
    return PostDominators(func)


def frequencies(func: Function) -> Frequencies:
    """`frequencies(func)[block]` follows the branches' weights, and guesses where they have none."""
    return Frequencies(func)
