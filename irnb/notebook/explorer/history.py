"""The history of a line or variable: each step that changed its code, or said why it did not.

*What* happened is read from the code before and after the step, so it is true of any pass, a
user's included. *Why* comes from the pass's log.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Final

from irnb.analysis.defuse import def_use
from irnb.analysis.loops import loop_forest
from irnb.ir.function import Block
from irnb.ir.instructions import Call, Instr, Phi
from irnb.ir.values import Const
from irnb.notebook.explorer import keys
from irnb.notebook.explorer.edits import Edit, edits_of
from irnb.notebook.explorer.session import Session
from irnb.notebook.explorer.subjects import Subject
from irnb.support.diagnostics import Location

# What to call a change that one of these passes has logged. Others get the word that the diff suggests.
_VERBS: Final = {
    **dict.fromkeys(["fold", "sccp", "ranges"], "folded"),
    **dict.fromkeys(["inline", "unfold"], "inlined"),
    **dict.fromkeys(["vectorize", "slp"], "vectorized"),
    **dict.fromkeys(["unroll", "unroll-partly"], "unrolled"),
    "unswitch": "unswitched",
    "specialize": "specialized",
    "rotate": "rotated",
    "promote": "promoted",
}


@dataclass(slots=True)
class Event:
    """One kind of thing that a step did to the subject's code in a function, or has not `done`."""

    step: int
    function: str
    verb: str
    done: bool
    reasons: dict[str, None] = field(default_factory=dict)
    before: list[Instr] = field(default_factory=list)
    after: list[Instr] = field(default_factory=list)


def history(session: Session, subject: Subject, names: list[str]) -> list[Event]:
    """The events in each of these functions in turn, in the order of the steps."""
    events: dict[str, list[Event]] = {name: [] for name in names}
    code = {name: subject.instructions(session.function(name, 0)) for name in names}
    for step in range(1, session.last):
        # A new instruction may borrow the location of a block, whose first statement is long gone.
        alive = {instr.location for instrs in code.values() for instr in instrs}
        for name in names:
            was = code[name]
            if session.versions(name)[step] == step:
                found = subject.instructions(session.function(name, step))
                code[name] = [instr for instr in found if instr.location in alive or isinstance(instr, Phi)]
            if was or code[name]:
                events[name] += _Step(session, subject, name, step, was, code[name]).events()
    return [event for name in names for event in events[name]]


def pass_name(name: str) -> str:
    """Without its options."""
    return name.partition("<")[0]


class _Step:
    """The subject's code in one function, as it `was` and is `now`."""

    def __init__(
        self, session: Session, subject: Subject, name: str, step: int, was: list[Instr], now: list[Instr]
    ) -> None:
        self.session, self.subject, self.name, self.step = session, subject, name, step
        self.row = session.trace.passes[step - 1]
        self.verb = _VERBS.get(pass_name(self.row.name))
        self.edits = edits_of(session, name, step)
        self.own = {instr.id for instr in (*was, *now)}
        self.old, self.new = self._by_id(step - 1, was is now), self._by_id(step, was is now)
        # The edits speak of the copy that this step was given, which may be later than that of `was`.
        self.was = [self.old.get(instr.id, instr) for instr in was]
        self.gone = [instr for instr in self.was if was is not now and instr.id not in self.new]
        self.fresh = [instr for instr in now if was is not now and instr.id not in self.old]
        self.found: dict[tuple[str, str], Event] = {}

    def _by_id(self, step: int, is_unchanged: bool) -> dict[int, Instr]:
        func = None if is_unchanged else self.session.function(self.name, step)
        return {instr.id: instr for instr in func.instructions()} if func is not None else {}

    def events(self) -> list[Event]:
        if self.session.function(self.name, self.step) is None:
            reason = self._fate_of(self.name)
            verb = self.verb if reason and self.verb else "removed"
            self._add(verb, f"the whole function goes: {reason or self.row.help}", self.was)
            return list(self.found.values())
        for edit in self.edits:
            if isinstance(edit.subject, Instr) and edit.subject.id in self.own:
                self._of_instruction(edit, edit.subject)
        self._of_calls()
        self._of_blocks()
        if self.verb == "specialized":
            self._of_specialization()
        elif self.verb == "unswitched" and self.fresh and not self.found:
            reason = "its loop has a test that never changes, and gets a copy for each outcome"
            self._add(self.verb, reason, self.gone, self.fresh)
        self._unexplained()
        return list(self.found.values())

    def _fate_of(self, function: str) -> str:
        """What the pass has said of a function as a whole."""
        changes = self.session.changes(function, self.step)
        return next((each.reason for each in changes if each.subject == f"func @{function}"), "")

    def _add(
        self, verb: str, reason: str, before: list[Instr], after: list[Instr] | None = None, done: bool = True
    ) -> None:
        event = self.found.setdefault((verb, "" if done else reason), Event(self.step, self.name, verb, done))
        event.reasons[reason] = None
        event.before += [instr for instr in before if instr not in event.before]
        event.after += [instr for instr in after or () if instr not in event.after]

    def _of_instruction(self, edit: Edit, instr: Instr) -> None:
        reason = edit.change.reason
        if not edit.change.done:
            verb, _, why = reason.partition(": ")
            self._add(verb if why else "left alone", why or reason, [instr], done=False)
        elif edit.motion:
            self._add(edit.motion, reason, [self.old.get(instr.id, instr)])
        elif instr in self.gone:
            heirs = self._heirs(instr)
            self._add(self.verb or ("replaced" if heirs else "removed"), reason, [instr], heirs)
        elif instr in self.fresh:
            self._add("added", reason, [], [instr])
        elif instr.id in self.new:
            self._add(self.verb or "rewritten", reason, [instr], [self.new[instr.id]])

    def _heirs(self, instr: Instr) -> list[Instr]:
        """What stands for an instruction has its location. That of an inlined call is mere plumbing."""
        is_inlined = isinstance(instr, Call) and self.verb == "inlined"
        return [] if is_inlined else [each for each in self.fresh if each.location is instr.location]

    def _of_calls(self) -> None:
        """The subject's code may have come with a callee's body."""
        for edit in self.edits if self.fresh else ():
            call = edit.subject
            if not (edit.change.done and isinstance(call, Call) and call.callee and call.id not in self.new):
                continue
            if self.verb != "specialized" and self._brings_subject(call.callee.name):
                where = f" on {keys.of_location(call.location, call.func)}" if call.location else ""
                what = (
                    "" if call.id in self.own else f"for the call of {keys.of_function(call.callee)}{where}: "
                )
                self._add("inlined", what + edit.change.reason, [], self.fresh)

    def _brings_subject(self, callee: str) -> bool:
        """Whether the callee had its code, or got it from a call that this step has inlined too."""
        names = [callee]
        for name in names:
            if any(self.subject.instructions(self.session.function(name, self.step - n)) for n in (0, 1)):
                return True
            for edit in edits_of(self.session, name, self.step):
                call = edit.subject
                if (
                    edit.change.done
                    and isinstance(call, Call)
                    and call.callee
                    and call.callee.name not in names
                ):
                    names.append(call.callee.name)
        return False

    def _of_specialization(self) -> None:
        """The log speaks of the function that was cloned, and not always of its clone or its calls."""
        if not self.old and self.fresh:
            self._add(
                "specialized", "into this clone, whose constant arguments are filled in", [], self.fresh
            )
        for call in self._left_over():
            if isinstance(call, Call) and call.callee and (reason := self._fate_of(call.callee.name)):
                self._add("specialized", f"calls a clone: {reason}", [call], self._heirs(call))

    def _of_blocks(self) -> None:
        edits = [(edit, edit.subject) for edit in self.edits if isinstance(edit.subject, Block)]
        remarks = [(edit, block) for edit, block in edits if edit.change.is_remark]
        # The line of a `for` also has code in the loop around it, which is not what one asks about.
        own = [(edit, block) for edit, block in remarks if self._is_on_line(edit.change.location)]
        for edit, header in own or [each for each in remarks if self._is_directly_in(each[1])]:
            self._of_remark(edit, header)
        for edit, block in edits:
            if edit.change.is_remark:
                continue
            places = self._locations_in(block) if self.verb in ("unrolled", "rotated") else set()
            copies = [each for each in self.fresh if each.location in places]
            if self.verb and copies:
                copied = [instr for instr in self._left_over() if instr.location in places]
                self._add(self.verb, edit.change.reason.removeprefix("unrolled: "), copied, copies)
            elif lost := [instr for instr in self._left_over() if instr.block is block]:
                self._add("removed", f"with its block {block}: {edit.change.reason}", lost)

    def _of_remark(self, edit: Edit, header: Block) -> None:
        at, done, verb = edit.change.location, edit.change.done, self.verb or "changed"
        where = "" if at is None or self._is_on_line(at) else f" ({keys.of_location(at, header.func)})"
        places = self._locations_in(header)
        vectors = [each for each in self.fresh if each.location in places] if done else []
        scalars = [each for each in self._left_over() if each.location in places] if done else []
        reason = edit.change.reason.removeprefix(f"The loop was not {verb}: ")
        self._add(verb if done else f"not {verb}", reason + where, scalars, vectors, done)

    def _is_on_line(self, at: Location | None) -> bool:
        line = self.subject.location
        return (
            at is not None and line is not None and (at.source.name, at.line) == (line.source.name, line.line)
        )

    def _is_directly_in(self, header: Block) -> bool:
        """Whether it has code in the loop that a block heads, and that is an innermost one."""
        loop = loop_forest(header.func).innermost[header.id]
        names = {block.name for block in loop.blocks} if loop is not None and not loop.children else set()
        return any(instr.block is not None and instr.block.name in names for instr in self.was)

    def _locations_in(self, header: Block) -> set[Location | None]:
        """Those of the loop that a block heads."""
        loop = loop_forest(header.func).innermost[header.id]
        blocks = loop.blocks if loop is not None and loop.header is header else ()
        return {instr.location for block in blocks for instr in block.instrs}

    def _left_over(self) -> list[Instr]:
        """What has gone, and no event speaks of."""
        told = {instr for event in self.found.values() for instr in event.before if event.done}
        return [instr for instr in self.gone if instr not in told]

    def _unexplained(self) -> None:
        """What the log is silent about. The pass's own description is then the best reason there is."""
        about = self.row.help or f"{self.row.name} gives no reason"
        told = {instr.id for event in self.found.values() for instr in event.after}
        gone, fresh = self._left_over(), [instr for instr in self.fresh if instr.id not in told]
        if dead := [instr for instr in gone if self._is_dead(instr) and not self._heirs(instr)]:
            self._add("removed", "nothing uses it any more", dead)
        if gone := [instr for instr in gone if instr not in dead]:
            self._add("replaced" if fresh else "removed", about, gone, fresh)
        elif fresh and (event := next((each for each in self.found.values() if each.done), None)):
            event.after += fresh
        elif fresh:
            known = {(instr.location, instr.op) for instr in self.was}
            are_copies = not self.was or all((instr.location, instr.op) in known for instr in fresh)
            self._add("copied" if are_copies else "added", about, [], fresh)
        told = {instr.id for event in self.found.values() for instr in event.before if event.done}
        for old in self.was:
            new = self.new.get(old.id)
            if new is None or old.id in told:
                continue
            if (new.op, new.type) != (old.op, old.type) or new.flags != old.flags:
                self._add("rewritten", about, [old], [new])
            elif _constants(new) > _constants(old) and self.verb != "promoted":
                self._add("simplified", "an operand has turned out to be constant", [old], [new])

    def _is_dead(self, instr: Instr) -> bool:
        if not instr.removable or instr.result is None:
            return False
        return all(user.id not in self.new for user in def_use(instr.func).users(instr))


def _constants(instr: Instr) -> int:
    return sum(1 for arg in instr.args if isinstance(arg, Const))
