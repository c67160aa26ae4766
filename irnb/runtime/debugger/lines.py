"""The calls that a run is in, and the source line that each has reached."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Final

from irnb.analysis.variables import Position, position, variables_of
from irnb.ir import ops
from irnb.ir.instructions import Instr, Phi
from irnb.ir.module import Module

_JUMPS: Final = ("break", "continue", "goto", "return")  # the statements that may be only a jump


@dataclass(frozen=True, slots=True)
class SourceLine:
    source: str
    number: int


@dataclass(eq=False, slots=True)
class Activation:
    """One call that has not returned. `frame` is what its engine knows it by.

    It is at `place`, as a `Point` has it, and `instr` is the last statement that it reached.
    """

    frame: object
    function: str
    place: int = 0
    instr: Instr | None = None
    line: SourceLine | None = None
    seen: set[int] = field(default_factory=set)  # the places since it came to this line


class Statements:
    """Says which instructions a programmer would want to stop at. `written` is the module before any pass."""

    def __init__(self, written: Module) -> None:
        self._prologues: set[Position | None] = {None}
        for func in written:
            if func.location is not None and func.name in written.prototypes:
                self._prologues.add(position(func.location))
                if func.imported is None:  # the place language copies a parameter where it is declared
                    scopes = (
                        each.scope for each in variables_of(func)[: len(written.prototypes[func.name].params)]
                    )
                    self._prologues.update(
                        (func.location.source.name, *scope.start) for scope in scopes if scope
                    )
        self._lines: dict[Instr | None, SourceLine | None] = {None: None}

    def line_of(self, instr: Instr | None) -> SourceLine | None:
        """None for a phi, for the code that receives the parameters, and for the jump that ends a block."""
        if instr not in self._lines:
            assert instr is not None
            at, is_statement = instr.location, not isinstance(instr, Phi)
            if at and instr.op is ops.JMP:
                text = at.source.lines[at.line - 1] if at.line <= len(at.source.lines) else ""
                is_statement = text.startswith(_JUMPS, at.column - 1)
            is_statement = is_statement and position(at) not in self._prologues
            self._lines[instr] = SourceLine(at.source.name, at.line) if at and is_statement else None
        return self._lines[instr]


class CallStack:
    """An engine keeps `calls` right, and tells `reach` of each instruction before it runs.

    A line starts when a call comes to it from another, or goes round a loop that is all on that line.
    A return to the middle of a line does not start it.
    """

    def __init__(self, statements: Statements) -> None:
        self.calls: list[Activation] = []
        self.is_at_statement = self.starts_line = False
        self._line_of = statements.line_of
        self._starts, self._depths = array("q"), array("l")  # of each line so far

    def reach(self, executed: int, place: int, instr: Instr | None) -> None:
        call, line = self.calls[-1], self._line_of(instr)
        call.place, self.is_at_statement = place, line is not None
        self.starts_line = line is not None and (place in call.seen or line != call.line)
        if self.starts_line:
            call.line, call.seen = line, set()
            self._starts.append(executed)
            self._depths.append(len(self.calls))
        if line is not None:
            call.instr = instr
            call.seen.add(place)

    def start_before(self, executed: int, depth: int) -> int | None:
        """When the last line started that was before this, and not in a deeper call."""
        earlier = reversed(range(bisect_left(self._starts, executed)))
        return next((self._starts[n] for n in earlier if self._depths[n] <= depth), None)
