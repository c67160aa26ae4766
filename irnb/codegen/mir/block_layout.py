"""Block layout: the order in which blocks are emitted, so that common edges fall through."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import MBlock, MFunction, MInstr, Where
from irnb.codegen.mir.placement import place_blocks, unalign_inner_joins, weigh_edge_blocks

_MAX_COPIED = 5


def order_blocks(func: MFunction, by_weights: bool = False) -> list[MBlock]:
    """The blocks that are left once jumps to jumps are gone, in their final order.

    Without branch weights, that stays close to the order of the source.
    """
    for block in func.blocks:
        _drop_repeated_moves(block)
    if by_weights:
        weigh_edge_blocks(func.blocks)
        order = place_blocks(_thread_jumps(_place_edge_blocks(func.blocks)))
        _copy_small_targets(order)
        unalign_inner_joins(order)
        return order
    order = _thread_jumps(_place_edge_blocks(func.blocks))
    order = _pull_up_exits(_rotate_loops(order))
    _copy_small_targets(order)
    return order


def _drop_repeated_moves(block: MBlock) -> None:
    """Within a run of moves, also one that a branch interrupts, drop those that change nothing."""
    same: dict[Where, Where] = {}  # what each register was last given, while both are unchanged

    def repeats(move: MInstr) -> bool:
        destination, source = move.regs[0].where, move.regs[1].where
        if destination == source or same.get(destination) == source or same.get(source) == destination:
            return True
        for register in [r for r, held in same.items() if destination in (r, held)]:
            del same[register]
        if _is_integer(destination) and (_is_integer(source) or not isinstance(source, int)):
            same[destination] = source
        else:  # it may go through the scratch register
            same.clear()
        return False

    if block.instrs[0].op == mir.COPY and len(block.preds) == 1:
        *before, last = block.preds[0].instrs[-_MAX_COPIED:]
        for instr in before if last.op == mir.BRANCH else ():
            if instr.op == mir.COPY:
                repeats(instr)
            else:
                same.clear()
    kept = []
    for instr in block.instrs:
        if instr.op != mir.COPY:
            same.clear()
        elif repeats(instr):
            continue
        kept.append(instr)
    block.instrs = kept


def _is_integer(where: Where) -> bool:
    return isinstance(where, int) and where < mir.FIRST_FLOAT


def _place_edge_blocks(blocks: list[MBlock]) -> list[MBlock]:
    """A block of moves goes where it takes no extra jump: by its source, or else by its target."""
    own = [block for block in blocks if block.edge_from is None]
    rank = {block: n for n, block in enumerate(own)}
    before: dict[MBlock, list[MBlock]] = defaultdict(list)
    after: dict[MBlock, list[MBlock]] = defaultdict(list)
    far = []
    for middle in blocks[len(own) :]:
        source, target = middle.preds[0], middle.succs[0]
        previous = own[rank[target] - 1]
        falls_in = target in previous.succs or before[target]
        if rank[target] == rank[source] + 1:
            after[source].append(middle)
        elif not falls_in or (rank[target] <= rank[source] and not before[target]):
            before[target].append(middle)
        else:
            far.append(middle)
    return [*(each for block in own for each in (*before[block], block, *after[block])), *far]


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
        block.succs = [final(succ) for succ in block.succs]
    return order


def _rotate_loops(order: list[MBlock]) -> list[MBlock]:
    """Put a header that tests for the exit after its latch, which then needs no jump."""
    rank = {block: n for n, block in enumerate(order)}
    header_after: dict[MBlock, MBlock] = {}
    moved = {order[0]: False}  # the entry stays first
    latches: dict[MBlock, list[MBlock]] = defaultdict(list)
    for block in order:
        for succ in block.succs:
            if rank[succ] <= rank[block] and block.edge_from is None:
                latches[succ].append(block)
    for latch in order:
        if latch.instrs[-1].op != mir.JUMP or rank[header := latch.succs[0]] >= rank[latch]:
            continue
        inside = [rank[header] < rank[succ] <= rank[latch] for succ in header.succs]
        is_last = header.loop is not None and header.loop.first is header and latches[header] == [latch]
        if header.instrs[-1].op == mir.BRANCH and sorted(inside) == [False, True] and is_last:
            if header not in moved:
                header_after[latch], moved[header] = header, True
    return [
        each for block in order if not moved.get(block) for each in (block, header_after.get(block)) if each
    ]


def _pull_up_exits(order: list[MBlock]) -> list[MBlock]:
    """After a branch that falls into neither successor, put one that returns, if it is free to move."""
    rank = {block: n for n, block in enumerate(order)}
    pulled: dict[MBlock, MBlock] = {}
    taken: set[MBlock] = set()
    for block, following in itertools.pairwise(order):
        if block.instrs[-1].op != mir.BRANCH or following in block.succs or block in taken:
            continue
        for succ in block.succs:
            if rank[succ] > rank[block] and succ not in taken and succ not in order[rank[succ] - 1].succs:
                if not succ.succs and succ.instrs[-1].op != mir.TRAP and block not in pulled:
                    pulled[block] = succ
                    taken.add(succ)
    return [each for block in order if block not in taken for each in (block, pulled.get(block)) if each]


def _copy_small_targets(order: list[MBlock]) -> None:
    """In a loop, a jump to a few instructions that end in a branch gives way to a copy of them."""
    following = dict(itertools.pairwise(order))
    arrivals = Counter(succ for block in order for succ in block.succs)
    for block in order:
        if block.loop is None or block.instrs[-1].op != mir.JUMP:
            continue
        target = block.succs[0]
        if target is not following.get(block) and len(target.instrs) <= _MAX_COPIED and arrivals[target] > 1:
            if target.instrs[-1].op == mir.BRANCH and all(i.op != mir.CALL for i in target.instrs):
                arrivals[target] -= 1
                block.instrs[-1:], block.succs = target.instrs, target.succs[:]
