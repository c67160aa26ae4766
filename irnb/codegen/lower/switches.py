"""Turn each switch into a binary search whose leaves are jump tables and comparisons."""

from __future__ import annotations

from typing import TypeAlias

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

_Cases: TypeAlias = list[tuple[int, Block]]


def lower_switches(func: Function) -> None:
    for block in func.blocks[:]:
        if block.terminator.op is ops.SWITCH:
            _lower(block.terminator)
    remove_unreachable(func)


def _lower(switch: Terminator) -> None:
    block, func, default = switch.parent, switch.func, switch.targets[0]
    value, width = switch.args[0], switch.args[0].type.bits
    pairs = zip(switch.cases, switch.targets[1:], strict=True)
    cases = sorted(
        ((to_signed(k, width), to) for k, to in pairs if to is not default), key=lambda case: case[0]
    )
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
    value = at.resize(value, I32 if width <= 32 else I64, signed=bool(cases) and cases[0][0] < 0)
    is_dense = largest is not None and max(_MIN_TABLE_CASES, largest // _SPARSEST_TABLE) <= len(cases)
    if largest is not None and is_dense and cases[0][0] >= 0 and not largest >> (width - 1):
        _table(at, value, dict(cases), range(largest + 1), default)  # of every value, so with no test
    else:
        _search(at, value, _clusters(cases), default)
    for pred in [block, *func.blocks[first_new:]]:
        for succ in pred.succs:
            for phi, carried in sent.get(succ, ()):
                phi.add_input(pred, carried)


def _table(at: Cursor, index: Value, targets: dict[int, Block], keys: range, default: Block) -> None:
    entries = [(key - keys.start, targets.get(key, default)) for key in keys]
    at.switch(at.resize(index, I64), entries[0][1], entries)


def _clusters(cases: _Cases) -> list[_Cases]:
    """Runs that are dense enough for a table, and single cases between them."""
    runs: list[_Cases] = []
    for case in cases:
        runs.append([case])
        while len(runs) > 1 and case[0] - runs[-2][0][0] < _SPARSEST_TABLE * (len(runs[-2]) + len(runs[-1])):
            runs[-2].extend(runs[-1])
            runs.pop()
    return [
        part for run in runs for part in ([run] if len(run) >= _MIN_TABLE_CASES else [[case] for case in run])
    ]


def _search(at: Cursor, value: Value, clusters: list[_Cases], default: Block) -> None:
    def onward() -> Cursor:
        return Cursor(at.func.new_block("switch"), at.location)

    if len(clusters) > _MAX_CHAIN_LENGTH:
        middle, below, above = len(clusters) // 2, onward(), onward()
        at.branch(at.value(ops.SLT, value, clusters[middle][0][0]), below.block, above.block)
        _search(below, value, clusters[:middle], default)
        _search(above, value, clusters[middle:], default)
        return
    if not clusters:
        at.jump(default)
    for cluster in clusters:
        otherwise = default if cluster is clusters[-1] else onward().block
        least, most = cluster[0][0], cluster[-1][0]
        if len(cluster) == 1:
            at.branch(at.value(ops.EQ, value, least), cluster[0][1], otherwise)
        else:
            index, table = at.value(ops.SUB, value, least) if least else value, onward()
            at.branch(at.value(ops.ULE, index, most - least), table.block, otherwise)
            _table(table, index, dict(cluster), range(least, most + 1), default)
        at = Cursor(otherwise, at.location)
