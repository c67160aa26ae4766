"""After allocation: a test for zero is dropped where the arithmetic before it sets the same flags.

add ecx, -1;  test ecx, ecx;  jg loop
=>
add ecx, -1;  jg loop

Moves that stand between a comparison and its branch go above it.
"""

from __future__ import annotations

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import MInstr, R
from irnb.codegen.mir.peephole import before_branch, cannot_overflow, mentions, sinkable_definition
from irnb.targets.x86 import opcodes as x86
from irnb.targets.x86.opcodes import Cond

_LOGICAL = (x86.AND, x86.OR, x86.XOR)  # which clear the overflow flag, as `test` does


def combine(instrs: list[MInstr]) -> None:
    if (test := before_branch(instrs)) is None:
        return
    if instrs[test].op in (x86.CMP, x86.TEST):
        test = _approach_branch(instrs, test)
    if instrs[test].op is x86.TEST:
        _reuse_flags(instrs, test)


def _approach_branch(instrs: list[MInstr], test: int) -> int:
    """Put moves above a comparison, since the CPU fuses it only with a branch that follows at once."""
    while (move := instrs[test + 1]).op is mir.COPY:
        if not isinstance(written := move.regs[0].where, int) or mentions(instrs[test], written):
            break
        instrs[test], instrs[test + 1] = move, instrs[test]
        test += 1
    return test


def _reuse_flags(instrs: list[MInstr], test: int) -> None:
    (tested, mask), condition = instrs[test].operands, instrs[-1].operands[0]
    if not (isinstance(tested, R) and isinstance(mask, R) and tested.id == mask.id):
        return
    if (position := sinkable_definition(instrs, test, tested)) is None:
        return
    made = instrs[position]
    if made.op not in (x86.ADD, x86.SUB, *_LOGICAL):
        return
    if made.op is x86.ADD and made.regs[1].where != tested.where:  # it may become a `lea`
        return
    if any(other.op.reads_flags for other in instrs[position + 1 : test]):
        return
    is_signed = condition in (Cond.L, Cond.LE, Cond.G, Cond.GE)
    if condition in (Cond.E, Cond.NE) or (is_signed and (made.op in _LOGICAL or cannot_overflow(made))):
        instrs[test] = MInstr(made.op, made.operands, made.origin, f"{made.rule}, for its flags too")
        del instrs[position]
