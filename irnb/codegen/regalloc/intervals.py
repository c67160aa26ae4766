"""Where each register is live, as ranges over numbered instructions.

An instruction reads at an even position and writes at the odd one after it. Each block starts
with a position of its own, at which its phis are defined. Ranges include their start only.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import Final

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import (
    DEF,
    FIRST_VIRTUAL,
    USE,
    Fixed,
    MBlock,
    MFunction,
    R,
    Slot,
    Where,
)
from irnb.codegen.regalloc.liveness import RegisterSet, liveness

NEVER: Final = 1 << 60


@dataclass(slots=True)
class Interval:
    """A stretch of a bundle's life that is spent in one place."""

    starts: list[int]
    ends: list[int]
    where: Where


@dataclass(eq=False, slots=True)
class Span:
    """One range in which a bundle has a register, or asks for one."""

    bundle: Bundle
    start: int
    end: int
    register: int = mir.NO_REGISTER


class Bundle:
    """Virtual registers that are never live together, and share their places and stack slot.

    `required` lists the positions at which it must be in a register, and `hints` are registers,
    physical or virtual, that it would save a move to share. Allocation gives it `spans` in
    registers, and leaves it in memory between them. Together those make its `pieces`.
    """

    __slots__ = (
        *("constant", "ends", "firsts", "hints", "last_register", "members", "mentions"),
        *("pieces", "required", "slot", "spans", "starts"),
    )

    def __init__(self, register: int, constant: Fixed | None) -> None:
        self.members = [register]
        self.constant = constant
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.mentions: list[tuple[int, R]] = []
        self.required: list[int] = []
        self.hints: list[int] = []
        self.spans: list[Span] = []
        self.pieces: list[Interval] = []
        self.firsts: list[int] = []  # where each piece starts
        self.last_register: int | None = None
        self.slot: Slot | None = None

    def next_required(self, position: int) -> int:
        index = bisect_left(self.required, position)
        return self.required[index] if index < len(self.required) else NEVER

    def where_at(self, position: int) -> Where:
        return self.pieces[bisect_right(self.firsts, position) - 1].where


class _Bundles(dict[int, Bundle]):
    """A physical register gets one only when it is mentioned, as few are."""

    def __init__(self, func: MFunction) -> None:
        virtual = range(FIRST_VIRTUAL, len(func.is_float))
        super().__init__({n: Bundle(n, func.constants.get(n)) for n in virtual})

    def __missing__(self, register: int) -> Bundle:
        return self.setdefault(register, Bundle(register, None))


class Lifetimes:
    """`bundle_of` maps each virtual register to its bundle, at first one of its own.

    `fixed` holds the ranges in which instructions claim physical registers, and `calls` the
    positions at which every caller-saved one is lost. Before `frame_start` none is saved yet.
    """

    def __init__(self, func: MFunction) -> None:
        self.start: dict[MBlock, int] = {}
        self.end: dict[MBlock, int] = {}
        position = 0
        for block in func.blocks:
            self.start[block] = position
            position = self.end[block] = position + 2 + 2 * len(block.instrs)
        self.block_starts = list(self.start.values())
        self.blocks = func.blocks[:]
        self.frame_start = next((self.start[block] for block in func.blocks if block.has_frame), 0)
        self.live_in, live_out = liveness(func)
        assert not self.live_in[func.blocks[0]], f"@{func.name} reads a register that nothing has written"
        self.calls: list[int] = []
        self.bundle_of = _Bundles(func)
        live_until: dict[int, int] = {}
        following = RegisterSet()  # what is live into the next block, and so has an open range
        for block in reversed(func.blocks):
            end = self.end[block]
            if following.words != live_out[block].words:
                for register in following.without(live_out[block]):
                    self._close(register, end, live_until.pop(register))
                for register in live_out[block].without(following):
                    live_until[register] = end
            self._add_block(block, live_until)
            following = self.live_in[block]
        assert not live_until, f"@{func.name} reads a register before it is written"
        self.calls.reverse()
        for bundle in self.bundle_of.values():
            bundle.starts.reverse()
            bundle.ends.reverse()
        self.fixed = {n: self.bundle_of.pop(n) for n in list(self.bundle_of) if n < FIRST_VIRTUAL}

    def block_at(self, position: int) -> MBlock:
        return self.blocks[bisect_right(self.block_starts, position) - 1]

    def _close(self, register: int, since: int, until: int) -> None:
        bundle = self.bundle_of[register]
        if bundle.starts and bundle.starts[-1] <= until:
            bundle.starts[-1] = since
        else:
            bundle.starts.append(since)
            bundle.ends.append(until)

    def _add_block(self, block: MBlock, live_until: dict[int, int]) -> None:
        """Walk backwards, so that each bundle's ranges come out in descending order.

        `live_until` holds the ranges that are open. Those that go on from the next block stay so.
        """
        bundle_of, close, start, position = self.bundle_of, self._close, self.start[block], self.end[block]
        claimed_until: dict[int, int] = {}  # the same for physical registers, which never outlive a block
        for instr in reversed(block.instrs):
            position -= 2
            if instr.op is mir.CALL:
                self.calls.append(position + 1)
            reads = []  # which come after the results, since the walk is backwards
            for operand in instr.regs:
                register, role = operand.id, operand.role
                if register < 0:
                    continue
                when = position + 1 if role == DEF else position
                if register >= FIRST_VIRTUAL:
                    bundle, open_until = bundle_of[register], live_until
                    bundle.mentions.append((when, operand))
                    if not operand.flexible:
                        bundle.required.append(when)
                else:
                    open_until = claimed_until
                if role >= DEF:
                    close(register, when, open_until.pop(register, position + 2))
                else:
                    reads.append(operand)
            for operand in reads:
                until = position + (1 if operand.role == USE else 2)
                open_until = live_until if operand.id >= FIRST_VIRTUAL else claimed_until
                if open_until.get(operand.id, 0) < until:
                    open_until[operand.id] = until
        for register, until in claimed_until.items():
            close(register, start, until)
        for phi in block.phis:
            close(phi.result, start, live_until.pop(phi.result, start + 1))
