"""A cursor for expansions, which are written for any operands."""

from __future__ import annotations

from irnb.ir.edit.cursor import Cursor
from irnb.ir.ops import Op
from irnb.ir.semantics.evaluate import evaluate
from irnb.ir.types import Type
from irnb.ir.values import Const, Value


class FoldingCursor(Cursor):
    """What an expansion computes from constants is done here."""

    __slots__ = ()

    def make(self, op: Op, args: list[Value], type_: Type, flags: int = 0, name: str = "") -> Value:
        if op.name in ("shl", "lshr", "add", "ptradd") and isinstance(args[1], Const) and not args[1].bits:
            return args[0]
        if op.name == "select" and isinstance(args[0], Const):
            return args[1] if args[0].bits else args[2]
        known = evaluate(op, type_, args, flags)
        return known if isinstance(known, Const) else super().make(op, args, type_, flags, name)
