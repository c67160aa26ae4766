"""What the branches and assumptions that dominate a block say of each value."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final, NamedTuple

from irnb.analysis.intervals import ORDERS
from irnb.ir import ops
from irnb.ir.checks.dominance import dominator_tree
from irnb.ir.function import Block, Function
from irnb.ir.types import I1
from irnb.ir.values import FALSE, TRUE, Value, const_bits

_MAX_PARTS: Final = 8  # of one condition
_MAX_FACTS: Final = 6  # about one value: those of the nearest branches
_MAX_ASSUMED: Final = 16  # in one block
_MAX_CASES: Final = 256


class Fact(NamedTuple):
    """`value` stands to `other` in one of the orders of `order`; see `intervals.ORDERS`."""

    value: Value
    order: int
    other: Value


@dataclass(slots=True)
class _Scoped:
    """A fact that holds wherever `block` dominates. `outer` is the next such, further out."""

    fact: Fact
    block: Block
    outer: _Scoped | None


class Conditions:
    def __init__(self, func: Function) -> None:
        self._tree = tree = dominator_tree(func)
        self._number = {block: n for n, block in enumerate(tree.preorder)}
        self._starts: dict[Value, list[int]] = {}
        self._scoped: dict[Value, list[_Scoped]] = {}
        self._on_edge: dict[tuple[Block, Block], list[Fact]] = {}
        assumed = _assumed(func)
        for block in tree.preorder:
            if (above := tree.idom[block.id]) is None:
                continue
            facts = assumed.get(above, [])
            # An edge counts if it is the only way in, back edges apart.
            preds = block.preds
            if len(preds) == 1 or (
                above in preds and all(p is above or tree.dominates(block, p) for p in preds)
            ):
                facts = facts + self.on_edge(above, block)
            for fact in facts:
                outer = self._innermost(fact.value, block)
                self._starts.setdefault(fact.value, []).append(self._number[block])
                self._scoped.setdefault(fact.value, []).append(_Scoped(fact, block, outer))

    def __contains__(self, value: Value) -> bool:
        return value in self._starts

    def about(self, value: Value, block: Block) -> list[Fact]:
        found: list[Fact] = []
        scoped = self._innermost(value, block)
        while scoped is not None and len(found) < _MAX_FACTS:
            found.append(scoped.fact)
            scoped = scoped.outer
        return found

    def _innermost(self, value: Value, block: Block) -> _Scoped | None:
        starts = self._starts.get(value)
        if starts is None or not (count := bisect_right(starts, self._number.get(block, -1))):
            return None
        scoped: _Scoped | None = self._scoped[value][count - 1]
        steps = 8 * _MAX_FACTS
        while scoped is not None and not self._tree.dominates(scoped.block, block):
            steps -= 1
            scoped = scoped.outer if steps else None
        return scoped

    def on_edge(self, source: Block, target: Block) -> list[Fact]:
        last = source.terminator
        if not last.args or target.preds[source] > 1:
            return []
        if (source, target) not in self._on_edge:
            facts = []
            if last.op is ops.BR:
                facts = list(_implied(last.args[0], last.targets[0] is target))
            elif target is not last.targets[0] and len(last.cases) <= _MAX_CASES:
                case = const_bits(last.args[0].type, last.cases[last.targets.index(target) - 1])
                facts = [Fact(last.args[0], ORDERS[ops.EQ], case)] if _is_shared(last.args[0]) else []
            self._on_edge[source, target] = facts
        return self._on_edge[source, target]


def _assumed(func: Function) -> dict[Block, list[Fact]]:
    """An assumption counts from the end of its block, since a call before it might not return."""
    promises: dict[Block, list[Value]] = {}
    for instr in [instr for instr in func.instructions() if instr.op is ops.ASSUME]:
        promises.setdefault(instr.parent, []).append(instr.args[0])
    return {
        block: [fact for each in conditions[-_MAX_ASSUMED:] for fact in _implied(each, True)]
        for block, conditions in promises.items()
    }


def _is_shared(value: Value) -> bool:
    return value.uses is not None and len(value.uses) > 1


def _implied(condition: Value, outcome: bool) -> Iterator[Fact]:
    """The facts that somebody may ask for: none of a value that only the branch uses."""
    pending = [(condition, outcome)]
    for _ in range(_MAX_PARTS):
        if not pending:
            return
        value, holds = pending.pop()
        instr = value.instr
        if instr is not None and instr.op in ORDERS:
            op, (a, b) = instr.op if holds else instr.op.inverse, instr.args
            assert op is not None and op.swapped is not None
            for subject, order, other in ((a, ORDERS[op], b), (b, ORDERS[op.swapped], a)):
                if _is_shared(subject) or (subject.uses and _is_shared(value)):
                    yield Fact(subject, order, other)
            continue
        if _is_shared(value):
            yield Fact(value, ORDERS[ops.EQ], TRUE if holds else FALSE)
        if instr is None or instr.type is not I1:
            continue
        op, args = instr.op, instr.args
        if op is (ops.AND if holds else ops.OR):
            pending += [(args[0], holds), (args[1], holds)]
        elif op is ops.XOR and args[1] is TRUE:
            pending.append((args[0], not holds))
        elif op is ops.SELECT and (ruled_out := FALSE if holds else TRUE) in args[1:]:
            took_first = args[2] is ruled_out
            pending += [(args[0], took_first), (args[1 if took_first else 2], holds)]
