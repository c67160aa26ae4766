"""What the published analyses share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from irnb.ir.edit.arguments import require_block, require_body
from irnb.ir.edit.checked import require_repaired
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr
from irnb.support.diagnostics import Error
from irnb.support.names import spell


class NoFactError(Error, KeyError):
    """As a `KeyError`, it lets `in` and `get` work on a mapping of facts."""


class FunctionFacts:
    """Each question is answered for the function as it then is, so no answer is out of date."""

    title: ClassVar[str]

    def __init__(self, func: Function) -> None:
        self.function = complete(func, self.title)

    def __repr__(self) -> str:
        lines = [f"{self.title} of @{spell(self.function.name)}"]
        for subject, note in self.notes().items():
            lines.append(f"{subject.result if isinstance(subject, Instr) else subject}: {note}")
        return "\n".join(lines)

    def notes(self) -> Mapping[Block | Instr, str]:
        """What its text and its picture say of blocks and instructions."""
        raise NotImplementedError

    def _block(self, block: Block) -> Block:
        try:
            return require_block(block, self.title, self.function)
        except Error as error:
            raise NoFactError(error.diagnostics) from None


def complete(func: Function, user: str) -> Function:
    for block in require_body(func, user).blocks:
        require_block(block, user)
    return func


def with_definitions(func: Function, user: str) -> Function:
    """Facts about values follow each register to its one definition."""
    if require_body(func, user).is_linear:
        problem = f"{user} needs SSA, and @{spell(func.name)} is in the linear form"
        raise Error(problem, hint='run the pass "ssa" first')
    require_repaired(func, user)
    return func
