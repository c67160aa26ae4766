"""Which value a variable in memory has at each instruction, without editing the function.

    store $x, %a;  br %c, one, join;  one: store $x, 1;  join: ...
    $x is %a at the branch, 1 at the end of `one`, and a merge in `join`

It answers what `promote` would, for one variable at a time: values merge in the iterated dominance
frontier of the writes (Cytron et al.), and elsewhere come down the dominator tree.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

from irnb.analysis.accesses import READS
from irnb.analysis.variables import is_whole_access
from irnb.ir.checks.dominance import dominator_tree
from irnb.ir.checks.frontiers import frontiers
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr
from irnb.ir.values import Local, Value


class Unknown(Enum):
    UNSET = "nothing has written it"
    OPAQUE = "it is written in parts, or through a pointer"


@dataclass(frozen=True, slots=True)
class Merge:
    """The value that a local has on entry to a block in which different ones meet."""

    local: Local
    block: Block


Reaching: TypeAlias = Value | Merge | Unknown


class ReachingValues:
    def __init__(self, func: Function) -> None:
        self._func = func
        self._order = {instr: number for number, instr in enumerate(func.instructions())}
        self._writes: dict[Local, dict[Block, list[Instr]]] = {}
        self._merges: dict[Local, set[Block]] = {}

    def precedes(self, first: Instr, second: Instr) -> bool:
        """Whether it stands higher in the function's text."""
        return self._order[first] < self._order[second]

    def dominates(self, first: Instr, second: Instr) -> bool:
        if first.block is second.block:
            return self.precedes(first, second)
        return dominator_tree(self._func).dominates(first.parent, second.parent)

    def first_write(self, local: Local) -> Instr | None:
        firsts = (writes[0] for writes in self._writes_of(local).values())
        return min(firsts, key=self._order.__getitem__, default=None)

    def at(self, local: Local, instr: Instr) -> Reaching:
        """Its value just before the instruction runs."""
        writes, idom = self._writes_of(local), dominator_tree(self._func).idom
        block: Block | None = instr.parent
        earlier = [write for write in writes.get(instr.parent, ()) if self.precedes(write, instr)]
        while block is not None and not earlier:
            if block in self._merges[local]:
                return Merge(local, block)
            block = idom[block.id]
            earlier = writes.get(block, []) if block else []
        if not earlier:
            return Unknown.UNSET
        return earlier[-1].args[1] if is_plain(local) else Unknown.OPAQUE

    def through_reads(self, value: Reaching) -> Reaching:
        """What a read of another plain local gives is that local's value."""
        while isinstance(value, Value) and (read := value.instr) is not None and read.op in READS:
            if not (isinstance(local := read.args[0], Local) and is_plain(local)):
                break
            value = self.at(local, read)
        return value

    def _writes_of(self, local: Local) -> dict[Block, list[Instr]]:
        """Whatever is given the local's address counts as a write."""
        if local not in self._writes:
            writes = self._writes[local] = {}
            for user in sorted(local.uses, key=self._order.__getitem__):
                if user.op not in READS:
                    writes.setdefault(user.parent, []).append(user)
            merges, pending = set[Block](), list(writes)
            while pending:
                fresh = set(frontiers(self._func)[pending.pop().id]) - merges
                merges |= fresh
                pending += fresh
            self._merges[local] = merges
        return self._writes[local]


def is_plain(local: Local) -> bool:
    """Whether it is a scalar that is only ever read and written whole."""
    return bool(local.content.bits) and all(
        count == 1
        and is_whole_access(user)
        and user.args[0] is local
        and (user.type if user.op in READS else user.args[1].type) is local.content
        for user, count in local.uses.items()
    )
