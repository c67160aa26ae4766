"""After allocation: a test for zero is dropped where the arithmetic before it sets the same flags.

add ecx, -1;  test ecx, ecx;  jg loop
=>
add ecx, -1;  jg loop
"""

from __future__ import annotations

from irnb.codegen.mir.instructions import MInstr, R
from irnb.codegen.mir.peephole import before_branch, cannot_overflow, sinkable_definition

_LOGICAL = ("and", "or", "xor")  # which clear the overflow flag, as `test` does


def combine(instrs: list[MInstr]) -> None:
    test = before_branch(instrs)
    if test is None or instrs[test].rule != "compare with zero":
        return
    tested, condition = instrs[test].operands[0], instrs[-1].operands[0]
    if not isinstance(tested, R) or (position := sinkable_definition(instrs, test, tested)) is None:
        return
    made = instrs[position]
    if made.op not in ("add", "sub", *_LOGICAL) or made.regs[1].where != tested.where:
        return
    if any(
        other.op.startswith(("adc", "sbb", "set", "cmov", "movaps_if"))
        for other in instrs[position + 1 : test]
    ):
        return
    is_signed = condition in ("l", "le", "g", "ge")
    if condition in ("e", "ne") or (is_signed and (made.op in _LOGICAL or cannot_overflow(made))):
        instrs[test] = MInstr(
            made.op, made.operands, made.origin, f"{made.rule}, for its flags too", made.tie
        )
        del instrs[position]
