"""The keys that link the panes, which are also the values of a view's `selection`.

    %sum     a value              loop:     a block          @gcd    a function
    #12      an instruction, by its id      line 7    a line of the source

Ids and names survive passes, so a selection does too.
"""

from __future__ import annotations

from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr
from irnb.passes.base import Change
from irnb.support.diagnostics import Location
from irnb.support.names import spell


def of_instr(instr: Instr) -> str:
    return f"#{instr.id}"


def of_block(block: Block) -> str:
    return f"{block}:"


def of_function(func: Function) -> str:
    return "@" + spell(func.name)


def of_change(change: Change) -> str:
    """That of the instruction, block or function that a pass changed."""
    return change.subject.removeprefix("func ") if change.instr is None else f"#{change.instr}"


def of_line(number: int) -> str:
    return f"line {number}"


def line_of(location: Location | None, func: Function) -> int | None:
    """The line, unless it is in another file than the function, as a header's would be."""
    if location is None or func.location is None or location.source.name != func.location.source.name:
        return None
    return location.line


def links(subject: Instr | Block) -> list[str]:
    """What an instruction or block belongs to."""
    line = line_of(subject.location, subject.func)
    found = [] if line is None else [of_line(line)]
    if isinstance(subject, Instr):
        found += [of_block(subject.block)] if subject.block else []
        found += [str(subject.result)] if subject.result else []
    return found
