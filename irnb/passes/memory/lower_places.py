"""Turn places into address arithmetic, loads and stores.

    %x = place_read $points[%i].y
    =>
    %1 = mul %i, 8;  %2 = ptradd $points, %1;  %3 = ptradd %2, 4;  %x: i32 = load %3

Constant offsets are gathered and come last, where an addressing mode can take them.
"""

from __future__ import annotations

from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.instructions import Instr, PlaceInstr
from irnb.ir.places import Deref, Field, Index, Subslice
from irnb.ir.types import PTR, AggregateType
from irnb.ir.values import Const, Value
from irnb.passes.base import Log


def lower_places(func: Function, log: Log) -> None:
    for instr in func.instructions():
        if not isinstance(instr, PlaceInstr):
            continue
        log.note(instr, "a place is an address")
        address = _address(instr)
        if instr.op is ops.ADDRESS_OF:
            instr.replace_with(address)
        elif instr.op is ops.PLACE_READ:
            instr.replace_with(Instr(func, ops.LOAD, [address], instr.result, instr.flags))
        else:
            instr.replace_with(Instr(func, ops.STORE, [address, instr.args[-1]], None, instr.flags))


def _address(instr: PlaceInstr) -> Value:
    layout, at = instr.func.module.layout, Cursor(instr)
    pointer, offset = instr.args[0], 0
    for step, whole, position in instr.place.walk():
        if isinstance(step, Deref):
            pointer, offset = at.value(ops.LOAD, at.offset(pointer, offset), type=PTR), 0
            continue
        assert isinstance(whole, AggregateType)
        match step, instr.args[position]:
            case (Field(number) | Subslice(number, _), _) | (Index(), Const(bits=number)):
                offset += layout.offset(whole, number)
            case _, index:
                stride = layout.offset(whole, 1)
                index = at.resize(index, layout.intptr)
                pointer = at.value(
                    ops.PTRADD, pointer, index if stride == 1 else at.value(ops.MUL, index, stride)
                )
    return at.offset(pointer, offset)
