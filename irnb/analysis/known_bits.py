"""Which bits of each integer are known to be zero or one, in the SSA and sea forms.

    loop: %i = phi [entry: 0], [loop: %next];  %next = add.nsw %i, 4
    =>
    %i is 0?????????????????????????????00, unless it is poison

A question visits only the definitions that lead to its value, and each of those once. Phis are
solved optimistically, as in Wegman and Zadeck's sparse constant propagation, with widening and
one step of narrowing (Cousot and Cousot, 1977).

A fact follows from definitions alone, never from a branch or an `assume`. It therefore holds
wherever its value can be read, which is what a floating node needs.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Final

from irnb.analysis.bit_transfers import TRANSFERS, KnownBits, both, either, exactly, transfer
from irnb.ir import ops
from irnb.ir.checks.dominance import operands_first
from irnb.ir.instructions import Instr
from irnb.ir.types import IntType
from irnb.ir.values import Const, Value

_MAX_WIDENINGS: Final = 5  # of one phi, after which nothing is known of it


class KnownBitsAnalysis:
    """Between calls, each stored fact follows from the facts of its instruction's operands.

    An edit must go through `replace` to keep that true, since a rewrite may drop a flag that facts
    rested on. While phis may still gain inputs, turn `through_phis` off.
    """

    def __init__(self, through_phis: bool = True) -> None:
        self._through_phis = through_phis
        self._seen: set[Instr] = set()
        # None stands for an instruction in a cycle that no value has reached yet.
        self._facts: dict[Instr, KnownBits | None] = {}
        self._widenings: dict[Instr, int] = defaultdict(int)

    def of(self, value: Value) -> KnownBits:
        """What is known of an integer, unless it is poison."""
        if value.instr is not None and value.instr not in self._facts:
            self._solve(operands_first([value], self._is_followed, self._seen))
        return self._so_far(value) or KnownBits(value.type.bits)

    def replace(self, instr: Instr, new: Value) -> None:
        """Replace an instruction, and give up the facts that its replacement does not bear out."""
        facts = self._facts
        affected = [user for user in instr.reg.uses if user in facts and user is not instr] if facts else ()
        instr.replace_with(new)
        for user in affected:
            known = self.of(new)
            self._weaken(user, known if user.op is ops.PHI else self._compute(user))

    def _is_followed(self, instr: Instr) -> bool:
        if instr.op is ops.PHI:
            return self._through_phis and isinstance(instr.type, IntType)
        return instr.op in TRANSFERS and isinstance(instr.args[-1].type, IntType)

    def _solve(self, region: list[Instr]) -> None:
        facts = self._facts
        for instr in region:
            facts[instr] = None
            self._weaken(instr, self._compute(instr))
        for instr in region:
            if facts[instr] is None:
                self._weaken(instr, KnownBits(instr.type.bits))
        if widened := [instr for instr in region if instr in self._widenings]:
            for instr in (*widened, *region):
                old, new = facts[instr], self._compute(instr)
                assert old is not None and new is not None
                facts[instr] = both(old, new)

    def _so_far(self, value: Value) -> KnownBits | None:
        if isinstance(value, Const):
            return exactly(value.type.bits, value.bits)
        if value.instr in self._seen:
            return self._facts.get(value.instr)
        return KnownBits(value.type.bits)

    def _compute(self, instr: Instr) -> KnownBits | None:
        args = [known for arg in instr.args if (known := self._so_far(arg)) is not None]
        if instr.op is not ops.PHI:
            is_reached = len(args) == len(instr.args)
            return transfer(instr.op, instr.type.bits, instr.flags, args) if is_reached else None
        joined = None
        for known in args:
            joined = known if joined is None else either(joined, known)
        return joined

    def _weaken(self, first: Instr, possible: KnownBits | None) -> None:
        """Allow the result to be what `possible` describes too, and pass the news on to its users."""
        facts, pending = self._facts, [(first, possible)]
        while pending:
            instr, possible = pending.pop()
            old = facts[instr]
            if possible is None or (new := possible if old is None else either(old, possible)) == old:
                continue
            if old is not None and instr.op is ops.PHI:
                new = self._widen(instr, old, new)
            facts[instr] = new
            # A phi is told only of the input that changed, since it may have thousands.
            pending += [
                (user, new if user.op is ops.PHI else self._compute(user))
                for user in instr.reg.uses
                if user in facts
            ]

    def _widen(self, phi: Instr, old: KnownBits, new: KnownBits) -> KnownBits:
        """A counter would lose one bit at a time. Drop all above the lowest lost one, except the sign."""
        self._widenings[phi] += 1
        if self._widenings[phi] == 1:  # many a phi has only two values
            return new
        if self._widenings[phi] > _MAX_WIDENINGS:
            return KnownBits(new.width)
        lost = old.zeros ^ new.zeros | old.ones ^ new.ones
        kept = (lost & -lost) - 1 | new.sign
        return KnownBits(new.width, new.zeros & kept, new.ones & kept, new.nonzero)
