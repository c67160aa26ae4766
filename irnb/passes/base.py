"""What a pass is, and how it says what it did."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final

from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Instr
from irnb.ir.module import Module
from irnb.support.diagnostics import Location

if TYPE_CHECKING:
    from irnb.analysis.alias import Aliases

ANY_FORM: Final = (Form.LINEAR, Form.SSA, Form.SEA)
SSA: Final = (Form.SSA,)
SSA_OR_SEA: Final = (Form.SSA, Form.SEA)


@dataclass(frozen=True, slots=True)
class Change:
    """One edit: the rule or reason, and the instruction (by id) or block as it was before.

    One that is not `done` says why an edit was not made. A remark is a sentence about a `location`
    in the source.
    """

    function: str
    reason: str
    subject: str
    instr: int | None = None
    location: Location | None = None
    done: bool = True

    @property
    def is_remark(self) -> bool:
        return self.instr is None and (self.location is not None or not self.done)

    def __str__(self) -> str:
        if self.location is not None:
            return f"{self.location}: in @{self.function}: {self.reason}"
        return f"@{self.function}: {self.subject}  ; {self.reason}"


class Log:
    """Collects the changes of one pass. It costs nothing unless somebody is tracing."""

    __slots__ = ("changes", "enabled")

    def __init__(self, enabled: bool = False) -> None:
        self.enabled = enabled
        self.changes: list[Change] = []

    def note(self, subject: Instr | Block | Function, reason: str) -> None:
        """Call this just before the edit, while the subject still reads as it did."""
        if not self.enabled:
            return
        if isinstance(subject, Function):
            self.changes.append(Change(subject.name, reason, f"func @{subject.name}"))
        elif isinstance(subject, Block):
            self.changes.append(Change(subject.func.name, reason, f"{subject}:"))
        else:
            self.changes.append(Change(subject.func.name, reason, str(subject), subject.id))

    def miss(self, instr: Instr, reason: str) -> None:
        """Say why an instruction was left alone. If the reason takes work to find, test `enabled` first."""
        if self.enabled:
            self.changes.append(Change(instr.func.name, reason, str(instr), instr.id, done=False))

    def remark(self, block: Block, sentence: str, location: Location | None, done: bool) -> None:
        """Say what was decided about some source text. A `FunctionPass` may not, since the memo would
        keep its locations after the text has moved."""
        if self.enabled:
            self.changes.append(Change(block.func.name, sentence, f"{block}:", None, location, done))


@dataclass(frozen=True, slots=True)
class FunctionPass:
    """Edits one function at a time, and reads only declarations and the data layout of its module.

    What needs an initializer, a callee's body or the ABI is one of the other two kinds. A function in none of
    `forms` is first converted to `forms[0]`. It keeps its form, unless the pass `gives` another.
    """

    name: str
    forms: tuple[Form, ...]
    run: Callable[[Function, Log], None]
    help: str = ""
    gives: Form | None = None


@dataclass(frozen=True, slots=True)
class AliasPass:
    """Edits one function at a time, and is given its alias analysis, which knows what calls do to memory.

    That summary of the module is made once for all such passes, until another kind of pass needs the whole
    module. Like a `ModulePass`, it may read initializers and the ABI, but never the body of a callee.
    """

    name: str
    forms: tuple[Form, ...]
    run: Callable[[Aliases, Log], None]
    help: str = ""


@dataclass(frozen=True, slots=True)
class ModulePass:
    """Edits the whole module, after every function has been brought into one of `forms`."""

    name: str
    forms: tuple[Form, ...]
    run: Callable[[Module, Log], None]
    help: str = ""


Pass = FunctionPass | AliasPass | ModulePass
