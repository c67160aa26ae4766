"""Use value ranges: decide comparisons, bounds checks among them, and drop needless signs and masks.

    loop: %i = phi [entry: 0], ...;  br (slt %i, 8), check, done    check: br (ult %i, 8), body, fail
    =>
    check: jmp body

Like LLVM's correlated value propagation. It works on pinned code, so each rewrite serves only
the users that the same branches dominate; no flag is added that would outlast them.
"""

from __future__ import annotations

from typing import Final

from irnb.analysis.ranges import Ranges, value_ranges
from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import move_tail, remove_unreachable, split_block
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr
from irnb.ir.types import IntType
from irnb.ir.values import FALSE, TRUE, Const, const_bits
from irnb.passes.base import Log
from irnb.passes.scalar.sccp import take_decided_branches

_UNSIGNED: Final = {ops.SDIV: ops.UDIV, ops.SREM: ops.UREM}
_EXTREMES: Final = {ops.SMIN: ops.SLE, ops.SMAX: ops.SGE, ops.UMIN: ops.ULE, ops.UMAX: ops.UGE}
_SIGN_TESTS: Final = {ops.FOLT: FALSE, ops.FUGE: TRUE}
_MAX_TERMS: Final = 16
_SIMPLIFIED: Final = frozenset({*_UNSIGNED, *_EXTREMES, ops.UREM, ops.AND, ops.ABS, ops.SELECT})


def fold_ranges(func: Function, log: Log) -> None:
    # Everything is decided before anything changes, since the facts rest on the branches.
    remove_unreachable(func)
    tails = _split_after_assumptions(func)
    ranges = value_ranges(func)
    edits: list[tuple[Instr, Const | int | ops.Op, str]] = []
    for block in reverse_postorder(func):
        for instr in block.instrs:
            if instr.result is not None and (known := ranges.of(instr.result)) and known.umin == known.umax:
                edits.append((instr, const_bits(instr.type, known.umin), f"can only be {known}"))
            elif instr.op in _SIGN_TESTS and _tests_sign_needlessly(instr):
                edits.append((instr, _SIGN_TESTS[instr.op], f"{instr.args[0]} is never negative"))
            elif instr.op in _SIMPLIFIED and (simpler := _simplify(instr, block, ranges)) is not None:
                edits.append((instr, *simpler))
        last = block.terminator
        test = last.args[0] if last.args and last.targets else None
        if test is not None and not (test.instr and test.instr.block is block):  # or it was seen just now
            here = ranges.at(test, block)
            if here.umin == here.umax:
                edits.append((last, const_bits(test.type, here.umin), f"{test} can only be {here} here"))
    for instr, _, reason in edits:
        log.note(instr, reason)
    for instr, change, _ in edits:
        if isinstance(change, ops.Op):
            instr.replace_with(Instr(func, change, instr.args[:], instr.result))
        elif isinstance(change, int):
            instr.replace_with(instr.args[change])
        elif instr.result is None:
            instr.set_arg(0, change)
        else:
            instr.replace_with(change)
    _rejoin(func, tails)
    take_decided_branches(func, log)


def _split_after_assumptions(func: Function) -> list[Block]:
    """Ranges are known block by block, so what follows an `assume` gets a block of its own for a while."""
    tails = []
    for instr in reversed([instr for instr in func.instructions() if instr.op is ops.ASSUME]):
        assert instr.next is not None
        tails.append(split_block(instr.next))
        Cursor(instr.parent, instr.location).jump(tails[-1])
    return tails[::-1]


def _rejoin(func: Function, tails: list[Block]) -> None:
    for tail in tails:
        (head,) = tail.preds
        head.terminator.erase()
        move_tail(tail.instrs[0], head)
    if tails:
        func.set_blocks([block for block in func.blocks if block.last is not None])


def _simplify(instr: Instr, block: Block, ranges: Ranges) -> tuple[int | ops.Op, str] | None:
    """The position of an operand that it equals, or a cheaper opcode; and why."""
    op, args = instr.op, instr.args
    if not isinstance(args[0].type, IntType):  # a vector has no range
        return None
    first = ranges.at(args[0], block)
    if op is ops.SELECT:
        return (2 - first.umin, "its condition is known") if first.umin == first.umax else None
    if op is ops.ABS:
        return (0, f"{args[0]} is never negative") if first.smin >= 0 else None
    if op is ops.AND:
        ones = (1 << first.umax.bit_length()) - 1
        is_idle = isinstance(args[1], Const) and args[1].bits & ones == ones
        return (0, f"{args[0]} is in {first}, so the mask clears nothing") if is_idle else None
    if op in _EXTREMES:
        outcome = ranges.decide(_EXTREMES[op], args[0], args[1], block)
        return None if outcome is None else (int(not outcome), "the order of its operands is known")
    second = ranges.at(args[1], block)
    if op is not ops.UREM and (first.smin < 0 or second.smin < 0):
        return None
    if op is not ops.SDIV and ranges.decide(ops.ULT, args[0], args[1], block):
        return 0, f"{args[0]} is less than the divisor"
    return None if op is ops.UREM else (_UNSIGNED[op], "neither operand is ever negative")


def _tests_sign_needlessly(test: Instr) -> bool:
    """Whether a float that is compared with zero cannot be less, as a sum of squares cannot.

    C's `sqrt` comes with such a test, and a call behind it that sets errno.
    """
    zero, pending = test.args[1], [test.args[0]]
    if not isinstance(zero, Const) or zero.value != 0:
        return False
    for _ in range(_MAX_TERMS):
        if not pending:
            return True
        value = pending.pop()
        instr = value.instr
        if instr is None:
            if not isinstance(value, Const) or value.value < 0:
                return False
        elif instr.op in (ops.FADD, ops.FMUL, ops.FPEXT, ops.FPTRUNC):
            pending += [] if instr.op is ops.FMUL and instr.args[0] is instr.args[1] else instr.args
        elif instr.op not in (ops.FABS, ops.FSQRT, ops.UITOFP):
            return False
    return False


def extend_with_zeros(func: Function, log: Log) -> None:
    """Turn `sext` into `zext`, which is free on 64-bit targets.

    It comes late, because `sext (add.nsw i, 1)` tells the other passes more. Only a range that
    the operand has everywhere counts, so that its extensions stay one value.
    """
    extensions = [
        instr
        for instr in func.instructions()
        if instr.op is ops.SEXT and (source := instr.args[0].instr) and source.op.removable
        if source.op.effect is not ops.Effect.READS
    ]
    if not extensions:
        return
    ranges = Ranges(func, [instr.args[0] for instr in extensions])
    for instr in extensions:
        operand = instr.args[0]
        if (known := ranges.of(operand)) is not None and known.smin >= 0:
            log.note(instr, f"{operand} is never negative")
            instr.replace_with(Instr(func, ops.ZEXT, [operand], instr.result))
