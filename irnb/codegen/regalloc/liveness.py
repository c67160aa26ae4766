"""Which virtual registers are live into and out of each block.

Thousands of values may be live across thousands of blocks, so the sets are sparse bit vectors. One
operation then deals with a whole word of registers, and a block shares the words that it does not change.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Final

from irnb.codegen.mir.instructions import DEF, FIRST_VIRTUAL, MBlock, MFunction

_WORD: Final = 1024  # bits


class RegisterSet:
    """Register `n` is bit `n % _WORD` of `words[n // _WORD]`. Words that would be zero are left out."""

    __slots__ = ("words",)

    def __init__(self, registers: Iterable[int] = ()) -> None:
        self.words: dict[int, int] = {}
        for register in registers:
            index = register // _WORD
            self.words[index] = self.words.get(index, 0) | 1 << register % _WORD

    def __len__(self) -> int:
        return sum(map(int.bit_count, self.words.values()))

    def __contains__(self, register: int) -> bool:
        return bool(self.words.get(register // _WORD, 0) >> register % _WORD & 1)

    def __iter__(self) -> Iterator[int]:
        return iter(self.without(RegisterSet()))

    def without(self, other: RegisterSet) -> list[int]:
        found: list[int] = []
        for index, word in self.words.items():
            if rest := word & ~other.words.get(index, 0):
                _add_members(found, index, rest)
        return found

    def shared_with(self, other: RegisterSet) -> list[int]:
        found: list[int] = []
        for index, word in self.words.items():
            if both := word & other.words.get(index, 0):
                _add_members(found, index, both)
        return found

    def add_word(self, index: int, word: int) -> bool:
        """Whether that added any register."""
        known = self.words.get(index, 0)
        merged = known | word if known else word
        if merged == known:
            return False
        self.words[index] = merged
        return True


def _add_members(found: list[int], index: int, word: int) -> None:
    while word:
        bit = word.bit_length() - 1
        found.append(index * _WORD + bit)
        word ^= 1 << bit


def liveness(func: MFunction) -> tuple[dict[MBlock, RegisterSet], dict[MBlock, RegisterSet]]:
    """What is live in, and what is live out. A phi reads its input at the end of the predecessor."""
    sent: dict[MBlock, set[int]] = {block: set() for block in func.blocks}
    for block in func.blocks:
        for phi in block.phis:
            for pred, value in phi.inputs.items():
                if isinstance(value, int):
                    sent[pred].add(value)
    live_in, live_out, defined = {}, {}, {}
    outliving: set[int] = set()
    for block, read in sent.items():
        live_out[block] = RegisterSet(read)
        written = defined[block] = [phi.result for phi in block.phis]
        for instr in block.instrs:
            for operand in instr.regs:
                if operand.id < FIRST_VIRTUAL:
                    continue
                if operand.role >= DEF:
                    written.append(operand.id)
                else:
                    read.add(operand.id)
        read.difference_update(written)
        live_in[block] = RegisterSet(read)
        outliving |= read
    killed = {block: RegisterSet(outliving.intersection(written)).words for block, written in defined.items()}
    # Invariant: what is live into a block that is not pending is live out of its predecessors.
    pending = set(func.blocks)
    while pending:
        for block in reversed(func.blocks):
            if block not in pending:
                continue
            pending.remove(block)
            for pred in block.preds:
                after, before, dead = live_out[pred], live_in[pred], killed[pred]
                for index, word in live_in[block].words.items():
                    if after.add_word(index, word) and before.add_word(
                        index, word & ~dead[index] if index in dead else word
                    ):
                        pending.add(pred)
    return live_in, live_out
