"""Which registers are taken where. Each has a byte for every position, which `find` searches at C's speed."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, chain

from irnb.codegen.mir.instructions import FIRST_VIRTUAL, MFunction
from irnb.codegen.regalloc.intervals import Bundle, Lifetimes, Span
from irnb.codegen.regalloc.weights import Candidate, SpillWeight
from irnb.codegen.target import Target


class Occupancy:
    """What the two phases of allocation share.

    A register starts out taken where an instruction names it, and where a call destroys it. A
    callee-saved one is taken until the frame is set up, and is `unsaved` until some value gets it.
    """

    def __init__(
        self, func: MFunction, lifetimes: Lifetimes, target: Target, limit: int | None, weight: SpillWeight
    ) -> None:
        self.func, self.lifetimes, self.spill_weight = func, lifetimes, weight
        ints = [r for r in target.int_registers if not (func.moves_stack and r == target.frame_base)]
        self.banks = {False: ints[:limit]}  # by `is_float`
        if any(func.is_float[FIRST_VIRTUAL:]):
            self.banks[True] = list(target.float_registers[:limit])
        self.confined = {lifetimes.bundle_of[r]: allowed for r, allowed in func.confined.items()}
        self.callee_saved, self.unsaved = target.callee_saved, set(target.callee_saved)

        self.frequency: list[float] = []  # of each instruction, so by half a position
        for block in func.blocks:
            self.frequency += [block.frequency] * (1 + len(block.instrs))
        self.elapsed = [0.0, *accumulate(self.frequency)]
        self.calls = bytearray(2 * len(self.frequency))
        for position in lifetimes.calls:
            self.calls[position] = 1
        frameless = bytearray(b"\1" * lifetimes.frame_start).ljust(len(self.calls), b"\0")
        self.taken: dict[int, bytearray] = {}
        for register in chain(*self.banks.values()):
            self.taken[register] = (frameless if register in self.callee_saved else self.calls)[:]
        for register, fixed in lifetimes.fixed.items():
            for start, end in zip(fixed.starts, fixed.ends, strict=True) if register in self.taken else ():
                self.taken[register][start:end] = b"\1" * (end - start)

    def bank(self, bundle: Bundle) -> Sequence[int]:
        """The registers that it may have."""
        bank = self.banks[self.func.is_float[bundle.members[0]]]
        return [r for r in bank if r in self.confined[bundle]] if bundle in self.confined else bank

    def hints(self, bundle: Bundle, bank: Sequence[int]) -> list[int]:
        """The registers in which it would save a move, the best first."""
        last, bundle_of = bundle.last_register, self.lifetimes.bundle_of
        found = [last] if last is not None and last in bank else []
        for hint in bundle.hints:
            register = hint if hint < FIRST_VIRTUAL else bundle_of[hint].last_register
            if register is not None and register in bank:
                found.append(register)
        return found

    def take(self, span: Span, register: int) -> None:
        self.taken[register][span.start : span.end] = b"\1" * (span.end - span.start)
        span.register = span.bundle.last_register = register
        span.bundle.spans.append(span)

    def give_up(self, span: Span, position: int) -> None:
        """End a span sooner."""
        self.taken[span.register][position : span.end] = bytes(span.end - position)
        span.end = position

    def length(self, starts: Sequence[int], ends: Sequence[int]) -> float:
        """How many instructions run in some ranges."""
        elapsed, total, least = self.elapsed, 0.0, self.frequency[starts[0] >> 1]
        for n, start in enumerate(starts):
            total += elapsed[(ends[n] + 1) >> 1] - elapsed[start >> 1]
        return total if total > least else least

    def weigh(self, bundle: Bundle, cost: float, length: float) -> float:
        name = self.func.names.get(bundle.members[0], "")
        return self.spill_weight(Candidate(name, cost, length, bundle.constant is not None))
