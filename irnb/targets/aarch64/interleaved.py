"""Select `ld2` to `ld4` and `st2` to `st4`, for the groups that `codegen/lower/interleaving.py` makes.

Their registers must have consecutive numbers, which the allocator cannot arrange. So they use
fixed ones, and the allocator's hints remove most of the copies to and from those.
"""

from __future__ import annotations

from itertools import takewhile
from typing import Final

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import DEF, FIRST_FLOAT, R
from irnb.codegen.select.selection import Selection
from irnb.ir import ops
from irnb.ir.instructions import Instr
from irnb.ir.types import int_type
from irnb.ir.values import Const
from irnb.passes.vector.pieces import VECTOR_BYTES
from irnb.targets.aarch64 import neon

_SHARED: Final = 16  # v16 to v31 are handed out in turn, from the top


def load_fields(sel: Selection, instr: Instr) -> None:
    """One of a group's instructions loads the fields for all of them."""
    load = instr.args[0].instr
    assert load is not None
    wanted = [user for user in load.reg.uses if user.result in sel.registers]
    if instr is not wanted[0]:
        return
    registers = _registers(instr)
    opcode = neon.LOAD_FIELDS[len(registers)][int_type(instr.type.lane.bits)]
    sel.emit(opcode, *(R(register, VECTOR_BYTES, DEF) for register in registers), sel.use(load.args[0]))
    for user in wanted:
        sel.copy(sel.register(user.reg), registers[_part(user)])


def store_fields(sel: Selection, store: Instr, interleave: Instr) -> None:
    """The first of a group's stores does the work of all."""
    if _part(interleave):
        return
    registers = _registers(interleave)
    for register, field in zip(registers, interleave.args, strict=False):
        sel.emit(mir.COPY, R(register, VECTOR_BYTES, DEF), sel.use(field, VECTOR_BYTES, flexible=True))
    opcode = neon.STORE_FIELDS[len(registers)][int_type(interleave.type.lane.bits)]
    sel.emit(opcode, *(R(register, VECTOR_BYTES) for register in registers), sel.use(store.args[0]))


def _part(instr: Instr) -> int:
    number = instr.args[-1]
    assert isinstance(number, Const)
    return number.bits


def _registers(instr: Instr) -> range:
    """Neighbouring groups get different ones, since their values are often live together."""
    count, kinds = len(instr.args) - 1, {*ops.INTERLEAVES.values(), *ops.DEINTERLEAVES.values()}
    earlier = takewhile(lambda other: other is not instr, instr.parent.instrs)
    groups = {other.args[0] for other in earlier if other.op in kinds} - {instr.args[0]}
    end = FIRST_FLOAT + 32 - len(groups) % (_SHARED // count) * count
    return range(end - count, end)
