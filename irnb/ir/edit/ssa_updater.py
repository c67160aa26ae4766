"""Phis for one variable that has several definitions, shared by every pass that builds SSA.

Follows Cytron et al., "Efficiently Computing Static Single Assignment Form and the Control
Dependence Graph", pruned: a phi is made only if a read leads to it. The work for a variable thus
depends on its definitions and reads, and not on how many blocks it is live in.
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
        tree = dominator_tree(func)
        self._idom, self._initial, self._last = tree.idom, initial, last
        self._joins = _joins(func, last, readers) if readers else {}
        self._nearest = tree.nearest_among({*last, *self._joins})
        needed = self._joins_read_by(readers)
        self._phis = {
            block: Cursor(block, block.location).phi(initial.type, name=name)
            for block in self._joins
            if block in needed
        }
        self.phis = list(self._phis.values())
        for block, phi in self._phis.items():
            for pred in block.preds:
                phi.add_input(pred, self.at_end(pred))

    def at_end(self, block: Block) -> Value:
        return self._last[block] if block in self._last else self.at_start(block)

    def at_start(self, block: Block) -> Value:
        """`block` must be one of the readers, or lie on the way to one."""
        if block in self._joins:
            return self._phis[block].reg
        if (source := self._source_above(block)) is None:
            return self._initial
        return self._last[source] if source in self._last else self._phis[source].reg

    def _source_above(self, block: Block) -> Block | None:
        """The nearest writer or join that strictly dominates the block."""
        above = self._idom[block.id]
        return None if above is None else self._nearest(above)

    def _joins_read_by(self, readers: Collection[Block]) -> set[Block]:
        needed: set[Block] = set()
        pending = list(readers) if self._joins else []
        while pending:
            block = pending.pop()
            join = block if block in self._joins else self._source_above(block)
            if join is not None and join not in needed and (join is block or join not in self._last):
                needed.add(join)
                pending += [pred for pred in join.preds if pred not in self._last]
        return needed


def _joins(func: Function, writers: Collection[Block], readers: Collection[Block]) -> dict[Block, None]:
    """The iterated frontier of the writers, or only its part in which the variable is live.

    Either search may run through the whole function where the other ends at once. So they take turns.
    """
    live, limit = None, _first_limit(len(writers) + len(readers))
    while (joins := _iterated_frontier(func, writers, live, limit)) is None:
        live = _live_in(writers, readers, limit)
        limit *= 2
    return joins


def _first_limit(accesses: int) -> int:
    """How many blocks a search may find in its first turn. Few variables need a second."""
    return 32 + 2 * accesses


def _iterated_frontier(
    func: Function, writers: Collection[Block], live: Collection[Block] | None, limit: int
) -> dict[Block, None] | None:
    """None if it has more than `limit` blocks."""
    frontier, pending = frontiers(func), list(writers)
    joins: dict[Block, None] = {}
    while pending and len(joins) <= limit:
        candidates = frontier[(block := pending.pop()).id]
        if len(candidates) > limit:
            if live is None:
                return None
            candidates = [join for join in live if _is_in_frontier(join, block)]
        for join in candidates:
            if join not in joins and (live is None or join in live):
                joins[join] = None
                pending.append(join)
    return None if pending else joins


def _is_in_frontier(join: Block, block: Block) -> bool:
    tree = dominator_tree(block.func)
    if join is not block and tree.dominates(block, join):
        return False
    return any(tree.dominates(block, pred) for pred in join.preds)


def _live_in(writers: Collection[Block], readers: Collection[Block], limit: int) -> dict[Block, None] | None:
    """The blocks that the variable is live into, or None if there are more than `limit`."""
    live, pending = dict.fromkeys(readers), list(readers)
    while pending and len(live) <= limit:
        for pred in pending.pop().preds:
            if pred not in live and pred not in writers:
                live[pred] = None
                pending.append(pred)
    return None if pending else live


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
