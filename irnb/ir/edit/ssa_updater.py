"""Phis for one variable that has several definitions, shared by every pass that builds SSA.

Follows Cytron et al., "Efficiently Computing Static Single Assignment Form and the Control
Dependence Graph", pruned: a phi goes only where the variable is live.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from irnb.ir.checks.dominance import dominator_tree
from irnb.ir.checks.frontiers import frontiers
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.values import Reg, Value, poison


class Merged:
    """The value of a variable at the start and end of blocks, with the phis that this takes.

    `last` gives the variable's final value in each block that assigns it. `readers` are the
    blocks that read it before assigning it. `initial` is its value where nothing has yet.
    """

    def __init__(
        self,
        func: Function,
        name: str,
        initial: Value,
        last: Mapping[Block, Value],
        readers: Collection[Block],
    ) -> None:
        self._idom = dominator_tree(func).idom
        self._initial, self._last = initial, last
        self._at_start: dict[Block, Value] = {}
        self.phis = [
            Cursor(block, block.location).phi(initial.type, name=name)
            for block in _phi_blocks(func, last, readers)
        ]
        for phi in self.phis:
            self._at_start[phi.parent] = phi.reg
        for phi in self.phis:
            for pred in phi.parent.preds:
                phi.add_input(pred, self.at_end(pred))

    def at_end(self, block: Block) -> Value:
        return self._last[block] if block in self._last else self.at_start(block)

    def at_start(self, block: Block) -> Value:
        path = []
        while (value := self._at_start.get(block)) is None:
            path.append(block)
            above = self._idom[block.id]
            if above is None or above in self._last:
                value = self._initial if above is None else self._last[above]
                break
            block = above
        for passed in path:
            self._at_start[passed] = value
        return value


def _phi_blocks(func: Function, writers: Collection[Block], readers: Collection[Block]) -> list[Block]:
    """The iterated dominance frontier of the writers, wherever the variable is live."""
    frontier = frontiers(func)
    if not any(frontier[writer.id] for writer in writers):
        return []
    live_in, pending = set(readers), list(readers)
    while pending:
        for pred in pending.pop().preds:
            if pred not in live_in and pred not in writers:
                live_in.add(pred)
                pending.append(pred)
    # Where the variable is dead there is no phi, and so no new definition to go on from.
    joins, pending = [], list(writers)
    while pending and live_in:
        for join in filter(live_in.__contains__, frontier[pending.pop().id]):
            live_in.remove(join)
            joins.append(join)
            pending.append(join)
    return joins


def repair(reg: Reg, others: Mapping[Block, Value]) -> None:
    """Restore SSA after code was duplicated, so that `others` also stand for `reg`.

    Each holds from the end of its block. Uses that follow `reg` in its own block stay.
    """
    assert reg.instr is not None
    home = reg.instr.parent
    last = {home: reg, **others}
    on_edges: list[tuple[Phi, Block]] = []
    inside: list[Instr] = []
    for user in reg.uses:
        if isinstance(user, Phi):
            on_edges += [(user, user.blocks[position]) for position in user.positions_of(reg)]
        elif user.block is not home:
            inside.append(user)
    readers = [user.parent for user in inside] + [pred for _, pred in on_edges if pred not in last]
    merged = Merged(home.func, reg.name, poison(reg.type), last, readers)
    for phi, pred in on_edges:
        phi.replace_input(pred, merged.at_end(pred))
    for user in inside:
        user.substitute(reg, merged.at_start(user.parent))
