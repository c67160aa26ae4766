"""Split a place at each deref, so that every access touches one piece of memory.

    %x = place_read (*$p: Point).x
    =>
    %1 = place_read $p;  %x = place_read (*%1: Point).x

It is no pass of its own: `sroa` starts with it.
"""

from __future__ import annotations

from irnb.analysis.addresses import has_deref
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.instructions import PlaceInstr
from irnb.ir.places import Deref, Place, Projection
from irnb.passes.base import Log


def split_derefs(func: Function, log: Log) -> None:
    for instr in func.instructions():
        if not isinstance(instr, PlaceInstr) or not has_deref(instr):
            continue
        log.note(instr, "its pointer is read first")
        at, root, base, first = Cursor(instr), instr.place.root, instr.args[0], 1
        steps: list[Projection] = []
        for step, _, position in instr.place.walk():
            if isinstance(step, Deref):
                operands = [base, *instr.args[first : position + 1]]
                base = at.place(ops.PLACE_READ, Place(root, tuple(steps)), operands).reg
                root, steps, first = step.pointee, [], position + 1
            else:
                steps.append(step)
        place, operands = Place(root, tuple(steps)), [base, *instr.args[first:]]
        instr.replace_with(PlaceInstr(func, instr.op, place, operands, instr.result, instr.flags))
