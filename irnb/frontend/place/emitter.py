"""A cursor that also keeps a function's blocks in the order of the source."""

from __future__ import annotations

from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Block, Function
from irnb.ir.values import Value


class Emitter(Cursor):
    __slots__ = ("_order", "_traps")

    def __init__(self, func: Function) -> None:
        super().__init__(func.new_block("entry", func.location), func.location)
        self._order: list[Block] = [self.block]
        self._traps: list[Block] = []

    def new_block(self, name: str) -> Block:
        return self.func.new_block(name, self.location)

    def enter(self, block: Block) -> bool:
        """Go on in `block`, and tell whether anything jumps there. If not, it is dropped."""
        if block.preds:
            self.block = block
            self._order.append(block)
        return bool(block.preds)

    def check(self, holds: Value, name: str, message: str) -> None:
        """Trap unless `holds`. The message has the line, so that exported code knows it too."""
        assert self.location is not None
        passed, failed = self.new_block("ok"), self.new_block(name)
        self.branch(holds, passed, failed)
        Cursor(failed, self.location).trap(f"{message} on line {self.location.line}")
        self._traps.append(failed)
        self.enter(passed)

    def close(self) -> None:
        self.func.set_blocks(self._order + self._traps)
