"""Two branches that test one value, against both ends of a range or for different bits, become one.

    br (slt %c, 48), no, more    more: br (sgt %c, 57), no, yes
    =>
    br (ule (sub %c, 48), 9), yes, no

A value below the range wraps around to above it. Tests of bits get one mask.
Warren, "Hacker's Delight", §4-1.
"""

from __future__ import annotations

from typing import NamedTuple

from irnb.analysis.frequency import as_weights, probabilities
from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import jump_instead
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Terminator
from irnb.ir.types import IntType
from irnb.ir.values import Const, Value, const_bits
from irnb.passes.base import Log

# Whether each comparison bounds its left side from below, and how far from the constant the bound is.
_BOUNDS = {
    ops.SGE: (True, 0),
    ops.SGT: (True, 1),
    ops.SLE: (False, 0),
    ops.SLT: (False, -1),
    ops.UGE: (True, 0),
    ops.UGT: (True, 1),
    ops.ULE: (False, 0),
    ops.ULT: (False, -1),
}


_MAX_SIZE = 3  # a mask, a comparison and the branch


class _Bound(NamedTuple):
    value: Value
    is_signed: bool
    is_least: bool
    limit: int


class _Bits(NamedTuple):
    """`value & mask` is `wanted`."""

    value: Value
    mask: int
    wanted: int


def merge_tests(func: Function, log: Log) -> None:
    for block in reverse_postorder(func):
        if len(block.preds) == 1 and len(block.instrs) <= _MAX_SIZE and block.terminator.op is ops.BR:
            (above,) = block.preds
            if above is not block and above.terminator.op is ops.BR:
                _merge(above.terminator, block.terminator, log)


def _merge(first: Terminator, second: Terminator, log: Log) -> None:
    block = second.parent
    outside = first.other_target(block)
    inside = second.other_target(outside)
    if outside is block or outside not in second.targets or inside is outside:
        return
    if not all(instr.op.pure for instr in block.instrs[:-1]):
        return
    if any(phi.input(first.parent) is not phi.input(block) for phi in outside.phis):
        return
    both = _in_range(first, second, inside, log) or _has_bits(first, second, inside, log)
    if both is None:
        return
    weights = list[int]()
    if first.weights or second.weights:
        chance = probabilities(first.parent)[block] * probabilities(block)[inside]
        weights = as_weights([chance, 1 - chance])
    Cursor(second).branch(both, inside, outside, weights=weights)
    second.erase()
    jump_instead(first.parent, block)


def _in_range(first: Terminator, second: Terminator, inside: Block, log: Log) -> Value | None:
    """The one test, if these are the two ends of a range."""
    block = second.parent
    if block.first not in (second, second.args[0].instr):
        return None
    one, other = _bound(first, block), _bound(second, inside)
    if one is None or other is None or one.value is not other.value:
        return None
    if one.is_signed != other.is_signed or one.is_least == other.is_least:
        return None
    least, most = (one.limit, other.limit) if one.is_least else (other.limit, one.limit)
    if not 0 <= most - least < one.value.type.mask:
        return None
    log.note(first, f"tests for the range {least} to {most}, together with {block}")
    at = Cursor(second)
    return at.value(ops.ULE, at.value(ops.SUB, one.value, least), most - least)


def _has_bits(first: Terminator, second: Terminator, inside: Block, log: Log) -> Value | None:
    """The one test, if these look at different bits of a value."""
    block, test = second.parent, second.args[0].instr
    one, other = _bits(first, block), _bits(second, inside)
    if one is None or other is None or one.value is not other.value or one.mask & other.mask:
        return None
    if test is None or not set(block.instrs) <= {second, test, test.args[0].instr}:
        return None
    log.note(first, f"tests the bits {one.mask | other.mask:#x} at once, together with {block}")
    at, type_ = Cursor(second), one.value.type
    masked = at.value(ops.AND, one.value, const_bits(type_, one.mask | other.mask))
    return at.value(ops.EQ, masked, const_bits(type_, one.wanted | other.wanted))


def _bits(branch: Terminator, taken: Block) -> _Bits | None:
    """What holds on the way to `taken`."""
    test = branch.args[0].instr
    if test is None or test.op not in (ops.EQ, ops.NE) or (masking := test.args[0].instr) is None:
        return None
    mask, wanted = masking.args[-1] if masking.op is ops.AND else None, test.args[1]
    if not isinstance(mask, Const) or not isinstance(wanted, Const) or wanted.bits & ~mask.bits:
        return None
    if (test.op is ops.EQ) == (branch.targets[0] is taken):
        return _Bits(masking.args[0], mask.bits, wanted.bits)
    # Only a single bit is known from what it is not.
    return _Bits(masking.args[0], mask.bits, wanted.bits ^ mask.bits) if mask.bits.bit_count() == 1 else None


def _bound(branch: Terminator, taken: Block) -> _Bound | None:
    """What holds on the way to `taken`."""
    test = branch.args[0].instr
    if test is None or test.op not in _BOUNDS or len(test.reg.uses) > 1:
        return None
    (value, limit), op = test.args, test.op if branch.targets[0] is taken else test.op.inverse
    if op is None or not isinstance(limit, Const) or not isinstance(value.type, IntType):
        return None
    is_signed, (is_least, gap) = op in ops.SIGNED_COMPARISONS, _BOUNDS[op]
    return _Bound(value, is_signed, is_least, (limit.signed if is_signed else limit.bits) + gap)
