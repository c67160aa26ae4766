"""Turn each switch into a binary search whose leaves are jump tables and comparisons.

If the switch has weights, its hot cases are tested first, and the search is balanced by weight.
"""

from __future__ import annotations

from itertools import accumulate
from typing import NamedTuple, TypeAlias

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import remove_unreachable
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Terminator
from irnb.ir.types import I32, I64
from irnb.ir.values import Const, Value, to_signed

_MIN_TABLE_CASES = 4  # cases
_SPARSEST_TABLE = 6  # entries for each case
_MAX_CHAIN_LENGTH = 3
_MAX_PEELED = 2
_PEELED_SHARE = 0.6


class _Case(NamedTuple):
    key: int
    target: Block
    weight: int


_Cases: TypeAlias = list[_Case]


def lower_switches(func: Function) -> None:
    for block in func.blocks[:]:
        if block.terminator.op is ops.SWITCH:
            _lower(block.terminator)
    remove_unreachable(func)


def _lower(switch: Terminator) -> None:
    block, func = switch.parent, switch.func
    value, width = switch.args[0], switch.args[0].type.bits
    weights = switch.weights or [0] * len(switch.targets)
    arms = zip(switch.cases, switch.targets[1:], weights[1:], strict=True)
    cases = [
        _Case(to_signed(key, width), to, weight) for key, to, weight in arms if to is not switch.targets[0]
    ]
    cases.sort(key=lambda case: case.key)
    default = _Case(0, switch.targets[0], sum(weights) - _weight(cases))
    sent = {succ: [(phi, phi.input(block)) for phi in succ.phis] for succ in block.succs}
    for phis in sent.values():
        for phi, _ in phis:
            phi.remove_input(block)
    switch.erase()
    first_new = len(func.blocks)
    at = Cursor(block, switch.location)
    source = value.instr
    largest = source.args[0].type.mask if source and source.op is ops.ZEXT else None
    if source and source.op is ops.AND and isinstance(mask := source.args[1], Const):
        largest = mask.bits
    value = at.resize(value, I32 if width <= 32 else I64, signed=bool(cases) and cases[0].key < 0)
    at, cases = _peel_hot_cases(at, value, cases, default)
    is_dense = largest is not None and max(_MIN_TABLE_CASES, largest // _SPARSEST_TABLE) <= len(cases)
    if largest is not None and is_dense and cases[0].key >= 0 and not largest >> (width - 1):
        _table(at, value, cases, range(largest + 1), default)  # of every value, so with no test
    else:
        _search(at, value, _clusters(cases), default)
    for pred in [block, *func.blocks[first_new:]]:
        for succ in pred.succs:
            for phi, carried in sent.get(succ, ()):
                phi.add_input(pred, carried)


def _peel_hot_cases(at: Cursor, value: Value, cases: _Cases, default: _Case) -> tuple[Cursor, _Cases]:
    """Test first for a case that is taken far more often than all the others together."""
    rest, peeled = default.weight + _weight(cases), set()
    for case in sorted(cases, key=lambda case: -case.weight)[:_MAX_PEELED]:
        if case.weight <= _PEELED_SHARE * rest:
            break
        rest -= case.weight
        onward = _onward(at)
        at.branch(
            at.value(ops.EQ, value, case.key), case.target, onward.block, weights=_odds(case.weight, rest)
        )
        at = onward
        peeled.add(case.key)
    return at, [case for case in cases if case.key not in peeled]


def _table(at: Cursor, index: Value, cases: _Cases, keys: range, default: _Case) -> None:
    by_key = {case.key: case for case in cases}
    hole = default._replace(weight=default.weight // max(len(keys) - len(cases), 1))
    entries = [by_key.get(key, hole) for key in keys]
    weights = [0, *(entry.weight for entry in entries)]
    targets = [(n, entry.target) for n, entry in enumerate(entries)]
    at.switch(at.resize(index, I64), entries[0].target, targets, _odds(*weights))


def _clusters(cases: _Cases) -> list[_Cases]:
    """Runs that are dense enough for a table, and single cases between them."""
    runs: list[_Cases] = []
    for case in cases:
        runs.append([case])
        while len(runs) > 1 and case.key - runs[-2][0].key < _SPARSEST_TABLE * (
            len(runs[-2]) + len(runs[-1])
        ):
            runs[-2].extend(runs[-1])
            runs.pop()
    return [
        part for run in runs for part in ([run] if len(run) >= _MIN_TABLE_CASES else [[case] for case in run])
    ]


def _search(at: Cursor, value: Value, clusters: list[_Cases], default: _Case) -> None:
    """Nobody knows which values the default stands for, so each half is given half of its weight."""
    weights = [_weight(cluster) for cluster in clusters]
    if len(clusters) > _MAX_CHAIN_LENGTH:
        middle, below, above = _middle(weights), _onward(at), _onward(at)
        half = default._replace(weight=default.weight // 2)
        odds = _odds(sum(weights[:middle]) + half.weight, sum(weights[middle:]) + half.weight)
        at.branch(at.value(ops.SLT, value, clusters[middle][0].key), below.block, above.block, weights=odds)
        _search(below, value, clusters[:middle], half)
        _search(above, value, clusters[middle:], half)
        return
    if not clusters:
        at.jump(default.target)
    chain, rest = sorted(clusters, key=lambda cluster: -_weight(cluster)), sum(weights) + default.weight
    for cluster in chain:
        otherwise = default.target if cluster is chain[-1] else _onward(at).block
        least, most = cluster[0].key, cluster[-1].key
        rest -= _weight(cluster)
        odds = _odds(_weight(cluster), rest)
        if cluster is chain[-1] and _is_never_reached(default.target):
            _last_cluster(at, value, cluster)
            return
        if len(cluster) == 1:
            at.branch(at.value(ops.EQ, value, least), cluster[0].target, otherwise, weights=odds)
        else:
            index, table = at.value(ops.SUB, value, least) if least else value, _onward(at)
            at.branch(at.value(ops.ULE, index, most - least), table.block, otherwise, weights=odds)
            _table(table, index, cluster, range(least, most + 1), default._replace(weight=0))
        at = Cursor(otherwise, at.location)


def _is_never_reached(block: Block) -> bool:
    """It may be the switch's own block, which has no terminator just now."""
    last = block.last
    return last is not None and last.op is ops.UNREACHABLE and block.after_phis is last


def _last_cluster(at: Cursor, value: Value, cluster: _Cases) -> None:
    """No other value can come here, so none is tested for. Spare entries are cheaper than a subtraction."""
    least, most = cluster[0].key, cluster[-1].key
    if len(cluster) == 1:
        at.jump(cluster[0].target)
        return
    least = 0 if 0 <= least <= _MIN_TABLE_CASES else least
    index = at.value(ops.SUB, value, least) if least else value
    _table(at, index, cluster, range(least, most + 1), cluster[0]._replace(weight=0))


def _middle(weights: list[int]) -> int:
    """Where to split the clusters so that both sides are taken equally often.

    Each also counts for a little by itself, which keeps the tree shallow for the cases that never came.
    """
    total = sum(weights)
    if not total:
        return len(weights) // 2
    below = list(accumulate(8 * len(weights) * weight + total for weight in weights))
    return min(range(1, len(weights)), key=lambda n: abs(2 * below[n - 1] - below[-1]))


def _onward(at: Cursor) -> Cursor:
    return Cursor(at.func.new_block("switch"), at.location)


def _weight(cases: _Cases) -> int:
    return sum(case.weight for case in cases)


def _odds(*weights: int) -> list[int]:
    return list(weights) if any(weights) else []
