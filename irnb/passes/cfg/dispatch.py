"""A switch on an entry of a constant table becomes a switch on the entry's index.

    %label = load (ptradd @labels, (shl %opcode, 3));  switch %label, none, [1: plus], [2: minus]
    =>
    switch %opcode, none, [0: plus], [1: minus]

That is how C's `goto *labels[opcode]` arrives, with a load at the end of each of an interpreter's
handlers and a phi to join them. The switch gets a jump table anyway, so one table then does for two.
Ertl and Gregg, "The Structure and Performance of Efficient Interpreters", describe such dispatch.
"""

from __future__ import annotations

from collections import Counter

from irnb.analysis.addresses import span_at
from irnb.analysis.known_bits import KnownBitsAnalysis
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Block
from irnb.ir.instructions import Instr, Phi, Terminator
from irnb.ir.module import Module
from irnb.ir.values import Symbol, Value
from irnb.passes.base import Log

_MAX_ENTRIES_PER_CASE = 4  # A longer table sorts many values into few classes, which saves comparisons.
_MAX_DEPTH = 4
_MASKING = (ops.AND, ops.LSHR, ops.ZEXT, ops.TRUNC)


def switch_on_indices(module: Module, log: Log) -> None:
    for func in module:
        for block in func.blocks[:]:
            if block.terminator.op is ops.SWITCH:
                _simplify(block.terminator, log)


def _simplify(switch: Terminator, log: Log) -> None:
    block, entry = switch.parent, switch.args[0].instr
    if entry is not None and entry.op is ops.PTRTOINT and entry.type is switch.func.module.layout.intptr:
        entry = entry.args[0].instr
    if entry is None:
        return
    loads = [entry.input(pred).instr for pred in entry.parent.preds] if isinstance(entry, Phi) else [entry]
    lookups = [found for load in loads if load is not None and (found := _lookup(load)) is not None]
    if not lookups or len(lookups) < len(loads) or len({(name, index.type) for name, index in lookups}) > 1:
        return
    name, indices = lookups[0][0], [index for _, index in lookups]
    entries = _entries(name, entry, _MAX_ENTRIES_PER_CASE * len(switch.cases))
    if not 0 < len(entries) <= indices[0].type.mask // 2:  # so that the sign of the index does not matter
        return
    log.note(switch, f"it chooses by an entry of the constant @{name}, and can choose by the index")
    index = _joined(entry.parent, indices, _MAX_DEPTH) if isinstance(entry, Phi) else indices[0]
    by_entry = dict(zip(switch.cases, switch.targets[1:], strict=True))
    cases = [(n, by_entry[bits]) for n, bits in enumerate(entries) if bits in by_entry]
    before = block.succs
    Cursor(switch).switch(index, switch.targets[0], cases, _weights(switch, entries))
    switch.erase()
    for succ in before:
        for phi in succ.phis if block not in succ.preds else ():
            phi.remove_input(block)


def _weights(switch: Terminator, entries: list[int]) -> list[int]:
    """Those of the new switch. The indices that have the same entry share its weight."""
    if not switch.weights:
        return []
    by_entry, sharing = dict(zip(switch.cases, switch.weights[1:], strict=True)), Counter(entries)
    return [switch.weights[0], *(-(-by_entry[bits] // sharing[bits]) for bits in entries if bits in by_entry)]


def _lookup(load: Instr) -> tuple[str, Value] | None:
    """The table and the index, if this is a plain load of `table[index]`."""
    layout = load.func.module.layout
    if load.op is not ops.LOAD or load.flags:
        return None
    size = layout.size(load.type)
    span = span_at(load.args[0], size, layout)
    if not isinstance(span.base, Symbol) or span.offset or len(span.terms) != 1:
        return None
    (term,) = span.terms
    can_wrap = term.value.type.bits + size.bit_length() > layout.intptr.bits
    if term.scale != size or (
        can_wrap and not _is_masked(term.value, layout.intptr.bits - size.bit_length())
    ):
        return None
    return span.base.name, term.value


def _is_masked(index: Value, bits: int) -> bool:
    """Whether the index is seen to fit in so many bits. A wider one might wrap around into the table."""
    return KnownBitsAnalysis().of(index).zeros >> bits == index.type.mask >> bits


def _entries(name: str, entry: Instr, most: int) -> list[int]:
    """The numbers in a constant table, or none if it is not that or has over `most`."""
    module = entry.func.module
    table, size = module.globals.get(name), module.layout.size(entry.type)
    if table is None or not table.constant or table.external or module.layout.bits(entry.type) != 8 * size:
        return []
    length = module.layout.size(table.type) // size
    if length > most or (contents := table.contents(module.layout)).addresses:
        return []
    return [int.from_bytes(contents.data[n * size : (n + 1) * size], "little") for n in range(length)]


def _joined(block: Block, values: list[Value], depth: int) -> Value:
    """What has these values on the edges into the block. Work that all of them share is done once, there."""
    first, preds = values[0], list(block.preds)
    if first.instr is None and all(value is first for value in values):
        return first
    for phi in block.phis:
        if [phi.input(pred) for pred in preds] == values:
            return phi.reg
    instrs = [value.instr for value in values if value.instr is not None]
    shapes = {(instr.op, instr.flags, *(arg.type for arg in instr.args)) for instr in instrs}
    if depth and len(instrs) == len(values) and len(shapes) == 1 and instrs[0].op in _MASKING:
        at = Cursor(block.terminator)
        columns = zip(*(instr.args for instr in instrs), strict=True)
        args = [_joined(block, list(column), depth - 1) for column in columns]
        return at.make(instrs[0].op, args, first.type, instrs[0].flags)
    return Cursor(block, block.location).phi(first.type, zip(preds, values, strict=True)).reg
