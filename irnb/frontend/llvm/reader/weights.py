"""Branch weights, from `!prof` metadata, `llvm.expect` and calls of `cold` functions.

All three are hints, so one that makes no sense is dropped without a word.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final

from irnb.frontend.llvm.reader.scanner import Scanner
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Terminator
from irnb.ir.semantics.evaluate import result_given
from irnb.ir.values import Const, Reg, Value

_LIKELY, _UNLIKELY = 2000, 1  # LLVM's own weights for an expectation
_MAX_STEPS: Final = 16  # from an expected value to the branches on it
_ATTACHMENT: Final = re.compile(r"!prof (!\d+)")
_WEIGHT: Final = re.compile(r"i(?:32|64) (-?\d{1,18})\b")


def attached_weights(text: Scanner, count: int) -> Sequence[int]:
    """Those of the terminator that has just been read, which has `count` targets."""
    line = text.line(text.position - 1)
    attachment = _ATTACHMENT.search(line) if "!prof" in line else None
    definition = text.metadata.get(attachment[1], "") if attachment else ""
    if '"branch_weights"' not in definition:
        return ()
    weights = [int(each) % (1 << 32) if each[0] == "-" else int(each) for each in _WEIGHT.findall(definition)]
    return weights if len(weights) == count else ()


@dataclass(slots=True)
class Hints:
    """What the calls of one function say about its branches, which may not have been read yet."""

    expected: list[tuple[Reg, Const, float | None]] = field(default_factory=list)
    cold: set[Block] = field(default_factory=set)

    def expect(self, value: Value, likely: Value, probability: Value | None = None) -> None:
        chance = float(probability.value) if isinstance(probability, Const) else None
        if isinstance(value, Reg) and isinstance(likely, Const) and (chance is None or 0 <= chance <= 1):
            self.expected.append((value, likely, chance))

    def apply(self, func: Function) -> None:
        for value, likely, chance in self.expected:
            _weigh_users(value, likely, chance)
        if self.cold:
            _avoid(func, self.cold)


def _weigh_users(value: Reg, likely: Const, chance: float | None) -> None:
    """Follow the expected value through comparisons and casts, to the branches that it decides."""
    pending = [(value, likely)]
    for _ in range(_MAX_STEPS):
        if not pending:
            return
        value, likely = pending.pop()
        for user in value.uses:
            if isinstance(user, Terminator) and user.targets and not user.weights:
                _favour(user, user.position_for(likely.bits), chance)
            elif user.op.pure and user.result is not None:
                result = result_given(user, [likely if arg is value else arg for arg in user.args])
                if isinstance(result, Const):
                    pending.append((user.result, result))


def _favour(branch: Terminator, position: int, chance: float | None) -> None:
    own, others = _LIKELY, _UNLIKELY
    if chance is not None:
        own, others = round(chance * _LIKELY), round((1 - chance) * _LIKELY / max(len(branch.targets) - 1, 1))
    branch.set_weights([own if n == position else others for n in range(len(branch.targets))])


def _avoid(func: Function, cold: set[Block]) -> None:
    """Weigh each branch against the ways that can only lead to a cold call."""
    for block in reversed(reverse_postorder(func)):
        last = block.last
        if not isinstance(last, Terminator) or cold.isdisjoint(last.targets):
            continue
        if cold.issuperset(last.targets):
            cold.add(block)
        elif not last.weights:
            last.set_weights([_UNLIKELY if target in cold else _LIKELY for target in last.targets])
