"""Inline assembly without instructions, with which programs hide a value or memory from the optimizer.

Each operand is stored to a volatile local, and an output is loaded from the input that is tied to it.
A clobber of memory calls `@irnb.barrier`, which does nothing, but is weak so that no pass can know that.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from irnb.frontend.llvm.reader.operands import Body
from irnb.frontend.llvm.types import LlvmType
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.signature import Signature
from irnb.ir.types import VOID
from irnb.ir.values import Value, symbol

_BARRIER: Final = "irnb.barrier"


def read_constraints(body: Body) -> list[str]:
    text, start = body.text, body.text.position
    text.expect("asm")
    while text.next in ("sideeffect", "alignstack", "inteldialect", "unwind"):
        text.take()
    if text.string().strip():
        raise text.unsupported("inline assembly", back=text.position - start)
    text.expect(",")
    return [each for each in text.string().split(",") if each]


def empty_assembly(
    body: Body, constraints: list[str], types: Sequence[LlvmType], values: Sequence[Value], result: LlvmType
) -> Value | None:
    """Outputs come first among the constraints. One with a `*` is in memory, and its operand points there."""
    at, outputs = body.at, [each for each in constraints if each[0] == "="]
    with_operands = [each for each in constraints if each[0] != "~" and (each[0] != "=" or "*" in each)]
    if len(with_operands) != len(values):
        raise body.text.error("these constraints do not fit the operands", back=1)
    tied: dict[int, tuple[LlvmType, Value]] = {}
    for constraint, type_, value in zip(with_operands, types, values, strict=True):
        room = at.func.new_local(type_.storage, "hidden", frozen=True)
        at.store(room, value, type_, ops.VOLATILE)
        if (number := constraint.partition("|")[0]).isdecimal() and len(number) < 4:
            tied[int(number)] = type_, at.load(room, type_, ops.VOLATILE)
    if any(each == "~{memory}" or "*" in each for each in constraints):
        if _BARRIER not in body.module:
            barrier = body.module.add_function(_BARRIER, Signature(), (), ["weak", "hidden"], at.location)
            Cursor(barrier.new_block("entry")).ret()
        at.call(symbol(_BARRIER), [])
    results, addresses = [], iter(values)
    for position, constraint in enumerate(outputs):
        address = next(addresses) if "*" in constraint else None
        if position in tied and address is not None:
            at.store(address, tied[position][1], tied[position][0], 0)
        elif position in tied:
            results.append(tied[position][1])
    wanted = [each.value for each in result.members] if len(results) > 1 else [result.value]
    if ([each.type for each in results] or [VOID]) != wanted:
        raise body.text.unsupported("inline assembly whose output is not one of its inputs", back=1)
    return at.pack(result.value, results) if len(results) > 1 else next(iter(results), None)
