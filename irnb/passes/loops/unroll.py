"""Unroll a small loop completely, if its trip count (the number of its iterations) is a small constant.

    loop: %i = phi [entry: 0], [loop: %next];  ...;  br (slt %next, 3), loop, done
    =>
    ... with %i = 0;  ... with %i = 1;  ... with %i = 2

The iterations are counted by evaluating the latch's test. Each is peeled off in turn, and folding
then finds their branches decided. Muchnick, "Advanced Compiler Design", §17.4.3.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from numbers import Integral

from irnb.analysis.frequency import Heat, frequencies, heat, run_count
from irnb.analysis.induction import entry_and_latch
from irnb.analysis.loops import Loop, loop_forest
from irnb.ir import ops
from irnb.ir.checks.dominance import operands_first
from irnb.ir.edit.clone import copy_blocks
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import jump_instead, remove_unreachable, split_edge
from irnb.ir.edit.ssa_updater import repair
from irnb.ir.function import Block, Function
from irnb.ir.semantics.evaluate import result_given
from irnb.ir.values import Const, Reg, Value
from irnb.passes.base import Log
from irnb.passes.cfg.simplify_cfg import simplify
from irnb.passes.options import with_options
from irnb.passes.policies import Policy
from irnb.passes.scalar import dce, fold
from irnb.passes.utils.duplicate import NEVER_COPIED

_MAX_TRIP_COUNT = 8
_MAX_INSTRUCTIONS = 120
_MAX_COUNTED = 1024
_MAX_LEVELS = 3  # of a nest
_HOT = 2  # how many times larger both limits are for a hot loop


@dataclass(frozen=True, slots=True)
class Unrollable:
    """What a policy is told of an innermost loop that can be unrolled."""

    loop: Loop
    function: Function
    size: int  # its instructions
    trip_count: int | None  # the most iterations that it can have, if that is a constant of up to 1,024
    frequency: float  # how often its header runs, for each time that the function is entered
    count: int | None  # how often its header ran in the profile, if there is one
    default: int


@with_options(
    max_trips="The most iterations that a loop may have, to be unrolled completely.",
    max_size="The most instructions that a completely unrolled loop may have.",
    decide="A function that is given each innermost loop, and gives the number of copies of its body.",
)
def unroll_loops(
    func: Function,
    log: Log,
    max_trips: int = _MAX_TRIP_COUNT,
    max_size: int = _MAX_INSTRUCTIONS,
    decide: Policy | None = None,
) -> None:
    remove_unreachable(func)
    seen: set[Block] = set()
    for _ in range(_MAX_LEVELS):
        forest = loop_forest(func).loops
        loops = [
            loop for loop in forest if not loop.children and loop.header not in seen and entry_and_latch(loop)
        ]
        seen.update(loop.header for loop in loops)
        gone = _unroll(func, loops, log, max_trips, max_size, decide)
        # A loop that has just lost its inner loops is next, once folding has shown its real size.
        around = {loop.parent for loop in gone if loop.parent and gone.issuperset(loop.parent.children)}
        if not around:
            return
        for tidy in (fold.fold, simplify, dce.eliminate):
            tidy(func, Log())


def _unroll(
    func: Function, loops: list[Loop], log: Log, max_trips: int, max_size: int, decide: Policy | None
) -> set[Loop]:
    """Give the loops that are gone."""
    factors = {loop: _default_factor(loop, max_trips, max_size) for loop in loops}
    if decide is not None and not func.calls_returns_twice():
        factors = {loop: ask_factor(decide, loop, factors[loop]) for loop in loops}
    chosen = {loop.header: loop for loop in loops if factors[loop]}
    for loop in chosen.values():
        for block, succ in loop.exits:
            if succ in chosen:  # whose header must keep its one entry
                split_edge(block, succ)
    clones: dict[Reg, dict[Block, Value]] = defaultdict(dict)
    gone = set()
    for loop in chosen.values():
        entry, latch = _edges(loop)
        if iterations := _trip_count(loop, min(factors[loop], _MAX_COUNTED)):
            log.note(loop.header, f"unrolled: it has at most {iterations} iterations")
            gone.add(loop)
            for _ in range(iterations - 1):
                entry = _peel(loop, entry, latch, clones)
            jump_instead(latch, next(succ for succ in latch.succs if succ is not loop.header))
        elif factors[loop] > 1:
            log.note(loop.header, f"unrolled {factors[loop]} times: the policy {decide} said so")
            _repeat_body(loop, latch, factors[loop], clones)
    for reg, copies in clones.items():
        repair(reg, copies)
    remove_unreachable(func)
    return gone


def _default_factor(loop: Loop, max_trips: int, max_size: int) -> int:
    """How many copies of the body there shall be, or 0 to leave the loop alone."""
    instrs = [instr for block in loop.blocks for instr in block.instrs]
    if any(instr.op in NEVER_COPIED for instr in instrs) or heat(loop.header) is Heat.COLD:
        return 0
    if heat(loop.header) is Heat.HOT:
        max_trips, max_size = _HOT * max_trips, _HOT * max_size
    return _trip_count(loop, min(max_trips, max_size // len(instrs), _MAX_COUNTED))


def ask_factor(policy: Policy, loop: Loop, default: int) -> int:
    """How many copies of the body a user's function wants, or 0."""
    func, size = loop.header.func, sum(len(block.instrs) for block in loop.blocks)
    trip_count, frequency = _trip_count(loop, _MAX_COUNTED) or None, frequencies(func)[loop.header.id]
    answer = policy.ask(
        Unrollable(loop, func, size, trip_count, frequency, run_count(loop.header), default), func
    )
    if isinstance(answer, bool) or not isinstance(answer, Integral) or not 0 <= int(answer) <= _MAX_COUNTED:
        policy.refuse(
            answer, f"return the number of copies of the body, up to {_MAX_COUNTED}, or 0 to leave it"
        )
    return 0 if int(answer) == 1 and trip_count != 1 else int(answer)


def _edges(loop: Loop) -> tuple[Block, Block]:
    edges = entry_and_latch(loop)
    assert edges is not None
    return edges


def _trip_count(loop: Loop, most: int) -> int:
    """After how many iterations the latch leaves the loop, or 0 if that is unknown or over `most`."""
    entry, latch = _edges(loop)
    last, phis = latch.terminator, loop.header.phis
    if last.op is not ops.BR or all(succ in loop for succ in last.targets):
        return 0
    wanted = [last.args[0], *(phi.input(latch) for phi in phis)]
    computed = operands_first(wanted, lambda instr: instr.op.pure and instr.block in loop, set())
    known: dict[Value, Value] = {phi.reg: phi.input(entry) for phi in phis}
    for iterations in range(1, most + 1):
        for instr in computed:
            known[instr.reg] = result_given(instr, [known.get(arg, arg) for arg in instr.args])
        test, *carried = (known.get(value, value) for value in wanted)
        if not isinstance(test, Const):
            break
        if last.target_for(test.bits) is not loop.header:
            return iterations
        known = {phi.reg: value for phi, value in zip(phis, carried, strict=True)}
    return 0


def _peel(loop: Loop, entry: Block, latch: Block, clones: dict[Reg, dict[Block, Value]]) -> Block:
    """Put a copy of the first iteration before the loop, and give its latch: the loop's new entry."""
    start, end = _copy_iteration(loop, entry, latch, clones)
    _divert(entry, loop.header, start)
    jump_instead(end, loop.header)
    return end


def _repeat_body(loop: Loop, latch: Block, factor: int, clones: dict[Reg, dict[Block, Value]]) -> None:
    """Each copy keeps its exits, so the number of iterations does not matter."""
    links, previous = [], latch
    for _ in range(factor - 1):
        start, end = _copy_iteration(loop, previous, latch, clones)
        links.append((previous, start))
        previous = end
    for pred, start in links:
        _divert(pred, loop.header, start)


def _copy_iteration(
    loop: Loop, pred: Block, latch: Block, clones: dict[Reg, dict[Block, Value]]
) -> tuple[Block, Block]:
    """Copy the iteration that follows the edge from `pred`. The copy's latch leads to the loop's header."""
    header, func = loop.header, pred.func
    start = func.new_block(header.name, header.location)
    at = Cursor(start, header.location)
    values: dict[Value, Value] = {
        phi.reg: at.value(ops.COPY, phi.input(pred), name=phi.reg.name) for phi in header.phis
    }
    blocks = copy_blocks(loop.blocks, func, values)
    at.jump(blocks[header])
    blocks[latch].terminator.replace_target(blocks[header], header)
    for block, clone in blocks.items():
        for succ in block.succs:
            for phi in succ.phis if succ is header or succ not in loop else ():
                phi.add_input(clone, values.get(phi.input(block), phi.input(block)))
        for instr in block.instrs:
            if instr.result is not None:
                clones[instr.result][clone] = values[instr.result]
    return start, blocks[latch]


def _divert(pred: Block, header: Block, start: Block) -> None:
    pred.terminator.replace_target(header, start)
    for phi in header.phis:
        phi.remove_input(pred)
