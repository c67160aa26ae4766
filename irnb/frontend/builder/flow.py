"""The function that is being built: where code goes next, and what each variable holds there.

Control flow is structured, so SSA comes in one pass. A join gets a phi for each variable that its
paths disagree on; a loop gets one for every variable, and the idle ones go when the function is
finished. Brandis and Mössenböck, "Single-Pass Generation of Static Single-Assignment Form for
Structured Languages".
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from irnb.ir import ops
from irnb.ir.checks.typecheck import complaints
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.types import VOID, Type
from irnb.ir.values import Reg, Value
from irnb.passes.base import Log
from irnb.passes.scalar.dce import eliminate
from irnb.passes.scalar.fold import Folder, fold
from irnb.support.diagnostics import Diagnostic, Error, Location


@dataclass(eq=False, slots=True)
class Scope:
    """A `with` block. What is made in it is usable until it ends, and so always dominates."""

    keyword: str
    is_open: bool = True


@dataclass(eq=False, slots=True)
class Cell:
    """The identity of a variable."""

    name: str
    scope: Scope


@dataclass(slots=True)
class Path:
    """A block that has no terminator yet, and the variables at its end."""

    block: Block
    state: dict[Cell, Value]


@dataclass(slots=True)
class Loop:
    breaks: list[Path] = field(default_factory=list)
    continues: list[Path] = field(default_factory=list)


class Flow:
    def __init__(self, func: Function, locate: Callable[[], Location | None]) -> None:
        self.func, self.locate = func, locate
        func.form = Form.SEA
        self.folder = Folder(func, Log())
        self.scopes = [Scope("function")]
        self.loops: list[Loop] = []
        self.path: Path | None = Path(func.new_block("entry", locate()), {})
        # The two ways out of an `if_` are joined only once it is clear that no `else_` follows.
        self.unjoined: tuple[Path | None, Path] | None = None

    def error(self, message: str, hint: str = "") -> Error:
        return Error(message, self.locate(), hint)

    def settle(self) -> None:
        if self.unjoined is not None:
            paths, self.unjoined = self.unjoined, None
            self.join([path for path in paths if path], "endif")

    def here(self) -> Path:
        self.settle()
        if self.path is None:
            raise self.error(
                "this can never run", "every path to here has met a ret, trap, break_ or continue_"
            )
        return self.path

    def cursor(self) -> Cursor:
        return Cursor(self.here().block, self.locate())

    def leave(self) -> Path:
        """Take the present path away, to be ended or joined to others."""
        path, self.path = self.here(), None
        return path

    def check(self, instr: Instr) -> None:
        if found := [Diagnostic(message, self.locate(), hint) for message, hint in complaints(instr)]:
            instr.erase()
            raise Error(found)

    def make(self, op: ops.Op, args: list[Value], type_: Type, flags: int = 0) -> Value | None:
        """A computation is folded, and anything else goes at the end of the present block."""
        block, location = self.here().block, self.locate()
        result = None if type_ is VOID else Reg(type_, "result")
        probe = Instr(self.func, op, args[:], result, flags)
        self.check(probe)
        probe.erase()
        if op.meaning is not None:
            self.folder.block, self.folder.location = block, location
            return self.folder.make(op, args, type_, flags)
        result = result and self.func.new_reg(type_)
        block.append(Instr(self.func, op, args, result, flags, location))
        return result

    # Control

    @contextmanager
    def scope(self, keyword: str) -> Iterator[None]:
        self.scopes.append(Scope(keyword))
        try:
            yield
            self.settle()
        finally:
            self.scopes.pop().is_open = False

    def split(self, condition: Value, names: tuple[str, str]) -> Path:
        """Go on where the condition holds, and give the path on which it does not."""
        path, location = self.leave(), self.locate()
        yes, no = (self.func.new_block(name, location) for name in names)
        Cursor(path.block, location).branch(condition, yes, no)
        self.path = Path(yes, path.state)
        return Path(no, dict(path.state))

    def join(self, paths: list[Path], name: str) -> None:
        self.path = paths[0] if paths else None
        if len(paths) < 2:
            return
        at = Cursor(self.func.new_block(name), self.locate())
        state = {}
        for cell, value in paths[0].state.items():
            if cell.scope.is_open:
                inputs = [(path.block, path.state[cell]) for path in paths]
                agree = all(other is value for _, other in inputs)
                state[cell] = value if agree else at.phi(value.type, inputs, cell.name).reg
        for path in paths:
            Cursor(path.block, at.location).jump(at.block)
        self.path = Path(at.block, state)

    @contextmanager
    def loop(self, keyword: str, advance: Callable[[], None] | None = None) -> Iterator[Loop]:
        """`advance` runs between one turn and the next, also after a `continue_`."""
        before, at = self.leave(), Cursor(self.func.new_block("loop"), self.locate())
        Cursor(before.block, at.location).jump(at.block)
        phis: dict[Cell, Phi] = {
            cell: at.phi(value.type, [(before.block, value)], cell.name)
            for cell, value in before.state.items()
            if cell.scope.is_open
        }
        self.path = Path(at.block, {cell: phi.reg for cell, phi in phis.items()})
        self.loops.append(loop := Loop())
        with self.scope(keyword):
            yield loop
        self.loops.pop()
        self.join(loop.continues + [self.path] if self.path else loop.continues, "next")
        if self.path is not None:
            if advance is not None:
                advance()
            back = self.leave()
            Cursor(back.block, at.location).jump(at.block)
            for cell, phi in phis.items():
                phi.add_input(back.block, back.state[cell])
        self.join(loop.breaks, "done")

    def finish(self) -> None:
        self.settle()
        if self.path is not None:
            if (result := self.func.signature.result) is not VOID:
                raise self.error(f"{self.func.name} returns {result}, but can reach its end without a ret")
            self.cursor().ret()
        fold(self.func, Log())
        eliminate(self.func, Log())
