"""Loop rotation: test once before the loop, and then at its end.

    head: br %more, body, done    body: ...; jmp head
    =>
    guard: br %more.0, body, done    body: ...; br %more.1, body, done

That saves a jump in each iteration, and makes the body certain to run once the loop is entered,
which is what hoisting a load needs. Muchnick, "Advanced Compiler Design", §18.5.
"""

from __future__ import annotations

from irnb.analysis.loops import Loop, loop_forest
from irnb.ir import ops
from irnb.ir.edit.edges import merge_edges, remove_unreachable, split_edge
from irnb.ir.function import Function
from irnb.passes.base import Log
from irnb.passes.utils.duplicate import Duplicator, can_duplicate

_MAX_HEADER_SIZE = 16
_MAX_NEW_PHIS = 2


def rotate_loops(func: Function, log: Log) -> None:
    remove_unreachable(func)
    loops = [loop for loop in loop_forest(func).loops if not loop.irreducible]
    # One way in and one way back, for this pass and for those that look for induction variables.
    sides = [(loop, loop.latches, [p for p in loop.header.preds if p not in loop]) for loop in loops]
    for loop, *groups in sides:
        for preds, role in zip(groups, ("latch", "entry"), strict=True):
            if len(preds) > 1:
                log.note(loop.header, f"gets a single {role}")
                merge_edges(preds, loop.header, f"{loop.header.name}.{role}")
    chosen = [loop for loop in loop_forest(func).loops if _tests_at_top(loop)]
    # Each copy gets an edge of its own, even where one loop's header leads straight to another's.
    entries = [
        (loop.header, split_edge(next(p for p in loop.header.preds if p not in loop), loop.header, "guard"))
        for loop in chosen
    ]
    for loop in chosen:
        for body in loop.header.succs:
            if body in loop and len(body.preds) > 1:  # an inner loop's header must not become this one's
                split_edge(loop.header, body, "outer")
    duplicator = Duplicator(func)
    for header, entry in entries:
        log.note(header, "the loop's test moves to its end")
        duplicator.copy_for(entry, header)
    duplicator.finish()


def _tests_at_top(loop: Loop) -> bool:
    header = loop.header
    if loop.irreducible or header.terminator.op is not ops.BR or all(succ in loop for succ in header.succs):
        return False
    latch, work = loop.latches[0], header.instrs[len(header.phis) : -1]
    # Each value that the header makes for the body would become a phi, and take a register for good.
    if sum(any(user.block is not header for user in i.reg.uses) for i in work if i.result) > _MAX_NEW_PHIS:
        return False
    return all(succ in loop for succ in latch.succs) and can_duplicate(header, _MAX_HEADER_SIZE)
