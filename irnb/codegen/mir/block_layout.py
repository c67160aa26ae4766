"""Block layout: the order in which blocks are emitted, so that common edges fall through."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Final

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import MBlock, MFunction, MInstr, Slot, Where
from irnb.codegen.mir.placement import place_blocks, unalign_inner_joins, weigh_edge_blocks

_MAX_COPIED: Final = 5  # instructions, to save a jump
_MAX_DISPATCH: Final = 14  # the same, where they end in a jump through a table
_WORTH_A_COPY: Final = 1 / 400  # of the runs of a dispatch
_WORTH_A_RETURN: Final = 0.1  # of the function's entries


def order_blocks(func: MFunction) -> list[MBlock]:
    """The blocks that are left once jumps to jumps are gone, in their final order."""
    moves = _Moves()
    for block in func.blocks:
        moves.drop_repeated(block)
    weigh_edge_blocks(func.blocks)
    order = place_blocks(_thread_jumps(_place_edge_blocks(func.blocks)))
    order = _duplicate_tails(order)
    unalign_inner_joins(order)
    return order


class _Moves:
    def __init__(self) -> None:
        self.same: dict[Where, Where] = {}  # what each register was last given, while both are unchanged

    def drop_repeated(self, block: MBlock) -> None:
        """Drop the moves that change nothing, also where the first of two came just before a branch."""
        same = self.same = {}
        if block.instrs[0].op is mir.COPY and len(block.preds) == 1:
            *before, last = block.preds[0].instrs[-_MAX_COPIED:]
            for instr in before if last.op is mir.BRANCH else ():
                if instr.op is mir.COPY:
                    self._repeats(instr)
                else:
                    same.clear()
        kept = []
        for instr in block.instrs:
            if instr.op is mir.COPY:
                if self._repeats(instr):
                    continue
            elif same and instr.op.writes_memory:  # as a call does
                same.clear()
            elif same:
                for operand in instr.regs:
                    if operand.role >= mir.DEF:
                        self._forget(operand.where)
            kept.append(instr)
        block.instrs = kept

    def _repeats(self, move: MInstr) -> bool:
        same, destination, source = self.same, move.regs[0].where, move.regs[1].where
        if destination == source:
            return True
        if same:
            if same.get(destination) == source or same.get(source) == destination:
                return True
            self._forget(destination)
        if _is_integer(destination) and (_is_integer(source) or not isinstance(source, int)):
            same[destination] = source
        elif isinstance(destination, Slot) and _is_integer(source):
            same[source] = destination
        else:  # it may go through the scratch register
            same.clear()
        return False

    def _forget(self, place: Where) -> None:
        self.same.pop(place, None)
        if place in self.same.values():
            for register in [r for r, held in self.same.items() if held == place]:
                del self.same[register]


def _is_integer(where: Where) -> bool:
    return isinstance(where, int) and where < mir.FIRST_FLOAT


def _place_edge_blocks(blocks: list[MBlock]) -> list[MBlock]:
    """The allocator leaves its blocks of moves at the end. Each goes beside its source."""
    after: dict[MBlock | None, list[MBlock]] = defaultdict(list)
    for block in blocks:
        after[block.edge_from].append(block)
    return [each for block in after[None] for each in (block, *after[block])]


def _thread_jumps(order: list[MBlock]) -> list[MBlock]:
    onward: dict[MBlock, MBlock] = {}

    def final(block: MBlock) -> MBlock:
        while block in onward:
            block = onward[block]
        return block

    for block in reversed(order[1:]):
        if block.instrs[0].op == mir.JUMP and (target := final(block.succs[0])) is not block:
            onward[block] = target
    order = [block for block in order if block not in onward]
    for block in order:
        if not onward.keys().isdisjoint(block.succs):
            block.succs = [final(succ) for succ in block.succs]
    return order


def _duplicate_tails(order: list[MBlock]) -> list[MBlock]:
    """A jump that cannot fall through gives way to a copy of its target, if that is short.

    So each case of an interpreter's loop ends in a dispatch of its own, which the CPU predicts apart.
    """
    following = dict(itertools.pairwise(order))
    arrivals = Counter([succ for block in order for succ in block.succs])
    result = []
    for block in order:
        result.append(block)
        if block.instrs[-1].op is not mir.JUMP:
            continue
        target = block.succs[0]
        if (
            target in (block, following.get(block))
            or arrivals[target] < 2
            or len(target.instrs) > _MAX_DISPATCH
        ):
            continue
        table = next((succ for succ in target.succs if succ.instrs[-1].op is mir.TABLE), None)
        if _is_worth_copying(block, target, table):
            arrivals[target] -= 1
            block.instrs[-1:], block.succs = target.instrs, target.succs[:]
            if table and block.instrs[-1].op is mir.BRANCH and len(table.instrs) <= _MAX_COPIED:
                own = replace(table, instrs=table.instrs[:], succs=table.succs[:], frequency=block.frequency)
                block.succs = [own if succ is table else succ for succ in block.succs]
                result.append(own)
    return result


def _is_worth_copying(block: MBlock, target: MBlock, table: MBlock | None) -> bool:
    """`table` is the target's successor, if the target only checks the index for that."""
    last = target.instrs[-1].op
    if block.has_frame != target.has_frame or any(i.op in (mir.CALL, mir.PROLOGUE) for i in target.instrs):
        return False
    if last is mir.TABLE or (last is mir.BRANCH and table is not None):
        return target.loop is not None and block.frequency >= _WORTH_A_COPY * target.frequency
    if len(target.instrs) > _MAX_COPIED:
        return False
    return (
        block.loop is not None
        if last is mir.BRANCH
        else last is mir.RETURN and block.frequency >= _WORTH_A_RETURN
    )
