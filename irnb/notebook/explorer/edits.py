"""What one pass did to one function: the pass's own log, set right by comparing before and after.

A log can miss a move, since an instruction takes its operands along. It can also claim one: `gcm`
places each floating node afresh, and cannot know that the node had left its loop before it floated.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from irnb.analysis.loops import loop_forest
from irnb.ir.checks.dominance import dominator_tree
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Instr, Phi, Terminator
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.session import Scene, Session
from irnb.passes.base import Change
from irnb.support.diagnostics import Location

HOISTED, SUNK, MOVED = MOTIONS = ("hoisted", "sunk", "moved")


@dataclass(frozen=True, slots=True)
class Edit:
    """`subject` is as it was, unless the pass made it. `motion` says how it moved, if it did."""

    change: Change
    subject: Instr | Block | None
    motion: str = ""

    @property
    def location(self) -> Location | None:
        if self.change.location is not None or self.subject is None:
            return self.change.location
        instrs = [self.subject] if isinstance(self.subject, Instr) else self.subject.instrs
        return next(filter(None, map(keys.origin, instrs)), None)


def scene_edits(scene: Scene) -> list[Edit]:
    """Those of the scene's step, which may be one of a back end."""
    if not scene.is_in_back_end:
        return edits_of(scene.session, scene.name, scene.step)
    subjects: dict[str, Instr | Block] = {}
    for shown in (scene.shown, scene.before):
        if isinstance(shown, Function):
            subjects |= subjects_of(shown)
        elif shown is not None:
            subjects |= {keys.of_instr(row.origin): row.origin for row in shown.rows if row.origin}
    return [Edit(change, subjects.get(keys.of_change(change))) for change in scene.back_end_step().changes]


def edits_of(session: Session, name: str, step: int) -> list[Edit]:
    changes = session.changes(name, step)
    if not changes and session.versions(name)[step] != step:
        return []
    old, new = session.function(name, step - 1), session.function(name, step)
    subjects = subjects_of(new) | subjects_of(old)
    edits = [Edit(change, subjects.get(keys.of_change(change))) for change in changes]
    if old is None or new is None or new is old or new.form is Form.SEA:
        return edits
    earlier = (session.function(name, each) for each in range(step - 1, -1, -1))
    pinned = next((func for func in earlier if func is not None and func.form is not Form.SEA), None)
    if pinned is None:
        return edits
    moves = {edit.change.instr: edit for edit in _moves(pinned, new, was_floating=old is not pinned)}
    confirmed = moves if old is pinned else {}
    edits = [e for e in edits if e.change.instr in confirmed or not e.change.reason.startswith(HOISTED)]
    explained = {edit.change.instr for edit in edits if edit.change.done}
    return [
        replace(edit, motion=moves[edit.change.instr].motion) if edit.change.instr in moves else edit
        for edit in edits
    ] + [move for id_, move in moves.items() if id_ not in explained]


def subjects_of(func: Function | None) -> dict[str, Instr | Block]:
    """Its instructions and blocks, by their keys."""
    if func is None:
        return {}
    found: dict[str, Instr | Block] = {keys.of_instr(instr): instr for instr in func.instructions()}
    return found | {keys.of_block(block): block for block in func.blocks}


def _moves(old: Function, new: Function, was_floating: bool) -> Iterator[Edit]:
    """Those out of a loop, and any of a floating node. The others come of merging and splitting blocks."""
    loops = {loop.header.name: loop for loop in loop_forest(new).loops}
    if not loops and not was_floating:
        return
    blocks, kept = {block.name: block for block in new.blocks}, {instr.id for instr in new.instructions()}
    by_id = {instr.id: instr for instr in old.instructions()}
    # A node that was made while floating stands for one that went, whose location it took.
    replaced = {i.location: i for i in by_id.values() if was_floating and i.location and i.id not in kept}
    for instr in new.instructions():
        was = by_id.get(instr.id) or (replaced.get(instr.location) if instr.location else None)
        if was is None or isinstance(instr, Phi | Terminator) or was.parent.name == instr.parent.name:
            continue
        here, dominates = instr.parent, dominator_tree(new).dominates
        around = (loops.get(loop.header.name) for loop in loop_forest(old).around(was.parent))
        if left := next((loop for loop in around if loop is not None and here not in loop), None):
            if dominates(here, left.header):
                motion, why = HOISTED, f"nothing in the loop at {left.header} changes its operands"
            else:
                motion, why = SUNK, f"it is used only after the loop at {left.header}"
        elif was_floating and (start := blocks.get(was.parent.name)):
            is_later = dominates(start, here)
            motion, why = (SUNK, "it is nearer to its uses") if is_later else (MOVED, "all its uses follow")
        else:
            continue
        yield Edit(Change(new.name, f"{motion} to {here}, as {why}", str(instr), instr.id), instr, motion)
