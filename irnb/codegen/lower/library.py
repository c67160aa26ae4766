"""Calls that the back end makes to the C library."""

from __future__ import annotations

from irnb.codegen.emit.lines import LIBRARY
from irnb.ir.edit.cursor import Cursor
from irnb.ir.instructions import Call
from irnb.ir.signature import PLAIN
from irnb.ir.types import VOID, Type
from irnb.ir.values import Value, symbol


def call_library(at: Cursor, name: str, args: list[Value], result: Type = VOID) -> Call:
    return at.call(symbol(LIBRARY + name), args, result, (PLAIN,) * len(args))
