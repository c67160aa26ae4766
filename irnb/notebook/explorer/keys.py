"""The keys that link the panes, which are also the values of a view's `selection`.

    %sum     a value              loop:     a block          @gcd    a function
    #12      an instruction, by its id      line 7    a line of the function's own file
    variable sum in energy                  line 7 of list.h

Ids and names survive passes, so a selection does too.
"""

from __future__ import annotations

from functools import lru_cache

from irnb.frontend import formats
from irnb.ir import ops
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr
from irnb.passes.base import Change
from irnb.support.diagnostics import Location, Source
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


def of_location(location: Location, func: Function) -> str:
    """The key of its line, as the panes that show `func` know it."""
    is_own = line_of(location, func) is not None
    return of_line(location.line) + ("" if is_own else f" of {location.source.name}")


def line_of(location: Location | None, func: Function) -> int | None:
    """The line, unless it is in another file than the function, as a header's would be."""
    if location is None or func.location is None or location.source.name != func.location.source.name:
        return None
    return location.line


@lru_cache(maxsize=64)
def is_ir(source: Source) -> bool:
    """Whether each instruction was typed, rather than compiled from a statement."""
    return bool(source.text) and formats.detect(source) not in ("c", "place")


def origin(instr: Instr) -> Location | None:
    """Where it comes from. In C, a phi or copy has only the place of a neighbour, which is no origin."""
    at = instr.location
    return None if at is None or (instr.op in (ops.PHI, ops.COPY) and not is_ir(at.source)) else at


def links(subject: Instr | Block) -> list[str]:
    """What an instruction belongs to, or the lines that have code in a block."""
    func = subject.func
    if isinstance(subject, Block):
        return list(dict.fromkeys(of_location(at, func) for at in _origins(subject)))
    found = [of_location(at, func)] if (at := origin(subject)) else []
    found += [of_block(subject.block)] if subject.block else []
    return found + ([str(subject.result)] if subject.result else [])


def _origins(block: Block) -> list[Location]:
    """A jump that ends other work in C belongs to a brace or a loop's head, and says nothing of the block."""
    if block.location is not None and is_ir(block.location.source):
        return [block.location, *filter(None, map(origin, block.instrs))]
    work = [at for instr in block.instrs if instr.op is not ops.JMP and (at := origin(instr))]
    return work or list(filter(None, map(origin, block.instrs)))
