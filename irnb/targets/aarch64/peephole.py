"""After allocation: the instructions that do the work of two.

ldr w1, [x0];  add x0, x0, #4           =>  ldr w1, [x0], #4
ldr x1, [x0];  ldr x2, [x0, #8]         =>  ldp x1, x2, [x0]
sub w0, w0, #1;  cmp w0, #0;  b.gt ...  =>  subs w0, w0, #1;  b.gt ...
"""

from __future__ import annotations

from dataclasses import replace
from typing import Final

from irnb.codegen.mir import instructions as mir
from irnb.codegen.mir.instructions import FIRST_FLOAT, Mem, MInstr, R, Slot
from irnb.codegen.mir.peephole import (
    WINDOW,
    before_branch,
    cannot_overflow,
    mentions,
    sinkable_definition,
    writes,
)
from irnb.ir import ops
from irnb.targets.aarch64 import opcodes as arm
from irnb.targets.aarch64.opcodes import Cond

# The `extend` of an access that adds its offset to its base register, before or after.
PRE: Final = "pre"
POST: Final = "post"
_WITH_FLAGS: Final = {arm.ADD: arm.ADDS, arm.SUB: arm.SUBS}
_PAIRED: Final = {arm.LDR: arm.LDP, arm.STR: arm.STP}


def combine(instrs: list[MInstr]) -> None:
    _reuse_flags(instrs)
    position = 0
    while position < len(instrs):
        if _plain(instrs[position]) is None or not (_pair(instrs, position) or _index(instrs, position)):
            position += 1


def _plain(instr: MInstr) -> Mem | None:
    """The operand of a load or store of one register, or of a pair, at a constant offset."""
    memory = instr.operands[-1] if len(instr.operands) == 2 or instr.op in _PAIRED.values() else None
    if not isinstance(memory, Mem) or memory.index is not None or memory.extend or instr.op is arm.ADDRESS:
        return None
    return memory


def _reuse_flags(instrs: list[MInstr]) -> None:
    test = before_branch(instrs)
    if test is None or instrs[test].op is not arm.CMP or instrs[-1].operands[0] not in (Cond.GT, Cond.LE):
        return
    tested, *against = instrs[test].operands
    if against != [0] or not isinstance(tested, R):
        return
    position = sinkable_definition(instrs, test, tested)
    if position is not None and (made := instrs[position]).op in _WITH_FLAGS and cannot_overflow(made):
        rule = f"{made.rule}, for its flags too"
        instrs[test] = MInstr(_WITH_FLAGS[made.op], made.operands, made.origin, rule)
        del instrs[position]


def _index(instrs: list[MInstr], position: int) -> bool:
    """Fold the nearest step of an access's base register into it."""
    access = instrs[position]
    *values, memory = access.operands
    assert isinstance(memory, Mem)
    if not isinstance(base := memory.base, R) or any(
        isinstance(v, R) and v.where == base.where for v in values
    ):
        return False
    later = range(position + 1, min(position + WINDOW, len(instrs)))
    earlier = range(position - 1, max(position - WINDOW, -1), -1)
    for others in (later, earlier):
        found = next((n for n in others if mentions(instrs[n], base.where)), None)
        if found is None or (step := _step(instrs[found], base)) is None:
            continue
        if len(values) > 1 and (step % memory.size or not -64 <= step // memory.size < 64):
            continue
        if memory.offset == (step if others is later else 0):
            how = PRE
        elif memory.offset == (0 if others is later else -step):
            how = POST
        else:
            continue
        stepped = replace(memory, offset=step, extend=how)
        result = R(base.id, 8, mir.DEF)
        result.where = base.where
        instrs[position] = MInstr(
            access.op, (*values, stepped), access.origin, f"{how}-index", implicit=[result]
        )
        del instrs[found]
        return True
    return False


def _step(instr: MInstr, base: R) -> int | None:
    """What an instruction adds to the register, if that is all that it does and an access could do it."""
    if instr.op not in (arm.ADD, arm.SUB) or len(instr.operands) != 3:
        return None
    amount = instr.operands[2]
    if not isinstance(amount, int) or amount > 255:
        return None
    if any(operand.where != base.where or operand.size != 8 for operand in instr.regs):
        return None
    return amount if instr.op is arm.ADD else -amount


def _pair(instrs: list[MInstr], position: int) -> bool:
    """Join an access with one of its neighbour in memory. A load moves up, and a store down."""
    first = instrs[position]
    if not _can_pair(first):
        return False
    is_load = first.op is arm.LDR
    for later in range(position + 1, min(position + WINDOW, len(instrs))):
        second, passed = instrs[later], instrs[position + 1 : later]
        if second.op is first.op and _can_pair(second) and (both := _joined(first, second)):
            moved = second if is_load else first
            kept = [r.where for r in moved.regs if r.role < mir.DEF]
            if any(writes(other, register) for other in [first, *passed] for register in kept):
                return False
            loaded = second.regs[0].where if is_load else None
            if loaded is not None and (writes(first, loaded) or any(mentions(i, loaded) for i in passed)):
                return False
            instrs[position if is_load else later] = both
            del instrs[later if is_load else position]
            return True
        if _is_barrier(second, is_load):
            break
    return False


def _can_pair(instr: MInstr) -> bool:
    is_volatile = instr.origin is None or instr.origin.flags & ops.VOLATILE
    memory = _plain(instr)
    return instr.op in _PAIRED and memory is not None and memory.size >= 4 and not is_volatile


def _is_barrier(instr: MInstr, for_load: bool) -> bool:
    return instr.op.writes_memory or (instr.op.reads_memory and not (for_load and _can_pair(instr)))


def _joined(first: MInstr, second: MInstr) -> MInstr | None:
    (a, low), (b, high) = first.operands, second.operands
    assert isinstance(low, Mem) and isinstance(high, Mem)
    if high.offset < low.offset:
        a, low, b, high = b, high, a, low
    if isinstance(low.base, Slot):
        is_same = low.base is high.base
    else:
        is_same = isinstance(low.base, R) and isinstance(high.base, R) and low.base.where == high.base.where
    if not is_same or low.size != high.size or high.offset != low.offset + low.size:
        return None
    if isinstance(low.base, R) and (low.offset % low.size or not -64 <= low.offset // low.size < 64):
        return None  # a pair would need its address computed first
    floats = {isinstance(r, R) and isinstance(r.where, int) and r.where >= FIRST_FLOAT for r in (a, b)}
    if len(floats) > 1:
        return None
    return MInstr(_PAIRED[first.op], (a, b, low), first.origin, "a pair of accesses")
