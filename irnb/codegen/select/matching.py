"""What a pattern may look through: the definitions of operands that can become part of one instruction."""

from __future__ import annotations

from irnb.codegen.lower.neighbours import are_partners, carrying_sum
from irnb.codegen.select.selection import Selection
from irnb.ir import ops
from irnb.ir.instructions import Instr, Phi
from irnb.ir.values import Const, Value


def nearby(sel: Selection, value: Value) -> Instr | None:
    """The definition, if computing it again here would not pull it into a loop."""
    instr = value.instr
    if instr is None or not instr.op.pure:
        return None
    innermost = sel.forest.innermost
    loop = innermost[sel.current.parent.id]
    if innermost[instr.parent.id] is loop:
        return instr
    # A comparison may also be pulled out of one.
    return instr if instr.op.inverse is not None and (loop is None or instr.parent in loop) else None


def sole(sel: Selection, value: Value, *wanted: ops.Op) -> Instr | None:
    """The definition, if it has one of these opcodes and nothing else needs it."""
    instr = value.instr
    if instr is None or instr.op not in wanted or len(instr.reg.uses) != 1:
        return None
    return nearby(sel, value)


def foldable_load(sel: Selection, value: Value, at: Instr | None = None) -> Instr | None:
    """The load that gives a value, if it may as well happen here, or `at` another instruction."""
    instr = value.instr
    if (
        instr is None
        or instr.op is not ops.LOAD
        or instr.flags
        or sel.epoch.get(instr) != sel.epoch[at or sel.current]
    ):
        return None
    uses = instr.reg.uses
    return instr if len(uses) == 1 and sum(uses.values()) == 1 else None


def take_partner(sel: Selection) -> int | None:
    """The register of the product or quotient just before this instruction, which is to give that too."""
    partner = sel.current.prev
    if partner is None or not are_partners(partner, sel.current) or partner.result not in sel.registers:
        return None
    sel.served.add(partner)
    return sel.register(partner.reg)


def reads_carry(sel: Selection, test: Instr) -> bool:
    """Whether a comparison is the carry of the addition just before, which is then made to set the flags."""
    sum_, between = carrying_sum(test), test.next
    if sum_ is None or test.prev is not sum_ or between is None:
        return False
    only_widens = between.op is ops.ZEXT and between.args[0] is test.reg and between.next is sel.current
    if not (
        sel.current in (test, between) or (only_widens and len(test.reg.uses) == len(between.reg.uses) == 1)
    ):
        return False
    sel.register(sum_.reg)
    sel.sets_flags.add(sum_)
    return True


def counted_test(sel: Selection, value: Value) -> Instr | None:
    """The comparison of integers that a value is the 0 or 1 of, if nothing else needs either."""
    widened = sole(sel, value, ops.ZEXT)
    return sole(sel, widened.args[0], *ops.INT_COMPARISONS) if widened else None


def as_shift(sel: Selection, value: Value, multi_use: bool = False) -> tuple[Value, int]:
    """`x` and `n` such that the value is `x << n`."""
    instr = nearby(sel, value) if multi_use else sole(sel, value, ops.SHL, ops.MUL)
    if instr is None or instr.op not in (ops.SHL, ops.MUL):
        return value, 0
    x, factor = instr.args
    if instr.op is ops.SHL:
        return (x, factor.bits) if isinstance(factor, Const) and factor.bits < x.type.bits else (value, 0)
    if isinstance(x, Const):
        x, factor = factor, x
    if isinstance(factor, Const) and factor.bits.bit_count() == 1:
        return x, factor.bits.bit_length() - 1
    return value, 0


def as_field(sel: Selection, value: Value) -> tuple[Value, int]:
    """`x` and `n` such that the value is the bits of `x` from bit `n` on."""
    cut = sole(sel, value, ops.TRUNC)
    taken = sole(sel, cut.args[0], ops.LSHR, ops.ASHR) if cut else sole(sel, value, ops.BITEXTRACT)
    if taken is not None and isinstance(start := taken.args[1], Const):
        if start.bits + value.type.bits <= taken.args[0].type.bits:
            return taken.args[0], start.bits
    return value, 0


def peel_offset(sel: Selection, pointer: Value, limit: int) -> tuple[Value, int]:
    """A pointer and a constant, of a magnitude below `limit`, that add up to `pointer`."""
    offset = 0
    for _ in range(4):
        instr = pointer.instr
        if instr is None or instr.op is not ops.PTRADD or not isinstance(step := instr.args[1], Const):
            break
        # The next value of a phi is computed anyway, and the present one should die there.
        if abs(offset + step.signed) >= limit or _steps_a_phi(sel, instr):
            break
        pointer, offset = instr.args[0], offset + step.signed
    return pointer, offset


def _steps_a_phi(sel: Selection, instr: Instr) -> bool:
    if not isinstance(instr.args[0].instr, Phi) or instr is sel.current:
        return False
    return any(isinstance(user, Phi) for user in instr.reg.uses)
