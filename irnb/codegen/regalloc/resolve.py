"""After the scan: tell each operand its place, and move values where their places change.

Moves on an edge happen at once, and carry the phis too, so this is also SSA destruction. A
spilled bundle is stored either after each definition or each time that it leaves a register,
whichever is expected to run less often.
"""

from __future__ import annotations

import itertools
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, MBlock, MFunction, MInstr, Slot, Where
from irnb.codegen.regalloc.intervals import Bundle, Lifetimes
from irnb.codegen.regalloc.liveness import RegisterSet
from irnb.ir.edit.parallel_copies import sequence
from irnb.passes.vector.pieces import VECTOR_BYTES

_MAX_CHECKED: Final = 256  # values that are live along an edge, if moves are to go before its branch


@dataclass(slots=True)
class _Move:
    """`is_new` when the bundle takes on another value here, as at a phi."""

    bundle: Bundle
    destination: Where
    source: Where
    frequency: float
    is_new: bool = False

    @property
    def stores(self) -> bool:
        return self.destination is self.bundle.slot and self.source is not self.bundle.slot


def resolve(func: MFunction, lifetimes: Lifetimes, bundles: list[Bundle], scratch: int) -> None:
    for bundle in bundles:
        if len(bundle.pieces) == 1:
            for _, operand in bundle.mentions:
                operand.where = bundle.pieces[0].where
        else:
            for position, operand in bundle.mentions:
                operand.where = bundle.where_at(position)
    _Resolver(func, lifetimes, bundles, scratch).run()


class _Resolver:
    def __init__(self, func: MFunction, lifetimes: Lifetimes, bundles: list[Bundle], scratch: int) -> None:
        self.func, self.lifetimes, self.scratch = func, lifetimes, scratch
        self.spare_slots: dict[int, Slot] = {}  # by size
        self.has_early_moves: set[MBlock] = set()
        self.splits = self._split_moves(bundles)
        cuts = sorted([(first, n) for n, bundle in enumerate(bundles) for first in bundle.firsts[1:]])
        self.cuts, self.cut_members = [first for first, _ in cuts], [bundles[n].members for _, n in cuts]
        self.members_before = [0, *itertools.accumulate(map(len, self.cut_members))]
        self.split = RegisterSet(r for bundle in bundles if len(bundle.pieces) > 1 for r in bundle.members)
        self.edges = {
            (pred, succ): moves
            for succ in func.blocks
            for pred in succ.preds
            if (moves := self._edge_moves(pred, succ)) or pred.has_frame != succ.has_frame
        }
        self.stored_early = self._cheaper_at_definitions(bundles)
        # Those whose definitions gain a store, or are dropped.
        self.revised = [b for b in bundles if b in self.stored_early or b.constant is not None]

    def run(self) -> None:
        changed = [
            *self.splits,
            *(at for bundle in self.revised for at, r in bundle.mentions if r.role >= DEF),
        ]
        for block in dict.fromkeys(map(self.lifetimes.block_at, changed)):
            self._rewrite(block)
        added: dict[MBlock, list[MBlock]] = defaultdict(list)
        middles: dict[MBlock, dict[MBlock, MBlock]] = defaultdict(dict)
        for (pred, succ), moves in self.edges.items():
            code = self._sequence(moves)
            if pred.has_frame != succ.has_frame:
                code.insert(0, MInstr(mir.PROLOGUE, (), rule="prologue"))
            elif not code:
                continue
            elif pred.instrs[-1].op == mir.JUMP or self._fits_before_branch(code, pred, succ):
                pred.instrs[-1:-1] = code
                continue
            middle = MBlock(f"to.{succ}", min(pred.frequency, succ.frequency), edge_from=pred)
            middle.instrs, middle.has_frame = [*code, MInstr(mir.JUMP, ())], succ.has_frame
            middle.preds, middle.succs = [pred], [succ]
            middles[pred][succ] = middle
            added[succ].append(middle)
        for pred, through in middles.items():
            pred.succs = [through.get(succ, succ) for succ in pred.succs]
        for succ, arrivals in added.items():
            through = {middle.preds[0]: middle for middle in arrivals}
            succ.preds = [through.get(pred, pred) for pred in succ.preds]
            self.func.blocks += arrivals

    def _fits_before_branch(self, code: list[MInstr], pred: MBlock, succ: MBlock) -> bool:
        """Whether an edge's moves are harmless on the other edge, and cheaper than a block and jump."""
        lifetimes, last = self.lifetimes, pred.instrs[-1]
        if last.op != mir.BRANCH or len(set(pred.succs)) < 2:
            return False
        other = pred.succs[1] if pred.succs[0] is succ else pred.succs[0]
        is_back_edge = lifetimes.start[succ] <= lifetimes.start[pred]
        if not is_back_edge and (len(code) > 3 or len(succ.preds) < 2 or pred.loop not in (None, succ.loop)):
            return False
        if pred in self.has_early_moves or len(lifetimes.live_in[other]) > _MAX_CHECKED:
            return False
        needed = [*lifetimes.live_in[other], *(phi.inputs[pred] for phi in other.phis)]
        kept = {operand.where for operand in last.regs}
        kept.update(
            lifetimes.bundle_of[r].where_at(lifetimes.end[pred] - 1) for r in needed if isinstance(r, int)
        )
        fits = all(isinstance(move.regs[0].where, int) and move.regs[0].where not in kept for move in code)
        if fits:
            self.has_early_moves.add(pred)
        return fits

    def _split_moves(self, bundles: list[Bundle]) -> dict[int, list[_Move]]:
        lifetimes, moves = self.lifetimes, defaultdict(list)
        for bundle in bundles:
            if len(bundle.pieces) == 1:
                continue
            written = sorted(position for position, operand in bundle.mentions if operand.role >= DEF)
            reloaded = -1
            for before, after in itertools.pairwise(bundle.pieces):
                position = after.starts[0]
                block = lifetimes.block_at(position)
                if before.where is bundle.slot and before.ends[-1] == position:
                    reloaded = position
                if before.ends[-1] == position != lifetimes.start[block] and before.where != after.where:
                    is_unchanged = bisect_left(written, reloaded) == bisect_left(written, position)
                    if not (
                        after.where is bundle.slot and reloaded > lifetimes.start[block] and is_unchanged
                    ):
                        moves[position].append(_Move(bundle, after.where, before.where, block.frequency))
        return moves

    def _edge_moves(self, pred: MBlock, succ: MBlock) -> list[_Move]:
        lifetimes, bundle_of = self.lifetimes, self.lifetimes.bundle_of
        if not self.cuts and not succ.phis:
            return []
        leaving, entering = lifetimes.end[pred] - 1, lifetimes.start[succ]
        frequency, moves = min(pred.frequency, succ.frequency), []
        for register in (
            sorted(self._may_move(lifetimes.live_in[succ], leaving, entering)) if self.cuts else ()
        ):
            bundle = bundle_of[register]
            destination, source = bundle.where_at(entering), bundle.where_at(leaving)
            if destination != source:
                moves.append(_Move(bundle, destination, source, frequency))
        for phi in succ.phis:
            bundle, value = bundle_of[phi.result], phi.inputs[pred]
            if value is not None:
                is_new = not isinstance(value, int) or bundle_of[value] is not bundle
                source = bundle_of[value].where_at(leaving) if isinstance(value, int) else value
                destination = bundle.where_at(entering)
                if destination != source or (is_new and bundle.slot is not None):
                    moves.append(_Move(bundle, destination, source, frequency, is_new))
        return moves

    def _may_move(self, live: RegisterSet, leaving: int, entering: int) -> Iterable[int]:
        """Only a bundle that was split between the two ends of an edge can change its place there."""
        first, last = bisect_right(self.cuts, leaving), bisect_right(self.cuts, entering)
        if first == last:
            return ()
        if first > last:
            first, last = last, first
        if self.members_before[last] - self.members_before[first] < len(live):
            return {r for members in self.cut_members[first:last] for r in members if r in live}
        return live.shared_with(self.split)

    def _cheaper_at_definitions(self, bundles: list[Bundle]) -> set[Bundle]:
        """The bundles whose slot is to be kept up to date all the time."""
        saving = {
            bundle: 0.0
            for bundle in bundles
            if bundle.slot is not None and bundle.firsts[0] >= self.lifetimes.frame_start
        }
        for bundle in saving:
            for position, operand in bundle.mentions:
                if operand.role >= DEF and operand.where is not bundle.slot:
                    saving[bundle] -= self.lifetimes.block_at(position).frequency
        for moves in (*self.splits.values(), *self.edges.values()):
            for move in moves:
                if move.bundle in saving and move.stores != move.is_new:
                    is_current = move.is_new and move.destination is move.bundle.slot
                    saving[move.bundle] += 0 if is_current else move.frequency * (1 if move.stores else -1)
        return {bundle for bundle, saved in saving.items() if saved >= 0}

    def _rewrite(self, block: MBlock) -> None:
        code, position, bundle_of = [], self.lifetimes.start[block], self.lifetimes.bundle_of
        unread: dict[Where, MInstr] = {}  # for a slot, the store that nothing has read yet
        needless: set[MInstr] = set()
        for instr in block.instrs:
            position += 2
            if position in self.splits or position + 1 in self.splits:
                for at in (position, position + 1):  # the second stores an operand that the result overwrites
                    code += self._sequence(self.splits.get(at, []))
                unread.clear()
            if instr.op != mir.COPY or isinstance(instr.regs[0].where, int | Slot):
                code.append(instr)  # else it would make a constant that nobody keeps
            for operand in instr.regs if unread else ():
                unread.pop(operand.where, None)
            for operand in instr.regs if self.stored_early else ():
                if operand.role >= DEF and (bundle := bundle_of.get(operand.id)) in self.stored_early:
                    assert bundle is not None and bundle.slot is not None
                    if operand.where is not bundle.slot:
                        code.append(store := _move(bundle.slot, operand.where, self._size(bundle)))
                        store.origin = instr.origin
                        if bundle.slot in unread:
                            needless.add(unread[bundle.slot])
                        unread[bundle.slot] = store
        block.instrs = [instr for instr in code if instr not in needless] if needless else code

    def _sequence(self, moves: list[_Move]) -> list[MInstr]:
        copies: dict[Where, Where] = {}
        sizes: dict[Where, int] = {}  # of what each destination is given
        for move in moves:
            slot, is_early = move.bundle.slot, move.bundle in self.stored_early
            if isinstance(move.destination, int) or (slot is not None and not is_early):
                copies[move.destination], sizes[move.destination] = move.source, self._size(move.bundle)
            if slot is not None and is_early and move.is_new:
                copies[slot], sizes[slot] = move.source, self._size(move.bundle)
        # The scratch register carries a value from slot to slot, and cannot also hold a cycle's.
        is_busy = any(isinstance(a, Slot) and isinstance(b, Slot) and a is not b for a, b in copies.items())

        def spare(kept: Where) -> Where:
            size = max(sizes[destination] for destination, source in copies.items() if source == kept)
            return self._spare_slot(size) if is_busy or size == VECTOR_BYTES else self.scratch

        return [
            _move(destination, source, sizes.get(destination) or _capacity(destination))
            for destination, source in sequence(copies, spare)
        ]

    def _size(self, bundle: Bundle) -> int:
        """That of its moves, where 8 stands for any scalar."""
        return VECTOR_BYTES if bundle.members[0] in self.func.vectors else 8

    def _spare_slot(self, size: int) -> Slot:
        if size not in self.spare_slots:
            self.spare_slots[size] = self.func.new_slot(size, size, "cycle")
        return self.spare_slots[size]


def _capacity(spare: Where) -> int:
    return spare.size if isinstance(spare, Slot) else 8


def _move(destination: Where, source: Where, size: int) -> MInstr:
    rule = "move" if isinstance(source, int) else "reload" if isinstance(source, Slot) else "constant"
    return MInstr(
        mir.COPY,
        [mir.at(destination, DEF, size), mir.at(source, size=size)],
        None,
        "spill" if isinstance(destination, Slot) else rule,
    )
