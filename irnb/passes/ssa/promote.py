"""Promote locals that are only read and written whole to registers.

    place_write $x, %a  ...  %b = place_read $x;  ret %b
    =>
    ret %a

The phis come from Cytron et al., as in `ssa`. A function that calls setjmp keeps its locals: a
longjmp comes back along an edge that the graph does not have, and so would meet no phi.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from irnb.analysis.accesses import READS, WRITES
from irnb.ir import ops
from irnb.ir.checks.dominance import dominator_tree
from irnb.ir.edit.edges import remove_unreachable
from irnb.ir.edit.ssa_updater import Merged
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr, PlaceInstr
from irnb.ir.layout import Layout
from irnb.ir.types import Type
from irnb.ir.values import Local, Value, poison, uniform
from irnb.passes.base import Log


@dataclass(slots=True)
class _Slot:
    type: Type
    last_write: dict[Block, Instr] = field(default_factory=dict)
    exposed_reads: list[Instr] = field(default_factory=list)


def promote(func: Function, log: Log) -> None:
    slots: dict[Value, _Slot] = {}
    for local in list(func.locals):
        _forward_plain_addresses(local)
        if not local.uses:
            func.remove_local(local)
        elif (type_ := _accessed_as(local, func.module.layout)) is not None:
            slots[local] = _Slot(type_)
    if not slots or func.calls_returns_twice():
        return
    remove_unreachable(func)
    for block in func.blocks:
        for instr in block.instrs:
            if instr.args and (slot := slots.get(instr.args[0])):
                if instr.result is None:
                    slot.last_write[block] = instr
                elif block in slot.last_write:
                    log.note(instr, "reads what was last written")
                    _remove(instr, slot.last_write[block].args[1])
                else:
                    slot.exposed_reads.append(instr)
    for base, slot in slots.items():
        assert isinstance(base, Local)
        _join_blocks(func, base, slot, log)


def _forward_plain_addresses(local: Local) -> None:
    """`address_of $x` is just `$x`, and must not be mistaken for an escape."""
    pending = local.users
    while pending:
        user = pending.pop()
        whole = user.op is ops.ADDRESS_OF and isinstance(user, PlaceInstr) and not user.place.steps
        if (whole or user.op is ops.COPY) and not user.erased:
            pending += user.reg.users
            user.replace_with(local)


def _accessed_as(local: Local, layout: Layout) -> Type | None:
    """The one scalar or vector type at which the local is read and written, if it has no other use."""
    types = set()
    for user, count in local.uses.items():
        if count > 1 or user.flags or (type(user) is PlaceInstr and user.place.steps):
            return None
        if user.op in READS:
            types.add(user.reg.type)
        elif user.op in WRITES and user.args[0] is local:
            types.add(user.args[1].type)
        else:
            return None
    found = types.pop()
    fits = found.lane.bits and layout.stored_size(found) <= layout.size(local.content)
    return found if fits and not types else None


def _join_blocks(func: Function, local: Local, slot: _Slot, log: Log) -> None:
    reads = slot.exposed_reads
    # What reaches a read may be the result of another read, which is on its way out too.
    reaching = _reaching(func, local, slot) if reads else {}
    reason = f"{local} lives in a register" if log.enabled else ""
    for read in reads:
        value, chain = reaching[read.reg], []
        while value in reaching:
            chain.append(value)
            value = reaching[value]
        for passed in chain:
            reaching[passed] = value
        log.note(read, reason)
        _remove(read, value)
    for write in local.users:
        log.note(write, reason)
        write.erase()
    func.remove_local(local)


def _remove(read: Instr, value: Value) -> None:
    read.replace_with(value)
    read.reg.instr = None  # With no cycle left, its memory is free at once. Half of C's text is reads.


def _reaching(func: Function, local: Local, slot: _Slot) -> dict[Value, Value]:
    """The value that each exposed read gives."""
    last, reads = {block: write.args[1] for block, write in slot.last_write.items()}, slot.exposed_reads
    if len(last) == 1:  # as for most variables of C
        ((home, value),), tree = last.items(), dominator_tree(func)
        reaching: dict[Value, Value] = {
            read.reg: value for read in reads if read.block is not home and tree.dominates(home, read.parent)
        }
        if len(reaching) == len(reads):
            return reaching
    initial = uniform(slot.type, 0) if local.frozen else poison(slot.type)
    merged = Merged(func, local.name, initial, last, [read.parent for read in reads])
    return {read.reg: merged.at_start(read.parent) for read in reads}
